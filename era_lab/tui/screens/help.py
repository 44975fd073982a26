"""The keys, read from the screens' own bindings, and the terms."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from era_lab.tui.screens.compose import Compose
from era_lab.tui.screens.page import BACK, Page
from era_lab.tui.screens.profiler import Profiler
from era_lab.tui.screens.replay import ReplayPage
from era_lab.tui.screens.runs import RunsPage
from era_lab.tui.screens.watch import Watch
from era_lab.tui.widgets.picker import Names
from era_lab.tui.widgets.sheet import Sheet
from era_lab.tui.widgets.words import Words

TERMS = {
    "error": "E, by default half the mean squared residual",
    "success": "the share of runs whose error fell below the goal",
    "EFEs": "(function + gradient evaluations) / 2; tables show the median success",
    "ERT": "the EFEs of all runs, failures included, for each success",
    "time": "the same in CPU time, or in wall time where a row's details say so",
    "med error": "the median final error, which leads where no run reaches a goal",
    "med test": "the median test error",
    "paper": "the published figure for the column on its left",
    "check": "whether the runs bear out the scenario's expectations",
    "ERA": "pulls the targets to their mean (λ = 0), then lets them out to λ = 1",
    "grid": "several components, or a list in a field such as 10, 50",
}


class Help(Page):
    HEADING = "Help"
    BINDINGS: ClassVar[list[BindingType]] = [BACK]

    def body(self) -> ComposeResult:
        yield VerticalScroll()

    async def on_mount(self) -> None:
        everywhere = {"ctrl+p": "Search all commands and themes", "esc": "Go back"}
        sections = {
            "Everywhere, outside a text field": self._keys(self.app.BINDINGS) | everywhere,
            "Experiments": self._keys([*Watch.BINDINGS, *Sheet.BINDINGS[-2:]]),
            "Compose": self._keys([*Names.BINDINGS, *Compose.BINDINGS]),
            "Runs": self._keys(RunsPage.BINDINGS),
            "Replay": self._keys(ReplayPage.BINDINGS),
            "Profiler, from a fit": self._keys(Profiler.BINDINGS),
            "Terms": TERMS,
        }
        for title, lines in sections.items():
            await self.query_one(VerticalScroll).mount(words := Words())
            pairs = (((f"\n{key:>8}  ", "bold $accent"), text) for key, text in lines.items())
            words.show((title, "bold"), *(part for pair in pairs for part in pair))

    def _keys(self, bindings: list[BindingType]) -> dict[str, str]:
        return {
            self.app.get_key_display(binding.with_key(binding.key)): binding.tooltip
            or binding.description
            for binding in Binding.make_bindings(bindings)
            if binding.action != "back" and not binding.action.startswith("app.")
        }
