"""Where an equation or a condition holds, and how points are spread there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.equations.functions import call
from era_lab.errors import InputError
from era_lab.network.jets.ansatz import Box

MOST_TRIES = 2**20  # a region that so many points miss counts as empty
MORE_TRIES = 4  # times as many, when too few fell inside
CHORD = 0.1  # the longest that is laid across a cut, as a share of the box
CROWDING = 0.8  # points lie five times as densely at the box's sides, where errors gather
BISECTIONS = 50  # which narrow a chord to the rounding error
NUDGE = 1e-12  # off a face and into the box, so that `inside` may use strict inequalities


def even_points(count: int, dimensions: int, random: np.random.Generator) -> Matrix:
    """Return a randomly shifted Kronecker sequence. Any first part of it fills the cube evenly."""
    golden = max(np.roots([1.0, *np.zeros(dimensions - 1), -1.0, -1.0]).real)
    strides = golden ** -np.arange(1.0, dimensions + 1)
    return np.asarray((random.random(dimensions) + np.outer(np.arange(count), strides)) % 1.0)


@dataclass(frozen=True, eq=False)
class Locus:
    """The part of the domain between two corners, or else the edge that `inside` cuts."""

    box: Box
    low: Vector
    high: Vector
    inside: Callable[..., Any] | None
    is_cut: bool = False

    @property
    def dimensions(self) -> int:
        free = int(np.count_nonzero(self.high > self.low))
        return free - 1 if self.is_cut else free

    def draw(self, count: int, random: np.random.Generator, crowding: float = CROWDING) -> Matrix:
        """Return so many points, or the only one, or none if the locus is empty."""
        is_free = self.high > self.low
        if not is_free.any():
            return np.compress(self.holds(self.low[None]), self.low[None], axis=0)
        tries = count
        while True:
            shares = np.zeros((tries, len(is_free)))
            shares[:, is_free] = even_points(tries, int(is_free.sum()), random)
            shares -= crowding * np.sin(2.0 * np.pi * shares) / (2.0 * np.pi)
            points = self.low + shares * (self.high - self.low)
            points = self._crossings(points, random) if self.is_cut else points[self.holds(points)]
            if len(points) >= count:
                return points[:count]
            if tries >= MOST_TRIES:
                return np.resize(points, (count, len(is_free))) if len(points) else points
            tries *= MORE_TRIES

    def holds(self, points: Matrix) -> Any:
        if self.inside is None:
            return np.ones(len(points), bool)
        margin = NUDGE * (self.box.high - self.box.low)
        nudged = np.clip(points, self.box.low + margin, self.box.high - margin)
        answer = call("inside", self.inside, len(points), list(nudged.T))
        if answer.dtype != bool or len(answer) != 1:
            raise InputError(
                "inside must give True or False for each point, as x**2 + y**2 < 1 does."
            )
        return answer[0]

    def _crossings(self, points: Matrix, random: np.random.Generator) -> Matrix:
        """Lay short chords at random, and bisect those that the edge crosses."""
        half = CHORD * (self.high - self.low) * (random.random(points.shape) - 0.5)
        ends = np.clip([points - half, points + half], self.low, self.high)
        is_first_in = self.holds(ends[0])
        crosses = is_first_in != self.holds(ends[1])
        if not crosses.any():
            return points[:0]
        inner, outer = np.where(is_first_in[:, None], ends, ends[::-1])[:, crosses]
        for _ in range(BISECTIONS):
            middle = (inner + outer) / 2
            is_in = self.holds(middle)[:, None]
            inner, outer = np.where(is_in, middle, inner), np.where(is_in, outer, middle)
        return np.asarray(inner)
