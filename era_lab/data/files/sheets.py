"""Turns a sheet of an Excel or OpenDocument workbook into rows of typed cells."""

import re
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from era_lab.data.cells import Cell, as_cell
from era_lab.data.files.rows import Row, sort_of
from era_lab.data.limits import check_cells, check_size
from era_lab.data.notices import Caution
from era_lab.errors import InputError

# From a day on, calamine leaves OpenDocument's durations as they are written.
LONG_DURATION = re.compile(r"PT(\d+)H(\d\d)M(\d\d(?:\.\d+)?)S")
POSITION = re.compile(r"-?\d+|column\d+")  # which names a column that has no heading


def sheet_rows(
    path: Path, sheet: str | None, expected: Collection[str]
) -> tuple[list[Row], str, list[str]]:
    """Read the named or the likeliest sheet. Return its rows, its name in errors, and notices."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_size(sum(member.file_size for member in archive.infolist()), path)
        with path.open("rb") as file:  # so that the contents, not the suffix, tell the format
            book = CalamineWorkbook.from_filelike(file)
        pages = [page for page in book.sheets_metadata if page.typ == SheetTypeEnum.WorkSheet]
        titles = [page.name for page in pages]
        if sheet is not None and sheet not in titles:
            raise InputError(f"{path} has no sheet '{sheet}'. It has: {', '.join(titles)}.")
        visible = [page.name for page in pages if page.visible == SheetVisibleEnum.Visible]
        rows, place = _likeliest(book, visible if sheet is None else [sheet], path, expected)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a readable {path.suffix[1:]} workbook ({error}). "
            "Open it in a spreadsheet program, and save it again."
        ) from None
    if sheet is not None or len(visible) < 2:
        return rows, str(path), []
    notice = Caution(f"Read sheet {place} of {len(visible)}; the option 'sheet' names another.")
    return rows, f"{path} (sheet {visible[place - 1]!r:.40}, one of {len(visible)})", [notice]


def _likeliest(
    book: Any, titles: list[str], path: Path, expected: Collection[str]
) -> tuple[list[Row], int]:
    """Return a sheet's rows and its place from 1.

    It is the first with numbers and an expected name, since a cover or a summary has numbers too.
    Failing that, it is the first with numbers, or else the longest.
    """
    names = {name for name in expected if not POSITION.fullmatch(name)}
    first: tuple[list[Row], int] | None = None
    longest: tuple[list[Row], int] = [], 1
    for place, title in enumerate(titles, 1):
        rows = _rows(book, title, path)
        if any(sort_of(cell) == "number" for row in rows for cell in row.cells):
            texts = (cell.strip() for row in rows for cell in row.cells if isinstance(cell, str))
            if not names or not names.isdisjoint(texts):
                return rows, place
            first = first or (rows, place)
        if len(rows) > len(longest[0]):
            longest = rows, place
    return first or longest


def _rows(book: Any, title: str, path: Path) -> list[Row]:
    from python_calamine import MergedCellsNotSupported

    try:
        page = book.get_sheet_by_name(title, load_merged_cells=True)
        merges = page.merged_cell_ranges
    except MergedCellsNotSupported:  # in OpenDocument
        page, merges = book.get_sheet_by_name(title, load_merged_cells=False), []
    if page.start is None:
        return []
    check_cells(page.height * page.width, page.width, path)
    grid = page.to_python()
    for first, last in merges:
        _fill_down(grid, *np.subtract([first, last], page.start))
    rows, size = [], 0
    for number, cells in enumerate(grid, page.start[0] + 1):
        size += sum(len(cell) for cell in cells if isinstance(cell, str))
        check_size(size, path)  # the archive holds a repeated text only once
        rows.append(Row(number, list(map(_cell, cells))))
    return rows


def _fill_down(grid: list[list[Any]], first: Sequence[int], last: Sequence[int]) -> None:
    """A cell that is merged down its column holds for each of those rows."""
    (top, left), (bottom, right) = first, last
    if left == right and 0 <= top < len(grid) and 0 <= left < len(grid[top]):
        for cells in grid[top + 1 : bottom + 1]:
            cells[left] = grid[top][left]


def _cell(value: Any) -> Cell:
    if isinstance(value, str) and (match := LONG_DURATION.fullmatch(value)):
        return ":".join(match.groups())  # as the shorter ones come
    return as_cell(value)
