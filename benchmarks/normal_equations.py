"""An epoch of LM on a task of one's own, beside NumPy's J'J and SciPy's Cholesky in doubles.

    python benchmarks/normal_equations.py [--like avx2 | blas] [WEIGHTS...]

The task is linear and keeps its Jacobian, so supplying J costs nothing. There are four residuals
for each weight, and the damping stays where single precision is allowed.
"""

import argparse

import numpy as np
import processors
from scipy.linalg import cho_factor
from timing import clock, duration, heading, row

from era_lab.core.engine import Engine
from era_lab.execution.threads import one_blas_thread
from era_lab.plugin import Task
from era_lab.scenarios.experiment import compose

RESIDUALS_PER_WEIGHT = 4
EPOCHS = 3


class Blocks(Task):
    """It overrides only what a sum of squares must."""

    def __init__(self, jacobian):
        super().__init__(jacobian.shape[1], residual_count=len(jacobian))
        self.jacobian = jacobian

    def residuals(self, w):
        return self.jacobian @ w.astype(self.jacobian.dtype) - 1.0

    def jacobian_blocks(self, w):
        for J in np.array_split(self.jacobian, len(self.jacobian) // 250):
            yield J @ w.astype(J.dtype) - 1.0, J


def epoch(task, threads=1):
    readings = []
    experiment = compose(task, "lm", "simple-trust:u0=10", runs=1, max_epochs=EPOCHS)
    observer = lambda _: readings.append(clock())  # noqa: E731
    Engine(experiment.composition, experiment.settings, observer, threads).train(
        experiment.batch(np.arange(1))
    )
    return np.diff(readings[: EPOCHS + 1]).min()


def plain(jacobian):
    began = clock()
    matrix = jacobian.T @ jacobian
    matrix.flat[:: len(matrix) + 1] += 1.0
    cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    return clock() - began


def main(sizes):
    heading("weights", "NumPy", "LM's share of that", "gain on two cores")
    for size in sizes:
        jacobian = np.random.default_rng(0).normal(size=(RESIDUALS_PER_WEIGHT * size, size))
        task = Blocks(jacobian)
        floor, one = min(plain(jacobian), plain(jacobian)), epoch(task)
        ratios = one / floor, one / epoch(task, threads=2)
        row(size, duration(floor), *(f"{ratio:.2f}" for ratio in ratios))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--like", choices=processors.PROCESSORS, help=processors.HELP)
    parser.add_argument("weights", type=int, nargs="*", default=[1000, 2000, 5000])
    options = parser.parse_args()
    processors.imitate(options.like)
    with one_blas_thread():
        main(options.weights)
