"""A trust region that solves for a network's last layer at every trial."""

import math

import numpy as np

from era_lab.plugin import (
    Matrix,
    Options,
    Region,
    Run,
    Vector,
    add_scaled,
    cholesky,
    cholesky_solve,
    combine,
    compiled,
    copy,
    fill,
    multiply,
    option,
    trust_region,
)
from era_lab_builtin.steps.radius import GOOD_RATIO, POOR_RATIO


class Projected(Options):
    u0: float = option(0.003, "The first damping.", above=0)
    shrink: float = option(2.0, "Divides the damping after a good step.", at_least=1)
    grow: float = option(4.0, "Multiplies the damping after a poor step.", above=1)


@compiled
def last_inputs(run: Run, w: Vector) -> tuple[Matrix, int]:
    """Return what feeds the outputs, with a row of ones, and where that layer's weights begin."""
    task, first = run.task, 0
    below = np.empty((task.layers[0] + 1, task.patterns))
    copy(below[:-1].ravel(), task.inputs.ravel())
    fill(below[-1], 1.0)
    for units in task.layers[1:-1]:
        weights = w[first : first + len(below) * units].reshape((len(below), units))
        above = np.empty((units + 1, task.patterns))
        np.dot(weights.T, below, above[:-1])
        run.activate(above[:-1].ravel(), False)
        fill(above[-1], 1.0)
        below, first = above, first + weights.size
    for p in range(task.row_weights.size):
        for i in range(len(below)):
            below[i, p] *= math.sqrt(task.row_weights[p])
    return below, first


@compiled
def refit_to_targets(region: Region, trial: Vector) -> None:
    """The outputs share their inputs A, so one small matrix serves them all."""
    run, task = region.run, region.run.task
    A, first = last_inputs(run, trial)
    products, factor, c = A @ A.T, np.empty((len(A), len(A))), np.empty(len(A))
    outputs = task.layers[-1]
    if cholesky(factor, task.scale, products, region.damping + run.decay):
        for output in range(outputs):
            r = task.residual_values[output * task.patterns : (output + 1) * task.patterns]
            multiply(c, -task.scale, A, r)
            for i in range(c.size):
                c[i] -= run.decay * trial[first + i * outputs + output]
            cholesky_solve(factor, c)
            for i in range(c.size):
                region.step[first + i * outputs + output] += c[i]


@compiled
def refit_by_model(region: Region, trial: Vector) -> None:
    """An equation mixes its outputs and their derivatives, so H's last block stands for A A'."""
    run, layers, first = region.run, region.run.task.layers, 0
    for layer in range(1, layers.size - 1):
        first += (layers[layer - 1] + 1) * layers[layer]
    count = trial.size - first
    block, factor = np.empty((count, count)), np.empty((count, count))
    axis, column = np.zeros(trial.size), np.empty(trial.size)
    for i in range(count):
        axis[first + i] = 1.0
        region.model.times(column, axis)
        copy(block[i], column[first:])
        axis[first + i] = 0.0
    if cholesky(factor, 1.0, block, region.damping):
        run.pullback(region.origin, column)
        c = column[first:]
        combine(c, -1.0, c, -run.decay, trial[first:])
        cholesky_solve(factor, c)
        add_scaled(region.step[first:], 1.0, c)


@compiled
def project(region: Region) -> float:
    """Add the last layer's own damped step to `step`. Return the error before that."""
    run, trial = region.run, region.scratch
    combine(trial, 1.0, region.origin, 1.0, region.step)
    error = run.residuals(trial)
    if error < math.inf and run.task.target_means.size == 0:
        refit_by_model(region, trial)
    elif error < math.inf and run.charge(1.0, 1.0):
        refit_to_targets(region, trial)
    return error


@trust_region("projected-trust", Projected, needs=["residuals", "layers", "activations"])
@compiled
def projected_trust(region: Region, options: Projected) -> None:
    """Fletcher's method with variable projection: each trial refits the last layer.

    (H + u I) s = -g;  then (A A' / m + u I) c = -A r / m, where A feeds the outputs at w + s
    That suits linear outputs. Where c makes the error worse, the trial is s alone. The refit is
    charged as a function evaluation and a gradient.
    Source: after Golub and Pereyra 1973.
    Departures: s moves all the weights, and c is damped as s is.
    """
    if region.fresh:
        region.damping, region.eager = options.u0, False
    straight = np.empty(region.step.size)
    while region.searching():
        ratio = -math.inf
        if region.model.newton_step(region.step, region.damping):
            predicted_fall = region.damped_fall()
            copy(straight, region.step)
            straight_fall = region.error0 - project(region)
            ratio = region.try_step(predicted_fall)
            if straight_fall > max(ratio * predicted_fall, 0.0):
                copy(region.step, straight)
                ratio = region.try_step(predicted_fall)
        if ratio < POOR_RATIO:
            region.damping *= options.grow
        elif ratio > GOOD_RATIO:
            region.damping /= options.shrink
