import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from era_lab.charts.description import GREY, Axis, Chart, Ink, Mark, Panel
from era_lab.charts.terminal import DARK, draw
from era_lab.text import fitted


def drawn(figure, width, height):
    return ["".join(s.text for s in line) for line in draw(figure, width, height, DARK)]


def test_a_point_lies_beside_its_ticks_on_log_axes():
    point = Mark([100.0], [0.01], Ink(GREY, "dots", symbol="X"))
    chart = Chart.of("", [point], Axis("", True, (1, 1e4)), Axis("", True, (1e-4, 1)))
    lines = drawn(chart, 60, 12)
    (row,) = [line for line in lines if "X" in line]
    assert row.strip().startswith("0.01┤")
    assert lines[-1][row.index("X") - 2 : row.index("X") + 3] == " 100 "


@given(
    st.lists(st.tuples(st.floats(), st.floats()), max_size=6),
    st.booleans(),
    st.integers(0, 90),
    st.integers(0, 20),
)
def test_any_numbers_are_drawn_within_the_frame(pairs, log, width, height):
    x, y = np.array(pairs).reshape(-1, 2).T
    for kind in ("line", "area", "dots"):
        ink, axis = Ink(GREY, kind, symbol="12"), Axis(is_log=log)
        panel = Panel("名前" * 30, axis, axis, [Mark(x, y, ink)])
        figure = Chart("", "", "", [panel, panel], {"名前" * 30: ink})
        lines = drawn(figure, width, height)
        assert len(lines) <= height
        assert all(cell_len(line.rstrip()) <= width for line in lines)


@given(st.text("a名[\x1b\n\t"), st.integers(1, 30), st.booleans())
def test_text_fills_its_width_exactly(text, width, keep_end):
    line = fitted(text, width, keep_end=keep_end)
    assert cell_len(line) == width
    assert line.isprintable()


def test_a_line_has_no_gaps_wherever_it_starts():
    line = Mark([1.0, 2.0], [1.0, 1.0])
    for width in range(30, 50):  # it starts halfway between two columns of dots
        lines = drawn(Chart.of("", [line], Axis(limits=(0, 2)), Axis(limits=(0, 3))), width, 8)
        cells = [cell for cell in "".join(lines) if "\u2800" < cell <= "\u28ff"]
        assert {(ord(cell) - 0x2800).bit_count() for cell in cells[1:-1]} == {2}


def test_the_numbers_of_curves_that_meet_do_not_run_together():
    marks = [Mark([0, 1], [0, 0], Ink(GREY, symbol=str(number))) for number in range(10, 22)]
    [row] = [line for line in drawn(Chart.of("", marks), 30, 8) if "⠤" in line or "⠒" in line]
    numbers = re.findall(r"\d+", row.partition("┤")[2])
    assert numbers and all(10 <= int(number) < 22 for number in numbers)


def test_an_error_of_zero_is_not_drawn_as_the_least_positive_one():
    marks = [
        Mark([x], [error], Ink(GREY, "dots", symbol=symbol))
        for x, (symbol, error) in enumerate({"A": 10.0, "B": 8.0, "Z": 0.0}.items())
    ]
    lines = drawn(Chart.of("", marks, y=Axis.of_errors("", marks)), 60, 14)
    ticks = {symbol: line.split("┤")[0].strip() for line in lines for symbol in line}
    assert [ticks[symbol] for symbol in "ABZ"] == ["10", "8", "0"]
