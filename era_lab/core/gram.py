"""Sums J'J for every kind of task, under one rule for precision.

J'J is rough, in single precision or 16-bit integers, while the damping dwarfs its rounding. The
gradient never passes through here, so the minima stay where they are.
"""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, partial
from itertools import cycle
from typing import TypeVar

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.sharing import LEAST_SHARED_ORDER, shared_map
from era_lab.core.task_view import TaskView
from era_lab.native import gram
from era_lab.native.compilation import jit_enabled

T = TypeVar("T")

SINGLE = np.finfo(np.float32)
ROUNDING_MARGIN = 4.0  # damping this many times the rounding error of J'J hides that error
LEAST_ROUNDING = float(SINGLE.tiny / SINGLE.eps)  # below this, underflow is the larger error
USUAL_FIRST_DAMPING = 1e-3  # a trust region chooses its own only once it has seen J'J
# Up to both of these sizes, J is held whole and multiplied in double precision.
MOST_HELD_NUMBERS = 2**18
MOST_HELD_PRODUCTS = 2**23
LEAST_SHARED_PRODUCTS = 2**30  # multiplications, which repay handing work to other threads
# A window of J stays in the cache. Rows of a power of two would compete for the same lines of it.
NUMBERS_IN_A_WINDOW = 130_000
LEAST_RESIDUALS_IN_A_WINDOW = 500
# Each part of the residuals has a J'J of its own, which a thread can sum alone.
LEAST_RESIDUALS_IN_A_PART = 2048
LEAST_RESIDUALS_PER_WEIGHT = 8  # in a part, so that adding up the parts costs little
NUMBERS_IN_ALL_PARTS = 2**24
LARGEST_KEPT_BYTES = 2**24  # glibc takes no notice of blocks from twice this size
MOST_STREAMED_PARTS = 4  # one thread that supplies J keeps no more than these busy


def is_small(residual_count: int, size: int) -> bool:
    """Tell whether a Jacobian is so small that blocks and precisions would only cost time."""
    numbers = residual_count * size
    return numbers <= MOST_HELD_NUMBERS and numbers * size <= MOST_HELD_PRODUCTS


def is_large(residual_count: int, size: int) -> bool:
    """Tell whether J'J takes long enough to be worth two threads."""
    return residual_count * size**2 > LEAST_SHARED_PRODUCTS


def residuals_in_a_window(size: int) -> int:
    return max(LEAST_RESIDUALS_IN_A_WINDOW, NUMBERS_IN_A_WINDOW // size)


def part_count(residual_count: int, size: int) -> int:
    """The sizes alone decide the parts and the order of their sums, so threads change no result."""
    least_rows = max(LEAST_RESIDUALS_IN_A_PART, LEAST_RESIDUALS_PER_WEIGHT * size)
    count = min(residual_count // least_rows, NUMBERS_IN_ALL_PARTS // size**2)
    least = 2 if is_large(residual_count, size) else 1
    return max(count, least)


@cache
def _keep_freed_memory() -> None:
    """glibc hands back what it holds beyond twice the largest block that it has seen freed.

    Every epoch would then fault its windows in again, which took up to a fifth of a fit.
    """
    np.empty(LARGEST_KEPT_BYTES, np.uint8)


class GramSum:
    """One run's way to fill `view.gram`."""

    def __init__(self) -> None:
        _keep_freed_memory()
        self._rounding = 0.0  # that single precision would have left in the latest J'J

    def fill(self, view: TaskView, summed: Callable[[gram.Precision], tuple[Matrix, T]]) -> T:
        """Choose the precision, and have `summed` return a total from `add`, and one thing more."""
        is_first = view.damping == math.inf  # then no earlier stage or run has a say
        damping = (USUAL_FIRST_DAMPING if is_first else view.damping) / view.scale
        is_rough = is_first or damping > ROUNDING_MARGIN * self._rounding
        total, more = summed(np.float32 if is_rough else np.float64)
        if is_rough and not LEAST_ROUNDING < _rounding(total, view.size) < damping:
            total, more = summed(np.float64)
        self._rounding = _rounding(total, view.size)
        shares = view.threads if view.size >= LEAST_SHARED_ORDER else 1
        shared_map(view, partial(gram.mirror_into, view.gram, total, shares=shares), range(shares))
        return more

    def add(self, total: Matrix, window: Matrix) -> None:
        """Add the products of a window of J', which has a contiguous row for each weight."""
        add_products = self._add_rough if total.dtype == np.float32 else gram.add_products
        add_products(total, window)

    def stream(self, view: TaskView, blocks: Iterable[Matrix], precision: gram.Precision) -> Matrix:
        """Return the total for blocks of J. This thread makes them, and others may add them up."""
        parts = min(part_count(view.residual_count, view.size), MOST_STREAMED_PARTS)
        totals = [gram.zeros(view.size, precision) for _ in range(parts)]
        firsts = range(0, view.residual_count, residuals_in_a_window(view.size))
        is_added = [threading.Event() for _ in firsts]

        def add_in_turn(numbered: tuple[int, Matrix]) -> None:
            """Each total takes its windows in order, whichever threads add them."""
            index, window = numbered
            try:
                if index >= parts:
                    is_added[index - parts].wait()
                self.add(totals[index % parts], window)
            finally:
                is_added[index].set()

        ahead = parts if min(view.threads, parts) > 1 else 0
        windows = _windows(view, blocks, precision, held=ahead + 1)
        shared_map(view, add_in_turn, enumerate(windows), ahead)
        for total in totals[1:]:
            totals[0] += total
        return totals[0]

    def of_held_rows(self, view: TaskView, _: Vector, __: Vector) -> float:
        """The operation for a task that holds a large J in `view.jacobian_rows`."""
        stream = partial(self.stream, view, [view.jacobian_rows.T])
        return self.fill(view, lambda precision: (stream(precision), 0.0))

    @cached_property
    def _add_rough(self) -> gram.AddProducts:
        return gram.rough_products(may_compile=jit_enabled())


def _rounding(total: Matrix, size: int) -> float:
    """Return about what single precision moves an eigenvalue of this J'J by."""
    return float(SINGLE.eps) * float(total.diagonal()[:size].sum()) / math.sqrt(size)


def _windows(
    view: TaskView, blocks: Iterable[Matrix], precision: gram.Precision, held: int
) -> Iterator[np.ndarray]:
    """Copy blocks of any heights into windows of J', of which the last `held` stay as they are."""
    size, remaining = view.size, view.residual_count
    width = min(residuals_in_a_window(size), remaining)
    rooms = cycle(np.empty((held, size * width), precision))
    window, filled = next(rooms).reshape(size, width), 0
    for block in blocks:
        taken = 0
        while taken < len(block):
            count = min(len(block) - taken, window.shape[1] - filled)
            window[:, filled : filled + count] = block[taken : taken + count].T
            taken += count
            filled += count
            if filled == window.shape[1]:
                yield window
                remaining -= filled
                width = min(width, remaining)
                window, filled = next(rooms)[: size * width].reshape(size, width), 0
