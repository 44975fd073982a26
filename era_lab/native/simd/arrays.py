"""An array in a kernel's memory. NumPy's products with it write loops, so kernels stay short."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir

from era_lab.native.simd.values import INTEGER, SimdValue, declare

LARGEST_UNROLLED = 48  # elements of a product that are written out one by one
SUMS_IN_REGISTERS = 12  # of the 16 that AVX2 has; the rest hold the factors
CACHE_LINE = 64  # bytes

Read = Callable[[ir.Value], SimdValue]
Write = Callable[[ir.Value, SimdValue], object]


def repeat(
    builder: ir.IRBuilder,
    count: ir.Value,
    body: Callable[[ir.Value, list[SimdValue]], Sequence[SimdValue] | None],
    carried: Sequence[SimdValue] = (),
    step: int = 1,
) -> list[SimdValue]:
    """Write a loop, run at least once, whose body maps an index and `carried` to their next."""
    before, inside = builder.block, builder.append_basic_block()
    builder.branch(inside)
    builder.position_at_end(inside)
    firsts = [INTEGER(0), *(value.value for value in carried)]
    index, *others = phis = [builder.phi(first.type) for first in firsts]
    results = list(body(index, [SimdValue(builder, phi) for phi in others]) or ())
    nexts = [builder.add(index, INTEGER(step)), *(value.value for value in results)]
    for phi, first, following in zip(phis, firsts, nexts, strict=True):
        phi.add_incoming(first, before)
        phi.add_incoming(following, builder.block)
    after = builder.append_basic_block()
    builder.cbranch(builder.icmp_signed("<", nexts[0], count), inside, after)
    builder.position_at_end(after)
    return results


def stack(zero: SimdValue, count: int) -> ir.Value:
    """Reserve room for some vectors, once for the whole function."""
    with zero.builder.goto_entry_block():
        return zero.builder.alloca(zero.value.type, count)


@contextmanager
def heap(builder: ir.IRBuilder, count: ir.Value, kind: ir.VectorType) -> Iterator[ir.Value]:
    """Lend room for vectors of doubles to the code that is written meanwhile."""
    allocate = declare(builder.module, "malloc", ir.IntType(8).as_pointer(), INTEGER)
    allocate.return_value.add_attribute("noalias")
    size = builder.add(builder.mul(count, INTEGER(8 * kind.count)), INTEGER(CACHE_LINE))
    room = builder.call(allocate, [size])
    gap = builder.and_(builder.neg(builder.ptrtoint(room, INTEGER)), INTEGER(CACHE_LINE - 1))
    yield builder.bitcast(builder.gep(room, [gap]), kind.as_pointer())
    builder.call(declare(builder.module, "free", ir.VoidType(), room.type), [room])


class SimdArray:
    """Slices like its array of `places`. `access` reads or writes the element at one place."""

    dtype = np.dtype(object)

    def __init__(self, places: np.ndarray, access: Read | Write, zero: SimdValue) -> None:
        self.places, self.shape, self.zero = places, places.shape, zero
        self.access: Callable[..., Any] = access

    def __getitem__(self, key: Any) -> SimdArray:
        return SimdArray(self.places[key], self.access, self.zero)

    def __setitem__(self, key: Any, values: Any) -> None:
        for place, value in zip(self.places[key].flat, np.ravel(values), strict=True):
            self.access(INTEGER(int(place)), self.zero.lift(value))

    def reshape(self, shape: tuple[int, ...]) -> SimdArray:
        return SimdArray(self.places.reshape(shape), self.access, self.zero)

    @property
    def T(self) -> SimdArray:
        return SimdArray(self.places.T, self.access, self.zero)

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        elements = [self.access(INTEGER(int(place))) for place in self.places.flat]
        return np.array(elements).reshape(self.shape)

    def __mul__(self, other: np.ndarray) -> Any:
        return np.asarray(self) * other

    def __matmul__(self, column: np.ndarray) -> Any:
        if self.places.size <= LARGEST_UNROLLED:
            return np.asarray(self) @ column
        read, builder = self._spill(column), self.zero.builder

        def products(rows: np.ndarray) -> list[SimdValue]:
            def add_terms(k: ir.Value, sums: list[SimdValue]) -> list[SimdValue]:
                factor, places = read(k), self._places_at(k, rows.T)
                return [s + self.access(p) * factor for s, p in zip(sums, places, strict=True)]

            return repeat(builder, INTEGER(len(column)), add_terms, [self.zero] * len(rows))

        groups = np.array_split(self.places, math.ceil(len(self.places) / SUMS_IN_REGISTERS))
        return np.array([[total] for rows in groups for total in products(rows)])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if options.get("out", (None,))[0] is not self:
            return getattr(ufunc, method)(*map(np.asarray, inputs), **options)
        if (ufunc, method) == (np.add, "reduce"):  # over the patterns, which lie side by side here
            self[...] = inputs[0]
        elif method == "__call__" and _is_outer_product(ufunc, *map(np.shape, inputs)):
            self._write_outer(*map(np.ravel, inputs))
        else:
            raise TypeError(f"a kernel cannot store {ufunc.__name__}.{method} of these arrays")
        return self

    def _write_outer(self, left: np.ndarray, right: np.ndarray) -> None:
        if self.places.size <= LARGEST_UNROLLED:
            self[...] = np.outer(left, right)
            return
        read, rows = self._spill(left), self.places.reshape(len(left), len(right))

        def write_row(i: ir.Value, _: list[SimdValue]) -> None:
            factor = read(i)
            for place, other in zip(self._places_at(i, rows), right, strict=True):
                self.access(place, self.zero.lift(factor * other))

        repeat(self.zero.builder, INTEGER(len(left)), write_row)

    def _places_at(self, index: ir.Value, rows: np.ndarray) -> list[ir.Value]:
        """Return row `index` of some evenly spaced rows of places."""
        builder = self.zero.builder
        offset = builder.mul(index, INTEGER(int(rows[1 % len(rows), 0] - rows[0, 0])))
        return [builder.add(offset, INTEGER(int(place))) for place in rows[0]]

    def _spill(self, values: np.ndarray) -> Read:
        """Put values where a loop's index can reach them."""
        builder, room = self.zero.builder, stack(self.zero, values.size)
        for i, value in enumerate(values.flat):
            builder.store(self.zero.lift(value).value, builder.gep(room, [INTEGER(i)]))
        return lambda index: self.zero.like(builder.load(builder.gep(room, [index])))


def _is_outer_product(ufunc: np.ufunc, *shapes: tuple[int, ...]) -> bool:
    """For one column of patterns, both a matrix product and a broadcast one can be."""
    if ufunc is np.matmul:
        return shapes[0][1:] == shapes[1][:-1] == (1,)
    return ufunc is np.multiply and shapes[0][1:] == (1, 1) and shapes[1][1:] == (1,)
