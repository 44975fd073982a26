"""The singular value decomposition of a Jacobian whose columns are scaled to unit length."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.linalg import LARGEST_LOOPED_PRODUCT, MOST_LOOPED_ROWS

WELL_CONDITIONED = 1e-3  # J'J gives singular values above this to ten digits, in far less time


class Decomposition(NamedTuple):
    lengths: Vector  # of the columns, or 1 for a column of zeros
    values: Vector  # largest first
    axes: Matrix  # one row for each value

    @property
    def is_well_conditioned(self) -> bool:
        return bool(self.values[-1] > WELL_CONDITIONED)

    def rank(self, accuracy: float) -> int:
        return int(np.count_nonzero(self.values > accuracy))

    def root(self, rank: int) -> Matrix:
        """Return W, for which W'W is the inverse of J'J within the first `rank` axes."""
        return self.axes[:rank] / self.lengths / self.values[:rank, None]


def _products(rows: Matrix) -> Matrix:
    """Return J'J. BLAS is slow on few long rows."""
    is_thin = len(rows) <= MOST_LOOPED_ROWS and rows.size > LARGEST_LOOPED_PRODUCT
    return np.asarray(np.vecdot(rows[:, None], rows) if is_thin else rows.dot(rows.T))


def decompose(rows: Matrix, *, in_full: bool = True) -> Decomposition:
    """`rows` is J', and must be finite. Unless `in_full`, there are no more axes than residuals."""
    size, count = rows.shape
    products = _products(rows) if count >= size else None
    lengths = np.sqrt((rows**2).sum(axis=1) if products is None else products.diagonal())
    lengths[lengths == 0.0] = 1.0
    if products is not None and size:
        squares, axes, _ = lapack.dsyevd(products / lengths / lengths[:, None])
        if squares[0] > WELL_CONDITIONED**2:
            return Decomposition(lengths, np.sqrt(squares[::-1]), axes.T[::-1])
    if not size:
        return Decomposition(lengths, np.empty(0), np.empty((0, 0)))
    # NumPy's own `qr` takes several times as long as all the rest, on a small fit.
    factors = lapack.dgeqrf(rows.T / lengths, overwrite_a=True)[0][:size]
    _, values, axes = np.linalg.svd(np.triu(factors), full_matrices=in_full)
    return Decomposition(lengths, np.append(values, np.zeros(len(axes) - values.size)), axes)
