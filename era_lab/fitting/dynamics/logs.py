"""From a posed table to the records of a dynamic system."""

import math
from dataclasses import dataclass, replace

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.data.columns import Column
from era_lab.data.decimals import settle_decimals
from era_lab.data.kinds import holds_labels, identifies
from era_lab.data.notices import Caution, listed
from era_lab.data.tables import Table, distinct_names
from era_lab.data.timelines import ABSENT, Timeline, by_record, date_parts, is_time, read_timeline
from era_lab.errors import InputError
from era_lab.fitting.dynamics.spikes import find_spikes
from era_lab.fitting.posing import Problem
from era_lab.models.dynamic.signals import scaled
from era_lab.models.encoding import Number, root_mean_square
from era_lab.network.recurrent.records import Records

LEAST_SAMPLES = 50  # with fewer, none can be spared to choose and test a model
LEAST_SERIES = 12  # with no input: three years of quarters
LEAST_STRETCH = 8  # samples in a row: a shorter stretch cannot be looked back on
# The search's time grows with the square of the signals.
MOST_INPUTS = 30
MOST_OUTPUTS = 10


@dataclass(frozen=True, eq=False)
class MeasuredLog:
    table: Table
    inputs: list[Number]
    targets: list[Number]
    records: Records  # scaled, and with gaps in place of the spikes
    logged: Records  # the same, but with the inputs as they were logged
    outputs: Matrix  # of each sample, as they were logged
    is_spike: np.ndarray  # for each of those
    group: str | None
    timeline: Timeline
    notices: list[str]

    @property
    def row_numbers(self) -> Indices:
        """Each sample's row, as an editor shows it. An absent sample has 0."""
        return np.where(self.timeline.rows == ABSENT, 0, self.table.rows[self.timeline.rows])


def log_of(problem: Problem, slips: str = "auto") -> MeasuredLog:
    table, outputs, roles = _joined(problem)
    time, group = roles.get("time", []), next(iter(roles.get("group", [])), None)
    offered = [_lone_input_name(problem.table, name) for name in problem.offered]
    special = [*outputs, *roles.get("group", []), *time]
    if clash := [name for name in special if special.count(name) > 1 or name in offered]:
        raise InputError(
            f"The column '{clash[0]}' can be only one of input, output, group and time."
        )
    table = settle_decimals(table, dict.fromkeys(time))
    notices = [*problem.notices, *table.notices]

    records_column = table.column(group) if group else None
    inputs, left_out = _inputs(table, offered, problem.is_chosen, records_column, notices)
    signals = [table.column(name) for name in (*inputs, *outputs)]
    timeline = read_timeline(table, signals, time, records_column, has_hours=not inputs)
    notices += [
        Caution(f"Left out '{name}': {reason}.")
        for name, reason in left_out.items()
        if name not in timeline.time
    ]
    notices += timeline.notices
    if len(inputs) > MOST_INPUTS or len(outputs) > MOST_OUTPUTS:
        raise InputError(
            f"A dynamic model takes at most {MOST_INPUTS} inputs and {MOST_OUTPUTS} outputs, "
            f"not {len(inputs):,} and {len(outputs):,}."
        )
    least = LEAST_SAMPLES if inputs else LEAST_SERIES
    _check_length(table, len(table), least)
    kept = table.take(timeline.rows[timeline.present])
    for name in (*inputs, *outputs):
        _check_signal(kept, name, notices)
    columns = [table.column(name) for name in (*outputs, *inputs)]
    values = timeline.samples(np.column_stack([column.numbers for column in columns]))
    y, u = np.hsplit(values, [len(outputs)])
    is_spike = np.zeros(values.shape, bool)
    if slips != "keep":
        is_spike = find_spikes(u, y, timeline.begins, races=slips == "auto")
    for column, marks in zip(columns, is_spike.T, strict=True):
        if marks.any():
            notices.append(_spike_notice(column.name, table.rows[timeline.rows[marks]]))
    screened = np.where(is_spike, np.nan, values)
    parts = list(map(_number, columns, screened.T))
    targets, drivers = parts[: len(outputs)], parts[len(outputs) :]
    scaled_y, scaled_u = np.hsplit(scaled(screened, parts), [len(outputs)])
    records = Records.of(scaled_u, scaled_y, timeline.begins)
    logged = records
    if is_spike[:, len(outputs) :].any():
        logged = Records.of(scaled(u, drivers), scaled_y, timeline.begins)
    usable, samples = records.with_history(LEAST_STRETCH - 1), 0
    if len(usable):
        samples = int(np.isfinite(records.measured[usable]).sum(axis=0).min()) + LEAST_STRETCH - 1
    _check_length(table, samples, least)
    spiked = is_spike[:, : len(outputs)]
    return MeasuredLog(
        table, drivers, targets, records, logged, y, spiked, group, timeline, notices
    )


def _joined(problem: Problem) -> tuple[Table, list[str], dict[str, list[str]]]:
    """Return all that was given as one table, and the names in it of the outputs and each role."""
    table = problem.table
    columns = [replace(c, name=_lone_input_name(table, c.name)) for c in table.columns]

    def join(more: Table, stem: str) -> list[str]:
        names = distinct_names([*(c.name for c in columns), *more.names], stem)[len(columns) :]
        columns.extend(replace(c, name=n) for c, n in zip(more.columns, names, strict=True))
        return names

    outputs = [_lone_input_name(table, name) for name in problem.own_targets]
    outputs = outputs or join(problem.targets, "y")
    roles = {
        role: own.names if role in problem.own_roles else join(own, role)
        for role, own in problem.roles.items()
    }
    return replace(table, columns=tuple(columns), notices=()), outputs, roles


def _lone_input_name(table: Table, name: str) -> str:
    return "u" if not table.has_header and table.names == ["u1"] else name


def _inputs(
    table: Table, wanted: list[str], is_told: bool, group: Column | None, notices: list[str]
) -> tuple[list[str], dict[str, str]]:
    """Return what can drive a system or was asked for, and why each other column is left out."""
    untimed = by_record(table, group)
    inputs, constant, left_out = [], [], {}
    parts = date_parts([table.column(name).take(untimed.rows) for name in wanted], untimed.begins)
    for column in map(table.column, wanted):
        is_text, reason = holds_labels(table, column, notices), None
        if column.name in parts or is_time(column.take(untimed.rows), untimed.begins):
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


def _check_signal(table: Table, name: str, notices: list[str]) -> None:
    column = table.column(name)
    if holds_labels(table, column, notices, is_target=True):
        raise InputError(
            f"The column '{name}' holds labels, but a dynamic model simulates numbers."
        )
    if _is_constant(column):
        raise InputError(f"The output '{name}' never changes, so there is nothing to learn.")
    if len(rows := table.rows[np.isnan(column.numbers)]):
        notices.append(Caution(f"'{name}' has no value in {listed('row', rows)}."))


def _spike_notice(name: str, rows: Indices) -> str:
    return Caution(
        f"Took '{name}' in {listed('row', np.sort(rows))} for "
        f"{'a spike' if len(rows) == 1 else 'spikes'}, far from the samples around: left out of "
        "training, but counted in the figures. Otherwise set slips to keep."
    )


def _number(column: Column, samples: Vector) -> Number:
    values = samples[~np.isnan(samples)]
    centre = math.fsum(values / len(values))
    return Number(
        name=column.name,
        decimal=column.decimal,
        missing=list(column.missing),
        centre=centre,
        scale=root_mean_square(values - centre),
        low=values.min(),
        high=values.max(),
    )


def _check_length(table: Table, samples: int, least: int) -> None:
    if samples < least:
        raise InputError(
            f"The record is too short: a dynamic model needs {least} samples, in unbroken "
            f"stretches of {LEAST_STRETCH} or more, and {table.source} has {samples}."
        )
