"""Where values fall along an axis, and which of them get ticks."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from era_lab.charts.description import Axis, extent
from era_lab.core.arrays import Vector

FEWEST_TICKS = 3
NARROW_RATIO = 4  # a logarithmic axis that spans less takes evenly spaced ticks
TICKS_IN_A_DECADE = ((1, 2, 5), (1, 3), (1,))  # the first set that fits is taken
ROUND_STEPS = (1, 2, 5, 10, 20)
ROOM_FOR_ZERO = 0.2  # beside the rest of a logarithmic axis: enough to part their labels


class Scale:
    """Maps an axis's values to shares of its length. Values beyond it go to its ends."""

    def __init__(self, axis: Axis, values: Sequence[ArrayLike]) -> None:
        self._axis = axis
        self._low, self._high = axis.limits or extent([*values, axis.includes], axis.is_log)

    def __call__(self, values: ArrayLike) -> Vector:
        low, high = self._low, self._high
        held = np.clip(np.asarray(values, float), low, high)
        if self._axis.is_log:
            held, low, high = np.log(held), math.log(low), math.log(high)
        shares = (held - low) / (high - low)
        if self._axis.ends_in_zero:
            raised = (shares + ROOM_FOR_ZERO) / (1 + ROOM_FOR_ZERO)
            shares = np.where(np.less_equal(values, 0), 0.0, raised)
        return np.asarray(1 - shares if self._axis.is_reversed else shares)

    def ticks(self, most: int, spell: Callable[[float], str]) -> Mapping[float, str]:
        """Return the axis's own ticks, or else about `most` round values, with their labels."""
        if self._axis.ticks is not None:
            return self._axis.ticks
        is_wide = self._axis.is_log and self._high > NARROW_RATIO * self._low
        choose = _decades if is_wide else _round_numbers
        values = choose(self._low, self._high, max(most, FEWEST_TICKS))
        if self._axis.ends_in_zero:
            values.append(0.0)  # last, so that it wins where two labels share a line
        return {value: spell(value) for value in values}


def _decades(low: float, high: float, most: int) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    for multiples in TICKS_IN_A_DECADE:
        candidates = (multiple * 10.0**power for power in powers for multiple in multiples)
        values = [value for value in candidates if low <= value <= high]
        if len(values) <= most:
            return values
    return values[:: math.ceil(len(values) / most)]


def _round_numbers(low: float, high: float, most: int) -> list[float]:
    least_step = (high - low) / most
    unit = 10.0 ** math.floor(math.log10(least_step))
    step = next(size * unit for size in ROUND_STEPS if size * unit >= least_step)
    return [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
