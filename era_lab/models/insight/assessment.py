"""A model's answers for the rows of a table, in the shapes that users get."""

from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix
from era_lab.data.columns import Column
from era_lab.data.notices import Caution, listed
from era_lab.data.tables import Table
from era_lab.errors import InputError
from era_lab.models.encoding import Number, encode
from era_lab.models.insight.answers import Answers, choose
from era_lab.models.predictor import Predictor

OVERFLOW = "the prediction overflows"


class Assessment:
    """The networks run once, however much is asked. `FittedModel` describes each method."""

    @np.errstate(all="ignore")
    def __init__(self, model: Predictor, table: Table, columns: list[Column]) -> None:
        self._model, self._table = model, table
        self._inputs = list(zip(model.inputs, columns, strict=True))
        self._answers = Answers(model, encode(model.inputs, columns))
        self._overflows = ~np.isfinite(self._answers.values)
        self.is_unanswered = self._overflows.any(axis=1)

    @property
    def notices(self) -> list[str]:
        if not len(rows := self._table.rows[self.is_unanswered]):
            return []
        where = f"{listed('row', rows)} of {self._table.source}"
        cause = "A number there, or in the model, is far out of range."
        return [Caution(f"No answer for {where}: {OVERFLOW}. {cause}")]

    def predictions(self) -> np.ndarray:
        values = self._finite(self._answers.values)
        if (classes := self._model.classes) is None:
            return _squeezed(values)
        labels = np.asarray(np.array(classes.classes)[classes.chosen(values)])
        if self.is_unanswered.any():
            labels = labels.astype(object)
            labels[self.is_unanswered] = None
        return labels

    def probabilities(self) -> Matrix:
        if self._model.classes is None:
            raise InputError("This model predicts numbers, so it gives no probabilities.")
        return self._finite(self._answers.values)

    def interval(self, level: float) -> tuple[Matrix, Matrix]:
        if self._model.classes is not None:
            raise InputError("This model predicts classes: it gives probabilities, not intervals.")
        low, high = map(self._finite, self._answers.band(level))
        return _squeezed(low), _squeezed(high)

    def gradient(self, target: Any) -> Matrix:
        with np.errstate(all="ignore"):
            slopes = self._answers.gradient()
        slopes[self._overflows] = np.nan
        numbers = (part.read(column) for part, column in self._inputs if isinstance(part, Number))
        for place, values in enumerate(numbers):
            slopes[~np.isfinite(values), :, place] = np.nan
        return _squeezed(slopes) if target is None else slopes[:, choose(self._model, target)]

    def doubts(self) -> list[list[str]]:
        found: list[list[str]] = [[] for _ in range(len(self._table))]
        for part, column in self._inputs:
            for row, doubt in part.doubts(column):
                found[row].append(doubt)
        for row in np.flatnonzero(self.is_unanswered).tolist():
            found[row].append(OVERFLOW)
        # A row with an odd value is bound to be unfamiliar, and that would add nothing.
        for row, doubt in self._answers.doubts(np.array([not own for own in found], bool)):
            found[row].append(doubt)
        return found

    def _finite(self, values: Matrix) -> Matrix:
        return np.where(self._overflows, np.nan, values)


def _squeezed(values: Matrix) -> Matrix:
    return values[:, 0] if values.shape[1] == 1 else values
