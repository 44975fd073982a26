"""Cholesky's factor L, and the diagonal of the inverse, for all but the smallest orders.

LAPACK takes up to twice as long for orders in the hundreds. Both routines here solve L X = B for a
strip of a few columns at a time, by forward substitution in tiles that stay in registers. As in
Fortran, every argument is a pointer.
"""

import ctypes
import itertools
import threading
from collections.abc import Callable
from functools import cache, partial
from inspect import signature
from typing import Any

import numpy as np
from llvmlite import ir

from era_lab.native.simd.arrays import CACHE_LINE, heap, repeat
from era_lab.native.simd.linker import link, vector_width
from era_lab.native.simd.values import (
    INDEX,
    INTEGER,
    REAL,
    SimdValue,
    call_intrinsic,
    splat,
)

VECTORS_ACROSS = 3  # a tile is as many rows deep as a vector is wide
STRIPS_FOR_A_THREAD = 2  # at a time: more leave more to finish in turn, fewer need more calls
POINTER = REAL.as_pointer()

Place = Callable[[ir.Value, ir.Value], ir.Value]  # from a row and a column to an address
Visit = Callable[[ir.Value, ir.Value], None]


@cache
def address(routine: str) -> int:
    """Compile the method of `_Writer` with this name. The order and the factor are passed first."""

    def write(module: ir.Module, symbol: str) -> None:
        method = getattr(_Writer, routine)
        kinds = [INDEX.as_pointer()] + [POINTER] * len(signature(method).parameters)
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), kinds), symbol)
        _Writer(function).write(method, *function.args[2:])

    return link(routine, write)


def call(routine: str, factor: np.ndarray, *arguments: Any) -> None:
    """Call a routine from Python. The arrays that it fills must be contiguous doubles."""
    arrays = [np.ascontiguousarray(x, np.float64) for x in (factor, *arguments)]
    pointers = [ctypes.byref(ctypes.c_int32(len(factor))), *(x.ctypes.data for x in arrays)]
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(pointers))(address(routine))(*pointers)


def shared_factorisation(
    factor: np.ndarray, a: float, matrix: np.ndarray, shift: float
) -> Callable[[object], None]:
    """Return work that any number of threads may call, to give the same L as "factorise".

    A thread takes the next few rows and solves them against those that are known by then, which is
    nearly all the work. It finishes them once the rows just before are known too.
    """
    order, width = len(factor), VECTORS_ACROSS * vector_width()
    share, known = STRIPS_FOR_A_THREAD * width, 0
    unclaimed = itertools.count(0, share)
    is_due = {first: threading.Event() for first in range(0, order + share, share)}
    is_due[0].set()

    def work(_: object) -> None:
        nonlocal known
        unaligned = np.empty(share * (order + width) + CACHE_LINE)
        room = unaligned[-unaligned.ctypes.data % CACHE_LINE // unaligned.itemsize :]
        while (first := next(unclaimed)) < order:
            try:
                span = known, first, first + share
                call("begin_strips", factor, a, matrix, room, span)
                is_due[first].wait()
                call("finish_strips", factor, shift, room, span)
                known = first + share
            finally:  # so that an interruption leaves nobody waiting
                is_due[first + share].set()

    return work


class _Writer:
    def __init__(self, function: ir.Function) -> None:
        builder = self.builder = ir.IRBuilder(function.append_basic_block())
        order, self.factor = function.args[:2]
        self.order = builder.sext(builder.load(order), INTEGER)
        self.depth = vector_width()
        self.width, self.vector = VECTORS_ACROSS * self.depth, ir.VectorType(REAL, self.depth)
        self.zero = SimdValue(builder, self.vector(0.0))

    def write(self, method: Callable[..., None], *arguments: ir.Value) -> None:
        count = self.builder.mul(self._plus(self.order, self.width), INTEGER(VECTORS_ACROSS))
        with heap(self.builder, count, self.vector) as room:
            self.strip = self.builder.bitcast(room, POINTER)
            method(self, *arguments)
        self.builder.ret_void()

    def factorise(self, a: ir.Value, matrix: ir.Value, shift: ir.Value) -> None:
        """L L' = a matrix + shift I. Unless that is definite, L's last element is NaN."""

        def add_rows(left: ir.Value) -> None:
            self._begin_strip(left, left, a, matrix)
            self._finish_strip(left, left, shift)

        self._each(INTEGER(0), self.order, add_rows, self.width)

    def begin_strips(self, a: ir.Value, matrix: ir.Value, room: ir.Value, span: ir.Value) -> None:
        self._each_strip(room, span, lambda left, known: self._begin_strip(left, known, a, matrix))

    def finish_strips(self, shift: ir.Value, room: ir.Value, span: ir.Value) -> None:
        self._each_strip(room, span, lambda left, known: self._finish_strip(left, known, shift))

    def _each_strip(self, room: ir.Value, span: ir.Value, visit: Visit) -> None:
        """`span` holds the rows of L that are known, and the first row and the end of this work."""
        builder = self.builder
        numbers = (builder.load(builder.gep(span, [INTEGER(i)])) for i in range(3))
        known, first, end = (builder.fptosi(number, INTEGER) for number in numbers)

        def visit_in_room(left: ir.Value) -> None:
            place = builder.mul(builder.sub(left, first), self._plus(self.order, self.width))
            self.strip = builder.gep(room, [place])
            visit(left, known)

        self._each(first, self._least(end, self.order), visit_in_room, self.width)

    def _begin_strip(self, left: ir.Value, known: ir.Value, a: ir.Value, matrix: ir.Value) -> None:
        """Read the rows from `left`, and find their first `known` columns of L."""
        builder, top, weight = self.builder, INTEGER(0), self.builder.load(a)

        def read(row: ir.Value, k: ir.Value) -> None:
            given = builder.load(self._element(matrix, self.order, row, k))
            builder.store(builder.fmul(weight, given), self._in_rows(left, row, k))

        self._clear(top, self._plus(left, self.width))
        self._each_element(left, top, self.order, read)
        self._substitute(top, top, known, self._in_factor, has_pivots=True)
        self._each_element(left, top, known, partial(self._write_element, left))

    def _finish_strip(self, left: ir.Value, known: ir.Value, shift: ir.Value) -> None:
        """Find the other columns, once all of L's rows before `left` are known."""
        builder, top, end = self.builder, INTEGER(0), self._strip_end(left)

        def add_shift(row: ir.Value) -> None:
            place = self._in_rows(left, row, row)
            builder.store(builder.fadd(builder.load(place), builder.load(shift)), place)

        self._each(left, end, add_shift)
        self._substitute(top, known, left, self._in_factor, has_pivots=True)
        self._substitute(top, left, end, partial(self._in_rows, left), has_pivots=False)
        self._each_element(left, known, self.order, partial(self._write_element, left))

    def _each_element(self, left: ir.Value, first: ir.Value, end: ir.Value, visit: Visit) -> None:
        """Visit the lower triangle in the strip's rows and in the given columns."""

        def visit_row(row: ir.Value) -> None:
            self._each(first, self._least(end, self._plus(row, 1)), partial(visit, row))

        self._each(left, self._strip_end(left), visit_row)

    def _write_element(self, left: ir.Value, row: ir.Value, k: ir.Value) -> None:
        self.builder.store(self.builder.load(self._in_rows(left, row, k)), self._in_factor(row, k))

    def _in_rows(self, left: ir.Value, row: ir.Value, k: ir.Value) -> ir.Value:
        """A strip holds the matrix's rows from `left` as its columns."""
        return self._in_strip(k, self.builder.sub(row, left))

    def inverse_diagonal(self, out: ir.Value) -> None:
        """out = the diagonal of inverse(L L'): the squared lengths of inverse(L)'s columns."""
        builder = self.builder

        def add_columns(left: ir.Value) -> None:
            def set_one(row: ir.Value) -> None:
                builder.store(REAL(1.0), self._in_strip(row, builder.sub(row, left)))

            def add_squares(k: ir.Value, sums: list[SimdValue]) -> list[SimdValue]:
                row = self._read_row(builder.add(left, k))
                return [total + x * x for total, x in zip(sums, row, strict=True)]

            def write(row: ir.Value) -> None:
                length = builder.load(self._in_strip(left, builder.sub(row, left)))
                builder.store(length, builder.gep(out, [row]))

            self._clear(left, self._plus(self.order, self.depth))
            self._each(left, self._strip_end(left), set_one)
            self._substitute(left, left, self.order, self._in_factor, has_pivots=True)
            zeros = [self.zero] * VECTORS_ACROSS
            self._write_row(
                left, repeat(builder, builder.sub(self.order, left), add_squares, zeros)
            )
            self._each(left, self._strip_end(left), write)

        self._each(INTEGER(0), self.order, add_columns, self.width)

    def _substitute(
        self, origin: ir.Value, start: ir.Value, end: ir.Value, in_l: Place, *, has_pivots: bool
    ) -> None:
        """Solve for the strip's rows from `start` to `end`. Those before `origin` are zero."""
        builder = self.builder

        def number(row: ir.Value, k: ir.Value) -> SimdValue:
            return self.zero.like(splat(builder, builder.load(in_l(row, k)), self.depth))

        def eliminate(tile: list[Any], rows: list[ir.Value], k: ir.Value, solved: Any) -> list[Any]:
            return [
                [x - factor * y for x, y in zip(line, solved, strict=True)]
                for line, factor in zip(tile, (number(row, k) for row in rows), strict=True)
            ]

        def solve_tile(top: ir.Value) -> None:
            rows = [self._plus(top, i) for i in range(self.depth)]
            real = [self._least(row, self._plus(self.order, -1)) for row in rows]

            def eliminate_earlier(step: ir.Value, flat: list[SimdValue]) -> list[SimdValue]:
                k = builder.add(origin, step)
                tile = eliminate(_lines(flat), real, k, self._read_row(k))
                return [x for line in tile for x in line]

            with builder.if_then(builder.icmp_signed("<", origin, top)):
                given = [x for row in rows for x in self._read_row(row)]
                rest = repeat(builder, builder.sub(top, origin), eliminate_earlier, given)
                for row, line in zip(rows, _lines(rest), strict=True):
                    self._write_row(row, line)
            tile = [self._read_row(row) for row in rows]
            for i, row in enumerate(rows):
                line, *tile = tile
                if not has_pivots:  # the square of this one is in the line itself
                    self._write_row(row, line)
                pivot = builder.load(in_l(real[i], real[i]))
                pivot = pivot if has_pivots else call_intrinsic(builder, "sqrt.f64", REAL, pivot)
                inverse = self.zero.like(splat(builder, builder.fdiv(REAL(1.0), pivot), self.depth))
                self._write_row(row, solved := [x * inverse for x in line])
                tile = eliminate(tile, real[i + 1 :], real[i], solved)

        self._each(start, end, solve_tile, self.depth)

    def _each(
        self, start: ir.Value, end: ir.Value, body: Callable[[ir.Value], None], step: int = 1
    ) -> None:
        builder = self.builder
        with builder.if_then(builder.icmp_signed("<", start, end)):
            count = builder.sub(end, start)
            repeat(builder, count, lambda i, _: body(builder.add(start, i)), step=step)

    def _clear(self, start: ir.Value, end: ir.Value) -> None:
        self._each(start, end, lambda row: self._write_row(row, [self.zero] * VECTORS_ACROSS))

    def _read_row(self, row: ir.Value) -> list[SimdValue]:
        return [self.zero.like(self.builder.load(place)) for place in self._vectors_in(row)]

    def _write_row(self, row: ir.Value, line: list[SimdValue]) -> None:
        for place, x in zip(self._vectors_in(row), line, strict=True):
            self.builder.store(x.value, place)

    def _vectors_in(self, row: ir.Value) -> list[ir.Value]:
        first = self.builder.bitcast(self._in_strip(row, INTEGER(0)), self.vector.as_pointer())
        return [self.builder.gep(first, [INTEGER(i)]) for i in range(VECTORS_ACROSS)]

    def _in_strip(self, row: ir.Value, column: ir.Value) -> ir.Value:
        return self._element(self.strip, INTEGER(self.width), row, column)

    def _in_factor(self, row: ir.Value, column: ir.Value) -> ir.Value:
        return self._element(self.factor, self.order, row, column)

    def _element(self, matrix: ir.Value, stride: ir.Value, row: ir.Value, k: ir.Value) -> ir.Value:
        return self.builder.gep(self.builder.gep(matrix, [self.builder.mul(row, stride)]), [k])

    def _strip_end(self, left: ir.Value) -> ir.Value:
        return self._least(self._plus(left, self.width), self.order)

    def _least(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return call_intrinsic(self.builder, "smin.i64", INTEGER, a, b)

    def _plus(self, value: ir.Value, constant: int) -> ir.Value:
        return self.builder.add(value, INTEGER(constant))


def _lines(flat: list[SimdValue]) -> list[list[SimdValue]]:
    return [flat[i : i + VECTORS_ACROSS] for i in range(0, len(flat), VECTORS_ACROSS)]
