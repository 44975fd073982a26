"""A model's step, bent to stay within the bounds."""

from __future__ import annotations

import math

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.core.linalg import add_scaled, combine, copy
from era_lab.core.task_view import TaskView
from era_lab.native.shared import Shared, shared
from era_lab.native.slot import Slot

OVERSHOOT = 1.0 + 1e-12  # so that rounding leaves no weight just short of its bound


@shared
class Path(Shared):
    """The way to a step's end meets a bound. That weight is pinned there, the end moves to where
    the model is then lowest, and the way goes on. All lengths are from the step's origin.
    """

    here: Vector
    least: Vector
    most: Vector
    turns: Matrix  # for each pin, the cheapest way to move its weight and no earlier one
    pinned: Indices
    count: int
    begin_slot: Slot
    turn_slot: Slot

    def begin(self, task: TaskView, w: Vector, g: Vector, s: Vector) -> int:
        for i in range(w.size):
            is_free = not task.holds(w, g, i)
            self.here[i] = 0.0
            self.least[i] = OVERSHOOT * (task.lower[i] - w[i]) if is_free else 0.0
            self.most[i] = OVERSHOOT * (task.upper[i] - w[i]) if is_free else 0.0
        self.count = 0
        return self.advance(s)

    def advance(self, s: Vector) -> int:
        """Go as far as the next bound, and return its weight, or -1 if the way is clear."""
        if self.count == self.pinned.size:
            return -1
        share, first = math.inf, -1
        for i in range(s.size):
            inside = min(max(s[i], self.least[i]), self.most[i])
            if inside != s[i] and (inside - self.here[i]) / (s[i] - self.here[i]) < share:
                share, first = (inside - self.here[i]) / (s[i] - self.here[i]), i
        if first >= 0:
            combine(self.here, 1.0 - share, self.here, share, s)
            self.here[first] = min(max(s[first], self.least[first]), self.most[first])
            self.pinned[self.count] = first
        return first

    def turn(self, s: Vector, column: Vector) -> int:
        """Pin the weight that was met, given its column of the inverse Hessian, and go on."""
        if self.count == self.pinned.size:
            return -1
        i, turn = self.pinned[self.count], self.turns[self.count]
        copy(turn, column)
        for k in range(self.count):
            j = self.pinned[k]
            add_scaled(turn, -turn[j] / self.turns[k, j], self.turns[k])
            turn[j] = 0.0
        if not 0.0 < turn[i] < math.inf:
            return -1
        add_scaled(s, (self.here[i] - s[i]) / turn[i], turn)
        s[i], self.count = self.here[i], self.count + 1
        return self.advance(s)
