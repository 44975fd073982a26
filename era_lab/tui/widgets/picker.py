"""Chooses components of one kind, and edits the options of the one under the cursor."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from era_lab.core.components import Kind
from era_lab.core.options import declared
from era_lab.host.registry import registry
from era_lab.scenarios.drafts import NONE, Draft, choices, field_problem
from era_lab.scenarios.experiment import Settings
from era_lab.text import plain
from era_lab.tui.widgets.finder import Finder
from era_lab.tui.widgets.form import Form, FormField
from era_lab.tui.widgets.settle import Settle
from era_lab.tui.widgets.words import Words

SETTINGS_FIRST = {"runs": -2, "seed": -1}
SETTLE_SECONDS = 0.08  # so that holding an arrow key builds no forms
TURNS = (
    Binding("left", "screen.turn(-1)", "Previous tab", show=False),
    Binding("right", "screen.turn(1)", "Next tab", show=False),
)
WITHOUT = {
    "task": ("none", "No enabled plugin offers a task."),
    "optimiser": ("default", "The optimiser that suits what the task offers."),
    "step": ("default", "Each optimiser's own line search or trust region."),
    "strategy": ("none", "Train each start once, with no global strategy."),
}


class Names(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select", "Choose"),
        Binding("space", "add", "Add", tooltip="Add to the grid, or remove from it"),
        Binding("slash", "find", "Find", tooltip="Find an entry by typing a part of its name"),
        Binding("tab", "options", "To the options", show=False),
        *TURNS,
    ]

    async def action_options(self) -> None:
        await self.query_ancestor(Picker).describe()
        self.screen.focus_next()

    def action_find(self) -> None:
        self.query_ancestor(Picker).finder.open()

    def action_add(self) -> None:
        self.query_ancestor(Picker).toggle()


class Picker(Horizontal):
    class Changed(Message):
        pass

    def __init__(self, kind: Kind, draft: Draft) -> None:
        super().__init__()
        self.kind, self.draft = kind, draft
        self.refusals: dict[str, str] = {}
        self.names: list[str] = []  # one for each line of the list; a heading's is empty
        self.list = Names(*self._lines(), compact=True)
        shown = [WITHOUT[kind][0] if name == NONE else name for name in self.names]
        self.finder = Finder(self.list, shown)
        self._pane, self._about = VerticalScroll(can_focus=False), Words(classes="about")
        self._refusal = Words(classes="refusal")
        self._settle = Settle(self, SETTLE_SECONDS, self.describe)
        self._shown = ""

    @property
    def chosen(self) -> list[str]:
        return self.draft.chosen[self.kind]

    @property
    def current(self) -> str:
        return self.names[self.list.highlighted or 0]

    def compose(self) -> ComposeResult:
        yield self.finder
        yield self.list
        with self._pane:
            yield self._refusal
            yield self._about

    def on_mount(self) -> None:
        first = self.chosen[0] if self.chosen[0] in self.names else choices(self.kind)[0]
        self.list.highlighted = self.names.index(first)

    def _lines(self) -> Iterator[Content | Option]:
        groups = registry().grouped(self.kind)
        headings = {members[0].name: heading for heading, members in groups.items()}
        for name in choices(self.kind):
            if name in headings and len(groups) > 1:
                self.names.append("")
                yield Option(Content.styled(plain(headings[name]), "italic"), disabled=True)
            self.names.append(name)
            yield self._line(name)

    def _line(self, name: str) -> Content:
        shown = WITHOUT[self.kind][0] if name == NONE else plain(name)
        is_refused = name in self.refusals
        return Content.assemble(
            ("● ", "bold $accent") if name in self.chosen else ("○ ", "$text-muted"),
            (shown, "$text-muted" if is_refused else ""),
            (" ✗" if is_refused else "", "$text-error"),
        )

    def mark(self, refusals: dict[str, str]) -> None:
        """Show what is chosen, and what cannot work with the other choices."""
        self.refusals = refusals
        for place, name in enumerate(self.names):
            if name and (line := self._line(name)) != self.list.get_option_at_index(place).prompt:
                self.list.replace_option_prompt_at_index(place, line)
        self._refusal.display = self.current in refusals
        self._refusal.show(f"✗ {refusals.get(self.current, '')}")

    def on_option_list_option_highlighted(self) -> None:
        if self._shown:
            self._settle.later()

    @property
    def home(self) -> Widget:
        return self.list

    async def enter(self) -> None:
        self._settle.later()

    async def describe(self) -> None:
        async with self.lock:
            if self._shown != self.current:
                await self._rebuild()

    async def _rebuild(self) -> None:
        name = self._shown = self.current
        self.mark(self.refusals)
        await self._pane.remove_children(".part")
        if name == NONE:
            self._about.show(WITHOUT[self.kind][1])
            return
        component, values = registry().get(self.kind, name), self.draft.options[self.kind, name]
        summary, _, rest = component.description.partition("\n")
        self._about.show((summary or name, "bold"))
        form = Form(
            declared(component.options), values, partial(field_problem, component.options, values)
        )
        more = Words(classes="about")
        provider = f"Provided by {registry().provider(component).distribution}."
        await self._pane.mount(form.add_class("part"), more.add_class("part"))
        more.show((f"\n{rest.strip()}\n{provider}", "$text-muted"))

    def on_option_list_option_selected(self) -> None:
        self._choose([self.current])

    def toggle(self) -> None:
        others = [name for name in self.chosen if name != self.current]
        self._choose(others if self.current in self.chosen and others else [*others, self.current])

    def on_form_field_edited(self, _: FormField.Edited) -> None:
        if self._shown not in self.chosen:  # nobody edits what they do not mean to run
            is_grid = len(self.chosen) > 1
            self._choose([*self.chosen, self._shown] if is_grid else [self._shown])

    def _choose(self, names: list[str]) -> None:
        self.draft.chosen[self.kind] = names
        self.mark(self.refusals)
        self.post_message(self.Changed())


class SettingsPane(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,enter", "app.focus_next", "Edit"),
        *TURNS,
    ]

    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self._values = draft.settings

    @property
    def home(self) -> Widget:
        return self

    async def enter(self) -> None:
        if not self.children:
            options = sorted(declared(Settings), key=lambda o: SETTINGS_FIRST.get(o.name, 0))
            check = partial(field_problem, Settings, self._values)
            await self.mount(Form(options, self._values, check))
