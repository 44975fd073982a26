"""`curve_fit` itself: a local fit, and a wider search where that is called for."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from scipy.optimize import OptimizeResult, OptimizeWarning

from era_lab.errors import EraLabError, InputError
from era_lab.optimize.curves.fitter import Fitter
from era_lab.optimize.curves.observations import Observations, as_inputs, needs_integers
from era_lab.optimize.curves.parameters import read_parameters
from era_lab.optimize.curves.result import CurveFit
from era_lab.optimize.curves.search import best_of_many, has_gone_astray, rescued

STEERING = ("strategy", "goal", "callback")  # with these, the caller is in charge of the search


class FitError(EraLabError, RuntimeError):
    """No minimum was found. `fit` holds the best point that was."""

    fit: CurveFit


def curve_fit(
    f: Callable[..., Any],
    xdata: Any,
    ydata: ArrayLike,
    p0: ArrayLike | Mapping[str, float] | None = None,
    sigma: ArrayLike | None = None,
    absolute_sigma: bool = False,
    check_finite: bool | None = None,
    bounds: Any = None,
    method: str | None = None,
    jac: Callable[..., Any] | str | None = None,
    *,
    full_output: bool = False,
    nan_policy: str | None = None,
    fixed: Mapping[str, float] | None = None,
    search: bool | None = None,
    **more: Any,
) -> Any:
    """Fit `f(xdata, *parameters)` to `ydata`, with the arguments of SciPy's `curve_fit`.

    Args:
        f: The model. Its arguments after the first name the parameters.
        xdata: What f takes first.
        ydata: The observations. Masked ones are left out.
        p0: The start, in order or by name. With bounds and no start, the search is global.
        sigma: The observations' standard deviations, or their covariance matrix.
        absolute_sigma: Whether sigma is in the units of ydata, and not only relative.
        check_finite: False lets xdata hold NaN and infinity.
        bounds: (lower, upper), SciPy's `Bounds`, or (low, high) pairs by name.
        method: SciPy's names are accepted, and all mean the same.
        jac: `jac(xdata, *parameters)` gives f's derivatives, a row for each point.
        full_output: Whether to return SciPy's five values.
        nan_policy: "omit" leaves out the points that hold a NaN.
        fixed: Values, by name, for the parameters that are not to be fitted.
        search: Whether to fit from many starts. By default that is done with bounds and no
            start, and where the fit from the start has plainly failed.
        **more: Arguments of `least_squares`, such as `loss`, `seed` or `max_evaluations`.

    Returns:
        A `CurveFit`, which unpacks as `popt, pcov`.

    Raises:
        FitError: No minimum was found. Like SciPy's, it is a `RuntimeError`.
    """
    if not callable(f):
        raise InputError(f"The first argument must be a function, not {f!r:.60}.")
    if "args" in more:
        raise InputError("curve_fit takes no args. Bind them to f with functools.partial.")
    parameters = read_parameters(f, p0, bounds, fixed)
    keeps_series = needs_integers(f, xdata, parameters.start)
    if np.ndim(ydata) == 0:  # as in SciPy, it is then the aim for all of f's values
        ydata = np.full(np.shape(f(as_inputs(xdata, keeps_series), *parameters.start)), ydata)
    checks_x = check_finite is not False or bool(nan_policy)
    data = Observations(xdata, ydata, sigma, nan_policy, checks_x, keeps_series)
    if maxfev := more.pop("maxfev", None):  # SciPy counts finite differences only in MINPACK
        is_minpack = method == "lm" or (method is None and not parameters.have_bounds)
        more["max_evaluations" if is_minpack else "max_nfev"] = maxfev
    if bounds is not None or fixed:
        more["bounds"] = parameters.lower, parameters.upper
    if method is not None:
        more["method"] = method
    fitter, seed = Fitter(f, jac, data, parameters, absolute_sigma, more), more.get("seed", 0)
    fit = fitter.fit(parameters.start)
    if search is None and not more.keys().isdisjoint(STEERING):
        search = False
    if search or (search is None and p0 is None and parameters.have_bounds):
        fit = best_of_many(fitter, fit, seed, is_global=True)
    elif search is None and has_gone_astray(fitter, fit):
        fit = rescued(fitter, fit, seed)
    fit.result.nfev = fitter.nfev
    if not fit.result["success"]:
        error = FitError(f"Optimal parameters not found. {fit.result.message}")
        error.fit = fit
        raise error
    for notice in filter(None, (fit.note, fit.doubt)):
        warnings.warn(notice, OptimizeWarning, stacklevel=2)
    if full_output:
        return (*fit, _details(fit.result), fit.result.message, fit.result.status)
    return fit


def _details(result: OptimizeResult) -> dict[str, Any]:
    """Return MINPACK's account of a fit, which holds the pivoted QR factors of its Jacobian."""
    q, r, order = linalg.qr(result.jac, mode="economic", pivoting=True)
    factor = np.zeros(result.jac.shape)
    factor[: len(r)] = r
    return dict(nfev=result.nfev, fvec=result.fun, fjac=factor.T, ipvt=order, qtf=result.fun @ q)
