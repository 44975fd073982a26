"""A batch of starts, which workers claim one at a time and train to the end."""

from __future__ import annotations

import math
import threading
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.core.linalg import copy, fill
from era_lab.core.running.budget import UNLIMITED
from era_lab.core.running.curve import POINT, SECONDS_BETWEEN_READINGS, most_points
from era_lab.core.running.method import Controls, Method
from era_lab.core.running.run import Run
from era_lab.core.running.stops import Stop
from era_lab.native.compilation import Intrinsic, compiled, primitive
from era_lab.native.shared import Shared, shared

# The columns of `Batch.outcomes`. The stop is written last, so a row with one is whole.
COLUMNS = (
    "error",
    "functions",
    "gradients",
    "epochs",
    "stages",
    "periodic_resets",
    "forced_resets",
    "rejections",
    "stop",
)
STOP = COLUMNS.index("stop")
# The columns of `Batch.readings`, which older stores lack.
READINGS = ("seconds", "start_error")
SECONDS, START_ERROR = range(len(READINGS))

MOST_RUNS_IN_A_READING = 64  # the shortest runs share one reading of the clock
# The columns of `Worker.untimed`. A run's work is its EFEs, and one more for setting it up.
UNTIMED = ("row", "stop", "work")
UNTIMED_ROW, UNTIMED_STOP, UNTIMED_WORK = range(len(UNTIMED))

fetch_and_add = Intrinsic("fetch_and_add")
release_fence = Intrinsic("release_fence")
_claim_lock = threading.Lock()


def _claim_under_lock(counter: Indices, amount: int) -> int:
    with _claim_lock:
        counter[0] += amount
        return int(counter[0]) - amount


@primitive(_claim_under_lock)
def claim(counter: Indices, amount: int) -> int:
    """Return the counter and add to it, as a single step."""
    return fetch_and_add(counter, amount)  # type: ignore[no-any-return]


@primitive(lambda: None)
def publish_stores() -> None:
    release_fence()


def _see_published_stores() -> None:
    """The reader's fence. No load moves across the release of a lock and its next acquiring."""
    lock = threading.Lock()
    with lock:
        pass
    with lock:
        pass


def are_finished(outcomes: Matrix) -> np.ndarray:
    """Tell which rows are whole. An interrupted run has its best point, but is no fair sample."""
    stops = outcomes[:, STOP].copy()  # workers may be writing it
    _see_published_stores()
    return np.asarray((stops != Stop.RUNNING) & (stops != Stop.CANCELLED))


class RecordedCurves(NamedTuple):
    """The curves of some runs. That of run `indices[i]` is `lengths[i]` rows from `firsts[i]`."""

    indices: Indices  # ascending
    firsts: Indices
    lengths: Indices
    points: Matrix  # its columns are `curve.POINT`


class Batch:
    """The runs with the given indices: their starts going in, and their outcomes coming out."""

    def __init__(
        self, indices: Indices, starts: Matrix, seeds: Vector, rungs: int, curves: bool = False
    ) -> None:
        runs = len(indices)
        self.indices, self.seeds = indices, seeds
        self.weights = starts  # each row becomes its run's best point
        self.outcomes = np.zeros((runs, len(COLUMNS)))
        self.ladder_costs = np.empty((runs, rungs))
        self.readings = np.zeros((runs, len(READINGS)))
        self.claimed = np.zeros(1, np.int64)
        # The system lends pages only as they are written, and most of this room never is.
        self.points = np.empty((most_points(indices) if curves else 0, len(POINT)))
        self.first_points = np.zeros(runs, np.int64)
        self.point_counts = np.zeros(runs, np.int64)
        self.claimed_points = np.zeros(1, np.int64)

    @property
    def curves(self) -> RecordedCurves:
        return RecordedCurves(self.indices, self.first_points, self.point_counts, self.points)

    @property
    def finished(self) -> np.ndarray:
        return are_finished(self.outcomes)


@shared
class Worker(Shared):
    """One thread's view of a batch."""

    run: Run
    method: Method
    controls: Controls  # that each run begins with
    w: Vector
    # The batch's arrays.
    indices: Indices
    seeds: Vector
    weights: Matrix
    outcomes: Matrix
    ladder_costs: Matrix
    readings: Matrix
    claimed: Indices
    points: Matrix
    first_points: Indices
    point_counts: Indices
    claimed_points: Indices
    # Time.
    last_reading: float
    seconds_per_efe: float  # at that reading
    untimed: Matrix  # the runs that have ended since
    untimed_runs: int
    untimed_work: float

    def _begin(self, row: int) -> None:
        run = self.run
        budget, stage, best, setbacks = run._budget, run._stage, run._best, run._setbacks
        copy(self.w, self.weights[row])
        copy(best.point, self.w)
        copy(stage.best, self.w)
        fill(best.ladder_costs, math.inf)
        run.random.seed(self.seeds[row])
        budget.epochs = budget.clock_countdown = stage.ended = stage.count = best.rung = 0
        budget.functions = budget.gradients = run._latest.error = 0.0
        setbacks.bad_directions = setbacks.periodic_resets = setbacks.forced_resets = 0
        setbacks.rejections = setbacks.refusals = run._stop = 0
        best.error = best.start_error = stage.error = math.inf
        run._latest.is_known = run._region.eager = stage.is_chosen = False
        run.task.is_new_run = True
        stage.method = run._strategy = self.method
        run.patience, run.min_progress = self.controls.patience, self.controls.min_progress
        run.gradient_tolerance, run.goal_suspended = self.controls.gradient_tolerance, False
        budget.paid_epoch, stage.has_unjudged_work = 0, False
        if budget.max_seconds < math.inf:
            budget.deadline = run._curve.now() + budget.max_seconds
        began = self.last_reading + self.untimed_seconds()
        run._curve.begin(self.indices[row], began, self.seconds_per_efe)
        if self.points.size == 0:
            run._curve.error = -math.inf
        run._open_stage(-math.inf, UNLIMITED, UNLIMITED)

    def train(self, row: int) -> None:
        run = self.run
        self._begin(row)
        run.apply(self.method, self.w)
        run._judge_final_weights(self.w)
        if run.best_error == math.inf and run._stop == 0:  # perhaps nothing was evaluated
            run.error(run.best)
        if run._observer.filled:
            run._observer.call(run)
        stop = run.ended
        if run.best_error < run.goal and stop != Stop.CANCELLED:
            stop = Stop.GOAL.value
        elif run.best_error == math.inf and run.functions > 0.0 and stop != Stop.CANCELLED:
            stop = Stop.DIVERGED.value
        elif stop == 0 or stop == Stop.GOAL:  # a strategy may go on to choose a higher point
            stop = Stop.FINISHED.value
        efes = (run.functions + run.gradients) / 2.0
        run._best.climb(efes)  # targets that were met while the goal was suspended
        copy(self.weights[row], run.best)
        copy(self.ladder_costs[row], run._best.ladder_costs)
        outcome, setbacks = self.outcomes[row], run._setbacks
        outcome[0], outcome[1], outcome[2] = run.best_error, run.functions, run.gradients
        outcome[3], outcome[4], outcome[5] = run.epochs, run.stages, setbacks.periodic_resets
        outcome[6], outcome[7] = setbacks.forced_resets, setbacks.rejections
        self.readings[row, START_ERROR] = run._best.start_error
        curve = run._curve
        curve.end(run.best_error, run._stage.is_chosen)
        self.first_points[row], self.point_counts[row] = curve.first, curve.count - curve.first
        entry = self.untimed[self.untimed_runs]
        entry[UNTIMED_ROW], entry[UNTIMED_STOP], entry[UNTIMED_WORK] = row, stop, efes + 1.0
        self.untimed_runs += 1
        self.untimed_work += entry[UNTIMED_WORK]

    def untimed_seconds(self) -> float:
        """Estimate the time of the runs that have ended since the last reading."""
        return self.seconds_per_efe * self.untimed_work if self.untimed_runs > 0 else 0.0

    def publish(self) -> None:
        """Share the time since the last reading among the runs, and mark their rows whole."""
        now = self.run._curve.now()
        if self.untimed_runs > 0:
            self.seconds_per_efe = (now - self.last_reading) / self.untimed_work
        offset = self._publish_points()
        for entry in range(self.untimed_runs):
            row = int(self.untimed[entry, UNTIMED_ROW])
            self.readings[row, SECONDS] = self.seconds_per_efe * self.untimed[entry, UNTIMED_WORK]
            self.first_points[row] += offset
            publish_stores()
            self.outcomes[row, STOP] = self.untimed[entry, UNTIMED_STOP]
        self.last_reading, self.untimed_runs, self.untimed_work = now, 0, 0.0

    def _publish_points(self) -> int:
        """Move the ended runs' points to the batch, and return the row at which they begin."""
        curve = self.run._curve
        offset = claim(self.claimed_points, curve.count)
        source, target = curve.points, self.points
        for row in range(curve.count):
            for column in range(source.shape[1]):
                target[offset + row, column] = source[row, column]
        curve.first = curve.count = 0
        return offset


@compiled
def work(worker: Worker) -> None:
    worker.untimed_runs = worker.run._curve.count = 0  # an error may have left some behind
    worker.publish()
    while not worker.run._budget.cancelled:
        row = claim(worker.claimed, 1)
        if row >= worker.seeds.size:
            break
        worker.train(row)
        is_due = worker.untimed_seconds() > SECONDS_BETWEEN_READINGS
        if is_due or worker.untimed_runs == MOST_RUNS_IN_A_READING:
            worker.publish()
    worker.publish()
