"""Things to open: scenarios to run, and stored results to look at again."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Input, OptionList

from era_lab.errors import InputError
from era_lab.scenarios.bundled import bundled_scenarios
from era_lab.scenarios.scenario import Scenario
from era_lab.store import Store, StoredExperiment, open_store
from era_lab.text import counted, plain
from era_lab.tui.rows import labels
from era_lab.tui.screens.page import BACK, Page
from era_lab.tui.screens.prompt import PathSuggester, typed_path
from era_lab.tui.user_files import history_file
from era_lab.tui.widgets.finder import closest
from era_lab.tui.widgets.words import Words

PREVIEW_CHARACTERS = 6000
PREVIEW_LINES = 100
MAX_FILES = 200


class Item(NamedTuple):
    name: str
    note: str
    preview: Callable[[], str]
    open: Callable[[], None]


class Shelf(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "select", "Open")]


class Library(Page):
    """A list with a preview, under a field for any other path."""

    HEADING = "Scenarios and history"
    AUTO_FOCUS = "OptionList"
    PLACEHOLDER: ClassVar[str]
    NOTHING: ClassVar[str] = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "path", "Find, or type a path"),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.items: Sequence[Item] = []
        self._list, self._preview = Shelf(compact=True), Words()
        self._problem = Words(classes="refusal")

    def find(self) -> Sequence[Item]:
        raise NotImplementedError

    def open_path(self, path: Path) -> None:
        raise NotImplementedError

    def body(self) -> ComposeResult:
        yield Input(placeholder=self.PLACEHOLDER, suggester=PathSuggester(), compact=True)
        yield self._problem
        yield Horizontal(self._list, VerticalScroll(self._preview))

    def on_screen_resume(self) -> None:
        self._problem.display = False
        self.lab.background(self.find, self.fill, self.refuse, owner=self)

    def fill(self, items: Sequence[Item]) -> None:
        self.items, place = items, self._list.highlighted or 0
        self._list.set_options(
            Content.assemble((plain(item.note), "$text-muted"), plain(item.name)) for item in items
        )
        self._list.highlighted = place if place < len(items) else 0
        self._preview.show(items[self._list.highlighted or 0].preview() if items else self.NOTHING)

    def refuse(self, reason: str) -> None:
        self._problem.display = True
        self._problem.show(f"✗ {reason}")

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_index < len(self.items):
            self._preview.show(self.items[event.option_index].preview())

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.items[event.option_index].open()

    def _found(self, typed: str) -> int | None:
        """A path that exists is meant as a path."""
        place = closest([item.name for item in self.items], typed)
        return None if place is None or Path(typed.strip()).exists() else place

    def on_input_changed(self, event: Input.Changed) -> None:
        if (place := self._found(event.value)) is not None:
            self._list.highlighted = place

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._problem.display = False
        try:
            if (place := self._found(event.value)) is not None:
                self.items[place].open()
            elif event.value.strip():
                self.open_path(typed_path(event.value))
        except InputError as error:
            self.refuse(str(error))

    def action_path(self) -> None:
        self.set_focus(self.query_one(Input))


class Scenarios(Library):
    HEADING = "Open a scenario"
    PLACEHOLDER = "Press / to find an entry, or to type the path of any scenario or folder"

    def find(self) -> list[Item]:
        nearby = islice(
            (file for pattern in ("*.toml", "scenarios/*.toml") for file in Path().glob(pattern)),
            MAX_FILES,
        )
        own = {str(file): file for file in sorted(nearby) if "[[experiment" in _beginning(file)}
        return [
            Item(name, note, partial(_beginning, path), partial(self.open_path, path))
            for note, paths in (("here    ", own), ("bundled ", bundled_scenarios()))
            for name, path in paths.items()
        ]

    def open_path(self, path: Path) -> None:
        self.lab.open_scenarios(str(path), self.refuse)


def _beginning(path: Path) -> str:
    try:
        if path.is_dir():
            files = sorted(path.rglob("*.toml"))
            return "\n".join([f"All of {counted(len(files), 'file')}:", *(f.stem for f in files)])
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(PREVIEW_CHARACTERS)
    except OSError as error:
        return f"It cannot be read: {error.strerror}."


class History(Library):
    HEADING = "History"
    PLACEHOLDER = "Press / to find an entry, or to type the path of any other store"
    NOTHING = "Nothing is stored yet. Every experiment that you run here will be."

    def __init__(self) -> None:
        super().__init__()
        self._file: Path | None = None

    @property
    def heading(self) -> str:
        return f"Store {self._file}" if self._file else self.HEADING

    def on_screen_suspend(self) -> None:
        self._file = None

    def find(self) -> list[Item]:
        self.lab.loaded().runner.save()
        return self._items(history_file())

    def open_path(self, path: Path) -> None:
        def show(items: list[Item]) -> None:
            self._file = path
            self.fill(items)
            self._list.focus()

        self.lab.background(partial(self._items, path), show, self.refuse, owner=self)

    def _items(self, path: Path) -> list[Item]:
        store = open_store(path)
        scenarios = store.scenarios(superseded=True)

        def item(name: str, note: str, some: list[Scenario]) -> Item:
            return Item(name, note, partial(_contents, some), partial(self._open, store, some))

        latest_first = sorted(scenarios, key=_time, reverse=True)
        items = [item(s.title or "Single experiments", _day(s), [s]) for s in latest_first]
        if len(scenarios) > 1:
            items.append(item("Everything", "", scenarios))
        return items

    def _open(self, store: Store, scenarios: list[Scenario]) -> None:
        self.lab.add_rows(
            lambda session: [row for s in scenarios for row in session.reopen(store, s)],
            self.refuse,
        )


def _time(scenario: Scenario) -> str:
    return max(
        (e.time for e in scenario.experiments if isinstance(e, StoredExperiment)), default=""
    )


def _day(scenario: Scenario) -> str:
    time = _time(scenario)
    return time and f"{datetime.fromisoformat(time).astimezone():%d %b %H:%M} "


def _contents(scenarios: list[Scenario]) -> str:
    experiments = [experiment for scenario in scenarios for experiment in scenario.experiments]
    names = labels(experiments[:PREVIEW_LINES])
    if len(experiments) > PREVIEW_LINES:
        names.append("…")
    return "\n".join([f"{counted(len(experiments), 'experiment')}:", *names])
