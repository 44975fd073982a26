import numpy as np
import pandas as pd
import pytest

from era_lab import InputError
from era_lab.data.calendars import Calendar
from era_lab.data.sources import as_table
from era_lab.data.stamps import following_cells
from era_lab.data.timelines import ABSENT, read_timeline
from era_lab.data.times import read_instants

ROWS = 60


def timeline(times, name="date", is_named=True, y=None, **options):
    columns = times if isinstance(times, dict) else {name: times}
    count = len(next(iter(columns.values())))
    table = as_table(columns | {"y": np.sin(np.arange(count)) if y is None else y})
    return read_timeline(table, [table.column("y")], list(columns) if is_named else [], **options)


def written(form):
    return lambda dates: pd.Series(dates.strftime(form))


def periods(frequency):
    return lambda dates: pd.Series(dates.to_period(frequency))


def quarters(form):
    return lambda dates: pd.Series([form.format(y=d.year, q=d.quarter) for d in dates])


def serial(dates):
    return pd.Series((dates - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1))


MONTHLY = ["%Y-%m", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%b-%y", "%y-%b", "%B %Y", "%m/%Y", "%YM%m"]
HOURLY = ["%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%a %b %d %H:%M:%S %Y", "%Y%m%d%H%M"]
CASES = [
    *(("MS", written(form), "1 month") for form in [*MONTHLY, "%Y%m", "%Y%m%d", "%Y.%m"]),
    *(("h", written(form), "3600 seconds") for form in HOURLY),
    *(("QS", quarters(form), "3 months") for form in ["{y}-Q{q}", "Q{q} {y}", "{q}Q{y}"]),
    ("MS", pd.Series, "1 month"),
    ("MS", periods("M"), "1 month"),
    ("MS", serial, "1 month"),
    ("MS", lambda dates: pd.Series(dates.tz_localize("Europe/Berlin")), "1 month"),
    ("MS", lambda dates: pd.Series(dates.year * 100 + dates.month), "1 month"),
    ("ME", pd.Series, "1 month"),
    ("ME", written("%d-%b-%y"), "1 month"),
    ("QS", lambda dates: pd.Series(dates.year + dates.quarter / 10), "3 months"),
    ("B", lambda dates: pd.Series(dates.as_unit("s").asi8), "1 working day"),
    ("QS", periods("Q"), "3 months"),
    ("QE", pd.Series, "3 months"),
    ("YS", pd.Series, "12 months"),
    ("YE", written("%d/%m/%Y"), "12 months"),
    ("W-MON", periods("W"), "7 days"),
    ("W-MON", written("%G-W%V"), "7 days"),
    ("W-MON", written("%G%V"), "7 days"),
    ("28D", pd.Series, "28 days"),
    ("D", written("%d/%m/%y"), "1 day"),
    ("D", written("%A, %B %d, %Y"), "1 day"),
    ("D", lambda dates: pd.Series(dates.tz_localize("America/New_York")), "1 day"),
    ("B", pd.Series, "1 working day"),
    ("B", serial, "1 working day"),
    (pd.offsets.CustomBusinessDay(weekmask="1111001"), written("%m/%d/%Y"), "1 working day"),
    ("10min", serial, "600 seconds"),
    ("250ms", pd.Series, "0.25 seconds"),
]


@pytest.mark.parametrize(("frequency", "spell", "spacing"), CASES)
def test_a_calendar_is_found_with_its_absent_row_and_goes_on(frequency, spell, spacing):
    dates = pd.date_range("2011-02-01", periods=ROWS + 14, freq=frequency)
    times = spell(dates[:ROWS]).drop(ROWS - 3)
    found = timeline(times)
    assert str(found.calendar) == spacing
    assert found.rows.tolist() == [*range(ROWS - 3), ABSENT, ROWS - 3, ROWS - 2]
    np.testing.assert_array_equal(found.following(14), dates[ROWS:].to_numpy())

    stored = Calendar.model_validate_json(found.calendar.model_dump_json())
    np.testing.assert_array_equal(timeline(times[-3:], calendar=stored).following(14), dates[ROWS:])

    turned = timeline(times[::-1], is_named=False)
    np.testing.assert_array_equal(turned.instants, found.instants)
    assert any("turned round" in notice for notice in turned.notices)


def test_years_are_numbers_and_show_the_order_by_their_name():
    found = timeline(np.delete(np.arange(2020, 1950, -1), 5), "Year", is_named=False)
    assert (found.rows[0], found.rows[-6], found.following(2).tolist()) == (
        68,
        ABSENT,
        [2021, 2022],
    )


@pytest.mark.parametrize("first", ["1949-01", "1965-01", "2025-01"])
def test_years_of_two_digits_run_on(first):
    found = timeline(pd.date_range(first, periods=144, freq="MS").strftime("%b-%y").tolist())
    assert found.rows.tolist() == list(range(144))


@pytest.mark.parametrize(("rate", "digits"), [(30, 2), (60, 2), (12, 3), (300, 3), (1 / 7.5, 0)])
def test_rounded_times_are_even(rate, digits):
    times = (np.arange(200) / rate).round(digits)
    assert timeline(times).rows.tolist() == list(range(200))
    assert timeline(np.delete(times, [90, 91, 92])).rows.tolist().count(ABSENT) == 3


def test_a_date_and_a_time_of_day_are_joined_and_either_passes_midnight():
    dates = pd.date_range("2024-03-01", periods=72, freq="h")
    day, clock = (dates.strftime(form).tolist() for form in ("%d.%m.%Y", "%H:%M:%S"))
    for columns in ({"Date": day, "Time": clock}, {"Time": clock}):
        for is_named in (True, False):
            found = timeline(columns, is_named=is_named)
            assert (found.rows.tolist(), found.calendar.interval) == (list(range(72)), 3600)
    assert timeline({"Date": day, "Hour": dates.hour + 1}).rows.tolist() == list(range(72))


def test_shuffled_rows_are_refused_as_such():
    with pytest.raises(InputError, match="Sort the rows"):
        timeline(np.random.default_rng(0).permutation(ROWS))


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "America/Chicago"])
@pytest.mark.parametrize("first", ["2024-03-05", "2024-10-20"])
@pytest.mark.parametrize("frequency", ["h", "15min"])
def test_a_clock_change_is_no_gap_and_no_repeat(zone, first, frequency):
    dates = pd.date_range(first, periods=2800, freq=frequency, tz=zone)
    for times in (dates, dates.tz_localize(None)):
        assert timeline(pd.Series(times)).rows.tolist() == list(range(2800))


def test_a_repeated_hour_in_no_known_zone_names_the_clock_change():
    dates = pd.date_range("2024-06-01", periods=ROWS, freq="h")
    with pytest.raises(InputError, match=r"Row 32, .* clock change"):
        timeline(pd.Series(dates.insert(30, dates[30])))


def test_rows_with_no_measurement_are_left_out_unless_they_await_a_forecast():
    times = [0, 10, 13, 20, 20, 29.5, 30, 40, 50, np.nan]
    y = [1, 2, np.nan, np.nan, 3, np.nan, 4, 5, np.nan, np.nan]
    assert timeline(times, y=y).rows.tolist() == [0, 1, 4, 6, 7]
    assert timeline(times, y=y, keeps_empty=True).rows.tolist() == [0, 1, 4, 6, 7, 8]


def test_a_huge_gap_takes_no_memory():
    found = timeline(np.r_[0:30, 32:60, 1e15 + np.arange(30)])
    assert (len(found.rows), found.begins.tolist()) == (90, [0, 60])


def test_uneven_dates_that_nobody_named_still_give_the_order():
    days = np.cumsum(np.random.default_rng(0).integers(1, 20, ROWS))
    found = timeline(np.datetime64("2020-01-01") + days[::-1], is_named=False)
    assert (found.rows.tolist(), found.calendar) == (list(range(ROWS))[::-1], None)


def test_a_table_takes_the_order_of_its_dates():
    dates = pd.date_range("2020-01-01", periods=400)[np.random.default_rng(0).permutation(400)]
    for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%d %b %Y"):
        table = as_table({"t": dates.strftime(form).tolist()})
        seconds = read_instants(table, ["t"], np.arange(400))
        np.testing.assert_array_equal(seconds.astype("datetime64[s]"), dates)


def test_dates_that_could_be_either_way_round_are_refused():
    random = np.random.default_rng(0)
    table = as_table({"t": [f"{a}/{b}/2020" for a, b in random.integers(1, 13, (ROWS, 2))]})
    with pytest.raises(InputError, match="day or the month first"):
        read_instants(table, ["t"], np.arange(ROWS))


@pytest.mark.parametrize("parts", ["year month", "year quarter", "year month day"])
def test_the_parts_of_a_date_are_joined_unasked_and_go_on(parts):
    frequency = {"month": "MS", "quarter": "QS", "day": "D"}[parts.split()[-1]]
    dates = pd.date_range("2011-01-01", periods=ROWS + 14, freq=frequency)
    columns = {part.title(): getattr(dates, part) for part in parts.split()}
    table = as_table({name: own[:ROWS] for name, own in columns.items()} | {"y": np.ones(ROWS)})
    found = read_timeline(table, [table.column("y")])
    assert following_cells(table, found, 14) == {
        name: list(map(str, own[ROWS:])) for name, own in columns.items()
    }


@pytest.mark.parametrize(
    ("frequency", "form"),
    [*(("MS", form) for form in MONTHLY), *(("7h", form) for form in HOURLY), ("h", "%H:%M")],
)
def test_the_next_times_are_written_like_the_others(frequency, form):
    cells = pd.date_range("2011-02-01", periods=2 * ROWS, freq=frequency).strftime(form).tolist()
    table = as_table({"date": cells[:ROWS], "y": np.ones(ROWS)})
    found = read_timeline(table, [table.column("y")], ["date"])
    assert following_cells(table, found, ROWS) == {"date": cells[ROWS:]}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([f"{hour}:00:00" for hour in range(ROWS)], ["60:00:00", "61:00:00"]),
        ([f"9:30:{half / 2:04.1f}" for half in range(ROWS)], ["9:30:30", "9:30:30.5"]),
    ],
)
def test_times_with_no_date_go_on_without_one(cells, expected):
    table = as_table({"time": cells, "y": np.ones(ROWS)})
    found = read_timeline(table, [table.column("y")], ["time"])
    assert following_cells(table, found, 2) == {"time": expected}


@pytest.mark.parametrize(("hours", "days"), [((9, 16), 5), ((6, 22), 7), ((8, 17), 6)])
def test_working_hours_go_on_in_working_hours(hours, days):
    dates = pd.date_range("2024-06-03", periods=2000, freq="30min")
    dates = dates[(dates.hour >= hours[0]) & (dates.hour <= hours[1]) & (dates.day_of_week < days)]
    found = timeline(pd.Series(dates[:-100]).drop(40))
    assert (found.rows.tolist().count(ABSENT), len(found.begins)) == (1, 1)
    np.testing.assert_array_equal(found.following(100), dates[-100:].to_numpy())
    assert timeline(pd.Series(dates), has_hours=False).calendar.unit != "working second"


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (np.arange(ROWS) // 3, "40 rows in all repeat a time. If the times are coarser"),
        (np.r_[0:30, 29:59], "repeats the time in row 30. Remove one"),
        (pd.date_range("2022-12-01", periods=ROWS).strftime("%d %b").tolist(), "have no year"),
    ],
)
def test_a_time_that_does_not_rise_is_refused_with_its_cause(times, cause):
    with pytest.raises(InputError, match=cause):
        timeline(times)
