"""The model file, `era-lab fit` and `era-lab predict`."""

import csv
import io
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import era_lab
from era_lab import InputError
from era_lab.cli.main import execute
from era_lab.fitting.api import fit_model

QUICK = ["--hidden", "3", "--networks", "2"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """y = 1000 + 50 x for x in [100, 200], and 500 more for steel."""
    folder = tmp_path_factory.mktemp("fit")
    metals = np.resize(["steel", "tin"], 60)
    lines = (
        f"{x},{1000 + 50 * x + 500 * (metal == 'steel')},{metal}\n"
        for x, metal in zip(np.linspace(100, 200, 60), metals, strict=True)
    )
    (folder / "data.csv").write_text("x,y,metal\n" + "".join(lines))
    arguments = [str(folder / "data.csv"), "--target", "y", "-o", str(folder / "model.json")]
    assert execute(["fit", *arguments, *QUICK]) == 0
    return folder


@pytest.fixture
def predict(folder, tmp_path, capsys):
    def run(content):
        (tmp_path / "new.csv").write_text(content)
        capsys.readouterr()
        status = execute(["predict", str(folder / "model.json"), str(tmp_path / "new.csv")])
        out, err = capsys.readouterr()
        return status, list(csv.reader(io.StringIO(out))), err

    return run


def test_a_reloaded_model_predicts_the_same_in_a_process_without_numba(tmp_path):
    x = np.linspace(100, 200, 50)
    model = era_lab.fit(x, 1000 + 50 * x, hidden=2, networks=2)
    model.save(tmp_path / "model.json")
    np.savetxt(tmp_path / "x.txt", x)
    script = (
        "import sys; from era_lab.cli.main import execute;"
        "execute(['predict', 'model.json', 'x.txt']); assert 'numba' not in sys.modules"
    )
    out = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    again = [float(row[-1]) for row in list(csv.reader(io.StringIO(out)))[1:]]
    assert again == model.predict(x).tolist()
    np.testing.assert_allclose(again, 1000 + 50 * x, rtol=1e-3)


@pytest.mark.parametrize(
    "content",
    [
        "x,metal\n150,tin\n",
        "Metal;extra;X\nTIN;?;150,0\n",
        "150,tin\n",
        "150,0,tin\n",
    ],
)
def test_columns_are_matched_by_name_or_else_by_position(content, predict):
    status, rows, _ = predict(content)
    assert (status, len(rows), rows[0][-2:]) == (0, 2, ["note", "predicted_y"])
    note = "metal = 'TIN' was taken as 'tin'" if "TIN" in content else ""
    assert (rows[1][-2], float(rows[1][-1])) == (note, pytest.approx(8500, rel=1e-3))


def test_every_row_is_answered_and_the_doubtful_ones_are_named(predict):
    _, rows, err = predict("x,metal\n150,tin\n900,tin\n150,gold\nNA,NA\n")
    notes = [row[-2] for row in rows[1:]]
    assert notes == [
        "",
        "x = 900 is outside the training range 100 to 200",
        "metal = 'gold' is an unseen category",
        "x is missing; metal is missing",
    ]
    assert np.isfinite([float(row[-1]) for row in rows[1:]]).all()
    assert "Row 3: x = 900" in err and "Row 4: metal" in err


def test_text_stays_text_in_a_spreadsheet(predict):
    _, rows, _ = predict("x,metal,=head\n-150,@tin,=1+1\n150,tin,-2+3\n")
    assert [row[:3] for row in rows] == [
        ["x", "metal", "'=head"],
        ["-150", "'@tin", "'=1+1"],
        ["150", "tin", "'-2+3"],
    ]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("x,alloy\n150,tin\n", "lacks the model's column 'metal'"),
        ("x,metal\n150,tin\n15O,tin\n160,tin\n", "Row 3, column 'x'"),
        ("x,metal\n150,tin\n15O,tin\n", "Row 3, column 'x'"),
        ("x,metal\nabc,tin\n150,tin\n160,tin\n", "Row 2, column 'x'"),
    ],
)
def test_bad_data_gives_no_predictions(content, complaint, predict):
    status, rows, err = predict(content)
    assert (status, rows) == (2, []) and complaint in err


def test_the_report_as_text_and_as_json(folder, capsys):
    command = ["fit", str(folder / "data.csv"), *QUICK]
    execute([*command, "--target", "y"])
    out = capsys.readouterr().out
    assert all(words in out for words in ("held out", "linear baseline", "residual against"))
    execute([*command, "--target", "metal", "--json", "--single", "--no-refit"])
    report = json.loads(capsys.readouterr().out)
    assert (report["kind"], report["classes"]) == ("classification", ["steel", "tin"])
    assert (len(report["networks"]), report["refitted"]) == (1, False)
    assert np.sum(report["confusion"]) == report["held_out"] == 12


def test_the_data_are_never_overwritten(folder):
    before = (data := folder / "data.csv").read_bytes()
    assert execute(["fit", str(data), "--target", "y", "-o", str(data)]) == 2
    assert execute(["predict", str(folder / "model.json"), str(data), "-o", str(data)]) == 2
    assert data.read_bytes() == before


def test_a_failed_save_leaves_the_earlier_file(folder, tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model.json").write_text(earlier := (folder / "model.json").read_text())
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match="No space left"):
        era_lab.load(folder / "model.json").save(path)
    assert path.read_text() == earlier and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda model: model.update(version=4), "version 4"),
        (lambda model: model.pop("format"), "not an era-lab model"),
        (lambda model: model["members"][0]["weights"].pop(), "members.0.*needs 16 weights"),
        (lambda model: model["inputs"][1].update(categories=["\ud800", "tin"]), "damaged"),
        (
            lambda model: model.update(
                targets=[{"kind": "classes", "name": "y", "classes": [0, 10**400]}]
            ),
            "classes",
        ),
        (lambda model: model["inputs"].pop(), "must have 1 inputs"),
        (lambda model: model["members"][0].update(activation="isru"), "needs a plugin.*isru"),
        (lambda model: model["inputs"][0].update(scale=float("nan")), "scale"),
    ],
)
def test_a_damaged_model_is_explained(damage, complaint, folder, tmp_path):
    damage(stored := json.loads((folder / "model.json").read_text()))
    (tmp_path / "model.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=complaint):
        era_lab.load(tmp_path / "model.json")


def test_csv_is_not_written_under_a_workbook_s_name(folder, tmp_path, capsys):
    (book := tmp_path / "results.ods").write_text("earlier")
    files = [str(folder / "model.json"), str(folder / "data.csv")]
    assert execute(["predict", *files, "-o", str(book)]) == 2
    assert "written as CSV" in capsys.readouterr().err and book.read_text() == "earlier"


def test_no_file_of_another_kind_is_replaced(folder, tmp_path):
    data, model = str(folder / "data.csv"), str(folder / "model.json")
    (other := tmp_path / "other.csv").write_text("x,note\n1,2\n")
    assert execute(["fit", data, "-o", str(other)]) == 2
    assert execute(["predict", model, data, "-o", str(other)]) == 2
    assert execute(["export", model, "--to", "c", "-o", str(other)]) == 2
    assert other.read_text() == "x,note\n1,2\n"
    (store := tmp_path / "store.db").write_bytes(b"SQLite format 3\0")
    with pytest.raises(InputError, match="is not a model file"):
        era_lab.load(model).save(store)
    assert store.read_bytes() == b"SQLite format 3\0"


@pytest.mark.parametrize("name", ["a.csv", "a.py", "a.c", "a.h", "a.m", "a.txt", "a.onnx"])
def test_an_output_replaces_an_earlier_one(name, folder, tmp_path):
    model, data = str(folder / "model.json"), str(folder / "data.csv")
    command = ["predict", model, data] if name == "a.csv" else ["export", model]
    assert [execute([*command, "-o", str(tmp_path / name)]) for _ in range(2)] == [0, 0]


def test_an_interrupted_fit_is_saved_beside_a_finished_one(folder, tmp_path, monkeypatch, capsys):
    def interrupted(X, y, settings, show, _):
        def press(progress):
            if progress.stage.startswith("training"):
                cancel.set()

        return fit_model(X, y, settings, press, cancel := threading.Event())

    monkeypatch.setattr("era_lab.fitting.api.fit_model", interrupted)
    (good := tmp_path / "good.json").write_bytes(finished := (folder / "model.json").read_bytes())
    for name in ("good.interrupted.json", "good.interrupted2.json"):
        command = ["fit", str(folder / "data.csv"), "--target", "y", "--json", "-o", str(good)]
        assert execute([*command, *QUICK]) == 130
        assert json.loads(capsys.readouterr().out)["model"] == str(tmp_path / name)
        assert era_lab.load(tmp_path / name).training["interrupted"]
    assert good.read_bytes() == finished


def test_every_row_gets_a_prediction(predict):
    _, rows, _ = predict("who,x,metal\n,,\nAnn,150,tin\n,,\nMax,160,tin\n,,\n")
    assert [row[0] for row in rows[1:]] == ["", "Ann", "", "Max", ""]


def test_skip_and_missing_on_the_command_line(tmp_path, capsys):
    rows = "".join(f"{-1 if i % 9 == 0 else i},{i % 7},{2 * i}\n" for i in range(1, 30))
    (data := tmp_path / "a.csv").write_text(f"p,q,r\n{rows}\na,b,y\n{rows}")
    assert execute(["fit", str(data), *QUICK]) == 2
    assert "'skip' to 0 or 31" in capsys.readouterr().err
    assert execute(["fit", str(data), "--skip", "31", "--missing", "-1", "--json", *QUICK]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["rows"], report["inputs"]) == (29, ["a", "b"])
    assert any("'a' is missing in 3 of" in notice for notice in report["notices"])


def test_limits_and_directions_are_flags_and_the_method_waits_for_verbose(folder, capsys):
    arguments = ["fit", str(folder / "data.csv"), "--target", "y", "--hidden", "0"]
    assert execute([*arguments, "--limits", "-5..9000", "--monotone", "x=-1"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert printed.startswith("On rows that it had not seen") and "trained by" not in printed
    assert "never rises with more x" in printed and "y = min(9000, max(-5, " in printed
    assert execute([*arguments, "--verbose"]) == 0
    assert "trained by lm with bayes" in " ".join(capsys.readouterr().out.split())


def test_a_reader_that_leaves_early_costs_no_file(in_an_empty_folder, spawn, write):
    write("line.csv", "x,y\n" + "".join(f"{k},{2 * k + k % 3}\n" for k in range(30)))
    for command, page in (
        ("fit line.csv --recipes linear -o m.json", "fit"),
        ("optimise m.json --max", "best"),
    ):
        process = spawn(f"{command} --report {page}.html")
        process.stdout.close()
        process.wait()
        assert "</html>" in Path(f"{page}.html").read_text(encoding="utf-8")
