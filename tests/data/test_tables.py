import csv
import os
from datetime import datetime, timedelta
from operator import methodcaller
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.datetime import to_excel
from posed import examples as pose

from era_lab import InputError
from era_lab.data import limits
from era_lab.data.cells import parse_number
from era_lab.data.decimals import settle_decimals
from era_lab.data.sources import ReadOptions, as_table
from era_lab.data.totals import without_totals
from era_lab.fitting.options import TableOptions

NAMES = ["größe", "kind", "y"]
ROWS = [[1.5, "red", 10.25], [-2.25, "blue", 20.5], [None, "red", 1234.5], [4.0, "blue", 0.125]]
CLEAN = "größe,kind,y\n1.5,red,10.25\n-2.25,blue,20.5\n,red,1234.5\n4,blue,0.125\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
ALIGNED = """größe  kind        y
  1.5  red     10.25
-2.25  "blue"   20.5
    ?  red    1234.5
   4.  blue    0.125
"""
FORMS = {
    "clean": CLEAN.encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "bars": CLEAN.replace(",", "|").encode(),
    "spaces after commas": CLEAN.replace(",", ", ").encode(),
    "decimal commas": GERMAN.encode(),
    "thousands": GERMAN.replace("1234", "1.234").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows-1252": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "title": f"Trial 7, second day\n\n{CLEAN}".encode(),
    "padded title": f"Trial 7;;\n;;\n{GERMAN}".encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n").encode(),
    "trailing separators": CLEAN.replace("\n", ",\n").encode(),
    "NA": CLEAN.replace("\n,", "\nNA,").encode(),
    "total": f"{CLEAN}Total,,1265.375\n".encode(),
    "units": CLEAN.replace("y\n", "y\nmm,,kg\n").encode(),
    "numpy's header": f"# {CLEAN}".encode(),
    "aligned": ALIGNED.encode(),
    "aligned under a title": f"Readings of the second day\n{ALIGNED}".encode(),
}


def read_table(path, **options):
    """Read as a fit does, but keep every column where it is."""
    table = as_table(path, ReadOptions(**options))
    return without_totals(settle_decimals(table, dict.fromkeys(table.names)))


@pytest.fixture
def file(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def assert_is_the_sample(table):
    assert table.names == NAMES
    np.testing.assert_array_equal(table.columns[0].numbers, [1.5, -2.25, np.nan, 4.0])
    assert table.columns[1].labels == ["red", "blue", "red", "blue"]
    np.testing.assert_array_equal(table.columns[2].numbers, [10.25, 20.5, 1234.5, 0.125])
    assert not len(table.columns[0].unreadable)


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_same_table(form, file):
    assert_is_the_sample(read_table(file(FORMS[form])))


def test_a_workbook_with_a_title_and_a_margin(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("readings")
    for row in [["Trial 7"], [], NAMES, *ROWS]:
        sheet.append([None, *row])
    book.save(tmp_path / "data.xlsx")
    table = read_table(tmp_path / "data.xlsx")
    assert_is_the_sample(table)
    assert list(table.rows) == [4, 5, 6, 7]
    with pytest.raises(InputError, match=r"no sheet 'other'.*readings"):
        read_table(tmp_path / "data.xlsx", sheet="other")


def test_frames_and_dicts():
    frame = pd.DataFrame(ROWS, columns=NAMES)
    for data in (frame, frame.convert_dtypes(), frame.astype({"kind": "category"})):
        assert_is_the_sample(as_table(data))
    assert_is_the_sample(as_table(frame.to_dict("list")))


def test_a_missing_category_of_arrow_s_is_missing():
    pa = pytest.importorskip("pyarrow")
    kinds = pa.array(["red", None, "blue"]).dictionary_encode()
    for data in (pa.table({"kind": kinds}), pa.chunked_array([kinds]), kinds):
        assert as_table(data).columns[0].labels == ["red", "", "blue"]


@pytest.mark.parametrize("dtype", ["float16", "float32", "Float32", "float64"])
def test_a_code_is_found_in_any_precision(dtype):
    frame = pd.DataFrame({"x": np.float32([1, -999.9, 3, -999])}).astype(dtype)
    problem = pose(frame, np.arange(4) / 3, TableOptions(missing=-999.9))
    np.testing.assert_array_equal(problem.others["x"].numbers, [1, np.nan, 3, -999])


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_times_are_seconds_and_a_running_clock_is_no_input(name, tmp_path):
    seconds = np.random.default_rng(0).integers(60, 4000, (60, 2)).tolist()
    clock = [[80_000 + 600 * i, *row] for i, row in enumerate(seconds)]
    rows = [[(datetime(2024, 1, 1) + timedelta(0, s)).time() for s in row] for row in clock]
    problem = pose(saved([["at", "soak", "lap"], *rows], tmp_path / name), None, TableOptions())
    assert (problem.inputs, problem.categorical, problem.classes) == (["soak"], set(), None)
    columns = [problem.others["soak"].numbers, problem.targets[0].numbers]
    assert np.transpose(columns).tolist() == seconds


def test_a_target_of_times_with_no_unit_is_refused(file):
    path = file("x,lap\n" + "".join(f"{i},12:{i:02}\n" for i in range(59)))
    with pytest.raises(InputError, match=r"Row 2.*hours or with minutes"):
        pose(path, None, TableOptions())


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "shift_jis") for name in ("温度", "時間", "圧力", "ガス")),
        ("Расход", "cp1251"),
        ("πίεση", "cp1253"),
        ("流量", "gbk"),
        ("Länge", "cp850"),
        ("całka", "cp1250"),
    ],
)
def test_other_code_pages_are_read_on_request_and_otherwise_refused(name, encoding, file):
    path = file(CLEAN.replace("größe", name).encode(encoding))
    table = read_table(path, encoding=encoding)
    assert (table.names[0], table.notices) == (name, ())
    with pytest.raises(InputError, match="--encoding"):
        read_table(path)


@pytest.mark.parametrize(
    "name",
    ["T °C", "µg/m³", "W/m²·°C", "Å² ±", "ações", "määrä", "« été »", "„Maß“", "l\u2019été", "Ø €"],
)
def test_western_names_need_no_encoding(name, file):
    assert read_table(file(CLEAN.replace("größe", name).encode("cp1252"))).names[0] == name


def test_no_bad_byte_is_replaced(file):
    content = CLEAN.encode().replace(b"blue", b"bl\xfcue", 1)
    with pytest.raises(InputError, match=r"not UTF-8 throughout.*--encoding"):
        read_table(file(content))
    with pytest.raises(InputError, match=r"Line 3 .* not text in utf-8"):
        read_table(file(content), encoding="utf-8")
    with pytest.raises(InputError, match="'zlib' is no encoding"):
        read_table(file(content), encoding="zlib")


def test_without_a_header_no_row_is_lost(file):
    table = read_table(file(CLEAN.partition("\n")[2]))
    assert (len(table), table.has_header) == (4, False)
    assert table.column(3) is table.column("last") is table.column(-1)
    assert read_table(file("1.2.3,4\n5,6\n7,8\n9,10\n")).rows[0] == 1


def test_a_header_of_numbers_is_found_by_its_one_word(file):
    table = read_table(file("400,410,fat\n0.1,0.2,3\n0.2,0.3,4\n0.4,0.1,5\n"))
    assert table.names == ["400", "410", "fat"]


def test_aligned_names_and_labels_may_hold_single_spaces(file):
    table = read_table(
        file("flow rate  site\n1.5        New York\n2.5        Oslo\n3.5        Rome\n4  Bonn\n")
    )
    assert (table.names, table.columns[1].labels[0]) == (["flow rate", "site"], "New York")


def test_npy_files_hold_no_code(tmp_path):
    np.save(tmp_path / "good.npy", np.arange(6.0).reshape(3, 2))
    assert list(read_table(tmp_path / "good.npy").column(2).numbers) == [1, 3, 5]
    np.save(tmp_path / "pickled.npy", np.array([{}, {}]))
    with pytest.raises(InputError, match="not a NumPy array of numbers"):
        read_table(tmp_path / "pickled.npy")


@pytest.mark.parametrize(
    ("cell", "value"),
    {
        "1,234.5": 1234.5,
        "$1 200": 1200,
        "12.5%": 0.125,
        "(3)": -3,
        "3-": -3,
        "\uff0d\uff13": -3,
        "1.5D+02": 150,
    }.items(),
)
def test_numbers_as_people_write_them(cell, value):
    assert parse_number(cell, ".") == value


@pytest.mark.parametrize("slip", ["1O.5", "1.2.3", '"3,5"', "1_0", "inf", "1e999"])
def test_a_mistyped_number_is_named(slip, file):
    rows = [f"{i}.5,{i}" for i in range(30)]
    rows[11] = f"{slip},11"
    with pytest.raises(InputError, match=r"Row 14, column 'x'"):
        pose(file("x,y\n\n" + "\n".join(rows)), None, TableOptions())


def test_commas_that_could_be_either_mark_are_not_guessed(file):
    path = file("x\ty\n1,234\t1\n2,500\t2\n")
    with pytest.raises(InputError, match="decimals or thousands"):
        read_table(path)
    assert read_table(path, decimal=",").columns[0].numbers[0] == 1.234


@pytest.mark.parametrize(
    ("content", "name", "complaint"),
    [
        ("", "a.csv", "no rows"),
        ("x,y\n", "a.csv", "no rows below"),
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n9,1,2\n", "a.csv", "Row 3 .* has 2 cells"),
        ("x,y\n1,2\n3,4,5\n6,7\n8,9\n", "a.csv", "Row 3 .* has 3 cells"),
        ('x,y\n1,a\n2,"b\n3,c\n4,d\n', "a.csv", "Row 3 .* stray quote"),
        (bytes(range(256)), "a.csv", "not text"),
        ("x,y\n1,2\n", "a.xlsx", "not a readable xlsx"),
    ],
)
def test_a_broken_file_is_explained(content, name, complaint, file):
    with pytest.raises(InputError, match=complaint):
        read_table(file(content, name))


def test_a_file_past_the_limit_is_refused(file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="the limit is"):
        read_table(file(CLEAN))


@pytest.mark.skipif("ERA_LAB_DATA" not in os.environ, reason="ERA_LAB_DATA is not set")
@pytest.mark.parametrize(
    ("name", "target", "rows", "inputs", "categorical"),
    [
        ("winequality-red.csv", "quality", 1599, 11, set()),
        ("airfoil_self_noise.dat", 6, 1503, 5, set()),
        ("auto-mpg.data", 1, 398, 7, set()),
        ("penguins.csv", "species", 344, 7, {"island", "sex"}),
        ("penguins.csv", "body_mass_g", 342, 7, {"species", "island", "sex"}),
    ],
)
def test_public_tables_work_as_they_are(name, target, rows, inputs, categorical):
    path = Path(os.environ["ERA_LAB_DATA"], "tables", name)
    problem = pose(path, None, TableOptions(target=target))
    assert (len(problem.table), len(problem.inputs)) == (rows, inputs)
    assert problem.categorical == categorical
    assert (problem.classes is not None) == (target == "species")


@pytest.mark.parametrize(
    ("separator", "decimal"), [(",", "."), (";", ","), ("\t", ","), (" ", ".")]
)
def test_a_table_whose_first_line_is_longer_than_the_sniffer_s_sample(separator, decimal, file):
    values = np.random.default_rng(0).normal(size=(4, 2000)).round(4)
    lines = [[f"band{i}" for i in range(2000)], *values.astype(str)]
    table = read_table(file("\n".join(map(separator.join, lines)).replace(".", decimal)))
    np.testing.assert_array_equal([column.numbers for column in table.columns], values.T)


def dated(spell, days):
    start = datetime(2024, 1, 5)
    rows = [[spell(start + timedelta(9 * (i % days))), i / 4, i * 1.5] for i in range(30)]
    return [["Date", "x", "y"], *rows]


def saved(rows, path):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", newline="") as stream:
            csv.writer(stream).writerows(rows)
    return path


@pytest.mark.parametrize("days", [3, 30])
def test_dates_are_left_out_however_they_are_spelt_or_stored(days, tmp_path):
    def check(data):
        problem = pose(data, None, TableOptions(target="y"))
        assert (problem.inputs, len(problem.table)) == (["x"], 30)
        assert problem.notices[0].startswith("Left out 'Date': it holds dates")

    forms = ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%Y%m%d", "%d-%b-%y", "%A, %B %d, %Y", "%x %X"]
    for form in forms:
        check(saved(dated(methodcaller("strftime", form), days), tmp_path / "a.csv"))
    check(saved(dated(to_excel, days), tmp_path / "serial.csv"))
    names, *rows = cells = dated(lambda day: day, days)
    check(saved(cells, tmp_path / "a.xlsx"))
    check(pd.DataFrame(rows, columns=names))


def test_dates_are_categories_only_on_request(tmp_path):
    names, *rows = cells = dated(lambda day: day, 3)
    path = saved(cells, tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="'Date' as an input: it holds dates"):
        pose(path, None, TableOptions(inputs="Date,x"))
    for data in (path, pd.DataFrame(rows, columns=names)):
        problem = pose(data, None, TableOptions(categorical="Date"))
        assert (problem.categorical, problem.others["Date"].labels[0]) == ({"Date"}, "2024-01-05")


def test_months_years_and_ranges_are_not_dates():
    columns = {"month": ["May", "June"], "year": [2007, 2008], "age": ["10-19", "20-29"]}
    table = {name: values * 6 for name, values in columns.items()}
    assert pose(table, np.arange(12.0), TableOptions()).inputs == list(columns)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize("margin", [[], [None]])
def test_closing_statistics_are_not_data(name, margin, tmp_path):
    rows = [["part", "x", "y"], *([f"P{i}", i, 2 * i] for i in range(12))]
    rows += [["Total", 66, 132], ["Average", 5.5, 11], ["Std. dev.", 3.6, 7.2]]
    table = read_table(saved([margin + row for row in rows], tmp_path / name))
    assert len(table) == 12 and "3 rows" in table.notices[0]


def test_a_grade_called_average_is_data(file):
    assert len(read_table(file("grade,y\nPoor,1\nGood,3\nAverage,2\n"))) == 3


@pytest.mark.parametrize("last", [[None, None, 90], [None, 45, 90], ["Grand Total", 45, 90]])
def test_subtotals_and_unlabelled_sums_are_not_fitted(last, tmp_path):
    rows = [["tin" if i < 5 else "steel", i, 2 * i] for i in range(10)]
    rows = [["metal", "x", "y"], *rows[:5], ["tin Total", 10, 20], *rows[5:]]
    path = saved([*rows, ["steel Total", 35, 70], last], tmp_path / "a.xlsx")
    problem = pose(path, None, TableOptions())
    assert list(problem.targets[0].numbers) == list(range(0, 20, 2))
    assert any("a total of other rows" in notice for notice in problem.notices)


def test_a_last_row_that_is_a_sum_in_one_column_only_is_data():
    table = {"x": [1, 2, 3, 4, 5, 6], "y": [1, 2, 3, 4, 5, 15]}
    assert len(pose(table, None, TableOptions()).table) == 6
