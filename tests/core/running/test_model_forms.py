"""A model's steps, unrolled and in loops, against NumPy."""

import numpy as np
import pytest

from era_lab.core.engine import Engine
from era_lab.plugin import Task, optimiser
from era_lab.scenarios.experiment import compose


@optimiser("probe", needs=["gauss-newton"])
def probe(run, w, options):
    """Asks for a model."""


class Linear(Task):
    def __init__(self, jacobian):
        super().__init__(jacobian.shape[1], residual_count=len(jacobian))
        self.jacobian = jacobian

    def residuals(self, w):
        return self.jacobian @ w - 1.0

    def jacobian_blocks(self, w):
        yield self.residuals(w), self.jacobian


def linearised(jacobian):
    experiment = compose(Linear(jacobian), probe, goal=-1.0)
    engine = Engine(experiment.composition, experiment.settings)
    engine.run.active = True
    engine.run.gauss_newton(np.zeros(jacobian.shape[1]))
    return engine


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (4, 9), (12, 5), (10, 10), (9, 14), (30, 11)])
def test_a_step_solves_the_damped_equations_and_leaves_the_factor(shape):
    J = np.random.default_rng(0).normal(size=shape)
    engine = linearised(J)
    model, s, (m, n) = engine.run.model, np.empty(shape[1]), shape
    assert model.newton_step(s, 0.1)
    np.testing.assert_allclose((J.T @ J / m + 0.1 * np.eye(n)) @ s, J.mean(axis=0), atol=1e-13)
    products = J @ J.T if m < n else J.T @ J
    np.testing.assert_allclose(model.matrix, products, atol=1e-13)
    factor = np.linalg.cholesky(products / m + 0.1 * np.eye(len(products)))
    np.testing.assert_allclose(np.tril(model.factor), factor, atol=1e-13)


@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize("pivot", [0.0, -1.0, np.inf, np.nan])
def test_a_matrix_that_is_not_definite_gives_no_step(place, pivot):
    engine = linearised(np.eye(3))
    model, s = engine.run.model, np.full(3, 7.0)
    model.matrix[place, place] = pivot
    assert not model.newton_step(s, 0.0)
    assert (s == 7.0).all()
