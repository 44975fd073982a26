"""Copies runs from jobs to a store as they finish, and back again before a job starts."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import starmap

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.errors import ComponentError, EraLabError
from era_lab.execution.job import Job
from era_lab.execution.provenance import Identities
from era_lab.execution.run_table import Runs
from era_lab.scenarios.scenario import Scenario
from era_lab.store.chunks import encode
from era_lab.store.records import Record, Submission
from era_lab.store.store import Store

SAVE_SECONDS = 1.0


class Account:
    """Which of one job's runs the store holds."""

    def __init__(self, job: Job, key: str, store: Store) -> None:
        self.job, self.key, self._store = job, key, store
        self.is_open = False
        self._stored = np.zeros(job.table.size, bool)
        self._settled = 0  # every run before this is stored
        job.earlier_runs = self._stored_runs

    def _stored_runs(self) -> Iterator[Runs]:
        """Yield them for the job to restore, and then note which it took."""
        for runs, _ in self._store.runs(self.key, self.job.experiment):
            yield runs
        self._stored[self.job.table.finished_from(0)] = True
        self.is_open = True

    def new_runs(self) -> Iterator[tuple[str, Runs, dict[str, Vector]]]:
        table = self.job.table
        finished = table.finished_from(self._settled)
        new = finished[~self._stored[finished]]
        self._stored[new] = True
        if len(finished):
            window = self._stored[self._settled : finished[-1] + 1]
            self._settled += len(window) if window.all() else int(window.argmin())
        for first in range(0, len(new), table.batch_size):
            runs = table.runs(new[first : first + table.batch_size])
            try:
                yield self.key, runs, runs.measured(self.job.experiment).measures or {}
            except ComponentError as error:
                self.job.fail(error)


class Recorder:
    """Saves from a thread of its own, in one transaction a second, while any job is alive."""

    def __init__(self, store: Store, on_error: Callable[[], None]) -> None:
        self._store, self._on_error = store, on_error
        self._lock, self._saving = threading.Lock(), threading.Lock()
        self._submissions: list[Submission] = []
        self._accounts: list[Account] = []
        self._is_watching = False
        self._error: EraLabError | None = None

    def follow(self, scenario: Scenario, jobs: list[Job], *, is_listed: bool) -> None:
        identities = Identities()
        places = {experiment: place for place, experiment in enumerate(scenario.experiments)}
        records = [
            Record.of(e, identities, {n: places[r] for n, r in e.rivals.items() if r in places})
            for e in scenario.experiments
        ]
        submission = Submission(
            name=scenario.name or scenario.title,
            title=scenario.title,
            description=scenario.description,
            skipped=scenario.skipped,
            failures=scenario.failures,
            experiments=records,
        )
        accounts = [Account(j, r.key, self._store) for j, r in zip(jobs, records, strict=True)]
        with self._lock:
            if is_listed:
                self._submissions.append(submission)
            self._accounts += accounts
            if not self._is_watching:
                self._is_watching = True
                threading.Thread(target=self._watch, name="era-lab-store", daemon=True).start()

    def save(self) -> None:
        """Write what is new. Once a write has failed, every call raises that error."""
        with self._saving:
            try:
                self._write()
            except EraLabError as error:
                self._error = error
                self._on_error()
            if self._error is not None:
                raise self._error

    def _write(self) -> None:
        with self._lock:
            submissions, accounts = list(self._submissions), list(self._accounts)
        ended = {account for account in accounts if account.job.ended.is_set()}
        new = [part for a in accounts if a.is_open for part in a.new_runs()]
        failures = {a.key: str(a.job.error) for a in ended if a.job.error is not None}
        with self._lock:
            self._accounts = [account for account in self._accounts if account not in ended]
        if submissions or new or failures:
            self._store.write(submissions, starmap(encode, new), failures)
        with self._lock:
            del self._submissions[: len(submissions)]

    def _watch(self) -> None:
        while True:
            time.sleep(SAVE_SECONDS)
            with suppress(EraLabError):  # the owner's own `save` raises it
                self.save()
            with self._lock:
                if not self._accounts:
                    self._is_watching = False
                    return
