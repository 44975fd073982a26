"""Reads cells as instants, in each way that they could be meant."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Indices, Vector
from era_lab.data.calendars import DAY, HOUR, MINUTE
from era_lab.data.cells import NO_NUMBER, label_of
from era_lab.data.columns import Column
from era_lab.data.dates import SERIAL_DAYS, SERIAL_NAME
from era_lab.data.decimals import settle_decimals
from era_lab.data.tables import Table
from era_lab.errors import InputError

SERIAL_1970 = 25_569  # the spreadsheets' number for 1 January 1970
START_OF_2030 = datetime(2030, 1, 1, tzinfo=UTC).timestamp()
CENTURY = 36_525 * DAY
UNIX_SECONDS = (3e8, 4e9)  # 1979 to 2096
CLEARLY = 2  # a reading loses to one that is this many times as orderly, or as compact
# As `_plain` spells a date. A month that had a name begins with m, and a week with w.
FORMS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"),
    *("%Y m%m %d", "%d m%m %Y", "m%m %d %Y", "%d m%m %y", "m%m %d %y"),
    *("%Y %m", "%m %Y", "%m %y", "%Y m%m", "m%m %Y", "m%m %y", "%y m%m", "%Y", "%G w%V", "%G %V"),
    *(
        "%Y %m %d %H",
        "%Y %m %d %H %M",
        "%Y %m %d %H %M %S",
        "%d %m %Y %H %M %S",
        "%d m%m",
        "m%m %d",
        "%Y %j",
    ),
)
MONTHS = (
    *("jan|ene|gen", "f[eé][bv]", "m[aä]r|mrz", "a[pvb]r", "ma[iyg]|mei", "jun|juin|giu"),
    *("jul|juil|lug", "aug|ao[uû]|ago", "se[pt]", "o[cktu]t", "nov", "d[eéi][cz]"),
)
MONTH = re.compile("|".join(f"({name})" for name in MONTHS))
CLOCK = re.compile(
    r"t?(?<!\d)(?P<hour>\d+):(?P<minute>[0-5]\d)(:(?P<second>[0-6]\d))?([.,](?P<part>\d+))?"
    r" ?(?P<half>[ap]\.?m\.?)? ?(z\b|utc|gmt)?"
    r" ?((?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?$)?"
)
COMPACT = re.compile(r"((?:1[6-9]|2[01])\d\d)\.?(\d\d)(\d\d)?t?(\d\d)?(\d\d)?(\d\d)?")
QUARTER = re.compile(r"((?:1[6-9]|2[01])\d\d)[. ]?([1-4])")  # with no Q, so only a guess
HOUR_NAME = re.compile(r"hours?|hr|h", re.IGNORECASE)
WEEK = re.compile(r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$")  # as pandas writes it
AMBIGUOUS = (
    "which can be read in more than one way, as with the day or the month first, and the other "
    "rows do not settle it. Write the dates as year-month-day, such as 2024-03-31"
)


class TimeReading(NamedTuple):
    """One way to read a column of times. An empty cell is NaN."""

    local: Vector  # numbers, or dates as the local clock showed them, in seconds from 1970
    form: str = ""  # of the dates; numbers have none
    offsets: Vector | float = 0.0  # of that clock from UTC, in seconds

    @property
    def elapsed(self) -> Vector:
        return self.local - self.offsets

    @property
    def lacks_year(self) -> bool:
        return "%" in self.form and not re.search("%[yYG]", self.form)


def time_column(table: Table, names: Sequence[str]) -> Column:
    """Join the columns that together give the time, such as a date and a time of day."""
    if len(names) == 1:
        return settle_decimals(table, {names[0]: None}).column(names[0])
    parts = zip(*(_part_labels(table.column(name)) for name in names), strict=True)
    cells = [" ".join(labels) if all(labels) else "" for labels in parts]
    return Column(",".join(names), np.array(cells, object), decimal=".")


def _part_labels(column: Column) -> list[str]:
    if HOUR_NAME.fullmatch(column.name):
        return [f"{label}:00" if label.isdecimal() else label for label in column.labels]
    return column.labels


def readings_of_time(table: Table, column: Column, needed: Indices) -> list[TimeReading]:
    """Return the readings that give every needed row an instant, the likeliest first."""
    is_numeric = np.isfinite(column.numbers[needed]).all() and not column.holds_clocks
    readings = _numeric(column) if is_numeric else []
    if not readings:
        readings = list(_written(column.labels, needed))
    elif all(COMPACT.fullmatch(_spelt(number)) for number in column.numbers[needed]):
        readings += _written(list(map(_spelt, column.numbers)), needed)
    if all(QUARTER.fullmatch(label_of(column.cells.item(row))) for row in needed):
        readings += _written([QUARTER.sub(r"\1 q\2", label) for label in column.labels], needed)
    if whole := [r for r in readings if np.isfinite(r.local[needed]).all()]:
        return whole
    unread = [np.isnan(local[needed]) for local in (column.numbers, *(r.local for r in readings))]
    row = needed[min(unread, key=np.count_nonzero).argmax()]
    if column.labels[row].casefold() in NO_NUMBER:
        raise InputError(f"Row {table.rows[row]} of {table.source} has no '{column.name}'.")
    raise InputError(
        f"{table.quote(column, row)}, which is no number, date or time in the form of the others."
    )


def read_instants(table: Table, names: Sequence[str], rows: Indices) -> Vector:
    """Return the instants of rows that may come in any order, at any spacing."""
    column = time_column(table, names)
    readings = [reading.elapsed[rows] for reading in readings_of_time(table, column, rows)]
    for measure in (_turns, _span):
        least = min(map(measure, readings))
        readings = [times for times in readings if measure(times) <= CLEARLY * least]
    orders = np.array([np.argsort(times, kind="stable") for times in readings])
    if len(disputed := orders[0, (orders != orders[0]).any(axis=0)]):
        raise InputError(f"{table.quote(column, rows[disputed[0]])}, {AMBIGUOUS}.")
    return readings[0]


def _span(times: Vector) -> float:
    return float(np.ptp(times))


def _turns(times: Vector) -> float:
    """Count the steps that go against the usual direction."""
    steps = np.diff(times)
    return int(min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)))


def _spelt(number: float) -> str:
    """Restore the zero that 2011.10, for October, has lost as a number."""
    text = f"{number:.15g}"
    return f"{text}0" if text.endswith(".1") else text


def _numeric(column: Column) -> list[TimeReading]:
    """Numbers may also be Unix times, or a spreadsheet's days, as the column's name may say."""
    numbers, plain = column.numbers, TimeReading(column.numbers)
    if _lie_within(numbers, *UNIX_SECONDS):
        return [plain, TimeReading(numbers, "unix")]
    if not _lie_within(numbers, *SERIAL_DAYS):
        return [plain]
    serial = TimeReading(((numbers - SERIAL_1970) * DAY).round(3), "serial")
    return [serial, plain] if SERIAL_NAME.fullmatch(column.name) else [plain, serial]


def _lie_within(numbers: Vector, low: float, high: float) -> bool:
    return not ((numbers < low) | (numbers > high)).any()


def _written(labels: list[str], needed: Indices) -> Iterator[TimeReading]:
    with suppress(ValueError):
        yield _iso(labels)
        return
    dates, clocks, offsets = map(np.array, zip(*map(_parts, labels), strict=True))
    distinct, places = np.unique(dates, return_inverse=True)
    if not any(dates[needed]):  # times of day alone, which may pass midnight
        yield TimeReading(clocks)
        unwrapped = clocks.copy()
        unwrapped[needed] = np.unwrap(clocks[needed], period=DAY)
        yield TimeReading(unwrapped)
        return
    plain = list(map(_plain, distinct.tolist()))
    samples = [plain[place] for place in places[needed[[0, len(needed) // 2, -1]]]]
    for form in FORMS:
        if np.isfinite([_seconds(text, form) for text in samples]).any():
            days = np.array([_seconds(text, form) for text in plain])
            for dated in (_from_1930(days), days) if "%y" in form else (days,):
                yield TimeReading(dated[places] + np.nan_to_num(clocks), form, offsets)


def _from_1930(days: Vector) -> Vector:
    """Spreadsheets read a year of two digits as 1930 to 2029, and strptime as 1969 to 2068."""
    return np.where(days >= START_OF_2030, days - CENTURY, days)


def _iso(labels: list[str]) -> TimeReading:
    local, offsets = np.full(len(labels), np.nan), np.zeros(len(labels))
    for row, label in enumerate(labels):
        if label[:6].isdecimal() and "T" not in label:
            raise ValueError("Digits alone have other readings.")
        if label:
            stamp = datetime.fromisoformat(label)
            local[row] = stamp.replace(tzinfo=UTC).timestamp()
            if offset := stamp.utcoffset():
                offsets[row] = offset.total_seconds()
    return TimeReading(local, FORMS[0], offsets)


def _parts(label: str) -> tuple[str, float, float]:
    """Return the date as text, and the time of day and its offset from UTC in seconds."""
    text = label.casefold()
    if not (found := CLOCK.search(text)):
        return text, np.nan, 0.0
    hour = float(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].startswith("p") else 0)
    last = float(f"{found['second'] or found['minute']}.{found['part'] or 0}")
    if found["part"] and not found["second"]:  # minutes and seconds, as on a stopwatch
        clock = hour * MINUTE + last
    elif found["second"]:
        clock = hour * HOUR + int(found["minute"]) * MINUTE + last
    else:
        clock = hour * HOUR + last * MINUTE
    offset = int(found["hours"] or 0) * HOUR + int(found["minutes"] or 0) * MINUTE
    date = f"{text[: found.start()]} {text[found.end() :]}".strip()
    return date, clock, -offset if found["sign"] == "-" else offset


def _plain(date: str) -> str:
    """Spell a date as numbers with single spaces, without its weekday and other words."""
    if compact := COMPACT.fullmatch(date):
        return " ".join(filter(None, compact.groups()))
    date = WEEK.sub(r"\1", date)
    date = re.sub(r"(?<![a-z])q ?([1-4])(?!\d)", _first_month, date)
    date = re.sub(r"^([1-4])q", _first_month, date)
    words = []
    for word in re.findall(r"(?<![a-z])[mw]\d\d?|\d+|[^\W\d_]+", date):
        if word[-1].isdecimal():
            words.append(word)
        elif month := MONTH.match(word):
            words.append(f"m{month.lastindex}")
    return " ".join(words)


def _first_month(quarter: re.Match[str]) -> str:
    return f" m{3 * int(quarter[1]) - 2} "


def _seconds(text: str, form: str) -> float:
    if "%G" in form:  # a week begins on Monday
        text, form = f"{text} 1", f"{form} %u"
    elif "%y" not in form.lower():
        text, form = f"{text} 1970", f"{form} %Y"
    try:
        return datetime.strptime(text, form).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return np.nan
