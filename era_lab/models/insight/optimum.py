"""The settings of the inputs at which a prediction is highest, lowest or on a target.

Many random points are screened at once. The best of each cluster start local searches, and
from their summit a bounded global search moves the continuous inputs, in turn with the categories.
"""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.errors import InputError
from era_lab.models import points
from era_lab.models.insight.answers import answers_at, choose, describe, doubts_at, figure
from era_lab.models.insight.curves import typical_point
from era_lab.models.insight.space import Space
from era_lab.models.predictor import Predictor

# These keep a search to about a second.
SCREENED = 4000  # random points
STARTS = 6  # local searches from the best of them, and as many from the best of each cluster
ROUNDS = 3  # of changing categories
GLOBAL_CALLS = 400
LOCAL_CALLS = 60

WALL = 300.0  # the penalty on extrapolation beyond its limit
MARGIN = 0.02  # how far within the limit that penalty begins
FAMILIARITY = 1e-4  # its weight: of settings that are equally good, the search prefers the familiar
STEP = 1e-6  # of an input's range, for differences
HIT = 1e-3  # of the spread of the predictions


@dataclass(frozen=True)
class Optimum:
    """The best settings that a model's `optimise` found.

    Attributes:
        inputs: The value of each input.
        prediction: The model's prediction there.
        interval: Where a new observation should lie. For a class, it is the networks' spread.
        doubts: Reasons to distrust the answer.
        at_limits: The inputs that ended on a bound, which a wider range might improve.
    """

    inputs: dict[str, float | str]
    prediction: float
    interval: tuple[float, float]
    doubts: list[str]
    at_limits: list[str]


class SettingsSearch:
    """Keeps the best point within the `limit` of extrapolation, of all that it is asked about."""

    def __init__(self, model: Predictor, space: Space, response: int, goal: str | float) -> None:
        self.model, self.space, self.response, self.goal = model, space, response, goal
        self._region = model.known_summaries().region
        self.unit, self.limit, self.familiarity = 1.0, math.inf, FAMILIARITY
        self.best, self._least = typical_point(model), math.inf

    def run(self, seed: int) -> Vector:
        generator = np.random.default_rng(seed)
        candidates = self._candidates(generator)
        answers = answers_at(self.model, candidates)
        values, extrapolation = answers.values[:, self.response], answers.extrapolation
        if not (np.isfinite(values).all() and np.isfinite(extrapolation).all()):
            raise InputError("The prediction overflows: a bound or a fixed value is far too large.")
        if not self.space.extrapolates:  # the user's own limits may leave no familiar point
            self.limit = 1.0 if extrapolation.min() < 1 else 1.25 * extrapolation.min()
        self.unit = (
            float(np.ptp(values[extrapolation <= self.limit])) / 4 or float(np.ptp(values)) or 1.0
        )
        order = np.argsort(self._judge(candidates, values, extrapolation), kind="stable")
        # Each cluster of rows, with each choice of categories, is a hill of its own.
        clusters = self._region.log_densities(answers.features).argmax(axis=0)
        hills = np.column_stack([clusters, candidates[:, list(self.space.options)]])[order]
        leaders = np.sort(np.unique(hills, axis=0, return_index=True)[1])[:STARTS]
        for place in np.union1d(leaders, np.arange(STARTS)):  # a cluster may have several summits
            self._move(candidates[order[place]], None, seed)
        self._move(self.best, "auto", seed)
        for _ in range(ROUNDS):
            if not self._switch():
                break
            self._move(self.best, None, seed)
        if not isinstance(self.goal, str):  # that preference has kept it slightly off the mark
            self.familiarity = 0.0
            self._move(self.best, None, seed)
        return self.best

    def _candidates(self, generator: np.random.Generator) -> Matrix:
        """Half lie as the training rows did, and half evenly over the space."""
        inputs, space = self.model.inputs, self.space
        found = points.random_points(inputs, SCREENED, generator)
        like_rows = points.as_features(inputs, found[::2])
        self._region.scatter_into(like_rows, generator)
        for place in space.free:
            found[:, place] = generator.uniform(space.low[place], space.high[place], SCREENED)
        found[::2] = points.nearest_points(inputs, like_rows)
        found[0] = self.best
        return space.admit(found, generator)

    def _costs(self, trials: Matrix) -> Vector:
        answers = answers_at(self.model, trials)
        return self._judge(trials, answers.values[:, self.response], answers.extrapolation)

    def _judge(self, trials: Matrix, values: Vector, extrapolation: Vector) -> Vector:
        if isinstance(self.goal, str):
            costs = (values if self.goal == "min" else -values) / self.unit
        else:  # a square near the mark, and a straight line far from it
            costs = np.hypot((values - self.goal) / self.unit, 0.1) - 0.1
        costs = costs + self.familiarity * np.log1p(extrapolation)
        allowed = np.where(extrapolation <= self.limit, costs, np.inf)
        if allowed.min() < self._least:
            self.best, self._least = trials[allowed.argmin()].copy(), allowed.min()
        return np.asarray(
            costs + WALL * np.maximum(extrapolation / self.limit - 1 + MARGIN, 0) ** 2
        )

    def _move(self, start: Vector, strategy: str | None, seed: int) -> None:
        """SettingsSearch over the continuous inputs, each scaled to run from 0 to 1."""
        from era_lab.optimize.scalar import minimize  # it brings in the compiler

        if not (free := self.space.free):
            return
        low, high = self.space.low[free], self.space.high[free]

        def costs(shares: Matrix) -> Vector:
            trials = np.tile(start, (len(shares), 1))
            trials[:, free] = ((1 - shares) * low + shares * high).clip(low, high)
            return self._costs(trials)

        def slope(shares: Vector) -> Vector:
            # One pass through the networks takes all the steps, and costs little more.
            ahead, behind = (
                (shares + step * np.eye(len(free))).clip(0, 1) for step in (STEP, -STEP)
            )
            rises = np.subtract(*np.split(costs(np.vstack([ahead, behind])), 2))
            return np.asarray(rises / (ahead - behind).diagonal())

        minimize(
            lambda shares: costs(shares[None])[0],
            (start[free] - low) / (high - low),
            slope,
            strategy=strategy,
            bounds=[(0, 1)] * len(free),
            max_evaluations=GLOBAL_CALLS if strategy else LOCAL_CALLS,
            seed=seed,
        )

    def _switch(self) -> bool:
        """Try each option of each input in turn, and tell whether any was better."""
        before = self._least
        for place, known in self.space.options.items():
            trials = np.tile(self.best, (len(known), 1))
            trials[:, place] = known
            self._costs(trials)
        return self._least < before - FAMILIARITY


def find_optimum(
    model: Predictor, goal: Any, space: Space, target: Any, level: float, seed: int
) -> Optimum:
    is_number = isinstance(goal, Real) and not isinstance(goal, bool) and math.isfinite(goal)
    if not (is_number or (isinstance(goal, str) and goal in ("max", "min"))):
        raise InputError(f"The goal must be 'max', 'min' or a number to hit, not {goal!r:.60}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed must be a whole number, 0 or more, not {seed!r:.60}.")
    model.known_summaries()  # no choice of target would help an old file
    response = choose(model, target)
    search = SettingsSearch(model, space, response, goal)
    answers_at(model, search.best[None]).band(level)  # fails early
    point = search.run(seed)

    answers = answers_at(model, point[None])
    inputs, prediction = points.as_dict(model.inputs, point), answers.values.item(0, response)
    low, high = (end.item(0, response) for end in answers.band(level))
    doubts = doubts_at(answers, point)
    if is_number and abs(prediction - goal) > HIT * search.unit:
        nearest = figure(prediction, abs(prediction - goal))
        doubts.append(f"{describe(model, response)} gets no nearer to {goal:g} than {nearest}")
    room = np.minimum(point - space.low, space.high - point)
    at_limits = [i for i in space.free if room[i] <= 2 * STEP * (space.high[i] - space.low[i])]
    return Optimum(
        inputs, prediction, (low, high), doubts, [model.inputs[i].name for i in at_limits]
    )
