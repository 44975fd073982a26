"""Runs experiments on all cores, in the background. Every interface is a view of this."""

import threading
from collections import deque
from contextlib import closing
from types import TracebackType
from typing import Self

from era_lab.execution.compiling import compile_job
from era_lab.execution.job import Job
from era_lab.execution.remote.cluster import Cluster
from era_lab.execution.remote.processes import Helper, holds_the_lock
from era_lab.execution.threads import worker_count
from era_lab.scenarios.experiment import Experiment
from era_lab.scenarios.scenario import Scenario


class Runner:
    """Takes jobs in order. A worker that finds no start left in one goes on to the next.

    With a `scheduler`, its Dask workers do all the training.
    """

    def __init__(
        self,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.workers = worker_count(jobs)
        self.jobs: list[Job] = []
        self.cluster = None if scheduler is None else Cluster(scheduler)
        self._lock, self._turns = threading.Lock(), threading.Lock()
        self._queue: deque[tuple[Job, int]] = deque()
        self._busy = 0
        self._latest: dict[Experiment, Job] = {}

    def submit(self, experiment: Experiment) -> Job:
        return self.submit_scenario(Scenario("", experiments=[experiment]))[0]

    def submit_scenario(self, scenario: Scenario) -> list[Job]:
        """Submit a scenario's experiments."""
        if self.cluster is not None:
            self.cluster.inspect(scenario.experiments)
            self.workers = self.cluster.capacity()
        jobs = [Job(experiment, self._latest, self._turns) for experiment in scenario.experiments]
        self._prepare(scenario, jobs)
        # The cores that the runs leave over form one pool, which helps with any run's evaluations.
        spare = max(self.workers - sum(job.table.size for job in jobs), 0)
        for job in jobs:
            self._enqueue(job, threads=1 + spare)
        return jobs

    def _prepare(self, scenario: Scenario, jobs: list[Job]) -> None:
        """See new jobs before any worker does."""

    def _enqueue(self, job: Job, threads: int) -> None:
        sharers = min(self.workers, job.experiment.settings.runs)
        with self._lock:
            self.jobs.append(job)
            self._latest[job.experiment] = job
            self._queue.extend([(job, threads)] * sharers)
            wanted = min(self.workers - self._busy, sharers)
            self._busy += wanted
        for _ in range(wanted):
            threading.Thread(target=self._serve, name="era-lab-worker", daemon=True).start()

    def cancel(self) -> None:
        for job in reversed(self.jobs):  # the last first, or a freed worker would start it
            job.cancel()

    def wait(self, timeout: float | None = None) -> bool:
        """Tell whether all jobs have ended, waiting up to `timeout` for each."""
        return all(job.ended.wait(timeout) for job in list(self.jobs))

    def _serve(self) -> None:
        with closing(Helper()) as helper:
            while turn := self._next():
                job, threads = turn
                with job.worker() as has_work:
                    if not has_work:
                        continue
                    if self.cluster is not None:
                        self.cluster.train(job)
                        continue
                    if self.workers > 1:
                        compile_job(job, self.jobs)
                    if self.workers > 1 and holds_the_lock(job.experiment):
                        helper.train(job)
                    else:
                        job.train_together(threads)

    def _next(self) -> tuple[Job, int] | None:
        with self._lock:
            if self._queue:
                return self._queue.popleft()
            self._busy -= 1
            return None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        if kind is not None or self.cluster is not None:
            self.cancel()
        if self.cluster is not None:
            self.cluster.close()
