import math

import numpy as np

from era_lab.plugin import (
    Indices,
    Matrix,
    Run,
    Vector,
    add_scaled,
    combine,
    compiled,
    copy,
    dot,
    optimiser,
    option,
)
from era_lab_builtin.optimisers.layerwise.arrays import matrices_in
from era_lab_builtin.optimisers.minibatches import (
    Updates,
    decay_weights,
    next_gradient,
    pattern_order,
    scheduled_rate,
    stage_start,
)


class Soap(Updates):
    beta1: float = option(0.95, "The memory of the mean gradient.", at_least=0, below=1)
    beta2: float = option(0.95, "The memory of the mean squares.", at_least=0, below=1)
    epsilon: float = option(1e-8, "Keeps the divisor above zero.", above=0)
    interval: int = option(10, "Updates between refreshes of the eigenvectors.", at_least=1)
    longest_side: int = option(1000, "A longer side of a matrix is not rotated.", at_least=1)


@compiled
def new_factor(side: int, options: Soap) -> Matrix:
    """An empty factor, and its empty basis, stand for a side that is not rotated."""
    order = side if 1 < side <= options.longest_side else 0
    return np.zeros((order, order))


@compiled
def remember(L: Matrix, R: Matrix, G: Matrix, beta: float) -> None:
    if L.size > 0:
        combine(L.ravel(), beta, L.ravel(), 1.0 - beta, (G @ G.T).ravel())
    if R.size > 0:
        combine(R.ravel(), beta, R.ravel(), 1.0 - beta, (G.T @ G).ravel())


@compiled
def rotated(left: Matrix, X: Matrix, right: Matrix) -> Matrix:
    """Return QL' X QR, where `left` and `right` hold the eigenvectors as rows."""
    X = left @ X if left.size > 0 else X.copy()
    return X @ right.T if right.size > 0 else X


@compiled
def rotated_back(left: Matrix, X: Matrix, right: Matrix) -> Matrix:
    X = left.T @ X if left.size > 0 else X
    return X @ right if right.size > 0 else X


@compiled
def eigenvectors(factor: Matrix) -> Matrix:
    """Return them as rows, the largest eigenvalue's first."""
    if factor.size == 0:
        return factor
    return np.linalg.eigh(factor)[1].T[::-1].copy()


@compiled
def refresh(basis: Matrix, factor: Matrix, side: int) -> Indices:
    """Algorithm 4: a step of the power method, and QR. Return each new row's old place."""
    if factor.size == 0:
        return np.arange(side)
    powers = basis @ factor
    eigenvalues = np.array([dot(powers[i], basis[i]) for i in range(side)])
    places = np.argsort(-eigenvalues)
    q = np.linalg.qr(powers[places].T)[0]
    copy(basis.ravel(), q.T.ravel())
    return places


@optimiser("soap", Soap, needs=["shapes"], patience=None)
@compiled
def soap(run: Run, w: Vector, options: Soap) -> None:
    """SOAP: Adam on each layer's gradient G, in the eigenvectors QL of GG' and QR of G'G.

    M = beta1 M + (1 - beta1) G;  V = beta2 V + (1 - beta2) (QL' G QR)^2
    dW = -rate (QL (QL' M QR / (sqrt(V) + epsilon)) QR' + decay W), corrected for bias as in adam
    Source: after Vyas et al. 2024, Algorithm 3. The first gradient only sets the eigenvectors.
    Departures: vectors such as biases are rotated too, and further axes count as columns.
    """
    g, m, v = np.empty(w.size), np.zeros(w.size), np.zeros(w.size)
    weights, gradients = matrices_in(run, w), matrices_in(run, g)
    means, squares = matrices_in(run, m), matrices_in(run, v)
    L = [new_factor(W.shape[0], options) for W in weights]
    R = [new_factor(W.shape[1], options) for W in weights]
    order, start, k = pattern_order(run, options), stage_start(run), 0
    beta1, beta2 = options.beta1, options.beta2

    if not (next_gradient(run, w, g, order, 0, options) and math.isfinite(dot(g, g))):
        return
    for i in range(len(weights)):
        remember(L[i], R[i], gradients[i], beta2)
    QL, QR = [eigenvectors(factor) for factor in L], [eigenvectors(factor) for factor in R]

    while next_gradient(run, w, g, order, k + 1, options) and math.isfinite(dot(g, g)):
        k += 1
        rate = scheduled_rate(run, start, k, options)
        unbiased_rate = rate * math.sqrt(1.0 - beta2**k) / (1.0 - beta1**k)
        combine(m, beta1, m, 1.0 - beta1, g)
        for i in range(len(weights)):
            # 1. Take Adam's step in the eigenvectors.
            G, V = rotated(QL[i], gradients[i], QR[i]).ravel(), squares[i].ravel()
            N = rotated(QL[i], means[i], QR[i])
            step = N.ravel()
            for j in range(V.size):
                V[j] += (1.0 - beta2) * (G[j] * G[j] - V[j])
                step[j] /= math.sqrt(V[j]) + options.epsilon
            add_scaled(weights[i].ravel(), -unbiased_rate, rotated_back(QL[i], N, QR[i]).ravel())

            # 2. Follow the eigenvectors, and keep each mean square with its own.
            remember(L[i], R[i], gradients[i], beta2)
            if k % options.interval == 0:
                rows = refresh(QL[i], L[i], N.shape[0])
                columns = refresh(QR[i], R[i], N.shape[1])
                copy(V, squares[i][rows][:, columns].ravel())
        decay_weights(w, rate, options)
