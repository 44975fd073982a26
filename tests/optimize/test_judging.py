"""A point counts as a minimum when, and only when, the package's account says that it does."""

import warnings

import numpy as np
import pytest
from scipy import optimize
from scipy.optimize import rosen

import era_lab

START = [-1.2, 1.0]
X = np.linspace(0, 10, 40)


def rosen_residuals(x):
    return np.array([10 * (x[1] - x[0] ** 2), 1 - x[0]])


@pytest.mark.parametrize("decimals", [1, 2, 3, 4, 6, 8])
def test_a_rounded_function_succeeds_only_at_its_minimum(decimals):
    result = era_lab.minimize(lambda x: round(rosen(x), decimals), START)
    assert result.success or decimals < 6
    if result.success or decimals >= 3:
        assert rosen(result.x) < 20 * 10.0**-decimals


@pytest.mark.parametrize("decimals", [2, 3, 4])
def test_no_start_leads_a_rounded_function_to_a_false_success(decimals):
    for seed in range(40):
        start = np.random.default_rng(seed).uniform(-0.5, 2, 2)
        result = era_lab.minimize(lambda x: round(rosen(x), decimals), start)
        assert not result.success or rosen(result.x) < 20 * 10.0**-decimals


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("noise", [1e-2, 1e-4, 1e-7])
def test_a_noisy_function_succeeds_only_at_its_minimum(noise, seed):
    random = np.random.default_rng(seed)
    result = era_lab.minimize(lambda x: rosen(x) + noise * random.normal(), START)
    assert result.success or noise > 1e-7
    assert not result.success or rosen(result.x) < 40 * noise


@pytest.mark.parametrize("decimals", [1, 2, 3, 6])
def test_rounded_residuals_reach_their_zero(decimals):
    result = era_lab.least_squares(lambda x: np.round(rosen_residuals(x), decimals), START)
    assert result.success
    np.testing.assert_allclose(result.x, 1, atol=3 * 10.0**-decimals)


@pytest.mark.parametrize("units", [(1e4, 1e3), (1e-4, 1e-4)])
def test_a_saddle_at_a_start_of_zeros_is_left_in_any_units(units):
    def rise(t, height, rate):
        return height * (1 - np.exp(-rate * t))

    t = X / units[1]
    fit = era_lab.curve_fit(rise, t, rise(t, *units), [0, 0], bounds=(0, np.inf), search=False)
    assert fit.popt == pytest.approx(units)


def test_an_asymptote_is_no_minimum():
    assert not era_lab.minimize(lambda x: np.exp(-x[0]), [1.0]).success


def test_a_saddle_in_a_corner_of_the_bounds_is_left():
    def residuals(b):
        return b[0] * (1 - np.exp(-b[1] * X)) - 2 * (1 - np.exp(-0.8 * X))

    for result in (
        era_lab.least_squares(residuals, [0, 0], bounds=(0, np.inf)),
        era_lab.minimize(lambda b: np.sum(residuals(b) ** 2), [0, 0], bounds=[(0, None)] * 2),
    ):
        assert result.success
        assert result.x == pytest.approx([2, 0.8], rel=1e-5)


@pytest.mark.parametrize("jac", [None, lambda x: [[-20 * x[0], 10], [-1, 0], [0, 0]]])
@pytest.mark.parametrize("constant", [1e3, 1e6, 1e9, 1e15])
def test_a_constant_residual_hides_nothing(constant, jac):
    result = era_lab.least_squares(lambda x: np.append(rosen_residuals(x), constant), START, jac)
    assert result.success
    assert result.x == pytest.approx([1, 1])
    assert (result.fun[2], result.cost) == (constant, pytest.approx(constant**2 / 2))


@pytest.mark.parametrize("bounds", [None, (-5, 5)])
def test_a_goal_is_for_the_whole_cost_while_a_residual_is_set_aside(bounds):
    def fit(constant, goal):
        return era_lab.least_squares(
            lambda x: np.append(rosen_residuals(x), constant), START, goal=goal, bounds=bounds
        )

    missed = fit(1e9, goal=1e-6)
    assert (missed.success, missed.reason) == (False, "stationary")
    assert missed.x == pytest.approx([1, 1])
    assert fit(1e5, goal=1e10 / 2 + 1e-3).reason == "goal"
    at_once = fit(1e9, goal=1e18)
    assert (at_once.reason, list(at_once.x)) == ("goal", list(START))


@pytest.mark.parametrize(
    ("large", "least"),
    [(lambda c: [1e9 + c], 0), (lambda c: [1e9 + c**2], -5), (lambda c: [c - 1e9, c + 1e9], -5)],
)
def test_large_residuals_of_another_parameter_hide_nothing(large, least):
    def residuals(x):
        return np.append(rosen_residuals(x), large(x[2]))

    result = era_lab.least_squares(residuals, [*START, 0], bounds=([-5, -5, least], 5))
    assert result.success
    assert result.x == pytest.approx([1, 1, 0], abs=1e-4)
    np.testing.assert_array_equal(result.fun, residuals(result.x))


def test_a_residual_that_is_constant_only_for_a_while_still_counts():
    def residuals(x):
        return np.append(rosen_residuals(x), 1e9 * (1 + max(x[0] - 0.5, 0)))

    result = era_lab.least_squares(residuals, START)
    np.testing.assert_array_equal(result.fun, residuals(result.x))
    assert result.x[0] < 0.5 + 1e-5


def test_a_plateau_that_ends_at_a_bound_is_left():
    def variogram(d, nugget, sill, reach):
        h = np.minimum(d / reach, 1)
        return nugget + (sill - nugget) * (1.5 * h - 0.5 * h**3)

    lags, random = np.linspace(0, 5, 30), np.random.default_rng(5)
    for _ in range(30):
        y = variogram(lags, 0.2, 1, 1.5) + random.normal(0, 0.1, lags.size)
        result = era_lab.least_squares(
            lambda p, y=y: variogram(lags, *p) - y, [0.1, 0.5, 20], bounds=([0, 0, 1e-3], np.inf)
        )
        assert result.success
        assert result.x[2] == pytest.approx(1.5, abs=1)


KINKED = {
    "dead time": (lambda x, k, t, d: k * (1 - np.exp(-np.maximum(x - d, 0) / t)), [2, 1.5, 2]),
    "hinge": (lambda x, a, b, c: a + b * np.maximum(x - c, 0), [1, 0.7, 5]),
    "broken stick": (lambda x, a, b, c, d: a + b * x + c * np.maximum(x - d, 0), [1, 0.7, -1, 5]),
    "cusp": (lambda x, a, c, n: a * np.maximum(x - c, 0) ** n, [1, 5, 0.8]),
    "plateau": (lambda x, a, b, c: np.minimum(a + b * x, c), [1, 0.7, 4]),
}


@pytest.mark.filterwarnings("ignore:The start led to no good fit")
@pytest.mark.parametrize("name", KINKED)
def test_a_fit_may_end_on_a_kink(name):
    (model, truth), kinks = KINKED[name], 0
    for seed in range(40):
        y = model(X, *truth) + np.random.default_rng(seed).normal(0, 0.2, X.size)
        fit = era_lab.curve_fit(model, X, y, np.multiply(truth, 1.1))
        polished = optimize.least_squares(lambda p, y=y: model(X, *p) - y, fit.popt, method="lm")
        assert fit.result.cost <= polished.cost * (1 + 1e-6)
        kinks += "balance" in fit.result.message
    assert kinks


@pytest.mark.parametrize("exact", [True, False], ids=["gradient", "differences"])
@pytest.mark.parametrize("size", [2, 4, 6])
def test_a_minimum_where_kinks_meet_is_a_success(size, exact):
    random = np.random.default_rng(size)
    a, b = random.normal(size=(30, size)), random.normal(size=30)
    least = optimize.linprog(
        np.r_[np.zeros(size), np.ones(60)],
        A_eq=np.c_[a, np.eye(30), -np.eye(30)],
        b_eq=b,
        bounds=[(None, None)] * size + [(0, None)] * 60,
    ).fun
    jac = (lambda x: np.sign(a @ x - b) @ a) if exact else None
    result = era_lab.minimize(lambda x: abs(a @ x - b).sum(), np.zeros(size), jac)
    assert result.success, result.message
    assert result.fun == pytest.approx(least, rel=1e-8 if exact else 1e-5)


def test_a_kinked_valley_is_followed_to_its_end():
    result = era_lab.minimize(lambda x: 8 * abs(x[0] ** 2 - x[1]) + (1 - x[0]) ** 2, START)
    assert not result.success or result.fun < 1e-5


@pytest.mark.parametrize("strategy", ["auto", "restarts", "cma-es"])
@pytest.mark.parametrize("undefined", [np.nan, np.inf])
def test_a_global_search_may_start_where_the_function_is_undefined(undefined, strategy):
    def function(x):
        return undefined if x[0] < 0 else 3 + rosen(x)

    limits = dict(bounds=[(-2, 2)] * 2, max_evaluations=3000)
    result = era_lab.minimize(function, START, strategy=strategy, **limits)
    assert result.success, result.message
    assert result.x == pytest.approx([1, 1], abs=1e-4)


@pytest.mark.parametrize("tol", [1e-8, 1e-10, 1e-14])
def test_a_tolerance_finer_than_the_differences_is_met_at_the_minimum(tol):
    for result in (
        era_lab.minimize(rosen, START, tol=tol),
        era_lab.minimize(lambda x: 100 + rosen(x), START, tol=tol),
        era_lab.least_squares(lambda x: np.pi * rosen_residuals(x) + 1e-16, START, tol=tol),
    ):
        assert result.success, result.message
        assert result.x == pytest.approx([1, 1], abs=1e-5)


def test_a_variogram_does_not_collapse_onto_its_plateau():
    def spherical(d, nugget, sill, reach):
        h = np.minimum(d / reach, 1)
        return nugget + (sill - nugget) * (1.5 * h - 0.5 * h**3)

    d, given = np.linspace(0.5, 10, 15), dict(bounds=([0, 0, 1e-3], [5, 5, 50]))
    for seed in range(30):
        y = spherical(d, 0.2, 1, 2.5) + np.random.default_rng(seed).normal(0, 0.1, d.size)
        expected = optimize.least_squares(
            lambda p, y=y: spherical(d, *p) - y, [0.5, 0.8, 10], **given
        )
        with warnings.catch_warnings(action="ignore"):  # one lag within reach leaves two unknown
            fit = era_lab.curve_fit(spherical, d, y, [0.5, 0.8, 10], search=False, **given)
        assert fit.result.cost <= expected.cost * (1 + 1e-6)
