"""From a table to the records of a dynamic system."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from era_lab.core.arrays import Indices, Matrix
from era_lab.data.columns import Column
from era_lab.data.decimals import settle_decimals
from era_lab.data.kinds import holds_labels, identifies
from era_lab.data.missing import mark_missing
from era_lab.data.notices import Loss, listed
from era_lab.data.sources import ReadOptions, as_table
from era_lab.data.tables import Table, distinct_names
from era_lab.data.timelines import ABSENT, Timeline, by_record, is_time, read_timeline
from era_lab.errors import InputError
from era_lab.fitting.dynamics.options import DynamicsOptions
from era_lab.fitting.encoding import Number, root_mean_square
from era_lab.network.recurrent.records import Records

LEAST_SAMPLES, LEAST_STRETCH = 50, 8
MOST_INPUTS, MOST_OUTPUTS = 30, 10


@dataclass(frozen=True, eq=False)
class Problem:
    table: Table
    inputs: list[Number]
    targets: list[Number]
    records: Records  # scaled
    group: str | None
    timeline: Timeline
    notices: list[str]

    @property
    def row_numbers(self) -> Indices:
        """Each sample's row, as an editor shows it. An absent sample has 0."""
        return np.where(self.timeline.rows == ABSENT, 0, self.table.rows[self.timeline.rows])


def pose(u: Any, y: Any, options: DynamicsOptions) -> Problem:
    table, outputs, group, time = _gathered(u, y, options)
    chosen = table.select(options.inputs)
    special = [*outputs, *filter(None, [group]), *time]
    if clash := [name for name in special if special.count(name) > 1 or name in chosen]:
        raise InputError(
            f"The column '{clash[0]}' can be only one of input, output, group and time."
        )
    unwanted = {*table.select(options.ignore), *special}
    wanted = [name for name in table.names if name in (chosen or [name]) and name not in unwanted]
    table = settle_decimals(table, dict.fromkeys([*wanted, *outputs, *time]))
    table = mark_missing(table, {*wanted, *outputs}, options.missing)
    notices = list(table.notices)

    records_column = table.column(group) if group else None
    inputs, left_out = _inputs(table, wanted, bool(chosen), records_column, notices)
    signals = [table.column(name) for name in (*inputs, *outputs)]
    timeline = read_timeline(table, signals, time, records_column)
    notices += [
        Loss(f"Left out '{name}': {reason}.")
        for name, reason in left_out.items()
        if name not in timeline.time
    ]
    notices += timeline.notices
    if len(inputs) > MOST_INPUTS or len(outputs) > MOST_OUTPUTS:
        raise InputError(
            f"A dynamic model takes at most {MOST_INPUTS} inputs and {MOST_OUTPUTS} outputs, "
            f"not {len(inputs):,} and {len(outputs):,}."
        )
    _check_length(table, len(table))
    kept = table.take(timeline.rows[timeline.present])
    drivers, targets = ([_number(kept, n, notices) for n in names] for names in (inputs, outputs))
    scaled_u, scaled_y = (timeline.samples(_scaled(table, parts)) for parts in (drivers, targets))
    records = Records.of(scaled_u, scaled_y, timeline.begins)
    usable = records.with_history(LEAST_STRETCH - 1)
    _check_length(
        table,
        len(usable)
        and int(np.isfinite(records.measured[usable]).sum(axis=0).min()) + LEAST_STRETCH - 1,
    )
    return Problem(table, drivers, targets, records, group, timeline, notices)


def _gathered(
    u: Any, y: Any, options: DynamicsOptions
) -> tuple[Table, list[str], str | None, list[str]]:
    """Return all that was given as one table, and the names of the outputs, group and time."""
    if y is not None and options.target:
        raise InputError("Give y or target, not both.")
    if u is None and y is None:
        raise InputError("Give the outputs y, or a table that holds them.")
    keys = [
        k
        for k in (*options.target, *options.inputs, options.group, options.time)
        if isinstance(k, str)
    ]
    named = [name for key in keys for name in (key, *key.split(","))]
    table = (
        as_table(y, options, named, "y", "y")
        if u is None
        else as_table(u, options, named, "u", "u")
    )
    if not table.has_header and table.names == ["u1"]:
        table = replace(table, columns=(replace(table.columns[0], name="u"),))
    own = table.names

    def joined(data: Any, stem: str) -> list[str]:
        nonlocal table
        more = as_table(data, ReadOptions(decimal=options.decimal), source=stem, stem=stem)
        if len(more) != len(table):
            raise InputError(
                f"{table.source} has {len(table):,} rows, but {stem} has {len(more):,}."
            )
        names = distinct_names([*table.names, *more.names], stem)[len(table.names) :]
        added = (replace(c, name=name) for c, name in zip(more.columns, names, strict=True))
        table = replace(
            table, columns=(*table.columns, *added), notices=table.notices + more.notices
        )
        return names

    def column(key: Any, stem: str) -> str | None:
        if key is None or isinstance(key, str | int):
            return None if key is None else table.column(key).name
        if len(names := joined(key, stem)) > 1:
            raise InputError(f"The {stem} must be one column, not {len(names):,}.")
        return names[0]

    outputs = table.select(options.target) if u is None or y is None else joined(y, "y")
    group = column(options.group, "group")
    if options.time is None:
        time = []
    elif isinstance(options.time, str | int):
        time = table.select([str(options.time)])
    else:
        time = joined(options.time, "time")
    if not outputs:
        outputs = [name for name in own if name not in (group, *time)]
        if u is not None and len(outputs) > 1:
            outputs = outputs[-1:]
            table = replace(
                table, notices=(*table.notices, f"The output is the last column, '{outputs[0]}'.")
            )
    if not outputs:
        raise InputError(f"{table.source} has no column left to be the output.")
    return table, outputs, group, time


def _inputs(
    table: Table, wanted: list[str], is_told: bool, group: Column | None, notices: list[str]
) -> tuple[list[str], dict[str, str]]:
    """Return what can drive a system or was asked for, and why each other column is left out."""
    untimed = by_record(table, group)
    inputs, constant, left_out = [], [], {}
    for column in map(table.column, wanted):
        is_text, reason = holds_labels(table, column, notices), None
        if is_time(column.take(untimed.rows), untimed.begins):
            reason = "it counts time"
        elif is_text:
            reason = "it holds text. If it tells records apart, name it in the option 'group'"
        elif _is_constant(column):
            constant.append(column.name)
            reason = "it never changes"
        if (is_told and not is_text) or not (reason := reason or identifies(table, column, False)):
            inputs.append(column.name)
        elif is_told:
            raise InputError(f"Cannot take '{column.name}' as an input: {reason}.")
        else:
            left_out[column.name] = reason
    if constant and (is_told or not inputs):
        raise InputError(
            f"The input '{constant[0]}' is constant, so the record cannot show what it does. "
            "Log a run in which it varies, or leave it out."
        )
    return inputs, left_out


def _is_constant(column: Column) -> bool:
    return not np.fmin.reduce(column.numbers) < np.fmax.reduce(column.numbers)


def _number(table: Table, name: str, notices: list[str]) -> Number:
    column = table.column(name)
    if holds_labels(table, column, notices, is_target=True):
        raise InputError(
            f"The column '{name}' holds labels, but a dynamic model simulates numbers."
        )
    if _is_constant(column):
        raise InputError(f"The output '{name}' never changes, so there is nothing to learn.")
    if len(rows := table.rows[np.isnan(column.numbers)]):
        notices.append(Loss(f"'{name}' has no value in {listed('row', rows)}."))
    values = column.numbers[~np.isnan(column.numbers)]
    centre = math.fsum(values / len(values))
    return Number(
        name=name,
        decimal=column.decimal,
        missing=list(column.missing),
        centre=centre,
        scale=root_mean_square(values - centre),
        low=values.min(),
        high=values.max(),
    )


def _scaled(table: Table, parts: list[Number]) -> Matrix:
    columns = [(table.column(part.name).numbers - part.centre) / part.scale for part in parts]
    return np.array(columns).reshape(len(parts), len(table)).T


def _check_length(table: Table, samples: int) -> None:
    if samples < LEAST_SAMPLES:
        raise InputError(
            f"The record is too short: a dynamic model needs {LEAST_SAMPLES} samples, in unbroken "
            f"stretches of {LEAST_STRETCH} or more, and {table.source} has {samples}."
        )
