"""One submitted experiment: its state, its finished runs, and the starts still to be claimed."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from enum import Enum
from itertools import count

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.core.batch import COLUMNS, Batch
from era_lab.core.engine import Engine
from era_lab.errors import ComponentError, EraLabError
from era_lab.execution.live import LiveRun
from era_lab.execution.run_table import Runs, RunTable
from era_lab.execution.threads import one_blas_thread
from era_lab.native.compilation import on_compile
from era_lab.scenarios.experiment import Experiment

STRETCH_SECONDS = 0.25  # dwarfs a message to a worker, yet is little to lose or to wait for
STRETCH_GROWTH = 16
# Such runs are seen only when their stretch ends, so one quick run must not vouch for many.
STRETCH_GROWTH_IN_TURNS = 2


class State(Enum):
    QUEUED = "queued"
    COMPILING = "compiling"
    RUNNING = "running"
    DONE = "done"
    CANCELLED = "cancelled"
    FAILED = "failed"
    UNFINISHED = "unfinished"  # in a store, to which another process may yet add the rest


class Job:
    """Any thread may read a job or cancel it at any time."""

    def __init__(
        self, experiment: Experiment, peers: Mapping[Experiment, Job], turns: threading.Lock
    ) -> None:
        self.experiment = experiment
        # A user's function may keep state, so whatever evaluates such a task waits for its turn.
        # Its runs enter the table with their measures, so that no reader needs a turn.
        self.turn = nullcontext() if experiment.task.is_thread_safe else turns
        self.state = State.QUEUED
        self.error: EraLabError | None = None
        self.ended = threading.Event()
        self.table = RunTable(experiment)
        self.earlier_runs: Callable[[], Iterable[Runs]] = list  # such as those in a store
        self.reused_runs = 0
        self.is_stopping = False
        self._peers = peers  # among them, those that its expectations name
        self._lock = threading.Lock()
        self._opening = threading.Lock()
        self._building = threading.Lock()
        self._gaps: deque[range] | None = None
        self._shared: Batch | None = None
        self._engines: list[Engine] = []
        self._last_bests: list[tuple[float, Vector]] = []  # of each engine's last run
        self._at_work: list[Engine] = []  # those in the middle of a batch
        self._workers = 0
        self._arrivals = count()

    @property
    def finished_runs(self) -> int:
        return self.table.finished_runs

    @property
    def training(self) -> list[tuple[float, float]]:
        """The EFEs and best error so far of each run that this process is training."""
        return [(engine.run.efes(), engine.run.best_error) for engine in list(self._engines)]

    @property
    def epochs(self) -> int:
        """The epochs so far of the runs that this process is training."""
        return sum(engine.run.epochs for engine in list(self._engines))

    @property
    def best_so_far(self) -> Vector | None:
        """Once it has ended: the best weights of any run, even of one that was cut short."""
        runs = self.table.runs()
        finished = zip(runs.outcomes[:, COLUMNS.index("error")], runs.weights, strict=True)
        error, weights = min(
            [(math.inf, None), *finished, *self._last_bests], key=lambda best: best[0]
        )
        return np.array(weights) if error < math.inf else None

    @property
    def live_runs(self) -> list[LiveRun]:
        """The runs that this process is training, as far as they have got."""
        return [LiveRun.of(engine.run) for engine in list(self._at_work)]

    @property
    def rivals(self) -> dict[str, Job]:
        """The submitted jobs that this one's expectations name."""
        named = self.experiment.rivals.items()
        return {name: self._peers[rival] for name, rival in named if rival in self._peers}

    def cancel(self) -> None:
        """Stop at the next evaluation, keeping the finished runs."""
        with self._lock:
            self.is_stopping = True
            for engine in self._engines:
                engine.cancel()
            if not self._engines:
                self._end()

    def fail(self, error: BaseException) -> None:
        known = error if isinstance(error, EraLabError) else None
        self.error = self.error or known or ComponentError.blaming("era-lab", error)
        self.cancel()

    @contextmanager
    def worker(self) -> Iterator[bool]:
        """Join the job, and tell whether there is work. It ends when its last worker leaves."""
        with self._lock:
            self._workers += 1
        try:
            yield self._open()
        except BaseException as error:  # a plugin may even call sys.exit
            self.fail(error)
        finally:
            with self._lock:
                self._workers -= 1
                if not self._workers:
                    self._end()

    def _open(self) -> bool:
        with self._opening:
            if self._gaps is None and not self.is_stopping:
                try:
                    self._restore()
                except Exception as error:
                    self.fail(error)
                self.reused_runs = self.finished_runs
                self._gaps = deque(self.table.gaps())
        return not self.is_stopping and self.finished_runs < self.table.size

    def _restore(self) -> None:
        for runs in self.earlier_runs():
            if self.experiment.task.is_thread_safe:
                self.table.restore(runs)
            else:
                with self.turn:
                    self.table.restore(runs.measured(self.experiment))

    def arrive(self) -> int:
        """Return how many workers called this before."""
        return next(self._arrivals)

    @property
    def has_unclaimed(self) -> bool:
        return bool(self._gaps) and not self.is_stopping

    def enter(self, state: State) -> None:
        with self._lock:
            if not self.ended.is_set():
                self.state = state

    def engine(self, threads: int) -> Engine:
        """Build an engine for one worker, which `cancel` will stop."""
        # Compiling holds the interpreter's lock, which would add to another job's wall time.
        with self.turn, on_compile(lambda: self.enter(State.COMPILING)):
            engine = Engine(self.experiment.composition, self.experiment.settings, threads=threads)
        with self._lock:
            if not self.ended.is_set():
                self._engines.append(engine)
        self.enter(State.RUNNING)
        return engine

    def claim(self, most: int) -> range:
        """Take up to `most` consecutive starts for oneself. None are left if it is empty."""
        with self._lock:
            if self.is_stopping or not self._gaps:
                return range(0)
            gap, most = self._gaps.popleft(), min(most, self.table.batch_size)
            if gap[most:]:
                self._gaps.appendleft(gap[most:])
            self.table.reserve(gap[:most])
            return gap[:most]

    def train_together(self, threads: int) -> None:
        """Train starts until none is left, sharing each batch with the other threads."""
        if not self.experiment.task.is_thread_safe:
            self.train_apart(self._trainer(threads))
            return
        with one_blas_thread():
            # Threads that built their engines at once would all start as late as the last.
            with self._building:
                engine, batch = self.engine(threads), self._shared_batch()
            while batch:
                self._train(engine, batch)
                batch = self._shared_batch()

    def train_apart(self, train: Callable[[range], float] | None = None) -> None:
        """Claim stretches of starts for `train`, which returns its seconds, or for this thread."""
        train, most = train or self._trainer(threads=1), 1
        is_in_turns = not self.experiment.task.is_thread_safe
        growth = STRETCH_GROWTH_IN_TURNS if is_in_turns else STRETCH_GROWTH
        while rows := self.claim(most):
            seconds_per_run = max(train(rows), 1e-9) / len(rows)
            in_a_stretch = int(STRETCH_SECONDS / seconds_per_run)
            most = max(min(in_a_stretch, growth * most, self.table.size), 1)

    def _trainer(self, threads: int) -> Callable[[range], float]:
        engine = self.engine(threads)

        def train(rows: range) -> float:
            with self.turn, one_blas_thread():
                began = time.perf_counter()
                if self.experiment.task.is_thread_safe:
                    self._train(engine, self.table.batch(rows))
                else:
                    self._train_and_measure(engine, rows)
                return time.perf_counter() - began

        return train

    def _train_and_measure(self, engine: Engine, rows: range) -> None:
        batch = self.experiment.batch(np.arange(rows.start, rows.stop))
        try:
            self._train(engine, batch)
        finally:  # the runs before an error are kept
            self.table.enter(Runs.of(batch).measured(self.experiment))

    def _train(self, engine: Engine, batch: Batch) -> None:
        self._at_work.append(engine)
        try:
            engine.train(batch)
        finally:
            self._at_work.remove(engine)

    def _shared_batch(self) -> Batch | None:
        with self._opening:
            if self._shared is None or self._shared.claimed[0] >= len(self._shared.indices):
                rows = self.claim(self.table.batch_size)
                self._shared = self.table.batch(rows) if rows else None
            return None if self.is_stopping else self._shared

    def _end(self) -> None:
        if not self.ended.is_set():
            whole = self.finished_runs == self.table.size
            self.state = State.FAILED if self.error else State.DONE if whole else State.CANCELLED
            begun = [engine.run for engine in self._engines if engine.run.functions > 0.0]
            self._last_bests = [(run.best_error, run.best.copy()) for run in begun]
            self._engines.clear()
            self.ended.set()
