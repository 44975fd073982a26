"""Runs exported files, so that the contract can hold them against the model."""

import ctypes
import runpy
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

from era_lab.plugin import InputError, Matrix

MOST_OUTPUTS = 100  # classes


def run_python(file: Path, rows: Matrix) -> Any:
    module = runpy.run_path(str(file))
    return module.get("predict_proba", module["predict"])(rows)


def run_c(file: Path, rows: Matrix) -> Any:
    _call("cc", "-shared", "-fPIC", file.name, "-o", "model.so", "-lm", folder=file.parent)
    predict = ctypes.CDLL(str(file.with_name("model.so"))).model_predict
    outputs = np.full((len(rows), MOST_OUTPUTS), np.nan)
    for row, answers in zip(np.ascontiguousarray(rows), outputs, strict=True):
        predict(row.ctypes, answers.ctypes)
    return outputs[:, ~np.isnan(outputs).all(axis=0)]


def run_matlab(file: Path, rows: Matrix) -> Any:
    """In GNU Octave. A classifier's probabilities are its second answer."""
    np.savetxt(file.with_name("rows.txt"), rows)
    script = (
        f"answers = cell(1, nargout('{file.stem}'));"
        f"[answers{{:}}] = {file.stem}(load('rows.txt'));"
        "dlmwrite('answers.txt', answers{min(2, end)}, 'precision', 17)"
    )
    _call("octave-cli", "--eval", script, folder=file.parent)
    return np.loadtxt(file.with_name("answers.txt"), delimiter=",")


def run_onnx(file: Path, rows: Matrix) -> Any:
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(str(file)).run(None, {"X": rows})[-1]


def _call(program: str, *arguments: str, folder: Path) -> None:
    if shutil.which(program) is None:
        raise InputError(f"Running this form needs the program {program}.")
    subprocess.run([program, *arguments], cwd=folder, check=True, capture_output=True)
