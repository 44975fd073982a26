"""Prints a chart, where the terminal can show one."""

from rich.segment import SegmentLines

from era_lab.charts.description import Chart
from era_lab.charts.terminal import ANY_BACKGROUND, draw
from era_lab.cli.output import console
from era_lab.text import plain

WIDTH, HEIGHT = 78, 13  # characters


def print_chart(chart: Chart) -> None:
    out = console()
    if not out.options.ascii_only:
        out.print(f"\n{plain(chart.title)}", style="bold")
        lines = draw(chart, min(out.width, WIDTH), HEIGHT, ANY_BACKGROUND)
        out.print(SegmentLines(lines, new_lines=True))
