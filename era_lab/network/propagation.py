"""Error and derivatives for a block of patterns (Shepherd 1995, Eq. 2.7, 2.8, 3.50 and 3.51).

This one source serves twice. On floats it is NumPy and BLAS. On arrays of symbols the same
statements write the machine code of a small network's kernel.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.components import Loss
from era_lab.core.composition import Configured
from era_lab.errors import ComponentError
from era_lab.network.architecture import Architecture, Forward
from era_lab.network.formulas import elementwise, trace
from era_lab.network.units import formulas_of, slope_times

LEAST_CURVATURE = 1e-200


@dataclass(frozen=True)
class Perceptron:
    """A network under a loss: all that decides its error, apart from the data."""

    architecture: Architecture
    loss: Configured[Loss]
    is_weighted: bool = False

    @cached_property
    def is_on_sums(self) -> bool:
        """Tell whether the loss's derivatives are by the outputs' sums, not by the outputs."""
        return self.architecture.units[-1].name in self.loss.component.on_sums

    def terms(self, z: Any, y: Any, t: Any) -> Any:
        """Return the loss's value, slope and curvature."""
        loss, options = self.loss.component, self.loss.options
        if self.is_on_sums:
            return loss.on_sums[self.architecture.units[-1].name](z, y, t, options)
        return loss.function(y, t, options)

    @cached_property
    def key(self) -> str:
        """Equal for two that compute the same."""
        shape = self.architecture
        try:
            value, slope, curvature = trace(self.terms, 3)
        except Exception as error:
            raise ComponentError(f"The {self.loss.component} cannot be used: {error}.") from error
        loss = self.loss.component.squares, self.is_on_sums, value, slope, curvature
        units = [formulas_of(unit) for unit in (shape.units[0], shape.units[-1])]
        return repr((shape.layers, shape.direct, self.is_weighted, units, loss))


def compress(targets: Matrix, means: Matrix, range_: Any) -> Matrix:
    """Eq. 5.5, arranged so that a range of 1 gives the targets exactly."""
    return np.asarray(targets * range_ + means * (1.0 - range_))


class Sweep:
    """A forward pass, from which backward passes follow. A column is a pattern.

    Any loss is put in the form of least squares. With s the root of its curvature, the residuals
    are slope / s and their Jacobian is s dy/dw, so that J'r is the gradient, and J'J is the
    Gauss-Newton matrix. Sums of squares are computed as r'r / 2, and scaled by the caller.
    """

    def __init__(self, fit: Perceptron, done: Forward, row_weights: Matrix | None) -> None:
        self.fit, self.architecture, self.row_weights = fit, fit.architecture, row_weights
        self.done = done
        self.z, self.y = self.done.sums[-1], self.done.activities[-1]
        self.is_squares = fit.loss.component.squares > 0.0

    def error(self, targets: Matrix) -> Any:
        if not self.is_squares:
            return self._weighted(self._terms(targets)[0]).sum()
        r = self.y - targets
        return 0.5 * (self._weighted(r).ravel() @ r.ravel())

    def gradient(self, targets: Matrix, out: Vector | None = None) -> Vector:
        return self._accumulate(self._to_sums(self._weighted(self._slope(targets))), out)

    def residuals(self, targets: Matrix) -> Any:
        r = self._slope(targets)
        if not self.is_squares:
            r = r / self._root_curvature(targets)
        return r if self.row_weights is None else r * np.sqrt(self.row_weights)

    def pullback(self, targets: Matrix, residuals: Matrix, out: Vector | None = None) -> Vector:
        """Return J' residuals."""
        return self._accumulate(self._to_sums(residuals * self._stretch(targets)), out)

    def pushforward(self, targets: Matrix, v: Vector) -> Any:
        """Return J v, with a row for each output."""
        change = self.architecture.change_of_last_sums(self.done, v)
        if not self.fit.is_on_sums:
            change = slope_times(self.architecture.units[-1], self.z, self.y, change)
        return change * self._stretch(targets)

    def jacobian(self, targets: Matrix, out: Matrix) -> None:
        """Fill out[weight, output, pattern] with the residuals' derivatives, in out's precision."""
        stretch = self._stretch(targets)
        for output in range(len(self.y)):
            self._fill_rows(self._of_one_output(stretch, output), out[:, output])

    def jacobian_of(self, targets: Matrix, output: int, out: Matrix) -> None:
        """Fill out[weight, pattern] with the same for one output."""
        self._fill_rows(self.by_last_sums(targets, output), out)

    def by_last_sums(self, targets: Matrix, output: int) -> Matrix:
        """Return the derivatives of one output's residuals by all the outputs' sums."""
        return self._of_one_output(self._stretch(targets), output)

    def _of_one_output(self, stretch: Any, output: int) -> Matrix:
        delta = np.zeros_like(self.y)
        delta[output] = np.broadcast_to(stretch, self.y.shape)[output]
        return self._to_sums(delta)

    def _fill_rows(self, delta: Matrix, out: Matrix) -> None:
        for rows, biases, *factors in self._backward(delta, out):
            inputs, deltas = (factor.astype(out.dtype, copy=False) for factor in factors)
            np.multiply(inputs[:, None], deltas, out=rows)
            if biases is not None:
                biases[...] = deltas

    def _to_sums(self, delta: Matrix) -> Matrix:
        return delta if self.fit.is_on_sums else self.architecture.through_output(self.done, delta)

    def _terms(self, targets: Matrix) -> Any:
        return elementwise(self.fit.terms, self.z, self.y, targets)

    def _weighted(self, terms: Any) -> Any:
        return terms if self.row_weights is None else terms * self.row_weights

    def _slope(self, targets: Matrix) -> Any:
        return self.y - targets if self.is_squares else self._terms(targets)[1]

    def _root_curvature(self, targets: Matrix) -> Any:
        return elementwise(
            lambda y, c: np.sqrt(c + LEAST_CURVATURE), self.y, self._terms(targets)[2]
        )

    def _stretch(self, targets: Matrix) -> Any:
        """Return the residuals' derivatives by the outputs, or by their sums."""
        stretch = 1.0 if self.is_squares else self._root_curvature(targets)
        return stretch if self.row_weights is None else stretch * np.sqrt(self.row_weights)

    def _accumulate(self, delta: Matrix, out: Vector | None) -> Vector:
        out = np.empty(self.architecture.size) if out is None else out
        for rows, biases, inputs, deltas in self._backward(delta, out):
            np.matmul(inputs, deltas.T, out=rows)
            if biases is not None:
                np.add.reduce(deltas, axis=1, out=biases)
        return out

    def _backward(self, delta: Matrix, out: Any) -> Iterator[tuple[Any, Any, Matrix, Matrix]]:
        """Yield each layer's weights and biases in `out`, with its inputs and its deltas."""
        shape, activities = self.architecture, self.done.activities
        if shape.direct:
            yield shape.direct_matrix(out), None, activities[0], delta
        parts = shape.matrices(out)
        for layer, deltas in shape.backward(self.done, delta):
            yield parts[layer][:-1], parts[layer][-1], activities[layer], deltas
