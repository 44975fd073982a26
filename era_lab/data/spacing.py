"""Finds the reading and the calendar in which a log's rows are most evenly spaced."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from era_lab.core.arrays import Indices, Vector
from era_lab.data.calendars import DAY, HOUR, MINUTE, Calendar, calendars_for
from era_lab.data.clock_changes import with_clock_changes
from era_lab.data.columns import Column
from era_lab.data.tables import Table
from era_lab.data.times import AMBIGUOUS, TimeReading, readings_of_time
from era_lab.errors import InputError

JITTER = 0.15  # of a step: how early or late a sample may come
MOST_ROUNDING = 0.45  # of a step. With more, a rounded time could belong to its neighbour
GAP = 1.5  # steps, from which on a sample is absent
NEW_RATE = 10  # so many equal gaps in a row are a change of rate, and not absent rows
ROUNDINGS = (DAY, HOUR, MINUTE, *(10.0**-digits for digits in range(7)))
HALF_YEAR = 183 * DAY
DIGITS = 9  # of a step; the rest is the rounding of floats


@dataclass(frozen=True, eq=False)
class Spacing:
    """Rows in the order of time, with each record's together."""

    reading: TimeReading
    calendar: Calendar
    rows: Indices
    is_first: np.ndarray  # of its record
    steps: Vector  # from the row before, in the calendar's steps; 1 for the first of a record
    tolerance: float  # in steps

    @cached_property
    def faults(self) -> Indices:
        """The places of rows that come too soon or too late, or at a new rate."""
        is_uneven = ~(self.steps >= GAP) & ~(abs(self.steps - 1) <= self.tolerance)
        whole = self.steps.round()
        starts = np.flatnonzero(np.diff(whole, prepend=0))
        lengths = np.diff(starts, append=len(whole))
        enough = min(NEW_RATE, max(len(whole) - 1, 3))
        is_slower = np.repeat((whole[starts] > 1) & (lengths >= enough), lengths)
        return np.flatnonzero(is_uneven | is_slower)

    @property
    def misfit(self) -> tuple[int, float, float]:
        """Faults count most, then absent rows, and then how far the rest are from their dues."""
        whole = self.steps.round()
        absent = np.nansum(np.maximum(whole - 1, 0))
        return len(self.faults), float(absent), round(float(np.nanmean(abs(self.steps - whole))), 4)


def find_spacing(
    table: Table,
    column: Column,
    rows: Indices,
    records: Indices,
    calendar: Calendar | None,
    has_hours: bool,
) -> Spacing:
    """Return the best spacing of these rows, which may still have faults."""
    spacings = []
    for reading in readings_of_time(table, column, rows):
        ordered = _in_order(reading, rows, records)
        for kind in _kinds(reading, rows, calendar, has_hours):
            spacings.append(_spaced(reading, kind, ordered, records, calendar is None))
            if kind.unit == "second" and (zoned := with_clock_changes(reading, ordered)):
                spacings.append(_spaced(zoned, kind, ordered, records, calendar is None))
    if calendar is None:
        misfits = [spacing.misfit for spacing in spacings]
    elif spacings:
        misfits = [(*s.misfit[:2], float(s.reading.form != calendar.form)) for s in spacings]
    else:
        wanted = "numbers" if calendar.unit == "number" else "dates"
        raise InputError(f"{table.quote(column, rows[0])}, but the model's times were {wanted}.")
    least = min(misfits)
    best, *rivals = (s for s, misfit in zip(spacings, misfits, strict=True) if misfit == least)
    for rival in rivals:
        differs = (rival.rows != best.rows) | (rival.steps.round() != best.steps.round())
        if differs.any() and not len(best.faults):
            raise InputError(f"{table.quote(column, best.rows[differs.argmax()])}, {AMBIGUOUS}.")
    return best


def describe_fault(table: Table, column: Column, spacing: Spacing) -> str:
    """Rows out of order come first, since they make the other steps look uneven."""
    backward = np.flatnonzero(spacing.steps <= 0)
    place = backward[0] if len(backward) else spacing.faults[0]
    row, step, calendar = spacing.rows[place], spacing.steps[place], spacing.calendar
    cell = table.quote(column, row)
    if np.isnan(step):
        local = spacing.reading.local[spacing.rows]
        row = spacing.rows[np.isnan(calendar.count(local)).argmax()]
        off = "outside working hours" if calendar.unit == "working second" else "a day off"
        return f"{table.quote(column, row)}, {off}, but the samples are {calendar} apart."
    if step > 0:
        late = calendar.model_copy(update={"step": step * calendar.step})
        return (
            f"{cell}, {late} after the time before it, but the samples are {calendar} apart. "
            "Resample the record evenly."
        )
    before = spacing.rows[place - 1]
    if spacing.reading.elapsed[row] > spacing.reading.elapsed[before]:
        return f"{cell}, but the samples are {calendar} apart. Resample the record evenly."
    earlier = f"the time in row {table.rows[before]}"
    by_group = "name the column that tells separate records apart in the option 'group'"
    if step == 0 and len(backward) > 1 and not (spacing.steps < 0).any():
        return (
            f"{cell}, which repeats {earlier}, and {len(backward):,} rows in all repeat a time. If "
            "the times are coarser than the samples, name a second column of times as in "
            f"'Date,Time', or leave out the option 'time'. Otherwise remove the repeats, or "
            f"{by_group}."
        )
    if calendar.unit == "second" and np.isclose((1 - step) * calendar.step, HOUR):
        return (
            f"{cell}, an hour too early, as after a clock change from summer time. If so, give "
            "the times in UTC or with their offsets; if the row is a repeat, remove it."
        )
    if step == 0:
        return f"{cell}, which repeats {earlier}. Remove one of the two rows, or {by_group}."
    if spacing.reading.lacks_year and -step * calendar.interval > HALF_YEAR:
        return (
            f"{cell}. The dates have no year, so time seems to run backwards at New Year. Write "
            "them with their years, or name a column of years too, as in 'Date,Year'."
        )
    return (
        f"{cell}, which is earlier than {earlier}. Sort the rows, name a second column of times "
        f"as in 'Date,Time', or {by_group}."
    )


def counted(reading: TimeReading, calendar: Calendar, rows: Indices) -> Vector:
    """Return the rows' instants in the calendar's units."""
    return calendar.count((reading.elapsed if calendar.unit == "second" else reading.local)[rows])


def _kinds(
    reading: TimeReading, rows: Indices, calendar: Calendar | None, has_hours: bool
) -> Iterator[Calendar]:
    if calendar is not None:
        if bool(reading.form) == (calendar.unit != "number"):
            yield calendar
    elif reading.form:
        yield from calendars_for(reading.local[rows], has_hours)
    else:
        yield Calendar(unit="number")


def _in_order(reading: TimeReading, rows: Indices, records: Indices) -> Indices:
    """Bring each record's rows together, and turn round those in which time mostly falls."""
    rows = rows[np.argsort(records[rows], kind="stable")]
    own = records[rows]
    signs = np.where(own[1:] == own[:-1], np.sign(np.diff(reading.elapsed[rows])), 0)
    is_falling = np.bincount(own[1:], signs, own.max() + 1) < 0
    return np.asarray(rows[np.lexsort((np.where(is_falling[own], -rows, rows), own))])


def _spaced(
    reading: TimeReading, calendar: Calendar, rows: Indices, records: Indices, learns_step: bool
) -> Spacing:
    is_first = np.diff(records[rows], prepend=-1) != 0
    differences = np.diff(counted(reading, calendar, rows), prepend=0)
    rising = np.sort(differences[~is_first & (differences > 0)])
    if learns_step:
        step = _usual(rising, calendar)
        calendar = calendar.model_copy(update={"step": step, "form": reading.form})
    tolerance = JITTER
    if calendar.unit in ("number", "second"):
        tolerance = np.clip(_rounding(rising) / calendar.step, JITTER, MOST_ROUNDING)
    steps = np.where(is_first, 1.0, differences / calendar.step)
    return Spacing(reading, calendar, rows, is_first, steps, tolerance)


def _usual(rising: Vector, calendar: Calendar) -> float:
    """Return the median step if nearly all agree with it, and else the mean of rounded ones."""
    if not len(rising):
        return 1.0
    median = rising[(len(rising) - 1) // 2]
    singles = rising[rising <= GAP * median]
    is_exact = np.mean(np.isclose(singles, median, rtol=1e-6, atol=0)) >= 1 - JITTER
    step = median if is_exact or calendar.unit == "month" else singles.mean()
    return float(f"{step:.{DIGITS}g}")


def _rounding(differences: Vector) -> float:
    """Return the coarsest unit to which the times could have been rounded, or 0."""
    for unit in ROUNDINGS:
        multiples = differences / unit
        if np.allclose(multiples, np.maximum(multiples.round(), 1), rtol=0, atol=1e-3):
            return unit
    return 0.0
