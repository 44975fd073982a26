"""An equation is a task like any other."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import era_lab
from era_lab.host.registry import registry
from era_lab.scenarios.experiment import compose
from era_lab_builtin.tasks.equations import allen_cahn_reference

SMALL = "allen-cahn:hidden=4,points=40"
TASK = compose(SMALL).task
INVERSE = era_lab.Equation(
    lambda u, k: u.t + k * u,
    {"t": (0, 1)},
    unknowns={"k": 1.0},
    measured={"t": [0, 0.5, 1], "u": np.exp([0, -1, -2])},
    hidden=(3, 3),
    points=30,
)
METHODS = [
    component
    for kind in ("optimiser", "step", "strategy")
    for component in registry().components(kind)
]


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_every_method_runs_and_reports_the_real_error(method, monkeypatch):
    monkeypatch.setenv("ERA_LAB_JIT", "0")
    parts = {method.kind: method.name}
    if getattr(method, "family", None) == "line-search":
        parts["optimiser"] = "bfgs"
    for task in (TASK, INVERSE):
        result = era_lab.run(task, **parts, runs=1, max_efes=30, jobs=1)
        assert result.errors[0] == pytest.approx(task.error(result.weights[0]))


@pytest.mark.parametrize(
    "method",
    [
        {"step": "anderson"},
        {"step": "projected-trust"},
        {"strategy": "era"},
        {"strategy": "grow"},
        {"strategy": "prune"},
        {"strategy": "auto"},
    ],
    ids=str,
)
def test_methods_made_for_networks_find_a_coefficient(method):
    result = era_lab.run(INVERSE, "lm", **method, runs=3, goal=1e-8, max_epochs=1000, jobs=1)
    assert INVERSE.ansatz.unknowns(result.best) == pytest.approx([2], abs=0.01)


@pytest.mark.parametrize(
    "method",
    [
        {"optimiser": "bp:layer_factor=2"},
        {"optimiser": "near-diagonal-lm"},
        {"strategy": "bayes:groups=inputs"},
    ],
    ids=str,
)
def test_methods_that_go_layer_by_layer_also_move_the_unknowns(method):
    result = era_lab.run(INVERSE, **method, runs=1, max_epochs=20, jobs=1)
    assert INVERSE.ansatz.unknowns(result.best) != 1


@pytest.mark.parametrize(
    "strategy",
    ["resample:stage_epochs=3", "resample:stage_epochs=3,balance=true", "balance:stage_epochs=3"],
)
def test_an_adapting_run_is_repeatable_and_can_be_stored_and_replayed(strategy, tmp_path):
    def run(**more):
        return era_lab.run(SMALL, "lm", strategy=strategy, runs=3, max_epochs=10, **more)

    result = run(jobs=1, store=tmp_path / "runs.db")
    np.testing.assert_array_equal(result.weights, run(jobs=2).weights)
    np.testing.assert_allclose(result.errors, [TASK.error(w) for w in result.weights])
    trace = era_lab.replay(result, 1)
    assert trace.best_errors[-1] == result.errors[1] < trace.errors[0]
    assert (trace.stage_errors != trace.errors).any()


def test_resampling_gathers_points_where_the_residual_is_large():
    task = era_lab.Equation(
        lambda u, x: u.x - 1e3 * (abs(x - 0.5) < 0.02), {"x": (0, 1)}, hidden=3, points=200
    )
    moved = task.resampled(np.zeros(task.size), np.random.default_rng(0))
    before, after = (np.sum(abs(each.points[0] - 0.5) < 0.02) for each in (task, moved))
    assert after > 4 * before and not np.isin(moved.points[0], task.points[0]).any()


def test_easing_scales_the_data_unless_a_function_names_ease():
    def task(share, rate=lambda u: u.t + u):
        conditions = [({"t": 0}, lambda u: u - share), ({"t": 1}, lambda u: u + share)]
        return era_lab.Equation(rate, {"t": (0, 1)}, conditions, hidden=3, points=20)

    def unweighted(task, w):
        return [next(task.blocks_of(term, w)).residuals / task.weights[term] for term in range(3)]

    w = np.linspace(-1, 1, task(1).size)
    low = w.copy()
    low[-4:] /= 4  # the last layer, since the smaller problem has a quarter of the spread
    eased, smaller = unweighted(task(1).eased(0.25), low), unweighted(task(0.25), w)
    named = unweighted(task(1, lambda u, ease: u.t + ease * u).eased(0.25), w)
    slower = unweighted(task(1, lambda u: u.t + 0.25 * u), w)
    np.testing.assert_allclose(np.hstack(named), np.hstack(slower))
    np.testing.assert_allclose(np.hstack(eased), np.hstack(smaller))


def test_a_store_can_tell_equations_apart():
    specs = "convection:hidden=3", "convection:hidden=3", "convection:hidden=3,speed=31"
    first, again, other = (compose(spec).task.checksum() for spec in specs)
    assert first == again != other


@pytest.mark.parametrize("name", ["burgers", "poisson", "helmholtz", "convection", "wave"])
def test_a_reference_satisfies_its_equation(name):
    task, h = compose(name).task, 1e-5
    for term, points in zip(task.terms, task.points, strict=True):
        points = points[-20:]

        def differenced(at, derivative):
            if not derivative:
                return task.exact(*at.T)
            step = h * np.eye(2)[derivative[0]]
            up, down = (differenced(at + way, derivative[1:]) for way in (step, -step))
            return (up - down) / (2 * h)

        reads = np.array([differenced(points, read.derivative) for read in term.reads])
        np.testing.assert_allclose(term(points, reads), 0, atol=1e-4)


def test_the_reference_for_allen_cahn_agrees_with_the_method_of_lines():
    x, width = np.linspace(-1, 1, 2000, endpoint=False, retstep=True)

    def rate(_, u):
        return 1e-4 * (np.roll(u, 1) - 2 * u + np.roll(u, -1)) / width**2 + 5 * u * (1 - u * u)

    end = solve_ivp(rate, (0, 1), x * x * np.cos(np.pi * x), rtol=1e-7, atol=1e-9).y[:, -1]
    np.testing.assert_allclose(allen_cahn_reference().ev(x, 1.0), end, atol=1e-3)
