"""The strategy that experiment favoured. The scenarios in `held-out` measure each of its parts."""

import math
from typing import Literal, NamedTuple

from era_lab.plugin import (
    Matrix,
    Nested,
    Options,
    Run,
    Vector,
    compiled,
    nested,
    option,
    set_identity,
    strategy,
)
from era_lab_builtin.strategies.hidden_units import place_network, reseed, sampled, soften
from era_lab_builtin.strategies.searching import (
    LONGEST_PATIENCE,
    converge_on_best,
    keep_lower,
    may_explore,
)
from era_lab_builtin.strategies.whitened import size_first_step, whiten

# The numbers below gave the least CPU time for a success on the tasks of `scenarios/global`.


class OutputTuning(NamedTuple):
    """What differs between networks with linear outputs and those whose outputs saturate."""

    start_sharpness: float  # the deviation of a tanh unit's sum over the patterns
    kept_sharpness: float  # a repair softens any unit that is sharper
    start_outgoing: float  # the size of the weights into the outputs
    hidden_rate: float  # how far hidden units move in the first steps, beside the outputs
    hidden_ridge: float  # added to the products of their activities, before these are inverted
    few_units: int  # so small a network is started again as cheaply as it is repaired


LINEAR = OutputTuning(
    start_sharpness=0.5,
    kept_sharpness=0.35,
    start_outgoing=0.5,
    hidden_rate=2.2,
    hidden_ridge=0.45,
    few_units=3,
)
SATURATING = OutputTuning(
    start_sharpness=1.1,
    kept_sharpness=0.9,
    start_outgoing=0.09,
    hidden_rate=0.2,
    hidden_ridge=0.13,
    few_units=2,
)

# The stall tests.
MIN_PROGRESS = 0.02  # of the error's height above the goal
PATIENCE = 6.0  # epochs
COMPRESSED_PATIENCE = 5.0  # epochs, in the stage of ERA
DOUBLING = 20.0  # searches after which the patience has doubled
FITTED = 0.06  # the share of a constant network's error that ends the stage of ERA
SPARE_EPOCHS = 200  # beyond two for each weight, by when BFGS has learnt what it can

# The repairs.
WIDEST_LAYER = 1000  # ranking a layer's units costs the cube of their number
NEW_SHARPNESS = 2.0  # candidates are compared at this, and then softened like the rest
CHANCE = 0.8  # the deviation of the noise in the choice of the unit to replace
CANDIDATES = 1.5  # for each hidden unit
REPAIRS = 0.3  # that may fail in a row, for each hidden unit
LEAST_GAIN = 0.03  # a repair that lowers the error by less has failed


class Auto(Options):
    place: bool = option(True, "Fit the first start, and every second one, to the patterns.")
    descent: Literal["whitened", "bfgs", "optimiser"] = option(
        "whitened", "What searches: `bfgs`, with or without whitening, or the optimiser."
    )
    bfgs: Nested = nested(
        "optimiser", "ssbfgs:power=0.6", "The quasi-Newton method that gets its first matrix."
    )
    range: float = option(
        0.68, "ERA's range in each search, if outputs saturate. 1 skips it.", above=0, at_most=1
    )
    aim: bool = option(True, "Measure that method's progress towards the goal, not zero.")
    candidates: int | None = option(
        None, "Random units to choose each new one from. By default, 1.5 a hidden unit.", at_least=1
    )
    repairs: int | None = option(
        None,
        "Repairs that may fail in a row before a new start. By default, more with more units.",
        at_least=0,
    )
    searches: int = option(1000, "The most searches to make.", at_least=1)
    otherwise: Nested = nested(
        "strategy", "portfolio", "The strategy for a task without hidden units."
    )


@compiled
def tuning(run: Run) -> OutputTuning:
    return SATURATING if run.task.output_saturates else LINEAR


@compiled
def count_hidden_units(run: Run) -> int:
    """Return 0 unless the task is a network whose units can be ranked against its targets."""
    if run.task.layers.size == 0 or run.task.target_means.size == 0:
        return 0
    units = 0
    for layer in range(1, run.task.layers.size - 1):
        if run.task.layers[layer] > WIDEST_LAYER:
            return 0
        units += run.task.layers[layer]
    return units


@compiled
def has_metric(run: Run, options: Auto) -> bool:
    return options.descent != "optimiser" and run.metric.size > 0


@compiled
def creeping_epochs(w: Vector) -> int:
    """Return the length at which a descent by BFGS counts as creeping."""
    return 2 * w.size + SPARE_EPOCHS


@compiled
def aim_at_goal(run: Run, w: Vector, options: Auto) -> bool:
    """Before each epoch of BFGS, ask for a share of the gap to the goal, not of the error."""
    if options.aim and run.stage_error > 0.0:
        floor = max(run.target, run.goal, 0.0)
        run.min_progress = MIN_PROGRESS * max(1.0 - floor / run.stage_error, 0.0)
    return not may_explore(run)


@compiled
def descend_by_optimiser(run: Run, w: Vector, tolerance: float, patience: float) -> float:
    if not run.optimiser.trust_region:  # the others need many more epochs to show a stall
        patience *= min(2 * run.optimiser.patience, LONGEST_PATIENCE) / PATIENCE
    run.patience, run.min_progress = round(patience), MIN_PROGRESS
    return run.minimise(w, tolerance)


@compiled
def descend(run: Run, w: Vector, tolerance: float, patience: float, options: Auto) -> float:
    """Train until an early stall (step 3). The optimiser takes over if BFGS creeps (step 6)."""
    if has_metric(run, options):
        last_epoch = run.epochs + creeping_epochs(w)
        run.patience, run.min_progress = math.ceil(patience), MIN_PROGRESS
        run.hands_metric = run.watching = True
        error = run.apply(options.bfgs, w, tolerance, creeping_epochs(w))
        run.hands_metric = run.watching = False
        if run.epochs < last_epoch:
            return error
    return descend_by_optimiser(run, w, tolerance, patience)


@compiled
def search(run: Run, w: Vector, inputs: Matrix, slack: float, options: Auto) -> float:
    """Descend from w with a whitened metric: first on compressed targets, if outputs saturate."""
    compresses = run.task.output_saturates and options.range < 1.0
    if compresses:
        run.set_range(options.range)
    if has_metric(run, options):
        if options.descent == "whitened":
            whiten(run, run.metric, w, inputs, tuning(run).hidden_rate, tuning(run).hidden_ridge)
        else:
            set_identity(run.metric, 1.0)
        size_first_step(run, run.metric, w)
    if compresses:
        fitted = options.range**2 * max(FITTED * run.task.flat_error, run.goal)
        descend(run, w, fitted, slack * COMPRESSED_PATIENCE, options)
        run.restore()
    return descend(run, w, -math.inf, slack * PATIENCE, options)


@compiled
def allowed_failures(run: Run, units: int, options: Auto) -> int:
    if options.repairs is not None:
        return options.repairs + 0
    return math.ceil(REPAIRS * (units - tuning(run).few_units))


@compiled
def repair(run: Run, w: Vector, units: int, options: Auto) -> None:
    """Replace the least useful hidden unit, and soften the sharp ones."""
    candidates = round(CANDIDATES * units)
    if options.candidates is not None:
        candidates = options.candidates + 0
    reseed(run, w, candidates, NEW_SHARPNESS, CHANCE)
    soften(run, w, tuning(run).kept_sharpness)


@strategy("auto", Auto, uses=["activations", "metric"], watch=aim_at_goal)
@compiled
def auto(run: Run, w: Vector, options: Auto) -> None:
    """Search a network's minima in little CPU time, repairing it where others would start again.

    A start's hidden units are placed among the patterns. Each search is a BFGS descent in whitened
    coordinates, with one stage of ERA and an early stall test. At a stall, the least useful hidden
    unit is replaced and sharp ones are softened. When repairs stop helping, a new start is drawn.
    Where BFGS creeps, the optimiser takes over, and gets every second start from then on. It also
    trains the best point to convergence. The strategy's own forward passes are charged.
    """
    units = count_hidden_units(run)
    if units == 0:
        run.apply(options.otherwise, w)
        return
    inputs = sampled(run, run.task.inputs)
    best, lowest = w.copy(), run.error(w)
    lowest_of_start, failures = math.inf, 0
    is_plain_start, has_crept = False, False
    for count in range(options.searches):
        # 1. Place a new start's hidden units, unless it is the turn of a plain start.
        if options.place and lowest_of_start == math.inf and not is_plain_start:
            place_network(run, w, inputs, tuning(run).start_sharpness, tuning(run).start_outgoing)

        # 2 and 3. Descend until a stall. Patience grows, for tasks whose every descent is slow.
        slack, began = 1.0 + count / DOUBLING, run.epochs
        if has_crept and is_plain_start:
            error = descend_by_optimiser(run, w, -math.inf, slack * PATIENCE)
        else:
            error = search(run, w, inputs, slack, options)
        lowest = keep_lower(best, lowest, w, error)
        if not may_explore(run):
            break

        failures = 0 if error < (1.0 - LEAST_GAIN) * lowest_of_start else failures + 1
        lowest_of_start = min(error, lowest_of_start)
        if failures < allowed_failures(run, units, options) and error < math.inf:
            # 4. Repair the network.
            repair(run, w, units, options)
        else:
            # 5. Draw a start. One kind may always lead to the same minima, so the kinds alternate.
            run.draw_start(w)
            lowest_of_start, is_plain_start = math.inf, not is_plain_start

        # 6. Once BFGS has crept, the optimiser descends from the plain starts.
        if has_metric(run, options) and run.epochs - began >= creeping_epochs(w):
            has_crept = True

    # 7. The optimiser trains the best point to convergence.
    converge_on_best(run, w, best)
