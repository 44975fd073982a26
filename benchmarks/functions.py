"""Time `era_lab.minimize` and `era_lab.least_squares` against SciPy, on Python functions.

    python benchmarks/functions.py

Each problem has a known answer. era-lab runs with its defaults. Each SciPy method gets the loosest
tolerance at which it is as accurate as era-lab, or reaches `DIGITS`, and the fastest such method
is shown. The ratio is era-lab's CPU time over SciPy's, so below 1 is faster. With ERA_LAB_DATA set,
NIST's problems are included.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy import optimize
from threadpoolctl import threadpool_limits

import era_lab

DIGITS = 6
TOLERANCES = 10.0 ** -np.arange(3, 16)


def digits(x, answer):
    return -math.log10(np.max(abs(x - answer) / abs(answer)) + 1e-16)


def seconds(call):
    """The least CPU time of a call, over about a fifth of a second."""
    times = []
    while len(times) < 3 or sum(times) < 0.2:
        began = time.process_time()
        call()
        times.append(time.process_time() - began)
    return min(times)


def peaks(count, rows):
    """Gaussian peaks with noise, on a known answer that a long run has refined."""
    t = np.linspace(0, count + 1, rows)[:, None]
    truth = np.concatenate([np.linspace(1, 2, count), np.arange(1, count + 1), np.full(count, 0.3)])

    def shapes(b):
        height, at, width = b.reshape(3, count)
        z = (t - at) / width
        return height, width, z, np.exp(-z * z)

    def residuals(b):
        height, _, _, bell = shapes(b)
        return bell @ height - y

    def jacobian(b):
        height, width, z, bell = shapes(b)
        shift = 2 * z * bell * height / width
        return np.hstack([bell, shift, shift * z])

    y = shapes(truth)[3] @ truth[:count] + np.random.default_rng(0).normal(0, 0.05, rows)
    answer = truth
    for _ in range(30):
        answer = answer - np.linalg.lstsq(jacobian(answer), residuals(answer))[0]
    return residuals, jacobian, truth + 0.12, answer


def logistic(size, rows):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(rows, size))
    signed = inputs * np.sign(inputs.sum(axis=1) + random.logistic(size=rows) * size**0.5)[:, None]

    def loss(w):
        return np.logaddexp(0, -signed @ w).mean()

    def gradient(w):
        return -(1 / (1 + np.exp(signed @ w))) @ signed / rows

    answer = optimize.root(gradient, np.zeros(size), tol=1e-14).x
    return loss, gradient, np.zeros(size), answer


def rosenbrock(size):
    return optimize.rosen, optimize.rosen_der, np.linspace(0.2, 0.6, size), np.ones(size)


def least_squares_problems():
    for count, rows in ((1, 30), (3, 1000), (10, 10_000)):
        yield f"peaks {rows} x {3 * count}", *peaks(count, rows)
    if "ERA_LAB_DATA" in os.environ:
        sys.path.append(str(Path(__file__).parents[1] / "tests"))
        import nist

        for problem in map(nist.read, nist.MODELS):
            start = problem.starts[0]
            yield problem.name, problem.residuals, problem.jacobian, start, problem.certified


def minimize_problems():
    for size in (2, 10, 50):
        yield f"rosenbrock {size}", *rosenbrock(size)
    for size, rows in ((5, 200), (30, 5000)):
        yield f"logistic {rows} x {size}", *logistic(size, rows)


def scipy_least_squares(function, start, jac, method, tolerance):
    tolerances = dict.fromkeys(("ftol", "xtol", "gtol"), tolerance)
    schemes = [jac] if jac else ["2-point", "3-point"]
    solve = partial(optimize.least_squares, function, start, method=method, max_nfev=5000)
    return [partial(solve, jac=scheme, **tolerances) for scheme in schemes]


def scipy_minimize(function, start, jac, method, tolerance):
    solve = partial(optimize.minimize, function, start, method=method, tol=tolerance)
    return [partial(solve, jac=scheme) for scheme in ([jac] if jac else ["2-point", "3-point"])]


def fastest_peer(peer, methods, function, start, jac, answer, wanted):
    found = []
    for method in methods:
        ladders = zip(*(peer(function, start, jac, method, t) for t in TOLERANCES), strict=True)
        for ladder in ladders:
            call = next((call for call in ladder if digits(call().x, answer) >= wanted), None)
            if call is not None:
                found.append((seconds(call), method))
    return min(found, default=(math.nan, "none"))


def compare(ours, peer, methods, problems):
    print(f"\n{ours.__name__:22} derivative  digits  era-lab ms  SciPy ms  method     ratio")
    ratios = []
    for name, function, derivative, start, answer in problems:
        for jac in (derivative, None):
            call = partial(ours, function, start, jac)
            reached, own = digits(call().x, answer), seconds(call)
            wanted = min(reached, DIGITS)
            other, method = fastest_peer(peer, methods, function, start, jac, answer, wanted)
            ratios.append(own / other)
            print(
                f"{name:22} {'given' if jac else 'none':10} {reached:7.1f} {1e3 * own:11.2f} "
                f"{1e3 * other:9.2f}  {method:9} {own / other:6.2f}"
            )
    summarise(ours.__name__, ratios)
    return ratios


def summarise(name, ratios):
    mean, worst = np.exp(np.nanmean(np.log(ratios))), np.nanmax(ratios)
    slower = f"{np.sum(np.array(ratios) > 1.05)} of {np.isfinite(ratios).sum()} over 1.05"
    print(f"{name}: geometric mean {mean:.2f}, worst {worst:.2f}, {slower}")


def first_call():
    """Return the seconds that a new process takes to import and minimise, with an empty cache."""
    script = "import era_lab, scipy.optimize as o; era_lab.minimize(o.rosen, [-1.2, 1])"
    with tempfile.TemporaryDirectory() as cache:
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", script], env=os.environ | {"ERA_LAB_CACHE": cache}, check=True
        )
        return time.perf_counter() - began


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"first call: {first_call():.2f} s")
    with threadpool_limits(1):
        ratios = compare(
            era_lab.least_squares, scipy_least_squares, ("lm", "trf"), least_squares_problems()
        )
        ratios += compare(
            era_lab.minimize, scipy_minimize, ("BFGS", "L-BFGS-B"), minimize_problems()
        )
    summarise("all", ratios)
