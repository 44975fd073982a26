"""`era_lab.minimize`: SciPy's arguments on the way in, and its result on the way out."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from era_lab.errors import InputError
from era_lab.host.specs import as_table
from era_lab.optimize.arguments import Arguments, by_name, can_take, is_derivative
from era_lab.optimize.call import Call
from era_lab.optimize.hessian import Minimum
from era_lab.optimize.rounds import Rounds
from era_lab.optimize.solver import take_methods
from era_lab.optimize.stationarity import ScalarJudge

OPTIMISER = "bfgs:scaling=always"
OWN_ORDER = ("jac", "optimiser", "step", "strategy")
SCIPY_ORDER = (
    *("args", "method", "jac", "hess", "hessp", "bounds", "constraints", "tol", "callback"),
    "options",
)
SCIPY_METHODS = {"BFGS": "bfgs", "L-BFGS-B": "lbfgs", "CG": "cg"}
# These tune SciPy's line searches and let its methods end early, which makes no answer better.
NEEDLESS = ("ftol", "xrtol", "norm", "maxls", "c1", "c2", "hess_inv0", "iprint", "workers")
STATUSES = {"epochs": 1, "evaluations": 1, "time": 1, "stalled": 2, "diverged": 3, "cancelled": 99}
GOAL_MISSED = 4


def minimize(fun: Callable[..., Any], x0: ArrayLike, *in_order: Any, **more: Any) -> OptimizeResult:
    """Minimise `fun(x)`. This function also serves as `method=` in `scipy.optimize.minimize`.

    Args:
        fun: Takes a vector and returns one number.
        x0: The start.
        *in_order: `args`, `method`, `jac` and the rest in SciPy's order, or else `jac`,
            `optimiser`, `step` and `strategy`.
        **more: `jac` is a function for the gradient, True if `fun` returns (value, gradient), or
            None for finite differences. `optimiser` is any that needs no residuals, such as
            "lbfgs", and `step` its line search or trust region. `strategy` is a global one, such
            as "auto". `bounds` is a (low, high) pair for each parameter, or SciPy's `Bounds`. The
            others are `low`, `high`, `args`, `callback`, `tol`, `goal`, `max_epochs`,
            `max_evaluations`, `max_seconds`, `seed`, and SciPy's `method` and `options`.

    Returns:
        SciPy's result, with `reason` naming why the run ended. `success` means that the goal was
        reached or, without one, that the point is a minimum.
    """
    if in_order:
        more = by_name(in_order, _order(fun, in_order[0], more), more)
    _translate_scipy_options(more)
    methods = take_methods(more, OPTIMISER)
    with np.errstate(all="ignore"), Call(fun, x0, methods, more) as call:
        rounds = Rounds(ScalarJudge(call))
        rounds.run()
        here, units = rounds.here, call.objective.units
        optimality = float(np.linalg.norm(here.free / units))
        result = rounds.result(
            fun=float(here.value), jac=here.gradient / units, optimality=optimality
        )
    result.status = 0 if result.success else STATUSES.get(result.reason, GOAL_MISSED)
    return Minimum.of(result, call)


def _order(fun: Callable[..., Any], third: Any, more: Arguments) -> tuple[str, ...]:
    """A third argument is `jac` if it looks like one and cannot be meant for the function."""
    if not is_derivative(third) or "jac" in more:
        return SCIPY_ORDER
    is_needed = "args" not in more and not can_take(fun, ()) and can_take(fun, (third,))
    return SCIPY_ORDER if is_needed else OWN_ORDER


def _translate_scipy_options(more: Arguments) -> None:
    options = more.pop("options", None) or {}
    if not isinstance(options, Mapping):
        raise InputError(f"options must be a dictionary, not {options!r:.60}.")
    more.update(options)
    for name in more.keys() & NEEDLESS:
        del more[name]
    if (method := more.pop("method", None)) is not None:
        if str(method).upper() not in SCIPY_METHODS:
            raise InputError(
                f"method may be {', '.join(SCIPY_METHODS)}, but not {method!r:.60}. "
                "Name any other with optimiser= or strategy=."
            )
        more["optimiser"] = SCIPY_METHODS[str(method).upper()]
    if (memory := more.pop("maxcor", None)) is not None:
        more["optimiser"] = as_table(more.get("optimiser") or "lbfgs") | {"memory": memory}
