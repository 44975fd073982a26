"""Tells a record in time from a sorted table, a sweep, a grid or stacked batches.

One input that moves smoothly is a sweep, and covers its range. Two that move apart leave a thin
trail, from which a model can tell the time, and so remember the target. Columns are read as
levels: each row's rank among their different values.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.errors import InputError
from era_lab.fitting.tables.examples import Examples
from era_lab.fitting.tables.validation.folds import Grouping

BLOCKS = 20  # so that each of five folds has four, and can spare one on each side as a gap
LEAST_ROWS = 40  # two for each block

# `tests/fitting/test_relations.py` holds the tables that these must tell apart.
SMOOTH = 0.85  # an input's correlation with the row before
FOLLOWS = 0.95  # an input's correlation with a sort key, which then explains its smoothness
LINGERING = 0.4  # a miss's correlation with the one before
OFTEN = 0.1  # of the rows
MOST_KINDS = 0.25  # of the rows: a column with more values is no category
FAR_PARTS = (20, 31)  # of the table, between rows that are far apart. No one period hides from both
LEAST_FAR = 4  # rows
DRIFT = 2.0  # how many times more an input differs between far rows than between neighbours
USUAL_STEPS = 0.75  # of the changes, the smallest: the rest may be jumps between batches
CLOCK = re.compile(r"(?i)^t$|time|date|(\b|_)(sec|second|minute|hour|day)s?\b")


class Order(NamedTuple):
    is_sequence: bool = False
    may_be_sequence: bool = False  # if nothing else relates the rows
    is_sorted: bool = False


def blocks(times: Vector | Indices) -> Grouping:
    """Cut a sequence into equal stretches. Rows of one time stay together."""
    before = np.searchsorted(np.sort(times), times)
    numbers = np.unique(BLOCKS * before // len(times), return_inverse=True)[1]
    if numbers.max() < 1:
        raise InputError("All the rows have one time, so none can be kept for a test.")
    return Grouping(numbers, "blocks of consecutive rows", is_sequence=True)


def guessed_blocks(rows: int, *, is_doubtful: bool) -> Grouping:
    """Take the rows to be in the order of time."""
    return replace(blocks(np.arange(rows)), is_guess=True, is_doubtful=is_doubtful)


def order_of(levels: Indices, names: list[str], examples: Examples) -> Order:
    """Judge the rows' order by the levels of the inputs with these names."""
    if len(levels) < LEAST_ROWS:
        return Order()
    targets = [
        np.unique(target.labels if examples.classes else target.values, return_inverse=True)[1]
        for target in examples.targets
    ]
    columns = np.column_stack([levels, *targets])
    keys = list(_sort_keys(columns))
    input_keys = [key for key in keys if key < len(names)]
    has_clock = len(names) > 1 and any(CLOCK.search(names[key]) for key in input_keys)

    # What each input does from row to row.
    steps = np.sign(np.diff(levels, axis=0))
    is_smooth = (_smoothness(levels) > SMOOTH) & _keeps_moving(levels)
    is_smooth &= (steps != 0).mean(axis=0) > OFTEN
    is_smooth[input_keys] = False
    is_wandering = is_smooth & ~_follows(columns, keys)[: len(names)]
    # A sensor keeps turning back, where a column that was worked out from a key does not.
    is_ragged = (steps[1:] * steps[:-1] < 0).mean(axis=0) > OFTEN
    leaves_a_trail = int(is_wandering.sum()) > 1

    # Sorted by a target, or as a grid is: whatever depends on the keys is smooth too.
    if len(keys) > 1 or keys != input_keys:
        has_sensors = int((is_wandering & is_ragged).sum()) > 1 and examples.classes is None
        return Order(may_be_sequence=has_clock or has_sensors, is_sorted=True)

    # Not sorted, or only into a few batches.
    if not keys or levels[:, keys[0]].max() < OFTEN * len(levels):
        return Order(leaves_a_trail, may_be_sequence=has_clock, is_sorted=bool(keys))

    # Sorted by one fine input, which may be the time. One sensor beside it makes a trail.
    is_measured = is_ragged | has_clock
    return Order(
        is_sequence=leaves_a_trail or bool((is_wandering & is_measured).any()),
        may_be_sequence=has_clock or bool((is_smooth & is_measured).any()),
        is_sorted=True,
    )


def lingers(misses: Matrix) -> bool:
    """Tell whether a model's misses carry over from row to row."""
    ranks = misses.argsort(axis=0).argsort(axis=0)
    return len(misses) >= LEAST_ROWS and bool(_smoothness(ranks).max() >= LINGERING)


def _sort_keys(columns: Indices) -> Iterator[int]:
    """Yield the finest column that sorts the rows, then the one that breaks its ties, and so on."""
    steps, highest = np.diff(columns, axis=0), columns.max(axis=0)
    # Categories have no order, so it is enough that each fills one stretch of rows.
    is_gathered = np.count_nonzero(steps, axis=0) == highest
    steps = np.where(is_gathered & (highest < MOST_KINDS * len(columns)), abs(steps), steps)
    while len(steps) > 2:
        is_sorted = ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & steps.any(axis=0)
        if not is_sorted.any():
            return
        key = int(np.argmax(np.where(is_sorted, highest, 0)))
        yield key
        steps = steps[steps[:, key] == 0]


@np.errstate(all="ignore")
def _follows(columns: Indices, keys: list[int]) -> np.ndarray:
    """Tell which columns rise or fall with some key."""
    return np.asarray((abs(np.atleast_2d(np.corrcoef(columns.T))[:, keys]) >= FOLLOWS).any(axis=1))


def _keeps_moving(columns: Indices) -> np.ndarray:
    """Tell a drift from a few jumps, as between batches that were stacked in one table."""

    def usual_change(lag: int) -> Vector:
        changes = np.sort(abs(columns[lag:] - columns[:-lag]), axis=0)
        return np.asarray(changes[: int(USUAL_STEPS * len(changes))].mean(axis=0))

    far = [usual_change(max(len(columns) // parts, LEAST_FAR)) for parts in FAR_PARTS]
    return np.asarray(np.max(far, axis=0) > DRIFT * usual_change(1))


def _smoothness(columns: np.ndarray) -> Vector:
    """Return each column's correlation with the row before, by von Neumann's ratio."""
    jumps = np.square(np.diff(columns.astype(np.float64), axis=0)).mean(axis=0)
    return np.where(jumps > 0, 1.0 - jumps / (2.0 * columns.var(axis=0) + 1e-300), 0.0)
