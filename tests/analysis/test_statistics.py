"""Intervals and tests, against SciPy, worked examples and simulations with a known truth."""

import math

import numpy as np
import pytest
from scipy import stats
from simulated_results import simulated, true_ert

from era_lab.analysis import statistics
from era_lab.analysis.comparison import compare_pairs
from era_lab.analysis.figures import FIGURES


@pytest.mark.parametrize(("hits", "trials"), [(0, 10), (3, 10), (199, 200), (200, 200)])
def test_wilson_interval_is_scipys(hits, trials):
    expected = stats.binomtest(hits, trials).proportion_ci(method="wilson")
    assert statistics.proportion_interval(hits, trials) == pytest.approx(expected)


def test_median_interval_is_scipys():
    values = np.random.default_rng(0).exponential(size=101)
    expected = stats.quantile_test(values).confidence_interval(0.99)
    assert statistics.median_interval(values, 0.99) == pytest.approx(expected)


@pytest.mark.parametrize("success", [0.02, 0.3, 0.9, 0.995])
def test_ert_interval_covers_the_truth(success):
    intervals = [simulated(seed, success).ert_interval for seed in range(600)]
    assert 0.925 < np.mean([low <= true_ert(success) <= high for low, high in intervals]) < 0.985


def test_holm():
    corrected = statistics.holm(np.array([0.04, 0.01, 0.03, 0.6]))
    assert corrected == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_curves_by_hand():
    hits = np.array([[1, 4], [1, math.inf], [2, 8], [math.inf, math.inf]])
    costs, shares = statistics.success_against_cost(hits)
    assert (list(costs), list(8 * shares)) == ([1, 2, 4, 8], [2, 3, 4, 5])
    assert list(statistics.ert_by_target(hits, np.array([4, 10, 8, 5]))) == [9 / 3, 27 / 2]


@pytest.mark.parametrize("name", ["success", "median_efes", "ert", "test_error"])
def test_paired_tests_keep_their_level(name):
    p = [FIGURES[name].p_above(simulated(2 * i), simulated(2 * i + 1)) for i in range(400)]
    assert 0.05 < np.mean(np.array(p) < 0.1) < 0.145


def test_shared_starts_show_what_independent_ones_cannot():
    before = simulated(0, 0.6)
    [paired] = compare_pairs([(before, simulated(0, 0.53))])
    assert paired.differences["success"].verdict == "worse"
    counts = [[r.succeeded.sum(), (~r.succeeded).sum()] for r in (paired.a, paired.b)]
    assert stats.fisher_exact(counts).pvalue > 0.05


def test_many_comparisons_of_equals_find_nothing():
    pairs = [(simulated(2 * i), simulated(2 * i + 1)) for i in range(100)]
    assert not any(comparison.is_regression for comparison in compare_pairs(pairs))


def test_a_certain_but_tiny_change_in_cost_is_no_regression():
    small, large = compare_pairs([(simulated(0), simulated(0, cost=cost)) for cost in (102, 110)])
    assert small.differences["median_efes"].p < 1e-9
    assert (small.is_regression, large.is_regression) == (False, True)
