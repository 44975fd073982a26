"""Methods that build a whole quadratic model in every epoch, and step to its minimum."""

import numpy as np

from era_lab.plugin import (
    Options,
    Run,
    Stop,
    Vector,
    add_scaled,
    combine,
    compiled,
    copy,
    fill,
    optimiser,
)
from era_lab_builtin.steps.curvature import safeguarded_step

DIFFERENCE_STEP = 2.0**-26  # the root of the rounding error, best for a forward difference
NEWTON_SHIFT = 1e-4  # the least shifts, as shares of the largest curvature
RIDGE = 1e-14  # the same for J'J, which need only outweigh its rounding
HELD_CURVATURE = 1e-200  # any positive one serves for a weight that a bound holds


@compiled
def measure_hessian(run: Run, w: Vector, probe: Vector) -> None:
    """Fill the model's matrix by forward differences from the model's gradient, which is at w."""
    task, hessian, g = run.task, run.model.matrix, run.model.gradient
    copy(probe, w)
    for i in range(w.size):
        if not run.active:
            return
        if task.holds(w, g, i):
            fill(hessian[i], 0.0)
            hessian[i, i] = HELD_CURVATURE
        else:
            h = DIFFERENCE_STEP * max(abs(w[i]), 1.0)
            probe[i] += h if task.upper[i] - w[i] >= min(h, w[i] - task.lower[i]) else -h
            run.gradient(probe, hessian[i])
            h = probe[i] - w[i]
            combine(hessian[i], 1.0 / h, hessian[i], -1.0 / h, g)
        probe[i] = w[i]
        for j in range(i):
            hessian[i, j] = hessian[j, i] = 0.5 * (hessian[i, j] + hessian[j, i])


@compiled
def search_newton_direction(
    run: Run, w: Vector, s: Vector, error: float, least_shift: float
) -> float:
    safeguarded_step(run.model, s, least_shift)
    error = run.line_search(w, run.model.gradient, s, error)
    if run.step_length == 0.0:  # the next epoch would be this one again
        run.end_stage(Stop.STALLED)
    return error


@optimiser("newton", steps=["line-search", "trust-region"], default_step="wolfe", model=True)
@compiled
def newton(run: Run, w: Vector, options: Options) -> None:
    """Newton's method, with the Hessian shifted wherever it is not positive definite.

    (G + shift I) s = -g. With a line search the shift is 0 if G is positive definite, and
    otherwise grows fourfold until the sum is; a trust region chooses its own.
    Source: Shepherd 1995, Eq. 3.8 and section 3.1.3.
    Departure: G is a finite difference of gradients, so n weights cost n more EFEs an epoch.
    """
    s = np.empty(w.size)
    error = run.gradient(w, run.model.gradient)
    while run.next_epoch():
        measure_hessian(run, w, s)
        if run.method.trust_region:
            run.trust_step(w, error)
            error = run.gradient(w, run.model.gradient)
        else:
            error = search_newton_direction(run, w, s, error, NEWTON_SHIFT)


@optimiser("gauss-newton", needs=["gauss-newton"], patience=30)
@compiled
def gauss_newton(run: Run, w: Vector, options: Options) -> None:
    """The plain Gauss-Newton method: full steps, even where they raise the error.

    J'J s = -J'r
    Source: Shepherd 1995, Eq. 3.47.
    Departure: a singular J'J, for which the method is undefined, gets the least ridge that lets
    it be factorised. With fewer residuals than weights, s is the shortest solution.
    """
    s = np.empty(w.size)
    run.gauss_newton(w)
    while run.next_epoch():
        safeguarded_step(run.model, s, RIDGE)
        add_scaled(w, 1.0, s)
        run.gauss_newton(w)


@optimiser(
    "damped-gauss-newton", needs=["gauss-newton"], steps=["line-search"], default_step="wolfe"
)
@compiled
def damped_gauss_newton(run: Run, w: Vector, options: Options) -> None:
    """The damped Gauss-Newton (Hartley) method: a line search along the Gauss-Newton step.

    dw = alpha s, where J'J s = -J'r
    Source: Shepherd 1995, Eq. 3.48. A singular J'J is treated as by gauss-newton.
    """
    s = np.empty(w.size)
    while run.next_epoch():
        search_newton_direction(run, w, s, run.gauss_newton(w), RIDGE)
