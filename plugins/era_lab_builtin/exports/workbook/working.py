"""What a workbook computes for each row, before anything is written.

Users' text lies in cells of the sheet Constants, and so never enters a formula.
"""

import math
from collections.abc import Sequence
from itertools import accumulate

from xlsxwriter.utility import xl_col_to_name

from era_lab.exporting import Expression, Formula, cells, written
from era_lab.plugin import InputError
from era_lab_builtin.exports.languages import OPERATIONS

ROW = "#"  # stands for the row's number in a formula
# Excel's own limits.
LONGEST_FORMULA = 8192  # characters
DEEPEST_FORMULA = 64  # levels of brackets
LARGEST = 9.9e307  # that a formula may spell
BRACKETS = {"(": 1, ")": -1}


class Working:
    """The columns of the sheet Working, and the rows of the sheet Constants."""

    def __init__(self) -> None:
        self.columns: list[tuple[str, str]] = [("row", "ROW()")]
        self.constants: list[Sequence[cells.Cell]] = []

    def add(self, title: str, formula: str) -> str:
        """Add a column, and return a reference to its cell in the same row."""
        depth = max(accumulate(BRACKETS.get(mark, 0) for mark in formula))
        length = len(formula.replace(ROW, "1048576"))
        if length >= LONGEST_FORMULA or depth > DEEPEST_FORMULA:
            raise InputError(
                f"A formula holds {LONGEST_FORMULA:,} characters and {DEEPEST_FORMULA} levels of "
                f"brackets, but that for {title!r:.60} needs {length:,} and {depth}. "
                "Export this model in another form."
            )
        self.columns.append((title, formula))
        return f"{xl_col_to_name(len(self.columns) - 1)}{ROW}"

    def keep(self, title: str, values: Sequence[cells.Cell]) -> str:
        """Add a row of constants, and return a reference to them."""
        self.constants.append([title, *values])
        row, last = len(self.constants), xl_col_to_name(len(values))
        return f"Constants!$B${row}:${last}${row}" if len(values) > 1 else f"Constants!$B${row}"


def span(references: Sequence[str]) -> str:
    """Return the range of cells that lie side by side."""
    return f"{references[0]}:{references[-1]}"


def number(value: float) -> str:
    finite = math.copysign(LARGEST, value) if abs(value) > LARGEST else float(value)
    return repr(finite if abs(finite) > 1 / LARGEST * 10 else 0.0).removesuffix(".0").upper()


def spelt(formula: Formula, references: Sequence[str]) -> str:
    """A blank between references would mean their intersection, so there are none."""
    return written(formula, list(map(Expression, references)), OPERATIONS["xlsx"], number).replace(
        " ", ""
    )
