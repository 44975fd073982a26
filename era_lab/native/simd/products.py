"""J'J from a J rounded to bfloat16, which some processors multiply twice as fast as singles.

BLAS has no such routine. The sums are in single precision, and the rounding of J adds about
3e-6 of J'J's diagonal to it, as a slight damping would.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir

from era_lab.native.gram import TILE, AddProducts
from era_lab.native.simd.arrays import repeat
from era_lab.native.simd.linker import has_features, link
from era_lab.native.simd.values import INDEX, INTEGER, SimdValue, call_intrinsic, splat

COLUMNS_IN_A_STEP = 2 * TILE  # a pair of rounded numbers takes the place of one single


class _BFloat(ir.Type):  # type: ignore[misc]
    def _to_string(self) -> str:
        return "bfloat"


SINGLE = ir.FloatType()
SINGLES, PAIRS = ir.VectorType(SINGLE, TILE), ir.VectorType(_BFloat(), COLUMNS_IN_A_STEP)
LANES = ir.VectorType(INDEX, TILE)


@cache
def rounded_products() -> AddProducts | None:
    """Return the kernel, if this processor gains by it."""
    if not has_features("avx512bf16", "sse4a"):  # AMD's alone: on Intel's, singles are faster
        return None
    pointer, integer = ctypes.c_void_p, ctypes.c_int64
    form = ctypes.CFUNCTYPE(None, pointer, pointer, pointer, integer, integer)
    kernel = form(link("rounded products", lambda module, name: _Products(module, name).write()))

    def add(total: np.ndarray, rows: np.ndarray) -> None:
        room = np.empty(len(total) * (rows.shape[1] // 2 + TILE) + TILE, np.float32)
        aligned = room.ctypes.data + -room.ctypes.data % (TILE * room.itemsize)
        kernel(total.ctypes.data, rows.ctypes.data, aligned, *rows.shape)

    return add


class _Products:
    """Writes `void (total, rows, panels, row count, column count)`.

    A panel holds TILE rows, with one vector for each pair of columns.
    """

    def __init__(self, module: ir.Module, name: str) -> None:
        form = ir.FunctionType(ir.VoidType(), [SINGLE.as_pointer()] * 3 + [INTEGER] * 2)
        function = ir.Function(module, form, name)
        self.total, self.rows, self.panels, self.row_count, self.column_count = function.args
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.side = self._round_up(self.row_count, TILE)
        whole_steps = self._round_up(self.column_count, COLUMNS_IN_A_STEP)
        self.depth = self.builder.lshr(whole_steps, INTEGER(1))

    def write(self) -> None:
        def add_panel(top: ir.Value) -> None:
            self._each(self.column_count, COLUMNS_IN_A_STEP, lambda left: self._pack(top, left))
            self._each(self._sum(top, TILE), TILE, lambda left: self._add_tile(top, left))

        self._each(self.side, TILE, add_panel)
        self.builder.ret_void()

    def _pack(self, top: ir.Value, left: ir.Value) -> None:
        builder, vectors = self.builder, []
        last_row = self._sum(self.row_count, -1)  # it stands in for those that fill the last tile
        for i in range(TILE):
            row = self._call("smin.i64", INTEGER, self._sum(top, i), last_row)
            start = builder.gep(self.rows, [builder.mul(row, self.column_count)])
            halves = [self._read(start, self._sum(left, half)) for half in (TILE, 0)]
            pairs = self._call("x86.avx512bf16.cvtne2ps2bf16.512", PAIRS, *halves)
            vectors.append(builder.bitcast(pairs, SINGLES))
        first_pair = builder.lshr(left, INTEGER(1))
        for i, vector in enumerate(self._transposed(vectors)):
            builder.store(vector, self._vector_at(self._in_panel(top, self._sum(first_pair, i))))

    def _add_tile(self, top: ir.Value, left: ir.Value) -> None:
        builder = self.builder

        def add_pair(pair: ir.Value, sums: list[SimdValue]) -> list[SimdValue]:
            across = builder.load(self._vector_at(self._in_panel(left, pair)))
            down, added = self._in_panel(top, pair), []
            for i, total in enumerate(sums):
                factor = self._splat(builder.load(builder.gep(down, [INTEGER(i)])))
                factors = (builder.bitcast(vector, PAIRS) for vector in (across, factor))
                name = "x86.avx512bf16.dpbf16ps.512"
                added.append(total.like(self._call(name, SINGLES, total.value, *factors)))
            return added

        sums = repeat(builder, self.depth, add_pair, [SimdValue(builder, SINGLES(None))] * TILE)
        for i, total in enumerate(sums):
            row = self._sum(top, i)
            place = builder.gep(self.total, [builder.add(builder.mul(row, self.side), left)])
            in_triangle = self._is_before(left, self._sum(row, 1))
            term = builder.select(in_triangle, total.value, SINGLES(None))
            before = builder.load(self._vector_at(place), align=4)
            builder.store(builder.fadd(before, term), self._vector_at(place), align=4)

    def _transposed(self, vectors: list[ir.Value]) -> list[ir.Value]:
        """Four perfect shuffles transpose a square of side sixteen."""
        half = TILE // 2
        orders = [LANES([at + i // 2 + i % 2 * TILE for i in range(TILE)]) for at in (0, half)]
        for _ in range(half.bit_length()):
            couples = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [self.builder.shuffle_vector(*two, o) for two in couples for o in orders]
        return vectors

    def _read(self, row: ir.Value, column: ir.Value) -> ir.Value:
        """Return a vector of a row, with zeros beyond its end."""
        place = self._vector_at(self.builder.gep(row, [column]))
        mask = self._is_before(column, self.column_count)
        return self._call("masked.load.v16f32.p0", SINGLES, place, INDEX(4), mask, SINGLES(None))

    def _is_before(self, first: ir.Value, end: ir.Value) -> ir.Value:
        room = self._splat(self.builder.trunc(self.builder.sub(end, first), INDEX))
        return self.builder.icmp_signed("<", LANES(list(range(TILE))), room)

    def _in_panel(self, top: ir.Value, pair: ir.Value) -> ir.Value:
        start = self.builder.gep(self.panels, [self.builder.mul(top, self.depth)])
        return self.builder.gep(start, [self.builder.mul(pair, INTEGER(TILE))])

    def _vector_at(self, place: ir.Value) -> ir.Value:
        return self.builder.bitcast(place, SINGLES.as_pointer())

    def _splat(self, number: ir.Value) -> ir.Value:
        return splat(self.builder, number, TILE)

    def _each(self, end: ir.Value, step: int, body: Callable[[ir.Value], None]) -> None:
        repeat(self.builder, end, lambda index, _: body(index), step=step)

    def _sum(self, value: ir.Value, constant: int) -> ir.Value:
        return self.builder.add(value, INTEGER(constant))

    def _round_up(self, value: ir.Value, power_of_two: int) -> ir.Value:
        return self.builder.and_(self._sum(value, power_of_two - 1), INTEGER(-power_of_two))

    def _call(self, name: str, result: ir.Type, *arguments: Any) -> ir.Value:
        return call_intrinsic(self.builder, name, result, *arguments)
