"""A user's Python function as one call sees it: checked, counted and in the engine's units."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from era_lab.core.arrays import Vector
from era_lab.core.functions.answers import Mask, as_numbers
from era_lab.core.functions.differences import Differences
from era_lab.errors import InputError
from era_lab.optimize.budget import CallBudget
from era_lab.optimize.losses import RobustLoss
from era_lab.optimize.thresholds import CREEP, CREEP_DERIVATIVES, PRECISION

LEAST_SIZE = 1e-2  # of a parameter's size at the start; residuals can afford shorter steps


class Checked(NamedTuple):
    """Residuals of era-lab's own making, which leave their argument alone.

    They come as a new vector, or in a second argument if one is given.
    """

    function: Callable[..., Vector]

    def __call__(self, x: Vector) -> Vector:
        return self.function(x)


class EvaluatedPoint(NamedTuple):
    height: float
    x: Vector
    answer: Any  # as the function gave it


class CountedObjective:
    """`function` gives one number or, with `has_residuals`, a vector. The latest point is free.

    Its points are z = x / `units`. Units are powers of two, so that nothing is rounded.
    """

    differences: Differences | None = None  # of the solver that is now at work
    mask: Mask | None = None
    aside: Vector | None = None  # large residuals, which count only by how much they change
    has_aside_changed = False
    is_scaled = False
    is_sparse = False  # whether the given Jacobian is
    has_crept = False
    plain: Vector  # the latest residuals and Jacobian, before any loss
    plain_slopes: Any = None

    def __init__(
        self,
        function: Callable[..., Any],
        derivative: Callable[..., Any] | bool,
        start: Vector,
        budget: CallBudget,
        has_residuals: bool,
        loss: RobustLoss | None,
    ) -> None:
        is_checked = isinstance(function, Checked)
        if isinstance(function, Checked):
            function = function.function
        self.function, self.budget, self.loss = function, budget, loss
        self.derivative = derivative if callable(derivative) else None
        self.is_paired = derivative is True  # the function returns its derivative too
        self.is_differenced = not derivative
        self.calls, self.derivatives = 1, 0
        self.units = np.ones(start.size)
        share = LEAST_SIZE if has_residuals else 1.0
        self.least_sizes: Vector = share * np.array([min(abs(x), 1) or 1 for x in start.tolist()])
        self.shape: tuple[int, ...] = ()
        self.first_value = math.nan  # the first finite one, if there are no residuals
        answer = function(start.copy())
        if has_residuals:
            self._learn_shape(answer[0] if self.is_paired else answer)
        self._value_at, self._value = start.tobytes(), self._read(answer)
        self._slopes_at, self._slopes = b"", self.units
        self._needs_no_care = is_checked and loss is None and not budget.is_limited
        self._next_milestone = math.inf
        self._lowest = EvaluatedPoint(math.inf, start, answer)
        if budget.is_limited:
            self._keep_if_lowest(start, answer)

    def _learn_shape(self, residuals: Any) -> None:
        self.shape = (np.size(residuals),)
        if not self.shape[0]:
            raise InputError("The function returned no residuals.")
        if isinstance(residuals, np.ma.MaskedArray):
            self.mask = Mask(np.ma.getmaskarray(residuals).ravel())

    def sizes(self, z: Vector) -> Vector:
        """Return the scale of each parameter, which stays positive as the parameter nears zero."""
        return np.maximum(abs(z), self.least_sizes)

    def rescale(self, factors: Vector) -> None:
        """Multiply the units by `factors`."""
        self.units, self.is_scaled = self.units * factors, True
        self._needs_no_care = False
        self.least_sizes = self.least_sizes / factors
        self._value_at = (np.frombuffer(self._value_at) / factors).tobytes()
        self._slopes_at = self._slopes_at and (np.frombuffer(self._slopes_at) / factors).tobytes()
        self._slopes = self._slopes * factors

    def value(self, z: Vector) -> Any:
        key = z.tobytes()
        if key != self._value_at:
            is_trial = self.budget.is_limited and self._charge()
            self.calls += 1
            if self._needs_no_care:
                answer = self._value = self.function(z)
            else:
                answer = self.function(z * self.units)
                self._value = self._read(answer)
            self._value_at = key
            if is_trial:
                self._keep_if_lowest(z, answer)
            if self.calls >= self._next_milestone:
                self._end_if_creeping(z)
        return self._value

    def write_stepped(self, z: Vector, out: Vector) -> None:
        """out = the residuals at the end of a finite difference, which nobody asks for twice."""
        if self._needs_no_care:
            self.calls += 1
            self.function(z, out)
        else:
            out[:] = self.value(z)

    def height(self, z: Vector) -> float:
        """Return what is to be minimised: the value, or half the sum of the squares."""
        return self._height_of(self.value(z))

    def slope(self, z: Vector) -> Any:
        """Return the given gradient or Jacobian."""
        key = z.tobytes()
        if key != self._slopes_at:
            if self.is_paired or self.loss is not None:
                self.value(z)
            answer = self.derivative(z * self.units) if self.derivative else self._paired
            if not isinstance(answer, np.ndarray):
                answer = self._dense(answer)
            what = "Jacobian" if self.shape else "gradient"
            slopes = as_numbers(answer, (*self.shape, z.size), what)
            if self.mask is not None:
                slopes = self.mask.jacobian(slopes)
            if self.loss is not None:
                self.plain_slopes = slopes
                slopes = slopes * self.loss.slopes(self.plain)[:, None]
            if self.is_scaled:
                slopes *= self.units
            self._slopes, self._slopes_at = slopes, key
            self.derivatives += 1
        return self._slopes

    def cost_and_residuals(self, counted: Vector, plain: Vector) -> dict[str, Any]:
        """Return SciPy's `cost` and `fun`, from `value` and `plain` at one point."""
        if self.aside is not None:
            counted = counted + self.aside
        r = counted if self.loss is None else plain
        if self.mask is not None:
            r = np.ma.array(r, mask=self.mask.left_out, copy=True)
        return {"cost": self._height_of(counted), "fun": r}

    def forget_latest(self) -> None:
        self._value_at = np.full(self.units.size, math.nan).tobytes()

    def set_aside(self, residuals: Vector | None) -> None:
        """Subtract these from the residuals from now on, or with None count all in full again."""
        self.aside, self._needs_no_care = residuals, False
        self.forget_latest()
        height = self._height_of(self._read(self._lowest.answer))
        self._lowest = self._lowest._replace(height=min(math.inf, height))
        self.has_aside_changed = False

    def return_to_lowest(self) -> Vector:
        """Make the lowest trial the latest point. It is known only under a limited budget."""
        z = self._lowest.x / self.units
        self._value, self._value_at = self._read(self._lowest.answer), z.tobytes()
        return z

    def watch_for_creep(self, halt: Callable[[], None] | None) -> None:
        """Call `halt` once the points have all but stopped moving. None ends the watch."""
        self._halt, self.has_crept = halt, False
        self._milestone: Vector | float = math.inf
        self._next_milestone = math.inf if halt is None else self.calls + self._creep_calls

    @property
    def _creep_calls(self) -> int:
        calls_per_derivative = 1 + 2 * self.units.size if self.is_differenced else 1
        return CREEP_DERIVATIVES * calls_per_derivative

    def _end_if_creeping(self, z: Vector) -> None:
        creep = PRECISION if self.shape else CREEP
        if self._halt and (abs(z - self._milestone) < creep * self.sizes(z)).all():
            self.has_crept = True
            self._halt()
        self._milestone, self._next_milestone = z.copy(), self.calls + self._creep_calls

    def _charge(self) -> bool:
        """Pay for a call, and tell whether it is a trial."""
        is_trial = self.differences is None or not self.differences.is_stepping
        self.budget.charge(self.calls, is_trial=is_trial)
        return is_trial

    def _keep_if_lowest(self, z: Vector, answer: Any) -> None:
        height = self._height_of(self._value)
        if height < self._lowest.height:  # the function may go on to reuse its arrays
            self._lowest = EvaluatedPoint(height, z * self.units, copy.deepcopy(answer))

    def _height_of(self, value: Any) -> float:
        return float(0.5 * value.dot(value) if self.shape else value)

    def _read(self, answer: Any) -> Any:
        if self.is_paired:
            answer, self._paired = answer
        if not self.shape:
            value = as_numbers(answer, (), "value")
            if not math.isfinite(self.first_value):
                self.first_value = value
            return value
        if getattr(answer, "ndim", 0) > 1:
            answer = np.ravel(answer)
        r = as_numbers(answer, self.shape, "residuals")
        if self.mask is not None:
            r = self.mask.residuals(r)
        self.plain = r
        if self.loss is not None:
            r = self.loss.softened(r)
        if self.aside is not None:
            r = r - self.aside
            self.has_aside_changed |= bool(np.nan_to_num(r[self.aside != 0]).any())
        return r

    def _dense(self, jacobian: Any) -> Any:
        self.is_sparse = sparse.issparse(jacobian)
        if isinstance(jacobian, LinearOperator):
            return jacobian @ np.eye(self.units.size)
        return jacobian.toarray() if self.is_sparse else jacobian
