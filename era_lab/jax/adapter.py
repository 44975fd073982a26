"""A pytree's outputs and derivatives, by JAX's own differentiation."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from era_lab.frameworks.adapter import Adapter, Linear, Product
from era_lab.frameworks.losses import ArrayFunctions, ModelLoss
from era_lab.jax.compiling import compile_for
from era_lab.jax.layers import ROW, read_layers
from era_lab.plugin import Indices, InputError, Matrix, Vector

FUNCTIONS = ArrayFunctions(jnp.log, jax.nn.log_softmax, jnp.concatenate)
PASSES_AT_ONCE = 32  # each holds the whole forward pass's worth of numbers


class TreeAdapter(Adapter):
    """`function(params, inputs)` gives all the outputs, and `one_row(params, x)` those of a row."""

    def __init__(
        self, params: Any, inputs: Any, function: Callable[..., Any], one_row: Any = None
    ) -> None:
        self.function, self.one_row = function, one_row
        self.has_x64 = jax.config.jax_enable_x64  # runs are in other threads, with other settings
        self.leaves, self.structure = jax.tree.flatten(params)
        arrays = {i: _trainable(leaf) for i, leaf in enumerate(self.leaves) if _is_inexact(leaf)}
        super().__init__(list(arrays.values()))
        self.precisions = {i: array.dtype for i, array in arrays.items()}
        self.precision = np.result_type(*self.precisions.values())
        self.inputs = jax.tree.map(self._array, inputs)
        self.use(ModelLoss(), None)

    def use(self, loss: ModelLoss, targets: Matrix | None) -> None:
        self.loss, self.targets = loss, None if targets is None else self._array(targets)
        self._program = cache(self._compile)

    def outputs(self, w: Vector, rows: Indices | None = None) -> Matrix:
        return np.array(self._call("_forward", rows, w), np.float64)

    def error_and_gradient(self, w: Vector, rows: Indices | None = None) -> tuple[float, Vector]:
        both = np.asarray(self._call("_error_then_gradient", rows, w))
        return float(both[0]), both[1:]

    def jacobian(self, w: Vector, rows: Indices | None) -> Matrix:
        method = "_whole_jacobian" if rows is None else "_jacobian_by_rows"
        return np.asarray(self._call(method, rows, w)).reshape(-1, w.size)

    def linearised(self, w: Vector) -> tuple[Matrix, Product, Product]:
        """Each product repeats the forward pass, in one compiled program with it."""

        def times(v: Vector) -> Matrix:
            return np.asarray(self._call("_times", None, w, v))

        def transposed_times(u: Matrix) -> Vector:
            return np.asarray(self._call("_transposed_times", None, w, u))

        return self.outputs(w), times, transposed_times

    def has_independent_rows(self) -> bool:
        return True

    def layers(self) -> list[Linear | str]:
        if not isinstance(self.inputs, jax.Array):
            return []
        traced = jax.make_jaxpr(lambda arrays, x: self.one_row(self._tree(arrays), x))
        row = jax.ShapeDtypeStruct(self.inputs.shape[1:], self.inputs.dtype)
        program = traced(self._arrays(self.start), row).jaxpr
        return read_layers(program, [*self.split(np.arange(self.start.size)), ROW])

    def load(self, w: Vector) -> Any:
        with jax.enable_x64(self.has_x64):
            return self._tree([jnp.array(array) for array in self._arrays(w)])

    def _array(self, array: np.ndarray) -> Any:
        if array.dtype.kind == "f":
            return jnp.asarray(array.astype(self.precision))
        converted = jnp.asarray(array)
        if len(wrapped := array[np.asarray(converted) != array]):
            raise InputError(
                f"The data hold {wrapped[0]:,}, which JAX's {converted.dtype} cannot. "
                "Give them as floats, or turn on jax_enable_x64."
            )
        return converted

    def _arrays(self, w: Any) -> list[Any]:
        pairs = zip(self.split(w), self.precisions.values(), strict=True)
        return [array.astype(precision) for array, precision in pairs]

    def _tree(self, arrays: list[Any]) -> Any:
        trained = dict(zip(self.precisions, arrays, strict=True))
        return self.structure.unflatten([trained.get(i, old) for i, old in enumerate(self.leaves)])

    def _call(self, method: str, rows: Indices | None, *vectors: Any) -> Any:
        program = self._program(
            method, None if rows is None else len(rows), *map(np.shape, vectors)
        )
        with jax.enable_x64(self.has_x64):
            given = (np.asarray(vector, self.precision) for vector in vectors)
            return program(self.inputs, self.targets, rows, *given)

    def _compile(self, method: str, height: int | None, *shapes: tuple[int, ...]) -> Any:
        rows = None if height is None else np.zeros(height, np.int64)
        vectors = (np.zeros(shape, self.precision) for shape in shapes)
        # A new function, of which JAX can have kept no older trace.
        function = partial(getattr(type(self), method), self)
        with jax.enable_x64(self.has_x64):
            return compile_for(function, self.inputs, self.targets, rows, *vectors)

    # JAX traces the rest. The data are arguments, so that they are no part of the machine code.

    def _forward(self, inputs: Any, targets: Any, rows: Any, w: Any) -> Any:
        outputs = self.function(self._tree(self._arrays(w)), _pick(inputs, rows))
        if not isinstance(outputs, jax.Array):
            raise InputError(f"The model or its loss gives a {type(outputs).__name__}, no array.")
        if targets is None:
            return outputs
        return self.loss.link(outputs.reshape(len(_pick(targets, rows)), -1), FUNCTIONS)

    def _error_then_gradient(self, inputs: Any, targets: Any, rows: Any, w: Any) -> Any:
        def error(w: Any) -> Any:
            return self.loss.error(self._forward(inputs, targets, rows, w), _pick(targets, rows))

        return jnp.append(*jax.value_and_grad(error)(w))  # one array costs one wait

    def _jacobian_by_rows(self, inputs: Any, targets: Any, rows: Any, w: Any) -> Any:
        def of_row(row: Any) -> Any:
            return jax.jacrev(partial(self._forward, inputs, targets, row[None]))(w)

        return jax.vmap(of_row)(rows)

    def _whole_jacobian(self, inputs: Any, targets: Any, rows: None, w: Any) -> Any:
        """Make a pass for each residual or for each weight, whichever are fewer."""
        y, pullback = jax.vjp(lambda w: self._forward(inputs, targets, rows, w).ravel(), w)

        def passes(product: Any, like: Any) -> Any:
            def of_unit(i: Any) -> Any:
                return product(jax.nn.one_hot(i, like.size, dtype=like.dtype))

            return jax.lax.map(of_unit, jnp.arange(like.size), batch_size=PASSES_AT_ONCE)[0]

        if y.size <= w.size:
            return passes(pullback, y)
        times = jax.linear_transpose(lambda u: pullback(u)[0], y)
        return passes(times, w).T

    def _times(self, inputs: Any, targets: Any, rows: None, w: Any, v: Any) -> Any:
        return jax.jvp(partial(self._forward, inputs, targets, rows), [w], [v])[1]

    def _transposed_times(self, inputs: Any, targets: Any, rows: None, w: Any, u: Any) -> Any:
        y, pullback = jax.vjp(partial(self._forward, inputs, targets, rows), w)
        return pullback(u.astype(y.dtype))[0]


def _is_inexact(leaf: Any) -> bool:
    if isinstance(leaf, jax.Array | np.ndarray | np.generic):
        return bool(jnp.issubdtype(leaf.dtype, jnp.inexact))
    return isinstance(leaf, float)


def _trainable(leaf: Any) -> np.ndarray:
    array = np.asarray(jnp.asarray(leaf))
    if array.dtype not in (np.float32, np.float64):
        raise InputError(f"Parameters must be float32 or float64, not {array.dtype}.")
    return array


def _pick(arrays: Any, rows: Any) -> Any:
    return arrays if rows is None else jax.tree.map(lambda array: array[rows], arrays)
