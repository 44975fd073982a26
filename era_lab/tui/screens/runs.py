"""An experiment's runs."""

import math
import time
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from era_lab.analysis.numbers import duration, number
from era_lab.analysis.result import Result
from era_lab.core.arrays import Matrix, Vector
from era_lab.core.running.stops import Stop
from era_lab.tui.rows import ExperimentRow
from era_lab.tui.screens.page import BACK, Page
from era_lab.tui.screens.replay import ReplayPage
from era_lab.tui.widgets.sheet import Cell, Sheet, SheetColumn
from era_lab.tui.widgets.words import Words

REREAD_SECONDS = 1.0


class RunColumn(NamedTuple):
    column: SheetColumn
    values: Callable[[Result], Vector]
    usual: float | None = None  # if every run has this value, the column is hidden


def _counts(name: str) -> Callable[[Result], Vector]:
    return lambda result: result.column(name)


def _resets(result: Result) -> Vector:
    return result.column("periodic_resets") + result.column("forced_resets")


COLUMNS = (
    RunColumn(SheetColumn("run", 7), lambda result: result.indices.astype(float)),
    RunColumn(SheetColumn("stop", 13, is_number=False), _counts("stop")),
    RunColumn(SheetColumn("error", 9), lambda result: result.errors),
    RunColumn(SheetColumn("test error", 11), lambda result: result.test_errors, math.nan),
    RunColumn(SheetColumn("EFEs", 9), lambda result: result.efes),
    RunColumn(SheetColumn("epochs", 7), _counts("epochs")),
    RunColumn(SheetColumn("stages", 7, spare=1), _counts("stages"), 1),
    RunColumn(SheetColumn("resets", 7, spare=2), _resets, 0),
    RunColumn(SheetColumn("rejections", 11, spare=2), _counts("rejections"), 0),
    RunColumn(SheetColumn("time", 8), lambda result: result.seconds, math.nan),
    RunColumn(SheetColumn("because", 30, is_number=False, grows=1, spare=10), _counts("stop")),
)


class RunTable(NamedTuple):
    """A row of numbers for each run, and one for the first that has not finished."""

    rows: Matrix
    hidden: set[int]  # columns
    stop_counts: dict[str, int]

    @classmethod
    def of(cls, result: Result, failures_only: bool, column: int, descending: bool) -> "RunTable":
        rows = np.column_stack([one.values(result) for one in COLUMNS])
        hidden = {
            place
            for place, one in enumerate(COLUMNS)
            if one.usual is not None and np.allclose(rows[:, place], one.usual, equal_nan=True)
        }
        if failures_only:
            rows = rows[~result.succeeded]
        if not result.is_complete:
            gaps = np.flatnonzero(result.indices != np.arange(result.runs))
            rows = np.vstack([rows, np.full(len(COLUMNS), np.nan)])
            rows[-1, :2] = gaps[0] if len(gaps) else result.runs, Stop.RUNNING
        keys = -rows[:, column] if descending else rows[:, column]
        return cls(rows[np.argsort(keys, kind="stable")], hidden, result.stop_counts)


class RunsPage(Page):
    HEADING = "Runs"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "replay", "Replay", tooltip="Replay this run"),
        Binding("x", "failures", "Failures only", tooltip="Show only the failures, or all runs"),
        BACK,
    ]

    def __init__(self, row: ExperimentRow) -> None:
        super().__init__()
        self.row, self.table = row, np.empty((0, len(COLUMNS)))
        self.sheet = Sheet([one.column for one in COLUMNS], self._cells)
        self._summary = Words(id="summary")
        self._failures_only = self._is_reading = False
        self._wanted: tuple[object, ...] = ()
        self._next_read = 0.0

    @property
    def heading(self) -> str:
        return f"{self.row.label} > {'failed runs' if self._failures_only else 'runs'}"

    def body(self) -> ComposeResult:
        yield self._summary
        yield self.sheet

    def on_mount(self) -> None:
        self.tick()

    def tick(self) -> None:
        super().tick()
        order = self._failures_only, self.sheet.sort_column, self.sheet.descending
        wanted = order, self.row.figures.runs
        is_due = self._wanted[:1] != (order,) or time.monotonic() > self._next_read
        if wanted != self._wanted and is_due and not self._is_reading:
            self._wanted, self._is_reading = wanted, True
            self.lab.background(
                lambda: RunTable.of(self.row.result(), *order), self._show, owner=self
            )

    def _show(self, answer: RunTable) -> None:
        current = self.table[self.sheet.cursor, 0] if self.sheet.cursor else -1
        self.table, self.sheet.hidden, stops = answer
        self._is_reading, self._next_read = False, time.monotonic() + REREAD_SECONDS
        places = np.flatnonzero(self.table[:, 0] == current)
        self.sheet.show(len(self.table), int(places[0]) if len(places) else 0)
        counts = ", ".join(f"{count:,} {stop}" for stop, count in stops.items())
        total = f"{sum(stops.values()):,} of {self.row.runs:,} runs have ended"
        self._summary.show(f"{total}: {counts}." if counts else f"{total}.")

    def _cells(self, place: int) -> list[Cell]:
        index, code, error, test_error, efes, *counts, seconds, _ = self.table[place]
        name, stop = Cell(f"{index:.0f}", "muted"), Stop(int(code))
        if stop is Stop.RUNNING:
            return [name, Cell("… not ended; Enter shows it as it trains", "muted")]
        return [
            name,
            Cell("✓ goal", "good") if stop is Stop.GOAL else self._ending(stop),
            Cell(f"{error:.4g}"),
            Cell(self.row.show_test_error(test_error)),
            Cell(number(efes)),
            *(Cell(f"{count:,.0f}") for count in counts),
            Cell(duration(seconds)),
            Cell(stop.meaning, "muted"),
        ]

    def _ending(self, stop: Stop) -> Cell:
        """Without a goal, no stop is a failure in itself."""
        has_goal = self.row.experiment and self.row.experiment.settings.goal is not None
        return Cell(f"✗ {stop.label}", "bad") if has_goal else Cell(stop.label)

    def on_sheet_sorted(self) -> None:
        self.tick()

    def action_replay(self) -> None:
        if len(self.table):
            self.app.push_screen(ReplayPage(self.row, self.table[:, 0], self.sheet.cursor))

    def action_failures(self) -> None:
        self._failures_only = not self._failures_only
        self.tick()
