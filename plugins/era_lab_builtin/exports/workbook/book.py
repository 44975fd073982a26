"""A model as a workbook of live formulas, with functions that Excel 2007 and LibreOffice share.

Each row of the sheet Predict is worked out in the same row of the sheet Working. Each sheet finds
the other's cells by the row's number, so that cutting, sorting or deleting rows misleads neither.
"""

import io
from typing import Any

from xlsxwriter.utility import xl_col_to_name

from era_lab.exporting import (
    Category,
    FittedModel,
    Number,
    amount,
    check_shape,
    describe_origin,
    new_workbook,
    put,
)
from era_lab.plugin import InputError
from era_lab_builtin.exports.workbook.inputs import Reader
from era_lab_builtin.exports.workbook.members import answers
from era_lab_builtin.exports.workbook.working import ROW, Working

WORKBOOK = "an exported workbook"
# Rows of each sheet, counted from 0.
HINTS = 3
TITLES = 4
FIRST = 5

USUAL_ROWS = 200  # with formulas, unless the user says
USUAL_FORMULAS = 50_000  # a workbook with more is slow to open
MOST_FORMULAS = 2_000_000  # bounds the time and the memory of writing
UNKNOWN = ""  # as a formula's stored value, it has every program calculate on opening
HELP = (
    "Type or paste a case in each row, under the blue headings. The first row is an example. "
    "An empty cell is a missing value."
)


def as_xlsx(model: FittedModel, rows: int | None) -> bytes:
    working = Working()
    first = len(model.targets) + len(model.classes.classes if model.classes else ()) + 1
    letters = {name: xl_col_to_name(place) for place, name in enumerate(model.columns, first)}
    ends = letters[model.columns[0]], letters[model.columns[-1]]
    filled = working.add("filled", f"COUNTA(INDEX(Predict!${ends[0]}:${ends[1]},$A{ROW},0))")
    reader = Reader(working)
    for part in model.inputs:
        reader.read(part, f"INDEX(Predict!${letters[part.name]}:${letters[part.name]},$A{ROW})")
    shown = answers(working, model, [working.add(*feature) for feature in reader.features])
    shown["note"] = working.add("note", f"MID({reader.notes},3,1000)")
    labels = {
        part.name: working.keep(f"{part.name}: choices", choices)
        for part in model.inputs
        if isinstance(part, Category) and (choices := list(filter(None, part.categories)))
    }
    rows = _rows(rows, max(len(working.columns), first + len(model.columns)))

    with new_workbook(file := io.BytesIO(), WORKBOOK) as book:
        page = book.add_worksheet("Predict")
        _write_answers(book, page, shown, filled, rows)
        _write_inputs(book, page, model, labels, first, rows)
        _write_working(book, working, rows)
    return file.getvalue()


def _rows(rows: int | None, width: int) -> int:
    rows = min(USUAL_ROWS, max(USUAL_FORMULAS // width, 1)) if rows is None else rows
    check_shape(FIRST + 1, width, "Fit fewer or smaller networks, or export in another form.")
    if not 1 <= rows <= MOST_FORMULAS // width:
        raise InputError(
            f"This model takes {width:,} formulas a row, so its workbook may have 1 to "
            f"{MOST_FORMULAS // width:,} rows. For more, use era-lab predict."
        )
    return rows


def _of_working(cell: str) -> str:
    letter = cell.removesuffix(ROW)
    return f"INDEX(Working!${letter}:${letter},ROW())"


def _heading(book: Any, colour: str) -> Any:
    return book.add_format({"bold": True, "bg_color": colour, "bottom": 1, "text_wrap": True})


def _write_answers(book: Any, page: Any, shown: dict[str, str], filled: str, rows: int) -> None:
    heading, shaded = _heading(book, "#D9D9D9"), book.add_format({"bg_color": "#F2F2F2"})
    for place, (title, cell) in enumerate(shown.items()):
        page.set_column(place, place, 40 if title == "note" else _width(title))
        put(page, TITLES, place, title, heading)
        formula = f'=IF({_of_working(filled)}=0,"",{_of_working(cell)})'
        for row in range(FIRST, FIRST + rows):
            page.write_formula(row, place, formula, shaded, UNKNOWN)
    put(page, FIRST + rows, 0, "The formulas end here. For more rows, export with --rows.")


def _write_inputs(
    book: Any, page: Any, model: FittedModel, labels: dict[str, str], first: int, rows: int
) -> None:
    names = ", ".join(target.name for target in model.targets)
    put(page, 0, 0, f"Predicts {names}", book.add_format({"bold": True, "font_size": 14}))
    put(page, 1, 0, describe_origin(model))
    put(page, 2, 0, HELP)
    page.freeze_panes(FIRST, 0)
    heading, text = _heading(book, "#BDD7EE"), book.add_format({"num_format": "@"})
    hint = book.add_format({"font_color": "#595959", "font_size": 9})
    parts = {part.name: part for part in model.inputs}
    for place, name in enumerate(model.columns, first):
        part = parts.get(name)
        # In a column of text, a label such as 1.10 stays as it is typed.
        page.set_column(place, place, _width(name), text if name in labels else None)
        put(page, TITLES, place, name, heading)
        if isinstance(part, Number):
            put(page, HINTS, place, f"{amount(part.low)} to {amount(part.high)}", hint)
            short = float(f"{part.centre:.4g}")
            put(page, FIRST, place, short if part.low <= short <= part.high else part.centre)
        elif part is not None and name in labels:
            put(page, HINTS, place, "a category", hint)
            put(page, FIRST, place, max(zip(part.shares, part.categories, strict=True))[1], text)
            choices = {"validate": "list", "source": f"={labels[name]}", "show_error": False}
            page.data_validation(FIRST, place, FIRST + rows - 1, place, choices)
        else:
            put(page, HINTS, place, "not used", hint)
    page.set_selection(FIRST, first, FIRST, first)


def _width(title: str) -> int:
    return min(max(len(title) + 3, 14), 30)


def _write_working(book: Any, working: Working, rows: int) -> None:
    sheet, heading = book.add_worksheet("Working"), _heading(book, "#D9D9D9")
    put(sheet, 0, 0, "Each row works out the same row of Predict. Nothing here needs changing.")
    sheet.set_column(0, len(working.columns) - 1, 14)
    for place, (title, formula) in enumerate(working.columns):
        put(sheet, TITLES, place, title, heading)
        for row in range(FIRST, FIRST + rows):
            sheet.write_formula(row, place, "=" + formula.replace(ROW, str(row + 1)), None, UNKNOWN)
    check_shape(len(working.constants), max(map(len, working.constants)), "Use another form.")
    sheet = book.add_worksheet("Constants")
    sheet.set_column(0, 0, 32)
    for row, cells in enumerate(working.constants):
        for place, cell in enumerate(cells):
            put(sheet, row, place, cell)
