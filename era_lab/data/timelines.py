"""Reads a log's time once: which row is which sample, and which samples are absent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from era_lab.core.arrays import Indices, Matrix
from era_lab.data.calendars import Calendar, as_dates, usual_day
from era_lab.data.columns import Column
from era_lab.data.dates import holds_clock_times, holds_dates, holds_periods
from era_lab.data.notices import Caution, listed
from era_lab.data.spacing import JITTER, Spacing, counted, describe_fault, find_spacing
from era_lab.data.tables import Table
from era_lab.data.times import HOUR_NAME, time_column
from era_lab.errors import InputError

ABSENT = -1  # in place of the row of a sample that has none
MOST_UNEVEN = 0.1  # of a counter's steps
MOST_TURNS = 0.05  # of the steps: with more against the rest, a column gives the rows no order
YEAR = re.compile(r"\b(19|20)\d\d\b")
TIME_NAME = re.compile(
    r"(.*[ _])?(time|timestamp|date|year|quarter|month|week|day|period|(?-i:t))([ _(\[].*)?",
    re.IGNORECASE,
)
PART_NAMES = {
    "year": re.compile("year|yr|yyyy", re.IGNORECASE),
    "quarter": re.compile("quarter|qtr|q", re.IGNORECASE),
    "month": re.compile("month|mon|mo|mm", re.IGNORECASE),
    "week": re.compile("week|wk", re.IGNORECASE),
    "day": re.compile("day|dy|dd", re.IGNORECASE),
    "hour": HOUR_NAME,
}
DATE_PARTS = (  # the coarsest first
    ("year", "quarter"),
    ("year", "month"),
    ("year", "week"),
    ("year", "month", "day"),
    ("year", "month", "day", "hour"),
)


@dataclass(frozen=True, eq=False)
class Timeline:
    """The samples of each record in turn, the oldest first."""

    rows: Indices  # each sample's place in the table, or ABSENT
    begins: Indices  # the first sample of each record, and the first after each long pause
    time: tuple[str, ...] = ()  # the columns that gave the times
    calendar: Calendar | None = None
    instants: np.ndarray | None = None  # of each sample, by the local clock; NaN if it is absent
    notices: tuple[str, ...] = ()

    @property
    def present(self) -> Indices:
        """The samples that have a row."""
        return np.flatnonzero(self.rows != ABSENT)

    def samples(self, values: Matrix) -> Matrix:
        """Turn a row for each of the table's into one for each sample. An absent one is NaN."""
        return np.where(self.rows[:, None] == ABSENT, np.nan, values[self.rows])

    def following(self, count: int) -> np.ndarray | None:
        """Return the times of the samples after the last: numbers, or local dates."""
        if self.calendar is None or self.instants is None:
            return None
        if self.calendar.unit == "number":
            return self.calendar.following(self.instants[-1], count)
        day = usual_day(self.instants[self.present])
        return as_dates(self.calendar.following(self.instants[-1], count, day))


def read_timeline(
    table: Table,
    signals: Sequence[Column],
    time: Sequence[str] = (),
    group: Column | None = None,
    calendar: Calendar | None = None,
    keeps_empty: bool = False,
    has_hours: bool = True,
) -> Timeline:
    """Put a log's rows on a calendar: the one given, or else the one that suits them best.

    Args:
        table: The log.
        signals: Its measured columns. A row with no value in any need not be on the calendar.
        time: The columns that give the time. By default a column of dates, if there is one.
        group: The column that names each row's record.
        calendar: That of a model, which the rows must follow.
        keeps_empty: Whether rows with no measurement are samples where they are due, since they
            await a forecast.
        has_hours: Whether time may stand still outside working hours. A plant's does not.
    """
    records, untimed = _record_numbers(table, group), by_record(table, group)
    measured = np.flatnonzero(np.any([~np.isnan(c.values) for c in signals], axis=0))
    taken = {column.name for column in (*signals, group) if column is not None}
    names = tuple(time) or _likely_time(table, taken, untimed)
    if not names or not len(measured):
        return untimed
    column = time_column(table, names)
    try:
        spacing = find_spacing(
            table, column, measured, records, calendar if time else None, has_hours
        )
    except InputError:
        if time:
            raise
        notice = Caution(
            f"'{column.name}' is not clear as a time, so the rows were taken in order."
        )
        return replace(untimed, notices=(notice,))
    if not len(spacing.faults):
        timeline = _laid_out(table, spacing, records, keeps_empty)
        guess = (
            ()
            if time
            else (f"Took '{column.name}' as the time: samples are {spacing.calendar} apart.",)
        )
        notices = (*guess, *_turned(spacing, column), *timeline.notices)
        return replace(timeline, time=names, notices=notices)
    if time:
        raise InputError(describe_fault(table, column, spacing))
    row = table.rows[spacing.rows[spacing.faults[0]]]
    fault = (
        "repeats a time" if spacing.steps[spacing.faults[0]] == 0 else "is uneven or out of order"
    )
    uneven = Caution(f"'{column.name}' {fault} at row {row}. Each row is one sample.")
    if np.mean(spacing.steps < 0) > MOST_TURNS or not (turned := _turned(spacing, column)):
        return replace(untimed, notices=(uneven,))
    order = np.lexsort((-np.arange(len(table)), records))
    return replace(untimed, rows=order, notices=(*turned, uneven))


def by_record(table: Table, group: Column | None) -> Timeline:
    """Take each row as the next sample of its record."""
    records = _record_numbers(table, group)
    order = np.argsort(records, kind="stable")
    return Timeline(order, np.flatnonzero(np.diff(records[order], prepend=-1)))


def is_time(column: Column, begins: Indices) -> bool:
    """Tell whether a column holds dates or times of day, or counts the rows of each record."""
    is_shaped = _holds_days(column) or holds_clock_times(column)
    return is_shaped or _counts(column.numbers, begins) or _is_named_counter(column, begins)


def date_parts(columns: Sequence[Column], begins: Indices) -> list[str]:
    """Return the columns that together date each row, such as Year and Month."""
    for spelling in DATE_PARTS:
        named = [[c for c in columns if PART_NAMES[part].fullmatch(c.name)] for part in spelling]
        if not all(named):
            continue
        parts = [candidates[0] for candidates in named]
        labels = np.array([part.labels for part in parts]).T
        is_new = np.delete((labels[1:] != labels[:-1]).any(axis=1), begins[1:] - 1)
        if len(is_new) and is_new.mean() >= 1 - MOST_UNEVEN:
            return [part.name for part in parts]
    return []


def _record_numbers(table: Table, group: Column | None) -> Indices:
    """Number the records in the order of their first rows."""
    if group is None:
        return np.zeros(len(table), np.int64)
    if "" in group.labels:
        row = table.rows[group.labels.index("")]
        raise InputError(
            f"Row {row} of {table.source} has no '{group.name}', so it is in no record."
        )
    places: dict[str, int] = {}
    return np.array([places.setdefault(label, len(places)) for label in group.labels])


def _counts(numbers: np.ndarray, begins: Indices) -> bool:
    """Tell whether numbers rise at every row of each record, mostly by one amount."""
    steps = np.delete(np.diff(numbers), begins[1:] - 1)
    if not (len(steps) and (steps > 0).all()):
        return False
    return bool(np.mean(abs(steps / np.median(steps) - 1) <= JITTER) >= 1 - MOST_UNEVEN)


def _holds_days(column: Column) -> bool:
    is_text = len(column.unreadable) > 0
    if is_text and TIME_NAME.fullmatch(column.name) and YEAR.search(column.written):
        return True
    return holds_dates(column, is_text) or holds_periods(column)


def _is_named_counter(column: Column, begins: Indices) -> bool:
    """Only its name tells a time that falls from a signal that does."""
    if not TIME_NAME.fullmatch(column.name):
        return False
    steps = np.delete(np.diff(column.numbers), begins[1:] - 1)
    return len(steps) > 0 and bool((steps > 0).all() or (steps < 0).all())


def _likely_time(table: Table, taken: set[str], untimed: Timeline) -> tuple[str, ...]:
    """Return the first column of dates and any of times of day, a date's parts, or a counter."""
    columns = [column.take(untimed.rows) for column in table.columns if column.name not in taken]
    dates = list(filter(_holds_days, columns))[:1]
    clocks = list(filter(holds_clock_times, columns))[:1]
    if dates and ":" in dates[0].written:
        clocks = []
    if not dates and (parts := date_parts(columns, untimed.begins)):
        return tuple(parts)
    counters = [column for column in columns if _is_named_counter(column, untimed.begins)]
    return tuple(column.name for column in [*dates, *clocks] or counters[:1])


def _turned(spacing: Spacing, column: Column) -> tuple[str, ...]:
    if (np.diff(spacing.rows)[~spacing.is_first[1:]] > 0).all():
        return ()
    return (
        Caution(f"By '{column.name}' the newest row comes first, so the rows were turned round."),
    )


def _laid_out(table: Table, spacing: Spacing, records: Indices, keeps_empty: bool) -> Timeline:
    """Leave room for the absent samples."""
    rows, steps, is_first = spacing.rows, spacing.steps, spacing.is_first
    if keeps_empty and len(rows) < len(table):
        rows, steps, is_first = _with_empty_rows(spacing, records)
    absent = np.maximum(steps.round() - 1, 0)
    is_pause = absent > _longest_gap(absent)
    absent = np.where(is_pause, 0, absent).astype(np.int64)
    places = np.cumsum(1 + absent) - 1
    samples, instants = np.full(places[-1] + 1, ABSENT), np.full(places[-1] + 1, np.nan)
    samples[places], instants[places] = rows, spacing.reading.local[rows]

    notices = []
    if len(empty := table.rows[np.setdiff1d(np.arange(len(table)), rows)]):
        notices.append(Caution(f"Left out {listed('row', empty)}, with no measurement."))
    if len(late := table.rows[rows[absent > 0]]):
        notices.append(
            Caution(
                f"Time has a gap before {listed('row', late)}: "
                f"the absent samples, {absent.sum():,} in all, count as missing values."
            )
        )
    if len(late := table.rows[rows[is_pause]]):
        notices.append(
            Caution(f"Runs start afresh after the long pause before {listed('row', late)}.")
        )
    begins = places[is_first | is_pause]
    return Timeline(samples, begins, (), spacing.calendar, instants, tuple(notices))


def _longest_gap(absent: np.ndarray) -> float:
    """Fill the shortest gaps, as long as that no more than doubles the rows."""
    lengths, counts = np.unique(absent, return_counts=True)
    return float(lengths[np.cumsum(lengths * counts) <= len(absent)].max(initial=0))


def _with_empty_rows(spacing: Spacing, records: Indices) -> tuple[Indices, np.ndarray, np.ndarray]:
    """Add each row with no measurement that falls on a sample which no other row has."""
    reading, calendar = spacing.reading, spacing.calendar
    rows = np.flatnonzero(np.isfinite(reading.local))
    is_empty = ~np.isin(rows, spacing.rows)
    dues = counted(reading, calendar, rows) / calendar.step
    kept: list[int] = []  # places among `rows`
    for place in np.lexsort((is_empty, dues, records[rows])).tolist():
        if not kept or records[rows[kept[-1]]] != records[rows[place]]:
            kept.append(place)
            continue
        step = dues[place] - dues[kept[-1]]
        is_due = step > 0.5 and abs(step - round(step)) <= spacing.tolerance
        if not is_empty[place] and is_empty[kept[-1]] and not is_due:
            kept[-1] = place
        elif is_due or not is_empty[place]:
            kept.append(place)
    is_first = np.diff(records[rows[kept]], prepend=-1) != 0
    return rows[kept], np.where(is_first, 1.0, np.diff(dues[kept], prepend=0)), is_first
