"""Figures that summarise runs, and their confidence intervals. SciPy is imported only in use."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix, Vector

Interval = tuple[float, float]


class Spread(NamedTuple):
    """NaN stands for a figure that too few values leave undefined."""

    mean: float
    sd: float
    median: float

    @classmethod
    def of(cls, values: Vector) -> "Spread":
        if len(values) == 0:
            return cls(math.nan, math.nan, math.nan)
        with np.errstate(all="ignore"):
            deviation = float(values.std(ddof=1)) if len(values) > 1 else math.nan
            return cls(float(values.mean()), deviation, float(np.median(values)))


def _deviations(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


def proportion_interval(hits: int, trials: int, confidence: float = 0.95) -> Interval:
    """Return Wilson's interval. Importing SciPy's would double the time of a small scenario."""
    if trials == 0:
        return 0.0, 1.0
    z = _deviations(confidence)
    centre = (hits + z * z / 2) / (trials + z * z)
    half = z * math.sqrt(hits * (trials - hits) / trials + z * z / 4) / (trials + z * z)
    return (centre - half if hits else 0.0), (centre + half if hits < trials else 1.0)


def exact_proportion_interval(hits: int, trials: int, confidence: float) -> Interval:
    """Return Clopper and Pearson's interval, which keeps its confidence far into the tails."""
    from scipy import stats

    low, high = stats.binomtest(hits, trials).proportion_ci(confidence)
    return float(low), float(high)


def mean_interval(values: Vector, confidence: float) -> Interval:
    """Return Student's interval."""
    from scipy import stats

    mean, sd, _ = Spread.of(values)
    if not sd > 0:
        return mean, mean
    low, high = stats.t.interval(confidence, len(values) - 1, mean, sd / math.sqrt(len(values)))
    return float(low), float(high)


def median_interval(values: Vector, confidence: float) -> Interval:
    """Return the interval between order statistics, or the range if the values are too few."""
    if not len(values):
        return math.nan, math.nan
    below = max(_heads_quantile((1 - confidence) / 2, len(values)) - 1, 0)
    ordered = np.partition(values, [below, -1 - below])
    return float(ordered[below]), float(ordered[-1 - below])


def _heads_quantile(probability: float, tosses: int) -> int:
    """Return SciPy's `binom.ppf` for a fair coin. Importing that would slow every small table."""
    heads = np.arange(1, tosses + 1)
    log_ways = np.append(0.0, np.log((tosses - heads + 1) / heads).cumsum())
    return int(np.searchsorted(np.exp(log_ways - tosses * math.log(2)).cumsum(), probability))


def expected_running_time(costs: Vector, succeeded: np.ndarray) -> float:
    successes = succeeded.sum()
    return float(costs.sum() / successes) if successes else math.inf


def ert_interval(costs: Vector, succeeded: np.ndarray, confidence: float = 0.95) -> Interval:
    """ERT is a mean cost over a rate of success. Join their intervals on a logarithmic scale.

    This is the method of variance estimates recovery. Unlike a bootstrap it is the same every
    time, takes one pass, and allows for failures that a small sample happened not to show.
    """
    runs, successes = len(costs), int(succeeded.sum())
    if runs < 2 or not costs.any():
        return 0.0, math.inf
    mean, sd = float(costs.mean()), float(costs.std(ddof=1))
    cost_margin = _deviations(confidence) * sd / mean / math.sqrt(runs)
    least, most = proportion_interval(successes, runs, confidence)
    if successes == 0:
        return mean * math.exp(-cost_margin) / most, math.inf
    rate = successes / runs
    related = float(np.corrcoef(costs, succeeded)[0, 1]) if sd > 0 and rate < 1 else 0.0
    down, up = (
        math.sqrt(max(cost_margin**2 + margin**2 - 2 * related * cost_margin * margin, 0.0))
        for margin in (math.log(most / rate), math.log(rate / least))
    )
    return mean / rate * math.exp(-down), mean / rate * math.exp(up)


def success_against_cost(first_hits: np.ndarray, points: int = 200) -> tuple[Vector, Vector]:
    """Return costs, and the share of `first_hits` at or below each: the corners of a step curve.

    Give one column of `ladder_costs` for one target, or all of them to pool the targets.
    """
    columns = np.atleast_2d(first_hits.T)  # one at a time, so that all are never copied

    def reached(hits: Vector) -> Vector:
        return np.sort(hits[np.isfinite(hits)])

    def thinned(ordered: Vector) -> Vector:
        places = np.linspace(0, len(ordered) - 1, min(len(ordered), points))
        return np.take(ordered, places.astype(np.int64))

    costs = np.unique(thinned(np.sort(np.concatenate([thinned(reached(c)) for c in columns]))))
    counts = np.sum([np.searchsorted(reached(c), costs, "right") for c in columns], axis=0)
    return costs, counts / max(first_hits.size, 1)


def ert_by_target(first_hits: Matrix, costs: Vector) -> Vector:
    """Return the ERT of each rung of the ladder. A run that missed it is charged in full."""
    return np.array(
        [expected_running_time(np.minimum(hits, costs), np.isfinite(hits)) for hits in first_hits.T]
    )


def holm(p_values: Vector) -> Vector:
    """Correct for many comparisons, bounding the chance of even one false finding."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1.0)
