import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fitting.dynamics.systems import record

import era_lab

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def test_fit_predict_and_report(cli):
    u, y = record(0, 200)
    pd.DataFrame({"t": np.arange(200), "u": u, "<b>y": y}).to_csv("log.csv", index=False)
    fit = cli("fit log.csv --dynamic --time t --effort 0.01 -o m.json --report fit.html")
    assert fit.status == 0
    assert all(text in fit.out for text in ("free run", "one step", "linear baseline", "simulated"))

    table = pd.read_csv(io.StringIO(cli("predict m.json log.csv --known 10").out))
    assert list(table.note[9:11].fillna("")) == ["given", ""]
    np.testing.assert_allclose(table.iloc[:, -1], era_lab.load("m.json").simulate(u, y[:10]))

    assert cli("report m.json -o page.html").status == 0
    page = Path("page.html").read_text("utf-8")
    assert "keeps no measured rows" in page and "<b>y" not in page
    assert "Simulated less measured" in Path("fit.html").read_text("utf-8")

    table[::2].to_csv("slower.csv", index=False)
    assert "samples are 1 apart" in cli("predict m.json slower.csv").err


def test_a_forecast_adds_rows(cli):
    np.savetxt("y.csv", np.sin(np.arange(120) / 3), header="y", comments="")
    summary = cli("fit y.csv --dynamic --effort 0.01 -o m.json --json").json
    assert (summary["kind"], summary["inputs"], summary["rows"]) == ("dynamic", [], 120)
    table = pd.read_csv(io.StringIO(cli("predict m.json y.csv --steps 15").out))
    np.testing.assert_allclose(table.predicted_y, np.sin(np.arange(135) / 3), atol=1e-3)


def test_forecast_rows_have_their_dates_and_intervals(cli):
    months = pd.date_range("2020-01", periods=40, freq="MS")
    sales = 100 + 30 * np.sin(np.pi * months.month / 6) + np.random.default_rng(0).normal(size=40)
    frame = pd.DataFrame({"Year": months.year, "Month": months.month, "sales": sales})
    frame[:36].to_csv("sales.csv", index=False)
    assert cli("fit sales.csv --dynamic -o m.json --report fit.html").status == 0
    assert "90% intervals" in Path("fit.html").read_text("utf-8")

    table = pd.read_csv(io.StringIO(cli("predict m.json sales.csv --steps 4 --interval 0.8").out))
    pd.testing.assert_frame_equal(table.iloc[:, :2], frame.iloc[:, :2], check_dtype=False)
    ends = era_lab.load("m.json").simulation_interval(None, sales[:36], 0.8, steps=4)
    np.testing.assert_allclose([table.low_sales, table.high_sales], ends)
