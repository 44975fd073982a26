"""Judging a solution on fresh points, and fitting the task to it: its points, weights and units."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.equations.collocation import Collocation
from era_lab.equations.terms import Term

CANDIDATES = 6  # fresh points for each that is kept
LEAST_FRESH_POINTS = 2000  # so that a solve on few points is still judged on many
WORST = 0.07  # the share of the points that go to the largest residuals
KEPT = 0.4  # and the share that stay where those were, or a fitted front would lose its points
FACE_SHARES = (0.0, 0.1, 0.15, 0.25)  # of the points inside, by a face's dimensions
LEAST_ON_A_FACE = 20  # or a small share would leave a face almost free


def spread_points(terms: Sequence[Term], count: int, random: np.random.Generator) -> list[Matrix]:
    """Return `count` points for the equation, and a share of that for each condition."""

    def share(term: Term) -> int:
        if term.locus is None or term.locus.dimensions == len(term.box.names):
            return count
        return max(round(count * FACE_SHARES[term.locus.dimensions]), LEAST_ON_A_FACE)

    return [term.draw(share(term), random) for term in terms]


class AdaptiveCollocation(Collocation):
    """What the lab's strategies can ask of an equation."""

    _eased: Collocation | None = None

    def eased(self, range_: float) -> Collocation:
        """Give the range to the functions that name `ease`, or else pull the data to their level.

        That is r(w) - (1 - range) r(0), since the fields are at their level where w is 0. For a
        linear equation it scales every source, condition and measurement as ERA scales targets.
        """
        if range_ == 1.0:
            return self
        latest = self._eased  # a stage asks for it at every evaluation
        if latest is None or latest.terms[0].ease != range_:
            level = None if any(term.names_ease for term in self.terms) else self.ansatz.offsets
            terms = [replace(term, ease=range_, level=level) for term in self.terms]
            latest = self._eased = Collocation(self.ansatz, terms, self.points, self.weights)
        return latest

    def resampled(self, w: Vector, random: np.random.Generator) -> Collocation:
        return Review(self, w, random).resampled()

    def balanced(self, w: Vector) -> Collocation:
        return balanced(self, w)

    def redrawn(self, random: np.random.Generator) -> "AdaptiveCollocation":
        points = spread_points(self.terms, len(self.points[0]), random)
        return AdaptiveCollocation(self.ansatz, self.terms, points, self.weights)


class Review:
    """A solution's residuals on points that it was not trained on."""

    def __init__(
        self,
        task: Collocation,
        w: Vector,
        random: np.random.Generator,
        least_points: int = LEAST_FRESH_POINTS,
    ) -> None:
        self.task, self.w = task, w
        count = max(CANDIDATES * len(task.points[0]), least_points)
        points = spread_points(task.terms, count, random)
        self.fresh = Collocation(task.ansatz, task.terms, points, task.weights)
        self.residuals: list[Matrix] = []  # for each term, as shares of the parts that cancel
        self.sizes: list[Vector] = []  # of those parts, for each term and result
        self.squares: list[float] = []  # each term's part in twice the error
        self._is_finite: list[Any] = []
        self.failure = ""  # names a point at which a result is not finite
        for term in range(len(points)):
            self._measure(term)

    def _measure(self, term: int) -> None:
        found, magnitudes = [], []
        for block in self.fresh.blocks_of(term, self.w):
            found.append(block.residuals)
            magnitudes.append(block.magnitudes())
            if not (self.failure or np.isfinite(block.residuals).all()):
                self.failure = block.term.describe_failure(block.points, block.arguments)
        residuals = np.hstack(found)
        self._is_finite.append(np.isfinite(residuals).all(axis=0))
        residuals[~np.isfinite(residuals)] = 0.0
        sizes = np.hstack(magnitudes).mean(axis=1)
        sizes = np.where(sizes > 0.0, sizes, abs(residuals).mean(axis=1) + np.finfo(float).tiny)
        self.sizes.append(sizes)
        self.residuals.append(residuals / sizes[:, None])
        self.squares.append(float(np.sum(residuals**2)) / self.fresh.residual_count)

    @property
    def shares(self) -> Vector:
        """The mean size of each term's worst result.

        The error follows the residual's integral. Its rms would stay high at a jump in a source.
        """
        return np.array([abs(residuals).mean(axis=1).max() for residuals in self.residuals])

    def misses(self) -> Iterator[tuple[int, Matrix, Vector]]:
        """Yield each measured field, its points, and how far it is missed there, in its units."""
        for term in self.task.terms:
            if term.measured is not None:
                field, points = term.reads[0].field, term.measured[:, :-1]
                values = self.task.ansatz.evaluate(self.w, points)[:, field]
                yield field, points, values - term.measured[:, -1]

    def misfits(self) -> dict[str, float]:
        names = self.task.terms[0].fields
        return {names[field]: math.sqrt(np.mean(misses**2)) for field, _, misses in self.misses()}

    def resampled(self, growth: float = 1.0) -> Collocation:
        """Return the task on new points, with more of them where the residual is large."""
        task, points = self.task, []
        for term, old in enumerate(task.points):
            offered, is_finite = self.fresh.points[term], self._is_finite[term]
            sizes = np.linalg.norm(self.residuals[term], axis=0)
            count = round(growth * len(old))
            if len(offered) == len(old) or np.count_nonzero(is_finite) < count:
                points.append(old)  # they are fixed, or training could not go on from the new ones
            else:
                points.append(_choose(old, offered[is_finite], sizes[is_finite], count))
        return AdaptiveCollocation(task.ansatz, task.terms, points, task.weights)


def _choose(old: Matrix, offered: Matrix, sizes: Vector, count: int) -> Matrix:
    """Take the worst points, then the worst of earlier draws, and then some from everywhere.

    Those last have a density in proportion to 1 + |r| / mean |r| (Wu et al. 2023). Each
    neighbourhood gives the first of its points, which are as even as the start of their sequence.
    """
    turns = np.arange(len(offered)) / (1.0 + sizes / (sizes.mean() or 1.0))
    worst = np.argsort(-sizes, kind="stable")[: round(WORST * count)]
    turns[worst] = np.inf
    others = np.argsort(turns, kind="stable")
    return np.vstack([offered[worst], old[: round(KEPT * count)], offered[others]])[:count]


def balanced(task: Collocation, w: Vector, emphasis: Vector | float = 1.0) -> Collocation:
    """Give each result's rows of the Jacobian the same mean square (Wang, Yu and Perdikaris 2022).

    That is 1, or the square of its term's `emphasis`.
    """
    weights = []
    for term, wanted in enumerate(np.broadcast_to(emphasis, len(task.terms))):
        squares = np.hstack([block.row_squares() for block in task.blocks_of(term, w)])
        sizes = np.sqrt(np.nansum(squares, axis=1) / task.residual_count)
        is_sound = np.isfinite(sizes) & (sizes > 0.0)
        weights.append(task.weights[term] * wanted / np.where(is_sound, sizes, wanted))
    return AdaptiveCollocation(task.ansatz, task.terms, task.points, weights)
