"""Compiles a function of numbers into one pass over arrays, with no temporary ones."""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir

from era_lab.native.simd.arrays import repeat
from era_lab.native.simd.linker import link, vector_width
from era_lab.native.simd.values import INTEGER, REAL, SimdValue

Pointwise = Callable[..., Sequence[Any]]


class PointwiseKernel:
    """Does `out[:] = function(*arrays)`, for a function that combines rows element by element.

    The arrays hold doubles, and have as many axes as `out`. They may broadcast along the middle
    ones. The last axis is contiguous, and at least `width` long. `out` overlaps no other array.
    The `key` must cover all that decides what the function computes.
    """

    def __init__(self, key: object, function: Pointwise, rows: Sequence[int], axes: int) -> None:
        self.width = vector_width()
        write = partial(_write, function, rows, axes, self.width)
        integers = [ctypes.c_int64] * (axes - 1 + axes * (1 + len(rows)))
        self._call = ctypes.CFUNCTYPE(None, *integers)(link((key, rows, axes), write))

    def __call__(self, out: np.ndarray, *arrays: np.ndarray) -> None:
        arguments = [*out.shape[1:]]
        for array in (out, *arrays):
            arguments.append(array.ctypes.data)
            for length, stride in zip(array.shape[:-1], array.strides, strict=False):
                arguments.append(stride if length > 1 else 0)
        self._call(*arguments)


def _write(
    function: Pointwise, rows: Sequence[int], axes: int, width: int, module: ir.Module, name: str
) -> None:
    """The kernel takes the lengths of the later axes, and then each array's address and strides."""
    form = ir.FunctionType(ir.VoidType(), [INTEGER] * (axes - 1 + axes * (1 + len(rows))))
    kernel = ir.Function(module, form, name)
    builder, vector = ir.IRBuilder(kernel.append_basic_block()), ir.VectorType(REAL, width)
    *lengths, count = kernel.args[: axes - 1]
    layouts = [kernel.args[at : at + axes] for at in range(axes - 1, len(kernel.args), axes)]
    zero = SimdValue(builder, vector(0.0))

    def place(array: int, index: Sequence[ir.Value]) -> ir.Value:
        address, *strides = layouts[array]
        for i, stride in zip(index, [*strides, INTEGER(np.float64().itemsize)], strict=True):
            address = builder.add(address, builder.mul(i, stride))
        return builder.inttoptr(address, vector.as_pointer())

    def compute(index: Sequence[ir.Value], first: ir.Value) -> None:
        # The last vector overlaps the one before it, so none needs a mask.
        last = builder.sub(count, INTEGER(width))
        index = [*index, builder.select(builder.icmp_signed("<", first, last), first, last)]
        arguments = [
            [zero.like(builder.load(place(array, [INTEGER(i), *index]), align=8)) for i in range(n)]
            for array, n in enumerate(rows, 1)
        ]
        for i, result in enumerate(function(*arguments)):
            builder.store(zero.lift(result).value, place(0, [INTEGER(i), *index]), align=8)

    def loop(index: Sequence[ir.Value]) -> None:
        if len(index) < len(lengths):
            repeat(builder, lengths[len(index)], lambda i, _: loop([*index, i]))
        else:
            repeat(builder, count, lambda first, _: compute(index, first), step=width)

    loop([])
    builder.ret_void()
