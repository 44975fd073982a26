"""Linear conditions on points: the relations that the training rows kept, and the user's own."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.models.encoding import Number
from era_lab.models.points import Inputs
from era_lab.models.predictor import Predictor

ROUNDING = 1e-9  # of the inputs' ranges
STRICTLY = 1e-6  # of them, inside a limit that may not be reached: well beyond linprog's tolerance
LITTLE_ROOM = 0.25  # of them; whole numbers may stop well short of the limit that holds them back


class Condition(NamedTuple):
    """weights . point <= limit, or equal to it."""

    text: str
    weights: Vector
    limit: float
    is_equality: bool = False
    tolerance: float = 0.0  # by which the training rows themselves missed it
    is_strict: bool = False  # which matters to whole numbers


def relations_of(model: Predictor) -> Iterator[Condition]:
    if model.summaries is None:
        return
    for relation in model.summaries.relations:
        weights = np.zeros(len(model.inputs))
        weights[relation.places] = relation.weights
        text = relation.words([part.name for part in model.inputs])
        yield Condition(text, weights, relation.total, True, relation.tolerance)


def training_ranges(inputs: Inputs) -> tuple[Vector, Vector]:
    """A category has no range, and counts as 0 to 0."""
    ranges = [(p.low, p.high) if isinstance(p, Number) else (0.0, 0.0) for p in inputs]
    low, high = np.array(ranges, np.float64).T.copy()
    return low, high


class Polytope:
    """The points within some bounds that meet some conditions."""

    def __init__(self, conditions: Iterable[Condition], low: Vector, high: Vector) -> None:
        self.conditions, self.low, self.high = list(conditions), low, high
        self._spans = np.where(high > low, high - low, 1.0)
        weights = np.reshape([one.weights for one in self.conditions], (-1, len(low)))
        self._sizes = np.maximum(np.linalg.norm(weights * self._spans, axis=1), 1e-300)
        self._weights = weights / self._sizes[:, None]
        self._limits = [one.limit for one in self.conditions] / self._sizes
        self._limits[np.array([one.is_strict for one in self.conditions], bool)] -= STRICTLY
        self._tolerances = [one.tolerance for one in self.conditions] / self._sizes + ROUNDING
        self._is_equality = np.array([one.is_equality for one in self.conditions], bool)

    def misses(self, points: Matrix) -> Matrix:
        """Return how far each point breaks each condition, in units of the ranges, or else 0."""
        excess = points @ self._weights.T - self._limits
        excess = np.where(self._is_equality, abs(excess), excess)
        return np.asarray(np.maximum(excess - self._tolerances, 0.0))

    def binding(self, point: Vector) -> list[Condition]:
        """Return the conditions that a point breaks, or has little room within."""
        is_binding = self._is_equality | (self._weights @ point - self._limits > -LITTLE_ROOM)
        return list(compress(self.conditions, is_binding))

    def nearest(self, points: Matrix, movable: Sequence[int]) -> Matrix:
        """Move some inputs of each point as little as will meet the conditions.

        Each round projects on the conditions that have been broken, and pins any input that this
        takes to a bound. A point may be left outside, which `misses` then tells.
        """
        points = points.copy()
        places = [place for place in movable if self._weights[:, place].any()]
        if not places:
            return points
        low, high, spans = self.low[places], self.high[places], self._spans[places]
        is_free = np.ones((len(points), len(places)), bool)
        is_active = np.tile(self._is_equality, (len(points), 1))
        for _ in range(len(places) + len(self.conditions)):
            excess = points @ self._weights.T - self._limits
            is_active |= excess > 0.0
            excess = np.where(is_active, excess, 0.0)
            rows = np.flatnonzero(abs(excess).max(axis=1) > ROUNDING**2)
            is_used = is_active[rows, :, None] & is_free[rows, None, :]
            system = np.where(is_used, self._weights[:, places] * spans, 0.0)
            steps = spans * (np.linalg.pinv(system) @ excess[rows, :, None])[..., 0]
            moved = points[rows[:, None], places] - steps
            points[rows[:, None], places] = moved.clip(low, high)
            is_free[rows] &= (low <= moved) & (moved <= high)
            if not (abs(steps) > ROUNDING * spans).any():
                break
        return points

    def rounded(self, points: Matrix, movable: Sequence[int], whole: Iterable[int]) -> Matrix:
        """Round one of the movable inputs at a time, and let the rest make up for it."""
        points, movable = points.copy(), list(movable)
        for place in whole:
            movable.remove(place)
            points[:, place] = points[:, place].round() + 0.0  # which turns -0 into 0
            points = self.nearest(points, movable)
        return points

    def clash(self) -> list[Condition]:
        """Return a few conditions that no point within the bounds meets together, or none."""
        needed = list(range(len(self.conditions)))
        if self._is_possible(needed):
            return []
        for place in list(needed):
            others = [other for other in needed if other != place]
            if not self._is_possible(others):
                needed = others
        return [self.conditions[place] for place in needed]

    def _is_possible(self, chosen: list[int]) -> bool:
        if not chosen:
            return True
        from scipy.optimize import linprog

        both_ways = [place for place in chosen if self._is_equality[place]]
        weights = np.vstack([self._weights[chosen], -self._weights[both_ways]])
        limits = np.r_[self._limits[chosen], -self._limits[both_ways]]
        room = limits + self._tolerances[chosen + both_ways] - weights @ self.low
        shares = np.column_stack([np.zeros(len(self.low)), (self.high - self.low) / self._spans])
        return bool(
            linprog(np.zeros(len(shares)), weights * self._spans, room, bounds=shares).success
        )


def keeping_relations(
    model: Predictor, points: Matrix, held: Iterable[int] = (), *, keeps_whole: bool = False
) -> Matrix:
    """Let the inputs that are not `held` follow, so that each point keeps the rows' relations."""
    if model.summaries is None or not (model.summaries.relations or keeps_whole):
        return points
    polytope = Polytope(relations_of(model), *training_ranges(model.inputs))
    movable = sorted(set(range(len(model.inputs))) - set(held))
    whole = model.summaries.whole if keeps_whole else model.summaries.switches
    nearest = polytope.nearest(points, movable)
    return polytope.rounded(nearest, movable, [place for place in movable if place in whole])
