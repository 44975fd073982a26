import math

import numpy as np

from era_lab.plugin import (
    Matrix,
    Run,
    Vector,
    add_scaled,
    combine,
    compiled,
    norm,
    optimiser,
    option,
    scale,
)
from era_lab_builtin.optimisers.first_order.adam import Adam, adam_step
from era_lab_builtin.optimisers.layerwise.arrays import matrices_in
from era_lab_builtin.optimisers.minibatches import (
    decay_weights,
    next_gradient,
    pattern_order,
    scheduled_rate,
    stage_start,
)

QUINTIC = (3.4445, -4.7750, 2.0315)  # Jordan's: it lifts small singular values quickly, to near 1
ADAM_SIZE = 0.2  # the root mean square of a typical step of Adam, at a rate of 1 (Liu et al. 2025)
LEAST_NORM = 1e-300  # so that a gradient of zero gives no step


class Muon(Adam):
    momentum: float = option(0.95, "The memory of a matrix's mean gradient.", at_least=0, below=1)
    iterations: int = option(5, "Newton-Schulz iterations in each update.", at_least=1)


@compiled
def orthogonalised(matrix: Matrix, iterations: int) -> Matrix:
    """Return about U V', where the matrix is U S V', by Newton and Schulz's iteration."""
    a, b, c = QUINTIC
    x = matrix.copy()
    scale(x.ravel(), 1.0 / max(norm(x.ravel()), LEAST_NORM), x.ravel())
    is_wide = x.shape[0] <= x.shape[1]
    for _ in range(iterations):
        square = x @ x.T if is_wide else x.T @ x  # the smaller of the two
        factor = square @ square
        combine(factor.ravel(), b, square.ravel(), c, factor.ravel())
        product = factor @ x if is_wide else x @ factor
        combine(x.ravel(), a, x.ravel(), 1.0, product.ravel())
    return x


@optimiser("muon", Muon, needs=["shapes"], patience=None)
@compiled
def muon(run: Run, w: Vector, options: Muon) -> None:
    """Muon: each layer moves along its momentum, with all singular values made about equal.

    M = momentum M + (1 - momentum) G;  U S V' = momentum M + (1 - momentum) G
    dW = -rate (0.2 sqrt(the longer side) U V' + decay W)
    Biases, and matrices with a side of 1, follow adam at the same rate.
    Source: after Jordan et al. 2024, with the scale and the decay of Liu et al. 2025.
    Departures: the first and last layers are orthogonalised too, and all in double precision.
    """
    g, m, v = np.empty(w.size), np.zeros(w.size), np.zeros(w.size)
    weights, gradients = matrices_in(run, w), matrices_in(run, g)
    means, squares = matrices_in(run, m), matrices_in(run, v)
    order, start, k = pattern_order(run, options), stage_start(run), 0
    mu = options.momentum
    while next_gradient(run, w, g, order, k, options):
        k += 1
        rate = scheduled_rate(run, start, k, options)
        decay_weights(w, rate, options)
        for i in range(len(weights)):
            W, G, M = weights[i].ravel(), gradients[i].ravel(), means[i].ravel()
            if min(weights[i].shape) == 1:
                unbiased_rate = rate / (1.0 - options.beta1**k)
                adam_step(W, G, M, squares[i].ravel(), unbiased_rate, options.beta2**k, options)
            else:
                combine(M, mu, M, 1.0 - mu, G)
                combine(G, mu, M, 1.0 - mu, G)  # Nesterov's look ahead
                step = orthogonalised(gradients[i], options.iterations)
                add_scaled(W, -rate * ADAM_SIZE * math.sqrt(max(step.shape)), step.ravel())
