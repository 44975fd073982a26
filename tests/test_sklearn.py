import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import era_lab
from era_lab.sklearn import EraClassifier, EraRegressor

X = np.random.default_rng(0).uniform(-2, 2, (120, 2))
SMALL = dict(hidden=3, networks=1, max_epochs=30)


@parametrize_with_checks([EraRegressor(**SMALL), EraClassifier(**SMALL)])
def test_follows_scikit_learns_rules(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline_finds_the_larger_network():
    pipeline = make_pipeline(StandardScaler(), EraRegressor(networks=1))
    search = GridSearchCV(pipeline, {"eraregressor__hidden": [1, (6,)]}, cv=3)
    search.fit(X, X[:, 0] * X[:, 1])
    assert search.best_params_ == {"eraregressor__hidden": (6,)}
    assert search.best_score_ > 0.95


def test_the_default_classifier_learns_a_ring():
    assert cross_val_score(EraClassifier(), X, np.hypot(*X.T) > 1.5, cv=2).mean() > 0.8


def test_a_few_different_rows_that_repeat_often_are_learnt():
    random = np.random.default_rng(0)
    bits = random.integers(0, 2, (600, 3))
    chances = 0.1 + 0.8 * (bits[:, 0] != bits[:, 1])
    model = EraClassifier(effort=0.2).fit(bits, random.random(600) < chances)
    assert model.predict_proba(bits)[:, 1] == pytest.approx(chances, abs=0.1)


def test_a_frame_may_hold_text_and_gaps(tmp_path):
    frame = pd.DataFrame({"x": X[:, 0], "side": np.where(X[:, 1] > 0, "left", "right")})
    y = pd.Series(X[:, 0] + 5 * (X[:, 1] > 0), name="load")
    frame.loc[3, "x"] = np.nan
    estimator = pickle.loads(pickle.dumps(EraRegressor(**SMALL).fit(frame, y)))
    assert estimator.score(frame, y) > 0.99
    assert list(estimator.feature_names_in_) == ["x", "side"]
    estimator.model_.save(tmp_path / "model.json")
    loaded = era_lab.load(tmp_path / "model.json")
    assert loaded.targets[0].name == "load"
    np.testing.assert_array_equal(loaded.predict(frame), estimator.predict(frame))


def test_every_label_is_a_class_of_its_own():
    y = np.array(["NA", "Yes", "yes"])[np.digitize(X[:, 0], [-0.7, 0.7])]
    estimator = EraClassifier(**SMALL).fit(X, y)
    assert estimator.score(X, y) > 0.9
    np.testing.assert_array_equal(estimator.model_.predict(X), estimator.predict(X))


def test_columns_go_by_position_unless_scikit_learn_counts_their_labels_as_names():
    estimator = EraRegressor(**SMALL).fit(pd.DataFrame(X, columns=[7, 3]), X[:, 0])
    expected = estimator.predict(X)
    for labels in ([7, 3], [3, 7], [0, 1], [1, 0]):
        np.testing.assert_array_equal(estimator.predict(pd.DataFrame(X, columns=labels)), expected)
    estimator = EraClassifier(**SMALL).fit(X, X[:, 0] > 0)
    with pytest.warns(UserWarning, match="feature names"):
        assert estimator.score(pd.DataFrame(X, columns=["x2", "x1"]), X[:, 0] > 0) > 0.95


def test_no_target_is_taken_for_a_code():
    y = np.where(X[:, 0] > 1.5, -9999.0, X[:, 1])
    assert EraRegressor(**SMALL).fit(X, y).model_.report.rows == len(X)
    assert EraClassifier(**SMALL, missing=0).fit(X, X[:, 0] > 0).model_.report.rows == len(X)


def test_two_values_are_amounts_to_a_regressor():
    predicted = EraRegressor(**SMALL).fit(X, (X[:, 0] > 0).astype(int)).predict(X)
    assert len(np.unique(predicted)) > 2


def test_an_interrupt_ends_the_whole_search(monkeypatch):
    def fit(*data, **options):
        model = era_lab.fit(*data, **options)
        object.__setattr__(model.report, "interrupted", True)
        return model

    monkeypatch.setattr("era_lab.sklearn.fit", fit)
    with pytest.raises(KeyboardInterrupt):
        cross_val_score(EraRegressor(**SMALL), X, X[:, 0])


def test_every_column_is_used_or_refused():
    frame = pd.DataFrame({"NO": np.arange(120), "index": np.arange(120)[::-1] ** 2})
    frame["pipe_ID"] = np.random.default_rng(0).permutation(120)
    estimator = EraRegressor(**SMALL).fit(frame, frame["pipe_ID"] * 2.0)
    assert estimator.model_.report.inputs == list(frame)
    assert estimator.score(frame, frame["pipe_ID"] * 2.0) > 0.99
    with pytest.raises(ValueError, match="'day' as an input: it holds dates"):
        estimator.fit(frame.assign(day=pd.date_range("2024-01-01", periods=120)), X[:, 0])


def test_masked_values_are_missing():
    masked = np.ma.masked_array(X.copy(), np.abs(X) > 1.9)
    masked.data[masked.mask] = 1234.5
    estimator, gapped = EraRegressor(**SMALL).fit(masked, X[:, 0]), masked.filled(np.nan)
    expected = EraRegressor(**SMALL).fit(gapped, X[:, 0]).predict(gapped)
    np.testing.assert_array_equal(estimator.predict(masked), expected)
    with pytest.raises(ValueError, match="NaN"):
        estimator.fit(X, masked[:, 0])


def test_no_n_jobs_is_one_core_unless_joblib_says_otherwise(monkeypatch):
    def fit(*data, jobs, **options):
        asked.append(jobs)
        return era_lab.fit(*data, jobs=1, **options)

    asked = []
    monkeypatch.setattr("era_lab.sklearn.fit", fit)
    EraRegressor(**SMALL).fit(X, X[:, 0])
    with joblib.parallel_config("threading", n_jobs=3):
        EraRegressor(**SMALL).fit(X, X[:, 0])
    assert asked == [1, 3]


def test_says_what_to_install():
    code = "import sys; sys.modules['sklearn'] = None; import era_lab.sklearn"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.endswith("pip install 'era-lab[sklearn]'\n")


def test_the_estimators_take_limits_directions_and_costs():
    rows = np.random.default_rng(0).normal(size=(100, 2))
    regressor = EraRegressor(0, limits=(-1, 1), monotone=[0, 1]).fit(rows, rows @ [1, -1])
    assert regressor.predict([[-9, 0], [9, 0]]).tolist() == [-1, 1]
    assert regressor.predict([[0, 1]]) >= regressor.predict([[0, -1]])
    labels = np.where(rows[:, 0] + np.cos(50 * rows[:, 1]) > 0, "yes", "no")
    for rule in ({"threshold": 0.1}, {"costs": {"yes": 9}}):
        classifier = EraClassifier(0, **rule).fit(rows, labels)
        is_above = classifier.predict_proba(rows)[:, 1] > 0.1
        assert ((classifier.predict(rows) == "yes") == is_above).all()
