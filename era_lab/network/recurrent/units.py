"""A declared activation as a compiled function of one number, for the simulating kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from era_lab.core.arrays import Pair
from era_lab.core.components import Activation
from era_lab.native.compilation import compiled
from era_lab.network.notation import Expression, calls, written
from era_lab.network.units import formulas_of

# The exponential is several times as fast as the C library's tanh. 700 keeps it finite.
OPERATIONS = calls("np.{}", maximum="maximum", minimum="minimum") | {
    "tanh": "(1.0 - 2.0 / (1.0 + np.exp(min(2.0 * ({}), 700.0))))",
    "greater": "float({} > {})",
}


def scalar_unit(unit: Activation) -> Callable[[float], Pair]:
    """Return the function that gives the unit's output and slope for a sum."""
    value, slope, _ = formulas_of(unit)
    z, y = Expression("z"), Expression("y")
    source = (
        "def unit(z):\n"
        f"    y = {written(value, [z], OPERATIONS, repr)}\n"
        f"    return y, {written(slope, [z, y], OPERATIONS, repr)}\n"
    )
    names: dict[str, Any] = {"np": np, "__name__": "era_lab_units"}
    exec(source, names)  # a traced formula holds only numbers and the names of operations
    function: Callable[[float], Pair] = names["unit"]
    return compiled(function)
