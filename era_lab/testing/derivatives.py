"""Holds what a task offers against finite differences, and its offers against each other."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.core.functions import LeastSquares
from era_lab.core.task import Task
from era_lab.testing.promises import Breach, brief


class Tolerances(NamedTuple):
    steps: tuple[float, ...]  # as shares of a weight's size
    least_size: float  # of a weight, as a share of the range of its starts
    agreement: float  # of a derivative with a difference
    rounding: float  # of one value
    sameness: float  # of two ways to compute one thing


DOUBLE = Tolerances(
    steps=(1e-6, 1e-4, 1e-8), least_size=0.01, agreement=1e-4, rounding=1e-14, sameness=1e-6
)
SINGLE = Tolerances(
    steps=(1e-2, 1e-3), least_size=0.5, agreement=1e-2, rounding=1e-6, sameness=1e-3
)


def tolerances_for(task: Task, starts: Iterable[Vector]) -> Tolerances:
    """A task works in single precision if it so rounds its weights or its error at every start."""

    def is_rounded(w: Vector) -> bool:
        error = float(task.error(w.copy()))
        same_when_rounded = task.error(w.astype(np.float32).astype(np.float64)) == error
        return bool(same_when_rounded or float(np.float32(error)) == error)

    return SINGLE if all(map(is_rounded, starts)) else DOUBLE


def difference(
    function: Callable[[Vector], Any], w: Vector, i: int, h: float, allowed: Tolerances = DOUBLE
) -> tuple[Any, Any]:
    """Return a central difference and its doubt, which at a kink spans both sides' slopes."""
    move = np.zeros(w.size)
    move[i] = h
    below, here, above = (np.array(function(w + side * move), float) for side in (-1, 0, 1))
    slope = (above - below) / (2 * h)
    bend = abs(above - 2 * here + below) / (2 * h)
    rounding = allowed.rounding * (1 + abs(here).max()) / h
    return slope, allowed.agreement * abs(slope) + 1.01 * bend + rounding


class DerivativeChecks:
    """The checks at one point. Differences are taken by the given `weights` alone."""

    def __init__(self, task: Task, w: Vector, weights: Indices, allowed: Tolerances) -> None:
        self.task, self.w, self.weights, self.allowed = task, w, weights, allowed
        self.error = float(task.error(w.copy()))
        self.gradient = _shaped("gradient", task.gradient(w.copy()), (task.size,))
        self.random = np.random.default_rng(0)

    def verify(self) -> None:
        task, w = self.task, self.w
        if isinstance(task, LeastSquares):
            _shaped("residuals", task.residuals(w), (task.residual_count,))
            jacobian = _shaped("Jacobian", task.jacobian(w), (task.residual_count, task.size))
            self._differentiates(task.residuals, jacobian[:, self.weights], "Jacobian's column")
            return
        if "gauss-newton" in task.offers:
            self._blocks()
        self._differentiates(task.error, self.gradient[self.weights], "gradient's element")
        if task.overrides("error_and_gradient"):
            self._is_the_whole(*task.error_and_gradient(w.copy()), "error_and_gradient")
        if "patterns" in task.offers:
            self._shares()
        if "products" in task.offers:
            self._products()
        if "kronecker" in task.offers:
            self._factors()

    def _blocks(self) -> None:
        task, w = self.task, self.w
        r = _shaped("blocks", self._gathered(lambda r, _: r), (task.residual_count,))
        if "residuals" in task.offers:
            self._same(r, task.residuals(w.copy()), "The residuals in its blocks", "`residuals`")
            self._same(0.5 * task.error_scale * (r @ r), self.error, "c r'r / 2", "its error")
            columns = self._columns(self.weights)
            self._differentiates(task.residuals, columns, "Jacobian's column")
        terms = task.error_scale * self._gathered(lambda r, J: [[r @ J, abs(r) @ abs(J)]])
        pulled_back, size = terms.sum(axis=0)
        self._same(pulled_back, self.gradient, "c J'r", "its gradient", size.max(), "gradient")
        if task.overrides("rough_jacobian_blocks"):
            v = self.random.normal(size=task.size)
            rough = sum(J @ v @ J for J in map(np.asarray, task.rough_jacobian_blocks(w.copy())))
            exact = self._gathered(lambda _, J: [J @ v @ J]).sum(axis=0)
            if abs(rough - exact).max() > SINGLE.sameness * abs(exact).max() + SINGLE.rounding:
                raise Breach("gradient", "Its rough blocks give another J'J than its exact ones.")

    def _shares(self) -> None:
        task = self.task
        order = self.random.permutation(task.patterns)
        groups = [group for group in np.split(order, [len(order) // 3]) if group.size]
        shares = [task.partial_gradient(self.w.copy(), group.copy()) for group in groups]
        errors = [float(error) for error, _ in shares]
        gradients = [_shaped("partial gradient", g, (task.size,)) for _, g in shares]
        size = max(abs(gradient).max() for gradient in gradients)
        self._is_the_whole(sum(errors), sum(gradients), "the patterns' shares", size)
        self._differentiates(
            lambda w: task.partial_gradient(w, groups[0].copy())[0],
            gradients[0][self.weights],
            "partial gradient's element",
        )

    def _products(self) -> None:
        task = self.task
        times, transposed_times = task.linearised(self.w.copy())
        v, u = self.random.normal(size=task.size), self.random.normal(size=task.residual_count)
        forward = _shaped("J v", times(v.copy()), (task.residual_count,))
        backward = _shaped("J'u", transposed_times(u.copy()), (task.size,))
        if "gauss-newton" in task.offers:  # whose blocks have been checked
            by_blocks = self._gathered(lambda _, J: J @ v)
            self._same(forward, by_blocks, "J v", "that of its blocks", promise="gradient")
        elif "residuals" in task.offers:
            columns = [times(np.eye(1, task.size, i)[0]) for i in self.weights]
            self._differentiates(task.residuals, np.transpose(columns), "J v for the weight")
        size = abs(u) @ abs(forward)
        self._same(backward @ v, u @ forward, "(J'u)'v", "u'(J v)", size, "gradient")

    def _factors(self) -> None:
        task = self.task
        factors = task.kronecker_factors(self.w.copy(), np.arange(task.patterns))
        taken = np.concatenate([np.ravel(layer.places) for layer in factors])
        if np.intersect1d(taken, np.arange(task.size)).size != taken.size:
            raise Breach("values", "Its Kronecker factors name a weight twice, or one it lacks.")
        for places, inputs, deltas in factors:
            for factor, side in zip((inputs, deltas), np.shape(places), strict=True):
                matrix = _shaped("Kronecker factor", factor, (side, side))
                self._same(matrix, matrix.T, "A Kronecker factor", "its transpose")
            has_biases = inputs[-1, -1] == 1.0
            if has_biases and "gauss-newton" in task.offers:
                columns = self._columns(places[-1])
                block = task.error_scale * (columns.T @ columns)
                self._same(deltas, block, "`deltas`", "c J'J among the biases", promise="gradient")

    def _columns(self, weights: Indices) -> Matrix:
        return self._gathered(lambda _, J: J[:, weights])

    def _gathered(self, part: Callable[[Vector, Matrix], Any]) -> Matrix:
        """Join some part of each block, so that no large Jacobian is held."""
        parts = []
        for r, J in self.task.jacobian_blocks(self.w.copy()):
            block = _shaped("Jacobian's block", J, (len(r), self.task.size))
            parts.append(part(np.array(r, np.float64), block))
        return np.concatenate(parts)

    def _is_the_whole(self, error: float, gradient: Any, source: str, size: float = 0.0) -> None:
        gradient = _shaped(f"gradient from {source}", gradient, (self.task.size,))
        self._same(error, self.error, f"The error from {source}", "its error")
        what = f"The gradient from {source}"
        self._same(gradient, self.gradient, what, "its gradient", size, "gradient")

    def _same(
        self, one: Any, other: Any, what: str, as_: str, size: float = 0.0, promise: str = "values"
    ) -> None:
        """`size` is that of the terms which were summed, where they may have cancelled."""
        allowed = self.allowed.sameness * max(size, np.abs(other).max()) + self.allowed.rounding
        if np.any(np.isfinite(other) & ~(np.abs(one - other) <= allowed)):
            raise Breach(promise, f"{what}: {brief(one)}, against {as_}: {brief(other)}.")

    def _differentiates(self, function: Callable[[Vector], Any], claimed: Any, what: str) -> None:
        """`claimed` has a last axis for the weights that are checked."""
        task, w, allowed = self.task, self.w, self.allowed
        for i, claim in zip(self.weights, np.moveaxis(claimed, -1, 0), strict=True):
            size = max(abs(w[i]), allowed.least_size * (task.high[i] - task.low[i])) or 1.0
            estimates = [difference(function, w, i, h * size, allowed) for h in allowed.steps]
            # No one step suits every function, so the claim need only agree with one of them.
            misses = [np.isfinite(s) & ~(abs(claim - s) <= doubt) for s, doubt in estimates]
            if np.all(misses, axis=0).any():
                said, found = brief(claim), brief(estimates[0][0])
                raise Breach("gradient", f"The {what} {i} is {said}; differences give {found}.")


def _shaped(what: str, values: Any, shape: tuple[int, ...]) -> Any:
    if np.shape(values) != shape:
        raise Breach("values", f"The shape of its {what} is {np.shape(values)}, not {shape}.")
    return np.array(values, np.float64)
