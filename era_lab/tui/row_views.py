"""How a row looks: its cells, its details, and the charts that compare it with its neighbours."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from era_lab.analysis.figures import FIGURES
from era_lab.analysis.result import OTHER
from era_lab.analysis.statistics import success_against_cost
from era_lab.analysis.table import describe_tuning, duration, number, percent, span
from era_lab.charts.description import Axis, Chart, Ink, Mark, extent, pieces
from era_lab.execution.job import State
from era_lab.scenarios.races import GridRace, tuning_of
from era_lab.tui.rows import ExperimentRow
from era_lab.tui.widgets.plot import ChartOrNote, Note
from era_lab.tui.widgets.sheet import Cell, SheetColumn

COMPARED = 6
BAR = 5
BINS = 60  # of a histogram
TONES = {"pass": "good", "inconclusive": "", "FAIL": "bad", "ERROR": "bad"}
MARKS = {
    "pass": ("✓", "$text-success"),
    "inconclusive": ("? inconclusive:", "$text-warning"),
    "fail": ("✗", "$text-error"),
}


def _published(row: ExperimentRow, figure: str) -> float:
    value = getattr(row.experiment and row.experiment.published, figure, None)
    return math.nan if value is None else float(value)


def _trapped(row: ExperimentRow) -> float:
    return sum(share for level, share in row.figures.minima.items() if level != OTHER)


# Each column, and the key that sorts by it.
COLUMNS: dict[SheetColumn, Callable[[ExperimentRow], Any]] = {
    SheetColumn("#", 3): lambda row: row.number,
    SheetColumn("experiment", 16, False, grows=3, keeps_end=True): lambda row: row.label,
    SheetColumn("progress", 9, False): lambda row: (
        row.figures.runs / max(row.runs, 1),
        row.state.value,
    ),
    SheetColumn("success %", 10): lambda row: row.figures.success,
    SheetColumn("95% CI", 7, spare=1): lambda row: row.figures.interval[0],
    SheetColumn("paper", 6): lambda row: _published(row, "success"),
    SheetColumn(" % at each minimum", 27, False, spare=11): _trapped,
    SheetColumn("med EFEs", 9): lambda row: row.figures.median,
    SheetColumn("paper ", 7, spare=14): lambda row: _published(row, "median_efes"),
    SheetColumn("ERT", 7): lambda row: row.figures.ert,
    SheetColumn("ERT 95% CI", 13, spare=12): lambda row: row.figures.ert_interval[0],
    SheetColumn("CPU", 8, spare=1): lambda row: row.figures.seconds,
    SheetColumn("check", 6, False): lambda row: row.figures.check,
    SheetColumn("scenario", 12, False, grows=1, spare=30, keeps_end=True): lambda row: (
        row.scenario.title
    ),
}


def columns(rows: Sequence[ExperimentRow]) -> list[SheetColumn]:
    """The longest verdict takes its room from the names only while a row has it."""
    longest = max((len(row.figures.check) for row in rows), default=0)
    return [c._replace(width=max(c.width, longest)) if c.heading == "check" else c for c in COLUMNS]


def empty_columns(rows: Sequence[ExperimentRow]) -> set[int]:
    """Name the columns that none of these rows will ever fill."""
    experiments = [row.experiment for row in rows if row.experiment]
    papers = [experiment.published for experiment in experiments if experiment.published]
    filled = {
        "paper": any(paper.success is not None for paper in papers),
        "paper ": any(paper.median_efes is not None for paper in papers),
        " % at each minimum": any(experiment.task.minima for experiment in experiments),
        "check": any(experiment.expect.model_fields_set for experiment in experiments),
        "scenario": len({row.scenario.title for row in rows}) > 1,
    }
    return {k for k, column in enumerate(COLUMNS) if not filled.get(column.heading, True)}


def ordered(rows: Sequence[ExperimentRow], column: int, descending: bool) -> list[ExperimentRow]:
    """Rows that lack the figure come last, whichever way the rest go."""
    key = list(COLUMNS.values())[column]
    pairs = [(key(row), row) for row in rows]
    lacking = [row for value, row in pairs if value != value]
    known = sorted((p for p in pairs if p[0] == p[0]), key=lambda p: p[0], reverse=descending)
    return [row for _, row in known] + lacking


def matches(row: ExperimentRow, words: Sequence[str]) -> bool:
    parts = row.experiment.labels.values() if row.experiment else ()
    state = "error" if row.figures.problem else row.state.value
    text = " ".join(
        [row.label, *parts, row.scenario.title, row.scenario.name, state, row.figures.check]
    )
    return all(word in text.lower() for word in words)


def _progress(row: ExperimentRow) -> Cell:
    share = row.figures.runs / row.runs
    if row.state is State.RUNNING:
        filled = int(share * BAR)
        return Cell(f"{'█' * filled}{'░' * (BAR - filled)} {int(100 * share):>2}%")
    if row.state is State.DONE:
        return Cell(f"✓ {_short(row.runs)}", "muted")
    if row.races and not row.has_ended:
        return Cell("tuning")
    return Cell(row.state.value, "muted" if row.state is State.QUEUED else "")


def _short(count: float) -> str:
    return (
        f"{count:,.0f}"
        if count < 1e5
        else f"{count / 1e3:.0f}k"
        if count < 1e6
        else f"{count / 1e6:.3g}M"
    )


def _cost(value: float | None) -> str:
    return _short(value) if value and 1e5 <= value < math.inf else number(value)


def cells(row: ExperimentRow) -> list[Cell]:
    figures, name = row.figures, [Cell(str(row.number), "muted"), Cell(row.label)]
    if row.is_marked:
        name[0] = Cell(f"●{row.number}", "good")
    if figures.problem:
        return [*name, Cell(f"ERROR {figures.problem}", "bad")]
    low, high = figures.interval
    minima = [f"{at:>7}:{percent(share):>5}" for at, share in figures.minima.items() if at != OTHER]
    return [
        *name,
        _progress(row),
        Cell(percent(figures.success)),
        Cell(f"{math.floor(100 * low)}-{math.ceil(100 * high)}" if figures.runs else "", "muted"),
        Cell(percent(_published(row, "success")), "muted"),
        Cell(" ".join(minima)),
        Cell(_cost(figures.median)),
        Cell(_cost(_published(row, "median_efes")), "muted"),
        Cell(_cost(figures.ert)),
        Cell(span(_cost, figures.ert_interval).strip("[]").replace(", ", "-"), "muted"),
        Cell(duration(figures.seconds)),
        Cell(figures.check, TONES.get(figures.check, "")),
        Cell(row.scenario.title, "muted"),
    ]


def details(row: ExperimentRow) -> list[str | tuple[str, str]]:
    """Say what a narrow table has no room for."""
    figures, experiment = row.figures, row.experiment
    if figures.problem or experiment is None:
        return [(f"ERROR {figures.problem}", "$text-error")]
    if isinstance(experiment, GridRace):
        count, figure = len(experiment.candidates), FIGURES[experiment.best.by].label
        return [f"{count:,} settings race by {figure}. The winner then trains from fresh starts."]
    settings = experiment.settings
    parts: list[str | tuple[str, str]] = [
        (" ".join(filter(None, experiment.labels.values())), "bold"),
        (f"  {figures.runs:,} of {row.runs:,} runs, {settings.goal_text}", "$text-muted"),
        (f", seed {settings.seed}. ", "$text-muted"),
    ]
    if row.state is State.COMPILING:
        parts.append("Compiling its methods. That happens once: later runs start at once. ")
    if figures.success > 0:
        parts.append(f"ERT {_cost(figures.ert)} {span(_cost, figures.ert_interval)}".strip())
        is_timed = not math.isnan(figures.seconds)
        parts.append(
            f", or {duration(figures.seconds)}. " if is_timed else "; no time was stored. "
        )
    if settings.goal is None and figures.runs:
        parts.append(f"{figures.success_means} ")
    if ends := [
        f"{percent(share)}% "
        + ("short of the goal elsewhere" if at == OTHER else f"at the minimum {at}")
        for at, share in figures.minima.items()
        if share
    ]:
        parts.append(f"Failures: {', '.join(ends)}. ")
    for verdict in figures.verdicts:
        mark, tone = MARKS[verdict.status]
        parts.append((f"{mark} {verdict}. ", tone))
    if tuning := tuning_of(experiment):
        parts.append(f"Tuned: {describe_tuning(tuning)} ")
    if (paper := experiment.published) is not None:
        source = paper.source + f", Table {paper.table}" * (paper.table is not None)
        given = {
            "success": None if paper.success is None else f"{percent(paper.success)}%",
            "median EFEs": paper.median_efes,
            "mean evaluations": paper.mean_evaluations,
            "test error": paper.test_error,
        }
        listed = "".join(f", {name} {value}" for name, value in given.items() if value is not None)
        parts.append((f"{source}{listed}. {paper.note or ''}", "$text-muted"))
    return parts


def _compared(rows: Sequence[ExperimentRow], cursor: int) -> Sequence[ExperimentRow]:
    """Return the cursor's page of its task's rows, so that moving within it changes nothing."""
    alike = [row for row in rows if row.contest == rows[cursor].contest]
    first = alike.index(rows[cursor]) // COMPARED * COMPARED if rows else 0
    return alike[first : first + COMPARED]


def chart_key(rows: Sequence[ExperimentRow], cursor: int) -> object:
    """This changes whenever `comparison` would."""
    return [(row, row.figures.runs) for row in _compared(rows, cursor)], rows and rows[
        cursor
    ].curve[-1:]


def comparison(rows: Sequence[ExperimentRow], cursor: int) -> tuple[ChartOrNote, ChartOrNote]:
    shown = {
        row: Ink.numbered(place)._replace(symbol=str(row.number))
        for place, row in enumerate(_compared(rows, cursor))
        if row.figures.runs
    }
    title = "Spread of EFEs in successes"
    spread: ChartOrNote = Note(title, "No run has succeeded yet." if rows else "")
    if any(len(row.figures.costs) for row in shown):
        spread = _histograms(title, shown)
    if rows and len(curve := rows[cursor].curve) > 1:
        efes, errors = np.array(curve).T
        title = f"Best error of a run of #{rows[cursor].number} against EFEs"
        return Chart.of(title, [Mark(efes, errors)], y=Axis(is_log=errors.min() > 0)), spread
    curves = [_success_curve(row, ink) for row, ink in shown.items()]
    axes = Axis(is_log=True), Axis(limits=(0, 100))
    return Chart.of("Success % against EFEs", curves, *axes), spread


def _success_curve(row: ExperimentRow, ink: Ink) -> Mark:
    costs, shares = success_against_cost(row.figures.costs)
    percents = 100 * row.figures.success * shares
    x = np.r_[costs.min(initial=math.inf), costs, math.inf]
    return Mark(x, np.r_[0, percents, percents.max(initial=0)], ink, row.label)


def _histograms(title: str, rows: Mapping[ExperimentRow, Ink]) -> Chart:
    """One above another, each with its base at a tick that bears its row's number."""
    edges = np.geomspace(*extent([row.figures.costs for row in rows], is_log=True), BINS + 1)
    marks, ticks = [], {}
    for base, (row, ink) in enumerate(reversed(list(rows.items()))):
        counts = np.histogram(row.figures.costs, edges)[0]
        is_used = counts > 0
        left, right = edges[:-1][is_used], edges[1:][is_used]
        top = base + 0.8 * counts[is_used] / counts.max(initial=1)
        bars = pieces(left, right, right, left), pieces(base, base, top, top)
        marks.append(Mark(*bars, Ink(ink.colour, "area")))
        ticks[float(base)] = ink.symbol
    x = Axis(is_log=True, limits=(edges[0], edges[-1]))
    return Chart.of(title, marks, x, Axis(limits=(0, len(rows)), ticks=ticks))
