"""Tells what a column holds: numbers, labels, or only the names of its rows."""

import re
from collections import Counter

import numpy as np

from era_lab.data.cells import EXACT, caseless_key, category_key
from era_lab.data.columns import Column
from era_lab.data.notices import Loss
from era_lab.data.tables import Table
from era_lab.errors import InputError

FEW_LABELS, MOST_LABELS = 20, 100
MOST_SLIPS = 20  # different unreadable cells; with more, the column is text
LARGEST_NUMBER = 1e150
IDENTIFIER = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid)|id[ _.-].*|(row|case|sample|serial)[ _.]?(no\.?|number)"
    r"|index|idx|row|#|unnamed: \d+)|.*[a-z](Id|ID)"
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
    if column.written:
        readable = int((~np.isnan(column.values)).sum())
        if len(words) > readable or (readable and not measured and len(set(column.labels)) > 1):
            return True
        if column.declared and _is_declared_labels(
            column, MOST_LABELS if is_target else FEW_LABELS
        ):
            return True
        kinds = len(set(column.cells[words]))
        if not is_target and kinds > MOST_SLIPS and 10 * len(words) > measured:
            notices.append(f"{table.quote(column, words[0])}, so the column was taken as text.")
            return True
    advice = " Correct it, leave it empty, or name the column in the option 'categorical'."
    check_amounts(table, column, advice * bool(column.written))
    is_long = np.fmax.reduce(np.abs(column.numbers)) >= EXACT
    return bool(is_long and "." not in column.written and _merges(column))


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
    if twins := sum(
        count for count in Counter(map(caseless_key, categories)).values() if count > 1
    ):
        notices.append(
            Loss(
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
        if 2 * kinds > len(labels) and (kinds > 10 or kinds == len(labels) > 4):
            return f"its {kinds:,} different values look like identifiers or free text"
        return None
    is_unnamed_first = table.has_header and column.name == "column1"  # as pandas and R write
    is_identifier = is_unnamed_first or IDENTIFIER.fullmatch(column.name)
    if not (is_identifier or COUNTER.fullmatch(column.name)):
        return None
    numbers = column.numbers[~np.isnan(column.numbers)]
    kinds = len(np.unique(numbers))
    if (numbers != numbers.round()).any() or 2 * kinds <= len(numbers):
        return None
    steps = np.diff(numbers)
    is_dense = kinds == len(numbers) and 2 * kinds > np.ptp(numbers)
    if is_identifier or is_dense or (steps > 0).all() or np.mean(steps == 1) > 0.5:
        return "its name and its whole numbers look like identifiers"
    return None
