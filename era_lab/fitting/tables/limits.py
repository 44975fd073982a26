"""The limits of the targets: as the user states them, or as the rows imply."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.data.columns import Column
from era_lab.errors import InputError, suggest
from era_lab.fitting.knowledge import StatedLimits
from era_lab.fitting.tables.examples import Examples
from era_lab.fitting.tables.preparation import Prepared
from era_lab.fitting.tables.validation.scores import Judged

Ends = tuple[float | None, float | None]

# These say what the words of `_implied` mean. None was tuned.
REACH = 6.0  # mean absolute errors: about five deviations, past the widest usual interval
CLEAN = 0.05  # of the target's mean absolute deviation: a smaller error leaves no doubt of the form
WHOLES = (1.0, 100.0)  # that a share may be of
NEAR = 0.03  # of the whole: rows within this lie at the top
PILE_ROWS = 3  # at least, and
PILE_SHARE = 0.01  # of all the rows


def stated_limits(examples: Examples, stated: Sequence[StatedLimits]) -> dict[str, Ends]:
    """Return the limits of each target that the user spoke of."""
    names = [column.name for column in examples.targets]
    found: dict[str, Ends] = {}
    for target, floor, ceiling in sorted(stated, key=lambda one: one.target is not None):
        if examples.classes is not None and (floor, ceiling) != (None, None):
            raise InputError(
                f"Only numbers have limits, and '{names[0]}' holds classes. "
                "If they are amounts, set kind to regression."
            )
        if target is not None and target not in names:
            raise InputError(f"The limits name {target!r:.60}, no target. {suggest(target, names)}")
        found |= dict.fromkeys(names if target is None else [target], (floor, ceiling))
    return found


def with_limits(
    prepared: Prepared, stated: dict[str, Ends], judged: Judged | None, is_polynomial: bool
) -> Prepared:
    """Give the one target its limits. `judged` shows the model's errors, if any are known."""
    if prepared.examples.classes is not None:
        return prepared
    [target], [column] = prepared.targets, prepared.examples.targets
    notices = list(prepared.notices)
    if column.name in stated:
        floor, ceiling = stated[column.name]
        notices += _breaches(column, floor, ceiling)
    else:
        error = 0.0 if judged is None else abs(judged.misses).mean()
        floor, ceiling = _implied(column.numbers, error, is_polynomial)
        if floor is not None:
            notices.append(
                f"Predictions keep '{column.name}' {_in_words(floor, ceiling)}, as every row does; "
                "otherwise set limits to none."
            )
    limited = target.model_copy(update={"floor": floor, "ceiling": ceiling})
    return replace(prepared, targets=[limited], notices=notices)


def _implied(values: Vector, error: float, is_polynomial: bool) -> Ends:
    """A share piles up at the top. A count or a cost comes within reach of 0, and never passes it.

    A clean line or parabola goes on as it is, wherever its rows happen to end.
    """
    values = values[~np.isnan(values)]
    is_clean = is_polynomial and error < CLEAN * abs(values - values.mean()).mean()
    if is_clean or not 0 <= values.min() < values.max():
        return None, None
    for whole in WHOLES:
        pile = np.count_nonzero(values >= (1 - NEAR) * whole)
        if values.max() <= whole and pile >= max(PILE_ROWS, PILE_SHARE * len(values)):
            return 0.0, whole
    return (0.0, None) if values.min() <= REACH * error else (None, None)


def _breaches(column: Column, floor: float | None, ceiling: float | None) -> Iterator[str]:
    """A measurement may stray past a true limit, so such rows stay."""
    low, high = -np.inf if floor is None else floor, np.inf if ceiling is None else ceiling
    if count := np.count_nonzero((column.numbers < low) | (column.numbers > high)):
        yield (
            f"'{column.name}' is not {_in_words(floor, ceiling)} in {count:,} of "
            f"{len(column.numbers):,} rows. Those rows count in full in the figures."
        )


def _in_words(floor: float | None, ceiling: float | None) -> str:
    if ceiling is None:
        return f"at or above {floor:,.12g}"
    if floor is None:
        return f"at or below {ceiling:,.12g}"
    return f"between {floor:,.12g} and {ceiling:,.12g}"
