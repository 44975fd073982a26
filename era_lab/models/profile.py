"""The state of a profiler: a point that is moved one input at a time."""

from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.errors import InputError
from era_lab.models import points
from era_lab.models.encoding import Category, Number
from era_lab.models.insight.answers import LEVEL, answers_at, doubts_at, responses
from era_lab.models.insight.curves import grid, typical_point
from era_lab.models.insight.goals import Aim
from era_lab.models.insight.optimum import Optimum
from era_lab.models.insight.polytope import keeping_relations, relations_of
from era_lab.models.insight.space import Space
from era_lab.models.table import FittedModel
from era_lab.models.wording import estimate

LEAST_MOVE = 0.3  # of a step: a smaller one could not be seen


class Readout(NamedTuple):
    value: float
    estimate: str  # the value and its interval, in words
    slope: float | None  # by the chosen input, if that is a number
    doubts: list[str]


class Profile:
    def __init__(self, model: FittedModel) -> None:
        self.model = model
        self._importance = cache(model.importance)  # an older file's is measured on each call
        self.order = [points.place_of(model.inputs, name) for name in model.importance()]
        self.rank = 0  # of the chosen input, in that order
        self.responses = len(responses(model))
        self.response = 1 if model.classes and self.responses == 2 else 0
        self.constraints: list[str] = []  # on every search
        self.reset()

    @property
    def shares(self) -> dict[str, float]:
        """Each input's share of the effect on the chosen target or class."""
        return self._importance(responses(self.model)[self.response])

    @property
    def place(self) -> int:
        return self.order[self.rank]

    @property
    def part(self) -> Number | Category:
        return self.model.inputs[self.place]

    def reset(self) -> None:
        self.fixed: set[int] = set()
        self.point = self._followed(typical_point(self.model), ())

    def move(self, steps: int) -> None:
        """Step along the chosen input's curve, as far as its ends."""
        values, now = grid(self.model, self.place), self.point[self.place]
        if self.model.summaries and self.place in self.model.summaries.whole:
            values = np.unique(values.round())
        near = LEAST_MOVE * np.diff(values).min() if len(values) > 1 else 0.0
        ahead = values[values > now + near] if steps > 0 else values[values < now - near][::-1]
        if len(ahead):
            self.point[self.place] = ahead[: abs(steps)][-1]
            self.point = self._followed(self.point, [self.place])

    def _followed(self, point: Vector, moved: Collection[int]) -> Vector:
        """Let the inputs that share a relation with those that moved make up for them."""
        held = {*moved, *self.fixed}
        related = {p for one in relations_of(self.model) for p in np.flatnonzero(one.weights)}
        if moved:  # a fraction that was typed elsewhere stays
            held |= set(range(len(point))) - related
        return np.asarray(keeping_relations(self.model, point[None], held, keeps_whole=True)[0])

    def assign(self, values: Mapping[str, Any]) -> None:
        """Set some inputs. Those that are bound to them by a relation follow, unless fixed."""
        point = points.with_values(self.model.inputs, self.point, values)
        held = {points.place_of(self.model.inputs, name) for name in values}
        point = self._followed(point, held)
        if not np.isfinite(answers_at(self.model, point[None]).values).all():
            raise InputError("The prediction overflows: that value is far too large.")
        self.point = point

    def read(self) -> Readout:
        model, k = self.model, self.response
        answers = answers_at(model, self.point[None])
        band = None
        if answers.has_band:
            low, high = answers.band(LEVEL)
            band = low.item(0, k), high.item(0, k)
        slope = None
        if isinstance(self.part, Number):
            earlier = sum(isinstance(part, Number) for part in model.inputs[: self.place])
            slope = answers.gradient().item(0, k, earlier)
        value = answers.values.item(0, k)
        return Readout(
            value, estimate(model, k, value, band, LEVEL), slope, doubts_at(answers, self.point)
        )

    def search(self, goal: Aim | Mapping[str, Aim]) -> Callable[[], Optimum]:
        """Return the search from the present state, for another thread to run."""
        if not isinstance(goal, Mapping):
            goal = {responses(self.model)[self.response]: goal}
        values = list(points.as_dict(self.model.inputs, self.point).items())
        fixed = dict(values[place] for place in self.fixed)
        return partial(self.model.optimise, goal, fixed=fixed, constraints=self.constraints)

    def constrain(self, text: str) -> None:
        """Read constraints with semicolons between them. Impossible ones are refused at once."""
        constraints = [piece.strip() for piece in text.split(";") if piece.strip()]
        Space(self.model, {}, {}, constraints, (), extrapolate=False)
        self.constraints = constraints
