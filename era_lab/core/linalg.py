"""Vector and matrix steps that work in place.

On nine weights a temporary array costs as much as an evaluation, and LAPACK more, so compiled
callers get plain loops, which hand over to BLAS or a kernel for large sizes. Python callers get
the NumPy form in each decorator.
"""

import math
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.native.compilation import Intrinsic, compiling, jit_enabled, primitive

fortran, move_memory = Intrinsic("fortran"), Intrinsic("move_memory")
UPPER, PLAIN, TRANSPOSED = map(ord, "UNT")  # Fortran's upper triangle is our lower one
LARGEST_LOOPED_ORDER = 24  # of a matrix that compiled callers factorise without the kernel
LEAST_KERNEL_ORDER = 100  # from which Python callers use that kernel in place of LAPACK
LARGEST_LOOPED_PRODUCT = 4096  # multiplications, which cost about as much as a call of BLAS
MOST_LOOPED_ROWS = 6  # however long they are: BLAS pads so few, and takes 3 to 7 times as long


@primitive(np.dot)
def dot(x: Vector, y: Vector) -> float:
    """Return x'y."""
    total = 0.0
    for i in range(x.size):
        total += x[i] * y[i]
    return total


@primitive(np.linalg.norm)
def norm(x: Vector) -> float:
    """Return the Euclidean length of x."""
    return math.sqrt(dot(x, x))


@primitive(np.array_equal)
def equal(x: Vector, y: Vector) -> bool:
    """Tell whether two vectors hold the same numbers."""
    i = 0
    while i < x.size and x[i] == y[i]:
        i += 1
    return i == x.size


@primitive(lambda x: np.isfinite(x).all())
def finite(x: Vector) -> bool:
    """Tell whether every element is finite."""
    for i in range(x.size):  # noqa: SIM110  (Numba does not compile `all`)
        if not abs(x[i]) < math.inf:
            return False
    return True


@primitive(np.copyto)
def copy(out: Vector, x: Vector) -> None:
    """out = x"""
    move_memory(out, x)


@primitive(np.copyto)
def fill(out: Vector, a: float) -> None:
    """out = a"""
    for i in range(out.size):
        out[i] = a


@primitive(lambda x, lower, upper: np.clip(x, lower, upper, out=x))
def clip(x: Vector, lower: Vector, upper: Vector) -> None:
    """Move x to the nearest point of a box."""
    for i in range(x.size):
        if x[i] < lower[i]:
            x[i] = lower[i]
        elif x[i] > upper[i]:
            x[i] = upper[i]


@primitive(lambda out, a, x: np.multiply(a, x, out=out))
def scale(out: Vector, a: float, x: Vector) -> None:
    """out = a x"""
    for i in range(out.size):
        out[i] = a * x[i]


@primitive(lambda out, a, x: np.add(out, a * x, out=out))
def add_scaled(out: Vector, a: float, x: Vector) -> None:
    """out += a x"""
    for i in range(out.size):
        out[i] += a * x[i]


@primitive(lambda out, a, x, b, y: np.add(a * x, b * y, out=out))
def combine(out: Vector, a: float, x: Vector, b: float, y: Vector) -> None:
    """out = a x + b y, where out may be x or y"""
    for i in range(out.size):
        out[i] = a * x[i] + b * y[i]


@primitive(lambda out, a: np.multiply(a, np.eye(len(out)), out=out))
def set_identity(out: Matrix, a: float) -> None:
    """out = a I"""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = 0.0
        out[i, i] = a


@primitive(lambda out, matrix: np.copyto(out, matrix.T))
def transpose(out: Matrix, matrix: Matrix) -> None:
    """out = matrix'"""
    if matrix.shape != (out.shape[1], out.shape[0]):
        raise ValueError("a matrix has the wrong shape")
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = matrix[j, i]


@primitive(lambda out, a, matrix, x: np.multiply(a, matrix @ x, out=out))
def multiply(out: Vector, a: float, matrix: Matrix, x: Vector) -> None:
    """out = a matrix x"""
    rows, columns = matrix.shape
    if matrix.size > LARGEST_LOOPED_PRODUCT:
        fortran(
            "blas.dgemv", (TRANSPOSED, columns, rows, 1.0 * a, matrix, columns, x, 1, 0.0, out, 1)
        )
        return
    for i in range(rows):
        total = 0.0
        for j in range(columns):
            total += matrix[i, j] * x[j]
        out[i] = a * total


@primitive(lambda out, a, matrix, x: np.multiply(a, x @ matrix, out=out))
def multiply_transposed(out: Vector, a: float, matrix: Matrix, x: Vector) -> None:
    """out = a matrix' x"""
    rows, columns = matrix.shape
    fortran("blas.dgemv", (PLAIN, columns, rows, 1.0 * a, matrix, columns, x, 1, 0.0, out, 1))


@primitive(lambda out, a, x, y: np.add(out, a * np.outer(x, y), out=out))
def add_outer(out: Matrix, a: float, x: Vector, y: Vector) -> None:
    """out += a x y'"""
    for i in range(x.size):
        factor = a * x[i]
        for j in range(y.size):
            out[i, j] += factor * y[j]


@primitive(lambda out, matrix: np.matmul(matrix, matrix.T, out=out))
def row_products(out: Matrix, matrix: Matrix) -> None:
    """out = matrix matrix'"""
    rows, columns = matrix.shape
    if rows > MOST_LOOPED_ROWS and rows * matrix.size > LARGEST_LOOPED_PRODUCT:
        fortran(
            "blas.dsyrk", (UPPER, TRANSPOSED, rows, columns, 1.0, matrix, columns, 0.0, out, rows)
        )
    else:
        for i in range(rows):
            for j in range(i + 1):
                total = 0.0
                for k in range(columns):
                    total += matrix[i, k] * matrix[j, k]
                out[i, j] = total
    _mirror(out)


@primitive(lambda out, matrix: np.matmul(matrix.T, matrix, out=out))
def column_products(out: Matrix, matrix: Matrix) -> None:
    """out = matrix' matrix"""
    rows, columns = matrix.shape
    if columns * matrix.size > LARGEST_LOOPED_PRODUCT:
        fortran(
            "blas.dsyrk", (UPPER, PLAIN, columns, rows, 1.0, matrix, columns, 0.0, out, columns)
        )
        _mirror(out)
        return
    # Two columns by two give four sums that need not wait for each other.
    flat = matrix.flat
    for top in range(0, columns, 2):
        bottom = min(top + 1, columns - 1)
        for left in range(0, top + 1, 2):
            right = min(left + 1, columns - 1)
            top_left = top_right = bottom_left = bottom_right = 0.0
            row = 0
            while row < matrix.size:  # LLVM would turn a counted loop into gathers, which are slow
                top_left += flat[row + top] * flat[row + left]
                top_right += flat[row + top] * flat[row + right]
                bottom_left += flat[row + bottom] * flat[row + left]
                bottom_right += flat[row + bottom] * flat[row + right]
                row += columns
            out[top, left] = out[left, top] = top_left
            out[top, right] = out[right, top] = top_right
            out[bottom, left] = out[left, bottom] = bottom_left
            out[bottom, right] = out[right, bottom] = bottom_right


@primitive(lambda out: np.copyto(out, np.tril(out) + np.tril(out, -1).T))
def _mirror(out: Matrix) -> None:
    for i in range(out.shape[0]):
        for j in range(i):
            out[j, i] = out[i, j]


def _lapack() -> Any:
    from scipy.linalg import lapack

    return lapack


def _ran_kernel(routine: str, factor: Matrix, out: Vector | Matrix, *arguments: Any) -> bool:
    """Let Python callers use a kernel too, where it repays its compiling and can fill `out`."""
    is_fillable = out.dtype == np.float64 and out.flags.carray and len(out) == len(factor)
    shapes = {x.shape for x in (factor, *arguments) if np.ndim(x) == 2}
    is_large = len(factor) >= LEAST_KERNEL_ORDER and shapes == {(len(factor),) * 2}
    if not (is_large and is_fillable and jit_enabled()):
        return False
    with compiling:
        from era_lab.native.simd.cholesky import call
    call(routine, factor, *arguments)
    return True


def _python_cholesky(factor: Matrix, a: float, matrix: Matrix, shift: float) -> bool:
    if not _ran_kernel("factorise", factor, factor, a, matrix, shift):
        np.multiply(a, matrix, out=factor)
        factor.flat[:: len(factor) + 1] += shift
        if _lapack().dpotrf(factor.T, overwrite_a=True, clean=False)[1] != 0:
            return False
    return bool(np.isfinite(factor.diagonal()).all())


@primitive(_python_cholesky)
def cholesky(factor: Matrix, a: float, matrix: Matrix, shift: float) -> bool:
    """Put L in the lower triangle, with L L' = a matrix + shift I. Fail unless that is definite."""
    n = factor.shape[0]
    if n > LARGEST_LOOPED_ORDER:
        fortran("cholesky.factorise", (n, factor, 1.0 * a, matrix, 1.0 * shift))
        return bool(factor[n - 1, n - 1] < math.inf)
    for j in range(n):
        pivot = a * matrix[j, j] + shift
        for k in range(j):
            pivot -= factor[j, k] * factor[j, k]
        if not 0.0 < pivot < math.inf:
            return False
        factor[j, j] = math.sqrt(pivot)
        inverse = factor[j, j] * (1.0 / pivot)  # the root and the quotient overlap in time
        for i in range(j + 1, n):
            total = a * matrix[i, j]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            factor[i, j] = total * inverse
    return True


@primitive(lambda factor, x: np.copyto(x, _lapack().dpotrs(factor.T, x)[0]))
def cholesky_solve(factor: Matrix, x: Vector) -> None:
    """x = inverse(L L') x"""
    n = x.size
    for i in range(n):
        total = x[i]
        for k in range(i):
            total -= factor[i, k] * x[k]
        x[i] = total * (1.0 / factor[i, i])
    for back in range(n):
        i = n - 1 - back
        solved = x[i] * (1.0 / factor[i, i])
        x[i] = solved
        for k in range(i):
            x[k] -= factor[i, k] * solved


def _python_inverse_diagonal(out: Vector, factor: Matrix) -> None:
    if not _ran_kernel("inverse_diagonal", factor, out, out):
        out[:] = np.square(np.triu(_lapack().dtrtri(factor.T)[0])).sum(axis=1)


@primitive(_python_inverse_diagonal)
def inverse_diagonal(out: Vector, factor: Matrix) -> None:
    """out = the diagonal of inverse(L L')"""
    fortran("cholesky.inverse_diagonal", (out.size, factor, out))
