"""A network's operations in NumPy, block by block. They do what its kernels do, uncompiled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.task_view import TaskView
from era_lab.network.architecture import Architecture, Forward
from era_lab.network.propagation import Perceptron, Sweep, compress

ACTIVITIES_IN_A_BLOCK = 2**15  # so that a block stays in the processor's cache
ACTIVITIES_KEPT = 2**17
LEAST_BLOCK = 256
GIVE_A_VECTOR = ("gradient", "partial_gradient", "batch_gradient", "pullback")
GIVE_A_WINDOW_OF_J = {"window_jacobian": np.float64, "window_jacobian_single": np.float32}


def patterns_in_a_block(architecture: Architecture) -> int:
    return max(ACTIVITIES_IN_A_BLOCK // max(architecture.layers), LEAST_BLOCK)


class LatestPass:
    """Keeps a small data set's forward pass: an epoch wants the error, gradient and J at one w."""

    def __init__(self, architecture: Architecture, patterns: int, *, is_split: bool) -> None:
        self._architecture = architecture
        self._keeps = patterns * max(architecture.layers) <= ACTIVITIES_KEPT and not is_split
        self._kept: Forward | None = None
        self._inputs: Matrix | None = None  # and the weights that it was made with
        self._weights = b""

    def over(self, w: Vector, inputs: Matrix, at: Any) -> Forward:
        """Return the pass over some columns of the inputs."""
        shape, kept = self._architecture, self._kept
        if not (self._keeps and isinstance(at, slice)):
            return shape.forward(w, inputs[:, at])
        if kept is None or self._weights != w.tobytes() or self._inputs is not inputs:
            self._kept = kept = shape.forward(w.copy(), inputs)
            self._weights, self._inputs = w.tobytes(), inputs
        matrices, activities, sums = kept
        if at.stop - at.start == inputs.shape[1]:
            return kept
        return Forward(matrices, [y[:, at] for y in activities], [z[:, at] for z in sums])


@dataclass(frozen=True)
class InBlocks:
    """One of `task_view.OPERATIONS` or GIVE_A_WINDOW_OF_J, over the view's window of patterns."""

    fit: Perceptron
    operation: str
    passes: LatestPass

    def __call__(self, view: TaskView, w: Vector, out: Vector) -> float:
        is_partial = self.operation == "partial_gradient"
        count = view.chosen_count if is_partial else view.window_size
        size = patterns_in_a_block(self.fit.architecture)
        error = true_error = 0.0
        total: Any = 0.0
        for first in range(0, count, size):
            block = slice(first, min(first + size, count))
            at: Any = slice(view.window_start + first, view.window_start + block.stop)
            at = view.chosen[block] if is_partial else at
            row_weights = view.row_weights[None, at] if self.fit.is_weighted else None
            sweep = Sweep(self.fit, self.passes.over(w, view.inputs, at), row_weights)
            targets = view.targets[:, at]
            if view.range != 1.0:
                true_error += sweep.error(targets)
                targets = compress(targets, view.target_means[:, None], view.range)
            error += sweep.error(targets)
            match self.operation:
                case "gradient" | "partial_gradient":
                    total += sweep.gradient(targets)
                case "pullback":
                    given = _by_output(view.residual_values, view)
                    total += sweep.pullback(targets, given[:, at])
                case "residuals" | "jacobian":
                    _by_output(view.residual_values, view)[:, at] = sweep.residuals(targets)
                    if self.operation == "jacobian":
                        sweep.jacobian(targets, _by_output(view.jacobian_rows, view)[:, :, at])
                case "window_jacobian" | "window_jacobian_single":
                    sweep.jacobian(targets, out.reshape(w.size, -1, count)[:, :, block])
        if self.operation in GIVE_A_VECTOR:
            np.multiply(total, view.scale, out=out)
        view.true_error = true_error * view.scale
        return float(error * view.scale)


def _by_output(array: np.ndarray, view: TaskView) -> np.ndarray:
    """Residuals run through all the patterns of one output, then of the next."""
    return array.reshape(*array.shape[:-1], -1, view.patterns)
