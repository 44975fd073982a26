"""The application: its themes, and the keys that work everywhere.

The first screen needs only Textual. Everything else is imported in the background.
"""

import gc
import os
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from era_lab.tui.lab import Lab
from era_lab.tui.screens.page import Page
from era_lab.tui.screens.welcome import Welcome
from era_lab.tui.themes import DARK, LIGHT
from era_lab.tui.user_files import theme_file
from era_lab.tui.widgets.keys import HELP

TICK_SECONDS = 0.25
SWITCH_SECONDS = 0.001  # the longest that a key waits, each time, for a plain-Python plugin
SAVE_SECONDS = 0.6  # that quitting waits for the history


class EraLab(Lab):
    TITLE = "era-lab"
    CSS_PATH = "app.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-medium"), (170, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d", "demo", "Compare XOR with and without ERA", show=False),
        Binding("n", "go('compose')", "Compose a new experiment", show=False),
        Binding("o", "go('scenarios')", "Open a scenario", show=False),
        Binding("w", "go('watch')", "Watch the experiments", show=False),
        Binding("h", "go('history')", "History and result stores", show=False),
        Binding("f", "go('fit')", "Fit a table of your own", show=False),
        Binding("p", "go('plugins')", "Plugins", show=False),
        Binding("t", "toggle_theme", "Switch between light and dark", show=False),
        Binding("question_mark,f1", HELP, "Help"),  # a text field takes the first key for itself
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", "Quit", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.animation_level = "none"
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = DARK.name
        with suppress(OSError, ValueError):
            if (saved := theme_file().read_text()) in self.available_themes:
                self.theme = saved

    def get_default_screen(self) -> Screen[Any]:
        return Welcome()

    def on_ready(self) -> None:
        self.theme_changed_signal.subscribe(self, self._remember_theme)
        self.set_interval(TICK_SECONDS, self._tick)
        self.background(self.loaded)

    def _remember_theme(self, _: object) -> None:
        with suppress(OSError):
            theme_file().parent.mkdir(parents=True, exist_ok=True)
            theme_file().write_text(self.theme)

    def _tick(self) -> None:
        while self.session is not None and self.session.notices:
            self.complain(self.session.notices.popleft())
        if self.screen_stack and isinstance(page := self.screen, Page) and page.is_mounted:
            page.tick()

    def action_go(self, name: str) -> None:
        self.go(name)

    def action_demo(self) -> None:
        def bundled() -> str:  # by its whole path, since a file of that name here would win
            self.loaded()
            from era_lab.scenarios.bundled import DEMO

            return str(DEMO)

        self.go("watch")
        self.background(bundled, self.open_scenarios)

    def action_toggle_theme(self) -> None:
        self.theme = (LIGHT if self.current_theme.dark else DARK).name

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Offer every key that works on this screen, and Textual's own commands."""
        seen = {"command_palette", "quit"}
        for owner in (screen, self):
            for binding in Binding.make_bindings(owner.BINDINGS):
                if (action := binding.action.removeprefix("app.")) not in seen:
                    seen.add(action)
                    run = partial(self.run_action, binding.action, owner)
                    key = f"Key: {self.get_key_display(binding)}"
                    yield SystemCommand(binding.tooltip or binding.description, key, run)
        yield from super().get_system_commands(screen)

    def on_unmount(self) -> None:
        if self.session is not None:
            closing = threading.Thread(target=self.session.close, daemon=True)
            closing.start()
            closing.join(SAVE_SECONDS)


def _keep_the_screen_private() -> None:
    """Textual draws on standard error, where helper processes would print what plugins print."""
    terminal = os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding, errors="replace")
    sys.stderr = sys.__stderr__ = terminal  # type: ignore[misc]
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def launch() -> None:
    """Run the interface, then end the process: a worker may be deep in the compiler."""
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.set_threshold(20_000, 5, 200)  # a full collection of Numba's objects holds up keys
    _keep_the_screen_private()
    app = EraLab()
    app.run()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(app.return_code or 0)
