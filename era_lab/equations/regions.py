"""Where an equation or a condition holds, and how points are spread there."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from era_lab.core.arrays import Matrix, Vector
from era_lab.equations.functions import call
from era_lab.errors import InputError
from era_lab.network.jets.ansatz import Box

MOST_TRIES = 2**20  # a region that so many points miss counts as empty
MORE_TRIES = 4  # times as many, when too few fell inside
CROWDING = 0.8  # points lie five times as densely at the box's sides, where errors gather
# Along each side of the grid that finds a cut. They are odd, since a small hole is often central.
NODES = {1: 4097, 2: 513, 3: 65, 4: 23}
MOST_PIECES = 16  # of a cut that are held apart, since each costs a call of the user's function
BISECTIONS = 50  # which narrow a chord to the rounding error
REACH = 0.01  # of the box: a position on the cut may be written down to two digits
NUDGE = 1e-12  # off a face and into the box, so that `inside` may use strict inequalities


def even_points(count: int, dimensions: int, random: np.random.Generator) -> Matrix:
    """Return a randomly shifted Kronecker sequence. Any first part of it fills the cube evenly."""
    golden = max(np.roots([1.0, *np.zeros(dimensions - 1), -1.0, -1.0]).real)
    strides = golden ** -np.arange(1.0, dimensions + 1)
    return np.asarray((random.random(dimensions) + np.outer(np.arange(count), strides)) % 1.0)


@dataclass(frozen=True, eq=False)
class Locus:
    """The part of the domain between two corners, or a piece of the edge that `inside` cuts."""

    box: Box
    low: Vector
    high: Vector
    inside: Callable[..., Any] | None
    chords: np.ndarray | None = None  # across that piece: their inner ends, and their outer ones
    edges: tuple["Locus", ...] = ()  # all the pieces, if this is the whole domain

    @property
    def dimensions(self) -> int:
        free = int(np.count_nonzero(self.high > self.low))
        return free if self.chords is None else free - 1

    def draw(self, count: int, random: np.random.Generator, crowding: float = CROWDING) -> Matrix:
        """Return so many points, or the only one, or none if the locus is empty."""
        if self.chords is not None:
            return self._crossings(count if self.dimensions else 1, random)
        is_free = self.high > self.low
        if not is_free.any():
            return np.compress(self.holds(self.low[None]), self.low[None], axis=0)
        tries = count
        while True:
            shares = np.zeros((tries, len(is_free)))
            shares[:, is_free] = even_points(tries, int(is_free.sum()), random)
            shares -= crowding * np.sin(2.0 * np.pi * shares) / (2.0 * np.pi)
            points = self.low + shares * (self.high - self.low)
            points = points[self.holds(points)]
            if len(points) >= count:
                return np.asarray(points[:count])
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

    def touches(self, points: Matrix) -> Any:
        """Tell which points lie inside, or on the cut to within a rounded position."""
        reach = REACH * (self.box.high - self.box.low)
        corners = itertools.product((-1, 0, 1), repeat=len(reach))
        return np.any([self.holds(points + reach * corner) for corner in corners], axis=0)

    def pieces_of_the_cut(self) -> tuple["Locus", ...]:
        """Each gets its own points and weight, so a small hole counts as much as a long rim."""
        if self.inside is None:
            return ()
        shape = [NODES[len(self.low)]] * len(self.low)
        nodes = np.stack(np.meshgrid(*map(np.linspace, self.low, self.high, shape), indexing="ij"))
        points = nodes.reshape(len(shape), -1).T
        is_in = self.holds(points).reshape(shape)
        numbers, chords = np.arange(is_in.size).reshape(shape), []
        for axis in range(len(shape)):
            pairs = np.array([np.delete(numbers, end, axis).ravel() for end in (-1, 0)])
            for inner, outer in (pairs, pairs[::-1]):
                crosses = is_in.flat[inner] & ~is_in.flat[outer]
                chords.append([inner[crosses], outer[crosses]])
        ends = np.hstack(chords)
        labels, _ = ndimage.label(np.isin(numbers, ends), np.ones([3] * len(shape)))
        pieces = labels.flat[ends[0]] % MOST_PIECES
        return tuple(replace(self, chords=points[ends[:, pieces == i]]) for i in np.unique(pieces))

    def clearances(self, points: Matrix) -> Vector:
        """Return each point's distance from the middle of the nearest small hole, or at most 1.

        Derivatives soar near a hole. Unless its residuals count for less, they drown the rest.
        """
        nearest = np.ones(len(points))
        for edge in self.edges:
            assert edge.chords is not None
            around = self.box.scaled(edge.chords[0])
            is_narrow = np.ptp(around, axis=0) < 1.0  # under half of the box
            if np.count_nonzero(is_narrow) > 1:
                offsets = (self.box.scaled(points) - around.mean(axis=0))[:, is_narrow]
                radius = np.ptp(around, axis=0)[is_narrow].max() / 2.0
                nearest = np.minimum(nearest, np.linalg.norm(offsets, axis=1).clip(radius))
        return nearest

    def _crossings(self, count: int, random: np.random.Generator) -> Matrix:
        """Take chords evenly, move their inner ends at random, and bisect them."""
        assert self.chords is not None
        chosen = (even_points(count, 1, random)[:, 0] * self.chords.shape[1]).astype(int)
        inner, outer = self.chords[:, chosen]
        cell = (self.high - self.low) / NODES[len(self.low)]
        moved = np.clip(inner + cell * random.uniform(-1, 1, inner.shape), self.low, self.high)
        inner = np.where(self.holds(moved)[:, None], moved, inner)
        for _ in range(BISECTIONS):
            middle = (inner + outer) / 2
            is_in = self.holds(middle)[:, None]
            inner, outer = np.where(is_in, middle, inner), np.where(is_in, outer, middle)
        return np.asarray(inner)
