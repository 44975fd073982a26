"""What screens ask of the application: background work, messages, and other screens."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from textual import events
from textual.app import App
from textual.message import Message
from textual.message_pump import MessagePump
from textual.screen import Screen

from era_lab.errors import EraLabError
from era_lab.text import plain

if TYPE_CHECKING:  # the first screen must not wait for these
    from era_lab.scenarios.scenario import Scenario
    from era_lab.tui.rows import ExperimentRow
    from era_lab.tui.session import Session

T = TypeVar("T")

RECEIPT_SECONDS = 0.5  # at most: a receipt is lost if a widget on its way is removed
PAGES = {
    "watch": "watch.Watch",
    "compose": "compose.Compose",
    "scenarios": "library.Scenarios",
    "history": "library.History",
    "fit": "fit.Fit",
    "plugins": "plugins.Plugins",
    "help": "help.Help",
}


class KeyReceipt(Message):
    """Follows a key from widget to widget, so it reaches the app once the key has been handled."""

    def __init__(self, screen: Screen[Any]) -> None:
        super().__init__()
        self.screen = screen


class Lab(App[None]):
    def __init__(self) -> None:
        super().__init__()
        self.session: Session | None = None
        self._loading = threading.Lock()
        self._pages: dict[str, Screen[None]] = {}
        self._waiting_keys: deque[events.Key | events.Paste] = deque()
        self._awaited: KeyReceipt | None = None
        self._is_opening = False
        self._errands = 0  # that the user is waiting for
        self._is_adding_rows = False

    def _tick(self) -> None:
        """Bring the screen on top up to date."""
        raise NotImplementedError

    def _page(self, name: str) -> Screen[None]:
        if name not in self._pages:
            self._pages[name] = _page_class(name)()
            self.install_screen(self._pages[name], name)
        return self._pages[name]

    def loaded(self) -> Session:
        """Return the session. The first call is slow, so only background work calls this."""
        with self._loading:
            if self.session is None:
                from era_lab.tui.session import Session

                for name in PAGES:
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
        if self._errands:
            return "loading…"
        return self.session.status if self.session else ""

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
            self._is_opening = self._is_adding_rows = False
            self._waiting_keys.clear()
            self.complain(reason)

        if name in self._pages:
            show()
        else:
            self._is_opening = True
            self._errand(load, show, give_up)

    async def on_event(self, event: events.Event) -> None:
        """Deliver keys one at a time, since each may move the focus or open a page for the next.

        Textual would send a whole burst to the focused widget before any key's binding had run.
        """
        is_quitting = isinstance(event, events.Key) and event.key in ("ctrl+q", "ctrl+c")
        if isinstance(event, events.Key | events.Paste) and not (event.is_forwarded or is_quitting):
            self._waiting_keys.append(event)
            await self._release_key()
        else:
            await super().on_event(event)

    async def _release_key(self) -> None:
        if self._waiting_keys and not self._is_opening and self._awaited is None:
            receiver = self.focused or self.screen
            receipt = self._awaited = KeyReceipt(self.screen)
            await super().on_event(self._waiting_keys.popleft())
            receiver.post_message(receipt)
            self.set_timer(RECEIPT_SECONDS, partial(self._settle_key, receipt))

    async def on_key_receipt(self, receipt: KeyReceipt) -> None:
        if self.screen_stack and self.screen is not receipt.screen:  # which has no focus yet
            self.call_after_refresh(self._settle_key, receipt)
        else:
            await self._settle_key(receipt)

    async def _settle_key(self, receipt: KeyReceipt) -> None:
        if receipt is self._awaited and self.screen_stack:
            self._awaited = None
            await self._release_key()

    def submit(
        self, scenarios: Callable[[], list[Scenario]], failed: Callable[[str], object] | None = None
    ) -> None:
        """Check all the scenarios, and only then queue them."""

        def queue(session: Session) -> list[ExperimentRow]:
            return [row for scenario in scenarios() for row in session.run(scenario)]

        self.add_rows(queue, failed)

    def add_rows(
        self,
        work: Callable[[Session], list[ExperimentRow]],
        failed: Callable[[str], object] | None = None,
    ) -> None:
        """Add rows to the table and show it. Until then a repeated key adds nothing more."""

        def reveal(rows: list[ExperimentRow], watch: Any) -> None:
            self._is_adding_rows = False
            watch.reveal(rows)

        def show(rows: list[ExperimentRow]) -> None:
            self.go("watch", partial(reveal, rows))

        def give_up(reason: str) -> None:
            self._is_adding_rows = False
            (failed or self.complain)(reason)

        if not self._is_adding_rows:
            self._is_adding_rows = True
            self._errand(lambda: work(self.loaded()), show, give_up)

    def open_scenarios(self, path: str, failed: Callable[[str], object] | None = None) -> None:
        def read() -> list[Scenario]:
            from era_lab.scenarios.bundled import find_scenarios
            from era_lab.scenarios.scenario import load_scenario

            return [load_scenario(file) for file in find_scenarios(path)]

        self.submit(read, failed)


def _page_class(name: str) -> type[Screen[None]]:
    module, _, kind = PAGES[name].partition(".")
    return getattr(import_module(f"era_lab.tui.screens.{module}"), kind)  # type: ignore[no-any-return]


def _without_result(callback: Callable[[], object]) -> None:
    """Textual would wait for whatever a callback returns, such as a screen's closing."""
    callback()
