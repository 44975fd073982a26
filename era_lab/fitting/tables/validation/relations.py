"""Finds rows that are not independent: repeats, specimens measured often, and sequences.

A random split of such rows tests a model's memory, and says little of new data.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Indices, Matrix
from era_lab.data.notices import listed
from era_lab.errors import InputError
from era_lab.fitting.tables.examples import Examples, spellings
from era_lab.fitting.tables.validation.folds import Grouping
from era_lab.fitting.tables.validation.sequences import blocks, order_of
from era_lab.models.encoding import codes

LEAST_GROUPS = 12  # with fewer different rows, repeats are the nature of the data
LEAST_TESTED = 4  # groups, in all or of each class, for a test of whole ones to mean anything
MOST_COLUMNS, MOST_DIMENSIONS, NEIGHBOURS, MOST_CLUSTERED = 60, 6, 10, 100_000
CLEAR = 2.5  # times the width of a cluster, that lies between it and the next
IDENTIFIER = re.compile(r"(?i)specimen|sample|subject|patient|batch|(\b|_)(lot|id)\b")


class Relations(NamedTuple):
    certain: Grouping  # which the folds and the test respect
    possible: Grouping | None = None  # where the data cannot tell; it gets a figure of its own
    may_drift: bool = False  # if neither the user nor a sort explains the rows' order


def relations(examples: Examples) -> Relations:
    """Follow the user's groups or times, and otherwise what the inputs show."""
    if examples.groups is not None:
        if examples.groups.max() < 1:
            raise InputError("All the rows are in one group, so none can be kept for a test.")
        return Relations(Grouping(examples.groups, "whole groups"))
    if examples.times is not None:
        return Relations(blocks(examples.times))
    levels = _input_levels(examples)
    equal, rows = _joint(levels), np.arange(len(levels))
    levels, names = _some_distinct(levels, examples.inputs)
    order, different = order_of(levels, names, examples), equal.max() + 1
    # With fewer groups than this, the groups are the classes.
    least = LEAST_TESTED * (len(examples.classes.labels) if examples.classes else 1)
    clusters = _clusters(levels, examples, names)
    if clusters is not None and least <= clusters.max() + 1 < different:
        return Relations(Grouping(clusters, "whole clusters of rows with nearly equal inputs"))
    if order.is_sequence and 2 * different > len(rows):
        return Relations(blocks(rows))
    certain, possible = Grouping(rows, "random rows"), _specimens(levels, names, examples, equal)
    # A few specimens differ in every input, where a few settings of a design share their levels.
    are_specimens = np.sum(levels.max(axis=0) >= max(different / 2, 3)) > 1
    if least <= different < len(rows) and (different >= LEAST_GROUPS or are_specimens):
        certain = Grouping(equal, "random rows, with equal inputs kept together")
    if possible is not None and possible.count(rows) < least:
        possible = None
    if possible is None and order.may_be_sequence and 2 * different > len(rows):
        possible = blocks(rows)
    return Relations(certain, possible, may_drift=not order.is_sorted)


def _input_levels(examples: Examples) -> Indices:
    """Return each row's rank among the different values of each input."""
    levels = []
    for name in examples.inputs:
        column = examples.others[name]
        is_text = name in examples.categorical
        values = codes(column, list(spellings(column.labels))) if is_text else column.values
        levels.append(np.unique(values, return_inverse=True)[1])
    return np.column_stack(levels)


def _some_distinct(levels: Indices, names: list[str]) -> tuple[Indices, list[str]]:
    """Sample the inputs, without any that only restates another, as its logarithm does."""
    firsts: dict[bytes, int] = {}
    for place in range(0, len(names), math.ceil(len(names) / MOST_COLUMNS)):
        ranks = levels[:, place]
        firsts.setdefault(min(ranks.tobytes(), (ranks.max() - ranks).tobytes()), place)
    return levels[:, list(firsts.values())], [names[place] for place in firsts.values()]


def _joint(levels: Indices) -> Indices:
    """Number the different rows."""
    numbers = np.zeros(len(levels), np.int64)
    for column in levels.T:
        numbers = np.unique(numbers * len(numbers) + column, return_inverse=True)[1]
        if numbers.max() + 1 == len(numbers):
            break
    return numbers


def _shuffled(levels: np.ndarray) -> np.ndarray:
    """Return what the table would be if its columns had nothing to do with each other."""
    return np.random.default_rng(0).permuted(levels, axis=0)


def _specimens(
    levels: Indices, names: list[str], examples: Examples, equal: Indices
) -> Grouping | None:
    """Find inputs that repeat together far more than chance would have it, as a mix's do."""
    counts, most = levels.max(axis=0) + 1, len(levels) // 2
    seeds = [c for c in np.argsort(-counts, kind="stable") if LEAST_GROUPS <= counts[c] <= most]
    for seed in seeds[:3]:
        chosen, numbers = [seed], levels[:, seed]
        for column in np.argsort(-counts, kind="stable"):
            both = _joint(np.column_stack([numbers, levels[:, column]]))
            if column != seed and both.max() < min(1.3 * numbers.max(), most):
                chosen, numbers = [*chosen, column], both
        is_named = names[seed] in examples.categorical and IDENTIFIER.search(names[seed])
        is_rare = numbers.max() < 0.5 * _joint(_shuffled(levels[:, chosen])).max()
        if (is_named or is_rare) and numbers.max() < equal.max():
            shared = listed("input", [names[column] for column in sorted(chosen)])
            return Grouping(numbers, f"whole groups of rows that share the {shared}")
    return None


def _clusters(levels: Indices, examples: Examples, names: list[str]) -> Indices | None:
    """Find tight clusters of rows that lie far apart, as repeated measurements do."""
    amounts = [
        examples.others[name].numbers
        for name, highest in zip(names, levels.max(axis=0), strict=True)
        if name not in examples.categorical and highest > 1  # indicators cluster as categories do
    ]
    if len(amounts) < 2 or not 2 * LEAST_GROUPS <= len(levels) <= MOST_CLUSTERED:
        return None
    if np.log(levels.max(axis=0) + 1.0).sum() < np.log(20.0 * len(levels)):
        return None  # a grid, or part of one
    x = np.column_stack(amounts)
    x = np.nan_to_num(x / (np.nanmax(abs(x), axis=0, initial=0.0) + 1e-300))
    x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)
    clusters = _plateau(x)
    return None if clusters is None or _plateau(_shuffled(x)) is not None else clusters


def _plateau(x: Matrix) -> Indices | None:
    """Join near rows, for as long a reach as leaves the clusters clear of each other."""
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

    points, back = np.unique(x, axis=0, return_inverse=True)
    if x.shape[1] > MOST_DIMENSIONS:
        points = points @ np.random.default_rng(0).normal(size=(x.shape[1], MOST_DIMENSIONS))
    count = len(points)
    if count < 2 * LEAST_GROUPS:
        return None
    slack = 2.0 * count / MOST_CLUSTERED  # exact neighbours would take seconds in a long table
    lengths, others = KDTree(points).query(points, NEIGHBOURS + 1, eps=slack)
    links = np.repeat(np.arange(count), NEIGHBOURS + 1), others.ravel()
    tree = csgraph.minimum_spanning_tree(
        coo_array((lengths.ravel(), links), (count, count))
    ).tocoo()
    reaches = np.sort(tree.data)
    left = count - 1 - np.arange(len(reaches))  # the clusters at each reach
    kept = (count - np.searchsorted(reaches, CLEAR * reaches)) / left
    kept[(left < LEAST_GROUPS) | (left > count / 2)] = 0.0
    for place in np.flatnonzero(kept >= max(kept.max(initial=0.0) - 0.05, 0.75))[:1]:
        is_near = tree.data <= np.sqrt(CLEAR) * reaches[place]
        near = coo_array((tree.data[is_near], (tree.row[is_near], tree.col[is_near])), tree.shape)
        numbers = csgraph.connected_components(near, directed=False)[1][back.ravel()]
        if np.bincount(numbers).max() <= len(x) / 5:
            return np.asarray(numbers, np.int64)
    return None


def doubtful_inputs(examples: Examples) -> Iterator[str]:
    """Point out an input that looks like a run order, or like a copy of a target."""
    numeric = [name for name in examples.inputs if name not in examples.categorical]
    if len(examples.inputs) < 2 or len(examples.table) < 2 * LEAST_GROUPS or not numeric:
        return
    x = np.column_stack([examples.others[name].numbers for name in numeric])
    is_count = (np.diff(np.sort(x, axis=0), axis=0) == 1).all(axis=0)
    for place in np.flatnonzero(is_count)[:3]:
        yield (
            f"The input '{numeric[place]}' looks like a run order: it counts the rows. "
            "If new rows will not go on from it, leave it out with the option 'ignore'."
        )
    x = np.nan_to_num(x / (np.nanmax(abs(x), axis=0, initial=0.0) + 1e-300))
    x -= x.mean(axis=0)
    for target in examples.targets:
        y = codes(target, examples.classes.labels) if examples.classes else target.numbers
        y = y / (abs(y).max() + 1e-300)
        y = y - y.mean()
        likeness = abs(y @ x) / (np.linalg.norm(x, axis=0) * np.linalg.norm(y) + 1e-300)
        for place in np.flatnonzero(likeness > 0.998)[:3]:
            yield (
                f"The input '{numeric[place]}' looks like a copy of '{target.name}'. "
                "If it will not be known beforehand, leave it out with the option 'ignore'."
            )
