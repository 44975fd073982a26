"""Tells a column of dates by their shape, so that day and month never need to be told apart."""

import re
from itertools import islice, pairwise

import numpy as np

from era_lab.data.cells import label_of
from era_lab.data.columns import Column

SAMPLE = 200
_DAY, _YEAR, _GAP = r"[0-3]?\d(st|nd|rd|th)?", r"(1[6-9]|2\d)?\d\d", r"[-/., ]{1,2}"
_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}"
_FORMS = (
    rf"(1[6-9]|2\d)\d\d{_GAP}([01]?\d|{_MONTH}){_GAP}{_DAY}",
    rf"{_DAY}{_GAP}{_DAY}{_GAP}{_YEAR}",
    rf"{_DAY}({_GAP})?{_MONTH}({_GAP})?{_YEAR}",
    rf"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}",
)
WRITTEN = re.compile(
    rf"([a-z]{{2,7}}(day|\.)?,? )?({'|'.join(_FORMS)})((T|,? )\d\d?:\d\d.*)?", re.IGNORECASE
)
PERIOD = re.compile(  # a month, a quarter or a week
    rf"(1[6-9]|2\d)\d\d([-/m][01]?\d|[- ]?(q[1-4]|w\d\d?|{_MONTH})|-\d\d-\d\d/\d{{4}}-\d\d-\d\d)"
    rf"|({_MONTH}|q[1-4]){_GAP}{_YEAR}|[01]?\d[-/](19|2\d)\d\d|(19|20)\d\d(0[1-9]|1[0-2])"
    rf"|[1-4]q{_YEAR}|\d\d-{_MONTH}",
    re.IGNORECASE,
)
CLOCK = re.compile(r"\d\d?:\d\d\S*")
TIME_OF_DAY = re.compile(r"\d\d?:\d\d\S*( [ap]m)?", re.IGNORECASE)
COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
SERIAL_NAME = re.compile(r"(.*[ _])?(date|datum)", re.IGNORECASE)
SERIAL_DAYS = (25_569, 73_050)  # 1970 to 2099, as spreadsheets count


def parted_stamps(cells: list[str]) -> list[int]:
    """Return the place of each date that a time of day follows."""
    pairs = enumerate(pairwise(cells))
    return [i for i, (day, time) in pairs if CLOCK.fullmatch(time) and WRITTEN.fullmatch(day)]


def holds_dates(column: Column, is_text: bool) -> bool:
    if is_text:
        return _mostly(WRITTEN, column)
    numbers = column.numbers[~np.isnan(column.numbers)]
    if not len(numbers):
        return False
    if all(COMPACT.fullmatch(f"{number:.15g}") for number in numbers):
        return True
    first, last = SERIAL_DAYS
    return bool(
        SERIAL_NAME.fullmatch(column.name) and first <= min(numbers) <= max(numbers) <= last
    )


def holds_periods(column: Column) -> bool:
    return _mostly(PERIOD, column)


def holds_clock_times(column: Column) -> bool:
    return _mostly(TIME_OF_DAY, column)


def _mostly(shape: re.Pattern[str], column: Column) -> bool:
    labels = list(islice(filter(None, map(label_of, column.cells.tolist())), SAMPLE))
    return 2 * sum(bool(shape.fullmatch(label)) for label in labels) > len(labels)
