"""Figures of a fitted model."""

from collections.abc import Sequence

import numpy as np

from era_lab.charts.description import BLACK, COLOURS, GREY, GUIDE, Axis, Chart, Ink, Mark
from era_lab.core.arrays import Vector
from era_lab.models.dynamic.model import DynamicModel
from era_lab.models.dynamic.report import DynamicsReport
from era_lab.models.insight.answers import LEVEL
from era_lab.models.insight.curves import Curve, grid, options, trace
from era_lab.models.profile import Profile
from era_lab.models.report import FitReport
from era_lab.models.table import FittedModel
from era_lab.models.wording import BLANK
from era_lab.report.models.checks import agreement_chart
from era_lab.text import aligned, fitted
from era_lab.tui.widgets.plot import ChartOrNote, Note

MAX_TARGETS = 4  # that are charted
BAR = 20  # characters
NAME = 24
MOST_BARS = 40
IMPORTANCE = "Importance: the share of the effect"
SETTING = Ink(BLACK, "dots", symbol="●")


def confusion_matrix(report: FitReport) -> str:
    assert report.confusion is not None
    pairs = zip(report.classes, report.confusion, strict=True)
    counts = [[name, *map(str, row)] for name, row in pairs]
    return aligned([["actual \\ predicted", *report.classes], *counts])


def importance_bars(model: FittedModel) -> str:
    shares = list(model.importance().items())[:MOST_BARS]
    width = min(max(len(name) for name, _ in shares), NAME)
    return "\n".join(
        f"{fitted(name, width)} {share:4.0%} {'█' * round(BAR * share / shares[0][1])}"
        for name, share in shares
    )


def model_figures(model: FittedModel) -> dict[str, ChartOrNote]:
    figures: dict[str, ChartOrNote] = {}
    agreements = model.summaries.agreement if model.summaries else []
    for k, agreement in enumerate(agreements[:MAX_TARGETS]):
        target = model.amounts[k]
        chart = agreement_chart(target, agreement)
        for name, panel in zip(("Fit", "Residuals"), chart.panels, strict=True):
            height = "predicted" if name == "Fit" else "residual"
            title = f"{target.name}: {height} against {panel.x.label}"
            tab = f"{name} {k + 1}" if len(agreements) > 1 else name
            figures[tab] = Chart.of(title, panel.marks, panel.x, panel.y)
    return figures | {"Importance": Note(IMPORTANCE, importance_bars(model))}


def free_run_figures(model: DynamicModel) -> dict[str, ChartOrNote]:
    report = model.report
    assert isinstance(report, DynamicsReport)
    if not (traces := (report.excerpts() or model.traces)[:MAX_TARGETS]):
        return {"Free run": Note("Free run", "A model file keeps no measured rows to draw.")}
    figures: dict[str, ChartOrNote] = {}
    for count, run in enumerate(traces, 1):
        samples, measured = np.arange(1, len(run.measured) + 1), np.array(run.measured, float)
        suffix = f" {count}" if len(traces) > 1 else ""
        marks = [
            Mark(samples, measured, Ink(GREY), "measured"),
            Mark(samples, run.simulated, label="simulated"),
        ]
        misses = [
            Mark(samples, run.linear - measured, Ink(GREY), "linear baseline"),
            Mark(samples, run.simulated - measured, label="model"),
        ]
        figures[f"Free run{suffix}"] = Chart.of(f"{run.name}: a free run, by sample", marks)
        figures[f"Misses{suffix}"] = Chart.of(f"{run.name}: simulated less measured", misses)
    return figures


def curve_figures(profile: Profile, places: Sequence[int], value: float) -> list[ChartOrNote]:
    """The charts share one scale, so that their slopes can be compared."""
    model = profile.model
    curves = trace(model, profile.point, places, profile.response, LEVEL)
    heights = np.concatenate([[value], *(y for curve in curves for y in _heights(curve))])
    span = (0.0, 1.0) if model.classes else (heights.min(), heights.max())
    figures: list[ChartOrNote] = []
    for place, curve in zip(places, curves, strict=True):
        x, is_smooth = grid(model, place), options(model, place) is None
        line, edge, ticks = Ink(COLOURS[0]), GUIDE, None
        if not is_smooth:
            line, edge = Ink(COLOURS[0], "dots", symbol="o"), Ink(GREY, "dots")
            ticks = dict(zip(x.tolist(), map(_name, curve.values), strict=True))
        band = (np.clip(end, *span) for end in (curve.low, curve.high) if end is not None)
        marks = [Mark(x, end, edge) for end in band]
        marks += [Mark(x, curve.prediction, line), Mark([profile.point[place]], [value], SETTING)]
        axes = Axis(ticks=ticks), Axis(includes=span)
        figures.append(Chart.of(model.inputs[place].name, marks, *axes))
    return figures


def _heights(curve: Curve) -> list[Vector]:
    band = (end[curve.is_familiar] for end in (curve.low, curve.high) if end is not None)
    return [curve.prediction, *band]


def _name(value: object) -> str:
    return (value or BLANK) if isinstance(value, str) else f"{value:g}"
