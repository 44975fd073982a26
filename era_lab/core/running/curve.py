"""A run's curve: how its best error fell, against EFEs and time.

A grid of costs cuts the run into intervals, and the last improvement in each is kept. The curve is
therefore exact at every cost of the grid, however large or small the error is.
"""

from __future__ import annotations

import math

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.linalg import copy
from era_lab.core.task_view import TaskView
from era_lab.native.shared import Shared, shared
from era_lab.native.slot import Slot

# The columns of a curve's points. A time or a test error that was not measured is NaN.
POINT = ("efes", "seconds", "error", "test_error")
EFES, SECONDS, ERROR, TEST_ERROR = range(len(POINT))

# The more runs an experiment has, the coarser the grid of its later ones, so that a sweep of tiny
# runs stays quick and small. Each grid is part of the one before.
STEPS_IN_A_DECADE = (
    (10, 11, 12.5, 14, 16, 18, 20, 22.5, 25, 28, 30, 35, 40, 45, 50, 55, 60, 70, 80, 90),
    (10, 14, 20, 30, 50, 70),
    (10, 20, 50),
)
DECADES = 10
GRIDS = tuple(
    np.outer(10.0 ** np.arange(DECADES), steps).ravel() / 10 for steps in STEPS_IN_A_DECADE
)
FINEST_RUNS = 32
FINE_RUNS = 256  # later runs measure their test error only at the end, since that takes time

# A reading of the clock costs as much as a tenth of the shortest runs. Between readings, time is
# taken to pass in proportion to EFEs.
SECONDS_BETWEEN_READINGS = 2e-4


def grid_numbers(indices: np.ndarray | int) -> np.ndarray:
    """Return which of `GRIDS` each of these runs is recorded on."""
    return np.asarray(np.searchsorted([FINEST_RUNS, FINE_RUNS], indices, side="right"))


def most_points(indices: np.ndarray) -> int:
    """Return the room that these runs may need: each has a point at its start and past its grid."""
    room = np.array([len(grid) + 2 for grid in GRIDS])
    return int(room[grid_numbers(indices)].sum())


MOST_POINTS = most_points(np.zeros(1))
PADDED_GRIDS = np.array(
    [np.pad(grid, (0, len(GRIDS[0]) + 1 - len(grid)), constant_values=math.inf) for grid in GRIDS]
)


@shared
class CurveRecorder(Shared):
    """Writes one worker's runs into `points`, one after another, and keeps the worker's time."""

    task: TaskView
    points: Matrix
    first: int  # the row of this run's first point
    count: int
    grids: Matrix
    grid: int
    place: int  # on the grid
    sampled_until: float
    test: Slot  # gives the test error, or NaN
    has_test: bool  # true until the task has failed to give one
    is_tested: bool  # whether this run's points get one

    # The latest point, which gets its row once its interval is over.
    error: float  # minus infinity where no curve is wanted
    efes: float
    weights: Vector  # kept only if it is to be tested
    interval_end: float

    clock: Slot
    counts_other_threads: bool
    unpaid_seconds: float  # spent on measurements that the method did not ask for
    began: float
    seconds_per_efe: float
    read_efes: float  # the run's cost and time at the latest reading
    read_seconds: float

    def now(self) -> float:
        """Return the time that the worker has spent on training."""
        seconds = self.clock.call(self.clock) - self.unpaid_seconds
        if self.counts_other_threads:
            seconds += self.task.borrowed_seconds
        return seconds

    def begin(self, index: int, began: float, seconds_per_efe: float) -> None:
        self.first, self.error = self.count, math.inf
        self.grid = 0 if index < FINEST_RUNS else 1 if index < FINE_RUNS else 2
        self.place = 0
        self.interval_end = self.sampled_until = -math.inf
        self.is_tested = self.has_test and index < FINE_RUNS
        self.began, self.seconds_per_efe = began, seconds_per_efe
        self.read_efes, self.read_seconds = 0.0, math.nan

    def _improve(self, w: Vector, error: float, efes: float) -> None:
        """Note an error below all the earlier ones. This is inlined, so it does little itself."""
        if efes > self.interval_end:
            self.enter_interval(efes)
        if self.seconds_per_efe * (efes - self.read_efes) >= SECONDS_BETWEEN_READINGS:
            self.read_clock(efes)
        self.error, self.efes = error, efes
        if self.is_tested:
            copy(self.weights, w)

    def enter_interval(self, efes: float) -> None:
        if self.error < math.inf:  # otherwise this is the start, which no later point replaces
            self.write_point()
            self.interval_end = self._interval_end(efes)

    def read_clock(self, efes: float) -> None:
        self.read_efes, self.read_seconds = efes, self.now() - self.began
        self.seconds_per_efe = self.read_seconds / efes

    def write_point(self) -> None:
        seconds = self.read_seconds + self.seconds_per_efe * (self.efes - self.read_efes)
        row = self.count
        self.points[row, EFES] = self.efes
        self.points[row, SECONDS] = np.float32(seconds)  # which takes half the room in a store
        self.points[row, ERROR] = self.error
        self.points[row, TEST_ERROR] = math.nan
        if self.is_tested:
            paused = self.now()
            self.points[row, TEST_ERROR] = self._test_error()
            self.is_tested = self.has_test
            self.unpaid_seconds += self.now() - paused
        self.count += 1

    def _test_error(self) -> float:
        task, w = self.task, self.weights
        if task.test_misses.filled:
            return task.test_misses.call(task.held_out, w, w) / task.held_out.observations
        return self.test.call(self, w)

    def sample(self, w: Vector, efes: float) -> None:
        """Measure the real error once in an interval, for a method that sees only mini-batches."""
        if efes <= self.sampled_until or self.error == -math.inf:
            return
        self.sampled_until = self._interval_end(efes)
        task, paused = self.task, self.now()
        task.error_known = False
        error = task.error.call(task, w, w)
        if not task.is_real():
            error = task.true_error
        self.unpaid_seconds += self.now() - paused
        if -math.inf < error < self.error:
            self._improve(w, error, efes)

    def end(self, answer: float, is_chosen: bool) -> None:
        """Close the run's curve, given the error of its answer."""
        if not math.isfinite(self.error):
            return
        self.write_point()
        if not is_chosen:  # drop any lucky samples, which the run never held
            while self.count > self.first and self.points[self.count - 1, ERROR] < answer:
                self.count -= 1

    def _interval_end(self, efes: float) -> float:
        while self.grids[self.grid, self.place] < efes:
            self.place += 1
        return float(self.grids[self.grid, self.place])
