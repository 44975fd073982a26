"""The limits that a user states for targets, and what a fit says of any limits."""

from collections.abc import Iterator, Sequence

import numpy as np

from era_lab.data.columns import Column
from era_lab.errors import InputError, suggest
from era_lab.fitting.knowledge import StatedLimits
from era_lab.models.encoding import Number

Ends = tuple[float | None, float | None]


def stated_limits(targets: Sequence[Column], stated: Sequence[StatedLimits]) -> dict[str, Ends]:
    """Return the limits of each target that the user spoke of."""
    names = [column.name for column in targets]
    found: dict[str, Ends] = {}
    for target, floor, ceiling in sorted(stated, key=lambda one: one.target is not None):
        if target is not None and target not in names:
            raise InputError(f"The limits name {target!r:.60}, no target. {suggest(target, names)}")
        found |= dict.fromkeys(names if target is None else [target], (floor, ceiling))
    for column in targets:
        if column.name in found:
            _check_some_within(column, *found[column.name])
    return found


def _check_some_within(column: Column, floor: float | None, ceiling: float | None) -> None:
    low, high = as_numbers(floor, ceiling)
    if not ((low <= column.numbers) & (column.numbers <= high)).any():
        raise InputError(f"No row has '{column.name}' {_in_words(floor, ceiling)}, its limits.")


def limited(target: Number, ends: Ends) -> Number:
    return target.model_copy(update={"floor": ends[0], "ceiling": ends[1]})


def limit_notices(column: Column, ends: Ends, *, is_guess: bool) -> Iterator[str]:
    """A measurement may stray past a true limit, so such rows stay."""
    floor, ceiling = ends
    if is_guess and floor is not None:
        yield (
            f"Predictions keep '{column.name}' {_in_words(floor, ceiling)}, as every training "
            "row does; otherwise set limits to none."
        )
    low, high = as_numbers(floor, ceiling)
    count = np.count_nonzero((column.numbers < low) | (column.numbers > high))
    if count and not is_guess:
        yield (
            f"'{column.name}' is not {_in_words(floor, ceiling)} in {count:,} of "
            f"{len(column.numbers):,} rows. Those rows count in full in the figures."
        )


def as_numbers(floor: float | None, ceiling: float | None) -> tuple[float, float]:
    return -np.inf if floor is None else floor, np.inf if ceiling is None else ceiling


def _in_words(floor: float | None, ceiling: float | None) -> str:
    if ceiling is None:
        return f"at or above {floor:,.12g}"
    if floor is None:
        return f"at or below {ceiling:,.12g}"
    return f"between {floor:,.12g} and {ceiling:,.12g}"
