"""The limits of a table's targets: as the user states them, or as the rows imply."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.errors import InputError
from era_lab.fitting.knowledge import StatedLimits
from era_lab.fitting.limits import Ends, as_numbers, limit_notices, limited, stated_limits
from era_lab.fitting.tables.examples import Examples
from era_lab.fitting.tables.preparation import Prepared
from era_lab.fitting.tables.search.learning import Learner
from era_lab.fitting.tables.search.mixing import Mix
from era_lab.fitting.tables.validation.folds import Fold
from era_lab.models.encoding import Classes

# These say what the words of `_implied` mean. None was tuned.
REACH = 6.0  # mean absolute errors: about five deviations, past the widest usual interval
CLEAN = 0.05  # of the target's mean absolute deviation: a smaller error leaves no doubt of the form
WHOLES = (1.0, 100.0)  # that a share may be of
NEAR = 0.03  # of the whole: rows within this lie at the top
PILE_ROWS = 3  # at least, and
PILE_SHARE = 0.01  # of all the rows


def limits_of(examples: Examples, stated: Sequence[StatedLimits]) -> dict[str, Ends]:
    """Return the limits of each target that the user spoke of."""
    if examples.classes and any((one.floor, one.ceiling) != (None, None) for one in stated):
        raise InputError(
            f"Only numbers have limits, and '{examples.targets[0].name}' holds classes. "
            "If they are amounts, set kind to regression."
        )
    return stated_limits(examples.targets, stated)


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
            limits[checking] = as_numbers(*self._ends(training))
        return limits

    def for_a_model(self, rows: Indices) -> Prepared:
        """Return the encoding with the limits, for a model that has learnt from these rows."""
        prepared, column = self._prepared, self._column
        if isinstance(target := prepared.targets[0], Classes):
            return prepared
        ends = self._ends(rows)
        notices = [*prepared.notices, *limit_notices(column, ends, is_guess=self._stated is None)]
        return replace(prepared, targets=[limited(target, ends)], notices=notices)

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
