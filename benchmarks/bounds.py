"""Count the evaluations that era-lab and SciPy need on classic problems with bounds.

    python benchmarks/bounds.py [FIRST_SEED]

Each problem is a sum of squares from Moré, Garbow and Hillstrom (1981). Each box is drawn around
the usual start, and cuts off the free minimum in about half of the parameters. Derivatives are
given. A method's cost is the number of points that it evaluates until its error is within a
millionth of the gap between the start and the lowest error found. Only boxes in which both methods
reach that are compared, and the rest are counted: they have several local minima.
"""

import sys
import warnings

import numpy as np
from scipy import optimize

import era_lab

BOXES = 8
GAP = 1e-6


def rosenbrock(x):
    return np.concatenate([10 * (x[1:] - x[:-1] ** 2), 1 - x[:-1]])


def powell(x):
    a, b, c, d = x.reshape(4, -1)
    return np.concatenate([a + 10 * b, 5**0.5 * (c - d), (b - 2 * c) ** 2, 10**0.5 * (a - d) ** 2])


def wood(x):
    a, b, c, d = x
    valleys = [10 * (b - a * a), 1 - a, 90**0.5 * (d - c * c), 1 - c]
    return np.array([*valleys, 10**0.5 * (b + d - 2), (b - d) / 10**0.5])


def beale(x):
    return np.array([1.5, 2.25, 2.625]) - x[0] * (1 - x[1] ** np.arange(1, 4))


def box_3d(x):
    t = np.arange(1, 11) / 10
    return np.exp(-t * x[0]) - np.exp(-t * x[1]) - x[2] * (np.exp(-t) - np.exp(-10 * t))


def biggs(x):
    t = np.arange(1, 14) / 10
    y = np.exp(-t) - 5 * np.exp(-10 * t) + 3 * np.exp(-4 * t)
    return x[2] * np.exp(-t * x[0]) - x[3] * np.exp(-t * x[1]) + x[5] * np.exp(-t * x[4]) - y


def brown_dennis(x):
    t = np.arange(1, 21) / 5
    return (x[0] + t * x[1] - np.exp(t)) ** 2 + (x[2] + x[3] * np.sin(t) - np.cos(t)) ** 2


def watson(x):
    powers = (np.arange(1, 30)[:, None] / 29) ** np.arange(x.size)
    slopes = powers[:, :-1] @ (np.arange(1, x.size) * x[1:])
    return np.append(slopes - (powers @ x) ** 2 - 1, [x[0], x[1] - x[0] ** 2 - 1])


def penalty(x):
    return np.append(1e-5**0.5 * (x - 1), x @ x - 0.25)


def trigonometric(x):
    return x.size - np.cos(x).sum() + np.arange(1, x.size + 1) * (1 - np.cos(x)) - np.sin(x)


def variably_dimensioned(x):
    total = np.arange(1, x.size + 1) @ (x - 1)
    return np.append(x - 1, [total, total**2])


def broyden(x):
    padded = np.pad(x, 1)
    return (3 - 2 * x) * x - padded[:-2] - 2 * padded[2:] + 1


def boundary_value(x):
    padded, h = np.pad(x, 1), 1 / (x.size + 1)
    return (
        2 * x - padded[:-2] - padded[2:] + h * h * (x + h * np.arange(1, x.size + 1) + 1) ** 3 / 2
    )


GRID = np.arange(1, 21) / 21
PROBLEMS = [
    (rosenbrock, [-1.2, 1]),
    (rosenbrock, [-1.2, 1] * 10),
    (powell, [3, -1, 0, 1]),
    (powell, np.repeat([3, -1, 0, 1], 5)),
    (wood, [-3, -1, -3, -1]),
    (beale, [1, 1]),
    (box_3d, [0, 10, 20]),
    (biggs, [1, 2, 1, 1, 1, 1]),
    (brown_dennis, [25, 5, -5, -1]),
    (watson, np.zeros(6)),
    (penalty, np.arange(1, 11)),
    (trigonometric, np.full(10, 0.1)),
    (variably_dimensioned, 1 - np.arange(1, 11) / 10),
    (broyden, -np.ones(30)),
    (boundary_value, GRID * (GRID - 1)),
]


class Counted:
    """A problem that notes the error at each new point."""

    def __init__(self, function, lower, upper):
        self.function, self.lower, self.upper, self.errors = function, lower, upper, {}

    def residuals(self, x):
        assert (self.lower <= x).all() and (x <= self.upper).all()
        r = self.function(x)
        self.errors.setdefault(x.tobytes(), r @ r)
        return r

    def jacobian(self, x):
        return np.array([self.function(x + 1e-40j * e).imag for e in np.eye(x.size)]).T * 1e40

    def error_and_gradient(self, x):
        r = self.residuals(x)
        return r @ r, 2 * r @ self.jacobian(x)


def era(optimiser):
    return lambda p, x0: era_lab.minimize(
        p.error_and_gradient, x0, True, optimiser, bounds=optimize.Bounds(p.lower, p.upper)
    )


def era_squares(optimiser):
    return lambda p, x0: era_lab.least_squares(
        p.residuals, x0, p.jacobian, optimiser, bounds=(p.lower, p.upper)
    )


def l_bfgs_b(p, x0):
    box = optimize.Bounds(p.lower, p.upper)
    return optimize.minimize(p.error_and_gradient, x0, (), "L-BFGS-B", True, bounds=box, tol=1e-12)


def trf(p, x0):
    tight = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-12)
    return optimize.least_squares(p.residuals, x0, p.jacobian, (p.lower, p.upper), **tight)


METHODS = {
    "bfgs": era("bfgs"),
    "lbfgs": era("lbfgs"),
    "L-BFGS-B": l_bfgs_b,
    "lm": era_squares("lm"),
    "nl2sol": era_squares("nl2sol"),
    "trf": trf,
}
PAIRS = [("bfgs", "L-BFGS-B"), ("lbfgs", "L-BFGS-B"), ("lm", "trf"), ("nl2sol", "trf")]


def draw_box(start, free, seed):
    random = np.random.default_rng(seed)
    is_cut = random.permutation(start.size) < (start.size + 1) // 2
    share = np.where(
        is_cut, random.uniform(0.3, 0.95, start.size), random.uniform(1.2, 3, start.size)
    )
    way = np.where(abs(free - start) > 1e-6, free - start, 1.0)
    ends = start + share * way, start - random.uniform(0.1, 2, start.size) * way
    return np.minimum(*ends), np.maximum(*ends)


def costs(function, start, lower, upper):
    """Return each method's evaluations until the target, which are infinite if it is missed."""
    traces = {}
    for name, method in METHODS.items():
        problem = Counted(function, lower, upper)
        if not method(problem, start).success and name in dict(PAIRS):
            print(f"{name} reported no success on {function.__name__}")
        traces[name] = np.array(list(problem.errors.values()))
    lowest = min(np.nanmin(trace) for trace in traces.values())
    target = lowest + GAP * min(traces["lm"][0] - lowest, max(lowest, GAP * traces["lm"][0]))
    return [np.argmax(t <= target) + 1 if (t <= target).any() else np.inf for t in traces.values()]


def main(first_seed):
    rows = []
    print(f"{'median evaluations':26}", *(f"{name:>9}" for name in METHODS))
    for function, start in PROBLEMS:
        start = np.array(start, float)
        free = optimize.least_squares(function, start, "cs").x
        boxes = [draw_box(start, free, first_seed + seed) for seed in range(BOXES)]
        rows += [costs(function, start, *box) for box in boxes]
        medians = np.median(rows[-BOXES:], axis=0)
        print(f"{function.__name__:22} {start.size:3}", *(f"{median:9.1f}" for median in medians))
    table = dict(zip(METHODS, np.transpose(rows), strict=True))
    for ours, theirs in PAIRS:
        a, b = table[ours], table[theirs]
        both = np.isfinite(a + b)
        print(
            f"{ours} / {theirs}: geometric mean {np.exp(np.log(a[both] / b[both]).mean()):.2f} on "
            f"{both.sum()} boxes; missed {np.isinf(a).sum()} against {np.isinf(b).sum()}"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
