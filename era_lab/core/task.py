"""Tasks: the functions that runs minimise."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.task_view import TaskView
from era_lab.errors import InputError
from era_lab.native.fingerprint import fingerprint
from era_lab.native.slot import Native

Operation = Callable[..., float] | Native

# What a component may need of a task, in the words of a refusal.
FEATURES = {
    "gradient": "a gradient",
    "gauss-newton": "a Gauss-Newton model (J'J)",
    "residuals": "residuals",
    "targets": "targets that can be pulled to their mean",
    "easing": "easier forms of itself",
    "patterns": "separate training patterns",
    "layers": "a network's layers",
    "activations": "a network's activations",
    "validation": "validation patterns",
    "decays": "a decay for each weight",
    "bounds": "bounds that a strategy may set",
    "metric": "a first matrix that a strategy may hand to an optimiser",
}
RUN_FEATURES = frozenset({"decays", "bounds", "metric"})  # the run supplies these for any task
LEAST_SQUARES = frozenset({"gauss-newton", "residuals"})


class Task:
    """What a run minimises. Subclass it where `Function`, `LeastSquares` and `Network` do not fit.

    Override `error` and `gradient`; or give a `residual_count`, and override `residuals` and
    `jacobian_blocks`. `starts`, `test_error` and `eased` are optional.

    Args:
        size: The number of weights.
        residual_count: The number of residuals, if the error is a sum of squares.
        low: The lower side of the box that starts are drawn from.
        high: Its upper side.
        minima: The errors at known local minima, by which failed runs are grouped.
    """

    size: int
    low: Vector  # starts are drawn from this box
    high: Vector
    lower: Vector | None = None  # no evaluation leaves this box; give both sides or neither
    upper: Vector | None = None
    minima: tuple[float, ...] = ()  # the errors at known local minima
    residual_count = 0
    test_error_is_share = False  # whether that figure is shown as a percentage
    is_slow = True  # whether an evaluation dwarfs a call into Python
    is_thread_safe = False  # whether several runs may evaluate it at once

    def __init__(
        self,
        size: int,
        *,
        residual_count: int = 0,
        low: ArrayLike = -1.0,
        high: ArrayLike = 1.0,
        minima: tuple[float, ...] = (),
    ) -> None:
        self.size, self.residual_count, self.minima = size, residual_count, minima
        self.low, self.high = box(size, low, high)

    def error(self, w: Vector) -> float:
        """Return the error at w. By default it is half the mean square of the residuals."""
        return float(np.mean(np.square(self.residuals(w))) / 2)

    def gradient(self, w: Vector) -> Vector:
        """Return the gradient of the error. By default it comes from `jacobian_blocks`."""
        return np.asarray(sum(r @ J for r, J in self.jacobian_blocks(w)) / self.residual_count)

    def residuals(self, w: Vector) -> Vector:
        """Return all `residual_count` residuals at w."""
        raise NotImplementedError("a task needs error and gradient, or else residuals")

    def jacobian_blocks(self, w: Vector) -> Iterator[tuple[Vector, Matrix]]:
        """Yield the residuals a block at a time, in order, each with its rows of the Jacobian.

        J'J is summed over the blocks, so a large Jacobian is never held.
        """
        raise NotImplementedError("a task needs a gradient, or else jacobian_blocks")

    def starts(self, uniform: Matrix) -> Matrix:
        """Turn rows of numbers uniform on [0, 1) into starting weights."""
        return self.low + uniform * (self.high - self.low)

    def test_error(self, w: Vector) -> float | None:
        """Judge a run's final weights by something that played no part in training."""
        return None

    def eased(self, range_: float) -> "Task":
        """Return an easier task with the same weights and residuals. At a range of 1 it is real."""
        return self

    def checksum(self) -> str:
        """Return a hash of the data and code that define the task."""
        state = {name: value for name, value in vars(self).items() if name != "offers"}
        return fingerprint((type(self), state))

    # What the engine asks. The built-in kinds of task override these with faster forms.

    @cached_property
    def offers(self) -> frozenset[str]:
        own = {"gradient"} if type(self).eased is Task.eased else {"gradient", "easing"}
        return frozenset(own) | (LEAST_SQUARES if self.residual_count else frozenset())

    def measure(self, weights: Matrix) -> dict[str, Vector]:
        """Return the task's own figures for each row of final weights."""
        if not len(weights) or (first := self.test_error(weights[0])) is None:
            return {}
        return {"test_error": np.array([first, *map(self.test_error, weights[1:])], np.float64)}

    def view_fields(self) -> Mapping[str, Any]:
        """Return the values of the `TaskView` fields that this task sets."""
        return {}

    def operations(self, needs: Collection[str]) -> Mapping[str, Operation]:
        """Return the `task_view.OPERATIONS` that serve the given needs."""
        plain = PlainOperations(self)
        names = ["error", "gradient"] + ["start"] * (type(self).starts is not Task.starts)
        if 0 < self.residual_count < self.size:  # the model then keeps J, which is small
            names += ["residuals", "jacobian"]
        elif self.residual_count:
            names += ["residuals", "normal_equations", "pullback"]
        if "easing" in needs:
            return {name: partial(self._operate_eased, name) for name in names}
        return {name: getattr(plain, name) for name in names}

    def _operate_eased(self, name: str, view: TaskView, w: Vector, out: Vector) -> float:
        is_eased = view.range != 1.0 and name != "start"
        if is_eased and not view.error_known:
            view.true_error = self.error(w.copy())
        task = self.eased(view.range) if is_eased else self
        return float(getattr(PlainOperations(task), name)(view, w, out))


class PlainOperations:
    """The engine's operations, from a task's ordinary methods. Each gets its own copy of w."""

    def __init__(self, task: Task) -> None:
        self.task = task

    def start(self, _: TaskView, w: Vector, __: Vector) -> float:
        w[:] = self.task.starts(w[None])[0]
        return 0.0

    def error(self, _: TaskView, w: Vector, __: Vector) -> float:
        return self.task.error(w.copy())

    def gradient(self, view: TaskView, w: Vector, g: Vector) -> float:
        error = 0.0 if view.error_known else self.task.error(w.copy())
        g[:] = np.reshape(self.task.gradient(w.copy()), view.size)
        return error

    def residuals(self, view: TaskView, w: Vector, _: Vector) -> float:
        r = view.residual_values[:] = np.reshape(self.task.residuals(w.copy()), view.residual_count)
        return 0.5 * view.scale * float(r @ r)

    def jacobian(self, view: TaskView, w: Vector, _: Vector) -> float:
        for rows, r, J in self._blocks(w):
            view.residual_values[rows], view.jacobian_rows[:, rows] = r, J.T
        return 0.5 * view.scale * float(view.residual_values @ view.residual_values)

    def normal_equations(self, view: TaskView, w: Vector, g: Vector) -> float:
        squares, g[:], view.gram[:] = 0.0, 0.0, 0.0
        for _, r, J in self._blocks(w):
            squares += float(r @ r)
            g += view.scale * (r @ J)
            view.gram[:] += J.T @ J
        return 0.5 * view.scale * squares

    def pullback(self, view: TaskView, w: Vector, out: Vector) -> float:
        out[:] = view.scale * sum(view.residual_values[rows] @ J for rows, _, J in self._blocks(w))
        return 0.0

    def _blocks(self, w: Vector) -> Iterator[tuple[slice, Vector, Matrix]]:
        done, task = 0, self.task
        for r, J in task.jacobian_blocks(w.copy()):
            if np.shape(J) != (len(r), task.size):
                raise ValueError(f"a block of {len(r)} residuals has a Jacobian of {np.shape(J)}")
            yield slice(done, done := done + len(r)), np.asarray(r), np.asarray(J)
        if done != task.residual_count:
            raise ValueError(f"its blocks hold {done} residuals, not {task.residual_count}")


def box(size: int, low: ArrayLike, high: ArrayLike) -> tuple[Vector, Vector]:
    """Spread bounds over all the weights, and check them."""
    if size < 1:
        raise InputError("A task needs at least one weight.")
    try:
        bounds = [np.broadcast_to(np.asarray(b, np.float64), size).copy() for b in (low, high)]
    except ValueError:
        raise InputError(f"low and high must be numbers, or {size} numbers each.") from None
    if not (np.isfinite(bounds).all() and (bounds[0] <= bounds[1]).all()):
        raise InputError("low and high must be finite, and low must not exceed high.")
    return bounds[0], bounds[1]
