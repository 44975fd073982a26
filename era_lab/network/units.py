"""Applying a declared activation, and what can be told of it from its declaration."""

from functools import cache, reduce
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix
from era_lab.core.components import Activation
from era_lab.errors import ComponentError
from era_lab.host.registry import registry
from era_lab.network.formulas import Formula, elementwise, trace

SUMS = np.linspace(-4.0, 4.0, 801)  # where a unit's steepest slope is sought


def unit_called(name: str | Activation) -> Activation:
    return name if isinstance(name, Activation) else registry().get("activation", name)


def formulas_of(unit: Activation) -> tuple[Formula, Formula, bool]:
    """Return its value in terms of (z), its slope in terms of (z, y), and whether it is softmax."""
    try:
        return trace(unit.function, 1)[0], trace(unit.slope, 2)[0], unit.softmax
    except Exception as error:
        raise ComponentError(f"The {unit} cannot be used: {error}.") from error


def activate(unit: Activation, z: Matrix) -> Any:
    """Return the outputs for the sums z, which have a row for each unit."""
    y = elementwise(unit.function, z)
    if not unit.softmax:
        return y
    y = np.exp(y - reduce(lambda a, b: elementwise(np.maximum, a, b), y))
    return y * (1.0 / y.sum(axis=0))


def times_slope(unit: Activation, z: Matrix, y: Matrix, delta: Matrix) -> Any:
    """Carry derivatives by the outputs y back to the sums z. `delta` may be overwritten."""
    if unit.softmax:
        delta, y = y * (delta - (y * delta).sum(axis=0)), elementwise(unit.function, z)
    slope = elementwise(unit.slope, z, y)
    if isinstance(slope, np.ndarray) or slope != 1.0:
        delta *= slope
    return delta


def slope_times(unit: Activation, z: Matrix, y: Matrix, change: Matrix) -> Any:
    """Carry a change of the sums z forward to the outputs y. `change` may be overwritten."""
    if not unit.softmax:
        return times_slope(unit, z, y, change)
    change *= slopes(unit, z)
    return y * (change - (y * change).sum(axis=0))


def slopes(unit: Activation, z: Matrix) -> Matrix:
    return np.broadcast_to(unit.slope(z, unit.function(z)), z.shape).astype(np.float64)


@cache
def steepest(unit: Activation) -> float:
    return float(abs(slopes(unit, SUMS)).max()) or 1.0


def is_bounded(unit: Activation) -> bool:
    return bool(np.isfinite(unit.limits).all())


def steepness(unit: Activation) -> float:
    """How quickly it crosses its range, beside tanh. A logistic unit is half as steep."""
    return 2.0 * steepest(unit) / (unit.limits[1] - unit.limits[0]) if is_bounded(unit) else 1.0
