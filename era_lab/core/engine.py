"""Wires a composition into a run, and trains batches of starts with it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.core.batch import MOST_RUNS_IN_A_READING, UNTIMED, Batch, Worker, work
from era_lab.core.clock import cpu_clock, wall_clock
from era_lab.core.components import Optimiser, Step, Strategy
from era_lab.core.composition import Composition, Configured
from era_lab.core.gram import GramSum, is_large
from era_lab.core.limits import Limits
from era_lab.core.options import PackedOptions
from era_lab.core.running.box import bind
from era_lab.core.running.budget import UNLIMITED
from era_lab.core.running.curve import MOST_POINTS, PADDED_GRIDS, POINT, CurveRecorder
from era_lab.core.running.line import Line
from era_lab.core.running.log import LONGEST_NAME, Log
from era_lab.core.running.method import Method
from era_lab.core.running.model_forms import give_forms
from era_lab.core.running.quadratic import Model
from era_lab.core.running.random import Random, uniform_rows
from era_lab.core.running.region import Region
from era_lab.core.running.run import Run
from era_lab.core.sharing import LEAST_SHARED_ORDER, factorise_together
from era_lab.core.task import Task
from era_lab.core.task_view import OPERATION, OPERATIONS, TaskView
from era_lab.errors import ComponentError, InputError
from era_lab.native.compilation import jit_enabled
from era_lab.native.slot import Signature, Slot, calling

BODY = Signature(("Run", "Vector"), "None")
WATCH = Signature(("Run", "Vector"), "float")
STEPS = {
    "line-search": Signature(("Line",), "float"),
    "trust-region": Signature(("Region",), "None"),
}
OBSERVER = Signature(("Run",), "None")
LOG_READER = Signature(("Log",), "None")
FACTORISE = Signature(("Model",), "float")
CLOCK = Signature(("Slot",), "float")
TEST = Signature(("CurveRecorder", "Vector"), "float")
WORK = Signature(("Worker",), "None")
STEP_MEMORY = 8
EVALUATIONS_PER_CLOCK_READING = 64
BATCH_ARRAYS = (
    *("indices", "seeds", "weights", "outcomes", "ladder_costs", "readings", "claimed"),
    *("points", "first_points", "point_counts", "claimed_points"),
)

Observer = Callable[[Run], None]


def draw_batch(
    task: Task, limits: Limits, seed: int, indices: Indices, starts: Matrix | None = None
) -> Batch:
    """Prepare the runs with the given ascending indices, from their own starts unless given."""
    stretches = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)
    uniform = np.concatenate(
        [uniform_rows(seed, int(stretch[0]), len(stretch), task.size + 1) for stretch in stretches]
    )
    weights = np.array(task.starts(uniform[:, 1:]) if starts is None else starts, float, order="C")
    if weights.shape != (len(indices), task.size):
        raise InputError(f"The starts have shape {weights.shape}, not {(len(indices), task.size)}.")
    if starts is None and task.first_start is not None:
        weights[indices == 0] = task.first_start
    return Batch(indices, weights, uniform[:, 0].copy(), len(limits.ladder), curves=True)


def is_wall_timed(task: Task, limits: Limits) -> bool:
    """CPU time would miss a task's own threads or devices, and `max_seconds` is wall time."""
    return not task.is_cpu_timed or limits.max_seconds is not None


def signature_of(component: Optimiser | Step | Strategy) -> Signature:
    return STEPS[component.family] if isinstance(component, Step) else BODY


class Engine:
    """One worker's run. Building it compiles whatever the cache lacks.

    An `observer` is called with the run before each epoch and at the end. `threads` is how many
    one evaluation may use; results do not depend on it.
    """

    def __init__(
        self,
        composition: Composition,
        limits: Limits,
        observer: Observer | None = None,
        threads: int = 1,
    ) -> None:
        self._slots: list[Slot] = []  # innermost first
        self._empty = Slot()
        view = self._view(composition, threads)
        run = self.run = self._run(view, composition, limits)
        if observer is not None:
            run._observer = Slot().fill("observer", observer, OBSERVER)
        run._curve = run._budget.curve = self._curve(view, composition, limits)
        self._work = Slot().fill("era-lab", work, WORK)
        idle = Slot().fill("era-lab", _no_optimiser, BODY)
        run.optimiser = Method(_body=idle, _step=self._empty, _watch=self._empty)
        if composition.optimiser is not None:
            run.optimiser = self._method(composition.optimiser)
        self._worker = Worker(
            run=run,
            method=self._method(composition.strategy),
            w=np.empty(view.size),
            seconds_per_efe=math.inf,
            untimed=np.empty((MOST_RUNS_IN_A_READING, len(UNTIMED))),
        )
        self._worker.controls.assign(
            patience=limits.patience or 0,
            min_progress=limits.min_progress,
            gradient_tolerance=limits.gradient_tolerance,
        )

    def train(self, batch: Batch) -> None:
        """Train the batch's unclaimed starts. Engines in other threads may share the batch."""
        for name in BATCH_ARRAYS:
            if getattr(batch, name) is not vars(self._worker).get(name):
                setattr(self._worker, name, getattr(batch, name))
        with calling(self._slots, self.cancel), np.errstate(all="ignore"):
            self._work.call(self._worker)

    def read_log(self, reader: Callable[[str, float], None]) -> None:
        """Have `reader` called with the name and the value of each figure that a method logs."""
        slot = Slot().fill("observer", lambda log: reader(log.name, log.value), LOG_READER)
        self.run._log.reader = slot

    def allow(self, epochs: int, functions: float, seconds: float, tolerance: float) -> None:
        """Replace the limits for later runs, with `tolerance` for the gradient's norm."""
        budget = self.run._budget
        budget.max_epochs, budget.max_functions, budget.max_seconds = epochs, functions, seconds
        budget.cancelled, self._worker.controls.gradient_tolerance = False, tolerance

    def operate(self, operation: Slot, w: Vector) -> None:
        """Call one of the task's operations outside any run."""
        with calling(self._slots, self.cancel):
            operation.call(self.run.task, w, np.empty(w.size))

    def cancel(self) -> None:
        """Stop at the next evaluation. Any thread may call this."""
        self.run._budget.cancelled = True

    def _view(self, composition: Composition, threads: int) -> TaskView:
        task, needs = composition.task, composition.needs
        operations = dict(task.operations(needs))
        held = "gauss-newton" in needs and "normal_equations" not in operations
        if held and is_large(task.residual_count, task.size):
            operations["sum_gram"] = GramSum().of_held_rows
        slots = {
            name: Slot().fill(f"task '{composition.task_name}'", operation, OPERATION)
            for name, operation in operations.items()
        }
        self._slots += slots.values()
        fields: dict[str, Any] = {
            "size": task.size,
            "residual_count": task.residual_count,
            "scale": 1.0 / max(task.residual_count, 1),
            "observations": float(task.residual_count),
            "row_weights": np.empty(0),
            "layers": np.empty(0, np.int64),
            "low": task.low,
            "high": task.high,
            "bounded": composition.is_bounded,
            "lower": np.full(task.size, -math.inf) if task.lower is None else task.lower.copy(),
            "upper": np.full(task.size, math.inf) if task.upper is None else task.upper.copy(),
            "has_products": "products" in needs,
            "sample_share": 1.0,
            "range": 1.0,
            "has_range": "targets" in task.offers or "easing" in needs,
            "target_means": np.empty(0),
            "threads": threads,
            "gradients_per_derivative": 1.0,
            "gradients_per_jacobian": 1.0,
            "residual_values": np.empty(task.residual_count),
            "jacobian_rows": np.empty((task.size, task.residual_count if held else 0)),
            **dict.fromkeys(OPERATIONS, self._empty),
            **slots,
            **task.view_fields(),
        }
        return TaskView(**fields, chosen=np.empty(fields.get("patterns", 0), np.int64))

    def _run(self, view: TaskView, composition: Composition, limits: Limits) -> Run:
        size, order = view.size, composition.model_order

        def vectors(*names: str) -> dict[str, Any]:
            return {name: np.zeros(size) for name in names}

        view.gram = np.zeros((order, order))
        model = Model(
            _task=view,
            _factorise_together=self._empty,
            _multiply_out=self._empty,
            _solve_step=self._empty,
            dual=0 < order < size,
            matrix=view.gram,
            factor=np.zeros((order, order)),
            _residuals=np.empty(order),
            short=np.empty(order),
            **vectors("gradient", "_centre", "long"),
        )
        if view.threads > 1 and order >= LEAST_SHARED_ORDER and jit_enabled():
            model._factorise_together = Slot().fill("era-lab", factorise_together, FACTORISE)
        is_held = view.jacobian.filled and not view.normal_equations.filled
        give_forms(model, has_jacobian=is_held and "gauss-newton" in composition.needs)
        run = Run(task=view, model=model, random=Random(), _observer=self._empty)
        run._log = Log(letters=np.zeros(LONGEST_NAME, np.int64), reader=self._empty)
        run.metric = np.zeros((composition.metric_order, composition.metric_order))
        run._budget.assign(
            max_epochs=limits.max_epochs or UNLIMITED,
            max_efes=limits.max_efes or math.inf,
            max_functions=limits.max_evaluations or math.inf,
            max_seconds=limits.max_seconds or math.inf,
            clock_interval=1 if composition.task.is_slow else EVALUATIONS_PER_CLOCK_READING,
        )
        ladder, memory = limits.ladder, np.zeros(STEP_MEMORY)
        run._best.assign(
            goal=limits.threshold, ladder=ladder, ladder_costs=ladder.copy(), **vectors("point")
        )
        run._stage.assign(**vectors("best"))
        run._latest.assign(**vectors("point", "gradient"))
        run._objective.decays = np.zeros(size if "decays" in composition.needs else 0)
        above = limits.resets_above
        run._setbacks.resets_above = -math.inf if above is None else above
        on_line = vectors("origin", "direction", "_point", "_point_gradient", "_lowest_gradient")
        run._line = Line(run=run, memory=memory, **on_line)
        in_region = vectors("origin", "step", "scratch", "point")
        run._region = Region(run=run, model=model, memory=memory, **in_region)
        if view.bounded:
            bind(run)
        return run

    def _curve(self, view: TaskView, composition: Composition, limits: Limits) -> CurveRecorder:
        task = composition.task

        def test(curve: CurveRecorder, w: Vector) -> float:
            error = task.test_error(w.copy())
            curve.has_test = error is not None
            return math.nan if error is None else error

        self._slots.insert(0, Slot().fill(f"task '{composition.task_name}'", test, TEST))
        by_wall = is_wall_timed(task, limits)
        return CurveRecorder(
            task=view,
            points=np.empty((MOST_RUNS_IN_A_READING * MOST_POINTS, len(POINT))),
            grids=PADDED_GRIDS,
            test=self._slots[0],
            has_test=task.may_be_tested,
            weights=np.empty(view.size),
            error=-math.inf,
            clock=Slot().fill("clock", wall_clock if by_wall else cpu_clock, CLOCK),
            counts_other_threads=not by_wall,
        )

    def _method(self, part: Configured[Any] | None) -> Method:
        if part is None:
            return self.run.optimiser
        component = part.component
        nested = {name: self._method(inner) for name, inner in part.nested.items()}
        options = PackedOptions(part.options, nested)
        method = Method(_step=self._empty, _watch=Slot().fill("era-lab", _no_watch, WATCH))
        if isinstance(component, Optimiser):
            method.patience = component.patience or UNLIMITED
            if part.step is not None:
                step = part.step.component
                method.trust_region = step.family == "trust-region"
                method._may_round = method.trust_region and not step.is_exact
                packed = PackedOptions(part.step.options, {})
                method._step = self._slot(str(step), step.function, signature_of(step), packed)
        else:
            method.assign(_is_strategy=True, _best=self.run.best.copy())
            method._objective.decays = self.run.decays.copy()
            method.assign(_lower=self.run.task.lower.copy(), _upper=self.run.task.upper.copy())
            if component.watch is not None:
                method._watch = self._slot(str(component), component.watch, WATCH, options)
        signature = signature_of(component)
        method._body = self._slot(str(component), component.function, signature, options)
        return method

    def _slot(
        self, owner: str, function: Callable[..., Any], signature: Signature, options: PackedOptions
    ) -> Slot:
        self._slots.append(Slot().fill(owner, function, signature, options))
        return self._slots[-1]


def _no_optimiser(*_: object) -> None:
    raise ComponentError("A strategy declared uses_optimiser=False, yet called run.minimise.")


def _no_watch(*_: object) -> float:
    raise ComponentError("A strategy set run.watching, but declared no watch.")
