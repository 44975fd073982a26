"""Which rows are taken to be related, before any network is trained."""

import numpy as np
import pytest
from posed import examples as pose
from scipy.signal import lfilter

from era_lab.fitting.options import FitOptions
from era_lab.fitting.tables.validation.relations import relations

RAMP, NOISE = np.linspace(0.1, 1, 300), np.random.default_rng(0).normal(size=(300, 3))
DRIFT = lfilter([1], [1, -0.98], NOISE, axis=0)
UNRELATED = {
    "a sweep with derived columns": np.c_[RAMP, np.log(RAMP), (RAMP - 0.5) ** 2],
    "up and down": np.r_[RAMP[::2], RAMP[::-2]],
    "two stacked sweeps": np.r_[RAMP[::2], RAMP[1::2]][:, None] ** [1, 2],
    "a measured sweep": RAMP + 0.01 * NOISE[:, 0],
    "a snaking grid": np.c_[np.arange(300) // 15, np.tile(np.r_[:15, 14:-1:-1], 10)],
    "an age and its square": np.c_[(10 * NOISE[:, :1] + 50).round() ** [1, 2], NOISE[:, 1]],
    "indicators": np.c_[np.eye(14)[np.arange(1500) % 14], np.random.default_rng(0).random(1500)],
}


def related_rows(X, y=None):
    y = np.random.default_rng(1).normal(size=len(X)) if y is None else y
    return relations(pose(X, y, FitOptions()))


@pytest.mark.parametrize("shape", UNRELATED)
def test_rows_that_only_look_related(shape):
    assert related_rows(UNRELATED[shape]).grouping.words == "random rows"


@pytest.mark.parametrize("first", [[], [RAMP], [(3 * RAMP).round(), RAMP]], ids=len)
def test_a_log_is_a_sequence_whatever_columns_come_first(first):
    assert related_rows(np.column_stack([*first, DRIFT])).grouping.is_sequence


def test_a_log_of_a_running_total_may_be_a_sequence():
    assert related_rows(DRIFT, np.exp(NOISE[:, 0]).cumsum()).grouping.is_sequence


@pytest.mark.parametrize("jitter", [0.0, 0.01])
def test_clusters_are_specimens_unless_each_is_a_class(jitter):
    own = np.arange(300) % 15
    X = NOISE[own] + jitter * NOISE
    assert related_rows(X, np.char.add("c", own.astype(str))).grouping.words == "random rows"
    assert related_rows(X, own % 2 == 0).grouping.count(np.arange(300)) == 15


@pytest.mark.parametrize("seed", range(4))
def test_repeats_stay_whole_though_one_more_input_scatters_them(seed):
    random = np.random.default_rng(seed)
    X = np.c_[random.random((80, 3)).repeat(5, axis=0), random.random(400)]
    grouping = related_rows(X).grouping
    assert not np.ptp(grouping.numbers.reshape(80, 5), axis=1).any()
    assert grouping.is_doubtful


def test_a_few_specimens_stay_together_but_a_few_settings_do_not():
    own = np.arange(80) % 8
    assert related_rows(NOISE[own]).grouping.count(np.arange(80)) == 8
    assert related_rows(own[:, None] // [1, 2, 4] % 2).grouping.count(np.arange(80)) == 80


@pytest.mark.parametrize("shape", ["by input", "by target", "grid", "fine grid", "curve", "plain"])
def test_a_sorted_table_or_a_grid_is_no_sequence(shape):
    X = np.random.default_rng(0).uniform(-1, 1, (300, 3))
    axes = {"grid": (7, 7, 7), "fine grid": (14, 3, 40)}.get(shape)
    if axes:
        X = np.stack(np.meshgrid(*(np.linspace(-1, 1, n) for n in axes)), -1).reshape(-1, 3)
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 9 * X[:, 0]
    order = {"by input": X[:, 0].argsort(), "curve": X[:, 0].argsort(), "by target": y.argsort()}
    X, y = X[order.get(shape, slice(None))], y[order.get(shape, slice(None))]
    related = relations(pose(X[:, :1] if shape == "curve" else X, y, FitOptions()))
    assert related.grouping.count(np.arange(len(y))) == len(y)


@pytest.mark.parametrize("target", ["kind", "size"])
def test_a_table_that_is_stacked_by_kind_is_no_sequence(target):
    kinds = np.repeat([0, 2, 1], 60)
    a, b, size = 4 * kinds + np.random.default_rng(0).normal(size=(3, 180))
    table = {"a": a, "b": b, "size": size, "kind": np.array(["x", "y", "z"])[kinds]}
    for options in (FitOptions(target=target), FitOptions(target="size", ignore="kind")):
        assert not relations(pose(table, None, options)).grouping.is_sequence


@pytest.mark.parametrize(
    ("draw", "inputs"), [("uniform", 2), ("uniform", 3), ("normal", 3), ("normal", 8)]
)
def test_subjects_are_found_through_a_jitter_of_three_per_cent_of_the_range(inputs, draw):
    found = 0
    for seed in range(10):
        random = np.random.default_rng(seed)
        X = getattr(random, draw)(size=(40, inputs)).repeat(8, axis=0)
        X = random.permutation(X + 0.03 * np.ptp(X, axis=0) * random.normal(size=X.shape))
        found += related_rows(X).grouping.count(np.arange(320)) < 110
    assert found >= 8


@pytest.mark.parametrize("rows", [30, 100, 400])
def test_scattered_rows_are_seldom_taken_for_clusters(rows):
    found = 0
    for seed in range(10):
        a, b, c = np.random.default_rng(seed).normal(size=(3, rows))
        for X in (np.c_[a, b], np.c_[a, a**2], np.c_[a, a + 0.05 * b], np.exp(np.c_[a, a + b, c])):
            found += related_rows(X).grouping.is_guess
    assert found <= 1
