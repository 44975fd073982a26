"""Each step function is run by its own interpreter or compiler, and held against `simulate`."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from fitting.dynamics.systems import case, made

import era_lab
from era_lab.fitting.export import export

pytestmark = pytest.mark.parametrize(("inputs", "outputs"), [(1, 1), (2, 2), (0, 1)])

C_PROGRAM = """
#include <stdio.h>
#include "plant.h"
int main(void) {
    plant_state state;
    double row[8], y[8];
    for (int t = 0; t < 40; t++) {
        for (int k = 0; k < U + Y; k++)
            if (scanf("%lf", row + k) != 1) return 1;
        if (t == 0) plant_start(&state, row, row + U);
        plant_step(&state, row, t < 12 ? row + U : NULL, y);
        for (int k = 0; k < Y; k++) printf("%.17g ", y[k]);
    }
    return 0;
}
"""
OCTAVE_PROGRAM = """
rows = load('rows.txt'); state = [];
for t = 1:40
    if t <= 12
        [y, state] = plant(state, rows(t, 1:U), rows(t, U + 1:end));
    else
        [y, state] = plant(state, rows(t, 1:U));
    end
    fprintf('%.17g ', y);
end
"""


def run(folder, *command, given=""):
    done = subprocess.run(
        command, input=given, cwd=folder, capture_output=True, text=True, timeout=100
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def stepped(inputs, outputs, folder, form, file):
    """Write the export and its rows. Return a check of the numbers that a program prints."""
    model, u, start, expected = case(inputs, outputs, is_coded=True)
    measured = np.pad(start, ((0, 28), (0, 0)), constant_values=np.nan)
    model.export(folder / file, to=form, name="plant")
    np.savetxt(folder / "rows.txt", np.column_stack([u, measured]))

    def check(printed):
        answers, is_free = (
            np.array(printed.split(), float),
            np.isnan(measured) | (abs(measured) >= 1e3),
        )
        np.testing.assert_allclose(answers[is_free.ravel()], expected[is_free], rtol=1e-11)

    return check


def test_python_needs_only_the_standard_library(inputs, outputs, tmp_path):
    model, u, start, expected = case(inputs, outputs, is_coded=True)
    model.export(tmp_path / "plant.py")
    code = "import plant, json, sys; print(json.dumps(plant.simulate(*json.load(sys.stdin))))"
    printed = run(
        tmp_path, sys.executable, "-S", "-c", code, given=json.dumps([u.tolist(), start.tolist()])
    )
    np.testing.assert_allclose(
        np.reshape(json.loads(printed), expected.shape), expected, rtol=1e-11
    )


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_c(inputs, outputs, tmp_path):
    check = stepped(inputs, outputs, tmp_path, "c", "plant.h")
    (tmp_path / "main.c").write_text(C_PROGRAM)
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    run(tmp_path, "cc", *strict, f"-DU={inputs}", f"-DY={outputs}", "main.c", "-o", "main", "-lm")
    check(run(tmp_path, tmp_path / "main", given=(tmp_path / "rows.txt").read_text()))


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="Octave is not installed")
def test_matlab(inputs, outputs, tmp_path):
    check = stepped(inputs, outputs, tmp_path, "matlab", "plant.m")
    check(run(tmp_path, "octave-cli", "--norc", "--eval", f"U = {inputs};{OCTAVE_PROGRAM}"))


def test_other_forms_say_that_they_cannot(inputs, outputs):
    for form, more in (("onnx", {}), ("equation", {}), ("xlsx", {}), ("c", {"precision": "float"})):
        with pytest.raises(era_lab.InputError, match=r"only (to c, matlab|in double)"):
            export(made(inputs, outputs), form, **more)
