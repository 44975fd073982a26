"""A network and its training data, as a task."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.core.components import Activation
from era_lab.core.operations import PlainOperations
from era_lab.core.options import validate
from era_lab.core.task import OFFERED_BY, Operation, Product, Task, operations_for, shape_fields
from era_lab.core.task_view import KroneckerFactors, TaskView
from era_lab.errors import InputError
from era_lab.host.specs import Spec, configure
from era_lab.native.fingerprint import fingerprint
from era_lab.native.gram import Precision
from era_lab.network import curvature
from era_lab.network.architecture import Architecture
from era_lab.network.blocks import patterns_in_a_block
from era_lab.network.evaluator import Evaluator
from era_lab.network.held_out import HeldOutPatterns
from era_lab.network.initialisation import Init, bounds, spread_hidden_units
from era_lab.network.options import Shape
from era_lab.network.propagation import Perceptron, Sweep, compress
from era_lab.network.units import is_bounded, steepness

MAX_WEIGHTS = 10_000_000
MAX_LAYERS = 100
FORMULA_GRID = 2.0**-20
ALWAYS_OFFERED = {"gradient", "gauss-newton", "targets", "layers", "activations", *OFFERED_BY}


class NetworkOptions(Shape):
    """The options of any network. A task's options extend these and override their defaults."""

    def network(self, inputs: ArrayLike, targets: ArrayLike, **more: Any) -> "Network":
        """Build the network that these options describe."""
        shape = {name: getattr(self, name) for name in Shape.model_fields}
        return Network(inputs, targets, **shape | more)


class Network(Task):
    """A multi-layer perceptron that is to map each row of X to that row of y.

    Args:
        X: The inputs, one row a pattern.
        y: The targets, one row or one number a pattern.
        hidden: The units in each hidden layer.
        activation: The hidden units: "tanh", "sigmoid", "relu", "softplus", "sine", "gaussian",
            "linear", or a plugin's.
        output: The same for the output units, or "softmax".
        init: "uniform", "glorot" or "nguyen-widrow".
        loss: "squared" (half the mean squared residual), "mse", "cross-entropy", "huber" (or
            "huber:delta=0.1"), "exponential", or a plugin's.
        spread: Scales the starting weights.
        direct: Whether a linear path joins the inputs to the outputs.
        row_weights: How much each row counts. A weight of 2 is the same as giving it twice.
        minima: The errors at known local minima, by which failed runs are grouped.
        test: Further (X, y), whose mean squared error is the test error.
        has_classes: Makes that the share misclassified.
        test_error: Or else, gives that figure from the network and a run's weights.
        validation: Further (X, y) or (X, y, row_weights), which early stopping may consult.
        kernels: Whether to compile the network. That takes a moment once for each architecture,
            and makes evaluations several times faster.
        from_formula: Whether a formula gives the data. Its last bits depend on the processor, so
            the task's checksum ignores them, and a study can be resumed on another machine.
    """

    is_thread_safe = is_cpu_timed = True

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        hidden: Sequence[int] | int | str = (10,),
        activation: str | Activation = "tanh",
        output: str | Activation = "linear",
        init: Init = "glorot",
        *,
        loss: Spec = "squared",
        spread: float = 1.0,
        direct: bool = False,
        row_weights: ArrayLike | None = None,
        minima: tuple[float, ...] = (),
        test: tuple[ArrayLike, ArrayLike] | None = None,
        has_classes: bool = False,
        test_error: Callable[["Network", Vector], float] | None = None,
        validation: tuple[ArrayLike, ...] | None = None,
        kernels: bool = True,
        from_formula: bool = False,
    ) -> None:
        given = dict(hidden=hidden, activation=activation, output=output, init=init, loss=loss)
        options = validate(NetworkOptions, given | dict(spread=spread, direct=direct), "Network")
        self.options, self.loss = options, configure("loss", loss)
        self.inputs, self.targets = _by_column(X, "X"), _by_column(y, "y")
        layers = (len(self.inputs), *options.hidden, len(self.targets))
        self.architecture = Architecture(layers, options.activation, options.output, options.direct)
        self.size, self.patterns = self.architecture.size, self.inputs.shape[1]
        self._check_sizes()
        self._check_targets()
        self.row_weights = None if row_weights is None else _weights(row_weights, self.patterns)
        self.residual_count, self.minima, self._test = self.targets.size, minima, test_error
        self._held_out = None if test is None else self._test_patterns(test, has_classes)
        self.test_error_is_share = has_classes
        self.high = bounds(self.architecture, init, options.spread)
        self.low = -self.high
        self.target_means = np.average(self.targets, axis=1, weights=self.row_weights)
        fit = self._fit = Perceptron(self.architecture, self.loss, self.row_weights is not None)
        self._formulas = fit.key  # which refuses what kernels and exports could not compute
        self._evaluator = partial(Evaluator, fit, self.patterns, kernels)  # one for each user
        self.is_slow = not self._evaluator().is_one_kernel
        self._from_formula = from_formula
        self.validation: Network | None = None
        offers = set(ALWAYS_OFFERED)
        if self.loss.component.squares:
            offers.add("residuals")
        if validation is not None:
            held_weights = validation[2] if len(validation) > 2 else None
            self.validation = options.network(*validation[:2], row_weights=held_weights)
            if self.validation.architecture != self.architecture:
                raise InputError("The validation data must have the columns of X and y.")
            offers.add("validation")
        self.offers = frozenset(offers)
        self._fields = self._view_fields()

    def _check_sizes(self) -> None:
        if self.targets.shape[1] != self.patterns:
            raise InputError(f"X has {self.patterns:,} rows, but y has {self.targets.shape[1]:,}.")
        if (depth := len(self.options.hidden)) > MAX_LAYERS:
            raise InputError(f"The network has {depth:,} hidden layers; the limit is {MAX_LAYERS}.")
        if self.size > MAX_WEIGHTS:
            raise InputError(
                f"A {self.architecture} network has {self.size:,} weights; "
                f"the limit is {MAX_WEIGHTS:,}."
            )

    def _test_patterns(
        self, test: tuple[ArrayLike, ArrayLike], has_classes: bool
    ) -> HeldOutPatterns:
        if self._test is not None:
            raise InputError("Give either test or test_error, not both.")
        inputs, targets = _by_column(test[0], "The test's X"), _by_column(test[1], "The test's y")
        if len(inputs) != len(self.inputs) or targets.shape != (len(self.targets), inputs.shape[1]):
            raise InputError("The test data must have the columns of X and y, and rows that match.")
        return HeldOutPatterns(inputs, targets, has_classes)

    def _check_targets(self) -> None:
        (*hidden, output), loss = self.architecture.units, self.loss.component
        if hidden and hidden[0].softmax:
            raise InputError(f"The {hidden[0]} is for outputs only.")
        if loss.outputs and output.name not in loss.outputs:
            raise InputError(f"The {loss} needs {' or '.join(loss.outputs)} output units.")
        if output.softmax and (len(self.targets) < 2 or not np.allclose(self.targets.sum(0), 1)):
            raise InputError(
                f"With {output.name} outputs, y needs a column for each class, and each of its "
                "rows must add up to 1."
            )
        least, most = output.limits
        if self.targets.min() < least or self.targets.max() > most:
            raise InputError(
                f"The targets run from {self.targets.min():g} to {self.targets.max():g}, but "
                f"{output.name} outputs reach only {least:g} to {most:g}. "
                "Scale the targets, or use linear outputs."
            )

    def predict(self, w: Vector, X: ArrayLike | None = None) -> Matrix:
        """Return a row of outputs for each row of X, or for each training pattern."""
        return self.architecture.predict(np.asarray(w, np.float64), self._rows(X))

    def input_slopes(self, w: Vector, X: ArrayLike | None = None) -> Matrix:
        """Return the derivatives of the outputs by the inputs: [row, output, input]."""
        return self.architecture.input_slopes(np.asarray(w, np.float64), self._rows(X))

    def _rows(self, X: ArrayLike | None) -> Matrix:
        inputs = self.inputs if X is None else _by_column(X, "X")
        if len(inputs) != len(self.inputs):
            raise InputError(
                f"X has {len(inputs)} columns, but the network has {len(self.inputs)}."
            )
        return inputs.T

    def error(self, w: Vector) -> float:
        return self._in_numpy("error", w)[0]

    def error_and_gradient(self, w: Vector) -> tuple[float, Vector]:
        return self._in_numpy("gradient", w)

    def partial_gradient(self, w: Vector, patterns: Indices) -> tuple[float, Vector]:
        chosen = np.array(patterns, np.int64)
        return self._in_numpy("partial_gradient", w, chosen=chosen, chosen_count=chosen.size)

    def layer_shapes(self) -> list[tuple[int, ...]]:
        layers = self.architecture.layers
        shapes = [shape for sides in pairwise(layers) for shape in (sides, sides[1:])]
        return [*shapes, (layers[0], layers[-1])] if self.architecture.direct else [*shapes]

    def residuals(self, w: Vector) -> Vector:
        """They run through all the patterns of one output, then of the next."""
        return np.hstack([sweep.residuals(targets) for sweep, targets in self._blocks(w)]).ravel()

    def jacobian_blocks(self, w: Vector) -> Iterator[tuple[Vector, Matrix]]:
        return self._jacobian_blocks(w, np.float64)

    def rough_jacobian_blocks(self, w: Vector) -> Iterator[Matrix]:
        return (J for _, J in self._jacobian_blocks(w, np.float32))

    def linearised(self, w: Vector) -> tuple[Product, Product]:
        blocks = list(self._blocks(w.copy()))
        times = partial(curvature.jacobian_times, blocks)
        return times, partial(curvature.jacobian_transposed_times, blocks)

    def kronecker_factors(self, w: Vector, patterns: Indices) -> list[KroneckerFactors]:
        scale = self.error_scale * self.patterns / len(patterns)
        return curvature.kronecker_factors(self._block(w, patterns), scale)

    def eased(self, range_: float) -> "Network":
        """Return it with its targets pulled towards their means (Shepherd 1995, Eq. 5.5)."""
        if range_ == 1.0:
            return self
        eased = copy(self)
        eased.targets = compress(self.targets, self.target_means[:, None], range_)
        eased._fields = {**self._fields, "targets": eased.targets}
        return eased

    def starts(self, uniform: Matrix) -> Matrix:
        starts = super().starts(uniform)
        if self.options.init == "nguyen-widrow":
            return spread_hidden_units(self.architecture, starts, self.high)
        return starts

    def test_error(self, w: Vector) -> float | None:
        if (test := self._held_out) is not None:
            return test.error(self.architecture.predict(np.asarray(w), test.inputs.T).T)
        return None if self._test is None else self._test(self, w)

    @property
    def may_be_tested(self) -> bool:
        return bool(self._held_out or self._test) or self.overrides("test_error", Network)

    def checksum(self) -> str:
        arrays: list[Any] = [self.inputs, self.targets, self.high]
        test: object = self._held_out or self._test
        if self._from_formula:  # its test data come from the same formula
            arrays, test = [np.round(x / FORMULA_GRID) + 0.0 for x in arrays], None  # -0 is 0
        data = arrays, self.row_weights, self.options.init
        held_out = self.validation and self.validation.checksum()
        return fingerprint((data, held_out, self._formulas, test))

    def view_fields(self) -> Mapping[str, Any]:
        if self._held_out is None:
            return self._fields
        return {**self._fields, "held_out": self._held_out.view()}

    def _view_fields(self) -> Mapping[str, Any]:
        units, loss, weights = self.architecture.units, self.loss.component, self.row_weights
        observations = len(self.targets) * (self.patterns if weights is None else weights.sum())
        scale = self.error_scale = (loss.squares or 1.0) / observations
        self.gradients_per_jacobian = float(len(self.targets))
        deviations = np.square(self.targets - self.target_means[:, None])
        return {
            "patterns": self.patterns,
            "window_size": self.patterns,
            "observations": observations,
            "scale": scale,
            "layers": np.array(self.architecture.layers, np.int64),
            "direct": self.architecture.direct,
            "steepness": steepness(units[0]),
            "output_saturates": is_bounded(units[-1]),
            "is_likelihood": loss.likelihood,
            "inputs": self.inputs,
            "targets": self.targets,
            "row_weights": np.empty(0) if weights is None else weights,
            "target_means": self.target_means,
            "flat_error": 0.5 * scale * (deviations * (1.0 if weights is None else weights)).sum(),
            "gradients_per_jacobian": self.gradients_per_jacobian,
            **shape_fields(self.layer_shapes(), self.size),
        }

    def operations(self, needs: Collection[str]) -> Mapping[str, Operation]:
        evaluator = self._evaluator()
        operations = evaluator.operations(needs)
        if not self.overrides("test_error", Network):
            operations |= evaluator.test_operations(self._held_out)
        plain = PlainOperations(self)
        for name in operations_for({"products", "kronecker"}.intersection(needs)):
            operations[name] = partial(plain.changed, name)
        if (held_out := self.validation) is not None:
            operations["validation"] = lambda _, w, __: held_out.error(w)
        if self.options.init == "nguyen-widrow":
            operations["start"] = plain.start
        return operations

    def _in_numpy(self, operation: str, w: Vector, **fields: Any) -> tuple[float, Vector]:
        view = TaskView(size=self.size, range=1.0, threads=1, **self._fields, **fields)
        out = np.empty(self.size)
        return self._evaluator().in_numpy(operation)(view, w, out), out

    def _block(self, w: Vector, at: slice | Indices) -> curvature.ForwardPass:
        done = self.architecture.forward(w, self.inputs[:, at])
        row_weights = None if self.row_weights is None else self.row_weights[None, at]
        return curvature.ForwardPass(Sweep(self._fit, done, row_weights), self.targets[:, at])

    def _blocks(self, w: Vector) -> Iterator[curvature.ForwardPass]:
        size = patterns_in_a_block(self.architecture)
        for first in range(0, self.patterns, size):
            yield self._block(w, slice(first, first + size))

    def _jacobian_blocks(self, w: Vector, precision: Precision) -> Iterator[tuple[Vector, Any]]:
        for output in range(len(self.targets)):
            for sweep, targets in self._blocks(w):
                by_weight: Any = np.empty((self.size, targets.shape[1]), precision)
                sweep.jacobian_of(targets, output, by_weight)
                yield sweep.residuals(targets)[output], by_weight.T


def _by_column(data: Any, name: str) -> Matrix:
    """Return a private copy with one column a pattern, refusing anything but finite numbers."""
    try:
        data = np.ma.filled(data.astype(np.float64), np.nan) if np.ma.isMaskedArray(data) else data
        array = np.array(data, np.float64, order="F")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a table of numbers: {error}") from None
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(
            f"{name} must have a row for each pattern, but its shape is {array.shape}."
        )
    table = array.reshape(len(array), -1)
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        raise InputError(
            f"{name} holds {table[row, column]} at row {row + 1}, column {column + 1}."
        )
    return np.ascontiguousarray(table.T)


def _weights(given: ArrayLike, patterns: int) -> Vector:
    weights = _by_column(given, "row_weights")
    if weights.shape != (1, patterns):
        raise InputError(f"row_weights must hold one number for each of the {patterns:,} rows.")
    if weights.min() < 0.0 or weights.max() == 0.0:
        raise InputError("row_weights must not be negative, nor all zero.")
    return np.asarray(weights[0])
