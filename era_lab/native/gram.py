"""Sums J'J block by block, in place and without the interpreter lock."""

import ctypes
import math
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from era_lab.native.compilation import compiling

Matrix: TypeAlias = np.ndarray
Precision: TypeAlias = type[np.floating[Any]]
# Adds rows rows' to the lower triangle of a total from `zeros`. The rows are C-contiguous.
AddProducts: TypeAlias = Callable[[Matrix, Matrix], None]

TILE = 16  # a total's side is a whole number of these
MIRROR_PANEL = 64  # rows, which keep a transposition in the cache


def zeros(size: int, precision: Precision) -> Matrix:
    side = TILE * math.ceil(size / TILE)
    return np.zeros((side, side), precision)


def rough_products(*, may_compile: bool) -> AddProducts:
    """Return the quickest way to add up single-precision rows that this processor has."""
    if not may_compile:
        return add_products
    with compiling:
        from era_lab.native.simd.products import rounded_products

        return rounded_products() or add_products


@cache
def _syrk(letter: str) -> Any:
    """SciPy's own wrapper would hold the lock, and NumPy's product cannot add in place."""
    from numba.extending import get_cython_function_address

    address = get_cython_function_address("scipy.linalg.cython_blas", f"{letter}syrk")
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 10)(address)


def add_products(total: Matrix, rows: Matrix) -> None:
    n, k, side = (ctypes.byref(ctypes.c_int(count)) for count in (*rows.shape, len(total)))
    one = np.ones(1, rows.dtype)
    syrk, unit = _syrk("s" if rows.dtype == np.float32 else "d"), one.ctypes.data
    syrk(b"U", b"T", n, k, unit, rows.ctypes.data, k, unit, total.ctypes.data, side)


def mirror_into(out: Matrix, total: Matrix, share: int = 0, shares: int = 1) -> None:
    """Fill `out`, or one share of it, with the symmetric matrix whose triangle `total` holds."""
    lower = total[: len(out), : len(out)]
    for first in range(share * MIRROR_PANEL, len(out), shares * MIRROR_PANEL):
        panel = slice(first, first + MIRROR_PANEL)
        out[panel, :first] = lower[panel, :first]
        out[:first, panel] = lower[panel, :first].T
        out[panel, panel] = lower[panel, panel] + lower[panel, panel].T
        np.fill_diagonal(out[panel, panel], lower[panel, panel].diagonal())
