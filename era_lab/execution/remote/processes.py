"""Plain-Python components hold the interpreter's lock, so further cores need further processes.

They are started directly. `multiprocessing` would run the user's script again in each, and loky's
workers outlive a killed parent and print a traceback if Ctrl-C comes while they start.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

from era_lab.errors import ComponentError, EraLabError
from era_lab.execution.job import Job, State
from era_lab.execution.provenance import Identities
from era_lab.execution.remote.dispatch import POLL_SECONDS, arrives, dispatch
from era_lab.execution.remote.recipe import RemoteExperiment, inspect, obstacle
from era_lab.network.task import Network
from era_lab.scenarios.experiment import Experiment

START_SECONDS = 2.0  # the work that repays starting one more process
SAMPLE_SECONDS = 0.3  # before this, a job's speed says little


def holds_the_lock(experiment: Experiment) -> bool:
    """Tell whether processes could train an experiment faster than threads."""
    task = experiment.task
    if isinstance(task, Network) and task.is_slow:  # its time goes to NumPy, which lets go
        return False
    return (task.is_slow or experiment.is_plain_python) and obstacle(experiment) is None


class Helper:
    """One thread's share of such jobs. The first to arrive trains here; the rest may hand over."""

    def __init__(self) -> None:
        self._process: Process | None = None
        self._idle_seconds = 0.0

    def train(self, job: Job) -> None:
        rank = job.arrive()
        if rank == 0:
            job.train_apart()
        elif self._process is not None or self._is_worth_starting(job, rank):
            self._hand_over(job)

    def _is_worth_starting(self, job: Job, rank: int) -> bool:
        """Watch until the work left, or the time already spent idle, would pay for a process."""
        seconds = 0.0
        while job.has_unclaimed:
            if job.state is State.RUNNING:
                seconds += POLL_SECONDS
                self._idle_seconds += POLL_SECONDS
            trained, left = job.finished_runs - job.reused_runs, job.table.size - job.finished_runs
            expected = seconds * left / (trained + 1) if seconds >= SAMPLE_SECONDS else 0.0
            if max(expected, self._idle_seconds) >= START_SECONDS * rank:
                return True
            time.sleep(POLL_SECONDS)
        return False

    def _hand_over(self, job: Job) -> None:
        experiment, identities = job.experiment, Identities()
        recipe = RemoteExperiment.of(experiment, "", identities.checksum(experiment.task))
        recipe = recipe._replace(key=identities.key(replace(experiment, starts=None)))
        try:
            process = self._process = self._process or Process()
            if not arrives(checked := process.submit(inspect, [recipe]), lambda: job.has_unclaimed):
                return
            checked.result()
        except (EraLabError, OSError):  # such as a plugin edited since it was loaded here
            self.close()
            job.train_apart()
            return
        try:
            dispatch(job, recipe, process.submit)
        finally:
            if job.is_stopping or process.has_ended:
                self.close()

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process = None


class Process:
    """Runs functions in a child, one after another."""

    def __init__(self, **environment: str) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | environment | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            # Ctrl-C is for the parent to handle. POSIX needs the first, and Windows the second.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._calls: queue.SimpleQueue[tuple[Future[Any], object] | None] = queue.SimpleQueue()
        self.has_ended = False
        threading.Thread(target=self._relay, name="era-lab-relay", daemon=True).start()

    def submit(self, function: Callable[..., Any], *arguments: object) -> Future[Any]:
        future: Future[Any] = Future()
        self._calls.put((future, (function, arguments)))
        return future

    def kill(self) -> None:
        self._child.kill()
        self._calls.put(None)

    def _relay(self) -> None:
        child = self._child
        assert child.stdin and child.stdout
        with suppress(OSError), child:
            for future, call in iter(self._calls.get, None):
                try:
                    _send(call, child.stdin)
                    value, error = pickle.load(child.stdout)
                except Exception:
                    self.has_ended = True
                    child.kill()
                    message = f"A worker process ended with status {child.wait()}."
                    value, error = None, ComponentError(message)
                future.set_result(value) if error is None else future.set_exception(error)


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def serve() -> None:
    """Answer the parent's calls, and end the moment it does, even in the middle of a run."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a plugin prints must not enter the answers
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # nor may it read the requests
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(requests))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    for function, arguments in iter(calls.get, None):
        try:
            answer: object = function(*arguments), None
        except Exception as error:
            answer = None, ComponentError.blaming("A worker process", error)
        _send(answer, answers)
