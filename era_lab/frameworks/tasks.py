"""A user's model as a task, which offers all that its loss and its rows allow."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from era_lab.frameworks.adapter import Adapter, ModelObjective, Product
from era_lab.frameworks.losses import ModelLoss, Squared, loss_for
from era_lab.frameworks.stacks import Stack, as_stack
from era_lab.plugin import Indices, InputError, KroneckerFactors, Matrix, Task, Vector

NUMBERS_IN_A_BLOCK = 2**20  # of the Jacobian: enough to hide the cost of calling the framework


class AnyLoss(Task):
    """A loss that is only a number."""

    def __init__(self, objective: ModelObjective, residual_count: int = 0) -> None:
        low, high = objective.centre - objective.spread, objective.centre + objective.spread
        super().__init__(objective.start.size, residual_count=residual_count, low=low, high=high)
        self.objective, self.first_start = objective, objective.start

    def load(self, w: Vector) -> Any:
        """Return the model with the weights w, such as `result.best`."""
        return self.objective.load(np.reshape(w, self.size))

    def error_and_gradient(self, w: Vector) -> tuple[float, Vector]:
        return self.objective.error_and_gradient(w)

    def layer_shapes(self) -> Sequence[tuple[int, ...]]:
        return self.objective.shapes


class GaussNewton(AnyLoss):
    """A loss with a Gauss-Newton model. Without `patterns`, its rows cannot be taken apart."""

    def __init__(self, adapter: Adapter, targets: Matrix, patterns: int) -> None:
        super().__init__(adapter, targets.size)
        self.adapter, self.loss = adapter, adapter.loss
        self.targets, self.patterns = targets, patterns
        self.gradients_per_jacobian = targets.size / max(patterns, 1)
        if not patterns:
            self.offers -= {"patterns", "kronecker"}

    def error(self, w: Vector) -> float:
        return float(self.loss.error(self.adapter.outputs(w), self.targets))

    def partial_gradient(self, w: Vector, patterns: Indices) -> tuple[float, Vector]:
        error, gradient = self.adapter.error_and_gradient(w, patterns)
        share = len(patterns) / self.patterns
        return share * error, share * gradient

    def jacobian_blocks(self, w: Vector) -> Iterator[tuple[Vector, Matrix]]:
        y = self.adapter.outputs(w)
        residuals = self.loss.residuals(y, self.targets)
        for rows, J in self._blocks(w, y, np.arange(len(y))):
            yield residuals[rows].ravel(), J

    def linearised(self, w: Vector) -> tuple[Product, Product]:
        y, times, transposed_times = self.adapter.linearised(w)
        s = self.loss.root_curvature(y)
        return lambda v: (s * times(v)).ravel(), lambda u: transposed_times(s * u.reshape(s.shape))

    def kronecker_factors(self, w: Vector, patterns: Indices) -> list[KroneckerFactors]:
        """Take each array's factors from its part G of each row of J, as the sums of GG' and G'G.

        In a linear layer G is an outer product, of the inputs and the deltas. Where these are
        independent, as K-FAC assumes, the sums are K-FAC's factors. They need no knowledge of the
        layers, but a bias is then a block apart from its weights.
        """
        arrays = self.adapter.split(np.arange(self.size))
        places = [a.reshape(len(a) if a.ndim > 1 else 1, -1) for a in arrays if a.size]
        lefts = [np.zeros((len(each),) * 2) for each in places]
        rights = [np.zeros((len(each.T),) * 2) for each in places]
        for _, J in self._blocks(w, self.adapter.outputs(w), patterns):
            for each, left, right in zip(places, lefts, rights, strict=True):
                G = J[:, each]
                left += np.tensordot(G, G, ([0, 2], [0, 2]))
                right += np.tensordot(G, G, ([0, 1], [0, 1]))
        scale = self.error_scale * self.patterns / len(patterns)
        return [
            KroneckerFactors(each, left / (np.trace(left) or 1.0), scale * right)
            for each, left, right in zip(places, lefts, rights, strict=True)
        ]

    def _blocks(self, w: Vector, y: Matrix, wanted: Indices) -> Iterator[tuple[Indices, Matrix]]:
        s = self.loss.root_curvature(y)
        height = len(wanted)
        if self.patterns:
            height = max(NUMBERS_IN_A_BLOCK // (self.size * y.shape[1]), 1)
        for first in range(0, len(wanted), height):
            rows = wanted[first : first + height]
            J = self.adapter.jacobian(w, rows if self.patterns else None)
            yield rows, J if isinstance(self.loss, Squared) else s[rows].reshape(-1, 1) * J


class Regression(GaussNewton):
    def residuals(self, w: Vector) -> Vector:
        return (self.adapter.outputs(w) - self.targets).ravel()


class Classification(GaussNewton):
    def __init__(self, adapter: Adapter, targets: Matrix, patterns: int) -> None:
        super().__init__(adapter, targets, patterns)
        self.error_scale = 1.0 / len(targets)


ModelTask = AnyLoss | Stack


def task_of_loss(adapter: Adapter) -> AnyLoss:
    """For an adapter whose outputs are the error, or else residuals."""
    outputs = _first_outputs(adapter)
    if outputs.size == 1:
        adapter.use(ModelLoss(), np.zeros((1, 1)))
        return AnyLoss(adapter)
    targets = np.zeros((outputs.size, 1))
    adapter.use(Squared(), targets)
    return Regression(adapter, targets, patterns=0)


def task_of_data(adapter: Adapter, X: Any, y: np.ndarray, loss_name: object) -> ModelTask:
    outputs = _first_outputs(adapter)
    loss, targets = loss_for(outputs, y, loss_name, adapter.is_squashed)
    if stack := as_stack(adapter, X, targets, loss):
        return stack
    adapter.use(loss, targets)
    kind = Regression if isinstance(loss, Squared) else Classification
    return kind(adapter, targets, len(y) if adapter.has_independent_rows() else 0)


def _first_outputs(adapter: Adapter) -> Matrix:
    outputs = adapter.outputs(adapter.start)
    if not (outputs.size and np.isfinite(outputs).all()):
        raise InputError("At its present weights, the model or its loss gives no finite number.")
    return outputs
