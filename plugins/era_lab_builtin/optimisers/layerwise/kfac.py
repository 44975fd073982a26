import math

import numpy as np

from era_lab.plugin import KroneckerFactors, Matrix, Options, Run, Vector, optimiser, option

# Martens and Grosse 2015, section 6.5.
POOR_RATIO = 0.25
GOOD_RATIO = 0.75
DAMPING_FACTOR = (19 / 20) ** 5
LEAST_SHIFT = 1e-14  # as a share of a factor's trace
LEAST_DAMPING = 1e-30  # where the error has no least value, it would fall to zero


class Kfac(Options):
    damping: float = option(0.01, "The first damping.", above=0)
    sample: int = option(256, "Patterns in each estimate of the factors.", at_least=1)
    interval: int = option(5, "Epochs between those estimates.", at_least=1)
    memory: float = option(0.8, "The share of the old factors that is kept.", at_least=0, below=1)


def averaged(old: KroneckerFactors, new: KroneckerFactors, memory: float) -> KroneckerFactors:
    inputs = memory * old.inputs + (1.0 - memory) * new.inputs
    return KroneckerFactors(old.places, inputs, memory * old.deltas + (1.0 - memory) * new.deltas)


def inverse(factor: Matrix, shift: float) -> Matrix:
    """A factor is often singular, so the shift is at least what outweighs its rounding."""
    shift = max(shift, LEAST_SHIFT * np.trace(factor))
    return np.linalg.inv(factor + shift * np.eye(len(factor)))


def inverted(layer: KroneckerFactors, damping: float) -> KroneckerFactors:
    """Section 6.3: the factors share the damping, in proportion to their mean eigenvalues."""
    A, G = layer.inputs, layer.deltas
    ratio = A.diagonal().mean() / G.diagonal().mean()
    pi = math.sqrt(ratio) if 0.0 < ratio < math.inf else 1.0
    gamma = math.sqrt(damping)
    return KroneckerFactors(layer.places, inverse(A, pi * gamma), inverse(G, gamma / pi))


def proposals(g: Vector, inverses: list[KroneckerFactors]) -> tuple[Vector, Vector]:
    """Return the layers' natural gradient, and the gradient of any weights that lie in none."""
    natural, rest = np.zeros(g.size), g.copy()
    for places, inputs, deltas in inverses:
        natural[places] = inputs @ g[places] @ deltas
        rest[places] = 0.0
    return natural, rest


def best_mix(run: Run, w: Vector, g: Vector, directions: Matrix, damping: float) -> Vector:
    """Section 7: return the mix of the directions at which the exact, damped model is lowest."""
    products = np.empty((len(directions), run.task.residual_count))
    run.linearise(w)
    for direction, product in zip(directions, products, strict=True):
        run.jacobian_times(direction, product)
    diagonal = damping + run.decay + (run.decays if run.decays.size else 0.0)
    H = run.task.scale * products @ products.T + (diagonal * directions) @ directions.T
    lengths = np.sqrt(H.diagonal())
    balanced = H / np.outer(lengths, lengths)
    if not np.isfinite(balanced).all():
        return np.zeros(w.size)
    shares = np.linalg.lstsq(balanced, -(directions @ g) / lengths, rcond=None)[0] / lengths
    return np.asarray(shares @ directions)


@optimiser("kfac", Kfac, needs=["kronecker", "products"], patience=50)
def kfac(run: Run, w: Vector, options: Kfac) -> None:
    """K-FAC: the natural gradient, with each layer's curvature taken as a Kronecker product.

    D = inverse(A + pi sqrt(u) I) (the layer's gradient) inverse(G + sqrt(u) / pi I)
    dw = alpha D + mu (the last dw), at the lowest point of the model with J'J / m + u I
    A is the mean square of the layer's inputs, and G that of the derivatives by its sums.
    Source: after Martens and Grosse 2015, Algorithm 2. It has no rate to tune.
    Departures: the gradient and the model are over all patterns, so u adapts in every epoch, and a
    step that raises the error is taken back. G is exact on its sample, and their gamma is sqrt(u).
    """
    task, random = run.task, np.random.default_rng(run.random.below(2**53))
    factors: list[KroneckerFactors] = []
    error, g = run.error_and_gradient(w)
    change, damping, k = np.zeros(w.size), options.damping, 0
    while run.next_epoch() and np.isfinite(g).all():
        # 1. Now and then, estimate the factors on a sample of the patterns, and invert them.
        if k % options.interval == 0:
            sample = random.choice(task.patterns, min(options.sample, task.patterns), replace=False)
            latest = run.kronecker_factors(w, sample)
            if not run.active:
                break
            memory = min(k / (k + options.interval), options.memory)
            pairs = zip(factors or latest, latest, strict=True)
            factors = [averaged(old, new, memory) for old, new in pairs]
            inverses = [inverted(layer, damping + run.decay) for layer in factors]
        k += 1

        # 2. Mix the natural gradient with the last change.
        directions = np.array([*proposals(g, inverses), change])
        if task.bounded:
            directions[:, [task.holds(w, g, i) for i in range(w.size)]] = 0.0
        directions = directions[directions.any(axis=1)]
        if not len(directions):
            break
        change = best_mix(run, w, g, directions, damping)
        trial = w + change
        trial_error, trial_g = run.error_and_gradient(trial)

        # 3. Let the damping follow how well the model foretold that.
        ratio = (trial_error - error) / (0.5 * (g @ change))
        if ratio > GOOD_RATIO:
            damping = max(damping * DAMPING_FACTOR, LEAST_DAMPING)
        elif not ratio >= POOR_RATIO:
            damping /= DAMPING_FACTOR
        run.log("damping", damping)
        if trial_error < error:
            w[:], error, g = trial, trial_error, trial_g
        else:
            change[:] = 0.0
