"""A sheet as a file. SVG is written directly, which is ten times as quick as Matplotlib."""

import io
import math
import warnings
from collections.abc import Iterator
from typing import Literal
from xml.sax.saxutils import escape

import numpy as np

from era_lab.charts.description import BLACK, Ink, Mark
from era_lab.charts.layout import FONT, PrintSheet, Text

FileFormat = Literal["svg", "pdf", "png"]
DOTS_PER_INCH = 200
Stroke = list[tuple[float, float]]

DOT = 4.0  # diameter
DASHES = (4.0, 2.5)
# Their count shares no factor with that of the markers, so 35 lines all differ without colour.
DASH_STYLES = ((), (5.0, 2.0), (1.2, 1.6), (6.0, 1.8, 1.2, 1.8), (2.8, 2.8))
PROLOGUE = '<?xml version="1.0" encoding="utf-8"?>\n<!DOCTYPE svg>\n'


def as_bytes(sheet: PrintSheet, format: FileFormat) -> bytes:
    return (PROLOGUE + svg(sheet)).encode() if format == "svg" else _rendered(sheet, format)


def _strokes(mark: Mark) -> Iterator[Stroke]:
    """Split a mark where the pen lifts, and leave out the points that could not be seen."""
    stroke: Stroke = []
    for point in zip(*np.array([mark.x, mark.y], float).round(1).tolist(), strict=True):
        if math.isnan(point[0] + point[1]):
            if stroke:
                yield stroke
            stroke = []
        elif not stroke or point != stroke[-1]:
            stroke.append(point)
    if stroke:
        yield stroke


def svg(sheet: PrintSheet) -> str:
    width, height = f"{sheet.width:.1f}", f"{sheet.height:.1f}"
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" '
            f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
            f'font-size="{FONT}" fill="{BLACK}" stroke-linejoin="round">',
            *map(_path, sheet.marks),
            *(_text(text) for text in sheet.texts if text.words),
            "</svg>",
        ]
    )


def _dashes(ink: Ink) -> tuple[float, ...]:
    if ink.style is not None:
        return DASH_STYLES[ink.style % len(DASH_STYLES)]
    return DASHES if ink.is_dashed else ()


def _path(mark: Mark) -> str:
    ink, strokes = mark.ink, list(_strokes(mark))
    if ink.kind == "dots":
        course = "".join(f"M{x} {y}h0" for stroke in strokes for x, y in stroke)
    else:
        course = "".join("M" + " ".join([f"{x} {y}" for x, y in stroke]) for stroke in strokes)
    look = {
        "dots": f'stroke="{ink.colour}" stroke-width="{DOT}" stroke-linecap="round"',
        "line": f'fill="none" stroke="{ink.colour}" stroke-width="{ink.width}"',
        "area": f'fill="{ink.colour}"',
    }[ink.kind]
    if dashes := _dashes(ink):
        look += f' stroke-dasharray="{" ".join(map(str, dashes))}"'
    if ink.opacity < 1:
        look += f' opacity="{ink.opacity:.3g}"'
    return f'<path d="{course}" {look}/>'


def _text(text: Text) -> str:
    x, y = f"{text.x:.1f}", f"{text.y:.1f}"
    turn = f' transform="rotate(-90 {x} {y})"' if text.is_upright else ""
    return f'<text x="{x}" y="{y}" text-anchor="{text.anchor}"{turn}>{escape(text.words)}</text>'


def _rendered(sheet: PrintSheet, format: FileFormat) -> bytes:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(sheet.width / 72, sheet.height / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, sheet.width), ylim=(sheet.height, 0))
    axes.set_axis_off()
    for mark in sheet.marks:
        ink = mark.ink
        colour, kind, width, opacity = ink.colour, ink.kind, ink.width, ink.opacity
        for x, y in map(np.transpose, _strokes(mark)):
            if kind == "area":
                axes.fill(x, y, color=colour, alpha=opacity, linewidth=0, zorder=2)
            elif kind == "dots":
                axes.plot(x, y, "o", color=colour, alpha=opacity, markersize=DOT, mew=0)
            else:
                dashes = [length / width for length in _dashes(ink)]
                axes.plot(x, y, color=colour, alpha=opacity, linewidth=width, dashes=dashes)
    sides = {"start": "left", "middle": "center", "end": "right"}
    plain = {"size": FONT, "color": BLACK, "parse_math": False, "usetex": False}
    for text in sheet.texts:
        turn = {"rotation": 90 if text.is_upright else 0, "rotation_mode": "anchor"}
        axes.text(text.x, text.y, text.words, **{"ha": sides[text.anchor]} | turn | plain)  # type: ignore[arg-type]
    buffer = io.BytesIO()
    # Journals ask for TrueType. Matplotlib warns of glyphs that its font lacks.
    with matplotlib.rc_context({"pdf.fonttype": 42}), warnings.catch_warnings(action="ignore"):
        figure.savefig(buffer, format=format, dpi=DOTS_PER_INCH, metadata={"CreationDate": None})
    return buffer.getvalue()
