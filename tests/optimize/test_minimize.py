import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import optimize
from scipy.optimize import rosen, rosen_der

import era_lab

START = [-1.2, 1.0]


def ending(result):
    return result.success, result.reason


@pytest.mark.parametrize(
    ("fun", "jac"), [(rosen, rosen_der), (rosen, None), (lambda x: (rosen(x), rosen_der(x)), True)]
)
def test_finds_the_minimum_and_counts_its_calls(fun, jac):
    calls = []
    result = era_lab.minimize(lambda x: calls.append(x) or fun(x), START, jac)
    assert isinstance(result, optimize.OptimizeResult)
    assert ending(result) == (True, "stationary")
    assert (result.fun, result.nfev) == (rosen(result.x), len(calls))
    np.testing.assert_allclose(result.x, 1, atol=1e-5)
    np.testing.assert_allclose(result.jac, rosen_der(result.x), atol=1e-7)


@pytest.mark.parametrize("jac", [True, False])
@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e12, 0), (1e6, 1e8)])
def test_the_units_of_the_function_do_not_matter(unit, offset, jac):
    gradient = (lambda x: unit * rosen_der(x)) if jac else None
    result = era_lab.minimize(lambda x: unit * rosen(x) + offset, START, gradient)
    assert result.success, result.message
    np.testing.assert_allclose(result.x, 1, atol=1e-4)


def test_nan_is_never_a_success():
    result = era_lab.minimize(lambda x: np.nan, START)
    assert ending(result) == (False, "diverged")


def test_an_unbounded_function_is_no_success():
    assert not era_lab.minimize(lambda x: x[0], [1.0]).success


def test_a_first_trial_outside_the_domain_is_shortened():
    result = era_lab.minimize(lambda x: 10 * x - np.log(x), 1.0)
    assert result.success
    assert result.x == pytest.approx([0.1])


def test_a_kink_gives_the_best_point_and_a_reason():
    result = era_lab.minimize(
        lambda x: abs(x[0] - 1 / 3), [0], lambda x: np.where(x < 1 / 3, -1, 1), step="wolfe:q=0.001"
    )
    assert ending(result) == (True, "stationary")
    assert result.x == pytest.approx([1 / 3])


def test_a_wrong_gradient_is_no_success():
    assert ending(era_lab.minimize(rosen, START, lambda x: -rosen_der(x))) == (False, "stalled")


@pytest.mark.parametrize("jac", [rosen_der, None])
def test_takes_scipys_arguments_by_position(jac):
    def shifted(function):
        return function and (lambda x, shift: function(x - shift))

    box = [(None, 1.5), (None, None)]
    result = era_lab.minimize(
        shifted(rosen), START, (1,), "L-BFGS-B", shifted(jac), None, None, box
    )
    assert result.x == pytest.approx([1.5, 1.25])
    assert era_lab.minimize(lambda x, f: f(x), START, rosen).x == pytest.approx([1, 1], abs=1e-5)


def test_takes_the_usual_options_of_l_bfgs_b():
    options = dict(ftol=1e-9, gtol=1e-6, maxls=20, iprint=-1, maxfun=9000, eps=1e-8, disp=False)
    short, long = (
        era_lab.minimize(rosen, np.zeros(8), method="L-BFGS-B", options=options | {"maxcor": count})
        for count in (2, 20)
    )
    assert short.success and long.success and long.nfev < short.nfev


@pytest.mark.parametrize("jac", [rosen_der, None])
def test_hess_inv_is_the_inverse_hessian_and_survives_pickling(jac):
    result = era_lab.minimize(lambda x: 5 + rosen(x), START, jac)
    expected = np.linalg.inv(optimize.rosen_hess(result.x))
    for inverse in (pickle.loads(pickle.dumps(result)).hess_inv, result.hess_inv.todense()):
        np.testing.assert_allclose(inverse, expected, rtol=1e-3)


def test_hess_inv_is_not_taken_from_a_function_that_has_changed():
    scale = [1.0]
    result = era_lab.minimize(lambda x: scale[0] * (1 + rosen(x)), START)
    scale[0] = 2.0
    with pytest.raises(era_lab.InputError, match="has changed"):
        _ = result.hess_inv


@pytest.mark.parametrize("strategy", [None, "restarts"])
def test_time_runs_out_inside_a_finite_difference(strategy, monkeypatch):
    calls = []
    monkeypatch.setattr(time, "perf_counter", lambda: 0.05 * len(calls))
    result = era_lab.minimize(
        lambda x: calls.append(x) or rosen(x), np.zeros(40), strategy=strategy, max_seconds=0.5
    )
    assert ending(result) == (False, "time")
    assert result.nfev == len(calls) <= 13
    assert result.fun == rosen(result.x)


def test_an_unreachable_tolerance_is_no_success():
    result = era_lab.minimize(lambda x: rosen(x) + np.sin(x[0]), START, tol=1e-30)
    assert ending(result) == (False, "stalled")
    assert result.optimality > 1e-30


def test_each_budget_has_its_own_reason():
    by_epochs = era_lab.minimize(rosen, START, max_epochs=3)
    assert (*ending(by_epochs), by_epochs.nit) == (False, "epochs", 3)
    for budget in (1, 4, 14, 40):
        by_calls = era_lab.minimize(rosen, START, max_evaluations=budget)
        assert ending(by_calls) == (False, "evaluations")
        assert by_calls.nfev <= budget
        assert by_calls.fun == rosen(by_calls.x) <= rosen(START)
    by_time = era_lab.minimize(lambda x: time.sleep(0.01) or rosen(x), START, max_seconds=0.05)
    assert ending(by_time) == (False, "time")
    assert ending(era_lab.minimize(rosen, START, goal=1.0)) == (True, "goal")


def test_a_strategy_leaves_a_local_minimum_and_repeats_with_its_seed():
    def rastrigin(x):
        return np.sum(x * x + 10 - 10 * np.cos(2 * np.pi * x))

    assert era_lab.minimize(rastrigin, [2.98, 1.99]).fun > 1
    first, second = (
        era_lab.minimize(
            rastrigin, [2.98, 1.99], strategy="restarts", low=-2, high=2, max_epochs=1500
        )
        for _ in range(2)
    )
    assert first.success
    assert first.fun < 1e-10
    assert (first.nfev, *first.x) == (second.nfev, *second.x)


def test_the_function_may_change_its_argument_and_reuse_its_answer():
    buffer = np.empty(2)

    def gradient(x):
        buffer[:] = rosen_der(x)
        x[:] = 0
        return buffer

    start = np.array(START)
    np.testing.assert_allclose(era_lab.minimize(rosen, start, gradient).x, 1, atol=1e-5)
    assert list(start) == START


def test_calls_may_nest_and_run_in_threads():
    def inner(a):
        return era_lab.minimize(lambda x: (x[0] - a) ** 2 + (a - 2) ** 2, [0.0]).fun

    assert era_lab.minimize(lambda x: inner(x[0]), [0.0]).x == pytest.approx([2], abs=1e-4)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(inner, range(20))) == pytest.approx((np.arange(20) - 2) ** 2)


def test_the_functions_own_exception_comes_through():
    def fragile(x):
        if x[0] > 0:
            raise KeyError("mine") from OSError("its cause")
        return rosen(x)

    with pytest.raises(KeyError, match="mine") as raised:
        era_lab.minimize(fragile, START)
    assert isinstance(raised.value.__cause__, OSError)
    assert era_lab.minimize(rosen, START).success


def test_ctrl_c_comes_through_from_compiled_code():
    timer = threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT))

    def start_timer(_):
        if timer.ident is None:
            timer.start()

    with pytest.raises(KeyboardInterrupt):
        era_lab.minimize(rosen, np.zeros(1000), rosen_der, callback=start_timer)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (dict(x0=[1, np.nan]), "not finite at index 1"),
        (dict(x0=[[1, 2], [3, 4]]), "must be a vector"),
        (dict(x0=["a", "b"]), "real numbers"),
        (dict(fun=lambda x: x), "one number"),
        (dict(fun=lambda x: None), "real numbers"),
        (dict(jac=lambda x: [1, 2, 3]), "gradient must have shape"),
        (dict(optimiser="bgfs"), "Did you mean 'bfgs'"),
        (dict(optimiser="lm"), "Gauss-Newton"),
        (dict(max_epoch=3), "Did you mean 'max_epochs'"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(era_lab.InputError, match=message):
        era_lab.minimize(**dict(fun=rosen, x0=START) | arguments)


def test_serves_as_a_scipy_method():
    seen = []
    result = optimize.minimize(
        lambda x, shift: rosen(x - shift),
        START,
        args=(1.0,),
        method=era_lab.minimize,
        tol=1e-4,
        callback=seen.append,
        options={"step": "brent", "maxiter": 500},
    )
    assert result.success
    assert len(seen) == result.nit
    np.testing.assert_allclose(result.x, 2, atol=1e-3)


def test_a_callback_can_stop_the_run():
    def stop(intermediate_result):
        if intermediate_result.fun < 1:
            raise StopIteration

    result = optimize.minimize(rosen, START, method=era_lab.minimize, callback=stop)
    assert ending(result) == (False, "cancelled")
    assert 1e-3 < result.fun < 1


@pytest.mark.parametrize(
    "given",
    [
        dict(constraints={"type": "eq", "fun": sum}),
        dict(hess=optimize.rosen_hess),
    ],
)
def test_refuses_what_it_cannot_honour(given):
    with pytest.raises(era_lab.InputError, match=f"{next(iter(given))} cannot be honoured"):
        optimize.minimize(rosen, START, method=era_lab.minimize, **given)


def test_a_plateau_is_no_success():
    result = era_lab.minimize(lambda x: np.tanh(x[0]) ** 2, [75.0])
    assert ending(result) == (False, "stalled")
    assert "flat" in result.message


def test_the_floor_of_a_narrow_valley_is_no_success():
    years = np.arange(1990.0, 2020.0)
    y = np.sin(years / 9)
    result = era_lab.minimize(lambda b: np.sum((np.polyval(b, years) - y) ** 2), np.zeros(3))
    assert result.success <= (result.fun < 1.001 * np.polyfit(years - 2000, y, 2, full=True)[1][0])


def test_a_strategy_whose_options_need_no_optimiser_still_runs():
    result = era_lab.minimize(rosen, START, strategy="msf:refine=false")
    assert result.fun < 1e-8


@pytest.mark.parametrize("exact", [True, False], ids=["gradient", "differences"])
@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("unit", [1e7, 1e11, 1e-9])
def test_the_units_of_a_parameter_do_not_matter(unit, start, exact):
    result = era_lab.minimize(
        lambda x: (x[0] - 1) ** 2 + (x[1] / unit - 5) ** 2,
        [0, start * unit],
        (lambda x: [2 * (x[0] - 1), 2 * (x[1] / unit - 5) / unit]) if exact else None,
    )
    assert result.success, result.message
    np.testing.assert_allclose(result.x, [1, 5 * unit], rtol=1e-5)


@pytest.mark.parametrize("optimiser", ["bfgs", "lbfgs"])
@pytest.mark.parametrize("exact", [True, False], ids=["gradient", "differences"])
def test_coupled_parameters_may_have_any_units(optimiser, exact):
    for seed in range(8):
        *units, height = 10 ** np.random.default_rng(seed).uniform(-9, 9, 4)
        result = era_lab.minimize(
            lambda x, u, h: h * rosen(x / u),
            np.multiply([0.3, 0.5, -0.4], units) * (seed % 2),
            (lambda x, u, h: h * rosen_der(x / u) / u) if exact else None,
            optimiser,
            args=(np.array(units), height),
        )
        assert result.success, result.message
        np.testing.assert_allclose(result.x, units, rtol=1e-3)


@pytest.mark.parametrize("jac", [rosen_der, None])
@pytest.mark.parametrize("offset", 10.0 ** np.arange(4, 22, 2))
def test_a_fall_that_is_lost_in_rounding_is_no_success(offset, jac):
    result = era_lab.minimize(lambda x: offset + rosen(x), START, jac)
    if offset != 1e10:  # where a given gradient still locates the minimum, and differences do not
        assert result.reason == ("stationary" if offset <= 1e8 else "stalled")
    if result.success:
        np.testing.assert_allclose(result.x, 1, atol=1e-3)


@pytest.mark.parametrize("jac", [rosen_der, None])
def test_a_start_at_the_minimum_is_a_success(jac):
    for start in ([1, 1], era_lab.minimize(rosen, START).x):
        assert era_lab.minimize(rosen, start, jac).success


def test_a_missed_goal_is_no_success():
    result = era_lab.minimize(lambda x: 7 + x @ x, START, strategy="restarts:starts=3", goal=1e-2)
    assert (*ending(result), result.status) == (False, "stationary", 4)
    assert "goal of 0.01 was missed" in result.message


def test_every_spelling_of_a_method_runs_the_same():
    spellings = [None, "bfgs", "BFGS", {"name": "bfgs"}, "bfgs:reset=false"]
    results = [era_lab.minimize(rosen, np.zeros(6), optimiser=name) for name in spellings]
    results.append(era_lab.minimize(rosen, np.zeros(6)))
    assert len({(result.nfev, *result.x) for result in results}) == 1
    assert era_lab.minimize(rosen, np.zeros(6), None, "bfgs:scaling=never").nfev != results[0].nfev


def test_statuses_are_scipys():
    assert era_lab.minimize(rosen, START).status == 0
    assert era_lab.minimize(rosen, START, goal=1).status == 0
    assert era_lab.minimize(rosen, START, maxiter=2).status == 1
    assert era_lab.minimize(rosen, START, lambda x: -rosen_der(x)).status == 2
    assert era_lab.minimize(lambda x: np.nan, START).status == 3


def test_gtol_wins_over_tol():
    result = optimize.minimize(
        rosen, START, jac=rosen_der, method=era_lab.minimize, tol=1.0, options={"gtol": 1e-9}
    )
    assert result.optimality <= 1e-9


def test_a_list_of_args_is_passed_whole_unless_it_cannot_be():
    whole = era_lab.minimize(lambda x, centre: np.sum((x - centre) ** 2), START, args=[2, 3])
    spread = era_lab.minimize(lambda x, a, b: np.sum((x - [a, b]) ** 2), START, args=[2, 3])
    np.testing.assert_allclose([whole.x, spread.x], [[2, 3], [2, 3]], atol=1e-6)


def test_a_callback_is_told_the_value_and_the_epoch():
    seen = []
    result = era_lab.minimize(
        rosen, START, callback=lambda intermediate_result: seen.append(intermediate_result)
    )
    assert [state.nit for state in seen] == list(range(1, result.nit + 1))
    assert all(state.fun == rosen(state.x) for state in seen)


def test_takes_scipys_method_and_options():
    own = era_lab.minimize(rosen, START, optimiser="lbfgs", max_epochs=5)
    scipys = era_lab.minimize(rosen, START, method="L-BFGS-B", options={"maxiter": 5})
    assert (scipys.nit, scipys.x.tolist()) == (5, own.x.tolist())
    with pytest.raises(era_lab.InputError, match="optimiser="):
        era_lab.minimize(rosen, START, method="SLSQP")


def test_converges_in_single_precision():
    t = np.linspace(0, 5, 400, dtype=np.float32)

    def squares(b):
        a, k, c = b.astype(np.float32)
        return np.sum((a * np.exp(-k * t) + c - (3 * np.exp(-0.7 * t) + 0.5)) ** 2)

    for fun, start, answer in (
        (squares, [1, 1, 1], [3, 0.7, 0.5]),
        (lambda x: np.float32(rosen(x)), START, [1, 1]),
    ):
        result = era_lab.minimize(fun, start)
        assert result.success and result.x == pytest.approx(answer, rel=1e-4)


def test_a_slope_that_wide_differences_cancel_is_no_success():
    result = era_lab.minimize(lambda x: np.float32(1e4 + rosen(x)), START)
    assert not result.success or rosen(result.x) < 100 * np.spacing(np.float32(1e4))


@pytest.mark.parametrize(
    ("fun", "x0", "more", "least"),
    [
        (lambda x: np.cos(x[0]), [0], {}, -1),
        (lambda x: np.cos(x[0]), [0], {"jac": lambda x: -np.sin(x), "bounds": [(0, 4)]}, -1),
        (lambda x: x[0] ** 2 + (x[1] ** 2 - 1) ** 2, [1, 0], {}, 0),
        (lambda x: (x[0] * x[1] + 1) ** 2, [0, 0], {}, 0),
        (lambda x: (x[0] + x[1] - 2) ** 2 + ((x[0] - x[1]) ** 2 - 1) ** 2, [0, 0], {}, 0),
    ],
)
def test_a_start_on_a_ridge_does_not_end_on_the_saddle(fun, x0, more, least):
    result = era_lab.minimize(fun, x0, **more)
    assert result.success
    assert result.fun == pytest.approx(least, abs=1e-9)
