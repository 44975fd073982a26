"""Runs on an objective, in the calling thread, by engines that are kept between calls."""

import math
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.batch import STOP, Batch
from era_lab.core.components import Kind
from era_lab.core.engine import Engine
from era_lab.core.functions.bounds import Sides
from era_lab.core.functions.tasks import (
    OF_RESIDUALS,
    FunctionTask,
    error_operations,
    residual_operations,
)
from era_lab.core.gram import is_large
from era_lab.core.running.random import uniform_rows
from era_lab.core.running.run import Run
from era_lab.core.running.stops import Stop
from era_lab.core.task_view import TaskView
from era_lab.host.specs import Spec, as_table, configure, is_absent
from era_lab.native.slot import keeping_no_arrays
from era_lab.optimize.objective import CountedObjective
from era_lab.scenarios.experiment import compose

MIN_PROGRESS = 1e-14  # a run goes on for as long as the error falls by more than rounding
MAX_IDLE = 16
LARGEST_IDLE_SIZE = 300  # parameters
MOST_IDLE_SLOPES = 500_000  # numbers in a Jacobian; touching new memory can cost half of a fit

Watcher = Callable[[Run], None]


class Escape(BaseException):
    """Carries the user's exception through the engine, which would blame a component for it."""


class Methods(NamedTuple):
    optimiser: Spec | None
    step: Spec | None
    strategy: Spec | None
    usual_optimiser: str  # the defaults, whose options hold however those methods are named
    usual_step: str | None  # for optimisers of the usual one's kind

    def components(self) -> tuple[Spec | None, Spec | None, Spec | None]:
        if self.strategy is not None and not configure("strategy", self.strategy).uses_optimiser:
            return None, None, self.strategy
        optimiser = _completed("optimiser", self.optimiser, self.usual_optimiser)
        given, usual = (configure("optimiser", spec) for spec in (optimiser, self.usual_optimiser))
        is_alike = (given.needs, given.component.steps) == (usual.needs, usual.component.steps)
        if is_alike and self.usual_step is not None:
            return optimiser, _completed("step", self.step, self.usual_step), self.strategy
        return optimiser, self.step, self.strategy


def take_methods(
    more: dict[str, Any], usual_optimiser: str, usual_step: str | None = None
) -> Methods:
    """Take the names of the methods out of a call's arguments."""
    optimiser, step = more.pop("optimiser", None), more.pop("step", None)
    strategy = more.pop("strategy", None)
    if is_absent(strategy):
        strategy = None
    return Methods(optimiser, step, strategy, usual_optimiser, usual_step)


class EnginePlan(NamedTuple):
    """What an engine is built from."""

    methods: Methods
    goal: float | None
    is_timed: bool
    is_bounded: bool
    is_watched: bool

    def local(self) -> "EnginePlan":
        if self.methods.strategy is None:
            return self
        return self._replace(methods=self.methods._replace(strategy=None))


def _completed(kind: Kind, spec: Spec | None, usual: str) -> Spec:
    """Add the usual component's options, if that is the one given."""
    if spec is None or is_absent(spec):
        return usual
    if configure(kind, spec).component is not configure(kind, usual).component:
        return spec
    return as_table(usual) | as_table(spec)


class Allowance(NamedTuple):
    epochs: int
    evaluations: float
    seconds: float


class Ending(NamedTuple):
    z: Vector
    stop: Stop


class Solver(FunctionTask):
    """A task with its engine. Its objective may be replaced by another with as many parameters."""

    objective: CountedObjective
    is_cpu_timed = True  # its times are never read, and this clock needs no call into Python

    def __init__(
        self, plan: EnginePlan, objective: CountedObjective, bounds: Sides | None, key: Hashable
    ) -> None:
        self.key, self.is_sound = key, True  # whether the engine can run again
        self.size, self.is_differenced = objective.units.size, objective.is_differenced
        if plan.is_bounded and bounds is not None:
            self.lower, self.upper = bounds[0].copy(), bounds[1].copy()
        self.low, self.high, self.least_sizes = np.ones((3, self.size))
        slope = None if self.is_differenced else self._slope
        if objective.shape:
            self.residual_count, self.offers = objective.shape[0], OF_RESIDUALS
            self._operations = residual_operations(self._value, slope)
            self._operations |= dict.fromkeys(("error", "residuals"), self._measure)
        else:
            self._operations = error_operations(self._value, slope)
        experiment = compose(
            self,
            *plan.methods.components(),
            runs=1,
            goal=plan.goal,
            max_seconds=1.0 if plan.is_timed else None,
            min_progress=MIN_PROGRESS,
        )
        observer = self._observe if plan.is_watched else None
        self.engine = Engine(experiment.composition, experiment.settings, observer)
        self.view = self.engine.run.task
        self.differences = self.view.differences if self.is_differenced else None
        self.batch = Batch(
            np.zeros(1, np.int64),
            np.empty((1, self.size)),
            np.empty(1),
            len(experiment.settings.ladder),
        )
        self.watcher: Watcher | None = None
        self._epochs_seen = 0

    def _value(self, z: Vector) -> Any:
        try:
            return self.objective.value(z)
        except Exception as error:
            raise Escape(error) from None

    @keeping_no_arrays
    def _measure(self, view: TaskView, z: Vector, _: Vector) -> float:
        """The residuals' operation, without the checks that the objective has made already."""
        r = view.residual_values
        try:
            if self.differences is not None and self.differences.is_stepping:
                self.objective.write_stepped(z, r)
                return 0.0  # differences read only the residuals
            if not view.error_known:
                r[:] = self.objective.value(z)
        except Exception as error:
            raise Escape(error) from None
        return 0.5 * view.scale * r.dot(r)  # type: ignore[no-any-return]

    def _slope(self, z: Vector) -> Any:
        try:
            return self.objective.slope(z)
        except Exception as error:
            raise Escape(error) from None

    def _observe(self, run: Run) -> None:
        if run.epochs > self._epochs_seen and self.watcher is not None:
            self._epochs_seen = run.epochs
            try:
                self.watcher(run)
            except StopIteration:
                self.engine.cancel()
            except Exception as error:
                raise Escape(error) from None

    def load(self, objective: CountedObjective, bounds: Sides | None, least_steps: Sides) -> None:
        self.objective, self.least_sizes[:] = objective, objective.least_sizes
        if objective.shape and objective.shape[0] != self.residual_count:
            self._resize(objective.shape[0])
        if bounds is not None:
            self.view.lower[:], self.view.upper[:] = bounds
        known = objective.differences = self.differences
        if known is not None:
            known.restart()
            known.is_resumed = True
            known.least_shares[:] = least_steps[0]
            known.least_steps[:] = least_steps[1] / objective.units

    def _resize(self, count: int) -> None:
        """Make room for another number of residuals, so that all data sets share one engine."""
        view = self.view
        self.residual_count = view.residual_count = count
        view.scale, view.observations = 1.0 / count, count
        view.residual_values = np.empty(count)
        if view.jacobian_rows.size:
            view.jacobian_rows = np.empty((self.size, count))
        if (known := self.differences) is not None:
            known.rows = view.jacobian_rows
            known.centre, known.near, known.far = np.empty((3, count))

    def rescale(self, factors: Vector) -> None:
        """Follow the objective into units that are `factors` times as large."""
        self.view.lower[:] /= factors
        self.view.upper[:] /= factors
        self.least_sizes[:] = self.objective.least_sizes
        if (known := self.differences) is not None:
            for lengths in (known.point, known.floors, known.steps, known.least_steps):
                lengths /= factors
            known.rows[:] *= factors[:, None]
            known.curvatures[:] *= factors**2

    def examine(self, z: Vector, calls: float) -> tuple[Any, Matrix]:
        """Return the value at z and the gradient, or J'. Differences may take so many `calls`."""
        if (known := self.differences) is None:
            return self.objective.value(z), self.objective.slope(z).T
        if not (known.is_central and known.point.tobytes() == z.tobytes()):
            view = self.view
            view.error_known, view.spare_functions = False, calls - self.size - 1
            if error := self._guarded(self.engine.operate, view.gradient, z):
                raise error
        if self.residual_count:
            return known.centre.copy(), known.rows.copy()
        return known.centre[0], known.rows[:, 0].copy()

    def train(self, z: Vector, seed: int, tolerance: float, allowance: Allowance) -> Ending:
        engine, batch, self._epochs_seen = self.engine, self.batch, 0
        engine.allow(*allowance, tolerance)
        batch.weights[0], batch.seeds[0], batch.claimed[0] = z, _run_seed(seed), 0
        if error := self._guarded(engine.train, batch):
            raise error
        run, stop = engine.run, Stop(int(batch.outcomes[0, STOP]))
        # The stationary point may only tie with an earlier one, which the run then keeps.
        is_tied = stop == Stop.STATIONARY and run._latest.real_error == run.best_error
        return Ending((run._latest.point if is_tied else run.best).copy(), stop)

    def _guarded(self, function: Callable[..., Any], *arguments: Any) -> Exception | None:
        """Return the user's exception, to be raised where it gains no context of ours."""
        self.is_sound = False
        try:
            function(*arguments)
        except Escape as escape:
            return escape.args[0]  # type: ignore[no-any-return]
        self.is_sound = True
        return None

    def release(self) -> None:
        del self.objective
        self.watcher = None
        if self.key is None or not self.is_sound:
            return
        if self.size * self.residual_count > MOST_IDLE_SLOPES:
            self._resize(self.size)
        if len(_idle) >= MAX_IDLE:
            _idle.clear()
        _idle[self.key] = self


# Building an engine costs more than a small fit, so a few are kept. One in use is not here.
_idle: dict[Hashable, Solver] = {}


def take_solver(
    plan: EnginePlan, objective: CountedObjective, bounds: Sides | None, least_steps: Sides
) -> Solver:
    """Return a solver with the objective loaded. `release` it afterwards."""
    size, count, key = objective.units.size, math.prod(objective.shape), None
    is_named = all(spec is None or isinstance(spec, str) for spec in plan.methods)
    if is_named and size <= LARGEST_IDLE_SIZE and not is_large(count, size):
        order = min(size, count) if objective.shape else None  # of the Gauss-Newton matrix
        key = plan, size, order, objective.is_differenced
    if (solver := _idle.pop(key, None)) is None:
        solver = Solver(plan, objective, bounds, key)
    solver.load(objective, bounds, least_steps)
    return solver


@lru_cache(64)
def _run_seed(seed: int) -> float:
    return float(uniform_rows(seed, 0, 1, 1)[0, 0])
