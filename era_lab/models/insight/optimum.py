"""The best settings as users get them: with intervals, doubts and alternatives."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.errors import InputError
from era_lab.models import points
from era_lab.models.insight.answers import answers_at, describe, doubts_at, figure, responses
from era_lab.models.insight.curves import typical_point
from era_lab.models.insight.goals import Goal, TradeOff, cost_of, read_goals
from era_lab.models.insight.search import STEP, Assessed, SettingsSearch
from era_lab.models.insight.space import Space
from era_lab.models.predictor import Predictor

HIT = 1e-3  # of a response's unit: a nearer value is on the mark
BEYOND = 0.05  # of a target's range: an interval further outside it is worth a doubt
# Below these held-out figures, the model explains too little for its optimum to mean much.
WEAK = {"r2": 0.25, "auc": 0.6}
ALTERNATIVES = 3  # few enough to confirm each with a trial
DISTINCT = 0.25  # of an input's range, by which an alternative differs from each better one
ONE_DEVIATION = 0.683  # the level of an interval that spans a standard error each way


@dataclass(frozen=True)
class Optimum:
    """The best settings that a model's `optimise` found.

    Attributes:
        inputs: The value of each input.
        prediction: The model's prediction there. With several goals, it is for the first.
        interval: Where a new observation should lie. For a class, it is the networks' spread.
        doubts: Reasons to distrust the answer.
        at_limits: The inputs that ended on a bound, which a wider range might improve.
        predictions: The prediction of every target, or the probability of every class.
        intervals: The interval of each.
        whole: The inputs that were kept to whole numbers.
        alternatives: For one goal, a few distinct settings that are as good within the model's
            error. Each is an `Optimum`.
        front: For several goals, settings of which none beats another on every goal. Each is an
            `Optimum`, and the best on the first goal comes first.
    """

    inputs: dict[str, float | str]
    prediction: float
    interval: tuple[float, float]
    doubts: list[str]
    at_limits: list[str]
    predictions: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    whole: list[str] = field(default_factory=list, repr=False)
    alternatives: list["Optimum"] = field(default_factory=list, repr=False)
    front: list["Optimum"] = field(default_factory=list, repr=False)


def find_optimum(
    model: Predictor, goal: Any, space: Space, target: Any, level: float, seed: int
) -> Optimum:
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed must be a whole number, 0 or more, not {seed!r:.60}.")
    goals = read_goals(model, goal, target)
    answers_at(model, typical_point(model)[None]).band(level)  # fails early
    search = SettingsSearch(model, space, seed)

    def described(some: Assessed) -> list[Optimum]:
        return [_described(search, goals, point, level) for point in some.points]

    if len(goals) == 1:
        found = search.best(cost_of(goals[0], search))
        alternatives, front = described(_near_best(search, goals[0], found)), []
    else:
        trade_off = TradeOff(goals, search)
        found = trade_off.compromise()
        alternatives, front = [], described(trade_off.front(found))
    [best] = described(found)
    doubts = [*best.doubts, *_misses(search, goals, found), *_weaknesses(model, goals)]
    return replace(best, doubts=doubts, alternatives=alternatives, front=front)


def _described(search: SettingsSearch, goals: list[Goal], point: Vector, level: float) -> Optimum:
    model, space = search.model, search.space
    answers, names = answers_at(model, point[None]), responses(model)
    predictions = dict(zip(names, answers.values[0].tolist(), strict=True))
    lows, highs = (end[0].tolist() for end in answers.band(level))
    intervals = dict(zip(names, zip(lows, highs, strict=True), strict=True))
    doubts = doubts_at(answers, point)
    if not doubts and answers.extrapolation[0] > 1:
        doubts.append("no training row is near these settings")
    for target in (model.amounts[goal.response] for goal in goals if model.amounts):
        low, high = intervals[target.name]
        if max(low - target.high, target.low - high) > BEYOND * (target.high - target.low):
            seen = f"{target.low:.6g} to {target.high:.6g}"
            doubts.append(f"{target.name} is predicted well beyond what was seen, {seen}")
    room = np.minimum(point - space.low, space.high - point)
    at_limits = [i for i in space.free if room[i] <= 2 * STEP * (space.high[i] - space.low[i])]
    first = names[goals[0].response]
    return Optimum(
        inputs=points.as_dict(model.inputs, point),
        prediction=predictions[first],
        interval=intervals[first],
        doubts=doubts,
        at_limits=[model.inputs[place].name for place in at_limits],
        predictions=predictions,
        intervals=intervals,
        whole=[model.inputs[place].name for place in space.whole],
    )


def _near_best(search: SettingsSearch, goal: Goal, best: Assessed) -> Assessed:
    """Return the best few allowed points that are distinct, and within a standard error of it."""
    space, unit = search.space, search.units[goal.response]
    low, high = answers_at(search.model, best.points).band(ONE_DEVIATION)
    error = (high - low)[0, goal.response] / 2
    known = search.known
    losses = goal.shortfall(known.values, unit) - goal.shortfall(best.values, unit)
    rows = np.flatnonzero((known.violation == 0) & (losses <= error))
    rows = rows[np.argsort(losses[rows], kind="stable")]
    apart = DISTINCT * (space.high - space.low)
    apart[list(space.options)] = 0.0
    chosen, latest = [], best.points[0]
    for _ in range(ALTERNATIVES):
        rows = rows[(abs(known.points[rows] - latest) > apart).any(axis=1)]
        if not len(rows):
            break
        chosen.append(rows[0])
        latest = known.points[rows[0]]
    return known.take(chosen)


def _misses(search: SettingsSearch, goals: list[Goal], found: Assessed) -> Iterator[str]:
    """A compromise is bound to miss, so only a lone goal's miss is news."""
    (response, aim), *others = goals
    if not others and not isinstance(aim, str):
        value = found.values.item(0, response)
        if abs(value - aim) > HIT * search.units[response]:
            name, nearest = describe(search.model, response), figure(value, abs(value - aim))
            yield f"{name} gets no nearer to {aim:g} than {nearest}"


def _weaknesses(model: Predictor, goals: list[Goal]) -> Iterator[str]:
    if not model.training:
        return
    name, title = ("auc", "AUC") if model.classes else ("r2", "R²")
    places = [0] if model.classes else [goal.response for goal in goals]
    for score in (model.report.scores[place] for place in places):
        found = (score.held_out or {}).get(name)
        if found is not None and found < WEAK[name]:
            yield (
                f"the model of {score.target} is too weak to tell settings apart: "
                f"on unseen rows its {title} is {found:.2f}"
            )
