"""Asks the function around a point what the slope at the point cannot tell."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.linalg import norm
from scipy import optimize

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.functions.differences import DOUBLE
from era_lab.optimize import thresholds as limits
from era_lab.optimize.call import Call
from era_lab.optimize.hessian import measure_hessian
from era_lab.optimize.judge import Judge, P

SHORTEST_TRIAL = 2.0**-7  # of the nearest sample's distance
LONGEST_FALL = 2.0**40  # times the reach
PATIENCE = 5  # samples in a row that show a trend; twice as many without gain end the search
JITTER = 0.3  # of that distance; it keeps differences off a kink that the direction runs along
STRADDLED = 100.0  # times the usual bend of a sample: one that shows a kink
CANCELLED = 1e-12  # a mean of slopes that is this much shorter than they are is zero
MAX_PIVOTS = 30  # for each slope, in finding that mean


class Finding(NamedTuple):
    z: Vector  # the lowest point found
    is_lower: bool  # than the one that was asked about
    rises_around: bool


class Scan(NamedTuple):
    """What the values along a ray z + t way show."""

    lowest_at: float  # 0 unless a point is clearly lower than z
    lowest: float
    rises_at: float  # where the function is first clearly above that lowest, or infinity


class Sample(NamedTuple):
    z: Vector
    slope: Vector  # W g
    radius: float  # the distance within which it speaks for a point
    bend: float  # the second differences that came with it


def scan(
    call: Call, z: Vector, value: float, way: Vector, first: float, fall: float, rise: float
) -> Scan:
    """Double t from `first` until the function rises. Lesser changes count as none.

    It goes beyond 1 only while a fall shows that is yet too small to count.
    """
    t, lowest_at, lowest, last = first, 0.0, value, value
    is_falling = False
    while t <= 1.0 or (is_falling and not lowest_at and t <= LONGEST_FALL):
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
    if not (call.is_bounded or others or is_unseen.any()):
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


def balance_slopes(judge: Judge[P], here: P) -> Finding:
    """Sample slopes close to the point until some mean of them is zero.

    The shortest mean gives the direction that leads down on every side sampled so far. Either the
    function falls along it, and the point moves, or it rises, and the slope there is a new sample.
    Source: after Wolfe 1975, A method of conjugate subgradients for minimizing nondifferentiable
    functions, and Burke, Lewis and Overton 2005, A robust gradient sampling algorithm.
    """
    call, z, value = judge.call, here.z, here.value
    sizes = np.minimum(call.objective.sizes(z), call.sizes(z) / limits.NARROWING)
    metric, enough = judge.metric(here)
    margin = max(limits.CLEAR * judge.rounding(here), limits.NEGLIGIBLE_FALL * judge.scale(here))
    nearest = limits.NEAREST_GIVEN if call.differences is None else limits.NEAREST_DIFFERENCED
    most = min(limits.SAMPLES_PER_PARAMETER * z.size + limits.SPARE_SAMPLES, limits.MOST_SAMPLES)
    random = np.random.default_rng(call.settings.seed)

    def sample(way: Vector, distance: float) -> Sample:
        step = distance * way
        if call.differences is not None:
            step += np.where(
                way == 0, 0.0, JITTER * nearest * sizes * random.uniform(-1, 1, z.size)
            )
        there = call.inside(z + step)
        answer, derivative = call.examine(there)
        gradient = derivative @ answer if call.objective.shape else derivative
        return Sample(there, _times(metric, gradient), 2 * distance, _bend(call))

    samples: list[Sample] = []
    idle = 0
    mean = _shortest_mean(call, z, metric, [_times(metric, here.gradient)])
    is_precise = judge.rounding(here) <= limits.SUM_ROUNDINGS * DOUBLE * judge.scale(here)
    with _narrow_differences(call, is_precise):
        for _ in range(most):
            way = _downhill(call, z, metric, mean, sizes, random)
            found = scan(call, z, value, way, SHORTEST_TRIAL * nearest, margin, margin)
            if found.lowest_at:
                z, value = _lowest_on_ray(call, z, way, found, SHORTEST_TRIAL * nearest)
                samples = [s for s in samples if (abs(s.z - z) <= s.radius * sizes).all()]
                samples += [sample(way, nearest), sample(-way, nearest)]
            elif found.rises_at <= judge.farthest:
                samples.append(sample(way, max(found.rises_at, nearest)))
            else:
                break
            slopes = _sound_slopes(samples, call.precision * judge.magnitude(here))
            if not slopes:
                break
            before, mean = norm(mean), _shortest_mean(call, z, metric, slopes)
            shrinkage = min(abs(value / here.value), 1.0) if here.value else 1.0
            if norm(mean) <= shrinkage * enough:
                return Finding(z, value < here.value, True)
            has_gained = found.lowest_at or norm(mean) < (1 - limits.NOTABLE_FALL) * before
            idle = 0 if has_gained else idle + 1
            if idle > 2 * PATIENCE:
                break
    return Finding(z, value < here.value, False)


def _bend(call: Call) -> float:
    known = call.differences
    if known is None or not known.keeps_steps:  # bends over different steps do not compare
        return 0.0
    return float(np.nansum(known.curvatures * known.steps**2))


def _sound_slopes(samples: list[Sample], rounding: float) -> list[Vector]:
    """Differences that straddle a kink mix the slopes of two sides, and belong to neither.

    They are rare. A bend that many samples in a row share is the function's own, as beside a cusp.
    """
    runs = sliding_window_view([s.bend for s in samples], min(PATIENCE, len(samples)))
    usual = runs.min(axis=1).max()
    limit = STRADDLED * max(usual, rounding)
    return [s.slope for s in samples if s.bend <= limit and np.isfinite(s.slope).all()]


def _times(metric: Matrix, vector: Vector) -> Vector:
    return np.asarray(metric * vector if metric.ndim == 1 else metric @ vector)


def _shortest_mean(call: Call, z: Vector, metric: Matrix, slopes: list[Vector]) -> Vector:
    """Return the shortest weighted mean of the slopes, less whatever bounds at z can take up."""
    rows = np.array(slopes)
    outward = np.select([z <= call.lower, z >= call.upper], [-1.0, 1.0])
    is_fixed = call.lower == call.upper
    if metric.ndim == 1:  # most bounds then take up a whole column, or none of it
        is_pressing = rows * outward < 0
        rows[:, is_fixed | is_pressing.all(axis=0)] = 0.0
        outward[is_pressing.all(axis=0) | ~is_pressing.any(axis=0)] = 0.0
    lengths = norm(rows, axis=1)
    if not 0.0 < lengths.min() < math.inf:
        return np.zeros(len(rows.T))
    places = np.flatnonzero(np.where(is_fixed, 0.0, outward))
    normals = [_times(metric, np.where(np.arange(z.size) == i, outward, 0.0)) for i in places]
    columns = np.transpose([*rows, *normals])
    # A last row asks that the slopes' weights sum to 1. Any other sum only scales the answer.
    is_slope = np.arange(len(columns.T)) < len(rows)
    system = np.vstack([columns / lengths.min(), is_slope])
    wanted = np.append(np.zeros(len(columns)), 1.0)
    weights = optimize.nnls(system, wanted, maxiter=MAX_PIVOTS * len(is_slope))[0]
    weights /= weights[is_slope].sum()
    mean: Vector = columns @ weights
    return mean if norm(mean) > CANCELLED * (weights[is_slope] @ lengths) else np.zeros(mean.size)


def _downhill(
    call: Call, z: Vector, metric: Matrix, mean: Vector, sizes: Vector, random: np.random.Generator
) -> Vector:
    """Return the step -W'(mean), stretched until a parameter moves by its size."""
    way = -_times(metric.T, mean)
    way[((z <= call.lower) & (way < 0)) | ((z >= call.upper) & (way > 0))] = 0.0
    if not (way.any() and np.isfinite(way).all()):  # any direction must lead up, then
        way = call.inward(z, sizes * random.uniform(-1, 1, z.size))
    return np.asarray(way / (abs(way) / sizes).max())


def _lowest_on_ray(
    call: Call, z: Vector, way: Vector, found: Scan, accuracy: float
) -> tuple[Vector, float]:
    """Close in on the minimum that a scan has bracketed, which is often the next kink."""
    t, lowest = found.lowest_at, found.lowest
    closer = optimize.minimize_scalar(
        lambda t: call.height(z + t * way), bounds=(t / 2, 2 * t), options={"xatol": accuracy}
    )
    if closer.fun < lowest:
        t, lowest = closer.x, closer.fun
    return call.inside(z + t * way), lowest


@contextmanager
def _narrow_differences(call: Call, is_precise: bool) -> Iterator[None]:
    """Shorten the steps for a while. They may widen again unless the function is precise."""
    known = call.differences
    if known is None:
        yield
        return
    shares, floors = known.shares.copy(), known.floors.copy()
    known.shares[:] = np.minimum(shares, limits.NARROWING)
    known.floors[:] = np.minimum(floors, limits.NARROWING * known.least_sizes)
    known.keeps_steps = is_precise
    yield
    known.shares[:], known.floors[:], known.keeps_steps = shares, floors, False
