"""A table: named columns of equal length, whatever their source."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from era_lab.core.arrays import Indices
from era_lab.data.cells import label_of
from era_lab.data.columns import Column
from era_lab.errors import InputError, suggest


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[Column, ...]
    rows: Indices  # each row's number, as an editor or a spreadsheet shows it
    has_header: bool
    source: str
    notices: tuple[str, ...] = ()
    separator: str = ""  # of a text file
    is_numbered: bool = False  # its columns are labelled from 0, as pandas does for want of names

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def find(self, name: str) -> Column | None:
        """Return the column of that name, whatever its letter case and spacing."""
        return self._by_name.get(name) or self._by_loose_name.get(_loose(name))

    def column(self, key: str | int) -> Column:
        """Return a column by name, or else by position: 1 is the first, -1 or "last" the last."""
        text, count = str(key).strip(), len(self.columns)
        if (found := self.find(text)) is not None:
            return found
        place = {"first": "1", "last": "-1"}.get(text, text)
        if re.fullmatch(r"-?\d{1,8}", place) and 0 < abs(position := int(place)) <= count:
            return self.columns[position - 1 if position > 0 else position]
        advice = f"It has no header, so give a position from 1 to {count}."
        if self.has_header:
            advice = suggest(text, self.names)
        raise InputError(f"{self.source} has no column '{text}'. {advice:.500}")

    def select(self, keys: Iterable[str]) -> list[str]:
        """Return the names that the keys stand for. Unless it is a name, "a,b" means a and b."""
        parts = (part for key in keys for part in ([key] if self.find(key) else key.split(",")))
        return list(dict.fromkeys(self.column(part).name for part in parts))

    def take(self, rows: np.ndarray) -> "Table":
        columns = tuple(column.take(rows) for column in self.columns)
        return replace(self, columns=columns, rows=self.rows[rows])

    def quote(self, column: Column, place: int) -> str:
        """Begin a sentence about one cell."""
        cell = label_of(column.cells.item(place))
        return f"Row {self.rows[place]}, column '{column.name}' of {self.source} holds {cell!r:.40}"

    def check_numbers(self, column: Column, advice: str = "") -> None:
        """Refuse a column with a cell that is neither a number nor missing."""
        if len(bad := column.unreadable):
            more = f" (nor are {len(bad) - 1:,} more of its cells)" if len(bad) > 1 else ""
            raise InputError(
                f"{self.quote(column, bad[0])}, which is not a finite number{more}.{advice}"
            )

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def _by_loose_name(self) -> dict[str, Column | None]:
        found: dict[str, Column | None] = {}
        for column in self.columns:
            name = _loose(column.name)
            found[name] = None if name in found else column
        return found


def _loose(name: str) -> str:
    words = unicodedata.normalize("NFC", name).removesuffix(":").replace("_", " ").split()
    return " ".join(words).casefold()


def distinct_names(headings: Sequence[str], stem: str) -> list[str]:
    """Name the unnamed columns by their position, and number the repeats."""
    names: dict[str, None] = {}
    for position, heading in enumerate(headings, 1):
        name = " ".join(heading.split()) or f"{stem}{position}"
        while name in names:
            name = f"{name}.{position}"
        names[name] = None
    return list(names)
