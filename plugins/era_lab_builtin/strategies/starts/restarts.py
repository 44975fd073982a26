import math

from era_lab.plugin import Nested, Run, Vector, compiled, copy, nested, option, strategy
from era_lab_builtin.strategies.searching import (
    EarlyStall,
    keep_lower,
    may_explore,
    stall_early,
)


class Restarts(EarlyStall):
    starts: int = option(1000, "The most starts to try, the first included.", at_least=1)
    inner: Nested = nested("strategy", None, "A strategy to run from each start, such as era.")


@strategy("restarts", Restarts, default=True)
@compiled
def restarts(run: Run, w: Vector, options: Restarts) -> None:
    """Draw a new start whenever progress stalls: the baseline for every other strategy.

    A search has stalled once `patience` epochs lower the error by less than `min_progress`. If no
    start reaches the goal, the best is trained to convergence.
    """
    stall_early(run, options)
    best, lowest = w.copy(), math.inf
    for _ in range(options.starts):
        lowest = keep_lower(best, lowest, w, run.apply(options.inner, w))
        if not may_explore(run):
            break
        run.draw_start(w)
    run.restore()
    copy(w, best)
    # An inner strategy that chooses its answer, as `decay` does, would lose it to plain training.
    run.apply(options.inner if run.was_chosen else run.optimiser, w)
