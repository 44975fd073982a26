"""Finds the few values that stand far apart from all the others, as a slip of the keyboard does.

The test is a gap, not a distance: the values in a heavy tail thin out gradually, and leave none.
"""

import numpy as np

from era_lab.core.arrays import Indices, Vector

# Each is a judgement of what users would call a slip. None was fitted to data.
LEAST_VALUES = 8  # among fewer, none can be told from the rest
MOST_SHARE = 0.05  # of the values: more are a population of their own
SHORT_COUNT = 3  # that even a short column may have,
SHORT_SHARE = 0.1  # if they are no more than this share
CELL_GAP = 2.5  # in `wild_cells`' measure: 4 times the reach of even values, 9 of normal ones
FEW_LEVELS = 10.0  # over the number of different values, widens that gap: few show no tail
QUARTILES = (0.25, 0.5, 0.75)


def standing_apart(sizes: Vector, gap: float, floor: float = 0.0) -> Indices:
    """Return the places of the few sizes that exceed all the rest, and `floor`, `gap` times over.

    Of several such gaps the lowest counts, so that a large slip does not hide a smaller one.
    """
    largest = np.argsort(-sizes, kind="stable")[: _most_wild(len(sizes)) + 1]
    falling = sizes[largest]
    gaps = np.flatnonzero(falling[:-1] > gap * np.maximum(falling[1:], floor))
    return np.sort(largest[: gaps[-1] + 1]) if len(gaps) else largest[:0]


@np.errstate(over="ignore")
def wild_cells(column: Vector) -> Indices:
    """Return the places of a column's wild values. Those that are not finite are passed over.

    Distances are measured as asinh((x - median) / interquartile range), which is a logarithm far
    out. So the longer a column's tail is, the wider the gap must be.
    """
    places = np.flatnonzero(np.isfinite(column))
    if len(places) < LEAST_VALUES:
        return places[:0]
    values, spared = column[places], _most_wild(len(places))
    levels = np.unique(np.sort(values)[spared:-spared])
    if len(levels) < 2:  # a rare mark among blanks or zeros
        return places[:0]
    lower, middle, upper = np.quantile(levels, QUARTILES)
    distances = np.arcsinh(abs(values - middle) / (upper - lower))
    return places[standing_apart(distances, CELL_GAP + FEW_LEVELS / len(levels))]


def _most_wild(count: int) -> int:
    if count < LEAST_VALUES:
        return 0
    return max(int(MOST_SHARE * count), min(int(SHORT_SHARE * count), SHORT_COUNT), 1)
