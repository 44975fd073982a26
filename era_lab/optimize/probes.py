"""Asks the function's values about the directions in which its slope says nothing."""

import math
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.optimize import thresholds as limits
from era_lab.optimize.call import Call
from era_lab.optimize.hessian import measure_hessian
from era_lab.optimize.judge import Judge, P


class Finding(NamedTuple):
    z: Vector  # the lowest point found
    is_lower: bool  # than the one that was asked about
    rises_around: bool


class Scan(NamedTuple):
    """What the values along a ray z + t way show."""

    lowest_at: float  # 0 unless a point is clearly lower than z
    lowest: float
    rises_at: float  # where the function is first clearly above that lowest, or infinity


def scan(
    call: Call, z: Vector, value: float, way: Vector, first: float, fall: float, rise: float
) -> Scan:
    """Double t from `first` until the function rises. Lesser changes count as none.

    It goes beyond 1 only while a fall shows that is yet too small to count.
    """
    t, lowest_at, lowest, last = first, 0.0, value, value
    is_falling = False
    while t <= 1.0 or (is_falling and not lowest_at and t <= limits.LONGEST_FALL):
        height = call.height(z + t * way)
        if height > lowest + rise:
            return Scan(lowest_at, lowest, t)
        if height < min(lowest, value - fall):
            lowest_at, lowest = t, height
        is_falling, last = height < last - rise, height
        t *= 2
    return Scan(lowest_at, lowest, math.inf)


def probe(judge: Judge[P], here: P, more_ways: list[Vector]) -> Finding:
    """Look for a lower point along each direction that the slope says nothing about."""
    call, z = judge.call, here.z
    is_unseen, others = judge.unseen(here)
    others += more_ways
    if not (call.is_bounded or others or np.count_nonzero(is_unseen)):
        return Finding(z, False, True)
    rise = limits.CLEAR * judge.rounding(here)
    margin = max(rise, limits.NOTABLE_FALL * judge.scale(here))
    # The way off a plateau may be as long as the way onto it.
    start = call.start / call.objective.units
    has_no_size = (start == 0) & (z == 0)
    sizes = np.where(has_no_size, np.maximum(call.sizes(z), 1.0), call.sizes(z))
    reach = np.maximum(limits.PROBE_REACH * sizes, abs(start - z))
    if call.is_bounded:  # a bound hides a saddle too, unless the slope presses on it
        is_pressing = abs(here.gradient) * limits.FIRST_PROBE * reach > margin
        if call.differences is not None:  # a step widened across a plateau may give either sign
            is_pressing &= call.differences.steps <= limits.FIRST_PROBE * call.objective.sizes(z)
        is_unseen = np.where(call.held(z, here.value, here.gradient), ~is_pressing, is_unseen)
        is_unseen &= call.lower < call.upper
    places = np.arange(z.size)
    ways = [np.where(places == i, reach, 0.0) for i in places[is_unseen][: limits.MOST_AXES]]
    if len(ways) > 1:  # a product of two parameters is level along each alone
        together = np.where(is_unseen, reach, 0.0)
        ways += [call.inward(z, together), call.inward(z, together * np.cos(2 * places))]
    rises_around = True
    for way in ways + others:
        for ray in (call.inside(z + way) - z, call.inside(z - way) - z):
            if not ray.any():
                continue
            first = limits.FIRST_PROBE_FROM_ZERO if ray[has_no_size].any() else limits.FIRST_PROBE
            found = scan(call, z, here.value, ray, first, margin, rise)
            if found.lowest_at:
                return Finding(call.inside(z + found.lowest_at * ray), True, False)
            rises_around &= found.rises_at * limits.PROBE_REACH <= limits.FARTHEST
    return Finding(z, False, rises_around)


def principal_axes(call: Call, z: Vector) -> list[Vector]:
    """Return steps along the Hessian's flattest axes, which noise spoils less than its values."""
    free, sizes = call.lower < call.upper, call.objective.sizes(z)
    scaled = measure_hessian(call, z) * np.outer(sizes[free], sizes[free])
    if not np.isfinite(scaled).all():
        return []
    ways = np.zeros((len(scaled), z.size))
    ways[:, free] = np.linalg.eigh(scaled)[1].T
    return list(limits.PROBE_REACH * sizes * ways[: limits.MOST_AXES])
