"""The variants of batch backpropagation that Petalas 2004 compares."""

import numpy as np

from era_lab.plugin import (
    Options,
    Run,
    Vector,
    add_scaled,
    combine,
    compiled,
    copy,
    optimiser,
    option,
)


class Rate(Options):
    rate: float = option(0.9, "The training rate.", above=0)


class SecondOrderMomentum(Rate):
    momentum: float = option(
        0.7, "The share of the change before last that is kept.", at_least=0, below=1
    )


class Adaptive(Rate):
    grow: float = option(1.05, "Multiplies the rate after the error falls.", at_least=1)
    shrink: float = option(0.7, "Multiplies the rate after a step is undone.", above=0, below=1)
    max_rise: float = option(
        1.04, "A step that raises the error by more than this factor is undone.", at_least=1
    )


class Partan(Rate):
    acceleration: float = option(
        0.9, "How far to go on along the line through two gradient steps.", at_least=0, below=1
    )


@optimiser("smbp", SecondOrderMomentum, patience=None)
@compiled
def smbp(run: Run, w: Vector, options: SecondOrderMomentum) -> None:
    """Backpropagation with second-order momentum, which comes from the change before last.

    change(k) = -rate g + momentum change(k - 2)
    Source: Petalas 2004, which names the method but gives no formula.
    """
    g, change, other = np.empty(w.size), np.zeros(w.size), np.zeros(w.size)
    run.gradient(w, g)
    while run.next_epoch():
        combine(change, options.momentum, change, -options.rate, g)
        add_scaled(w, 1.0, change)
        change, other = other, change
        run.gradient(w, g)


@optimiser("abp", Adaptive, patience=100)
@compiled
def abp(run: Run, w: Vector, options: Adaptive) -> None:
    """Vogl's adaptive backpropagation: the rate grows while the error falls.

    A step that raises the error too far is undone, and the rate shrinks. There is no momentum.
    Source: after Vogl and others 1988, with the factors of Petalas 2004, section 3.1.
    """
    g, trial, trial_g = np.empty(w.size), np.empty(w.size), np.empty(w.size)
    error, rate = run.gradient(w, g), options.rate
    while run.next_epoch():
        combine(trial, 1.0, w, -rate, g)
        reached = run.gradient(trial, trial_g)
        if reached - error <= (options.max_rise - 1.0) * abs(error):
            if reached < error:
                rate *= options.grow
            error = reached
            copy(w, trial)
            copy(g, trial_g)
        else:
            rate *= options.shrink


@optimiser("partan", Partan, patience=None)
@compiled
def partan(run: Run, w: Vector, options: Partan) -> None:
    """Parallel tangents with fixed lengths: a gradient step, then on along the last two's line.

    z(k) = w - rate g, then w = z(k) + acceleration (z(k) - z(k - 1)). Both points are evaluated.
    Source: Petalas 2004, which names the method but gives no formula.
    """
    g, z, last_z = np.empty(w.size), np.empty(w.size), np.empty(w.size)
    copy(last_z, w)
    run.gradient(w, g)
    while run.next_epoch():
        combine(z, 1.0, w, -options.rate, g)
        run.error(z)
        combine(w, 1.0 + options.acceleration, z, -options.acceleration, last_z)
        copy(last_z, z)
        run.gradient(w, g)
