import numpy as np
import pytest
from fitting.dynamics.systems import QUICK, record, rms
from fitting.dynamics.test_forecasts import growing
from scipy import signal

import era_lab
from era_lab.fitting.dynamics.spikes import find_spikes

pytestmark = pytest.mark.filterwarnings("ignore::era_lab.data.notices.DataWarning")


def spikes(u, y):
    inputs = np.empty((len(y), 0)) if u is None else u[:, None]
    return np.argwhere(find_spikes(inputs, y[:, None], np.array([0]), races=True)).tolist()


@pytest.mark.parametrize("size", [6, -50, 1e6])
@pytest.mark.parametrize("row", [0, 100, 298])
@pytest.mark.parametrize("place", [0, 1])
def test_a_spike_is_found_in_any_signal(size, row, place):
    u, y = record(0)
    (y, u)[place][row] += size
    assert spikes(u, y) == [[row, place]]


def test_a_whole_row_may_be_wrong():
    u, y = record(0)
    u[100], y[100] = 99, 99
    assert spikes(u, y) == [[100, 0], [100, 1]]


def test_what_the_system_does_is_no_spike():
    u, y = record(0)
    assert spikes(u, y) == []
    u[[100, 200]] = 20  # pulses, which the plant answers
    for b, a in (([0, 0.3], [1, -1.2, 0.5]), ([0, 0, 1], [1])):
        assert spikes(u, signal.lfilter(b, a, u) + 0.01 * np.sin(np.arange(300) ** 2)) == []
    december = np.where(np.arange(36) % 12 == 11, 3, 1)
    assert spikes(None, december * growing(1, 36)) == []


@pytest.mark.parametrize("name", ["u", "y"])
def test_a_spike_does_not_spoil_the_model_and_its_row_is_named(name):
    log = dict(zip("uy", record(0), strict=True))
    log[name][120] = 500
    model = era_lab.fit_dynamics(log, "y", **QUICK)
    u, y = record(1, noise=0)
    assert rms(model.simulate(u, y[:50]) - y) < 0.04
    [notice] = model.report.notices
    assert notice.startswith(f"Took '{name}' in row 121 for a spike")
    kept = era_lab.fit_dynamics(log, "y", slips="keep", **QUICK)
    assert not any("spike" in notice for notice in kept.report.notices)


def test_the_headline_counts_a_spike_in_the_last_rows():
    u, y = record(0)
    y[280] += 500
    [score] = era_lab.fit_dynamics(u, y, **QUICK).report.scores
    assert score.held_out["rmse"] == pytest.approx(500 / 45**0.5, rel=0.01)


def test_a_forecast_passes_over_the_spike_in_its_history():
    y = growing(12, 108)
    past = y[:96].copy()
    past[90] *= 100
    model = era_lab.fit_dynamics(None, past, **QUICK)
    with pytest.warns(era_lab.DataWarning, match="In row 91, .* spike"):
        forecast = model.simulate(None, past, steps=12)
    assert rms(np.log(forecast / y)[96:]) < 0.06


def test_a_start_from_rest_is_no_spike():
    u = 3 + np.repeat(np.random.default_rng(0).uniform(-0.2, 0.2, 20), 4)
    y = signal.lfilter([0, 0.4], [1, -0.6], u) + 0.001 * np.sin(np.arange(80) ** 2)
    assert spikes(u, y) == []


@pytest.mark.parametrize("row", [110, 119])
def test_a_spike_within_the_range_is_passed_over_too(row):
    t = np.arange(132)
    y = 100 + t + 5 * np.sin(t * np.pi / 6) + np.random.default_rng(0).normal(size=132)
    past = y[:120].copy()
    past[row] = 120
    model = era_lab.fit_dynamics(None, past, **QUICK)
    with pytest.warns(era_lab.DataWarning, match=f"In row {row + 1}, .* spike"):
        forecast = model.simulate(None, past, steps=12)
    assert rms((forecast - y)[120:]) < 2
    np.testing.assert_array_equal(model.simulate(None, y, steps=0), y)
