"""Writing Excel workbooks, in which text is always text."""

import datetime
import io
import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from era_lab.data.cells import EXACT, Cell, label_of
from era_lab.data.writing import HEAD_BYTES, FileKind
from era_lab.errors import InputError

# Excel's limits for a sheet and for a cell.
MOST_ROWS = 2**20
MOST_COLUMNS = 2**14
LONGEST_TEXT = 2**15 - 1

AUTHOR = "era-lab"
CREATED = datetime.datetime(2000, 1, 1)  # so that equal contents give equal files


def workbook_kind(name: str) -> FileKind:
    """Once a spreadsheet program has saved it, it may hold the user's work, and is of no kind."""

    def recognises(path: Path) -> bool:
        try:
            with zipfile.ZipFile(path) as archive, archive.open("docProps/core.xml") as part:
                notes = part.read(HEAD_BYTES).decode()
        except Exception:  # zipfile has no one error for a damaged archive
            return False
        return f"subject>{name}<" in notes and f"lastModifiedBy>{AUTHOR}<" in notes

    return FileKind(f"{name} as era-lab wrote it", recognises)


@contextmanager
def new_workbook(file: io.BytesIO, name: str, **options: bool) -> Iterator[Any]:
    """Yield an XlsxWriter workbook that `workbook_kind(name)` will recognise."""
    import xlsxwriter

    with xlsxwriter.Workbook(file, options) as book:
        book.set_properties({"author": AUTHOR, "subject": name, "created": CREATED})
        yield book


def put(sheet: Any, row: int, column: int, cell: Cell, *style: Any) -> None:
    """Write a value that is never a formula or a link."""
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell, *style)
    elif not isinstance(cell, str):
        if abs(cell) < (EXACT if isinstance(cell, int) else math.inf):
            sheet.write_number(row, column, cell, *style)
        else:
            put(sheet, row, column, label_of(cell), *style)
    elif len(cell) > LONGEST_TEXT:
        raise InputError(f"A cell holds {LONGEST_TEXT:,} characters: {cell!r:.30}... has more.")
    elif cell.startswith("<r>"):  # whole, XlsxWriter would take it for its own markup
        sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:], *style)
    elif cell:
        sheet.write_string(row, column, cell, *style)


def check_shape(rows: int, columns: int, advice: str) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise InputError(
            f"A sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, "
            f"but this one needs {rows:,} and {columns:,}. {advice}"
        )


def as_workbook(name: str, columns: dict[str, Sequence[Cell]]) -> bytes:
    """Return a workbook of one sheet, with the columns' names in its first row."""
    check_shape(1 + max(map(len, columns.values())), len(columns), "Write CSV instead.")
    with new_workbook(file := io.BytesIO(), name, constant_memory=True) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for place, title in enumerate(columns):
            sheet.set_column(place, place, min(max(len(title) + 2, 12), 40))
            put(sheet, 0, place, title, bold)
        for row, cells in enumerate(zip(*columns.values(), strict=True), 1):
            for place, cell in enumerate(cells):
                put(sheet, row, place, cell)
    return file.getvalue()
