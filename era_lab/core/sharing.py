"""Shares one run's work among the threads that it may use. No result depends on their number."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import cache, partial
from typing import Generic, TypeVar

from era_lab.core.blas import one_blas_thread
from era_lab.core.running.quadratic import Model
from era_lab.core.task_view import TaskView
from era_lab.native.compilation import compiling

Item = TypeVar("Item")
Answer = TypeVar("Answer")

LEAST_SHARED_ORDER = 800  # a smaller matrix is factorised in about the time that threads cost


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    """Runs that train side by side share these threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="era-lab-part")


if hasattr(os, "register_at_fork"):  # a child has none of the pool's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


class _Call(Generic[Answer]):
    """Work that the first thread to attempt it carries out."""

    def __init__(self, work: Callable[[], Answer]) -> None:
        self._work, self._claim = work, threading.Lock()
        self.outcome: Future[Answer] = Future()
        self.borrowed_seconds = 0.0

    def attempt(self, *, is_borrowed: bool) -> None:
        if not self._claim.acquire(blocking=False):
            return
        began = time.thread_time()
        try:
            with one_blas_thread() if is_borrowed else nullcontext():
                answer = self._work()
        except BaseException as error:
            self.outcome.set_exception(error)
        else:
            self.borrowed_seconds = time.thread_time() - began if is_borrowed else 0.0
            self.outcome.set_result(answer)


def shared_map(
    view: TaskView,
    function: Callable[[Item], Answer],
    items: Iterable[Item],
    ahead: float = math.inf,
) -> list[Answer]:
    """Work beside the pool. If this thread slept, the threads it wakes would share its core.

    Items are begun in order, so one may wait for an earlier one. This thread draws the next once
    all but the last `ahead` are done. Even after an error, no work outlasts this function.
    """
    is_single = isinstance(items, Sized) and len(items) == 1
    if view.threads == 1 or ahead == 0 or is_single:
        return [function(item) for item in items]
    calls: list[_Call[Answer]] = []
    finished = 0

    def finish_oldest() -> None:
        """Until it is done, make the calls that the pool has not begun."""
        nonlocal finished
        oldest = calls[finished]
        for call in calls[finished:]:
            if not oldest.outcome.done():
                call.attempt(is_borrowed=False)
        oldest.outcome.exception()  # waits, and raises nothing
        view.borrowed_seconds += oldest.borrowed_seconds
        finished += 1

    try:
        for item in items:
            calls.append(_Call(partial(function, item)))
            with suppress(RuntimeError):  # pools take no work once the main thread has ended
                _pool(view.threads - 1).submit(calls[-1].attempt, is_borrowed=True)
            if len(calls) - finished > ahead:
                finish_oldest()
    finally:
        while finished < len(calls):
            finish_oldest()
    return [call.outcome.result() for call in calls]


def factorise_together(model: Model) -> float:
    """Do what `linalg.cholesky` does for the model, to the last bit. Return 1 if that succeeds."""
    with compiling:
        from era_lab.native.simd.cholesky import shared_factorisation

    view, factor = model._task, model.factor
    work = shared_factorisation(factor, model.weight, model.matrix, model._diagonal())
    shared_map(view, work, range(view.threads))
    return float(factor[-1, -1] < math.inf)
