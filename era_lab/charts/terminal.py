"""A chart as lines of styled text, drawn in Braille dots."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from era_lab.charts.description import BLACK, COLOURS, GREY, Chart, Ink, Mark, Panel
from era_lab.charts.scales import Scale
from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.text import fitted

Line: TypeAlias = list[Segment]
Symbol: TypeAlias = tuple[int, int, Ink]  # at a row and a column

BRAILLE = 0x2800  # the empty pattern, to which each dot adds its bit
DOT_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]], np.uint32)
DOTS_DOWN, DOTS_ACROSS = DOT_BITS.shape  # in one character
DASH_SPACING = 4  # dots
SHADES = np.array(list(" ·░▒▓"))
FAINT = 0.3  # a fainter area is only outlined, since it would hide what lies on it
LEAST_WIDTH, LEAST_HEIGHT = 20, 4  # characters of a panel
LEAST_MARGIN, LONGEST_LABEL, LABEL_SPACING = 4, 12, 7  # characters
MOST_TICKS = 11
# The share of the way along a curve at which its symbol stands. They differ from curve to curve,
# so that curves which meet keep their own.
SYMBOL_PLACES = (0.9, 0.77, 0.64, 0.51, 0.38, 0.25)


class Palette(NamedTuple):
    """What the terminal shows in place of the page's colours."""

    colours: tuple[str, ...]
    muted: str

    def style(self, colour: str) -> Style:
        if colour in COLOURS:
            return Style.parse(self.colours[COLOURS.index(colour)])
        return Style.parse("bold" if colour == BLACK else self.muted)


DARK = Palette(("#56b4e9", "#f0a830", "#3fcf9f", "#e68ac0", "#e8df5a", "#a99bff"), "#8590a3")
LIGHT = Palette(("#0067a5", "#b85400", "#007a58", "#a83c82", "#776c00", "#5a48c2"), "#667085")
ANY_BACKGROUND = Palette(("blue", "yellow", "green", "magenta", "red", "cyan"), "dim")


def draw(chart: Chart, width: int, height: int, palette: Palette) -> list[Line]:
    """Draw the legend, and below it as many of the panels as fit side by side."""
    count = min(len(chart.panels), width // LEAST_WIDTH)
    if count == 0 or height < LEAST_HEIGHT:
        return []
    legend = _legend(chart.legend, width, palette)
    if len(legend) > max(height // 4, 1):  # the symbols still tell the curves apart
        legend = []
    canvases = [Canvas(p, width // count, height - len(legend)) for p in chart.panels[:count]]
    rows = zip(*(canvas.lines(palette) for canvas in canvases), strict=True)
    return legend + [[segment for part in row for segment in part] for row in rows]


def _legend(entries: Mapping[str, Ink], width: int, palette: Palette) -> list[Line]:
    lines: list[Line] = []
    room = 0
    for label, ink in entries.items():
        text = f"{_sample(ink)} {label}"
        text = fitted(text, min(cell_len(text), width), keep_end=True)
        if cell_len(text) > room:
            lines.append([])
            room = width
        lines[-1].append(Segment(f"{text}  ", palette.style(ink.colour)))
        room -= cell_len(text) + 2
    return lines


def _sample(ink: Ink) -> str:
    if ink.symbol:
        return ink.symbol
    if ink.is_dashed or ink.opacity < FAINT:
        return "┄"
    return {"line": "─", "area": "⣿", "dots": "·"}[ink.kind]


class Canvas:
    """One panel as coloured characters: its title, the plot, and the labels of its axes."""

    def __init__(self, panel: Panel, width: int, height: int) -> None:
        self._characters = np.full((height, width), " ")
        self._colours = np.full((height, width), GREY)
        self._x = Scale(panel.x, [mark.x for mark in panel.marks])
        self._y = Scale(panel.y, [mark.y for mark in panel.marks])
        self._top = 1 if panel.title else 0
        self._rows = height - self._top - 1
        labels = self._labels(self._y, max(height // 2, min(height - 2, 4)))
        self._left = 1 + max([LEAST_MARGIN, *map(len, labels.values())])
        self._columns = width - self._left
        self._plot = np.s_[self._top : -1, self._left :]

        if panel.title:
            self._write(0, self._left, _narrow(panel.title, self._columns), GREY)
        self._add_y_axis(labels)
        self._add_x_axis()
        if panel.shading is not None:
            self._shade(panel.shading)
        self._add_marks(panel)

    def lines(self, palette: Palette) -> list[Line]:
        lines = []
        for characters, colours in zip(
            self._characters.tolist(), self._colours.tolist(), strict=True
        ):
            line, start = [], 0
            for colour, run in groupby(colours):
                end = start + len(list(run))
                line.append(Segment("".join(characters[start:end]), palette.style(colour)))
                start = end
            lines.append(line)
        return lines

    def _write(self, row: int, column: int, text: str, colour: str) -> None:
        column = max(min(column, self._characters.shape[1] - len(text)), 0)
        self._characters[row, column : column + len(text)] = list(text)
        self._colours[row, column : column + len(text)] = colour

    def _across(self, x: ArrayLike) -> Vector:
        return self._x(x) * float(DOTS_ACROSS * self._columns - 1)

    def _down(self, y: ArrayLike) -> Vector:
        return (1.0 - self._y(y)) * float(DOTS_DOWN * self._rows - 1)

    @staticmethod
    def _labels(scale: Scale, most: int) -> dict[float, str]:
        ticks = scale.ticks(min(most, MOST_TICKS), _spelt)
        return {value: _narrow(label, LONGEST_LABEL) for value, label in ticks.items()}

    def _add_y_axis(self, labels: Mapping[float, str]) -> None:
        self._characters[self._top : -1, self._left - 1] = "│"
        for value, label in labels.items():
            row = self._top + int(_nearest(self._down(value))) // DOTS_DOWN
            self._write(row, 0, f"{label:>{self._left - 1}}┤", GREY)

    def _add_x_axis(self) -> None:
        labels = self._labels(self._x, self._columns // LABEL_SPACING)
        places = _nearest(self._across(list(labels))) // DOTS_ACROSS
        free = 0
        for place, label in sorted(zip(places.tolist(), labels.values(), strict=True)):
            centred = place - (len(label) - 1) // 2
            column = min(max(centred, 0), self._columns - len(label))
            if column >= free:
                self._write(-1, self._left + column, label, GREY)
                free = column + len(label) + 1

    def _shade(self, shading: Matrix) -> None:
        rows = _nearest(np.linspace(len(shading) - 1, 0, self._rows))
        columns = _nearest(np.linspace(0, shading.shape[1] - 1, self._columns))
        levels = np.nan_to_num(shading[np.ix_(rows, columns)]).clip(0, 1) * len(SHADES)
        self._characters[self._plot] = SHADES[levels.astype(int).clip(max=len(SHADES) - 1)]

    def _add_marks(self, panel: Panel) -> None:
        """Later marks lie on top, and symbols on top of all."""
        bits = np.zeros((self._rows, self._columns), np.uint32)
        symbols: list[Symbol] = []
        for order, mark in enumerate(panel.marks):
            ink, (across, down) = mark.ink, self._dots(mark)
            rows, columns = down // DOTS_DOWN, across // DOTS_ACROSS
            if ink.symbol and ink.kind == "dots":
                symbols += [(*cell, ink) for cell in set(zip(rows, columns, strict=True))]
                continue
            np.bitwise_or.at(
                bits, (rows, columns), DOT_BITS[down % DOTS_DOWN, across % DOTS_ACROSS]
            )
            self._colours[self._plot][rows, columns] = GREY if ink.opacity < FAINT else ink.colour
            if ink.symbol and len(rows):
                symbols += _free_place(rows, columns, ink, order, symbols)
        np.copyto(self._characters[self._plot], (bits + BRAILLE).view("U1"), where=bits > 0)
        for row, column, ink in symbols:
            self._write(self._top + row, self._left + column, ink.symbol, ink.colour)

    def _dots(self, mark: Mark) -> tuple[Indices, Indices]:
        """Return the column and the row of each dot that the mark covers."""
        ink, points = mark.ink, np.array([self._across(mark.x), self._down(mark.y)])
        if ink.kind == "dots":
            parts = [points[:, np.isfinite(points).all(axis=0)]]
        elif ink.is_dashed or ink.opacity < FAINT:
            parts = [_joined(stroke, DASH_SPACING) for stroke in _strokes(points)]
        elif ink.kind == "area":
            parts = [_filled(stroke) for stroke in _strokes(points)]
        else:
            parts = [_joined(stroke, 1) for stroke in _strokes(points)]
        across, down = _nearest(np.hstack([np.empty((2, 0)), *parts]))
        return across, down


def _free_place(
    rows: Indices, columns: Indices, ink: Ink, order: int, taken: list[Symbol]
) -> list[Symbol]:
    """Place a curve's symbol clear of the others, or nowhere: 4 beside 1 would read as 41."""
    for share in np.roll(SYMBOL_PLACES, -order):
        at = int((len(rows) - 1) * share)
        beside = ((column, len(other.symbol)) for row, column, other in taken if row == rows[at])
        if all(not -len(ink.symbol) <= columns[at] - start <= size for start, size in beside):
            return [(rows[at], columns[at], ink)]
    return []


def _nearest(places: Vector) -> Indices:
    # A line that starts on a half stays on halves: rounding them either way would leave gaps.
    return np.asarray(places + 0.501).astype(np.int64)


def _strokes(points: Matrix) -> Iterator[Matrix]:
    """Split the points where the pen lifts."""
    is_drawn = np.isfinite(points).all(axis=0)
    edges = np.flatnonzero(np.diff(np.r_[False, is_drawn, False]))
    for start, end in edges.reshape(-1, 2):
        yield points[:, start:end]


def _joined(stroke: Matrix, spacing: int) -> Matrix:
    along = np.append(0, abs(np.diff(stroke)).max(axis=0).cumsum())
    steps = np.arange(0, along[-1] + 1, spacing)
    return np.array([np.interp(steps, along, coordinate) for coordinate in stroke])


def _filled(outline: Matrix) -> Matrix:
    """Fill each column between the outline's highest and lowest dot in it."""
    across, down = _nearest(_joined(np.c_[outline, outline[:, 0]], 1))
    columns, places = np.unique(across, return_inverse=True)
    highest, lowest = np.full(len(columns), down.max()), np.full(len(columns), down.min())
    np.minimum.at(highest, places, down)
    np.maximum.at(lowest, places, down)
    rows = np.arange(down.min(), down.max() + 1)[:, None]
    i, j = np.nonzero((highest <= rows) & (rows <= lowest))
    return np.array([columns[j], rows[i, 0]], float)


def _narrow(text: str, most: int) -> str:
    """The canvas has one cell for each character, so wide ones cannot be placed."""
    return "".join(c if c.isprintable() and cell_len(c) == 1 else "?" for c in text[:most])


def _spelt(value: float) -> str:
    size = abs(value)
    if size == 0 or 1e-3 <= size < 1e4:
        return f"{value + 0.0:g}"
    if 1e4 <= size < 1e6:
        return f"{value / 1e3:g}k"
    if 1e6 <= size < 1e9:
        return f"{value / 1e6:g}M"
    digits, exponent = f"{value:.3e}".split("e")
    return f"{float(digits):g}e{int(exponent)}"
