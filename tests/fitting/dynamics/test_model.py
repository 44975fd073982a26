import json
import subprocess
import sys

import numpy as np
import pytest
from fitting.dynamics.systems import case, made

import era_lab
from era_lab.fitting.dynamics.free_runs import FreeRuns
from era_lab.fitting.dynamics.mixes import run_mix
from era_lab.models.dynamic.ensemble import Ensemble
from era_lab.models.dynamic.members import blended
from era_lab.network.recurrent.records import Records


def test_numpy_simulates_as_the_compiled_kernel_that_chose_the_model():
    model, random = made(2, 2), np.random.default_rng(0)
    u, y = random.normal(size=(2, 2500, 2))  # longer than the window that slides over it
    y[:4] = abs(y[:4])  # the two fill a gap in the very first rows in different ways
    runs = FreeRuns.of(Records.of(u, y), (0, 2500), 2500, 2500)
    simulated = Ensemble(model.members).simulate(u, y[:50])[50:]
    np.testing.assert_allclose(simulated, run_mix(model.members, runs), atol=1e-12)


def test_a_member_that_strays_is_discounted():
    answers = np.array([[[1.0], [1.1], [0.9], [12.0]]])
    assert blended(np.full(4, 0.25), answers)[0, 0] == pytest.approx(1.0, abs=0.01)


def test_a_saved_model_simulates_the_same_without_numba(tmp_path):
    model, u, start, expected = case(1, 1)
    model.save(tmp_path / "m.json")
    code = (
        "import sys, json, era_lab; sys.modules['numba'] = None; "
        "print(era_lab.load('m.json').simulate(*json.load(sys.stdin)).tolist())"
    )
    given = json.dumps([u.tolist(), start.tolist()])
    printed = subprocess.check_output(
        [sys.executable, "-c", code], input=given, cwd=tmp_path, text=True
    )
    assert json.loads(printed) == expected[:, 0].tolist()
    np.testing.assert_array_equal(expected[:5], start[:5])


def test_a_forecast_takes_its_length_in_any_of_three_ways():
    model, start = made(0, 1), np.arange(5.0)
    forecast = model.simulate(None, start, steps=3)
    assert forecast.shape == (8,)
    np.testing.assert_array_equal(model.simulate(8, start), forecast)
    np.testing.assert_array_equal(model.simulate(np.empty((8, 0)), start), forecast)


def test_predict_simulates_each_record_from_its_first_outputs():
    model = made(1, 1)
    model.group = "run"
    (u_name, y_name), (u, y) = model.columns, np.random.default_rng(0).normal(size=(2, 80))
    y[21::2] = np.nan  # the second record's outputs end early, so all of them are used
    predicted = model.predict({"run": ["a", "b"] * 40, u_name: u, y_name: y})
    np.testing.assert_array_equal(predicted[::2], model.simulate(u[::2], y[:20:2]))
    np.testing.assert_array_equal(predicted[1::2], model.simulate(u[1::2], y[1:21:2]))


@pytest.mark.parametrize(
    ("u", "start", "message"),
    [
        ([1.0, np.nan, 2.0], [0.0], "Row 2 of u lacks an input"),
        ([1.0], [0.0, 1.0], "y_start has 2 rows, but u has only 1"),
        ([1.0, 2.0], [np.nan], "no value of"),
        (None, [0.0], "needs u"),
        (np.ones((4, 3)), [0.0], "has 3 columns"),
    ],
)
def test_a_bad_simulation_is_refused(u, start, message):
    with pytest.raises(era_lab.InputError, match=message):
        made(1, 1).simulate(u, start)


@pytest.mark.parametrize(
    "damage",
    [{"weights": [1.0]}, {"gains": [1.0] * 9}, {"products": [[0, 0, 77]]}, {"high": []}]
    + [{"taps": [[0, 1], [0, 2], [1, 1], tap]} for tap in ([5, 1], [0, 0], [1, 10**9])],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    stored = made(1, 1).model_dump()
    stored["members"][0] |= damage
    (tmp_path / "m.json").write_text(json.dumps(stored))
    with pytest.raises(era_lab.InputError, match="is damaged"):
        era_lab.load(tmp_path / "m.json")
