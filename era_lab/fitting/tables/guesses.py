"""The guesses about cells and targets: a line for each, with the option that turns it off."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from era_lab.data.notices import Caution, listed
from era_lab.fitting.tables.examples import Examples
from era_lab.fitting.tables.search.learning import Learner
from era_lab.fitting.tables.validation.scores import Judged
from era_lab.fitting.wild import wild_cells
from era_lab.models.report import Suspect

BEYOND = 0.5  # of the other targets' range: a target so far outside it bears out a wild input


def without_wild_inputs(examples: Examples) -> tuple[Examples, list[Suspect]]:
    """Put its column's median in each wild cell, which would otherwise set that input's scale.

    No network learns from such a row, but it is predicted from its own cells, and counted like any
    other. New rows may have such cells too, so the networks will be level beyond the input's range.
    """
    columns, suspects, wild_rows = {}, [], []
    for name in examples.inputs:
        column = examples.others[name]
        if name in examples.categorical or not len(rows := wild_cells(column.values)):
            continue
        if not len(rows := rows[~_has_extreme_target(examples, rows)]):
            continue
        median = float(np.nanmedian(column.numbers))
        columns[name] = column.with_number(rows, median)
        numbers, values = examples.table.rows[rows].tolist(), column.values[rows].tolist()
        suspects += [Suspect(n, name, v, median) for n, v in zip(numbers, values, strict=True)]
        wild_rows += rows.tolist()
    table = examples.table
    table = replace(table, columns=tuple(columns.get(one.name, one) for one in table.columns))
    rows = np.unique(np.array(wild_rows, np.int64))
    given = {name: examples.others[name] for name in columns}
    return replace(examples, table=table, wild_inputs=given, wild_rows=rows), suspects


def _has_extreme_target(examples: Examples, rows: np.ndarray) -> np.ndarray:
    """An elephant's weight is no slip, if its brain is as far beyond the other animals'."""
    is_extreme = np.zeros(len(rows), bool)
    for target in () if examples.classes else examples.targets:
        others = np.delete(target.numbers, rows)
        low, high = np.fmin.reduce(others), np.fmax.reduce(others)
        margin, own = BEYOND * (high - low), target.numbers[rows]
        is_extreme |= (own < low - margin) | (own > high + margin)
    return is_extreme


def slips_of(learner: Learner, predictions: Judged) -> list[Suspect]:
    """`predictions` are for the learner's suspects."""
    examples = learner.prepared.examples
    slips = predictions.without(examples.wild_rows)
    if not len(slips.rows):
        return []
    columns = examples.table.rows[slips.rows], slips.actual, slips.predicted
    return [
        Suspect(int(row), examples.targets[0].name, float(value), float(expected))
        for row, value, expected in zip(*columns, strict=True)
    ]


def suspect_notices(suspects: list[Suspect]) -> Iterator[str]:
    for name in dict.fromkeys(one.target for one in suspects):
        own = [one for one in suspects if one.target == name]
        yield Caution(
            f"Took '{name}' in {listed('row', [one.row for one in own])} for "
            f"{'a slip' if len(own) == 1 else 'slips'}, far from what the other rows suggest: left "
            f"out of training, but counted in the figures. Otherwise set slips to keep."
        )


def logarithm_notices(learners: list[Learner]) -> Iterator[str]:
    guessed = [one for one in learners if one.prepared.is_log and one.options.log is None]
    if names := ", ".join(f"'{one.prepared.targets[0].name}'" for one in guessed):
        yield (
            f"Fitted the logarithm of {names}, since the errors grow with the size; "
            "otherwise set log to false."
        )
