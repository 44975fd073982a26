import json

import numpy as np
import pytest

import era_lab
from era_lab.analysis.replay import MAX_ROWS
from era_lab.cli.main import execute
from era_lab.report.runs import Curves


@pytest.mark.parametrize(
    "methods",
    [("bfgs", "brent", None), ("lm", None, "era:steps=3"), ("lm", None, "restarts")],
)
def test_a_replay_is_the_same_run_and_its_figures_belong_to_its_weights(methods):
    result = era_lab.run("xor", *methods, runs=8, seed=3)
    task = result.experiment.task
    for index in range(8):
        trace = era_lab.replay(result, index)
        assert np.array_equal(trace.result.outcomes[0], result.outcomes[index])
        assert np.array_equal(trace.weights[-1], result.weights[index])
        assert trace.efes[-1] == result.efes[index]
        assert trace.errors == pytest.approx([task.error(w.copy()) for w in trace.weights])


def test_era_shows_the_error_and_gradient_of_each_stage():
    trace = era_lab.replay(era_lab.run("xor", "lm", runs=1), strategy="era:steps=4,all_stages=true")
    assert list(np.unique(trace.ranges)) == [0, 0.25, 0.5, 0.75, 1]
    inputs, targets = [[0, 0], [0, 1], [1, 0], [1, 1]], np.array([0, 1, 1, 0])
    for row, w in enumerate(np.ascontiguousarray(trace.weights)):
        pulled = 0.5 + trace.ranges[row] * (targets - 0.5)
        stage = era_lab.Network(inputs, pulled, 2, "sigmoid", "sigmoid")
        assert trace.stage_errors[row] == pytest.approx(stage.error(w), abs=1e-14)
        assert trace.gradient_norms[row] == pytest.approx(np.linalg.norm(stage.gradient(w)))


def test_another_strategy_begins_from_the_same_start():
    result = era_lab.run("xor", "lm", strategy="era", runs=3)
    plain = era_lab.replay(result, 2, strategy="none")
    assert np.array_equal(plain.weights[0], era_lab.replay(result, 2).weights[0])
    assert plain.result.errors[0] == era_lab.run("xor", "lm", runs=3).errors[2]


def test_a_long_run_is_thinned_evenly():
    result = era_lab.run("xor", "bp:rate=0.01", runs=1, max_epochs=9000, min_progress=0)
    epochs = era_lab.replay(result).epochs
    assert MAX_ROWS / 2 <= len(epochs) <= MAX_ROWS + 1
    assert (epochs[0], epochs[-1]) == (0, 9000)
    assert len(set(np.diff(epochs[:-1]))) == 1


@pytest.mark.parametrize("index", [-1, 2, 0.5])
def test_a_run_that_does_not_exist_is_refused(index):
    result = era_lab.run("xor", "lm", runs=2)
    for function in (era_lab.replay, era_lab.diagnose):
        with pytest.raises(era_lab.InputError, match="run"):
            function(result, index)


def test_the_command_replays_from_flags_scenarios_and_stores(capsys, tmp_path):
    result = era_lab.run("xor", "lm", runs=20, store=tmp_path / "s.db")
    index = int(result.succeeded.argmin())
    (tmp_path / "s.toml").write_text('[[experiment]]\ntask = "xor"\noptimiser = ["bfgs", "lm"]')
    sources = (
        ["--task", "xor", "--optimiser", "lm"],
        [str(tmp_path / "s.toml"), "--experiment", "2"],
        ["--store", str(tmp_path / "s.db")],
    )
    for source in sources:
        assert execute(["replay", *source, "--run", str(index), "--json"]) == 0
        found = json.loads(capsys.readouterr().out)
        assert found["diagnosis"]["place"] == "local minimum"
        assert found["trace"]["errors"][-1] == result.errors[index]
    assert execute(["replay", *sources[0], "--run", str(index), "--versus", "restarts"]) == 0
    assert "B: Run" in capsys.readouterr().out
    assert execute(["replay", str(tmp_path / "s.toml")]) == 2
    assert "2  xor lm" in capsys.readouterr().err
    assert execute(["replay", *sources[0], "--run", "-1"]) == 2
    assert "numbered from 0" in capsys.readouterr().err


def test_a_rival_strategy_that_needs_no_optimiser_is_given_none():
    trace = era_lab.replay(era_lab.run("xor", "lm", runs=1), strategy="msf:refine=false")
    assert trace.result.experiment.composition.optimiser is None


def test_a_method_s_own_figures_are_traced_and_drawn():
    @era_lab.plugin.optimiser("logging", patience=None)
    def logging(run, w, options):
        while run.next_epoch():
            w -= run.error_and_gradient(w)[1]
            run.log("square [of epoch]", run.epochs**2)
            if run.epochs == 2:
                run.log("Error", -1)

    trace = era_lab.replay(era_lab.run("xor", logging, runs=1, max_epochs=3))
    np.testing.assert_array_equal(trace.epochs[:4], [0, 1, 2, 3])
    np.testing.assert_array_equal(trace.logged["square [of epoch]"][:4], [np.nan, 1, 4, 9])
    np.testing.assert_array_equal(trace.logged["Error"][:4], [np.nan, np.nan, -1, np.nan])
    assert {"Error", "log: Error", "log: square [of epoch]"} <= Curves([trace]).all().keys()
