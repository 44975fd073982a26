import os

import nist
import numpy as np
import pytest
from scipy import optimize, sparse

import era_lab

needs_data = pytest.mark.skipif("ERA_LAB_DATA" not in os.environ, reason="ERA_LAB_DATA is not set")
T = np.linspace(0, 4, 20)
NOISY = 3 * np.exp(-1.3 * T) + 0.5 + np.random.default_rng(0).normal(0, 0.05, T.size)


def decay(b):
    return b[0] * np.exp(-b[1] * T) + b[2] - NOISY


def decay_jacobian(b):
    return np.column_stack([np.exp(-b[1] * T), -T * b[0] * np.exp(-b[1] * T), np.ones(T.size)])


@pytest.fixture(scope="module")
def answer():
    return optimize.least_squares(decay, np.ones(3), decay_jacobian, ftol=None, xtol=1e-14).x


@needs_data
@pytest.mark.parametrize("exact", [True, False], ids=["jacobian", "differences"])
@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("name", nist.MODELS)
def test_reaches_the_certified_parameters(name, start, exact):
    problem = nist.read(name)
    jac = problem.jacobian if exact else None
    result = era_lab.least_squares(problem.residuals, problem.starts[start], jac)
    assert result.success, result.message
    assert problem.digits(result.x) >= 6


@pytest.mark.parametrize("jac", [decay_jacobian, None])
def test_result_describes_its_own_point(jac, answer):
    calls = []
    result = era_lab.least_squares(lambda b: calls.append(b) or decay(b), [1, 1, 1], jac)
    assert (result.success, result.reason, result.nfev) == (True, "stationary", len(calls))
    np.testing.assert_allclose(result.x, answer, rtol=1e-6)
    np.testing.assert_array_equal(result.fun, decay(result.x))
    np.testing.assert_allclose(result.jac, decay_jacobian(result.x), atol=1e-8)
    np.testing.assert_allclose(result.grad, result.fun @ result.jac, atol=1e-15)
    assert result.cost == pytest.approx(result.fun @ result.fun / 2)


@pytest.mark.parametrize("unit", [1e-30, 1.0, 1e30])
def test_units_do_not_matter(unit, answer):
    sizes = np.array([1e9, 1e-9, 1.0])
    result = era_lab.least_squares(lambda b: unit * decay(b / sizes), sizes)
    assert result.success
    np.testing.assert_allclose(result.x / sizes, answer, rtol=1e-6)


@pytest.mark.parametrize("start", [0.0, 1e-20, 1e-9])
def test_a_start_at_or_near_zero_moves(start):
    result = era_lab.least_squares(lambda b: b[0] * T + b[1] - NOISY, [start, start])
    assert result.success
    np.testing.assert_allclose(result.x, np.polyfit(T, NOISY, 1), rtol=1e-6)


@pytest.mark.parametrize(
    ("residuals", "start"),
    [
        (lambda x: [10 * (x[1] - x[0] ** 2), 1 - x[0]], [-1.2, 1]),
        (lambda x: x @ x - 1, [2, 3, 4]),
        (lambda x: np.outer(x, [1, 2]) - [[1, 2], [3, 6]], [5, 5]),
        (lambda x: [x[0] + 10 * x[1], x[2] - x[3], (x[1] - 2 * x[2]) ** 2, (x[0] - x[3]) ** 2],
         [3, -1, 0, 1]),
    ],
    ids=["rosenbrock", "fewer residuals", "matrix of residuals", "singular"],
)  # fmt: skip
def test_solves_equations(residuals, start):
    result = era_lab.least_squares(residuals, start)
    assert result.success, result.message
    assert result.cost < 1e-20
    assert result.nit < 250


def test_says_when_parameters_are_not_determined():
    result = era_lab.least_squares(lambda b: decay(b[:3]), np.ones(4))
    assert result.success
    assert "rank 3" in result.message


def test_an_unreachable_tolerance_is_no_success(answer):
    result = era_lab.least_squares(decay, np.ones(3), tol=1e-30)
    assert (result.success, result.reason) == (False, "stalled")
    np.testing.assert_allclose(result.x, answer, rtol=1e-6)


def test_a_wrong_jacobian_is_no_success():
    result = era_lab.least_squares(decay, np.ones(3), lambda b: -decay_jacobian(b))
    assert (result.success, result.reason) == (False, "stalled")


def test_a_nan_in_the_data_is_no_success():
    result = era_lab.least_squares(lambda b: np.append(decay(b), np.nan), np.ones(3))
    assert (result.success, result.reason) == (False, "diverged")


def test_the_goal_is_on_the_cost():
    result = era_lab.least_squares(decay, np.ones(3), goal=0.5)
    assert (result.success, result.reason) == (True, "goal")
    assert result.cost < 0.5


def test_other_optimisers_work(answer):
    result = era_lab.least_squares(decay, np.ones(3), optimiser="bfgs")
    assert result.success
    np.testing.assert_allclose(result.x, answer, rtol=1e-6)


def test_a_transposed_jacobian_is_refused():
    with pytest.raises(era_lab.InputError, match=r"Jacobian must have shape \(20, 3\)"):
        era_lab.least_squares(decay, np.ones(3), lambda b: decay_jacobian(b).T)


@pytest.mark.parametrize(("place", "width"), [(6563.0, 0.1), (1.7e9, 10.0)])
def test_finds_a_narrow_peak_far_along_an_axis(place, width):
    def bell(b, t):
        return b[0] * np.exp(-(((t - b[1]) / b[2]) ** 2))

    t = np.linspace(-5, 5, 40)
    y = bell([2, 0.3, 1], t) + np.random.default_rng(0).normal(0, 0.01, t.size)
    expected = optimize.least_squares(lambda b: bell(b, t) - y, [2, 0.3, 1], ftol=1e-14).x
    result = era_lab.least_squares(lambda b: bell(b, place + width * t) - y, [1, place, 2 * width])
    assert result.success
    np.testing.assert_allclose((result.x - [0, place, 0]) / [1, width, width], expected, rtol=1e-5)


def test_goes_beyond_what_the_normal_equations_resolve():
    t = np.linspace(0, 1, 50)
    powers, y = np.vander(t, 14), np.sin(9 * t)
    result = era_lab.least_squares(lambda b: powers @ b - y, np.zeros(14), lambda b: powers)
    assert 2 * result.cost == pytest.approx(np.linalg.lstsq(powers, y)[1][0], rel=1e-4)


def test_a_vast_cost_at_the_start_does_not_make_a_plateau_pass_for_a_zero():
    x, random = np.linspace(0, 100, 40), np.random.default_rng(0)
    y = 5 * np.exp(-0.05 * x) + 1 + 0.05 * random.normal(size=x.size)
    for rate in np.linspace(0.4, 1.7, 14):
        result = era_lab.least_squares(lambda p: p[0] * np.exp(p[1] * x) + p[2] - y, [1, rate, 1])
        assert result.x == pytest.approx([5, -0.05, 1], rel=0.05)


def test_a_plateau_is_no_success():
    result = era_lab.least_squares(lambda b: np.exp(-(b**2)) - 1, [100], lambda b: [[0.0]])
    assert (result.success, result.reason) == (False, "stalled")


@pytest.mark.parametrize("y_type", ["float32", "float64"])
def test_fits_single_precision_series(y_type, answer):
    pandas = pytest.importorskip("pandas")
    t, y = pandas.Series(T, dtype="float32"), pandas.Series(NOISY, dtype=y_type)
    result = era_lab.least_squares(lambda b: b[0] * np.exp(-b[1] * t) + b[2] - y, [1, 1, 0])
    assert result.success, result.message
    np.testing.assert_allclose(result.x, answer, rtol=1e-4)


@pytest.mark.parametrize("jac", [decay_jacobian, None])
def test_masked_residuals_are_left_out(jac):
    y = np.ma.array(3 * np.exp(-0.7 * T) + 0.5)
    y[4] = 99
    y[4] = np.ma.masked
    result = era_lab.least_squares(lambda b: b[0] * np.exp(-b[1] * T) + b[2] - y, [1, 1, 1], jac)
    assert result.success
    np.testing.assert_allclose(result.x, [3, 0.7, 0.5], rtol=1e-7)
    assert result.fun.count() == T.size - 1


def test_a_fit_cannot_hide_its_data_behind_a_domain_error():
    y = np.log(T + 0.1)
    result = era_lab.least_squares(lambda b: np.ma.log(T + b[0]) - y, [30.0])
    assert result.x == pytest.approx([0.1])
    with pytest.raises(era_lab.InputError, match="masked depends on the parameters"):
        era_lab.least_squares(lambda b: np.ma.log(T + b[0]) - y, [-0.1])


def test_follows_scipys_conventions():
    def stop(intermediate_result):
        state = intermediate_result
        np.testing.assert_array_equal(state.fun, decay(state.x))
        assert state.cost == pytest.approx(state.fun @ state.fun / 2)
        if state.nit == 2:
            raise StopIteration

    assert era_lab.least_squares(decay, np.ones(3)).status > 0
    assert era_lab.least_squares(decay, np.ones(3), max_epochs=1).status == 0
    assert era_lab.least_squares(decay, np.ones(3), goal=1e-9).status == -1
    assert era_lab.least_squares(decay, np.ones(3), callback=stop).status == -2
    result = era_lab.least_squares(
        fun=lambda x, a, b, c: x - [a, b, c], x0=np.ones(3), args=[2, 3], kwargs={"c": 4}
    )
    assert result.x == pytest.approx([2, 3, 4])


@pytest.mark.parametrize(
    "given",
    [
        dict(jac="2-point", method="trf", verbose=0),
        dict(x_scale="jac"),
        dict(x_scale=[1e3, 1e-3, 1]),
        dict(ftol=1e-15, xtol=1e-15, gtol=1e-15),
        dict(ftol=1e-3, xtol=None),
    ],
)
def test_takes_scipys_arguments(given, answer):
    result = era_lab.least_squares(decay, np.ones(3), **given)
    assert result.success, result.message
    np.testing.assert_allclose(result.x, answer, rtol=1e-6)
    np.testing.assert_allclose(result.jac, decay_jacobian(result.x), atol=1e-7)


@pytest.mark.parametrize("jac", [decay_jacobian, None])
@pytest.mark.parametrize("loss", ["soft_l1", "huber", "cauchy", "arctan"])
def test_robust_losses_are_scipys(loss, jac):
    def spoilt(b):
        return decay(b) + 2.0 * (np.arange(T.size) % 7 == 3)

    given = dict(x0=[3, 1.3, 0.5], loss=loss, f_scale=0.1)
    tight = dict(ftol=None, xtol=1e-14, gtol=1e-12)
    expected = optimize.least_squares(spoilt, jac=decay_jacobian, **given, **tight)
    result = era_lab.least_squares(spoilt, jac=jac, **given)
    assert result.success, result.message
    for name in ("x", "cost", "fun", "jac"):
        np.testing.assert_allclose(result[name], expected[name], atol=1e-4)


def test_a_minimum_where_a_column_vanishes_is_a_success():
    result = era_lab.least_squares(lambda b: b[0] ** 2 * T + b[1] - NOISY, [1, 1])
    assert result.success, result.message
    assert result.x == pytest.approx([0, NOISY.mean()], abs=1e-6)


def test_the_secant_term_speeds_a_fit_with_large_residuals():
    t = np.arange(1, 21) / 5

    def brown_dennis(x):
        return (x[0] + t * x[1] - np.exp(t)) ** 2 + (x[2] + x[3] * np.sin(t) - np.cos(t)) ** 2

    default, plain = (
        era_lab.least_squares(brown_dennis, [25, 5, -5, -1], None, o) for o in (None, "lm")
    )
    assert 2 * default.cost == pytest.approx(85822.2, abs=0.05)  # Moré, Garbow and Hillstrom 1981
    assert default.success and default.nfev < plain.nfev / 3


def test_corrected_steps_follow_a_curved_valley():
    corrected, plain = (
        era_lab.least_squares(lambda x: [10 * (x[1] - x[0] ** 2), 1 - x[0]], [-1.2, 1], step=step)
        for step in (None, "scaled-trust:correct=false")
    )
    assert corrected.x == pytest.approx([1, 1]) and corrected.njev < plain.njev / 2


def test_takes_bounds_by_position_and_a_sparse_jacobian():
    result = era_lab.least_squares(
        decay, np.ones(3), lambda b: sparse.csr_array(decay_jacobian(b)), (0, [9, 1.1, 9]), "trf"
    )
    expected = optimize.least_squares(decay, np.ones(3), bounds=(0, [9, 1.1, 9]), ftol=1e-14)
    np.testing.assert_allclose(result.x, expected.x, rtol=1e-6)
    np.testing.assert_allclose(result.jac.toarray(), decay_jacobian(result.x))


@pytest.mark.parametrize("budget", [1, 5, 9, 20])
def test_a_robust_fit_keeps_to_its_budget(budget):
    result = era_lab.least_squares(decay, np.ones(3), loss="huber", max_evaluations=budget)
    assert (result.reason, result.nfev <= budget) == ("evaluations", True)
    np.testing.assert_array_equal(result.fun, decay(result.x))


def test_max_nfev_does_not_count_finite_differences():
    assert era_lab.least_squares(decay, np.ones(3), max_nfev=12).success
    result = era_lab.least_squares(decay, np.ones(3), max_nfev=2)
    assert (result.status, result.nfev) == (0, 2)
    np.testing.assert_array_equal(result.fun, decay(result.x))
    np.testing.assert_allclose(result.jac, decay_jacobian(result.x), atol=1e-8)


@pytest.mark.parametrize("given", [dict(diff_step=1e-3), dict(epsfcn=1e-6)])
def test_takes_the_steps_that_it_is_given(given):
    calls = []
    era_lab.least_squares(lambda b: calls.append(b) or decay(b), [2, 2, 2], **given)
    np.testing.assert_allclose(calls[1:4] - calls[0], 2e-3 * np.eye(3), atol=1e-12)


def test_a_start_of_zeros_does_not_end_on_the_saddle():
    fit = era_lab.least_squares(lambda b: b[0] * np.tanh(b[1] * T) + b[2] - np.tanh(T), [0, 0, 0])
    assert fit.success
    np.testing.assert_allclose(abs(fit.x), [1, 1, 0], atol=1e-6)
