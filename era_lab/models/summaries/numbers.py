"""Small numerical helpers for summaries."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from era_lab.core.arrays import Indices, Vector


def rounded(values: ArrayLike, digits: int = 5) -> Any:
    """Return floats, nested as the values are. Few digits keep a model file short."""
    shorten = np.vectorize(lambda value: float(f"{value:.{digits}g}"), otypes=[float])
    return shorten(values).tolist()


def some_rows(weights: Vector, most: int) -> Indices:
    """Return the places of up to `most` rows, in a shuffled order that is always the same."""
    return np.random.default_rng(0).permutation(np.flatnonzero(weights > 0))[:most]


def chi_squared(degrees: float, tail: float) -> float:
    """Return the value that a chi-squared variable exceeds with the probability `tail`."""
    from scipy.special import chdtri  # only a fit needs it, and it is slow to import

    return float(chdtri(degrees, tail))
