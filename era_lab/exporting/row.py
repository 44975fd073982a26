"""The row of numbers that exported C, MATLAB and ONNX take."""

import math
from itertools import count
from typing import NamedTuple

from era_lab.data.cells import label_of
from era_lab.models.encoding import Category, Number
from era_lab.models.polynomial import form_of
from era_lab.models.table import FittedModel
from era_lab.version import __version__

MISSING_CODE = math.inf  # stands in for NaN, which equals nothing


class UsedColumn(NamedTuple):
    """A column that the model reads."""

    part: Number | Category
    place: int  # in the row
    first: int  # the first of the network's inputs that it fills
    codes: list[float]  # the number that stands for each category


def used_columns(model: FittedModel) -> list[UsedColumn]:
    places = {name: place for place, name in enumerate(model.columns)}
    found, first = [], 0
    for part in model.inputs:
        codes = _codes(part) if isinstance(part, Category) else []
        found.append(UsedColumn(part, places[part.name], first, codes))
        first += len(part.features)
    return found


def missing_numbers(part: Number | Category) -> list[float]:
    return [code for code in part.missing if not isinstance(code, str)]


def _codes(part: Category) -> list[float]:
    """A category that is a number stands for itself. Others count on from the largest, or 0."""
    codes = {label: value for value, label in part.numbered.items()}
    first = math.floor(max([0.0, *codes.values()])) + 1
    numbers = count(first if first < 2**52 else 1)
    spare = (n for n in numbers if n not in part.missing and n not in codes.values())
    codes[""] = MISSING_CODE
    return [codes[label] if label in codes else float(next(spare)) for label in part.categories]


def describe_columns(model: FittedModel, with_codes: bool = True) -> list[str]:
    """Say what belongs in each place of the row."""
    notes = dict.fromkeys(model.columns, "not used")
    for part, _, _, codes in used_columns(model):
        if isinstance(part, Number):
            notes[part.name] = describe_range(part)
            if with_codes and part.flags_below:
                notes[part.name] += "; -infinity if below a limit"
            if with_codes and part.flags_above:
                notes[part.name] += "; infinity if above a limit"
        else:
            pairs = [(label_of(c), label) for c, label in zip(codes, part.categories, strict=True)]
            notes[part.name] = ", ".join(
                f"{code} = {label}" if with_codes and code != label else label
                for code, label in pairs
                if label
            )
    return [f"{name}: {notes[name]}" for name in model.columns]


def describe_range(part: Number) -> str:
    return f"trained on {part.low:.6g} to {part.high:.6g}"


def describe_origin(model: FittedModel) -> str:
    return f"Written by era-lab {__version__}: {describe_networks(model)}."


def describe_networks(model: FittedModel) -> str:
    if form := form_of(model):
        return form
    shapes = ", ".join(dict.fromkeys(str(member.architecture) for member in model.members))
    size = len(model.members)
    return f"one network ({shapes})" if size == 1 else f"the mean of {size} networks ({shapes})"
