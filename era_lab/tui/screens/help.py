"""The keys, read from the screens' own bindings, and the terms."""

from collections import defaultdict
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import ItemGrid, VerticalScroll

from era_lab.tui.screens.compose import Compose
from era_lab.tui.screens.fit import Fit
from era_lab.tui.screens.library import Library
from era_lab.tui.screens.page import BACK, Page
from era_lab.tui.screens.plugins import Plugins
from era_lab.tui.screens.profiler import Profiler
from era_lab.tui.screens.replay import ReplayPage
from era_lab.tui.screens.runs import RunsPage
from era_lab.tui.screens.watch import Watch
from era_lab.tui.widgets.keys import PALETTE
from era_lab.tui.widgets.picker import Names
from era_lab.tui.widgets.sheet import SORTING
from era_lab.tui.widgets.words import Words

COLUMN_WIDTH = 76  # every line fits in this
# Each screen, with the keys of its widgets.
SCREENS: dict[type[Page], list[BindingType]] = {
    Watch: SORTING,
    RunsPage: SORTING,
    ReplayPage: [],
    Compose: Names.BINDINGS,
    Library: [],
    Fit: [],
    Profiler: [],
    Plugins: [],
}
TERMS = {
    "error": "E, by default half the mean squared residual",
    "test error": "the same on patterns kept apart, or the share misclassified",
    "success": "the share of runs whose error fell below the goal",
    "EFEs": "(function + gradient evaluations) / 2",
    "median EFEs": "the median cost of the successful runs",
    "ERT": "the EFEs of all runs, failures included, for each success",
    "time": "CPU time, or wall time where a row's details say so",
    "95% CI": "the confidence interval of the figure on its left",
    "paper": "the published figure for the column on its left",
    "check": "whether the runs bear out the scenario's expectations",
    "ERA": "pulls the targets to their mean (λ = 0), then lets them out",
    "grid": "several components, or a list in a field such as 10, 50",
}


class Help(Page):
    HEADING = "Help"
    BINDINGS: ClassVar[list[BindingType]] = [BACK]

    def body(self) -> ComposeResult:
        places = (Words() for _ in self._sections())
        yield VerticalScroll(ItemGrid(*places, min_column_width=COLUMN_WIDTH))

    def on_screen_resume(self) -> None:
        for words, (title, lines) in zip(self.query(Words), self._sections().items(), strict=True):
            pairs = (((f"\n{key:>11}  ", "bold $accent"), text) for key, text in lines.items())
            words.show((title, "bold"), *(part for pair in pairs for part in pair))
        self.query_one(VerticalScroll).scroll_home(animate=False)

    def _sections(self) -> dict[str, dict[str, str]]:
        """The screen from which help was asked comes first."""
        keys = {page: self._keys([*page.BINDINGS, *more]) for page, more in SCREENS.items()}
        below = self.app.screen_stack[-2]
        present = {page.HEADING: keys[page] for page in keys if isinstance(below, page)}
        everywhere = self._keys([*self.app.BINDINGS, PALETTE]) | {"esc": "Go back"}
        return {
            **present,
            "Everywhere, outside a text field": everywhere,
            **{page.HEADING: keys[page] for page in keys},
            "Terms": TERMS,
        }

    def _keys(self, bindings: list[BindingType]) -> dict[str, str]:
        """Keys that do the same share a line."""
        keys = defaultdict(list)
        for binding in Binding.make_bindings(bindings):
            if binding.action != "back" and not binding.action.startswith("app."):
                key = self.app.get_key_display(binding.with_key(binding.key))
                keys[binding.tooltip or binding.description].append(key)
        return {" ".join(alike): meaning for meaning, alike in keys.items()}
