"""Trust regions that are sized by the length of the step (Shepherd 1995, section 3.3.3)."""

import math

import numpy as np

from era_lab.plugin import (
    Options,
    Region,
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
from era_lab_builtin.steps.curvature import largest_curvature, safeguarded_step

# Fletcher's bounds on the ratio of the actual fall to the predicted one.
POOR_RATIO = 0.25
GOOD_RATIO = 0.75

HOOK_TOLERANCE = 0.1  # of the radius
MOST_FACTORISATIONS = 40
DOGLEG_SHIFT = 1e-10  # the first that is tried where the matrix is not positive definite


class Radius(Options):
    radius: float = option(1.0, "The longest first step.", above=0)


@compiled
def try_within_radius(region: Region) -> None:
    """Try the step, cut to the radius. Then quarter or double the radius, as the ratio asks."""
    s = region.step
    length = norm(s)
    if length > region.radius:
        scale(s, region.radius / length, s)
    length = length if length < region.radius else region.radius
    ratio = region.try_step(region.model.predicted_fall(s))
    if not ratio >= POOR_RATIO:
        region.radius = 0.25 * length
    elif ratio > GOOD_RATIO:
        region.radius = max(region.radius, 2.0 * length)


@compiled
def find_hook_step(region: Region) -> None:
    """Find the damping whose step is as long as the radius, by safeguarded Newton iterations."""
    model, s, radius = region.model, region.step, region.radius
    if model.newton_step(s, 0.0) and norm(s) <= (1.0 + HOOK_TOLERANCE) * radius:
        return
    enough = norm(model.gradient) / radius  # for a positive definite model
    scale(s, -1.0 / enough, model.gradient)
    low, high = 0.0, math.inf
    u = region.damping if 0.0 < region.damping < enough else enough
    for _ in range(MOST_FACTORISATIONS):
        # 1. Solve with u. It is too low if the step is too long, or if there is no minimum.
        guess = math.nan
        if model.newton_step(s, u):
            region.damping, length = u, norm(s)
            if abs(length - radius) <= HOOK_TOLERANCE * radius:
                return
            low, high = (u, high) if length > radius else (low, u)
            model.solve(region.scratch, s)
            guess = u + (length / radius - 1.0) * length * length / dot(s, region.scratch)
        else:
            low = u

        # 2. Take Newton's guess at u, if that lies between the dampings already tried.
        if low < guess < high:
            u = guess
        elif high == math.inf:
            u = max(4.0 * u, largest_curvature(model))
        else:
            u = max(math.sqrt(low * high), 1e-3 * high)


@trust_region("hook", Radius)
@compiled
def hook(region: Region, options: Radius) -> None:
    """The hook step: the model's lowest point within a radius, which follows the ratio.

    (H + u I) s = -g, with u = 0 if that step fits, and otherwise |s| within 10% of the radius
    A ratio below 0.25 makes the radius |s| / 4, and one above 0.75 at least 2 |s|.
    Source: Shepherd 1995, Eq. 3.33, which only names it; after More 1978, Dennis and Schnabel 1983.
    Departure: where no u makes the step long enough (the hard case), a shorter one is tried.
    """
    if region.fresh:
        region.radius, region.eager = options.radius, False
    while region.searching():
        find_hook_step(region)
        try_within_radius(region)


@trust_region("dogleg", Radius)
@compiled
def dogleg(region: Region, options: Radius) -> None:
    """The double dogleg: a path of straight lines, cut at a radius. One factorisation an epoch.

    The path runs to the Cauchy point c = -(g'g / g'Hg) g, on to eta s, and on to Newton's step s.
    eta = 0.2 + 0.8 c'g / s'g. The radius changes as for hook.
    Source: Shepherd 1995, section 3.3.3, which only names it; after Dennis and Schnabel 1983.
    Departure: a Hessian that is not positive definite is shifted until it is.
    """
    if region.fresh:
        region.radius, region.eager = options.radius, False
    model, s, leg = region.model, region.step, region.scratch
    g, newton, cauchy = model.gradient, np.empty(s.size), np.empty(s.size)
    shift = safeguarded_step(model, newton, DOGLEG_SHIFT)
    model.times(leg, g)
    scale(cauchy, -dot(g, g) / (dot(g, leg) + shift * dot(g, g)), g)
    eta = 0.2 + 0.8 * dot(cauchy, g) / dot(newton, g)
    while region.searching():
        room = region.radius * region.radius - dot(cauchy, cauchy)
        if not eta * norm(newton) > region.radius:  # the last leg
            copy(s, newton)
        else:
            copy(s, cauchy)
            if room > 0.0:  # the middle leg, which meets the radius at a quadratic's root
                combine(leg, eta, newton, -1.0, cauchy)
                along = dot(cauchy, leg)
                add_scaled(s, room / (along + math.sqrt(along * along + dot(leg, leg) * room)), leg)
        try_within_radius(region)
