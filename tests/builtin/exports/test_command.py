import runpy
import subprocess
import sys

import numpy as np
import pytest
from builtin.exports.models import CASES

import era_lab
from era_lab.cli.main import execute


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CASES["plain"][0].save("model.json")


def test_scaling_survives_a_fit_a_file_and_an_export():
    x = np.linspace(100, 200, 30)
    model = era_lab.fit(x, 1000 + 50 * x, hidden=2, networks=2)
    model.save("model.json")
    assert execute(["export", "model.json", "-o", "line.py"]) == 0
    predicted = runpy.run_path("line.py")["predict"](x[:, None])
    np.testing.assert_allclose(predicted, model.predict(x), rtol=1e-11)
    np.testing.assert_allclose(predicted, 1000 + 50 * x, rtol=1e-2)


@pytest.mark.parametrize("form", ["python", "c", "matlab", "equation", "onnx", "xlsx"])
def test_standard_output_is_the_same_as_a_file(form, capsysbinary, tmp_path):
    assert execute(["export", "model.json", "--to", form]) == 0
    assert execute(["export", "model.json", "--to", form, "-o", "model.out"]) == 0
    assert capsysbinary.readouterr().out == (tmp_path / "model.out").read_bytes() != b""


@pytest.mark.parametrize("file", ["drag.m", "drag.h", "drag.xlsx"])
def test_python_writes_what_the_command_does(file, tmp_path):
    assert execute(["export", "model.json", "-o", file]) == 0
    written = (tmp_path / file).read_bytes()
    era_lab.load("model.json").export(file)
    assert (tmp_path / file).read_bytes() == written


def test_a_matlab_function_is_named_after_its_file(tmp_path):
    assert execute(["export", "model.json", "-o", "drag.m"]) == 0
    assert (tmp_path / "drag.m").read_text().startswith("function Y = drag(X)\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.json", "Give the form"),
        ("absent.json --to c", "Cannot read absent.json"),
        ("model.json --to c -o model.json", "has another use"),
        ("model.json --to c -o .", "cannot be written"),
        ("model.json -o my-model.m", "cannot name a function"),
        ("model.json -o end.m", "cannot name a function"),
        ("model.json -o size.m", "cannot name a function"),
        ("model.json -o cell.m", "cannot name a function"),
        ("model.json -o tanh.m", "cannot name a function"),
        ("model.json -o m.py --precision float", "it should be 'double'"),
        ("model.json -o m.c --rows 3", "no option 'rows'"),
        ("model.json -o m.xlsx --rows 0", "may have 1 to"),
        ("model.json -o m.xlsx --rows 1000000", "may have 1 to"),
        ("model.json --to c --name a();", "cannot name a function"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(arguments, message, capsys, tmp_path):
    assert execute(["export", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["model.json"]
    assert era_lab.load("model.json") == CASES["plain"][0]


def test_needs_no_compiler_and_says_what_onnx_needs():
    code = (
        "import sys; sys.modules.update(onnx=None, numba=None); "
        "from era_lab.cli.main import execute; "
        "print(*(execute(['export', 'model.json', '-o', f]) for f in ('m.c', 'm.onnx')))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "0 2\n"
    assert "pip install 'era-lab[onnx]'" in done.stderr
