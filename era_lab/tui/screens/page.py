"""What every screen has: a line that says where you are and what is running, and its keys."""

from typing import ClassVar, cast

from rich.cells import cell_len
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget

from era_lab.text import fitted
from era_lab.tui.lab import Lab
from era_lab.tui.widgets.keys import Keys

BACK = Binding("escape", "app.pop_screen", "Back")
BRAND = " era-lab "


class TopBar(Widget):
    texts = ("", "")
    keeps_end = True

    def render(self) -> Content:
        place, status = self.texts
        room = self.size.width - len(BRAND) - cell_len(status) - 3
        heading = fitted(place, room, keep_end=self.keeps_end)
        return Content.assemble((BRAND, "bold $background on $primary"), f" {heading} ", status)


class Page(Screen[None]):
    HEADING: ClassVar[str] = ""
    HEADING_KEEPS_END: ClassVar[bool] = True  # when it is cut, as suits a path
    _styled_for = ""

    @property
    def lab(self) -> Lab:
        return cast("Lab", self.app)

    @property
    def heading(self) -> str:
        return self.HEADING

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        # Textual adds these only after the first drawing, and then styles and draws it all again.
        app = self.app
        for length, breakpoints in zip(
            app.size, (app.HORIZONTAL_BREAKPOINTS, app.VERTICAL_BREAKPOINTS), strict=True
        ):
            self.add_class(max(point for point in breakpoints or () if point[0] <= length)[1])
        self._styled_for = app.theme
        self._bar = TopBar()
        self._bar.texts, self._bar.keeps_end = (self.heading, ""), self.HEADING_KEEPS_END
        yield self._bar
        yield from self.body()
        yield Keys()

    @on(events.ScreenResume)
    def _restyle_for_a_new_theme(self, event: events.ScreenResume) -> None:
        """Restyling every widget is the slowest part of coming back, and only a theme needs it."""
        event.refresh_styles = self._styled_for != self.app.theme
        self._styled_for = self.app.theme

    def tick(self) -> None:
        """Called a few times a second while the page is on top."""
        if self._bar.texts != (texts := (self.heading, self.lab.status)):
            self._bar.texts = texts
            self._bar.refresh()
