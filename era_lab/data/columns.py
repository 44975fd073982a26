"""A column: its cells as they came, how they are to be read, and the values that gives."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from era_lab.core.arrays import Indices, Vector
from era_lab.data.cells import NO_NUMBER, Decimal, label_of, value_of

USUAL_BLANKS = frozenset({"", "NA", "?"})


@dataclass(frozen=True, eq=False)
class Column:
    """Only cells of text are parsed. Numbers and truth values stay what they are."""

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
    def _is_coded(self) -> np.ndarray:
        is_coded = np.zeros(len(self.cells), bool)
        for code in self.missing:
            is_coded |= (
                self.cells.astype(object) if isinstance(code, str) else self._parsed
            ) == code
        return is_coded

    @cached_property
    def _parsed(self) -> Vector:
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
