"""The array types that methods exchange. All are C-contiguous."""

import math
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
"""A one-dimensional array of floats."""
Matrix: TypeAlias = NDArray[np.float64]
"""A two-dimensional array of floats."""
Indices: TypeAlias = NDArray[np.int64]
"""An array of whole numbers."""
Pair: TypeAlias = tuple[float, float]
ErrorAndVector: TypeAlias = tuple[float, Vector]

Array = TypeVar("Array", bound=np.ndarray)


def thinned(rows: Array, most: int) -> Array:
    """Return every row, or every second or third and so on, so that at most `most` are left."""
    return rows[:: max(math.ceil(len(rows) / most), 1)]  # type: ignore[return-value]


def spanned(starts: Indices, stops: Indices) -> Indices:
    """Join the ranges from each start to its stop."""
    counts = np.maximum(stops - starts, 0)
    before = counts.cumsum() - counts
    return np.asarray(np.arange(counts.sum()) + np.repeat(starts - before, counts))
