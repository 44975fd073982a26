"""A classifier's threshold or costs decide its predictions, and all the figures about them."""

import numpy as np
import pytest

import era_lab
from era_lab.errors import InputError

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 2))
SCORE = X[:, 0] + RANDOM.normal(size=300)
TWO, THREE = np.where(SCORE > 1.2, "yes", "no"), np.digitize(SCORE, [-1, 1])


def fit(y, **options):
    return era_lab.fit(X, y, recipes="linear", **options)


@pytest.mark.parametrize(
    "rule", [{"threshold": 0.2}, {"costs": {"yes": 4}}, {"costs": "no=2,yes=8"}]
)
def test_the_second_class_is_predicted_above_the_threshold_even_after_saving(rule, tmp_path):
    fit(TWO, **rule).save(tmp_path / "model.json")
    model = era_lab.load(tmp_path / "model.json")
    chances = model.predict_proba(X)[:, 1]
    assert ((chances > 0.2) & (chances < 0.5)).any()
    assert ((model.predict(X) == "yes") == (chances > 0.2)).all()
    assert "predicts yes above a probability of 0.2" in str(model.report)
    assert "0.2 (in use)" in str(model.report)


def test_the_report_counts_what_each_threshold_catches():
    model = fit(TWO, threshold=0.25, holdout=0.4, refit=False)
    report, rows = model.report, model.report.held_out_rows - 1
    chances, is_yes = model.predict_proba(X[rows])[:, 1], TWO[rows] == "yes"
    for threshold, caught, false_alarms, _ in report.catches:
        assert caught == (chances[is_yes] > threshold).sum()
        assert false_alarms == (chances[~is_yes] > threshold).sum()
    [own] = [catch for catch in report.catches if catch.is_used]
    assert report.confusion[:, 1].tolist() == [own.false_alarms, own.caught]
    right = np.mean(model.predict(X[rows]) == TWO[rows])
    assert report.scores[0].held_out["accuracy"] == pytest.approx(right)


def test_costs_lower_the_cost_among_three_classes_and_leave_the_probabilities():
    plain, wary = (fit(THREE, kind="classification", costs=c) for c in (None, {2: 10}))
    costs = [((m.predict(X) != THREE) * np.where(THREE == 2, 10, 1)).sum() for m in (plain, wary)]
    assert costs[1] < 0.7 * costs[0]
    assert (plain.predict_proba(X) == wary.predict_proba(X)).all()


@pytest.mark.parametrize(
    ("y", "options", "cause"),
    [
        (SCORE, {"threshold": 0.3}, "holds amounts"),
        (THREE.astype(str), {"threshold": 0.3, "kind": "classification"}, "Give costs"),
        (TWO, {"threshold": 1}, "less than 1"),
        (TWO, {"costs": {"Yes!": 2}}, "no class"),
        (TWO, {"costs": {"yes": 0}}, "greater than 0"),
        (TWO, {"costs": {"yes": 2}, "threshold": 0.3}, "not both"),
    ],
)
def test_a_rule_that_cannot_apply_is_refused(y, options, cause):
    with pytest.raises(InputError, match=cause):
        fit(y, **options)
