"""Points: a value for each input, in the user's units. A category is its place among the others."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.data.cells import as_cell
from era_lab.data.columns import Column
from era_lab.errors import InputError
from era_lab.models.encoding import Category, Number

Inputs: TypeAlias = Sequence[Number | Category]


def spans(inputs: Inputs) -> list[slice]:
    """Return the features of each input."""
    ends = accumulate((len(part.features) for part in inputs), initial=0)
    return [slice(start, stop) for start, stop in pairwise(ends)]


def as_features(inputs: Inputs, points: Matrix) -> Matrix:
    places = spans(inputs)
    features = np.zeros((len(points), places[-1].stop))
    for part, span, values in zip(inputs, places, points.T, strict=True):
        if isinstance(part, Number):
            features[:, span.start] = (values - part.centre) / part.scale
        else:
            features[np.arange(len(points)), span.start + values.astype(np.int64)] = 1.0
    return features


def numbers_at(inputs: Inputs, features: Matrix, places: Sequence[int]) -> Matrix:
    """Return the values of some numeric inputs, in the user's units."""
    starts = [span.start for span in spans(inputs)]
    first_features = [inputs[place].features[0] for place in places]
    centres, scales = np.transpose([(one.centre, one.scale) for one in first_features])
    return np.asarray(centres + scales * features[:, [starts[place] for place in places]])


def nearest_points(inputs: Inputs, features: Matrix) -> Matrix:
    """Return points that one could choose, within the training ranges."""
    columns = []
    for part, span in zip(inputs, spans(inputs), strict=True):
        if isinstance(part, Number):
            values = part.centre + part.scale * features[:, span.start]
            columns.append(values.clip(part.low, part.high))
        else:
            known = choices(part)
            columns.append(np.take(known, features[:, span][:, known].argmax(axis=1)))
    return np.column_stack(columns).astype(np.float64)


def choices(part: Category) -> list[int]:
    """Return the categories that one could choose. A blank is one only beside a single label.

    There it is the other answer, as in a column of "yes" or nothing. Elsewhere it is an unknown.
    """
    labelled = [place for place, label in enumerate(part.categories) if label]
    return labelled if len(labelled) > 1 else list(range(len(part.categories)))


def random_points(inputs: Inputs, count: int, generator: np.random.Generator) -> Matrix:
    columns = [
        generator.uniform(part.low, part.high, count)
        if isinstance(part, Number)
        else generator.choice(choices(part), count)
        for part in inputs
    ]
    return np.column_stack(columns).astype(np.float64)


def place_of(inputs: Inputs, name: str) -> int:
    if name not in (names := [part.name for part in inputs]):
        raise InputError(f"The model has no input {name!r:.60}. It has: {', '.join(names):.300}.")
    return names.index(name)


def number_in(name: str, value: Any) -> float:
    if not math.isfinite(number := _column(name, value).values[0]):
        raise InputError(f"'{name}' takes a number, not {value!r:.60}.")
    return float(number)


def _column(name: str, value: Any) -> Column:
    return Column(name, np.array([as_cell(value)], object))


def value_in(part: Number | Category, value: Any) -> float:
    """Read one of the user's values."""
    if isinstance(part, Number):
        return number_in(part.name, value)
    if (place := part.read(_column(part.name, value))[0]) < 0:
        known = ", ".join(filter(None, part.categories))
        raise InputError(f"'{part.name}' has no category {value!r:.60}. It has: {known:.300}.")
    return float(place)


def with_values(inputs: Inputs, point: Vector, values: Mapping[str, Any]) -> Vector:
    point = point.copy()
    for name, value in values.items():
        place = place_of(inputs, name)
        point[place] = value_in(inputs[place], value)
    return point


def as_dict(inputs: Inputs, point: Vector) -> dict[str, float | str]:
    return {
        part.name: value if isinstance(part, Number) else part.categories[int(value)]
        for part, value in zip(inputs, point.tolist(), strict=True)
    }
