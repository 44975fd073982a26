"""Writing a table with its predictions, as CSV or as a workbook."""

import csv
import math
import re
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO, TypeAlias

import numpy as np

from era_lab.data.cells import Cell, Decimal, is_number, label_of, parse_number
from era_lab.data.columns import Column
from era_lab.data.sources import NOT_TEXT
from era_lab.data.tables import Table
from era_lab.data.workbooks import as_workbook, workbook_kind
from era_lab.data.writing import check_output, inert, marked, write_bytes, writing
from era_lab.errors import InputError

BLOCK_ROWS = 500  # that are turned into text at a time
PREDICTIONS = marked("a file of predictions", rb'\A[^\n]*,note(_new)*,([^\n]*,)?"?predicted_')
WORKBOOK = "a workbook of predictions"
# Finds, among cells one to a line, any that may be a formula.
SUSPECT = re.compile(r"\n(?:[=+@]|-(?![0-9.]+(?:[eE][-+]?[0-9]+)?\n))")
# Finds a cell that would lose something as a number: 007, a long serial number, or a truth value.
CODE = re.compile(r"(?im)^(0[0-9]|[0-9]{16,}$|true$|false$)")

Added: TypeAlias = list[tuple[str, Sequence[Cell]]]  # columns, each with its name


def check_predictions(output: Path | None, inputs: Sequence[Path]) -> None:
    if _is_workbook(output):
        check_output(output, workbook_kind(WORKBOOK), inputs)
    elif output is not None and output.suffix.lower() in NOT_TEXT:
        raise InputError(
            f"Predictions are written as CSV or .xlsx. Use -o {output.with_suffix('.csv')}"
        )
    else:
        check_output(output, PREDICTIONS, inputs)


def write_predictions(
    output: Path | None, table: Table, added: Added, times: Mapping[str, list[str]] | None = None
) -> None:
    """Write the table's columns and then the added ones. Rows below the table may have `times`."""
    names, blanks = list(table.names), [""] * (len(added[0][1]) - len(table))
    below = dict.fromkeys(names, blanks) | dict(times or {})
    for name, _ in added:
        while name in names:
            name += "_new"
        names.append(name)
    if _is_workbook(output):
        given = [
            _typed(column, bool(table.separator)) + _typed_below(below[column.name])
            for column in table.columns
        ]
        cells = dict(zip(names, [*given, *(values for _, values in added)], strict=True))
        write_bytes(output, workbook_kind(WORKBOOK), as_workbook(WORKBOOK, cells))
        return
    texts = [
        _echo(column, bool(table.separator)) + _inert(below[column.name])
        for column in table.columns
    ]
    rows = zip(*texts, *(_spelt(values) for _, values in added), strict=True)
    with writing(output, PREDICTIONS) as file:
        _write_csv(file, [_inert(names)])
        while block := list(islice(rows, BLOCK_ROWS)):
            _write_csv(file, block)


def _is_workbook(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() == ".xlsx"


def _typed(column: Column, is_text: bool) -> list[Cell]:
    """A text file's measurements become numbers. Other sources have typed their own cells."""
    cells: list[Cell] = column.cells.tolist()
    if is_text and not (column.declared or column.holds_clocks or CODE.search(column.written)):
        numbers = column.lacking(()).numbers.tolist()
        return [c if math.isnan(n) else n for c, n in zip(cells, numbers, strict=True)]
    return cells


def _typed_below(cells: list[str]) -> list[Cell]:
    return [float(cell) if is_number(cell) and not CODE.search(cell) else cell for cell in cells]


def _spelt(values: Sequence[Cell]) -> list[str]:
    texts = list(map(str, values))
    return _inert(texts) if values and isinstance(values[0], str) and any(texts) else texts


def _write_csv(file: TextIO, rows: Sequence[Sequence[str]]) -> None:
    """Joining is three times as quick as the csv module, and serves where no cell needs quotes."""
    text = "\n".join([*map(",".join, rows), ""])
    marks = sum(map(text.count, ',\n"\r'))
    if marks == len(rows) * len(rows[0]):
        file.write(text)
    else:
        csv.writer(file, lineterminator="\n").writerows(rows)


def _echo(column: Column, is_text: bool) -> list[str]:
    """Repeat each cell, but write a number such as 1,5 in the form that the predictions have."""
    cells = column.cells.tolist()
    if (mark := column.decimal) == "," or (mark and "," in column.written):
        cells = [_respelt(cell, mark) for cell in cells]
    texts = cells if is_text else list(map(label_of, cells))
    if mark and np.isfinite(column.numbers).all():
        return texts
    lines = f"\n{column.written}\n"
    return _inert(texts) if lines.count("\n") != len(cells) + 1 or SUSPECT.search(lines) else texts


def _respelt(cell: Cell, decimal: Decimal) -> Cell:
    if not isinstance(cell, str) or not re.search("[.,]", cell):
        return cell
    return cell if math.isnan(value := parse_number(cell, decimal)) else label_of(value)


def _inert(cells: list[str]) -> list[str]:
    """A negative number is no formula."""
    return [
        cell and (cell if inert(cell) == cell or is_number(cell) else inert(cell)) for cell in cells
    ]
