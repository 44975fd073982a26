"""The run, as strategies control it. Its base classes serve optimisers and evaluate."""

from __future__ import annotations

import math

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.core.linalg import clip, copy, equal, fill
from era_lab.core.running.budget import UNLIMITED
from era_lab.core.running.iterating import Iterating
from era_lab.core.running.method import Method
from era_lab.core.running.stops import Stop
from era_lab.native.shared import shared
from era_lab.native.slot import Slot


@shared
class Run(Iterating):
    """One start being trained. Once `active` is false, evaluations are free and infinite."""

    def minimise(
        self, w: Vector, tolerance: float = -math.inf, max_epochs: int = UNLIMITED
    ) -> float:
        """Run the optimiser afresh from w. Leave its best point in w, and return that error."""
        return self.apply(self.optimiser, w, tolerance, max_epochs)

    def apply(
        self, method: Method, w: Vector, tolerance: float = -math.inf, max_epochs: int = UNLIMITED
    ) -> float:
        """Like `minimise`, with a nested component. A strategy sets its own stages' limits."""
        if not self.active:
            self._refuse()
            return math.inf
        if method._is_strategy:
            self._steer(method, w)
            return self.stage_error
        stage = self._stage
        stage.method, stage.count = method, stage.count + 1
        self._open_stage(tolerance, max_epochs, self.patience or method.patience)
        stage.ended, stage.error = Stop.RUNNING, math.inf
        stage.is_open, stage.is_chosen = True, False
        is_known = self._is_latest(w)
        copy(stage.best, w)
        if is_known:
            self._judge(w)
        if self.active:
            method._body.call(self, w)
        self.end_stage(Stop.FINISHED)
        self._judge_final_weights(w)
        copy(w, stage.best)
        self._open_stage(-math.inf, UNLIMITED, UNLIMITED)
        return stage.error

    def restore(self) -> None:
        """Undo all that this strategy has set. That happens in any case when it returns."""
        found, controls, objective = self._strategy, self._controls, self._objective
        controls.patience = found._controls.patience
        controls.min_progress = found._controls.min_progress
        controls.gradient_tolerance = found._controls.gradient_tolerance
        controls.goal_suspended, controls.watching = found._controls.goal_suspended, False
        controls.hands_metric = False
        if self.task.revision != found._revision:
            self.task.revision, self._latest.is_known = found._revision, False
        is_same = self.task.range == found._range and objective.decay == found._objective.decay
        if not (is_same and equal(objective.decays, found._objective.decays)):
            self.task.range, objective.decay = found._range, found._objective.decay
            copy(objective.decays, found._objective.decays)
            self._latest.is_known = False
        if not (equal(self.task.lower, found._lower) and equal(self.task.upper, found._upper)):
            copy(self.task.lower, found._lower)
            copy(self.task.upper, found._upper)
            self._latest.is_known = False

    def set_range(self, value: float) -> None:
        """Pull the targets to mean + value (target - mean) (Eq. 5.5), or else ease the task."""
        if value == self.task.range:
            return
        if not self.task.has_range:
            raise ValueError("set_range is for strategies with needs=['targets'] or ['easing']")
        self.task.range, self._latest.is_known = value, False
        if self._stage.is_open:  # its errors so far belong to other targets
            self._stage.error = self._stage.progress_error = math.inf
            self.error(self.stage_best)

    def resample(self, w: Vector) -> bool:
        """Between stages, have the task move its points to suit w. Tell whether it could."""
        return self._revise(self.task.resample, w)

    def balance(self, w: Vector) -> bool:
        """Between stages, have the task weight its terms to suit w. Tell whether it could."""
        return self._revise(self.task.balance, w)

    def set_decay(self, value: float) -> None:
        """Add value w'w / 2 to the error that the optimiser sees."""
        if not 0.0 <= value < math.inf:
            raise ValueError("a decay must be finite and not negative")
        if value != self.decay:
            before = self._objective.penalty(self.stage_best)
            self.decay = value
            self._reprice_stage(before)

    def set_decays(self, values: Vector) -> None:
        """Add the sum of values[i] w[i]^2 / 2, beside what `set_decay` adds."""
        if self.decays.size == 0:
            raise ValueError("set_decays is for strategies that declare needs=['decays']")
        if values.size != self.decays.size:
            raise ValueError("set_decays takes one value for each weight")
        for value in values:
            if not 0.0 <= value < math.inf:
                raise ValueError("a decay must be finite and not negative")
        before = self._objective.penalty(self.stage_best)
        copy(self.decays, values)
        self._reprice_stage(before)

    def set_bounds(self, lower: Vector, upper: Vector) -> None:
        """Narrow the bounds that this strategy found, between stages. Equal ones fix a weight."""
        task, found = self.task, self._strategy
        if not task.bounded or lower.size != task.size or upper.size != task.size:
            raise ValueError("set_bounds takes two bounds for each weight, and needs=['bounds']")
        copy(task.lower, lower)
        copy(task.upper, upper)
        clip(task.lower, found._lower, found._upper)
        clip(task.upper, task.lower, found._upper)
        self._latest.is_known = False  # its gradient was projected on other bounds

    def choose(self, w: Vector, error: float) -> None:
        """Make w, whose real error is given, this strategy's answer, even if others are lower."""
        copy(self.best, w)
        self.best_error, self._best.is_held, self._controls.has_chosen = error, True, True

    def hand_back(self, w: Vector, point: Vector, error: float) -> None:
        """End as a stage does: put `point` in w, and give an enclosing strategy its error."""
        copy(w, point)
        self.stage_error = error

    def _steer(self, strategy: Method, w: Vector) -> None:
        """Run a strategy, and then undo what it set, so that any strategy nests in any other."""
        controls, best, found = self._controls, self._best, strategy._controls
        found.patience, found.min_progress = controls.patience, controls.min_progress
        found.gradient_tolerance = controls.gradient_tolerance
        found.goal_suspended = controls.goal_suspended
        strategy._range, strategy._objective.decay = self.task.range, self.decay
        strategy._revision = self.task.revision
        copy(strategy._objective.decays, self.decays)
        copy(strategy._best, best.point)
        copy(strategy._lower, self.task.lower)
        copy(strategy._upper, self.task.upper)
        outer, was_watching, had_chosen = self._strategy, controls.watching, controls.has_chosen
        earlier_error, was_held = best.error, best.is_held

        self._strategy, controls.watching, controls.has_chosen = strategy, False, False
        strategy._body.call(self, w)
        self.restore()

        if controls.has_chosen:  # its choice is its result, and competes with the earlier best
            copy(w, best.point)
            self._stage.error, self._stage.is_chosen, best.is_held = best.error, True, was_held
            if was_held or earlier_error < best.error:
                copy(best.point, strategy._best)
                best.error = earlier_error
        self._strategy, controls.watching, controls.has_chosen = outer, was_watching, had_chosen

    def _open_stage(self, tolerance: float, max_epochs: int, patience: int) -> None:
        stage, region = self._stage, self._region
        stage.active, stage.is_open, stage.tolerance = self._stop == 0, False, tolerance
        is_real = self.task.is_real() and not self.goal_suspended
        stage.target = max(tolerance, self.goal) if is_real else tolerance
        stage.last_epoch, stage.patience = self.epochs + max_epochs, patience
        stage.progress_error, stage.progress_epoch = math.inf, self.epochs
        stage.non_finite_epochs, stage.step_length, stage.judged_epoch = 0, 0.0, self.epochs
        self.model.weight, self.model.shift = 1.0, 0.0
        self._is_linearised = False
        region.fresh, region.damping, region.radius = True, 0.0, 0.0
        fill(region.memory, 0.0)  # the line shares it

    def _revise(self, operation: Slot, w: Vector) -> bool:
        if self._stage.is_open or w.size != self.task.size:
            raise ValueError("resample and balance take all the weights, between stages")
        if not (operation.filled and self._charge(1.0, 1.0)):
            return False
        operation.call(self.task, w, np.full(1, float(self.random.below(2**53))))
        self._latest.is_known = False
        return True

    def _reprice_stage(self, penalty_before: float) -> None:
        """A change of decay moves the stage's errors, which is no progress of the optimiser's."""
        self._latest.is_known = False
        if self._stage.is_open:
            change = self._objective.penalty(self.stage_best) - penalty_before
            self._stage.error += change
            self._stage.progress_error += change
