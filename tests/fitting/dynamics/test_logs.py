import numpy as np
import pandas as pd
import pytest
from fitting.dynamics.systems import record
from posed import log as pose

from era_lab import InputError
from era_lab.fitting.options import DynamicsOptions

U, Y = record(0, 100)
T = 0.5 * np.arange(100)


def posed(data, y=None, **options):
    return pose(data, y, DynamicsOptions(**options))


def stretches(problem):
    return list(zip(problem.records.firsts, problem.records.stops, strict=True))


def test_absent_rows_are_rows_of_missing_values():
    kept = np.isin(np.arange(100), [40, 41, 97], invert=True)
    absent = posed({"t": T[kept], "y": Y[kept]}, time="t")
    blank = posed({"y": np.where(kept, Y, np.nan)})
    np.testing.assert_array_equal(absent.records.measured, blank.records.measured)
    assert absent.notices[0].startswith("Time has a gap before 2 rows (41, 96)")


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (np.r_[T[:30], T[29:-1]], "Row 31, column 't' .* repeats the time in row 30"),
        (np.r_[T[:30], T[30:] - 0.2], "Row 31, column 't' .* 0.3 after .* 0.5 apart"),
        (np.r_[T[:60], T[59] + np.arange(1, 41)], "Row 61, column 't' .* 1 after"),
        ([*T[:9], "soon", *T[10:]], "Row 10, column 't' .* no number, date or time"),
    ],
)
def test_uneven_time_is_refused_at_its_row(times, message):
    with pytest.raises(InputError, match=message):
        posed({"t": times, "u": U, "y": Y}, time="t")


@pytest.mark.parametrize("form", [None, "%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_dates_are_read_whichever_way_round_they_are_written(form):
    dates = pd.date_range("2024-03-01", periods=100, freq="2h")
    frame = pd.DataFrame({"t": dates.strftime(form) if form else dates, "u": U, "y": Y})
    problem = posed(frame, time="t")
    assert (stretches(problem), problem.timeline.calendar.interval) == ([(0, 100)], 7200)


def test_interleaved_records_are_brought_together():
    problem = posed({"u": U, "t": np.repeat(T[:50], 2)}, Y, group=["a", "b"] * 50, time="t")
    assert stretches(problem) == [(0, 50), (50, 100)]
    np.testing.assert_allclose(problem.targets[0].decode(problem.records.measured[:50, 0]), Y[::2])


def test_clocks_text_and_constants_are_no_inputs():
    problem = posed({"clock": T, "who": ["me"] * 100, "mode": np.ones(100), "u": U}, Y)
    assert [part.name for part in problem.inputs] == ["u"]
    assert len(problem.notices) == 3


@pytest.mark.parametrize(
    ("u", "y", "options", "message"),
    [
        (U[:20], Y[:20], {}, "too short: .* needs 50 samples.* has 20"),
        (U, Y, {"group": np.arange(100) // 4}, "too short"),
        (np.ones(100), Y, {}, "The input 'u' is constant"),
        (U, np.ones(100), {}, "never changes"),
        (U, Y[:99], {}, "100 rows, but y has 99"),
        (U, ["on", "off"] * 50, {}, "holds labels"),
        (None, None, {}, "Give the targets"),
        ({"u": U, "y": Y}, None, {"target": "y", "time": "y"}, "only one of"),
    ],
)
def test_a_record_that_cannot_be_learnt_is_refused(u, y, options, message):
    with pytest.raises(InputError, match=message):
        posed(u, y, **options)
