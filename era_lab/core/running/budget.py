"""What a run has spent, and what it may."""

from __future__ import annotations

import math

from era_lab.core.running.curve import CurveRecorder
from era_lab.core.running.stops import Stop
from era_lab.native.shared import Part, shared

UNLIMITED = 2**62
ROUNDING = 1e-9  # per-pattern costs are fractions, whose sums are inexact
MAX_FREE_EPOCHS = 10_000  # in a row; no budget but `max_epochs` would ever end them


@shared
class Budget(Part):
    epochs: int
    functions: float
    gradients: float
    max_epochs: int
    max_efes: float
    max_functions: float
    max_seconds: float
    cancelled: bool
    paid_epoch: int  # the latest that cost anything
    unpaid_functions: float  # final weights that were judged after the budget ran out, in all runs
    curve: CurveRecorder  # which keeps the time
    deadline: float
    clock_interval: int  # evaluations between readings
    clock_countdown: int

    def spare_functions(self) -> float:
        return min(self.max_functions, 2.0 * self.max_efes - self.gradients) - self.functions

    def pay(self, functions: float, gradients: float) -> int:
        """Enter the cost of an evaluation and return 0, or return the `Stop` that forbids it."""
        functions += self.functions
        gradients += self.gradients
        if self.cancelled:
            return Stop.CANCELLED.value
        if functions + gradients > 2.0 * self.max_efes + ROUNDING:
            return Stop.EFES.value
        if functions > self.max_functions + ROUNDING:
            return Stop.EVALUATIONS.value
        if self.max_seconds < math.inf:
            self.clock_countdown -= 1
            if self.clock_countdown <= 0 and self.functions > 0.0:
                self.clock_countdown = self.clock_interval
                if self.curve.now() > self.deadline:
                    return Stop.TIME.value
        self.functions, self.gradients = functions, gradients
        self.paid_epoch = self.epochs
        return 0

    def used_share(self) -> float:
        """Time counts only where it is the one budget, so that other runs can be repeated."""
        limits_cost = min(self.max_efes, self.max_functions) < math.inf
        if self.max_seconds < math.inf and not (limits_cost or self.max_epochs < UNLIMITED):
            return min(1.0 - (self.deadline - self.curve.now()) / self.max_seconds, 1.0)
        whole_epochs = max(self.epochs - 1, 0)
        efes = (self.functions + self.gradients) / 2.0
        by_cost = max(efes / self.max_efes, self.functions / self.max_functions)
        return max(whole_epochs / self.max_epochs, by_cost)

    def is_idle(self) -> bool:
        return self.epochs - self.paid_epoch >= MAX_FREE_EPOCHS
