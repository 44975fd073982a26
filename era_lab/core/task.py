"""Tasks: the functions that runs minimise."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.core.gram import is_small
from era_lab.core.operations import PlainOperations
from era_lab.core.task_view import KroneckerFactors
from era_lab.errors import InputError
from era_lab.native.fingerprint import fingerprint
from era_lab.native.slot import Native

Operation = Callable[..., float] | Native
Product = Callable[[Vector], Vector]

# What a component may need of a task, in the words of a refusal.
FEATURES = {
    "gradient": "a gradient",
    "gauss-newton": "a Gauss-Newton model (J'J)",
    "residuals": "residuals",
    "targets": "targets that can be pulled to their mean",
    "easing": "targets that can be pulled to their mean, or other easier forms of itself",
    "resampling": "points that it can move",
    "balancing": "terms that it can balance",
    "patterns": "separate training patterns",
    "shapes": "its layers' shapes",
    "products": "products with its Jacobian",
    "kronecker": "its layers' Kronecker factors",
    "layers": "a network's layers",
    "activations": "a network's activations",
    "validation": "validation patterns",
    "decays": "a decay for each weight",
    "bounds": "bounds that a strategy may set",
    "metric": "a first matrix that a strategy may hand to an optimiser",
}
RUN_FEATURES = frozenset({"decays", "bounds", "metric"})  # the run supplies these for any task
LEAST_SQUARES = frozenset({"gauss-newton", "residuals"})
CHANGES = frozenset({"easing", "resampling", "balancing"})  # a strategy may then change the task
# The method that a task overrides to offer each of these.
OFFERED_BY = {
    "easing": "eased",
    "resampling": "resampled",
    "balancing": "balanced",
    "validation": "validation_error",
    "patterns": "partial_gradient",
    "shapes": "layer_shapes",
    "products": "linearised",
    "kronecker": "kronecker_factors",
}
# The operations that serve a need, beside those of the error and of a Gauss-Newton model.
OPERATIONS_FOR = {
    "resampling": ["resample"],
    "balancing": ["balance"],
    "validation": ["validation"],
    "patterns": ["partial_gradient"],
    "products": ["linearise", "jacobian_times", "jacobian_transposed_times"],
    "kronecker": ["kronecker_factors"],
}


class Task:
    """What a run minimises. Subclass it where `Function`, `LeastSquares` and `Network` do not fit.

    Override `error` and `gradient`, or `error_and_gradient`; or give a `residual_count`, and
    override `residuals` and `jacobian_blocks`. Each further method that you override lets more
    optimisers train the task. Arrays may be returned in single or double precision.

    Args:
        size: The number of weights.
        residual_count: The number of residuals, which are the rows of the Jacobian.
        low: The lower side of the box that starts are drawn from.
        high: Its upper side.
        minima: The errors at known local minima, by which failed runs are grouped.
    """

    size: int
    low: Vector  # starts are drawn from this box
    high: Vector
    lower: Vector | None = None  # no evaluation leaves this box; give both sides or neither
    upper: Vector | None = None
    first_start: Vector | None = None  # where run 0 starts, in place of a drawn point
    minima: tuple[float, ...] = ()  # the errors at known local minima
    residual_count = 0
    patterns = 0  # the rows of its data, of which `partial_gradient` takes some
    gradients_per_jacobian = 1.0  # what a whole Jacobian is charged: a backward pass an output
    test_error_is_share = False  # whether that figure is shown as a percentage
    is_slow = True  # whether an evaluation dwarfs a call into Python
    is_thread_safe = False  # whether several runs may evaluate it at once
    is_cpu_timed = False  # whether era-lab's own threads do all its work; else wall time counts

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

    @cached_property
    def error_scale(self) -> float:
        """The c in E = c r'r / 2, whose gradient is c J'r. By default it makes a mean."""
        return 1.0 / max(self.residual_count, 1)

    def error(self, w: Vector) -> float:
        """Return the error at w. By default it is half the mean square of the residuals."""
        if self.overrides("error_and_gradient") and not self.overrides("residuals"):
            return float(self.error_and_gradient(w)[0])
        r = np.ravel(self.residuals(w)).astype(np.float64)
        return 0.5 * self.error_scale * float(r @ r)

    def gradient(self, w: Vector) -> Vector:
        """Return the gradient of the error. By default it comes from `jacobian_blocks`."""
        if self.overrides("error_and_gradient"):
            return self.error_and_gradient(w)[1]
        return np.asarray(self.error_scale * sum(r @ J for r, J in self.jacobian_blocks(w)))

    def error_and_gradient(self, w: Vector) -> tuple[float, Vector]:
        """Return both. Override it where one pass gives them."""
        return self.error(w.copy()), self.gradient(w)

    def partial_gradient(self, w: Vector, patterns: Indices) -> tuple[float, Vector]:
        """Return some patterns' share of the error and of its gradient. The shares add up."""
        raise NotImplementedError("the task offers no gradient on some of its patterns")

    def layer_shapes(self) -> Sequence[tuple[int, ...]]:
        """Return the shapes of the arrays that lie in w one after another, each row by row."""
        raise NotImplementedError("the task offers no shapes")

    def residuals(self, w: Vector) -> Vector:
        """Return all `residual_count` residuals at w. Only a sum of squares overrides this."""
        raise NotImplementedError("a task needs error and gradient, or else residuals")

    def jacobian_blocks(self, w: Vector) -> Iterator[tuple[Vector, Matrix]]:
        """Yield the residuals a block at a time, in order, each with its rows of the Jacobian.

        J'J is summed over the blocks, so a large Jacobian is never held. For a loss that is no sum
        of squares, with the curvature S'S by the outputs y, J is S dy/dw and S'r is its slope.
        """
        raise NotImplementedError("a task needs a gradient, or else jacobian_blocks")

    def rough_jacobian_blocks(self, w: Vector) -> Iterator[Matrix]:
        """Yield the rows of the Jacobian alone, for which single precision is enough.

        A run asks for these while its damping hides their rounding, provided that the task has an
        `error_and_gradient` of its own to give the exact gradient.
        """
        return (J for _, J in self.jacobian_blocks(w))

    def linearised(self, w: Vector) -> tuple[Product, Product]:
        """Make a forward pass at w, and return the functions v -> J v and u -> J'u."""
        raise NotImplementedError("the task offers no products with its Jacobian")

    def kronecker_factors(self, w: Vector, patterns: Indices) -> Sequence[KroneckerFactors]:
        """Return each layer's factors of the Gauss-Newton matrix, estimated on some patterns."""
        raise NotImplementedError("the task offers no Kronecker factors")

    def starts(self, uniform: Matrix) -> Matrix:
        """Turn rows of numbers uniform on [0, 1) into starting weights."""
        return self.low + uniform * (self.high - self.low)

    def test_error(self, w: Vector) -> float | None:
        """Judge a run's final weights by something that played no part in training."""
        return None

    def eased(self, range_: float) -> "Task":
        """Return an easier task with the same weights and residuals. At a range of 1 it is real."""
        return self

    def resampled(self, w: Vector, random: np.random.Generator) -> "Task":
        """Return the task on as many other points, chosen to suit w."""
        return self

    def balanced(self, w: Vector) -> "Task":
        """Return the task with its terms weighted to suit w."""
        return self

    def validation_error(self, w: Vector) -> float:
        """Return the error on patterns that take no part in training, by which a run may steer."""
        raise NotImplementedError("the task offers no validation patterns")

    def checksum(self) -> str:
        """Return a hash of the data and code that define the task."""
        derived = ("offers", "error_scale")
        state = {name: value for name, value in vars(self).items() if name not in derived}
        return fingerprint((type(self), state))

    # What the engine asks. The built-in kinds of task override these with faster forms.

    def overrides(self, method: str, base: "type[Task] | None" = None) -> bool:
        return getattr(getattr(self, method), "__func__", None) is not getattr(base or Task, method)

    @property
    def may_be_tested(self) -> bool:
        """Unless so, compiled runs need not wait for the interpreter to ask for a test error."""
        return self.overrides("test_error")

    @cached_property
    def offers(self) -> frozenset[str]:
        offers = {feature for feature, method in OFFERED_BY.items() if self.overrides(method)}
        if self.residual_count and self.overrides("jacobian_blocks"):
            offers.add("gauss-newton")
        if self.residual_count and self.overrides("residuals"):
            offers.add("residuals")
        return frozenset({"gradient", *offers})

    def measure(self, weights: Matrix) -> dict[str, Vector]:
        """Return the task's own figures for each row of final weights."""
        if not len(weights) or (first := self.test_error(weights[0])) is None:
            return {}
        return {"test_error": np.array([first, *map(self.test_error, weights[1:])], np.float64)}

    def view_fields(self) -> Mapping[str, Any]:
        """Return the values of the `TaskView` fields that this task sets."""
        fields: dict[str, Any] = {
            "scale": self.error_scale,
            "gradients_per_jacobian": self.gradients_per_jacobian,
        }
        if self.offers & {"patterns", "kronecker"}:
            if self.patterns < 1:
                raise InputError("A task that works on some of its patterns must set `patterns`.")
            fields["patterns"] = self.patterns
        if "shapes" in self.offers:
            fields |= shape_fields(self.layer_shapes(), self.size)
        return fields

    def operations(self, needs: Collection[str]) -> Mapping[str, Operation]:
        """Return the `task_view.OPERATIONS` that serve the given needs."""
        names = ["error", "gradient", *operations_for(needs)]
        if self.overrides("starts"):
            names.append("start")
        if "residuals" in self.offers:
            names.append("residuals")
        if "gauss-newton" in self.offers:
            is_held = self.residual_count < self.size or is_small(self.residual_count, self.size)
            names += ["jacobian"] if is_held else ["normal_equations", "pullback"]
        plain = PlainOperations(self)
        if not CHANGES.isdisjoint(needs):
            return {name: partial(plain.changed, name) for name in names}
        return {name: getattr(plain, name) for name in names}


def operations_for(needs: Collection[str]) -> list[str]:
    return [name for need in needs for name in OPERATIONS_FOR.get(need, [])]


def shape_fields(shapes: Sequence[tuple[int, ...]], size: int) -> dict[str, Indices]:
    """Return the view's fields. An array's first axis gives its rows, and the others columns."""
    if (total := sum(map(math.prod, shapes))) != size:
        raise InputError(f"The task's layer_shapes hold {total:,} weights, not {size:,}.")
    filled = [shape for shape in shapes if math.prod(shape) > 0]
    return {
        "array_rows": np.array([math.prod(shape[:1]) for shape in filled], np.int64),
        "array_columns": np.array([math.prod(shape[1:]) for shape in filled], np.int64),
    }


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
