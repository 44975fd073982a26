"""Tells a record in time from a sorted table, a sweep, a grid or stacked batches."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.errors import InputError
from era_lab.fitting.tables.examples import Examples
from era_lab.fitting.tables.validation.folds import Grouping

BLOCKS = 20
LEAST_ROWS = 40
SMOOTH, FOLLOWS, LINGERING = 0.85, 0.95, 0.4  # correlations: with the row before, with a sort key
OFTEN = 0.1  # of the rows
CLOCK = re.compile(r"(?i)^t$|time|date|(\b|_)(sec|second|minute|hour|day)s?\b")


class Order(NamedTuple):
    is_sequence: bool = False
    may_be_sequence: bool = False
    is_sorted: bool = False


def blocks(times: Vector | Indices) -> Grouping:
    """Cut a sequence into equal stretches. Rows of one time stay together."""
    before = np.searchsorted(np.sort(times), times)
    numbers = np.unique(BLOCKS * before // len(times), return_inverse=True)[1]
    if numbers.max() < 1:
        raise InputError("All the rows have one time, so none can be kept for a test.")
    return Grouping(numbers, "blocks of consecutive rows", is_sequence=True)


def order_of(levels: Indices, names: list[str], examples: Examples) -> Order:
    """Judge the rows' order by the inputs' ranks.

    One input that moves smoothly is a sweep, and covers its range. Two that move apart leave a
    thin trail, from which a model can tell the time, and so remember the target.
    """
    if len(levels) < LEAST_ROWS:
        return Order()
    targets = [
        np.unique(target.labels if examples.classes else target.values, return_inverse=True)[1]
        for target in examples.targets
    ]
    columns, inputs = np.column_stack([levels, *targets]), len(names)
    keys = list(_sort_keys(columns))
    steps = np.sign(np.diff(levels, axis=0))
    is_smooth = (_smoothness(levels) > SMOOTH) & _keeps_moving(levels)
    is_smooth &= ((steps != 0).mean(axis=0) > OFTEN) & np.isin(range(inputs), keys, invert=True)
    with np.errstate(all="ignore"):
        likeness = abs(np.corrcoef(columns.T)[:inputs, keys]).max(axis=1, initial=0.0)
    is_wandering = is_smooth & (likeness < FOLLOWS)
    # A sensor keeps turning back, where a column that was worked out from the key does not.
    is_ragged = (steps[1:] * steps[:-1] < 0).mean(axis=0) > OFTEN
    is_named = inputs > 1 and any(CLOCK.search(names[key]) for key in keys if key < inputs)
    trails = int(is_wandering.sum())
    if len(keys) > 1 or max(keys, default=0) >= inputs:  # whatever depends on these is smooth
        is_drifting = (is_wandering & is_ragged).sum() > 1 and examples.classes is None
        return Order(False, bool(is_named or is_drifting), True)
    if not keys or levels[:, keys].max() < OFTEN * len(levels):
        return Order(trails > 1, is_named, bool(keys))
    is_measured = is_ragged | is_named
    return Order(
        trails > 1 or bool((is_wandering & is_measured).any()),
        bool(is_named or (is_smooth & is_measured).any()),
        True,
    )


def lingers(misses: Matrix) -> bool:
    """Tell whether a model's misses carry over from row to row."""
    ranks = misses.argsort(axis=0).argsort(axis=0)
    return len(misses) >= LEAST_ROWS and bool(_smoothness(ranks).max() >= LINGERING)


def _sort_keys(columns: Indices) -> Iterator[int]:
    """Yield the finest column that sorts the rows, then the one that breaks its ties, and so on."""
    steps = np.diff(columns, axis=0)
    # Categories have no order, so it is enough that each fills one stretch of rows.
    is_gathered = (steps != 0).sum(axis=0) == columns.max(axis=0)
    steps = np.where(is_gathered & (columns.max(axis=0) < len(columns) / 4), steps != 0, steps)
    while len(steps) >= 3:
        is_sorted = ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & steps.any(axis=0)
        if not is_sorted.any():
            return
        yield (key := int(np.argmax(is_sorted * columns.max(axis=0))))
        steps = steps[steps[:, key] == 0]


def _keeps_moving(columns: Indices) -> np.ndarray:
    """Tell a drift from a few jumps, as between batches that were stacked in one table."""

    def usual_change(lag: int) -> Vector:
        changes = np.sort(abs(columns[lag:] - columns[:-lag]), axis=0)
        return np.asarray(changes[: max(3 * len(changes) // 4, 1)].mean(axis=0))

    far = [usual_change(min(max(len(columns) // parts, 4), len(columns) - 1)) for parts in (20, 31)]
    return np.asarray(np.maximum(*far) > 2.0 * usual_change(1))


def _smoothness(columns: np.ndarray) -> Vector:
    """Return each column's correlation with the row before, by von Neumann's ratio."""
    jumps = np.square(np.diff(columns.astype(np.float64), axis=0)).mean(axis=0)
    return np.asarray(1.0 - jumps / (2.0 * columns.var(axis=0) + 1e-300) - (jumps == 0))
