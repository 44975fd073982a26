"""Hands a fit's runs to the lab's runner, under one cancel switch, clock and progress report."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.core.batch import COLUMNS
from era_lab.core.composition import MAX_MATRIX_BYTES
from era_lab.core.running.stops import Stop
from era_lab.errors import EraLabError
from era_lab.execution.job import Job
from era_lab.execution.runner import Runner
from era_lab.execution.threads import worker_count
from era_lab.scenarios.experiment import Experiment
from era_lab.scenarios.scenario import Scenario

REFRESH_SECONDS = 0.1


class NoModelError(EraLabError):
    """The fit was stopped before any network had been evaluated."""


@dataclass(frozen=True)
class Progress:
    stage: str  # such as "training 8 networks"
    fraction: float  # of the whole fit, roughly
    epochs: int  # so far, in all the networks
    error: float | None  # the stage's lowest training error E, on scaled targets


@dataclass(frozen=True, eq=False)
class Outcome:
    weights: Vector
    error: float
    epochs: int
    stop: Stop


class Trainer:
    """Once `halt` is set, a run in progress ends with its best point, and no other begins."""

    def __init__(
        self,
        jobs: int | None,
        max_seconds: float | None,
        progress: Callable[[Progress], object] | None,
        cancel: threading.Event | None,
    ) -> None:
        self.workers = worker_count(jobs)
        self.halt: Stop | None = None  # CANCELLED or TIME
        self._deadline = time.monotonic() + (max_seconds or math.inf)
        self._progress, self._cancel = progress, cancel or threading.Event()
        self._epochs, self._has_model = 0, False

    @contextmanager
    def without_deadline(self) -> Iterator[None]:
        """For brief runs that give no model: their time counts, but it cannot end the fit."""
        deadline, has_model, self._deadline = self._deadline, self._has_model, math.inf
        try:
            yield
        finally:
            self._deadline, self._has_model = deadline, has_model

    @contextmanager
    def catching_interrupts(self) -> Iterator[None]:
        """Let the first Ctrl-C halt the training wherever it falls. A second one raises."""

        def interrupt(*_: object) -> None:
            self.halt = Stop.CANCELLED
            signal.signal(signal.SIGINT, usual)

        usual = signal.default_int_handler
        is_main = threading.current_thread() is threading.main_thread()
        if is_ours := is_main and signal.getsignal(signal.SIGINT) is usual:
            signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            if is_ours:
                signal.signal(signal.SIGINT, usual)

    def train(
        self,
        runs: Sequence[tuple[Callable[[], Experiment], int]],
        stage: str,
        span: tuple[float, float],
    ) -> list[Outcome | None]:
        """Train each experiment's start with the given index.

        `span` is the stage's part of the whole fit. A run that evaluated nothing gives None.
        """
        self._check()
        if self.halt or not runs:
            return [None] * len(runs)
        experiments = [_one_start(build(), index) for build, index in runs]
        largest = max(experiment.composition.matrix_bytes for experiment in experiments)
        with Runner(int(min(self.workers, MAX_MATRIX_BYTES // max(largest, 1)))) as runner:
            jobs = runner.submit_scenario(Scenario("", experiments=experiments))
            reported = -math.inf
            while waiting := [job for job in jobs if not job.ended.is_set()]:
                self._has_model |= any(job.finished_runs or job.epochs > 1 for job in jobs)
                self._check()
                if time.monotonic() > reported + REFRESH_SECONDS:
                    reported = time.monotonic()
                    self._report(stage, span, jobs)
                if self.halt or any(job.error for job in jobs):
                    runner.cancel()
                waiting[-1].ended.wait(REFRESH_SECONDS)
        if errors := [job.error for job in jobs if job.error]:
            raise errors[0]
        self._report(stage, span, jobs)
        outcomes = list(map(_outcome, jobs))
        self._epochs += sum(outcome.epochs for outcome in outcomes if outcome)
        self._has_model |= any(outcomes)
        self._check()
        return outcomes

    def _check(self) -> None:
        if self._cancel.is_set():
            self.halt = self.halt or Stop.CANCELLED
        elif self._has_model and time.monotonic() > self._deadline:
            self.halt = self.halt or Stop.TIME

    def _report(self, stage: str, span: tuple[float, float], jobs: list[Job]) -> None:
        if self._progress is None:
            return
        ended = [outcome for job in jobs if job.ended.is_set() and (outcome := _outcome(job))]
        begun = sum(job.epochs / (job.experiment.settings.max_epochs or math.inf) for job in jobs)
        errors = [o.error for o in ended] + [error for job in jobs for _, error in job.training]
        epochs = self._epochs + sum(o.epochs for o in ended) + sum(job.epochs for job in jobs)
        fraction = span[0] + min((len(ended) + begun) / len(jobs), 1.0) * (span[1] - span[0])
        lowest = min((error for error in errors if 0.0 < error < math.inf), default=None)
        self._progress(Progress(stage, fraction, epochs, lowest))


def _one_start(experiment: Experiment, index: int) -> Experiment:
    start = experiment.batch(np.array([index])).weights
    alone = {"runs": 1, "seed": experiment.settings.seed + index}
    return replace(experiment, starts=start, settings=experiment.settings.model_copy(update=alone))


def _outcome(job: Job) -> Outcome | None:
    """A run that was cancelled is no sample for the lab, but its best point is a model."""
    runs = job.table.runs(np.zeros(1, np.int64))
    row = dict(zip(COLUMNS, runs.outcomes[0].tolist(), strict=True))
    if row["stop"] == Stop.RUNNING or row["error"] == math.inf:
        return None
    return Outcome(runs.weights[0], row["error"], int(row["epochs"]), Stop(int(row["stop"])))
