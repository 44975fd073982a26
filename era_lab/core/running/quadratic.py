"""The quadratic model of the error near one point."""

from __future__ import annotations

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.linalg import (
    add_scaled,
    cholesky,
    cholesky_solve,
    combine,
    copy,
    dot,
    multiply,
    multiply_transposed,
    scale,
)
from era_lab.core.task_view import TaskView
from era_lab.native.shared import Shared, shared
from era_lab.native.slot import Slot


@shared
class Model(Shared):
    """Q(s) = g's + s'Hs / 2, with H = weight matrix + shift I.

    An optimiser fills `gradient` and `matrix` itself, or has `run.gauss_newton` do so. With fewer
    residuals than weights, that holds the smaller JJ' in place of J'J: the `dual` form.
    """

    gradient: Vector
    matrix: Matrix
    weight: float
    shift: float
    dual: bool
    _task: TaskView
    _centre: Vector  # the point that a dual model describes, and its residuals
    _residuals: Vector
    factor: Matrix
    _damping: float  # in the latest factorisation
    _is_factorised: bool
    _multiply_out: Slot  # these two are among `model_forms`
    _solve_step: Slot
    _factorise_together: Slot  # for a large matrix, where the run has several threads
    _leave_out_held: Slot  # with bounds
    short: Vector  # scratch, as long as the matrix's side
    long: Vector  # scratch, as long as the weights

    def factorise(self, damping: float) -> bool:
        """Prepare to `solve` with H + damping I. Fail unless that is positive definite."""
        self._damping = damping
        if self._factorise_together.filled:
            self._is_factorised = self._factorise_together.call(self) != 0.0
        else:
            self._is_factorised = cholesky(self.factor, self.weight, self.matrix, self._diagonal())
        return self._is_factorised

    def solve(self, out: Vector, b: Vector) -> None:
        """out = inverse(H + damping I) b. In the dual form the damping must be positive."""
        if self.dual:  # Woodbury's identity
            multiply_transposed(self.short, self.weight, self._task.jacobian_rows, b)
            cholesky_solve(self.factor, self.short)
            multiply(self.long, 1.0, self._task.jacobian_rows, self.short)
            combine(out, 1.0 / self._diagonal(), b, -1.0 / self._diagonal(), self.long)
        else:
            copy(out, b)
            cholesky_solve(self.factor, out)

    def newton_step(self, s: Vector, damping: float) -> bool:
        """s = -inverse(H + damping I) g. Fail unless that matrix is positive definite."""
        if s.size != self.gradient.size or not self._solve_step.filled:
            raise ValueError("newton_step needs a model, and an array as long as the weights")
        self._damping, pull = damping, 0.0
        if self.dual:  # solving for the residuals avoids `solve`'s cancellation at low damping
            pull = self.shift / self._diagonal() if self.shift > 0.0 else 0.0
            scale(self.short, self._task.scale, self._residuals)
        if pull > 0.0:
            multiply_transposed(
                self.short, -pull * self.weight, self._task.jacobian_rows, self._centre
            )
            add_scaled(self.short, self._task.scale, self._residuals)
        self._is_factorised = self._solve_step.call(self, s) != 0.0
        if pull > 0.0 and self._is_factorised:
            add_scaled(s, -pull, self._centre)
        return self._is_factorised

    def times(self, out: Vector, s: Vector) -> None:
        """out = H s"""
        if self.dual:
            multiply_transposed(self.short, self.weight, self._task.jacobian_rows, s)
            multiply(out, 1.0, self._task.jacobian_rows, self.short)
        else:
            multiply(out, self.weight, self.matrix, s)
        add_scaled(out, self.shift, s)

    def predicted_fall(self, s: Vector) -> float:
        """Return -Q(s) (Shepherd 1995, Eq. 3.32)."""
        self.times(self.long, s)
        return -dot(self.gradient, s) - 0.5 * dot(s, self.long)

    def _diagonal(self) -> float:
        return self.shift + self._damping

    def _linearise(self, w: Vector, decay: float, decays: Vector) -> float:
        """Become the Gauss-Newton model at w, and return the task's error there."""
        task = self._task
        self.weight, self.shift = task.scale, decay
        if task.normal_equations.filled:
            error = task.normal_equations.call(task, w, self.gradient)
        else:
            error = task.jacobian.call(task, w, w)
            self._multiply_out.call(self, self.gradient)
            if self.dual:
                copy(self._residuals, task.residual_values)
                copy(self._centre, w)
        for i in range(decays.size):
            self.matrix[i, i] += decays[i] / task.scale
        return error
