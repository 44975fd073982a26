"""What a search for the best settings may try."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix
from era_lab.errors import InputError
from era_lab.models import points
from era_lab.models.encoding import Number
from era_lab.models.insight.curves import options
from era_lab.models.predictor import Predictor


class Space:
    """The values that each input may take: a list of options, or else a range."""

    def __init__(
        self,
        model: Predictor,
        bounds: Mapping[str, Any],
        fixed: Mapping[str, Any],
        extrapolate: bool,
    ) -> None:
        inputs = self.inputs = model.inputs
        self.extrapolates = extrapolate
        ranges = [(p.low, p.high) if isinstance(p, Number) else (0, 0) for p in inputs]
        self.low, self.high = np.array(ranges, np.float64).T.copy()
        self.options = {
            place: np.array(known, np.float64)
            for place in range(len(inputs))
            if (known := options(model, place))
        }
        if not (isinstance(bounds, Mapping) and isinstance(fixed, Mapping)):
            raise InputError("Give bounds and fixed each as a dict, by the inputs' names.")
        if both := set(bounds) & set(fixed):
            raise InputError(f"{min(both)!r:.60} cannot be both fixed and bounded.")
        for name, limits in bounds.items():
            self._limit(points.place_of(inputs, name), limits)
        for name, value in fixed.items():
            place = points.place_of(inputs, name)
            self.options[place] = np.array([points.value_in(inputs[place], value)])
        self.free = [i for i in np.flatnonzero(self.low < self.high) if i not in self.options]

    def _limit(self, place: int, limits: Any) -> None:
        part = self.inputs[place]
        given = list(limits) if np.iterable(limits) and not isinstance(limits, str) else [limits]
        if not isinstance(part, Number):
            if not given:
                raise InputError(f"The bounds of '{part.name}' must list at least one category.")
            self.options[place] = np.unique([points.value_in(part, value) for value in given])
            return
        if len(given) != 2:
            raise InputError(
                f"The bounds of '{part.name}' must be (low, high), not {limits!r:.60}."
            )
        low, high = (
            None if value in (None, no_end) else points.value_in(part, value)
            for value, no_end in zip(given, (-math.inf, math.inf), strict=True)
        )
        if low is None:
            low = part.low if high is None else min(part.low, high)
        if high is None:
            high = max(part.high, low)
        if low > high:
            raise InputError(f"The bounds of '{part.name}' run backwards: {low:g} to {high:g}.")
        if not self.extrapolates:  # what they share with the data's range, or else their nearer end
            low, high = np.clip([part.low, part.high], low, high)
        self.low[place], self.high[place] = low, high
        known = self.options.pop(place, np.empty(0))  # a switch stays one, if the bounds allow
        if len(known := known[(low <= known) & (known <= high)]):
            self.options[place] = known

    def admit(self, found: Matrix, generator: np.random.Generator) -> Matrix:
        """Replace each value that is not allowed: by the nearest option, or else at random."""
        found = found.copy()
        for place, values in enumerate(found.T):
            if (known := self.options.get(place)) is None:
                low, high = self.low[place], self.high[place]
                outside = (values < low) | (values > high)
                values[outside] = generator.uniform(low, high, outside.sum())
            elif isinstance(self.inputs[place], Number):
                values[:] = known[abs(values[:, None] - known).argmin(axis=1)]
            else:
                outside = ~np.isin(values, known)
                values[outside] = generator.choice(known, outside.sum())
        return found
