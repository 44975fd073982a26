"""The best of a grid: its settings race on some starts, and the winner is measured on others."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

import pydantic

from era_lab.core.arrays import Indices
from era_lab.core.batch import Batch
from era_lab.core.options import Options, option
from era_lab.errors import InputError
from era_lab.scenarios.expectations import COSTS
from era_lab.scenarios.experiment import MAX_RUNS, Experiment

START_OPTIONS = ("init", "spread")  # these set where a task's runs begin, not what they solve


class RaceRules(Options):
    """Races the grid's settings on starts of their own, and keeps the winner for each task."""

    by: Literal["ert", "seconds_per_success", "error", "median_test_error", "test_error"] = option(
        "ert", "The lowest of this figure wins. Each means what it does in an expectation."
    )
    runs: int = option(64, "The most starts that a setting gets.", at_least=2, at_most=MAX_RUNS)


class Standing(pydantic.BaseModel):
    setting: str
    runs: int  # before it left the race
    value: float | None  # of the figure that decides; None if it had no success


class Tuning(pydantic.BaseModel):
    """How a winner was chosen, and what that cost."""

    by: str
    seed: int
    runs: int
    efes: float
    seconds: float
    standings: list[Standing] = pydantic.Field(min_length=1)  # the winner first
    edges: list[str] = []  # the winner's values that are the least or the greatest of the grid's

    @property
    def winner(self) -> str:
        return self.standings[0].setting


@dataclass(frozen=True, eq=False)
class GridRace(Experiment):
    """Holds the winner's place in a scenario. Until then it is described as its first candidate."""

    candidates: Sequence[Experiment] = field(kw_only=True)
    best: RaceRules = field(kw_only=True)

    def batch(self, indices: Indices) -> Batch:
        raise InputError("The best of a grid cannot run before its runner has tuned the scenario.")


@dataclass(frozen=True, eq=False)
class Winner(Experiment):
    tuning: Tuning = field(kw_only=True)


def tuning_of(experiment: Experiment) -> Tuning | None:
    """A winner has one, whether it is live or comes from a store."""
    return getattr(experiment, "tuning", None)


def fields_of(experiment: Experiment) -> dict[str, Any]:
    return {entry.name: getattr(experiment, entry.name) for entry in fields(Experiment)}


def problem_of(experiment: Experiment) -> Hashable:
    """Experiments that share this solve the same problem, so their costs can be compared."""
    if (options := experiment.resolved()["task"]) is None:  # the task was given as an object
        return experiment.task.checksum(), experiment.settings.goal
    posed = {key: value for key, value in options.items() if key not in START_OPTIONS}
    return repr(sorted(posed.items())), experiment.settings.goal


def races(grid: Sequence[Experiment], best: RaceRules, name: str) -> list[Experiment]:
    """Give each problem a race of its own, as also each seed and each number of runs.

    The winners differ from task to task, so a ranking knows them by their title, or this name.
    """
    groups = defaultdict(list)
    for experiment in grid:
        settings = experiment.settings
        if settings.goal is None and best.by in COSTS:
            raise InputError(
                "Without a goal, costs cannot be compared. "
                "Give one, or by = 'error' or 'median_test_error'."
            )
        groups[problem_of(experiment), settings.seed, settings.runs].append(
            replace(experiment, title=experiment.title or name)
        )
    return [
        GridRace(**fields_of(group[0]), candidates=group, best=best) for group in groups.values()
    ]
