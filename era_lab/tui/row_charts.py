"""The charts that compare a row with the others of its task."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from era_lab.analysis.curves import Cost, Measure
from era_lab.analysis.names import short_names
from era_lab.analysis.statistics import success_against_cost
from era_lab.charts.description import COLOURS, Axis, Chart, Ink, Mark, extent, pieces
from era_lab.report.convergence import error_against_cost
from era_lab.tui.rows import ExperimentRow
from era_lab.tui.widgets.plot import ChartOrNote, Note

Inks = Mapping[ExperimentRow, Ink]
Names = Mapping[ExperimentRow, str]

UNITS: dict[Cost, str] = {"efes": "EFEs", "seconds": "seconds"}
COMPARED = len(COLOURS)
BINS = 60  # of a histogram
TALLEST_BAR = 0.8  # of the room between two histograms


def compared(rows: Sequence[ExperimentRow], current: ExperimentRow) -> Sequence[ExperimentRow]:
    """Return the row's page of its task's rows, so that moving within it changes nothing."""
    alike = [row for row in rows if row.contest == current.contest]
    first = alike.index(current) // COMPARED * COMPARED
    first = min(first, max(len(alike) - COMPARED, 0))  # so that the last page is full too
    return alike[first : first + COMPARED]


def charts_of(rows: Sequence[ExperimentRow], by_error: bool) -> list[ChartOrNote]:
    """Return every chart that would not be empty, the most telling first."""
    inks = {
        row: Ink.numbered(place)._replace(symbol=str(row.number)) for place, row in enumerate(rows)
    }
    experiments = {row: row.experiment for row in rows if row.experiment}
    names = dict(zip(experiments, short_names(list(experiments.values())), strict=True))
    by_efes, by_time = (_errors(inks, names, "error", by) for by in UNITS)
    tests = [_errors(inks, names, "test_error", by) for by in UNITS]
    successes = histograms = None
    has_budget = any(row.experiment and row.experiment.settings.budgets for row in rows)
    if any(len(row.figures.costs) for row in rows) and not (by_error and has_budget):
        ran = {row: ink for row, ink in inks.items() if row.figures.runs}
        successes, histograms = _successes(ran, names), _histograms(ran)
    charts: list[ChartOrNote | None] = [successes, by_efes, histograms, by_time, *tests]
    if by_error:
        charts = [by_efes, by_time, *tests, successes, histograms]
    if by_efes is None:
        is_old = any(row.figures.runs and not row.figures.curves for row in rows)
        reason = "Runs that were stored before\nera-lab 0.3 have no curves."
        charts.append(Note("Best error against EFEs", reason if is_old else ""))
    return [chart for chart in charts if chart is not None]


def _errors(inks: Inks, names: Names, of: Measure, by: Cost) -> Chart | None:
    curves = {row: row.curves[of, by] for row in inks if (of, by) in row.curves}
    if not curves:
        return None
    named = {names[row]: (quartiles, inks[row]) for row, quartiles in curves.items()}
    return error_against_cost(named, of, UNITS[by], with_bands=False)


def _successes(inks: Inks, names: Names) -> Chart:
    marks = []
    for row, ink in inks.items():
        costs, shares = success_against_cost(row.figures.costs)
        percents = 100 * row.figures.success * shares
        x = np.r_[costs.min(initial=math.inf), costs, math.inf]
        marks.append(Mark(x, np.r_[0, percents, percents.max(initial=0)], ink, names[row]))
    return Chart.of("Success % against EFEs", marks, Axis(is_log=True), Axis(limits=(0, 100)))


def _histograms(inks: Inks) -> Chart:
    """One above another, each with its base at a tick that bears its row's number."""
    edges = np.geomspace(*extent([row.figures.costs for row in inks], is_log=True), BINS + 1)
    marks, ticks = [], {}
    for base, (row, ink) in enumerate(reversed(list(inks.items()))):
        counts = np.histogram(row.figures.costs, edges)[0]
        is_used = counts > 0
        left, right = edges[:-1][is_used], edges[1:][is_used]
        top = base + TALLEST_BAR * counts[is_used] / counts.max(initial=1)
        bars = pieces(left, right, right, left), pieces(base, base, top, top)
        marks.append(Mark(*bars, Ink(ink.colour, "area")))
        ticks[float(base)] = ink.symbol
    x = Axis(is_log=True, limits=(edges[0], edges[-1]))
    y = Axis(limits=(0, len(inks)), ticks=ticks)
    return Chart.of("Spread of EFEs in successes", marks, x, y)
