"""One experiment's row in the live table, with its latest figures ready to draw."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple, get_args

import numpy as np

from era_lab.analysis.curves import Cost, Measure
from era_lab.analysis.figures import FIGURES
from era_lab.analysis.names import with_varied_settings
from era_lab.analysis.numbers import three_digits, with_percent_sign
from era_lab.analysis.result import Result
from era_lab.analysis.statistics import Interval
from era_lab.analysis.table import verdict
from era_lab.analysis.verdicts import Status, Verdict, worst
from era_lab.core.arrays import Vector
from era_lab.core.running.curve import POINT
from era_lab.errors import EraLabError
from era_lab.execution.job import Job, State
from era_lab.execution.live import LiveRun
from era_lab.host.registry import registry
from era_lab.host.specs import configure
from era_lab.report.convergence import Quartiles
from era_lab.scenarios.experiment import Experiment
from era_lab.scenarios.races import GridRace, problem_of, tuning_of
from era_lab.scenarios.scenario import Scenario
from era_lab.store import Store, StoredExperiment

RowCurves = Mapping[tuple[Measure, Cost], Quartiles]

MAX_COSTS = 1000
ENDED = (State.DONE, State.CANCELLED, State.FAILED, State.UNFINISHED)
CURVES: list[tuple[Measure, Cost]] = list(product(get_args(Measure), get_args(Cost)))
UNKNOWN = (math.nan, math.nan)


class RowFigures(NamedTuple):
    runs: int = 0
    success: float = math.nan
    interval: Interval = (0.0, 1.0)
    minima: dict[str, float] = {}  # noqa: RUF012
    median: float = math.nan
    ert: float = math.nan
    ert_interval: Interval = UNKNOWN
    seconds: float = math.nan  # for each success
    costs: Vector = np.empty(0)  # of the successes, ascending: all, or evenly spaced quantiles
    # Medians over all the runs.
    error: float = math.nan
    error_interval: Interval = UNKNOWN
    test_error: float = math.nan
    test_interval: Interval = UNKNOWN
    run_efes: float = math.nan
    run_seconds: float = math.nan
    curves: RowCurves = {}  # noqa: RUF012
    verdicts: Sequence[Verdict] = ()
    check: str = ""
    problem: str | None = None
    success_means: str = ""

    @classmethod
    def of(cls, result: Result) -> "RowFigures":
        if not result.runs:
            return cls(problem=result.problem)
        costs = np.sort(result.efes[result.succeeded])
        if len(costs) > MAX_COSTS:
            costs = costs[np.linspace(0, len(costs) - 1, MAX_COSTS).astype(int)]
        error, test_error = FIGURES["error"], FIGURES["median_test_error"]
        curves = {axes: Quartiles.of(result, *axes) for axes in CURVES}
        return cls(
            runs=result.runs,
            success=result.success,
            interval=result.success_interval,
            minima=result.minima,
            median=result.cost.median,
            ert=result.ert,
            ert_interval=result.ert_interval,
            seconds=FIGURES["seconds_per_success"].value(result),
            costs=costs,
            error=error.value(result),
            error_interval=error.interval(result, 0.95),
            test_error=test_error.value(result),
            test_interval=test_error.interval(result, 0.95),
            run_efes=float(np.median(result.efes)),
            run_seconds=float(np.median(result.seconds)),
            curves={axes: curve for axes, curve in curves.items() if curve},
            verdicts=result.verdicts,
            check=verdict(result) if result.is_complete else "",
            problem=result.problem,
            success_means=result.success_means,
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
    live: Sequence[LiveRun] = ()  # the runs in training
    races: Races | None = None  # until its job is submitted
    is_marked: bool = False
    short_label: str = ""  # only what sets it apart from the table's other rows
    is_handicapped: bool = False  # in plain Python, beside compiled methods on its task
    store: Store | None = None  # that it was read from
    _store_time: int = 0  # when that file had last changed, at the latest reading
    _measured: Result | None = None  # its job's runs at the latest reading, with their measures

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

    @property
    def share_done(self) -> float:
        """A run in training counts by the share of its budget that it has spent."""
        done = self.figures.runs + sum(run.spent for run in self.live)
        return min(done / max(self.runs, 1), 1.0)

    @property
    def is_in_first_run(self) -> bool:
        return bool(self.live) and not self.figures.runs

    @property
    def error(self) -> float:
        """The median error or, until a run has ended, the best so far of one in training."""
        return self.live[0].error if self.is_in_first_run else self.figures.error

    @property
    def curves(self) -> RowCurves:
        """Those of the finished runs or, until there are any, of one in training."""
        if not self.is_in_first_run:
            return self.figures.curves
        columns = dict(zip(POINT, self.live[0].points.T, strict=True))
        curves = {}
        for of, by in CURVES:
            is_known = np.isfinite(columns[of]) & (columns[by] > 0)
            if is_known.any():
                values = columns[of][is_known]
                curves[of, by] = Quartiles(columns[by][is_known], values, values, values)
        return curves

    @property
    def progress(self) -> Hashable:
        """This changes whenever the row's looks would."""
        return self.state, self.figures.runs, *(run.efes for run in self.live)

    @property
    def has_test_error(self) -> bool:
        return not math.isnan(self.figures.test_error)

    def show_test_error(self, value: float | None) -> str:
        if self.experiment and self.experiment.task.test_error_is_share:
            return with_percent_sign(value)
        return three_digits(value)

    def result(self) -> Result:
        """Return the runs behind its figures. A store may be read, so this is background work."""
        assert self.read is not None
        return self._measured or self.read()

    def runnable(self) -> Experiment:
        """A stored experiment calls its plugins only now, when the user asks for a replay."""
        assert self.experiment is not None
        if isinstance(self.experiment, StoredExperiment):
            return self.experiment.rebuild()
        return self.experiment

    def update(self) -> bool:
        """Read the job or the store again, and tell whether anything has changed."""
        before = self.progress
        if self.job is not None and not self.has_ended:
            self._read_job(self.job)
        elif self.state is State.UNFINISHED:
            self.read_store()
        return before != self.progress

    def _read_job(self, job: Job) -> None:
        state = job.state
        if state in ENDED or (state is State.RUNNING and job.finished_runs != self.figures.runs):
            self._measured = self._with_measures(Result.of_job(job))
            self.figures = RowFigures.of(self._measured)
        self.live = job.live_runs if state is State.RUNNING else ()
        self.state = state

    def _with_measures(self, result: Result) -> Result:
        """Ask the task only about the runs that have finished since the last reading."""
        if result.known_measures is not None or not (self._measured and self._measured.runs):
            return result
        is_new, measures = ~np.isin(result.indices, self._measured.indices), {}
        for name, new in result.experiment.measure(result.weights[is_new]).items():
            measures[name] = values = np.empty(result.runs)
            values[is_new], values[~is_new] = new, self._measured.measures[name]
        return replace(result, known_measures=measures or self._measured.measures)

    def read_store(self) -> None:
        """Another process may still be writing the store, so read it whenever it has changed."""
        assert self.store is not None and self.read is not None
        changed = self.store.path.stat().st_mtime_ns
        if changed != self._store_time:
            result, self._store_time = self.read(), changed
            self.figures = RowFigures.of(result)
            self.state = State.DONE if result.is_complete else State.UNFINISHED
            if result.failure:
                self.state = State.FAILED


def _components(experiment: Experiment) -> str:
    """Leave out a step that is the optimiser's own."""
    forms = dict(experiment.short_forms)
    if isinstance(experiment, GridRace):
        return f"{forms['task'].name} best of {len(experiment.candidates)}"
    if "step" in forms:
        with suppress(EraLabError):  # a stored experiment's plugin may be gone
            default = registry().get("optimiser", forms["optimiser"].name).default_step
            if default and forms["step"] == configure("step", default).short_form:
                del forms["step"]
    name = " ".join(map(str, forms.values()))
    return f"{name} (tuned)" if tuning_of(experiment) else name


def labels(experiments: Sequence[Experiment]) -> list[str]:
    """Name each by its own title, or else by its task and its method."""
    titles = Counter(experiment.title for experiment in experiments)
    names = with_varied_settings(experiments, list(map(_components, experiments)))
    return [
        experiment.title if experiment.title and titles[experiment.title] == 1 else name
        for experiment, name in zip(experiments, names, strict=True)
    ]
