import os
import pickle

import nist
import numpy as np
import pytest
from scipy import optimize, signal, stats

import era_lab
from era_lab.optimize import curve_fit

X = np.linspace(0, 4, 30)
NOISE = np.random.default_rng(0).normal(0, 0.05, X.size)
Y = 3 * np.exp(-1.3 * X) + 0.5 + NOISE
SIGMA = 0.05 + 0.02 * X
COVARIANCE = 0.0025 * 0.5 ** abs(np.subtract.outer(*[np.arange(X.size)] * 2))
GAPPY = np.where(np.arange(X.size) % 9 == 4, np.nan, Y)


def decay(x, height, rate, floor):
    return height * np.exp(-rate * x) + floor


def decay_jacobian(x, height, rate, floor):
    return np.column_stack([np.exp(-rate * x), -height * x * np.exp(-rate * x), np.ones(x.size)])


def peak(x, height, place, width):
    return height * np.exp(-(((x - place) / width) ** 2))


@pytest.mark.skipif("ERA_LAB_DATA" not in os.environ, reason="ERA_LAB_DATA is not set")
@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("name", nist.MODELS)
def test_standard_errors_are_the_certified_ones(name, start):
    problem = nist.read(name)
    fit = curve_fit(problem.model, problem.x, problem.y, problem.starts[start])
    assert problem.digits(fit.popt) >= 6
    np.testing.assert_allclose(fit.stderr, problem.deviations, rtol=1e-5)


@pytest.mark.parametrize(
    "given",
    [
        {},
        dict(p0=[1, 1, 0], maxfev=5000, method="lm"),
        dict(sigma=SIGMA),
        dict(sigma=0.1, absolute_sigma=True),
        dict(sigma=COVARIANCE, jac=decay_jacobian),
        dict(bounds=(0, [10, 1.1, 2])),
        dict(p0=[3, 1, 1], loss="soft_l1", f_scale=0.05, method="trf"),
        dict(ydata=GAPPY, sigma=SIGMA, nan_policy="omit"),
        dict(xdata=list(X), ydata=Y.astype(np.float32)),
    ],
    ids=lambda given: ",".join(given),
)
def test_agrees_with_scipy(given):
    arguments = dict(f=decay, xdata=X, ydata=Y) | given
    expected = optimize.curve_fit(**arguments, ftol=1e-14, xtol=1e-14)
    popt, pcov = curve_fit(**arguments)
    np.testing.assert_allclose(popt, expected[0], rtol=1e-5)
    np.testing.assert_allclose(pcov, expected[1], rtol=1e-3)


def test_takes_several_inputs_and_gives_full_output():
    popt, _, info, _, status = curve_fit(
        lambda x, a, b: a * x[0] + b * x[1], (X, X**2), 2 * X - X**2 + NOISE, full_output=True
    )
    expected = np.linalg.lstsq(np.column_stack([X, X**2]), 2 * X - X**2 + NOISE)[0]
    np.testing.assert_allclose(popt, expected)
    assert status > 0 and info["fvec"].shape == X.shape


def test_masked_points_are_left_out():
    kept = ~np.isnan(GAPPY)
    fit, expected = (
        curve_fit(decay, X, np.ma.masked_invalid(GAPPY)),
        curve_fit(decay, X[kept], Y[kept]),
    )
    assert fit.dof == kept.sum() - 3
    np.testing.assert_allclose(fit.pcov, expected.pcov, rtol=1e-6)


def test_parameters_may_be_named_and_fixed():
    fit = curve_fit(decay, X, Y, {"rate": 2}, bounds={"height": (0, None)}, fixed={"floor": 0.5})
    popt, pcov = optimize.curve_fit(lambda x, a, b: decay(x, a, b, 0.5), X, Y)
    assert fit.params == pytest.approx({"height": popt[0], "rate": popt[1], "floor": 0.5})
    np.testing.assert_allclose(fit.stderr, [*np.sqrt(pcov.diagonal()), 0], rtol=1e-4)
    assert fit.dof == X.size - 2
    assert "fixed" in str(fit)


def test_bands_and_intervals_are_those_of_a_straight_line():
    y, at = 1 + 2 * X + NOISE, np.array([-1, 0.0, 2.5])
    fit, line = curve_fit(lambda x, a, b: a + b * x, X, y), stats.linregress(X, y)
    t, centred = stats.t.ppf(0.95, X.size - 2), X - X.mean()
    scatter = line.stderr * np.linalg.norm(centred)
    leverage = 1 / X.size + (at - X.mean()) ** 2 / (centred @ centred)
    for prediction in (False, True):
        reach = t * scatter * np.sqrt(leverage + prediction)
        expected = line.intercept + line.slope * at + np.outer([-1, 1], reach)
        np.testing.assert_allclose(fit.band(at, 0.9, prediction=prediction), expected, rtol=1e-7)
    assert fit.interval(0.9)[1][1] == pytest.approx(line.slope + t * line.stderr)
    assert fit.correlation[0, 1] == pytest.approx(-X.mean() / np.sqrt(np.mean(X**2)))


def test_a_prediction_band_needs_a_sigma_where_the_points_differed():
    fit = curve_fit(decay, X, Y, sigma=SIGMA, absolute_sigma=True)
    with pytest.raises(era_lab.InputError, match="sigma of the new ones"):
        fit.band(1.0, prediction=True)
    low, high = fit.band(1.0, prediction=True, sigma=100)
    assert high - low == pytest.approx(2 * 196, rel=1e-3)


def test_says_which_parameters_the_data_do_not_determine():
    with pytest.warns(optimize.OptimizeWarning, match="do not determine a, b:"):
        fit = curve_fit(lambda x, a, b, c: a * b * x + c, X, 1 + 2 * X + NOISE)
    line = stats.linregress(X, 1 + 2 * X + NOISE)
    assert fit.undetermined == ("a", "b")
    assert fit.stderr == pytest.approx([np.inf, np.inf, line.intercept_stderr])
    assert np.isfinite(fit.band(X)).all()
    assert "do not determine a, b" in fit.report()


def test_a_parameter_near_zero_is_determined():
    assert not curve_fit(lambda x, a, b: a + b * x, [-2, -1, 1, 2], [1, 0, 0, 1]).undetermined


def test_without_spare_points_the_errors_are_infinite():
    with pytest.warns(optimize.OptimizeWarning, match="no more points than parameters"):
        fit = curve_fit(lambda x, a, b: a + b * x, [0, 1], [1, 3])
    assert fit.popt == pytest.approx([1, 2]) and np.isinf(fit.pcov).all()


def test_bounds_without_a_start_search_globally():
    y = 2 * np.sin(7.3 * X + 1) + NOISE
    fit = curve_fit(lambda x, *p: p[0] * np.sin(p[1] * x + p[2]), X, y, bounds=(0, [9, 20, 6]))
    assert fit.popt == pytest.approx([2, 7.3, 1], abs=0.05)


def test_a_start_that_misses_the_peak_is_rescued_within_the_budget():
    x, y = X + 20, peak(X, 2, 1.5, 0.4) + NOISE
    with pytest.warns(optimize.OptimizeWarning, match="other starts"):
        fit = curve_fit(peak, x, y, [1, 5, 1], maxfev=5000)
    assert abs(fit.popt) == pytest.approx([2, 21.5, 0.4], abs=0.05)
    for limit in (dict(search=False), dict(maxfev=70)):
        with pytest.raises(RuntimeError, match="not found") as raised:
            curve_fit(peak, x, y, [1, -50, 1], **limit)
    assert raised.value.fit.result.nfev <= 70


def test_a_start_may_pick_the_lesser_of_two_peaks():
    x = np.linspace(0, 10, 200)
    y = peak(x, 1, 2, 0.3) + peak(x, 5, 7, 0.5)
    assert curve_fit(peak, x, y, [1, 2.1, 0.2]).popt == pytest.approx([1, 2, 0.3], abs=1e-4)


def test_a_fit_can_be_pickled():
    fit = curve_fit(lambda x, a, k, c: a * np.exp(-k * x) + c, X, Y)
    copy = pickle.loads(pickle.dumps(fit))
    assert (str(copy), copy.predict(1.5)) == (str(fit), fit.predict(1.5))


@pytest.mark.parametrize("absent", [np.ma.masked_invalid, np.asarray])
def test_a_filter_sees_the_inputs_of_absent_points(absent):
    def smoothed(u, gain, pole):
        return signal.lfilter([gain], [1, -pole], u)

    y = absent(np.where(np.isnan(GAPPY), np.nan, smoothed(NOISE, 2, 0.9)))
    policy = None if np.ma.isMaskedArray(y) else "omit"
    assert curve_fit(smoothed, NOISE, y, [1, 0.5], nan_policy=policy).popt == pytest.approx(
        [2, 0.9]
    )


@pytest.mark.parametrize("span", [10, 30, 100, 300, 3600])
def test_fits_a_line_on_unix_times(span):
    t, y = 1.7e9 + X * span / 4, 20 + X + NOISE
    fit, line = curve_fit(lambda t, a, b: a * t + b, t, y), stats.linregress(t - t[0], y)
    assert fit.popt[0] == pytest.approx(line.slope, abs=0.02 * line.stderr)


def test_takes_objects_and_a_series_of_indices():
    pandas = pytest.importorskip("pandas")
    expected = curve_fit(decay, X, Y).popt
    assert curve_fit(decay, X.astype(object), Y.astype(object)).popt == pytest.approx(expected)
    rows = pandas.Series(range(X.size))
    assert curve_fit(lambda i, *p: decay(X[i], *p), rows, Y, [1, 1, 1]).popt == pytest.approx(
        expected
    )


def test_a_series_of_integers_does_not_overflow():
    x = pytest.importorskip("pandas").Series(np.arange(30) * 10**9)
    fit = curve_fit(lambda x, a: a * x**2, x, 2e-20 * x.astype(float) ** 2, [1e-20])
    assert fit.popt * 1e20 == pytest.approx([2])


def test_a_search_passes_over_refused_values_but_hides_no_other_error():
    def search(error):
        def guarded(x, height, rate, floor):
            if rate < 0.1:
                raise error
            return decay(x, height, rate, floor)

        return curve_fit(guarded, X, Y, bounds=(0, [9, 3, 2]))

    assert search(ValueError("too slow")).popt == pytest.approx(curve_fit(decay, X, Y).popt)
    for error in (NameError("a slip"), era_lab.InputError("era-lab's own")):
        with pytest.raises(type(error)):
            search(error)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (dict(ydata=GAPPY), r"ydata\[4\] is nan"),
        (dict(xdata=GAPPY), r"xdata\[4\]"),
        (dict(ydata=Y[:-1]), r"must have shape \(29,\)"),
        (dict(xdata=[], ydata=[]), "no data"),
        (dict(sigma=X), "sigma is 0 at point 0"),
        (dict(sigma=[1, 2]), "sigma must be one number, 30"),
        (dict(sigma=-COVARIANCE), "positive definite"),
        (dict(fixed={"rat": 1}), "Did you mean 'rate'"),
        (dict(f=lambda x, *p: x), "Give p0"),
        (dict(bounds=(2, 1)), "No number lies between"),
        (dict(loss="hubber"), "Did you mean 'huber'"),
    ],
)
def test_bad_input_names_its_cause(given, message):
    with pytest.raises(era_lab.InputError, match=message):
        curve_fit(**dict(f=decay, xdata=X, ydata=Y) | given)


def test_a_series_reaches_the_function_as_a_series():
    pandas = pytest.importorskip("pandas")
    x = pandas.Series(X, index=range(5, 35), dtype="float32")
    fit = curve_fit(lambda s, a, b, c: decay(s.to_numpy(), a, b, c), x, GAPPY, nan_policy="omit")
    np.testing.assert_allclose(fit.popt, curve_fit(decay, X, GAPPY, nan_policy="omit")[0], 1e-6)


@pytest.mark.parametrize("given", [{}, dict(jac=decay_jacobian), dict(optimiser="bfgs")])
def test_earlier_fits_of_other_lengths_change_no_answer(given):
    def fit(count):
        x = np.linspace(0, 4, count)
        y = decay(x, 3, 1.3, 0.5) + np.resize(NOISE, count)
        return curve_fit(decay, x, y, [2, 1, 1], **given), optimize.curve_fit(decay, x, y)

    first, _ = fit(30)
    kept = first.result.jac.copy()
    for count in (4, 500, 40_000, 7):
        ours, expected = fit(count)
        np.testing.assert_allclose(ours.popt, expected[0], rtol=1e-5)
        np.testing.assert_allclose(ours.pcov, expected[1], rtol=1e-3)
    again, _ = fit(30)
    assert np.array_equal(again.pcov, first.pcov) and np.array_equal(first.result.jac, kept)
