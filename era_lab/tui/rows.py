"""One experiment's row in the live table, with its latest figures ready to draw."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from era_lab.analysis.figures import FIGURES
from era_lab.analysis.result import Result
from era_lab.analysis.table import verdict
from era_lab.analysis.verdicts import Status, Verdict, worst
from era_lab.core.arrays import Vector
from era_lab.errors import EraLabError
from era_lab.execution.job import Job, State
from era_lab.host.registry import registry
from era_lab.host.specs import configure
from era_lab.scenarios.experiment import Experiment
from era_lab.scenarios.races import GridRace, problem_of, tuning_of
from era_lab.scenarios.scenario import Scenario
from era_lab.store import StoredExperiment

MAX_COSTS = 1000
MAX_CURVE = 2000
ENDED = (State.DONE, State.CANCELLED, State.FAILED)


class RowFigures(NamedTuple):
    runs: int = 0
    success: float = math.nan
    interval: tuple[float, float] = (0.0, 1.0)
    minima: dict[str, float] = {}  # noqa: RUF012
    median: float = math.nan
    ert: float = math.nan
    ert_interval: tuple[float, float] = (math.nan, math.nan)
    seconds: float = math.nan  # for each success
    costs: Vector = np.empty(0)  # of the successes, ascending: all, or evenly spaced quantiles
    verdicts: Sequence[Verdict] = ()
    check: str = ""
    problem: str | None = None
    success_means: str = ""

    @classmethod
    def of(cls, result: Result) -> "RowFigures":
        costs = np.sort(result.efes[result.succeeded])
        if len(costs) > MAX_COSTS:
            costs = costs[np.linspace(0, len(costs) - 1, MAX_COSTS).astype(int)]
        if not result.runs:
            return cls(problem=result.problem)
        return cls(
            result.runs,
            result.success,
            result.success_interval,
            result.minima,
            result.cost.median,
            result.ert,
            result.ert_interval,
            FIGURES["seconds_per_success"].value(result),
            costs,
            result.verdicts,
            verdict(result) if result.is_complete else "",
            result.problem,
            result.success_means,
        )

    @property
    def status(self) -> Status:
        return "fail" if self.problem else worst(verdict.status for verdict in self.verdicts)


class Races:
    """The tuning that a scenario's rows wait for."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self._round: Sequence[Job] = ()

    def follow(self, jobs: Sequence[Job]) -> None:
        self._round = jobs
        if self.is_cancelled:
            self.cancel()
        for job in jobs:
            job.ended.wait()

    def cancel(self) -> None:
        self.is_cancelled = True
        for job in reversed(self._round):
            job.cancel()


@dataclass(eq=False)
class ExperimentRow:
    """A live job, a stored result or, with neither, an experiment that could not be built."""

    scenario: Scenario
    label: str
    experiment: Experiment | None = None
    job: Job | None = None
    read: Callable[[], Result] | None = None
    number: int = 0
    state: State = State.QUEUED
    figures: RowFigures = field(default_factory=RowFigures)
    curve: list[tuple[float, float]] = field(default_factory=list)  # of a run in training
    races: Races | None = None  # until its job is submitted
    is_marked: bool = False

    @property
    def runs(self) -> int:
        return 0 if self.experiment is None else self.experiment.settings.runs

    @cached_property
    def contest(self) -> Hashable:
        """Its task and goal, which rows must share to be compared."""
        return self.experiment and problem_of(self.experiment)

    @property
    def has_ended(self) -> bool:
        return self.state in ENDED

    def runnable(self) -> Experiment:
        """A stored experiment calls its plugins only now, when the user asks for a replay."""
        assert self.experiment is not None
        if isinstance(self.experiment, StoredExperiment):
            return self.experiment.rebuild()
        return self.experiment

    def update(self) -> bool:
        """Read the job again, and tell whether anything has changed."""
        if self.job is None or self.has_ended:
            return False
        state, before = self.job.state, (self.state, self.figures.runs, self.curve[-1:])
        if state in ENDED or (state is State.RUNNING and self.job.finished_runs != before[1]):
            self.figures = RowFigures.of(Result.of_job(self.job))
        if self.figures.runs:
            self.curve = []
        elif training := self.job.training:
            kept = self.curve[::2] if len(self.curve) >= MAX_CURVE else self.curve
            self.curve = [*kept, training[0]]
        self.state = state
        return before != (state, self.figures.runs, self.curve[-1:])


def _components(experiment: Experiment) -> str:
    """Leave out a step that is the optimiser's own."""
    if isinstance(experiment, GridRace):
        return f"{experiment.labels['task'].partition(':')[0]} best of {len(experiment.candidates)}"
    names = dict(experiment.labels)
    with suppress(EraLabError):  # a stored experiment's plugin may be gone
        optimiser = registry().get("optimiser", names["optimiser"].partition(":")[0])
        if optimiser.default_step and names["step"] == str(
            configure("step", optimiser.default_step)
        ):
            del names["step"]
    return " ".join(filter(None, [*names.values(), "(tuned)" * bool(tuning_of(experiment))]))


def labels(experiments: Sequence[Experiment]) -> list[str]:
    """Name each by its own title, or else by its components and the settings that set it apart."""
    titles = Counter(experiment.title for experiment in experiments)
    parts = [_components(experiment) for experiment in experiments]
    values: dict[tuple[str, str], set[object]] = {}
    for part, experiment in zip(parts, experiments, strict=True):
        for key, value in experiment.settings:
            values.setdefault((part, key), set()).add(value)
    return [
        experiment.title
        if experiment.title and titles[experiment.title] == 1
        else " ".join(
            [part, *(f"{k}={v}" for k, v in experiment.settings if len(values[part, k]) > 1)]
        )
        for part, experiment in zip(parts, experiments, strict=True)
    ]
