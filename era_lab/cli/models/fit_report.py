"""Draws a fit's report in the terminal."""

from collections.abc import Iterator, Sequence

import numpy as np
from rich import box
from rich.table import Table
from rich.text import Text

from era_lab.charts.description import GREY, GUIDE, Axis, Chart, Ink, Mark, Panel, scatter
from era_lab.cli.charts import print_chart
from era_lab.cli.output import console
from era_lab.models.gathering import gathered
from era_lab.models.report import FitReport
from era_lab.text import printable

PLOTTED_TARGETS = 3  # more would scroll the figures out of sight
LARGEST_CONFUSION = 20  # classes
RUN_SAMPLES = 256  # about as many as a terminal's plot has dots across


def print_report(report: FitReport, *, is_verbose: bool = False) -> None:
    out = console()
    out.print(f"{printable(report.verdict)}\n", style="bold")
    out.print(report.description)
    for equation in report.equations:
        out.print(f"  {equation}", soft_wrap=True)
    if is_verbose:
        out.print(report.making)
    out.print()
    out.print(_table(report.table(), words=2))
    out.print(f"\n{report.explanation}", style="dim")
    if report.notices:
        out.print()
    for notice in report.notices if is_verbose else gathered(report.notices):
        out.print(printable(notice), style="yellow")
    rows = "held-out" if len(report.held_out_rows) else "training"
    if report.confusion is not None and len(report.classes) <= LARGEST_CONFUSION:
        names = [printable(name) for name in report.classes]
        counts = [
            [name, *map("{:,}".format, row)]
            for name, row in zip(names, report.confusion, strict=True)
        ]
        out.print(f"\nThe {rows} rows, by actual class (down) and predicted class (across)")
        out.print(_table([["", *names], *counts], words=1))
    if thresholds := report.threshold_table():
        out.print(f"\nWhat each --threshold would catch among the {rows} rows")
        out.print(_table(thresholds, words=1))
    for chart in _charts(report):
        print_chart(chart)


def _table(lines: Sequence[Sequence[str]], words: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for place, heading in enumerate(lines[0]):
        table.add_column(
            Text(heading), justify="left" if place < words else "right", overflow="fold"
        )
    for line in lines[1:]:
        table.add_row(*map(Text, line))
    return table


def _charts(report: FitReport) -> Iterator[Chart]:
    if report.actual is None or report.predicted is None:
        return
    rows = "held-out" if len(report.held_out_rows) else "training"
    for i, score in enumerate(report.scores[:PLOTTED_TARGETS]):
        actual, predicted = report.actual[:, i], report.predicted[:, i]
        if report.kind == "dynamic":
            samples = np.arange(1, len(actual) + 1)[:RUN_SAMPLES]
            marks = [
                Mark(samples, actual[:RUN_SAMPLES], Ink(GREY), "measured"),
                Mark(samples, predicted[:RUN_SAMPLES], label="simulated"),
            ]
            yield Chart.of(f"{score.target}, in a free run on the first {rows} rows", marks)
        else:
            actual, predicted = actual[~np.isnan(actual)], predicted[~np.isnan(actual)]
            ends = [actual.min(), actual.max()]
            fit = [Mark(ends, ends, GUIDE), scatter(actual, predicted)]
            misses = [Mark(ends, [0, 0], GUIDE), scatter(predicted, actual - predicted)]
            panels = [
                Panel("predicted against actual", Axis(), Axis(), fit),
                Panel("residual against predicted", Axis(), Axis(), misses),
            ]
            yield Chart("fit", f"{score.target}, on the {rows} rows", "", panels, {})
