"""Who provides what, in which version, and what failed to load."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from era_lab.core.components import ALL_PLURALS
from era_lab.errors import InputError
from era_lab.host.providers import Plugin, disabled_marker, distribution_called, set_enabled
from era_lab.host.registry import registry
from era_lab.tui.screens.page import BACK, Page
from era_lab.tui.widgets.sheet import Cell, Sheet, SheetColumn
from era_lab.tui.widgets.words import Phrase, Words

COLUMNS = (
    SheetColumn("plugin", 20, False, grows=1),
    SheetColumn("version", 10, False),
    SheetColumn("components", 11),
    SheetColumn("state", 32, False, grows=2),
)
STATES = {"loaded": Cell("✓ loaded", "good"), "failed": Cell("✗ failed", "bad")}
ADVICE = "To add one, run: era-lab plugins install NAME\nTo write one: era-lab plugins new NAME"


class Plugins(Page):
    HEADING = "Plugins"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "switch", "Enable or disable", tooltip="Enable or disable this plugin"),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[tuple[Plugin, list[Cell]]] = []
        self.sheet, self._about = Sheet(COLUMNS, lambda k: self.rows[k][1]), Words()

    def body(self) -> ComposeResult:
        yield self.sheet
        yield VerticalScroll(self._about)

    def on_screen_resume(self) -> None:
        self.rows = [(plugin, _cells(plugin)) for plugin in registry().plugins]
        self.on_sheet_sorted()

    def on_sheet_sorted(self) -> None:
        column = self.sheet.sort_column
        self.rows.sort(key=lambda row: row[1][column].text, reverse=self.sheet.descending)
        self.sheet.show(len(self.rows))
        self.on_sheet_moved()

    def _chosen(self) -> Plugin | None:
        return self.rows[self.sheet.cursor][0] if self.sheet.cursor < len(self.rows) else None

    def on_sheet_moved(self) -> None:
        parts: list[Phrase] = []
        if (plugin := self._chosen()) is not None:
            parts += [(f"✗ {plugin.distribution} {p}\n\n", "$text-error") for p in plugin.problems]
            for kind, plural in ALL_PLURALS.items():
                if names := sorted(c.name for c in plugin.components if c.kind == kind):
                    parts += [(f"{plural.capitalize()}\n", "bold"), f"{', '.join(names)}\n\n"]
        self._about.show(*parts, (ADVICE, "$text-muted"))

    def action_switch(self) -> None:
        if (plugin := self._chosen()) is not None:
            try:
                set_enabled(distribution_called(plugin.distribution), not _is_enabled(plugin))
            except InputError as error:
                self.lab.complain(str(error))
        self.on_screen_resume()


def _is_enabled(plugin: Plugin) -> bool:
    return not disabled_marker(plugin.distribution).exists()


def _cells(plugin: Plugin) -> list[Cell]:
    state = STATES.get(plugin.state, Cell("- disabled", "muted"))
    if (is_enabled := _is_enabled(plugin)) == (plugin.state == "disabled"):
        state = Cell(f"{'enabled' if is_enabled else 'disabled'} from the next start")
    elif plugin.problems and plugin.state == "loaded":
        state = Cell("✗ loaded in part", "bad")
    count = Cell(f"{len(plugin.components):>4}")
    return [Cell(plugin.distribution), Cell(plugin.version), count, state]
