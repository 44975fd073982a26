"""Charts of what a model's prediction depends on."""

from collections.abc import Mapping, Sequence

import numpy as np

from era_lab.charts.description import (
    COLOURS,
    GREY,
    Axis,
    Chart,
    Ink,
    Mark,
    Panel,
    band,
    extent,
    pieces,
)
from era_lab.charts.layout import LINE
from era_lab.core.arrays import Vector
from era_lab.models.encoding import Number
from era_lab.models.insight.answers import LEVEL, describe, responses
from era_lab.models.insight.curves import Curve, options, trace, typical_point
from era_lab.models.points import place_of
from era_lab.models.table import FittedModel
from era_lab.models.wording import setting

MOST_BARS = 15
MOST_CATEGORIES = 12
BAR = Ink(COLOURS[0], "area")
STRANGE = {"dashed or pale: unlike the training rows": Ink(GREY, is_dashed=True)}


def importance_chart(shares: Mapping[str, float]) -> Chart:
    names = list(shares)[:MOST_BARS]
    rows, lengths = np.arange(len(names)), np.array([100 * shares[name] for name in names])
    bars = pieces(0, lengths, lengths, 0), pieces(rows - 0.3, rows - 0.3, rows + 0.3, rows + 0.3)
    x = Axis("% of the effect", limits=(0, 1.05 * lengths.max()))
    caption = (
        "How much the prediction changes when one input takes its value from another row, as a "
        "share of that change summed over all inputs. Inputs that move together split their share."
    )
    if rest := list(shares.values())[MOST_BARS:]:
        caption += f" The other {len(rest):,} inputs have {sum(rest):.1%} between them."
    panel = Panel("", x, _rows(names), [Mark(*bars, BAR)], LINE)
    return Chart("importance", "Importance", caption, [panel], {}, 3)


def curves_chart(
    model: FittedModel, names: Sequence[str], shown: Sequence[int], scale: Axis | None = None
) -> tuple[Chart, Axis]:
    """`shown` are the places of a target, or of some classes. The scale serves further charts."""
    places, point = [place_of(model.inputs, name) for name in names], typical_point(model)
    families = list(zip(*(trace(model, point, places, k) for k in shown), strict=True))
    labels = [responses(model)[k] for k in shown]
    scale = scale or _scale(model, shown[0], [curve for family in families for curve in family])
    panels = [_panel(model, *pair, scale) for pair in zip(places, families, strict=True)]
    caption = "Each input runs over its range, with the others at the typical values under Inputs."
    legend = {label: Ink.numbered(k) for k, label in enumerate(labels)}
    if families[0][0].low is not None:
        meaning = "the networks' spread" if model.classes else f"{LEVEL:.0%} interval"
        legend[meaning] = band([], [], [], Ink(GREY if len(shown) > 1 else COLOURS[0])).ink
    if not all(family[0].is_familiar.all() for family in families):
        legend |= STRANGE
    title = "Probabilities" if model.classes else f"Response of {labels[0]}"
    return Chart("curves", title, caption, panels, legend, 4), scale


def pair_chart(model: FittedModel, pairs: Sequence[tuple[str, str]], response: int) -> Chart:
    """Draw the first input of each pair, at a low and a high value of the second."""
    panels = []
    for names in pairs:
        places = (place_of(model.inputs, name) for name in names)
        moved, held = sorted(places, key=lambda place: options(model, place) is not None)
        other, point = model.inputs[held], typical_point(model)
        if isinstance(other, Number):
            inset = 0 if options(model, held) else 0.2 * (other.high - other.low)
            values = [other.low + inset, other.high - inset]
        else:  # the two categories that differ most
            values = _furthest_apart(model, moved, held, response)
        curves = []
        for value in values:
            point[held] = value
            curves += trace(model, point, [moved], response)
        curves = [curve._replace(low=None, high=None) for curve in curves]
        panel = _panel(model, moved, curves, _scale(model, response, curves))
        blue, orange = (setting(other, value) for value in values)
        title = f"{panel.title}, with {other.name} at {blue} (blue) and {orange} (orange)"
        panels.append(panel._replace(title=title))
    caption = (
        f"These show {describe(model, response)}. If two inputs acted separately, the gap between "
        "blue and orange would stay the same."
    )
    return Chart("interactions", "Interactions", caption, panels, STRANGE, 3)


def _furthest_apart(model: FittedModel, moved: int, held: int, response: int) -> list[float]:
    point, known, shapes = typical_point(model), options(model, held) or [], []
    for value in known:
        point[held] = value
        prediction = trace(model, point, [moved], response)[0].prediction
        shapes.append(prediction - prediction.mean())
    gaps = np.linalg.norm(np.array(shapes)[:, None] - shapes, axis=2)
    return [known[k] for k in np.unravel_index(gaps.argmax(), gaps.shape)]


def _scale(model: FittedModel, response: int, curves: Sequence[Curve]) -> Axis:
    """A band may be vast where there are no data, so only its familiar part must fit."""
    if model.classes:
        return Axis("probability", limits=(-0.03, 1.03))
    ends = [end[c.is_familiar] for c in curves for end in (c.low, c.high) if end is not None]
    target = model.amounts[response]
    return Axis("", target.log, extent([*ends, *(c.prediction for c in curves)], target.log))


def _panel(model: FittedModel, place: int, curves: Sequence[Curve], scale: Axis) -> Panel:
    part, marks = model.inputs[place], []
    if isinstance(part, Number) and not options(model, place):
        for k, curve in enumerate(curves):
            marks += _line(curve, Ink.numbered(k))
        return Panel(part.name, Axis(), scale, marks)
    kept, names = np.arange(2), ["0", "1"]
    if not isinstance(part, Number):
        commonest = np.argsort(-np.array(part.shares)[options(model, place)], kind="stable")
        kept = np.sort(commonest[:MOST_CATEGORIES])
        names = [setting(part, label) for label in curves[0].values[kept].tolist()]
    for k, curve in enumerate(curves):
        rows, ink = np.arange(len(kept)) + 0.12 * (k - (len(curves) - 1) / 2), Ink.numbered(k)
        if curve.low is not None and curve.high is not None:
            whiskers = pieces(curve.low[kept], curve.high[kept]), pieces(rows, rows)
            marks.append(Mark(*whiskers, ink._replace(width=5, opacity=0.2)))
        for is_familiar, opacity in ((True, 1.0), (False, 0.4)):
            own = curve.is_familiar[kept] == is_familiar
            dots = ink._replace(kind="dots", opacity=opacity)
            marks.append(Mark(curve.prediction[kept][own], rows[own], dots))
    title = part.name
    if len(kept) < len(curves[0].values):
        title += f" ({len(kept)} commonest)"
    return Panel(title, scale, _rows(names), marks, 1.6 * LINE)


def _line(curve: Curve, ink: Ink) -> list[Mark]:
    def where(is_drawn: np.ndarray) -> Vector:
        return np.where(is_drawn, curve.prediction, np.nan)

    beside_strange = np.convolve(~curve.is_familiar, np.ones(3), "same") > 0
    marks = [
        Mark(curve.values, where(beside_strange), ink._replace(is_dashed=True, width=1.0)),
        Mark(curve.values, where(curve.is_familiar), ink),
    ]
    if curve.low is not None and curve.high is not None:
        marks.insert(0, band(curve.values, curve.low, curve.high, ink))
    return marks


def _rows(names: Sequence[str]) -> Axis:
    return Axis(limits=(-0.6, len(names) - 0.4), ticks=dict(enumerate(names)), is_reversed=True)
