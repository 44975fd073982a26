"""A run's state, and how it pays for an evaluation, records it and judges it."""

from __future__ import annotations

import math

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.linalg import clip, copy, equal, finite, norm
from era_lab.core.running.budget import Budget
from era_lab.core.running.curve import CurveRecorder
from era_lab.core.running.line import Line
from era_lab.core.running.log import Log
from era_lab.core.running.method import Controls, Method
from era_lab.core.running.objective import Objective
from era_lab.core.running.path import Path
from era_lab.core.running.quadratic import Model
from era_lab.core.running.random import Random
from era_lab.core.running.records import Best, Latest, Setbacks
from era_lab.core.running.region import Region
from era_lab.core.running.stage import Stage
from era_lab.core.running.stops import Stop
from era_lab.core.task_view import TaskView
from era_lab.native.shared import Shared, exposed
from era_lab.native.slot import Slot

MAX_REFUSALS = 100_000


class Books(Shared):
    """The fields of a `Run`, and the accounts that its other parts keep through them."""

    _budget: Budget
    _stage: Stage
    _latest: Latest
    _best: Best
    _curve: CurveRecorder
    _objective: Objective
    _controls: Controls
    _setbacks: Setbacks
    _stop: int
    _strategy: Method  # the innermost one now running
    _observer: Slot
    _log: Log
    _is_linearised: bool
    _line: Line
    _region: Region
    _path: Path  # these two only with bounds
    _project: Slot

    task: TaskView
    model: Model
    metric: Matrix  # an inverse Hessian that a strategy may hand over
    random: Random
    optimiser: Method

    # What methods see of the parts. The plugin reference describes each.
    epochs: int = exposed("_budget.epochs")
    functions: float = exposed("_budget.functions")
    gradients: float = exposed("_budget.gradients")
    max_epochs: int = exposed("_budget.max_epochs")
    max_efes: float = exposed("_budget.max_efes")
    max_functions: float = exposed("_budget.max_functions")
    active: bool = exposed("_stage.active")
    ended: int = exposed("_stage.ended")
    method: Method = exposed("_stage.method")
    stages: int = exposed("_stage.count")
    stage_best: Vector = exposed("_stage.best")
    stage_error: float = exposed("_stage.error")
    stage_patience: int = exposed("_stage.patience")
    was_chosen: bool = exposed("_stage.is_chosen")
    target: float = exposed("_stage.target")
    last_epoch: int = exposed("_stage.last_epoch")
    step_length: float = exposed("_stage.step_length")
    goal: float = exposed("_best.goal")
    best: Vector = exposed("_best.point")
    best_error: float = exposed("_best.error")
    decay: float = exposed("_objective.decay")
    decays: Vector = exposed("_objective.decays")
    bad_directions: int = exposed("_setbacks.bad_directions")
    patience: int = exposed("_controls.patience")
    min_progress: float = exposed("_controls.min_progress")
    gradient_tolerance: float = exposed("_controls.gradient_tolerance")
    goal_suspended: bool = exposed("_controls.goal_suspended")
    watching: bool = exposed("_controls.watching")
    hands_metric: bool = exposed("_controls.hands_metric")

    def efes(self) -> float:
        """Return the cost so far (Shepherd 1995, Eq. 4.3)."""
        return (self.functions + self.gradients) / 2.0

    def budget_used(self) -> float:
        """Return the share of the budget that is spent, for schedules."""
        return self._budget.used_share()

    def penalty(self, w: Vector) -> float:
        """Return what the decays add to the error at w."""
        return self._objective.penalty(w)

    def charge(self, functions: float, gradients: float = 0.0) -> bool:
        """Pay for passes that a method makes by itself. Tell whether it may make them."""
        if self.active and self.stage_error == math.inf:
            self._stage.has_unjudged_work = True
        return self._charge(functions, gradients)

    def end_stage(self, reason: int) -> None:
        """End the optimiser's work for a `Stop` reason. A strategy may then go on."""
        if self.active:
            self.active, self.ended = False, reason

    def _halt(self, reason: int) -> None:
        if self._stop == 0:
            self._stop, self.ended, self.active = reason, reason, False

    def _refuse(self) -> None:
        self._setbacks.refusals += 1
        if self._setbacks.refusals > MAX_REFUSALS:
            raise RuntimeError("it went on evaluating after the run stopped: check run.active")

    def _is_latest(self, w: Vector) -> bool:
        """Move w into the bounds, and tell whether it is then the latest point."""
        task = self.task
        if w.size != task.size:
            raise ValueError("the weights must keep the size that the task gives them")
        if task.bounded:
            clip(w, task.lower, task.upper)
        return self.active and self._latest.is_known and equal(w, self._latest.point)

    def _charge(self, functions: float, gradients: float) -> bool:
        """Pay for an evaluation, unless the run has stopped or cannot afford it."""
        if not self.active:
            self._refuse()
            return False
        refusal = self._budget.pay(functions, gradients)
        if refusal != 0:
            self._halt(refusal)
        else:
            self._setbacks.refusals = 0
        return self.active

    def _charge_derivative(self, gradients: float) -> bool:
        task = self.task
        functions = task.functions_per_derivative + (0.0 if task.error_known else 1.0)
        task.spare_functions = self._budget.spare_functions() - functions
        return self._charge(functions, gradients)

    def _record(self, w: Vector, error: float) -> float:
        latest = self._latest
        if not self.task.error_known:
            real_error = error if self.task.is_real() else self.task.true_error
            error += self._objective.penalty(w)
            if not (math.isfinite(error) and finite(w)):
                error = real_error = math.inf
            copy(latest.point, w)
            latest.error, latest.real_error = error, real_error
            latest.is_known, latest.has_gradient = True, False
            self._judge(w)
        return latest.error

    def _record_gradient(self, w: Vector, error: float, g: Vector) -> float:
        self.functions += self.task.extra_functions
        error = self._record(w, error)
        self._objective.add_slope(g, 1.0, w)
        if self.task.bounded:
            self._project.call(self, w, g)
        copy(self._latest.gradient, g)
        self._latest.has_gradient = True
        is_tested = self.gradient_tolerance > 0.0 and self._stage.is_open
        if is_tested and error <= self.stage_error and norm(g) <= self.gradient_tolerance:
            self.end_stage(Stop.STATIONARY)
        return error

    def _judge_final_weights(self, w: Vector) -> None:
        """Evaluate where mini-batches have led. If the budget is spent, that is free."""
        if not self._stage.has_unjudged_work:
            return
        if self._budget.pay(1.0, 0.0) != 0:
            self._budget.unpaid_functions += 1.0
        task = self.task
        if task.bounded:
            clip(w, task.lower, task.upper)
        task.error_known = False
        self._record(w, task.error.call(task, w, w))

    def _judge(self, w: Vector) -> None:
        """Hold the latest point against the best ones, the ladder, the goal and the tolerance."""
        latest, stage, best = self._latest, self._stage, self._best
        if latest.error < stage.error:
            stage.error = latest.error
            copy(stage.best, w)
        stage.has_unjudged_work, stage.judged_epoch = False, self.epochs
        if latest.real_error < self._curve.error:
            self._curve._improve(w, latest.real_error, self.efes())
        if best.start_error == math.inf:
            best.start_error = latest.real_error
        if latest.real_error < best.error and not best.is_held:
            best.error = latest.real_error
            copy(best.point, w)
        if not self.goal_suspended:
            best.climb((self.functions + self.gradients) / 2.0)
            if best.error < best.goal:
                self._halt(Stop.GOAL)
        if latest.error < stage.tolerance:
            self.end_stage(Stop.FINISHED)
