"""Moves numbers that were learnt from a table onto grids, so that a model file reveals no cell.

A quantile is some row's value, and so is the mean of equal values. Two means that differ by a row
give that row. Rounding to a grid cannot be undone, whereas a shift or a midpoint could be. Each
grid is fine beside the distance that matters to the number's use, and its pitch is a power of two,
which tells little of that distance.
"""

import numpy as np
from numpy.typing import ArrayLike

from era_lab.core.arrays import Vector

LEAST_STEPS = 3  # of a grid within the distance that matters; there are fewer than twice as many
OFFSET = 1 / 3  # of a step: symmetric columns have their levels on whole and half steps
SAME = 1e-12  # in a feature's deviations: nearer values differ only by rounding errors


def coarse(values: ArrayLike, distance: ArrayLike) -> np.ndarray:
    """Move each value by at most a sixth of the distance."""
    pitch = _pitch(distance)
    return np.asarray((np.round(values / pitch - OFFSET) + OFFSET) * pitch)


def coarse_scale(scale: float, share: float = 0.5) -> float:
    """Move a positive number by at most about a sixth of this share of itself."""
    return float(np.exp(coarse(np.log(scale), share)))


def widened(low: float, high: float, distance: float) -> tuple[float, float]:
    """Move two ends apart, each by at most a third of the distance."""
    pitch = _pitch(distance)
    return float(np.floor(low / pitch) * pitch), float(np.ceil(high / pitch) * pitch)


def narrowed(low: float, high: float) -> tuple[float, float]:
    """Move two ends together, each by at most a third of the way."""
    pitch = _pitch(high - low)
    return float((np.floor(low / pitch) + 1) * pitch), float((np.ceil(high / pitch) - 1) * pitch)


def coarse_knots(values: Vector) -> list[float]:
    """Return rising knots, each near one of the sorted values, which together span them all."""
    values = values[np.diff(values, prepend=-np.inf) > SAME]
    if len(values) < 2:
        return []
    gaps = np.diff(values)
    first = widened(values[0], values[1], gaps[0])[0]
    last = widened(values[-2], values[-1], gaps[-1])[1]
    return [first, *coarse(values[1:-1], np.minimum(gaps[:-1], gaps[1:])).tolist(), last]


def _pitch(distance: ArrayLike) -> np.ndarray:
    return np.asarray(2.0 ** np.floor(np.log2(np.divide(distance, LEAST_STEPS))))
