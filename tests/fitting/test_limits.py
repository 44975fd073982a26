"""A target's limits, stated or implied, hold in all that a model says."""

import numpy as np
import pytest

import era_lab
from era_lab.errors import InputError
from era_lab.fitting.options import FitOptions

RANDOM = np.random.default_rng(0)
X, FRESH = RANDOM.uniform(-1, 1, (200, 2)), RANDOM.uniform(-1, 1, (2000, 2))
FAR = 30 * FRESH[:200]


def share(rows):
    noise = np.random.default_rng(len(rows)).normal(0, 6, len(rows))
    return np.clip(50 + 70 * rows[:, 0] + 20 * rows[:, 1] + noise, 0, 100)


def fit(y, **options):
    return era_lab.fit(X, y, effort=0.2, **options)


@pytest.fixture(scope="module")
def shares():
    return fit(share(X))


def test_rows_that_pile_up_imply_limits_which_everything_keeps(shares):
    assert shares.targets[0].limits == (0, 100)
    assert sum("between 0 and 100" in n and "limits" in n for n in shares.report.notices) == 1
    curve, best = shares.curves()["x1"], shares.optimise("max")
    answers = [shares.predict(FAR), *shares.interval(FAR), shares.report.predicted]
    answers += [curve.prediction, curve.low, curve.high, best.prediction, best.interval]
    assert all(np.min(values) >= 0 and np.max(values) <= 100 for values in answers)


def test_intervals_still_cover(shares):
    (low, high), y = shares.interval(FRESH), share(FRESH)
    assert 0.85 < np.mean((low <= y) & (y <= high)) < 0.97


def test_the_gradient_is_that_of_the_limited_prediction(shares):
    rows, step = 2 * FRESH[:100], np.array([1e-6, 0])
    differences = (shares.predict(rows + step) - shares.predict(rows - step)) / 2e-6
    assert (differences == 0).any()
    np.testing.assert_allclose(shares.gradient(rows)[:, 0], differences, atol=1e-3)


def test_limits_survive_saving(shares, tmp_path):
    shares.save(tmp_path / "model.json")
    assert (era_lab.load(tmp_path / "model.json").predict(FAR) == shares.predict(FAR)).all()


def test_counts_are_never_negative_unless_the_guess_is_turned_off():
    counts = np.random.default_rng(1).poisson(np.maximum(4 + 6 * X[:, 0], 0.1))
    assert fit(counts, hidden=0).predict(FAR).min() == 0
    assert fit(counts, hidden=0, limits=False).predict(FAR).min() < 0


@pytest.mark.parametrize("holdout", [None, 0.2])
def test_a_held_out_row_has_no_say_in_the_limits_that_it_is_tested_under(holdout):
    counts = np.random.default_rng(1).poisson(np.maximum(4 + 6 * X[:, 0], 0.1)).astype(float)
    options = {"hidden": 0, "holdout": holdout, "slips": "keep"}
    free = fit(counts, limits=False, **options).report
    place = free.predicted.argmin()
    assert free.predicted[place] < -0.5
    counts[free.held_out_rows[place] - 1] = -0.01
    model = fit(counts, **options)
    assert model.report.actual[place] == -0.01
    assert model.report.predicted[place] == 0
    assert model.targets[0].floor is None


@pytest.mark.parametrize(("start", "noise"), [(0, 0), (1, 0.5), (30, 3)])
def test_a_line_goes_on_as_a_line(start, noise):
    x = np.linspace(0, 50, 101)
    y = start + 2 * x + np.random.default_rng(2).uniform(-noise, noise, len(x))
    model = era_lab.fit(x[:, None], y, recipes="linear")
    assert model.predict([[-50], [100]]) == pytest.approx([start - 100, start + 200], abs=3)


@pytest.mark.parametrize("seed", range(10))
def test_no_network_bends_a_clean_line_for_a_chance_gain(seed):
    random = np.random.default_rng(seed)
    x = random.uniform(0, 10, (100, 1))
    model = era_lab.fit(x, 1 + 2 * x[:, 0] + random.normal(0, 0.1, 100), effort=0.2)
    assert model.predict([[-20], [30]]) == pytest.approx([-39, 61], abs=0.5)


def test_stated_limits_are_for_the_named_target_and_rows_beyond_them_count():
    model = fit({"a": X[:, 0], "b": X[:, 1]}, limits={"a": (None, 0.5)}, hidden=0)
    assert model.predict([[9, 9]])[0] == pytest.approx([0.5, 9])
    assert model.report.scores[0].held_out["rmse"] > 0.1
    assert any("'a' is not at or below 0.5" in notice for notice in model.report.notices)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (["0..100"], [(None, 0, 100)]),
        ("0..inf", [(None, 0, None)]),
        ("-5..", [(None, -5, None)]),
        ("a=..1,b=none", [("a", None, 1), ("b", None, None)]),
        ("cost, net=0..", [("cost, net", 0, None)]),
        (np.array([0, np.inf]), [(None, 0, None)]),
    ],
)
def test_the_spellings_of_limits(given, meant):
    assert list(FitOptions(limits=given).limits) == meant


@pytest.mark.parametrize(
    ("y", "limits", "cause"),
    [
        (X[:, 0], (1, 0), "below the high"),
        (np.exp(5 * X[:, 0]), (None, 0), "No row has 'y' at or below 0"),
        (X[:, 0], 5, "low, high"),
        (X[:, 0], "a..b", "not a number"),
        (X[:, 0], (0, np.nan), "finite"),
        (X[:, 0], {"z": (0, 1)}, "no target"),
        (X[:, 0] > 0, (0, 1), "holds classes"),
    ],
)
def test_wrong_limits_are_refused(y, limits, cause):
    with pytest.raises(InputError, match=cause):
        fit(y, limits=limits)
