"""Finding the table in files as instruments, loggers and archives write them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from posed import examples as pose
from sample_table import CSV, HEADER, NAMES, VALUES, assert_reads, body, written

from era_lab import InputError
from era_lab.data.sources import as_table
from era_lab.fitting.options import TableOptions
from era_lab.fitting.tables.examples import spellings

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
