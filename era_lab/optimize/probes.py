"""Asks the function around a point what the slope at the point cannot tell."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from scipy import optimize

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.functions.differences import DOUBLE
from era_lab.optimize import thresholds as limits
from era_lab.optimize.call import Call
from era_lab.optimize.hessian import measure_hessian
from era_lab.optimize.judge import Judge, P

SHORTEST_TRIAL = 2.0**-7  # of the nearest sample's distance
JITTER = 0.3  # of that distance; it keeps differences off a kink that the direction runs along
STRADDLED = 100.0  # times the least of the samples' bends: one that shows a kink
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
    """Double t from `first` up to 1, until the function rises. Lesser changes count as none."""
    t, lowest_at, lowest = first, 0.0, value
    while t <= 1.0:
        height = call.height(z + t * way)
        if height > lowest + rise:
            return Scan(lowest_at, lowest, t)
        if height < min(lowest, value - fall):
            lowest_at, lowest = t, height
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
    reach = np.maximum(
        limits.PROBE_REACH * call.sizes(z), abs(call.start / call.objective.units - z)
    )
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
            found = scan(call, z, here.value, ray, limits.FIRST_PROBE, margin, rise)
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
            mean = _shortest_mean(call, z, metric, slopes)
            if np.linalg.norm(mean) <= enough + CANCELLED * np.linalg.norm(slopes):
                return Finding(z, value < here.value, True)
    return Finding(z, value < here.value, False)


def _bend(call: Call) -> float:
    known = call.differences
    if known is None or not known.keeps_steps:  # bends over different steps do not compare
        return 0.0
    return float(np.nansum(known.curvatures * known.steps**2))


def _sound_slopes(samples: list[Sample], rounding: float) -> list[Vector]:
    """Differences that straddle a kink mix the slopes of two sides, and belong to neither."""
    finite = [s for s in samples if np.isfinite(s.slope).all()]
    usual = max(min((s.bend for s in finite), default=0.0), rounding)
    return [s.slope for s in finite if s.bend <= STRADDLED * usual]


def _times(metric: Matrix, vector: Vector) -> Vector:
    return np.asarray(metric * vector if metric.ndim == 1 else metric @ vector)


def _shortest_mean(call: Call, z: Vector, metric: Matrix, slopes: list[Vector]) -> Vector:
    """Return the shortest weighted mean of the slopes, less whatever bounds at z can take up."""
    at_lower, at_upper = np.flatnonzero(z <= call.lower), np.flatnonzero(z >= call.upper)
    normals = [-_times(metric, np.eye(1, z.size, int(i))[0]) for i in at_lower]
    normals += [_times(metric, np.eye(1, z.size, int(i))[0]) for i in at_upper]
    columns = np.transpose(slopes + normals)
    unit = min(np.linalg.norm(slope) for slope in slopes)
    if not 0.0 < unit < math.inf:
        return np.zeros(len(columns))
    # A last row asks that the slopes' weights sum to 1. Any other sum only scales the answer.
    is_slope = np.arange(len(columns.T)) < len(slopes)
    system = np.vstack([columns / unit, is_slope])
    wanted = np.append(np.zeros(len(columns)), 1.0)
    weights = optimize.nnls(system, wanted, maxiter=MAX_PIVOTS * len(is_slope))[0]
    return np.asarray(columns @ weights / weights[is_slope].sum())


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
