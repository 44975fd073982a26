import math

import numpy as np

from era_lab.plugin import (
    Matrix,
    Region,
    Vector,
    add_scaled,
    combine,
    compiled,
    copy,
    dot,
    norm,
    option,
    scale,
    trust_region,
)
from era_lab_builtin.steps.curvature import largest_curvature
from era_lab_builtin.steps.damping import Nielsen

FREE_CORRECTIONS = 3  # the first few often gain little, until there is enough to extrapolate from
LEAST_GAIN = 0.1  # of the error, below which a later correction is the last


class Anderson(Nielsen):
    corrections: int = option(15, "The most for one step.", at_least=1, at_most=100)
    enough: float = option(0.9, "The share of the predicted fall that ends them.", above=0)
    shrink: float = option(4.0, "Divides the damping after a step that is taken.", at_least=1)
    grow: float = option(4.0, "Multiplies the damping after one that is not.", above=1)


@compiled
def solve_for_correction(region: Region, d: Vector, work: Vector) -> None:
    """Find d from the latest residuals, which are those at origin + step."""
    run, model, origin, s = region.run, region.model, region.origin, region.step
    run.pullback(origin, work)
    for i in range(s.size):
        decay = run.decay + (run.decays[i] if run.decays.size else 0.0)
        work[i] = -(work[i] + decay * (origin[i] + s[i]) + region.damping * s[i])
        if run.task.bounded and run.task.holds(origin, model.gradient, i):
            work[i] = 0.0
    model.solve(d, work)


@compiled
def extrapolate(s: Vector, d: Vector, k: int, changes: Matrix, moves: Matrix) -> None:
    """Move s on by its kth correction d, less what the earlier ones show to be overshoot.

    A row of `changes` is a change of d, and the same row of `moves` is that of s + d. The rows are
    combined so that the changes are orthonormal. Row k - 1 comes holding the last d and s + d.
    """
    add_scaled(s, 1.0, d)
    copy(changes[k], d)
    copy(moves[k], s)
    if k == 0:
        return
    change, move = changes[k - 1], moves[k - 1]
    combine(change, -1.0, change, 1.0, d)
    combine(move, -1.0, move, 1.0, s)
    for j in range(k - 1):
        overlap = dot(changes[j], change)
        add_scaled(change, -overlap, changes[j])
        add_scaled(move, -overlap, moves[j])
    length = norm(change)
    inverse = 1.0 / length if length > 0.0 else 0.0
    scale(change, inverse, change)
    scale(move, inverse, move)
    for j in range(k):
        add_scaled(s, -dot(changes[j], d), moves[j])


@compiled
def correct(region: Region, predicted_fall: float, options: Anderson) -> None:
    """Replace the damped step in `step` by the best of its corrected forms."""
    run, s, d, work = region.run, region.step, region.scratch, region.point
    changes = np.empty((options.corrections, s.size))
    moves = np.empty((options.corrections, s.size))
    best, least = s.copy(), math.inf
    for k in range(options.corrections + 1):
        combine(work, 1.0, region.origin, 1.0, s)
        error = run.residuals(work)
        is_slow = k >= FREE_CORRECTIONS and error > (1.0 - LEAST_GAIN) * least
        if error < least:
            least = error
            copy(best, s)
        is_enough = region.error0 - error >= options.enough * predicted_fall
        if is_enough or is_slow or k == options.corrections or error == math.inf:
            break
        solve_for_correction(region, d, work)
        if k == 0 and not norm(d) <= norm(s):  # J says nothing about so distant a point
            break
        extrapolate(s, d, k, changes, moves)
    copy(s, best)


@trust_region("anderson", Anderson, needs=["residuals"], exact=True)
@compiled
def anderson(region: Region, options: Anderson) -> None:
    """Correct the damped step again and again with the same J, to follow a curved valley far.

    (J'J + u I) d = -(J'r(w + s) + u s);  s += d, with Anderson's acceleration
    A correction needs only the residuals and a product with J, so this pays where J'J is costly.
    The first correction is much like `geodesic`'s. The method is this project's own.
    """
    if region.fresh:
        region.damping, region.eager = options.tau * largest_curvature(region.model), False
    while region.searching():
        if region.model.newton_step(region.step, region.damping):
            predicted_fall = region.damped_fall()
            correct(region, predicted_fall, options)
            if region.try_step(predicted_fall) > 0.0:
                region.damping /= options.shrink
                return
        region.damping *= options.grow
