import math

from era_lab.plugin import Line, Options, compiled, line_search, norm, option
from era_lab_builtin.steps.bracketing import NARROWEST, first_trial, parabola_share
from era_lab_builtin.steps.conditions import strong_wolfe

GROWTH = 4.0  # of a step that is too short, as in Moré and Thuente's search
MOST_DIFFERENCES = 10  # gradients by finite differences in one search
MARGIN = 0.1  # of the bracket, that a trial keeps from either end


class Wolfe(Options):
    q: float = option(0.9, "The slope must fall to this share of the first.", above=0, below=1)
    u: float = option(1e-4, "The share of the linear fall that is required.", above=0, at_most=0.5)
    reach: float | None = option(
        None, "The first trial moves the weights by at most this times max(|w|, 1).", above=0
    )


@compiled
def cubic_minimum(a: float, fa: float, da: float, b: float, fb: float, db: float) -> float:
    """Return the minimum of the cubic with these values and slopes, or NaN if it has none."""
    d1 = da + db - 3.0 * (fa - fb) / (a - b)
    square = d1 * d1 - da * db
    if not 0.0 <= square < math.inf:
        return math.nan
    d2 = math.copysign(math.sqrt(square), b - a)
    return b - (b - a) * (db + d2 - d1) / (db - da + 2.0 * d2)


@line_search("wolfe", Wolfe, conditions=strong_wolfe)
@compiled
def wolfe(line: Line, options: Wolfe) -> float:
    """Lengthen the step, then close in by cubics, until the strong Wolfe conditions hold.

    E(alpha) <= E(0) + u alpha E'(0) and |E'(alpha)| <= q |E'(0)|
    Source: Shepherd 1995, Eq. 3.28 and 3.29; the search is after Nocedal and Wright.
    Departure: where gradients come from finite differences, only a trial that falls enough gets
    one, and the search ends after 10 of them. `reach` yields to a length that bounds suggest.
    """
    low, low_error, low_slope = 0.0, line.error0, line.slope0
    high = high_error = high_slope = math.inf
    alpha = first_trial(line)
    if options.reach is not None and not line.spans_box:
        alpha = min(alpha, options.reach * max(norm(line.origin), 1.0) / norm(line.direction))
    is_dear, differences = line.run.task.functions_per_derivative > 0.0, 0
    while differences < MOST_DIFFERENCES and line.searching():
        # 1. Evaluate alpha. A dear slope is taken only where the error falls enough (Eq. 3.29).
        enough = line.error0 + options.u * alpha * line.slope0
        error, slope = line.error(alpha) if is_dear else -math.inf, math.nan
        if error <= enough and error < low_error:
            error, slope = line.error_and_slope(alpha)
            if is_dear:
                differences += 1

        # 2. Accept it (Eq. 3.28), or make it an end of the bracket. `low` has the lower error.
        if error > enough or error >= low_error:
            high, high_error, high_slope = alpha, error, slope
        elif abs(slope) <= -options.q * line.slope0:
            return alpha
        else:
            if slope * (high - low) >= 0.0:
                high, high_error, high_slope = low, low_error, low_slope
            low, low_error, low_slope = alpha, error, slope

        # 3. Choose the next: longer until there is a bracket, and then by interpolation.
        if high == math.inf:
            alpha *= GROWTH
        elif abs(high - low) <= NARROWEST * low or line.is_flat(high - low):
            break
        else:
            guess = cubic_minimum(low, low_error, low_slope, high, high_error, high_slope)
            share = (guess - low) / (high - low)
            if math.isnan(high_slope) and high_error < math.inf:
                share = parabola_share(high - low, high_error - low_error, low_slope)
            share = min(max(share, MARGIN), 1.0 - MARGIN) if math.isfinite(share) else 0.5
            alpha = low + share * (high - low)
    return low
