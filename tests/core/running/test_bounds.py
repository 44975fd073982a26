import numpy as np
import pytest
from scipy import optimize
from scipy.optimize import rosen, rosen_der

import era_lab
from era_lab.host.registry import registry
from era_lab.testing import components_of

RANDOM = np.random.default_rng(0)
A, B = np.eye(8, 6) + 0.3 * RANDOM.normal(size=(8, 6)), 2 * RANDOM.normal(size=8)
LOWER = np.array([-0.3, -0.4, 0.25, -np.inf, -0.2, -9])
UPPER = np.array([0.3, 0.1, 0.25, np.inf, np.inf, 0.7])
FREE = LOWER < UPPER
ANSWER = LOWER.copy()
ANSWER[FREE] = optimize.lsq_linear(
    A[:, FREE], B - 0.25 * A[:, 2], (LOWER[FREE], UPPER[FREE]), method="bvls"
).x
ACTIVE = (ANSWER == LOWER) | (ANSWER == UPPER)

METHODS = [
    (c.name, None)
    for c in components_of("era-lab")
    if c.kind == "optimiser" and c.needs <= era_lab.LeastSquares.offers
] + [
    (host, c.name)
    for c in components_of("era-lab")
    if c.kind == "step" and c.needs <= era_lab.LeastSquares.offers
    for host in (["bfgs"] if c.family == "line-search" else ["lm"] + ["bfgs"] * (not c.needs))
]


def residuals(w):
    assert (w >= LOWER).all() and (w <= UPPER).all()
    return A @ w - B


@pytest.mark.parametrize(("optimiser", "step"), METHODS)
def test_every_method_reaches_the_minimum_on_a_face(optimiser, step, monkeypatch):
    monkeypatch.setenv("ERA_LAB_JIT", "0")
    task = era_lab.LeastSquares(residuals, lambda w: A, size=6, count=8, bounds=(LOWER, UPPER))
    goal = task.error(ANSWER) * (
        1 + (1e-9 if registry().get("optimiser", optimiser).steps else 1e-3)
    )
    result = era_lab.run(task, optimiser, step, runs=2, goal=goal, jobs=1)
    assert result.success == 1


@pytest.mark.parametrize("exact", [True, False], ids=["derivative", "differences"])
@pytest.mark.parametrize("optimiser", ["bfgs", "lbfgs", "lm"])
def test_a_minimum_on_a_face_is_exact_and_stationary(optimiser, exact):
    if optimiser == "lm":
        jac = (lambda w: A) if exact else None
        result = era_lab.least_squares(residuals, np.zeros(6), jac, bounds=(LOWER, UPPER))
    else:
        jac = (lambda w: 2 * residuals(w) @ A) if exact else None
        box = optimize.Bounds(LOWER, UPPER)
        result = era_lab.minimize(
            lambda w: np.sum(residuals(w) ** 2), np.zeros(6), jac, optimiser, bounds=box
        )
    assert (result.success, result.reason) == (True, "stationary")
    assert ACTIVE.sum() >= 3
    np.testing.assert_array_equal(result.x[ACTIVE], ANSWER[ACTIVE])
    np.testing.assert_allclose(result.x, ANSWER, atol=1e-6)
    np.testing.assert_array_equal(result.active_mask != 0, ACTIVE)
    assert "x[2] is fixed" in result.message


@pytest.mark.parametrize(
    "given",
    [
        dict(bounds=[(None, 0.5), (-3, None)]),
        dict(bounds=optimize.Bounds([-np.inf, -3], [0.5, np.inf])),
        dict(low=-3, high=[0.5, 9]),
        dict(bounds=[(-3, 0.5), (-3, 3)], strategy="restarts:starts=3"),
    ],
)
def test_minimize_takes_each_form_of_bounds(given):
    result = era_lab.minimize(rosen, [4, 1], **given)
    assert result.x == pytest.approx([0.5, 0.25], abs=1e-7)
    assert result.success and "x[0] is at its upper bound" in result.message


def test_scipy_passes_its_bounds_on():
    result = optimize.minimize(
        rosen, [0, 0], jac=rosen_der, method=era_lab.minimize, bounds=[(-1, 0.5), (-1, 1)]
    )
    assert result.x == pytest.approx([0.5, 0.25])


@pytest.mark.parametrize("start", [0.5, 1e-17, 0.0])
def test_a_corner_is_a_minimum(start):
    result = era_lab.minimize(lambda x: 1 + x[0] - x[1], [start, 0.5], bounds=[(0, 1), (0, 1)])
    assert result.success, result.message
    assert result.x == pytest.approx([0, 1], abs=1e-16)


def test_every_parameter_may_be_fixed():
    assert era_lab.minimize(rosen, [0, 0], bounds=[(2, 2), (3, 3)]).fun == rosen([2, 3])
    assert era_lab.least_squares(np.sin, [0.0], bounds=(2, 2)).success


def test_fewer_residuals_than_parameters():
    result = era_lab.least_squares(lambda x: x @ x - 1, [2, 3, 4], bounds=([0.9, 0, 0], 5))
    assert result.success and result.cost < 1e-20 and result.x[0] >= 0.9


def test_an_infinite_slope_against_a_bound_is_held():
    result = era_lab.minimize(
        lambda x: np.sqrt(x[0]) + (x[1] - 1) ** 2,
        [1, 0],
        lambda x: [0.5 / np.sqrt(x[0]), 2 * (x[1] - 1)],
        bounds=[(0, None), (None, None)],
    )
    assert result.success and result.x == pytest.approx([0, 1])


@pytest.mark.parametrize("upper", [UPPER, np.where(FREE, np.maximum(LOWER, -9) + 1e-3, UPPER)])
def test_diagnosis_sees_a_minimum_on_a_face(upper):
    lower = np.maximum(LOWER, -9)
    task = era_lab.LeastSquares(residuals, lambda w: A, size=6, count=8, bounds=(lower, upper))
    assert era_lab.diagnose(era_lab.run(task, runs=1)).place == "local minimum"
