"""Recognises the change to or from summer time in a log that was kept by the local clock."""

from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from era_lab.core.arrays import Indices
from era_lab.data.calendars import HOUR
from era_lab.data.times import TimeReading

# One for each common rule of when the clocks change.
ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Helsinki"),
    *("America/New_York", "Australia/Sydney", "Pacific/Auckland"),
)
SLACK = 0.25  # of the usual step


def with_clock_changes(reading: TimeReading, rows: Indices) -> TimeReading | None:
    """Undo each jump of an hour that comes just when some zone's clocks made it.

    The rows are in the order of time. Return None if there is no such jump.
    """
    local = reading.local[rows]
    if np.any(reading.offsets) or len(local) < 2:
        return None
    usual = np.median(np.diff(local))
    excess = np.diff(local) - usual
    shifts = np.zeros(len(reading.local))
    for place in np.flatnonzero(abs(abs(excess) - HOUR) <= SLACK * min(usual, HOUR)):
        shift = np.copysign(HOUR, excess[place])
        if any(_shift(zone, local[place], local[place + 1]) == shift for zone in ZONES):
            shifts[rows[place + 1]] = shift
    if not shifts.any():
        return None
    offsets = np.cumsum(shifts) if rows[0] < rows[-1] else np.cumsum(shifts[::-1])[::-1]
    return reading._replace(offsets=offsets)


def _shift(zone: str, before: float, after: float) -> float:
    """Return how far a zone's clocks were put forward between two of their readings."""
    with suppress(ZoneInfoNotFoundError):
        first, second = (
            datetime.fromtimestamp(seconds, UTC).replace(tzinfo=ZoneInfo(zone), fold=fold)
            for fold, seconds in enumerate((before, after))
        )
        return round(after - before - (second.timestamp() - first.timestamp()))
    return 0.0
