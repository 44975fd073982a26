"""LM's two shortcuts: a refit of the last layer, and J'J from a sample."""

import numpy as np
import pytest

import era_lab
from era_lab.plugin import Network, optimiser

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(6000, 4))
Y = np.sin(X[:, :2]) + X[:, 2:] ** 2
WEIGHTS = RANDOM.uniform(0.5, 2, len(X))


@pytest.mark.parametrize("hidden", [(3,), (3, 2)], ids=str)
def test_a_projected_step_is_lm_s_and_then_a_ridge_regression_of_the_last_layer(hidden):
    network = Network(X[:50], Y[:50], hidden, row_weights=WEIGHTS[:50], direct=True)
    plain, projected = (
        era_lab.run(network, "lm", f"{step}:u0=1", runs=1, max_epochs=1).best
        for step in ("fletcher-trust", "projected-trust")
    )
    last = network.architecture.spans[-1]
    J = np.vstack([J for _, J in network.jacobian_blocks(plain)])[:, last]
    damped = network.error_scale * J.T @ J + np.eye(J.shape[1])
    plain[last] -= np.linalg.solve(damped, network.gradient(plain)[last])
    np.testing.assert_allclose(projected, plain, atol=1e-10)


@pytest.mark.parametrize("kernels", [True, False])
def test_a_sample_estimates_j_j_and_leaves_the_gradient_exact(kernels):
    network, models = Network(X, Y, 4, row_weights=WEIGHTS, kernels=kernels), []

    @optimiser("sampling", needs=["gauss-newton"])
    def sampling(run, w, options):
        for share in (1.0, 0.5, 0.5):
            run.gauss_newton(w, share)
            models.append((run.model.matrix.copy(), run.model.gradient.copy()))

    era_lab.run(network, sampling, runs=1)
    (whole, gradient), *samples = models
    for estimate, sample_gradient in samples:
        assert 1e-4 < np.linalg.norm(estimate - whole) / np.linalg.norm(whole) < 0.1
        np.testing.assert_allclose(sample_gradient, gradient, atol=1e-12)
    assert not np.array_equal(samples[0][0], samples[1][0])
