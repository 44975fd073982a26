"""The limits of the targets: as the user states them, or as the rows imply."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.data.columns import Column
from era_lab.errors import InputError, suggest
from era_lab.fitting.knowledge import StatedLimits
from era_lab.fitting.tables.examples import Examples
from era_lab.fitting.tables.preparation import Prepared
from era_lab.fitting.tables.search.learning import Learner
from era_lab.fitting.tables.search.mixing import Mix
from era_lab.fitting.tables.validation.folds import Fold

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
    for column in examples.targets:
        if column.name in found:
            _check_some_within(column, *found[column.name])
    return found


def _check_some_within(column: Column, floor: float | None, ceiling: float | None) -> None:
    low, high = _as_numbers(floor, ceiling)
    if not ((low <= column.numbers) & (column.numbers <= high)).any():
        raise InputError(f"No row has '{column.name}' {_in_words(floor, ceiling)}, its limits.")


class TargetLimits:
    """One target's limits. A guess reads only the rows that it is given."""

    def __init__(self, learner: Learner, mix: Mix, stated: dict[str, Ends]) -> None:
        self._prepared = learner.prepared
        [self._column] = learner.prepared.examples.targets
        self._stated = stated.get(self._column.name)
        self._judged = learner.judged and learner.judged.without(learner.suspects)
        self._is_polynomial = all(net.recipe.is_polynomial for net in mix.nets)

    def for_a_test(self, folds: Sequence[Fold]) -> Matrix | None:
        """Return each row's floor and ceiling, from the training rows of a fold that checks it."""
        if self._prepared.examples.classes is not None:
            return None
        limits = np.tile([-np.inf, np.inf], (len(self._column.numbers), 1))
        for training, checking in folds:
            limits[checking] = _as_numbers(*self._ends(training))
        return limits

    def for_a_model(self, rows: Indices) -> Prepared:
        """Return the encoding with the limits, for a model that has learnt from these rows."""
        prepared, column = self._prepared, self._column
        if prepared.examples.classes is not None:
            return prepared
        floor, ceiling = self._ends(rows)
        notices = list(prepared.notices)
        if self._stated is not None:
            notices += _breaches(column, floor, ceiling)
        elif floor is not None:
            notices.append(
                f"Predictions keep '{column.name}' {_in_words(floor, ceiling)}, as every training "
                "row does; otherwise set limits to none."
            )
        limited = prepared.targets[0].model_copy(update={"floor": floor, "ceiling": ceiling})
        return replace(prepared, targets=[limited], notices=notices)

    def _ends(self, rows: Indices) -> Ends:
        if self._stated is not None:
            return self._stated
        misses = self._judged.among(rows).misses if self._judged else np.empty(0)
        error = float(abs(misses).mean()) if len(misses) else 0.0
        return _implied(self._column.numbers[rows], error, self._is_polynomial)


def _implied(values: Vector, error: float, is_polynomial: bool) -> Ends:
    """A share piles up at the top. A count or a cost comes within reach of 0, and never passes it.

    A clean line or parabola goes on as it is, wherever its rows happen to end.
    """
    values = values[~np.isnan(values)]
    if not len(values):
        return None, None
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
    low, high = _as_numbers(floor, ceiling)
    if count := np.count_nonzero((column.numbers < low) | (column.numbers > high)):
        yield (
            f"'{column.name}' is not {_in_words(floor, ceiling)} in {count:,} of "
            f"{len(column.numbers):,} rows. Those rows count in full in the figures."
        )


def _as_numbers(floor: float | None, ceiling: float | None) -> tuple[float, float]:
    return -np.inf if floor is None else floor, np.inf if ceiling is None else ceiling


def _in_words(floor: float | None, ceiling: float | None) -> str:
    if ceiling is None:
        return f"at or above {floor:,.12g}"
    if floor is None:
        return f"at or below {ceiling:,.12g}"
    return f"between {floor:,.12g} and {ceiling:,.12g}"
