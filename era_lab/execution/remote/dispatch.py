"""Sends a job's starts to anything that runs functions elsewhere, and enters what comes back."""

import threading
from collections.abc import Callable
from typing import Any

from era_lab.execution.job import Job, State
from era_lab.execution.remote.recipe import RemoteExperiment, train

POLL_SECONDS = 0.05

Submit = Callable[..., Any]  # (function, *arguments) -> a future


def arrives(future: Any, is_wanted: Callable[[], bool]) -> bool:
    """Wait for a future while it is wanted. Dask's own timeouts can break a transfer under way."""
    done = threading.Event()
    future.add_done_callback(lambda _: done.set())
    while is_wanted():
        if done.wait(POLL_SECONDS):
            return True
    return False


def dispatch(job: Job, recipe: RemoteExperiment, submit: Submit) -> None:
    starts = job.experiment.starts

    def train_elsewhere(rows: range) -> float:
        future = submit(train, recipe, rows, None if starts is None else starts[rows])
        if not arrives(future, lambda: not job.is_stopping):
            return 0.0
        runs, seconds = future.result()
        job.table.enter(runs)
        return float(seconds)

    job.enter(State.RUNNING)
    job.train_apart(train_elsewhere)
