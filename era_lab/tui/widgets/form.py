"""A form for declared options, with help, and validation as you type."""

from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalGroup
from textual.content import Content
from textual.message import Message
from textual.suggester import SuggestFromList
from textual.widgets import Input, Static

from era_lab.core.options import REQUIRED, Declared
from era_lab.text import plain

# Gives what is wrong with the named field, or an empty string.
Check = Callable[[str], str]


class Hint(Static):
    def action_pick(self, index: int) -> None:
        self.query_ancestor(FormField).pick(index)


class FormField(Container):
    """Every option is typed, so that any can hold a list. Choices complete, or can be clicked."""

    class Edited(Message):
        def __init__(self, name: str) -> None:
            super().__init__()
            self.option = name

    def __init__(self, option: Declared, values: dict[str, str], check: Check) -> None:
        super().__init__()
        self.option, self._values, self._check = option, values, check
        self._choices = ["true", "false"] if option.type == "bool" else [*map(str, option.choices)]
        self.input = Input(
            values.get(option.name, ""),
            placeholder=plain(_default(option)),
            suggester=SuggestFromList(self._choices) if self._choices else None,
            compact=True,
        )
        self.input.cursor_blink = False
        self.note = Hint()

    def compose(self) -> ComposeResult:
        yield Static(Content(self.option.name), classes="name")
        yield self.input
        yield self.note
        self.judge()

    def judge(self) -> None:
        problem = self._check(self.option.name) if self.input.value.strip() else ""
        self.set_class(bool(problem), "-invalid")
        self.note.update(Content(plain(f"✗ {problem}")) if problem else self._help())

    def _help(self) -> Content:
        limits = f" ({self.option.range})" if self.option.range else ""
        choices = [(plain(choice), f"@click=pick({k})") for k, choice in enumerate(self._choices)]
        words = [Content(plain(self.option.help + limits)), *(Content.styled(*c) for c in choices)]
        return Content(" ").join(words)

    def pick(self, index: int) -> None:
        self.input.value = self._choices[index]

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        if event.value != self._values.get(self.option.name, ""):
            self._values[self.option.name] = event.value
            self.judge()
            self.post_message(self.Edited(self.option.name))


class Form(VerticalGroup):
    """Edits `values` in place. An empty field means the default."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "app.focus_next", "Next field", show=False),
        Binding("up", "app.focus_previous", "Previous field", show=False),
    ]

    def __init__(self, options: Iterable[Declared], values: dict[str, str], check: Check) -> None:
        self.fields: Mapping[str, FormField] = {
            o.name: FormField(o, values, check) for o in options
        }
        super().__init__(*self.fields.values())


def _default(option: Declared) -> str:
    if option.default is REQUIRED:
        return "required"
    if option.default in (None, ()):  # "none" would read as a value, such as no hidden units
        return "not set"
    if isinstance(option.default, tuple | list):
        return "-".join(map(str, option.default))
    return str(option.default).lower() if isinstance(option.default, bool) else str(option.default)
