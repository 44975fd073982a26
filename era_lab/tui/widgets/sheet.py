"""A sortable table that asks only for the rows on screen.

DataTable holds and measures every cell, which neither a million runs nor live updates allow.
"""

import textwrap
from collections.abc import Callable, Sequence
from functools import cache
from typing import ClassVar, NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from era_lab.text import fitted

GAP = 1
MAX_GROWTH = 36  # beyond this, the eye loses the row between a name and its figures
PARTS = ("header", "cursor", "good", "bad", "muted")
SORTING: list[BindingType] = [
    Binding("s", "sort_next", "Sort", tooltip="Sort by the next column, or click a heading"),
    Binding("S", "reverse", "Reverse the order", show=False),
]


class SheetColumn(NamedTuple):
    heading: str
    width: int  # the least, if it grows
    is_number: bool = True
    grows: int = 0  # its share of the spare width
    spare: int = 0  # unless 0, it is shown only if that leaves this much width to spare
    keeps_end: bool = False
    wanted: int = 0  # in less width than this, all its cells take their shorter texts


class Cell(NamedTuple):
    text: str
    tone: str = ""  # "good", "bad" or "muted"
    shorter: str = ""


@cache
def _tinted(base: Style, tone: Style) -> Style:
    return base + Style(color=tone.color, bold=tone.bold)


class Sheet(ScrollView, can_focus=True):
    """`cells(row)` gives a cell for each column. In a shorter row, the last takes the rest."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {f"sheet--{part}" for part in PARTS}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", "Up", show=False),
        Binding("down,j", "move(1)", "Down", show=False),
        Binding("pageup", "page(-1)", "Page up", show=False),
        Binding("pagedown", "page(1)", "Page down", show=False),
        Binding("home", "move(-1000000000)", "First", show=False),
        Binding("end", "move(1000000000)", "Last", show=False),
        *SORTING,
    ]

    class Moved(Message):
        pass

    class Sorted(Message):
        pass

    def __init__(
        self,
        columns: Sequence[SheetColumn],
        cells: Callable[[int], Sequence[Cell]],
        heading_lines: int = 1,
    ) -> None:
        super().__init__()
        self.columns, self._cells, self._heading_lines = columns, cells, heading_lines
        self.count = self.cursor = self.sort_column = 0
        self.descending = False
        self.hidden: set[int] = set()  # columns

    def show(self, count: int, cursor: int | None = None) -> None:
        """Draw the rows again, of which there are now `count`."""
        self.count, before = count, self.cursor
        self.virtual_size = Size(0, count + self._heading_lines)
        self.cursor = max(min(self.cursor if cursor is None else cursor, count - 1), 0)
        if self.cursor != before:
            self.call_after_refresh(self._reveal)
        self.refresh()

    def _widths(self) -> dict[int, int]:
        room = self.scrollable_content_region.width
        shown, spare = {}, room - 1 + GAP
        for k, column in sorted(enumerate(self.columns), key=lambda pair: pair[1].spare):
            if k not in self.hidden and (not column.spare or spare - column.width > column.spare):
                shown[k], spare = column, max(spare - column.width - GAP, 0)
        shown = dict(sorted(shown.items()))
        shares = sum(column.grows for column in shown.values()) or 1
        return {
            k: column.width + min(spare * column.grows // shares, MAX_GROWTH)
            for k, column in shown.items()
        }

    def render_lines(self, crop: Region) -> list[Strip]:
        """Look up widths and styles once for all the lines."""
        self._room, self._shown = self.scrollable_content_region.width, self._widths()
        self._looks = {part: self.get_component_rich_style(f"sheet--{part}") for part in PARTS}
        self._looks[""] = self.rich_style
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        room, row = self._room, self._row_at(y)
        base = self._looks["cursor" if row == self.cursor < self.count else ""]
        if row is None:
            base = self._looks["header"]
            cells: Sequence[Cell] = [Cell(self._heading(k)[y]) for k in range(len(self.columns))]
        elif row < self.count:
            cells = self._cells(row)
        else:
            return Strip.blank(room, base)
        segments, used = [Segment("▌" if row == self.cursor else " ", base)], 0
        for k, width in self._shown.items():
            if k < len(cells):
                column, (text, tone, shorter) = self.columns[k], cells[k]
                if shorter and width < column.wanted:
                    text = shorter
                if k == len(cells) - 1 < len(self.columns) - 1:
                    text = fitted(text, room - used - 1)
                else:
                    text = fitted(text, width, right=column.is_number, keep_end=column.keeps_end)
                style = _tinted(base, self._looks[tone]) if tone else base
                segments.append(Segment(text + " " * GAP, style))
                used += width + GAP
        return Strip(segments).adjust_cell_length(room, base)

    def _row_at(self, y: int) -> int | None:
        """Return None for a line of the headings."""
        return None if y < self._heading_lines else y - self._heading_lines + self.scroll_offset.y

    def _heading(self, k: int) -> list[str]:
        """Wrap a heading so that the arrow has room, and let it end on the last line."""
        column, arrow = self.columns[k], "↓" if self.descending else "↑"
        *above, last = textwrap.wrap(column.heading, column.width - 1)
        if k == self.sort_column:
            last = arrow + last if column.is_number else last + arrow
        return [""] * (self._heading_lines - len(above) - 1) + [*above, last]

    def _reveal(self) -> None:
        self.scroll_to_region(
            Region(0, self.cursor, 1, self._heading_lines + 1), animate=False, immediate=True
        )

    def action_move(self, by: int) -> None:
        self.cursor = max(min(self.cursor + by, self.count - 1), 0)
        self._reveal()
        self.refresh()
        self.post_message(self.Moved())

    def action_page(self, by: int) -> None:
        self.action_move(by * (self.size.height - self._heading_lines))

    def action_sort_next(self) -> None:
        self._sort(next((k for k in self._widths() if k > self.sort_column), 0), False)

    def action_reverse(self) -> None:
        self._sort(self.sort_column, not self.descending)

    def _sort(self, column: int, descending: bool) -> None:
        self.sort_column, self.descending = column, descending
        self.post_message(self.Sorted())

    def on_click(self, event: events.Click) -> None:
        if (place := event.get_content_offset(self)) is None:
            return
        row, edge = self._row_at(place.y), 0
        if row is None:
            for k, width in self._widths().items():
                if place.x <= (edge := edge + width + GAP):
                    self._sort(k, k == self.sort_column and not self.descending)
                    break
        elif row == self.cursor and event.chain > 1:
            self.app.simulate_key("enter")
        elif row < self.count:
            self.action_move(row - self.cursor)
