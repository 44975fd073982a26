"""Work that a run shares with the pool. A wait's limit only keeps a failure from hanging."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from era_lab.core import gram, sharing
from era_lab.core.sharing import shared_map
from era_lab.core.task_view import TaskView
from era_lab.execution import runner
from era_lab.execution.job import Job
from era_lab.scenarios.experiment import compose

PATIENCE = 10.0


class SlowEvent(threading.Event):
    """Lets other threads run while it is made, as the interpreter may at any time."""

    def __init__(self):
        super().__init__()
        time.sleep(0.002)

    def wait(self):
        assert super().wait(PATIENCE)


@pytest.mark.parametrize("threads", [2, 3, 6])
def test_a_streamed_sum_loses_no_signal_and_keeps_its_bits(threads, monkeypatch):
    monkeypatch.setattr(gram, "threading", SimpleNamespace(Event=SlowEvent))
    monkeypatch.setattr(gram, "NUMBERS_IN_A_WINDOW", 0)
    J = np.random.default_rng(0).normal(size=(5001, 4))

    def total(threads):
        view = TaskView(size=4, residual_count=len(J), threads=threads)
        return gram.GramSum().stream(view, np.array_split(J, 7), np.float64)[:4, :4]

    np.testing.assert_allclose(total(1), np.tril(J.T @ J))
    np.testing.assert_array_equal(total(threads), total(1))


@pytest.mark.parametrize("culprit", ["function", "items"])
def test_no_work_outlasts_an_error(culprit):
    ended = []

    def items():
        yield from range(6)
        if culprit == "items":
            raise ValueError("the first error")

    def work(item):
        time.sleep(0.01 * item)
        ended.append(item)
        if culprit == "function":
            raise ValueError("a later error" if item else "the first error")

    with pytest.raises(ValueError, match="the first error"):
        shared_map(TaskView(threads=3), work, items())
    assert sorted(ended) == list(range(6))


def test_a_run_goes_on_alone_once_the_main_thread_has_ended(monkeypatch):
    closed = ThreadPoolExecutor(1)
    closed.shutdown()  # as Python then does to every pool
    monkeypatch.setattr(sharing, "_pool", lambda _: closed)
    assert shared_map(TaskView(threads=2), str, range(4), ahead=2) == ["0", "1", "2", "3"]


def test_two_runs_keep_all_the_cores_busy(monkeypatch):
    at_work, are_all_at_work = set(), SlowEvent()

    def work(_):
        at_work.add(threading.get_ident())
        if len(at_work) == 6:
            are_all_at_work.set()
        are_all_at_work.wait()

    def train(_, threads):
        shared_map(TaskView(threads=threads), work, range(6))

    monkeypatch.setattr(Job, "train_together", train)
    monkeypatch.setattr(runner, "compile_job", lambda *_: None)
    monkeypatch.setattr(runner, "holds_the_lock", lambda _: False)
    job = runner.Runner(jobs=6).submit(compose("xor", "bp", runs=2))
    job.ended.wait()
    assert job.error is None
    assert len(at_work) == 6
