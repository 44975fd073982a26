from era_lab.plugin import (
    Region,
    add_scaled,
    combine,
    compiled,
    norm,
    option,
    trust_region,
)
from era_lab_builtin.steps.curvature import largest_curvature
from era_lab_builtin.steps.damping import Nielsen


class Geodesic(Nielsen):
    shrink: float = option(3.0, "Divides the damping after a step that is taken.", at_least=1)
    grow: float = option(2.0, "Multiplies the damping after one that is not.", above=1)
    limit: float = option(0.75, "The largest |a| / |v| that is trusted.", above=0)
    probe: float = option(0.1, "The share of v at which the bend is measured (h).", above=0)


@compiled
def accelerate(region: Region, h: float) -> None:
    """Put the acceleration a in `scratch`, for the velocity v in `step`.

    J'r_vv comes from J'r at both ends of the probe and from J'J v, so J is never needed whole.
    """
    run, model, v, a = region.run, region.model, region.step, region.scratch
    work = region.point
    combine(work, 1.0, region.origin, h, v)
    run.residuals(work)
    run.pullback(region.origin, work)
    add_scaled(work, -1.0, model.gradient)
    add_scaled(work, model.shift, region.origin)  # weight decay is in g and H, but not in r
    model.times(a, v)
    add_scaled(a, -model.shift, v)
    combine(work, -2.0 / (h * h) * model.weight / run.task.scale, work, 2.0 / h, a)
    if run.task.bounded:
        for i in range(work.size):
            if run.task.holds(region.origin, model.gradient, i):
                work[i] = 0.0
    model.solve(a, work)


@trust_region("geodesic", Geodesic, needs=["residuals"], exact=True)
@compiled
def geodesic(region: Region, options: Geodesic) -> None:
    """Geodesic acceleration: bend the damped step v to follow a curved valley.

    r_vv = (2 / h) ((r(w + h v) - r(w)) / h - J v);  (J'J + u I) a = -J'r_vv;  step = v + a / 2
    A trial costs one more function evaluation, and fails at once if |a| > limit |v|.
    Source: after Transtrum and Sethna 2012.
    """
    model, v, a = region.model, region.step, region.scratch
    if region.fresh:
        region.damping, region.eager = options.tau * largest_curvature(model), False
    growth = options.grow
    while region.searching():
        if model.newton_step(v, region.damping):
            predicted_fall = region.damped_fall()
            accelerate(region, options.probe)
            if norm(a) <= options.limit * norm(v):
                add_scaled(v, 0.5, a)
                if region.try_step(predicted_fall) > 0.0:
                    region.damping /= options.shrink
                    return
        region.damping *= growth
        growth *= options.grow if region.trials > 2 else 1.0
