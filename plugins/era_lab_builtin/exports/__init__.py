"""The forms that a model can be exported to. Each imports its writer only when it is used."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from era_lab.plugin import ExportOptions, export, option
from era_lab_builtin.exports.evaluation import run_c, run_matlab, run_onnx, run_python

if TYPE_CHECKING:
    from era_lab.exporting import DynamicModel, FittedModel

BOTH = ("table", "dynamic")
ORIGIN = rb"[^\n]*\n([^\n]*\n)?[ *%]*Written by era-lab"


class COptions(ExportOptions):
    precision: Literal["double", "float"] = option("double", "The type of the numbers.")  # type: ignore[assignment]


class WorkbookOptions(ExportOptions):
    rows: int | None = option(None, "How many rows have formulas. By default up to 200.")


@export(
    "python", suffixes=".py", marker=rb'\A"""Predicts ' + ORIGIN, models=BOTH, evaluate=run_python
)
def python(model: FittedModel | DynamicModel, file: Path | None, options: ExportOptions) -> str:
    """A Python module that needs only the standard library."""
    from era_lab_builtin.exports.source import as_source

    return as_source(model, "python", "model")


@export(
    "c",
    COptions,
    suffixes=[".c", ".h"],
    marker=rb"\A/\* Predicts " + ORIGIN,
    models=BOTH,
    evaluate=run_c,
)
def c(model: FittedModel | DynamicModel, file: Path | None, options: COptions) -> str:
    """C99 that allocates nothing. `name` begins its names, and a .h file links from anywhere."""
    from era_lab_builtin.exports.source import as_source

    is_header = file is not None and file.suffix.lower() == ".h"
    name = "model" if options.name is None else options.name
    return as_source(model, "c", name, is_header, options.precision == "float")


@export("matlab", suffixes=".m", marker=rb"\Afunction " + ORIGIN, models=BOTH, evaluate=run_matlab)
def matlab(model: FittedModel | DynamicModel, file: Path | None, options: ExportOptions) -> str:
    """A MATLAB function that needs no toolbox. By default it is named after its file."""
    from era_lab_builtin.exports.source import as_source

    usual = "model" if file is None else file.stem
    return as_source(model, "matlab", usual if options.name is None else options.name)


@export("equation", suffixes=".txt", marker=rb"\A# [^\n]* digits\.\n\n# Inputs\n")
def equation_text(model: FittedModel, file: Path | None, options: ExportOptions) -> str:
    """Lines of arithmetic, for people to read or to paste."""
    from era_lab_builtin.exports.equation import as_equation

    return as_equation(model)


@export("onnx", suffixes=".onnx", marker=rb"(?s)\A\x08.\x12\x07era-lab", evaluate=run_onnx)
def onnx(model: FittedModel, file: Path | None, options: ExportOptions) -> bytes:
    """An ONNX graph in double precision, with standard operators only."""
    from era_lab_builtin.exports.graph import as_onnx

    return as_onnx(model)


def _is_exported_workbook(file: Path) -> bool:
    from era_lab.exporting import workbook_kind
    from era_lab_builtin.exports.workbook.book import WORKBOOK

    return workbook_kind(WORKBOOK).recognises(file)


@export("xlsx", WorkbookOptions, suffixes=".xlsx", marker=_is_exported_workbook)
def xlsx(model: FittedModel, file: Path | None, options: WorkbookOptions) -> bytes:
    """A workbook of live formulas, with no macros."""
    from era_lab_builtin.exports.workbook.book import as_xlsx

    return as_xlsx(model, options.rows)


EXPORTS = (python, c, matlab, equation_text, onnx, xlsx)
