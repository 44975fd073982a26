"""The figures by which experiments are judged: each with its interval and its paired test.

Experiments with one seed share their starts, so the tests pair run i with run i. With different
seeds the pairs are merely independent, and the tests still hold.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from era_lab.analysis import statistics
from era_lab.analysis.curves import Cost
from era_lab.analysis.numbers import duration
from era_lab.analysis.sample import Sample
from era_lab.analysis.statistics import Interval, Spread
from era_lab.core.arrays import Vector

MOST_EXACT_PAIRS = 13
HUGE = 1e300  # stands for an infinite error, so that two of them tie


@dataclass(frozen=True)
class Figure:
    """The mean of a value that each run has. NaN marks the runs that do not count."""

    label: str
    of_runs: Callable[[Sample], Vector]
    higher_is_better: bool = False

    def sample(self, result: Sample) -> Vector:
        values = self.of_runs(result)
        return values[~np.isnan(values)]

    def value(self, result: Sample) -> float:
        return Spread.of(self.sample(result)).mean

    def interval(self, result: Sample, confidence: float) -> Interval:
        return statistics.mean_interval(self.sample(result), confidence)

    def differences(self, a: Sample, b: Sample) -> Vector:
        """Return a's value less b's for each start at which both have one."""
        gaps = self.of_runs(a).clip(max=HUGE) - self.of_runs(b).clip(max=HUGE)
        return np.asarray(gaps[~np.isnan(gaps)])

    def p_above(self, a: Sample, b: Sample, margin: float = 0.0) -> float:
        """Return the one-sided p-value for "a exceeds b by over `margin`". The rows must pair."""
        return _p_positive_mean(self.differences(a, b) - margin)


class Share(Figure):
    def interval(self, result: Sample, confidence: float) -> Interval:
        hits = int(self.sample(result).sum())
        return statistics.exact_proportion_interval(hits, result.runs, confidence)

    def p_above(self, a: Sample, b: Sample, margin: float = 0.0) -> float:
        """McNemar's exact test. With a margin, a t test with one more win and one more loss."""
        from scipy import stats

        gaps = self.differences(a, b)
        if margin:
            return _p_positive_mean(np.append(gaps, [1, -1]) - margin)
        if not gaps.any():
            return 1.0
        wins, discordant = int((gaps > 0).sum()), int(np.count_nonzero(gaps))
        return float(stats.binomtest(wins, discordant, alternative="greater").pvalue)


class Median(Figure):
    def value(self, result: Sample) -> float:
        return Spread.of(self.sample(result)).median

    def interval(self, result: Sample, confidence: float) -> Interval:
        return statistics.median_interval(self.sample(result), confidence)

    def p_above(self, a: Sample, b: Sample, margin: float = 0.0) -> float:
        """Wilcoxon's signed-rank test."""
        from scipy import stats

        gaps = self.differences(a, b) - margin
        gaps = gaps[gaps != 0]
        # With ties, SciPy's default for a small sample enumerates it, at a second a test.
        method = "exact" if len(gaps) <= MOST_EXACT_PAIRS else "auto"
        if not len(gaps):
            return 1.0
        return float(stats.wilcoxon(gaps, alternative="greater", method=method).pvalue)


class Ert(Figure):
    """The cost of all runs for each success, in EFEs or in any other unit."""

    def value(self, result: Sample) -> float:
        costs = self.of_runs(result)
        if np.isnan(costs).any():
            return math.nan
        return statistics.expected_running_time(costs, result.succeeded)

    def interval(self, result: Sample, confidence: float) -> Interval:
        if math.isnan(self.value(result)):
            return math.nan, math.nan
        return statistics.ert_interval(self.of_runs(result), result.succeeded, confidence)

    def p_above(self, a: Sample, b: Sample, margin: float = 0.0) -> float:
        """A t test on each start's share in the logarithm of the ratio (the delta method)."""
        higher, lower = self.value(a), self.value(b)
        if lower == math.inf or not (self.of_runs(a).any() and self.of_runs(b).any()):
            return 1.0
        if higher == math.inf:  # only the lack of successes can be tested
            return FIGURES["success"].p_above(b, a)
        if (bound := lower + margin) <= 0:
            return 0.0
        of_a, of_b = (
            self.of_runs(r) / self.of_runs(r).mean() - r.succeeded / r.success for r in (a, b)
        )
        return _p_positive_mean(math.log(higher / bound) + of_a - of_b * lower / bound)


def _p_positive_mean(values: Vector) -> float:
    from scipy import stats

    if len(values) < 2:
        return 1.0
    with warnings.catch_warnings(action="ignore"):  # of values that are all alike
        p = float(stats.ttest_1samp(values, 0.0, alternative="greater").pvalue)
    return 1.0 if math.isnan(p) else p


def _successful_efes(result: Sample) -> Vector:
    return np.where(result.succeeded, result.efes, math.nan)


def error_at(cost: float, by: Cost) -> Figure:
    """The median of the best error that each run had reached by a cost."""
    amount = f"{cost:,g} EFEs" if by == "efes" else duration(cost)
    return Median(f"error at {amount}", lambda r: r.curves("error", by, cost)[1][:, 0])


FIGURES: dict[str, Figure] = {
    "success": Share("success", lambda r: r.succeeded.astype(float), higher_is_better=True),
    "median_efes": Median("median EFEs", _successful_efes),
    "mean_efes": Figure("mean EFEs", _successful_efes),
    "ert": Ert("ERT", lambda r: r.efes),
    "seconds_per_success": Ert("time /success", lambda r: r.seconds),
    "mean_evaluations": Figure("mean evaluations", lambda r: r.column("functions")),
    "error": Median("median error", lambda r: r.errors),
    "median_test_error": Median("median test error", lambda r: r.test_errors),
    "test_error": Figure("mean test error", lambda r: r.test_errors),  # as papers print it
}
