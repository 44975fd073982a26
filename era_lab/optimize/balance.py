"""The test of a minimum where no single slope vanishes: at a kink, or under noise."""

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
from era_lab.optimize.judge import Judge, P
from era_lab.optimize.probes import Finding, Scan, scan

SHORTEST_TRIAL = 2.0**-7  # of the nearest sample's distance
JITTER = 0.3  # of that distance; it keeps differences off a kink that the direction runs along
PATIENCE = 10  # samples in a row that may leave the mean as it was
STRADDLED = 100.0  # times the usual bend of a sample: one that shows a kink
USUAL_RUN = 5  # samples in a row that make a bend usual
CANCELLED = 1e-12  # a mean of slopes that is this much shorter than they are is zero
MAX_PIVOTS = 30  # for each slope, in finding that mean


class SampledPoint(NamedTuple):
    z: Vector
    slope: Vector  # W g
    radius: float  # the distance within which it speaks for a point
    bend: float  # the second differences that came with it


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

    def sample(way: Vector, distance: float) -> SampledPoint:
        step = distance * way
        if call.differences is not None:
            jitter = JITTER * nearest * sizes * random.uniform(-1, 1, z.size)
            step += np.where(way == 0, 0.0, jitter)
        there = call.inside(z + step)
        answer, derivative = call.examine(there)
        gradient = derivative @ answer if call.objective.shape else derivative
        return SampledPoint(there, _times(metric, gradient), 2 * distance, _bend(call))

    samples: list[SampledPoint] = []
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
            # `enough` was set beside the value before any move.
            shrinkage = min(abs(value / here.value), 1.0) if here.value else 1.0
            if norm(mean) <= shrinkage * enough:
                return Finding(z, value < here.value, True)
            has_gained = found.lowest_at or norm(mean) < (1 - limits.NOTABLE_FALL) * before
            idle = 0 if has_gained else idle + 1
            if idle > PATIENCE:
                break
    return Finding(z, value < here.value, False)


def _bend(call: Call) -> float:
    known = call.differences
    if known is None or not known.keeps_steps:  # bends over different steps do not compare
        return 0.0
    return float(np.nansum(known.curvatures * known.steps**2))


def _sound_slopes(samples: list[SampledPoint], rounding: float) -> list[Vector]:
    """Differences that straddle a kink mix the slopes of two sides, and belong to neither.

    They are rare. A bend that many samples in a row share is the function's own, as beside a cusp.
    """
    runs = sliding_window_view([s.bend for s in samples], min(USUAL_RUN, len(samples)))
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
