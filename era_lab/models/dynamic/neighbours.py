"""What its neighbours say a sample should be, by which a fit and a simulation both tell a spike."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from era_lab.core.arrays import Indices, Vector

WINDOW = 5  # samples, whose median outvotes a spike of one or two
LEAST_FOR_ENDS = 3  # samples: an end, and two that give a slope


def running_medians(signal: Vector, begins: Indices | None = None) -> Vector:
    """Return the median around each sample, within its record. Missing samples stay so."""
    known, medians = np.flatnonzero(~np.isnan(signal)), signal.copy()
    records = [known] if begins is None else np.split(known, np.searchsorted(known, begins[1:]))
    for rows in filter(len, records):
        medians[rows] = _medians(signal[rows])
    return medians


def _medians(x: Vector) -> Vector:
    """By Tukey's end-point rule, an end may go on from the slope beside it, as a start-up does."""
    windows = sliding_window_view(np.pad(x, WINDOW // 2, "reflect"), WINDOW)
    medians: Vector = np.median(windows, axis=1)
    if len(x) >= LEAST_FOR_ENDS:
        for end, near, far in ((0, 1, 2), (-1, -2, -3)):
            medians[end] = np.median([x[end], medians[near], 3 * medians[near] - 2 * medians[far]])
    return medians
