"""The singular value decomposition of a Jacobian whose columns are scaled to unit length."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from era_lab.core.arrays import Matrix, Vector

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

    def root(self, first: int, last: int) -> Matrix:
        """Return W, for which W'W is the inverse of J'J within those axes."""
        return self.axes[first:last] / self.lengths / self.values[first:last, None]


def decompose(rows: Matrix, *, in_full: bool = True) -> Decomposition:
    """`rows` is J', and must be finite. Unless `in_full`, there are no more axes than residuals."""
    size, count = rows.shape
    products = rows.dot(rows.T) if count >= size else None
    lengths = np.sqrt((rows**2).sum(axis=1) if products is None else products.diagonal())
    lengths[lengths == 0.0] = 1.0
    if products is not None and size:
        squares, axes, _ = lapack.dsyevd(products / lengths / lengths[:, None])
        if squares[0] > WELL_CONDITIONED**2:
            return Decomposition(lengths, np.sqrt(squares[::-1]), axes.T[::-1])
    triangle = np.linalg.qr(rows.T / lengths, mode="r")
    _, values, axes = np.linalg.svd(triangle, full_matrices=in_full)
    return Decomposition(lengths, np.append(values, np.zeros(len(axes) - values.size)), axes)
