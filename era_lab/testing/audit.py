"""Trains starts while watching every call that a method makes to the run and the task."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.batch import COLUMNS, Batch
from era_lab.core.composition import Configured
from era_lab.core.engine import Engine
from era_lab.core.running.line import Line
from era_lab.core.running.region import Region
from era_lab.core.task import Operation, Task
from era_lab.core.task_view import OPERATION, TaskView
from era_lab.native.slot import Slot
from era_lab.scenarios.experiment import Experiment
from era_lab.testing.promises import Breach, brief, source_of

CALLS_AFTER_THE_STOP = 200  # enough to finish an epoch
CALLS_IN_AN_EPOCH = 5000  # on a check's small problems, more mean a loop without end
CALLS_WITHOUT_EPOCHS = 20  # a method may prepare with these, and then return
EVALUATORS = ("error", "gradient", "gauss_newton", "residuals", "partial_gradient", "pullback")
PRODUCTS = ("jacobian_times", "jacobian_transposed_times")
GIVEN_NO_WEIGHTS = ("start", "activate_hidden", "activate_outputs", "sum_gram")
DRIVERS = ("next_epoch", "line_search", "trust_step", "apply")
# Every loop of a method makes one of these calls, so an endless one is caught in them.
GUARDED = {
    "run": (*EVALUATORS, "linearise", *PRODUCTS, "kronecker_factors", *DRIVERS),
    "line": ("error", "error_and_slope"),
    "region": ("try_damped", "try_step"),
}
TASK_ARRAYS = ("low", "high", "lower", "upper", "inputs", "targets", "target_means")
LEAST_GRADIENT = 1e-10  # below this, rounding may decide which way is down
CLEAR_FALL = 1e-6  # a relative fall in the error that rounding cannot hide


class Accepted(NamedTuple):
    """The step that a line search chose."""

    alpha: float
    error: float
    slope: float
    error0: float
    slope0: float


class JudgedDirection(NamedTuple):
    s: Vector
    slope: float


class Tallied(Task):
    """A task that keeps its own count of the work that it is asked for."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.size, self.low, self.high = task.size, task.low, task.high
        self.lower, self.upper = task.lower, task.upper
        self.offers, self.residual_count = task.offers, task.residual_count
        self.functions = self.gradients = 0.0
        self._has_gradient = False

    def view_fields(self) -> Mapping[str, Any]:
        return self.task.view_fields()

    def operations(self, needs: Collection[str]) -> Mapping[str, Operation]:
        return {name: self._counting(name, op) for name, op in self.task.operations(needs).items()}

    def _counting(self, name: str, operation: Operation) -> Operation:
        if name in GIVEN_NO_WEIGHTS:
            return operation
        slot = Slot().fill("the checker's task", operation, OPERATION)

        def counted(view: TaskView, w: Vector, out: Vector) -> float:
            if name not in PRODUCTS:
                _check_inside(view, w, "evaluated")
            functions, gradients = self._cost(name, view)
            self.functions += functions
            self.gradients += gradients
            return slot.call(view, w, out)

        return counted

    def _cost(self, name: str, view: TaskView) -> tuple[float, float]:
        """Return an operation's function evaluations and gradients."""
        share = view.chosen_count / max(view.patterns, 1)
        fixed = {
            "partial_gradient": (share, share),
            "batch_gradient": (share, share),
            "kronecker_factors": (share, share * view.gradients_per_jacobian),
            "linearise": (1.0, 0.0),
            "validation": (0.0, 0.0),
            **dict.fromkeys(PRODUCTS, (0.0, 1.0)),
        }
        if name in fixed:
            return fixed[name]
        functions = gradients = 0.0
        if not view.error_known:
            functions, self._has_gradient = 1.0, False
        if name in ("gradient", "jacobian"):
            passes = view.gradients_per_jacobian if name == "jacobian" else 1.0
            gradients = passes - 1.0 if self._has_gradient else passes
            self._has_gradient = True
        return functions, gradients


class Audit:
    """One engine, and the promises that can be seen from outside as it trains.

    Compiled code checks no bounds and cannot be interrupted, so a method runs `interpreted`
    first. Only then can its calls be watched.
    """

    def __init__(self, experiment: Experiment, *, interpreted: bool, quadratic: bool) -> None:
        composition, limits = experiment.composition, experiment.settings
        self.task, self.limits, self.is_quadratic = composition.task, limits, quadratic
        self.tally, self.is_interpreted = Tallied(self.task), interpreted
        parts = composition.optimiser, composition.strategy
        optimiser, strategy = map(self._interpreted, parts) if interpreted else parts
        watched = replace(composition, task=self.tally, optimiser=optimiser, strategy=strategy)
        self.engine = Engine(watched, limits)
        self.run = self.engine.run
        self.directions: list[JudgedDirection] = []  # the method's own, before any reset
        self.forced_resets = 0
        self._late_calls = self._epoch_calls = self._epoch = self._asked = 0
        if interpreted:
            vars(self.run)["line_search"] = partial(self._downhill, self.run.line_search)
            vars(self.run)["is_downhill"] = partial(self._own_direction, self.run.is_downhill)
            vars(self.run)["count_reset"] = partial(self._reset, self.run.count_reset)
            vars(self.run)["charge"] = partial(self._own_work, self.run.charge)
            for prefix, names in GUARDED.items():
                owner = self.run if prefix == "run" else getattr(self.run, f"_{prefix}")
                for name in names:
                    setattr(owner, name, self._guarded(f"{prefix}.{name}", getattr(owner, name)))

    def train(self, starts: Matrix, seeds: Vector) -> Batch:
        view = self.run.task
        batch = Batch(np.arange(len(starts)), starts.copy(), seeds, len(self.limits.ladder))
        arrays = {f"run.task.{n}": vars(view)[n] for n in TASK_ARRAYS if n in vars(view)}
        _unchanged(arrays, lambda: self.engine.train(batch))
        columns = dict(zip(COLUMNS, batch.outcomes.T, strict=False))
        self._check_counts(columns)
        for w, reported in zip(batch.weights, columns["error"], strict=True):
            _check_inside(view, w, "reported")
            if not reported < math.inf:
                continue
            actual = self.task.error(w)
            if not math.isclose(reported, actual, rel_tol=1e-6, abs_tol=1e-12):
                raise Breach("honest", f"It reported {reported:g} where the error is {actual:g}.")
        return batch

    def _check_counts(self, columns: dict[str, Vector]) -> None:
        for name in ("functions", "gradients"):
            counted, tallied = columns[name].sum(), getattr(self.tally, name)
            if name == "functions":
                tallied -= self.run._budget.unpaid_functions
            # Compiled code's payments for its own passes cannot be seen.
            if counted < tallied - 1e-6 or (self.is_interpreted and counted > tallied + 1e-6):
                raise Breach("counted", f"The run counted {counted:g} {name}, not {tallied:g}.")
        efes, epochs = (columns["functions"] + columns["gradients"]).max() / 2, columns["epochs"]
        if efes > (self.limits.max_efes or math.inf) + 1e-6:
            raise Breach("budget", f"It spent {efes:g} EFEs.")
        if epochs.max() > (self.limits.max_epochs or math.inf):
            raise Breach("budget", f"It took {epochs.max():g} epochs.")

    def _guarded(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        run = self.run

        def guarded(*arguments: Any, **keywords: Any) -> Any:
            if run.epochs != self._epoch:
                self._epoch, self._epoch_calls = run.epochs, 0
            self._epoch_calls += 1
            if name == "run.next_epoch":
                self._asked += 1
            self._late_calls = 0 if run.active else self._late_calls + 1
            if self._late_calls > CALLS_AFTER_THE_STOP:
                raise Breach("budget", f"It went on calling {name} after the run had stopped.")
            if self._epoch_calls > CALLS_IN_AN_EPOCH:
                detail = f"It called the run {CALLS_IN_AN_EPOCH:,} times without a new epoch."
                raise Breach("budget", detail)
            return method(*arguments, **keywords)

        return guarded

    def _own_work(self, charge: Any, functions: float, gradients: float = 0.0) -> Any:
        if is_paid := charge(functions, gradients):
            self.tally.functions += functions
            self.tally.gradients += gradients
        return is_paid

    def _downhill(
        self, search: Any, w: Vector, g: Vector, s: Vector, *more: float, **named: float
    ) -> Any:
        is_judged = self.run.active and g.shape == s.shape and g @ g > LEAST_GRADIENT**2
        if is_judged and (slope := g @ s) >= 0.0:
            raise Breach("descent", f"It searched along s = {brief(s)}, where g's = {slope:g}.")
        return search(w, g, s, *more, **named)

    def _own_direction(self, is_downhill: Any, g: Vector, s: Vector) -> Any:
        if self.run.active and g @ g > LEAST_GRADIENT**2:
            self.directions.append(JudgedDirection(s.copy(), float(g @ s)))
        return is_downhill(g, s)

    def _reset(self, count_reset: Any, periodic: bool) -> None:
        if self.run.active and not periodic:
            self.forced_resets += 1
        count_reset(periodic)

    def _interpreted(self, part: Configured[Any] | None) -> Configured[Any] | None:
        if part is None:
            return None
        component = part.component
        watchers: dict[str, Callable[..., Any]] = {
            "optimiser": self._optimiser,
            "line-search": self._line_search,
            "trust-region": self._trust_region,
        }
        source = source_of(component.function)
        if watcher := watchers.get(getattr(component, "family", component.kind)):
            component = replace(component, function=lambda *given: watcher(part, source, *given))
        else:
            component = replace(component, function=source, watch=source_of(component.watch))
        nested = {name: self._interpreted(inner) for name, inner in part.nested.items()}
        return Configured(component, part.options, nested, self._interpreted(part.step))

    def _optimiser(self, _: Configured[Any], source: Any, *given: Any) -> None:
        asked, calls = self._asked, self._epoch_calls
        source(*given)
        if self._asked == asked and (made := self._epoch_calls - calls) > CALLS_WITHOUT_EPOCHS:
            raise Breach("budget", f"It called the run {made} times, but never run.next_epoch().")

    def _line_search(self, part: Configured[Any], source: Any, line: Line, options: Any) -> Any:
        lent = {"line.origin": line.origin, "line.direction": line.direction}
        alpha = _unchanged(lent, lambda: source(line, options))
        if not (self._is_judged(line.slope0 * line.first, line.error0) and 0 <= alpha < math.inf):
            return alpha
        point = (line.origin + alpha * line.direction).clip(
            self.run.task.lower, self.run.task.upper
        )
        slope = float(self.task.gradient(point) @ line.direction)
        step = Accepted(float(alpha), self.task.error(point), slope, line.error0, line.slope0)
        could_fall = self._can_fall(line.origin, line.direction, line.slope0, line.error0)
        if could_fall and not step.error < step.error0:
            raise Breach("step", f"The {part.component} found no lower point: {step}.")
        conditions = part.component.conditions
        if could_fall and self.is_quadratic and conditions and not conditions(options, step):
            raise Breach("step", f"The {part.component} did not meet its conditions: {step}.")
        return alpha

    def _trust_region(
        self, part: Configured[Any], source: Any, region: Region, options: Any
    ) -> None:
        model, error0 = region.model, region.error0
        lent = {"origin": region.origin, "model.gradient": model.gradient}
        lent["model.matrix"] = model.matrix
        _unchanged({f"region.{k}": v for k, v in lent.items()}, lambda: source(region, options))
        g = model.gradient
        square = float(g @ g)
        if (
            self._is_judged(square, error0)
            and not region._reached < error0
            and self._can_fall(region.origin, -g, -square, error0)
        ):
            detail = f"The {part.component} found nothing below {error0:g}, with g = {brief(g)}."
            raise Breach("step", detail)

    def _is_judged(self, fall: float, error0: float) -> bool:
        """A search is excused when it is cut short, on a deformed task, or lost in rounding."""
        run = self.run
        is_real = run.task.range == 1.0 and run.decay == 0.0 and not run.decays.any()
        return run.active and is_real and abs(fall) > CLEAR_FALL * error0

    def _can_fall(self, origin: Vector, direction: Vector, slope: float, error0: float) -> bool:
        """Tell whether a short, plain move along the direction clearly lowers the error."""
        alpha = 4 * CLEAR_FALL * error0 / -slope
        point, view = origin + alpha * direction, self.run.task
        is_plain = 1e-9 < alpha < 1e-2 and not _is_outside(view, point)
        return is_plain and self.task.error(point) < error0 * (1 - CLEAR_FALL)


def _is_outside(view: TaskView, w: Vector) -> bool:
    return bool(((w < view.lower) | (w > view.upper)).any())


def _check_inside(view: TaskView, w: Vector, deed: str) -> None:
    if _is_outside(view, w):
        raise Breach("bounds", f"It {deed} w = {brief(w)}.")


def _unchanged(arrays: dict[str, Vector], action: Callable[[], Any]) -> Any:
    before = {name: array.tobytes() for name, array in arrays.items()}
    result = action()
    for name, array in arrays.items():
        if array.tobytes() != before[name]:
            raise Breach("inputs", f"It changed {name}. Work on a copy.")
    return result
