"""The application: themes, the keys that work everywhere, and moving between screens.

The first screen needs only Textual. Everything else is imported in the background.
"""

from __future__ import annotations

import gc
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.message_pump import MessagePump
from textual.screen import Screen

from era_lab.errors import EraLabError
from era_lab.text import plain
from era_lab.tui.screens.page import Page
from era_lab.tui.screens.welcome import Welcome
from era_lab.tui.themes import DARK, LIGHT
from era_lab.tui.user_files import theme_file

if TYPE_CHECKING:
    from era_lab.scenarios.scenario import Scenario
    from era_lab.tui.rows import Row
    from era_lab.tui.session import Session

T = TypeVar("T")

TICK_SECONDS = 0.25
KEY_SECONDS = 0.03
SWITCH_SECONDS = 0.001  # the longest that a key waits, each time, for a plain-Python plugin
SAVE_SECONDS = 0.6  # that quitting waits for the history
PAGES = {
    "watch": "watch.Watch",
    "compose": "compose.Compose",
    "scenarios": "library.Scenarios",
    "history": "library.History",
    "fit": "fit.Fit",
    "plugins": "plugins.Plugins",
    "help": "help.Help",
}


class EraLab(App[None]):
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
        Binding("question_mark,f1", "go('help')", "Help", key_display="?"),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", "Quit", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.session: Session | None = None
        self._loading = threading.Lock()
        self._pages: dict[str, Page] = {}
        self._early_keys: deque[events.Key] = deque()
        self._is_opening = False
        self._errands = 0  # that the user is waiting for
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

    def _page(self, name: str) -> Page:
        if name not in self._pages:
            self._pages[name] = _page_class(name)()
            self.install_screen(self._pages[name], name)
        return self._pages[name]

    def _remember_theme(self, _: object) -> None:
        with suppress(OSError):
            theme_file().parent.mkdir(parents=True, exist_ok=True)
            theme_file().write_text(self.theme)

    def _tick(self) -> None:
        while self.session is not None and self.session.notices:
            self.complain(self.session.notices.popleft())
        if self.screen_stack and isinstance(page := self.screen, Page) and page.is_mounted:
            page.tick()

    def loaded(self) -> Session:
        """Return the session. The first call is slow, so only background work calls this."""
        with self._loading:
            if self.session is None:
                from era_lab.tui.session import Session

                for name in PAGES.keys() - {"fit"}:
                    _page_class(name)
                self.session = Session()
            return self.session

    def background(
        self,
        work: Callable[[], T],
        done: Callable[[T], object] | None = None,
        failed: Callable[[str], object] | None = None,
        owner: MessagePump | None = None,
    ) -> None:
        """Do slow work in a thread, then call back here, unless the owner has closed.

        Textual's own workers would hold up quitting, and Numba's compiler cannot be interrupted.
        """
        deliver = (owner or self).call_later

        def attempt() -> None:
            try:
                answer = partial(done or (lambda _: None), work())
            except (Exception, SystemExit) as error:
                known = isinstance(error, EraLabError)
                message = str(error) if known else f"{type(error).__name__}: {error}"
                answer = partial(failed or self.complain, message)
            with suppress(RuntimeError):  # the event loop has closed
                deliver(_without_result, answer)

        threading.Thread(target=attempt, name="era-lab-view", daemon=True).start()

    def _errand(
        self,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[str], object] | None = None,
    ) -> None:
        def end(callback: Callable[[Any], object], answer: object) -> None:
            self._errands -= 1
            callback(answer)

        self._errands += 1
        self._tick()
        self.background(work, partial(end, done), partial(end, failed or self.complain))

    @property
    def status(self) -> str:
        return "loading…" if self._errands else self.session.status if self.session else ""

    def complain(self, message: str) -> None:
        self.notify(plain(message), title="Problem", severity="error", timeout=10, markup=False)

    def say(self, message: str) -> None:
        self.notify(plain(message), timeout=4, markup=False)

    def go(self, name: str, then: Callable[[Any], object] | None = None) -> None:
        """Show a page, which keeps its state between visits, above the table if there is one."""

        def load() -> None:
            self.loaded()
            _page_class(name)

        def show(_: None = None) -> None:
            page = self._page(name)
            floor = page if page in self.screen_stack else self._pages.get("watch")
            if name != "help" or floor is page:
                while len(self.screen_stack) > 1 and self.screen is not floor:
                    self.pop_screen()
            if self.screen is not page:
                self.push_screen(page)
            if then is not None:
                page.call_later(then, page)
            self.call_after_refresh(opened)

        async def opened() -> None:
            self._is_opening = False
            await self._release_key()

        def give_up(reason: str) -> None:
            self._is_opening = False
            self._early_keys.clear()
            self.complain(reason)

        if name in self._pages:
            show()
        else:
            self._is_opening = True
            self._errand(load, show, give_up)

    async def on_event(self, event: events.Event) -> None:
        """Keys typed while a page loads are meant for that page."""
        if (
            (self._is_opening or self._early_keys)
            and isinstance(event, events.Key)
            and not (event.is_forwarded or event.key in ("ctrl+q", "ctrl+c"))
        ):
            self._early_keys.append(event)
        else:
            await super().on_event(event)

    async def _release_key(self) -> None:
        """One at a time, since a key may move the focus for the next."""
        if self._early_keys and not self._is_opening:
            await super().on_event(self._early_keys.popleft())
            self.set_timer(KEY_SECONDS, self._release_key)

    def submit(
        self, scenarios: Callable[[], list[Scenario]], failed: Callable[[str], object] | None = None
    ) -> None:
        """Check all the scenarios, and only then queue them."""

        def queue(session: Session) -> list[Row]:
            return [row for scenario in scenarios() for row in session.run(scenario)]

        self.add_rows(queue, failed)

    def add_rows(
        self, work: Callable[[Session], list[Row]], failed: Callable[[str], object] | None = None
    ) -> None:
        def show(rows: list[Row]) -> None:
            self.go("watch", lambda watch: watch.reveal(rows))

        self._errand(lambda: work(self.loaded()), show, failed)

    def open_scenarios(self, path: str, failed: Callable[[str], object] | None = None) -> None:
        def read() -> list[Scenario]:
            from era_lab.scenarios.bundled import find_scenarios
            from era_lab.scenarios.scenario import load_scenario

            return [load_scenario(file) for file in find_scenarios(path)]

        self.submit(read, failed)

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


def _page_class(name: str) -> type[Page]:
    module, _, kind = PAGES[name].partition(".")
    return getattr(import_module(f"era_lab.tui.screens.{module}"), kind)  # type: ignore[no-any-return]


def _without_result(callback: Callable[[], object]) -> None:
    """Textual would wait for whatever a callback returns, such as a screen's closing."""
    callback()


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
