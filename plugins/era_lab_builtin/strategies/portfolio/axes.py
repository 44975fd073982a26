"""A global search along each axis, for a sum of functions of one variable each.

Source: after Brent-STEP (Baudis and Posik 2015).
"""

import math
from bisect import bisect
from collections.abc import Iterator

import numpy as np

from era_lab.plugin import Vector
from era_lab_builtin.strategies.landscape import Landscape
from era_lab_builtin.strategies.portfolio.descents import RESOLUTION

TESTS = 2  # of separability
COUPLING = 1e-6  # the share of a change that may come from coupling, in such a test
IDLE_ROUNDS = 100  # without a lower point, that end the search
STEP_EVERY = 4  # rounds, whatever the parabolas promise
LOPSIDED = 10.0  # a bracket's sides may differ by this factor
DEPTH = 0.01  # STEP aims this share of the median height below the lowest point
NARROWEST = 1e-10
AXES_IN_AN_EPOCH = 50


def is_separable(land: Landscape) -> bool:
    """Tell whether two points can swap half their variables without changing their total error."""
    for _ in range(TESTS):
        a, b = land.draw(), land.draw()
        swapped = land.random.permutation(land.size) < land.size // 2
        points = a, b, np.where(swapped, a, b), np.where(swapped, b, a)
        errors = np.array([land.error(x) for x in points])
        if not abs(errors @ [1, 1, -1, -1]) < COUPLING * np.ptp(errors) < math.inf:
            return False
    return True


def by_parabola(places: Vector, heights: Vector, least_fall: float) -> float | None:
    """Brent: return a place in the bracket whose parabola dips lowest, if one dips below zero."""
    sides = np.diff(places)
    slopes = np.diff(heights) / sides
    bends = np.diff(slopes) / (sides[:-1] + sides[1:])
    moves = -0.5 * (sides[:-1] + slopes[:-1] / bends)  # from each middle point to the vertex
    dips = heights[1:-1] - bends * moves**2
    is_bracket = (slopes[:-1] < 0) & (slopes[1:] > 0) & (abs(moves) > NARROWEST)
    promising = np.flatnonzero(is_bracket & (dips < -least_fall))
    if promising.size == 0:
        return None
    k = promising[dips[promising].argmin()]
    left, right = sides[k : k + 2]
    if max(left, right) > LOPSIDED * min(left, right):  # parabolas would creep from one side
        return float(places[k + 1] + math.copysign(math.sqrt(left * right), right - left))
    return float(places[k + 1] + moves[k])


def by_difficulty(places: Vector, heights: Vector) -> float:
    """STEP: halve the interval in which the gentlest parabola would reach a new low."""
    roots = np.sqrt(heights + DEPTH * np.sort(heights)[heights.size // 2])
    k = ((roots[:-1] + roots[1:]) / np.diff(places)).argmin()
    return float(0.5 * (places[k] + places[k + 1]))


class AxisErrors:
    """The errors along one axis, up to a constant. Moves along the others change only that."""

    def __init__(self, place: float, low: float) -> None:
        self.places, self.errors, self.lowest = [place], [0.0], 0.0
        self.untried = [end for end in (low, low + 1.0, low + 0.5) if end != place]

    def propose(self, may_interpolate: bool, least_fall: float) -> float:
        if self.untried:
            return self.untried.pop()
        places, heights = np.array(self.places), np.array(self.errors) - self.lowest
        place = by_parabola(places, heights, least_fall) if may_interpolate else None
        return by_difficulty(places, heights) if place is None else place

    def add(self, place: float, rise: float) -> None:
        """Note how far the error at a place is above the lowest."""
        k = bisect(self.places, place)
        self.places.insert(k, place)
        self.errors.insert(k, self.lowest + rise)
        self.lowest += min(rise, 0.0)


def along_axes(land: Landscape) -> Iterator[None]:
    """Try one place on each axis in turn, from the best point, round after round."""
    x, error = land.best, land.lowest
    axes = [AxisErrors(place, low) for place, low in zip(x, land.corner, strict=True)]
    rounds = last_gain = 0
    while rounds < last_gain + IDLE_ROUNDS:
        rounds += 1
        for i, axis in enumerate(axes):
            least_fall, trial = RESOLUTION * abs(error), x.copy()
            trial[i] = axis.propose(rounds % STEP_EVERY != 0, least_fall)
            reached = land.error(trial)
            axis.add(trial[i], reached - error)
            if reached < error - least_fall:
                last_gain = rounds
            if reached < error:
                x, error = trial, reached
            if i % AXES_IN_AN_EPOCH == 0:
                yield
