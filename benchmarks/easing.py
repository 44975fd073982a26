"""Whether ERA's idea helps an equation: let its conditions' data, or a coefficient, out in stages.

    python benchmarks/easing.py [RUNS]

Geodesic LM trains a small network on fixed points for 150 epochs in all: on the real problem, or
after four stages of 15 epochs that begin at a fifth of the data or of the coefficient. It prints
each run's relative L2 error, in order.
"""

import sys

import numpy as np
from numpy import cos, pi, sin

import era_lab
from era_lab_builtin.tasks.equations import allen_cahn_reference

NETWORK = {"hidden": (10, 10, 10), "points": 600}
SPEED = 50
FIRST_SHARE = 0.2


def shares(part, ease):
    """Return the share of the data that is let out, and that of the coefficient."""
    share = FIRST_SHARE + (1 - FIRST_SHARE) * ease
    return (share, 1) if part == "data" else (1, share)


def convection(part):
    def exact(x, t, ease=1):
        data, coefficient = shares(part, ease)
        return data * sin(x - coefficient * SPEED * t)

    return era_lab.Equation(
        lambda u, ease: u.t + shares(part, ease)[1] * SPEED * u.x,
        {"x": (0, 2 * pi), "t": (0, 1)},
        [(face, lambda u, x, t, ease: u - exact(x, t, ease)) for face in ({"t": 0}, {"x": 0})],
        exact=exact,
        **NETWORK,
    )


def allen_cahn(part):
    return era_lab.Equation(
        lambda u, ease: u.t - 1e-4 * u.xx - shares(part, ease)[1] * 5 * u * (1 - u * u),
        {"x": (-1, 1), "t": (0, 1)},
        [({"t": 0}, lambda u, x, ease: u - shares(part, ease)[0] * x * x * cos(pi * x))],
        periodic="x",
        exact=lambda x, t: allen_cahn_reference().ev(x, t),
        **NETWORK,
    )


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 5
    for problem in (convection, allen_cahn):
        for part in (None, "data", "coefficient"):
            task = problem(part)
            strategy = "horizon:steps=4,stage_epochs=15" if part else None
            step = "geodesic:shrink=2,grow=3"
            result = era_lab.run(task, "lm", step, strategy, runs=runs, max_epochs=150, jobs=1)
            errors = np.sort([task.test_error(w) for w in result.weights])
            print(problem.__name__, part or "plain", *(f"{e:.1e}" for e in errors), flush=True)
