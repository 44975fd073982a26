"""Levenberg-Marquardt for residuals that stay large."""

import numpy as np

from era_lab.plugin import (
    Matrix,
    Model,
    Options,
    Run,
    Vector,
    add_outer,
    add_scaled,
    combine,
    compiled,
    copy,
    dot,
    multiply,
    optimiser,
    scale,
)

SLOW = 0.2  # a step that removes less than this share of the error shows the residuals to be large


@compiled
def update_secant(secant: Matrix, p: Vector, y: Vector, wanted: Vector, miss: Vector) -> None:
    """Shrink S if it is too large along p, and then change it least so that S p = `wanted`."""
    multiply(miss, 1.0, secant, p)
    shrink = abs(dot(p, wanted) / dot(p, miss))
    if shrink < 1.0:
        scale(miss, shrink, miss)
        scale(secant.ravel(), shrink, secant.ravel())
    combine(miss, 1.0, wanted, -1.0, miss)
    py = dot(p, y)
    add_scaled(miss, -0.5 * dot(miss, p) / py, y)
    add_outer(secant, 1.0 / py, miss, y)
    add_outer(secant, 1.0 / py, y, miss)


@compiled
def add_if_definite(model: Model, secant: Matrix, plain: Matrix) -> bool:
    """Add S to the model, unless that leaves it with no minimum. Keep its old matrix in `plain`."""
    matrix = model.matrix.ravel()
    copy(plain.ravel(), matrix)
    add_scaled(matrix, 1.0 / model.weight, secant.ravel())
    if model.factorise(0.0):
        return True
    copy(matrix, plain.ravel())
    return False


@optimiser(
    "nl2sol",
    needs=["gauss-newton"],
    steps=["trust-region"],
    default_step="scaled-trust",
    matrices=2,
)
@compiled
def nl2sol(run: Run, w: Vector, options: Options) -> None:
    """Levenberg-Marquardt that also learns the part of the Hessian which J'J leaves out.

    H = J'J / m + S, where S p = y - J'J p / m for the last move p, which changed g by y
    Where the residuals stay large, plain steps gain only a fixed share of the digits each time.
    S joins the model once the error falls slowly, if it made the last fall better predicted and
    leaves H positive definite. With fewer residuals than weights this is plain lm.
    Source: after Dennis, Gay and Welsch 1981, An adaptive nonlinear least-squares algorithm.
    Departure: S p comes from the mean J'J of the move's two ends, so no Jacobian is kept.
    """
    model, n = run.model, w.size
    order = 0 if model.dual else n
    secant, plain = np.zeros((order, order)), np.empty((order, order))
    p, y, image, work = np.zeros(n), np.zeros(n), np.empty(n), np.empty(n)
    before = plain_fall = 0.0
    while run.next_epoch():
        error, is_used = run.gauss_newton(w), False
        combine(y, 1.0, model.gradient, -1.0, y)
        if not model.dual and dot(p, y) > 0.0:
            # 1. Would S have predicted the last fall better?
            multiply(work, 1.0, secant, p)
            miss = before - error - plain_fall
            is_better = abs(miss + 0.5 * dot(p, work)) < abs(miss)
            # 2. Learn from the last move. `image` holds the old J'J p / m.
            model.times(work, p)
            combine(image, -0.5, image, -0.5, work)
            add_scaled(image, 1.0, y)
            update_secant(secant, p, y, image, work)
            if is_better and before - error < SLOW * before:
                is_used = add_if_definite(model, secant, plain)

        # 3. Move by p, and note what the plain model predicted.
        copy(p, w)
        copy(y, model.gradient)
        run.trust_step(w, error)
        combine(p, 1.0, w, -1.0, p)
        if is_used:
            copy(model.matrix.ravel(), plain.ravel())
        model.times(image, p)
        before, plain_fall = error, -dot(y, p) - 0.5 * dot(p, image)
