"""How well a Jacobian determines the parameters."""

from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.optimize.decomposition import Decomposition, decompose

INVOLVED = 1e-4  # a parameter's least part in a direction that the data do not see
COLLINEAR = 1e4  # the factor by which the other parameters must inflate a variance to be blamed
UNSEEN = 1e3  # a standard error of this many times a parameter's size says nothing


class CovarianceRoot(NamedTuple):
    """The covariance is `root` root', apart from the directions in which it is infinite."""

    root: Matrix
    unseen: Matrix  # those directions, as columns
    lengths: Vector  # of the Jacobian's columns; `unseen` is in units of their inverses
    is_infinite: np.ndarray

    @property
    def rank(self) -> int:
        return len(self.root.T)

    def covariance(self) -> Matrix:
        matrix: Matrix = self.root.dot(self.root.T)
        if self.unseen.size:
            matrix[self.is_infinite] = matrix[:, self.is_infinite] = np.inf
        return matrix

    def of(self, slopes: Matrix) -> Vector:
        """Return the standard error of each figure whose gradient is a row of `slopes`."""
        errors: Vector = np.linalg.norm(slopes @ self.root, axis=1)
        unit = slopes / self.lengths
        errors[
            np.linalg.norm(unit @ self.unseen, axis=1) > INVOLVED * np.linalg.norm(unit, axis=1)
        ] = np.inf
        return errors

    def are_undetermined(self, deviation: float, values: Vector, starts: Vector) -> np.ndarray:
        """Tell which parameters the data leave free. One that is merely near zero is not."""
        unit_errors = np.sqrt(np.vecdot(self.root, self.root))
        errors, sizes = deviation * unit_errors, abs(values)
        is_weak = errors > sizes
        if np.count_nonzero(is_weak):
            is_collinear = (unit_errors * self.lengths) ** 2 > COLLINEAR
            reach = np.maximum(sizes, np.where(starts == 0, np.inf, abs(starts)))
            is_weak &= is_collinear | (errors > UNSEEN * reach)
        return self.is_infinite | is_weak  # type: ignore[no-any-return]


def full_rank_spread(svd: Decomposition) -> CovarianceRoot:
    size = svd.lengths.size
    return CovarianceRoot(svd.root(size).T, np.empty((size, 0)), svd.lengths, np.zeros(size, bool))


def spread_of(jacobian: Matrix, is_free: np.ndarray, accuracy: float) -> CovarianceRoot:
    """Invert J'J by the SVD of J with unit columns, whose relative `accuracy` is given."""
    svd = decompose(jacobian.T[is_free])
    rank = svd.rank(accuracy)
    lengths, axes = np.ones(is_free.size), np.zeros((is_free.size, len(svd.axes)))
    lengths[is_free], axes[is_free] = svd.lengths, svd.axes.T
    root = axes[:, :rank] / svd.values[:rank] / lengths[:, None]
    unseen = axes[:, rank:]
    return CovarianceRoot(root, unseen, lengths, np.asarray((abs(unseen) > INVOLVED).any(axis=1)))
