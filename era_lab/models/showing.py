"""Shows a chart from Python: in a file, a notebook or the terminal."""

import os
from importlib import import_module
from pathlib import Path
from typing import get_args

from rich.console import Console
from rich.segment import SegmentLines

from era_lab.charts.description import Chart
from era_lab.charts.drawing import FileFormat, as_bytes, svg
from era_lab.charts.layout import chart_sheet
from era_lab.charts.terminal import ANY_BACKGROUND, draw
from era_lab.data.writing import FIGURE, write_bytes
from era_lab.errors import InputError

POINTS_ACROSS = 500.0  # about a page's text
LINES = 16  # of a terminal, for one row of panels


def show(chart: Chart, path: str | os.PathLike[str] | None) -> None:
    console = Console()
    if path is not None:
        formats = {f".{name}": name for name in get_args(FileFormat)}
        if (suffix := Path(path).suffix.lower()) not in formats:
            raise InputError(f"The name of a plot must end in {' or '.join(formats)}.")
        drawn = as_bytes(chart_sheet(chart, POINTS_ACROSS), formats[suffix])
        write_bytes(Path(path), FIGURE, drawn)
    elif console.is_jupyter:
        notebook = import_module("IPython.display")
        notebook.display(notebook.SVG(svg(chart_sheet(chart, POINTS_ACROSS))))
    else:
        for first in range(0, len(chart.panels), chart.columns):
            row = chart._replace(panels=chart.panels[first : first + chart.columns])
            lines = draw(row, console.width, LINES, ANY_BACKGROUND)
            console.print(SegmentLines(lines, new_lines=True))
