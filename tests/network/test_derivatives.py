"""Every form of every operation, against finite differences of a network written afresh here."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, huber, rel_entr, softmax

import era_lab
from era_lab.core.blas import one_blas_thread
from era_lab.core.engine import Engine
from era_lab.plugin import activation, optimiser
from era_lab.scenarios.experiment import compose
from era_lab.testing.derivatives import DOUBLE, DerivativeChecks

UNITS = {
    "sigmoid": expit,
    "tanh": np.tanh,
    "linear": lambda z: z,
    "relu": lambda z: np.where(z > 0, z, 0.0),
    "softplus": lambda z: np.logaddexp(0, z),
    "squareplus": lambda z: (z + np.hypot(z, 1)) / 2,
    "sine": np.sin,
    "gaussian": lambda z: np.exp(-(z**2)),
}
OUTPUTS = UNITS | {"softmax": lambda z: softmax(z, axis=1)}
LOSSES = ["squared", "mse", "cross-entropy", "huber:delta=0.3", "exponential:alpha=0.1"]


@optimiser("probe", needs=["gauss-newton", "patterns"])
def probe(run, w, options):
    """Asks for every operation."""


def engine_for(network, threads=1):
    experiment = compose(network, probe, goal=-1.0)
    engine = Engine(experiment.composition, experiment.settings, threads=threads)
    run = engine.run
    run.active, run.task.range, run.best_error, run.stage_error = True, 1.0, np.inf, np.inf
    return engine


def outputs(network, w):
    a, layers = network.inputs.T, network.architecture.layers
    for k, (fan_in, units) in enumerate(pairwise(layers)):
        matrix, w = w[: (fan_in + 1) * units].reshape(-1, units), w[(fan_in + 1) * units :]
        kind = network.options.output if k == len(layers) - 2 else network.options.activation
        z = a @ matrix[:-1] + matrix[-1]
        if network.options.direct and k == len(layers) - 2:
            z += network.inputs.T @ w.reshape(-1, units)
        a = OUTPUTS[kind](z)
    return a


def pattern_errors(network, w, range_=1.0):
    y, t = outputs(network, w), network.targets.T
    mean, is_softmax = np.average(t, 0, weights_of(network)), network.options.output == "softmax"
    t = mean + range_ * (t - mean)
    terms = {
        "squared": lambda: (y - t) ** 2 / 2,
        "mse": lambda: (y - t) ** 2,
        "cross-entropy": lambda: rel_entr(t, y) + (0 if is_softmax else rel_entr(1 - t, 1 - y)),
        "huber:delta=0.3": lambda: huber(0.3, y - t),
        "exponential:alpha=0.1": lambda: np.expm1(0.1 * (y - t) ** 2) / 0.2,
    }[network.options.loss]()
    return terms.mean(1) * weights_of(network) / weights_of(network).sum()


def weights_of(network):
    return np.ones(network.patterns) if network.row_weights is None else network.row_weights


def curvatures(network, y):
    r = y - network.targets.T
    by_loss = {
        "squared": lambda: 1 + 0 * y,
        "mse": lambda: 2 + 0 * y,
        "cross-entropy": lambda: 1 / (y if network.options.output == "softmax" else y * (1 - y)),
        "huber:delta=0.3": lambda: np.minimum(1, 0.3 / abs(r)),
        "exponential:alpha=0.1": lambda: np.exp(0.1 * r**2) * (1 + 0.2 * r**2),
    }
    return (
        by_loss[network.options.loss]()
        * (weights_of(network) / weights_of(network).mean())[:, None]
    )


def differences(function, w, h=1e-6):
    return np.array([(function(w + e) - function(w - e)) / (2 * h) for e in h * np.eye(w.size)])


@st.composite
def networks(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    patterns = draw(st.sampled_from([1, 3, 4, 8, 13, 300]))
    loss = draw(st.sampled_from(LOSSES))
    output = draw(
        st.sampled_from(["sigmoid", "softmax"] if loss == "cross-entropy" else [*OUTPUTS])
    )
    targets = rng.random((patterns, draw(st.integers(1 + (output == "softmax"), 3))))
    network = era_lab.Network(
        rng.normal(size=(patterns, draw(st.integers(1, 3)))),
        targets / targets.sum(1, keepdims=True) if output == "softmax" else targets,
        hidden=draw(st.lists(st.integers(1, 3), max_size=3)),
        activation=draw(st.sampled_from(list(UNITS))),
        output=output,
        loss=loss,
        direct=draw(st.booleans()),
        row_weights=rng.uniform(0.1, 3, patterns) if draw(st.booleans()) else None,
        kernels=draw(st.booleans()),
    )
    return network, rng.uniform(-1, 1, network.size)


@settings(max_examples=80)
@given(networks(), st.sampled_from([1.0, 0.3, 0.0]))
def test_error_and_gradients_agree_with_finite_differences(case, range_):
    network, w = case
    engine = engine_for(network)
    run, g = engine.run, np.empty(network.size)
    run.set_range(range_)
    errors = pattern_errors(network, w, range_)
    slopes = differences(lambda v: pattern_errors(network, v, range_), w)

    assert run.error(w) == pytest.approx(errors.sum(), rel=1e-11, abs=1e-15)
    assert run.best_error == pytest.approx(pattern_errors(network, w).sum(), rel=1e-11)
    run.gradient(w, g)
    np.testing.assert_allclose(g, slopes.sum(1), atol=1e-8)
    chosen = np.arange(network.patterns)[::-2].copy()
    assert run.partial_gradient(w, chosen, g) == pytest.approx(errors[chosen].sum(), abs=1e-12)
    np.testing.assert_allclose(g, slopes[:, chosen].sum(1), atol=1e-8)
    np.testing.assert_allclose(network.predict(w), outputs(network, w), atol=1e-14)


@settings(max_examples=60)
@given(networks())
def test_its_plain_methods_agree_with_finite_differences_and_each_other(case):
    network, w = case
    DerivativeChecks(network, w, np.arange(min(network.size, 4)), DOUBLE).verify()


@settings(max_examples=30)
@given(networks())
def test_the_kronecker_factors_of_one_pattern_are_exact(case):
    network, w = case
    J = np.vstack([J for _, J in network.jacobian_blocks(w)])[:: network.patterns]
    for places, inputs, deltas in network.kronecker_factors(w, np.array([0])):
        columns = J[:, places.ravel()]
        block = network.error_scale * network.patterns * columns.T @ columns
        np.testing.assert_allclose(np.kron(inputs, deltas), block, atol=1e-10)


@settings(max_examples=60)
@given(networks(), st.sampled_from([0.0, 0.05]))
def test_the_gauss_newton_step_solves_the_damped_normal_equations(case, decay):
    network, w = case
    engine = engine_for(network)
    run, y = engine.run, outputs(network, w).ravel()
    run.set_decay(decay)
    run.gauss_newton(w)
    jacobian = differences(lambda v: outputs(network, v).ravel(), w)
    weights = curvatures(network, outputs(network, w)).ravel()
    hessian = (jacobian * weights) @ jacobian.T / y.size + decay * np.eye(w.size)
    gradient = differences(lambda v: pattern_errors(network, v).sum(), w) + decay * w

    s, solved = np.empty(w.size), np.empty(w.size)
    assert run.model.newton_step(s, 0.1)
    damped = hessian + 0.1 * np.eye(w.size)
    np.testing.assert_allclose(damped @ s, -gradient, atol=1e-7)
    run.model.solve(solved, w)
    np.testing.assert_allclose(damped @ solved, w, atol=1e-6)
    fall = -gradient @ s - s @ hessian @ s / 2
    assert run.model.predicted_fall(s) == pytest.approx(fall, abs=1e-7)


@pytest.mark.parametrize("kernels", [True, False])
@pytest.mark.parametrize(
    ("damping", "jit", "precision"), [(0.0, 1, 1e-8), (1.0, 0, 1e-5), (1.0, 1, 2**-8 / 9001**0.5)]
)
def test_a_large_normal_matrix_is_summed_in_blocks(damping, jit, precision, kernels, monkeypatch):
    """Machine code may round J to eight bits under damping, and those errors average out."""
    monkeypatch.setenv("ERA_LAB_JIT", str(jit))
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(9001, 4)), rng.normal(size=(9001, 2))
    network = era_lab.Network(x, y, [5, 3], kernels=kernels)
    w = rng.uniform(-1, 1, network.size)
    jacobian = differences(lambda v: outputs(network, v).ravel(), w)
    found = []
    for threads in (1, 3):
        engine = engine_for(network, threads)
        view, g = engine.run.task, np.empty(w.size)
        view.damping = damping
        with one_blas_thread():  # as the runner holds it
            view.normal_equations.call(view, w, g)
        assert view.jacobian_rows.size == 0
        found.append(view.gram.copy())
    np.testing.assert_array_equal(*found)
    np.testing.assert_allclose(found[0] / 9001, jacobian @ jacobian.T / 9001, atol=precision)
    np.testing.assert_allclose(g, network.gradient(w), atol=1e-14)


@pytest.mark.parametrize("kernels", [True, False])
@pytest.mark.parametrize("patterns", [8, 21, 12_001])
def test_wide_layers_and_many_patterns(patterns, kernels):
    """These shapes reach the kernel's loops, and the split between threads."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(patterns, 9)), rng.normal(size=(patterns, 2))
    network = era_lab.Network(x, y, [14, 15], kernels=kernels)
    w, v, g = rng.uniform(-0.5, 0.5, (3, network.size))
    along_v = (outputs(network, w + 1e-6 * v) - outputs(network, w - 1e-6 * v)).T.ravel() / 2e-6
    experiment = compose(network, "lm", "geodesic", goal=-1.0)
    engine = Engine(experiment.composition, experiment.settings, threads=2)
    run = engine.run
    run.active, run.task.range = True, 1.0

    assert run.gradient(w, g) == pytest.approx(pattern_errors(network, w).sum())
    r = (outputs(network, w) - y).T.ravel()
    assert g @ v == pytest.approx(r @ along_v / r.size)
    run.gauss_newton(w)
    run.model.times(g, v)
    assert g @ v == pytest.approx(along_v @ along_v / r.size)
    run.residuals(v)
    r = (outputs(network, v) - y).T.ravel()
    np.testing.assert_allclose(run.task.residual_values, r, atol=1e-13)
    run.pullback(w, g)
    assert g @ v == pytest.approx(r @ along_v / r.size)


def test_the_kernels_tanh_is_exact_to_rounding():
    network = era_lab.Network([0.0], [0.0], hidden=[], output="tanh")
    engine = engine_for(network)
    sizes = np.concatenate([np.geomspace(1e-100, 1e3, 400), np.linspace(0, 21, 400)])
    for z in np.concatenate([sizes, -sizes]):
        assert engine.run.error(np.array([0.0, z])) == pytest.approx(
            np.tanh(z) ** 2 / 2, rel=3e-15, abs=0
        )
    assert engine.run.error(np.array([0.0, np.nan])) == np.inf


@pytest.mark.parametrize("name", ["exp", "log", "log1p", "sin", "cos"])
def test_the_kernels_other_functions_are_exact_to_rounding(name):
    function = getattr(np, name)
    unit = activation("one-function", slope=lambda z, y: 1.0)(lambda z: function(z))
    asks = optimiser("asks", needs=["activations"])(lambda run, w, options: None)
    experiment = compose(era_lab.Network([0.0], [0.0], 1, unit), asks)
    engine = Engine(experiment.composition, experiment.settings)
    sizes = np.concatenate([np.geomspace(1e-200, 700, 999), np.linspace(0, 21, 999)])
    sums = np.concatenate([sizes, -sizes, [np.nan, -1.0, 1e4, -1e4]])
    if name not in ("sin", "cos"):
        sums = np.append(sums, [np.inf, -np.inf, 1e300])
    engine.run.activate(found := sums.copy(), False)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            found, function(sums), rtol=1e-15, atol=3e-16 * (name in "sincos")
        )


@given(networks())
def test_derivatives_by_the_inputs(case):
    network, w = case
    x = network.inputs.T[0]
    expected = differences(lambda v: network.predict(w, [v])[0], x).T
    np.testing.assert_allclose(network.input_slopes(w)[0], expected, atol=1e-8)


@pytest.mark.parametrize("loss", ["squared", "huber"])
@pytest.mark.parametrize("steering", [None, "era:steps=3", "bayes"])
def test_whole_row_weights_are_the_same_as_repeating_rows(loss, steering):
    rng = np.random.default_rng(0)
    x, y, counts = rng.normal(size=(30, 2)), rng.normal(size=30), rng.integers(0, 4, 30)
    weighted = era_lab.Network(x, y, 2, loss=loss, row_weights=counts)
    repeated = era_lab.Network(x.repeat(counts, 0), y.repeat(counts), 2, loss=loss)
    one, other = (
        era_lab.run(task, "lm", strategy=steering, runs=2, max_epochs=8)
        for task in (weighted, repeated)
    )
    np.testing.assert_allclose(one.errors, other.errors, rtol=1e-8)
