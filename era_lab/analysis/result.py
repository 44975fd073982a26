"""The outcomes of an experiment's runs, and the figures that follow from them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from era_lab.analysis.curves import Cost, Measure, Steps
from era_lab.analysis.statistics import (
    Spread,
    ert_interval,
    expected_running_time,
    proportion_interval,
)
from era_lab.analysis.verdicts import Status, Verdict, judge, worst
from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.core.batch import COLUMNS, READINGS, Batch, RecordedCurves
from era_lab.core.running.stops import Stop
from era_lab.errors import InputError
from era_lab.execution.job import Job
from era_lab.execution.run_table import gather_curves
from era_lab.scenarios.experiment import Experiment
from era_lab.scenarios.races import problem_of

NEAR_A_MINIMUM = 0.05  # relative distance in error
SAME_MINIMUM = 1e-7  # without a goal: the share of the fall from the starts that a run may lack
SETTLED = (Stop.STATIONARY, Stop.STALLED, Stop.FINISHED)
BOTTOMLESS = -1e100  # a run that gets here stops by overflow, and not at a minimum
OTHER = "other"


class Lowest(NamedTuple):
    """What stands in for the goal where there is none: the lowest error that some runs found."""

    error: float
    margin: float
    is_minimum: bool  # it is not if budgets cut all the lowest runs short

    @classmethod
    def of(cls, *results: "Result") -> "Lowest":
        columns = [(r.errors, r.start_errors, r.column("stop")) for r in results]
        table = np.concatenate(columns, axis=1)
        errors, start_errors, stops = table[:, np.isfinite(table[0])]
        if not errors.size:
            return cls(-math.inf, 0.0, False)
        lowest = float(errors.min())
        fall = float(np.median(start_errors)) - lowest
        margin = SAME_MINIMUM * max(fall, 0.0) + 4 * math.ulp(lowest)
        has_settled = np.isin(stops[errors <= lowest + margin], SETTLED).any()
        return cls(lowest, margin, bool(has_settled) and lowest > BOTTOMLESS)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The finished runs of one experiment. Each array has a row for each run, in order.

    Attributes:
        experiment: What was run: the task, the methods and the settings.
        weights: Each run's best point.
        ladder_costs: The EFEs at which each run first fell below each of the targets in
            `experiment.settings.ladder`, or infinity if it never did.
    """

    experiment: Experiment
    indices: Indices
    outcomes: Matrix  # its columns are `batch.COLUMNS`
    weights: Matrix
    ladder_costs: Matrix
    readings: Matrix  # its columns are `batch.READINGS`
    recorded: Sequence[RecordedCurves] = ()  # the curves of these runs, and perhaps of others
    known_measures: dict[str, Vector] | None = None  # from a store, or where the task is busy
    failure: str | None = None  # why the experiment could not go on
    rivals: Mapping[str, "Result"] = field(default_factory=dict)  # those its expectations name
    shared_lowest: Lowest | None = None  # over its own runs and a rival's

    @classmethod
    def of(
        cls, experiment: Experiment, batches: Sequence[Batch], failure: str | None = None
    ) -> "Result":
        """Collect the batches' finished runs. Workers may still be filling the rest."""
        chosen = [(batch, batch.finished) for batch in batches]

        def gather(name: str, empty: np.ndarray) -> Any:
            parts = [
                getattr(b, name) if rows.all() else getattr(b, name)[rows] for b, rows in chosen
            ]
            return parts[0] if len(parts) == 1 else np.concatenate([empty, *parts])

        return cls(
            experiment,
            gather("indices", np.empty(0, np.int64)),
            gather("outcomes", np.empty((0, len(COLUMNS)))),
            gather("weights", np.empty((0, experiment.task.size))),
            gather("ladder_costs", np.empty((0, len(experiment.settings.ladder)))),
            gather("readings", np.empty((0, len(READINGS)))),
            [batch.curves for batch in batches],
            failure=failure,
        )

    @classmethod
    def of_job(cls, job: Job) -> "Result":
        """Return the runs that a job has finished so far."""
        rivals = {name: cls(j.experiment, *j.table.runs()) for name, j in job.rivals.items()}
        failure = None if job.error is None else str(job.error)
        return cls(job.experiment, *job.table.runs(), failure, rivals)

    def judged_with(self, other: "Result") -> tuple["Result", "Result"]:
        """Return both with one meaning of success: without a goal, the lowest error of either."""
        mine, theirs = self.experiment, other.experiment
        if mine.settings.goal is not None or problem_of(mine) != problem_of(theirs):
            return self, other
        lowest = Lowest.of(self, other)
        a, b = (replace(r, shared_lowest=lowest, known_measures=r.measures) for r in (self, other))
        return a, b

    def paired_with(self, other: "Result") -> tuple["Result", "Result"]:
        """Return both results with only the runs whose indices they share."""
        if np.array_equal(self.indices, other.indices):
            return self, other
        _, mine, theirs = np.intersect1d(self.indices, other.indices, True, return_indices=True)
        return self.only(mine), other.only(theirs)

    def first(self, runs: int) -> "Result":
        """Return the result of just the runs with indices below this."""
        rows = np.flatnonzero(self.indices < runs)
        return self if len(rows) == self.runs else self.only(rows)

    def only(self, rows: Indices) -> "Result":
        """Return the result of just these ascending rows."""
        return Result(
            self.experiment,
            self.indices[rows],
            self.outcomes[rows],
            self.weights[rows],
            self.ladder_costs[rows],
            self.readings[rows],
            self.recorded,
            {name: values[rows] for name, values in self.measures.items()},
            self.failure,
            shared_lowest=self.shared_lowest,
        )

    def column(self, name: str) -> Vector:
        return self.outcomes[:, COLUMNS.index(name)]

    @property
    def runs(self) -> int:
        """How many runs have finished."""
        return len(self.indices)

    @property
    def errors(self) -> Vector:
        """Each run's error at its best point."""
        return self.column("error")

    @property
    def start_errors(self) -> Vector:
        """Each run's first error. It is NaN where a store has none."""
        return self.readings[:, READINGS.index("start_error")]

    @property
    def epochs(self) -> Indices:
        """How many epochs each run took."""
        return self.column("epochs").astype(np.int64)

    @cached_property
    def efes(self) -> Vector:
        """Each run's cost: half the sum of its function and gradient evaluations."""
        return (self.column("functions") + self.column("gradients")) / 2

    @property
    def stops(self) -> list[str]:
        """Why each run ended."""
        labels = [stop.label for stop in Stop]
        return [labels[code] for code in self.column("stop").astype(int)]

    @cached_property
    def succeeded(self) -> np.ndarray:
        """Whether each run did what `success_means` says."""
        if self.experiment.settings.goal is not None:
            return np.asarray(self.column("stop") == Stop.GOAL)
        lowest, margin, is_minimum = self._lowest
        return np.asarray((self.errors <= lowest + margin) & is_minimum)

    @cached_property
    def _lowest(self) -> Lowest:
        return self.shared_lowest or Lowest.of(self)

    @property
    def success_means(self) -> str:
        """What a run had to do to count as a success."""
        if (goal := self.experiment.settings.goal) is not None:
            return f"Success means an error below the goal, {goal:g}."
        if not self.succeeded.any():
            return "No goal was given, and no run came to rest at the lowest error found."
        lowest, margin, _ = self._lowest
        return (
            f"No goal was given, so success means ending within {margin:.2g} of {lowest:.8g}, "
            "the lowest error that any of these runs found."
        )

    @property
    def seconds(self) -> Vector:
        """Each run's time, without compiling. It is NaN where a store has none.

        It is CPU time, or wall time where `experiment.is_wall_timed`.
        """
        return self.readings[:, READINGS.index("seconds")]

    @property
    def seconds_per_success(self) -> float:
        """The time of all runs, failures included, for each success."""
        return expected_running_time(self.seconds, self.succeeded)

    @property
    def success(self) -> float:
        """The share of runs that did what `success_means` says."""
        return float(self.succeeded.mean()) if self.runs else math.nan

    @property
    def success_interval(self) -> tuple[float, float]:
        """The 95% confidence interval of `success`."""
        return proportion_interval(int(self.succeeded.sum()), self.runs)

    @property
    def ert(self) -> float:
        """The EFEs of all runs, failures included, for each success."""
        return expected_running_time(self.efes, self.succeeded)

    @property
    def ert_interval(self) -> tuple[float, float]:
        """The 95% confidence interval of `ert`."""
        return ert_interval(self.efes, self.succeeded)

    @property
    def cost(self) -> Spread:
        """The EFEs of the successful runs."""
        return Spread.of(self.efes[self.succeeded])

    @property
    def efes_per_epoch(self) -> float:
        """The mean over the successful runs."""
        return Spread.of((self.efes / self.epochs.clip(min=1))[self.succeeded]).mean

    def mean_of_successes(self, count: str) -> float:
        return Spread.of(self.column(count)[self.succeeded]).mean

    @property
    def best(self) -> Vector:
        """The weights with the lowest error of all runs."""
        return np.array(self.weights[np.argmin(self.errors)])

    @cached_property
    def measures(self) -> dict[str, Vector]:
        """The task's own figures for each run, such as `test_error`."""
        if self.known_measures is not None:
            return self.known_measures
        return self.experiment.measure(self.weights)

    @property
    def test_errors(self) -> Vector:
        """Each run's test error at its best point. It is NaN where the task has none."""
        return self.measures.get("test_error", np.full(self.runs, math.nan))

    @property
    def has_curves(self) -> bool:
        """Whether its runs have curves. Those that era-lab stored before 0.3 have none."""
        return bool(self.recorded)

    def curves(
        self, of: Measure = "error", by: Cost = "efes", at: ArrayLike | None = None
    ) -> tuple[Vector, Matrix]:
        """Return ascending costs, and a row for each run of how low it had got by each of them.

        A run that has ended keeps its final value. By default the costs are those at which every
        run was recorded, up to the cost of the longest.

        Args:
            of: "error" for the best error so far, or "test_error" for the test error there.
            by: "efes" or "seconds".
            at: Other costs. Each gets the latest value recorded at or before it.
        """
        if of not in get_args(Measure) or by not in get_args(Cost):
            raise InputError(
                f"curves takes of='error' or 'test_error', and by='efes' or 'seconds', "
                f"not {of!r:.40} and {by!r:.40}."
            )
        if not self.has_curves:
            raise InputError(f"'{self.experiment}' has no curves. {self.why_no_curves}")
        if of == "test_error" and self.runs and of not in self.measures:
            raise InputError(f"The task '{self.experiment.labels['task']}' has no test error.")
        tested = self.test_errors if of == "test_error" else np.full(self.runs, math.nan)
        endings = np.column_stack([self.efes, self.seconds, self.errors, tested])
        steps = Steps(gather_curves(self.recorded, self.indices), endings)
        costs = steps.usual_costs(by) if at is None else np.array(at, np.float64, ndmin=1)
        return costs, steps.values(of, by, costs)

    @property
    def why_no_curves(self) -> str:
        if not self.runs:
            return "No run has finished."
        return "Its runs were stored before era-lab 0.3, which began to record them."

    @property
    def minima(self) -> dict[str, float]:
        """The share of runs that ended at each known local minimum, and that failed elsewhere."""
        failed, runs = self.errors[~self.succeeded], max(self.runs, 1)
        shares = {}
        for level in self.experiment.task.minima:
            near = abs(failed - level) <= NEAR_A_MINIMUM * abs(level)
            shares[f"{level:.3g}"], failed = float(near.sum() / runs), failed[~near]
        return shares | {OTHER: len(failed) / runs}

    @property
    def stop_counts(self) -> dict[str, int]:
        """How many runs ended for each reason."""
        counts = np.bincount(self.column("stop").astype(int))
        return {Stop(code).label: int(count) for code, count in enumerate(counts) if count}

    @property
    def is_complete(self) -> bool:
        """Whether all the runs that were asked for have finished."""
        return self.runs == self.experiment.settings.runs

    @property
    def problem(self) -> str | None:
        """Why the result is no result: a component failed, or the numbers were not finite."""
        if self.failure is not None or not self.runs:
            return self.failure
        if not np.isfinite(self.errors).any():
            return "The error was not finite at any point of any run."
        is_foreseen = self.experiment.expect.given or self.experiment.published
        if not is_foreseen and (self.column("stop") == Stop.DIVERGED).all():
            return "Every run diverged: its weights or its error were not finite."
        return None

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """One for each expectation, once all the runs have finished."""
        return judge(self.experiment.expect, self) if self.is_complete else []

    @property
    def status(self) -> Status:
        """The worst of its verdicts. An experiment with an error or missing runs fails."""
        is_whole = self.is_complete and self.problem is None
        return worst(verdict.status for verdict in self.verdicts) if is_whole else "fail"

    @property
    def passed(self) -> bool:
        """Whether `status` is a pass."""
        return self.status == "pass"

    def __repr__(self) -> str:
        if self.runs == 1:
            ending = f"error {self.errors[0]:.3g} after {self.efes[0]:,.0f} EFEs ({self.stops[0]})"
            return f"<Result of {self.experiment}: {ending}>"
        if self.runs and (self.experiment.settings.goal is None or self.success == 0):
            figures = f"median error {np.median(self.errors):.3g}"
            if "test_error" in self.measures:
                figures += f", median test error {np.median(self.test_errors):.3g}"
            return f"<Result of {self.experiment}: {figures}; {self._successes()}>"
        return f"<Result of {self.experiment}: {self._successes()}>"

    def _successes(self) -> str:
        figures = f"{self.success:.1%} of {self.runs} runs succeeded, ERT {self.ert:.1f}"
        meaning = f". {self.success_means}" if self.experiment.settings.goal is None else ""
        return figures + meaning
