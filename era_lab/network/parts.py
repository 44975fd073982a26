"""Spreads an operation on many patterns over threads.

The data alone decide the parts and the order of their sums, so the threads change no result.
"""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.gram import GramSum, part_count, residuals_in_a_window
from era_lab.core.task_view import TaskView
from era_lab.native import gram

MOST_PARTS = 16
LEAST_WORK_IN_A_PART = 2**21  # weights times patterns; less is not worth waking a thread

Windowed = Callable[[TaskView, Vector, Vector], float]


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="era-lab-part")


if hasattr(os, "register_at_fork"):  # a child has none of the pool's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _shared_map(function: Callable[[Any], Any], items: list[Any], threads: int) -> Iterator[Any]:
    """Work beside the pool. If this thread slept, the threads it wakes would share its core."""
    if min(threads, len(items)) == 1:
        return map(function, items)
    futures = {i: _pool(threads - 1).submit(function, items[i]) for i in range(1, len(items))}
    own = {i: function(item) for i, item in enumerate(items) if i == 0 or futures[i].cancel()}
    return (own[i] if i in own else futures[i].result() for i in range(len(items)))


def _windows(start: int, size: int, count: int) -> Iterator[tuple[int, int]]:
    edges = (start + size * i // count for i in range(count + 1))
    return ((first, last - first) for first, last in pairwise(edges))


def _sum_parts(view: TaskView, wanted: int, visit: Callable[[TaskView], list[Any]]) -> list[Any]:
    """Add up what `visit` gives for each of a power of two of parts, which cores share evenly."""
    most = max(min(wanted, MOST_PARTS, view.patterns), 1)
    parts = 2 ** int(math.log2(most))
    caller = threading.get_ident()

    def visit_window(window: tuple[int, int]) -> list[Any]:
        part, began = view.twin(), time.thread_time()
        part.window_start, part.window_size = window
        with np.errstate(all="ignore"):  # each thread has its own
            terms = visit(part)
        is_borrowed = threading.get_ident() != caller
        return [*terms, time.thread_time() - began if is_borrowed else 0.0]

    sums = _shared_map(visit_window, list(_windows(0, view.patterns, parts)), view.threads)
    totals: list[Any] = next(sums)
    for terms in sums:
        for i, term in enumerate(terms):
            totals[i] += term
    view.borrowed_seconds += totals.pop()
    return totals


@dataclass(frozen=True)
class InParts:
    operation: Windowed
    gives_a_vector: bool

    def __call__(self, view: TaskView, w: Vector, out: Vector) -> float:
        def visit(part: TaskView) -> list[Any]:
            vector = np.zeros(w.size)
            return [self.operation(part, w, vector), part.true_error, vector]

        wanted = view.patterns * w.size // LEAST_WORK_IN_A_PART
        error, view.true_error, vector = _sum_parts(view, wanted, visit)
        if self.gives_a_vector:
            out[:] = vector
        return float(error)


@dataclass(frozen=True)
class NormalEquations:
    """Gives the error, the gradient and J'J. Each part makes its own windows of J."""

    gradient: Windowed
    window_jacobians: dict[Any, Windowed]  # by precision
    gram_sum: GramSum = field(default_factory=GramSum)

    def __call__(self, view: TaskView, w: Vector, out: Vector) -> float:
        def summed(precision: gram.Precision) -> tuple[Matrix, list[Any]]:
            visit = partial(self._sum_part, w, precision)
            total, *others = _sum_parts(view, part_count(view.residual_count, w.size), visit)
            return total, others

        error, view.true_error, out[:] = self.gram_sum.fill(view, summed)
        return float(error)

    def _sum_part(self, w: Vector, precision: gram.Precision, part: TaskView) -> list[Any]:
        size, outputs = w.size, len(part.targets)
        gradient, total = np.empty(size), gram.zeros(size, precision)
        error = self.gradient(part, w, gradient)
        true_error = part.true_error
        most_patterns = max(residuals_in_a_window(size) // outputs, 1)
        room: Any = np.empty(size * outputs * most_patterns, precision)
        count = math.ceil(part.window_size / most_patterns)
        for window in _windows(part.window_start, part.window_size, count):
            part.window_start, part.window_size = window
            rows = room[: size * outputs * part.window_size]
            self.window_jacobians[precision](part, w, rows)
            self.gram_sum.add(total, rows.reshape(size, -1))
        return [total, error, true_error, gradient]
