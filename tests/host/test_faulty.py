"""The contract finds each kind of fault, and names it."""

import numpy as np
import pytest

import era_lab
from era_lab.host.registry import registry
from era_lab.plugin import (
    Function,
    LeastSquares,
    Recipe,
    compiled,
    export,
    line_search,
    optimiser,
    recipe,
    strategy,
    task,
    trust_region,
)
from era_lab.testing import PROMISES, assert_contract, check
from era_lab_builtin.optimisers.descent import restarted

FAULTS = []
searching = optimiser("faulty", steps=["line-search"], default_step="wolfe")
stepping, steering = optimiser("faulty"), strategy("faulty")


def breaks(promise, declare, saying=""):
    def add(function):
        FAULTS.append(pytest.param(declare(function), promise, saying, id=function.__name__))
        return function

    return add


def square(w):
    return w @ w


@breaks("gradient", task("faulty"), "element 1")
def wrong_gradient(options):
    return Function(square, lambda w: np.array([2 * w[0], 2.01 * w[1]]), size=2)


@breaks("gradient", task("faulty"), "Jacobian's column 0")
def transposed_jacobian(options):
    a = np.array([[1.0, 2.0], [3.0, 4.0]])
    return LeastSquares(lambda w: a @ w, lambda w: a.T, size=2, count=2)


@breaks("inputs", task("faulty"), "shifted changed w")
def changed_weights(options):
    def shifted(w):
        w -= 1.0
        return w @ w

    return Function(shifted, size=2)


@breaks("repeatable", task("faulty"), "Built twice")
def unseeded_data(options):
    centre = np.random.default_rng().normal(size=2)
    return Function(lambda w: square(w - centre), size=2)


@breaks("values", task("faulty"), "not finite")
def always_nan(options):
    return Function(lambda w: np.nan, size=2)


@breaks("runs", task("faulty"), "shape")
def long_gradient(options):
    return Function(square, lambda w: np.zeros(3), size=2)


@breaks("descent", searching, "g's = ")
def ascent_direction(run, w, options):
    error, g = run.error_and_gradient(w)
    while run.next_epoch():
        error = run.line_search(w, g, g.copy(), error)


@breaks("progress", stepping)
def ascent_without_a_search(run, w, options):
    while run.next_epoch():
        w += run.error_and_gradient(w)[1]


@breaks("budget", stepping, "after the run had stopped")
def endless_loop(run, w, options):
    while True:
        run.next_epoch()
        w -= 0.1 * run.error_and_gradient(w)[1]


@breaks("budget", stepping, "never run.next_epoch()")
def own_number_of_epochs(run, w, options):
    for _ in range(50):
        w -= 0.1 * run.error_and_gradient(w)[1]


@breaks("budget", steering, "without a new epoch")
def search_without_epochs(run, w, options):
    while run.active:
        run.draw_start(w)
        run.error(w)


@breaks("budget", line_search("faulty"))
def endless_search(line, options):
    while line.error(1.0) > -1.0:
        pass


@breaks("budget", stepping, "epochs")
def raised_budget(run, w, options):
    run.max_epochs += 3
    while run.next_epoch():
        w -= 0.1 * run.error_and_gradient(w)[1]


@breaks("repeatable", stepping, "run.random")
def global_random_state(run, w, options):
    while run.next_epoch():
        w -= np.random.uniform(0.1, 0.2) * run.error_and_gradient(w)[1]
        run.error(w)


@breaks("repeatable", steering, "run.random")
def unseeded_generator(run, w, options):
    run.minimise(w + np.random.default_rng().normal(size=w.size))


VELOCITIES = {}


@breaks("fresh", stepping, "'VELOCITIES'")
def leftover_momentum(run, w, options):
    v = VELOCITIES.setdefault(w.size, np.zeros(w.size))
    while run.next_epoch():
        v[:] = 0.9 * v - 0.1 * run.error_and_gradient(w)[1]
        w += v


@breaks("inputs", optimiser("faulty", needs=["targets"]), "run.task.targets")
def changed_targets(run, w, options):
    run.task.targets[0, 0] += 0.1


@breaks("inputs", line_search("faulty"), "line.direction")
def changed_direction(line, options):
    line.direction[:] *= 0.5
    return 1.0


@breaks("counted", stepping)
def uncounted_evaluation(run, w, options):
    run.error(w)
    run.task.error_known = False
    run.task.error.call(run.task, w, w)


@breaks("honest", steering)
def invented_error(run, w, options):
    run.choose(w, 0.5 * run.error(w))


@breaks("step", line_search("faulty"), "no lower point")
def blind_step(line, options):
    return 100.0


@breaks("step", line_search("faulty", conditions=lambda _, s: abs(s.slope) <= -0.1 * s.slope0))
def unmet_conditions(line, options):
    return 1e-3


@breaks("step", trust_region("faulty"), "found nothing")
def single_trial(region, options):
    region.step[:] = -100.0 * region.model.gradient
    region.try_step(1.0)


@breaks("runs", stepping, "IndexError at test_faulty.py, line")
@compiled
def out_of_bounds(run, w, options):
    w[w.size] = 0.0


@breaks("compiles", stepping, "test_faulty.py, line")
@compiled
def unsupported_call(run, w, options):
    while run.next_epoch():
        w -= np.einsum("i->i", run.error_and_gradient(w)[1])


def following(direction):
    """Search along direction(g, last s), and fall back on steepest descent as built-ins do."""

    def method(run, w, options):
        error, g = run.error_and_gradient(w)
        s = -g
        while run.next_epoch():
            error = run.line_search(w, g, s, error)
            s = direction(g, s)
            restarted(run, s, g, False)

    return method


@breaks("descent", searching, "directions led uphill")
def always_uphill_but_reset(run, w, options):
    following(lambda g, s: g.copy())(run, w, options)


@breaks("descent", searching, "On a quadratic bowl")
def uphill_in_every_third_epoch(run, w, options):
    following(lambda g, s: g.copy() if run.epochs % 3 == 0 else -g)(run, w, options)


@breaks("descent", searching, "On a quadratic bowl")
def resets_without_showing_its_direction(run, w, options):
    error, g = run.error_and_gradient(w)
    while run.next_epoch():
        error = run.line_search(w, g, -g, error)
        run.count_reset(False)


@breaks("bounds", stepping, "its best was")
def halts_at_a_bound(run, w, options):
    while run.next_epoch() and not np.any(w == run.task.upper):
        w -= 0.5 * run.error_and_gradient(w)[1]


def exported_python(file, rows):
    return registry().get("export", "python").evaluate(file, rows)


@breaks("agrees", export("faulty", evaluate=exported_python), "a model with a logarithmic target")
def forgotten_logarithm(model, file, options):
    targets = [target.model_copy(update={"log": False}) for target in model.amounts]
    plain = model.model_copy(update={"targets": targets or model.targets})
    return registry().get("export", "python").function(plain, file, options)


@breaks("agrees", export("faulty", evaluate=exported_python), "a code for missing values")
def forgotten_code(model, file, options):
    plain = model.model_copy(
        update={"inputs": [part.model_copy(update={"missing": []}) for part in model.inputs]}
    )
    return registry().get("export", "python").function(plain, file, options)


@breaks("runs", export("faulty", evaluate=exported_python), "KeyError at test_faulty.py, line")
def slips_in_writing(model, file, options):
    return {}["text"]


@breaks("runs", recipe("faulty"), "no activation 'tahn'")
def misspelt_activation(options):
    return Recipe(activation="tahn")


def test_every_promise_is_broken_by_some_fault():
    assert {fault.values[1] for fault in FAULTS} == PROMISES.keys()


@pytest.mark.parametrize(("component", "promise", "saying"), FAULTS)
def test_a_fault_is_found_and_named(component, promise, saying):
    with pytest.raises(AssertionError) as failure:
        assert_contract(component)
    assert f"({promise}): {PROMISES[promise]}" in str(failure.value)
    assert saying in str(failure.value)
    assert "Minimal example: " in str(failure.value)


def test_the_minimal_example_is_small_and_repeats_the_failure():
    @era_lab.register
    @optimiser("normalised")
    def normalised(run, w, options):
        while run.next_epoch():
            g = run.error_and_gradient(w)[1]
            w -= 0.1 / float(np.linalg.norm(g)) * g

    example = check("normalised").breach.example
    assert "bowl(matrix=[[1.0]], target=[1.0])" in example
    with pytest.raises(era_lab.EraLabError, match="'normalised' raised ZeroDivisionError"):
        eval(example)


def test_a_kink_is_not_taken_for_a_wrong_gradient():
    assert_contract(task("kinked")(lambda _: Function(lambda w: abs(w).sum(), np.sign, size=2)))


def test_what_cannot_be_checked_does_not_pass():
    assert "needs the option" in check("table").skipped
    with pytest.raises(AssertionError, match="skipped"):
        assert_contract("table")
