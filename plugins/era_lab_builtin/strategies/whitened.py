"""The first matrix that `auto` hands to BFGS: a metric made of the layers' inputs.

Where a layer's inputs are correlated or off centre, plain BFGS spends many epochs on learning
that. The inverse of their products says it at once, for the price of one forward pass.
"""

import math

import numpy as np

from era_lab.plugin import (
    Matrix,
    Run,
    Vector,
    cholesky,
    cholesky_solve,
    compiled,
    dot,
    fill,
    multiply,
    scale,
    set_identity,
)
from era_lab_builtin.strategies.hidden_units import forward, mean_products, target_variance

INPUT_RIDGE = 0.1  # as a share of each input's variance
LEAST_VARIANCE = 1e-10  # as a share of its mean square: below this an input is constant

FIRST_LENGTH = 0.2  # in the metric
LONGEST_STEP = 2.5  # times the length at which the slope would bring the error to zero


@compiled
def input_ridge(products: Matrix, i: int) -> float:
    """Follow the input's variance, so that its units do not matter."""
    variance = products[i, i] - products[i, -1] ** 2
    if variance > LEAST_VARIANCE * products[i, i]:
        return float(INPUT_RIDGE * variance)
    return float(1.0 + products[i, i])


@compiled
def whiten(
    run: Run, metric: Matrix, w: Vector, inputs: Matrix, hidden_rate: float, ridge: float
) -> None:
    """Give each unit's weights the block rate inverse(mean of a a' + ridge), for its inputs a."""
    task, last = run.task, run.task.layers.size - 2
    output_rate = 1.0 if task.output_saturates else target_variance(run)
    set_identity(metric, output_rate)  # a direct path keeps this
    below, first = inputs, 0
    for layer in range(last + 1):
        rows, units = below.shape[0], task.layers[layer + 1]
        products, factor, column = mean_products(below), np.empty((rows, rows)), np.empty(rows)
        for i in range(rows - 1):
            products[i, i] += input_ridge(products, i) if layer == 0 else ridge * task.steepness**2
        cholesky(factor, 1.0, products, 0.0)
        for i in range(rows):
            fill(column, 0.0)
            column[i] = output_rate if layer == last else hidden_rate / task.steepness**2
            cholesky_solve(factor, column)
            for j in range(rows):
                for unit in range(units):
                    metric[first + i * units + unit, first + j * units + unit] = column[j]
        first += rows * units
        if layer < last:
            below = forward(run, w, layer, below)


@compiled
def size_first_step(run: Run, metric: Matrix, w: Vector) -> None:
    """Scale the metric so that a whole step from w is a short one."""
    g, s = np.empty(w.size), np.empty(w.size)
    error = run.gradient(w, g)
    multiply(s, 1.0, metric, g)
    fall = dot(g, s)  # that the slope promises for a whole step
    if 0.0 < fall < math.inf and 0.0 < error < math.inf:
        entries = metric.reshape(metric.size)
        scale(entries, min(FIRST_LENGTH / math.sqrt(fall), LONGEST_STEP * error / fall), entries)
