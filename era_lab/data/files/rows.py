"""A file's rows, and which of them are alike."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple, TypeVar

from era_lab.data.cells import NO_NUMBER, PLAIN, Cell, is_number, label_of, value_of

# A file is judged by a sample, so that a large one is read as quickly as it is split.
SAMPLE_ROWS = 150  # from all along it
LAST_ROWS = 50  # and its end whole, since a table may follow a long preamble
SAMPLE_CELLS = 50  # from the start of a row
TYPICAL_ROWS = 10  # the last of a table, which show what its columns hold
LEAST_WORTH = 0.1  # of a row with no number, so that a table of labels counts too
UNIT_SIGNS = "([°%$€£"  # a word that starts with one is a unit

T = TypeVar("T")


class Row(NamedTuple):
    number: int  # as an editor or a spreadsheet shows it
    cells: list[Cell]
    is_comment: bool = False

    @property
    def texts(self) -> list[str]:
        return list(map(label_of, self.cells))


def sort_of(cell: Cell) -> Literal["number", "blank", "word"]:
    if not isinstance(cell, str) or PLAIN.fullmatch(cell) or is_number(cell):
        return "number"
    if cell.casefold() in NO_NUMBER:
        return "blank"
    return "word" if math.isnan(value_of(cell)) else "number"


def worth(sorts: Sequence[str]) -> float:
    """Say how much data a row holds. Numbers among many words are more often prose or settings."""
    numbers = sorts.count("number")
    return LEAST_WORTH + numbers**2 / max(numbers + sorts.count("word"), 1)


def sample_of(items: list[T]) -> list[T]:
    stride = len(items) // SAMPLE_ROWS + 1
    return items[:-LAST_ROWS:stride] + items[-LAST_ROWS:]


@dataclass(frozen=True)
class RowShape:
    """What the rows of one table have in common."""

    width: int
    numeric: list[int]  # the places of the numbers
    labels: frozenset[Cell] = frozenset()  # words that recur beside them, and so are data

    @classmethod
    def of(cls, rows: list[Row]) -> "RowShape":
        """Return the shape that holds the most values."""
        sample = sample_of([row for row in rows if not row.is_comment] or rows)
        groups = defaultdict(list)  # by width, from the last row up
        for row in reversed(sample):
            cells = row.cells[:SAMPLE_CELLS] + row.cells[SAMPLE_CELLS:][-1:]  # and the last
            groups[len(row.cells)].append(list(map(sort_of, cells)))
        # A line of prose is a row of one cell, so that width counts half.
        width = max(groups, key=lambda w: sum(map(worth, groups[w])) * min(w, 2))
        # The last rows with numbers are typical, whatever lies above the data or below them.
        bearing = [i for i, sorts in enumerate(groups[width]) if "number" in sorts] or [0]
        last = bearing[min(len(bearing) // 2, TYPICAL_ROWS)]
        typical = groups[width][bearing[0] : last + 1]
        counts = map(Counter, zip(*typical, strict=True))
        places = [i for i, count in enumerate(counts) if count["number"] > count["word"]]
        shape = cls(width, [width - 1 if place == SAMPLE_CELLS else place for place in places])
        words = Counter(w for row in filter(shape.has_numbers, sample) for w in shape.words(row))
        return replace(shape, labels=frozenset(word for word in words if words[word] > 1))

    def words(self, row: Row) -> list[str]:
        """Return the words that a row has where numbers belong."""
        cells = (row.cells[place] for place in self.numeric if place < len(row.cells))
        return [str(cell) for cell in cells if sort_of(cell) == "word" and cell not in self.labels]

    def has_numbers(self, row: Row) -> bool:
        for place in self.numeric:  # a generator would be slow, on every row of a file
            if place < len(row.cells) and sort_of(row.cells[place]) == "number":
                return True
        return False

    def fits(self, row: Row) -> bool:
        """One word alone among numbers may be a slip, unless it is a unit or a remark."""
        if len(row.cells) != self.width or row.is_comment:
            return False
        if self.has_numbers(row) or not (words := self.words(row)):
            return True
        is_remark = self.width > 1 and row.cells.count("") == self.width - 1
        return len(words) == 1 and not is_remark and words[0][0] not in UNIT_SIGNS

    def is_heading(self, row: Row) -> bool:
        words = self.words(row)
        return not self.has_numbers(row) and len(set(words)) == len(words) > 1


def runs(rows: list[Row], shape: RowShape) -> Iterator[tuple[int, int]]:
    """Yield where each run of like rows starts and ends. A flawed row is part of its run."""
    fits = list(map(shape.fits, rows))
    if not (like := [place for place, does in enumerate(fits) if does]):
        return
    unlike = Counter(tuple(row.cells) for row, does in zip(rows, fits, strict=True) if not does)

    def is_break(last: int, following: int) -> bool:
        """Words set apart end a run, and so does a heading, unless it only repeats the header."""
        if rows[following].number == rows[last].number + 1:
            return False
        between = [row for row in rows[last + 1 : following] if not row.is_comment]
        has_gap = rows[following].number - rows[last].number > following - last
        if any(shape.is_heading(r) and (has_gap or unlike[tuple(r.cells)] == 1) for r in between):
            return True
        prose = [row for row in between if not _is_full(row, shape)]
        if len(prose) < 2 and not has_gap:
            return False
        is_renamed = shape.words(rows[following]) and not shape.has_numbers(rows[following])
        return bool(is_renamed) or len(prose) > 2 or not all(map(shape.has_numbers, prose))

    start = like[0]
    for last, following in pairwise([*like, len(rows)]):
        if following < len(rows) and not is_break(last, following):
            continue
        end = last + 1
        while end < following and _is_flawed_data(rows[end], rows[end - 1], shape):
            end += 1
        yield start, end
        start = following


def _is_full(row: Row, shape: RowShape) -> bool:
    return len(row.cells) == shape.width and shape.width - row.cells.count("") > 1


def _is_flawed_data(row: Row, previous: Row, shape: RowShape) -> bool:
    if row.number > previous.number + 1 or row.is_comment:
        return False
    if len(row.cells) == shape.width:
        return _is_full(row, shape) and not shape.is_heading(row)
    return shape.has_numbers(row) and not shape.words(row)
