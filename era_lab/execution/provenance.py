"""What an experiment's runs depend on: its options, its data and the code of its components."""

import hashlib
import platform
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from era_lab.core.components import Component
from era_lab.core.composition import Configured
from era_lab.errors import InputError
from era_lab.host.providers import Plugin
from era_lab.host.registry import registry
from era_lab.native.cache import digest, own_digest, source_digest
from era_lab.native.compilation import jit_enabled
from era_lab.native.fingerprint import fingerprint
from era_lab.scenarios.experiment import Experiment
from era_lab.version import __version__


def parts(experiment: Experiment) -> list[Configured[Any]]:
    """Return every component of an experiment, nested ones included."""
    return [*filter(None, [experiment.task_source]), *experiment.composition.parts]


def provider(component: Component) -> Plugin | None:
    return next((plugin for plugin in registry().plugins if component in plugin.components), None)


@cache
def engine_digest() -> str:
    return digest(*map(own_digest, ("native", "core", "network")))


@cache
def source_of(component: Component) -> str:
    """Hash the package or file that defines a component. A script or notebook is no such file."""
    name = getattr(component.function, "__module__", None) or ""
    module = sys.modules.get(name.partition(".")[0]) or sys.modules.get(name)
    if name == "__main__" or module is None:
        return ""
    if folders := getattr(module, "__path__", None):
        return digest(*(_folder_digest(Path(folder)) for folder in folders))
    file = Path(getattr(module, "__file__", None) or "")
    return _file_digest(file) if file.is_file() else ""


_folder_digest = cache(source_digest)


@cache
def library_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numba", "numpy", "scipy")}
    return {"era-lab": __version__, "python": platform.python_version(), **libraries}


def plugin_versions(experiment: Experiment) -> dict[str, str]:
    providers = filter(None, (provider(part.component) for part in parts(experiment)))
    return {plugin.distribution: plugin.version for plugin in providers}


class Identities:
    """Gives experiments their keys, hashing each task and component that they share just once."""

    def __init__(self) -> None:
        self.checksum = cache(lambda task: task.checksum())
        self._code = cache(self._code_digest)
        self._file = cache(_file_digest)

    def key(self, experiment: Experiment) -> str:
        """Experiments with one key have the same run i, whatever their numbers of runs."""
        starts = experiment.starts
        return digest(
            engine_digest(),
            jit_enabled(),
            self.checksum(experiment.task),
            None if starts is None else hashlib.sha256(starts.tobytes()).hexdigest(),
            experiment.settings.model_dump(exclude={"runs"}),
            sorted(plugin_versions(experiment).items()),
            [self._part(part) for part in parts(experiment)],
        )

    def _part(self, part: Configured[Any]) -> object:
        options = part.options.model_dump(mode="json", exclude=set(part.nested))
        options |= {key: inner and inner.name for key, inner in part.nested.items()}
        # A file counts by its contents, so that a study can move to another folder or machine.
        options |= {key: self._file(path) for key, path in part.options if isinstance(path, Path)}
        return str(part.component), options, self._code(part.component)

    @staticmethod
    def _code_digest(component: Component) -> str:
        # Loading a task's data may fill caches. What it built is covered by the task's checksum.
        code = [component.function, getattr(component, "watch", None), component.options]
        is_covered = component.kind == "task" and source_of(component)
        facts = [item for item in vars(component).values() if isinstance(item, int | str | None)]
        return digest(source_of(component), facts, "" if is_covered else fingerprint(code))


def _file_digest(path: Path) -> str:
    try:
        if not path.is_file():
            return path.name
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
