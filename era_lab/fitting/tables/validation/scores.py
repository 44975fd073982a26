"""A model's outputs beside the actual targets, in the user's units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.fitting import figures
from era_lab.fitting.tables.preparation import Prepared
from era_lab.fitting.tables.validation.folds import Grouping
from era_lab.models.encoding import Classes
from era_lab.models.report import Metrics


@dataclass(frozen=True, eq=False)
class Judged:
    """For one target. A row comes once for each deal of the folds that checked it."""

    prepared: Prepared
    rows: Indices
    outputs: Matrix
    scatter: Matrix | None = None  # of the networks about those outputs, where it is known
    limits: Matrix | None = None  # a floor and a ceiling for each of the table's rows, in a test

    @cached_property
    def actual(self) -> Any:
        """Each row's number, or the place of its class."""
        examples = self.prepared.examples
        if examples.classes is not None:
            return examples.strata[self.rows]
        return examples.targets[0].numbers[self.rows]

    @cached_property
    def predicted(self) -> Any:
        """Each row's number, or its probabilities."""
        [target] = self.prepared.targets
        if isinstance(target, Classes):
            return target.probabilities(self.outputs)
        with np.errstate(over="ignore"):
            numbers = np.nan_to_num(target.decode(self.outputs[:, 0]).clip(-1e300, 1e300))
        return numbers if self.limits is None else numbers.clip(*self.limits[self.rows].T)

    @property
    def misses(self) -> Vector:
        return np.asarray(self.predicted - self.actual)

    @property
    def weights(self) -> Vector:
        weights = self.prepared.examples.weights
        return np.ones(len(self.rows)) if weights is None else weights[self.rows]

    def first_deal(self) -> "Judged":
        """Return each row once, in order."""
        return self._taken(np.unique(self.rows, return_index=True)[1])

    def among(self, rows: Indices) -> "Judged":
        return self._taken(np.isin(self.rows, rows))

    def without(self, rows: Indices) -> "Judged":
        return self._taken(np.isin(self.rows, rows, invert=True))

    def _taken(self, places: np.ndarray) -> "Judged":
        return Judged(self.prepared, self.rows[places], self.outputs[places], limits=self.limits)

    def metrics(self) -> Metrics:
        if (classes := self.prepared.examples.classes) is not None:
            return figures.classification_metrics(
                classes, self.actual, self.predicted, self.weights
            )
        return figures.regression_metrics(self.actual, self.predicted, self.weights)

    def intervals(self, grouping: Grouping) -> dict[str, tuple[float, float]]:
        def interval(values: Vector) -> tuple[float, float]:
            return figures.mean_interval(values, self.weights, grouping.numbers[self.rows])

        if (classes := self.prepared.examples.classes) is not None:
            is_right = classes.chosen(self.predicted) == self.actual
            losses = figures.log_losses(self.actual, self.predicted)
            return {"accuracy": interval(is_right.astype(float)), "log_loss": interval(losses)}
        unit = float(abs(self.misses).max()) or 1.0
        low, high = interval((self.misses / unit) ** 2)
        return {"rmse": (unit * low**0.5, unit * high**0.5)}


def pictures(by_target: list[Judged]) -> dict[str, Any]:
    """Return the fields of a report that charts are drawn from. NaN marks a row with no target."""
    first = by_target[0]
    if (classes := first.prepared.examples.classes) is not None:
        return figures.class_counts(classes, first.actual, first.predicted)
    rows = np.unique(np.concatenate([judged.rows for judged in by_target]))
    actual, predicted = np.full((2, len(rows), len(by_target)), np.nan)
    for place, judged in enumerate(by_target):
        own = np.searchsorted(rows, judged.rows)
        actual[own, place], predicted[own, place] = judged.actual, judged.predicted
    return {"actual": actual, "predicted": predicted}
