"""Trust regions that are sized through the damping u of H + u I (Shepherd 1995, Eq. 3.15)."""

from era_lab.plugin import Options, Region, compiled, option, scale, trust_region
from era_lab_builtin.steps.curvature import largest_curvature


class Damping(Options):
    u0: float = option(0.003, "The first damping.", above=0)
    shrink: float = option(2.0, "Divides the damping after a good step.", at_least=1)
    grow: float = option(4.0, "Multiplies the damping after a poor step.", above=1)
    eager: bool = option(False, "Evaluate the gradient at every trial, as Shepherd 1995 does.")
    indefinite: bool = option(
        False, "Try a step even if H + u I is not positive definite, as Shepherd 1995 seems to."
    )


class Fletcher(Damping):
    lower: float = option(0.25, "A step whose ratio is below this is poor.", above=0, below=1)
    upper: float = option(0.75, "A step whose ratio is above this is good.", above=0, below=1)


@compiled
def try_damped(region: Region, indefinite: bool) -> float:
    """Try the damped step. If `indefinite`, find it by elimination, which needs no minimum."""
    model, s = region.model, region.step
    if not indefinite or model.dual:
        return region.try_damped()

    # Gauss and Jordan's elimination, on the rows of H + u I and on s = -g.
    rows, matrix, n = model.factor, model.matrix, s.size
    scale(s, -1.0, model.gradient)
    for i in range(n):
        for j in range(n):
            rows[i, j] = model.weight * matrix[i, j]
        rows[i, i] += model.shift + region.damping
    for pivot in range(n):
        for i in range(n):
            share = 0.0 if i == pivot else rows[i, pivot] / rows[pivot, pivot]
            s[i] -= share * s[pivot]
            for j in range(n):
                rows[i, j] -= share * rows[pivot, j]
    for i in range(n):
        s[i] /= rows[i, i]
    return region.try_step(abs(region.damped_fall()))


@trust_region("simple-trust", Damping)
@compiled
def simple_trust(region: Region, options: Damping) -> None:
    """Less damping after a step that lowers the error, and more after one that does not.

    (H + u I) s = -g; by default, a matrix that is not positive definite is a failed step
    Source: Shepherd 1995, section 3.3.1.
    """
    if region.fresh:
        region.damping, region.eager = options.u0, options.eager
    while region.searching():
        if try_damped(region, options.indefinite) > 0.0:
            region.damping /= options.shrink
        else:
            region.damping *= options.grow


@trust_region("fletcher-trust", Fletcher)
@compiled
def fletcher_trust(region: Region, options: Fletcher) -> None:
    """Fletcher's method: the damping follows the ratio of the actual to the predicted fall.

    ratio = (E(w) - E(w + s)) / -(g's + s'Hs / 2)
    Source: Shepherd 1995, section 3.3.2. Its Eq. 3.32 omits E from the model.
    """
    if region.fresh:
        region.damping, region.eager = options.u0, options.eager
    while region.searching():
        ratio = try_damped(region, options.indefinite)
        if ratio < options.lower:
            region.damping *= options.grow
        elif ratio > options.upper:
            region.damping /= options.shrink


class Nielsen(Options):
    tau: float = option(1e-3, "The first damping, as a share of the largest curvature.", above=0)


@trust_region("nielsen-trust", Nielsen)
@compiled
def nielsen_trust(region: Region, options: Nielsen) -> None:
    """Nielsen's rule: the damping follows the ratio smoothly, and rises ever faster on failure.

    After a fall, u *= max(1/3, 1 - (2 ratio - 1)^3). Failures in a row multiply u by 2, 4, 8...
    Source: after Nielsen 1999.
    """
    if region.fresh:
        region.damping, region.eager = options.tau * largest_curvature(region.model), False
    growth = 2.0
    while region.searching():
        ratio = region.try_damped()
        if ratio > 0.0:
            excess = 2.0 * min(ratio, 1.0) - 1.0
            region.damping *= max(1.0 / 3.0, 1.0 - excess * excess * excess)
        else:
            region.damping *= growth
            growth *= 2.0
