"""`era_lab.least_squares`: SciPy's arguments on the way in, and its result on the way out."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import OptimizeResult

from era_lab.core.options import validate
from era_lab.errors import InputError
from era_lab.optimize.arguments import Arguments, by_name, read_positive
from era_lab.optimize.call import Call
from era_lab.optimize.decomposition import Decomposition
from era_lab.optimize.judge import BY_FALL
from era_lab.optimize.linearised import FitTolerances, Linearised, SquaresJudge
from era_lab.optimize.losses import read_loss
from era_lab.optimize.rounds import Rounds
from era_lab.optimize.solver import take_methods
from era_lab.optimize.thresholds import PRECISION

OPTIMISER = "nl2sol"
STEP = f"scaled-trust:precision={PRECISION},correct=true"
OWN_ORDER = ("jac", "optimiser", "strategy")
SCIPY_ORDER = (
    *("jac", "bounds", "method", "ftol", "xtol", "gtol", "x_scale", "loss", "f_scale", "diff_step"),
    *("tr_solver", "tr_options", "jac_sparsity", "max_nfev", "verbose", "args", "kwargs"),
    *("callback", "workers"),
)
SCIPY_METHODS = (None, "trf", "dogbox", "lm")
# These tell SciPy how to go about its work, which changes no answer.
NEEDLESS = ("jac_sparsity", "tr_solver", "tr_options", "workers", "factor", "diag")
FAILURES = {"epochs": 0, "evaluations": 0, "time": 0, "cancelled": -2}  # any other is -1
DEFAULT_TOLERANCES = FitTolerances()


def least_squares(
    residuals: Callable[..., Any] | None = None, x0: ArrayLike = (), *in_order: Any, **more: Any
) -> OptimizeResult:
    """Minimise `cost`, half the sum of the squares of `residuals(x)`.

    Args:
        residuals: Takes a vector and returns the residuals. Masked ones are left out.
        x0: The start.
        *in_order: `jac`, `bounds` and the rest in SciPy's order, or else `jac`, `optimiser` and
            `strategy`.
        **more: The arguments of `minimize`, and SciPy's `loss`, `f_scale`, `gtol`, `xtol`, `ftol`,
            `x_scale`, `diff_step`, `max_nfev` and `kwargs`. Here `jac` returns a row for each
            residual, `bounds` is (lower, upper) or SciPy's `Bounds`, and `optimiser` may be any.

    Returns:
        As in `minimize`, but `fun` holds the residuals, `jac` the Jacobian and `grad` the
        gradient, and `status` is positive for a success.
    """
    if in_order:
        names_optimiser = len(in_order) > 1 and isinstance(in_order[1], str | dict)
        more = by_name(in_order, OWN_ORDER if names_optimiser else SCIPY_ORDER, more)
    function = more.pop("fun", residuals)
    return solve(function, x0, more)[0]


def solve(
    function: Any, x0: ArrayLike, more: Arguments
) -> tuple[OptimizeResult, Decomposition | None]:
    """Return the result, and the decomposition of its `jac` if the last test made just that."""
    if (method := more.pop("method", None)) not in SCIPY_METHODS:
        raise InputError(f"There is no method {method!r:.60}. Name an optimiser with optimiser=.")
    for name in more.keys() & NEEDLESS:
        del more[name]
    methods, tolerances = take_methods(more, OPTIMISER, STEP), _take_tolerances(more)
    loss = read_loss(more.pop("loss", "linear"), more.pop("f_scale", 1.0))
    x_scale, units = more.pop("x_scale", None), None
    if not (x_scale is None or (isinstance(x_scale, str) and x_scale == "jac")):
        units = read_positive(x_scale, np.size(x0), "x_scale")
    with np.errstate(all="ignore"), Call(function, x0, methods, more, True, loss) as call:
        judge = SquaresJudge(call, tolerances, units)
        rounds = Rounds(judge)
        rounds.run()
        fit, note = rounds.here, ""
        if fit.rank < fit.free_count:
            note = (
                f" The Jacobian has rank {fit.rank} here, so the residuals do not determine all "
                f"{fit.free_count} parameters."
            )
        result = rounds.result(note, jac_accuracy=judge.accuracy, **_fields(call, fit))
    if result["success"]:
        result.status = rounds.evidence.status if rounds.evidence else BY_FALL
    else:
        result.status = FAILURES.get(result.reason, -1)
    is_whole = fit.rank == fit.z.size and loss is None and not call.objective.is_scaled
    return result, fit.svd if is_whole else None


def _take_tolerances(more: Arguments) -> FitTolerances:
    """`tol` is the cosine's, and turns off the others unless they are given too."""
    given: Arguments = {name: more.pop(name) for name in ("gtol", "xtol", "ftol") if name in more}
    if more.get("tol") is not None:
        given = {"gtol": more["tol"], "xtol": None, "ftol": None} | given
    if not given:
        return DEFAULT_TOLERANCES
    if list(given.values()) == [None] * len(FitTolerances.model_fields):
        raise InputError("With gtol, xtol and ftol all None, no point could count as a minimum.")
    return validate(FitTolerances, given, "The call")


def _fields(call: Call, fit: Linearised) -> dict[str, Any]:
    """As in SciPy, a robust loss leaves `fun` plain, and makes `jac` fit the cost's curvature."""
    objective, loss = call.objective, call.objective.loss
    fields = objective.cost_and_residuals(fit.residuals, fit.plain)
    jacobian, gradient = fit.rows.T, fit.gradient
    if objective.is_scaled:
        jacobian, gradient = jacobian / objective.units, gradient / objective.units
    if loss is not None:
        plain = fit.plain
        if fit.plain_jacobian is None:
            jacobian = np.nan_to_num(jacobian / loss.slopes(plain)[:, None], posinf=0.0, neginf=0.0)
        else:
            jacobian = fit.plain_jacobian
        gradient = loss.pulls(plain) @ jacobian
        jacobian = jacobian * loss.curvature_weights(plain)[:, None]
    return fields | dict(
        jac=sparse.csr_array(jacobian) if objective.is_sparse else jacobian,
        grad=gradient,
        optimality=float(abs(gradient[fit.free]).max(initial=0.0)),
        cosine=fit.cosine,
    )
