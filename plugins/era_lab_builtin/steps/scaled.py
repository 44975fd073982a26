"""A trust region for weights of very different sizes, as in MINPACK."""

import math

import numpy as np

from era_lab.plugin import (
    Model,
    Options,
    Region,
    Vector,
    add_scaled,
    compiled,
    copy,
    dot,
    fill,
    option,
    trust_region,
)
from era_lab_builtin.steps.radius import GOOD_RATIO, POOR_RATIO

EPSILON = 2.0**-52
SLACK = 0.1  # the share of the radius by which a step may miss the boundary
LONGEST_CORRECTION = 0.5  # as a share of the step
MAX_SOLVES = 30


class Scaled(Options):
    radius: float = option(1.0, "The first radius, as a share of the start's length.", above=0)
    precision: float = option(
        0.0,
        "End once a full step changes the error and each weight by a smaller share.",
        at_least=0,
    )
    correct: bool = option(False, "After a poor trial, correct it for the residuals' bend.")

    def needs(self) -> frozenset[str]:
        return frozenset({"residuals"} if self.correct else ())


@compiled
def is_negligible(s: Vector, w: Vector, share: float) -> bool:
    i = 0
    while i < s.size and abs(s[i]) <= share * abs(w[i]):
        i += 1
    return i == s.size


@compiled
def scaled_length(d: Vector, s: Vector) -> float:
    total = 0.0
    for i in range(s.size):
        total += (d[i] * s[i]) ** 2
    return math.sqrt(total)


@compiled
def scaled_step(model: Model, s: Vector, d: Vector, damping: float) -> bool:
    """s = -inverse(H + damping D'D) g. Fail unless that matrix is positive definite."""
    if model.dual:
        return damping > 0.0 and model.newton_step(s, damping)
    diagonal = model.short
    for i in range(s.size):
        diagonal[i] = model.matrix[i, i]
        model.matrix[i, i] += damping * d[i] ** 2 / model.weight
    is_definite = model.factorise(0.0)
    for i in range(s.size):
        model.matrix[i, i] = diagonal[i]
        s[i] = -model.gradient[i]
    if is_definite:
        model.solve(s, s)
    return is_definite


@compiled
def step_to_boundary(region: Region, d: Vector) -> float:
    """Find the damping whose step fits the radius, and return that step's scaled length."""
    model, s, radius = region.model, region.step, region.radius
    pull, turn = region.point, model.long
    low = high = damping = 0.0
    for i in range(s.size):
        high += (model.gradient[i] / d[i]) ** 2
    high = math.sqrt(high) / radius
    length = math.inf
    for _ in range(MAX_SOLVES):
        guess = region.damping
        if scaled_step(model, s, d, damping):
            length = scaled_length(d, s)
            if length <= (1.0 + SLACK) * radius and (
                length >= (1.0 - SLACK) * radius or damping <= 10.0 * EPSILON
            ):
                break
            for i in range(s.size):
                pull[i] = d[i] ** 2 * s[i]
            model.solve(turn, pull)
            guess = damping + (length / radius - 1.0) * length**2 / dot(pull, turn)
        else:
            length = math.inf
        if length > radius:
            low = damping
        else:
            high = damping
        damping = guess if low < guess < high else max(1e-3 * high, math.sqrt(low * high))
    region.damping = damping
    return length


@compiled
def try_corrected(region: Region, d: Vector, fall: float, ratio: float) -> float:
    """Add the step a that undoes the bend which the last trial showed. Return the better ratio.

    (H + u D'D) a = -J'(r(w + s) - r(w) - J s)
    """
    run, model, s = region.run, region.model, region.step
    a, straight = np.empty(s.size), s.copy()
    run.residuals(region.point)
    run.pullback(region.origin, a)
    model.times(model.long, s)
    for i in range(s.size):
        bend = a[i] - model.gradient[i] - model.long[i] + model.shift * region.point[i]
        model.long[i] = 0.0 if run.task.holds(region.origin, model.gradient, i) else -bend
    model.solve(a, model.long)
    if not scaled_length(d, a) < LONGEST_CORRECTION * scaled_length(d, s):
        return ratio
    add_scaled(s, 1.0, a)
    corrected = region.try_step(fall)
    if corrected > ratio or ratio <= 0.0:
        return max(corrected, ratio)
    copy(s, straight)
    return region.try_step(fall)


@trust_region("scaled-trust", Scaled, needs=["gauss-newton"], exact=True)
@compiled
def scaled_trust(region: Region, options: Scaled) -> None:
    """Moré's method: the region is an ellipsoid, so the units of the weights do not matter.

    (H + u D'D) s = -g with |D s| <= radius, where D holds the largest root of each H_ii so far
    With fewer residuals than weights, D is the identity. The search ends once rounding would hide
    the predicted fall. With `correct`, a trial whose ratio is below 0.75 is followed by one that
    allows for the bend it showed, which follows a curved valley with fewer Jacobians.
    Source: Moré 1978, The Levenberg-Marquardt algorithm: implementation and theory.
    """
    model, d = region.model, region.scratch
    if region.fresh:
        fill(d, 1.0)
        region.eager = False
    if not model.dual:
        for i in range(d.size):
            size = math.sqrt(model.weight * model.matrix[i, i] + model.shift)
            if size > 0.0 and (region.fresh or size > d[i]):
                d[i] = size
    if region.fresh:
        # The second term lets a start at or near zero move at all.
        reach = max(scaled_length(d, region.origin), 1e-3 * math.sqrt(2.0 * region.error0))
        region.radius = options.radius * reach
    while region.radius > 0.0 and region.searching():
        length = step_to_boundary(region, d)
        if not length < math.inf:
            region.radius *= 0.25
            continue
        fall = model.predicted_fall(region.step)
        if abs(fall) <= EPSILON * region.error0:
            break
        is_final = region.damping == 0.0 and fall <= options.precision * region.error0
        if is_final and is_negligible(region.step, region.origin, options.precision):
            break
        ratio = region.try_step(fall)
        if options.correct and -math.inf < ratio < GOOD_RATIO and not model.dual:
            ratio = try_corrected(region, d, fall, ratio)
        if ratio < POOR_RATIO:
            region.radius = (0.5 if ratio > -1.0 else 0.25) * min(region.radius, length)
        elif ratio > GOOD_RATIO:
            region.radius = max(region.radius, 2.0 * length)
