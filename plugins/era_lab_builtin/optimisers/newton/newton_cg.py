"""Newton's method without a matrix: conjugate gradients need only products with the curvature."""

import math
from typing import Literal

import numpy as np

from era_lab.plugin import (
    Options,
    Run,
    Vector,
    add_scaled,
    combine,
    compiled,
    dot,
    fill,
    norm,
    optimiser,
    option,
    scale,
)
from era_lab_builtin.optimisers.newton.newton_steps import DIFFERENCE_STEP

# Martens 2010, section 4.
POOR_RATIO = 0.25
GOOD_RATIO = 0.75
DAMPING_FACTOR = 1.5
WARM_START = 0.95  # the share of the last solution from which the next begins
LEAST_WINDOW = 10  # iterations over which the model's progress is judged,
WINDOW_SHARE = 0.1  # or this share of all so far
SOLVED = 1e-10  # a residual this small, beside the gradient, leaves nothing to gain


class NewtonCg(Options):
    curvature: Literal["gauss-newton", "hessian"] = option(
        "gauss-newton", "A task without products with its Jacobian always gets the Hessian."
    )
    damping: float = option(0.01, "The first damping.", above=0)
    iterations: int = option(50, "Conjugate-gradient iterations in an epoch, at most.", at_least=1)
    tolerance: float = option(
        5e-4, "They end once each adds a smaller share to the model's fall.", at_least=0
    )


@compiled
def curvature_times(run: Run, w: Vector, g: Vector, v: Vector, room: Vector, out: Vector) -> None:
    """out = H v. `room` holds J v, or else is empty, and H comes from a difference of gradients."""
    task = run.task
    if room.size > 0:
        run.jacobian_times(v, room)
        run.jacobian_transposed_times(room, out)
        combine(out, task.scale, out, run.decay, v)
        for i in range(run.decays.size):
            out[i] += run.decays[i] * v[i]
    else:
        h, nearby = DIFFERENCE_STEP * (1.0 + norm(w)) / norm(v), np.empty(w.size)
        combine(nearby, 1.0, w, h, v)
        run.gradient(nearby, out)
        combine(out, 1.0 / h, out, -1.0 / h, g)
    if task.bounded:
        for i in range(w.size):
            if task.holds(w, g, i):
                out[i] = 0.0


@compiled
def solve(
    run: Run, w: Vector, g: Vector, s: Vector, damping: float, room: Vector, options: NewtonCg
) -> float:
    """Improve s towards the minimum of Q = g's + s'(H + damping I)s / 2, and return Q."""
    r, p, Hp = g.copy(), np.zeros(w.size), np.empty(w.size)  # r is the gradient of Q
    if norm(s) > 0.0:
        curvature_times(run, w, g, s, room, Hp)
        add_scaled(Hp, damping, s)
        if dot(g, s) < -0.5 * abs(dot(s, Hp)):
            add_scaled(r, 1.0, Hp)
        else:  # the last solution is a worse start than none
            fill(s, 0.0)
    values = [0.5 * (dot(g, s) + dot(r, s))]
    square, last_square = dot(r, r), math.inf
    while len(values) <= options.iterations and square > SOLVED**2 * dot(g, g):
        combine(p, -1.0, r, square / last_square, p)
        curvature_times(run, w, g, p, room, Hp)
        add_scaled(Hp, damping, p)
        curvature = dot(p, Hp)
        if not (run.active and 0.0 < curvature < math.inf):
            break
        add_scaled(s, square / curvature, p)
        add_scaled(r, square / curvature, Hp)
        square, last_square = dot(r, r), square
        values.append(0.5 * (dot(g, s) + dot(r, s)))
        window = max(LEAST_WINDOW, int(WINDOW_SHARE * len(values)))
        if len(values) > window:
            progress = 1.0 - values[-1 - window] / values[-1]
            if progress < window * options.tolerance:
                break
    run.log("CG iterations", len(values) - 1)
    return values[-1]


@optimiser(
    "newton-cg", NewtonCg, uses=["products"], steps=["line-search"], default_step="backtracking"
)
@compiled
def newton_cg(run: Run, w: Vector, options: NewtonCg) -> None:
    """Hessian-free Newton: conjugate gradients solve for the damped step, in memory of order n.

    (H + u I) s = -g, where H v = J'(J v) / m, or else comes from a difference of gradients
    u rises by half if the error falls by under 1/4 of what the model predicts, and falls by a
    third if by over 3/4.
    Source: after Martens 2010.
    Departures: every product is over all patterns, so fewer iterations are allowed. There is no
    preconditioner, and a line search shortens the step in place of going back through them.
    """
    task, damping = run.task, options.damping
    is_gauss_newton = task.has_products and options.curvature == "gauss-newton"
    room = np.empty(task.residual_count if is_gauss_newton else 0)
    g, s, trial = np.empty(w.size), np.zeros(w.size), np.empty(w.size)
    error = run.gradient(w, g)
    while run.next_epoch():
        # 1. Solve for the step, from most of the last one.
        if is_gauss_newton:
            run.linearise(w)
        for i in range(w.size):
            s[i] = 0.0 if task.holds(w, g, i) else WARM_START * s[i]
        predicted = solve(run, w, g, s, damping, room, options)
        run.log("damping", damping)

        # 2. Let the damping follow how well the model foretold the whole step.
        ratio = 0.0
        if predicted < 0.0 and dot(g, s) < 0.0:
            combine(trial, 1.0, w, 1.0, s)
            ratio = (run.error(trial) - error) / predicted
        else:  # the first curvature was negative
            scale(s, -1.0, g)
        if ratio > GOOD_RATIO:
            damping /= DAMPING_FACTOR
        elif ratio < POOR_RATIO:
            damping *= DAMPING_FACTOR

        error = run.line_search(w, g, s, error)
