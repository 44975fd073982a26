"""An epoch of LM on a task of one's own, beside NumPy's J'J and SciPy's Cholesky in doubles.

    python benchmarks/normal_equations.py [WEIGHTS...]

The task is linear and keeps its Jacobian, so supplying J costs nothing. There are four residuals
for each weight, and the damping stays where single precision is allowed.
"""

import sys

import numpy as np
from scipy.linalg import cho_factor
from timing import clock, duration, heading, row

from era_lab.core.engine import Engine
from era_lab.execution.threads import one_blas_thread
from era_lab.native import gram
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


def by_blas(task):
    usual = gram.rough_products
    gram.rough_products = lambda may_compile: gram.add_products
    try:
        return epoch(task)
    finally:
        gram.rough_products = usual


def main(sizes):
    heading("weights", "NumPy", "LM's share of that", "by BLAS, as on ARM", "gain on two cores")
    for size in sizes:
        jacobian = np.random.default_rng(0).normal(size=(RESIDUALS_PER_WEIGHT * size, size))
        task = Blocks(jacobian)
        floor, one = min(plain(jacobian), plain(jacobian)), epoch(task)
        ratios = one / floor, by_blas(task) / floor, one / epoch(task, threads=2)
        row(size, duration(floor), *(f"{ratio:.2f}" for ratio in ratios))


if __name__ == "__main__":
    with one_blas_thread():
        main([int(word) for word in sys.argv[1:]] or [1000, 2000, 5000])
