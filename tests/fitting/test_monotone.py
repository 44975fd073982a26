"""A monotone model keeps its directions everywhere, even where the rows say otherwise."""

import runpy
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import era_lab
from era_lab.errors import InputError

RANDOM = np.random.default_rng(0)
X, WIDE = RANDOM.uniform(-1, 1, (150, 3)), RANDOM.uniform(-1, 1, (60, 40))
WAVES = np.sin(4 * X[:, 0]) + X[:, 0] + X[:, 1] * (X[:, 2] - X[:, 1]) + RANDOM.normal(0, 0.1, 150)
DIRECTIONS = {"x1": 1, "x2": -1}
FITS = {
    "the default": (X, WAVES, {}),
    "two classes": (X, WAVES > 0, {}),
    "two targets": (X, np.column_stack([np.exp(2 * WAVES), -WAVES]), {}),
    "a quadratic": (X, WAVES, {"recipes": "quadratic"}),
    "rectifiers on ramps": (X, WAVES, {"recipes": "stepped,threshold,deep"}),
    "another method": (X, WAVES, {"hidden": "4-3", "optimiser": "adam", "max_epochs": 50}),
    "principal components": (WIDE, np.sin(3 * WIDE[:, :3]).sum(axis=1), {"recipes": "normalised"}),
    "very few rows": (X[:4], WAVES[:4], {}),
}
SIZES = st.sampled_from([0.1, 1.0, 10.0, 1e3, 1e6])


@cache
def fitted(name):
    inputs, y, options = FITS[name]
    return era_lab.fit(inputs, y, monotone=DIRECTIONS, effort=0.2, **options)


def assert_never_falls(predict, columns, seed, spread, step):
    random = np.random.default_rng(seed)
    rows = random.normal(0, spread, (50, columns))
    moved = rows.copy()
    moved[:, :2] += (
        step * random.exponential(size=(50, 2)) * random.integers(2, size=(50, 2)) * [1, -1]
    )
    before, after = np.array(predict(rows)), np.array(predict(moved))
    assert not (after < before - 1e-9 * (1 + abs(before))).any()


@pytest.mark.filterwarnings("ignore:No answer")
@pytest.mark.parametrize("name", FITS)
def test_no_move_goes_the_wrong_way(name):
    model = fitted(name)
    predict = (lambda rows: model.predict_proba(rows)[:, 1]) if model.classes else model.predict

    @given(st.integers(0, 1000), SIZES, SIZES)
    def holds(seed, spread, step):
        assert_never_falls(predict, len(model.columns), seed, spread, step)

    holds()


def test_a_free_model_of_those_rows_does_go_the_wrong_way():
    with pytest.raises(AssertionError):
        assert_never_falls(era_lab.fit(X, WAVES, effort=0.2).predict, 3, 0, 1.0, 0.1)


def test_it_survives_saving_and_export(tmp_path):
    fitted("the default").save(tmp_path / "model.json")
    era_lab.load(tmp_path / "model.json").export(tmp_path / "model.py")
    for spread in (1.0, 100.0):
        assert_never_falls(runpy.run_path(tmp_path / "model.py")["predict"], 3, 0, spread, 1.0)


def test_a_truly_monotone_surface_is_still_learnt_with_its_free_input():
    def surface(rows):
        return np.tanh(3 * rows[:, 0]) - np.exp(rows[:, 1]) + np.cos(3 * rows[:, 2])

    model = era_lab.fit(X, surface(X), monotone="x1=1,x2=-1", effort=0.5)
    fresh = np.random.default_rng(1).uniform(-0.9, 0.9, (500, 3))
    assert np.std(model.predict(fresh) - surface(fresh)) < 0.03 * np.std(surface(fresh))


@pytest.mark.parametrize(
    ("y", "options", "cause"),
    [
        (WAVES, {"monotone": {"x9": 1}}, "no input"),
        (WAVES, {"monotone": {"x1": 2}}, "1 or -1"),
        (WAVES, {"monotone": "x1"}, "name=number"),
        (WAVES, {"monotone": "x1=1", "categorical": "x1"}, "no order"),
        (WAVES, {"monotone": "x1=1", "recipes": "smooth:activation=sine"}, "sine units"),
        (np.resize(list("abc"), 150), {"monotone": "x1=1"}, "3 classes"),
    ],
)
def test_what_cannot_be_guaranteed_is_refused(y, options, cause):
    with pytest.raises(InputError, match=cause):
        era_lab.fit(X.round(1), y, effort=0.2, **options)
