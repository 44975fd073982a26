"""Finds the codes, such as -9999, that stand for a missing value."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.data.cells import MISSING, label_of, parse_number
from era_lab.data.columns import Column
from era_lab.data.notices import Caution, listed
from era_lab.data.tables import Table

NINES = re.compile(r"\d?9{2,}")  # the digits of -9999, -7999 or 999.9
# North America among codes of regions, and sodium among the elements.
PEERS = {"NA": re.compile("(?!NO$|OK$)[A-Z]{2}|APAC|EMEA|LATAM"), "Na": re.compile("[A-Z][a-z]?")}
INTEGER_ENDS = (-32768.0, -32767.0, 32767.0, 65535.0)  # of 16 bits
LEAST_CODE = 99.0  # in magnitude
SURE_CODE = -999.0  # from here down, nines are a code even if they appear once
MOST_CODES = 3  # at each end of a column
FAR_BELOW, FAR_ABOVE = 2.0, 5.0  # times the range of the other values
LEAST_LEVELS = 10  # fewer different values may be the levels of an experiment
SAMPLE = 1000  # values, among which those are counted
STRETCHES = 5  # of equally many rows, into which another column's range is cut
BY_CHANCE = 0.01  # how often a code that comes at random may seem to be explained


def mark_missing(
    table: Table,
    names: Collection[str],
    given: Sequence[str] | None,
    labelled: Collection[str] = (),
    beside: Sequence[Column] = (),
) -> Table:
    """Give the named columns their codes: those that are `given`, or else those that show.

    In a `labelled` column, no number is taken for a code unless it is given. The columns `beside`
    the table are of the same rows.
    """
    if given == ():
        return table
    chosen = [c for c in table.columns if c.name in names and not c.is_complete]
    unlabelled = [column for column in chosen if column.name not in labelled]
    evident = {} if given else _evident_by_name(unlabelled, [*table.columns, *beside])
    marked, notices = {}, list(table.notices)
    for column in chosen:
        codes = sorted(evident.get(column.name, ()))
        notices += _notices(column, codes, table)
        named = (*column.missing, *codes, *map(_as_code, given or ()), *_usual_words(column))
        marked[column.name] = column.lacking(tuple(dict.fromkeys(named)))
    columns = tuple(marked.get(column.name, column) for column in table.columns)
    return replace(table, columns=columns, notices=tuple(notices))


def _evident_by_name(columns: list[Column], whole_row: list[Column]) -> dict[str, set[float]]:
    """A code that one column shows holds for every other in which it is out of place."""
    measured = [
        c for c in columns if c.declared != "category" and 2 * len(c.unreadable) < len(c.cells)
    ]
    own = {
        column.name: {
            code
            for code in _evident_codes(column.numbers)
            if _is_codelike(code) or not _is_explained(code, column, whole_row)
        }
        for column in measured
    }
    if not (found := sorted(set[float]().union(*own.values()))):
        return {}
    return {c.name: own[c.name] | _out_of_place(found, c.numbers) for c in measured}


def _is_explained(value: float, column: Column, whole_row: list[Column]) -> bool:
    """Tell whether other columns foretell where a round value comes, as they do for a time-out.

    Such rows crowd into a few categories, or a few stretches of a range. That shows in Pearson's
    chi-squared statistic, on which a code that comes at random has no effect.
    """
    from scipy.special import chdtrc

    is_value, chances = column.numbers == value, []
    share = is_value.mean()
    for other in whole_row:
        if (other.numbers[is_value] == value).all():  # the column itself, or one outage of both
            continue
        is_text = 2 * len(other.unreadable) > len(other.cells)
        levels = np.unique(other.labels if is_text else other.numbers, return_inverse=True)[1]
        if not is_text and levels.max() >= STRETCHES:
            levels = STRETCHES * np.searchsorted(np.sort(levels), levels) // len(levels)
        levels = np.unique(levels, return_inverse=True)[1]
        expected = share * np.bincount(levels)
        # Yates's correction, since the value may be rare.
        surprise = np.maximum(abs(np.bincount(levels, is_value) - expected) - 0.5, 0.0)
        statistic = np.sum(surprise**2 / expected) / (1.0 - share)
        chances.append(chdtrc(max(levels.max(), 1), statistic))
    return bool(chances) and min(chances) * len(chances) < BY_CHANCE


def _as_code(text: str) -> float | str:
    return text if math.isnan(value := parse_number(text, ".")) else value


def _notices(column: Column, codes: list[float], table: Table) -> list[str]:
    return [
        Caution(
            f"Took {label_of(code)} in '{column.name}' as a missing value, in "
            f"{listed('row', rows)}; otherwise set the option 'missing' to none."
        )
        for code in codes
        if len(rows := table.rows[column.numbers == code])
    ]


def _usual_words(column: Column) -> list[str]:
    """NA and its like are missing, unless the source declares text or they stand among peers."""
    if column.declared or not column.written or not len(column.unreadable):
        return []
    cells = set(column.written.split("\n"))
    words = {cell for cell in cells if cell.casefold() in MISSING}
    for word, peers in PEERS.items():
        if all(map(peers.fullmatch, cells - words)):
            words.discard(word)
    return sorted(words - {""})


def _digits(value: float) -> str:
    """Return its significant digits, up to the seven that float32 keeps."""
    return f"{abs(value):.6e}".partition("e")[0].replace(".", "").rstrip("0")


def _is_codelike(value: float) -> bool:
    return value in INTEGER_ENDS or bool(NINES.fullmatch(_digits(value)))


def _is_round(value: float) -> bool:
    return abs(value) >= LEAST_CODE and (len(_digits(value)) == 1 or _is_codelike(value))


def _is_far(code: float, low: float, high: float) -> bool:
    if code < 0.0:
        return low - code > max(FAR_BELOW * (high - low), -code / 2)
    return code - high > max(FAR_ABOVE * (high - low), code / 2)


def _evident_codes(numbers: Vector) -> set[float]:
    """Return the repeated round values that lie far outside the rest."""
    if not (_is_round(np.fmin.reduce(numbers)) or _is_round(np.fmax.reduce(numbers))):
        return set()
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    ends = {*values[:MOST_CODES].tolist(), *values[-MOST_CODES:].tolist()}
    suspects = sorted(filter(_is_round, ends), key=abs)
    if not len(rest := values[~np.isin(values, suspects)]):
        return set()
    is_measured = sum(len(_digits(value)) > 1 for value in rest[:SAMPLE]) >= LEAST_LEVELS
    codes, low, high = set(), float(rest[0]), float(rest[-1])
    for value in suspects:
        is_repeated = counts[values == value][0] > 1
        if _is_codelike(value) and value <= SURE_CODE:
            is_code = low >= 0.0 or _is_far(value, low, high)
        else:
            is_varied = is_measured or (_is_codelike(value) and len(rest) > 1)
            is_code = is_repeated and is_varied and _is_far(value, low, high)
        if is_code:
            codes.add(value)
        else:
            low, high = min(low, value), max(high, value)
    return codes


def _out_of_place(codes: list[float], numbers: Vector) -> set[float]:
    if not len(rest := numbers[~np.isnan(numbers) & ~np.isin(numbers, codes)]):
        return {code for code in codes if code < 0.0}
    low, high = float(rest.min()), float(rest.max())
    return {
        code
        for code in codes
        if (code < 0.0 <= low or _is_far(code, low, high)) and (code < 0.0 or _is_codelike(code))
    }
