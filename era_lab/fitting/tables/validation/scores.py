"""A model's outputs beside the actual targets, in the user's units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.fitting import figures
from era_lab.fitting.tables.preparation import Prepared
from era_lab.fitting.tables.validation.folds import Grouping
from era_lab.models.encoding import Number
from era_lab.models.report import Metrics


@dataclass(frozen=True, eq=False)
class Judged:
    """A row comes once for each deal of the folds that checked it."""

    prepared: Prepared
    rows: Indices
    outputs: Matrix

    @cached_property
    def actual(self) -> Any:
        examples = self.prepared.examples
        if examples.classes is not None:
            return examples.strata[self.rows]
        return np.column_stack([column.numbers[self.rows] for column in examples.targets])

    @cached_property
    def predicted(self) -> Matrix:
        if (classes := self.prepared.examples.classes) is not None:
            return classes.probabilities(self.outputs)
        numbers = (target for target in self.prepared.targets if isinstance(target, Number))
        with np.errstate(over="ignore"):
            values = np.column_stack(list(map(Number.decode, numbers, self.outputs.T)))
        return np.asarray(np.nan_to_num(values.clip(-1e300, 1e300)))

    @property
    def weights(self) -> Vector:
        weights = self.prepared.examples.weights
        return np.ones(len(self.rows)) if weights is None else weights[self.rows]

    def first_deal(self) -> "Judged":
        rows, places = np.unique(self.rows, return_index=True)
        return Judged(self.prepared, rows, self.outputs[places])

    def without(self, rows: Indices) -> "Judged":
        kept = np.isin(self.rows, rows, invert=True)
        return Judged(self.prepared, self.rows[kept], self.outputs[kept])

    def metrics(self) -> list[Metrics]:
        if self.prepared.examples.classes is not None:
            return [figures.classification_metrics(self.actual, self.predicted, self.weights)]
        pairs = zip(self.actual.T, self.predicted.T, strict=True)
        return [figures.regression_metrics(*pair, self.weights) for pair in pairs]

    def intervals(self, grouping: Grouping) -> list[dict[str, tuple[float, float]]]:
        def interval(values: Vector) -> tuple[float, float]:
            return figures.mean_interval(values, self.weights, grouping.numbers[self.rows])

        if self.prepared.examples.classes is not None:
            is_right = self.predicted.argmax(axis=1) == self.actual
            losses = figures.log_losses(self.actual, self.predicted)
            return [{"accuracy": interval(1.0 * is_right), "log_loss": interval(losses)}]
        spans = []
        for misses in (self.predicted - self.actual).T:
            unit = float(abs(misses).max()) or 1.0
            low, high = interval((misses / unit) ** 2)
            spans.append({"rmse": (unit * low**0.5, unit * high**0.5)})
        return spans

    def pictures(self) -> dict[str, Any]:
        if (classes := self.prepared.examples.classes) is None:
            return {"actual": self.actual, "predicted": self.predicted}
        confusion = np.zeros((len(classes.classes),) * 2, np.int64)
        np.add.at(confusion, (self.actual, self.predicted.argmax(axis=1)), 1)
        return {"classes": classes.labels, "confusion": confusion}
