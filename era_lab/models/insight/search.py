"""Finds the allowed settings at which some cost of the responses is least.

Many random points are screened at once. From the best of them, `minimize` moves the numbers within
their bounds. Linear conditions are kept by projection. Limits on responses and on extrapolation
enter as an augmented Lagrangian (Nocedal and Wright, chapter 17). Whole numbers are first relaxed,
and then changed a step at a time, like the categories.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.errors import InputError
from era_lab.models import points
from era_lab.models.insight.answers import answers_at, figure, responses
from era_lab.models.insight.curves import typical_point
from era_lab.models.insight.space import Space
from era_lab.models.predictor import Predictor

Cost: TypeAlias = Callable[[Matrix], Vector]  # of each row of responses; a change of 1 is large

# These keep a search to a second or two.
SCREENED = 4000  # random points
STARTS = 6  # of the best of them, and as many again that are each the best of a cluster
CALLS = 30  # in one round of a descent
ROUNDS = 4  # of the multipliers, in a last descent
SWEEPS = 20  # through the categories and whole numbers

PENALTY = 100.0  # on the square of a limit's excess
MARGIN = 1e-3  # within each limit, so that a descent ends on its allowed side
FAMILIARITY = 1e-5  # its weight: of settings that are equally good, the search prefers the familiar
LEEWAY = 1.25  # times the least extrapolation, if the user's limits leave no familiar point
UNITS_IN_A_RANGE = 4  # so that a response's unit is about its deviation
STEP = 1e-6  # of an input's range, for differences


class Assessed(NamedTuple):
    """Some points, with what the model says of them."""

    points: Matrix
    values: Matrix
    extrapolation: Vector
    excess: Matrix  # beyond the limit on extrapolation, then each demand; allowed if <= 0
    violation: Vector  # of all conditions together; 0 if the point is allowed

    def take(self, rows: np.ndarray | list[int]) -> "Assessed":
        return Assessed(*(part[rows] for part in self))

    @classmethod
    def joined(cls, *parts: "Assessed") -> "Assessed":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class SettingsSearch:
    """`known` holds the screened points, and the end of every descent so far."""

    def __init__(self, model: Predictor, space: Space, seed: int) -> None:
        self.model, self.space = model, space
        candidates = self._candidates(np.random.default_rng(seed))
        answers = answers_at(model, candidates)
        values, extrapolation = answers.values, answers.extrapolation
        if not (np.isfinite(values).all() and np.isfinite(extrapolation).all()):
            raise InputError("The prediction overflows: a bound or a fixed value is far too large.")
        is_inside = ~space.polytope.misses(candidates).any(axis=1)
        least = extrapolation[is_inside].min() if is_inside.any() else 1.0
        self.limit = math.inf if space.extrapolates else max(1.0, LEEWAY * least)
        spreads = np.ptp(values[extrapolation <= max(self.limit, extrapolation.min())], axis=0)
        self.units = np.where(
            spreads > 0, spreads / UNITS_IN_A_RANGE, np.ptp(values, axis=0) + 1e-300
        )
        self._demands, self._limits = self._scaled_demands()
        self.known = self._judged(candidates, values, extrapolation)
        region = model.known_summaries().region
        clusters = region.log_densities(answers.features).argmax(axis=0)
        # Each cluster of rows, with each choice of categories, may have a summit of its own.
        self._hills = np.column_stack([clusters, candidates[:, list(space.options)]])

    def best(self, cost: Cost) -> Assessed:
        """Search from several starts, and return one point."""
        order = self._ranked(self.known.take(np.arange(SCREENED)), cost)
        leaders = np.sort(np.unique(self._hills[order], axis=0, return_index=True)[1])[:STARTS]
        for start in self.known.points[order[np.union1d(leaders, np.arange(STARTS))]]:
            self._keep(self._descended(start, cost, rounds=1))
        found = self.refined(cost)
        if found.violation[0] > 0:
            raise self._impossible(found)
        return found

    def refined(self, cost: Cost) -> Assessed:
        """Search on from the best point known, and return one point."""
        found = self._first(self.known, cost)
        for _ in range(SWEEPS):
            found = self._descended(found.points[0], cost, ROUNDS)
            self._keep(found)
            changed = self._stepped(found, cost)
            if np.array_equal(changed.points, found.points):
                break
            self._keep(found := changed)
        return found

    # Judging.

    def measured(self, trials: Matrix) -> Assessed:
        answers = answers_at(self.model, trials)
        return self._judged(trials, answers.values, answers.extrapolation)

    def _judged(self, trials: Matrix, values: Matrix, extrapolation: Vector) -> Assessed:
        demands = np.hstack([trials, values]) @ self._demands.T - self._limits
        excess = np.column_stack([np.sqrt(extrapolation / self.limit) - 1.0, demands])
        whole = trials[:, self.space.whole]
        faults = (np.maximum(excess, 0), self.space.polytope.misses(trials), whole != whole.round())
        return Assessed(trials, values, extrapolation, excess, np.hstack(faults).sum(axis=1))

    def _scaled_demands(self) -> tuple[Matrix, Vector]:
        """Scale each to the responses' units. An equality allows a narrow band."""
        rows, limits = [], []
        scales = np.r_[(self.space.high - self.space.low) / UNITS_IN_A_RANGE, self.units]
        for demand in self.space.demands:
            size = np.linalg.norm(demand.weights * scales)
            row, limit = demand.weights / size, demand.limit / size
            if demand.is_equality:
                rows += [row, -row]
                limits += [limit + 2 * MARGIN, -limit + 2 * MARGIN]
            else:
                rows.append(row)
                limits.append(limit)
        return np.reshape(rows, (len(rows), len(scales))), np.array(limits)

    def _costs(self, settings: Assessed, cost: Cost) -> Vector:
        return np.asarray(cost(settings.values) + FAMILIARITY * np.log1p(settings.extrapolation))

    def _ranked(self, settings: Assessed, cost: Cost) -> np.ndarray:
        """Allowed points come first, by their cost; and then the others, the nearest first."""
        return np.lexsort((self._costs(settings, cost), settings.violation))

    def _first(self, settings: Assessed, cost: Cost) -> Assessed:
        return settings.take(self._ranked(settings, cost)[:1])

    def _keep(self, found: Assessed) -> None:
        self.known = Assessed.joined(self.known, found)

    def _impossible(self, nearest: Assessed) -> InputError:
        space, names = self.space, responses(self.model)
        row = np.r_[nearest.points[0], nearest.values[0]]
        involved = {k for one in space.demands for k in np.flatnonzero(one.weights[-len(names) :])}
        figures = [f"{names[k]} = {figure(row[k - len(names)], self.units[k])}" for k in involved]
        words = f" The nearest that was found has {', '.join(figures)}." if figures else ""
        if space.whole:
            whole = ", ".join(space.inputs[place].name for place in space.whole)
            words += f" These take whole numbers, unless named in 'continuous': {whole:.200}."
        return space.impossible([*space.demands, *space.polytope.binding(nearest.points[0])], words)

    # Moving.

    def _candidates(self, generator: np.random.Generator) -> Matrix:
        """Half lie as the training rows did, and half evenly over the space."""
        inputs, space = self.model.inputs, self.space
        found = points.random_points(inputs, SCREENED, generator)
        like_rows = points.as_features(inputs, found[::2])
        self.model.known_summaries().region.scatter_into(like_rows, generator)
        for place in space.free:
            found[:, place] = generator.uniform(space.low[place], space.high[place], SCREENED)
        found[::2] = points.nearest_points(inputs, like_rows)
        found[0] = typical_point(self.model)
        return space.admit(found, generator)

    def _descended(self, start: Vector, cost: Cost, rounds: int) -> Assessed:
        """Move all the numbers. Then round the whole ones, and move the others again."""
        space = self.space
        found = self._minimised(start, space.free, cost, rounds)
        if space.whole:
            continuous = [place for place in space.free if place not in space.whole]
            ends = (space.rounded(found.points)[0], start)
            found = Assessed.joined(*(self._minimised(e, continuous, cost, rounds) for e in ends))
        return self._first(found, cost)

    def _minimised(self, start: Vector, places: list[int], cost: Cost, rounds: int) -> Assessed:
        """Move these inputs as if all were continuous, and return the best point that is met."""
        from era_lab.optimize.scalar import minimize  # it brings in the compiler

        if not places:
            return self.measured(start[None])
        low, high = self.space.low[places], self.space.high[places]
        met = [self.measured(start[None])]
        multipliers = np.zeros(met[0].excess.shape[1])

        def lagrangian(shares: Vector) -> tuple[float, Vector]:
            # One pass through the networks takes all the differences, and costs little more.
            ahead = (shares + STEP * np.eye(len(places))).clip(0, 1)
            behind = (shares - STEP * np.eye(len(places))).clip(0, 1)
            every = np.vstack([shares, ahead, behind])
            trials = np.tile(start, (len(every), 1))
            trials[:, places] = ((1 - every) * low + every * high).clip(low, high)
            inside = self.space.polytope.nearest(trials, places)
            settings = self.measured(inside)
            met.append(settings.take([0]))

            pulls = np.maximum(multipliers + 2 * PENALTY * (settings.excess + MARGIN), 0.0)
            totals = self._costs(settings, cost) + (pulls**2).sum(axis=1) / (4 * PENALTY)
            totals += (((trials - inside)[:, places] / (high - low)) ** 2).sum(axis=1)
            totals += PENALTY * self.space.polytope.misses(inside).sum(axis=1)
            rises = np.subtract(*np.split(totals[1:], 2))
            return float(totals[0]), rises / (ahead - behind).diagonal()

        shares = (start[places] - low) / (high - low)
        for _ in range(rounds):
            limits = [(0, 1)] * len(places)
            shares = minimize(lagrangian, shares, jac=True, bounds=limits, max_evaluations=CALLS).x
            lagrangian(shares)
            multipliers = np.maximum(multipliers + 2 * PENALTY * (met[-1].excess[0] + MARGIN), 0.0)
            if not multipliers.any() and len(met) < CALLS:  # it has converged, and no limit binds
                break
        found = Assessed.joined(*met)
        unrounded = np.maximum(found.excess, 0).sum(axis=1)
        unrounded += self.space.polytope.misses(found.points).sum(axis=1)
        return found.take(self._ranked(found._replace(violation=unrounded), cost)[:1])

    def _stepped(self, found: Assessed, cost: Cost) -> Assessed:
        """Return the best of a point and those that differ in a category or a whole number."""
        trials = list(self._neighbours(found.points[0]))
        if not trials:
            return found
        return self._first(Assessed.joined(found, self.measured(np.vstack(trials))), cost)

    def _neighbours(self, point: Vector) -> Iterator[Matrix]:
        space = self.space
        steps = {i: (point[i] + [-1, 1]).clip(space.low[i], space.high[i]) for i in space.whole}
        for place, values in (space.options | steps).items():
            trials = np.tile(point, (len(values), 1))
            trials[:, place] = values
            others = [other for other in space.free if other != place]
            yield space.rounded(space.polytope.nearest(trials, others))
