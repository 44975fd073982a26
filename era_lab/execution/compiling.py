"""Compiles a scenario's components, and the run's methods that they call, on two cores.

Numba holds the interpreter's lock, so the second core needs a process. That process only fills the
cache, whose keys cover all that is compiled: if it fails, this one compiles the same code itself.
"""

import atexit
import gc
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple, Self

from era_lab.core.batch import work
from era_lab.core.components import Kind
from era_lab.core.composition import Composition
from era_lab.core.engine import WORK, signature_of
from era_lab.core.gram import is_small
from era_lab.core.options import options_layout
from era_lab.core.running.model_forms import FORM, model_forms
from era_lab.errors import EraLabError
from era_lab.execution.job import Job, State
from era_lab.execution.provenance import provider
from era_lab.execution.remote.processes import Process
from era_lab.host.registry import registry
from era_lab.native.cache import code_folder
from era_lab.native.compilation import Compiled, compiling, jit_enabled, on_compile
from era_lab.native.garbage import OBJECTS_BETWEEN_COLLECTIONS
from era_lab.native.slot import Signature


class CoreFunction(NamedTuple):
    module: str
    name: str
    signature: Signature

    @classmethod
    def of(cls, function: Any, signature: Signature) -> Self:
        return cls(function.__module__, function.__name__, signature)


# What is compiled alone: a component's kind and name, a method's symbol, or one of those.
Unit = tuple[Kind, str] | str | CoreFunction

# The units that either process has begun. Each one's result is the methods that it calls.
_claims: dict[Unit, Future[list[str]]] = {}
_ready: set[Unit] = set()  # those that are compiled with all that they call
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

    needed = _units([job])
    if _ready.issuperset(needed):
        return
    # The process can start while this one imports Numba. `Path.is_dir` raises if access is denied.
    if not os.path.isdir(code_folder()):  # noqa: PTH112
        on_cache_miss()
    while _unfinished(needed):
        with compiling, on_compile(on_cache_miss):
            if not _unfinished(needed):  # another thread held the lock
                return
            # Rather than wait for the other process, work ahead.
            is_idle = not (
                _compile_next(needed, _compile) or _compile_next(_units(all_jobs), _compile)
            )
        if is_idle:
            _wait_for_any(needed)
    _ready.update(needed)


def _help(jobs: list[Job]) -> None:
    with suppress(EraLabError, OSError):
        code_folder().mkdir(parents=True, exist_ok=True)
        if os.access(code_folder(), os.W_OK):
            _compile_elsewhere(*(_units([job]) for job in jobs))
    _second_core.release()


def _compile_elsewhere(*by_job: list[Unit]) -> None:
    """Take the jobs in turn, so that the first can be set up and run meanwhile."""
    process = Process(OPENBLAS_NUM_THREADS="1")  # further threads would spin as BLAS loads
    atexit.register(process.kill)  # on Windows, it may crash if it ends itself inside LLVM
    every = [unit for units in by_job for unit in units]

    def compile_there(unit: Unit) -> list[str]:
        methods: list[str] = process.submit(_compile, unit).result()
        return methods

    try:
        process.submit(_warm_up).result()  # before any claim, so that nobody waits for it
        while _unfinished(every):
            if not any(_compile_next(units, compile_there) for units in by_job):
                _wait_for_any(every)
    finally:
        process.kill()
        atexit.unregister(process.kill)


def _units(jobs: Iterable[Job]) -> list[Unit]:
    """Name the compiled components that another process can find."""
    units: list[Unit] = [CoreFunction.of(work, WORK)]
    for job in jobs:
        if job.is_stopping:
            continue
        units += _model_units(job.experiment.composition)
        for part in job.experiment.composition.parts:
            plugin = provider(part.component)
            is_installed = plugin is not None and bool(plugin.module) and plugin.file is None
            if is_installed and isinstance(part.component.function, Compiled):
                units.append((part.component.kind, part.name))
    return units


def _model_units(composition: Composition) -> list[Unit]:
    task, order = composition.task, composition.model_order
    is_held = order < task.size or is_small(task.residual_count, task.size)  # as most tasks decide
    has_jacobian = is_held and "gauss-newton" in composition.needs
    forms = model_forms(task.size, order, has_jacobian=has_jacobian).values()
    return [CoreFunction.of(form, FORM) for form in forms if isinstance(form, Compiled)]


def _unfinished(units: list[Unit]) -> list[Unit]:
    """Return those still to be compiled, of the units and of all that they are known to call."""
    reached, unfinished = list(dict.fromkeys(units)), []
    for unit in reached:
        claim = _claims.get(unit)
        if claim is None or not claim.done():
            unfinished.append(unit)
        else:
            reached += [method for method in claim.result() if method not in reached]
    return unfinished


def _compile_next(units: list[Unit], compile_unit: Callable[[Unit], list[str]]) -> bool:
    """Compile the first that nobody has claimed, and tell whether there was one."""
    claim: Future[list[str]] = Future()
    for unit in _unfinished(units):
        if _claims.setdefault(unit, claim) is claim:
            methods = []
            try:
                methods = compile_unit(unit)
            finally:
                claim.set_result(methods)
            return True
    return False


def _wait_for_any(units: list[Unit]) -> None:
    claims = [_claims.get(unit) for unit in _unfinished(units)]
    if all(claims):
        wait(filter(None, claims), return_when=FIRST_COMPLETED)


def _warm_up() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    registry()
    import_module("era_lab.native.jit.structs")


def _compile(unit: Unit) -> list[str]:
    from era_lab.native.jit.functions import compile_function, compile_method

    if isinstance(unit, CoreFunction):
        function = getattr(import_module(unit.module), unit.name)
        return compile_function("era-lab", function, unit.signature, None)
    if isinstance(unit, str):
        return compile_method(unit)
    try:
        component = registry().get(*unit)
        layout = options_layout(component.options)
        return compile_function(str(component), component.function, signature_of(component), layout)
    except EraLabError:  # the engine of the job that needs it will say why
        return []
