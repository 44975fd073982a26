"""The run: every evaluation passes through it, so it alone counts, judges and stops."""

from __future__ import annotations

import math

import numpy as np

from era_lab.core.arrays import ErrorAndVector, Indices, Matrix, Vector
from era_lab.core.linalg import clip, copy, dot, equal, fill, finite, multiply, norm
from era_lab.core.running.budget import UNLIMITED, Budget
from era_lab.core.running.curve import CurveRecorder
from era_lab.core.running.line import Line
from era_lab.core.running.log import LONGEST_NAME, Log, spell
from era_lab.core.running.method import Controls, Method
from era_lab.core.running.objective import Objective
from era_lab.core.running.path import Path
from era_lab.core.running.quadratic import Model
from era_lab.core.running.random import Random
from era_lab.core.running.records import Best, Latest, Setbacks
from era_lab.core.running.region import Region
from era_lab.core.running.stage import Stage
from era_lab.core.running.stops import Stop
from era_lab.core.task_view import LEAST_BATCH, KroneckerFactors, TaskView
from era_lab.native.shared import Shared, exposed, shared
from era_lab.native.slot import Slot

MAX_REFUSALS = 100_000


@shared
class Run(Shared):
    """One start being trained. Once `active` is false, evaluations are free and infinite."""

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

    # Evaluating.

    def efes(self) -> float:
        """Return the cost so far (Shepherd 1995, Eq. 4.3)."""
        return (self.functions + self.gradients) / 2.0

    def budget_used(self) -> float:
        """Return the share of the budget that is spent, for schedules."""
        return self._budget.used_share()

    def error(self, w: Vector) -> float:
        """Return the error at w: infinity where it is not finite. The latest point is free."""
        if self._is_latest(w):
            return self._latest.error
        if not self._charge(1.0, 0.0):
            return math.inf
        self.task.error_known = False
        return self._record(w, self.task.error.call(self.task, w, w))

    def gradient(self, w: Vector, g: Vector) -> float:
        """Fill g with the gradient at w, and return the error."""
        task = self.task
        if g.size != task.size:
            raise ValueError("the gradient must have one element for each weight")
        task.error_known = self._is_latest(w)
        if task.error_known and self._latest.has_gradient:
            copy(g, self._latest.gradient)
            return self._latest.error
        if not self._charge_derivative(task.gradients_per_derivative):
            fill(g, 0.0)
            return math.inf
        return self._record_gradient(w, task.gradient.call(task, w, g), g)

    def error_and_gradient(self, w: Vector) -> ErrorAndVector:
        """Return the error at w and a new array that holds the gradient."""
        g = np.empty(w.size)
        return self.gradient(w, g), g

    def validation_error(self, w: Vector) -> float:
        """Return the error on the validation patterns, which is free and changes no record."""
        if not self.task.validation.filled:
            raise ValueError("validation_error is for components that need 'validation'")
        return self.task.validation.call(self.task, w, w)

    def gauss_newton(self, w: Vector, share: float = 1.0) -> float:
        """Make `model` the Gauss-Newton model at w (Eq. 3.23), and return the error.

        A large network estimates J'J from a random `share` of its patterns.
        """
        task, model = self.task, self.model
        if model.matrix.size == 0 or not (task.jacobian.filled or task.normal_equations.filled):
            raise ValueError("gauss_newton is for optimisers that declare needs=['gauss-newton']")
        task.error_known = self._is_latest(w)
        passes = task.gradients_per_jacobian
        if task.error_known and self._latest.has_gradient:
            passes -= task.gradients_per_derivative
        if not self._charge_derivative(passes):
            return math.inf
        task.damping, task.sample_share = 0.0, share
        if share < 1.0:
            task.sample_seed = self.random.below(2**53)
        if self._stage.is_open and self.method._may_round:  # a stage's first step is a rough one
            task.damping = math.inf if self._region.fresh else self._region.damping + self.decay
        error = model._linearise(w, self.decay, self.decays)
        error = self._record_gradient(w, error, model.gradient)
        if task.bounded:
            model._leave_out_held.call(model, w)
        return error

    def residuals(self, w: Vector) -> float:
        """Fill `task.residual_values` with the residuals at w, and return the error."""
        task = self.task
        if not task.residuals.filled:
            raise ValueError("residuals is for components that declare needs=['residuals']")
        task.error_known = self._is_latest(w)
        if not self._charge(0.0 if task.error_known else 1.0, 0.0):
            return math.inf
        return self._record(w, task.residuals.call(task, w, task.residual_values))

    def pullback(self, w: Vector, out: Vector) -> None:
        """out = scale J(w)' `task.residual_values`, where w is the point of the latest model."""
        task = self.task
        if not (task.pullback.filled or task.jacobian.filled):
            raise ValueError("pullback is for components that need 'residuals' and 'gauss-newton'")
        if task.jacobian.filled:
            multiply(out, task.scale, task.jacobian_rows, task.residual_values)
        elif self._charge(1.0, 1.0):
            task.pullback.call(task, w, out)

    def partial_gradient(self, w: Vector, patterns: Indices, g: Vector) -> float:
        """Fill g with some patterns' share of the gradient, and return their share of the error."""
        task = self.task
        if not task.partial_gradient.filled:
            raise ValueError("partial_gradient is for components that declare needs=['patterns']")
        if w.size != task.size or g.size != task.size:
            raise ValueError("partial_gradient was given an array of the wrong size")
        share = self._choose_patterns(patterns)
        if not self._charge(share, share):
            fill(g, 0.0)
            return math.inf
        if task.bounded:
            clip(w, task.lower, task.upper)
        self._stage.has_unjudged_work = True
        self._curve.sample(w, self.efes())
        if patterns.size >= LEAST_BATCH and task.batch_gradient.filled:
            error = task.batch_gradient.call(task, w, g)
        else:
            error = task.partial_gradient.call(task, w, g)
        self._objective.add_slope(g, share, w)
        if task.bounded:
            self._project.call(self, w, g)
        return error + share * self._objective.penalty(w)

    def linearise(self, w: Vector) -> None:
        """Prepare for products with the Jacobian at w, at the cost of a forward pass."""
        task = self.task
        if not task.linearise.filled:
            raise ValueError("linearise is for components that declare needs=['products']")
        self._is_latest(w)
        if self._charge(1.0, 0.0):
            task.linearise.call(task, w, w)
            self._is_linearised = True

    def jacobian_times(self, v: Vector, out: Vector) -> None:
        """out = J v, at the point of the latest `linearise`."""
        if self._charge_product(v, out):
            self.task.jacobian_times.call(self.task, v, out)
        else:
            fill(out, 0.0)

    def jacobian_transposed_times(self, u: Vector, out: Vector) -> None:
        """out = J'u, at the point of the latest `linearise`."""
        if self._charge_product(out, u):
            self.task.jacobian_transposed_times.call(self.task, u, out)
        else:
            fill(out, 0.0)

    def kronecker_factors(self, w: Vector, patterns: Indices) -> list[KroneckerFactors]:
        """Return each layer's factors, or none once the run has stopped. For plain Python only."""
        task = self.task
        if not task.kronecker_factors.filled:
            raise ValueError("kronecker_factors is for components that declare needs=['kronecker']")
        self._is_latest(w)
        share = self._choose_patterns(patterns)
        if not self._charge(share, share * task.gradients_per_jacobian):
            return []
        task.kronecker_factors.call(task, w, w)
        return list(vars(task).pop("factors"))

    def log(self, name: str, value: float) -> None:
        """Note a figure of the method's own for this epoch. Only a replay keeps it."""
        log = self._log
        if len(name) > LONGEST_NAME:
            raise ValueError("the name of a logged figure is too long")
        if log.reader.filled:
            spell(log.letters, name)
            log.length, log.value = len(name), value
            log.reader.call(log)

    def charge(self, functions: float, gradients: float = 0.0) -> bool:
        """Pay for passes that a method makes by itself. Tell whether it may make them."""
        if self.active and self.stage_error == math.inf:
            self._stage.has_unjudged_work = True
        return self._charge(functions, gradients)

    # For optimisers.

    def line_search(
        self, w: Vector, g: Vector, s: Vector, error: float, first: float = 1.0
    ) -> float:
        """Move w downhill along s with the run's step, update g, and return the new error."""
        if self.method.trust_region or not self.method._step.filled:
            raise ValueError("line_search is for optimisers whose step is a line search")
        if w.size != self.task.size or g.size != w.size or s.size != w.size:
            raise ValueError("line_search was given an array of the wrong size")
        return self._line._search(w, g, s, error, first) if self.active else error

    def trust_step(self, w: Vector, error: float) -> float:
        """Move w by one accepted step on `model`, and return the new error."""
        if not self.method.trust_region:
            raise ValueError("trust_step is for optimisers whose step is a trust region")
        return self._region._search(w, error) if self.active else error

    def first_bend(self, w: Vector, g: Vector, s: Vector) -> int:
        """Return the weight whose bound the step s = -Bg meets first, or -1 if it meets none."""
        return int(self._path.begin_slot.call(self, w, g, s)) if self.task.bounded else -1

    def next_bend(self, s: Vector, column: Vector) -> int:
        """Bend s along that bound, given that weight's column of B. Return the next, or -1."""
        return int(self._path.turn_slot.call(self, s, column)) if self.task.bounded else -1

    def next_epoch(self) -> bool:
        """Begin another epoch, unless the stage is over. A method's main loop asks this."""
        if self._observer.filled:
            self._observer.call(self)
        if not self.active:
            return False
        size = abs(self.stage_error)
        if self.goal == -math.inf:  # the error has no natural zero, so an offset must not count
            size = min(size, abs(self._best.start_error - self.stage_error))
        ending = self._stage.review(self.epochs, self._latest.error, self.min_progress * size)
        if self._budget.cancelled:
            self._halt(Stop.CANCELLED)
        elif self.epochs >= self.max_epochs:
            self._halt(Stop.EPOCHS)
        elif self.max_epochs == UNLIMITED and self._budget.is_idle():
            self._halt(Stop.STALLED)
        elif ending != 0:
            self.end_stage(ending)
        elif self.watching and self._strategy._watch.call(self, self.stage_best) != 0.0:
            self.end_stage(Stop.FINISHED)
        if self.active:
            self.epochs += 1
        return self.active

    def is_downhill(self, g: Vector, s: Vector) -> bool:
        """Judge a method's own direction s, before it falls back on another. The audit sees it."""
        return -math.inf < dot(g, s) < 0.0

    def count_reset(self, periodic: bool) -> None:
        """Note a return to steepest descent: on schedule, or forced by a bad direction."""
        setbacks = self._setbacks
        if not periodic:
            setbacks.bad_directions += 1
        if self.active and self.best_error > setbacks.resets_above:
            if periodic:
                setbacks.periodic_resets += 1
            else:
                setbacks.forced_resets += 1

    def end_stage(self, reason: int) -> None:
        """End the optimiser's work for a `Stop` reason. A strategy may then go on."""
        if self.active:
            self.active, self.ended = False, reason

    # For strategies.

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

    def penalty(self, w: Vector) -> float:
        """Return what the decays add to the error at w."""
        return self._objective.penalty(w)

    def choose(self, w: Vector, error: float) -> None:
        """Make w, whose real error is given, this strategy's answer, even if others are lower."""
        copy(self.best, w)
        self.best_error, self._best.is_held, self._controls.has_chosen = error, True, True

    def hand_back(self, w: Vector, point: Vector, error: float) -> None:
        """End as a stage does: put `point` in w, and give an enclosing strategy its error."""
        copy(w, point)
        self.stage_error = error

    def activate(self, sums: Vector, is_output: bool) -> None:
        """Turn the sums of hidden units, or of all the outputs one after another, into outputs."""
        task = self.task
        if not task.activate_hidden.filled:
            raise ValueError("activate is for components that need or use 'activations'")
        if is_output:
            task.activate_outputs.call(task, sums, sums)
        else:
            task.activate_hidden.call(task, sums, sums)

    def draw_start(self, w: Vector) -> None:
        """Fill w with a new start, drawn as the task draws them."""
        task = self.task
        for i in range(task.size):
            w[i] = self.random.uniform()
            if not task.start.filled:
                w[i] = task.low[i] + w[i] * (task.high[i] - task.low[i])
        if task.start.filled:
            task.start.call(task, w, w)

    # The books.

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

    def _charge_product(self, by_weight: Vector, by_residual: Vector) -> bool:
        if self.active and not self._is_linearised:
            raise ValueError("a product with the Jacobian must follow run.linearise(w)")
        if by_weight.size != self.task.size or by_residual.size != self.task.residual_count:
            raise ValueError("a product with the Jacobian was given an array of the wrong size")
        return self._charge(0.0, 1.0)

    def _choose_patterns(self, patterns: Indices) -> float:
        """Name the patterns for the task's next operation, and return their share of all."""
        task = self.task
        if not 0 < patterns.size <= task.patterns:
            raise ValueError("the array of patterns has the wrong size")
        for i in range(patterns.size):
            if not 0 <= patterns[i] < task.patterns:
                raise ValueError("it named a pattern that the task does not have")
            task.chosen[i] = patterns[i]
        task.chosen_count = patterns.size
        return patterns.size / task.patterns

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
