"""Time `era_lab.curve_fit` against SciPy's on everyday formulas, from easy starts.

    python benchmarks/curve_times.py [SEED]

The data are generated, with noise of 2% of the curve's range, and each start is within 20% of the
truth. Both libraries run with their defaults. A cell is era-lab's CPU time over SciPy's, so below 1
is faster. The next line gives the calls of the formula in the same way, and the last the time for
a hundred data sets that all differ in length.
"""

import sys
import time
from functools import partial

import numpy as np
from functions import seconds
from numpy import exp, sin
from scipy import optimize
from threadpoolctl import threadpool_limits

import era_lab

NOISE = 0.02
START_ERROR = 0.2
FORMULAS = {
    "line": (lambda x, a, b: a + b * x, [1.0, 0.4]),
    "Michaelis": (lambda x, top, half: top * x / (half + x), [12.0, 1.5]),
    "decay": (lambda x, a, k, c: a * exp(-k * x) + c, [3.0, 0.6, 0.5]),
    "Gompertz": (lambda x, a, b, k: a * exp(-b * exp(-k * x)), [40.0, 5.0, 0.7]),
    "Hill": (lambda x, a, b, c, n: a + (b - a) / (1 + (c / x) ** n), [5.0, 90.0, 3.0, 2.5]),
    "Lorentz": (lambda x, a, at, w, c: a / (1 + ((x - at) / w) ** 2) + c, [8.0, 4.0, 1.2, 1.0]),
    "two decays": (lambda x, a, k, b, m: a * exp(-k * x) + b * exp(-m * x), [5.0, 2.0, 2.0, 0.2]),
    "ringing": (
        lambda x, a, k, w, phase, c: a * exp(-k * x) * sin(w * x + phase) + c,
        [2.0, 0.3, 1.5, 0.7, 0.4],
    ),
}
# The points, and whether sigma and bounds are given.
CASES = {
    "30": (30, False, False),
    "1,000": (1000, False, False),
    "100,000": (100_000, False, False),
    "30, sigma": (30, True, False),
    "30, bounds": (30, False, True),
}


def ratios(formula, truth, case, random):
    """Return era-lab's time and calls, over SciPy's."""
    count, has_sigma, has_bounds = case
    x = np.linspace(0.1, 10, count)
    curve = formula(x, *truth)
    sigma = NOISE * np.ptp(curve) * (random.uniform(0.5, 1.5, count) if has_sigma else 1.0)
    y = curve + sigma * random.normal(size=count)
    start = truth * random.uniform(1 - START_ERROR, 1 + START_ERROR, len(truth))
    more = {"sigma": sigma} if has_sigma else {"bounds": (0, np.inf)} if has_bounds else {}
    costs = []
    for fit in (era_lab.curve_fit, optimize.curve_fit):
        calls = []
        fit(lambda x, *p: calls.append(p) or formula(x, *p), x, y, start, **more)  # noqa: B023
        costs.append([seconds(partial(fit, formula, x, y, start, **more)), len(calls)])
    return np.divide(*costs)


def many_lengths(formula, truth, random):
    """Return era-lab's time over SciPy's, where no fit has as many points as an earlier one."""
    inputs = [np.linspace(0.1, 10, count) for count in range(40, 140)]
    sets = [(x, formula(x, *truth) * random.normal(1, NOISE, x.size)) for x in inputs]
    times = []
    for fit in (era_lab.curve_fit, optimize.curve_fit):
        began = time.process_time()
        for x, y in sets:
            fit(formula, x, y, truth)
        times.append(time.process_time() - began)
    return times[0] / times[1]


def show(name, cells):
    print(f"{name:15}", *(f"{cell:10.2f}" for cell in cells), flush=True)


if __name__ == "__main__":
    random = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)
    print(f"{'points':15}", *(f"{name:>10}" for name in CASES))
    table = []
    with threadpool_limits(1):
        for name, (formula, truth) in FORMULAS.items():
            table.append([ratios(formula, truth, case, random) for case in CASES.values()])
            show(name, [ratio for ratio, _ in table[-1]])
    times, calls = np.exp(np.log(table).mean(axis=0)).T
    show("geometric mean", times)
    show("calls", calls)
    show("many lengths", [many_lengths(*FORMULAS["decay"], random)])
