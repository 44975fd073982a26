import os

import numpy as np
import pytest
from scipy.linalg import block_diag

import era_lab
from era_lab.plugin import Network, strategy
from era_lab_builtin.strategies.hidden_units import place_network, reseed, sampled, soften
from era_lab_builtin.strategies.whitened import INPUT_RIDGE, whiten

INPUTS = np.random.default_rng(0).normal(size=(50, 2))


def operated_on(task, weights, operation):
    """Return the weights after the operation, and the function evaluations charged for it."""
    after = []

    @strategy("surgery", needs=["activations"], uses_optimiser=False)
    def surgery(run, w, options):
        operation(run, w)
        after.extend([w.copy(), run.functions])

    era_lab.run(task, strategy=surgery, starts=[weights])
    return after


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
@pytest.mark.parametrize("fault", ["redundant", "saturated", "unused"])
def test_reseeding_replaces_a_useless_unit_and_keeps_the_outputs(activation, fault):
    task = Network(INPUTS, np.sin(INPUTS), hidden=3, activation=activation)
    w = 2 * np.random.default_rng(1).normal(size=task.size)
    incoming, outgoing = task.architecture.matrices(w)
    if fault == "redundant":
        incoming[:, 1], outgoing[1] = incoming[:, 0], outgoing[0] / 2
    elif fault == "saturated":
        incoming[-1, 1] = 100
    else:
        outgoing[1] = 0
    after, charged = operated_on(task, w, lambda run, w: reseed(run, w, 4, 2.0, 0.0))
    is_changed = (task.architecture.matrices(after)[0] != incoming).any(axis=0)
    assert list(is_changed) == [False, True, False]
    assert task.predict(after) == pytest.approx(task.predict(w), abs=0.01)
    assert charged == pytest.approx(1 + 4 * 3 / task.size)  # a pass, and four units of 3 weights


def test_softening_keeps_each_boundary_and_spares_gentle_units():
    task = Network(INPUTS, INPUTS[:, 0], hidden=2)
    w = np.array([30.0, 0.1, -20.0, 0.2, 5.0, 0.3, 1.0, 1.0, 0.0])
    after, charged = operated_on(task, w, lambda run, w: soften(run, w, 1.5))
    old, new = (task.architecture.matrices(weights)[0] for weights in (w, after))
    assert (INPUTS @ new[:-1, 0]).std() == pytest.approx(1.5)
    assert new[:, 0] / old[:, 0] == pytest.approx(new[0, 0] / old[0, 0])
    assert list(new[:, 1]) == list(old[:, 1])
    assert charged == pytest.approx(6 / 9)


def test_placing_keeps_each_direction_and_puts_its_boundary_among_the_patterns():
    inputs = 1000 + 50 * INPUTS
    task = Network(inputs, 300 + 20 * INPUTS[:, 0], hidden=3, activation="sigmoid")
    w = np.random.default_rng(1).normal(size=task.size)
    after, _ = operated_on(
        task, w, lambda run, w: place_network(run, w, sampled(run, run.task.inputs), 0.7, 0.4)
    )
    (old, _), (new, _) = (task.architecture.matrices(weights) for weights in (w, after))
    sums = inputs @ new[:-1] + new[-1]
    assert sums.std(axis=0) == pytest.approx(1.4)  # a sigmoid is half as steep as tanh
    assert all(sums.min(axis=0) < 0) and all(sums.max(axis=0) > 0)
    assert new[0] / new[1] == pytest.approx(old[0] / old[1])
    assert task.predict(after).mean() == pytest.approx(300, abs=30)


def test_the_metric_inverts_the_products_of_each_layers_inputs():
    inputs, targets = INPUTS @ [[3, 1], [0, 0.1]] + 5, 2 * INPUTS[:, 0]
    task = Network(inputs, targets, hidden=3)
    w, metric = np.random.default_rng(1).normal(size=task.size) / 5, np.empty((13, 13))
    operated_on(
        task, w, lambda run, w: whiten(run, metric, w, sampled(run, run.task.inputs), 2.0, 0.5)
    )

    def inverse(below, ridge):
        a = np.column_stack([below, np.ones(len(below))])
        return np.linalg.inv(a.T @ a / len(a) + np.diag([*ridge, 0]))

    incoming = task.architecture.matrices(w)[0]
    first = 2 * inverse(inputs, INPUT_RIDGE * inputs.var(axis=0))
    second = targets.var() * inverse(np.tanh(inputs @ incoming[:-1] + incoming[-1]), [0.5] * 3)
    assert metric == pytest.approx(block_diag(np.kron(first, np.eye(3)), second))


@pytest.mark.parametrize("method", ["ssbfgs", "ssbroyden"])
def test_a_handed_inverse_hessian_gives_newtons_step(method):
    targets, design = np.sin(INPUTS[:, 0]) + INPUTS[:, 1], np.c_[INPUTS, np.ones(50)]
    exact = np.linalg.lstsq(design, 0.3 * targets, rcond=None)[0]

    @strategy("handing", uses=["metric"])
    def handing(run, w, options):
        run.metric[:] = np.linalg.inv(design.T @ design / 50)
        run.hands_metric = True
        run.minimise(w, max_epochs=1)

    task = Network(INPUTS, 0.3 * targets, hidden=())
    result = era_lab.run(task, method, strategy=handing, starts=[np.zeros(3)])
    assert result.best == pytest.approx(exact, abs=1e-12)


def test_auto_takes_a_network_too_large_for_a_matrix():
    task = Network(INPUTS, INPUTS[:, 0], hidden=(200, 200))
    result = era_lab.run(task, "lbfgs", strategy="auto", runs=1, max_epochs=5)
    assert result.errors[0] < result.start_errors[0]


def test_auto_needs_fewer_gradients_than_restarts_of_bfgs():
    task = "teacher:inputs=5,hidden=8,instance=3"
    auto, restarts = (
        era_lab.run(task, "bfgs", strategy=name, runs=30) for name in ("auto", "restarts")
    )
    assert auto.success == 1
    assert auto.ert < 0.6 * restarts.ert


@pytest.mark.parametrize(
    ("task", "optimiser", "strategy"),
    [
        ("parity:bits=3,hidden=3-2", "lm", "auto"),
        ("parity:bits=3,loss=cross-entropy", "lm", "auto"),
        ("parity:bits=3,hidden=4,activation=relu,direct=true", "lm", "auto"),
        ("parity:bits=3", "lm", "auto:descent=bfgs,place=false,aim=false,repairs=2,candidates=3"),
        ("parity:bits=3", "lm", "auto:descent=optimiser"),
        ("parity:bits=3", "bfgs", "auto:descent=optimiser"),
        ("rastrigin:size=2", "bfgs", "auto"),
    ],
)
def test_auto_suits_other_networks_optimisers_and_tasks(task, optimiser, strategy):
    assert era_lab.run(task, optimiser, strategy=strategy, runs=20, goal=1e-3).success >= 0.95


@pytest.mark.parametrize(("size", "offset"), [(1e-4, 0), (1e4, 0), (1, 1e3)])
def test_the_units_of_the_data_do_not_matter(size, offset):
    inputs = np.column_stack([INPUTS * size + offset, np.zeros(50), np.full(50, 0.3)])
    targets = size * np.tanh(INPUTS @ [[2, 1], [-1, 2]]).sum(axis=1) + offset
    task = Network(inputs, targets, hidden=2)
    result = era_lab.run(task, strategy="auto", runs=10, goal=1e-6 * size**2, max_efes=2000)
    assert result.success == 1


def test_rows_without_weight_are_not_fitted():
    targets, counts = np.tanh(2 * INPUTS[:, 0]), np.arange(50) % 5
    task = Network(INPUTS, np.where(counts > 0, targets, 9), hidden=4, row_weights=counts)
    result = era_lab.run(task, strategy="auto", runs=5, goal=1e-8)
    assert result.success == 1
    assert task.predict(result.weights[0])[:, 0] == pytest.approx(targets, abs=0.01)


def test_with_an_unreachable_goal_auto_ends_converged_on_its_best():
    # Two patterns contradict each other, so the least error is 2 (1/2)^2 / (2 * 3).
    task = Network([0, 0, 1], [0, 1, 1], hidden=2)
    result = era_lab.run(task, "lm", strategy="auto", runs=3, goal=0, max_epochs=500)
    assert result.errors == pytest.approx(1 / 12)
    assert result.stops != ["epochs"] * 3


@pytest.mark.skipif("ERA_LAB_DATA" not in os.environ, reason="ERA_LAB_DATA is not set")
def test_the_optimiser_takes_over_where_bfgs_creeps():
    task = "proben1:set=thyroid1,hidden=2"
    result = era_lab.run(task, strategy="auto", runs=4, goal=0.0034, max_efes=8000)
    assert result.success == 1
