"""A guess may steer the training, but never changes what is measured."""

import numpy as np
import pandas as pd
import pytest
from posed import examples

import era_lab
from era_lab.fitting.options import FitOptions

pytestmark = pytest.mark.filterwarnings("ignore::era_lab.DataWarning")


def fit(*data, **options):
    return era_lab.fit(*data, **{"effort": 0.2, "jobs": 1} | options)


def rmse(predicted, y):
    return float(np.sqrt(np.mean((predicted - y) ** 2)))


def sample(rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (rows, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 3 + 0.1 * random.normal(size=rows)


NEW, TRUTH = sample(2000, seed=1)


@pytest.fixture(scope="module")
def clean_error():
    return rmse(fit(*sample(200)).predict(NEW), TRUTH)


@pytest.mark.parametrize("rows", [300, 2500])
def test_the_headline_counts_true_jumps_and_a_second_line_leaves_them_out(rows):
    X, y = sample(rows)
    y[::50] += 4
    model = fit(X, y)
    [score] = model.report.scores
    fresh = rmse(model.predict(NEW), TRUTH + np.where(np.arange(2000) % 50, 0, 4))
    assert score.held_out["rmse"] == pytest.approx(fresh, rel=0.3)
    assert score.without_suspects["rmse"] < 0.15
    assert [suspect.row for suspect in model.report.suspects] == list(range(1, rows, 50))
    assert rmse(model.report.predicted, model.report.actual) > 0.4
    assert "without suspects" in str(model.report)


def test_jumps_that_the_inputs_foretell_are_learnt():
    X, y = sample(400)
    is_rare = np.arange(400) % 40 == 0
    model = fit(np.c_[X, is_rare], y + 6 * is_rare)
    assert model.report.suspects == []
    assert rmse(model.predict(np.c_[NEW, np.ones(2000)]), TRUTH + 6) < 0.5


@pytest.mark.parametrize("factor", [3, 10, 1e20])
def test_the_highest_target_is_a_slip(clean_error, factor):
    X, y = sample(200)
    y[y.argmax()] *= factor
    model = fit(X, y)
    assert rmse(model.predict(NEW), TRUTH) < 1.5 * clean_error
    assert model.targets[0].high < 5 and model.targets[0].scale < 1
    low, high = model.interval(NEW)
    assert 0.85 < np.mean((low <= TRUTH) & (high >= TRUTH)) < 0.97


def test_slips_may_be_kept():
    X, y = sample(100)
    y[5] *= 10
    X[6, 0] = 1000
    model = fit(X, y, slips="keep")
    assert model.report.suspects == []
    assert (model.inputs[0].high, model.targets[0].high) == (1000, y[5])


@pytest.mark.parametrize("factor", [1e3, 1e20])
def test_one_wild_input(clean_error, factor):
    X, y = sample(200)
    X[17, 0] *= factor
    with pytest.warns(era_lab.DataWarning, match="'x1' in row 18 for a slip"):
        model = fit(X, y)
    assert rmse(model.predict(NEW), TRUTH) < 1.5 * clean_error
    assert model.report.scores[0].without_suspects["rmse"] < 1.5 * clean_error
    assert len(model.report.held_out_rows) == 200
    assert 0 < model.predict(X[17:18])[0] < 6  # should it come again
    assert "outside the training range" in model.doubts([[5.0, 0.0, 0.0]])[0][0]


def test_a_held_out_row_with_a_wild_input_is_scored_as_predict_would_answer():
    X, y = sample(200)
    X[::25, 0] = 1e6
    model = fit(X, y, holdout=0.5, refit=False)
    held = model.report.held_out_rows - 1
    assert (X[held, 0] == 1e6).any()
    [score] = model.report.scores
    assert score.held_out["rmse"] == pytest.approx(rmse(model.predict(X[held]), y[held]))
    assert score.baseline["rmse"] < 1


def test_a_far_input_that_its_target_bears_out_is_no_slip():
    x = np.r_[np.linspace(1, 20, 30), 5000]
    model = fit(x, 3 + 2 * x)
    assert model.report.suspects == []
    assert model.predict([9000])[0] == pytest.approx(18_003, rel=1e-3)


def floored(rows, seed):
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (rows, 2))
    is_paid = random.random(rows) < 0.3 + 0.1 * X[:, 0]
    return X, np.where(is_paid, random.gamma(4, 50, rows), 0.01)


@pytest.mark.parametrize("log", [None, True, False])
def test_a_floor_under_mostly_zeros_is_predicted_at_its_mean(log):
    model = fit(*floored(300, 0), log=log)
    X, y = floored(5000, 1)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.3)
    assert log is None or model.targets[0].log == log


def test_the_baseline_is_the_better_straight_line():
    random = np.random.default_rng(0)
    X = random.lognormal(0, 1.2, (300, 2))
    model = fit(X, X @ [3, 1] * random.lognormal(0, 0.1, 300), log=True)
    assert model.report.scores[0].baseline["r2"] > 0.9


def test_what_has_no_logarithm_is_refused():
    with pytest.raises(era_lab.InputError, match=r"Row 2.*no logarithm"):
        fit([1, 2, 3], [1.5, 0, 3], log=True)


def test_several_targets_are_each_as_good_as_alone(tmp_path):
    X, y = sample(200)
    noise = np.random.default_rng(2).normal(size=200)
    targets = np.column_stack([y, 100 * noise, X[:, 0] + 0.1 * noise])
    targets[::2, 1] = targets[1::2, 2] = np.nan
    model, alone = fit(X, targets), fit(X, y)
    model.save(tmp_path / "model.json")
    model = era_lab.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict(NEW)[:, 0], alone.predict(NEW))
    assert rmse(model.predict(NEW)[:, 2], NEW[:, 0]) < 0.05
    np.testing.assert_allclose(model.interval(NEW)[0][:, 0], alone.interval(NEW)[0], rtol=0.02)
    assert sum(map(bool, model.doubts(0.9 * NEW))) < 40
    assert model.report.rows == 200


@pytest.mark.parametrize("is_apart", [True, False])
@pytest.mark.parametrize("is_true", [True, False])
def test_time_outs_stay_unless_nothing_explains_them(is_true, is_apart):
    random = np.random.default_rng(0)
    load, other, chance = random.random((3, 500))
    seconds = (5 + 20 * load + random.normal(size=500)).round(2)
    seconds[np.argsort(load + 0.3 * other if is_true else chance)[-64:]] = 1000
    table = {"load": load, "other": other}
    data = (table, seconds) if is_apart else (table | {"seconds": seconds}, None)
    assert len(examples(*data, FitOptions()).table) == (500 if is_true else 436)


def test_heavy_tailed_inputs_give_no_wild_prediction():
    random = np.random.default_rng(0)
    X = random.standard_cauchy((5400, 4))
    y = np.tanh(X[:, 0]) + np.tanh(X[:, 1] * X[:, 2] / 2) + 0.1 * random.normal(size=5400)
    predicted = fit(X[:400], y[:400], effort=0.5).predict(X[400:])
    assert rmse(predicted, y[400:]) < 0.2
    assert abs(predicted).max() < 2 * abs(y).max()


def test_a_few_columns_matter_among_far_more_than_the_rows():
    X = np.random.default_rng(0).normal(size=(1080, 500))
    y = X[:, :4] @ [2, 1.5, 1, 1] + 0.5 * X[:, -1] * X[:, -2]
    assert rmse(fit(X[:80], y[:80]).predict(X[80:]), y[80:]) < 0.65


def test_a_column_of_many_categories():
    random = np.random.default_rng(0)
    town, season = random.integers(80, size=3000), random.uniform(-1, 1, 3000)
    y = random.normal(size=80)[town] * np.cos(3 * season) ** 2 + 0.1 * random.normal(size=3000)
    table = pd.DataFrame({"town": [f"t{k}" for k in town], "season": season})
    assert rmse(fit(table[:1500], y[:1500], effort=0.5).predict(table[1500:]), y[1500:]) < 0.18


def test_a_long_table_stops_at_its_noise():
    stages = set()
    model = fit(*sample(30_000), effort=1, progress=lambda progress: stages.add(progress.stage))
    assert model.report.scores[0].held_out["rmse"] < 0.103
    assert not any("larger" in stage or "wide" in stage for stage in stages)


def rugged(rows, seed):
    """Each of 15 by 15 plots has a level of its own, which no small network has room for."""
    random = np.random.default_rng(seed)
    plots = random.integers(15, size=(rows, 2))
    levels = np.random.default_rng(0).normal(size=(15, 15))
    return plots + 0.5, levels[tuple(plots.T)] + 0.3 * random.normal(size=rows)


def test_a_long_table_with_much_detail_gets_wide_networks(tmp_path):
    fit(*rugged(14_000, 1), effort=1, related="none").save(tmp_path / "model.json")
    model, (X, y) = era_lab.load(tmp_path / "model.json"), rugged(2000, 2)
    assert "soap" in model.report.optimiser
    assert rmse(model.predict(X), y) < 0.33
    assert model.report.scores[0].held_out["rmse"] == pytest.approx(0.32, abs=0.03)


def test_a_category_that_a_sample_of_the_rows_lacks_gives_no_wild_prediction():
    random = np.random.default_rng(0)
    town = np.r_[np.arange(5760) % 96, np.repeat(np.arange(96, 136), 6)]
    town[town > 100] = np.arange(101, 101 + np.sum(town > 100))  # too many to keep
    x = random.normal(size=6000)
    y = x + 0.3 * random.normal(size=6000) + 0.2 * random.normal(size=400)[town]
    table = pd.DataFrame({"town": [f"t{k}" for k in town], "x": x}).sample(frac=1, random_state=0)
    model = fit(table, y[table.index], recipes="linear", effort=1, refit=False)
    assert abs(model.predict(table) - y[table.index]).max() < 2
