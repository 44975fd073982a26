"""A calendar says when samples are due: at even steps, by the month, on working days, or in
working hours.

An instant is a number as it was given, or else a date in seconds from the start of 1970.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pydantic

from era_lab.core.arrays import Vector

MINUTE = 60.0  # seconds
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MEAN_MONTH = 365.25 * DAY / 12
THURSDAY = 3  # the weekday of 1 January 1970, counting from Monday
LEAST_WEEKS = 3  # a weekday that is absent for fewer weeks may be so by chance
LEAST_DAYS = 3  # and so may an hour that is absent for fewer days
EVERY_DAY, MONDAY_TO_FRIDAY = "1111111", "1111100"


class Calendar(pydantic.BaseModel):
    """It holds no instant of its own, so that a model file can keep it."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True
    )

    # Seconds are those that pass. Days and months are those of the local clock.
    unit: Literal["number", "second", "day", "working day", "working second", "month"]
    step: pydantic.PositiveFloat = 1.0  # in units
    weekdays: str = pydantic.Field(
        default=MONDAY_TO_FRIDAY, pattern="^0*1[01]*$", min_length=7, max_length=7
    )
    # Working seconds begin at this time of day, and a working day has so many.
    opening: float = pydantic.Field(default=0.0, ge=0, lt=DAY)
    day_length: float = pydantic.Field(default=DAY, gt=0, le=DAY)
    form: str = ""  # how the dates were written, which settles a later table that leaves it open

    def __str__(self) -> str:
        if self.unit == "number":
            return f"{self.step:.6g}"
        return f"1 {self.unit}" if self.step == 1 else f"{self.step:.6g} {self.unit}s"

    @property
    def interval(self) -> float:
        """The usual time between samples; in seconds, for dates."""
        return self.step * {"day": DAY, "working day": DAY, "month": MEAN_MONTH}.get(self.unit, 1.0)

    def count(self, instants: Vector) -> Vector:
        """Return each instant in this calendar's units. Time off is NaN."""
        if self.unit in ("number", "second"):
            return instants
        if self.unit == "day":
            return instants / DAY
        days = _days(instants)
        if self.unit == "month":
            return days.astype("datetime64[M]").astype(np.float64)
        whole = np.busday_count("1970-01-01", days, self.weekdays)
        worked = instants % DAY - self.opening
        is_working = np.is_busday(days, self.weekdays) & (worked >= 0) & (worked < self.day_length)
        seconds = np.where(is_working, whole * self.day_length + worked, np.nan)
        return seconds if self.unit == "working second" else seconds / DAY

    def following(self, instant: float, count: int, day_of_month: int | None = None) -> Vector:
        """Return the next instants that are due.

        Months keep to `day_of_month` where they are long enough. By default that is the day of the
        instant, or their last day if the instant ends its month.
        """
        steps = self.step * np.arange(1, count + 1)
        day, clocks = _days(np.array(instant)), np.full(count, instant % DAY)
        if self.unit == "month":
            months = day.astype("datetime64[M]") + steps.round().astype("timedelta64[M]")
            wanted = day_of_month or usual_day(np.array([instant]))
            firsts, ends = months.astype("datetime64[D]"), (months + 1).astype("datetime64[D]")
            days = np.minimum(firsts + wanted, ends) - 1
        elif self.unit in ("working day", "working second"):
            worked = clocks - self.opening + self.interval * np.arange(1, count + 1)
            whole, worked = np.divmod(worked.round(3), self.day_length)
            clocks = self.opening + worked
            days = np.busday_offset(day, whole.astype(np.int64), "backward", self.weekdays)
        else:
            return np.asarray(instant + self.interval * np.arange(1, count + 1))
        return np.asarray(days.astype(np.float64) * DAY + clocks)


def as_dates(instants: Vector) -> np.ndarray:
    return np.asarray((1000 * instants).round().astype(np.int64).astype("datetime64[ms]"))


def usual_day(instants: Vector) -> int:
    """Return the commonest day of the month, or 31 if the instants all end their months."""
    days = _days(instants)
    if ((days + 1).astype("datetime64[M]") > days.astype("datetime64[M]")).all():
        return 31
    return int(np.bincount((days - days.astype("datetime64[M]")).astype(np.int64)).argmax()) + 1


def calendars_for(dates: Vector, has_hours: bool) -> Iterator[Calendar]:
    """Yield the kinds of calendar that these dates might follow, the plainest first."""
    seconds, days = Calendar(unit="second"), Calendar(unit="day")
    yield from (days, seconds) if np.ptp(dates % DAY) == 0 else (seconds, days)
    yield Calendar(unit="month")
    used = np.unique((dates // DAY + THURSDAY) % 7)
    weekdays = MONDAY_TO_FRIDAY
    if 1 < len(used) < 7 and np.ptp(dates) >= LEAST_WEEKS * 7 * DAY:
        weekdays = "".join("1" if day in used else "0" for day in range(7))
    yield Calendar(unit="working day", weekdays=weekdays)
    if has_hours and len(np.unique(dates // DAY)) >= LEAST_DAYS:
        yield from _working_hours(dates, weekdays)


def _working_hours(dates: Vector, weekdays: str) -> Iterator[Calendar]:
    """The day runs from half a step before the earliest time to half a step after the latest."""
    step, clocks = np.median(np.diff(np.unique(dates))), dates % DAY
    opening, length = max(clocks.min() - step / 2, 0.0), np.ptp(clocks) + step
    if np.ptp(clocks) > step / 2 and length < DAY - step / 2:
        for days in (weekdays, EVERY_DAY):
            yield Calendar(unit="working second", weekdays=days, opening=opening, day_length=length)


def _days(instants: np.ndarray) -> np.ndarray:
    return np.asarray(instants // DAY).astype(np.int64).astype("datetime64[D]")
