"""Shares one run's work among the threads that it may use. No result depends on their number."""

import math
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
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
    view: TaskView, function: Callable[[Item], Answer], items: Sequence[Item]
) -> list[Answer]:
    """Work beside the pool. If this thread slept, the threads it wakes would share its core."""
    if min(view.threads, len(items)) == 1:
        return [function(item) for item in items]

    def timed(item: Item) -> tuple[Answer, float]:
        began = time.thread_time()
        return function(item), time.thread_time() - began

    futures = {i: _pool(view.threads - 1).submit(timed, items[i]) for i in range(1, len(items))}
    answers = {i: function(item) for i, item in enumerate(items) if i == 0 or futures[i].cancel()}
    for i in futures.keys() - answers.keys():
        answers[i], seconds = futures[i].result()
        view.borrowed_seconds += seconds
    return [answers[i] for i in range(len(items))]


def factorise_together(model: Model) -> float:
    """Do what `linalg.cholesky` does for the model, to the last bit. Return 1 if that succeeds."""
    with compiling:
        from era_lab.native.simd.cholesky import shared_factorisation

    view, factor = model._task, model.factor
    work = shared_factorisation(factor, model.weight, model.matrix, model._diagonal())
    shared_map(view, work, range(view.threads))
    return float(factor[-1, -1] < math.inf)
