"""What compiled code needs beyond Numba: BLAS, kernels, atomic steps, and the CPU clock."""

import time
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unicode import _get_code_point
from numba.extending import get_cython_function_address, intrinsic

from era_lab.native.simd import cholesky

ROUTINE_PREFIX = "era_lab.routine."

code_point = _get_code_point  # indexing a string would allocate another


def link_routine(symbol: str) -> None:
    library, name = symbol.removeprefix(ROUTINE_PREFIX).split(".")
    if library == "cholesky":
        llvm.add_symbol(symbol, cholesky.address(name))
    else:
        llvm.add_symbol(symbol, get_cython_function_address("scipy.linalg.cython_blas", name))


@intrinsic(prefer_literal=True)
def fortran(_: Any, routine: Any, arguments: Any) -> Any:
    """Call "blas.name" or "cholesky.name" with a pointer to each of a tuple of arguments."""
    symbol = ROUTINE_PREFIX + routine.literal_value

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        link_routine(symbol)
        integer = ir.IntType(32)
        pointers = []
        for kind, value in zip(call.args[1], cgutils.unpack_tuple(builder, values[1]), strict=True):
            if isinstance(kind, types.Array):
                pointers.append(context.make_array(kind)(context, builder, value).data)
            else:
                # A letter arrives as its code, which on little-endian machines is its first byte.
                stored = builder.trunc(value, integer) if isinstance(kind, types.Integer) else value
                pointers.append(cgutils.alloca_once_value(builder, stored))
        form = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(cgutils.get_or_insert_function(builder.module, form, symbol), pointers)
        return context.get_dummy_value()

    return types.none(routine, arguments), lower


@intrinsic
def fetch_and_add(_: Any, counter: Any, amount: Any) -> Any:
    def lower(context: Any, builder: Any, _call: Any, values: Any) -> Any:
        data = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", data, values[1], "seq_cst")

    return types.int64(counter, types.int64), lower


@intrinsic
def release_fence(_: Any) -> Any:
    """Let other threads see every earlier store before any later one, as ARM does not unasked."""

    def lower(context: Any, builder: Any, _call: Any, _values: Any) -> Any:
        builder.fence("release")
        return context.get_dummy_value()

    return types.none(), lower


@intrinsic
def thread_time(_: Any) -> Any:
    """`time.thread_time` without the interpreter's lock, on POSIX systems."""

    def lower(_context: Any, builder: Any, _call: Any, _values: Any) -> Any:
        integer, real = ir.IntType(32), ir.DoubleType()
        moment = cgutils.alloca_once(builder, ir.ArrayType(ir.IntType(64), 2))
        form = ir.FunctionType(integer, [integer, moment.type])
        clock = cgutils.get_or_insert_function(builder.module, form, "clock_gettime")
        builder.call(clock, [integer(time.CLOCK_THREAD_CPUTIME_ID), moment])
        whole, nanoseconds = (
            builder.sitofp(part, real)
            for part in cgutils.unpack_tuple(builder, builder.load(moment), 2)
        )
        return builder.fadd(whole, builder.fmul(nanoseconds, real(1e-9)))

    return types.float64(), lower


@intrinsic
def move_memory(_: Any, out: Any, x: Any) -> Any:
    """Copy as much of one contiguous vector as fits in another."""
    if not (out.layout == x.layout == "C" and out.dtype == x.dtype):
        return None

    def lower(context: Any, builder: Any, _call: Any, values: Any) -> Any:
        to, source = (context.make_array(out)(context, builder, value) for value in values)
        is_shorter = builder.icmp_signed("<", source.nitems, to.nitems)
        count = builder.select(is_shorter, source.nitems, to.nitems)
        cgutils.raw_memmove(builder, to.data, source.data, count, out.dtype.bitwidth // 8)

    return types.none(out, x), lower
