"""What a trust region sees: a quadratic model, and trials of the steps that it suggests."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from era_lab.core.arrays import Vector
from era_lab.core.linalg import combine, copy, dot, equal
from era_lab.core.running.quadratic import Model
from era_lab.core.running.stops import Stop
from era_lab.native.shared import Shared, shared
from era_lab.native.slot import Slot

if TYPE_CHECKING:
    from era_lab.core.running.run import Run

MAX_REJECTIONS = 60  # in a row
MIN_DAMPING = 1e-30  # above zero, from which no factor could raise it again
MAX_DAMPING = 1e30  # a step is lost in rounding long before


@shared
class Region(Shared):
    """A trust region tries steps until one lowers the error, and that one is taken."""

    run: Run
    model: Model
    origin: Vector
    error0: float
    step: Vector
    fresh: bool  # true in a stage's first epoch, when the next three are zero
    damping: float
    radius: float
    memory: Vector
    scratch: Vector
    eager: bool  # evaluate the gradient with every trial, not only with the accepted one
    trials: int
    point: Vector
    _reached: float
    _too_short: bool
    _bend_step: Slot  # with bounds
    _bent_fall: float

    def searching(self) -> bool:
        """Tell whether to try a step: true until one lowers the error, or none can."""
        if self._reached < self.error0 or not self.run.active:
            return False
        if self.trials > 0:
            self.run._setbacks.rejections += 1
        self.trials += 1
        if self.damping > 0.0:
            self.damping = min(max(self.damping, MIN_DAMPING), MAX_DAMPING)
        return self.trials <= MAX_REJECTIONS and not self._too_short

    def try_step(self, predicted_fall: float) -> float:
        """Evaluate origin + step. Return the actual fall over the predicted one (Eq. 3.31)."""
        combine(self.point, 1.0, self.origin, 1.0, self.step)
        if self.run.task.bounded and self._bend_step.call(self) != 0.0:
            predicted_fall = self._bent_fall
        self._too_short = equal(self.point, self.origin)
        if self._too_short:
            return -math.inf
        if self.eager:
            self._reached = self.run.gradient(self.point, self.scratch)
        else:
            self._reached = self.run.error(self.point)
        fall = self.error0 - self._reached
        return fall / predicted_fall if predicted_fall > 0.0 else -math.inf

    def try_damped(self) -> float:
        """Try the step of H + damping I (Eq. 3.15). A failed factorisation is a rejection."""
        if not self.model.newton_step(self.step, self.damping):
            return -math.inf
        return self.try_step(self.damped_fall())

    def damped_fall(self) -> float:
        """Return the predicted fall of a step that solves (H + damping I) step = -g."""
        s = self.step
        return 0.5 * (self.damping * dot(s, s) - dot(self.model.gradient, s))

    def _search(self, w: Vector, error: float) -> float:
        run = self.run
        steepness = dot(self.model.gradient, self.model.gradient)
        if not (error < math.inf and steepness < math.inf):
            run.end_stage(Stop.DIVERGED)
            return error
        if run.task.bounded:
            self.model._is_factorised = False
            self.model._leave_out_held.call(self.model, w)
        copy(self.origin, w)
        self.error0, self._reached, self.trials, self._too_short = error, error, 0, False
        run.method._step.call(self)
        self.fresh = False
        if not self._reached < error:
            run.end_stage(Stop.STALLED if steepness > 0.0 else Stop.STATIONARY)
            return error
        copy(w, self.point)
        return self._reached
