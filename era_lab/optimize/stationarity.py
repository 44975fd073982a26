"""What the slope says about a point of one function, whatever the units of either."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.functions.differences import DOUBLE, SINGLE
from era_lab.optimize import thresholds as limits
from era_lab.optimize.call import Call
from era_lab.optimize.judge import BY_FALL, BY_GRADIENT, Judge, PassedTest, Point

ORDINARY = 1e3  # parameters within this factor of 1 start in their own units
TINY = 1e-6  # a first value and slope below this show a function in small units
ROUGH = 1e-4  # a forward difference below this may be all error
CURVATURE_PROBES = 3
OVERLONG = 1e6  # times the fall so far: a bend that shows such a probe to have been too long
FURTHER = 1e-3  # the factor by which another descent is to shrink the gradient
MANY = 50  # parameters; with more, too many slopes would be needed to surround zero


@dataclass(slots=True)
class Sloped(Point):
    free: Vector  # the gradient without the parts that bounds hold
    curvatures: Vector  # along each axis


class ScalarJudge(Judge[Sloped]):
    farthest = limits.FARTHEST

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.given = call.settings.tol
        self.is_literal = self.given is not None and self.given < DOUBLE
        self.tolerance = limits.TOLERANCE if self.given is None else self.given
        self.tolerance_units = self.objective.units

    def begin(self) -> Vector:
        call, z = self.call, self.call.start
        gradient = self.describe(z, *call.examine(z, precisely=False)).free
        if call.differences is not None and _length(gradient) < ROUGH:
            gradient = self.describe(z, *call.examine(z)).free
            call.differences.always_central = False
        sizes = self.objective.sizes(z)
        if not _are_ordinary(sizes):
            z = call.rescale(_evident_units(sizes, gradient), z)
        if self.given is None:
            self.tolerance_units = self.objective.units
            first = _length(gradient * self.objective.units)
            if 0 < first < 1:  # a function in small units has a small gradient everywhere
                self.tolerance *= 10.0 ** math.floor(math.log10(first))
        if abs(self.objective.first_value) < TINY:
            z = self._in_units_of_a_small_function(z, gradient * self.objective.units)
        self.run_tolerance = self._sure_tolerance()
        return z

    def _in_units_of_a_small_function(self, z: Vector, gradient: Vector) -> Vector:
        """A descent's first trial is -g, which should be about as long as z."""
        shortfall = _length(gradient) / _length(self.objective.sizes(z))
        if 0 < shortfall < TINY:
            return self.call.rescale(np.full(z.size, shortfall**-0.5), z)
        return z

    def _sure_tolerance(self) -> float:
        """Return the norm of the engine's gradient at which the tolerance is surely met."""
        if not self.objective.is_scaled:
            return self.tolerance
        return self.tolerance * float((self.objective.units / self.tolerance_units).min())

    def describe(self, z: Vector, value: Any, derivative: Matrix) -> Sloped:
        call = self.call
        free = derivative
        if call.is_bounded:
            free = np.where(call.held(z, value, derivative), 0.0, derivative)
        if call.differences is not None:
            return Sloped(z, value, derivative, free, call.differences.curvatures.copy())
        least = DOUBLE * abs(free) / (limits.SETTLED * self.objective.sizes(z))
        return Sloped(z, value, derivative, free, least)

    def examine(self, z: Vector, has_ended: bool) -> Sloped:
        call = self.call
        here = self.describe(z, *call.examine(z))
        if call.differences is not None or not math.isfinite(here.value):
            return here
        # One more gradient bounds all the curvatures at once, unless its terms happen to cancel.
        steps, signs = limits.SETTLED * self.objective.sizes(z), np.copysign(1.0, -here.gradient)
        for attempt in range(1, 1 + CURVATURE_PROBES):
            there = self.objective.slope(call.inside(z + call.inward(z, signs * steps)))
            change = np.where(np.isinf(here.gradient), 0.0, abs(there - here.gradient))
            here.curvatures = np.fmax(here.curvatures, change / steps)
            if self._is_settled(here):
                break
            signs = np.random.default_rng(attempt).uniform(-1, 1, z.size)
        return here

    def passed(self, here: Sloped, has_ended: bool) -> PassedTest | None:
        call, slopes = self.call, abs(here.free)
        if call.differences is not None:
            errors = self.rounding(here) / call.differences.steps
            slopes += np.where(call.held(here.z, here.value, here.gradient), 0.0, errors)
        is_within = _length(slopes * self.tolerance_units / self.objective.units) <= self.tolerance
        if self.given is not None:
            words = f"the gradient's norm is within {self.tolerance:g}"
            return PassedTest(BY_GRADIENT, words) if is_within else None
        # Coarse rounding calls for steps so wide that their own error may cancel a slope.
        if call.precision >= SINGLE or not self._is_settled(here):
            return None
        if is_within:
            words = f"the scaled gradient is within {self.tolerance:g}, and no parameter would move"
            return PassedTest(BY_GRADIENT, words)
        # On the floor of a narrow valley each axis is settled. So the gradient must be small too,
        # as in Dennis and Schnabel's relative gradient.
        metric, enough = self.metric(here)
        if has_ended and _length(metric * slopes) <= enough:
            return PassedTest(BY_FALL, "the gradient is too small for any fall along it to matter")
        vanished = limits.SUM_ROUNDINGS * call.precision * abs(self.objective.first_value)
        if has_ended and here.z.size > MANY and abs(here.value) <= vanished:
            return PassedTest(BY_FALL, "the function has vanished, and no parameter would move")
        return None

    def _is_settled(self, here: Sloped) -> bool:
        """Tell whether a Newton step along each axis would be too short to matter or to show."""
        sizes, fall = self.objective.sizes(here.z), self._fall(here)
        bends = here.curvatures * sizes**2
        if self.call.differences is None and fall > 0.0:
            was_overlong = (sizes > abs(here.z)) & (bends > OVERLONG * fall)
            if was_overlong.any():
                return False
        harmless = np.minimum(limits.SETTLED**2 * bends, limits.SPENT * fall)
        least_rounding = limits.SUM_ROUNDINGS * DOUBLE
        hidden = 2 * max(least_rounding * abs(here.value), limits.CLEAR * self.rounding(here))
        blur = max(least_rounding, self.call.precision) ** 2 * bends  # z is rounded too
        return bool((here.free**2 <= here.curvatures * np.maximum(harmless, hidden + blur)).all())

    def _fall(self, here: Sloped) -> float:
        return max(self.objective.first_value - here.value, 0.0)

    def magnitude(self, here: Sloped) -> float:
        return abs(here.value)

    def rounding(self, here: Sloped) -> float:
        return max(self.call.precision * abs(here.value), self.call.noise)

    def scale(self, here: Sloped) -> float:
        """An offset makes the size too large, and a distant start the fall."""
        return min(abs(here.value), self._fall(here))

    def metric(self, here: Sloped) -> tuple[Matrix, float]:
        """W g is the change in the function when each parameter moves as far as it well may."""
        scale = self.scale(here)
        reach = np.nan_to_num(_natural_units(here, scale), posinf=0.0)
        return np.maximum(self.objective.sizes(here.z), reach), limits.NOTABLE_FALL * scale

    def unseen(self, here: Sloped) -> tuple[np.ndarray, list[Vector]]:
        """A descent along a ridge never moves some parameters, or moves two equal ones as one."""
        z, start, sizes = here.z, self.call.start, self.call.sizes(here.z)
        is_unmoved = abs(z - start / self.objective.units) <= limits.SETTLED * sizes
        order = np.lexsort((z, start))
        first, second = order[:-1], order[1:]
        are_twins = (start[first] == start[second]) & ~is_unmoved[first]
        are_twins &= z[second] - z[first] <= limits.SETTLED * sizes[first]
        partings = []
        for i, j in zip(first[are_twins][: limits.MOST_TWINS], second[are_twins], strict=False):
            way = np.zeros(z.size)
            way[i], way[j] = sizes[i], -sizes[j]
            partings.append(limits.PROBE_REACH * way)
        is_level = (here.gradient == 0) & (here.curvatures == 0)
        return is_unmoved | is_level, partings

    def is_flat(self, here: Sloped) -> bool:
        return not (
            here.gradient.any() or here.curvatures.any() or self._fall(here) or not here.value
        )

    def is_blurred(self, here: Sloped) -> bool:
        known = self.call.differences
        if known is None or here.z.size > MANY:
            return False
        is_wide = known.steps > limits.WIDE_STEP * self.objective.sizes(here.z)
        return bool(known.noise > 0 or (is_wide & (here.curvatures > 0)).any())

    def rescale(self, here: Sloped) -> Vector:
        objective, old = self.objective, self.objective.units
        factors = _natural_units(here, max(abs(here.value), self._fall(here)))
        np.fmin(objective.least_sizes, factors, out=objective.least_sizes, where=factors > 0)
        z = self.call.rescale(factors, here.z)
        slope = _length(here.free * objective.units / old)
        self.run_tolerance = min(self._sure_tolerance(), FURTHER * slope)
        return z


def _length(vector: Vector) -> float:
    return math.sqrt(vector.dot(vector))


def _natural_units(here: Sloped, change: float) -> Vector:
    """Return how far each parameter must move for the function to change by so much."""
    return np.asarray(change / np.maximum(abs(here.free), np.sqrt(change * here.curvatures)))


def _are_ordinary(sizes: Vector) -> bool:
    return bool(sizes.min() >= 1 / ORDINARY and sizes.max() <= ORDINARY)


def _evident_units(sizes: Vector, gradient: Vector) -> Vector:
    """Return units other than 1 where a parameter's size and its slope both call for them."""
    effects = np.log(sizes * abs(gradient))
    by_slope = sizes
    if (is_known := np.isfinite(effects)).any():
        by_slope = np.exp(np.median(effects[is_known])) / abs(gradient)
    ones = np.ones(sizes.size)
    units = np.median([ones, sizes, np.where(gradient == 0, 1.0, by_slope)], axis=0)
    return ones if _are_ordinary(units) else np.asarray(units)
