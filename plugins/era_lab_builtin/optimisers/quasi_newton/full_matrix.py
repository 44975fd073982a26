"""Methods that learn the Hessian, or its inverse, from how the gradient changes."""

from typing import Literal

import numpy as np

from era_lab.plugin import (
    Component,
    Matrix,
    Options,
    Run,
    Vector,
    add_outer,
    combine,
    compiled,
    copy,
    dot,
    multiply,
    optimiser,
    option,
    scale,
    set_identity,
)
from era_lab_builtin.optimisers.descent import restarted, search

EARLY_UPDATES = 10  # rescaling for longer undoes what the updates have learnt
MOST_OVERSIZE = 1e4  # beyond this, rounding would swamp the updates
SHORT_FIRST_TRIAL = "wolfe:reach=0.5"  # long early steps saturate a network's units


class QuasiNewton(Options):
    reset: bool = option(False, "Return to steepest descent every n epochs, for n weights.")
    form: Literal["inverse", "direct"] = option(
        "inverse", "Keep the Hessian's inverse, or the Hessian. Trust regions need the second."
    )
    cautious: bool = option(True, "Skip an update that would spoil positive definiteness.")
    scaling: Literal["early", "always", "never"] = option(
        "early", "When to rescale the matrix to the curvature found. Shepherd 1995 never does."
    )


@compiled
def scale_matrix(matrix: Matrix, image: Vector, factor: float) -> None:
    """Scale a matrix, and with it its image of some vector."""
    if factor != 1.0:
        scale(image, factor, image)
        for row in range(len(matrix)):
            scale(matrix[row], factor, matrix[row])


@compiled
def enlargement(shortfall: float, age: int, oversize: float) -> float:
    """Return the factor for an inverse Hessian that was `shortfall` times too small.

    Updates soon shrink an inverse that is too large, but are slow to enlarge one that is too
    small. So it shrinks only at first, to `oversize` times what the curvature asks.
    """
    return max(shortfall, min(1.0, oversize * shortfall) if age == 1 else 1.0)


@compiled
def broyden_update(matrix: Matrix, a: Vector, b: Vector, image: Vector, phi: float) -> None:
    """Make `matrix` map a to b, given its `image` of a, c. That and a are overwritten.

    matrix += bb' / a'b - cc' / a'c + phi (a'c) vv', where v = b / a'b - c / a'c
    """
    ab, ac = dot(a, b), dot(a, image)
    combine(a, 1.0 + phi * ac / ab, b, -phi, image)
    add_outer(matrix, 1.0 / ab, b, a)
    combine(a, -phi / ab, b, (phi - 1.0) / ac, image)
    add_outer(matrix, 1.0, image, a)


@compiled
def is_usable(p: Vector, y: Vector, options: QuasiNewton) -> bool:
    """Tell whether to learn from a move p that changed the gradient by y."""
    curvature = dot(p, y)
    return curvature > 0.0 or (curvature < 0.0 and not options.cautious)


@compiled
def rescaling(early: float, always: float, age: int, options: QuasiNewton) -> float:
    """Return the factor for the inverse Hessian, given each rule's measure of its shortfall."""
    if options.scaling == "always":
        return enlargement(always, age, 1.0)
    if options.scaling == "early" and age <= EARLY_UPDATES:
        return enlargement(early, age, MOST_OVERSIZE)
    return 1.0


@compiled
def update_inverse(
    run: Run, p: Vector, y: Vector, image: Vector, phi: float, age: int, options: QuasiNewton
) -> None:
    """Make B y = p (Eq. 3.38)."""
    inverse, curvature = run.model.matrix, dot(p, y)
    multiply(image, 1.0, inverse, y)
    if curvature > 0.0:
        promised_fall = curvature - dot(p, run.model.gradient)  # by the slope before the move
        oren_luenberger = run.step_length * promised_fall / curvature  # p'Hp / p'y
        shanno_phua = 1.0 / (dot(y, image) / curvature)  # p'y / y'By
        scale_matrix(inverse, image, rescaling(oren_luenberger, shanno_phua, age, options))
    broyden_update(inverse, y, p, image, phi)


@compiled
def update_hessian(
    run: Run, p: Vector, y: Vector, image: Vector, phi: float, age: int, options: QuasiNewton
) -> None:
    """Make H p = y (Eq. 3.39). It is the dual of the inverse's update."""
    hessian, curvature = run.model.matrix, dot(p, y)
    multiply(image, 1.0, hessian, p)
    if curvature > 0.0:
        shortfall = dot(p, image) / curvature
        scale_matrix(hessian, image, 1.0 / rescaling(shortfall, shortfall, age, options))
    broyden_update(hessian, p, y, image, 1.0 - phi)


@compiled
def bend_along_bounds(run: Run, w: Vector, s: Vector) -> None:
    """Turn s = -Bg along each bound that it meets."""
    i = run.first_bend(w, run.model.gradient, s)
    while i >= 0:
        i = run.next_bend(s, run.model.matrix[i])


@compiled
def search_with_inverse(run: Run, w: Vector, phi: float, options: QuasiNewton) -> None:
    """Search along s = -Bg."""
    n, inverse, g = w.size, run.model.matrix, run.model.gradient
    s, y, image = np.empty(n), np.empty(n), np.empty(n)
    error, age = run.gradient(w, g), 0
    set_identity(inverse, 1.0)
    scale(s, -1.0, g)
    while run.next_epoch():
        error = search(run, w, g, s, y, error, 1.0, age)
        age += 1

        scale(s, run.step_length, s)  # the move
        if is_usable(s, y, options):
            update_inverse(run, s, y, image, phi, age, options)

        multiply(s, -1.0, inverse, g)
        if run.task.bounded:
            bend_along_bounds(run, w, s)
        if restarted(run, s, g, options.reset and age == n):
            set_identity(inverse, 1.0)
            age = 0


@compiled
def search_with_hessian(run: Run, w: Vector, phi: float, options: QuasiNewton) -> None:
    """Search along the s that solves H s = -g."""
    n, hessian, g = w.size, run.model.matrix, run.model.gradient
    s, y, image = np.empty(n), np.empty(n), np.empty(n)
    error, age = run.gradient(w, g), 0
    set_identity(hessian, 1.0)
    scale(s, -1.0, g)
    while run.next_epoch():
        error = search(run, w, g, s, y, error, 1.0, age)
        age += 1

        scale(s, run.step_length, s)  # the move
        if is_usable(s, y, options):
            update_hessian(run, s, y, image, phi, age, options)

        if not run.model.newton_step(s, 0.0):
            copy(s, g)  # uphill, which forces a reset
        if restarted(run, s, g, options.reset and age == n):
            set_identity(hessian, 1.0)
            age = 0


@compiled
def step_in_regions(run: Run, w: Vector, phi: float, options: QuasiNewton) -> None:
    """Let the trust region choose each move p, from the model that H gives."""
    n, hessian, g = w.size, run.model.matrix, run.model.gradient
    p, y, image = np.empty(n), np.empty(n), np.empty(n)
    error, age = run.gradient(w, g), 0
    set_identity(hessian, 1.0)
    while run.next_epoch():
        copy(p, w)
        copy(y, g)
        run.trust_step(w, error)
        error = run.gradient(w, g)
        age += 1

        combine(p, 1.0, w, -1.0, p)
        combine(y, 1.0, g, -1.0, y)
        if is_usable(p, y, options):
            update_hessian(run, p, y, image, phi, age, options)

        if options.reset and age == n:
            run.count_reset(True)
            set_identity(hessian, 1.0)
            age = 0


def quasi_newton(
    name: str, phi: float, default_step: str, description: str, *, default: bool = False
) -> Component:
    """Declare the method whose update of the inverse has this phi: 1 for BFGS, 0 for DFP."""

    def minimise(run: Run, w: Vector, options: QuasiNewton) -> None:
        if run.method.trust_region:
            step_in_regions(run, w, phi, options)
        elif options.form == "direct":
            search_with_hessian(run, w, phi, options)
        else:
            search_with_inverse(run, w, phi, options)

    minimise.__doc__ = description
    declare = optimiser(
        name,
        QuasiNewton,
        steps=["line-search", "trust-region"],
        default_step=default_step,
        model=True,
        default=default,
    )
    return declare(compiled(minimise))


bfgs = quasi_newton(
    "bfgs",
    1.0,
    SHORT_FIRST_TRIAL,
    """The BFGS quasi-Newton method, with a line search or a trust region.

    For a move p that changes g by y, starting from the identity:
    inverse: B += (1 + y'By / p'y) pp' / p'y - (py'B + Byp') / p'y
    direct:  H += yy' / p'y - Hpp'H / p'Hp
    A direction that is not downhill resets the matrix.
    Source: Shepherd 1995, Eq. 3.38 and 3.39.
    scaling=early multiplies B by p'Hp / p'y before each of its first 10 updates, if that is over 1
    (after Oren and Luenberger 1974). scaling=always uses p'y / y'By at the first update, and later
    whenever that is over 1 (after Shanno and Phua 1978); it suits functions of many variables.
    Departures: the thesis's plain BFGS is scaling=never,cautious=false. Positive definiteness is
    kept by skipping updates with p'y <= 0, not by correcting Cholesky factors (Eq. 3.40).
    """,
    default=True,
)

dfp = quasi_newton(
    "dfp",
    0.0,
    "wolfe:q=0.1",
    """The Davidon-Fletcher-Powell quasi-Newton method, which wants an accurate line search.

    inverse: B += pp' / p'y - Byy'B / y'By, for a move p that changes g by y
    direct:  the BFGS update of the inverse, with p and y exchanged
    Source: Shepherd 1995, Eq. 3.37. Its options and departures are those of bfgs.
    """,
)
