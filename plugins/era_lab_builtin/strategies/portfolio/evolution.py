"""CMA-ES with a surrogate, restarted with growing populations, for rugged bowls."""

import math
from collections.abc import Iterator
from statistics import median

from era_lab_builtin.strategies.landscape import Landscape
from era_lab_builtin.strategies.portfolio.descents import RESOLUTION, descend
from era_lab_builtin.strategies.portfolio.gaussian import Gaussian
from era_lab_builtin.strategies.portfolio.surrogate import Surrogate

FIRST_SIGMA = 0.2  # of the domain's width, as Hansen advises for BBOB
CENTRAL = 0.6  # the share of the domain in which a first mean lies
POPULATION = 10.0  # at first, times the root of the number of variables
GROWTH = 2.0  # at each restart, as in IPOP-CMA-ES
LARGEST_POPULATION = 2000
HOPELESS = 0.15  # a search ends once its errors span less than this share of its gap to the best
STAGNANT_SPANS = 4


def is_over(lows: list[float], middles: list[float], span: int, lowest: float) -> bool:
    """Judge a search by each generation's lowest and median error: it has settled or is stuck."""
    low = min(lows[-span:])
    least_spread = max(HOPELESS * (low - lowest), RESOLUTION * abs(low))
    if len(lows) >= span and not max(middles[-span:]) - low > least_spread:
        return True
    late = STAGNANT_SPANS * span
    return (
        len(lows) > 2 * late
        and min(lows[-late:]) >= min(lows[:-late])
        and median(middles[-late:]) >= median(middles[-2 * late : -late])
    )


def evolve(land: Landscape, gaussian: Gaussian) -> Iterator[None]:
    """Draw, rank and learn. Yield after each generation."""
    surrogate = Surrogate(land, gaussian)
    span = 5 + math.ceil(10 * land.size / gaussian.population)
    lows: list[float] = []
    middles: list[float] = []
    while gaussian.is_sound:
        normals = land.random.standard_normal((gaussian.population, land.size))
        order, errors = surrogate.rank(land.reflect(gaussian.points(normals)))
        gaussian.update(normals[order])
        lows.append(errors.min())
        middles.append(median(errors.tolist()))
        yield
        if is_over(lows, middles, span, land.lowest):
            return


def growing_populations(land: Landscape) -> Iterator[None]:
    """The first population is already large, since descents deal with what is smooth."""
    population = POPULATION * math.sqrt(land.size)
    while True:
        mean = CENTRAL * land.draw() + (1.0 - CENTRAL) * (land.corner + 0.5)
        before = land.lowest
        yield from evolve(land, Gaussian(mean, FIRST_SIGMA, round(population)))
        if land.lowest < before:
            descend(land, land.best)
        population = min(GROWTH * population, LARGEST_POPULATION)
