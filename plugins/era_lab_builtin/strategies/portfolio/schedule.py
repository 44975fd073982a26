"""Which search goes next. The shares were tuned on other instances than the manual measures."""

import math
from collections.abc import Iterator

from era_lab.plugin import Nested, Run, Vector, nested, option, strategy
from era_lab_builtin.strategies.landscape import Landscape, explore
from era_lab_builtin.strategies.portfolio.axes import along_axes, is_separable
from era_lab_builtin.strategies.portfolio.descents import (
    demand_progress,
    descend,
    fresh_starts,
    has_only_values,
    hops,
    jumps,
)
from era_lab_builtin.strategies.portfolio.evolution import growing_populations
from era_lab_builtin.strategies.portfolio.simplex import simplexes
from era_lab_builtin.strategies.searching import LONGEST_PATIENCE, Domain

Shares = dict[Iterator[None], float]

LEAD = 1.5  # multiplies the share of the search that last found a lower point
GAIN = 1e-9  # the relative fall that counts as one
PERSISTENCE = 1000
WIDE = 15  # variables, beyond which hops descend without a full matrix
MOST_FOR_MATRICES = 100  # variables, for the searches that keep a square matrix
IMPATIENCE = 4  # many short descents need a quicker stall test than a single one


class Portfolio(Domain):
    persistence: int | None = option(
        None,
        "Evaluations for each variable, without a lower point, that end the search. By default "
        f"{PERSISTENCE:,}, or no limit if the run has a budget of evaluations or EFEs.",
        at_least=1,
    )
    wide: Nested = nested(
        "optimiser",
        "lbfgs",
        f"Descends after each hop among over {WIDE} variables, except in least squares: a full "
        "matrix would take too long to learn anew. With none, the run's optimiser does.",
    )


def share_out(land: Landscape, options: Portfolio) -> Shares:
    """Return the searches that take turns, each with its share of the evaluations."""
    n, is_fit = land.size, land.run.task.residual_count > 0
    hopping = hops(land, options.wide if n > WIDE and not is_fit else None)
    starting, jumping = fresh_starts(land), jumps(land)
    evolving, crawling = growing_populations(land), simplexes(land)
    if is_fit:  # its descents are cheap, and its minima lie far apart
        shares = {starting: 4.0, jumping: 2.0, hopping: 1.0, evolving: 1.0}
    else:  # simplexes suit few variables and hops many, above all where descents are cheap
        hop_share = n**2 / 500.0 if has_only_values(land.run) else 1.0 + n**2 / 40.0
        shares = {evolving: 4.0, crawling: 16.0 / n**2, starting: 0.6, hopping: hop_share}
    left_out = (evolving, crawling) if n > MOST_FOR_MATRICES else ()
    return {search: share for search, share in shares.items() if search not in left_out}


def evaluations(run: Run) -> float:
    return run.functions + run.gradients


def take_turns(land: Landscape, shares: Shares, longest_wait: float) -> None:
    """Always advance the search that has spent the least for its share."""
    run = land.run
    leader, last_gain = None, evaluations(run)
    # A turn costs about as much as the first descent did, so small shares begin later.
    spent = {search: evaluations(run) / share for search, share in shares.items()}
    while evaluations(run) - last_gain < longest_wait:
        land.next_epoch()
        search = min(spent, key=spent.__getitem__)
        began, lowest = evaluations(run), land.lowest
        next(search)
        if lowest - land.lowest > GAIN * abs(land.lowest):
            leader, last_gain = search, evaluations(run)
        cost = max(evaluations(run) - began, 1.0)
        spent[search] += cost / (shares[search] * (LEAD if search is leader else 1.0))


def search_in_steps(land: Landscape, options: Portfolio) -> None:
    run = land.run
    usual_patience = min(run.optimiser.patience, LONGEST_PATIENCE)
    run.patience, run.watching = run.patience or math.ceil(usual_patience / IMPATIENCE), True
    has_budget = min(run.max_functions, run.max_efes) < math.inf
    persistence = options.persistence or (math.inf if has_budget else PERSISTENCE)

    descend(land, land.best)
    if is_separable(land):
        for _ in along_axes(land):
            land.next_epoch()
    take_turns(land, share_out(land, options), persistence * land.size)


@strategy("portfolio", Portfolio, watch=demand_progress)
def portfolio(run: Run, w: Vector, options: Portfolio) -> None:
    """Searches of several kinds share the budget: the best strategy found for functions.

    The optimiser descends from the start. If the function is a sum over its variables, Brent-STEP
    searches along the axes. Then CMA-ES with a quadratic surrogate, basin hopping, new starts and
    Nelder-Mead simplexes take turns, and the one that last found a lower point gets more of them.
    Any search is dropped once it can no longer reach the best point.
    """
    explore(run, w, options, search_in_steps)
