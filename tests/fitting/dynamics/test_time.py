"""What a fitted model makes of time and of columns without names, and what its file keeps."""

import json

import numpy as np
import pandas as pd
import pytest
from fitting.dynamics.systems import QUICK, made, record

import era_lab

pytestmark = pytest.mark.filterwarnings("ignore::era_lab.data.notices.DataWarning")

MONTHS = np.arange(96)
SALES = pd.DataFrame(
    {
        "month": pd.date_range("2015-01", periods=96, freq="MS"),
        "sales": 100 + 30 * np.sin(np.pi * MONTHS / 6) + np.random.default_rng(0).normal(size=96),
    }
)


@pytest.fixture(scope="module")
def forecaster():
    return era_lab.fit_dynamics(SALES, **QUICK)


def test_the_newest_row_may_come_first(forecaster):
    turned = era_lab.fit_dynamics(SALES[::-1], **QUICK)
    assert turned.members == forecaster.members
    forecast = forecaster.predict(SALES, steps=4)[-4:]
    np.testing.assert_allclose(forecast, 100 + 30 * np.sin(np.pi * np.arange(4) / 6), atol=4)
    np.testing.assert_array_equal(turned.predict(SALES[::-1], steps=4)[-4:], forecast)
    np.testing.assert_array_equal(turned.simulate(None, SALES[::-1], steps=4)[-4:], forecast)


def test_an_absent_month_is_a_blank_one(forecaster):
    absent, blank = SALES.drop(93), SALES.assign(sales=SALES.sales.where(MONTHS != 93))
    expected = np.delete(forecaster.predict(blank, steps=4), 93)
    np.testing.assert_array_equal(forecaster.predict(absent, steps=4), expected)
    np.testing.assert_array_equal(forecaster.simulate(None, absent, steps=4), expected)
    run = forecaster.simulate_table(forecaster.read(absent), steps=1)
    assert run.timeline.following(1) == np.datetime64("2023-01-01")


def test_a_run_starts_afresh_after_many_absent_inputs():
    model = made(1, 1)
    (u_name, y_name), (u, y) = model.columns, np.random.default_rng(0).normal(size=(2, 80))
    predicted = model.predict({"t": np.r_[0:40, 60:100], u_name: u, y_name: y}, known=10)
    np.testing.assert_array_equal(predicted[40:], model.simulate(u[40:], y[40:50]))


def test_a_forecaster_reads_and_answers_in_one_order():
    frame = pd.DataFrame({"a": np.sin(MONTHS / 3), "b": 50 + np.cos(MONTHS / 2)})
    model = era_lab.fit_dynamics(frame, target=["b", "a"], **QUICK)
    named, array = model.simulate(None, frame, steps=3), frame[["b", "a"]].to_numpy()
    np.testing.assert_array_equal(named[:96], array)
    np.testing.assert_array_equal(model.simulate(None, array, steps=3), named)
    np.testing.assert_array_equal(model.predict(array, steps=3), named)


def test_simulate_takes_the_array_that_was_fitted():
    u, y = record(0, 120)
    array = np.column_stack([np.arange(120), np.ones(120), u])
    model = era_lab.fit_dynamics(array, y, **QUICK)
    np.testing.assert_array_equal(model.simulate(array, y[:9]), model.simulate(u, y[:9]))


def test_a_model_file_keeps_no_measured_row(forecaster, tmp_path):
    forecaster.save(tmp_path / "m.json")
    numbers = []
    json.loads((tmp_path / "m.json").read_text(), parse_float=lambda text: numbers.append(text))
    inner = np.sort(SALES.sales)[1:-1]
    assert abs(np.array(numbers, float)[:, None] - inner).min() > 1e-9
    assert forecaster.report.excerpts()


def test_a_file_with_rows_and_no_calendar_opens_whole(forecaster, tmp_path):
    stored = forecaster.model_dump(exclude={"calendar", "sample_time"})
    traces = [trace.model_dump() for trace in forecaster.report.excerpts()]
    stored |= {"version": 2, "interval": 2678400, "findings": {"traces": traces}}
    (tmp_path / "m.json").write_text(json.dumps(stored))
    old = era_lab.load(tmp_path / "m.json")
    assert old.traces == forecaster.report.excerpts()
    assert str(old.report) == str(forecaster.report)
    np.testing.assert_array_equal(old.predict(SALES, steps=2), forecaster.predict(SALES, steps=2))
