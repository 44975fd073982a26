"""Formats other than plain text: ARFF, Parquet, MAT files, arrays and workbooks."""

import gzip
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from odf import opendocument
from odf import table as odf_table
from posed import examples as pose
from sample_table import CSV, FRAME, NAMES, VALUES, assert_reads, body, written
from scipy import sparse
from scipy.io import savemat

from era_lab import InputError
from era_lab.data.sources import as_table
from era_lab.fitting.options import TableOptions


def test_arff(tmp_path):
    top = "% c\n@RELATION r\n@attribute flow real\n@attribute 'Δp' numeric\n@attribute loss real\n"
    assert_reads(written(tmp_path, f"{top}@data\n{body()}%\n", "a.arff"))
    text = "@attribute x real\n@attribute 'the y' {1,2,'a, b'}\n@data\n1,2\n?,'a, b'\n3,?\n"
    y = as_table(written(tmp_path, text, "b.arff")).column("the y")
    assert (y.declared, y.labels) == ("category", ["2", "a, b", ""])


@pytest.mark.parametrize("separator", [",", "\t", " ,\t"])
def test_arff_with_weights_escapes_dates_and_tabs(separator, tmp_path):
    text = r"""@relation 'a rig'
        @attribute	'it\'s'	integer % whole, mostly
        @attribute when date 'yyyy-MM-dd'
        @attribute kind{ 'O\'Neil', "5%", größe }
        @data
        1.5|2024-01-31|'O\'Neil'|{2}

        ?|?|"5%" % checked
        3|2024-02-01|größe|{ 0.5 }"""
    table = as_table(written(tmp_path, text.replace("|", separator), "a.arff"))
    assert {column.name: column.labels for column in table.columns} == {
        "it's": ["1.5", "", "3"],
        "when": ["2024-01-31", "", "2024-02-01"],
        "kind": ["O'Neil", "5%", "größe"],
    }
    assert table.rows.tolist() == [6, 8, 9] and "weights" in table.notices[0]


def test_sparse_arff(tmp_path):
    text = "@attribute x real\n@attribute y {no,yes}\n@data\n{0 2.5}\n{1 yes}, {3}\n"
    x, y = as_table(written(tmp_path, text, "a.arff")).columns
    assert (x.labels, y.labels) == (["2.5", "0"], ["no", "yes"])


@pytest.mark.parametrize(
    ("kind", "row", "line"),
    [("real", "1,2", 3), ("real", "one", 3), ("{a}", "b", 3), ("{" + "a," * 60 + "b c}", "a", 1)],
)
def test_flawed_arff_is_refused_with_its_line(kind, row, line, tmp_path):
    with pytest.raises(InputError, match=f"Line {line} of"):
        as_table(written(tmp_path, f"@attribute x {kind}\n@data\n{row}\n", "a.arff"))


def save_xls(path):
    book = pytest.importorskip("xlwt").Workbook()
    sheet = book.add_sheet("data")
    for (row, place), cell in np.ndenumerate(np.array([NAMES, *VALUES.tolist()], object)):
        sheet.write(row, place, cell)
    book.save(path)


SAVERS = {
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV.encode())),
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "a.ods": lambda path: FRAME.to_excel(path, index=False),
    "a.xls": save_xls,
    "a.parquet": FRAME.to_parquet,
    "indexed.parquet": FRAME.set_index("flow").to_parquet,
    "twice.parquet": FRAME.set_index("flow", drop=False).to_parquet,
    "shuffled.pq": FRAME.set_axis([f"r{i}" for i in range(12)])
    .set_index("flow", append=True)
    .to_parquet,
    "a.parquet.gzip": lambda path: FRAME.to_parquet(path, compression="gzip"),
    "packed.csv": lambda path: path.write_bytes(gzip.compress(CSV.encode())),
}


@pytest.mark.parametrize("name", SAVERS)
def test_other_formats_whole_and_cut_short(name, tmp_path):
    SAVERS[name](path := tmp_path / name)
    assert_reads(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=name):
        as_table(path)


@pytest.mark.parametrize("name", ["unpacked.csv.gz", "instrument.xls"])
def test_text_is_read_under_another_format_s_name(name, tmp_path):
    (tmp_path / name).write_text(CSV.replace(",", "\t"), encoding="utf-8")
    assert_reads(tmp_path / name)


@pytest.mark.parametrize("dates", [pd.date_range, pd.period_range])
def test_parquet_keeps_an_index_of_dates_and_numbered_categories(dates, tmp_path):
    frame = FRAME.assign(rig=pd.Categorical([1, 2, 3] * 4))
    frame.set_axis(dates("2020-01-01", periods=12, freq="D")).to_parquet(tmp_path / "a.parquet")
    # A process that has written no such file has not met pandas's types.
    script = "import sys; from era_lab.data.sources import as_table; "
    script += "t = as_table(sys.argv[1]); print(t.column(1).labels[1], t.column('rig').declared)"
    said = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "a.parquet"], text=True
    )
    assert said.split() == ["2020-01-02", "category"]


def test_parquet_s_structs_are_columns_and_its_lists_are_left_out(tmp_path):
    rig = FRAME[["flow", "Δp"]].to_dict("records")
    pd.DataFrame({"rig": rig, "tags": [[1, 2]] * 12, "loss": FRAME["loss"]}).to_parquet(
        tmp_path / "a.parquet"
    )
    assert "column tags" in assert_reads(tmp_path / "a.parquet", ["rig.flow", "rig.Δp", "loss"])


def test_a_folder_of_parquet_files_is_one_table(tmp_path):
    FRAME.assign(rig=["a"] * 6 + ["b"] * 6).to_parquet(tmp_path / "a.parquet", partition_cols="rig")
    table = as_table(tmp_path / "a.parquet")
    assert table.names == ["rig", *NAMES] and table.column("rig").labels == ["a"] * 6 + ["b"] * 6
    np.testing.assert_array_equal(table.column("loss").numbers, VALUES[:, 2])


def test_parquet_s_parts_come_in_the_order_of_their_numbers(tmp_path):
    (tmp_path / "_SUCCESS").touch()
    for row in range(len(FRAME)):
        FRAME[row : row + 1].to_parquet(tmp_path / f"part.{row}.parquet")
    assert_reads(tmp_path)


def test_parquet_s_parts_may_differ_in_their_columns_and_types(tmp_path):
    parts = {"rate=0.5": {"x": [1, 2]}, "rate=2": {"x": [2.5], "late": [7]}}
    for folder, columns in parts.items():
        (tmp_path / folder).mkdir()
        pd.DataFrame(columns).to_parquet(tmp_path / folder / "a.parquet")
    table = as_table(tmp_path)
    assert table.names == ["rate", "x", "late"] and table.column("rate").declared is None
    expected = [[0.5, 0.5, 2], [1, 2, 2.5], [np.nan, np.nan, 7]]
    np.testing.assert_array_equal([column.numbers for column in table.columns], expected)


def test_of_two_lists_beside_a_matrix_only_an_expected_name_chooses(tmp_path):
    lists = {"units": ["m", "s", "kg"], "names": ["a", "b", "y"]}
    savemat(tmp_path / "a.mat", {"M": VALUES} | {k: np.array(v, object) for k, v in lists.items()})
    assert as_table(tmp_path / "a.mat").names == ["M1", "M2", "M3"]
    assert as_table(tmp_path / "a.mat", expected=["y"]).names == ["a", "b", "y"]


def test_a_cell_that_is_merged_down_holds_for_its_rows(tmp_path):
    frame = FRAME.assign(rig=["a"] * 6 + ["b"] * 6).set_index(["rig", "flow"])
    frame.to_excel(tmp_path / "a.xlsx", startrow=2, startcol=1)
    assert as_table(tmp_path / "a.xlsx").column("rig").labels == ["a"] * 6 + ["b"] * 6


def test_opendocument_s_durations_may_pass_a_day(tmp_path):
    book, sheet = opendocument.OpenDocumentSpreadsheet(), odf_table.Table(name="a")
    odf_table.TableCell(
        parent=odf_table.TableRow(parent=sheet), valuetype="string", stringvalue="t"
    )
    for hours in (3, 27, 100):
        row = odf_table.TableRow(parent=sheet)
        odf_table.TableCell(parent=row, valuetype="time", timevalue=f"PT{hours:02}H01M00S")
    book.spreadsheet.addElement(sheet)
    book.save(tmp_path / "a.ods")
    assert as_table(tmp_path / "a.ods").column(1).numbers.tolist() == [10_860, 97_260, 360_060]


VECTORS = dict(zip("aby", VALUES.T, strict=True))


@pytest.mark.parametrize(
    ("variables", "names"),
    [
        (VECTORS, "a b y"),
        ({"data": VECTORS}, "a b y"),
        ({"structs": np.rec.fromarrays(VALUES.T, names="a,b,y")}, "a b y"),
        (VECTORS | {"rate": 50.0, "note": "rig 2", "gains": [1.0, 2.0]}, "a b y"),
        ({"M": VALUES}, "column1 column2 column3"),
        ({"M": VALUES, "names": np.array(["a", "b", "y"], object)}, "a b y"),
        ({"C": np.array([["a", "b", "y"], *VALUES], object)}, "a b y"),
        ({"X": sparse.csc_array(VALUES[:, :2]), "y": sparse.csc_array(VALUES[:, 2:])}, "X1 X2 y"),
        ({"X": VALUES[:, :2], "y": VALUES[:, 2:]}, "X1 X2 y"),
        ({"X": VALUES.T[:2], "y": VALUES.T[2:]}, "X1 X2 y"),
    ],
)
def test_mat_files(variables, names, tmp_path):
    savemat(tmp_path / "a.mat", variables, do_compression=True)
    said = assert_reads(tmp_path / "a.mat", names.split())
    assert ("3 variables (rate, note, gains)" in said) == ("rate" in variables)


@pytest.mark.parametrize("rows", [8, 60])
@pytest.mark.parametrize("is_turned", [False, True])
def test_spectra_have_as_many_rows_as_their_target(rows, is_turned, tmp_path):
    X, y = np.random.default_rng(0).normal(size=(rows, 401)), np.arange(rows) / 7
    savemat(tmp_path / "a.mat", {"X": X.T if is_turned else X, "y": y})
    savemat(tmp_path / "b.mat", {"X": X.T if is_turned else X, "y": y, "nm": np.arange(401)})
    for table in (as_table(tmp_path / "a.mat"), as_table(tmp_path / "b.mat", expected=["y"])):
        values = np.transpose([column.numbers for column in table.columns])
        np.testing.assert_array_equal(values, np.column_stack([X, y]))
        assert ("each column of 'X' as a row" in "".join(table.notices)) == is_turned


def save_in_a_workbook(texts, path):
    pd.DataFrame({"x": texts}).to_excel(path, engine="xlsxwriter")


PACKERS = {
    "a.parquet": lambda texts, path: pd.DataFrame({"x": texts}).to_parquet(path),
    "b.parquet": lambda texts, path: pd.DataFrame({"x": pd.Categorical(texts)}).to_parquet(path),
    "a.mat": lambda texts, path: savemat(path, {"s": {"x": texts}}, do_compression=True),
    "a.csv.gz": lambda texts, path: pd.DataFrame({"x": texts}).to_csv(path),
    "a.xlsx": save_in_a_workbook,
}


@pytest.mark.parametrize("name", PACKERS)
def test_a_small_file_may_not_unpack_past_the_limit(name, tmp_path, monkeypatch):
    monkeypatch.setattr("era_lab.data.limits.MAX_BYTES", 200_000)
    PACKERS[name](["a" * 1000] * 150, path := tmp_path / name)
    assert len(as_table(path)) == 150
    PACKERS[name](["a" * 1000] * 300, path)
    assert path.stat().st_size < 20_000
    with pytest.raises(InputError, match=r"limit is 0\.2 MB, unpacked"):
        as_table(path)


@pytest.mark.parametrize(("form", "separator"), [("%16.7e", " "), ("%.16e", "\t")])
def test_a_mat_file_saved_as_text(form, separator, tmp_path):
    np.savetxt(tmp_path / "a.mat", VALUES, form, separator)
    assert_reads(tmp_path / "a.mat", ["column1", "column2", "column3"])


def test_octave_s_text_format_may_hold_only_one_matrix(tmp_path):
    title = "# Created by Octave 9.4.0\n"
    matrix = f"# name: m\n# type: matrix\n# rows: 12\n# columns: 3\n{body(' ')}\n\n"
    assert_reads(written(tmp_path, title + matrix, "a.mat"), ["column1", "column2", "column3"])
    with pytest.raises(InputError, match="save -v7"):
        as_table(written(tmp_path, title + matrix + matrix, "a.mat"))


def test_a_workbook_s_cells_keep_their_types_and_hidden_sheets_stay_hidden(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["old", "data"])
    book.active.sheet_state = "hidden"
    book.active = sheet = book.create_sheet("shown")
    for row in [["x", "on", "y"], [1.234, True, 1], [2.125, False, 2], ["3,5", True, 3]]:
        sheet.append(row)
    sheet.append(["#DIV/0!", "#N/A", 4])
    book.save(tmp_path / "a.xlsx")
    problem = pose(tmp_path / "a.xlsx", None, TableOptions())
    np.testing.assert_array_equal(problem.others["x"].numbers, [1.234, 2.125, 3.5, np.nan])
    np.testing.assert_array_equal(problem.others["on"].numbers, [1, 0, 1, np.nan])


def test_the_sheet_with_a_named_column_wins_over_a_cover_with_numbers(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "study.xlsx"
    book.active.append(["Version", 2])
    sheet = book.create_sheet("trials")
    for row in (["load", "wear"], [1, 5], [2, 7], [3, 8]):
        sheet.append(row)
    book.save(path)
    table = as_table(path, expected=["wear"])
    assert table.names == ["load", "wear"] and "sheet 2 of 2" in table.notices[0]
    for expected in ([], ["-1"], ["absent"]):
        assert "sheet 1 of 2" in as_table(path, expected=expected).notices[0]


def test_an_error_names_the_sheet_that_was_guessed(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "study.xlsx") as book:
        FRAME.describe().T.to_excel(book, sheet_name="Summary")
        FRAME.to_excel(book, sheet_name="Trials")
    with pytest.raises(InputError, match=r"\(sheet 'Summary', one of 2\) has no column 'loss'"):
        as_table(path).column("loss")
