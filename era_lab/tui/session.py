"""The runner, its history and the table's rows. Nothing here waits in the interface's thread."""

import threading
import time
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from era_lab.analysis.names import short_names
from era_lab.analysis.result import Result
from era_lab.errors import EraLabError
from era_lab.execution.job import State
from era_lab.host.registry import registry
from era_lab.scenarios.races import GridRace
from era_lab.scenarios.scenario import Scenario
from era_lab.store import Store
from era_lab.store.runner import StoringRunner
from era_lab.tui.rows import ExperimentRow, Races, RowFigures, labels
from era_lab.tui.user_files import history_file

POLL_SECONDS = 0.2
REST = 5  # times the work of a poll, so that huge results cannot take a core from the runs


class Session:
    """`version` rises whenever a row changes. `notices` wait for the interface to show them."""

    def __init__(self) -> None:
        self.rows: list[ExperimentRow] = []
        self.version = 0
        self.status = ""
        self.notices = deque(registry().problems)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        try:
            self.runner = StoringRunner(store=history_file())
        except EraLabError as error:
            self._drop_history(error)
        threading.Thread(target=self._poll, name="era-lab-rows", daemon=True).start()

    def run(self, scenario: Scenario) -> list[ExperimentRow]:
        pairs = zip(labels(scenario.experiments), scenario.experiments, strict=True)
        rows = [ExperimentRow(scenario, label, experiment) for label, experiment in pairs]
        if not any(isinstance(experiment, GridRace) for experiment in scenario.experiments):
            self._submit(scenario, rows)
            return self._add(scenario, rows)
        races = Races()
        for row in rows:
            row.races = races
        added = self._add(scenario, rows)
        work = partial(self._tune, scenario, rows, races)
        threading.Thread(target=work, name="era-lab-races", daemon=True).start()
        return added

    def _tune(self, scenario: Scenario, rows: list[ExperimentRow], races: Races) -> None:
        try:
            tuned = self.runner.tuned(scenario, races.follow)
            self.notices.extend(tuned.failures[len(scenario.failures) :])
            self._submit(tuned, rows)
        except EraLabError as error:
            for row in rows:
                row.state = State.CANCELLED if races.is_cancelled else State.FAILED
                row.figures = RowFigures(problem=None if races.is_cancelled else str(error))
        with self._lock:
            self._relate_rows()
            self._changed()

    def _submit(self, scenario: Scenario, rows: list[ExperimentRow]) -> None:
        jobs = self.runner.submit_scenario(scenario)
        for row, label, job in zip(rows, labels(scenario.experiments), jobs, strict=True):
            row.label, row.experiment, row.races = label, job.experiment, None
            row.job, row.read = job, partial(Result.of_job, job)

    def reopen(self, store: Store, scenario: Scenario) -> list[ExperimentRow]:
        rows = []
        for label, experiment in zip(
            labels(scenario.experiments), scenario.experiments, strict=True
        ):
            read = partial(store.result, experiment)
            rows.append(ExperimentRow(scenario, label, experiment, read=read, store=store))
            rows[-1].read_store()
        return self._add(scenario, rows)

    def _add(self, scenario: Scenario, rows: list[ExperimentRow]) -> list[ExperimentRow]:
        rows = rows + [
            ExperimentRow(
                scenario, scenario.title, state=State.FAILED, figures=RowFigures(problem=failure)
            )
            for failure in scenario.failures
        ]
        with self._lock:
            for number, row in enumerate(rows, self.rows[-1].number + 1 if self.rows else 1):
                row.number = number
            self.rows = self.rows + rows
            self._relate_rows()
            self._changed()
        return rows

    def cancel(self, rows: Sequence[ExperimentRow]) -> None:
        for row in reversed(rows):  # the last first, or a freed worker would start it
            if (work := row.job or row.races) is not None:
                work.cancel()

    def clear_ended(self) -> None:
        with self._lock:
            self.rows = [row for row in self.rows if not row.has_ended]
            self._relate_rows()
            self._changed()

    def _relate_rows(self) -> None:
        """Work out what depends on the table's other rows."""
        experiments = {row: row.experiment for row in self.rows if row.experiment}
        compiled = {row.contest for row, e in experiments.items() if not e.is_plain_python}
        names = short_names(list(experiments.values()), with_tasks=True)
        for row, name in zip(experiments, names, strict=True):
            row.short_label = min(name, row.label, key=len)
            row.is_handicapped = experiments[row].is_plain_python and row.contest in compiled

    def _changed(self) -> None:
        self.status = self._status()
        self.version += 1

    def _status(self) -> str:
        rows = self.rows
        ended = sum(row.has_ended for row in rows)
        if ended == len(rows):
            found = Counter(row.figures.status for row in rows)
            unfinished = sum(row.state is State.UNFINISHED for row in rows)
            counts = {
                "ended": ended - unfinished,
                "unfinished": unfinished,
                "failed": found["fail"],
                "inconclusive": found["inconclusive"],
            }
            return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        is_compiling = any(row.state is State.COMPILING for row in rows)
        doing = "compiling (first use only)" if is_compiling else "running"
        return f"{doing}, {ended:,} of {len(rows):,} ended"

    def close(self) -> None:
        """Stop the runs, and store those that have finished."""
        self._closed.set()
        self.cancel(self.rows)
        self.runner.cancel()
        with suppress(EraLabError):  # there is no screen left to say so, and runs can be repeated
            self.runner.save()

    def _poll(self) -> None:
        pause = POLL_SECONDS
        while not self._closed.wait(pause):
            start = time.thread_time()
            changed = [row for row in self.rows if self._update(row)]
            if changed:
                with self._lock:
                    self._changed()
            if any(row.state is State.CANCELLED for row in changed):
                try:  # a store that fails cancels every job
                    self.runner.save()
                except EraLabError as error:
                    self._drop_history(error)
            pause = max(POLL_SECONDS, REST * (time.thread_time() - start))

    def _update(self, row: ExperimentRow) -> bool:
        try:
            return row.update()
        except Exception as error:  # a task's own measure may raise
            row.figures, row.state = RowFigures(problem=str(error)), State.FAILED
            return True

    def _drop_history(self, error: EraLabError) -> None:
        self.notices.append(f"{error} Experiments from now on are not kept in the history.")
        self.runner = StoringRunner()
