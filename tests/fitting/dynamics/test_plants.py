"""The linear baseline, transfer functions, intervals, and inputs that identify too little."""

import warnings

import numpy as np
import pytest
from fitting.dynamics.systems import QUICK, made, record, rms
from scipy import signal

import era_lab
from era_lab.fitting.dynamics.identifiability import poor_excitation
from era_lab.network.recurrent.records import Records

T = np.arange(400)
NOISE = np.random.default_rng(0).normal(size=400)


def test_a_plant_of_high_order_is_simulated_as_well_as_by_arx():
    poles = 0.98 * np.exp(1j * np.array([0.2, 0.6, 1.1, 1.7]))
    a, random = np.poly([*poles, *poles.conj()]).real, np.random.default_rng(0)
    u, other = random.normal(size=(2, 800))
    y, truth = (signal.lfilter([0, 1, 0.5], a, x) for x in (u, other))
    model = era_lab.fit_dynamics(u, y + 1e-3 * y.std() * random.normal(size=800), **QUICK)
    assert model.report.scores[0].baseline["rmse"] < 3e-3 * y.std()
    assert rms(model.simulate(other, truth[:50]) - truth) < 1e-3 * y.std()


def test_a_linear_model_gives_its_transfer_function_in_the_users_units():
    u = 50 + 10 * record(0, 400)[0]
    y = 7 + signal.lfilter([0, 3], [1, -1.2, 0.5], u - 50) + 0.01 * NOISE
    model = era_lab.fit_dynamics(u, y, **QUICK)
    [function] = model.transfer_functions
    impulse = signal.unit_impulse(30)
    np.testing.assert_allclose(
        signal.lfilter(function.numerator, function.denominator, impulse),
        signal.lfilter([0, 3], [1, -1.2, 0.5], impulse),
        atol=0.005,
    )
    assert "The model is linear" in str(model.report) and str(function) in str(model.report)


def test_intervals_cover_another_record_and_survive_saving(tmp_path):
    era_lab.fit_dynamics(*record(0, 600), **QUICK).save(tmp_path / "m.json")
    model, (u, y) = era_lab.load(tmp_path / "m.json"), record(1, 2000)
    assert model.transfer_functions == []
    for level in (0.5, 0.9):
        low, high = model.simulation_interval(u, y[:50], level)
        assert np.mean(((low <= y) & (y <= high))[50:]) == pytest.approx(level, abs=0.06)
        assert (np.diff(high - low) > -1e-12).all()
    with pytest.raises(era_lab.InputError, match="between 0 and 1"):
        model.simulation_interval(u, y[:50], 90)
    with pytest.raises(era_lab.InputError, match="Fit it again"):
        made(1, 1).simulation_interval(u, y[:50])


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([3 + np.sin(0.3 * T) + 0.02 * NOISE], "one sine"),
        ([np.sin(0.3 * T) + np.cos(0.71 * T)], "two sines"),
        ([NOISE, 1 - 2 * NOISE], "moves in step"),
        ([NOISE, np.sign(np.sin(0.1 * T))], None),
        ([T > 100], None),
        ([signal.chirp(T, 0.01, 400, 0.1)], None),
    ],
)
def test_an_input_that_identifies_too_little_is_named(inputs, words):
    records = Records.of(np.column_stack(inputs).astype(float), NOISE[:, None])
    notices = list(poor_excitation(records, list("ab")[: len(inputs)]))
    assert [words in notice for notice in notices] == ([True] if words else [])


def test_a_model_of_one_sine_notes_a_step_but_not_the_sine():
    u = np.sin(0.3 * T)
    y = signal.lfilter([0, 1], [1, -0.5], u) + 0.01 * NOISE
    with pytest.warns(era_lab.DataWarning, match="one sine, which cannot identify"):
        model = era_lab.fit_dynamics(u, y, **QUICK)
    with warnings.catch_warnings(action="error"):
        model.simulate(u[7:], y[7:30])
    with pytest.warns(era_lab.DataWarning, match="From row 31, the inputs move as they never"):
        model.simulate(np.r_[u[:30], np.full(30, -0.5)], y[:30])
