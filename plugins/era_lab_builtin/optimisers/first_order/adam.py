import math

import numpy as np

from era_lab.plugin import Run, Vector, compiled, optimiser, option
from era_lab_builtin.optimisers.minibatches import (
    Updates,
    decay_weights,
    next_gradient,
    pattern_order,
    scheduled_rate,
    stage_start,
)


class Adam(Updates):
    beta1: float = option(0.9, "The memory of the mean gradient.", at_least=0, below=1)
    beta2: float = option(0.999, "The memory of the mean square.", at_least=0, below=1)
    epsilon: float = option(1e-8, "Keeps the divisor above zero.", above=0)


@compiled
def adam_step(
    w: Vector, g: Vector, m: Vector, v: Vector, rate: float, v_bias: float, options: Adam
) -> None:
    """`rate` allows for the bias of m, and `v_bias` is beta2^k."""
    beta1, beta2, epsilon = options.beta1, options.beta2, options.epsilon  # so the loop vectorises
    for i in range(w.size):
        m[i] += (1.0 - beta1) * (g[i] - m[i])
        v[i] += (1.0 - beta2) * (g[i] * g[i] - v[i])
        w[i] -= rate * m[i] / (math.sqrt(v[i] / (1.0 - v_bias)) + epsilon)


@optimiser("adam", Adam, patience=None)
@compiled
def adam(run: Run, w: Vector, options: Adam) -> None:
    """Adam: each weight follows its mean gradient, divided by that gradient's typical size.

    m = beta1 m + (1 - beta1) g;  v = beta2 v + (1 - beta2) g^2
    dw = -rate ((m / (1 - beta1^k)) / (sqrt(v / (1 - beta2^k)) + epsilon) + decay w), in update k
    Source: after Kingma and Ba 2015. With a decay it is Loshchilov and Hutter's AdamW of 2019.
    Departures: by default g is over all patterns, and the rate is ten times theirs, to suit that.
    """
    g, m, v = np.empty(w.size), np.zeros(w.size), np.zeros(w.size)
    order, start, k = pattern_order(run, options), stage_start(run), 0
    m_bias = v_bias = 1.0
    while next_gradient(run, w, g, order, k, options):
        k += 1
        m_bias *= options.beta1
        v_bias *= options.beta2
        rate = scheduled_rate(run, start, k, options)
        decay_weights(w, rate, options)
        adam_step(w, g, m, v, rate / (1.0 - m_bias), v_bias, options)
