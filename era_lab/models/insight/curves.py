"""Response curves: the prediction as one input moves, and the others stay at a point."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.models.encoding import Category, Number
from era_lab.models.insight.answers import LEVEL, answers_at
from era_lab.models.insight.polytope import keeping_relations
from era_lab.models.points import choices
from era_lab.models.predictor import Predictor

STEPS = 40  # along a curve: smooth on a page, and a key press each in the profiler


class Curve(NamedTuple):
    """The prediction as one input moves, and the others stay where they are.

    Attributes:
        values: The input's values: numbers, or the names of categories.
        prediction: The prediction at each.
        low: The band's lower edge, or None if the model cannot give one.
        high: Its upper edge.
        is_familiar: Whether each point is like the training rows.
    """

    values: np.ndarray
    prediction: Vector
    low: Vector | None
    high: Vector | None
    is_familiar: np.ndarray


def typical_point(model: Predictor) -> Vector:
    if model.summaries is not None:
        return keeping_relations(model, np.array([model.summaries.typical]))[0]  # type: ignore[no-any-return]
    middles = (p.centre if isinstance(p, Number) else np.argmax(p.shares) for p in model.inputs)
    return np.fromiter(middles, np.float64)


def options(model: Predictor, place: int) -> list[int] | None:
    """Return the values of a category or a switch, and None for an input that is continuous."""
    if isinstance(part := model.inputs[place], Category):
        return choices(part)
    return [0, 1] if model.summaries and place in model.summaries.switches else None


def grid(model: Predictor, place: int) -> Vector:
    if isinstance(part := model.inputs[place], Number) and not options(model, place):
        return np.linspace(part.low, part.high, STEPS + 1)
    return np.array(options(model, place), np.float64)


def trace(
    model: Predictor, point: Vector, places: Sequence[int], response: int, level: float = LEVEL
) -> list[Curve]:
    """Return a curve for each of the inputs at `places`."""
    grids = [grid(model, place) for place in places]
    ends = np.cumsum([0, *map(len, grids)])
    rows = [slice(start, stop) for start, stop in pairwise(ends)]
    points = np.tile(point, (ends[-1], 1))
    for place, values, own in zip(places, grids, rows, strict=True):
        points[own, place] = values
        points[own] = keeping_relations(model, points[own], [place])
    answers = answers_at(model, points)
    band, is_familiar = answers.band(level) if answers.has_band else None, answers.novelty <= 1
    curves = []
    for place, values, own in zip(places, grids, rows, strict=True):
        if isinstance(part := model.inputs[place], Category):
            values = np.array(part.categories)[values.astype(np.int64)]
        low, high = (end[own, response] for end in band) if band else (None, None)
        curves.append(Curve(values, answers.values[own, response], low, high, is_familiar[own]))
    return curves
