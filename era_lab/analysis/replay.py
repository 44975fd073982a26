"""A run is a pure function of its experiment and index, so any run can be trained again, traced."""

import math
import threading
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from era_lab.analysis.result import Result
from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.core.engine import Engine
from era_lab.core.operations import as_seen
from era_lab.core.running.run import Run
from era_lab.errors import InputError
from era_lab.execution.threads import one_blas_thread
from era_lab.host.registry import registry
from era_lab.host.specs import Spec, configure, is_absent
from era_lab.scenarios.experiment import Experiment, compose

MAX_ROWS = 2048  # a longer run keeps every second epoch, then every fourth, and so on
MAX_TRACED_WEIGHTS = 512
MAX_LOGGED_NAMES = 100
SERIES = (
    "epochs",
    "efes",
    "errors",
    "stage_errors",
    "best_errors",
    "gradient_norms",
    "step_lengths",
    "dampings",
    "radii",
    "ranges",
    "stages",
    "resets",
    "rejections",
)


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """One row for each traced epoch. The last row of a whole run is its answer: its best point.

    NaN marks a figure that the method does not have.
    """

    experiment: Experiment
    index: int
    epochs: Vector
    efes: Vector
    errors: Vector  # on the real task: ERA's E(1)
    stage_errors: Vector  # as the optimiser sees it: ERA's E(lambda), or with weight decay
    best_errors: Vector
    gradient_norms: Vector  # of the error that the optimiser sees
    step_lengths: Vector
    dampings: Vector
    radii: Vector
    ranges: Vector  # ERA's lambda
    stages: Vector
    resets: Vector  # so far
    rejections: Vector  # so far
    logged: dict[str, Vector]  # the last value that `run.log` was given in each epoch, by name
    weights: Matrix  # a column for each of `traced_weights`
    traced_weights: Indices  # all, unless there are over MAX_TRACED_WEIGHTS
    result: Result | None  # of this one run; None until it has finished

    def __repr__(self) -> str:
        return f"<Trace of run {self.index} of {self.experiment}: {len(self.epochs)} rows>"


class TracedEpoch(NamedTuple):
    figures: Vector  # the SERIES, and then the traced weights
    logged: dict[str, float]


class Replay:
    """Trains one run again. While `train` works, other threads may read `trace` or `cancel`."""

    def __init__(self, experiment: Experiment, index: int) -> None:
        runs, size = experiment.settings.runs, experiment.task.size
        if not (isinstance(index, int | np.integer) and 0 <= index < runs):
            raise InputError(f"There is no run {index!r}: the runs are numbered 0 to {runs - 1}.")
        self.experiment, self.index = experiment, int(index)
        self._traced = np.linspace(0, size - 1, min(size, MAX_TRACED_WEIGHTS)).astype(np.int64)
        self._rows: list[TracedEpoch] = []
        self._logged: dict[str, float] = {}  # in the current epoch
        self._names: set[str] = set()
        self._calls, self._stride = 0, 1
        self._result: Result | None = None
        self._engine: Engine | None = None
        self._cancelled = threading.Event()

    def train(self) -> Trace:
        experiment = self.experiment
        batch = experiment.batch(np.array([self.index]))
        self._engine = Engine(experiment.composition, experiment.settings, self._observe)
        self._engine.read_log(self._note)
        if self._cancelled.is_set():
            return self.trace()
        with one_blas_thread(), np.errstate(all="ignore"):
            self._engine.train(batch)
            if batch.finished.all():
                if (self._calls - 1) % self._stride == 0:
                    # This was the closing call, whose latest point may be a refused trial.
                    self._logged = self._rows.pop().logged
                run = self._engine.run
                answer = self._measured(run, run.best, run.best_error)
                self._rows.append(TracedEpoch(answer, self._logged))
                self._result = Result.of(experiment, [batch])
        return self.trace()

    def cancel(self) -> None:
        self._cancelled.set()
        if self._engine is not None:
            self._engine.cancel()

    def trace(self) -> Trace:
        """Return the run so far."""
        result, count = self._result, len(SERIES)
        rows = list(self._rows)
        table = np.array([row.figures for row in rows]).reshape(-1, count + len(self._traced))
        names = dict.fromkeys(name for row in rows for name in row.logged)
        logged = {n: np.array([row.logged.get(n, math.nan) for row in rows]) for n in names}
        series: dict[str, Any] = dict(zip(SERIES, table[:, :count].T, strict=True))
        weights = table[:, count:]
        return Trace(
            self.experiment,
            self.index,
            **series,
            logged=logged,
            weights=weights,
            traced_weights=self._traced,
            result=result,
        )

    def _observe(self, run: Run) -> None:
        if self._calls % self._stride == 0 and len(self._rows) == MAX_ROWS:
            self._rows, self._stride = self._rows[::2], 2 * self._stride
        if self._calls % self._stride == 0:
            self._rows.append(TracedEpoch(self._current(run), self._logged))
        self._calls, self._logged = self._calls + 1, {}

    def _note(self, name: str, value: float) -> None:
        self._names.add(name)
        if len(self._names) > MAX_LOGGED_NAMES:
            raise InputError(f"A run may log figures under at most {MAX_LOGGED_NAMES} names.")
        self._logged[name] = value

    def _current(self, run: Run) -> Vector:
        # A stage that has just ended hands on its best point, not its latest trial.
        if not (run._latest.is_known and (run.active or run._latest.error <= run.stage_error)):
            return self._measured(run, run.stage_best, self.experiment.task.error(run.stage_best))
        w, seen = run._latest.point, run._latest.error
        gradient = (
            run._latest.gradient if run._latest.has_gradient else self._gradient(run, w, seen)
        )
        return self._row(run, w, run._latest.real_error, seen, gradient)

    def _measured(self, run: Run, w: Vector, real: float) -> Vector:
        """Evaluate what the method did not. The run is not charged, so tracing changes nothing."""
        is_known = run.task.is_real() or not math.isfinite(real)
        seen = real if is_known else as_seen(self.experiment.task, run.task).error(w)
        seen += run.penalty(w)
        return self._row(run, w, real, seen, self._gradient(run, w, seen))

    def _gradient(self, run: Run, w: Vector, error: float) -> Vector | None:
        if not math.isfinite(error):
            return None
        g = np.array(as_seen(self.experiment.task, run.task).gradient(w))
        run._objective.add_slope(g, 1.0, w)
        return g

    def _row(
        self, run: Run, w: Vector, real: float, seen: float, gradient: Vector | None
    ) -> Vector:
        figures = (
            run.epochs,
            run.efes(),
            real,
            seen,
            run.best_error,
            math.nan if gradient is None else float(np.linalg.norm(gradient)),
            run.step_length or math.nan,
            run._region.damping or math.nan,
            run._region.radius or math.nan,
            run.task.range,
            run.stages,
            run._setbacks.periodic_resets + run._setbacks.forced_resets,
            run._setbacks.rejections,
        )
        return np.concatenate([figures, w[self._traced]])


def with_strategy(experiment: Experiment, strategy: Spec | None) -> Experiment:
    """Return the same task, optimiser and starts under another strategy, or under none."""
    steered = None if strategy is None or is_absent(strategy) else configure("strategy", strategy)
    optimiser = None
    if steered is None or steered.uses_optimiser:
        optimiser = (
            experiment.composition.optimiser or compose(experiment.task).composition.optimiser
        )
    composition = replace(experiment.composition, optimiser=optimiser, strategy=steered)
    return Experiment(composition, experiment.settings, experiment.task_source, experiment.starts)


def rival_of(experiment: Experiment) -> Experiment:
    """Return it without its strategy or, if it has none, under the default one."""
    if experiment.composition.strategy is not None:
        return with_strategy(experiment, None)
    return with_strategy(experiment, registry().default("strategy", experiment.task.offers))


def replay(source: Result | Experiment, index: int = 0, *, strategy: Spec | None = None) -> Trace:
    """Train one run of an experiment again, and record each epoch.

    Args:
        source: What `era_lab.run` returned, or an experiment.
        index: The run, counted from 0.
        strategy: Train the same start under this strategy instead; "none" removes it.
    """
    experiment = source.experiment if isinstance(source, Result) else source
    if not isinstance(experiment, Experiment):
        raise InputError(f"replay needs the result of era_lab.run, not {source!r:.60}.")
    if strategy is not None:
        experiment = with_strategy(experiment, strategy)
    return Replay(experiment, index).train()
