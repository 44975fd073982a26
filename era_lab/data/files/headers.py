"""Finds the row that names a table's columns."""

import math
import re
from collections.abc import Collection
from itertools import pairwise, zip_longest

from era_lab.data.cells import Cell, is_number, value_of
from era_lab.data.dates import parted_stamps
from era_lab.data.files.rows import SAMPLE_ROWS, Row, RowShape

# The names may stand this far above the data, with units and the like between.
HEADING_ROWS = 5
HEADING_LINES = 7  # counting empty ones
NAME = re.compile(r"(?!inf$|Inf$)[^\W\d].*")
GAPS = re.compile(r"\s{2,}|\s*[\t,;]\s*")


class HeaderFinder:
    """`exists` is the user's word, if any. `expected` are names that a header is likely to hold."""

    def __init__(self, exists: bool | None, expected: Collection[str]) -> None:
        self.exists = exists
        self.expected = {name.casefold() for name in expected if not is_number(name)}

    def count_expected(self, row: Row | None) -> int:
        if not (row and self.expected):
            return 0
        return len(self.expected.intersection(map(str.casefold, row.texts)))

    def find(self, shape: RowShape, above: list[Row], run: list[Row]) -> Row | None:
        """Take the row with the most names, and of those the first after any empty line."""
        if self.exists is False:
            return None
        first = run[0]
        near = [row for row in above[-HEADING_ROWS:] if row.number >= first.number - HEADING_LINES]
        if self._starts_with_names(shape, run):
            near.append(first)
        candidates: list[tuple[tuple[int, ...], Row]] = []
        gaps = 0
        for row, below in reversed(list(pairwise([*near, first]))):
            if below.number > row.number + 1:
                gaps += 1
            names = self._names(row, below, shape, run)
            header, words = Row(row.number, list(names)), _count_words(names)
            if names and (words or row is first):
                # Units follow the names, but remarks come before them.
                order = row.number if row.is_comment else -row.number
                rank = self.count_expected(header), max(words, 1), not row.is_comment, -gaps, order
                candidates.append((rank, header))
        return max(candidates)[1] if candidates else None

    def _starts_with_names(self, shape: RowShape, run: list[Row]) -> bool:
        """Tell whether the first of the like rows is a header, though it looks like the rest."""
        row, texts = run[0], run[0].texts
        if self.exists or self.count_expected(row):
            return True
        labels = texts if texts[0] else texts[1:]
        if len(texts) > 2 and labels == list(map(str, range(len(labels)))):
            return True  # the names that pandas gives to an array's columns
        is_indexed = shape.numeric == [0] and not texts[0]  # pandas gives its index no name
        if is_indexed or not shape.numeric:  # among labels, a name is one that never comes again
            pairs = (zip(row.cells, other.cells, strict=False) for other in run[1:SAMPLE_ROWS])
            return not any(mine == theirs != "" for pair in pairs for mine, theirs in pair)
        words = shape.words(row)
        if not shape.has_numbers(row):
            return bool(words)
        # Numbers may be names, as years and wavelengths are. Beside others, a word is a slip.
        if not any(map(NAME.fullmatch, words)) or any(map(shape.words, run[1:2])):
            return False
        values = [value for value in map(value_of, row.cells) if math.isfinite(value)]
        is_axis = len(values) > 2 and values in (sorted(values), sorted(values, reverse=True))
        return is_axis or all(map(float.is_integer, values))

    def _names(self, row: Row, below: Row, shape: RowShape, run: list[Row]) -> list[str]:
        """Return a name for each column, or none if the row cannot give them."""
        names, width = row.texts, shape.width
        used = max(len(other.cells) - other.cells.count("") for other in run[:SAMPLE_ROWS])
        if len(names) == 1 < width:  # quoted whole, or with another separator
            is_expected = self.expected.intersection(names[0].casefold().split())
            parts = GAPS.split(names[0])
            names = names[0].split() if is_expected and len(parts) == 1 else parts
        if len(names) == width + 1 and names[-1] and _is_setting(*names[:2]):  # "Columns: x y"
            names = names[1:]
        if any(names[width:]) and below is not run[0] and _gives_settings(below, names, used):
            names = names[:used] + [""] * (width - used)
        if len(names) < width and len(names) + len(days := parted_stamps(run[-1].texts)) == width:
            for day in days:  # one name covers a date and its time, which a blank has parted
                names.insert(day + 1, f"{names[day]} (time)")
        if len(names) == width - 1 and (width > 2 or self.count_expected(row)):
            if all(other.cells[-1] == "" for other in run):
                names = [*names, ""]
            elif _are_row_names([other.cells[0] for other in run]):
                names = ["", *names]  # as R writes them
        given = len(names) - names.count("")
        is_full = 2 * given > used or (used == 2 and not names[0])
        return names[:width] if len(names) >= width and is_full and not any(names[width:]) else []


def _is_setting(cell: str, following: str) -> bool:
    """In "Operator:, Ann" the first cell introduces the second. In "x:, y:" both are names."""
    return cell.endswith(":") and not following.endswith(":")


def _count_words(names: list[str]) -> int:
    settings = {cell for cell, following in pairwise(names) if _is_setting(cell, following)}
    return sum(not is_number(name) for name in set(names) - settings - {""})


def _gives_settings(row: Row, names: list[str], used: int) -> bool:
    """An oscilloscope names its settings after the columns, and gives their values a row lower."""
    pairs = zip_longest(names[used:], row.texts[used:], fillvalue="")
    return all(NAME.fullmatch(name) and is_number(value) for name, value in pairs if name or value)


def _are_row_names(cells: list[Cell]) -> bool:
    is_whole = not any(re.fullmatch(r"-?\d*[.,]\d+", str(cell)) for cell in cells)
    return is_whole and len(set(cells)) == len(cells)
