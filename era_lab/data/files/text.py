"""Turns delimited and aligned text into rows of cells."""

import csv
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from era_lab.data.files.rows import SAMPLE_CELLS, Row, sample_of, sort_of
from era_lab.data.limits import check_cells
from era_lab.errors import InputError

NO_SEPARATOR, BLANKS = "\0", " "
# The weight of each. Blanks also stand inside cells, so they must split a file much better.
SEPARATORS = {"\t": 1.0, ";": 1.0, "|": 1.0, ",": 1.0, BLANKS: 0.5, NO_SEPARATOR: 0.4}
# How far a cell speaks for the separator that cut it out.
CLEANNESS = {"value": 1.0, "words": 0.5, "words with separators": 0.25, "several numbers": 0.0}
HEAD_ROWS = 200  # a header with a column of remarks is sought among these
MOST_ROWS = 0.9  # this share must agree before wide gaps are taken to part the columns

PADDING = " \t\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"
COMMENT = re.compile(r"\s*((#+|%+|//)(\s+|$)|##+)")
COMMENT_MARK = re.compile(r"[#%]+|//")
RULE = re.compile(r"[-=]{3}[-=\s]*")
WIDE_GAP = re.compile(r"\s{2,}|\t")
NAME_GAP = re.compile(r"\s+(?![\s(\[])")  # a unit in brackets stays with its name
ALIGNED_CELL = re.compile(r'"([^"]*)"|(\S+)')
REMARKS = re.compile(r"(comment|remark|note)s?", re.IGNORECASE)


def text_rows(lines: list[str], path: Path, expected: Collection[str]) -> tuple[list[Row], str]:
    """Return the rows, and the separator that cuts the most of them alike."""
    filled = [line for line in lines if not (line.isspace() or COMMENT.match(line))]
    sample = [line.strip("\n") for line in sample_of(filled)]
    if sample and sample[0].strip().casefold() in map(str.casefold, expected):
        separator, width = NO_SEPARATOR, 1  # one name, so a comma below it is a decimal mark
    else:
        merits = {mark: _merit(sample, mark) for mark in SEPARATORS}
        separator = max(merits, key=lambda mark: merits[mark][0])
        width = merits[separator][1]
    if separator == BLANKS:
        check_cells(sum(len(line.split()) for line in lines), 1, path)
        return list(_aligned(lines, _aligned_width(sample, width))), separator
    while lines and lines[-1].isspace() and separator not in lines[-1]:
        lines.pop()
    rows = _delimited(lines, separator, path)
    _mark_opening_comments(rows)
    _fill_remarks(rows)
    return rows, separator


def _merit(lines: list[str], separator: str) -> tuple[float, int]:
    """Say how well a separator cuts many lines into equally many clean cells, and into how many."""
    by_width = defaultdict(list)
    for line in lines:
        cells = _blank_split(line) if separator == BLANKS else _split(line, separator)
        if len(cells) > 1 or (cells and separator == NO_SEPARATOR):
            by_width[len(cells)].append(fmean(map(_cleanness, cells[:SAMPLE_CELLS])))
    merits = [
        (SEPARATORS[separator] * fmean(scores) ** 2 * math.log(1 + len(scores)), width)
        for width, scores in by_width.items()
    ]
    return max(merits, default=(0.0, 1))


def _cleanness(cell: str) -> float:
    if sort_of(cell := cell.strip()) != "word":
        return CLEANNESS["value"]
    if re.fullmatch(r"[-+.\deE]+(\s+[-+.\deE]+)+", cell):
        return CLEANNESS["several numbers"]
    return CLEANNESS["words with separators" if re.search(r"[\t,;|]|\s\s", cell) else "words"]


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def _blank_split(line: str) -> list[str]:
    if '"' not in line:
        return line.split()
    return [quoted.strip() or bare for quoted, bare in ALIGNED_CELL.findall(line)]


def _aligned(lines: list[str], width: int) -> Iterator[Row]:
    """Blanks part the cells. In a line of words that then has too many, only some gaps do."""
    for number, line in enumerate(map(str.strip, lines), 1):
        mark = COMMENT_MARK.match(line)
        text = line[mark.end() :].strip() if mark else line
        cells = _blank_split(text)
        if len(cells) > width and "word" in map(sort_of, cells):
            ways = [[cell.strip('"') for cell in gap.split(text)] for gap in (WIDE_GAP, NAME_GAP)]
            otherwise = cells if "number" in map(sort_of, cells) else ways[0]
            cells = next((way for way in ways if len(way) == width), otherwise)
        if cells and not RULE.fullmatch(text):
            yield Row(number, list(cells), is_comment=mark is not None)


def _aligned_width(sample: list[str], width: int) -> int:
    """Where labels such as New York hold blanks, the wide gaps tell how many columns there are."""
    rows = [WIDE_GAP.split(line.strip()) for line in sample]
    [(gapped, count)] = Counter(map(len, rows)).most_common(1)
    is_clean = all(_cleanness(cell) > 0 and '"' not in cell for cells in rows for cell in cells)
    return gapped if 1 < gapped < width and count > MOST_ROWS * len(rows) and is_clean else width


def _delimited(lines: list[str], separator: str, path: Path) -> list[Row]:
    text = "".join(lines)
    check_cells(text.count(separator) + len(lines), 1, path)
    comments: dict[int, str] = {}
    start = 1  # the line on which the next row starts: a quoted cell may span several

    def uncommented() -> Iterator[str]:
        """Comments are not read as CSV, so that a quote in one does no harm."""
        for number, line in enumerate(lines, 1):
            if number == start and _is_comment(line, separator):
                comments[number], line = line.lstrip().removeprefix("# ").strip("\n"), "\n"
            yield line

    source = uncommented() if any(mark in text for mark in ("#", "%", "//")) else lines
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    is_padded = any(blank in text for blank in {*PADDING} - {separator})
    rows: list[Row] = []
    try:
        for cells in reader:
            if is_comment := start in comments:  # which may hold the names, as NumPy writes them
                cells = _split(comments[start], separator)
            # In a file of one column, an empty line is an empty cell.
            if cells or (rows and separator == NO_SEPARATOR and not is_comment):
                stripped: list[Any] = list(map(str.strip, cells)) if is_padded else cells
                rows.append(Row(start, stripped or [""], is_comment))
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Row {start} of {path} cannot be read ({error}). Look for a stray quote."
        ) from None
    return rows


def _is_comment(line: str, separator: str) -> bool:
    """Tabs before the mark are an indent, unless more cells follow: they are then empty cells."""
    if not COMMENT.match(line):
        return False
    return not (line.startswith(separator) and separator in line.strip())


def _mark_opening_comments(rows: list[Row]) -> None:
    """Above the data, a comment needs no blank after its #."""
    for place, row in enumerate(rows):
        is_marked = row.texts[0].startswith("#") and sort_of(row.cells[0]) == "word"
        if not (row.is_comment or (is_marked and "number" not in map(sort_of, row.cells))):
            break
        rows[place] = row._replace(is_comment=True)


def _fill_remarks(rows: list[Row]) -> None:
    """A last column of remarks needs no separator in a row that has none, as LabVIEW writes it."""
    for place, header in enumerate(rows[:HEAD_ROWS]):
        *names, last = header.texts
        if len(names) > 1 and REMARKS.fullmatch(last) and "number" not in map(sort_of, names):
            short = [row for row in rows[place + 1 :] if len(row.cells) == len(names)]
            if 2 * len(short) >= len(rows) - place:  # if only a few are short, they are flawed
                for row in short:
                    row.cells.append("")
            return
