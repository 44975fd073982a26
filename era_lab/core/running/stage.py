"""A stage: one call of an optimiser, with its best point and its tests of progress."""

from __future__ import annotations

import math

from era_lab.core.arrays import Vector
from era_lab.core.running.method import Method
from era_lab.core.running.stops import Stop
from era_lab.native.shared import Part, shared

MAX_NON_FINITE_EPOCHS = 50


@shared
class Stage(Part):
    """Its errors are those that the optimiser sees, with any range and decay."""

    count: int
    method: Method
    is_open: bool
    active: bool  # false from the end of a stage until its strategy goes on, and after the run's
    ended: int  # why
    best: Vector
    error: float
    is_chosen: bool  # whether the point that was last handed back came from `choose`
    tolerance: float
    target: float  # the tolerance or the goal, whichever would end it first
    last_epoch: int
    patience: int
    progress_error: float  # the error and the epoch of the latest progress
    progress_epoch: int
    non_finite_epochs: int
    step_length: float
    has_unjudged_work: bool  # whether it has paid for mini-batches since its last full evaluation
    judged_epoch: int  # of that evaluation

    def review(self, epochs: int, latest_error: float, least_fall: float) -> int:
        """Return the `Stop` that ends the stage before another epoch, or 0."""
        if self.progress_error - self.error > least_fall:
            self.progress_error, self.progress_epoch = self.error, epochs
        self.non_finite_epochs = 0 if latest_error < math.inf else self.non_finite_epochs + 1
        if self.non_finite_epochs > MAX_NON_FINITE_EPOCHS:
            return Stop.DIVERGED.value
        is_progress_unknown = self.has_unjudged_work and self.judged_epoch <= self.progress_epoch
        if epochs - self.progress_epoch >= self.patience and not is_progress_unknown:
            is_lost = self.non_finite_epochs >= self.patience
            return Stop.DIVERGED.value if is_lost else Stop.STALLED.value
        return Stop.FINISHED.value if epochs >= self.last_epoch else 0
