"""Marks land where their values say, and nothing covers them."""

import math
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from era_lab.charts.description import Axis, Chart, Ink, Mark, Panel
from era_lab.charts.drawing import svg
from era_lab.charts.layout import FONT, LETTER, chart_sheet

INK = Ink.numbered(0)
NAMES = {f"method {k} " + "with a long name " * k: Ink.numbered(k + 1) for k in range(6)}


def sheet_of(x, y, is_log, width=240, panels=1):
    panel = Panel("A title", Axis("across", is_log), Axis("up"), [Mark(x, y, INK)])
    return chart_sheet(Chart("name", "Title", "", [panel] * panels, NAMES), width)


def test_a_point_lies_at_the_ticks_of_its_values():
    sheet = sheet_of([1, 100, 10_000], [20, 40, 60], is_log=True, width=400)
    [mark] = [mark for mark in sheet.marks if mark.ink == INK]
    across = {text.words: text.x for text in sheet.texts if text.anchor == "middle"}
    up = {text.words: text.y for text in sheet.texts if text.anchor == "end"}
    assert mark.x == pytest.approx([across["1"], across["100"], across["10k"]])
    assert mark.y == pytest.approx([up["20"], up["40"], up["60"]], abs=4)
    assert mark.y[0] > mark.y[2]


@pytest.mark.parametrize("width", [144, 240, 468])
def test_the_legend_is_below_the_data_and_within_the_width(width):
    sheet = sheet_of([1, 2], [1, 2], False, width, panels=2)
    lowest = max(max(mark.y) for mark in sheet.marks if mark.ink == INK)
    legend = [text for text in sheet.texts if text.anchor == "start"]
    assert sheet.width == width and len(legend) >= len(NAMES)
    assert all(lowest + 24 < text.y < sheet.height for text in legend)
    assert all(text.x + LETTER * len(text.words) <= width for text in legend)


@given(st.lists(st.tuples(st.floats(), st.floats()), max_size=4), st.booleans())
def test_any_numbers_give_a_sound_picture(points, is_log):
    sheet = sheet_of(*np.reshape(points, (-1, 2)).T, is_log)
    ElementTree.fromstring(svg(sheet))
    for mark in sheet.marks:
        assert all(math.isnan(x) or 0 <= x <= sheet.width for x in mark.x)
        assert all(math.isnan(y) or 0 <= y <= sheet.height for y in mark.y)


@pytest.mark.parametrize("ticks", [None, {0: "a long name for the first", 1: "and for the last"}])
def test_long_tick_labels_stay_on_the_sheet(ticks):
    limits = (0, 1) if ticks else (0.0012345, 0.001235)
    chart = Chart.of("Title", [Mark(limits, [1, 2])], Axis(limits=limits, ticks=ticks))
    labels = [t for t in chart_sheet(chart, 300).texts if t.anchor == "middle" and t.words]
    assert len(labels) >= 2
    assert all(abs(t.x - 150) + LETTER * len(t.words) / 2 <= 150 + 1e-9 for t in labels)


def test_long_labels_get_fewer_ticks():
    chart = Chart.of("Title", [Mark([1.5e-7, 4e-4], [1, 2])], Axis(is_log=True))
    places = sorted(t.x for t in chart_sheet(chart, 380).texts if "10⁻" in t.words)
    assert len(places) >= 3 and np.diff(places).min() > LETTER * len("3×10⁻⁷ ")  # noqa: RUF001


def test_a_row_s_name_in_capitals_stays_on_the_sheet():
    textpath = pytest.importorskip("matplotlib.textpath")
    chart = Chart.of("Title", [Mark([0, 1], [0, 1])], Axis(), Axis(ticks={0.0: "UNKNOWN"}))
    [label] = (text for text in chart_sheet(chart, 240).texts if text.words == "UNKNOWN")
    assert label.x >= textpath.TextPath((0, 0), label.words, size=FONT).get_extents().width
