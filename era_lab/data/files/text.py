"""Turns delimited, aligned and ARFF text into rows of cells."""

import csv
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from era_lab.data import limits
from era_lab.data.files.rows import SAMPLE_CELLS, Row, sample_of, sort_of
from era_lab.errors import InputError

NO_SEPARATOR, BLANKS = "\0", " "
# Blanks also stand inside cells, so they must split a file much better than the others.
SEPARATORS = {"\t": 1.0, ";": 1.0, "|": 1.0, ",": 1.0, BLANKS: 0.5, NO_SEPARATOR: 0.4}
PADDING = " \t\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"
COMMENT = re.compile(r"(#+|%+|//)(\s+|$)|##+")
RULE = re.compile(r"[-=]{3}[-=\s]*")
WIDE_GAP = re.compile(r"\s{2,}|\t")
NAME_GAP = re.compile(r"\s+(?![\s(\[])")  # a unit in brackets stays with its name
ALIGNED_CELL = re.compile(r'"([^"]*)"|(\S+)')
REMARKS = re.compile(r"(comment|remark|note)s?", re.IGNORECASE)
HEAD_ROWS = 200
ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(\{?)""", re.I)


def text_rows(
    lines: list[str], path: Path, skip: int, expected: Collection[str]
) -> tuple[list[Row], str]:
    """Return the rows after the first `skip` lines, and the separator."""
    lines[:skip] = ["\n"] * min(skip, len(lines))
    filled = [
        line for line in lines if not (line.isspace() or (line[0] in "#%/" and COMMENT.match(line)))
    ]
    sample = [line.strip("\n") for line in sample_of(filled)]
    if sample and sample[0].strip().casefold() in map(str.casefold, expected):
        separator, width = NO_SEPARATOR, 1  # one name, so a comma below it is a decimal mark
    else:
        merits = {mark: _merit(sample, mark) for mark in SEPARATORS}
        separator = max(merits, key=lambda mark: merits[mark][0])
        width = merits[separator][1]
    if separator == BLANKS:
        limits.check_cells(sum(len(line.split()) for line in lines), 1, path)
        return list(_aligned(lines, _aligned_width(sample, width))), separator
    while lines and lines[-1].isspace() and separator not in lines[-1]:
        lines.pop()
    return _with_remarks(_delimited(lines, separator, path)), separator


def _with_remarks(rows: list[Row]) -> list[Row]:
    """A last column of remarks needs no separator in a row that has none, as LabVIEW writes it."""
    for place, header in enumerate(rows[:HEAD_ROWS]):
        *names, last = header.texts
        if len(names) > 1 and REMARKS.fullmatch(last) and "number" not in map(sort_of, names):
            short = [row for row in rows[place + 1 :] if len(row.cells) == len(names)]
            for row in short if 2 * len(short) >= len(rows) - place else ():  # a few are flawed
                row.cells.append("")
            break
    return rows


def arff_rows(lines: list[str], path: Path) -> tuple[list[Row], list[str]]:
    """Return a header and the rows of Weka's format, and the names of its nominal columns."""
    lines = ["\n" if line.lstrip().startswith("%") else line for line in lines]
    start = next((i for i, line in enumerate(lines, 1) if line.strip().lower() == "@data"), 0)
    declared = [match.groups("") for match in map(ATTRIBUTE.match, lines[:start]) if match]
    if not declared or any(line.startswith("{") for line in lines[start:]):
        raise InputError(f"{path} is not ARFF with @attribute lines, @data and full rows.")
    names = ["".join(groups[:3]) for groups in declared]
    quote = '"' if any(re.search(r'(^|,)\s*"', line) for line in lines[start:]) else "'"
    rows = _delimited(["\n"] * start + lines[start:], ",", path, quote)
    nominal = [name for name, groups in zip(names, declared, strict=True) if groups[3]]
    return [Row(start, list(names)), *rows], nominal


def _merit(lines: list[str], separator: str) -> tuple[float, int]:
    """Say how well a separator cuts many lines into equally many clean cells, and into how many."""
    groups = defaultdict(list)
    for line in lines:
        cells = _blank_split(line) if separator == BLANKS else _split(line, separator)
        if cells and (len(cells) > 1) != (separator == NO_SEPARATOR):
            groups[len(cells)].append(fmean(map(_cleanness, cells[:SAMPLE_CELLS])))
    weight = SEPARATORS[separator]
    merits = ((weight * fmean(g) ** 2 * math.log(1 + len(g)), width) for width, g in groups.items())
    return max(merits, default=(0.0, 1))


def _cleanness(cell: str) -> float:
    if sort_of(cell := cell.strip()) != "word":
        return 1.0
    if re.fullmatch(r"[-+.\deE]+(\s+[-+.\deE]+)+", cell):
        return 0.0
    return 0.25 if re.search(r"[\t,;|]|\s\s", cell) else 0.5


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
    for number, line in enumerate(lines, 1):
        cells = _blank_split(text := line.strip().lstrip("#%").strip())
        if len(cells) > width and "word" in map(sort_of, cells):
            ways = [[cell.strip('"') for cell in gap.split(text)] for gap in (WIDE_GAP, NAME_GAP)]
            otherwise = cells if "number" in map(sort_of, cells) else ways[0]
            cells = next((way for way in ways if len(way) == width), otherwise)
        if cells and not RULE.fullmatch(text):
            yield Row(number, list(cells), is_comment=text != line.strip())


def _aligned_width(sample: list[str], width: int) -> int:
    """Where labels such as New York hold blanks, the wide gaps tell how many columns there are."""
    rows = [WIDE_GAP.split(line.strip()) for line in sample]
    [(gapped, count)] = Counter(map(len, rows)).most_common(1)
    is_clean = all(_cleanness(cell) and '"' not in cell for cells in rows for cell in cells)
    return gapped if 1 < gapped < width and count > 0.9 * len(rows) and is_clean else width


def _delimited(lines: list[str], separator: str, path: Path, quote: str = '"') -> list[Row]:
    text = "".join(lines)
    limits.check_cells(text.count(separator) + len(lines), 1, path)
    comments, start = dict[int, str](), 1

    def uncommented() -> Iterator[str]:
        """Comments are not read as CSV, so that a quote in one does no harm."""
        for number, line in enumerate(lines, 1):
            if line[0] in "#%/" and number == start and COMMENT.match(line):
                comments[number], line = line.removeprefix("# ").strip("\n"), "\n"
            yield line

    source = uncommented() if any(mark in text for mark in "#%/") else lines
    reader = csv.reader(
        source, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True
    )
    is_padded = any(blank in text for blank in {*PADDING} - {separator})
    rows: list[Row] = []
    try:
        for cells in reader:
            if is_comment := start in comments:  # which may hold the names, as NumPy writes them
                cells = _split(comments[start], separator)
            if cells or (rows and separator == NO_SEPARATOR and not is_comment):
                stripped: list[Any] = list(map(str.strip, cells)) if is_padded else cells
                rows.append(Row(start, stripped or [""], is_comment))
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Row {start} of {path} cannot be read ({error}). Look for a stray quote."
        ) from None
    for place, row in enumerate(rows):  # above the data, a remark needs no blank after its mark
        is_marked = row.texts[0].startswith("#") and sort_of(row.cells[0]) == "word"
        if not (row.is_comment or (is_marked and "number" not in map(sort_of, row.cells))):
            break
        rows[place] = row._replace(is_comment=True)
    return rows
