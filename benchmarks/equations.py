"""`Equation.solve` on the bundled problems, with its defaults, on one core.

    python benchmarks/equations.py [--seeds 5] [--effort 1] [PROBLEM...]

For each seed it prints the relative L2 error on a grid of 151 by 51 points, and the CPU seconds of
stating and solving the problem. Compiling, which happens once in an installation, is left out.
"""

import argparse
import time
import warnings

import numpy as np

from era_lab.scenarios.experiment import compose

PROBLEMS = ("burgers", "poisson", "helmholtz", "convection", "wave", "allen-cahn")


def grid(task):
    box = task.ansatz.box
    return [axis.ravel() for axis in np.meshgrid(*map(np.linspace, box.low, box.high, (151, 51)))]


def relative_error(task, values):
    truth = task.exact(*grid(task))
    return np.linalg.norm(values - truth) / np.linalg.norm(truth)


def solve(problem, seed, effort):
    began = time.process_time()
    task = compose(problem).task
    solution = task.solve(seed, effort=effort, progress=False)
    seconds = time.process_time() - began
    error = relative_error(task, solution(*grid(task)))
    network = f"{'-'.join(solution.activations[:2])} {'-'.join(map(str, solution.hidden))}"
    verdict = "converged" if solution.is_converged else "NOT CONVERGED"
    print(
        f"{problem}, seed {seed}: error {error:.1e} in {seconds:.1f} s, "
        f"residual {solution.residual:.1e}, {network}, {verdict}",
        flush=True,
    )
    return error, seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for problem in arguments.problems:
        compose(problem).task.solve(effort=1e-3, progress=False)  # to compile
        error, seconds = np.median(
            [solve(problem, seed, arguments.effort) for seed in seeds], axis=0
        )
        print(f"{problem}, median: error {error:.1e} in {seconds:.1f} s")
