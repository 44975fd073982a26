import math

import numpy as np

from era_lab.plugin import Run, Vector, option, strategy
from era_lab_builtin.strategies.landscape import Landscape, explore
from era_lab_builtin.strategies.searching import Domain

MOST_IN_FULL = 1000  # variables; beyond that only the covariance's diagonal is learnt
LEAST_SPREAD = 1e-12  # of a generation's errors, as a share of their fall, before a restart


class CmaEs(Domain):
    sigma: float = option(0.2, "The first deviation, in widths of the domain.", above=0, at_most=1)
    population: int | None = option(
        None, "The first population. By default 4 + 3 ln n.", at_least=4, at_most=10_000
    )
    restarts: int = option(9, "The most restarts to make.", at_least=0)
    growth: float = option(2.0, "Multiplies the population at a restart.", at_least=1, at_most=10)


def restart_with_growing_populations(land: Landscape, options: CmaEs) -> None:
    import cma  # here, or every era-lab command would wait for it

    size = max(land.size, 2)  # pycma needs two variables, so a single one gets an idle partner
    settings = {
        "bounds": [np.resize(side - land.corner, size) for side in (land.lower, land.upper)],
        "CMA_diagonal": size > MOST_IN_FULL,
        # pycma's usual tests on the errors are absolute, and would end at once in small units.
        "tolfun": 0.0,
        "tolfunhist": 0.0,
        "tolfunrel": LEAST_SPREAD,
        # pycma would otherwise draw from NumPy's global stream, and write and read files.
        "randn": lambda *shape: land.random.standard_normal(shape),
        "AdaptSigma": cma.sigma_adaptation.CMAAdaptSigmaCSA,
        "seed": math.nan,
        "verbose": -10,
        "signals_filename": "",
    }
    start, population = land.best, options.population or 4 + 3 * math.log(size)
    for _ in range(options.restarts + 1):
        mean = np.resize(start - land.corner, size)
        search = cma.CMAEvolutionStrategy(
            mean, options.sigma, settings | {"popsize": int(population)}
        )
        while not search.stop():
            land.next_epoch()
            points = search.ask()
            errors = [land.error(land.corner + x[: land.size]) for x in points]
            if min(errors) == math.inf:  # there is nothing to rank
                break
            search.tell(points, errors)
        start, population = land.draw(), options.growth * population


@strategy("cma-es", CmaEs)
def cma_es(run: Run, w: Vector, options: CmaEs) -> None:
    """IPOP-CMA-ES, by pycma: a Gaussian learns from its best samples, with ever larger ones.

    It uses no derivatives. An epoch is a generation, and the optimiser refines the best point.
    Source: after Hansen and Ostermeier 2001, and Auger and Hansen 2005.
    """
    explore(run, w, options, restart_with_growing_populations)
