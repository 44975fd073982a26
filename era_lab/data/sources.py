"""Any source of data as a `Table`."""

import codecs
import os
from collections.abc import Collection
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np

from era_lab.core.options import Options, option
from era_lab.data.columns import Column
from era_lab.data.files.arrays import read_npy, read_parquet
from era_lab.data.files.decoding import read_lines
from era_lab.data.files.headers import HeaderFinder
from era_lab.data.files.layout import find_table
from era_lab.data.files.matlab import read_mat, refuse_octave_variables
from era_lab.data.files.rows import Row
from era_lab.data.files.sheets import sheet_rows
from era_lab.data.files.text import text_rows
from era_lab.data.files.weka import read_arff
from era_lab.data.frames import of_object
from era_lab.data.limits import check_cells, check_size
from era_lab.data.notices import Caution, listed
from era_lab.data.tables import Table, distinct_names
from era_lab.data.writing import head
from era_lab.errors import InputError
from era_lab.native.garbage import without_collecting

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".parq", ".pq")
GZIP = (".gz", ".gzip")  # Parquet files have these too, for the compression inside them
UNREAD = (
    *(".npz", ".json", ".jsonl", ".pkl", ".h5", ".feather", ".arrow", ".dta", ".sav", ".rds"),
    *(".fods", ".zip", ".tar", ".bz2", ".xz"),
)
NOT_TEXT = (*WORKBOOKS, *PARQUET, *GZIP, *UNREAD, ".npy", ".mat")


class ReadOptions(Options):
    """For a file that misleads."""

    header: bool | None = option(
        None, "Whether the file names its columns. By default its rows tell."
    )
    skip: int | None = option(None, "How many lines lie above the table's first.", at_least=0)
    decimal: Literal[".", ","] | None = option(
        None, "The decimal mark. By default the numbers tell."
    )
    sheet: str | None = option(None, "The sheet of a workbook, or the variable of a MAT file.")
    encoding: str | None = option(None, "The encoding of a text file, such as shift_jis or cp1251.")


def as_table(
    data: Any,
    options: ReadOptions | None = None,
    expected: Collection[str] = (),
    source: str = "X",
    stem: str = "x",
) -> Table:
    """Accept a table, a path, a data frame, a series, a dict of columns or an array.

    Every row is kept, in its order. `settle_decimals` and `mark_missing` complete the reading.

    Args:
        data: The source.
        options: How to read it.
        expected: Names that a file's header is likely to hold, which help to find it.
        source: What messages call anything but a file.
        stem: Its columns without names are called this, and their position.
    """
    options = options or ReadOptions()
    if isinstance(data, str | os.PathLike):
        try:
            with without_collecting():
                table = _read(Path(data), options, expected)
        except OSError as error:
            raise InputError(f"Cannot read {data}: {error.strerror}.") from None
    else:
        table = data if isinstance(data, Table) else of_object(data, source, stem)
    if options.decimal is None:
        return table
    return replace(table, columns=tuple(replace(c, decimal=options.decimal) for c in table.columns))


def _read(path: Path, options: ReadOptions, expected: Collection[str]) -> Table:
    is_packed = path.suffix.lower() in GZIP
    suffix = (Path(path.stem) if is_packed else path).suffix.lower()
    if suffix in UNREAD:
        raise InputError(f"era-lab does not read {suffix} files. Save {path} as CSV or xlsx.")
    if is_packed and suffix in (*WORKBOOKS, ".mat", ".npy"):
        raise InputError(f"Only text is read from a gzip file. Unpack {path} first.")
    check_size(path.stat().st_size, path)
    if suffix in (".mat", ".xls") and _is_plain_text(head(path)):
        suffix = ".txt"
    if suffix == ".mat":
        return read_mat(path, options.sheet, expected)
    if suffix == ".npy":
        return read_npy(path)
    if suffix in PARQUET or (path.is_dir() and any(path.rglob("*.parquet"))):
        return read_parquet(path)
    skip = options.skip or 0
    if suffix in WORKBOOKS:
        rows, source, notices = sheet_rows(path, options.sheet, expected)
        table = _of_rows([row for row in rows if row.number > skip], "", source, options, expected)
    else:
        lines, notices = read_lines(path, options.encoding)
        lines[:skip] = ["\n"] * min(skip, len(lines))  # the rest keep their numbers
        refuse_octave_variables(lines, path)
        if suffix == ".arff":
            table = read_arff(lines, path)
        else:
            table = _of_rows(*text_rows(lines, path, expected), str(path), options, expected)
    return replace(table, notices=(*notices, *table.notices))


def _is_plain_text(start: bytes) -> bool:
    """MATLAB's `save -ascii` writes text as .mat, and many instruments write it as .xls."""
    is_utf16 = start.startswith(codecs.BOM_UTF16_LE)
    is_markup = start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<")
    return is_utf16 or not (b"\0" in start or is_markup)


def _of_rows(
    rows: list[Row], separator: str, source: str, options: ReadOptions, expected: Collection[str]
) -> Table:
    headers = HeaderFinder(options.header, expected)
    block, notices = find_table(rows, source, headers, takes_first=options.skip is not None)
    width, count = block.shape.width, block.shape.width * len(block.body)
    check_cells(count, width, source)
    whole = (cells if len(cells) == width else cells[:width] for _, cells, _ in block.body)
    cells = np.fromiter(chain.from_iterable(whole), object, count).reshape(-1, width).T
    headings = block.header.texts if block.header else [""] * width
    used = [i for i, heading in enumerate(headings) if heading or (cells[i] != "").any()]
    if not block.header and separator:  # an empty column keeps its place, but for the last
        used = list(range(used[-1] + 1))
    names = distinct_names([headings[i] for i in used], "column")
    columns = tuple(Column(name, cells[i]) for name, i in zip(names, used, strict=True))
    last_named = max((place for place, i in enumerate(used) if headings[i]), default=len(used))
    if notes := _side_notes(columns, last_named + 1, expected):
        columns = tuple(column for column in columns if column.name not in notes)
        notices.append(Caution(f"Passed over notes beside the table: {listed('column', notes)}."))
    numbers = np.array([row.number for row in block.body], np.int64)
    return Table(columns, numbers, bool(block.header), source, tuple(notices), separator)


def _side_notes(columns: tuple[Column, ...], named: int, expected: Collection[str]) -> list[str]:
    """Name the mostly empty columns that follow the named ones, unless they were asked for."""
    positions = [str(place + 1) for place in range(named, len(columns))]
    if not positions or any(position in expected for position in positions):
        return []  # leaving one out would move the others
    filled = {column.name: np.count_nonzero(column.cells != "") for column in columns}
    half = max(filled.values()) / 2
    return [name for name in list(filled)[named:] if filled[name] < half and name not in expected]
