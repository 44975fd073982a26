"""Which method wins on a task and how surely, and how methods rank across tasks."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from era_lab.analysis.comparison import ALPHA, COMPARED, TOLERANCE, method_difference
from era_lab.analysis.contests import (
    common_cost,
    handicapped,
    has_test_error,
    is_decided_by_error,
)
from era_lab.analysis.curves import Cost
from era_lab.analysis.figures import FIGURES, Figure, error_at
from era_lab.analysis.names import method_name
from era_lab.analysis.result import Result
from era_lab.analysis.statistics import Interval
from era_lab.core.arrays import Matrix, Vector
from era_lab.scenarios.expectations import COSTS
from era_lab.scenarios.races import problem_of

# The criteria that go by EFEs and by time, for contests with successes and for those without.
COST_CRITERIA: dict[Cost, str] = {"efes": "ert", "seconds": "seconds_per_success"}
ERROR_CRITERIA: dict[Cost, str] = {"efes": "error_by_efes", "seconds": "error_by_seconds"}


def criteria(contest: Sequence[Result]) -> dict[str, Figure]:
    """Return the figures that decide a contest, the main one first. The lowest of each wins."""
    if not is_decided_by_error(contest):
        return {name: COMPARED[name] for name in COSTS}
    found = {"error": FIGURES["error"]}
    if has_test_error(contest):
        found["median_test_error"] = COMPARED["median_test_error"]
    if all(result.has_curves for result in contest):
        for by, name in ERROR_CRITERIA.items():
            cost = common_cost(contest, by)
            found[name] = found["error"] if cost == math.inf else error_at(cost, by)
    return found


class Lead(NamedTuple):
    winner: Result
    runner_up: Result
    p: float  # against the rival that is hardest to tell from the winner
    level: list[Result]  # the rivals that these runs cannot tell from it, or that nearly match it


def lead(
    contest: Sequence[Result], figure: Figure, alpha: float = ALPHA, tolerance: float = TOLERANCE
) -> Lead | None:
    """Find the lowest of a figure, unless fewer than two results have it or none is finite."""
    values = {r: figure.value(r) for r in contest if r.is_complete and not r.problem}
    order = sorted((r for r in values if not math.isnan(values[r])), key=values.__getitem__)
    if len(order) < 2 or math.isinf(values[order[0]]):
        return None
    winner, *rivals = order
    tests = {}
    for rival in rivals:
        a, b = sorted((winner, rival), key=contest.index)  # as the table of all pairs has them
        tests[rival] = method_difference(a, b, figure, len(contest), alpha, tolerance)
    level = [rival for rival, test in tests.items() if test.verdict == "same"]
    return Lead(winner, rivals[0], max(test.p for test in tests.values()), level)


class Rank(NamedTuple):
    method: str
    ratios: Matrix  # a row for each task: its figure over the best, then that one's 95% interval
    places: Vector  # on each task, from 1; equals share their places
    wins: int

    @property
    def solved(self) -> int:
        return int(np.isfinite(self.ratios[:, 0]).sum())

    @property
    def mean_place(self) -> float:
        return float(self.places.mean())

    @property
    def ratio(self) -> float:
        """The geometric mean over the tasks that it solved."""
        return math.exp(self._logarithms()[:, 0].mean()) if self.solved else math.inf

    @property
    def interval(self) -> Interval:
        """Join the tasks' own intervals. This allows for other starts, but not for other tasks."""
        if not self.solved:
            return math.inf, math.inf
        logarithms = self._logarithms()
        down, up = np.linalg.norm(logarithms[:, 1:] - logarithms[:, :1], axis=0) / self.solved
        return self.ratio * math.exp(-down), self.ratio * math.exp(up)

    def _logarithms(self) -> Matrix:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.ratios[np.isfinite(self.ratios[:, 0])].clip(min=0)))


class League:
    """Keeps one figure of each result, so that its runs need not stay in memory."""

    def __init__(self, name: str) -> None:
        self.name, self.is_of_costs = name, name in COSTS
        self._entries: dict[str, dict[Hashable, tuple[float, ...]]] = defaultdict(dict)

    def add(self, result: Result, figure: Figure) -> None:
        experiment, value = result.experiment, figure.value(result)
        if not result.is_complete or math.isnan(value) or (self.is_of_costs and value == 0):
            return
        task = problem_of(experiment)
        if not self.is_of_costs:  # an error means nothing without its budget
            task = task, *experiment.settings.budgets.items()
        entry = value, *figure.interval(result, 0.95)
        self._entries[method_name(experiment)].setdefault(task, entry)

    def ranking(self) -> list[Rank]:
        """Costs rank by tasks solved and then by their ratio, and errors by their mean place."""
        methods, tasks = self._largest_table()
        if not methods:
            return []
        table = np.array([[self._entries[method][task] for task in tasks] for method in methods])
        values, best = table[:, :, 0], table[:, :, :1].min(axis=0)
        has_ratio = (best > 0) & (best < math.inf)
        with np.errstate(over="ignore"):
            ratios = np.divide(table, best, out=np.full_like(table, math.inf), where=has_ratio)
        ahead = (values[None] < values[:, None]).sum(axis=1)
        equals = (values[None] == values[:, None]).sum(axis=1)
        wins = ((ahead == 0) & np.isfinite(values)).sum(axis=1).tolist()
        ranks = map(Rank, methods, ratios, ahead + (equals + 1) / 2, wins)
        if self.is_of_costs:
            return sorted(ranks, key=lambda rank: (-rank.solved, rank.ratio))
        return sorted(ranks, key=lambda rank: (rank.mean_place, rank.ratio))

    def _largest_table(self) -> tuple[list[str], list[Hashable]]:
        """Return the most methods and tasks such that every method met every task."""
        tables = []
        for tasks in {frozenset(own): own for own in self._entries.values()}.values():
            methods = [m for m, own in self._entries.items() if tasks.keys() <= own.keys()]
            if len(methods) > 1 and len(tasks) > 1:
                tables.append((methods, list(tasks)))
        return max(tables, key=lambda table: len(table[0]) * len(table[1]), default=([], []))


class Leagues:
    """A league for each criterion."""

    def __init__(self) -> None:
        names = (*COSTS, "error", "median_test_error", *ERROR_CRITERIA.values())
        self.by_name = {name: League(name) for name in names}
        self.plain_python: set[str] = set()  # methods that were timed against compiled ones

    def add(self, contest: Sequence[Result]) -> None:
        figures = criteria(contest)
        if contest[0].experiment.settings.goal is not None:  # a task that none solved counts too
            figures |= {name: FIGURES[name] for name in COSTS}
        for name, figure in figures.items():
            for result in contest:
                self.by_name[name].add(result, figure)
        self.plain_python |= {method_name(result.experiment) for result in handicapped(contest)}

    def rankings(self) -> dict[str, list[Rank]]:
        """Return the ranking by each criterion that has one."""
        rankings = {name: league.ranking() for name, league in self.by_name.items()}
        return {
            name: ranking
            for name, ranking in rankings.items()
            if ranking and (name not in COSTS or ranking[0].solved)
        }
