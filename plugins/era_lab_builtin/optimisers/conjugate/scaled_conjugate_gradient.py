"""Moller's scaled conjugate gradient, on all the patterns or on growing subsets of them."""

import math

import numpy as np

from era_lab.plugin import (
    Indices,
    Options,
    Run,
    Stop,
    Vector,
    combine,
    compiled,
    copy,
    dot,
    optimiser,
    option,
    scale,
)

PATIENCE = 30  # a rejected step takes an epoch, and several may come in a row
MIN_DAMPING = 1e-30  # these two keep it from underflow and overflow
MAX_DAMPING = 1e100
MOST_SHORTFALL = 11.0  # a wild trial says only that the step was too long
LEAST_FALL = 0.01  # a subset that takes a smaller share off the error has misled
NO_LIMIT = 2**62


class ScaledConjugate(Options):
    sigma: float = option(1e-4, "The length of the difference that measures curvature.", above=0)
    damping: float = option(1e-4, "The first damping, Moller's lambda.", above=0)


class Subsets(ScaledConjugate):
    share: float = option(0.1, "The share of the patterns in the first subset.", above=0, at_most=1)
    subset_epochs: int = option(10, "Epochs on each subset.", at_least=1)
    grow: float = option(2.0, "Multiplies the subset's size after it misleads.", above=1)


@compiled
def evaluate(run: Run, w: Vector, subset: Indices, g: Vector) -> float:
    """Return the error and fill g, as a subset estimates them. An empty one means all patterns."""
    if subset.size == 0:
        return run.gradient(w, g)
    weight = run.task.patterns / subset.size
    error = weight * run.partial_gradient(w, subset, g)
    scale(g, weight, g)
    return error


@compiled
def scaled_steps(
    run: Run, w: Vector, subset: Indices, epochs: int, options: ScaledConjugate
) -> None:
    """Take Moller's steps along directions p, with a damped curvature of delta along each."""
    n = w.size
    g, p, trial, trial_g = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    error, damping = evaluate(run, w, subset, g), options.damping
    scale(p, -1.0, g)
    curvature, has_moved, age = 0.0, True, 0
    while epochs > 0 and run.next_epoch():
        epochs -= 1
        length2, slope = dot(p, p), dot(p, g)
        if not (error < math.inf and 0.0 < length2 < math.inf):
            if subset.size == 0:
                is_flat = length2 == 0.0 and error < math.inf
                run.end_stage(Stop.STATIONARY if is_flat else Stop.DIVERGED)
            return

        # 1. Measure p'Hp by a difference of gradients, and damp it until it is positive.
        if has_moved:
            sigma = options.sigma / math.sqrt(length2)
            combine(trial, 1.0, w, sigma, p)
            is_finite = evaluate(run, trial, subset, trial_g) < math.inf
            curvature = (dot(p, trial_g) - slope) / sigma if is_finite else 0.0
        if curvature + damping * length2 <= 0.0:
            damping = -2.0 * curvature / length2
        delta = curvature + damping * length2

        # 2. Try the parabola's minimum. On all patterns the gradient can wait until it is taken.
        combine(trial, 1.0, w, -slope / delta, p)
        reached = run.error(trial) if subset.size == 0 else evaluate(run, trial, subset, trial_g)

        # 3. Damp less where the parabola foretold the fall, and more where it did not.
        ratio = 2.0 * delta * (error - reached) / (slope * slope)
        if ratio >= 0.75:
            damping = max(damping / 4.0, MIN_DAMPING)
        elif not ratio >= 0.25:
            shortfall = 1.0 - ratio if 1.0 - ratio < MOST_SHORTFALL else MOST_SHORTFALL  # or NaN
            damping = min(damping + shortfall * delta / length2, MAX_DAMPING)

        # 4. Unless the error rose, move there and choose the next conjugate direction.
        has_moved = reached <= error
        if has_moved:
            if subset.size == 0:
                run.gradient(trial, trial_g)
            age += 1
            beta = (dot(trial_g, g) - dot(trial_g, trial_g)) / slope
            combine(p, beta, p, -1.0, trial_g)
            is_due = age == n
            if is_due or not run.is_downhill(trial_g, p):
                run.count_reset(is_due)
                scale(p, -1.0, trial_g)
                age = 0
            error = reached
            copy(w, trial)
            copy(g, trial_g)


@optimiser("scg", ScaledConjugate, patience=PATIENCE)
@compiled
def scg(run: Run, w: Vector, options: ScaledConjugate) -> None:
    """Scaled conjugate gradient: a damped Newton step along each direction, with no line search.

    alpha = -p'g / (p'Hp + lambda p'p), with Hp from a difference of gradients
    It keeps no matrix, so it suits networks too large for Levenberg-Marquardt.
    Source: after Moller 1993, as compared in Petalas 2004.
    """
    scaled_steps(run, w, np.empty(0, np.int64), NO_LIMIT, options)


@optimiser("subset-scg", Subsets, needs=["patterns"], patience=20 * PATIENCE)
@compiled
def subset_scg(run: Run, w: Vector, options: Subsets) -> None:
    """Scaled conjugate gradient on random subsets of the patterns, which grow as needed.

    After a few epochs on a subset, all the patterns judge the result. Unless the error fell by 1%,
    the next subset is larger; if it rose, the move is undone. It ends as plain `scg`.
    Source: after Moller's on-line method, as Shepherd 1995, section 5.1.1, describes it.
    """
    patterns = run.task.patterns
    order, trial = np.arange(patterns), np.empty(w.size)
    error, size = run.error(w), math.ceil(options.share * patterns)
    while size < patterns and run.active:
        run.random.shuffle(order)
        copy(trial, w)
        scaled_steps(run, trial, order[:size], options.subset_epochs, options)
        reached = run.error(trial)
        if not reached < (1.0 - LEAST_FALL) * error:
            size = math.ceil(min(options.grow * size, patterns))
        if reached < error:
            error = reached
            copy(w, trial)
    scaled_steps(run, w, order[:0], NO_LIMIT, options)
