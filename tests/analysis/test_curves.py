import time

import numpy as np
import pytest

import era_lab
from era_lab import InputError
from era_lab.plugin import optimiser

X = np.linspace(-1, 1, 24)[:, None]


def line(**more):
    return era_lab.Network(X, 2 * X + 1, hidden=(), **more)


def held_out_error(network, w):
    return float(abs(network.predict(w, [[2.0]]).item() - 5))


@optimiser("blind", needs=["patterns"])
def blind(run, w, options):
    """Never sees the whole error."""
    g = np.empty(w.size)
    while run.next_epoch():
        for batch in run.random.uniform(), run.random.uniform():
            run.partial_gradient(w, np.arange(int(3 * batch), 24, 3), g)
            w -= g


@pytest.mark.parametrize(
    "task, method", [("rosenbrock:size=20", "adam"), ("rosenbrock:size=20", "bfgs"), ("sine", "lm")]
)
def test_a_curve_is_what_a_smaller_budget_would_have_given(task, method):
    def train(budget):
        return era_lab.run(task, method, runs=3, max_efes=budget, goal=-1)

    result = train(500)
    for budget in (2, 14, 200):
        np.testing.assert_array_equal(result.curves(at=budget)[1][:, 0], train(budget).errors)


@pytest.mark.parametrize("by", ["efes", "seconds"])
@pytest.mark.parametrize("runs", [1, 40, 3000])
def test_curves_fall_from_the_start_to_the_result(by, runs):
    result = era_lab.run("xor", runs=runs)
    costs, values = result.curves(by=by)
    assert values.shape == (runs, len(costs))
    assert (np.diff(costs) > 0).all()
    assert (np.diff(values) <= 0).all()
    assert costs[-1] == getattr(result, by).max()
    np.testing.assert_array_equal(result.curves(by=by, at=0)[1][:, 0], result.start_errors)
    np.testing.assert_array_equal(values[:, -1], result.errors)


def test_the_test_error_follows_the_best_point_and_costs_nothing():
    def slow(network, w):
        time.sleep(0.02)
        return held_out_error(network, w)

    def train(test_error, **budget):
        return era_lab.run(line(test_error=test_error), "bp", runs=1, **budget)

    result = train(slow, max_efes=50, max_seconds=0.3)
    assert result.efes == [50]
    assert result.seconds < 0.3
    _, values = result.curves(of="test_error", at=[10, 50])
    assert list(values[0]) == [train(held_out_error, max_efes=n).test_errors[0] for n in (10, 50)]


def test_curves_refuse_what_there_is_not():
    result = era_lab.run("xor", runs=2)
    with pytest.raises(InputError, match="has no test error"):
        result.curves(of="test_error")
    with pytest.raises(InputError, match="by='efes' or 'seconds'"):
        result.curves(by="epochs")


def test_a_store_keeps_curves_whatever_the_order_of_its_runs(tmp_path):
    task, path = line(test_error=held_out_error), tmp_path / "s.db"
    for runs in (20, 300):
        result = era_lab.run(task, "bfgs", runs=runs, store=path)
    [stored] = era_lab.open_store(path).results()
    for of in ("error", "test_error"):
        fresh = era_lab.run(task, "bfgs", runs=300, jobs=1)
        np.testing.assert_equal(stored.curves(of), fresh.curves(of))
        np.testing.assert_equal(stored.curves(of, "seconds"), result.curves(of, "seconds"))


@pytest.mark.parametrize("budget", [{"max_epochs": 200}, {"max_efes": 100}])
def test_the_final_weights_of_a_mini_batch_method_are_judged(budget):
    result = era_lab.run(line(), blind, runs=3, jobs=1, **budget)
    assert set(result.stops) <= {"epochs", "efes"}
    assert (result.efes <= budget.get("max_efes", np.inf) + 1e-9).all()
    assert list(result.errors) == pytest.approx([line().error(w) for w in result.weights])
    _, values = result.curves(at=[1, 10, 1000])
    assert (np.diff(values) < 0).all()
    assert (values[:, -1] < 1e-9).all()


def test_a_budget_lifts_the_default_limit_on_epochs():
    def efes(**limits):
        return era_lab.run("rosenbrock", "bp:rate=1e-5", runs=1, **limits).efes[0]

    assert [efes(), efes(max_efes=30_000), efes(max_efes=30_000, max_epochs=9)] == [10_001, 3e4, 10]


def test_epochs_that_cost_nothing_still_end():
    @optimiser("idle", patience=None)
    def idle(run, w, options):
        while run.next_epoch():
            run.error(w)

    assert era_lab.run("xor", idle, runs=1, max_efes=10).stops == ["stalled"]


def test_work_outside_the_calling_thread_is_timed():
    def elsewhere(w):
        time.sleep(0.01)
        return float(w @ w)

    task = era_lab.Function(elsewhere, gradient=lambda w: 2 * w, size=2)
    result = era_lab.run(task, "bp:rate=0.1", runs=1, max_efes=5)
    assert result.experiment.is_wall_timed
    assert result.seconds[0] >= 0.05
