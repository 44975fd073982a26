"""Fits from many starts, for when there is no start, or the given one has plainly gone astray."""

import math

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.optimize.curves.fitter import Fitter
from era_lab.optimize.curves.result import CurveFit

# How long a search goes on: to rescue a given start, and with no start.
MOST_FITS = 12  # for each free parameter
MOST_GLOBAL_FITS = 40
HITS = 3  # fresh starts that must agree on the lowest minimum
GLOBAL_HITS = 8
SHORT_FIT = 50  # epochs, for each start
LONG_FIT = 1000  # for one that has then become the lowest
SAME = 1e-5  # costs that differ by this share are one minimum's
USELESS = 0.9  # a fit that leaves this share of the variation, as a stray peak does, is no hit

# How starts are drawn.
SCREENED = 10  # random points for each free parameter, of which the lowest is the start
REACH = 30.0  # without bounds, the factor by which a drawn value may differ from the start's
REDRAWN = 0.3  # the chance that a variation draws a well-determined parameter anew
TURNED = 0.1  # the chance that a value without bounds takes the other sign than the start's
UNIFORM = 0.25  # the share of values between bounds that are drawn evenly, not by magnitude
ON_AXIS = 0.25  # the share that are places on the x axis

# When a fit has gone astray.
SIGNIFICANT = 16.0  # variances; a search through pure noise seldom gains this much
SMOOTH = 1.0  # a Durbin-Watson ratio below this shows a pattern; for noise it is near 2
UNEXPLAINED = 1e-3  # a pattern with less than this share of the data's variation is no failure


def is_sound(fit: CurveFit) -> bool:
    return bool(fit.result["success"] and not fit.undetermined)


def leaves_a_pattern(fitter: Fitter, fit: CurveFit) -> bool:
    """Tell whether the residuals are both sizeable and much smoother than noise."""
    r, x = fit.result.fun, fitter.data.x_numbers
    if fit.chi_square <= UNEXPLAINED * fitter.data.variation:
        return False
    if x is not None and x.ndim == 1 and x.shape == fitter.data.shape:
        r = r[x[fitter.data.kept].argsort()]
    changes = r[1:] - r[:-1]
    return bool(changes.dot(changes) < SMOOTH * fit.chi_square)


def has_gone_astray(fitter: Fitter, fit: CurveFit) -> bool:
    """A start that fits better than a constant was chosen with care, and is trusted."""
    if not is_sound(fit):
        return True
    assert fitter.first_squares is not None
    return not fitter.first_squares < fitter.data.variation and leaves_a_pattern(fitter, fit)


def rescued(fitter: Fitter, first: CurveFit, seed: int) -> CurveFit:
    """Return a plainly better fit, or else the first.

    A start may be meant to pick one of several peaks. So a sound fit gives way only to one that
    leaves no pattern, which a fit to another of those peaks would.
    """
    best = best_of_many(fitter, first, seed, is_global=False)
    gain = (first.result.cost - best.result.cost) * max(best.dof, 1)
    is_lower = gain > SIGNIFICANT * best.result.cost or not first.result.success
    if best.dof < first.dof:  # the first was on a plateau, which says nothing about the data
        is_lower |= best.result.cost < (1 - SAME) * first.result.cost
    is_cure = not (is_sound(first) and leaves_a_pattern(fitter, best))
    if best is first or not (best.result.success and is_lower and is_cure):
        return first
    best.note = "The start led to no good fit, so other starts were tried (see `search`)."
    return best


@np.errstate(all="ignore")
def best_of_many(fitter: Fitter, best: CurveFit, seed: int, *, is_global: bool) -> CurveFit:
    """Take turns between a fresh start and the best fit with some parameters drawn anew."""
    _, lower, upper = fitter.parameters
    fitter.is_guessing = True
    random, free, hits = np.random.default_rng(seed), int(np.sum(lower < upper)), 0
    for turn in range(free * (MOST_GLOBAL_FITS if is_global else MOST_FITS)):
        if not fitter.can_afford(SCREENED * free):
            break
        is_fresh, lowest = turn % 2 == 0, _cost(best)
        start = _fresh_start(fitter, random, free) if is_fresh else _variation(fitter, best, random)
        fit = fitter.fit(start, SHORT_FIT)
        if _cost(fit) < (1 - SAME) * lowest:
            if not fit.result.success and fitter.can_afford(0):
                fit = fitter.fit(fit.popt, LONG_FIT)
            best, hits = fit, 0
        is_as_low = _cost(fit) <= (1 + SAME) * _cost(best)
        if is_as_low and fit.result.success and not best.result.success:
            best = fit
        if is_fresh and is_as_low and best.chi_square < USELESS * fitter.data.variation:
            hits += 1
        is_cured = not is_global and is_sound(best) and not leaves_a_pattern(fitter, best)
        if is_cured or hits >= (GLOBAL_HITS if is_global else HITS):
            break
    return best


def _cost(fit: CurveFit) -> float:
    return fit.result.cost if fit.result.cost < math.inf else math.inf


def _fresh_start(fitter: Fitter, random: np.random.Generator, free: int) -> Vector:
    return min(_draw(fitter, random, SCREENED * free), key=fitter.squares)  # type: ignore[no-any-return]


def _variation(fitter: Fitter, best: CurveFit, random: np.random.Generator) -> Vector:
    """Draw anew the parameters that the fit has lost hold of, and a few others."""
    size = best.popt.size
    is_drawn = ~(best.stderr < abs(best.popt)) | (random.random(size) < REDRAWN)
    is_drawn[random.integers(size)] = True
    return np.where(is_drawn, _draw(fitter, random, 1)[0], best.popt)


def _draw(fitter: Fitter, random: np.random.Generator, count: int) -> Matrix:
    """Draw values of any order of magnitude, and some that are places on the x axis."""
    start, lower, upper = fitter.parameters
    shares, kinds = random.random((2, count, start.size))
    is_boxed = np.isfinite(upper - lower)
    smallest, largest = np.sort(abs(np.array([lower, upper])), axis=0)
    smallest = np.where(lower * upper > 0, smallest, largest / REACH**3)
    sizes = np.where(start == 0, 1.0, abs(start))
    smallest, largest = np.where(is_boxed, [smallest, largest], [sizes / REACH, sizes * REACH])
    signs = np.where(random.random(shares.shape) < np.where(is_boxed, 0.5, TURNED), -1, 1)
    values = signs * np.copysign(smallest * (largest / smallest) ** shares, start)
    values = np.where((values < lower) | (values > upper), -values, values)
    values = np.where(is_boxed & (kinds < UNIFORM), lower + shares * (upper - lower), values)
    x = fitter.data.x_numbers
    if x is not None:
        places = random.choice(x.ravel(), shares.shape)
        is_allowed = (
            (lower < places)
            & (places < upper)
            & (is_boxed | (abs(places) > smallest) & (abs(places) < largest))
        )
        values = np.where(is_allowed & (kinds > 1 - ON_AXIS), places, values)
    return np.where(np.isfinite(values), values, start).clip(lower, upper)
