"""Charts of how a model did on rows that it had not learnt from."""

import numpy as np

from era_lab.analysis.statistics import proportion_interval
from era_lab.charts.description import COLOURS, GREY, Axis, Chart, Ink, Mark, Panel, pieces
from era_lab.models.encoding import Classes, Number
from era_lab.models.summaries.pictures import Agreement, Claim, Density

IDEAL = Ink(GREY, width=0.8)
SHADES = (0.35, 0.55, 0.78, 1.0)
DOTS, WHISKER = Ink(COLOURS[0], "dots"), Ink(COLOURS[0], width=0.8)


def agreement_chart(target: Number, agreement: Agreement) -> Chart:
    fit, errors = agreement.predicted_by_actual, agreement.residual_by_predicted
    miss = target.model_copy(update={"centre": 0.0})  # a difference, or the ratio for a logarithm

    def axis(label: str, part: Number, ends: tuple[float, float]) -> Axis:
        low, high = part.unscaled(np.array(ends)).tolist()
        return Axis(label, target.log, (low, max(high, np.nextafter(low, np.inf))))

    actual, predicted = axis("actual", target, fit.across), axis("predicted", target, errors.across)
    residual = axis("actual / predicted" if target.log else "actual - predicted", miss, errors.up)
    ends, no_miss = target.unscaled(np.array(fit.across)), miss.unscaled(np.zeros(2))
    panels = [
        Panel(
            "Predicted against actual",
            actual,
            actual._replace(label="predicted"),
            [Mark(ends, ends, IDEAL), *_cells(fit, target, target)],
        ),
        Panel(
            "Residuals",
            predicted,
            residual,
            [Mark([-np.inf, np.inf], no_miss, IDEAL), *_cells(errors, target, miss)],
        ),
    ]
    caption = (
        "Each row is predicted by networks that did not learn from it. A good model keeps to the "
        "lines. A bend in the residuals is a pattern that it missed, and a fan is uneven noise."
    )
    legend = {"few rows": _shade(0), "many rows": _shade(-1), "no error": IDEAL}
    return Chart("agreement", f"Errors in {target.name}", caption, panels, legend)


def _shade(level: int) -> Ink:
    return Ink(COLOURS[0], "area", opacity=SHADES[level])


def _cells(density: Density, across: Number, up: Number) -> list[Mark]:
    x, y, counts = density.corners()
    levels = len(SHADES) * np.log(counts / counts.min()) / np.log(counts.max() / counts.min() + 1)
    marks = []
    for level in range(len(SHADES)):
        own = levels.astype(int).clip(max=len(SHADES) - 1) == level
        (left, right), (bottom, top) = across.unscaled(x[:, own]), up.unscaled(y[:, own])
        outline = pieces(left, right, right, left), pieces(bottom, bottom, top, top)
        marks.append(Mark(*outline, _shade(level)))
    return marks


def calibration_chart(classes: Classes, claims: list[Claim]) -> Chart:
    claimed, observed, _ = np.transpose(claims)
    low, high = np.transpose(
        [proportion_interval(round(c.observed * c.rows), c.rows) for c in claims]
    )
    marks = [
        Mark([0, 1], [0, 1], IDEAL),
        Mark(pieces(claimed, claimed), pieces(low, high), WHISKER),
        Mark(claimed, observed, DOTS),
    ]
    judged = classes.labels[1] if classes.outputs == 1 else "the predicted class"
    axes = (Axis(label, limits=(-0.02, 1.02)) for label in ("probability given", "share of rows"))
    caption = (
        f"Rows are grouped by the probability that they were given of being {judged}, by networks "
        "that did not learn from them. On the line, that probability can be taken at its word."
    )
    legend = {f"share that were {judged}": DOTS, "95% interval": WHISKER}
    panel = Panel("", next(axes), next(axes), marks)
    return Chart("calibration", "Calibration", caption, [panel], legend, 3)
