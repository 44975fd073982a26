"""Files as instruments, loggers, archives and other programs write them."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from odf import opendocument
from odf import table as odf_table
from posed import examples as pose
from scipy import sparse
from scipy.io import savemat

from era_lab import InputError
from era_lab.data.sources import as_table
from era_lab.fitting.options import TableOptions
from era_lab.fitting.tables.examples import spellings

NAMES = ["flow", "Δp", "loss"]
VALUES = np.random.default_rng(0).uniform(1, 90, (12, 3)).round(2)
FRAME = pd.DataFrame(VALUES, columns=NAMES)


def body(separator=",", before=lambda i: ""):
    return "".join(before(i) + separator.join(map(str, row)) + "\n" for i, row in enumerate(VALUES))


HEADER = "flow,Δp,loss\n"
CSV = HEADER + body()
TEXTS = {
    "plain": CSV,
    "settings above": "".join(f"Gain {i},{i / 2}\n" for i in range(300)) + CSV,
    "padded settings": "".join(f"Gain {i},{i / 2},\n" for i in range(30)) + ",,\n" + CSV,
    "aligned settings": "".join(f"Set A{i}    {i}.5\n" for i in range(200))
    + CSV.replace(",", "\t"),
    "comments": '# a "remark, of sorts\n' * 2000 + "# " + CSV.replace(",", ";"),
    "a comment inside": CSV.replace("\n", "\n# checked, twice, today\n", 4),
    "indented comments": CSV.replace(",", "\t").replace("\n", "\n\t\t// set\n  # so, too\n", 4),
    "aligned, with comments": (HEADER + body()).replace(",", "  ").replace("\n", "\n // a\n", 3),
    "settings under the header": f"{HEADER}Probe =,10,1\n{body()}",
    "settings set apart": f"{HEADER}Probe,10,1\nOffset,0.2,-6\n\n{body()}",
    "settings beside the header": f"flow,Δp,loss,Start,Step\nl/s,kPa,W,-1e-3,1e-5\n{body()}",
    "percent comments": "% made by the rig\n% flow Δp loss\n" + body(" "),
    "two rows of units": f"Logger,7,v2\n{HEADER}l/s,kPa,W\nAvg,Smp,Avg\n{body()}",
    "remarks with no blank": "#Site: one, two, three\n#more\n" + CSV,
    "a report above": "Rig report\nModel:  3 terms\n\n b1 = 1 0.5 2.5\n b2 = 4 0.7 1.5\n\n"
    "Rows:  12\n\nData:  flow  Δp  loss\n" + body("   "),
    "a legend": f"{CSV}\nflow: at the inlet, in l/s, hourly\nloss: heat (W)\n\nIssued 2001, 2025\n",
    "a legend with no gap": f"{CSV}flow: at the inlet\nloss: heat\n",
    "a quoted header": f'"Export"\n0,2,0,1,0.1\n12\n"  flow   Δp   loss"\n{body()}',
    "write.table": '"flow" "Δp" "loss"\n' + body(" ", lambda i: f'"{i + 1}" '),
    "write.table with tabs": "flow\tΔp\tloss\n" + body("\t", lambda i: f"car {i}\t"),
    "joined files": CSV.replace(str(VALUES[6, 0]), HEADER + str(VALUES[6, 0])),
    "one name for a date and a time": "flow stamp Δp loss\n"
    + "".join(f"{a} 2024-01-{i + 10} 10:{i + 10} {b} {c}\n" for i, (a, b, c) in enumerate(VALUES)),
    "a record counter": "RECORD," + HEADER + body(",", lambda i: f"{i + 700},"),
    "an id with a gap": "id," + HEADER + body(",", lambda i: f"{i or ''},"),
}


def assert_reads(path, names=NAMES, **options):
    problem = pose(path, None, TableOptions(**options))
    columns = [*map(problem.others.get, problem.inputs), *problem.targets]
    assert [column.name for column in columns] == names
    np.testing.assert_array_equal(np.transpose([column.numbers for column in columns]), VALUES)
    return " ".join(problem.notices)


def written(folder, text, name="a.txt"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize("form", TEXTS)
def test_the_table_is_found(form, tmp_path):
    assert_reads(written(tmp_path, TEXTS[form]))


def test_aligned_names_keep_their_units(tmp_path):
    path = written(tmp_path, "Time (s) Speed [m/s] F\n" + body(" "))
    assert_reads(path, ["Time (s)", "Speed [m/s]", "F"])


@pytest.mark.parametrize("end", ["\n", ",\n"])
def test_names_may_end_in_colons(end, tmp_path):
    path = written(tmp_path, f"Operator:,Ann,Lee\nflow:,Δp:,loss:{end}{body()}")
    assert_reads(path, ["flow:", "Δp:", "loss:"])
    assert_reads(path, ["flow:", "Δp:", "loss:"], target="loss")


def test_no_notice_quotes_what_lies_around_the_table(tmp_path):
    text = f"Ann Lee\n\nAnn,Lee\n1,2\n3,4\n5,6\n\n{CSV}# Ann\n{body()}\nSigned: Ann Lee\n"
    assert as_table(written(tmp_path, text), expected=["loss"]).notices == (
        "Passed over another table, in rows 3 to 6.",
        "Passed over what is not data: 7 rows (1, 3 to 6, 21, 35).",
    )


def test_rows_of_parameters_are_no_header_with_settings(tmp_path):
    top = "".join(f" b{i} = 25 0.{i} 1.9 0.01\n" for i in range(4))
    top += "\nSquares: 0.3\nDeviation: 0.6\nFreedom: 7\nRows: 11\n\n\n\nData:  y  x\n"
    text = top + "".join(f" {y} {x}\n" for y, x, _ in VALUES)
    assert as_table(written(tmp_path, text)).names == ["y", "x"]


def test_labview_s_column_of_comments_has_no_cells(tmp_path):
    top = (
        "LabVIEW Measurement,\nWriter_Version,2\n***End_of_Header***,\n,\nChannels,2,,\n"
        "Samples,12,12,\nX_Dimension,Time,Time,\nX0,0.0E+0,0.0E+0,\n***End_of_Header***,,,\n"
    )
    text = f"{top}flow,Δp,loss,Comment\n{body()}".replace(",", "\t")
    assert_reads(written(tmp_path, text, "a.lvm"), target="loss", ignore="Comment")


def test_one_short_row_is_refused_though_the_last_column_holds_remarks(tmp_path):
    with pytest.raises(InputError, match=r"Row 14 .* has 3 cells"):
        as_table(written(tmp_path, "a,b,c,note\n" + body().replace("\n", ",\n") + "1,3,\n"))


def test_a_slip_in_the_first_row_is_no_header(tmp_path):
    with pytest.raises(InputError, match="Row 1, column 'column1'"):
        pose(written(tmp_path, "about 3,1.5,2.5\n" + body()), None, TableOptions())


def test_rows_that_go_on_after_a_remark_are_not_lost(tmp_path):
    with pytest.raises(InputError, match=r"rows 1 to 13 .*; rows 17 to 28"):
        as_table(written(tmp_path, f"{CSV}\nPower cut\n\n{body()}"))


def test_an_outage_in_a_log_is_named_or_missing(tmp_path):
    path = written(tmp_path, CSV + "OFF,OFF,OFF\n" * 4 + body())
    with pytest.raises(InputError, match="Row 14, column 'loss'"):
        pose(path, None, TableOptions())
    assert len(pose(path, None, TableOptions(missing="OFF")).table) == 24


def test_a_station_s_heading_is_no_header(tmp_path):
    path = written(tmp_path, "Hilltop\n 37.70 105.92\n" + body(" "))
    assert "2 rows (1 to 2)" in assert_reads(path, ["column1", "column2", "column3"])


@pytest.mark.parametrize("other", ["a,b,c\n" + body(), "a,b\n" + "1,2\n3,4\n" * 6])
def test_several_tables_are_named_and_skip_or_a_name_chooses(other, tmp_path):
    path = written(tmp_path, f"{other}\nSecond run\n{CSV}")
    with pytest.raises(InputError, match=r"2 tables: rows 1 to 13 \(a, b.*rows 16 to 28 \(flow"):
        as_table(path)
    assert_reads(path, skip=15)
    assert "another table, in rows 1 to 13" in assert_reads(path, target="loss")
    assert pose(path, None, TableOptions(skip=0)).inputs[0] == "a"


def test_words_that_recur_among_numbers_do_not_split_a_table(tmp_path):
    rows = [f"{('2', '3', '4', '5more')[i % 4]},{('2', '4', 'more')[i % 3]},ok" for i in range(48)]
    assert len(as_table(written(tmp_path, "doors,seats,y\n" + "\n".join(rows)))) == 48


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


@pytest.mark.skipif("ERA_LAB_DATA" not in os.environ, reason="ERA_LAB_DATA is not set")
@pytest.mark.parametrize(
    "name",
    [
        "logger_toa5.dat",
        "long_comments.csv",
        "long_preamble.txt",
        "quoted_header.txt",
        "legend_footer.csv",
        "names.arff",
        "station_header.dat",
        "below_limit_few.csv",
        "below_limit_most.csv",
    ],
)
def test_the_shared_awkward_files(name):
    problem = pose(Path(os.environ["ERA_LAB_DATA"], "awkward", name), None, TableOptions())
    assert (len(problem.table), len(problem.inputs), problem.categorical) == (40, 2, set())
    assert problem.targets[0].name.lower() == ("column3" if "station" in name else "flux")
    assert problem.targets[0].numbers[[0, -1]].tolist() == [16.462, 12.226]


@pytest.mark.skipif("ERA_LAB_DATA" not in os.environ, reason="ERA_LAB_DATA is not set")
def test_the_shared_awkward_logs():
    def read(name, rows, names):
        table = as_table(Path(os.environ["ERA_LAB_DATA"], "awkward", name))
        assert (len(table), ",".join(table.names)) == (rows, names)
        return table

    read("scope_settings_under_header.csv", 72, "Channel,CH 1,CH 2")
    read("scope_longer_header.csv", 72, "X,CH1,CH2")
    read("comment_among_rows.txt", 72, "time,heater,temp,volts,amps")
    assert "only MATLAB" in read("vectors_beside_object.mat", 20, "u,y").notices[0]
    assert read("trailing_minus.csv", 120, "time,valve,level").column(2).numbers[0] == -0.316
    heater = read("windows_nan.csv", 72, "time,heater,temp").column(2)
    assert np.isnan(heater.numbers[4]) and not len(heater.unreadable)
    for name, label in {"label_no_break_space": "site", "accent_forms": "material"}.items():
        table = as_table(Path(os.environ["ERA_LAB_DATA"], "awkward", f"{name}.csv"))
        assert len(spellings(table.column(label).labels)) == 3
    with pytest.raises(InputError, match="save it again"):
        read("zip_times_differ.xlsx", 12, "x,y")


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


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_notes_beside_the_table_are_no_columns(suffix, tmp_path):
    grid, path = pd.DataFrame([NAMES, *VALUES], columns=range(3)), tmp_path / f"a.{suffix}"
    grid = grid.reindex(columns=range(6)).astype(object)
    grid.iloc[2:4, 4:] = [["mean", 45.5], ["count", 12]]
    (grid.to_csv if suffix == "csv" else grid.to_excel)(path, header=False, index=False)
    table = as_table(path)
    assert table.names == NAMES and "notes beside the table" in table.notices[0]
    np.testing.assert_array_equal(table.column("loss").numbers, VALUES[:, 2])
    assert as_table(path, expected=["column5"]).names == [*NAMES, "column5"]
    assert as_table(path, expected=["5"]).names == [*NAMES, "column4", "column5"]
