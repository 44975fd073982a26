"""Steps down the gradient whose length is a training rate, not the result of a search."""

from typing import Literal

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
    scale,
)

EPOCHS_BETWEEN_CHECKS = 64  # at most, so that judging the true error adds little to the cost


class LayerRates(Options):
    rate: float = option(0.5, "The training rate.", above=0)
    layer_factor: float = option(
        1.0, "Each layer's rate is this many times the next one's. Rigler's is 6.", above=0
    )

    def needs(self) -> frozenset[str]:
        return frozenset({"layers"} if self.layer_factor != 1.0 else ())


class Backpropagation(LayerRates):
    momentum: float = option(0.0, "The share of the last change that is kept.", at_least=0, below=1)
    momentum_form: Literal["change", "average", "gradient"] = option(
        "change", "Eq. 2.10, Eq. 2.11, or the form behind the tables of Shepherd 1995."
    )
    search_epochs: float | None = option(
        None, "Search, then converge: the rate starts to fall near this epoch (tau).", above=0
    )
    converge: float = option(100.0, "With search_epochs, the rate tends to this / epoch.", above=0)


@compiled
def scale_layers(run: Run, g: Vector, factor: float) -> None:
    """Multiply g by 1 in the last layer, by factor in the one before, then by its square..."""
    layers, start = run.task.layers, 0
    for layer in range(1, layers.size - 1):
        end = start + (layers[layer - 1] + 1) * layers[layer]
        multiplier = 1.0
        for _ in range(layer, layers.size - 1):
            multiplier *= factor
        scale(g[start:end], multiplier, g[start:end])
        start = end


@compiled
def scheduled_rate(epoch: int, options: Backpropagation) -> float:
    """Shepherd 1995, Eq. 5.1."""
    if options.search_epochs is None:
        return options.rate
    searching = 1.0 + options.converge / options.rate * epoch / options.search_epochs
    return options.rate * searching / (searching + epoch * epoch / options.search_epochs)


@compiled
def move_with_momentum(
    w: Vector, g: Vector, rate: float, last: Vector, options: Backpropagation
) -> None:
    """Eq. 2.10 and 2.11. `last` carries the last change, or the last gradient."""
    if options.momentum_form == "gradient":
        combine(last, 1.0, g, options.momentum, last)
        add_scaled(w, -rate, last)
        copy(last, g)
    else:
        share = 1.0 - options.momentum if options.momentum_form == "average" else 1.0
        combine(last, -share * rate, g, options.momentum, last)
        add_scaled(w, 1.0, last)


@optimiser("bp", Backpropagation, patience=None)
@compiled
def bp(run: Run, w: Vector, options: Backpropagation) -> None:
    """Batch backpropagation: a fixed step down the gradient, with momentum.

    momentum_form=change:   dw = -rate g + momentum dw
    momentum_form=average:  dw = -(1 - momentum) rate g + momentum dw
    momentum_form=gradient: dw = -rate (g + momentum last g)
    With search_epochs = T, epoch k has the rate: rate a / (a + k^2 / T), for
    a = 1 + converge k / (rate T).
    Source: Shepherd 1995, Eq. 2.6, 2.10, 2.11 and 5.1; section 3.1.5 for Rigler's factors.
    Departure: the thesis states Eq. 2.10, but only the slower `gradient` form gives its tables.
    """
    g, last, epoch = np.empty(w.size), np.zeros(w.size), 0
    is_plain = options.momentum == 0.0 and options.layer_factor == 1.0
    run.gradient(w, g)
    while run.next_epoch():
        rate = scheduled_rate(epoch, options)
        if is_plain:
            add_scaled(w, -rate, g)
        else:
            if options.layer_factor != 1.0:
                scale_layers(run, g, options.layer_factor)
            move_with_momentum(w, g, rate, last, options)
        run.gradient(w, g)
        epoch += 1


class Online(Backpropagation):
    rate: float = option(0.25, "The training rate.", above=0)
    batch: int = option(1, "Patterns in each update.", at_least=1)
    short_steps: bool = option(
        False, "Divide gradients by all patterns, not the batch's, as Shepherd 1995's tables do."
    )


@optimiser("online-bp", Online, needs=["patterns"], patience=None)
@compiled
def online_bp(run: Run, w: Vector, options: Online) -> None:
    """On-line backpropagation: an update after every pattern, in a new random order each epoch.

    dw = -rate (the mean gradient of a batch), with the momentum, schedule and factors of bp
    Source: Shepherd 1995, Eq. 2.9.
    Departure: an epoch's summed error only estimates the true one. So that is evaluated, and
    charged, at gaps that double up to 64 epochs, and when the estimate has reached the goal.
    """
    patterns = run.task.patterns
    g, last, order = np.empty(w.size), np.zeros(w.size), np.empty(patterns, np.int64)
    for pattern in range(patterns):
        order[pattern] = pattern
    final_epoch = min(run.last_epoch, run.max_epochs)
    interval = min(EPOCHS_BETWEEN_CHECKS, max(run.stage_patience // 4, 1))
    epoch, next_check, correction = 0, 1, 1.0
    run.error(w)
    while run.next_epoch():
        # 1. Update after each batch, and sum the batches' errors on the way.
        run.random.shuffle(order)
        rate, estimate, first = scheduled_rate(epoch, options), 0.0, 0
        while first < patterns and run.active:
            batch = order[first : first + options.batch]
            estimate += run.partial_gradient(w, batch, g)
            if options.layer_factor != 1.0:
                scale_layers(run, g, options.layer_factor)
            stretch = 1.0 if options.short_steps else patterns / batch.size
            move_with_momentum(w, g, stretch * rate, last, options)
            first += batch.size
        epoch += 1

        # 2. Now and then, learn the true error, and how far that sum overstates it.
        if epoch >= next_check or run.epochs == final_epoch or correction * estimate < run.target:
            next_check = epoch + min(epoch, interval)
            error = run.gradient(w, g) if run.gradient_tolerance > 0.0 else run.error(w)
            correction = min(error / estimate, 1.0) if estimate > 0.0 else 1.0


class BoldDriver(LayerRates):
    grow: float = option(1.1, "Multiplies the rate after a fall in the error.", at_least=1)
    shrink: float = option(0.5, "Multiplies the rate after a rise.", above=0, below=1)


@optimiser("bold-driver", BoldDriver, patience=1000)
@compiled
def bold_driver(run: Run, w: Vector, options: BoldDriver) -> None:
    """Batch backpropagation whose rate grows while the error falls, and shrinks when it rises.

    dw = -rate g; a step that does not lower the error is taken back
    Source: Shepherd 1995, section 4.1, after Battiti and Masulli 1990.
    """
    g, trial, rate = np.empty(w.size), np.empty(w.size), options.rate
    error, has_moved = run.gradient(w, g), True
    while run.next_epoch():
        if has_moved and options.layer_factor != 1.0:
            scale_layers(run, g, options.layer_factor)
        combine(trial, 1.0, w, -rate, g)
        has_moved = run.error(trial) < error
        if has_moved:
            copy(w, trial)
            error = run.gradient(w, g)
        rate *= options.grow if has_moved else options.shrink
