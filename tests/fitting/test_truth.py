"""With no options, a fit's figures hold for new data, and ordinary dirt does not ruin it."""

import numpy as np
import pandas as pd
import pytest

import era_lab
from era_lab.fitting.tables.search.training import EncodedRows, NetworkPlanner

pytestmark = pytest.mark.filterwarnings("ignore::era_lab.DataWarning")


def rmse(predicted, y):
    return float(np.sqrt(np.mean((predicted - y) ** 2)))


def reported(model):
    return model.report.scores[0].held_out["rmse"]


def smooth(X):
    return np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 3


def specimens(random, count, repeats=8, jitter=0.0, ages=False, further=False):
    X = random.normal(size=(count, 4))
    y = 0.5 * X[:, 0] + random.normal(size=count)
    X, y = X.repeat(repeats, axis=0), y.repeat(repeats)
    if ages:
        X = np.column_stack([X, np.tile(np.arange(repeats), count)])
        y = y + 0.1 * X[:, -1]
    if further:
        X = np.column_stack([X, random.normal(size=len(y))])
    order = random.permutation(len(y))
    X = X + jitter * random.normal(size=X.shape)
    return X[order], (y + 0.05 * random.normal(size=len(y)))[order]


@pytest.mark.parametrize("form", [{}, {"jitter": 0.13}, {"ages": True}, {"further": True}], ids=str)
def test_specimens_that_were_measured_often(form):
    """Forty specimens fix an error only to a fifth or so, so five tables judge the bias."""
    random, ratios, covered = np.random.default_rng(0), [], []
    for _ in range(5):
        model = era_lab.fit(*specimens(random, 40, **form))
        X, y = specimens(random, 1000, **form)
        ratios.append(reported(model) / rmse(model.predict(X), y))
        low, high = model.interval(X)
        covered.append(np.mean((low <= y) & (y <= high)))
        # The plots tell the same story as the headline.
        plotted = rmse(model.report.predicted, model.report.actual)
        assert plotted == pytest.approx(reported(model), 0.1)
    assert abs(np.mean(np.log(ratios))) < np.log(1.3)
    assert np.mean(covered) >= 0.85


def test_a_network_that_learns_the_noise_of_specimens_does_not_oust_the_rest():
    random, noise = np.random.default_rng(0), 0.5

    def measured(count):
        own = random.normal(size=(count, 3)).repeat(4, axis=0)
        X = random.permutation(np.c_[own, random.normal(size=own.shape)])
        return X, X[:, 0] + np.tanh(X[:, 3]) + random.normal(0, noise, len(X))

    model = era_lab.fit(*measured(75))
    assert "may be related" in str(model.report)
    X, y = measured(500)
    assert rmse(model.predict(X), y) < 1.2 * noise


def test_a_random_split_may_be_asked_for():
    X, y = specimens(np.random.default_rng(0), 40, ages=True)
    cautious, hopeful = (era_lab.fit(X, y, effort=0.2, related=guess) for guess in ("auto", "none"))
    assert "set related to none" in str(cautious.report)
    assert reported(hopeful) < 0.5 * reported(cautious)


def drifting_log(random, rows=600):
    from scipy.signal import lfilter

    def wander():
        return lfilter([np.sqrt(1 - 0.98**2)], [1, -0.98], random.normal(size=rows + 200))[200:]

    X = np.column_stack([lfilter([0.2], [1, -0.8], wander()) for _ in range(4)])
    return X, X[:, 0] + 0.5 * lfilter([0.2], [1, -0.8], wander()) + 0.01 * random.normal(size=rows)


def test_a_slowly_drifting_log():
    random = np.random.default_rng(0)
    model = era_lab.fit(*drifting_log(random))
    X, y = drifting_log(random, 20_000)
    assert 1 / 1.5 < reported(model) / rmse(model.predict(X), y) < 1.5
    assert "blocks of consecutive rows" in model.report.explanation


def test_a_drift_in_the_target_alone_is_tested_in_blocks():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 2))
    model = era_lab.fit(X, X[:, 0] + np.sin(np.arange(300) / 40), effort=0.2)
    assert "blocks of consecutive rows" in model.report.explanation


def test_a_few_inputs_that_matter_among_a_hundred():
    X = np.random.default_rng(0).uniform(-1, 1, (1500, 100))
    y = np.sin(3 * X[:, 0]) + 2 * X[:, 1] * X[:, 2]
    model = era_lab.fit(X[:500], y[:500])
    assert rmse(model.predict(X[500:]), y[500:]) < 0.05


def test_the_inputs_of_a_wide_table_do_not_each_take_a_pass():
    X = np.random.default_rng(0).normal(size=(60, 1500))
    model = era_lab.fit(X, 3 * X[:, 1234], effort=0.2)
    shares = np.array(model.summaries.effects[0].shares)
    assert shares.argmax() == 1234
    assert np.count_nonzero(shares > 1e-200) <= 400


def test_groups_and_times_settle_it():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(120, 2)), columns=["a", "b"])
    frame["y"] = frame.a + 0.1 * random.normal(size=120)
    frame["lot"] = np.resize(list("ABCDEF"), 120)
    frame["when"] = pd.date_range("2020-01-01", periods=120)[::-1].strftime("%d/%m/%Y")
    quick = dict(effort=0.2, holdout=0.3, inputs=["a", "b"])
    held = era_lab.fit(frame, "y", groups="lot", **quick).report.held_out_rows - 1
    assert len(held) == 40 and frame.lot[held].nunique() == 2
    held = era_lab.fit(frame, "y", time="when", **quick).report.held_out_rows - 1
    assert list(held) == list(range(36))  # the latest
    model = era_lab.fit(frame.drop(columns="when"), groups="lot", effort=0.2)
    assert (model.report.inputs, model.targets[0].name) == (["a", "b"], "y")


def test_a_positive_target_over_five_decades():
    def sample(rows, seed):
        X = np.random.default_rng(seed).uniform(-1, 1, (rows, 3))
        return X, 10 ** (1.8 * X[:, 0] + 0.7 * np.sin(2 * X[:, 1]) * X[:, 2])

    X, y = sample(300, 0)
    model = era_lab.fit(X, y * np.exp(0.02 * np.random.default_rng(2).normal(size=300)))
    X, y = sample(1000, 1)
    assert model.predict(3 * X).min() > 0
    assert np.median(abs(model.predict(X) / y - 1)) < 0.02


@pytest.fixture(scope="module")
def clean():
    random = np.random.default_rng(0)
    X, new = random.uniform(-1, 1, (200, 3)), random.uniform(-1, 1, (1000, 3))
    y = smooth(X) + 0.02 * random.normal(size=200)
    return X, y, new, rmse(era_lab.fit(X, y).predict(new), smooth(new))


@pytest.mark.parametrize("which", ["a middling one", "the largest"])
def test_a_target_typed_ten_times_too_large(clean, which):
    X, y, new, clean_error = clean
    row = y.argmax() if which == "the largest" else 17
    with pytest.warns(era_lab.DataWarning, match=f"row {row + 1} for a slip"):
        model = era_lab.fit(X, np.where(np.arange(200) == row, 10 * y, y))
    assert rmse(model.predict(new), smooth(new)) < 1.5 * clean_error
    assert [suspect.row for suspect in model.report.suspects] == [row + 1]


@pytest.mark.parametrize(("rows", "slips"), [(30, 2), (80, 3), (200, 6)])
def test_several_slips_do_not_hide_each_other(rows, slips):
    X = np.random.default_rng(rows).uniform(-1, 1, (rows, 3))
    y = smooth(X) * np.where(np.arange(rows) < slips, 10, 1)
    model = era_lab.fit(X, y, effort=0.2, max_seconds=1000)
    assert [suspect.row for suspect in model.report.suspects] == list(range(1, slips + 1))


def test_ten_rows_are_enough_to_find_a_slip_or_a_logarithm():
    x = np.linspace(0, 5, 10)
    [slip] = era_lab.fit(x, (3 + x) * np.where(x == x[4], 10, 1), effort=0.2).report.suspects
    assert slip.row == 5
    assert era_lab.fit(x, 10**x, effort=0.2).predict([0.3])[0] == pytest.approx(10**0.3, rel=0.02)


def test_a_surprise_in_a_row_of_far_out_inputs_is_no_slip():
    X = np.random.default_rng(0).uniform(-1, 1, (60, 2))
    y = X[:, 0].copy()
    X[0], y[0] = (0.0, 4.0), 0.9  # the second input matters only out there
    assert era_lab.fit(X, y, effort=0.2).report.suspects == []


def test_a_modest_miss_in_a_corner_of_the_inputs_is_no_slip():
    X = np.random.default_rng(3).random((60, 2)).round(6)
    assert era_lab.fit(X, (np.sin(3 * X[:, 0]) * X[:, 1]).round(6)).report.suspects == []


def test_rare_events_above_a_floor_of_zero_are_no_slips():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 2)), 0.1 * random.normal(size=200)
    y[::25] = random.uniform(5, 9, 8)
    assert era_lab.fit(X, y, effort=0.2).report.suspects == []


@pytest.mark.parametrize("seed", range(3))
def test_a_true_rare_extreme_is_no_slip(seed):
    X = np.random.default_rng(seed).normal(size=(200, 2))
    y = np.sinh(2 * X[:, 0]) * (1 + 0.1 * X[:, 1])
    assert era_lab.fit(X, y, effort=0.2).report.suspects == []


def test_a_row_with_extreme_inputs_is_no_slip_and_gets_no_wild_prediction():
    random = np.random.default_rng(0)
    X = np.exp(1.5 * random.normal(size=(150, 4)))
    X[:2, 0] = 2000, 5000
    y = np.log(X) @ [1, 0.5, 0.5, 0] + 0.3 * random.normal(size=150)
    model = era_lab.fit(np.delete(X, 1, 0), np.delete(y, 1), effort=0.5)
    assert model.report.suspects == []
    assert abs(model.predict(X[1:2])[0] - y[1]) < 2 * y.std()


def test_a_few_noisy_rows_on_a_line():
    random, new = np.random.default_rng(0), np.linspace(0, 10, 50)
    errors = []
    for rows in (5, 6, 7, 8, 9, 10):
        x = np.sort(random.uniform(0, 10, rows))
        y = 1 + 0.5 * x + 0.4 * random.normal(size=rows)
        predictions = era_lab.fit(x, y).predict(new), np.polyval(np.polyfit(x, y, 1), new)
        errors.append([rmse(predicted, 1 + 0.5 * new) for predicted in predictions])
    ours, line = np.mean(errors, axis=0)
    assert ours < 1.5 * line


def test_a_designed_experiment():
    def terms(X):
        i, j = np.triu_indices(4)
        return np.column_stack([np.ones(len(X)), X, X[:, i] * X[:, j]])

    random = np.random.default_rng(0)
    X, new = random.choice([-1.0, 0.0, 1.0], (40, 4)), random.uniform(-1, 1, (500, 4))
    truth = random.normal(size=15)
    y = terms(X) @ truth + 0.3 * random.normal(size=40)
    quadratic = rmse(terms(new) @ np.linalg.lstsq(terms(X), y)[0], terms(new) @ truth)
    models = [era_lab.fit(X, y, seed=seed) for seed in range(2)]
    for model in models:
        assert rmse(model.predict(new), terms(new) @ truth) < 1.3 * quadratic
        low, high = model.report.scores[0].intervals["rmse"]
        assert low < reported(model) < high
    assert np.ptp([model.report.scores[0].held_out["r2"] for model in models]) < 0.03


def test_a_rare_class():
    from sklearn import metrics

    def sample(rows, seed):
        random = np.random.default_rng(seed)
        X = random.normal(size=(rows, 4))
        chance = 1 / (1 + np.exp(5 - 2 * X[:, 0] - X[:, 1] ** 2 / 2))
        return X, random.random(rows) < chance, chance

    model = era_lab.fit(*sample(900, 0)[:2], effort=0.5)
    X, y, chance = sample(20_000, 1)
    given, figures = model.predict_proba(X)[:, 1], model.report.scores[0].held_out
    assert given.mean() == pytest.approx(y.mean(), rel=0.25)
    assert metrics.log_loss(y, given) < 1.15 * metrics.log_loss(y, chance)
    assert figures["auc"] == pytest.approx(metrics.roc_auc_score(y, given), abs=0.05)
    assert figures["balanced_accuracy"] < figures["accuracy"] - 0.1


def test_a_run_order_and_a_copy_of_the_target_are_pointed_out():
    random = np.random.default_rng(0)
    y = random.normal(size=60)
    table = {"a": random.normal(size=60), "k": random.permutation(60), "f": 1.8 * y + 32, "y": y}
    report = era_lab.fit(table, "y", inputs=["a", "k", "f"], effort=0.2).report
    assert "'k' looks like a run order" in str(report)
    assert "'f' looks like a copy of 'y'" in str(report)
    assert report.inputs == ["a", "k", "f"]


def test_rows_count_by_their_weights():
    x = np.tile(np.linspace(0, 1, 30), 2)
    y, weights = x + np.repeat([0.0, 1.0], 30), np.repeat([3.0, 1.0], 30)
    model = era_lab.fit(x, y, weights=weights, effort=0.2)
    assert model.predict([0.5])[0] == pytest.approx(0.75, abs=0.02)
    assert model.report.scores[0].baseline["rmse"] == pytest.approx(0.75**0.5 / 2, rel=0.03)
    table = {"x": x, "w": weights * (y < 1), "y": y}
    assert era_lab.fit(table, weights="w").predict({"x": [0.5]})[0] == pytest.approx(0.5)
    with pytest.raises(era_lab.InputError, match=r"Row 1.*not negative"):
        era_lab.fit(x, y, weights=-weights)


def test_many_heavy_tailed_correlated_inputs():
    def sample(rows, seed):
        random = np.random.default_rng(seed)
        causes = random.normal(size=(rows, 4))
        sums = causes @ np.random.default_rng(9).normal(size=(4, 120))
        X = np.exp(0.8 * sums + 0.1 * random.normal(size=sums.shape))
        return X, np.sin(causes[:, 0]) + 0.5 * causes[:, 1] * causes[:, 2]

    X, y = sample(2000, 1)
    assert rmse(era_lab.fit(*sample(600, 0)).predict(X), y) < 0.15 * y.std()


def test_intervals_suit_known_groups_and_new_ones(tmp_path):
    """Thirty groups leave one table's coverage of new ones anywhere from 70% to 100%."""
    random = np.random.default_rng(0)

    def measured(groups, times):
        X = np.column_stack([groups[:, :4].repeat(times, axis=0), random.normal(size=600)])
        return X, groups[:, 4].repeat(times) + X[:, 4] + 0.1 * random.normal(size=600)

    covered, widths = np.empty((2, 5, 2))
    for table in range(5):
        known, order = random.normal(size=(30, 5)), random.permutation(600)
        X, y = measured(known, 20)
        era_lab.fit(X[order], y[order]).save(tmp_path / "model.json")
        model, new = era_lab.load(tmp_path / "model.json"), random.normal(size=(600, 5))
        for kind, (X, y) in enumerate([measured(known, 20), measured(new, 1)]):
            low, high = model.interval(X)
            covered[table, kind] = np.mean((low <= y) & (y <= high))
            widths[table, kind] = np.median(high - low)
    assert all(0.85 <= share < 0.98 for share in covered.mean(axis=0))
    widths = widths.mean(axis=0)
    assert widths[0] < 0.5 and 3 < widths[1] < 8  # the noise alone needs 0.33, and a new group 3.3


def test_most_rows_may_repeat_one_setting():
    random = np.random.default_rng(0)
    X = np.r_[np.zeros((200, 2)), random.normal(size=(30, 2))]
    model = era_lab.fit(X, X.sum(axis=1) + random.normal(0, 0.1, 230), recipes=["linear"])
    assert rmse(model.predict(X), X.sum(axis=1)) < 0.05
    assert not any(model.doubts(X[:200]))


def test_the_test_within_groups_learns_nothing_from_its_own_targets(monkeypatch):
    """Cuts and the effects of categories lie in a network's view, and come from the targets."""
    random, train, views = np.random.default_rng(0), NetworkPlanner.train, {True: [], False: []}

    def noting(planner, nets, stage, progress):
        views[stage == "testing within groups"] += [net.view for net in nets]
        return train(planner, nets, stage, progress)

    monkeypatch.setattr(NetworkPlanner, "train", noting)
    groups = random.normal(size=(20, 5))[random.integers(20, size=200)]
    X = np.column_stack([groups[:, :4], random.normal(size=200)])
    era_lab.fit(X, groups[:, 4] + X[:, 4], effort=0.3)
    assert views[True] and set(map(id, views[True])).isdisjoint(map(id, views[False]))


def test_rows_of_little_weight_have_little_say_in_the_race():
    weights = np.array([1.0, 1.0, 1e-6])
    data = EncodedRows(np.zeros((3, 1)), np.zeros((3, 1)), weights, "linear", [], [], False, [])
    outputs, rows = np.array([[1.0], [1.0], [10.0]]), np.arange(3)
    assert data.loss(outputs, rows) == pytest.approx(data.loss(outputs[:2], rows[:2]), 1e-3)
