"""The live table of experiments, and its charts."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.widgets import Input

from era_lab.scenarios.drafts import Draft, as_command, entries_of
from era_lab.text import counted
from era_lab.tui.row_charts import charts_of, compared
from era_lab.tui.row_details import details, paired_tests
from era_lab.tui.row_views import VIEWS, cells, is_decided_by_error, layout, matches, ordered
from era_lab.tui.rows import ExperimentRow
from era_lab.tui.screens.page import Page
from era_lab.tui.screens.prompt import Notice, ask_to_save_scenario, copy_command
from era_lab.tui.screens.runs import RunsPage
from era_lab.tui.session import Session
from era_lab.tui.widgets.plot import Note, Plot
from era_lab.tui.widgets.sheet import Sheet
from era_lab.tui.widgets.words import Words

AROUND_ROWS = 8  # lines of headings, filter and details
LEAST_ROWS = 4
THREE_PLOTS = 150  # the least width for a third
FEW_ROWS = 12  # more of them get the whole height of a wide window
EMPTY = "Press d to compare XOR with and without ERA, n to compose an experiment or o to open one."


class Watch(Page):
    HEADING = "Experiments"
    HEADING_KEEPS_END = False
    AUTO_FOCUS = "Sheet"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "runs", "Runs", tooltip="List this experiment's runs"),
        Binding("n", "app.go('compose')", "New", tooltip="Compose a new experiment"),
        Binding("o", "app.go('scenarios')", "Open", tooltip="Open a scenario"),
        Binding("slash", "filter", "Filter", tooltip="Filter the table by words"),
        Binding("m", "mark", "Mark", tooltip="Mark this row; a second mark compares the two"),
        Binding("c", "cancel", "Cancel", tooltip="Cancel this experiment"),
        Binding("g", "next_chart", "Plots", tooltip="Show the next plots"),
        Binding("C", "cancel_all", "Cancel all experiments", show=False),
        Binding("e", "edit", "Edit a copy of this experiment", show=False),
        Binding("y", "copy", "Copy this experiment's command", show=False),
        Binding("ctrl+s", "save", "Save the table as a scenario", show=False),
        Binding("x", "clear", "Clear the experiments that have ended", show=False),
        Binding("v", "plots", "Hide or show the plots", show=False),
        Binding("escape", "unfilter", "Remove the filter", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[ExperimentRow] = []  # as filtered and sorted
        columns = [view.column for view in VIEWS]
        self.sheet = Sheet(columns, lambda k: cells(self.rows[k]), heading_lines=2)
        self._filter = Input(placeholder="Words to look for, such as: lm era", compact=True)
        self._details, self._plots = Words(id="details"), (Plot(), Plot(), Plot())
        self._first_chart = 0
        self._version = -1
        self._charted: object = None

    @property
    def session(self) -> Session:
        return self.lab.loaded()

    @property
    def row(self) -> ExperimentRow | None:
        return self.rows[self.sheet.cursor] if self.rows else None

    @property
    def heading(self) -> str:
        if self._filter.value:
            return f"{len(self.rows):,} of {counted(len(self.session.rows), 'experiment')}"
        return self.row.scenario.title if self.row else self.HEADING

    def body(self) -> ComposeResult:
        self._filter.display = False
        with Container(id="watch"):
            yield Vertical(self._filter, self.sheet, self._details, id="table")
            yield Container(*self._plots, id="plots")

    def on_screen_resume(self) -> None:
        self.tick()

    def tick(self) -> None:
        if self._version != self.session.version:
            self._arrange(self.row)
        super().tick()

    def reveal(self, rows: Sequence[ExperimentRow]) -> None:
        """Move to rows that have just been added."""
        self.action_unfilter()
        self._arrange(rows[0] if rows else None)
        scenarios = {id(row.scenario): row.scenario for row in rows}.values()
        if skipped := [reason for scenario in scenarios for reason in scenario.skipped]:
            self.lab.say(f"Skipped {counted(len(skipped), 'impossible pairing')}. {skipped[0]}")

    def _arrange(self, current: ExperimentRow | None) -> None:
        self._version, words = self.session.version, self._filter.value.lower().split()
        rows = [row for row in self.session.rows if not words or matches(row, words)]
        self.rows = ordered(rows, self.sheet.sort_column, self.sheet.descending)
        self._share_space()
        self.sheet.show(len(rows), self.rows.index(current) if current in rows else None)
        self.on_sheet_moved()

    def _share_space(self) -> None:
        """The plots get whatever height a short table leaves."""
        count = max(len(self.session.rows), LEAST_ROWS)
        self.set_class(count > FEW_ROWS, "-many")
        is_short = count <= FEW_ROWS and not self.has_class("-plain")
        self.query_one("#table").styles.max_height = count + AROUND_ROWS if is_short else None

    def on_sheet_moved(self) -> None:
        """The task of the row under the cursor decides which figures lead."""
        row = self.row
        by_error = is_decided_by_error([r for r in self.rows if row and r.contest == row.contest])
        self.sheet.columns, self.sheet.hidden = layout(self.rows, by_error)
        self.sheet.refresh()
        nothing = "No experiment matches. Esc removes the filter." if self.session.rows else EMPTY
        self._details.show(*(details(row, by_error) if row else [nothing]))
        self._draw(compared(self.rows, row) if row else [], by_error)

    def on_resize(self) -> None:
        self.on_sheet_moved()

    def _draw(self, rows: Sequence[ExperimentRow], by_error: bool) -> None:
        room = len(self._plots) if self.size.width >= THREE_PLOTS else len(self._plots) - 1
        looks = [(row, row.label, row.figures.runs or row.progress) for row in rows]
        if self._charted == (looks, by_error, room, self._first_chart):
            return
        charts = charts_of(rows, by_error) if rows else [Note("", "")]
        if self._first_chart >= len(charts):
            self._first_chart = 0
        self._charted = looks, by_error, room, self._first_chart
        shown = charts[self._first_chart : self._first_chart + room]
        for place, plot in enumerate(self._plots):
            plot.display = place < len(shown)
            if plot.display:
                plot.show(shown[place])

    def on_sheet_sorted(self) -> None:
        self._arrange(self.row)

    def on_input_changed(self) -> None:
        self._arrange(self.row)

    def on_input_submitted(self) -> None:
        self._filter.display = bool(self._filter.value)
        self.sheet.focus()

    def action_runs(self) -> None:
        if self.row and self.row.read:
            self.app.push_screen(RunsPage(self.row))

    def action_mark(self) -> None:
        if (row := self.row) is None:
            return
        first = next((other for other in self.session.rows if other.is_marked), None)
        if first is None or first is row:
            row.is_marked = first is None
            self.sheet.refresh()
        else:  # the first mark stays, so that one baseline serves many rows
            self.lab.background(
                partial(paired_tests, first, row, self.session.rows),
                lambda phrases: self.app.push_screen(Notice("Paired tests", *phrases)),
                owner=self,
            )

    def action_filter(self) -> None:
        self._filter.display = True
        self.set_focus(self._filter)

    def action_unfilter(self) -> None:
        self._filter.value = ""
        self.on_input_submitted()

    def action_cancel(self) -> None:
        self.session.cancel([self.row] if self.row else [])

    def action_cancel_all(self) -> None:
        self.session.cancel(self.session.rows)

    def action_clear(self) -> None:
        self.session.clear_ended()
        self.tick()

    def action_next_chart(self) -> None:
        self._first_chart += sum(plot.display for plot in self._plots)
        self.on_sheet_moved()

    def action_plots(self) -> None:
        self.toggle_class("-plain")
        self._share_space()

    def action_edit(self) -> None:
        if self.row and self.row.experiment and not self.row.races:
            draft = Draft.of(self.row.experiment)
            self.lab.go("compose", lambda page: page.edit(draft))

    def action_copy(self) -> None:
        if self.row and self.row.experiment and not self.row.races:
            copy_command(self, as_command(entries_of([self.row.experiment])[0]))

    def action_save(self) -> None:
        settled = [row.experiment for row in self.rows if row.experiment and not row.races]
        if entries := entries_of(settled):
            ask_to_save_scenario(self, entries, len(entries))
