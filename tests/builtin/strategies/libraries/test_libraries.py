import numpy as np
import pytest

import era_lab
from era_lab.plugin import Function

pytestmark = pytest.mark.parametrize(
    "strategy", ["cma-es", "differential-evolution", "basin-hopping:step=0.2"]
)


def test_it_solves_a_shifted_rastrigin_function(strategy):
    result = era_lab.run("rastrigin", strategy=strategy, runs=5, max_efes=5000)
    assert result.success >= 0.8


def test_it_is_charged_for_each_call_and_stays_inside_the_bounds(strategy):
    calls = []

    def error(w):
        calls.append(w)
        return np.sum((w - [3, 0.5, 7]) ** 2)

    task = Function(error, size=3, bounds=[(-1, 2), (0, 1), (4, 4)])
    result = era_lab.run(task, strategy=strategy, runs=1, max_evaluations=500)
    assert 2 * result.efes[0] == len(calls) <= 500
    assert np.array_equal(calls, np.clip(calls, task.lower, task.upper))
    assert result.weights[0] == pytest.approx([2, 0.5, 4], abs=1e-5)


def test_it_depends_on_the_seed_alone_and_leaves_no_trace(strategy, tmp_path, monkeypatch, capsys):
    def weights(seed):
        settings = dict(starts=[[1, 2, 3, 4]], seed=seed, max_efes=200)
        return era_lab.run("rastrigin:size=4", strategy=strategy, **settings).weights.tolist()

    monkeypatch.chdir(tmp_path)
    global_stream = repr(np.random.get_state())
    assert weights(1) == weights(1) != weights(2)
    assert repr(np.random.get_state()) == global_stream
    assert not list(tmp_path.iterdir())
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("unit", [2.0**-50, 2.0**50])
def test_the_units_of_the_function_do_not_matter(strategy, unit):
    def rastrigin(x):
        return unit * np.sum(x * x + 10 - 10 * np.cos(2 * np.pi * x))

    limits = dict(bounds=[(-5, 6)] * 2, max_evaluations=6000, goal=1e-6 * unit)
    assert era_lab.minimize(rastrigin, [3, 4], strategy=strategy, **limits).success
