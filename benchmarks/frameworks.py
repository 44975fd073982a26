"""Time `era_lab.torch.train` and `era_lab.jax.train` beside those frameworks' own trainers.

    python benchmarks/frameworks.py {torch,jax,adam} [--starts 3] [--goals 5e-5 2e-5] [--tune]

The task is `fit-medium`: 5,000 rows and a 10-20-1 network in float64, trained until half the mean
square is below a goal. "plain" is a stack of layers that era-lab's kernels take over, and "other"
the same network in a form that they do not. A figure is the median over the starts of the warm CPU
time of a whole call, on one core; a start that misses the goal counts as infinite. The peers have
the best of the settings that --tune tries. It needs Linux, the extras `torch` and `benchmarks`, and
torch-levenberg-marquardt.
"""

import argparse
import math
import os
import statistics
import time

import framework_peers as peers
import jax
import jax.numpy as jnp
import numpy as np
import torch
from peers import friedman
from timing import duration, heading, row

import era_lab.jax
import era_lab.torch

UNITS, ADAM_EPOCHS = 20, 1000
EASY_GOAL = 0.1  # of the first call, whose time is then mostly compiling
TRIED = {
    "torch": [
        *[(peers.torch_lbfgs, dict(history=history)) for history in (10, 30, 100, 200)],
        *[(peers.torch_lm, dict(damping=d, factor=f)) for d in (1e-3, 1.0) for f in (2, 3, 10)],
    ],
    "jax": [
        *[(peers.optax_lbfgs, dict(memory=memory)) for memory in (10, 30, 100, 200)],
        *[(peers.optimistix_solver, dict(method=m)) for m in ("BFGS", "LevenbergMarquardt")],
    ],
}
BEST = {
    "torch": [
        (peers.torch_lbfgs, dict(history=100)),
        (peers.torch_lm, dict(damping=1e-3, factor=2)),
    ],
    "jax": [(peers.optax_lbfgs, dict(memory=10)), (peers.optimistix_solver, dict(method="BFGS"))],
}
ADAM = {"torch": [peers.torch_adam], "jax": [peers.optax_adam, peers.optax_adam_by_steps]}


class OtherModule(torch.nn.Module):
    def __init__(self, stack):
        super().__init__()
        self.hidden, _, self.output = stack

    def forward(self, x):
        return self.output(torch.tanh(self.hidden(x)))


def plain_module(w):
    layers = torch.nn.Linear(10, UNITS), torch.nn.Tanh(), torch.nn.Linear(UNITS, 1)
    module = torch.nn.Sequential(*layers).double()
    hidden, output = w[: 11 * UNITS].reshape(11, UNITS), w[11 * UNITS :]
    in_its_order = np.concatenate([hidden[:-1].T.ravel(), hidden[-1], output])
    torch.nn.utils.vector_to_parameters(torch.tensor(in_its_order), module.parameters())
    return module


def pytree(w):
    hidden, output = w[: 11 * UNITS].reshape(11, UNITS), w[11 * UNITS :]
    return [jnp.asarray(part) for part in (hidden[:-1], hidden[-1], output[:-1], output[-1])]


def plain_function(params, x):
    return jnp.tanh(x @ params[0] + params[1]) @ params[2] + params[3]


def other_function(params, x):
    return 1.0 * plain_function(params, x)


def with_torch(X, y, form, **settings):
    def train(module, goal):
        result = era_lab.torch.train(form(module), X, y, goal=goal, jobs=1, **settings)
        return goal is None or result.success == 1

    return train


def with_jax(X, y, f, **settings):
    def train(params, goal):
        _, result = era_lab.jax.train(params, f, X, y, goal=goal, jobs=1, **settings)
        return goal is None or result.success == 1

    return train


def seconds(train, model, goal):
    began = time.process_time()
    has_succeeded = train(model, goal)
    return time.process_time() - began if has_succeeded else math.inf


def compare(title, own, others, build, starts, goals):
    """Print each trainer's times, and for era-lab's the fastest other's over its own."""
    trainers = others | own
    easy_goal = None if goals == [None] else EASY_GOAL
    cells = {n: [duration(seconds(t, build(starts[0]), easy_goal))] for n, t in trainers.items()}
    for goal in goals:
        turns = [{n: seconds(t, build(w), goal) for n, t in trainers.items()} for w in starts]
        medians = {name: statistics.median(turn[name] for turn in turns) for name in trainers}
        fastest = min(medians[name] for name in others)
        for name, median in medians.items():
            ratio = f" ({fastest / median:.2f} times as fast)" if name in own else ""
            cells[name].append(duration(median) + ratio)
    heading(title, "First call", *(f"To {goal:g}" if goal else "Warm" for goal in goals))
    for name in trainers:
        row(name, *cells[name])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["torch", "jax", "adam"])
    parser.add_argument("--starts", type=int, default=3)
    parser.add_argument("--goals", type=float, nargs="+", default=[5e-5, 2e-5])
    parser.add_argument("--tune", action="store_true", help="time all the peers' settings")
    args = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # before JAX counts the cores
    jax.config.update("jax_enable_x64", True)
    torch.set_num_threads(1)
    works = friedman(5000, UNITS, args.starts, goal=0.0, max_epochs=1)
    X, y, starts = works[0].x, works[0].y, [work.starts[0] for work in works]
    adam = dict(optimiser="adam", max_epochs=ADAM_EPOCHS) if args.what == "adam" else {}
    frameworks = {
        "torch": (plain_module, torch.tensor(X), torch.tensor(y[:, None])),
        "jax": (pytree, plain_function, jnp.asarray(X), jnp.asarray(y)),
    }
    forms = {
        "torch": (with_torch, {"plain": lambda module: module, "other": OtherModule}),
        "jax": (with_jax, {"plain": plain_function, "other": other_function}),
    }
    for name in frameworks if adam else [args.what]:
        (build, *given), (trainer, models) = frameworks[name], forms[name]
        own = {f"era-lab, {kind}": trainer(X, y, form, **adam) for kind, form in models.items()}
        chosen = TRIED[name] if args.tune else BEST[name]
        if adam:
            chosen = [(peer, dict(epochs=ADAM_EPOCHS)) for peer in ADAM[name]]
        others = {f"{peer.__name__} {how}": peer(*given, **how) for peer, how in chosen}
        compare(name, own, others, build, starts, [None] if adam else args.goals)


if __name__ == "__main__":
    main()
