"""The shape of a NARX model: what it looks back at, and how its weights are laid out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.core.components import Activation
from era_lab.network.units import unit_called

Tap: TypeAlias = tuple[int, int]  # a signal, with the outputs first, and a lag in samples

ACTIVATIONS = ("tanh", "hyperbola")  # one saturates, and the other can make a corner


def declared_units() -> tuple[Activation, ...]:
    return tuple(map(unit_called, ACTIVATIONS))


@dataclass(frozen=True)
class Structure:
    """y(t) = C terms(x) + V units(W x), where x holds the value of each tap and then 1.

    The terms are x itself and then the `products`, each of three places in x. The first half of
    the units, rounded up, have the first of the `ACTIVATIONS`, and the rest the second.
    """

    outputs: int
    taps: tuple[Tap, ...]
    hidden: int = 0
    products: tuple[tuple[int, ...], ...] = ()

    @cached_property
    def sources(self) -> Indices:
        return np.array([signal for signal, _ in self.taps], np.int64)

    @cached_property
    def lags(self) -> Indices:
        return np.array([lag for _, lag in self.taps], np.int64)

    @cached_property
    def factors(self) -> np.ndarray:
        """The three places in x whose product is each term."""
        one = len(self.taps)
        return np.array([*((k, one, one) for k in range(one + 1)), *self.products], np.int64)

    @property
    def reach(self) -> int:
        """How many samples it looks back."""
        return int(self.lags.max())

    @property
    def is_linear(self) -> bool:
        return not (self.hidden or self.products)

    @property
    def size(self) -> int:
        width = len(self.taps) + 1
        return self.outputs * (width + len(self.products) + self.hidden) + self.hidden * width

    def matrices(self, w: Vector) -> tuple[Matrix, Matrix, Matrix]:
        """Return C, W and V as views of w."""
        first, last = self.outputs * len(self.factors), self.size - self.outputs * self.hidden
        return (
            w[:first].reshape(self.outputs, -1),
            w[first:last].reshape(self.hidden, len(self.taps) + 1),
            w[last:].reshape(self.outputs, self.hidden),
        )

    def regressors(self, signals: Matrix, rows: Indices) -> Matrix:
        """Return x for each of the rows, from measured signals."""
        return np.column_stack(
            [signals[rows[:, None] - self.lags, self.sources], np.ones(len(rows))]
        )


def lagged(outputs: int, lags: int, delays: Sequence[int], input_lags: int) -> tuple[Tap, ...]:
    """Tap each output's last `lags` values, and `input_lags` of each input's from its delay."""
    own = [(signal, lag) for signal in range(outputs) for lag in range(1, lags + 1)]
    return (*own, *((outputs + j, d + k) for j, d in enumerate(delays) for k in range(input_lags)))
