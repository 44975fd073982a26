"""J'J from a J rounded to 16-bit integers, which x86 multiplies up to twice as fast as singles.

BLAS has no such routine. Each row of a window is scaled to one length, so by Cauchy and Schwarz no
sum overflows. In 500 columns the rounding then adds 4e-8 of J'J's diagonal to it, as a slight
damping would.
"""

import ctypes
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import numpy as np
from llvmlite import ir

from era_lab.native.gram import TILE, AddProducts
from era_lab.native.simd.arrays import CACHE_LINE, repeat
from era_lab.native.simd.linker import has_features, link
from era_lab.native.simd.values import INDEX, INTEGER, SimdValue, call_intrinsic, splat

ROW_LENGTH = 32_000.0  # so that even a row's only number fits in 16 bits
LEAST_SQUARES = 1e-36  # above what underflow takes from a row's sum of squares
ROUNDER = 1.5 * 2.0**23  # adding it to a single leaves the nearest integer in the low bits
SINGLE, SHORT = ir.FloatType(), ir.IntType(16)
# By the processor's feature, best first: singles in a vector, and what multiplies and adds pairs.
INSTRUCTIONS = {"avx512bw": (16, "x86.avx512.pmaddw.d.512"), "avx2": (8, "x86.avx2.pmadd.wd")}


@cache
def rounded_products() -> AddProducts | None:
    """Return the kernel, if this processor has the instructions."""
    feature = next(filter(has_features, INSTRUCTIONS), None)
    if feature is None:
        return None

    def write(module: ir.Module, name: str) -> None:
        _Products(module, name, *INSTRUCTIONS[feature]).write()

    form = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, *[ctypes.c_int64] * 2)
    kernel = form(link(("rounded products", feature), write))

    def add(total: np.ndarray, rows: np.ndarray) -> None:
        units = np.empty(len(total), np.float32)
        room = np.empty(len(total) * (rows.shape[1] // 2 + TILE) + CACHE_LINE, np.float32)
        panels = room.ctypes.data + -room.ctypes.data % CACHE_LINE
        kernel(total.ctypes.data, rows.ctypes.data, panels, units.ctypes.data, *rows.shape)

    return add


class _Products:
    """Writes `void (total, rows, panels, units, row count, column count)`.

    A panel holds as many rows as a vector has lanes, with one vector for each pair of columns. A
    row's unit is what its integer 1 stands for.
    """

    def __init__(self, module: ir.Module, name: str, lanes: int, instruction: str) -> None:
        form = ir.FunctionType(ir.VoidType(), [SINGLE.as_pointer()] * 4 + [INTEGER] * 2)
        function = ir.Function(module, form, name)
        self.total, self.rows, self.panels, self.units = function.args[:4]
        self.row_count, self.column_count = function.args[4:]
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.lanes, self.instruction = lanes, instruction
        self.singles, self.words = ir.VectorType(SINGLE, lanes), ir.VectorType(INDEX, lanes)
        self.side = self._round_up(self.row_count, TILE)
        self.depth = self.builder.lshr(self._round_up(self.column_count, 2 * lanes), INTEGER(1))

    def write(self) -> None:
        builder, lanes = self.builder, self.lanes

        def add_panel(top: ir.Value) -> None:
            factors = self._measure(top)
            self._each(self.column_count, 2 * lanes, lambda left: self._pack(top, left, factors))
            # Tiles that are two vectors wide need fewer loads. One panel may be left over.
            paired = builder.and_(self._sum(top, lanes), INTEGER(-2 * lanes))
            with builder.if_then(builder.icmp_signed("<", INTEGER(0), paired)):
                self._each(paired, 2 * lanes, lambda left: self._add_tiles(top, left, wide=2))
            with builder.if_then(builder.icmp_signed("==", paired, top)):
                self._add_tiles(top, top, wide=1)

        self._each(self.row_count, lanes, add_panel)
        builder.ret_void()

    def _measure(self, top: ir.Value) -> list[ir.Value]:
        """Store the units of a panel's rows, and return their reciprocals."""
        builder, zero = self.builder, SimdValue(self.builder, self.singles(None))

        def add_squares(left: ir.Value, sums: list[SimdValue]) -> list[SimdValue]:
            numbers = (zero.like(self._read(self._sum(top, i), left)) for i in range(self.lanes))
            return [total + x * x for total, x in zip(sums, numbers, strict=True)]

        sums = repeat(builder, self.column_count, add_squares, [zero] * self.lanes, self.lanes)
        by_row = self._transposed([total.value for total in sums])
        squares = reduce(builder.fadd, by_row, self.singles(LEAST_SQUARES))
        lengths = self._call(f"sqrt.v{self.lanes}f32", self.singles, squares)
        units = builder.fdiv(lengths, self.singles(ROW_LENGTH))
        builder.store(units, self._vector_at(self.units, top), align=4)
        factors = builder.fdiv(self.singles(1.0), units)
        return [builder.extract_element(factors, INDEX(i)) for i in range(self.lanes)]

    def _pack(self, top: ir.Value, left: ir.Value, factors: list[ir.Value]) -> None:
        builder, vectors = self.builder, []

        def rounded(i: int, column: ir.Value) -> ir.Value:
            scaled = builder.fmul(self._read(self._sum(top, i), column), self._splat(factors[i]))
            return builder.bitcast(builder.fadd(scaled, self.singles(ROUNDER)), self.words)

        for i in range(self.lanes):
            low = builder.and_(rounded(i, left), self.words(0xFFFF))
            high = builder.shl(rounded(i, self._sum(left, self.lanes)), self.words(16))
            vectors.append(builder.bitcast(builder.or_(low, high), self.singles))
        first_pair = builder.lshr(left, INTEGER(1))
        for i, vector in enumerate(self._transposed(vectors)):
            place = self._in_panel(top, self._sum(first_pair, i))
            builder.store(vector, self._vector_at(self.panels, place))

    def _add_tiles(self, top: ir.Value, left: ir.Value, *, wide: int) -> None:
        """Multiply one panel by `wide` of them, in tiles that fill half the registers."""
        builder, deep = self.builder, self.lanes // wide
        lefts = [self._sum(left, i * self.lanes) for i in range(wide)]
        shorts, zero = ir.VectorType(SHORT, 2 * self.lanes), SimdValue(builder, self.words(None))

        def products(a: ir.Value, b: ir.Value) -> ir.Value:
            factors = builder.bitcast(a, shorts), builder.bitcast(b, shorts)
            return self._call(self.instruction, self.words, *factors)

        def add_tile(first: ir.Value) -> None:
            def add_pair(pair: ir.Value, sums: list[SimdValue]) -> list[SimdValue]:
                places = (self._in_panel(column, pair) for column in lefts)
                across = [builder.load(self._vector_at(self.panels, place)) for place in places]
                down, added = builder.add(self._in_panel(top, pair), first), []
                for i in range(deep):
                    factor = self._number(self.panels, self._sum(down, i))
                    for total, vector in zip(sums[i * wide :], across, strict=False):
                        added.append(zero.like(builder.add(total.value, products(vector, factor))))
                return added

            sums = iter(repeat(builder, self.depth, add_pair, [zero] * self.lanes))
            for i in range(deep):
                for column in lefts:
                    self._add_to_total(self._sum(builder.add(top, first), i), column, next(sums))

        rows_left = builder.sub(self.row_count, top)
        self._each(self._call("smin.i64", INTEGER, rows_left, INTEGER(self.lanes)), deep, add_tile)

    def _add_to_total(self, row: ir.Value, left: ir.Value, sums: SimdValue) -> None:
        builder = self.builder
        units = builder.load(self._vector_at(self.units, left), align=4)
        term = builder.fmul(builder.sitofp(sums.value, self.singles), units)
        term = builder.fmul(term, self._number(self.units, row))
        term = builder.select(self._is_before(left, self._sum(row, 1)), term, self.singles(None))
        place = self._vector_at(self.total, builder.add(builder.mul(row, self.side), left))
        builder.store(builder.fadd(builder.load(place, align=4), term), place, align=4)

    def _transposed(self, vectors: list[ir.Value]) -> list[ir.Value]:
        """Perfect shuffles transpose a square: four of them if its side is sixteen."""
        lanes, half = self.lanes, self.lanes // 2
        orders = [
            self.words([at + i // 2 + i % 2 * lanes for i in range(lanes)]) for at in (0, half)
        ]
        for _ in range(half.bit_length()):
            couples = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [self.builder.shuffle_vector(*two, o) for two in couples for o in orders]
        return vectors

    def _read(self, row: ir.Value, column: ir.Value) -> ir.Value:
        """Return a vector of a row, with zeros beyond its end. The last row fills the last tile."""
        row = self._call("smin.i64", INTEGER, row, self._sum(self.row_count, -1))
        start = self.builder.mul(row, self.column_count)
        place = self._vector_at(self.rows, self.builder.add(start, column))
        mask, name = self._is_before(column, self.column_count), f"masked.load.v{self.lanes}f32.p0"
        return self._call(name, self.singles, place, INDEX(4), mask, self.singles(None))

    def _is_before(self, first: ir.Value, end: ir.Value) -> ir.Value:
        room = self._splat(self.builder.trunc(self.builder.sub(end, first), INDEX))
        return self.builder.icmp_signed("<", self.words(list(range(self.lanes))), room)

    def _in_panel(self, top: ir.Value, pair: ir.Value) -> ir.Value:
        builder = self.builder
        return builder.add(builder.mul(top, self.depth), builder.mul(pair, INTEGER(self.lanes)))

    def _vector_at(self, array: ir.Value, index: ir.Value) -> ir.Value:
        return self.builder.bitcast(self.builder.gep(array, [index]), self.singles.as_pointer())

    def _number(self, array: ir.Value, index: ir.Value) -> ir.Value:
        return self._splat(self.builder.load(self.builder.gep(array, [index])))

    def _splat(self, number: ir.Value) -> ir.Value:
        return splat(self.builder, number, self.lanes)

    def _each(self, end: ir.Value, step: int, body: Callable[[ir.Value], None]) -> None:
        repeat(self.builder, end, lambda index, _: body(index), step=step)

    def _sum(self, value: ir.Value, constant: int) -> ir.Value:
        return self.builder.add(value, INTEGER(constant))

    def _round_up(self, value: ir.Value, power_of_two: int) -> ir.Value:
        return self.builder.and_(self._sum(value, power_of_two - 1), INTEGER(-power_of_two))

    def _call(self, name: str, result: ir.Type, *arguments: Any) -> ir.Value:
        return call_intrinsic(self.builder, name, result, *arguments)
