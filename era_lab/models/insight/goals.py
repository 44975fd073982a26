"""What is wanted of the responses, as costs for the search: one goal, or several at once."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.errors import InputError
from era_lab.models.insight.answers import choose
from era_lab.models.insight.search import Assessed, Cost, SettingsSearch
from era_lab.models.predictor import Predictor

Aim: TypeAlias = Literal["max", "min"] | float

MOST_GOALS = 8  # each takes a search of its own
FRONT_SEARCHES = 15  # at most, beside those for each goal alone
NEAR_THE_MARK = 0.02  # of a response's unit: nearer than this, a miss costs its square
LEAST_SPAN = 0.1  # of that unit, between the best and the worst, where the goals hardly conflict
LEAST_DESIRABLE = 0.02  # below this, the logarithm of a desirability goes on as a line
TIE_BREAK = 0.01  # of the sum, in Chebyshev's cost: without it a point may be weakly dominated
SMOOTHING = 30.0  # of that cost's maximum, so that a gradient can follow it
SAME = 0.01  # of the front's extent: points that differ by less in every goal are one


class Goal(NamedTuple):
    response: int
    aim: Aim

    def shortfall(self, values: Matrix, unit: float) -> Vector:
        """Lower is better, in the response's own units."""
        own = values[:, self.response]
        if isinstance(self.aim, str):
            return own if self.aim == "min" else -own
        near = NEAR_THE_MARK * unit
        return np.asarray(np.hypot(own - self.aim, near) - near)


def read_goals(model: Predictor, goal: Any, target: Any) -> list[Goal]:
    if not isinstance(goal, Mapping):
        return [Goal(aim=_aim(goal), response=choose(model, target))]
    if target is not None:
        raise InputError("Several goals name their own targets, so leave out the option 'target'.")
    if not 1 <= len(goal) <= MOST_GOALS:
        raise InputError(f"Give from 1 to {MOST_GOALS} goals.")
    return [Goal(choose(model, name), _aim(aim)) for name, aim in goal.items()]


def _aim(given: Any) -> Aim:
    if isinstance(given, Real) and not isinstance(given, bool) and math.isfinite(given):
        return float(given)
    if isinstance(given, str) and given in ("max", "min"):
        return "max" if given == "max" else "min"
    raise InputError(f"The goal must be 'max', 'min' or a number to hit, not {given!r:.60}.")


def cost_of(goal: Goal, search: SettingsSearch) -> Cost:
    unit = search.units[goal.response]
    return lambda values: goal.shortfall(values, unit) / unit


class TradeOff:
    """Several goals. Making one finds the best for each alone, which sets their scales."""

    def __init__(self, goals: list[Goal], search: SettingsSearch) -> None:
        self.goals, self.search = goals, search
        self._units = search.units[[goal.response for goal in goals]]
        self._extremes = Assessed.joined(*(search.best(cost_of(goal, search)) for goal in goals))
        shortfalls = self._shortfalls(self._extremes.values)
        self._best = shortfalls.min(axis=0)
        self._spans = np.maximum(shortfalls.max(axis=0) - self._best, LEAST_SPAN * self._units)

    def compromise(self) -> Assessed:
        """The highest geometric mean of the desirabilities (Derringer and Suich 1980)."""

        def cost(values: Matrix) -> Vector:
            desirable = np.column_stack(list(self._desirabilities(values)))
            floored = np.maximum(desirable, LEAST_DESIRABLE)
            return np.asarray(-(np.log(floored) + (desirable - floored) / floored).mean(axis=1))

        return self.search.best(cost)

    def front(self, compromise: Assessed) -> Assessed:
        """Return settings of which none beats another on every goal, by the first goal's order."""
        spread = [self.search.refined(self._chebyshev(w)) for w in _lattice(len(self.goals))]
        found = Assessed.joined(compromise, *spread, self._extremes)
        regrets = self._regrets(found.values)
        kept: list[int] = []
        for row, own in enumerate(regrets):
            is_beaten = (regrets <= own + SAME**2).all(axis=1) & (regrets < own - SAME).any(axis=1)
            is_new = all(abs(regrets[other] - own).max() > SAME for other in kept)
            if is_new and not is_beaten.any() and found.violation[row] == 0:
                kept.append(row)
        return found.take(sorted(kept, key=lambda row: regrets[row, 0]))

    def _shortfalls(self, values: Matrix) -> Matrix:
        pairs = zip(self.goals, self._units, strict=True)
        return np.column_stack([goal.shortfall(values, unit) for goal, unit in pairs])

    def _regrets(self, values: Matrix) -> Matrix:
        """0 where a goal is at its best, and 1 at its worst among the other goals' bests."""
        return np.asarray((self._shortfalls(values) - self._best) / self._spans)

    def _desirabilities(self, values: Matrix) -> Iterator[Vector]:
        """Each runs from 0 to 1: between the response's stated bounds, or else along the front."""
        shortfalls = self._shortfalls(values)
        for k, (response, aim) in enumerate(self.goals):
            low, high = self.search.space.response_bounds.get(response, (None, None))
            best, worst = self._best[k], self._best[k] + self._spans[k]
            if aim == "min":
                best, worst = _stated(low, best), _stated(high, worst)
            elif aim == "max":
                best, worst = -_stated(high, -best), -_stated(low, -worst)
            else:
                below, above = aim - _stated(low, aim - worst), _stated(high, aim + worst) - aim
                best, worst = 0.0, np.where(values[:, response] < aim, below, above)
            span = np.maximum(worst - best, NEAR_THE_MARK * self._units[k])
            yield (worst - shortfalls[:, k]) / span

    def _chebyshev(self, weights: Vector) -> Cost:
        """Unlike a weighted sum, the largest weighted regret can reach every part of a front."""

        def cost(values: Matrix) -> Vector:
            regrets = weights / weights.max() * self._regrets(values)
            largest = np.logaddexp.reduce(SMOOTHING * regrets, axis=1) / SMOOTHING
            return np.asarray(largest + TIE_BREAK * self._regrets(values).sum(axis=1))

        return cost


def _stated(bound: float | None, otherwise: float) -> float:
    return otherwise if bound is None else bound


def _lattice(goals: int) -> list[Vector]:
    """Return evenly spread weights that each count at least two goals."""
    parts = 2
    while math.comb(parts + goals, goals - 1) - goals <= FRONT_SEARCHES:
        parts += 1
    counts = (own for own in product(range(parts), repeat=goals) if sum(own) == parts)
    return [np.array(own) / parts for own in counts][:FRONT_SEARCHES]
