"""Puts an experiment, or a grid of them, together."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal
from textual.widgets import Button, Tab, Tabs

from era_lab.core.components import PLURALS, Kind
from era_lab.errors import EraLabError, InputError
from era_lab.scenarios.drafts import Draft, Entry, as_command, scenario_of, title_of
from era_lab.scenarios.experiment import Experiment
from era_lab.scenarios.scenario import Scenario
from era_lab.text import counted
from era_lab.tui.screens.page import Page
from era_lab.tui.screens.prompt import ask_to_save_scenario, copy_command
from era_lab.tui.widgets.picker import Picker, SettingsPane
from era_lab.tui.widgets.settle import Settle
from era_lab.tui.widgets.words import Words

SECTIONS = (*PLURALS, "settings")
SETTLE_SECONDS = 0.15

Section = Picker | SettingsPane


class CheckedDraft(NamedTuple):
    entry: Entry
    scenario: Scenario

    @classmethod
    def of(cls, draft: Draft) -> "CheckedDraft":
        """Building a task may read its data, so this belongs in the background."""
        scenario = scenario_of(entry := draft.entry())
        if not scenario.experiments:
            raise InputError(scenario.failures[0])
        return cls(entry, scenario)

    @property
    def command(self) -> str:
        return as_command(self.entry, bool(self.scenario.skipped))


class Compose(Page):
    HEADING = "Compose"
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+r", "run", "Run", tooltip="Queue these experiments", priority=True),
        Binding("ctrl+s", "save", "Save", tooltip="Save as a scenario", priority=True),
        Binding("ctrl+y", "copy", "Copy", tooltip="Copy the equivalent command", priority=True),
        Binding("ctrl+n", "turn(1)", "Tab", tooltip="Next tab, from anywhere", priority=True),
        Binding("escape", "back", "Back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.draft = Draft()
        self._tabs = Tabs(*(Tab(section.capitalize(), id=section) for section in SECTIONS))
        self._tabs.can_focus = False
        self._sections, self._preview = Container(id="sections"), Words(id="preview")
        self._parts: dict[str, Section] = {}
        self._settle = Settle(self, SETTLE_SECONDS, self._check)
        self._edits = 0
        self._is_checking = False
        self._built: Experiment | None = None

    def body(self) -> ComposeResult:
        yield self._tabs
        yield self._sections
        with Horizontal(id="plan"):
            yield self._preview
            yield Button("Run", "primary", compact=True, action="screen.run")

    async def on_mount(self) -> None:
        await self.edit(self.draft)

    async def edit(self, draft: Draft) -> None:
        self.draft, self._parts = draft, {}
        await self._sections.remove_children()
        self._parts = {kind: Picker(kind, draft) for kind in PLURALS}
        self._parts["settings"] = SettingsPane(draft)
        await self.on_tabs_tab_activated()

    @property
    def section(self) -> Section | None:
        return self._parts.get(self._tabs.active)

    async def on_tabs_tab_activated(self) -> None:
        for part in self._parts.values():
            part.display = part is self.section
        if (section := self.section) is not None:
            if section.parent is None:  # mounting all five at once would hold up the first key
                await self._sections.mount(section)
            if not section.has_focus_within:
                self.set_focus(section.home)
            await section.enter()
            self.on_form_field_edited()

    async def action_turn(self, by: int) -> None:
        place = SECTIONS.index(self._tabs.active or SECTIONS[0])
        self._tabs.active = SECTIONS[(place + by) % len(SECTIONS)]
        await self.on_tabs_tab_activated()  # at once, so that the next key finds the new tab

    def action_back(self) -> None:
        if self.section is not None and not self.section.home.has_focus:
            self.set_focus(self.section.home)
        else:
            self.app.pop_screen()

    def on_picker_changed(self) -> None:
        self.on_form_field_edited()

    def on_form_field_edited(self) -> None:
        self._edits += 1
        self._settle.later()

    def _check(self) -> None:
        """Check one draft at a time: a task with much data is slow to build."""
        if not self._is_checking:
            self._is_checking = True
            kind = self.section.kind if isinstance(self.section, Picker) else None
            work = partial(self._review, deepcopy(self.draft), kind)
            done = partial(self._reviewed, self._edits)
            self.lab.background(work, done, lambda reason: done((reason, {})), owner=self)

    def _review(self, draft: Draft, kind: Kind | None) -> tuple[CheckedDraft | str, dict[str, str]]:
        plan: CheckedDraft | str
        try:
            plan = CheckedDraft.of(draft)
            self._built = plan.scenario.experiments[0]
        except EraLabError as error:
            plan = str(error)
        if kind is None or kind == "task" or self._built is None:
            return plan, {}
        return plan, draft.refusals(kind, self._built)

    def _reviewed(self, edits: int, review: tuple[CheckedDraft | str, dict[str, str]]) -> None:
        self._is_checking, (plan, refusals) = False, review
        if edits != self._edits:
            self._check()
            return
        if isinstance(self.section, Picker):
            self.section.mark(refusals)
        if isinstance(plan, str):
            self._refuse(plan)
            return
        scenario = plan.scenario
        runs = sum(experiment.settings.runs for experiment in scenario.experiments)
        size = f"✓ {counted(len(scenario.experiments), 'experiment')}, {counted(runs, 'run')}: "
        left_out = [*scenario.failures, *scenario.skipped]
        self._preview.show(
            (size, "bold $text-success"),
            f"{title_of(plan.entry)}\n",
            (f"Skipped: {' '.join(left_out)}", "$text-warning")
            if left_out
            else (plan.command, "$text-muted"),
        )

    def _refuse(self, reason: str) -> None:
        self._preview.show((f"✗ {reason}", "$text-error"))

    def _refuse_aloud(self, reason: str) -> None:
        self._refuse(reason)
        self.app.bell()

    def _with_plan(self, act: Callable[[CheckedDraft], object]) -> None:
        check = partial(CheckedDraft.of, deepcopy(self.draft))
        self.lab.background(check, act, self._refuse_aloud, owner=self)

    def action_run(self) -> None:
        draft = deepcopy(self.draft)
        self.lab.submit(lambda: [CheckedDraft.of(draft).scenario], self._refuse_aloud)

    def action_save(self) -> None:
        self._with_plan(
            lambda plan: ask_to_save_scenario(self, [plan.entry], len(plan.scenario.experiments))
        )

    def action_copy(self) -> None:
        self._with_plan(lambda plan: copy_command(self, plan.command))
