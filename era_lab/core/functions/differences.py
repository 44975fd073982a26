"""Finite differences that stay inside the bounds, with steps that adapt to the function."""

from __future__ import annotations

import math

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.linalg import add_scaled, combine, copy, dot, equal, fill, multiply, norm, scale
from era_lab.core.task_view import TaskView
from era_lab.native.compilation import compiled
from era_lab.native.shared import Shared, shared

DOUBLE = 2.0**-52
SINGLE = 2.0**-23
FORWARD = 1.1  # keeps a forward step from being a round number
SHORT_MOVE = 700.0  # forward steps; beside a longer move, a forward difference's error is harmless
LOST = 100.0  # times the rounding: a change in the function that shows nothing
AMPLE = 1e4  # times the rounding: a change for which a widened step may shrink again
SLOPE_DIGITS = 0.4  # a slope is shown once it has this share of the function's digits
NARROWING = 100.0  # the most by which a step that bends the function shrinks at once
NARROWEST = 1e-6  # a scale, as a share of a weight's size
WIDEST = 0.1  # a step, likewise


@shared
class Differences(Shared):
    """One run's derivative: by forward differences while the moves are long, then central ones.

    A function that gives one number counts as one residual.
    """

    point: Vector  # of the latest derivative
    centre: Vector  # the function's values there
    centre_norm: float
    rows: Matrix  # the derivative, one row a weight
    is_central: bool
    steps: Vector  # of the latest central differences, and the second derivatives' sizes
    curvatures: Vector
    count: int  # derivatives so far

    least_sizes: Vector  # a weight's scale follows its size, but not down to zero
    floors: Vector  # those, as adapted
    shares: Vector  # below 1 for a weight, such as a date, that acts on less than its size
    least_shares: Vector  # the user's least steps: relative to the weights, and absolute
    least_steps: Vector
    has_widened: bool  # whether any step was lost in rounding
    keeps_steps: bool  # whether to leave the steps as they are
    is_stepping: bool  # whether the function is now being called for a difference
    precision: float  # the relative rounding of the function's values
    noise: float  # their absolute error, if it has been measured
    always_central: bool
    is_resumed: bool  # whether a new run goes on with what the last one learnt
    is_double: bool  # whether any value has needed double precision
    first_norm: float
    calls: int
    allowed: float
    probe: Vector
    near: Vector
    far: Vector

    def restart(self) -> None:
        self.forget_steps()
        self.precision, self.noise, self.count = DOUBLE, 0.0, 0
        self.always_central = self.is_double = self.is_stepping = self.keeps_steps = False

    def forget_steps(self) -> None:
        """Undo the steps' adaptation, and take the next derivative afresh."""
        copy(self.floors, self.least_sizes)
        fill(self.shares, 1.0)
        fill(self.point, math.nan)
        self.has_widened = False

    def differentiate(self, task: TaskView, w: Vector) -> float:
        """Make `rows` the derivative at w, and return the error there."""
        if task.is_new_run and not self.is_resumed:
            self.restart()
        was_known, task.error_known, task.is_new_run = task.error_known, False, False
        paid = task.functions_per_derivative + (0.0 if was_known else 1.0)
        self.calls, self.allowed = 0, paid + task.spare_functions
        is_there = self.count > 0 and equal(w, self.point)
        if not is_there or (self.always_central and not self.is_central):
            copy(self.probe, w)
            if not is_there:
                self.read(task, self.centre, not was_known)
                self.centre_norm = norm(self.centre)
            self.is_stepping = True
            self.fill_rows(task)
            self.is_stepping = False
        task.error_known, task.extra_functions = was_known, self.calls - paid
        if task.residual_count == 0:
            task.true_error = self.centre[0]
            return float(task.true_error)
        copy(task.residual_values, self.centre)
        return 0.5 * task.scale * dot(self.centre, self.centre)

    def fill_rows(self, task: TaskView) -> None:
        w, size = self.probe, self.centre_norm
        is_near = self.count > 0
        for i in range(w.size):
            short = SHORT_MOVE * math.sqrt(self.precision) * self.scale_of(i)
            is_near = is_near and abs(w[i] - self.point[i]) < short
        copy(self.point, w)
        if self.count == 0:
            self.first_norm = size
        self.count += 1
        while True:
            self.is_central, has_shown = True, False
            for i in range(w.size):
                self.steps[i], self.curvatures[i] = math.inf, 0.0
                if task.lower[i] == task.upper[i] or not size < math.inf:
                    fill(self.rows[i], 0.0 * size)
                else:
                    self.fill_row(task, i, is_near or self.always_central)
                    has_shown = has_shown or norm(self.rows[i]) > 0.0
            is_single = has_shown and not self.is_double and self.precision < SINGLE
            if is_single:
                self.precision = SINGLE
            elif self.is_double and self.precision == SINGLE:
                self.precision = DOUBLE
            if not (is_single and self.calls + w.size <= self.allowed):
                break

    def fill_row(self, task: TaskView, i: int, is_central: bool) -> None:
        is_widened = self.floors[i] > max(abs(self.point[i]), self.least_sizes[i])
        if not ((is_central or is_widened) and self.can_afford(task, i)):
            h = max(FORWARD * math.sqrt(self.precision) * self.scale_of(i), self.least_step(i))
            h = self.change(task, i, self.inward(task, i, h), self.near)
            scale(self.rows[i], 1.0 / h, self.near)
            if LOST * self.rounding() < norm(self.near) < math.inf or not self.can_afford(task, i):
                self.is_central = False
                return
        turn = 0
        while True:
            self.central(task, i)
            if self.keeps_steps or not self.can_afford(task, i):
                break
            turn = self.adapt(i, turn)
            if turn == 0:
                break

    def central(self, task: TaskView, i: int) -> None:
        """Fit a parabola through the point and two more: one on each side, if there is room."""
        x, row, near, far = self.point[i], self.rows[i], self.near, self.far
        p = max(self.precision ** (1 / 3) * self.scale_of(i), self.least_step(i))
        q = -p
        if x + p > task.upper[i] or x + q < task.lower[i]:
            q = self.inward(task, i, 2.0 * p)
            p = 0.5 * q
        p, q = self.change(task, i, p, near), self.change(task, i, q, far)
        self.steps[i], self.curvatures[i] = max(abs(p), abs(0.5 * q)), 0.0
        if not norm(near) < math.inf or p == 0.0 or p == q:  # as at the edge of the domain
            scale(row, 1.0 / q, far)
        elif not norm(far) < math.inf:
            scale(row, 1.0 / p, near)
        else:
            combine(row, 1.0, near, -((p / q) ** 2), far)
            scale(row, q / p / (q - p), row)
            add_scaled(far, -q / p, near)
            self.curvatures[i] = 2.0 * norm(far) / abs(q * (q - p))

    def adapt(self, i: int, turn: int) -> int:
        """Widen a step that is lost in rounding (1) or narrow one that bends the function (-1).

        Return 0 if the step stays, as it does once it would have to turn back.
        """
        x, size, rounding = abs(self.point[i]), self.scale_of(i), self.rounding()
        relative_step = self.precision ** (1 / 3)
        first, second = norm(self.rows[i]) * self.steps[i], self.curvatures[i] * self.steps[i] ** 2
        # A step is long enough once it shows the curvature, or the slope to many digits.
        shown = max(second / LOST, first * self.precision**SLOPE_DIGITS)
        widest = WIDEST * max(x, self.least_sizes[i], 1.0) / relative_step
        if first < math.inf and shown <= rounding:
            if turn < 0 or size >= widest or 3.0 * self.steps[i] < relative_step * size:
                return 0
            factor = math.sqrt(3.0 * LOST * rounding / max(second, rounding, 1e-300))
            self.floors[i] = min(size * (max(factor, 2.0) if shown > 0.0 else LOST), widest)
            self.has_widened = True
            return 1
        typical = max(self.centre_norm, self.first_norm)
        is_bent = second > relative_step * typical or not first < math.inf
        narrowest = NARROWEST * max(x, NARROWEST * self.least_sizes[i])
        may_narrow = size > 2.0 * narrowest and relative_step * size > self.least_step(i)
        # Under coarse rounding the shorter step must still show the curvature.
        factor = NARROWING
        if second < 3.0 * LOST * rounding * NARROWING**2 and first < math.inf:
            factor = math.sqrt(second / (3.0 * LOST * rounding))
        if is_bent and turn <= 0 and may_narrow and factor > 2.0:
            self.floors[i] = min(self.floors[i], size / factor)
            if x * self.shares[i] > size / factor:
                self.shares[i] = max(size / factor / x, NARROWEST)
            return -1
        if shown > AMPLE * rounding and self.floors[i] > self.least_sizes[i]:
            self.floors[i] = max(self.floors[i] / 10.0, self.least_sizes[i])
        return 0

    def scale_of(self, i: int) -> float:
        return max(self.shares[i] * abs(self.probe[i]), self.floors[i])  # type: ignore[no-any-return]

    def least_step(self, i: int) -> float:
        size = max(abs(self.point[i]), self.least_sizes[i])
        return max(self.least_shares[i] * size, self.least_steps[i])  # type: ignore[no-any-return]

    def rounding(self) -> float:
        return max(self.precision * self.centre_norm, self.noise)

    def can_afford(self, task: TaskView, i: int) -> bool:
        """Tell whether two more calls would leave one for each later weight."""
        return self.calls + 2 + (task.size - 1 - i) <= self.allowed

    def inward(self, task: TaskView, i: int, h: float) -> float:
        """Return a step of length h, or the longest that the bounds leave room for."""
        above, below = task.upper[i] - self.point[i], self.point[i] - task.lower[i]
        return min(h, above) if above >= min(h, below) else -min(h, below)

    def change(self, task: TaskView, i: int, h: float, out: Vector) -> float:
        """out = the function's change when weight i moves by h. Return the move, as rounded."""
        moved = self.probe[i] = min(max(self.point[i] + h, task.lower[i]), task.upper[i])
        self.read(task, out, True)
        add_scaled(out, -1.0, self.centre)
        self.probe[i] = self.point[i]
        return moved - self.point[i]  # type: ignore[no-any-return]

    def read(self, task: TaskView, out: Vector, is_due: bool) -> None:
        """out = the values at the task's latest point, which is first made `probe` if due."""
        if is_due:
            self.calls += 1
            task.error.call(task, self.probe, self.probe)
        if task.residual_count == 0:
            out[0] = task.true_error
        else:
            copy(out, task.residual_values)
        k = 0
        while k < out.size and not self.is_double:
            self.is_double = bool(abs(np.float32(out[k]) - out[k]) > 0.0)
            k += 1


def new_differences(least_sizes: Vector, count: int) -> Differences:
    size = least_sizes.size
    by_weight: tuple[str, ...] = ("point", "steps", "curvatures", "floors", "shares", "probe")
    by_weight += ("least_shares", "least_steps")
    differences = Differences(
        least_sizes=least_sizes,
        rows=np.zeros((size, count)),
        **{name: np.zeros(size) for name in by_weight},
        **{name: np.zeros(count) for name in ("centre", "near", "far")},
    )
    differences.restart()
    return differences


@compiled
def differenced_jacobian(task: TaskView, w: Vector, _: Vector) -> float:
    """The task's `jacobian_rows` are the differences' own `rows`."""
    return task.differences.differentiate(task, w)


@compiled
def differenced_gradient(task: TaskView, w: Vector, g: Vector) -> float:
    differences = task.differences
    error = differences.differentiate(task, w)
    if task.residual_count > 0:
        multiply(g, task.scale, differences.rows, differences.centre)
    else:
        for i in range(g.size):
            g[i] = differences.rows[i, 0]
    return error
