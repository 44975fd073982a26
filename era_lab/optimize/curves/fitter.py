"""A formula and its data, which can be fitted from any start under one budget."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.errors import EraLabError
from era_lab.optimize.arguments import Arguments
from era_lab.optimize.curves.observations import Observations
from era_lab.optimize.curves.parameters import Parameters
from era_lab.optimize.curves.result import CurveFit
from era_lab.optimize.objective import Checked
from era_lab.optimize.squares import solve

LEAST_CALLS = 20  # for each parameter; with fewer left, no other fit is begun
INSTANT = 1e-9  # seconds; a fit must be allowed some
# How a formula, or a solver inside it, refuses values that its author never meant it to meet.
REFUSALS = (ArithmeticError, AssertionError, IndexError, RuntimeError, ValueError)


class Fitter:
    is_guessing = False  # whether the starts are era-lab's, and no longer the user's
    first_squares: float | None = None  # their sum, at the user's start

    def __init__(
        self,
        f: Callable[..., Any],
        jac: Any,
        data: Observations,
        parameters: Parameters,
        absolute_sigma: bool,
        more: Arguments,
    ) -> None:
        self.f, self.jac, self.data, self.parameters = f, jac, data, parameters
        self.absolute_sigma, self.more = absolute_sigma, more
        self.nfev = 0  # counted as the budget counts them
        self._began = time.perf_counter()

    def residuals(self, p: Vector, out: Vector | None = None) -> Vector:
        data = self.data
        if self.is_guessing:
            return data.residuals(self._unless_refused(self.f, p, math.nan), out)
        r = data.residuals(self.f(data.x, *p.flat), out)  # an array itself unpacks slowly
        if self.first_squares is None:
            self.first_squares = r.dot(r)
        return r

    def _jacobian(self, p: Vector) -> Matrix:
        if not self.is_guessing:
            return self.data.jacobian(self.jac(self.data.x, *p), p.size)
        unknown = np.full((math.prod(self.data.shape), p.size), math.nan)
        return self.data.jacobian(self._unless_refused(self.jac, p, unknown), p.size)

    def _unless_refused(self, function: Callable[..., Any], p: Vector, otherwise: Any) -> Any:
        try:
            return function(self.data.x, *p)
        except (EraLabError, NotImplementedError, RecursionError):
            raise
        except REFUSALS:
            return otherwise

    def _left(self) -> dict[str, float]:
        """Return what is left of each budget that was set."""
        seconds = time.perf_counter() - self._began
        spent = {"max_evaluations": self.nfev, "max_nfev": self.nfev, "max_seconds": seconds}
        return {name: self.more[name] - spent[name] for name in spent if self.more.get(name)}

    def can_afford(self, calls: int) -> bool:
        """Tell whether so many calls of f would leave room for another fit."""
        left = self._left()
        needed = calls + LEAST_CALLS * self.parameters.start.size
        return left.pop("max_seconds", math.inf) > 0 and all(n >= needed for n in left.values())

    def fit(self, start: Vector, max_epochs: int | None = None) -> CurveFit:
        more = self.more
        if self.nfev:
            more = more | {name: max(left, INSTANT) for name, left in self._left().items()}
        if max_epochs is not None:
            more = more | {"max_epochs": min(max_epochs, more.get("max_epochs") or max_epochs)}
        jac = self._jacobian if callable(self.jac) else self.jac
        result, svd = solve(Checked(self.residuals), start, more | {"jac": jac})
        self.nfev += result["nfev"]
        return CurveFit.of(self.f, self.data, self.parameters, result, svd, self.absolute_sigma)

    def squares(self, p: Vector) -> float:
        """Return the sum of the squares, or infinity where it is undefined or unaffordable."""
        if not self.can_afford(1):
            return math.inf
        self.nfev += 1
        r = self.residuals(p)
        return min(math.inf, float(r.dot(r)))
