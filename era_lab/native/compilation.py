"""The `compiled` decorator. It only marks a function: Numba is imported when a run needs it."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import update_wrapper
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_listener: ContextVar[Callable[[], None] | None] = ContextVar("listener", default=None)


def fork_safe_lock() -> Any:
    """Return a lock that a fork waits for: in the child, no thread would ever release it."""
    # A fork takes the locks that were registered last first, and the holder of ours may log.
    import logging  # noqa: F401

    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


compiling = fork_safe_lock()  # held while a back end is imported or at work


def jit_enabled() -> bool:
    return os.environ.get("ERA_LAB_JIT") != "0" and os.environ.get("NUMBA_DISABLE_JIT", "0") == "0"


class Compiled:
    """A function that compiled code calls as machine code, and Python code as it is written."""

    def __init__(
        self,
        source: Callable[..., Any],
        interpreted: Callable[..., Any] | None = None,
    ) -> None:
        update_wrapper(self, source)
        self.source = source
        self.interpreted = interpreted or source
        self.is_primitive = interpreted is not None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.interpreted(*args, **kwargs)

    @property
    def _numba_type_(self) -> Any:
        from era_lab.native.jit.functions import helper

        return helper(self)._numba_type_


def compiled(function: F) -> F:
    """Have Numba compile a component, or a helper that compiled components call."""
    return cast("F", Compiled(function))


def primitive(interpreted: Callable[..., Any]) -> Callable[[F], F]:
    """Pair allocation-free loops, for compiled callers, with a NumPy call for Python ones."""
    return lambda loops: cast("Any", Compiled(loops, interpreted))


@contextmanager
def on_compile(listener: Callable[[], None]) -> Iterator[None]:
    """Call `listener` whenever this thread has to compile, so that a view can say so."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def announce_compile() -> None:
    if listener := _listener.get():
        listener()


class Intrinsic:
    """Stands for a function of `jit.intrinsics`, which only compiled code can call."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, *_: Any) -> Any:
        raise TypeError(f"{self.__name__} is for compiled code only")

    @property
    def _numba_type_(self) -> Any:
        from numba.core.registry import cpu_target

        from era_lab.native.jit import intrinsics

        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(getattr(intrinsics, self.__name__))
