"""Compiles a scenario's components on two cores.

Numba holds the interpreter's lock, so the second core needs a process. That process only fills the
cache, whose keys cover all that is compiled: if it fails, this one compiles the same code itself.
"""

import atexit
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from itertools import takewhile

from era_lab.core.batch import work
from era_lab.core.components import Kind, Step
from era_lab.core.engine import BODY, STEPS, WORK
from era_lab.core.options import options_layout
from era_lab.errors import EraLabError
from era_lab.execution.job import Job, State
from era_lab.execution.provenance import provider
from era_lab.execution.remote.processes import Process
from era_lab.host.registry import registry
from era_lab.native.cache import cache_folder
from era_lab.native.compilation import Compiled, compiling, jit_enabled, on_compile
from era_lab.native.slot import Slot

Name = tuple[Kind, str]

# The components that either process has begun, each with the event of its end.
_claims: dict[Name, threading.Event] = {}
_second_core = threading.Lock()
if hasattr(os, "register_at_fork"):  # in a forked child, nobody would end the second core's claim
    os.register_at_fork(after_in_child=_claims.clear)


def compile_job(job: Job, all_jobs: list[Job]) -> None:
    """Compile what a job needs. Once the cache lacks something, a process helps with `all_jobs`."""
    if not jit_enabled():
        return

    def on_cache_miss() -> None:
        job.enter(State.COMPILING)
        if _second_core.acquire(blocking=False):
            threading.Thread(target=_help, args=[all_jobs], daemon=True).start()

    needed = list(_installed_components([job]))
    if not _claims.keys() >= set(needed):
        with compiling, on_compile(on_cache_miss):
            Slot().fill("era-lab", work, WORK)
            _compile_here(needed)
            # Rather than wait for the other process, work ahead.
            later = _installed_components(all_jobs)
            _compile_here(takewhile(lambda _: not _are_compiled(needed), later))
    for name in needed:
        _claims[name].wait()


def _are_compiled(names: list[Name]) -> bool:
    return all(_claims[name].is_set() for name in names)


def _compile_here(names: Iterable[Name]) -> None:
    for name, finished in _unclaimed(names):
        try:
            with suppress(EraLabError):  # the engine of the job that needs it will say why
                _compile(name)
        finally:
            finished.set()


def _help(jobs: list[Job]) -> None:
    with suppress(EraLabError, OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        if os.access(cache_folder(), os.W_OK):
            _compile_elsewhere(_installed_components(jobs))
    _second_core.release()


def _compile_elsewhere(names: Iterable[Name]) -> None:
    process = Process()
    atexit.register(process.kill)  # on Windows, it may crash if it ends itself inside LLVM
    try:
        process.submit(_warm_up).result()  # before any claim, so that nobody waits for it
        for name, finished in _unclaimed(names):
            try:
                process.submit(_compile, name).result()
            finally:
                finished.set()
    finally:
        process.kill()
        atexit.unregister(process.kill)


def _installed_components(jobs: Iterable[Job]) -> Iterator[Name]:
    """Name the compiled components that another process can find."""
    for job in jobs:
        if job.is_stopping:
            continue
        for part in job.experiment.composition.parts:
            plugin = provider(part.component)
            is_installed = plugin is not None and bool(plugin.module) and plugin.file is None
            if is_installed and isinstance(part.component.function, Compiled):
                yield part.component.kind, part.name


def _unclaimed(names: Iterable[Name]) -> Iterator[tuple[Name, threading.Event]]:
    for name in names:
        finished = threading.Event()
        if _claims.setdefault(name, finished) is finished:
            yield name, finished


def _warm_up() -> None:
    registry()
    import_module("era_lab.native.jit.structs")


def _compile(name: Name) -> None:
    from era_lab.native.jit.functions import entry_point

    component = registry().get(*name)
    signature = STEPS[component.family] if isinstance(component, Step) else BODY
    layout = options_layout(component.options)
    entry_point(str(component), component.function, signature, layout)
