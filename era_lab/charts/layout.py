"""Places a chart's marks, ticks and legend on a sheet. Lengths are points, from the top left."""

import math
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from era_lab.charts.description import BLACK, COLOURS, Chart, Ink, Mark, Panel, pieces
from era_lab.charts.scales import Scale
from era_lab.core.arrays import Matrix, Vector

FONT = 8.5  # points, as all lengths here are
LINE = 10.5  # from one line of text to the next
LETTER = 0.58 * FONT  # a generous mean width, since the reader's font is not known
CAPITAL = 0.75 * FONT
TICK_SPACING = 32.0  # along the x axis, unless the labels are long
LETTERS_BETWEEN_TICKS = 2
LEAST_PANEL = 150.0
SMALL_PANEL = 115.0  # the least where more than two stand side by side
GRID, FRAME = Ink("#e6e8eb", width=0.6), Ink(BLACK, width=0.6)
SHADES = 12  # of a panel's shading
SWATCH = 26.0  # its length, in a legend
MARKER_RADIUS = 3.0
MARKERS_ON_A_LINE = 4
FEW_POINTS = 10  # on a line of so few, a marker between two of them would pass for a measurement
# Each marker's corners, as (degrees from the top, share of the radius).
MARKERS = (
    [(angle, 0.8) for angle in range(0, 360, 30)],  # a disc
    [(angle, 1.0) for angle in range(45, 360, 90)],  # a square
    [(angle, 1.15) for angle in range(0, 360, 120)],  # a triangle
    [(angle, 1.1) for angle in range(0, 360, 90)],  # a diamond
    [(angle, 1.15) for angle in range(60, 360, 120)],  # a triangle on its tip
    [(angle, 0.5 if angle % 72 else 1.3) for angle in range(0, 360, 36)],  # a star
    [(angle, 1.3 if angle % 90 else 0.4) for angle in range(0, 360, 45)],  # a cross
)
PREFIXES = ("", "k", "M", "G")
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Text(NamedTuple):
    x: float
    y: float  # of the baseline
    words: str
    anchor: Literal["start", "middle", "end"] = "middle"
    is_upright: bool = False  # read from the bottom up


@dataclass
class PrintSheet:
    width: float
    height: float = 0.0
    marks: list[Mark] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)


def _short(value: float) -> str:
    if value and not 1e-3 <= abs(value) < 1e12:
        digits, power = f"{value:.7e}".split("e")
        factor = "" if float(digits) == 1 else f"{float(digits):.8g}\N{MULTIPLICATION SIGN}"
        return f"{factor}10{str(int(power)).translate(SUPERSCRIPTS)}"
    is_long = abs(value) >= 1e4 or (abs(value) >= 1e3 and value % 100 == 0)  # a year is no 2.007k
    if not is_long:
        return f"{value:.8g}"
    thousands = int(math.log10(abs(value)) // 3)
    return f"{value / 1000**thousands:.8g}{PREFIXES[thousands]}"


def _lines(text: str, room: float) -> list[str]:
    words, letters = "".join(c if c.isprintable() else " " for c in text), int(room / LETTER)
    if len(words) <= letters:
        return [words] if words else []
    return textwrap.wrap(words, max(letters, 8), max_lines=4, placeholder="…")


def _widest(lines: Iterable[str]) -> float:
    widths = (sum(CAPITAL if c.isupper() else LETTER for c in line) for line in lines)
    return max(widths, default=0.0)


def panel_sheet(panel: Panel, width: float, chart: Chart) -> PrintSheet:
    """Lay out one of a chart's panels alone."""
    sheet = PrintSheet(width)
    sheet.height = _place(sheet, panel, 0, 0, width, _title_lines(chart, width))
    return sheet


def chart_sheet(chart: Chart, width: float) -> PrintSheet:
    """Lay out as many panels in a row as fit, with the legend below them and clear of the data."""
    least = SMALL_PANEL if chart.columns > 2 else LEAST_PANEL
    columns = max(min(chart.columns, len(chart.panels), int(width // least)), 1)
    sheet, each = PrintSheet(width), width / columns
    title_lines = _title_lines(chart, each)
    for first in range(0, len(chart.panels), columns):
        row = enumerate(chart.panels[first : first + columns])
        top = sheet.height
        sheet.height += max(_place(sheet, p, k * each, top, each, title_lines) for k, p in row)
    _add_legend(sheet, chart.legend)
    return sheet


def _title_lines(chart: Chart, width: float) -> int:
    return max(len(_lines(panel.title, width - LINE)) for panel in chart.panels)


def _place(
    sheet: PrintSheet, panel: Panel, x: float, y: float, width: float, title_lines: int
) -> float:
    """Draw a panel with its top left corner at (x, y), and return its height."""
    across = Scale(panel.x, [mark.x for mark in panel.marks])
    up = Scale(panel.y, [mark.y for mark in panel.marks])
    height = min(0.56 * width, 190.0)
    names = {
        v: _lines(name, 0.42 * width) for v, name in up.ticks(int(height / 22), _short).items()
    }
    if panel.row_height:
        height = len(names) * (4 + panel.row_height * max(map(len, names.values())))
    left = x + max([4 * LETTER, *map(_widest, names.values())]) + 7
    if panel.y.label:
        left += LINE
    right, top = x + width - 12, y + 7 + LINE * title_lines
    bottom = top + height

    def at_x(values: ArrayLike) -> Vector:
        return left + (right - left) * across(values)

    def at_y(values: ArrayLike) -> Vector:
        return bottom - height * up(values)

    ticks = across.ticks(int((right - left) / TICK_SPACING), _short)
    spacing = LETTER * (max(map(len, ticks.values()), default=0) + LETTERS_BETWEEN_TICKS)
    if spacing > TICK_SPACING:
        ticks = across.ticks(int((right - left) / spacing), _short)
    xs, ys = at_x(list(ticks)), at_y(list(names))
    sheet.marks.append(Mark(pieces(xs, xs), pieces(np.full(len(xs), top), bottom + 3), GRID))
    if not panel.row_height:
        sheet.marks.append(Mark(pieces(np.full(len(ys), left - 3), right), pieces(ys, ys), GRID))
    sheet.marks.append(Mark([left, left, right], [top, bottom, bottom], FRAME))
    if panel.shading is not None:
        sheet.marks += _shaded(panel.shading, (left, right), (bottom, top))
    for mark in panel.marks:
        _add_mark(sheet, at_x(mark.x), at_y(mark.y), mark.ink)

    texts, free = sheet.texts, -math.inf
    for place, name in sorted(zip(xs.tolist(), ticks.values(), strict=True)):
        half = len(name) * LETTER / 2
        middle = min(max(place, x + half), x + width - half)  # a long label stays on the sheet
        if middle - half > free:
            texts.append(Text(middle, bottom + 12, name))
            free = middle + half + 2
    for place, lines in zip(ys.tolist(), names.values(), strict=True):
        first = place + 3 - LINE * (len(lines) - 1) / 2
        texts += [Text(left - 5, first + k * LINE, line, "end") for k, line in enumerate(lines)]
    title = _lines(panel.title, width - LINE)
    centre = min((left + right) / 2, x + width - _widest(title) / 2)
    texts += [Text(centre, top - 5 - k * LINE, line) for k, line in enumerate(reversed(title))]
    texts.append(Text((left + right) / 2, bottom + 24, panel.x.label))
    texts.append(Text(x + FONT, top + height / 2, panel.y.label, is_upright=True))
    return bottom + 32 - y


def _add_mark(sheet: PrintSheet, x: Vector, y: Vector, ink: Ink) -> None:
    is_shown = np.isfinite(x + y)
    places = list(zip(x[is_shown].tolist(), y[is_shown].tolist(), strict=True))
    if ink.symbol and ink.kind == "dots":
        sheet.texts += [Text(across, down + 3, ink.symbol) for across, down in places]
        return
    sheet.marks.append(Mark(x, y, ink))
    if ink.style is not None and places:
        sheet.marks.append(_markers(*_marker_places(x[is_shown], y[is_shown], ink.style), ink))
    if ink.symbol and places:
        across, down = places[-1]
        sheet.texts.append(Text(across + 2, down + 3, ink.symbol, "start"))


def _marker_places(x: Vector, y: Vector, style: int) -> tuple[Vector, Vector]:
    """Mark a line's end, and a few places along it that differ from line to line."""
    if len(x) <= FEW_POINTS:
        return x, y
    along = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
    stagger = (style % len(MARKERS) + 1) / (len(MARKERS) + 1)
    shares = np.append(np.arange(MARKERS_ON_A_LINE - 1) + stagger, MARKERS_ON_A_LINE - 1)
    at = along[-1] * shares / (MARKERS_ON_A_LINE - 1)
    return np.interp(at, along, x), np.interp(at, along, y)


def _markers(x: ArrayLike, y: ArrayLike, ink: Ink) -> Mark:
    degrees, shares = np.transpose(MARKERS[(ink.style or 0) % len(MARKERS)])
    radii, angles = MARKER_RADIUS * shares, np.radians(degrees)
    across = (np.add(x, offset) for offset in radii * np.sin(angles))
    down = (np.subtract(y, offset) for offset in radii * np.cos(angles))
    return Mark(pieces(*across), pieces(*down), Ink(ink.colour, "area"))


def _shaded(shading: Matrix, across: tuple[float, float], up: tuple[float, float]) -> list[Mark]:
    """Draw each run of equally dark cells in a row as one rectangle."""
    levels = np.rint(np.nan_to_num(shading).clip(0, 1) * SHADES).astype(int)
    x, y = np.linspace(*across, levels.shape[1] + 1), np.linspace(*up, len(levels) + 1)
    marks = []
    for level in range(1, SHADES + 1):
        is_edge = np.diff(levels == level, axis=1, prepend=False, append=False)
        rows, columns = np.nonzero(is_edge)
        left, right = x[columns[::2]], x[columns[1::2]]
        bottom, top = y[rows[::2]], y[rows[::2] + 1]
        outline = pieces(left, right, right, left), pieces(bottom, bottom, top, top)
        marks.append(Mark(*outline, Ink(COLOURS[0], "area", opacity=level / SHADES)))
    return marks


def _add_legend(sheet: PrintSheet, legend: Mapping[str, Ink]) -> None:
    indent = SWATCH + 8
    entries = [(_lines(name, sheet.width - indent - 6), ink) for name, ink in legend.items()]
    each = indent + _widest(line for lines, _ in entries for line in lines) + 6
    columns = max(min(int(sheet.width // each), len(entries)), 1)
    margin = max(sheet.width - columns * each, 0) / 2
    for first in range(0, len(entries), columns):
        row, y = entries[first : first + columns], sheet.height + LINE / 2
        for column, (lines, ink) in enumerate(row):
            x = margin + column * each
            sheet.marks += swatch(ink, x + 4, y)
            sheet.texts += [
                Text(x + indent, y + 3 + k * LINE, line, "start") for k, line in enumerate(lines)
            ]
        sheet.height += 1 + LINE * max(len(lines) for lines, _ in row)
    sheet.height += 3


def swatch(ink: Ink, x: float, y: float) -> list[Mark]:
    """A sample of an ink, to the right of (x, y)."""
    middle, end = x + SWATCH / 2, x + SWATCH
    if ink.kind == "area":
        return [Mark([x, end, end, x], [y - 3, y - 3, y + 3, y + 3], ink)]
    if ink.kind == "dots":
        return [Mark([middle], [y], ink)]
    line = Mark([x, end], [y, y], ink)
    return [line] if ink.style is None else [line, _markers([middle], [y], ink)]
