"""The Hessian by differences, and a result whose `hess_inv` is measured when asked for."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
from scipy.optimize import OptimizeResult

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.functions.differences import DOUBLE
from era_lab.errors import InputError
from era_lab.optimize.call import Call
from era_lab.optimize.thresholds import CLEAR, NEGLIGIBLE_FALL

MOST_PICKLED = 50  # parameters; a larger inverse would take long, and few want it


class InverseHessian(np.ndarray):
    """An array, as from SciPy's BFGS, with the methods of the operator from its L-BFGS-B."""

    def todense(self) -> Matrix:
        return np.asarray(self)

    def matvec(self, vector: Vector) -> Vector:
        return np.asarray(self @ vector)


class Minimum(OptimizeResult):  # type: ignore[misc]
    """A quasi-Newton method's own matrix is too rough for standard errors, its usual purpose."""

    @classmethod
    def of(cls, result: OptimizeResult, call: Call) -> Self:
        minimum = cls(result)
        minimum.__dict__["_call"] = call  # a result's own attributes are its items
        return minimum

    def __missing__(self, name: str) -> Any:
        if name != "hess_inv" or "_call" not in vars(self):
            raise KeyError(name)
        self[name] = _inverse_hessian(vars(self)["_call"], self.x, self.fun).view(InverseHessian)
        return self[name]

    def __reduce__(self) -> tuple[Any, ...]:
        """The function may not survive pickling, so what needs it is measured now."""
        fields = dict(self)
        if self.success and self.x.size <= MOST_PICKLED:
            with suppress(InputError):
                fields["hess_inv"] = self["hess_inv"]
        return OptimizeResult, (fields,)


def measure_hessian(call: Call, z: Vector) -> Matrix:
    """Take central differences of the gradient, by the parameters that are not fixed."""
    free = np.flatnonzero(call.lower < call.upper)
    steps = DOUBLE**0.25 * call.sizes(z)  # the best for a second difference
    if call.differences is not None:
        call.examine(z)
        steps = np.maximum(steps, call.differences.steps)
    hessian = np.empty((free.size, free.size))
    for row, i in enumerate(free):
        step = np.where(np.arange(z.size) == i, steps, 0.0)
        ahead, behind = call.inside(z + step), call.inside(z - step)
        change = call.examine(ahead)[1] - call.examine(behind)[1]
        hessian[row] = change[free] / (ahead[i] - behind[i])
    return (hessian + hessian.T) / 2


def _inverse_hessian(call: Call, x: Vector, value: float) -> Matrix:
    """A fixed parameter's row and column are zero."""
    with np.errstate(all="ignore"), call.resumed():
        units, free = call.objective.units, call.lower < call.upper
        if abs(call.height(x / units) - value) > NEGLIGIBLE_FALL * abs(value) + CLEAR * call.noise:
            raise InputError(
                "hess_inv cannot be measured: the function has changed since the call."
            )
        inverse = np.zeros((x.size, x.size))
        try:
            inverse[np.ix_(free, free)] = np.linalg.inv(measure_hessian(call, x / units))
        except np.linalg.LinAlgError:
            inverse[np.ix_(free, free)] = np.inf
        return inverse * np.outer(units, units)
