"""Small dialogues: ask for a line of text, save a scenario, show a command."""

from collections.abc import Callable, Sequence
from glob import escape, iglob
from itertools import islice
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.content import Content
from textual.screen import ModalScreen
from textual.suggester import Suggester
from textual.widgets import Input

from era_lab.errors import EraLabError, InputError
from era_lab.scenarios.drafts import Entry, save_scenario
from era_lab.text import counted, plain
from era_lab.tui.screens.page import Page
from era_lab.tui.widgets.words import Phrase, Words

MAX_SUGGESTIONS = 1000


def typed_path(text: str) -> Path:
    """A file that is dragged into a terminal arrives in quotes."""
    try:
        return Path(text.strip().strip("'\"")).expanduser()
    except RuntimeError as error:
        raise InputError(f"{text}: {error}") from None


class PathSuggester(Suggester):
    def __init__(self) -> None:
        super().__init__(use_cache=False, case_sensitive=True)

    async def get_suggestion(self, value: str) -> str | None:
        matches = iglob(escape(value) + "*")  # noqa: PTH207  (it keeps what was typed)
        return min(islice(matches, MAX_SUGGESTIONS), default=None)


class Dialogue(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Close")]


class Prompt(Dialogue):
    """`accept` acts on the text. If it raises, the reason is shown and the prompt stays."""

    def __init__(
        self, title: str, hint: str, accept: Callable[[str], None], value: str, suggester: Suggester
    ) -> None:
        super().__init__()
        self._heading, self._hint, self._accept = title, hint, accept
        self._input, self._note = Input(value, suggester=suggester, compact=True), Words()

    def compose(self) -> ComposeResult:
        with VerticalGroup() as box:
            box.border_title = Content(plain(self._heading))
            box.border_subtitle = "enter Accept  esc Cancel"
            yield self._input
            yield self._note

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        self._note.show((self._hint, "$text-muted"))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            self._accept(event.value)
        except EraLabError as error:
            self._note.show((f"✗ {error}", "$text-error"))
        else:
            self.dismiss()


def ask_to_save(page: Page, what: str, name: str, write: Callable[[Path], None]) -> None:
    """Ask for a file. One that exists is replaced only when it is entered twice in a row."""
    warned: list[Path] = []

    def accept(text: str) -> None:
        path = typed_path(text)
        try:
            if not text.strip() or path.is_dir():
                raise InputError(f"Give a file's name, such as {name}.")
            path = path if path.suffix else path.with_suffix(Path(name).suffix)
            is_confirmed, warned[:] = warned == [path], [path]
            if path.exists() and not is_confirmed:
                raise InputError(f"{path} exists. Press Enter again to replace it.")
            write(path)
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from None
        page.lab.say(f"Saved {path}")

    hint = f"Names are relative to {Path.cwd()}"
    page.app.push_screen(Prompt(f"Save {what}", hint, accept, name, PathSuggester()))


def ask_to_save_scenario(page: Page, entries: Sequence[Entry], count: int) -> None:
    what = f"{counted(count, 'experiment')} as a scenario"
    ask_to_save(page, what, "scenario.toml", lambda path: save_scenario(entries, path))


class Notice(Dialogue):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "dismiss", "Close")]

    def __init__(self, title: str, *phrases: Phrase) -> None:
        super().__init__()
        self._heading, self._phrases = title, phrases

    def compose(self) -> ComposeResult:
        with VerticalGroup() as box:
            box.border_title, box.border_subtitle = self._heading, "esc Close"
            yield Words()

    def on_mount(self) -> None:
        self.query_one(Words).show(*self._phrases)


def copy_command(page: Page, command: str) -> None:
    """Not every terminal lets a program set the clipboard, so the command is shown too."""
    page.app.copy_to_clipboard(command)
    page.app.push_screen(Notice("Sent to the clipboard", command))
