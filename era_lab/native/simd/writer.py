"""Writes a kernel: one loop over blocks of patterns, whose body is NumPy code run on symbols."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from llvmlite import ir

from era_lab.native.shared import Field
from era_lab.native.simd.arrays import Read, SimdArray, Write, heap, repeat, stack
from era_lab.native.simd.values import INDEX, INTEGER, REAL, SimdValue, call_intrinsic, splat

POINTER = REAL.as_pointer()
BYTES = ir.IntType(8).as_pointer()
OPERATION = ir.FunctionType(REAL, [BYTES, POINTER, INTEGER, POINTER, INTEGER])
MOST_SUMS_ON_THE_STACK = 256  # some threads have little of it

Places = Callable[[ir.Value], ir.Value]  # from a row to the address of a vector


class Loop(NamedTuple):
    """Which patterns a kernel visits, and what it adds up over them."""

    # A task view's window of patterns, or its chosen ones; the columns of the matrix that is
    # passed as w; or patterns that fill exactly one vector.
    over: Literal["window", "chosen", "argument", "one block"]
    width: int  # patterns in a vector
    summed: int = 0  # numbers that are summed, scaled and put in `out`
    argument_rows: int = 1


class KernelWriter:
    """Writes `double (view, w, out)`. The body reads and writes through the public methods."""

    def __init__(self, module: ir.Module, name: str, fields: Mapping[str, Field], loop: Loop):
        function = ir.Function(module, OPERATION, name)
        function.attributes.add("nounwind")
        self._view, self._w, w_size, self._out, _ = function.args
        self._builder = ir.IRBuilder(function.append_basic_block())
        self._builder.branch(start := function.append_basic_block())  # the first is for the stack
        self._builder.position_at_end(start)
        self._fields, self._loop, self._kind = fields, loop, ir.VectorType(REAL, loop.width)
        self._zero = SimdValue(self._builder, self._kind(0.0))
        if loop.over == "one block":
            self._patterns = INTEGER(loop.width)
        elif loop.over == "argument":
            self._patterns = self._builder.sdiv(w_size, INTEGER(loop.argument_rows))
        else:
            self._patterns = self._field("patterns", INTEGER)
        self._scale = self._field("scale", REAL)
        self._first: ir.Value = INTEGER(0)  # the block's first pattern
        self._position: ir.Value = INTEGER(0)  # the same, counted within the window
        self._mask: ir.Value | None = None  # which of its places hold a pattern
        self._scattered: ir.Value | None = None  # its patterns, unless they are neighbours
        self._take_term: Write = self._write_sum

    def write(self, body: "Body") -> None:
        """The body returns its terms of the error and of the true error, or nothing."""
        count = max(self._loop.summed, 1)
        if self._loop.over == "one block":
            errors = body(self)
        elif count <= MOST_SUMS_ON_THE_STACK:
            errors = self._repeat(body, stack(self._zero, count))
        else:
            with heap(self._builder, INTEGER(count), self._kind) as sums:
                errors = self._repeat(body, sums)
        error, true_error = map(self._scaled_total, errors)
        if self._loop.over != "argument":
            self._builder.store(true_error, self._address("true_error", REAL))
        self._builder.ret(error)

    def number(self, field: str) -> Any:
        return self._zero.like(self._splat(self._field(field, REAL)))

    def constants(self, field: str, count: int) -> Any:
        """Return numbers that are the same for every pattern: "w", or a vector of the view."""
        numbers, builder = self._array(field), self._builder

        def read(i: ir.Value) -> SimdValue:
            return self._zero.like(self._splat(builder.load(builder.gep(numbers, [i]))))

        return self._symbolic(count, read)

    def columns(self, field: str, rows: int) -> Any:
        """Return this block of a matrix that has a column for each pattern."""
        place, zero = self._strided(self._array(field), self._first, self._patterns), self._zero

        def read(i: ir.Value) -> SimdValue:
            if self._scattered is not None:
                return zero.like(self._gather(place(i), self._scattered))
            if self._mask is None:
                return zero.like(self._builder.load(place(i), align=8))
            name = f"load.v{self._loop.width}f64"
            return zero.like(
                self._masked(name, self._kind, place(i), INDEX(8), self._mask, zero.value)
            )

        return np.asarray(self._symbolic(rows, read))[:, None]

    def rows(self, field: str, rows: int) -> Any:
        """Return the same, for writing."""
        return self._writable(self._strided(self._array(field), self._first, self._patterns), rows)

    def window_rows(self, rows: int, *, is_single: bool) -> Any:
        """Return the same of `out`, which has a column for each pattern of the window."""
        pointer = (ir.FloatType() if is_single else REAL).as_pointer()
        out, stride = self._builder.bitcast(self._out, pointer), self._field("window_size", INTEGER)
        return self._writable(self._strided(out, self._position, stride), rows)

    def terms(self) -> Any:
        """Return the place for this block's terms of the sums in `out`."""
        return self._symbolic(self._loop.summed, self._take_term)

    def _repeat(self, body: "Body", sums: ir.Value) -> list[SimdValue]:
        builder, loop, zero = self._builder, self._loop, self._zero
        counts = {"chosen": "chosen_count", "window": "window_size"}
        count = self._field(counts[loop.over], INTEGER) if loop.over in counts else self._patterns
        size = INTEGER(max(loop.summed, 1))

        def sum_at(i: ir.Value) -> SimdValue:
            return zero.like(builder.load(builder.gep(sums, [i])))

        def set_sum(i: ir.Value, value: SimdValue) -> None:
            builder.store(value.value, builder.gep(sums, [i]))

        def add_block(position: ir.Value, errors: list[SimdValue]) -> list[SimdValue]:
            if loop.over == "chosen" and loop.width == 1:
                chosen = self._field("chosen", INTEGER.as_pointer())
                self._first = builder.load(builder.gep(chosen, [position]))
            else:
                places = ir.VectorType(INTEGER, loop.width)(list(range(loop.width)))
                left = self._splat(builder.sub(count, position))
                self._mask = builder.icmp_signed("<", places, left)
                self._first = self._position = position
            if loop.over == "chosen" and loop.width > 1:
                self._first, self._scattered = INTEGER(0), self._chosen_from(position)
            if loop.over == "window":
                self._first = builder.add(position, self._field("window_start", INTEGER))
            return list(map(self._add, errors, body(self) or (zero, zero)))

        self._take_term = lambda i, term: set_sum(i, self._add(sum_at(i), term))
        repeat(builder, size, lambda i, _: set_sum(i, zero))
        errors = repeat(builder, count, add_block, [zero, zero], loop.width)
        if loop.summed:
            repeat(builder, size, lambda i, _: self._write_sum(i, sum_at(i)))
        return errors

    def _chosen_from(self, position: ir.Value) -> ir.Value:
        """Places beyond the end of the chosen patterns get the data's first pattern."""
        builder, width = self._builder, self._loop.width
        kind = ir.VectorType(INTEGER, width)
        chosen = builder.gep(self._field("chosen", INTEGER.as_pointer()), [position])
        place = builder.bitcast(chosen, kind.as_pointer())
        return self._masked(f"load.v{width}i64", kind, place, INDEX(8), self._mask, kind(0))

    def _gather(self, row: ir.Value, patterns: ir.Value) -> ir.Value:
        builder, vector = self._builder, self._zero.value
        start = builder.bitcast(row, POINTER)
        for lane in map(INDEX, range(self._loop.width)):
            number = builder.load(builder.gep(start, [builder.extract_element(patterns, lane)]))
            vector = builder.insert_element(vector, number, lane)
        return vector

    def _add(self, total: SimdValue, term: SimdValue) -> SimdValue:
        after: SimdValue = total + term
        if self._mask is None:
            return after
        return total.like(self._builder.select(self._mask, after.value, total.value))

    def _scaled_total(self, terms: SimdValue) -> ir.Value:
        return self._builder.fmul(terms.total(), self._scale)

    def _write_sum(self, i: ir.Value, terms: SimdValue) -> None:
        self._builder.store(self._scaled_total(terms), self._builder.gep(self._out, [i]))

    def _address(self, field: str, kind: ir.Type) -> ir.Value:
        place = self._builder.gep(self._view, [INTEGER(self._fields[field].offset)])
        return self._builder.bitcast(place, kind.as_pointer())

    def _field(self, field: str, kind: ir.Type) -> ir.Value:
        return self._builder.load(self._address(field, kind))

    def _array(self, name: str) -> ir.Value:
        return {"w": self._w, "out": self._out}.get(name) or self._field(name, POINTER)

    def _splat(self, number: ir.Value) -> ir.Value:
        return splat(self._builder, number, self._loop.width)

    def _symbolic(self, count: int, access: Read | Write) -> Any:
        return SimdArray(np.arange(count), access, self._zero)

    def _strided(self, matrix: ir.Value, column: ir.Value, stride: ir.Value) -> Places:
        builder, start = self._builder, self._builder.gep(matrix, [column])
        pointer = ir.VectorType(matrix.type.pointee, self._loop.width).as_pointer()
        return lambda row: builder.bitcast(builder.gep(start, [builder.mul(stride, row)]), pointer)

    def _masked(self, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
        return call_intrinsic(self._builder, f"masked.{name}.p0", result, *arguments)

    def _writable(self, places: Places, rows: int) -> Any:
        def write(i: ir.Value, row: SimdValue) -> None:
            place = places(i)
            kind = place.type.pointee
            value = row.value if kind == self._kind else self._builder.fptrunc(row.value, kind)
            if self._mask is None:
                self._builder.store(value, place, align=4)
            else:
                name = f"store.v{kind.count}{kind.element.intrinsic_name}"
                self._masked(name, ir.VoidType(), value, place, INDEX(4), self._mask)

        return self._symbolic(rows, write)


Body = Callable[[KernelWriter], list[SimdValue]]
