"""Finds the table among a file's rows: the longest run of like rows, with its header.

Notices go into model files and reports, so they give the numbers of rows and never their text.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, takewhile
from statistics import fmean

from era_lab.data.files.headers import HeaderFinder
from era_lab.data.files.rows import TYPICAL_ROWS, Row, RowShape, runs, sort_of, worth
from era_lab.data.notices import MOST_LISTED, Caution, spans
from era_lab.data.totals import SUMMARY
from era_lab.errors import InputError

MOST_SHAPES = 3  # of table in one file
LEAST_ROWS = 3  # fewer make no table, unless they have a header
NUMERIC_ROWS = 0.7  # more than this share of a table's rows hold numbers
RIVAL = 0.1  # a second table of this share of the size leaves a doubt
# Without names, a block counts for less. One whose rows hold about one number each is more often a
# list of settings or of remarks, and counts for least.
UNNAMED_WEIGHT, LIST_WEIGHT = 0.2, 0.002
LIST_WORTH = 1.5  # the most that a row of such a list is worth


@dataclass
class TextBlock:
    """A table, or something like one."""

    shape: RowShape
    body: list[Row]
    header: Row | None = None

    @property
    def first(self) -> int:
        return (self.header or self.body[0]).number

    @property
    def span(self) -> str:
        return f"rows {self.first} to {self.body[-1].number}"

    @cached_property
    def content(self) -> float:
        """About how many numbers it holds."""
        rows = self.body[-TYPICAL_ROWS:]
        return len(self.body) * fmean(worth(list(map(sort_of, row.cells))) for row in rows)

    @property
    def size(self) -> float:
        if self.header and self.shape.width > 1:
            return self.content
        is_list = self.content <= len(self.body) * LIST_WORTH
        return self.content * (LIST_WEIGHT if is_list else UNNAMED_WEIGHT)

    @property
    def is_table(self) -> bool:
        """Prose, too, can fall into equally many cells."""
        rows = self.body[-TYPICAL_ROWS:]
        share = fmean(self.shape.fits(row) and self.shape.has_numbers(row) for row in rows)
        return len(rows) >= LEAST_ROWS and self.shape.width > 1 and share > NUMERIC_ROWS

    def rivals(self, other: "TextBlock") -> bool:
        """Tell whether this may be the table that is wanted, or more of it."""
        if self.shape == other.shape and self.content > len(self.body):
            return self.is_table and self.content >= RIVAL * other.content
        is_comparable = self.header is not None or other.header is None
        return self.is_table and is_comparable and self.size >= RIVAL * other.size

    def __str__(self) -> str:
        names = f" ({', '.join(filter(None, self.header.texts)):.60})" if self.header else ""
        return self.span + names


def find_table(
    rows: list[Row], source: str, headers: HeaderFinder, takes_first: bool
) -> tuple[TextBlock, list[str]]:
    """Return the table, with any rows of empty cells in it, and notices of what is not in it."""
    filled = [row for row in rows if row.cells[0] or row.cells.count("") < len(row.cells)]
    if not filled:
        raise InputError(f"{source} holds no rows.")
    blocks = sorted(_blocks(filled, headers, MOST_SHAPES), key=lambda block: block.first)
    if not blocks:
        raise InputError(f"{source} has a header, but no rows below it.")
    table = blocks[0]
    if not (takes_first and (table.header or len(table.body) >= LEAST_ROWS)):
        table = _choose(blocks, headers, source)
    _check_widths(table, filled, source, expects_header=headers.exists is not False)
    taken = {table.first, *(row.number for row in table.body)}
    others = [row.number for row in filled if row.number not in taken]
    if len(filled) < len(rows):
        table.body = _with_empty_rows(table, rows, others)
    tables = [block for block in blocks if block is not table and block.header and block.is_table]
    notices = [f"Passed over another table, in {block.span}." for block in tables[:MOST_LISTED]]
    if others:
        notices.append(f"Passed over what is not data: {spans(others)}.")
    return table, list(map(Caution, notices))


def _blocks(rows: list[Row], headers: HeaderFinder, shapes: int) -> Iterator[TextBlock]:
    """Yield the tables of the commonest shape, and then those in the rows left over."""
    shape, done = RowShape.of(rows), 0
    for start, end in runs(rows, shape):
        header = headers.find(shape, rows[done:start], rows[start:end])
        block = TextBlock(shape, _body(shape, header, rows[start:end]), header)
        if not block.body:
            continue
        above = [row for row in rows[done:start] if row.number < block.first]
        if shapes > 1 and len(above) >= LEAST_ROWS:
            yield from _blocks(above, headers, shapes - 1)
        done = end
        yield block
    if shapes > 1 and done and len(rows) - done >= LEAST_ROWS:
        yield from _blocks(rows[done:], headers, shapes - 1)


def _body(shape: RowShape, header: Row | None, run: list[Row]) -> list[Row]:
    """Leave out comments, the header and its repeats, units, settings and closing statistics."""
    number, names = (header.number, header.cells) if header else (0, None)
    body = [row for row in run if row.number > number and row.cells != names and not row.is_comment]
    body = list(dropwhile(lambda row: not (shape.fits(row) or shape.has_numbers(row)), body))
    del body[: _count_settings(shape, body)]
    while len(body) > 1 and any(map(SUMMARY.fullmatch, shape.words(body[-1]))):
        body.pop()
    return body


def _count_settings(shape: RowShape, body: list[Row]) -> int:
    """Opening rows such as "Gain =, 10, 1" have a sign, or else stand together and apart."""
    worded = list(takewhile(shape.words, body))
    if len(worded) in (0, len(body)):
        return 0
    is_together = len(worded) > 1 and worded[-1].number - worded[0].number == len(worded) - 1
    is_apart = body[len(worded)].number > worded[-1].number + 1
    is_signed = all(row.texts[0].endswith(("=", ":")) for row in worded)
    return len(worded) if is_signed or (is_together and is_apart) else 0


def _choose(blocks: list[TextBlock], headers: HeaderFinder, source: str) -> TextBlock:
    most = max(headers.count_expected(block.header) for block in blocks)
    blocks = [block for block in blocks if headers.count_expected(block.header) == most]
    largest = max(blocks, key=lambda block: block.size)
    rivals = [block for block in blocks if block is largest or block.rivals(largest)]
    if len(rivals) > 1:
        shown = rivals[:MOST_LISTED]
        skips = " or ".join(str(block.first - 1) for block in shown)
        raise InputError(
            f"{source} holds {len(rivals):,} tables: {'; '.join(map(str, shown))}. "
            f"Set the option 'skip' to {skips} to choose one."
        )
    return largest


def _with_empty_rows(table: TextBlock, rows: list[Row], others: list[int]) -> list[Row]:
    """Put back the rows of empty cells, as far as the nearest of the `others` on either side."""
    first, last = table.body[0].number, table.body[-1].number
    top = max((number for number in (*others, table.first) if number < first), default=0)
    end = min((number for number in others if number > last), default=math.inf)
    body = {row.number for row in table.body}
    return [
        row if row.number in body else Row(row.number, [""] * table.shape.width)
        for row in rows
        if row.number in body or (top < row.number < end and set(row.cells) == {""})
    ]


def _check_widths(table: TextBlock, rows: list[Row], source: str, expects_header: bool) -> None:
    """Refuse data of another width, and names that cannot be matched to the columns."""
    width, start = table.shape.width, table.body[0].number

    def misfit(row: Row, but: str = f"the table has {width} columns") -> InputError:
        return InputError(
            f"Row {row.number} of {source} has {len(row.cells)} cells, but {but}. Look for "
            "a stray separator or quote, or a missing cell; the option 'skip' passes over a title."
        )

    for row in table.body:
        if len(row.cells) != width and (len(row.cells) < width or any(row.cells[width:])):
            raise misfit(row)
    for row in takewhile(lambda row: row.number < start, rows):
        if row.is_comment or len(row.cells) == width:
            continue
        if table.header and row.number > table.first and table.shape.has_numbers(row):
            raise misfit(row)
        is_names = expects_header and not table.header and row.number == start - 1
        if is_names and table.shape.is_heading(row) and abs(len(row.cells) - width) == 1:
            raise misfit(table.body[0], f"row {row.number} has {len(row.cells)} names")
