"""A column: its cells as they came, how they are to be read, and the values that gives."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from era_lab.core.arrays import Indices, Vector
from era_lab.data.cells import NO_NUMBER, Cell, Decimal, label_of, value_of

USUAL_BLANKS = frozenset({"", "NA", "?"})  # the quick way of parsing knows these
CLOCK = re.compile(r"(\d{1,4}):([0-5]\d):([0-5]\d(?:\.\d+)?)")  # hours, minutes and seconds


@dataclass(frozen=True, eq=False)
class Column:
    """Only cells of text are parsed. Numbers and truth values stay what they are.

    Parsing is slow, so each method that makes a copy hands on, through `vars`, what still holds.
    """

    name: str
    cells: np.ndarray  # of numbers or truth values, or of objects that are each a `Cell`
    declared: Literal["text", "category"] | None = None  # by a source that has types
    decimal: Decimal | None = None  # None until something settles it; the point serves meanwhile
    missing: tuple[float | str, ...] = ()  # numbers and words that stand for no value
    is_complete: bool = False  # the caller vouches that no cell stands for a missing value

    def take(self, rows: np.ndarray) -> Self:
        taken = replace(self, cells=self.cells[rows])
        vars(taken)["_parsed"] = self._parsed[rows]
        return taken

    def with_number(self, rows: Indices, number: float) -> Self:
        """Return the column with this number in place of some cells."""
        cells = self.cells.astype(object if self.cells.dtype == object else np.float64)
        parsed = np.where(self._is_coded, np.nan, self._parsed)
        cells[rows] = parsed[rows] = number
        column = replace(self, cells=cells)
        vars(column)["_parsed"] = parsed
        return column

    def with_decimal(self, decimal: Decimal) -> Self:
        column = replace(self, decimal=decimal)
        vars(column)["written"] = self.written
        return column

    def lacking(self, missing: tuple[float | str, ...]) -> Self:
        """Return the column with these codes for a missing value."""
        if missing == self.missing:
            return self
        column = replace(self, missing=missing)
        vars(column).update(_parsed=self._parsed, written=self.written)
        return column

    @cached_property
    def values(self) -> Vector:
        """Each cell's number: -inf below a detection limit, inf above one, and otherwise NaN."""
        return np.where(self._is_coded, np.nan, self._parsed) if self.missing else self._parsed

    @cached_property
    def numbers(self) -> Vector:
        """The measured values, and NaN in every other cell."""
        return np.where(np.isinf(self.values), np.nan, self.values)

    @cached_property
    def labels(self) -> list[str]:
        """Each cell as a category. A missing one is empty."""
        labels = list(map(label_of, self.cells.tolist()))
        for row in np.flatnonzero(self._is_coded):
            labels[row] = ""
        return labels

    @cached_property
    def unreadable(self) -> Indices:
        """The positions of the cells that are no number, no limit and not missing."""
        blanks = np.flatnonzero(np.isnan(self._parsed) & ~self._is_coded)
        cells = self.cells[blanks].tolist()
        return blanks[[label_of(cell).casefold() not in NO_NUMBER for cell in cells]]

    @cached_property
    def written(self) -> str:
        """The cells of text, one to a line."""
        if self.cells.dtype != object:
            return ""
        cells = self.cells.tolist()
        with suppress(TypeError):
            return "\n".join(cells).strip("\n")
        return "\n".join(cell for cell in cells if isinstance(cell, str)).strip("\n")

    @cached_property
    def holds_clocks(self) -> bool:
        """Whether its cells are times such as 0:01:23, whose values are their seconds."""
        if ":" not in self.written:
            return False
        labels = map(label_of, self.cells.tolist())
        return all(CLOCK.fullmatch(label) or label.casefold() in NO_NUMBER for label in labels)

    @cached_property
    def _is_coded(self) -> np.ndarray:
        is_coded = np.zeros(len(self.cells), bool)
        for code in self.missing:
            if isinstance(code, str):
                is_coded |= self.cells.astype(object) == code
            else:
                is_coded |= self._equals(code)
        return is_coded

    @np.errstate(over="ignore")
    def _equals(self, code: float) -> np.ndarray:
        """A code such as -999.9 is a little off in values that are, or once were, float32."""
        precision: type = np.float64 if code % 1 == 0 else np.float32
        if self.cells.dtype in (np.float16, np.float32):
            precision = self.cells.dtype.type
        if precision(code) == 0:  # a tiny code is not to be taken for zero
            precision = np.float64
        return np.asarray(self._parsed.astype(precision) == precision(code))

    @cached_property
    def _parsed(self) -> Vector:
        if self.holds_clocks:
            return np.array(list(map(_seconds, self.cells.tolist())))
        decimal = self.decimal or "."
        if "_" not in self.written and (decimal == "." or "." not in self.written):  # 1_2 is no 12
            with suppress(ValueError, AttributeError, OverflowError):
                return self._parsed_plainly()
        values = {cell: value_of(cell, decimal) for cell in set(self.cells.tolist())}
        return np.array([values[cell] for cell in self.cells.tolist()], np.float64)

    def _parsed_plainly(self) -> Vector:
        """A quick way, which raises unless the column holds nothing but plain numbers."""
        cells = self.cells
        if self.decimal == "," and self.written:
            cells = np.array([cell.replace(",", ".") for cell in cells.tolist()], object)
        try:
            numbers = cells.astype(np.float64)
        except ValueError:
            numbers = np.array([None if c in USUAL_BLANKS else c for c in cells.tolist()], float)
        numbers[np.isinf(numbers)] = np.nan
        return numbers


def _seconds(cell: Cell) -> float:
    if not (match := CLOCK.fullmatch(str(cell))):
        return math.nan
    hours, minutes, seconds = map(float, match.groups())
    return 3600 * hours + 60 * minutes + seconds
