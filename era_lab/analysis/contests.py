"""A contest is the results that share a task and a goal. What decides it depends on the goal.

Where some run reaches a goal, methods are judged by the cost of a success. Otherwise they are
judged by how low they get within their budget.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from era_lab.analysis.curves import Cost
from era_lab.analysis.result import Result
from era_lab.core.running.curve import GRIDS, grid_numbers
from era_lab.core.running.stops import Stop
from era_lab.scenarios.races import problem_of

OUT_OF_BUDGET = (Stop.EPOCHS, Stop.EFES, Stop.EVALUATIONS, Stop.TIME)
BUDGET_OF: dict[Cost, str] = {"efes": "max_efes", "seconds": "max_seconds"}


def contests(results: Iterable[Result]) -> list[list[Result]]:
    """Group the results that have runs by their task and goal: the methods that can be compared."""
    groups = defaultdict(list)
    for result in results:
        if result.runs:
            groups[problem_of(result.experiment)].append(result)
    return list(groups.values())


def is_decided_by_error(contest: Sequence[Result]) -> bool:
    """Tell whether it has no goal, or one that no run reached."""
    return not any(r.experiment.settings.goal is not None and r.success > 0 for r in contest)


def success_tells(contest: Sequence[Result]) -> bool:
    """Without a goal, success is coming to rest. That is not what a fixed budget asks about."""
    settings = [result.experiment.settings for result in contest]
    is_asked = any(own.goal is not None or not own.budgets for own in settings)
    return is_asked and any(result.success > 0 for result in contest)


def has_test_error(contest: Sequence[Result]) -> bool:
    return any("test_error" in result.measures for result in contest)


def common_cost(contest: Sequence[Result], by: Cost) -> float:
    """Return the greatest cost that all methods were allowed, or infinity for their final errors.

    A method that its budget cut short was allowed its median cost. One that came to rest would
    have got no further with more.
    """
    budgets = {getattr(result.experiment.settings, BUDGET_OF[by]) for result in contest}
    allowed = [
        float(np.median(getattr(result, by)))
        for result in contest
        if np.isin(result.column("stop"), OUT_OF_BUDGET).mean() > 0.5
    ]
    if not allowed or (len(budgets) == 1 and None not in budgets):
        return math.inf
    if by == "seconds":
        return min(allowed)
    # Curves are exact on their grid.
    grid = GRIDS[grid_numbers(max(int(result.indices[-1]) for result in contest))]
    return float(grid[grid <= min(allowed)].max(initial=grid[0]))


def seconds_per_efe(result: Result) -> float:
    efes = result.efes.sum()
    return float(result.seconds.sum() / efes) if efes else math.nan


def clock_of(results: Iterable[Result]) -> str:
    """Say what kind of time the results have: "CPU", "wall", or "CPU or wall"."""
    kinds = {"wall" if result.experiment.is_wall_timed else "CPU" for result in results}
    return " or ".join(sorted(kinds)) or "CPU"


def handicapped(contest: Sequence[Result]) -> list[Result]:
    """Return the plain-Python methods, if they are timed against compiled ones."""
    plain = [result for result in contest if result.experiment.is_plain_python]
    return plain if len(plain) < len(contest) else []
