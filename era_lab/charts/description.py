"""What a chart shows, as plain data. `layout` places it on a page, and `terminal` in text."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from era_lab.core.arrays import Matrix, Vector

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MOST_LINES = 2 * len(COLOURS)  # solid, then dashed
GREY, BLACK = "#8a8f98", "#1c2128"
LARGEST = 1e250  # the width of a wider axis could overflow
MOST_DOTS = 2000  # more would not be told apart
MOST_SYMBOLS = 32  # so few points each get a symbol, and not a dot


class Ink(NamedTuple):
    colour: str
    kind: Literal["line", "area", "dots"] = "line"
    is_dashed: bool = False
    width: float = 1.4  # of a line, in points
    opacity: float = 1.0
    symbol: str = ""  # stands for each dot, or once on a line, so that colour is not needed
    style: int | None = None  # on paper, the number of a line's own dashes and markers

    @classmethod
    def numbered(cls, number: int) -> "Ink":
        dashes, colour = divmod(number % MOST_LINES, len(COLOURS))
        return cls(COLOURS[colour], is_dashed=bool(dashes))

    @classmethod
    def of_method(cls, number: int) -> "Ink":
        """Return a line that can be told from the others in black and white too."""
        return cls(COLOURS[number % len(COLOURS)], style=number)


class Mark(NamedTuple):
    """Points to join, fill or dot. NaN lifts the pen, and infinity stands for the panel's edge."""

    x: ArrayLike
    y: ArrayLike
    ink: Ink = Ink(COLOURS[0])
    label: str = ""  # for the legend of `Chart.of`


class Axis(NamedTuple):
    label: str = ""
    is_log: bool = False
    limits: tuple[float, float] | None = None  # by default, those of the marks
    ticks: Mapping[float, str] | None = None  # by default, round numbers
    is_reversed: bool = False
    includes: tuple[float, ...] = ()  # values that default limits hold, beside the marks'
    ends_in_zero: bool = False  # whether a logarithmic axis has a place for 0, below its limits

    @classmethod
    def of_errors(cls, label: str, marks: Sequence[Mark]) -> "Axis":
        """Return an axis that is logarithmic where it can be, and that holds every mark."""
        values = np.concatenate([np.empty(0), *(np.ravel(mark.y) for mark in marks)])
        is_log = bool((values > 0).any() and not (values < 0).any())
        has_zero = bool((values == 0).any())
        return cls(label, is_log, extent([values], is_log), ends_in_zero=is_log and has_zero)


class Panel(NamedTuple):
    title: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    row_height: float = 0.0  # if the y ticks name rows, the points that each line of a name needs
    shading: Matrix | None = None  # from 0 to 1, over the whole panel, with the lowest row first


class Chart(NamedTuple):
    name: str  # for its file
    title: str
    caption: str
    panels: Sequence[Panel]
    legend: Mapping[str, Ink]
    columns: int = 2  # of panels, where there is room

    @classmethod
    def of(
        cls,
        title: str,
        marks: Sequence[Mark],
        x: Axis | None = None,
        y: Axis | None = None,
        shading: Matrix | None = None,
    ) -> "Chart":
        """Make a chart of one panel, whose legend names the marks that have labels."""
        panel = Panel("", x or Axis(), y or Axis(), marks, shading=shading)
        legend = {mark.label: mark.ink for mark in marks if mark.label}
        return cls("chart", title, "", [panel], legend, columns=1)


GUIDE = Ink(GREY, is_dashed=True, width=0.8)  # a goal, or where a perfect fit would lie


def scatter(x: Vector, y: Vector, colour: str = COLOURS[0], symbol: str = "o") -> Mark:
    """Dot the points, or an even sample of them."""
    stride = max(math.ceil(len(x) / MOST_DOTS), 1)
    ink = Ink(colour, "dots", symbol=symbol if len(x) <= MOST_SYMBOLS else "")
    return Mark(x[::stride], y[::stride], ink)


def stairs(x: ArrayLike, y: ArrayLike) -> tuple[Vector, Vector]:
    """Hold each y until the next x."""
    return np.repeat(x, 2)[1:], np.repeat(y, 2)[:-1]


def band(x: ArrayLike, low: ArrayLike, high: ArrayLike, ink: Ink) -> Mark:
    outline = np.concatenate([x, np.flip(x)]), np.concatenate([low, np.flip(high)])
    return Mark(*outline, Ink(ink.colour, "area", opacity=0.13))


def pieces(*corners: ArrayLike) -> Vector:
    """Give one coordinate of many separate strokes or shapes, corner by corner."""
    return np.column_stack(np.broadcast_arrays(*corners, np.nan)).ravel()


def extent(values: Sequence[ArrayLike], is_log: bool) -> tuple[float, float]:
    """Return limits that hold all the values that can be drawn, with a little room."""
    every = np.concatenate([np.empty(0), *map(np.ravel, values)])
    every = every[(every > 0) & (every < LARGEST) if is_log else abs(every) < LARGEST]
    if not len(every):
        return 1.0, 10.0
    low, high = float(every.min()), float(every.max())
    if is_log:
        low = max(low, 1 / LARGEST)
        high = max(high, low)
        room = max(high**0.03 / low**0.03, 1.05)
        return low / room, high * room
    room = max(0.04 * (high - low), 1e-6 * abs(high))
    if room < 1 / LARGEST:
        room = 1.0
    return low - room, high + room
