"""Figures of a fitted model."""

from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len

from era_lab.core.arrays import Vector
from era_lab.fitting.insight.answers import LEVEL
from era_lab.fitting.insight.curves import Curve, grid, options, trace
from era_lab.fitting.insight.profile import Profile
from era_lab.fitting.insight.wording import BLANK
from era_lab.fitting.model import FittedModel
from era_lab.fitting.report import Report
from era_lab.tui.charts import MUTED, TEXT, Chart, Figure, Note, Series
from era_lab.tui.run_figures import agreement, points
from era_lab.tui.text import aligned, fitted

MAX_TARGETS = 4  # that are charted
BAR, NAME, MOST_BARS = 20, 24, 40


def confusion_matrix(report: Report) -> str:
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


def model_figures(model: FittedModel) -> dict[str, Figure]:
    figures: dict[str, Figure] = {}
    for k, target in enumerate(model.amounts[:MAX_TARGETS]):
        if (found := _checked(model, k)) is None:
            break
        (actual, predicted), rows = (
            found,
            "held out" if len(model.report.held_out_rows) else "training rows",
        )
        suffix = f" {k + 1}" * (len(model.amounts) > 1)
        title = f"{target.name}: predicted against actual, {rows}"
        figures[f"Fit{suffix}"] = agreement(title, actual, predicted)
        ends = np.array([predicted.min(), predicted.max()])
        zero = Series("", ends, np.zeros(2), "", MUTED, "dotted")
        residuals = [zero, points("", predicted, actual - predicted)]
        figures[f"Residuals{suffix}"] = Chart(
            f"{target.name}: residual against predicted", residuals
        )
    return figures | {"Importance": Note("Share of the effect", importance_bars(model))}


def _checked(model: FittedModel, k: int) -> tuple[Vector, Vector] | None:
    """A loaded model has no rows, so the centres of its bins stand for them."""
    if (report := model.report).actual is not None and report.predicted is not None:
        return report.actual[:, k], report.predicted[:, k]
    if model.summaries is None or not model.summaries.agreement:
        return None
    across, up, _ = model.summaries.agreement[k].residual_by_predicted.corners()
    decode, predicted = model.amounts[k].decode, across.mean(axis=0)
    return decode(predicted + up.mean(axis=0)), decode(predicted)


def curve_figures(profile: Profile, places: Sequence[int], value: float) -> list[Figure]:
    """The charts share one scale, so that their slopes can be compared."""
    model = profile.model
    curves = trace(model, profile.point, places, profile.response, LEVEL)
    heights = np.concatenate([[value], *(y for curve in curves for y in _heights(curve))])
    span = (0.0, 1.0) if model.classes else (heights.min(), heights.max())
    figures: list[Figure] = []
    for place, curve in zip(places, curves, strict=True):
        x, is_smooth = grid(model, place), options(model, place) is None
        band = [np.clip(end, *span) for end in (curve.low, curve.high) if end is not None]
        series = [Series("", x, end, "", MUTED, "dotted" if is_smooth else "dots") for end in band]
        if is_smooth:
            series.append(Series("", x, curve.prediction))
        else:
            series.append(Series("", x, curve.prediction, "o", kind="marks"))
        series.append(Series("", profile.point[[place]], np.array([value]), "●", TEXT, "marks"))
        names = {} if is_smooth else dict(zip(x.tolist(), map(_name, curve.values), strict=True))
        figures.append(Chart(model.inputs[place].name, series, y_span=span, x_names=names))
    return figures


def _heights(curve: Curve) -> list[Vector]:
    band = (end[curve.is_familiar] for end in (curve.low, curve.high) if end is not None)
    return [curve.prediction, *band]


def _name(value: object) -> str:
    """An axis has one cell for each character, so wide ones cannot be placed."""
    text = (value or BLANK) if isinstance(value, str) else f"{value:g}"
    return "".join(c if c.isprintable() and cell_len(c) == 1 else "?" for c in text[:8])
