"""Where components come from: installed distributions and single files."""

import os
import re
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import invalidate_caches
from importlib.metadata import EntryPoint, entry_points
from importlib.util import decode_source, find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from platformdirs import user_config_path

from era_lab.core.components import Component
from era_lab.errors import InputError, suggest
from era_lab.host.hookspecs import PROJECT
from era_lab.native.cache import digest
from era_lab.native.compilation import Compiled

OWN_DISTRIBUTION = "era-lab"


@dataclass(eq=False)
class Plugin:
    """One provider of components. A file's `distribution` is its name."""

    name: str
    distribution: str
    version: str = ""
    module: str = ""
    file: Path | None = None
    state: Literal["loaded", "failed", "disabled"] = "loaded"
    components: list[Component] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    groups: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # by kind and heading

    def is_called(self, name: str) -> bool:
        return canonical(name) in (canonical(self.distribution), canonical(self.name))

    def listing(self) -> dict[str, Any]:
        """Return what `plugins list` shows, as plain data."""
        return {
            "name": self.distribution,
            "version": self.version,
            "state": self.state,
            "components": [{"kind": c.kind, "name": c.name} for c in self.components],
            "problems": self.problems,
        }

    def sources(self) -> list[Path]:
        """Find its Python files without running any of them."""
        if self.file is not None:
            return [self.file]
        spec = find_spec(self.module.partition(".")[0]) if self.module else None
        if spec is None:
            return []
        if spec.submodule_search_locations:
            folders = map(Path, spec.submodule_search_locations)
            return [file for folder in folders for file in folder.rglob("*.py")]
        return [Path(spec.origin or "")]

    def search(self, pattern: str) -> re.Match[str] | None:
        """Look in its source, which is all that can be known of a plugin that is not loaded."""
        texts = (f.read_text("utf-8", errors="replace") for f in self.sources() if f.is_file())
        return next(filter(None, (re.search(pattern, text) for text in texts)), None)

    def explain(self, error: BaseException) -> str:
        """Name an error from loading, and the plugin's own line that led to it."""
        own = set(map(str, self.sources()))
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in own]
        place = f"{Path(frames[-1].filename).name}, line {frames[-1].lineno}: " if frames else ""
        first_line = str(error).strip().partition("\n")[0]
        return f"{place}{type(error).__name__}: {first_line}"


def installed_plugins() -> list[tuple[Plugin, EntryPoint]]:
    """List the entry points without importing any.

    The first to claim a name keeps it, so the built-ins lead: no plugin ever changes one.
    """
    found = [
        (Plugin(point.name, point.dist.name, point.dist.version, point.module), point)
        for point in entry_points(group=PROJECT)
        if point.dist is not None
    ]
    return sorted(found, key=lambda p: (p[0].distribution != OWN_DISTRIBUTION, p[0].distribution))


def distribution_called(name: str) -> str:
    """Return the installed plugin distribution that has this name, or an entry point of it."""
    plugins = [plugin for plugin, _ in installed_plugins()]
    owners = [plugin.distribution for plugin in plugins if plugin.is_called(name)]
    if not owners:
        advice = suggest(name, {plugin.distribution for plugin in plugins})
        raise InputError(f"No plugin called '{name}' is installed. {advice}")
    return next((owner for owner in owners if canonical(owner) == canonical(name)), owners[0])


def canonical(name: str) -> str:
    """Return the spelling under which package indexes compare names (PEP 503)."""
    return re.sub(r"[-_.]+", "-", name).lower()


def disabled_marker(distribution: str) -> Path:
    """Return the empty file whose presence keeps a distribution's plugins from being imported."""
    folder = Path(os.environ.get("ERA_LAB_CONFIG") or user_config_path("era-lab"))
    return folder / "disabled-plugins" / canonical(distribution)


def set_enabled(distribution: str, enabled: bool) -> None:
    """Decide whether later processes of this user import an installed plugin."""
    marker = disabled_marker(distribution)
    try:
        if enabled:
            marker.unlink(missing_ok=True)
        else:
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
    except OSError as error:
        raise InputError(f"{marker} cannot be changed: {error.strerror}.") from None


def declared_in(provider: object) -> Iterator[Component]:
    """Yield a module's components, but for those that it has imported from another package."""
    package = getattr(provider, "__name__", "").partition(".")[0]
    for member in vars(provider).values():
        if isinstance(member, Compiled) and isinstance(member.source, Component):
            raise TypeError(f"@compiled must be the lower decorator of the {member.source}")
        if isinstance(member, Component):
            home = getattr(member.function, "__module__", None) or package
            others = vars(sys.modules[home]).values() if home in sys.modules else ()
            if home.partition(".")[0] == package or not any(member is other for other in others):
                yield member


def import_file(path: Path) -> ModuleType:
    """Run a file as a module. Like a script, it may import its neighbours.

    Python's bytecode cache would miss an edit made within a second, so none is written, and the
    neighbours that an earlier call imported are read again.
    """
    for name in _neighbours.pop(path, []):
        sys.modules.pop(name, None)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    invalidate_caches()
    module = ModuleType(f"era_lab_file_{digest(path)[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    known, usual = set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        source = decode_source(path.read_bytes())
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    finally:
        sys.dont_write_bytecode = usual
        _neighbours[path] = [n for n in set(sys.modules) - known if _is_in(path.parent, n)]
    return module


_neighbours: dict[Path, list[str]] = {}


def _is_in(folder: Path, module: str) -> bool:
    file = Path(getattr(sys.modules[module], "__file__", None) or "")
    top = folder / module.partition(".")[0]
    return file == top.with_suffix(".py") or file.is_relative_to(top)
