"""Rows are typed into each workbook, and LibreOffice calculates them."""

import io
import re
import shutil
import subprocess

import numpy as np
import openpyxl
import pytest
from builtin.exports.generated import cases
from builtin.exports.models import CASES, MIXED, MIXED_ROWS, RICH, build, category, number
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from era_lab.data.cells import value_of
from era_lab.errors import InputError
from era_lab.fitting.export import export
from era_lab.host.registry import registry
from era_lab.models.encoding import Number
from era_lab_builtin.exports.workbook.book import FIRST, TITLES

# All are in Excel 2007.
FUNCTIONS = (
    "ABS ASINH COS COUNTA EXACT EXP IF IFERROR INDEX ISBLANK ISNUMBER ISTEXT LEFT LEN LN LOWER "
    "MATCH MAX MID MIN NA OR ROW SIN SQRT SUBSTITUTE SUM SUMPRODUCT TANH TRIM"
)


@pytest.fixture(scope="module")
def calculated(tmp_path_factory):
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    profile = f"-env:UserInstallation={tmp_path_factory.mktemp('profile').as_uri()}"

    def calculate(books):
        """Return the rows of each book's first sheet, from its titles on."""
        folder = tmp_path_factory.mktemp("books")
        names = [f"{count}.xlsx" for count in range(len(books))]
        for name, book in zip(names, books, strict=True):
            (folder / name).write_bytes(book)
        command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "out"]
        subprocess.run([*command, *names], cwd=folder, check=True, capture_output=True, timeout=300)
        done = (CalamineWorkbook.from_path(folder / "out" / name) for name in names)
        return [
            book.get_sheet_by_index(0, load_merged_cells=False).to_python()[TITLES:]
            for book in done
        ]

    return calculate


def filled_in(model, data):
    """As a spreadsheet does, take text such as $5 for a number, unless the column is of text."""
    count = len(next(iter(data.values())))
    book = openpyxl.load_workbook(io.BytesIO(export(model, "xlsx", rows=count + 1)))
    page, parts = book["Predict"], {part.name: part for part in model.inputs}
    for place, name in enumerate(model.columns, page.max_column - len(model.columns) + 1):
        for row, value in enumerate(data[name], FIRST + 1):
            cell, part = page.cell(row, place), parts.get(name)
            if not isinstance(value, str):
                cell.value = value
            elif isinstance(part, Number):
                cell.value = x if np.isfinite(x := value_of(value, part.decimal or ".")) else value
            else:
                cell.value = re.sub("[\r\x1b]", lambda mark: f"_x{ord(mark[0]):04X}_", value)
                cell.data_type = "s"
    book.save(file := io.BytesIO())
    return file.getvalue()


def check(calculated, pairs):
    sheets = calculated([filled_in(*pair) for pair in pairs])
    for (model, data), (titles, *rows, unused, _) in zip(pairs, sheets, strict=True):
        note, predicted = titles.index("note"), model.predict(data)
        answers = [row[bool(model.classes) : note] for row in rows]
        expected = model.predict_proba(data) if model.classes else predicted
        np.testing.assert_allclose(np.reshape(answers, expected.shape), expected, 1e-12, 1e-15)
        if model.classes:  # of which one has a carriage return, and no cell can
            labels = [
                re.sub("\r", "\n", y) if isinstance(y, str) else y for y in predicted.tolist()
            ]
            assert [row[0] for row in rows] == labels
        assert [bool(row[note]) for row in rows] == list(map(bool, model.doubts(data)))
        assert not any(unused)


def test_a_workbook_agrees_with_predict(calculated, plugin):
    units = [unit.name for unit in registry().components("activation") if not unit.softmax]
    members = [RICH[2] | {"activation": name, "hidden": [4]} for name in units]
    every_unit = build(MIXED, [number("y")], members, list(MIXED_ROWS))
    wild = build([category("c", ["*", "a?", "ab", "1.10", "3"])], [number("y")], [("tanh", 2)])
    labels = {"c": ["ab", "*", "a?", "ax", "1.10", "1.1", "3.0", 3, " ab "]}
    check(calculated, [*CASES.values(), (every_unit, MIXED_ROWS), (wild, labels)])


@settings(max_examples=2, phases=[Phase.generate])
@given(st.data())
def test_a_workbook_agrees_with_predict_on_models_of_every_kind(calculated, plugin, source):
    data, models = source.draw(cases())
    check(calculated, [(model, data) for model in models])


def test_the_example_is_calculated_on_opening_and_stray_text_gives_no_number(calculated):
    model = CASES["plain"][0]
    opened, typed = calculated([export(model, "xlsx", rows=2), filled_in(model, {"x": ["ten"]})])
    assert opened[1] == [pytest.approx(model.predict([150.0])[0], rel=1e-12), "", 150.0]
    assert typed[1][1:] == ["x is not a number", "ten"] and not isinstance(typed[1][0], float)


@pytest.mark.parametrize("name", ["hostile", "softmax"])
def test_formulas_hold_old_functions_and_none_of_the_user_s_text(name):
    book = openpyxl.load_workbook(io.BytesIO(export(CASES[name][0], "xlsx", rows=1)))
    formulas = [c.value for sheet in book for row in sheet for c in row if c.data_type == "f"]
    assert set(re.findall(r"([\w.]+)\(", "".join(formulas))) <= set(FUNCTIONS.split())
    assert not re.search("exit|syntax|ends in|温度|colour|blue", "".join(formulas), re.IGNORECASE)


def test_a_model_beyond_a_sheet_s_limits_is_refused():
    with pytest.raises(InputError, match="A formula holds 8,192 characters"):
        export(build([number("x")], [number("y")], [("tanh",)] * 700), "xlsx")
    with pytest.raises(InputError, match="16,384 columns"):
        export(build([number("x")], [number("y")], [("tanh", 4000)] * 5), "xlsx")
