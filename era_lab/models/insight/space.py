"""What a search for the best settings may try."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix
from era_lab.errors import InputError
from era_lab.models import points
from era_lab.models.encoding import Number
from era_lab.models.insight.answers import responses
from era_lab.models.insight.constraints import read_constraint
from era_lab.models.insight.curves import options
from era_lab.models.insight.polytope import Condition, Polytope, relations_of, training_ranges
from era_lab.models.predictor import Predictor

MOST_CONSTRAINTS = 100  # naming those that clash takes a linear program for each


class Space:
    """The values that each input may take, and the conditions on inputs and responses.

    Attributes:
        options: The values of each input that is a category, a switch or fixed.
        free: The places of the other inputs, which run from `low` to `high`.
        whole: Those of them that take only whole numbers.
        polytope: The conditions on the inputs alone.
        demands: Those that involve a response. Their weights are of the inputs, then the responses.
        response_bounds: The bounds that were stated for a response, by its place.
    """

    def __init__(
        self,
        model: Predictor,
        bounds: Mapping[str, Any],
        fixed: Mapping[str, Any],
        constraints: Iterable[str] | str,
        continuous: Iterable[str] | str,
        extrapolate: bool,
    ) -> None:
        if not (isinstance(bounds, Mapping) and isinstance(fixed, Mapping)):
            raise InputError("Give bounds and fixed each as a dict, by the inputs' names.")
        if both := set(bounds) & set(fixed):
            raise InputError(f"{min(both)!r:.60} cannot be both fixed and bounded.")
        inputs = self.inputs = model.inputs
        self.extrapolates, self._responses = extrapolate, responses(model)
        self.low, self.high = training_ranges(inputs)
        self.options = {
            place: np.array(known, np.float64)
            for place in range(len(inputs))
            if (known := options(model, place))
        }
        self.response_bounds: dict[int, tuple[float | None, float | None]] = {}
        targets = set(self._responses) - {part.name for part in inputs}
        for name, limits in bounds.items():
            if name in targets:
                self.response_bounds[self._responses.index(name)] = _ends(name, limits)
            else:
                self._limit(points.place_of(inputs, name), limits)
        for name, value in fixed.items():
            if name in targets:
                raise InputError(f"'{name}' is no input to fix. Give it bounds, or a value to hit.")
            place = points.place_of(inputs, name)
            self.options[place] = np.array([points.value_in(inputs[place], value)])
        for place, values in self.options.items():
            self.low[place], self.high[place] = values.min(), values.max()

        freed = {points.place_of(inputs, name) for name in _listed(continuous)}
        whole = set(model.known_summaries().whole) - freed - set(self.options)
        self._keep_whole(whole)
        ranged: list[int] = np.flatnonzero(self.low < self.high).tolist()
        self.free = [place for place in ranged if place not in self.options]
        self.whole = [place for place in self.free if place in whole]

        conditions = [*self._read(_listed(constraints)), *self._response_conditions()]
        self.demands = [one for one in conditions if one.weights[len(inputs) :].any()]
        on_inputs = [
            one._replace(weights=one.weights[: len(inputs)])
            for one in conditions
            if not one.weights[len(inputs) :].any()
        ]
        self.polytope = Polytope([*relations_of(model), *on_inputs], self.low, self.high)
        if clash := self.polytope.clash():
            raise self.impossible(clash)

    def impossible(self, conditions: list[Condition], nearest: str = "") -> InputError:
        texts = list(dict.fromkeys(f"'{one.text}'" for one in conditions))
        together = " together" if len(texts) > 1 else ""
        where = "the bounds" if self.extrapolates else "the bounds and the training data"
        return InputError(
            f"No setting within {where} meets {' and '.join(texts)}{together}.{nearest}"
        )

    def _limit(self, place: int, limits: Any) -> None:
        part = self.inputs[place]
        if not isinstance(part, Number):
            if not (given := _listed(limits)):
                raise InputError(f"The bounds of '{part.name}' must list at least one category.")
            self.options[place] = np.unique([points.value_in(part, value) for value in given])
            return
        low, high = _ends(part.name, limits)
        if low is None:
            low = part.low if high is None else min(part.low, high)
        if high is None:
            high = max(part.high, low)
        if not self.extrapolates:  # what they share with the data's range, or else their nearer end
            low, high = np.clip([part.low, part.high], low, high)
        self.low[place], self.high[place] = low, high
        known = self.options.pop(place, np.empty(0))  # a switch stays one, if the bounds allow
        if len(known := known[(low <= known) & (known <= high)]):
            self.options[place] = known

    def _keep_whole(self, places: set[int]) -> None:
        for place in places:
            low, high = math.ceil(self.low[place]), math.floor(self.high[place])
            if low > high:
                raise InputError(
                    f"'{self.inputs[place].name}' holds whole numbers, and its bounds hold none. "
                    "To allow fractions, name it in the option 'continuous'."
                )
            self.low[place], self.high[place] = low, high

    def _read(self, constraints: list[Any]) -> Iterator[Condition]:
        if len(constraints) > MOST_CONSTRAINTS:
            raise InputError(f"There may be at most {MOST_CONSTRAINTS} constraints.")
        numeric = [place for place, part in enumerate(self.inputs) if isinstance(part, Number)]
        names = [self.inputs[place].name for place in numeric] + self._responses
        count = len(self.inputs) + len(self._responses)
        for text in constraints:
            for condition in read_constraint(text, names):
                weights = np.zeros(count)
                weights[[*numeric, *range(len(self.inputs), count)]] = condition.weights
                yield condition._replace(weights=weights)

    def _response_conditions(self) -> Iterator[Condition]:
        for place, (low, high) in self.response_bounds.items():
            name = self._responses[place]
            weights = np.zeros(len(self.inputs) + len(self._responses))
            weights[len(self.inputs) + place] = 1.0
            if low is not None:
                yield Condition(f"{name} >= {low:g}", -weights, -low)
            if high is not None:
                yield Condition(f"{name} <= {high:g}", weights, high)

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
        return self.rounded(self.polytope.nearest(found, self.free))

    def rounded(self, found: Matrix) -> Matrix:
        return self.polytope.rounded(found, self.free, self.whole)


def _listed(given: Any) -> list[Any]:
    return list(given) if np.iterable(given) and not isinstance(given, str) else [given]


def _ends(name: str, limits: Any) -> tuple[float | None, float | None]:
    if len(given := _listed(limits)) != 2:
        raise InputError(f"The bounds of '{name}' must be (low, high), not {limits!r:.60}.")
    low, high = (
        None if value in (None, no_end) else points.number_in(name, value)
        for value, no_end in zip(given, (-math.inf, math.inf), strict=True)
    )
    if low is not None and high is not None and low > high:
        raise InputError(f"The bounds of '{name}' run backwards: {low:g} to {high:g}.")
    return low, high
