"""Promises of every registered component, so that new ones are covered without being named."""

import itertools
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

import era_lab
from era_lab.errors import IncompatibleError
from era_lab.host.registry import registry
from era_lab.scenarios.experiment import compose
from era_lab.testing import assert_contract, components_of
from era_lab.testing.problems import EASY

COMPONENTS = components_of("era-lab")
METHODS = [c for c in COMPONENTS if c.kind in ("optimiser", "step", "strategy")]
OPTIMISERS, STEPS = ([c for c in COMPONENTS if c.kind == kind] for kind in ("optimiser", "step"))
LINE_SEARCHES, TRUST_REGIONS = (
    [step for step in STEPS if step.family == family] for family in ("line-search", "trust-region")
)


def name(component):
    return component.name


def is_valid(optimiser, step):
    is_supplied = "gauss-newton" in optimiser.needs or not step.needs & {
        "gauss-newton",
        "residuals",
    }
    return step.family in optimiser.steps and is_supplied


PAIRINGS = list(itertools.product(OPTIMISERS, STEPS))


@pytest.mark.parametrize("component", COMPONENTS, ids=name)
def test_a_component_keeps_its_promises(component, tmp_path):
    spec = {"name": component}
    if component.name == "proben1":
        if not os.environ.get("ERA_LAB_DATA"):
            pytest.skip("ERA_LAB_DATA does not name a folder of data sets")
        spec["set"] = "cancer1"
    if component.kind == "export":
        program = {"c": "cc", "matlab": "octave-cli"}.get(component.name)
        if component.evaluate is None or (program and not shutil.which(program)):
            pytest.skip("there is nothing here to run this form with")
    if component.function.__module__.endswith("tasks.equations"):
        spec |= {"hidden": 3, "points": 30}
    if component.name == "table":
        rows = "".join(f"{x},{x % 3},{np.sin(x)}\n" for x in range(30))
        (tmp_path / "data.csv").write_text("a,b,y\n" + rows)
        spec["file"] = tmp_path / "data.csv"
    assert_contract(spec, examples=12)


@pytest.mark.parametrize(("optimiser", "step"), [p for p in PAIRINGS if is_valid(*p)], ids=name)
def test_a_valid_pairing_keeps_its_promises(optimiser, step):
    assert_contract(optimiser, step=step, examples=3, seed=1)


def test_every_other_pairing_is_refused_with_a_reason():
    task, invalid = EASY.task(), [pair for pair in PAIRINGS if not is_valid(*pair)]
    assert invalid
    for optimiser, step in invalid:
        with pytest.raises(IncompatibleError, match=r"needs a|sets its own") as refusal:
            compose(task, optimiser, step)
        assert f"'{optimiser.name}'" in str(refusal.value)
        assert f"'{step.name}'" in str(refusal.value)


@pytest.mark.parametrize(("optimiser", "step"), [("bfgs", "wolfe"), ("lm", "fletcher-trust")])
def test_plain_python_works_in_every_position_beside_compiled_code(optimiser, step):
    def either(kind, name):
        marked = registry().get(kind, name)
        return marked, replace(marked, function=marked.function.source)

    data = EASY.arguments.values()
    tasks = [era_lab.Network(*data, 2, "sigmoid", "sigmoid", kernels=k) for k in (True, False)]
    positions = [tasks, either("optimiser", optimiser), either("step", step)]
    results = [
        era_lab.run(*parts, {"name": era, "steps": 2, "tolerance": 1e-3}, runs=3, goal=1e-3)
        for *parts, era in itertools.product(*positions, either("strategy", "era"))
    ]
    assert results[0].success == 1
    for result in results[1:]:
        np.testing.assert_array_equal(result.efes, results[0].efes)
        np.testing.assert_allclose(result.weights, results[0].weights, atol=1e-5)


@pytest.mark.parametrize("step", LINE_SEARCHES, ids=name)
def test_a_line_search_shortens_a_trial_whose_error_is_nan(step):
    barrier = era_lab.Function(lambda x: 10 * x[0] - np.log(x[0]), lambda x: 10 - 1 / x, size=1)
    result = era_lab.run(barrier, "bfgs", step, starts=[[1.0]], goal=0, min_progress=0)
    assert result.best[0] == pytest.approx(0.1, rel=1e-4)


@pytest.mark.parametrize("step", LINE_SEARCHES, ids=name)
def test_a_line_search_survives_a_bracket_that_closes_on_a_kink(step):
    kink = era_lab.Function(lambda x: abs(x[0] - 1 / 3), lambda x: np.sign(x - 1 / 3), size=1)
    strict = {"q": 1e-9} if "q" in step.options.model_fields else {}
    result = era_lab.run(kink, "bfgs", {"name": step} | strict, starts=[[0.0]], goal=-1)
    assert result.best[0] == pytest.approx(1 / 3, abs=1e-4)
    assert result.stops[0] in ("stalled", "stationary")


@pytest.mark.parametrize("step", TRUST_REGIONS, ids=name)
def test_a_trust_region_survives_a_singular_model(step):
    twins = era_lab.Network([[0, 0], [1, 1], [2, 2], [3, 3]], [0, 1, 0, 1], hidden=10)
    least = {"u0": 1e-20} if "u0" in step.options.model_fields else {}
    assert era_lab.run(twins, "lm", {"name": step} | least, runs=5, goal=1e-6).success >= 0.6


@pytest.mark.parametrize("step", TRUST_REGIONS, ids=name)
def test_a_trust_region_stops_promptly_at_a_best_fit_above_the_goal(step):
    contradictory = era_lab.testing.bowl([[1.0], [1.0]], [0.0, 1.0])
    if not step.needs <= contradictory.offers:
        contradictory = era_lab.Network([1.0, 1.0], [0.0, 1.0], hidden=())
    result = era_lab.run(contradictory, "lm", step, runs=3, goal=0, max_epochs=10**9)
    np.testing.assert_allclose(result.errors, 0.125)
    assert result.success == 0
    assert result.efes.max() < 500


@pytest.mark.parametrize("method", METHODS, ids=name)
def test_an_error_that_is_always_nan_is_never_a_success(method):
    nowhere = era_lab.testing.bowl([[1.0]], [0.0], wall=-1)
    if not method.needs <= nowhere.offers:
        with pytest.raises(IncompatibleError, match="does not offer"):
            compose(nowhere, **{method.kind: method})
        return
    host = {"optimiser": "bfgs"} if method in LINE_SEARCHES else {}
    try:
        result = era_lab.run(nowhere, **host, **{method.kind: method}, runs=1, max_efes=100)
    except IncompatibleError as refusal:  # a component nested in it needs a network
        assert "does not offer" in str(refusal)
    else:
        assert result.stops == ["diverged"]
        assert not result.passed
