"""An experiment as names and options, and the functions that rebuild and train it elsewhere."""

import threading
import time
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix
from era_lab.core.components import Component, Kind
from era_lab.core.engine import Engine, draw_batch
from era_lab.errors import InputError
from era_lab.execution.provenance import Identities, engine_digest, parts, provider, source_of
from era_lab.execution.run_table import Runs
from era_lab.execution.threads import one_blas_thread
from era_lab.host.registry import load_file, registry
from era_lab.native.compilation import jit_enabled
from era_lab.scenarios.experiment import Experiment, TaskCache, compose
from era_lab.version import __version__


class Code(NamedTuple):
    """What a process runs for the engine or a component."""

    release: str
    source: str


class RemoteExperiment(NamedTuple):
    session: str  # within one, a worker reads plugin files and data just once
    files: tuple[Path, ...]
    engine: Code
    components: dict[tuple[Kind, str], Code]
    tables: dict[str, Any]
    checksum: str
    key: str | None  # if given, even the plugins' variables must be as they are here

    @classmethod
    def of(cls, experiment: Experiment, session: str, checksum: str) -> "RemoteExperiment":
        components = [part.component for part in parts(experiment)]
        files = [plugin.file for plugin in map(provider, components) if plugin and plugin.file]
        return cls(
            session,
            tuple(dict.fromkeys(files)),
            _engine_code(),
            {(component.kind, component.name): _code(component) for component in components},
            experiment.portable(),
            checksum,
            None,
        )


def obstacle(experiment: Experiment) -> str | None:
    """Name what keeps another process from rebuilding an experiment, if anything does."""
    if experiment.task_source is None:
        return "its task is a Python object"
    for part in parts(experiment):
        plugin = provider(part.component)
        if plugin is None or not (plugin.module or plugin.file):
            return f"the {part.component} exists only in this process"
    return None


def _engine_code() -> Code:
    return Code(
        f"era-lab {__version__}{'' if jit_enabled() else ' (ERA_LAB_JIT=0)'}", engine_digest()
    )


def _code(component: Component) -> Code:
    plugin = registry().provider(component)
    return Code(f"{plugin.distribution} {plugin.version}".strip(), source_of(component))


def _match(found: Code, wanted: Code) -> None:
    if found.release != wanted.release:
        raise InputError(f"It has {found.release}, not {wanted.release}.")
    if found.source != wanted.source:
        raise InputError(f"Its copy of {wanted.release} has different source code.")


class _Session:
    """What a worker keeps for one session. A long-lived worker serves many."""

    def __init__(self) -> None:
        self._tasks: TaskCache = {}
        self._identities = Identities()
        self._files: set[Path] = set()
        self._experiments: dict[str, Experiment] = {}
        self.thread = threading.local()
        self.turns = threading.Lock()

    def check_code(self, recipe: RemoteExperiment) -> None:
        _match(_engine_code(), recipe.engine)
        for plugin in [p for p in registry().plugins if p.file and p.file not in self._files]:
            registry().remove(plugin)  # another session's, whose names might clash
        for file in set(recipe.files) - self._files:
            load_file(file)
            self._files.add(file)
        for (kind, name), wanted in recipe.components.items():
            try:
                component = registry().get(kind, name)
            except InputError:
                raise InputError(f"It lacks {wanted.release}, for the {kind} '{name}'.") from None
            _match(_code(component), wanted)

    def experiment(self, recipe: RemoteExperiment) -> Experiment:
        if (name := repr(recipe)) not in self._experiments:
            self.check_code(recipe)
            built = compose(**recipe.tables, tasks=self._tasks)
            if self._identities.checksum(built.task) != recipe.checksum:
                raise InputError(f"Its data for the task '{built.labels['task']}' differ.")
            if recipe.key is not None and recipe.key != self._identities.key(built):
                raise InputError("Its plugins' variables differ.")
            self._experiments[name] = built
        return self._experiments[name]


_lock = threading.Lock()


@lru_cache(maxsize=4)
def _session(session: str) -> _Session:
    return _Session()


def inspect(recipes: list[RemoteExperiment]) -> None:
    """Raise what would stop this process from giving the same results."""
    with _lock:
        for recipe in recipes:
            _session(recipe.session).experiment(recipe)


def train(recipe: RemoteExperiment, rows: range, starts: Matrix | None) -> tuple[Runs, float]:
    """Return the runs, and the seconds that training them took."""
    with _lock:
        session = _session(recipe.session)
        experiment = session.experiment(recipe)
    settings, own = experiment.settings, session.thread
    if getattr(own, "experiment", None) is not experiment:
        own.engine, own.experiment = Engine(experiment.composition, settings), experiment
    indices = np.arange(rows.start, rows.stop)
    with nullcontext() if experiment.task.is_thread_safe else session.turns, one_blas_thread():
        began = time.perf_counter()
        batch = draw_batch(experiment.task, settings, settings.seed, indices, starts)
        own.engine.train(batch)
        runs = Runs.of(batch)
        if not experiment.task.is_thread_safe:
            runs = runs.measured(experiment)
    return runs, time.perf_counter() - began
