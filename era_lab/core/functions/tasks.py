"""Tasks made from a user's functions, plain or `compiled`, with or without derivatives."""

import math
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.functions.answers import Mask, as_numbers
from era_lab.core.functions.bounds import box_of_starts, read_bounds
from era_lab.core.functions.differences import (
    differenced_gradient,
    differenced_jacobian,
    new_differences,
)
from era_lab.core.linalg import copy, dot, multiply, transpose
from era_lab.core.task import Operation, Task
from era_lab.core.task_view import OPERATION, TaskView
from era_lab.native.cache import digest
from era_lab.native.compilation import Compiled, compiled
from era_lab.native.fingerprint import fingerprint
from era_lab.native.slot import Slot, keeping_no_arrays

Operations = dict[str, Callable[..., Any]]
OF_RESIDUALS = frozenset({"gradient", "gauss-newton", "residuals"})


def _like(callees: tuple[Callable[..., Any], ...], function: Callable[..., Any]) -> Any:
    """Compile a function if everything that it calls is compiled."""
    is_compiled = all(isinstance(f, Compiled) for f in callees)
    return compiled(function) if is_compiled else keeping_no_arrays(function)


def error_operations(value: Callable[..., Any], slope: Callable[..., Any] | None) -> Operations:
    def error_operation(view: TaskView, w: Vector, _: Vector) -> float:
        error: float = value(w)
        view.true_error = error
        return error

    operations = {"error": _like((value,), error_operation), "gradient": differenced_gradient}
    if slope is None:
        return operations

    def gradient_operation(view: TaskView, w: Vector, g: Vector) -> float:
        error = 0.0 if view.error_known else value(w)
        answer = slope(w).ravel() if abs(error) < math.inf else g
        if answer.size != g.size:
            raise ValueError("the gradient must have one element for each weight")
        copy(g, answer)
        return error

    return operations | {"gradient": _like((value, slope), gradient_operation)}


def residual_operations(value: Callable[..., Any], slope: Callable[..., Any] | None) -> Operations:
    def residuals_operation(view: TaskView, w: Vector, _: Vector) -> float:
        r = view.residual_values
        if not view.error_known:  # else they are still there from the latest point
            answer = value(w)
            if answer.size != r.size:
                raise ValueError("the number of residuals differs from `count`")
            copy(r, answer)
        return 0.5 * view.scale * dot(r, r)

    measure = _like((value,), residuals_operation)
    operations = {"error": measure, "residuals": measure}
    if slope is None:
        return operations | {"jacobian": differenced_jacobian, "gradient": differenced_gradient}

    def jacobian_operation(view: TaskView, w: Vector, out: Vector) -> float:
        error = measure(view, w, out)
        transpose(view.jacobian_rows, slope(w))
        return error  # type: ignore[no-any-return]

    def gradient_operation(view: TaskView, w: Vector, g: Vector) -> float:
        error = measure(view, w, g)
        rows = np.empty((w.size, view.residual_count))
        transpose(rows, slope(w))
        multiply(g, view.scale, rows, view.residual_values)
        return error  # type: ignore[no-any-return]

    return operations | {
        "jacobian": _like((value, slope), jacobian_operation),
        "gradient": _like((value, slope), gradient_operation),
    }


class FunctionTask(Task):
    """A task whose operations call one function and its derivative, or take differences."""

    least_sizes: Vector
    is_differenced: bool
    _operations: Operations

    def view_fields(self) -> Mapping[str, Any]:
        if not self.is_differenced:
            return {}
        differences = new_differences(self.least_sizes, self.residual_count or 1)
        return {
            "differences": differences,
            "jacobian_rows": differences.rows,
            "functions_per_derivative": float(self.size),
            "gradients_per_derivative": 0.0,
            "gradients_per_jacobian": 0.0,
        }

    def operations(self, needs: Collection[str]) -> Mapping[str, Operation]:
        return self._operations


class _UserTask(FunctionTask):
    def __init__(
        self,
        given: tuple[Callable[..., Any], Callable[..., Any] | None],
        low: ArrayLike | None,
        high: ArrayLike | None,
        bounds: tuple[Vector, Vector],
        minima: tuple[float, ...],
    ) -> None:
        self.size, self.minima = bounds[0].size, minima
        if np.isfinite(bounds).any():
            self.lower, self.upper = bounds
        self._bounds = bounds
        self.low, self.high = box_of_starts(low, high, *bounds)
        self.given = tuple(function for function in given if function is not None)
        self.is_differenced = len(self.given) == 1
        self.is_slow = not all(isinstance(function, Compiled) for function in self.given)
        self.is_thread_safe = self.is_cpu_timed = not self.is_slow
        typical = np.maximum(abs(self.low), abs(self.high))
        self.least_sizes = np.where(typical > 0, 1e-2 * np.minimum(typical, 1e2), 1.0)

    def checksum(self) -> str:
        boxes = (self.low, self.high, *(() if self.lower is None else self._bounds))
        return digest(fingerprint(self.given), *(box.tobytes() for box in boxes))

    def _central_differences(self, w: Vector) -> Matrix:
        """Return the derivative outside any run, with a row for each weight."""
        operation = self._operations["error"]
        view = TaskView(
            size=self.size,
            residual_count=self.residual_count,
            residual_values=np.empty(self.residual_count),
            lower=self._bounds[0],
            upper=self._bounds[1],
            spare_functions=math.inf,
            error=Slot().fill("task", lambda *arguments: operation(*arguments), OPERATION),
            **self.view_fields(),
        )
        view.differences.always_central = True
        with np.errstate(all="ignore"):
            view.differences.differentiate(view, np.asarray(w, np.float64))
        return view.differences.rows


def _guarded(function: Any, shape: tuple[int, ...], what: str) -> Any:
    """Give a Python function its own copy of the weights, and check its answer."""
    if function is None or isinstance(function, Compiled):
        return function
    return lambda w: as_numbers(function(w.copy()), shape, what)


class Function(_UserTask):
    """A task that minimises a function of your own.

    Args:
        error: Takes a vector of weights, and returns one number.
        gradient: Returns the error's gradient. Without it, finite differences are used.
        size: The number of weights.
        low: The lower side of the box that starts are drawn from: by default the bound, or -1.
        high: Its upper side: by default the bound, or 1.
        bounds: A (low, high) pair for each weight, with None for no limit.
        minima: The errors at known local minima, by which failed runs are grouped.
    """

    def __init__(
        self,
        error: Callable[[Vector], float],
        gradient: Callable[[Vector], Vector] | None = None,
        *,
        size: int,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
        bounds: Any = None,
        minima: tuple[float, ...] = (),
    ) -> None:
        sides = read_bounds(bounds, max(size, 0), in_pairs=True)
        super().__init__((error, gradient), low, high, sides, minima)
        self._value = _guarded(error, (), "error")
        self._slope = _guarded(gradient, (size,), "gradient")
        self._operations = error_operations(self._value, self._slope)

    def error(self, w: Vector) -> float:
        return float(self._value(w))

    def gradient(self, w: Vector) -> Vector:
        return np.ravel((self._slope or self._central_differences)(w))


class LeastSquares(_UserTask):
    """A task that minimises half the mean square of residuals of your own.

    `size`, `low`, `high` and `minima` are as in `Function`.

    Args:
        residuals: Takes a vector of weights. Residuals that a NumPy mask hides are left out.
        jacobian: Returns a row for each residual. Without it, finite differences are used.
        count: The number of residuals.
        bounds: (lower, upper).
    """

    offers = OF_RESIDUALS

    def __init__(
        self,
        residuals: Callable[[Vector], Vector],
        jacobian: Callable[[Vector], Matrix] | None = None,
        *,
        size: int,
        count: int,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
        bounds: Any = None,
        minima: tuple[float, ...] = (),
    ) -> None:
        sides = read_bounds(bounds, max(size, 0), in_pairs=False)
        super().__init__((residuals, jacobian), low, high, sides, minima)
        self.residual_count, self._is_masked = count, False
        value = residuals if isinstance(residuals, Compiled) else self._residuals
        self.residuals = value  # type: ignore[method-assign]
        slope = jacobian if jacobian is None or isinstance(jacobian, Compiled) else self._jacobian
        self.jacobian = slope or (lambda w: self._central_differences(w).T)
        self._operations = residual_operations(self.residuals, slope)

    def _residuals(self, w: Vector) -> Vector:
        answer = self.given[0](w.copy())
        numbers: Vector = as_numbers(answer, (self.residual_count,), "vector of residuals")
        if not isinstance(answer, np.ma.MaskedArray):
            return numbers
        self._is_masked = True
        return self._mask.residuals(numbers)

    def _jacobian(self, w: Vector) -> Matrix:
        shape = self.residual_count, self.size
        numbers: Matrix = as_numbers(self.given[1](w.copy()), shape, "Jacobian")
        return self._mask.jacobian(numbers) if self._is_masked else numbers

    @cached_property
    def _mask(self) -> Mask:
        """What is masked at each of a few fixed starts is the data's own mask."""
        starts = self.starts(np.random.default_rng(0).random((8, self.size)))
        left_out = np.all([np.ma.getmaskarray(self.given[0](w)).ravel() for w in starts], axis=0)
        return Mask(left_out, math.sqrt(left_out.size / max(np.sum(~left_out), 1)))

    def error(self, w: Vector) -> float:
        return float(np.mean(np.square(self.residuals(w))) / 2)

    def gradient(self, w: Vector) -> Vector:
        return np.asarray(self.residuals(w) @ self.jacobian(w) / self.residual_count)
