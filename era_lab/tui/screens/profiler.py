"""Moves one input of a fitted model at a time, and shows how the curves follow."""

import math
from collections.abc import Callable, Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.suggester import SuggestFromList

from era_lab.errors import InputError
from era_lab.models.encoding import Category
from era_lab.models.insight.answers import describe, figure, responses
from era_lab.models.insight.goals import Aim
from era_lab.models.insight.optimum import Optimum
from era_lab.models.insight.requests import typed_goals
from era_lab.models.profile import Profile
from era_lab.models.table import FittedModel
from era_lab.models.wording import setting
from era_lab.text import plain
from era_lab.tui.model_figures import curve_figures
from era_lab.tui.screens.page import BACK, Page
from era_lab.tui.screens.prompt import Prompt
from era_lab.tui.widgets.plot import Plot
from era_lab.tui.widgets.words import Words

# The grid of curves.
MOST_COLUMNS = 4
ROWS = 2  # as many as a terminal of 24 lines can show
PLOT_WIDTH = 26  # characters, at least
LEAP = 5  # steps


class Profiler(Page):
    HEADING = "Profiler"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "choose(1)", "Input", key_display="↑↓", tooltip="Choose an input"),
        Binding("up", "choose(-1)", "Previous input", show=False),
        Binding("right", "move(1)", "Move", key_display="←→", tooltip="Move the chosen input"),
        Binding("left", "move(-1)", "Move it down", show=False),
        Binding("shift+right", f"move({LEAP})", "Move it further up", show=False),
        Binding("shift+left", f"move({-LEAP})", "Move it further down", show=False),
        Binding("plus", "seek('max')", "Optimise", key_display="+-=", tooltip="Seek the highest"),
        Binding("minus", "seek('min')", "Seek the lowest", key_display="-", show=False),
        Binding("equals_sign", "hit", "Seek a value", key_display="=", show=False),
        Binding("g", "goals", "Goals", tooltip="Seek a compromise of several goals"),
        Binding("c", "constrain", "Constraints", tooltip="Set constraints for every search"),
        Binding("space", "fix", "Fix", tooltip="Fix the chosen input during searches, or free it"),
        Binding("enter", "type", "Type", tooltip="Type the chosen input's value"),
        Binding("n", "next", "The next setting on the front, or as good", show=False),
        Binding("tab", "turn", "Target", tooltip="The next target or class", priority=True),
        BACK,
        Binding("r", "reset", "Return to the typical values", show=False),
    ]

    def __init__(self, model: FittedModel) -> None:
        super().__init__()
        self.profile = Profile(model)
        self._reading = Words(id="reading")
        self._plots = [Plot() for _ in range(MOST_COLUMNS * ROWS)]
        self._is_seeking = False
        self._found: list[Optimum] = []  # by the last search, the best first
        self._on_view = 0

    @property
    def heading(self) -> str:
        constraints = "; ".join(self.profile.constraints)
        return f"{self.HEADING}, seeking within {constraints}" if constraints else self.HEADING

    def body(self) -> ComposeResult:
        yield self._reading
        yield Container(*self._plots)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        has_several = self.profile.responses > 1
        needs = {"turn": has_several, "goals": has_several, "next": len(self._found) > 1}
        return needs.get(action, True)

    def on_resize(self) -> None:
        self._draw()

    def _draw(self, *news: str) -> None:
        profile, count = self.profile, len(self.profile.order)
        columns = min(max(self.size.width // PLOT_WIDTH, 1), MOST_COLUMNS, math.ceil(count / ROWS))
        room = columns * ROWS
        places = profile.order[profile.rank // room * room :][:room]
        reading = profile.read()
        doubts = "; ".join(dict.fromkeys([*news, *reading.doubts]))
        share = f"{profile.shares[profile.part.name]:.0%} of the effect"
        slope = "" if reading.slope is None else f", slope {reading.slope:.3g}"
        self._reading.show(
            (f"{reading.estimate}\n", "bold"),
            (
                f"{profile.part.name}: input {profile.rank + 1} of {count}, {share}{slope}\n",
                "$text-muted",
            ),
            ("Searching…", "$text-primary") if self._is_seeking else (doubts, "$text-warning"),
        )
        if (grid := self.query_one(Container).styles).grid_size_columns != columns:
            grid.grid_size_columns = columns
        for k, plot in enumerate(self._plots):
            plot.display = k < len(places)
        figures = curve_figures(profile, places, reading.value)
        for plot, place, curve in zip(self._plots, places, figures, strict=False):
            plot.show(curve)
            plot.set_class(place == profile.place, "-chosen")
            value = setting(profile.model.inputs[place], profile.point[place])
            if place in profile.fixed:
                value += " (fixed)"
            plot.border_subtitle = Content(
                plain(f"◀ {value} ▶" if place == profile.place else value)
            )

    def action_choose(self, by: int) -> None:
        self.profile.rank = (self.profile.rank + by) % len(self.profile.order)
        self._draw()

    def action_move(self, steps: int) -> None:
        self.profile.move(steps)
        self._draw()

    def action_fix(self) -> None:
        self.profile.fixed ^= {self.profile.place}
        self._draw()

    def action_turn(self) -> None:
        self.profile.response = (self.profile.response + 1) % self.profile.responses
        self._draw()

    def action_reset(self) -> None:
        self.profile.reset()
        self._draw()

    def action_type(self) -> None:
        def accept(text: str) -> None:
            self.profile.assign({part.name: text.strip()})
            self._draw()

        if isinstance(part := self.profile.part, Category):
            self._ask(part.name, ", ".join(part.categories)[:200], accept, part.categories)
        else:
            self._ask(part.name, f"In training, {part.low:g} to {part.high:g}", accept, [])

    def action_hit(self) -> None:
        def accept(text: str) -> None:
            try:
                self.action_seek(float(text))
            except ValueError:
                raise InputError("Give a number.") from None

        name = describe(self.profile.model, self.profile.response)
        self._ask(name, "The value to aim for", accept, [])

    def action_goals(self) -> None:
        def accept(text: str) -> None:
            self.action_seek(typed_goals(self.profile.model, map(str.strip, text.split(";"))))

        first, second, *_ = responses(self.profile.model)
        self._ask("Goals", f"As {first}=max; {second}=min, or with a value to hit", accept, [])

    def action_constrain(self) -> None:
        hint = "On inputs and targets, as a + b <= 0.6; cost <= 5. Leave it empty for none."
        now = "; ".join(self.profile.constraints)
        self.app.push_screen(
            Prompt("Constraints", hint, self.profile.constrain, now, SuggestFromList([]))
        )

    def action_next(self) -> None:
        self._on_view = (self._on_view + 1) % len(self._found)
        self._show_found()

    def _show_found(self) -> None:
        found, news = self._found[self._on_view], []
        self.profile.assign(found.inputs)
        if len(self.profile.model.amounts) > 1:
            values = (
                f"{name} = {figure(value, 0, 4)}" for name, value in found.predictions.items()
            )
            news.append(", ".join(values))
        if len(self._found) > 1:
            news.append(f"setting {self._on_view + 1} of {len(self._found)}: press n for the next")
        self._draw(*found.doubts, *news)
        self.refresh_bindings()

    def _ask(self, title: str, hint: str, accept: Callable[[str], None], words: list[str]) -> None:
        self.app.push_screen(Prompt(title, hint, accept, "", SuggestFromList(words)))

    def action_seek(self, goal: Aim | Mapping[str, Aim]) -> None:
        def found(best: Optimum) -> None:
            self._is_seeking = False
            others = (one for one in best.front or best.alternatives if one.inputs != best.inputs)
            self._found, self._on_view = [best, *others], 0
            self._show_found()

        def failed(reason: str) -> None:
            self._is_seeking = False
            self._draw(reason)

        if not self._is_seeking:
            self._is_seeking = True
            self._draw()
            self.lab.background(self.profile.search(goal), found, failed, owner=self)
