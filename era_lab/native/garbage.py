"""Spares work that makes very many objects and calls two costs of Python's own."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

OBJECTS_BETWEEN_COLLECTIONS = 100_000  # most of a command's objects are imported, and stay
ROOM_FOR_FRAMES = 2**15  # words. CPython rounds a frame that is just over this up to twice as many.


@contextmanager
def without_collecting() -> Iterator[None]:
    """For work that makes very many objects, where looking for cycles among them is slow."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def with_room_for_frames(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let a function's calls go deep without asking the system for memory.

    CPython keeps frames in chunks of 16 kB, and maps and unmaps one whenever a call crosses an
    edge. That took a tenth of Numba's time. One very large frame leaves room behind it.
    """
    function.__code__ = function.__code__.replace(co_stacksize=ROOM_FOR_FRAMES)
    return function
