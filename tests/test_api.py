"""`era_lab.run` on a user's own task, with defaults."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

import era_lab
from era_lab import Function


@pytest.mark.parametrize(("offset", "unit"), [(-100, 1), (0, 1), (5, 1), (0, 1e-9), (1e6, 1)])
def test_without_a_goal_a_task_is_minimised(offset, unit):
    task = Function(lambda w: unit * ((w[0] - 3) ** 2 + w[1] ** 2) + offset, size=2)
    result = era_lab.run(task, "bfgs", runs=10)
    assert result.success == 1
    np.testing.assert_allclose(result.weights, [[3, 0]] * 10, atol=1e-3)
    assert "No goal was given" in result.success_means
    assert result.success_means in repr(result)


def test_an_offset_does_not_end_the_search_early():
    result = era_lab.run(Function(lambda w: 1e9 + rosen(w), rosen_der, size=2), "bfgs", runs=10)
    np.testing.assert_allclose(result.weights, 1, atol=1e-2)


@pytest.mark.parametrize("unit", [1, 1e-6])
def test_without_a_goal_a_higher_minimum_is_no_success(unit):
    task = Function(lambda w: unit * ((w[0] ** 2 - 1) ** 2 + 0.1 * w[0]), size=1, low=-2, high=2)
    result = era_lab.run(task, runs=30)
    np.testing.assert_array_equal(result.succeeded, result.weights[:, 0] < 0)
    assert 0 < result.success < 1


def test_without_a_goal_a_run_cut_short_is_no_success():
    result = era_lab.run(Function(rosen, size=2), "bfgs", runs=3, max_epochs=3)
    assert result.success == 0


def test_a_store_keeps_what_success_meant_and_the_time(tmp_path):
    task = Function(lambda w: (w[0] ** 2 - 1) ** 2 + 0.1 * w[0], size=1)
    result = era_lab.run(task, runs=9, store=tmp_path / "s.db")
    [(_, [stored])] = era_lab.open_store(tmp_path / "s.db").studies()
    assert (stored.success, stored.success_means) == (result.success, result.success_means)
    np.testing.assert_array_equal(stored.seconds, result.seconds)


def test_a_named_task_brings_its_own_goal():
    goals = [era_lab.run(name, runs=1).experiment.settings.goal for name in ("teacher", "xor")]
    assert goals == [1e-5, 0.01]


def test_every_run_has_a_cpu_time():
    seconds = era_lab.run("xor", "lm", runs=500).seconds
    assert seconds.shape == (500,)
    assert (seconds >= 0).all() and seconds.sum() > 0


def test_an_objective_that_keeps_state_gives_the_same_on_any_number_of_cores():
    class Decay:
        def __call__(self, w):
            self.a, self.k = w
            time.sleep(0)  # any other thread may now run
            return (self.a - 2) ** 2 + (self.k - 0.5) ** 2

    one, many = (era_lab.run(Function(Decay(), size=2), runs=20, jobs=n) for n in (1, 4))
    np.testing.assert_array_equal(one.weights, many.weights)
    assert many.success == 1


def test_a_store_sees_a_change_in_a_function_s_attribute(tmp_path):
    def bowl(w):
        return (w[0] - bowl.centre) ** 2

    for bowl.centre in (1.0, 2.0):
        result = era_lab.run(Function(bowl, size=1), runs=2, store=tmp_path / "s.db")
        assert result.best[0] == pytest.approx(bowl.centre, abs=1e-4)


def printed(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, env=os.environ | environment, timeout=100, text=True)


def test_numba_s_own_switch_runs_the_interpreter():
    script = "import era_lab; print(era_lab.run('xor', 'lm', runs=4).runs)"
    assert printed(script, NUMBA_DISABLE_JIT="1") == "4\n"


FORK = """
import os, random, threading, era_lab
from era_lab.native.compilation import on_compile
from era_lab.plugin import compiled
from era_lab.core.engine import Engine
from era_lab.scenarios.experiment import compose

def fresh():
    centre = random.random()
    return era_lab.Function(compiled(lambda w: (w[0] - centre) ** 2), size=1)

def build():
    experiment = compose(fresh())
    with on_compile(began.set):
        Engine(experiment.composition, experiment.settings)

began = threading.Event()
threading.Thread(target=build).start()
began.wait()
if os.fork() == 0:
    print(era_lab.run(fresh(), runs=2).success, flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")
def test_a_child_forked_during_a_compile_can_run():
    assert printed(FORK, ERA_LAB_JIT="1") == "1.0\n"


class Bowl(era_lab.Task):
    def __init__(self, calls_allowed=1000):
        super().__init__(3)
        self.calls_allowed, self.seen = calls_allowed, []

    def error(self, w):
        if len(self.seen) == self.calls_allowed:
            raise OSError("the instrument is off")
        self.seen.append(float(np.sum(w**4)))
        return self.seen[-1]

    def gradient(self, w):
        return 4 * w**3


def test_a_tasks_first_start_replaces_that_of_run_0_alone():
    drawn = era_lab.run(Bowl(), runs=3, max_epochs=1).start_errors
    task = Bowl()
    task.first_start = np.full(3, 2.0)
    assert list(era_lab.run(task, runs=3, max_epochs=1).start_errors) == [48.0, *drawn[1:]]


def test_the_best_weights_outlive_an_exception():
    task, kept = Bowl(calls_allowed=7), []
    with pytest.raises(era_lab.EraLabError, match="instrument"):
        era_lab.run(task, runs=1, keep_best=kept.append)
    assert np.sum(kept[0] ** 4) == min(task.seen) < task.seen[0]


@pytest.mark.parametrize(
    ("given", "meant"),
    [("optimizer", "optimiser"), ("job", "jobs"), ("start", "starts"), ("patiense", "patience")],
)
def test_a_misspelt_argument_gets_the_nearest_name(given, meant):
    with pytest.raises(era_lab.InputError, match=f"no option '{given}'. Did you mean '{meant}'"):
        era_lab.run("xor", **{given: 1})
