import os
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fitting.dynamics.systems import QUICK, record, rms

import era_lab
from era_lab.fitting.dynamics.candidates import NarxTraining
from era_lab.fitting.dynamics.designs import Design
from era_lab.fitting.dynamics.search import sampled
from era_lab.fitting.options import DynamicsOptions
from era_lab.network.recurrent.records import Records


def test_it_finds_a_dead_time_and_simulates_within_the_noise():
    model = era_lab.fit_dynamics(*record(0, 500, delay=14), effort=0.4, jobs=1)
    u, y = record(1, delay=14, noise=0)
    assert rms(model.simulate(u, y[:50]) - y) < 0.02
    assert all(any(tap == (1, 14) for tap in member.taps) for member in model.members[:3])
    [score] = model.report.scores
    assert 0.015 < score.held_out["rmse"] < 0.03 < 0.1 < score.baseline["rmse"]
    assert model.report.held_out_rows.tolist() == list(range(426, 501))


def test_the_held_out_rows_play_no_part_until_the_refit():
    u, y = record(0)
    other = np.r_[y[:255], y[:254:-1]]  # the same values, so that the scaling is the same
    first, second = (era_lab.fit_dynamics(u, z, refit=False, **QUICK) for z in (y, other))
    simulated = first.simulate(u[205:], y[205:255])
    np.testing.assert_allclose(second.simulate(u[205:], y[205:255]), simulated, atol=1e-6)
    assert first.report.scores[0].held_out["rmse"] == pytest.approx(
        rms((simulated - y[205:])[50:]), 0.05
    )


def test_several_signals_records_and_gaps():
    (a, first), (b, second) = record(0, 400), record(1, 400, delay=3)
    u, y = np.column_stack([a, b]), np.column_stack([first, first - second])
    order = np.r_[250:400, 0:250]
    holed_u, holed_y = u[order], y[order]
    holed_u[200, 0], holed_y[60:70, 0], holed_y[::9, 1] = np.nan, np.nan, np.nan
    with pytest.warns(era_lab.DataWarning, match="has no value in"):
        model = era_lab.fit_dynamics(holed_u, holed_y, groups=order < 250, lags=3, **QUICK)
    assert rms(model.simulate(u, y[:20]) - y) < 0.1


def test_a_forecast_keeps_a_long_season_and_a_trend():
    random, t = np.random.default_rng(0), np.arange(440)
    y = np.resize(random.normal(size=30), 440) + 0.02 * t + 0.05 * random.normal(size=440)
    model = era_lab.fit_dynamics(None, y[:400], **QUICK)
    assert rms(model.simulate(None, y[:400], steps=40)[400:] - y[400:]) < 0.2


def test_results_do_not_depend_on_the_cores():
    one, two = (era_lab.fit_dynamics(*record(0, 100), effort=0.01, jobs=jobs) for jobs in (1, 2))
    assert one.members == two.members


def test_a_cancelled_fit_returns_the_best_so_far():
    cancel = threading.Event()

    def watch(progress):
        if progress.stage == "training networks":
            cancel.set()

    model = era_lab.fit_dynamics(*record(0), progress=watch, cancel=cancel, jobs=1)
    assert model.report.interrupted and not model.report.refitted


@pytest.mark.parametrize(("pole", "is_stable"), [(0.9, True), (1.05, False)])
def test_a_model_that_diverges_is_marked(pole, is_stable):
    u, y = record(0)
    training = NarxTraining(Records.of(u[:, None], y[:, None]), DynamicsOptions(), trainer=None)
    candidate = training.untrained(Design(1, 1, (0,)))
    candidate.weights[:] = np.array([pole, 0.1, 0.0]) / candidate.simulator.output_scale
    assert training.finished(candidate).is_stable == is_stable


def test_the_search_sees_only_windows_of_a_long_record():
    u, y = record(0, 100_000)
    windows = sampled(Records.of(u[:, None], y[:, None]))
    assert (len(windows), windows.firsts[0], windows.stops[-1]) == (4800, 0, 100_000)


def test_the_tanks_simulate_far_better_than_a_linear_model():
    if not (folder := os.environ.get("ERA_LAB_DATA")):
        pytest.skip("ERA_LAB_DATA does not name a folder of data sets")
    model = era_lab.fit_dynamics(Path(folder, "dynamics", "tanks-train.csv.gz"), "y", jobs=1)
    test = pd.read_csv(Path(folder, "dynamics", "tanks-test.csv.gz"))
    assert rms((model.predict(test) - test.y)[50:]) < 0.55  # a linear model gives 0.66
