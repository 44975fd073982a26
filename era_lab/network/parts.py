"""Spreads an operation on many patterns over threads.

The data alone decide the parts and the order of their sums, so the threads change no result.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.gram import GramSum, part_count, residuals_in_a_window
from era_lab.core.sharing import shared_map
from era_lab.core.task_view import TaskView
from era_lab.native import gram

MOST_PARTS = 16
LEAST_WORK_IN_A_PART = 2**21  # weights times patterns; less is not worth waking a thread

Windowed = Callable[[TaskView, Vector, Vector], float]


def _windows(start: int, size: int, count: int) -> Iterator[tuple[int, int]]:
    edges = (start + size * i // count for i in range(count + 1))
    return ((first, last - first) for first, last in pairwise(edges))


def _sum_parts(view: TaskView, wanted: int, visit: Callable[[TaskView], list[Any]]) -> list[Any]:
    """Add up what `visit` gives for each of a power of two of parts, which cores share evenly."""
    most = max(min(wanted, MOST_PARTS, view.patterns), 1)
    parts = 2 ** int(math.log2(most))

    def visit_window(window: tuple[int, int]) -> list[Any]:
        part = view.twin()
        part.window_start, part.window_size = window
        with np.errstate(all="ignore"):  # each thread has its own
            return visit(part)

    totals, *others = shared_map(view, visit_window, list(_windows(0, view.patterns, parts)))
    for terms in others:
        for i, term in enumerate(terms):
            totals[i] += term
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
        if view.sample_share >= 1.0:
            error, view.true_error, out[:] = self._sum(view, w)
            return float(error)
        sample = _sample_of(view)
        self._sum(sample, w)
        view.borrowed_seconds = sample.borrowed_seconds
        view.gram[:] *= view.patterns / sample.patterns
        return InParts(self.gradient, gives_a_vector=True)(view, w, out)

    def _sum(self, view: TaskView, w: Vector) -> list[Any]:
        """Fill `view.gram`, and return the error, the true error and the gradient."""

        def summed(precision: gram.Precision) -> tuple[Matrix, list[Any]]:
            visit = partial(self._sum_part, w, precision)
            total, *others = _sum_parts(view, part_count(view.residual_count, w.size), visit)
            return total, others

        return self.gram_sum.fill(view, summed)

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


def _sample_of(view: TaskView) -> TaskView:
    count = max(round(view.sample_share * view.patterns), 1)
    chosen = np.random.default_rng(view.sample_seed).choice(view.patterns, count, replace=False)
    sample = view.twin()
    sample.inputs = view.inputs.take(chosen, axis=1)
    sample.targets = view.targets.take(chosen, axis=1)
    if view.row_weights.size:
        sample.row_weights = view.row_weights[chosen]
    sample.patterns, sample.residual_count = count, sample.targets.size
    sample.scale *= view.patterns / count
    return sample
