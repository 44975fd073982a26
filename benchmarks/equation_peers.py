"""The CPU time to a given error: `solve`, Levenberg-Marquardt in JAX, and a classical solver.

    python benchmarks/equation_peers.py [--seeds 1] [PROBLEM...]

The peer has all that we found to help: geodesic acceleration, balanced conditions, resampling,
SciPy's BLAS for J'J, and a network and points chosen by hand for each problem. `solve` has its
defaults. Both are stopped once their true error is low enough. Neither pays for that test, nor for
compiling.
"""

import os

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"

import argparse
import math
import time
from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from equations import grid, relative_error
from jax.flatten_util import ravel_pytree
from jax.numpy import pi, sin
from scipy.integrate import solve_ivp
from scipy.linalg import LinAlgError, blas, cho_factor, cho_solve
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from era_lab.equations.rounds import Growth
from era_lab.equations.solving import Search
from era_lab.scenarios.experiment import compose

jax.config.update("jax_enable_x64", True)
TARGETS = {"burgers": 5e-5, "poisson": 1e-7, "helmholtz": 2e-5, "convection": 1e-6, "wave": 3e-5}
MOST_SECONDS = 30
EPOCHS = 15


def by(f, variable):
    return lambda p: jax.jvp(f, (p,), (jnp.eye(2)[variable],))[1]


def laplacian(u, p):
    return by(by(u, 0), 0)(p) + by(by(u, 1), 1)(p)


def value(u, p):
    return u(p)


def carried(u, p):
    return u(p) - sin(p[0] - 30 * p[1])


# The activation, the width of four layers, the points, the equation, and (variable, end, function).
SIDES = [(0, 0, value), (0, 1, value)]
WALLS = [*SIDES, (1, 0, value), (1, 1, value)]
PEERS = {
    "burgers": (
        jnp.tanh,
        12,
        2000,
        lambda u, p: by(u, 1)(p) + u(p) * by(u, 0)(p) - 0.01 / pi * by(by(u, 0), 0)(p),
        [(1, 0, lambda u, p: u(p) + sin(pi * p[0])), *SIDES],
    ),
    "poisson": (
        sin,
        12,
        800,
        lambda u, p: laplacian(u, p) + 2 * pi**2 * sin(pi * p[0]) * sin(pi * p[1]),
        WALLS,
    ),
    "helmholtz": (
        sin,
        14,
        1000,
        lambda u, p: (
            laplacian(u, p) + u(p) - (1 - 17 * pi**2) * sin(pi * p[0]) * sin(4 * pi * p[1])
        ),
        WALLS,
    ),
    "convection": (
        sin,
        12,
        1000,
        lambda u, p: by(u, 1)(p) + 30 * by(u, 0)(p),
        [(1, 0, carried), (0, 0, carried)],
    ),
    "wave": (
        sin,
        12,
        800,
        lambda u, p: by(by(u, 1), 1)(p) - 4 * by(by(u, 0), 0)(p),
        [
            (1, 0, lambda u, p: u(p) - sin(pi * p[0]) - 0.5 * sin(3 * pi * p[0])),
            (1, 0, lambda u, p: by(u, 1)(p)),
            *SIDES,
        ],
    ),
}


class Stopwatch:
    """Holds the CPU time at which the target was reached, but for the time spent in testing."""

    def __init__(self, task, target):
        self.task, self.target, self.points = task, target, np.column_stack(grid(task))
        self.began, self.seconds, self.error = time.process_time(), math.inf, math.inf

    def is_done(self, predict):
        now = time.process_time()
        self.error = min(self.error, relative_error(self.task, predict(self.points)))
        used = now - self.began
        self.began += time.process_time() - now
        if self.error <= self.target:
            self.seconds = used
        return self.error <= self.target or used > MOST_SECONDS


def ours(problem, seed):
    task, random = compose(problem).task, np.random.default_rng(seed)
    watch = Stopwatch(task, TARGETS[problem])

    def test(_):
        best = search.leader and search.leader.best
        if best and watch.is_done(lambda at: best.task.ansatz.evaluate(best.w, at)[:, 0]):
            raise KeyboardInterrupt

    search = Search(Growth(points=True, width=True), 2.0, random, test)
    try:
        search.run([task._start(activation, random) for activation in ("tanh", "sine")])
    except KeyboardInterrupt:
        return watch
    return watch


def peer(problem, seed):
    activation, width, count, equation, conditions = PEERS[problem]
    task, random = compose(problem).task, np.random.default_rng(seed)
    low, high = task.ansatz.box.low, task.ansatz.box.high
    layers = [
        [random.normal(0, inputs**-0.5, (inputs, units)), random.normal(0, 0.1, units)]
        for inputs, units in pairwise([2, *[width] * 4, 1])
    ]
    layers[0] = [random.normal(size=(2, width)), random.uniform(-1, 1, width)]
    layers[-1][0] *= 0.1
    w, unravel = ravel_pytree(layers)

    def network(w, p):
        *hidden, (last, bias) = unravel(w)
        y = 2 * (p - low) / (high - low) - 1
        for matrix, biases in hidden:
            y = activation(y @ matrix + biases)
        return (y @ last + bias)[0]

    def of_weights(function):
        return lambda w, p: function(partial(network, w), p)

    terms = [of_weights(function) for function in (equation, *(c[2] for c in conditions))]

    def over_points(transform):
        def stacked(w, points):
            pairs = zip(terms, points, strict=True)
            return jnp.concatenate([jax.vmap(transform(f), (None, 0))(w, at) for f, at in pairs])

        return jax.jit(stacked)

    residuals, jacobian = over_points(lambda f: f), over_points(jax.grad)
    predict = jax.jit(jax.vmap(network, (None, 0)))
    inside = jax.jit(jax.vmap(terms[0], (None, 0)))

    def draw(count):
        shares = qmc.Halton(2, seed=random).random(count)
        return low + (high - low) * (shares - 0.8 * np.sin(2 * np.pi * shares) / (2 * np.pi))

    def resample(w, old):
        offered = draw(6 * count)
        sizes = abs(np.asarray(inside(w, offered)))
        worst = offered[np.argsort(-sizes)[: count // 14]]
        others = offered[np.argsort(np.arange(len(sizes)) / (1 + sizes / sizes.mean()))]
        points = [np.vstack([worst, old[: 2 * count // 5], others])[:count]]
        for variable, end, _ in conditions:
            points.append(draw(count // 10))
            points[-1][:, variable] = (low, high)[end][variable]
        return points

    w = np.asarray(w)
    points = resample(w, draw(count))
    jax.block_until_ready([residuals(w, points), jacobian(w, points)])
    watch, damping = Stopwatch(task, TARGETS[problem]), 1e-4
    ends = np.cumsum([len(at) for at in points])[:-1]
    while not watch.is_done(lambda at, w=w: np.asarray(predict(w, at))):
        points = resample(w, points[0])
        for epoch in range(EPOCHS):
            J = np.asarray(jacobian(w, points))
            if epoch == 0:
                parts = np.split(J, ends)
                weights = np.concatenate([np.full(len(p), 1 / np.linalg.norm(p)) for p in parts])
                r = weights * np.asarray(residuals(w, points))
            J = weights[:, None] * J
            gram, gradient = blas.dsyrk(1.0, J.T), r @ J
            for _ in range(20):
                damping *= 3
                try:
                    factor = cho_factor(gram + damping / 3 * np.eye(len(w)), check_finite=False)
                except LinAlgError:
                    continue
                v = -cho_solve(factor, gradient, check_finite=False)
                probed = weights * np.asarray(residuals(w + 0.1 * v, points))
                a = -cho_solve(factor, 20 * (10 * (probed - r) - J @ v) @ J, check_finite=False)
                if np.linalg.norm(a) <= 0.75 * np.linalg.norm(v):
                    trial = weights * np.asarray(residuals(w + v + a / 2, points))
                    if trial @ trial < r @ r:
                        w, r, damping = w + v + a / 2, trial, damping / 6
                        break
    return watch


def classical(modes=600):
    """Burgers' equation by the method of lines, with Fourier's series in x and RK45 in t."""
    task, began = compose("burgers").task, time.process_time()
    cells = 2 * modes
    x, waves = np.linspace(-1, 1, cells, endpoint=False), np.pi * np.arange(modes + 1)

    def rate(_, u):
        flux, diffusion = np.fft.rfft(u * u / 2), 0.01 / np.pi * waves**2 * np.fft.rfft(u)
        return np.fft.irfft(-1j * waves * flux - diffusion)

    times = np.linspace(0, 1, 51)
    u = solve_ivp(rate, (0, 1), -np.sin(np.pi * x), t_eval=times, rtol=1e-6, atol=1e-8).y
    values = np.vstack([u, u[:1]])[:: cells // 150].T.ravel()
    seconds = time.process_time() - began
    print(f"burgers, method of lines: error {relative_error(task, values):.1e} in {seconds:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("problems", nargs="*", default=list(TARGETS))
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        compose("poisson:hidden=8-8,points=100").task.solve(effort=1e-3, progress=False)
        classical()
        for problem in arguments.problems:
            for solver in (ours, peer):
                watches = [solver(problem, seed) for seed in range(arguments.seeds)]
                seconds = np.median([watch.seconds for watch in watches])
                error = np.median([watch.error for watch in watches])
                print(
                    f"{problem}, {solver.__name__}: error {error:.1e} in {seconds:.1f} s",
                    flush=True,
                )
