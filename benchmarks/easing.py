"""Whether ERA's idea helps an equation: let its conditions' data, or a coefficient, out in stages.

    python benchmarks/easing.py [RUNS]

LM trains a small network on fixed points for 100 epochs in all: on the real problem, or after four
stages of 10 epochs. It prints the median relative L2 error, and then each run's.
"""

import sys

import numpy as np

import era_lab
from era_lab.scenarios.experiment import compose

NETWORK = {"hidden": (10, 10, 10), "points": 600}
SPEED = 50


def convection(eases_coefficient):
    if not eases_coefficient:
        return compose({"name": "convection", "speed": SPEED, **NETWORK}).task

    def speed(ease):
        return SPEED * (1 + 4 * ease) / 5

    def exact(x, t, ease=1):
        return np.sin(x - speed(ease) * t)

    return era_lab.Equation(
        lambda u, ease: u.t + speed(ease) * u.x,
        {"x": (0, 2 * np.pi), "t": (0, 1)},
        [(face, lambda u, x, t, ease: u - exact(x, t, ease)) for face in ({"t": 0}, {"x": 0})],
        exact=exact,
        **NETWORK,
    )


def allen_cahn(eases_coefficient):
    bundled = compose({"name": "allen-cahn", **NETWORK}).task
    if eases_coefficient:
        return bundled
    return era_lab.Equation(
        lambda u: u.t - 1e-4 * u.xx - 5 * u * (1 - u * u),
        {"x": (-1, 1), "t": (0, 1)},
        [({"t": 0}, lambda u, x: u - x * x * np.cos(np.pi * x))],
        periodic="x",
        exact=bundled.exact,
        **NETWORK,
    )


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 9
    for problem in (convection, allen_cahn):
        for eased in ("nothing", "data", "coefficient"):
            task = problem(eased == "coefficient")
            strategy = None if eased == "nothing" else "era:steps=4,stage_epochs=10"
            result = era_lab.run(
                task, "lm", "anderson", strategy, runs=runs, max_epochs=100, jobs=1
            )
            errors = np.sort([task.test_error(w) for w in result.weights])
            print(problem.__name__, eased, *(f"{e:.1e}" for e in (np.median(errors), *errors)))
