"""The engine's operations, made from a task's ordinary methods."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.gram import GramSum
from era_lab.core.task_view import TaskView
from era_lab.native.gram import Precision

if TYPE_CHECKING:
    from era_lab.core.task import Task

# The run records the error that these return, so on an eased task they must give the real one too.
RECORDED = frozenset({"error", "gradient", "residuals", "jacobian", "normal_equations"})
# These need no changed task: they ask the real one, or choose their own, or are given no point.
NEVER_CHANGED = frozenset(
    {"start", "validation", "resample", "balance", "jacobian_times", "jacobian_transposed_times"}
)


class PlainOperations:
    """Each is one of `task_view.OPERATIONS`, and gives the task its own copy of w."""

    def __init__(self, task: "Task") -> None:
        self.task = self._real_task = task
        self._gram = GramSum()

    def changed(self, name: str, view: TaskView, w: Vector, out: Vector) -> float:
        """Carry out an operation on the task as a strategy has now revised and eased it."""
        self.task = self._real_task
        if not (view.is_real() or name in NEVER_CHANGED):
            if name in RECORDED and not view.error_known:
                view.true_error = self._real_task.error(w.copy())
            self.task = as_seen(self._real_task, view)
        return float(getattr(self, name)(view, w, out))

    def resample(self, view: TaskView, w: Vector, seed: Vector) -> float:
        random = np.random.default_rng(int(seed[0]))
        return _revise(view, _revised(self._real_task, view).resampled(w.copy(), random))

    def balance(self, view: TaskView, w: Vector, _: Vector) -> float:
        return _revise(view, _revised(self._real_task, view).balanced(w.copy()))

    def validation(self, _: TaskView, w: Vector, __: Vector) -> float:
        return self.task.validation_error(w.copy())

    def start(self, _: TaskView, w: Vector, __: Vector) -> float:
        w[:] = self.task.starts(w[None])[0]
        return 0.0

    def error(self, _: TaskView, w: Vector, __: Vector) -> float:
        return self.task.error(w.copy())

    def gradient(self, view: TaskView, w: Vector, g: Vector) -> float:
        if view.error_known:
            error, gradient = 0.0, self.task.gradient(w.copy())
        else:
            error, gradient = self.task.error_and_gradient(w.copy())
        g[:] = np.reshape(gradient, view.size)
        return error

    def partial_gradient(self, view: TaskView, w: Vector, g: Vector) -> float:
        error, gradient = self.task.partial_gradient(w.copy(), _chosen(view))
        g[:] = np.reshape(gradient, view.size)
        return error

    def residuals(self, view: TaskView, w: Vector, _: Vector) -> float:
        r = view.residual_values
        r[:] = np.reshape(self.task.residuals(w.copy()), view.residual_count)
        return 0.5 * view.scale * float(r @ r)

    def jacobian(self, view: TaskView, w: Vector, _: Vector) -> float:
        for rows, r, J in self._blocks(w):
            view.residual_values[rows] = r
            view.jacobian_rows[:, rows] = J.T
        return self._error_beside(view, w, float(view.residual_values @ view.residual_values))

    def normal_equations(self, view: TaskView, w: Vector, g: Vector) -> float:
        if not self.task.overrides("error_and_gradient"):
            return self._gram.fill(view, lambda kind: self._sum_with_gradient(view, w, g, kind))

        def summed(precision: Precision) -> tuple[Matrix, None]:
            if precision is np.float32:
                blocks = self._checked(self.task.rough_jacobian_blocks(w.copy()))
            else:
                blocks = (J for _, _, J in self._blocks(w))
            return self._gram.stream(view, blocks, precision), None

        self._gram.fill(view, summed)
        return self.gradient(view, w, g)

    def pullback(self, view: TaskView, w: Vector, out: Vector) -> float:
        r = view.residual_values
        if "products" in self.task.offers:
            _, transposed_times = self.task.linearised(w.copy())
            out[:] = transposed_times(r.copy())
        else:
            out[:] = sum(r[rows] @ J for rows, _, J in self._blocks(w))
        out *= view.scale
        return 0.0

    def linearise(self, _: TaskView, w: Vector, __: Vector) -> float:
        self._times, self._transposed_times = self.task.linearised(w.copy())
        return 0.0

    def jacobian_times(self, view: TaskView, v: Vector, out: Vector) -> float:
        out[:] = np.reshape(self._times(v.copy()), view.residual_count)
        return 0.0

    def jacobian_transposed_times(self, view: TaskView, u: Vector, out: Vector) -> float:
        out[:] = np.reshape(self._transposed_times(u.copy()), view.size)
        return 0.0

    def kronecker_factors(self, view: TaskView, w: Vector, _: Vector) -> float:
        vars(view)["factors"] = list(self.task.kronecker_factors(w.copy(), _chosen(view)))
        return 0.0

    def _sum_with_gradient(
        self, view: TaskView, w: Vector, g: Vector, precision: Precision
    ) -> tuple[Matrix, float]:
        """Return J'J's total and the error, and fill g, all from one pass over the blocks."""
        squares = []

        def blocks() -> Iterator[Matrix]:
            for _, r, J in self._blocks(w):
                squares.append(float(r @ r))
                g[:] += view.scale * (r @ J)
                yield J

        g[:] = 0.0
        total = self._gram.stream(view, blocks(), precision)
        return total, self._error_beside(view, w, sum(squares))

    def _error_beside(self, view: TaskView, w: Vector, squares: float) -> float:
        """Return the error at w, where the blocks' residuals have this sum of squares."""
        if view.error_known or "residuals" in self.task.offers:
            return 0.5 * view.scale * squares
        return self.task.error(w.copy())

    def _blocks(self, w: Vector) -> Iterator[tuple[slice, Vector, Matrix]]:
        done = 0
        for r, J in self.task.jacobian_blocks(w.copy()):
            if np.shape(J) != (len(r), self.task.size):
                raise ValueError(f"a block of {len(r)} residuals has a Jacobian of {np.shape(J)}")
            rows = slice(done, done + len(r))
            done = rows.stop
            if done <= self.task.residual_count:
                yield rows, np.asarray(r, np.float64), np.asarray(J)
        self._check_count(done)

    def _checked(self, blocks: Iterable[Matrix]) -> Iterator[Matrix]:
        done = 0
        for J in blocks:
            if np.shape(J)[1:] != (self.task.size,):
                raise ValueError(f"a block of its Jacobian has the shape {np.shape(J)}")
            done += len(J)
            if done <= self.task.residual_count:
                yield np.asarray(J)
        self._check_count(done)

    def _check_count(self, count: int) -> None:
        if count != self.task.residual_count:
            raise ValueError(f"its blocks hold {count} residuals, not {self.task.residual_count}")


def _chosen(view: TaskView) -> np.ndarray:
    return view.chosen[: view.chosen_count].copy()


def as_seen(task: "Task", view: TaskView) -> "Task":
    """Return the task as a run's methods now see it."""
    task = _revised(task, view)
    return task if view.range == 1.0 else task.eased(view.range)


def _revised(task: "Task", view: TaskView) -> "Task":
    """Return the task as the run's strategies have resampled and balanced it."""
    return vars(view)["revisions"][view.revision - 1] if view.revision else task


def _revise(view: TaskView, task: "Task") -> float:
    """Earlier revisions stay, for when an inner strategy returns."""
    vars(view)["revisions"] = [*vars(view).get("revisions", [])[: view.revision], task]
    view.revision += 1
    return 0.0
