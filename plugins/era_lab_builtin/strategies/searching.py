"""What the strategies that try many local searches have in common."""

import math

from era_lab.plugin import Options, Run, Vector, compiled, copy, option

EXPLORING_SHARE = 0.9  # of each budget; the rest is kept for converging on the best point
LONGEST_PATIENCE = 1000  # for optimisers that never stall by themselves, such as backpropagation
NETWORK_DOMAIN = 4.0  # a trained network's weights are several times its starting ones


class EarlyStall(Options):
    patience: int | None = option(
        None, "Epochs without progress that end a search. By default, the optimiser's.", at_least=1
    )
    min_progress: float = option(
        0.002, "The relative fall in error that counts as progress.", at_least=0, below=1
    )


class Domain(Options):
    domain: float | None = option(
        None,
        "The region searched, as a multiple of the box of starts: 4 for networks, otherwise 1.",
        above=0,
    )


class InDomain(Domain, EarlyStall):
    """For searches in a domain that stall early."""


@compiled
def may_explore(run: Run) -> bool:
    """Tell whether there is time for another search."""
    return (
        run.active
        and run.epochs < EXPLORING_SHARE * run.max_epochs
        and run.efes() < EXPLORING_SHARE * run.max_efes
        and run.functions < EXPLORING_SHARE * run.max_functions
        and run.budget_used() < EXPLORING_SHARE  # this counts time, where it is the one budget
    )


@compiled
def stall_early(run: Run, options: EarlyStall) -> None:
    """Make stages give up sooner."""
    if options.patience is not None:
        run.patience = options.patience + 0
    elif run.patience == 0:
        run.patience = min(run.optimiser.patience, LONGEST_PATIENCE)
    run.min_progress = options.min_progress


@compiled
def keep_lower(best: Vector, lowest: float, w: Vector, error: float) -> float:
    """Keep w in `best` if it is lower. `run.best` would mix in an enclosing strategy's finds."""
    if error < lowest:
        copy(best, w)
    return min(error, lowest)


@compiled
def converge_on_best(run: Run, w: Vector, best: Vector) -> None:
    """Restore the usual stall test, and finish the search that an early one cut short."""
    run.restore()
    copy(w, best)
    run.minimise(w)


@compiled
def walls(run: Run, i: int, options: Domain) -> tuple[float, float]:
    """Return the domain's ends in weight i, inside the bounds. A box without width counts as +-1.

    So that a fixed weight has a width too, its bounds are left for the run to enforce.
    """
    task = run.task
    middle, half = 0.5 * (task.low[i] + task.high[i]), 0.5 * (task.high[i] - task.low[i])
    if half == 0.0:
        half = 1.0
    if options.domain is not None:
        half *= options.domain
    elif task.layers.size > 0:
        half *= NETWORK_DOMAIN
    if task.lower[i] == task.upper[i]:
        return middle - half, middle + half
    return max(middle - half, task.lower[i]), min(middle + half, task.upper[i])


@compiled
def half_width(run: Run, i: int, options: Domain) -> float:
    low, high = walls(run, i, options)
    return 0.5 * (high - low)


@compiled
def centre(run: Run, i: int, options: Domain) -> float:
    low, high = walls(run, i, options)
    return 0.5 * (low + high)


@compiled
def rebound(run: Run, x: Vector, velocity: Vector) -> None:
    """Turn a particle back from the bounds that it has met."""
    task = run.task
    if not task.bounded:
        return
    for i in range(x.size):
        if task.lower[i] == task.upper[i]:
            velocity[i] = 0.0
        elif x[i] <= task.lower[i]:
            velocity[i] = abs(velocity[i])
        elif x[i] >= task.upper[i]:
            velocity[i] = -abs(velocity[i])


@compiled
def reflect_into_domain(run: Run, w: Vector, options: Domain) -> None:
    """Fold w back at the domain's walls, as often as it takes."""
    for i in range(w.size):
        half = half_width(run, i, options)
        offset = (w[i] - centre(run, i, options)) / half
        if abs(offset) > 1.0:
            folded = 2.0 / math.pi * math.asin(math.sin(0.5 * math.pi * offset))
            w[i] = centre(run, i, options) + half * folded
