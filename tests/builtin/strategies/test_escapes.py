"""With default options, each strategy leaves minima that trap its optimiser."""

import numpy as np
import pytest

import era_lab
from era_lab.plugin import Function, compiled, strategy
from era_lab_builtin.strategies.searching import EXPLORING_SHARE, may_explore

SEARCHES = [
    "restarts",
    "multistart",
    "annealing",
    "annealing:schedule=fast",
    "annealing:schedule=tina",
    "tunnelling",
    "msf",
    "msf:modified=false",
    "griewank",
    "genetic",
    "auto",
]
SINGLE_PATHS = ["era", "two-phase", "damped", "msf:starts=1"]


@compiled
def two_sines(w):
    return np.sin(w[0]) + np.sin(10 * w[0] / 3) + max(abs(w[0] - 5.1) - 2.4, 0.0) ** 2 * 10


def two_sines_task():
    """Minima at 3.387 (-1.1999), 7.000 (-0.3170) and, the global one, 5.1457 (-1.8996)."""
    return Function(two_sines, size=1, low=2.7, high=7.5)


@pytest.fixture(scope="module")
def trapped():
    """Starts from which BFGS ends in one of XOR's two known local minima, and those ends."""
    starts = np.random.default_rng(0).uniform(-1, 1, (100, 9))
    alone = era_lab.run("xor", "bfgs", starts=starts)
    is_trapped = np.isclose(alone.errors[:, None], [1 / 16, 1 / 12], rtol=1e-3).any(axis=1)
    assert is_trapped.sum() >= 30
    return starts[is_trapped], alone.weights[is_trapped]


@pytest.mark.parametrize("strategy", SEARCHES)
def test_a_search_climbs_out_of_xors_minima(trapped, strategy):
    _, minima = trapped
    assert era_lab.run("xor", "bfgs", starts=minima).success < 0.2
    assert era_lab.run("xor", "bfgs", strategy=strategy, starts=minima).success >= 0.9


@pytest.mark.parametrize("strategy", SINGLE_PATHS)
def test_a_single_path_avoids_xors_minima(trapped, strategy):
    starts, _ = trapped
    assert era_lab.run("xor", "bfgs", strategy=strategy, starts=starts).success >= 0.5


@pytest.mark.parametrize("strategy", SEARCHES)
def test_without_a_goal_a_search_ends_converged_at_the_global_minimum(strategy):
    settings = dict(starts=[[3.3872], [7.0]], goal=-1e9)
    assert era_lab.run(two_sines_task(), "bfgs", **settings).errors.min() > -1.2
    result = era_lab.run(two_sines_task(), "bfgs", strategy=strategy, **settings)
    assert result.weights[:, 0] == pytest.approx(5.145735, abs=1e-4)


@pytest.mark.parametrize("strategy", SEARCHES)
def test_every_evaluation_is_charged_and_the_lowest_is_returned(strategy):
    values, slopes = [], []

    def error(w):
        values.append(float(np.sum(w * w - np.cos(5 * w))))
        return values[-1]

    def gradient(w):
        slopes.append(w)
        return 2 * w + 5 * np.sin(5 * w)

    task = Function(error, gradient, size=2, low=-3, high=3)
    result = era_lab.run(task, strategy=strategy, runs=1, goal=-9, max_efes=300)
    assert result.efes[0] == (len(values) + len(slopes)) / 2 <= 300
    assert result.errors[0] == min(values)


@pytest.mark.parametrize("inner", ["era", "damped", "two-phase"])
def test_restarts_around_a_single_path_always_succeed(trapped, inner):
    starts, _ = trapped
    assert era_lab.run("xor", "bfgs", strategy=inner, starts=starts).success < 1
    nested = era_lab.run("xor", "bfgs", strategy=f"restarts:inner={inner}", starts=starts)
    assert nested.success == 1


def test_the_early_stall_test_makes_restarts_cheaper():
    settings = dict(task="teacher", optimiser="lm", runs=40, goal=1e-5)
    early = era_lab.run(strategy="restarts", **settings)
    late = era_lab.run(strategy="restarts:min_progress=1e-6", **settings)
    assert early.success == 1
    assert early.ert < late.ert / 2


@pytest.mark.parametrize("strategy", [*SEARCHES, "annealing:domain=10", "tunnelling:domain=10"])
def test_a_search_finds_the_lowest_minimum_inside_the_bounds(strategy):
    """The bounds cut off the minimum at 5.1457, and fix a second weight."""
    task = Function(two_sines, size=2, bounds=[(5.6, 7.5), (2, 2)])
    result = era_lab.run(task, "bfgs", strategy=strategy, starts=[[7.0, 2.0]])
    assert result.weights[0] == pytest.approx([5.6, 2.0])


def test_where_time_is_the_one_budget_a_share_of_it_is_kept_for_converging():
    seen = []

    @strategy("explore")
    def explore(run, w, options):
        while may_explore(run):
            run.error(w + len(seen))
            seen.append(run.budget_used())

    era_lab.run("xor", strategy=explore, runs=1, goal=0.0, max_seconds=0.2)
    assert max(seen[:-1], default=0.0) < EXPLORING_SHARE
