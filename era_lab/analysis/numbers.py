"""Figures as text."""

import math
from collections.abc import Callable

from era_lab.analysis.statistics import Interval

Show = Callable[[float | None], str]

TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6}


def number(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.1f}"


def percent(share: float | None) -> str:
    """Only none and all show as 0.0 and 100.0."""
    if share is None or math.isnan(share):
        return "-"
    if share not in (0, 1):
        share = min(max(share, 0.001), 0.999)
    return f"{100 * share:.1f}"


def with_percent_sign(share: float | None) -> str:
    return "-" if share is None or math.isnan(share) else f"{percent(share)}%"


def duration(seconds: float | None) -> str:
    if seconds is None or not math.isfinite(seconds):
        return number(seconds)
    rounded = float(f"{seconds:.3g}")
    unit = next((unit for unit, size in TIME_UNITS.items() if rounded >= size), "us")
    return f"{rounded / TIME_UNITS[unit]:,g} {unit}"


def three_digits(value: float | None) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:.3g}"


def span(show: Show, interval: Interval) -> str:
    low, high = interval
    return f"[{show(low)}, {show(high)}]" if -math.inf < low < high < math.inf else ""
