"""Shows figures: one, or a gallery that fits the window."""

import math
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from rich.segment import Segment
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Tab, Tabs

from era_lab.charts.description import GREY, Chart
from era_lab.charts.terminal import DARK, LIGHT, Line, draw
from era_lab.text import fitted, plain

ALL = "All"
MAX_FIGURES = 9  # in view at once
ROOMY_WIDTH = 100  # columns; with the rows below, room for several plots at once
ROOMY_HEIGHT = 24


class Note(NamedTuple):
    """Lines of text where a chart would be."""

    title: str
    text: str


ChartOrNote: TypeAlias = Chart | Note


class Plot(Widget):
    """Draws its figure only when it is on screen, and only once for each size and theme."""

    figure: ChartOrNote = Note("", "")
    _drawn_for: object = None
    _strips: list[Strip]

    def show(self, figure: ChartOrNote) -> None:
        if figure.title != self.figure.title:
            self.border_title = Content(plain(figure.title))
        self.figure, self._drawn_for = figure, None
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        (width, height), base = self.size, self.rich_style
        if self._drawn_for != (state := (width, height, base)):
            lines = self._lines(width, height)
            strips = (
                Strip(line).apply_style(base) for line in lines + [[]] * (height - len(lines))
            )
            self._strips = [strip.adjust_cell_length(width, base) for strip in strips]
            self._drawn_for = state
        return super().render_lines(crop)

    def _lines(self, width: int, height: int) -> list[Line]:
        palette = DARK if self.app.current_theme.dark else LIGHT
        if isinstance(self.figure, Chart):
            return draw(self.figure, width, height, palette)
        style = palette.style(GREY)
        return [[Segment(fitted(line, width), style)] for line in self.figure.text.split("\n")]

    def render_line(self, y: int) -> Strip:
        return self._strips[y]


class Thumb(Tab):
    def on_click(self) -> None:
        self.query_ancestor(Gallery).choose(self.label_text)


class Gallery(Vertical):
    """A tab for each figure, and one for all together: the first shown, if there is room."""

    def __init__(self) -> None:
        super().__init__()
        self.figures: Mapping[str, ChartOrNote] = {}
        self._chosen: str | None = None
        self._plots = [Plot() for _ in range(MAX_FIGURES)]
        self._tabs = [Thumb("", id=f"figure-{k}") for k in range(MAX_FIGURES + 1)]

    def compose(self) -> ComposeResult:
        tabs = Tabs(*self._tabs)
        tabs.can_focus = False
        yield tabs
        yield Container(*self._plots)

    @property
    def names(self) -> list[str]:
        return [ALL, *self.figures] if len(self.figures) > 1 else list(self.figures)

    @property
    def current(self) -> str:
        if self._chosen in self.names:
            return self._chosen
        roomy = self.size.width >= ROOMY_WIDTH and self.size.height >= ROOMY_HEIGHT
        return ALL if roomy else next(iter(self.figures), ALL)

    def show(self, figures: Mapping[str, ChartOrNote]) -> None:
        self.figures = figures
        names, current = self.names, self.current
        if current in names:  # where there are more names than tabs, these slide along
            names = names[max(names.index(current) - MAX_FIGURES, 0) :]
        for k, tab in enumerate(self._tabs):
            tab.display = k < len(names)
            if tab.display and tab.label_text != names[k]:
                tab.label = Content(plain(names[k]))
        if current in names:
            with self.prevent(Tabs.TabActivated):
                self.query_one(Tabs).active = f"figure-{names.index(current)}"
            chosen = self._tabs[names.index(current)]
            self.call_after_refresh(chosen.scroll_visible, animate=False, force=True)
        shown = list(figures.values())[:MAX_FIGURES] if current == ALL else [figures[current]]
        columns = max(math.ceil(math.sqrt(len(shown))), 1)
        if (grid := self.query_one(Container).styles).grid_size_columns != columns:
            grid.grid_size_columns = columns
        gaps = math.ceil(len(shown) / columns) * columns - len(shown)
        self._plots[0].styles.column_span = 1 + gaps  # so that the grid is full
        for k, plot in enumerate(self._plots):
            plot.display = k < len(shown)
            if plot.display:
                plot.show(shown[k])

    def turn(self, by: int) -> None:
        if self.current in (names := self.names):
            self.choose(names[(names.index(self.current) + by) % len(names)])

    def choose(self, name: str) -> None:
        self._chosen = name
        self.show(self.figures)

    def on_resize(self) -> None:
        self.show(self.figures)
