"""How a row looks: its cells, and which of them the table shows."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from era_lab.analysis.figures import FIGURES
from era_lab.analysis.numbers import Show, duration, number, percent, span, three_digits
from era_lab.analysis.result import OTHER
from era_lab.analysis.statistics import Interval
from era_lab.analysis.table import CHECK, PLAIN_PYTHON
from era_lab.execution.job import State
from era_lab.tui.rows import ExperimentRow
from era_lab.tui.widgets.sheet import Cell, SheetColumn

BAR = 5  # characters of a progress bar
LONG_COUNT = 1e5  # from this on, counts are rounded to thousands or millions
TONES = {"pass": "good", "inconclusive": "", "FAIL": "bad", "ERROR": "bad"}


def _published(row: ExperimentRow, figure: str) -> float:
    value = getattr(row.experiment and row.experiment.published, figure, None)
    return math.nan if value is None else float(value)


def _short(count: float) -> str:
    if count < LONG_COUNT:
        return f"{count:,.0f}"
    return f"{count / 1e3:.0f}k" if count < 1e6 else f"{count / 1e6:.3g}M"


def cost(value: float | None) -> str:
    return _short(value) if value and LONG_COUNT <= value < math.inf else number(value)


def _range(show: Show, interval: Interval, between: str = " to ") -> Cell:
    is_known = bool(span(show, interval))
    return Cell(between.join(map(show, interval)) if is_known else "", "muted")


def _number_cell(row: ExperimentRow) -> Cell:
    return Cell(f"●{row.number}", "good") if row.is_marked else Cell(str(row.number), "muted")


def _progress(row: ExperimentRow) -> Cell:
    if row.state is State.RUNNING:
        filled = int(row.share_done * BAR)
        bar = "█" * filled + "░" * (BAR - filled)
        return Cell(f"{bar} {min(int(100 * row.share_done), 99):>2}%")
    if row.state is State.DONE:
        return Cell(f"✓ {_short(row.runs)}", "muted")
    if row.state is State.UNFINISHED:
        return Cell(f"{_short(row.figures.runs)}/{_short(row.runs)}")
    if row.races and not row.has_ended:
        return Cell("tuning")
    return Cell(row.state.value, "muted" if row.state is State.QUEUED else "")


def _success_range(row: ExperimentRow) -> Cell:
    low, high = row.figures.interval
    text = f"{math.floor(100 * low)}-{math.ceil(100 * high)}"
    return Cell(text if row.figures.runs else "", "muted")


def _minima(row: ExperimentRow) -> dict[str, float]:
    return {level: share for level, share in row.figures.minima.items() if level != OTHER}


def _time(row: ExperimentRow, seconds: float) -> Cell:
    is_marked = row.is_handicapped and math.isfinite(seconds)
    return Cell(duration(seconds) + (PLAIN_PYTHON if is_marked else ""))


class View(NamedTuple):
    """A column of the table. It shows if any row `fills` it."""

    column: SheetColumn
    key: Callable[[ExperimentRow], Any]  # that sorts by it
    cell: Callable[[ExperimentRow], Cell]
    question: Literal["error", "success", "both"] = "both"  # how low, or how often?
    fills: Callable[[ExperimentRow], object] = lambda _: True


def _figure(name: str, width: int, spare: int = 0) -> SheetColumn:
    return SheetColumn(FIGURES[name].label, width, spare=spare)


def _paper(name: str, show: Show, spare: int = 0) -> View:
    """The published figure, for the column before it."""
    return View(
        SheetColumn("paper", 7, spare=spare),
        lambda row: _published(row, name),
        lambda row: Cell(show(_published(row, name)), "muted"),
        "success",
        lambda row: not math.isnan(_published(row, name)),
    )


NAME = View(
    SheetColumn("experiment", 16, is_number=False, grows=3, keeps_end=True),
    lambda row: row.label,
    lambda row: Cell(row.label, shorter=row.short_label),
)
ERROR = View(
    _figure("error", 9), lambda row: row.error, lambda row: Cell(three_digits(row.error)), "error"
)
VERDICT = View(
    SheetColumn(CHECK, 6, is_number=False),
    lambda row: row.figures.check,
    lambda row: Cell(row.figures.check, TONES.get(row.figures.check, "")),
    fills=lambda row: row.experiment and row.experiment.expect.given,
)
SCENARIO = View(
    SheetColumn("scenario", 12, is_number=False, grows=1, spare=30, keeps_end=True),
    lambda row: row.scenario.title,
    lambda row: Cell(row.scenario.title, "muted"),
)
VIEWS = (
    View(SheetColumn("#", 3), lambda row: row.number, _number_cell),
    NAME,
    View(
        SheetColumn("progress", 9, is_number=False),
        lambda row: (row.figures.runs / max(row.runs, 1), row.state.value),
        _progress,
    ),
    ERROR,
    View(
        SheetColumn("95% CI", 20, spare=14),
        lambda row: row.figures.error_interval[0],
        lambda row: _range(three_digits, row.figures.error_interval),
        "error",
    ),
    View(
        _figure("median_test_error", 11),
        lambda row: row.figures.test_error,
        lambda row: Cell(row.show_test_error(row.figures.test_error)),
        "error",
        lambda row: row.has_test_error,
    ),
    View(
        SheetColumn("95% CI", 20, spare=15),
        lambda row: row.figures.test_interval[0],
        lambda row: _range(row.show_test_error, row.figures.test_interval),
        "error",
        lambda row: row.has_test_error,
    ),
    View(
        SheetColumn("EFEs /run", 8, spare=2),
        lambda row: row.figures.run_efes,
        lambda row: Cell(cost(row.live[0].efes if row.is_in_first_run else row.figures.run_efes)),
        "error",
    ),
    View(
        SheetColumn("time /run", 9, spare=1),
        lambda row: row.figures.run_seconds,
        lambda row: _time(row, row.figures.run_seconds),
        "error",
    ),
    View(
        SheetColumn("success %", 8),
        lambda row: row.figures.success,
        lambda row: Cell(percent(row.figures.success)),
        "success",
    ),
    View(
        SheetColumn("95% CI", 7, spare=1),
        lambda row: row.figures.interval[0],
        _success_range,
        "success",
    ),
    _paper("success", percent),
    View(
        SheetColumn("% at each minimum", 27, spare=11),
        lambda row: sum(_minima(row).values()),
        lambda row: Cell(" ".join(f"{at:>7}:{percent(p):>5}" for at, p in _minima(row).items())),
        "success",
        lambda row: row.experiment and row.experiment.task.minima,
    ),
    View(
        _figure("median_efes", 7),
        lambda row: row.figures.median,
        lambda row: Cell(cost(row.figures.median)),
        "success",
    ),
    _paper("median_efes", cost, spare=14),
    View(
        _figure("ert", 7),
        lambda row: row.figures.ert,
        lambda row: Cell(cost(row.figures.ert)),
        "success",
    ),
    View(
        SheetColumn("95% CI", 13, spare=12),
        lambda row: row.figures.ert_interval[0],
        lambda row: _range(cost, row.figures.ert_interval, "-"),
        "success",
    ),
    View(
        _figure("seconds_per_success", 9, spare=1),
        lambda row: row.figures.seconds,
        lambda row: _time(row, row.figures.seconds),
        "success",
    ),
    VERDICT,
    SCENARIO,
)
NAME_COLUMNS = 2


def is_decided_by_error(contest: Sequence[ExperimentRow]) -> bool:
    """As in `analysis.contests`, once there is anything to go by."""
    has_goal = any(row.experiment and row.experiment.settings.goal is not None for row in contest)
    has_begun = any(row.figures.runs or row.live for row in contest)
    return not has_goal or (has_begun and not any(row.figures.success > 0 for row in contest))


def layout(rows: Sequence[ExperimentRow], by_error: bool) -> tuple[list[SheetColumn], set[int]]:
    """Return the columns for these rows, and the numbers of those to hide."""
    columns, hidden = [], set()
    has_failures = any(row.figures.success == 0 for row in rows)
    for place, view in enumerate(VIEWS):
        column, is_shown = view.column, any(map(view.fills, rows))
        if view is NAME:
            column = column._replace(wanted=max((len(row.label) for row in rows), default=0))
        elif view is VERDICT:  # a long verdict takes room from the names only if it must
            column = column._replace(
                width=max([column.width, *(len(r.figures.check) for r in rows)])
            )
        elif view is SCENARIO:
            is_shown = len({row.scenario.title for row in rows}) > 1
        elif view.question == "success" and by_error:
            is_shown = False
        elif view.question == "error" and not by_error:
            # Success says nothing of how low a method got that had none.
            is_shown = has_failures and view is ERROR
            column = column._replace(spare=1)
        columns.append(column)
        if not is_shown and place >= NAME_COLUMNS:
            hidden.add(place)
    return columns, hidden


def ordered(rows: Sequence[ExperimentRow], column: int, descending: bool) -> list[ExperimentRow]:
    """Rows that lack the figure come last, whichever way the rest go."""
    keys = {row: VIEWS[column].key(row) for row in rows}
    lacking = {row: None for row, key in keys.items() if isinstance(key, float) and math.isnan(key)}
    known = (row for row in rows if row not in lacking)
    return [*sorted(known, key=keys.__getitem__, reverse=descending), *lacking]


def matches(row: ExperimentRow, words: Sequence[str]) -> bool:
    parts = row.experiment.labels.values() if row.experiment else ()
    state = "error" if row.figures.problem else row.state.value
    text = " ".join(
        [row.label, *parts, row.scenario.title, row.scenario.name, state, row.figures.check]
    )
    return all(word in text.lower() for word in words)


def cells(row: ExperimentRow) -> list[Cell]:
    if row.figures.problem:
        names = [view.cell(row) for view in VIEWS[:NAME_COLUMNS]]
        return [*names, Cell(f"ERROR {row.figures.problem}", "bad")]
    settings = row.experiment and row.experiment.settings
    if settings and settings.goal is None:  # its successes are not those of rows that have a goal
        return [Cell("") if view.question == "success" else view.cell(row) for view in VIEWS]
    return [view.cell(row) for view in VIEWS]
