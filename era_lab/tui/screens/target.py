"""Asks which of a table's columns is to be predicted."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.content import Content
from textual.widgets import OptionList

from era_lab.text import plain
from era_lab.tui.screens.prompt import Dialogue
from era_lab.tui.widgets.finder import Finder
from era_lab.tui.widgets.words import Words

HINT = "If the rows are samples in time, press d for a model that simulates it."


class TargetList(Dialogue):
    """`accept` takes the column's name, and whether a dynamic model was asked for."""

    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d", "dynamic", "Fit a dynamic model"),
        Binding("slash", "find", "Find"),
    ]

    def __init__(self, names: Sequence[str], accept: Callable[[str, bool], None]) -> None:
        super().__init__()
        self._names, self._accept = names, accept
        self._list = OptionList(*(Content(plain(name)) for name in names), compact=True)
        self._finder = Finder(self._list, list(names))

    def compose(self) -> ComposeResult:
        with VerticalGroup() as box:
            box.border_title = "Which column is to be predicted?"
            box.border_subtitle = "enter Fit  d Dynamic  / Find  esc Cancel"
            yield self._finder
            yield self._list
            yield Words()

    def on_mount(self) -> None:
        self.query_one(Words).show((HINT, "$text-muted"))
        self._list.highlighted = len(self._names) - 1  # as on the command line

    def on_option_list_option_selected(self) -> None:
        self._answer(is_dynamic=False)

    def action_dynamic(self) -> None:
        self._answer(is_dynamic=True)

    def action_find(self) -> None:
        self._finder.open()

    def _answer(self, *, is_dynamic: bool) -> None:
        self.dismiss()
        self._accept(self._names[self._list.highlighted or 0], is_dynamic)
