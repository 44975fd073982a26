"""The CPU time to a given error: `solve`, Levenberg-Marquardt in JAX, and a classical solver.

    python benchmarks/equation_peers.py [--seeds 5] [--tune] [PROBLEM...]

`solve` runs with its defaults, and then both sides with the settings that `--tune` chose for each
problem, on other seeds. Each is stopped once its true error is low enough. Neither pays for that
test, nor for compiling.
"""

import argparse
import math
import time
from contextlib import suppress
from functools import cache

import equation_in_jax
import numpy as np
from equations import grid, relative_error
from scipy.integrate import solve_ivp
from threadpoolctl import threadpool_limits

from era_lab.equations.solving import Search
from era_lab.scenarios.experiment import compose

TARGETS = {"burgers": 5e-5, "poisson": 1e-7, "helmholtz": 2e-5, "convection": 1e-6, "wave": 3e-5}
MOST_SECONDS = 20
TUNING_SEEDS = (100, 101, 102)
# Tuning goes through these in turn, from the first value of each, and keeps whatever is faster.
GRID = {
    "later": ["tanh", "sine"],  # the activation after a first layer of sines
    "width": [12, 8, 10, 15],
    "depth": [4, 3, 5],
    "points": [800, 400, 1400],
    "epochs": [5, 3, 10],  # in a round, which `solve` has no option for
}
TUNED = {  # ours, and the peer's
    "burgers": (("tanh", 15, 4, 800, 5), ("tanh", 15, 4, 800, 3)),
    "poisson": (("sine", 8, 3, 800, 5), ("tanh", 8, 3, 400, 3)),
    "helmholtz": (("sine", 15, 3, 800, 5), ("tanh", 12, 5, 800, 5)),
    "convection": (("sine", 10, 3, 800, 5), ("sine", 10, 3, 800, 5)),
    "wave": (("sine", 12, 4, 800, 5), ("tanh", 12, 5, 800, 5)),
}


@cache
def task_of(problem):
    return compose(problem).task


class Stopwatch:
    """Holds the CPU time at which the target was reached, but for the time spent in testing."""

    def __init__(self, problem, most_seconds):
        self.task, self.target, self.most_seconds = task_of(problem), TARGETS[problem], most_seconds
        self.points = np.column_stack(grid(self.task))
        self.began, self.seconds = time.process_time(), math.inf

    def is_done(self, predict):
        now = time.process_time()
        used = now - self.began
        if relative_error(self.task, predict(self.points)) <= self.target:
            self.seconds = used
        self.began += time.process_time() - now
        return self.seconds < math.inf or used > self.most_seconds


def ours(problem, seed, most_seconds, later=None, width=None, depth=None, points=None, epochs=None):
    watch = Stopwatch(problem, most_seconds)
    options = {"name": problem, "activation": "sine" if later == "sine" else None}
    if width:
        options |= {"hidden": [width] * depth, "points": points}
    task = compose(options).task

    def test(_):
        best = search.leader and search.leader.best
        if best and watch.is_done(lambda at: best.task.ansatz.evaluate(best.w, at)[:, 0]):
            raise KeyboardInterrupt

    search = Search(task._choices, 2.0, np.random.default_rng(seed), test)
    with suppress(KeyboardInterrupt), np.errstate(all="ignore"):
        search.run(task)
    return watch.seconds


def peer(problem, seed, most_seconds, later, width, depth, points, epochs):
    box = task_of(problem).ansatz.box
    rounds = equation_in_jax.rounds(problem, box, later, (width,) * depth, points, epochs, seed)
    next(rounds)
    watch = Stopwatch(problem, most_seconds)
    while not watch.is_done(next(rounds)):
        pass
    return watch.seconds


def tune(solver, problem):
    best, least = {name: values[0] for name, values in GRID.items()}, math.inf
    changes = [{name: value} for name, values in GRID.items() for value in values[1:]]
    for change in [{}, *changes]:
        if solver is ours and "epochs" in change:
            continue
        seconds = 0.0
        for seed in TUNING_SEEDS:
            if seconds < least:
                seconds += solver(
                    problem, seed, min(least - seconds, MOST_SECONDS), **best | change
                )
        if seconds < least:
            best, least = best | change, seconds
    print(problem, solver.__name__, tuple(best.values()), f"{least / len(TUNING_SEEDS):.2f} s")


def compare(problem, seeds):
    own, peers = (dict(zip(GRID, values, strict=True)) for values in TUNED[problem])
    contenders = [(ours, {}), (ours, own), (peer, peers)]
    began = time.process_time()
    peer(problem, 0, 0.0, **peers)
    compiling = time.process_time() - began
    times = [
        [solver(problem, seed, MOST_SECONDS, **settings) for solver, settings in contenders]
        for seed in range(seeds)
    ]
    default, tuned, in_jax = np.median(times, axis=0)
    print(
        f"{problem}: solve {default:.2f} s, tuned {tuned:.2f} s, tuned JAX {in_jax:.2f} s, "
        f"whose compiling and first round take {compiling:.1f} s"
    )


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
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tune", action="store_true")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        classical()
        for problem in arguments.problems:
            for later in GRID["later"]:
                ours(problem, 0, 0.0, later)  # to compile
            if arguments.tune:
                tune(ours, problem)
                tune(peer, problem)
            else:
                compare(problem, arguments.seeds)
