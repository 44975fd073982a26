import os
import signal
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import era_lab
from era_lab import InputError
from era_lab.fitting.tables.validation import baseline
from era_lab.fitting.tables.validation.folds import Grouping, Splitter
from era_lab.fitting.trainer import NoModelError

QUICK = dict(hidden=4, networks=2, max_epochs=25)
XOR = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])


def sample(rows=120, inputs=2, noise=0.05, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.uniform(-1, 1, (rows, inputs))
    return X, np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + noise * generator.normal(size=rows)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def said(model):
    return "\n".join(model.report.notices)


def test_the_defaults_come_near_the_noise_on_new_data():
    model = era_lab.fit(*sample(200))
    assert rmse(model, *sample(500, noise=0, seed=1)) < 0.03
    score = model.report.scores[0]
    assert score.held_out["rmse"] < 0.2 * score.baseline["rmse"]
    assert model.report.refitted
    assert "refitted on all the rows" in model.report.explanation


def test_a_straight_line_is_found_and_extrapolates():
    x = np.linspace(100, 200, 30)
    assert era_lab.fit(x, 1000 + 50 * x).predict([1000])[0] == pytest.approx(51_000, rel=1e-4)


def test_pure_noise_is_not_learnt():
    generator = np.random.default_rng(0)
    model = era_lab.fit(generator.normal(size=(100, 5)), generator.normal(size=100))
    assert model.predict(generator.normal(size=(200, 5))).std() < 0.3


def test_several_targets_keep_their_own_units():
    X, y = sample(noise=0)
    targets = np.column_stack([1e6 * y, 1e-6 * X[:, 0] + 5])
    model = era_lab.fit(X, targets, hidden=8, networks=2)
    assert (np.std(model.predict(X) - targets, axis=0) < 0.02 * targets.std(axis=0)).all()


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [0, 1], ["a", "b", "c"]])
def test_classes_come_back_as_they_went_in(labels):
    X, y = sample(noise=0)
    classes = np.array(labels)[np.digitize(y, [-0.2, 0.8][: len(labels) - 1])]
    model = era_lab.fit(X, classes, hidden=8, networks=2)
    assert model.predict(X).dtype == classes.dtype
    assert np.mean(model.predict(X) == classes) > 0.9
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.report.confusion.sum() == len(model.report.held_out_rows)


def test_held_out_rows_leave_no_trace_in_the_tested_model():
    X, y = sample()
    first = era_lab.fit(X, y, refit=False, max_epochs=10)
    held = first.report.held_out_rows - 1
    assert first.report.scores[0].held_out["rmse"] == pytest.approx(rmse(first, X[held], y[held]))
    X[held], y[held] = 100 * X[held], -y[held]
    second = era_lab.fit(X, y, refit=False, max_epochs=10)
    assert (second.members, second.inputs) == (first.members, first.inputs)
    assert second.targets == first.targets


def test_repeats_stay_together_and_every_class_is_trained_on():
    X, y = sample(40)
    classes = np.where(y > 0, "high", "low")
    classes[0] = "rare"
    model = era_lab.fit(np.tile(X, (3, 1)), np.tile(classes, 3), holdout=0.2, **QUICK)
    held = np.isin(np.arange(120), model.report.held_out_rows - 1).reshape(3, 40)
    assert held.any() and (held == held[0]).all() and not held[0, 0]
    assert "Too few rows to test class rare" in said(model)


def test_the_seed_decides_and_the_cores_do_not():
    one, two, other = (
        era_lab.fit(*sample(), seed=seed, jobs=jobs, max_epochs=8).members
        for seed, jobs in ((1, 1), (1, 4), (2, 4))
    )
    assert one == two != other


def test_columns_are_handled_and_reported():
    X, y = sample()
    colour = np.resize(["red", "Red", "blue", None], 120)
    frame = pd.DataFrame({"id": np.arange(120), "a": X[:, 0], "b": X[:, 1], "colour": colour})
    frame["remark"] = [f"seen on day {i}" for i in range(120)]
    frame["y"] = y + 3 * (colour == "blue")
    frame.loc[3, "b"] = frame.loc[5, "y"] = np.nan
    model = era_lab.fit(frame, target="y", **QUICK)
    assert [part.name for part in model.inputs] == ["a", "b", "colour"]
    for words in ("Left out 'id'", "Left out 'remark'", "'b' is missing", "row 6, where 'y'"):
        assert words in said(model)
    assert model.inputs[2].categories == ["", "Red", "blue", "red"]
    assert model.report.scores[0].held_out["r2"] > 0.95


def test_a_missing_target_in_a_tiny_table_is_refused():
    with pytest.raises(InputError, match="Row 3, column 'y'"):
        era_lab.fit(XOR, [0, 1, np.nan, 0])


@pytest.mark.parametrize("kind", ["regression", "classification"])
def test_xor_with_a_constant_column_and_more_weights_than_rows(kind):
    X = np.column_stack([XOR, np.full(4, 5.0)])
    model = era_lab.fit(X, [0, 1, 1, 0], kind=kind)
    np.testing.assert_allclose(model.predict(X), [0, 1, 1, 0], atol=0.01)
    assert "'x3': it is constant" in said(model)
    assert model.report.scores[0].held_out is None


def test_constant_targets_and_nothing_but_constant_inputs():
    X, y = sample(30)
    model = era_lab.fit(X, np.full(30, 7.0), **QUICK)
    np.testing.assert_allclose(model.predict(X), 7.0)
    assert "target 'y' is constant" in said(model)
    model = era_lab.fit(np.ones(30), y, **QUICK)
    assert model.predict([1.0])[0] == pytest.approx(y.mean(), abs=0.05)
    assert "found no pattern" in said(model)


def test_folds_cover_the_rows_once():
    rows = np.arange(23)
    folds = list(Splitter(Grouping(rows), 0 * rows, seed=0).folds(rows, 5))
    assert sorted(np.concatenate([fold.checking for fold in folds])) == list(rows)
    assert all(sorted(np.concatenate(fold)) == list(rows) for fold in folds)


def test_a_column_that_is_constant_only_in_the_training_rows():
    X, y = sample(inputs=3)
    held = era_lab.fit(X, y, refit=False, **QUICK).report.held_out_rows - 1
    X[:, 2] = np.arange(120) == held[0]
    model = era_lab.fit(X, y, refit=False, **QUICK)
    assert "'x3': it is constant in the training rows" in said(model)
    assert rmse(model, X, y) < 0.2


def test_a_single_network_of_a_given_size_is_just_that():
    X, y = sample()
    [member] = era_lab.fit(X, np.exp(5 * y), hidden=10, networks=1).members
    assert (member.layers, member.activation) == ([2, 10, 1], "tanh")
    assert member.basis is None and not member.direct


@pytest.mark.parametrize("count", [1, 3, 12])
def test_as_many_networks_as_were_asked_for(count):
    assert len(era_lab.fit(*sample(), networks=count, effort=0.2).members) == count


def test_a_long_table_is_tested_on_held_out_rows_and_its_networks_grow():
    model = era_lab.fit(*sample(3000, noise=0.01), effort=0.3)
    assert len(model.report.held_out_rows) == 600
    assert model.report.scores[0].held_out["rmse"] == pytest.approx(0.01, rel=0.15)


def test_a_saved_model_keeps_its_report(tmp_path):
    model = era_lab.fit(*sample(), **QUICK)
    model.save(tmp_path / "model.json")
    assert str(era_lab.load(tmp_path / "model.json").report) == str(model.report)


def test_a_vast_network_is_refused_for_lm_and_otherwise_gets_lbfgs():
    X, y = sample(4000, 200)
    with pytest.raises(InputError, match=r"GB.*keeps none"):
        era_lab.fit(X, y, hidden=1000, optimiser="lm")
    quick = dict(hidden=1000, max_epochs=2, networks=1, holdout=0)
    assert era_lab.fit(X[:2500, :10], y[:2500], **quick).report.optimiser == "lbfgs"


@pytest.mark.parametrize(
    "method",
    [
        dict(strategy="bayes"),
        dict(strategy="early-stopping"),
        dict(strategy="none"),
        dict(optimiser="bfgs", strategy="bayes"),
        dict(optimiser="scg"),
    ],
)
def test_the_user_s_choices_are_followed(method):
    X, y = sample()
    model = era_lab.fit(X, y, hidden="5-3", networks=1, **method)
    assert model.report.networks == ["2-5-3-1"]
    assert model.report.optimiser == method.get("optimiser", "lm")
    assert (model.report.strategy or "none") == method.get("strategy", "decay")
    assert model.report.scores[0].held_out["rmse"] < 0.15


@pytest.mark.parametrize("stage", ["trying 1", "refitting"])
@pytest.mark.parametrize("how", ["event", "ctrl-c"])
def test_stopping_keeps_a_model_and_the_figures_are_its_own(stage, how):
    X, y = sample()
    cancel, has_stopped = threading.Event(), threading.Event()

    def watch(progress):
        if progress.stage.startswith(stage) and not has_stopped.is_set():
            has_stopped.set()
            cancel.set() if how == "event" else os.kill(os.getpid(), signal.SIGINT)

    model = era_lab.fit(X, y, hidden=6, holdout=0.2, progress=watch, cancel=cancel)
    report, held = model.report, model.report.held_out_rows - 1
    assert report.interrupted and not report.refitted
    assert report.scores[0].held_out["rmse"] == pytest.approx(rmse(model, X[held], y[held]))
    assert report.scores[0].held_out["rmse"] < 0.15
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_stopping_before_the_start_gives_no_model_but_a_time_limit_always_does():
    (cancel := threading.Event()).set()
    with pytest.raises(NoModelError):
        era_lab.fit(*sample(), cancel=cancel)
    model = era_lab.fit(*sample(), max_seconds=1e-9)
    assert "Out of time" in said(model) and not model.report.interrupted


def test_the_baselines_agree_with_scikit_learn():
    linear = pytest.importorskip("sklearn.linear_model")
    X, y = sample()
    exact = 2 * X[:, :1] - X[:, 1:] + 3
    np.testing.assert_allclose(baseline.ridge(X, exact, X), exact, atol=1e-8)
    classes = np.digitize(y, [-0.2, 0.8])
    expected = linear.LogisticRegression(tol=1e-8).fit(X, classes).predict_proba(X)
    np.testing.assert_allclose(baseline.logistic(X, np.eye(3)[classes], X), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (dict(hiden=3), "Did you mean 'hidden'"),
        (dict(target="y"), "y or target"),
        (dict(ignore="x1,x2"), "no column to predict from"),
        (dict(kind="classification"), "120 different values"),
        (dict(optimiser="lmm"), "Did you mean 'lm'"),
    ],
)
def test_bad_options_are_explained(options, complaint):
    with pytest.raises(InputError, match=complaint):
        era_lab.fit(*sample(), **options)


def test_lm_never_holds_the_jacobian_of_a_long_table():
    X, y = sample(40_000, 10)
    era_lab.fit(X[:1000], y[:1000], hidden=50, optimiser="lm", max_epochs=1)  # compiles
    tracemalloc.start()
    era_lab.fit(X, y, hidden=50, optimiser="lm", strategy="bayes", max_epochs=1, networks=1, jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40_000 * 601 * 8 / 3


def test_a_fit_that_goes_wrong_says_so_and_why_it_stopped():
    model = era_lab.fit(*sample(), optimiser="bp:rate=1e9", **QUICK)
    assert "The linear baseline did better" in said(model)
    assert "ran for the epochs allotted" in model.report.making
