"""Shares one run's work among the threads that it may use. No result depends on their number."""

import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from era_lab.core.running.quadratic import Model
from era_lab.core.task_view import TaskView
from era_lab.native.compilation import compiling

Item = TypeVar("Item")
Answer = TypeVar("Answer")

LEAST_SHARED_ORDER = 800  # a smaller matrix is factorised in about the time that threads cost


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="era-lab-part")


if hasattr(os, "register_at_fork"):  # a child has none of the pool's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def shared_map(
    view: TaskView,
    function: Callable[[Item], Answer],
    items: Iterable[Item],
    ahead: float = math.inf,
) -> list[Answer]:
    """Work beside the pool. If this thread slept, the threads it wakes would share its core.

    Items are begun in order. This thread draws the next once all but the last `ahead` are done.
    """
    is_single = isinstance(items, Sized) and len(items) == 1
    if view.threads == 1 or ahead == 0 or is_single:
        return [function(item) for item in items]
    pending: deque[tuple[Item, Future[tuple[Answer, float]]]] = deque()
    answers: list[Answer] = []

    def borrowed(item: Item) -> tuple[Answer, float]:
        began = time.thread_time()
        return function(item), time.thread_time() - began

    def settle_oldest() -> None:
        """Until it is done, take back the items that the pool has not begun."""
        for place, (item, future) in enumerate(list(pending)):
            if not pending[0][1].done() and future.cancel():
                pending[place] = item, Future()
                pending[place][1].set_result((function(item), 0.0))
        answer, seconds = pending.popleft()[1].result()
        answers.append(answer)
        view.borrowed_seconds += seconds

    for item in items:
        pending.append((item, _pool(view.threads - 1).submit(borrowed, item)))
        if len(pending) > ahead:
            settle_oldest()
    while pending:
        settle_oldest()
    return answers


def factorise_together(model: Model) -> float:
    """Do what `linalg.cholesky` does for the model, to the last bit. Return 1 if that succeeds."""
    with compiling:
        from era_lab.native.simd.cholesky import shared_factorisation

    view, factor = model._task, model.factor
    work = shared_factorisation(factor, model.weight, model.matrix, model._diagonal())
    shared_map(view, work, range(view.threads))
    return float(factor[-1, -1] < math.inf)
