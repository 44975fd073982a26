"""Tells what a column holds: numbers, labels, or only the names of its rows."""

import re

import numpy as np

from era_lab.data.cells import EXACT, caseless_places, category_key
from era_lab.data.columns import Column
from era_lab.data.notices import Caution, listed
from era_lab.data.tables import Table
from era_lab.errors import InputError

# A frame's text that spells numbers is still labels, with up to so many in an input or a target.
FEW_LABELS, MOST_LABELS = 20, 100
# Words among numbers are slips, unless there are this many different ones, and this share.
MOST_SLIPS, SLIP_SHARE = 20, 0.1
# Text names its rows if it has more different values than the first, or than the second if none
# is repeated.
MANY_NAMES, FEW_NAMES = 10, 4
SETBACKS = 0.2  # a clock's steps back, for each step forward, are fewer than this
LARGEST_NUMBER = 1e150  # its square is still a float
SHORT_CLOCK = re.compile(r"\d+:[0-5]\d(\.\d+)?")
IDENTIFIER = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid)|id[ _.-].*|(row|case|sample|serial)[ _.]?(no\.?|number)"
    r"|index|idx|row([ _.]?names?)?|#|unnamed: \d+)|.*[a-z](Id|ID)"
)
# Measurements have such names too, as NO for nitric oxide, so the values must count the rows.
COUNTER = re.compile(
    r"(line|no|nr|n°|rec|record|run|obs|observation|case|sample|entry|scan|seq"
    r"|sequence|counter)([ _.]?(no|nr|nbr|num|number|#))?\.?",
    re.IGNORECASE,
)


def holds_labels(table: Table, column: Column, notices: list[str], is_target: bool = False) -> bool:
    """Tell labels from numbers. A few words among numbers are slips, which the user must settle."""
    if column.declared == "category":
        return True
    words, measured = column.unreadable, int(np.isfinite(column.values).sum())
    if is_target:
        _check_short_clocks(table, column)
    if column.written:
        readable = int((~np.isnan(column.values)).sum())
        if len(words) > readable or (readable and not measured and len(set(column.labels)) > 1):
            return True
        most = MOST_LABELS if is_target else FEW_LABELS
        if column.declared and not column.holds_clocks and _is_declared_labels(column, most):
            return True
        kinds = len(set(column.cells[words]))
        if not is_target and kinds > MOST_SLIPS and len(words) > SLIP_SHARE * measured:
            rows = listed("row", table.rows[words])
            notices.append(f"Took '{column.name}' as text, since it has words in {rows}.")
            return True
    advice = " Correct it, leave it empty, or name the column in the option 'categorical'."
    check_amounts(table, column, advice if column.written else "")
    is_long = np.fmax.reduce(np.abs(column.numbers)) >= EXACT
    return bool(is_long and "." not in column.written and _merges(column))


def _check_short_clocks(table: Table, column: Column) -> None:
    """Many times such as 12:34 are no classes, but nothing tells their unit."""
    words = set(column.cells[column.unreadable].tolist())
    if len(words) > FEW_LABELS and all(SHORT_CLOCK.fullmatch(str(word)) for word in words):
        raise InputError(
            f"{table.quote(column, column.unreadable[0])}, which could begin with hours or with "
            "minutes. Write the times as 0:12:34, or in seconds; or set kind to classification."
        )


def check_amounts(table: Table, column: Column, advice: str = "") -> None:
    """Refuse a column with a word, or with a number too large to train on."""
    table.check_numbers(column, advice)
    if len(vast := np.flatnonzero(np.abs(column.numbers) > LARGEST_NUMBER)):
        raise InputError(f"{table.quote(column, vast[0])}; the limit is {LARGEST_NUMBER:g}.")


def is_padded(column: Column) -> bool:
    """Tell whether some cell is a whole number with leading zeros, as 007 is."""
    return re.search(r"^0[0-9]+$", column.written, re.MULTILINE) is not None


def spelling_notices(column: Column) -> list[str]:
    """Say which labels count as one though they differ, and which do not though they are alike."""
    labels = set(column.labels)
    categories = set(map(category_key, labels))
    notices: list[str] = []
    if len(categories) < len(labels):
        notices.append(
            f"In '{column.name}', spellings that differ only in blanks or a closing .0, or as "
            "TRUE and True do, count as one."
        )
    if twins := len(categories) - len(caseless_places(list(categories))):
        notices.append(
            Caution(
                f"In '{column.name}', {twins:,} labels differ from another only in letter case, "
                "and were kept apart. If they mean the same, spell them alike."
            )
        )
    return notices


def _is_declared_labels(column: Column, most: int) -> bool:
    """Text that a frame holds is text, unless it is too varied to be anything but numbers."""
    kinds = len(set(column.labels))
    if np.isinf(column.values).any() or is_padded(column):
        return is_padded(column)
    is_repeated = 2 * kinds <= len(column.cells)
    is_few = kinds <= most
    return (is_repeated and is_few) or ((is_repeated or is_few) and _merges(column))


def _merges(column: Column) -> bool:
    """Tell whether different labels would become one number."""
    present = np.isfinite(column.numbers)
    labels = set(map(category_key, column.take(present).labels))
    return len(labels) > len(np.unique(column.numbers[present]))


def identifies(table: Table, column: Column, is_text: bool) -> str | None:
    """Say why a column merely names its rows, if it does."""
    if is_text:
        labels = [label for label in column.labels if label]
        kinds = len(set(map(category_key, set(labels))))
        if 2 * kinds > len(labels) and (kinds > MANY_NAMES or kinds == len(labels) > FEW_NAMES):
            return f"its {kinds:,} different values look like identifiers or free text"
        return None
    numbers = column.numbers[~np.isnan(column.numbers)]
    steps = np.diff(numbers)
    if column.holds_clocks:  # a log's clock runs on, but for midnight
        is_running = np.count_nonzero(steps < 0) < SETBACKS * np.count_nonzero(steps > 0)
        return "its times run with the rows, as a clock's do" if is_running else None
    is_unnamed_first = table.has_header and column.name == "column1"  # as pandas and R write
    is_identifier = is_unnamed_first or IDENTIFIER.fullmatch(column.name)
    if not (is_identifier or COUNTER.fullmatch(column.name)):
        return None
    kinds = len(np.unique(numbers))
    if (numbers != numbers.round()).any() or 2 * kinds <= len(numbers):
        return None
    is_dense = kinds == len(numbers) and 2 * kinds > np.ptp(numbers)
    if is_identifier or is_dense or (steps > 0).all() or np.mean(steps == 1) > 0.5:
        return "its name and its whole numbers look like identifiers"
    return None
