"""Finds the rows that a spreadsheet adds to its data: subtotals, totals and statistics."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from era_lab.data.columns import Column
from era_lab.data.notices import Caution, listed
from era_lab.data.tables import Table

LEAST_TERMS = 5  # fewer may add up to the next by chance
ROUNDING = 1e-4  # of a sum, relative to its size
FEW_CATEGORIES = 10  # among so few, Average may be a grade
SUMMARY = re.compile(
    r"((?P<sum>(grand |sub-?)?(totals?|sum))|(?P<end>min|max)(imum)?"
    r"|average|avg|mean|median|count|sd|st(d|andard)?\.? ?(dev\w*)?)\.?:?",
    re.IGNORECASE,
)


def without_totals(table: Table) -> Table:
    """Empty rows go too, and need no notice."""
    empty = np.arange(len(table))
    for column in table.columns:
        empty = empty[column.cells[empty].astype(object) == ""]
    if 0 < len(empty) < len(table):
        table = table.take(np.delete(np.arange(len(table)), empty))
    if not (is_total := _totals(table)).any() or is_total.all():
        return table
    notice = Caution(f"Left out {listed('row', table.rows[is_total])}: a total of other rows.")
    return replace(table.take(np.flatnonzero(~is_total)), notices=(*table.notices, notice))


def _totals(table: Table) -> np.ndarray:
    """Mark each row that only sums up others."""
    marked = np.zeros(len(table), bool)
    worded = [column for column in table.columns if column.written and len(column.unreadable)]
    for column in worded:
        words = [str(cell).casefold() for cell in column.cells[column.unreadable]]
        sums = {"subtotal", "sub-total", *(f"{word} total" for word in words)}
        marked[column.unreadable] |= [word in sums for word in words]
    last = len(table) - 1
    while last > 0 and any(_is_summary(table, column, last) for column in worded):
        marked[last] = True
        last -= 1
    # A last row with no word in it may still be a row of sums.
    filled = [column for column in table.columns if np.isfinite(column.numbers[-1])]
    if filled and not any(column.unreadable[-1] == len(table) - 1 for column in worded):
        marked[-1] |= all(_ends_with_its_sum(column, ~marked) for column in filled)
    return marked


def _is_summary(table: Table, column: Column, row: int) -> bool:
    """Tell a closing statistic from a grade called Average, and from someone called Max."""
    if not (match := SUMMARY.fullmatch(column.labels[row])):
        return False
    counts = Counter(column.labels)
    if counts[match[0]] > 1:
        return False
    if match["sum"] or not all(other.cells[row] != "" for other in table.columns):
        return True
    if match["end"]:
        extreme = np.fmax if match["end"].casefold() == "max" else np.fmin
        is_data = [not SUMMARY.fullmatch(label) for label in column.labels]
        numeric = (other.numbers for other in table.columns if np.isfinite(other.numbers[row]))
        return any(is_data) and all(extreme.reduce(x[is_data]) == x[row] for x in numeric)
    return len(counts) > FEW_CATEGORIES or 2 * len(counts) > len(table) > LEAST_TERMS


@np.errstate(all="ignore")
def _ends_with_its_sum(column: Column, is_data: np.ndarray) -> bool:
    terms, last = np.nan_to_num(column.numbers[:-1][is_data[:-1]]), column.numbers[-1]
    # Centred or balanced data sum to about nothing, which any row might equal.
    is_large = np.count_nonzero(terms) >= LEAST_TERMS and abs(last) > np.abs(terms).max()
    return bool(is_large and abs(terms.sum() - last) <= ROUNDING * abs(last))
