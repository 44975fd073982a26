"""Keeps BLAS from adding threads of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from era_lab.native.compilation import fork_safe_lock

_lock = fork_safe_lock()
_holders = 0
_usual_counts: list[int] = []


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (it brings a second BLAS, which must be loaded to be seen)

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(library: Any, count: int) -> None:
    """threadpoolctl 3.8 ignores all threads but the one that set a count before, while it lives."""
    if library.num_threads != count:
        release = getattr(library, "clear_controlling_thread", lambda force: None)
        release(force=True)
        library.set_num_threads(count)
        release(force=True)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's own threads would change the order of sums, and crawl when a core is busy.

    Every thread that computes must enter this, since MKL and OpenMP keep a count for each.
    """
    global _holders, _usual_counts
    with _lock:
        if not _holders:
            _usual_counts = [library.num_threads for library in _libraries()]
        for library in _libraries():
            _set_threads(library, 1)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                for library, count in zip(_libraries(), _usual_counts, strict=True):
                    _set_threads(library, count)
