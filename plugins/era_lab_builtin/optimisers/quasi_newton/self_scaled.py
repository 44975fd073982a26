"""Quasi-Newton methods that rescale the inverse Hessian before every update."""

import math

import numpy as np

from era_lab.plugin import (
    Matrix,
    Options,
    Run,
    Vector,
    add_scaled,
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
from era_lab_builtin.optimisers.quasi_newton.full_matrix import SHORT_FIRST_TRIAL

LEAST_SPREAD = 1e-12  # below this a = b h - 1 is rounding, and all Broyden updates agree


class SelfScaled(Options):
    power: float = option(
        1.0, "After the first update, tau is raised to this. 0 is BFGS.", at_least=0, at_most=1
    )


@compiled
def broyden_parameters(b: float, h: float, n: int) -> tuple[float, float]:
    """Return tau and phi as `ssbroyden` describes them."""
    a, t = b * h - 1.0, min(1.0, 1.0 / b)
    if n == 1 or not LEAST_SPREAD < a < math.inf:
        return t, 1.0
    rho = min(1.0, h * (1.0 - math.sqrt(a / (1.0 + a))))
    theta = max((rho - 1.0) / a, min(1.0 / rho, (1.0 - b) / b))
    sigma = 1.0 + a * theta
    m = abs(sigma) ** (1.0 / (1.0 - n))
    tau = min(t * m, sigma) if theta <= 0.0 else t * min(m, 1.0 / theta)
    return tau, (1.0 - theta) / sigma


@compiled
def update(
    inverse: Matrix, s: Vector, g: Vector, p: Vector, c: Vector, terms: tuple[float, ...]
) -> None:
    """B = f B + a pp' + b (pc' + cp') + d cc' in one pass, and keep s = -Bg."""
    f, a, b, d = terms
    pg, cg = dot(p, g), dot(c, g)
    for i in range(p.size):
        with_p, with_c = a * p[i] + b * c[i], b * p[i] + d * c[i]
        s[i] = f * s[i] - with_p * pg - with_c * cg
        for j in range(p.size):
            inverse[i, j] = f * inverse[i, j] + with_p * p[j] + with_c * c[j]


@compiled
def self_scaled(run: Run, w: Vector, is_broyden: bool, power: float) -> None:
    """An epoch passes over B twice: for one product, and for one update."""
    n, work = w.size, np.empty((5, w.size))
    g, s, p, y, image = work[0], work[1], work[2], work[3], work[4]
    inverse = run.metric if run.hands_metric else np.empty((n, n))
    if not run.hands_metric:
        set_identity(inverse, 1.0)
    error, age = run.gradient(w, g), 0
    multiply(s, -1.0, inverse, g)
    while run.next_epoch():
        # 1. Move by p, which changes the gradient by y.
        slope = dot(g, s)
        copy(p, s)  # bounds may bend it
        error = search(run, w, g, p, y, error, 1.0, age)
        age += 1
        alpha = run.step_length
        scale(p, alpha, p)

        # 2. The direction s = -Bg changes by the image of y under B.
        copy(image, s)
        multiply(s, -1.0, inverse, g)
        add_scaled(image, -1.0, s)

        # 3. Divide B by tau and update it. The direction follows.
        py, yby = dot(p, y), dot(y, image)
        if py > 0.0 and yby > 0.0:
            b = -alpha * alpha * slope / py
            tau, phi = min(1.0, 1.0 / b), 1.0
            if is_broyden:
                tau, phi = broyden_parameters(b, yby / py, n)
            if age > 1 and power < 1.0:
                tau = tau**power
            f, cross = 1.0 / tau, phi / (tau * py)
            terms = f, (1.0 + cross * yby) / py, -cross, f * (phi - 1.0) / yby
            update(inverse, s, g, p, image, terms)

        # 4. Start again from steepest descent if that direction is unsound.
        if restarted(run, s, g, False):
            set_identity(inverse, 1.0)
            age = 0


@optimiser("ssbfgs", SelfScaled, steps=["line-search"], default_step=SHORT_FIRST_TRIAL, matrices=1)
@compiled
def ssbfgs(run: Run, w: Vector, options: SelfScaled) -> None:
    """Self-scaled BFGS, which reaches very low errors in fewer epochs than BFGS.

    B is divided by tau = min(1, 1 / b) before each BFGS update, where b = -alpha p'g / p'y for
    the move p = -alpha B g that changes g by y. An update with p'y <= 0 is skipped.
    B begins as the identity, or as the matrix that a strategy hands over.
    Source: after Urban, Stefanou and Pons (arXiv 2405.04230).
    """
    self_scaled(run, w, False, options.power)


@optimiser("ssbroyden", steps=["line-search"], default_step=SHORT_FIRST_TRIAL, matrices=1)
@compiled
def ssbroyden(run: Run, w: Vector, options: Options) -> None:
    """The self-scaled Broyden method: each update chooses its own scale and its own formula.

    B = (B - Byy'B / y'By + phi (y'By) vv') / tau + pp' / p'y, with v = p / p'y - By / y'By
    With b as for ssbfgs, h = y'By / p'y, a = b h - 1 and n weights:
    rho = min(1, h (1 - sqrt(a / (1 + a))));  theta = max((rho - 1) / a, min(1 / rho, 1 / b - 1))
    sigma = 1 + a theta;  phi = (1 - theta) / sigma;  m = sigma^(1 / (1 - n));  t = min(1, 1 / b)
    tau = min(t m, sigma) if theta <= 0, and otherwise t min(m, 1 / theta)
    Source: after Urban, Stefanou and Pons (arXiv 2405.04230), their variant SSBroyden2.
    Departure: where a = 0 or n = 1 these are undefined, and the update is that of ssbfgs.
    """
    self_scaled(run, w, True, 1.0)
