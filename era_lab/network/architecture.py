"""The shape of a network, and its two passes. This needs NumPy alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.components import Activation
from era_lab.network.units import activate, slope_times, times_slope, unit_called

PREDICTION_BLOCK = 2**17  # activities held at a time


class Forward(NamedTuple):
    """A column is a pattern."""

    matrices: list[Matrix]
    activities: list[Matrix]  # of each layer, the inputs first and the outputs last
    sums: list[Matrix]  # of each layer above the inputs


@dataclass(frozen=True)
class Architecture:
    """Fully connected layers with biases.

    A weight vector holds each layer's (inputs + 1, units) matrix row by row, the biases last. The
    (inputs, outputs) matrix of a direct path follows them.
    """

    layers: tuple[int, ...]  # inputs first, outputs last
    activation: str | Activation
    output: str | Activation
    direct: bool = False  # whether the inputs also feed the outputs' sums

    @cached_property
    def units(self) -> list[Activation]:
        """The activation of each layer above the inputs."""
        return [unit_called(self.activation)] * (len(self.layers) - 2) + [unit_called(self.output)]

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        return [(inputs + 1, units) for inputs, units in pairwise(self.layers)]

    @cached_property
    def spans(self) -> list[slice]:
        ends = accumulate((rows * columns for rows, columns in self.shapes), initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @property
    def size(self) -> int:
        direct_weights = self.layers[0] * self.layers[-1] if self.direct else 0
        return int(self.spans[-1].stop) + direct_weights

    def matrices(self, w: Any) -> list[Matrix]:
        """Return a view of each layer's weights. Further axes of w come last."""
        return [
            w[span].reshape(shape + w.shape[1:])
            for span, shape in zip(self.spans, self.shapes, strict=True)
        ]

    def direct_matrix(self, w: Any) -> Any:
        return w[self.spans[-1].stop :].reshape((self.layers[0], self.layers[-1], *w.shape[1:]))

    def forward(self, w: Vector, inputs: Matrix) -> Forward:
        """Shepherd 1995, Eq. 2.1 and 2.2."""
        done = Forward(self.matrices(w), [inputs], [])
        for matrix, unit in zip(done.matrices, self.units, strict=True):
            z = matrix[:-1].T @ done.activities[-1]
            z += matrix[-1][:, None]
            if self.direct and matrix is done.matrices[-1]:
                z += self.direct_matrix(w).T @ inputs
            done.sums.append(z)
            done.activities.append(activate(unit, z))
        return done

    def backward(self, done: Forward, delta: Matrix) -> Iterator[tuple[int, Matrix]]:
        """Yield each layer and the derivatives by its sums, given the last's (Eq. 2.7 and 2.8)."""
        for layer in reversed(range(len(done.matrices))):
            yield layer, delta
            if layer > 0:
                outgoing = done.matrices[layer][:-1]
                # With one unit above, a broadcast is several times faster than a product.
                spread = outgoing * delta if len(delta) == 1 else outgoing @ delta
                below = self.units[layer - 1], done.sums[layer - 1], done.activities[layer]
                delta = times_slope(*below, spread)

    def change_of_last_sums(self, done: Forward, v: Vector) -> Matrix:
        """Return their derivatives along a move v of the weights, by one more forward pass."""
        moves, inputs = self.matrices(v), done.activities[0]
        change: Matrix = moves[0][:-1].T @ inputs + moves[0][-1][:, None]
        for layer in range(1, len(moves)):
            below = done.activities[layer]
            change = slope_times(self.units[layer - 1], done.sums[layer - 1], below, change)
            change = done.matrices[layer][:-1].T @ change
            change += moves[layer][:-1].T @ below
            change += moves[layer][-1][:, None]
        if self.direct:
            change += self.direct_matrix(v).T @ inputs
        return change

    def through_output(self, done: Forward, delta: Matrix) -> Any:
        return times_slope(self.units[-1], done.sums[-1], done.activities[-1], delta)

    def predict(self, w: Vector, inputs: Matrix) -> Matrix:
        """Return a row of outputs for each row of inputs."""
        outputs = np.empty((len(inputs), self.layers[-1]))
        for rows in self._blocks(len(inputs)):
            outputs[rows] = self.forward(w, inputs[rows].T).activities[-1].T
        return outputs

    def input_slopes(self, w: Vector, inputs: Matrix) -> Matrix:
        """Return the derivatives of the outputs by the inputs: [row, output, input]."""
        slopes = np.empty((len(inputs), self.layers[-1], self.layers[0]))
        for rows in self._blocks(len(inputs)):
            done = self.forward(w, inputs[rows].T)
            for output in range(self.layers[-1]):
                delta = np.zeros_like(done.sums[-1])
                delta[output] = 1.0
                last = self.through_output(done, delta)
                first = dict(self.backward(done, last))[0]
                slopes[rows, output] = (done.matrices[0][:-1] @ first).T
                if self.direct:
                    slopes[rows, output] += (self.direct_matrix(w) @ last).T
        return slopes

    def _blocks(self, rows: int) -> Iterator[slice]:
        size = max(PREDICTION_BLOCK // max(self.layers), 64)
        return (slice(first, first + size) for first in range(0, rows, size))

    def __str__(self) -> str:
        return "-".join(map(str, self.layers))
