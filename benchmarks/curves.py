"""Compare `era_lab.curve_fit` with SciPy's and with lmfit on NIST's certified problems.

    ERA_LAB_DATA=... python benchmarks/curves.py [FIRST_SEED] [STARTS]

The first table fits each problem from NIST's easy start with each library's defaults. It gives the
correct digits of the parameters and of the standard errors, and the CPU time.

The second counts the failures from 50 random starts. Each parameter's box reaches from a tenth to
ten times its certified value, and starts are uniform in it. The box is given as bounds, or not
given at all. A fit fails unless its sum of squares is within 0.01% of the certified one. The last
column gives era-lab the bounds and no start, with 10 seeds.
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import lmfit
import numpy as np
from functions import digits, seconds
from scipy import optimize
from threadpoolctl import threadpool_limits

import era_lab

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import nist

UNBOUNDED = (-np.inf, np.inf)


def by_era(problem, start, bounds, **more):
    return era_lab.curve_fit(problem.model, problem.x, problem.y, start, bounds=bounds, **more)[0]


def by_scipy(problem, start, bounds):
    """It may take more evaluations than by default, at which it would often give up."""
    limit = 2000 * len(start)
    return optimize.curve_fit(
        problem.model, problem.x, problem.y, start, bounds=bounds, maxfev=limit
    )[0]


def by_lmfit(problem, start, bounds):
    parameters = lmfit.Parameters()
    for i, (value, low, high) in enumerate(np.broadcast(start, *bounds)):
        parameters.add(f"b{i}", value, min=low, max=high)
    fit = lmfit.minimize(lambda p: problem.residuals(np.array(p)), parameters)
    return np.array(fit.params)


def fails(fit, problem, *arguments, **more):
    try:
        r, best = (
            problem.residuals(fit(problem, *arguments, **more)),
            problem.residuals(problem.certified),
        )
    except (RuntimeError, ValueError):
        return True
    return not r @ r <= 1.0001 * (best @ best)


def easy_starts(problems):
    print(" " * 10, "era-lab: digits errors     ms   SciPy: digits errors     ms  ratio")
    ratios = []
    for problem in problems:
        line, times = f"{problem.name:10}", []
        for fit in (era_lab.curve_fit, optimize.curve_fit):
            call = partial(fit, problem.model, problem.x, problem.y, problem.starts[1])
            values, covariance = call()
            times.append(seconds(call))
            errors = digits(np.sqrt(covariance.diagonal()), problem.deviations)
            line += f" {problem.digits(values):15.1f} {errors:6.1f} {1e3 * times[-1]:6.2f}"
        ratios.append(times[0] / times[1])
        print(f"{line} {ratios[-1]:6.2f}")
    print(f"geometric mean {np.exp(np.log(ratios).mean()):.2f}, worst {max(ratios):.2f}")


def random_starts(problems, seed, count, fits=(by_era, by_scipy, by_lmfit)):
    names = [f"{fit.__name__[3:]:>6}" for fit in fits]
    print(f"\n{'':10} bounded:", *names, "unbounded:", *names, "no start:")
    rows = []
    for problem in problems:
        box = tuple(np.sort([problem.certified / 10, problem.certified * 10], axis=0))
        starts = np.random.default_rng(seed).uniform(*box, (count, problem.certified.size))
        row = [sum(fails(f, problem, x, b) for x in starts) for b in (box, UNBOUNDED) for f in fits]
        rows.append(
            [*row, sum(fails(by_era, problem, None, box, seed=seed + k) for k in range(count // 5))]
        )
        show(problem.name, rows[-1], len(fits))
    show("all", np.sum(rows, axis=0), len(fits))


def show(name, row, width):
    cells = [f"{n:6}" for n in row]
    print(f"{name:19}", *cells[:width], " " * 10, *cells[width:-1], f"{row[-1]:9}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seed, count = map(int, sys.argv[1:] + ["100", "50"][len(sys.argv) - 1 :])
    with threadpool_limits(1):
        problems = [nist.read(name) for name in nist.MODELS]
        easy_starts(problems)
        random_starts(problems, seed, count)
