"""The chart of error against cost, for a page and for the terminal alike."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from era_lab.analysis.curves import Cost, Measure
from era_lab.analysis.result import Result
from era_lab.charts.description import GUIDE, Axis, Chart, Ink, Mark, Panel, band
from era_lab.core.arrays import Vector
from era_lab.core.running.curve import FINE_RUNS

MEASURE_NAMES: dict[Measure, str] = {"error": "best error", "test_error": "test error"}
MOST_BANDS = 6  # more would hide each other


class Quartiles(NamedTuple):
    """How low a method's runs had got at each cost."""

    costs: Vector
    low: Vector
    median: Vector
    high: Vector

    @classmethod
    def of(cls, result: Result, of: Measure, by: Cost) -> "Quartiles | None":
        """Take the runs that have fine curves: more would not move a quartile visibly."""
        if not result.has_curves or (of == "test_error" and of not in result.measures):
            return None
        result = result.first(FINE_RUNS)
        if not result.runs:
            return None
        costs, values = result.curves(of, by)
        ordered = np.sort(values[:, costs > 0], axis=0)
        last = result.runs - 1
        with np.errstate(invalid="ignore"):
            median = (ordered[last // 2] + ordered[result.runs // 2]) / 2
        return cls(costs[costs > 0], ordered[last // 4], median, ordered[last - last // 4])


def error_against_cost(
    curves: Mapping[str, tuple[Quartiles, Ink]],
    of: Measure,
    cost: str,
    goal: float | None = None,
    *,
    with_bands: bool = True,
) -> Chart:
    """Draw each method's median by its name. `cost` names the unit, such as "EFEs"."""
    bands, lines = [], []
    for name, ((costs, low, median, high), ink) in curves.items():
        if with_bands and len(curves) <= MOST_BANDS:
            bands.append(band(costs, low, high, ink))
        lines.append(Mark(costs, np.where(np.isfinite(median), median, np.nan), ink, name))
    guides = [] if goal is None else [Mark([-np.inf, np.inf], [goal, goal], GUIDE)]
    marks = guides + bands + lines
    panel = Panel("", Axis(cost, is_log=True), Axis.of_errors(MEASURE_NAMES[of], marks), marks)
    legend = {line.label: line.ink for line in lines}
    title = f"{MEASURE_NAMES[of].capitalize()} against {cost}"
    return Chart(f"{of.replace('_', '-')}-against-cost", title, "", [panel], legend, columns=1)
