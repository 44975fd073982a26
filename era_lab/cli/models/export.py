"""`era-lab export`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from era_lab.cli.output import warn
from era_lab.cli.plugin_files import PluginFiles, load_plugins
from era_lab.models.exports import write_export
from era_lab.models.loading import load_fitted


def export(
    model: Path,
    /,
    *,
    to: str | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    name: str | None = None,
    precision: Literal["double", "float"] | None = None,
    rows: int | None = None,
    plugin: PluginFiles = None,
) -> None:
    """Write a fitted model as code, an equation, ONNX or a workbook of live formulas.

    Args:
        model: The file that era-lab fit wrote.
        to: The form, of those in era-lab list exports. By default the output's suffix decides.
        output: The file to write. By default, standard output.
        name: The MATLAB function's name (by default the file's), or the prefix of C's names.
        precision: The type of C's numbers.
        rows: How many rows of a workbook have formulas. By default up to 200.
    """
    if plugin:
        load_plugins(plugin)
    options = {"name": name, "precision": precision, "rows": rows}
    write_export(load_fitted(model), output, to, inputs=[model], **options)
    if output is not None:
        warn(f"Wrote {output}.")
