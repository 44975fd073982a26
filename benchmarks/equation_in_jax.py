"""Levenberg-Marquardt for the bundled equations, written by hand in JAX.

It has all that we found to help `solve`: the step `anderson`, short rounds, balanced conditions,
resampling, the same start, and SciPy's BLAS for J'J.
"""

import os

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"

from functools import cache, partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jax.numpy import pi, sin
from scipy.linalg import LinAlgError, blas, cho_factor, cho_solve
from scipy.stats import qmc

jax.config.update("jax_enable_x64", True)
UNITS = {"sine": sin, "tanh": jnp.tanh}
FIRST_DAMPING = 1e-3


def by(f, variable):
    return lambda p: jax.jvp(f, (p,), (jnp.eye(2)[variable],))[1]


def laplacian(u, p):
    return by(by(u, 0), 0)(p) + by(by(u, 1), 1)(p)


def value(u, p):
    return u(p)


def carried(u, p):
    return u(p) - sin(p[0] - 30 * p[1])


def helmholtz(u, p):
    return laplacian(u, p) + u(p) - (1 - 17 * pi**2) * sin(pi * p[0]) * sin(4 * pi * p[1])


# The equation, and each condition as (variable, end, function).
SIDES = [(0, 0, value), (0, 1, value)]
WALLS = [*SIDES, (1, 0, value), (1, 1, value)]
PROBLEMS = {
    "burgers": (
        lambda u, p: by(u, 1)(p) + u(p) * by(u, 0)(p) - 0.01 / pi * by(by(u, 0), 0)(p),
        [(1, 0, lambda u, p: u(p) + sin(pi * p[0])), *SIDES],
    ),
    "poisson": (lambda u, p: laplacian(u, p) + 2 * pi**2 * sin(pi * p[0]) * sin(pi * p[1]), WALLS),
    "helmholtz": (helmholtz, WALLS),
    "convection": (lambda u, p: by(u, 1)(p) + 30 * by(u, 0)(p), [(1, 0, carried), (0, 0, carried)]),
    "wave": (
        lambda u, p: by(by(u, 1), 1)(p) - 4 * by(by(u, 0), 0)(p),
        [
            (1, 0, lambda u, p: u(p) - sin(pi * p[0]) - 0.5 * sin(3 * pi * p[0])),
            (1, 0, lambda u, p: by(u, 1)(p)),
            *SIDES,
        ],
    ),
}


def start(hidden, random):
    layers = [
        [random.normal(0, inputs**-0.5, (inputs, units)), random.normal(0, 0.1, units)]
        for inputs, units in pairwise([2, *hidden, 1])
    ]
    layers[0] = [random.normal(size=(2, hidden[0])), random.uniform(-1, 1, hidden[0])]
    layers[-1] = [0.1 * part for part in layers[-1]]
    return ravel_pytree(layers)


@cache
def compiled(problem, box, later, hidden):
    """Return the residuals, the Jacobian, the equation's residuals alone, and the field."""
    equation, conditions = PROBLEMS[problem]
    _, unravel = start(hidden, np.random.default_rng(0))

    def network(w, p):
        *layers, (last, bias) = unravel(w)
        y = 2 * (p - box.low) / (box.high - box.low) - 1
        for layer, (matrix, biases) in enumerate(layers):
            y = (UNITS[later] if layer else sin)(y @ matrix + biases)
        return (y @ last + bias)[0]

    def of_weights(function):
        return lambda w, p: function(partial(network, w), p)

    terms = [of_weights(function) for function in (equation, *(c[2] for c in conditions))]

    def over_points(transform):
        def stacked(w, points):
            pairs = zip(terms, points, strict=True)
            return jnp.concatenate([jax.vmap(transform(f), (None, 0))(w, at) for f, at in pairs])

        return stacked

    inside, field = (jax.vmap(function, (None, 0)) for function in (terms[0], network))
    functions = over_points(lambda f: f), over_points(jax.grad), inside, field
    return [lambda *given, f=f: np.asarray(f(*given)) for f in map(jax.jit, functions)]


def anderson(residuals, w, r, J, damping):
    """Return the weights, residuals and damping after one epoch."""
    gram, gradient = blas.dsyrk(1.0, J.T), r @ J
    for _ in range(20):
        try:
            factor = cho_factor(gram + damping * np.eye(len(w)), check_finite=False)
        except LinAlgError:
            damping *= 4
            continue
        s = -cho_solve(factor, gradient, check_finite=False)
        enough = r @ r - 0.9 * s @ (damping * s - gradient)
        least, best, corrections, ends = np.inf, None, [], []
        for k in range(16):
            trial = residuals(w + s)
            is_slow = k >= 3 and trial @ trial > 0.9 * least
            if trial @ trial < least:
                least, best = trial @ trial, (w + s, trial)
            if is_slow or least <= enough:
                break
            d = -cho_solve(factor, trial @ J + damping * s, check_finite=False)
            if k == 0 and not d @ d <= s @ s:
                break
            s = s + d
            corrections.append(d)
            ends.append(s)
            if k > 0:
                shares = np.linalg.lstsq(np.diff(corrections, axis=0).T, d)[0]
                s = s - shares @ np.diff(ends, axis=0)
        if least < r @ r:
            return *best, damping / 4
        damping *= 4
    return w, r, damping


def rounds(problem, box, later, hidden, count, epochs, seed):
    """Yield the solution as a function of points: once all is compiled, and after each round."""
    residuals, jacobian, inside, field = compiled(problem, box, later, hidden)
    random = np.random.default_rng(seed)

    def draw(count):
        shares = qmc.Halton(2, seed=random).random(count)
        crowded = shares - 0.8 * np.sin(2 * np.pi * shares) / (2 * np.pi)
        return box.low + (box.high - box.low) * crowded

    def resample(w, old):
        offered = draw(6 * count)
        sizes = abs(inside(w, offered))
        worst = offered[np.argsort(-sizes)[: count // 14]]
        others = offered[np.argsort(np.arange(len(sizes)) / (1 + sizes / sizes.mean()))]
        points = [np.vstack([worst, old[: 2 * count // 5], others])[:count]]
        for variable, end, _ in PROBLEMS[problem][1]:
            points.append(draw(count // 10))
            points[-1][:, variable] = (box.low, box.high)[end][variable]
        return [jnp.asarray(at) for at in points]

    w, damping = np.asarray(start(hidden, random)[0]), FIRST_DAMPING
    points = resample(w, draw(count))
    residuals(w, points), jacobian(w, points)
    ends = np.cumsum([len(at) for at in points])[:-1]
    while True:
        yield partial(field, w)
        points = resample(w, np.asarray(points[0]))
        J = jacobian(w, points)
        weights = np.concatenate(
            [np.full(len(p), 1 / np.linalg.norm(p)) for p in np.split(J, ends)]
        )

        def weighted(w, weights=weights, points=points):
            return weights * residuals(w, points)

        r, damping = weighted(w), min(damping, FIRST_DAMPING)
        for epoch in range(epochs):
            J = weights[:, None] * (jacobian(w, points) if epoch else J)
            w, r, damping = anderson(weighted, w, r, J, damping)
