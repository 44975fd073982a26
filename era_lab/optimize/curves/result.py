"""What `curve_fit` returns: SciPy's pair, which also knows its uncertainties."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import cloudpickle
import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.optimize import OptimizeResult

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.functions.answers import as_numbers
from era_lab.core.functions.tasks import LeastSquares
from era_lab.errors import InputError
from era_lab.optimize.curves.covariance import CovarianceRoot, full_rank_spread, spread_of
from era_lab.optimize.curves.observations import Observations, as_inputs
from era_lab.optimize.curves.parameters import Parameters, parameter_names
from era_lab.optimize.decomposition import Decomposition

SHOWN_CORRELATION = 0.5  # the weakest that a report lists
SHOWN_PAIRS = 10
BOUND_NOTES = {-1: " (at its lower bound)", 0: "", 1: " (at its upper bound)"}


class CurveFit(tuple[Vector, Matrix]):
    """Unpacks as `popt, pcov`, and prints as a report.

    Attributes:
        result: The result of `least_squares`, whose residuals are divided by any sigma.
        dof: The points, less the parameters that they determine.
        undetermined: The names of the parameters that the data do not determine.
    """

    result: OptimizeResult
    dof: int
    undetermined: tuple[str, ...]
    note = ""
    _f: Callable[..., Any]
    _data: Observations
    _parameters: Parameters
    _spread: CovarianceRoot
    _deviation: float  # the factor between sigma and the points' scatter
    _is_absolute: bool

    @classmethod
    def of(
        cls,
        f: Callable[..., Any],
        data: Observations,
        parameters: Parameters,
        result: OptimizeResult,
        svd: Decomposition | None,
        absolute_sigma: bool,
    ) -> Self:
        popt, is_free = result["x"], parameters.lower < parameters.upper
        if svd is None:
            jacobian = np.where(np.isfinite(result.jac), result.jac, 0.0)
            spread = spread_of(jacobian, is_free, result.jac_accuracy)
        else:
            spread = full_rank_spread(svd)
        dof = data.y.size - spread.rank
        if absolute_sigma:
            deviation = 1.0
        else:
            deviation = math.sqrt(2 * result["cost"] / dof) if dof else math.inf
        covariance = spread.covariance()
        if deviation == math.inf:
            covariance[np.outer(is_free, is_free)] = math.inf
        elif deviation:
            covariance *= deviation**2
        else:  # a perfect fit still says nothing of an undetermined parameter
            covariance[np.isfinite(covariance)] = 0.0
        fit = cls((popt, covariance))
        fit.result, fit.dof, fit.undetermined = result, dof, ()
        fit._f, fit._data, fit._parameters, fit._spread = f, data, parameters, spread
        fit._deviation, fit._is_absolute = deviation, absolute_sigma
        scatter = deviation if deviation < math.inf else 0.0
        are = spread.are_undetermined(scatter, popt, parameters.start)
        if np.count_nonzero(are):
            fit.undetermined = tuple(np.array(fit.names)[are].tolist())
        return fit

    @property
    def popt(self) -> Vector:
        """The fitted parameters."""
        return self[0]

    @property
    def pcov(self) -> Matrix:
        """Their covariance matrix."""
        return self[1]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Their names, from the formula's signature."""
        return parameter_names(self._f, self.popt.size)

    @property
    def params(self) -> dict[str, float]:
        """The parameters by name."""
        return dict(zip(self.names, self.popt.tolist(), strict=True))

    @property
    def stderr(self) -> Vector:
        """The parameters' standard errors: 0 for a fixed one."""
        return np.sqrt(self.pcov.diagonal())

    @property
    def correlation(self) -> Matrix:
        """NaN for a parameter that is fixed, or whose variance is infinite."""
        covariance = self._spread.covariance()
        with np.errstate(invalid="ignore"):
            errors = np.sqrt(covariance.diagonal())
            return np.asarray(covariance / np.outer(errors, errors))

    @property
    def chi_square(self) -> float:
        """The sum of the squared residuals, each divided by any sigma."""
        return float(self.result.fun @ self.result.fun)

    def predict(self, x: Any) -> Any:
        """Return the fitted curve at x."""
        return self._f(as_inputs(x, self._data.keeps_series), *self.popt)

    def interval(self, level: float = 0.95) -> tuple[Vector, Vector]:
        """Return the lower and upper ends of each parameter's confidence interval."""
        reach = self._quantile(level) * self.stderr
        lower, upper = self._parameters.lower, self._parameters.upper
        return np.maximum(self.popt - reach, lower), np.minimum(self.popt + reach, upper)

    def band(
        self,
        x: Any,
        level: float = 0.95,
        *,
        prediction: bool = False,
        sigma: ArrayLike | None = None,
    ) -> tuple[Any, Any]:
        """Return the lower and upper edges, at each x, of the curve's confidence band.

        With `prediction`, the band is for a new observation. If the points of the fit had
        different sigmas, it needs the `sigma` of the new ones.
        """
        x, quantile = as_inputs(x, self._data.keeps_series), self._quantile(level)
        curve = self._f(x, *self.popt)
        curve = as_numbers(curve, np.shape(curve), "model's values")
        sizes = np.where(self.popt == 0, 1.0, abs(self.popt))
        model = LeastSquares(
            lambda p: np.nan_to_num(np.ravel(self._f(x, *p))),
            size=self.popt.size,
            count=curve.size,
            low=self.popt - sizes,
            high=self.popt + sizes,
            bounds=self._parameters[1:],
        )
        errors = self._spread.of(model.jacobian(self.popt)).reshape(curve.shape)
        if prediction:
            errors = np.hypot(errors, self._new_sigma(sigma))
        is_unknown = np.isinf(errors) | (self._deviation == math.inf)
        reach = np.full(curve.shape, math.inf)
        reach[~is_unknown] = quantile * self._deviation * errors[~is_unknown]
        return curve - reach, curve + reach

    def _new_sigma(self, given: ArrayLike | None) -> Any:
        data = self._data
        if given is not None:
            return given
        if data.factor is None and (data.sigma is None or not np.ptp(data.sigma)):
            return 1.0 if data.sigma is None else data.sigma[0]
        raise InputError("The points had different sigmas, so give the sigma of the new ones.")

    def _quantile(self, level: float) -> float:
        """Student's t allows for a scatter that was estimated from the residuals."""
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, as in 0.95, not {level!r}.")
        if self._is_absolute or not self.dof:
            return float(special.ndtri((1 + level) / 2))
        return float(special.stdtrit(self.dof, (1 + level) / 2))

    @property
    def doubt(self) -> str:
        """Why some standard errors say nothing, or an empty string."""
        if self.undetermined:
            return (
                f"The data do not determine {', '.join(self.undetermined)}: very different values "
                "fit about as well. Fix a parameter, simplify the model or add data."
            )
        if self._deviation == math.inf:
            return "There are no more points than parameters, so the errors cannot be estimated."
        return ""

    def report(self) -> str:
        """Return the parameters, their errors and their strong correlations as a table."""
        count, width = self._data.y.size, max(map(len, ("parameter", *self.names)))
        lines = [f"{'parameter':{width}}  {'value':>14}  {'standard error':>14}  95% interval"]
        for i, (name, low, high) in enumerate(zip(self.names, *self.interval(), strict=True)):
            line = f"{name:{width}}  {self.popt[i]:14.7g}"
            if self._parameters.lower[i] == self._parameters.upper[i]:
                lines.append(f"{line}  {'fixed':>14}")
                continue
            side = BOUND_NOTES[self.result.active_mask[i]]
            lines.append(f"{line}  {self.stderr[i]:14.4g}  {low:.7g} to {high:.7g}{side}")
        lines += ["", f"{count} points, {self.dof} degrees of freedom"]
        name = "sum of squares" if self._data.sigma is self._data.factor is None else "chi-square"
        each = f", or {self.chi_square / self.dof:.4g} for each degree" if self.dof else ""
        lines.append(f"{name} {self.chi_square:.6g}{each}")
        strengths = np.triu(np.nan_to_num(abs(self.correlation)), 1)
        for place in np.argsort(-strengths, axis=None)[:SHOWN_PAIRS]:
            i, j = divmod(int(place), len(strengths))
            if strengths[i, j] >= SHOWN_CORRELATION:
                pair = f"{self.names[i]} and {self.names[j]}"
                lines.append(f"correlation of {pair}: {self.correlation[i, j]:.4f}")
        failure = "" if self.result.success else self.result.message
        return "\n".join([*lines, *filter(None, (self.note, failure, self.doubt))])

    def __getstate__(self) -> dict[str, Any]:
        """A formula is often a lambda or a local function, which plain pickling refuses."""
        return vars(self) | {"_f": cloudpickle.dumps(self._f)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _f=cloudpickle.loads(state["_f"]))

    def __str__(self) -> str:
        return self.report()
