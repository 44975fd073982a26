"""Random numbers that depend on the seed and the run's index, and on nothing else."""

from __future__ import annotations

import math

import numpy as np

from era_lab.core.arrays import Indices, Matrix
from era_lab.native.shared import Shared, shared

WORD = 0xFFFFFFFF
DRAWS_PER_COUNT = 4  # Philox gives four numbers for each value of its counter


def uniform_rows(seed: int, first: int, count: int, width: int) -> Matrix:
    """Return rows `first` onwards of an endless table of numbers uniform on [0, 1)."""
    counts = math.ceil(width / DRAWS_PER_COUNT)
    generator = np.random.Generator(np.random.Philox(key=seed, counter=first * counts))
    return generator.random((count, counts * DRAWS_PER_COUNT))[:, :width]


@shared
class Random(Shared):
    """A run's own stream: Doty-Humphrey's sfc32, whose sums are exact in Python and compiled."""

    _a: int
    _b: int
    _c: int
    _counter: int

    def seed(self, fraction: float) -> None:
        bits = int(fraction * 2.0**53)
        self._a, self._b, self._c, self._counter = 0, bits & WORD, bits >> 32, 1
        for _ in range(12):
            self._word()

    def _word(self) -> int:
        word = (self._a + self._b + self._counter) & WORD
        self._counter += 1
        self._a = self._b ^ (self._b >> 9)
        self._b = (self._c + (self._c << 3)) & WORD
        self._c = ((self._c << 21 | self._c >> 11) + word) & WORD
        return word

    def uniform(self) -> float:
        """Draw from [0, 1)."""
        return (self._word() << 21 | self._word() >> 11) / 2.0**53

    def normal(self) -> float:
        """Draw from the standard normal distribution (Box and Muller)."""
        radius = math.sqrt(-2.0 * math.log(1.0 - self.uniform()))
        return radius * math.cos(2.0 * math.pi * self.uniform())

    def below(self, count: int) -> int:
        """Draw a whole number from 0 to count - 1."""
        return int(self.uniform() * count)

    def shuffle(self, items: Indices) -> None:
        for i in range(1, items.size):
            j = self.below(i + 1)
            items[i], items[j] = items[j], items[i]
