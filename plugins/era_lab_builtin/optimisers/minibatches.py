"""What the methods of deep learning share: mini-batches, weight decay and a schedule of rates."""

import math
from typing import Literal

import numpy as np

from era_lab.plugin import Indices, Options, Run, Vector, compiled, option, scale


class Updates(Options):
    rate: float = option(0.01, "About the largest change of a weight in one update.", above=0)
    batch: int | None = option(None, "Patterns in each update. By default, all.", at_least=1)
    decay: float = option(0.0, "Each update takes rate times this share off a weight.", at_least=0)
    schedule: Literal["constant", "linear", "cosine"] = option(
        "constant", "How the rate falls to zero as the run's budget is spent."
    )
    warmup: int = option(0, "Updates over which the rate first rises from zero.", at_least=0)

    def needs(self) -> frozenset[str]:
        return frozenset(() if self.batch is None else {"patterns"})


@compiled
def pattern_order(run: Run, options: Updates) -> Indices:
    return np.arange(0 if options.batch is None else run.task.patterns)


@compiled
def next_gradient(
    run: Run, w: Vector, g: Vector, order: Indices, updates: int, options: Updates
) -> bool:
    """Fill g with the next batch's mean gradient, and tell whether to go on."""
    if options.batch is None:
        run.gradient(w, g)
        return run.next_epoch()
    return next_batch(run, w, g, order, updates, options.batch)


@compiled
def next_batch(run: Run, w: Vector, g: Vector, order: Indices, updates: int, size: int) -> bool:
    """An epoch visits all patterns in a new order. The true error is evaluated between epochs."""
    first = updates % math.ceil(order.size / size) * size
    if first == 0:
        if run.gradient_tolerance > 0.0:
            run.gradient(w, g)
        else:
            run.error(w)
        if not run.next_epoch():
            return False
        run.random.shuffle(order)
    batch = order[first : first + size]
    run.partial_gradient(w, batch, g)
    scale(g, order.size / batch.size, g)
    return run.active


@compiled
def scheduled_rate(run: Run, start: tuple[int, float], update: int, options: Updates) -> float:
    """Return the rate of an update, counted from 1, in a stage that began at `stage_start`."""
    rate = options.rate
    if update < options.warmup:
        rate *= update / options.warmup
    if options.schedule == "constant":
        return rate
    first_epoch, used_before = start
    if used_before >= 1.0:
        return 0.0
    of_budget = (run.budget_used() - used_before) / (1.0 - used_before)
    of_stage = (run.epochs - 1 - first_epoch) / (run.last_epoch - first_epoch)
    done = max(of_budget, of_stage)
    if options.schedule == "linear":
        return rate * (1.0 - done)
    return rate * 0.5 * (1.0 + math.cos(math.pi * done))


@compiled
def stage_start(run: Run) -> tuple[int, float]:
    """A schedule spans what is left of the budget, or a stage's epochs if they end sooner."""
    return run.epochs, run.budget_used()


@compiled
def decay_weights(w: Vector, rate: float, options: Updates) -> None:
    """Loshchilov and Hutter 2019: the decay is no part of the error or its gradient."""
    if options.decay > 0.0:
        scale(w, 1.0 - rate * options.decay, w)
