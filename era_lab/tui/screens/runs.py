"""An experiment's runs."""

import time
from typing import ClassVar

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from era_lab.analysis.numbers import duration, number
from era_lab.analysis.result import Result
from era_lab.core.running.stops import Stop
from era_lab.tui.rows import ExperimentRow
from era_lab.tui.screens.page import BACK, Page
from era_lab.tui.screens.replay import ReplayPage
from era_lab.tui.widgets.sheet import Cell, Sheet, SheetColumn
from era_lab.tui.widgets.words import Words

COLUMNS = (
    SheetColumn("run", 8),
    SheetColumn("ended", 13, False),
    SheetColumn("error", 9),
    SheetColumn("EFEs", 9),
    SheetColumn("epochs", 8),
    SheetColumn("stages", 7),
    SheetColumn("resets", 7),
    SheetColumn("rejected", 9),
    SheetColumn("time", 8),
    SheetColumn("because", 20, False, grows=1, spare=20),
)
STOP = 1
REREAD_SECONDS = 1.0


def run_table(result: Result, failures_only: bool, column: int, descending: bool) -> np.ndarray:
    """Return a row of numbers for each run, and one for the first that has not finished."""
    resets = result.column("periodic_resets") + result.column("forced_resets")
    stops, stages, rejections = map(result.column, ("stop", "stages", "rejections"))
    figures = result.errors, result.efes, result.epochs, stages, resets, rejections, result.seconds
    table = np.column_stack([result.indices, stops, *figures])
    if not result.is_complete:
        gaps = np.flatnonzero(result.indices != np.arange(result.runs))
        table = np.vstack([table, np.full(table.shape[1], np.nan)])
        table[-1, :2] = gaps[0] if len(gaps) else result.runs, Stop.RUNNING
    if failures_only:
        table = table[~np.isin(table[:, 0], result.indices[result.succeeded])]
    keys = table[:, column if column < table.shape[1] else STOP]
    return np.asarray(table[np.argsort(-keys if descending else keys, kind="stable")])


class RunsPage(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "replay", "Replay", tooltip="Replay this run"),
        Binding("x", "failures", "Failures only", tooltip="Show only the failures, or all runs"),
        BACK,
    ]

    def __init__(self, row: ExperimentRow) -> None:
        super().__init__()
        self.row, self.table = row, np.empty((0, len(COLUMNS)))
        self.sheet, self._summary = Sheet(COLUMNS, self._cells), Words(id="summary")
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
        wanted, read = (order, self.row.figures.runs), self.row.read
        is_due = self._wanted[:1] != (order,) or time.monotonic() > self._next_read
        if read and wanted != self._wanted and is_due and not self._is_reading:
            self._wanted, self._is_reading = wanted, True

            def work() -> tuple[np.ndarray, dict[str, int]]:
                result = read()
                return run_table(result, *order), result.stop_counts

            self.lab.background(work, self._show, owner=self)

    def _show(self, answer: tuple[np.ndarray, dict[str, int]]) -> None:
        current = self.table[self.sheet.cursor, 0] if self.sheet.cursor else -1
        self.table, stops = answer
        self._is_reading, self._next_read = False, time.monotonic() + REREAD_SECONDS
        places = np.flatnonzero(self.table[:, 0] == current)
        self.sheet.show(len(self.table), int(places[0]) if len(places) else 0)
        counts = ", ".join(f"{count:,} {stop}" for stop, count in stops.items())
        total = f"{sum(stops.values()):,} of {self.row.runs:,} runs have ended"
        self._summary.show(f"{total}: {counts}." if counts else f"{total}.")

    def _cells(self, place: int) -> list[Cell]:
        index, code, error, efes, *counts, seconds = self.table[place]
        name, stop = Cell(f"{index:.0f}", "muted"), Stop(int(code))
        if stop is Stop.RUNNING:
            return [name, Cell("… not ended; Enter shows it as it trains", "muted")]
        return [
            name,
            Cell("✓ goal", "good") if stop is Stop.GOAL else self._ending(stop),
            Cell(f"{error:.4g}"),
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
