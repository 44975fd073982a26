"""C in single precision, which is refused where it would change the answers."""

import math

import numpy as np

from era_lab.exporting import FittedModel, Number, distinct_bases, missing_numbers, used_columns
from era_lab.plugin import InputError

COARSEST = 1e-3  # the gap between neighbouring floats, as a share of a column's scale
LARGEST = float(np.finfo(np.float32).max)
SMALLEST = float(np.finfo(np.float32).tiny)  # less loses digits, or is 0 on some processors
EPSILON = float(np.finfo(np.float32).eps)
HEADROOM = 4.0  # a difference of two values, or one somewhat beyond the range, must be finite too


def float_literal(value: float) -> str:
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    if abs(value) > LARGEST:
        raise _refusal(f"the model's number {value:.3g}")
    return f"{np.float32(value)!s}f"


def check_single(model: FittedModel) -> None:
    for part in (*model.inputs, *model.targets):
        if isinstance(part, Number):
            _check_number(part)
    for part, _, _, codes in used_columns(model):
        distinct = {*codes, *missing_numbers(part)}
        if len(set(map(float_literal, distinct))) < len(distinct):
            raise _refusal(f"the categories or codes of {part.name!r:.60} apart")
    _check_ramps(model)


def _check_number(part: Number) -> None:
    name = f"{part.name!r:.60}"
    if HEADROOM * max(abs(part.low), abs(part.high)) > LARGEST:
        raise _refusal(f"{name}, whose values are so large")
    finest = part.low if part.log else part.scale
    if COARSEST * finest < SMALLEST:
        raise _refusal(f"{name}, whose values are so small")
    size = max(abs(part.centre), 1.0) if part.log else abs(part.centre)
    if size * EPSILON > COARSEST * part.scale:
        raise _refusal(f"{name}, which varies so little beside its size")
    for code in missing_numbers(part):
        if code != 0 and abs(code) < SMALLEST:  # it would stand for a true 0
            raise _refusal(f"the code {code:.3g} of {name}")


def _check_ramps(model: FittedModel) -> None:
    """A threshold may lie between two values that are the same float."""
    features = [feature for part in model.inputs for feature in part.features]
    for basis in distinct_bases(model):
        for place, low, high in basis.ramps:
            (name, _), centre, scale = features[place]
            size = abs(centre / scale) + abs(low)
            if size * EPSILON > high - low:
                raise _refusal(f"the two sides of a threshold in {name!r:.60} apart")


def _refusal(what: str) -> InputError:
    return InputError(f"A float cannot hold {what}. Export in double precision.")
