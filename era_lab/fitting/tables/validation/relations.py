"""Finds rows that are not independent: repeats, specimens measured often, and sequences.

A random split of such rows tests a model's memory, and says little of new data. Most tests here
read only *levels*: each row's rank among the different values of a column.
"""

import math
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Indices
from era_lab.data.notices import listed
from era_lab.errors import InputError
from era_lab.fitting.tables.examples import Examples, spellings
from era_lab.fitting.tables.validation.clusters import clusters_in, shuffled
from era_lab.fitting.tables.validation.doubtful import standardised
from era_lab.fitting.tables.validation.folds import Grouping
from era_lab.fitting.tables.validation.sequences import blocks, guessed_blocks, order_of
from era_lab.models.encoding import codes

# `tests/fitting/test_relations.py` holds the tables that these must tell apart.
LEAST_GROUPS = 12  # with fewer different rows, repeats are the nature of the data
LEAST_TESTED = 4  # groups, in all or of each class, for a test of whole ones to mean anything
FINE_LEVELS = 24  # from which an input counts as measured, and not as set or counted
GRID_FILL = 20.0  # with fewer combinations of levels than this for each row, the rows are a grid
LOOSENESS = 1.3  # an input belongs to a specimen if it splits the groups into under so many times
RARER = 0.5  # times the combinations that chance would give: the inputs repeat together
IDENTIFIER = re.compile(r"(?i)specimen|sample|subject|patient|batch|(\b|_)(lot|id)\b")

# These two bound the time.
MOST_COLUMNS = 60
MOST_KEYS = 3  # inputs that are tried as the mark of a specimen


class Relations(NamedTuple):
    grouping: Grouping  # the most cautious that the table suggests
    may_drift: bool = False  # whether a model's misses might yet show the rows to be a sequence


def relations(examples: Examples, *, is_guessing: bool = True) -> Relations:
    """Follow the user's groups or times, and otherwise what the inputs show."""
    if examples.groups is not None:
        if examples.groups.max() < 1:
            raise InputError("All the rows are in one group, so none can be kept for a test.")
        return Relations(Grouping(examples.groups, "whole groups"))
    if examples.times is not None:
        return Relations(blocks(examples.times))
    if not is_guessing:
        return Relations(Grouping(np.arange(len(examples.table)), "random rows"))
    return _guessed(examples)


def _guessed(examples: Examples) -> Relations:
    """Take the first relation that shows, from the surest to the least sure."""
    levels = _input_levels(examples)
    equal, rows = _combinations(levels), np.arange(len(levels))
    levels, names = _some_distinct(levels, examples.inputs)
    different = int(equal.max()) + 1
    # With fewer groups than this, the groups are the classes.
    least = LEAST_TESTED * (len(examples.classes.labels) if examples.classes else 1)

    specimens = _specimens(levels, names, examples)
    if specimens is not None and not least <= specimens.count(rows) < different:
        specimens = None

    clusters = _clusters(levels, names, examples)
    if clusters is not None and least <= clusters.max() + 1 < different:
        found = Grouping(clusters, "whole clusters of rows with nearly equal inputs", is_guess=True)
        if specimens is not None and _cut_through(clusters, specimens):
            found, clusters = specimens, specimens.numbers
        # Where settings vary within a cluster, it is less a repeat than a specimen.
        settings = levels[:, levels.max(axis=0) + 1 < FINE_LEVELS]
        varies = _combinations(np.c_[clusters, settings]).max() > LOOSENESS * clusters.max()
        return Relations(replace(found, is_doubtful=found.is_doubtful or bool(varies)))

    order, are_mostly_different = order_of(levels, names, examples), 2 * different > len(rows)
    if order.is_sequence and are_mostly_different:
        return Relations(guessed_blocks(len(rows), is_doubtful=False))

    if specimens is not None:
        return Relations(specimens)

    if order.may_be_sequence and are_mostly_different:
        return Relations(guessed_blocks(len(rows), is_doubtful=True))

    grouping = Grouping(rows, "random rows")
    if least <= different < len(rows) and _are_repeats(levels, different):
        grouping = Grouping(equal, "random rows, with equal inputs kept together")
    return Relations(grouping, may_drift=not order.is_sorted)


def _cut_through(clusters: Indices, specimens: Grouping) -> bool:
    """An input that varies within each specimen can scatter its rows over several clusters."""
    pieces = _combinations(np.c_[specimens.numbers, clusters])
    return bool(pieces.max() > LOOSENESS * specimens.numbers.max())


def _input_levels(examples: Examples) -> Indices:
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
        rising = levels[:, place]
        falling = rising.max() - rising
        firsts.setdefault(min(rising.tobytes(), falling.tobytes()), place)
    return levels[:, list(firsts.values())], [names[place] for place in firsts.values()]


def _combinations(levels: Indices) -> Indices:
    """Number the different rows, from 0."""
    numbers = np.zeros(len(levels), np.int64)
    for column in levels.T:
        numbers = np.unique(numbers * len(numbers) + column, return_inverse=True)[1]
        if numbers.max() + 1 == len(numbers):
            break
    return numbers


def _are_repeats(levels: Indices, different: int) -> bool:
    """A few specimens differ in every input, where a few settings of a design share levels."""
    is_varied = levels.max(axis=0) >= max(different / 2, LEAST_TESTED - 1)
    return different >= LEAST_GROUPS or int(is_varied.sum()) > 1


def _specimens(levels: Indices, names: list[str], examples: Examples) -> Grouping | None:
    """Find inputs that repeat together far more than chance would have it, as a mix's do."""
    counts, most = levels.max(axis=0) + 1, len(levels) // 2
    finest_first = np.argsort(-counts, kind="stable")
    keys = [column for column in finest_first if LEAST_GROUPS <= counts[column] <= most]
    for key in keys[:MOST_KEYS]:
        shared, numbers = [key], levels[:, key]
        for column in finest_first[finest_first != key]:
            finer = _combinations(np.column_stack([numbers, levels[:, column]]))
            if finer.max() < min(LOOSENESS * numbers.max(), most):
                shared, numbers = [*shared, column], finer
        is_named = names[key] in examples.categorical and IDENTIFIER.search(names[key])
        by_chance = _combinations(shuffled(levels[:, shared])).max()
        # Categories may just be nested, as postcodes are in towns, or have numbers for codes.
        measured = [c for c in shared if names[c] not in examples.categorical and counts[c] > 2]
        is_rare = len(measured) > 1 and numbers.max() < RARER * by_chance
        if len(shared) < len(names) and (is_named or is_rare):
            marks = [names[column] for column in sorted(shared)]
            words = f"whole groups of rows that share the {listed('input', marks)}"
            return Grouping(numbers, words, is_guess=True, is_doubtful=True, keys=tuple(marks))
    return None


def _clusters(levels: Indices, names: list[str], examples: Examples) -> Indices | None:
    """Only measured inputs count, since categories, counts and grids cluster by nature."""
    counts = levels.max(axis=0) + 1
    measured = [
        examples.others[name].numbers
        for name, count in zip(names, counts, strict=True)
        if name not in examples.categorical and count >= FINE_LEVELS
    ]
    is_grid = np.log(counts).sum() < np.log(GRID_FILL * len(levels))
    if len(measured) < 2 or is_grid:
        return None
    return clusters_in(standardised(np.column_stack(measured)))
