"""The pluggy host: finds plugins, and keeps their components by kind and name."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, TypeVar

import pluggy

from era_lab.core.components import ALL_PLURALS, PLURALS, AnyKind, Component, Optimiser, Strategy
from era_lab.core.options import declared
from era_lab.errors import ComponentError, EraLabError, InputError, suggest
from era_lab.host import hookspecs
from era_lab.host.providers import (
    Plugin,
    declared_in,
    disabled_marker,
    distribution_called,
    import_file,
    installed_plugins,
)

C = TypeVar("C", bound=Component)

SCRIPT = "this script"

# What the plugin now being imported has passed to `register`.
_registered: ContextVar[list[Component] | None] = ContextVar("registered", default=None)


class Registry:
    """A plugin that fails, or reuses a name, is noted in `problems` and stops nothing else."""

    def __init__(self) -> None:
        self.plugins: list[Plugin] = []
        self._components: dict[AnyKind, dict[str, Component]] = {kind: {} for kind in ALL_PLURALS}

    def load_installed(self) -> None:
        """Load each entry point here: pluggy's loader stops at the first broken one."""
        for plugin, point in installed_plugins():
            if os.access(disabled_marker(plugin.distribution), os.F_OK):
                plugin.state = "disabled"
                self.plugins.append(plugin)
            else:
                self.add_plugin(plugin, point.load)

    def add_plugin(self, plugin: Plugin, load: Callable[[], object]) -> None:
        """Collect what the object that `load` returns has to offer."""
        self.plugins.append(plugin)
        offered: list[Component] = []
        token = _registered.set(offered)
        try:
            with redirect_stdout(sys.stderr):  # a stray print must not spoil `--json`
                provider = load()
            version = getattr(provider, "ERA_LAB_API", 1)
            if version == hookspecs.API_VERSION:
                offered += _offered_by(provider)
                groups = getattr(provider, "ERA_LAB_GROUPS", {})
                plugin.groups = {
                    (kind, str(heading)): list(names)
                    for kind, headings in groups.items()
                    for heading, names in headings.items()
                }
        except (Exception, SystemExit) as error:
            plugin.problems.append(f"could not be loaded: {plugin.explain(error)}")
            # One for another API may well fail before it states its version.
            stated = plugin.search(r"(?m)^ERA_LAB_API\s*=\s*(\d+)")
            version = int(stated[1]) if stated else hookspecs.API_VERSION
        finally:
            _registered.reset(token)
        if version != hookspecs.API_VERSION:
            plugin.problems = [
                f"was written for version {version!r} of the plugin API, "
                f"but this era-lab has version {hookspecs.API_VERSION}."
            ]
        if not (offered or plugin.problems):
            plugin.problems.append("offers no component.")
        if plugin.problems:
            plugin.state = "failed"
            return
        for component in dict.fromkeys(offered):
            if clash := self._clash(component):
                plugin.problems.append(f"offers the {component}, but {clash}")
            else:
                self._add(plugin, component)

    def add_file(self, path: Path) -> Plugin:
        for earlier in [plugin for plugin in self.plugins if plugin.sources() == [path]]:
            self.remove(earlier)
        plugin = Plugin(path.stem, path.name, file=path)
        self.add_plugin(plugin, partial(import_file, path))
        if plugin.state == "loaded" and plugin.problems:
            # Going on would run another method under the name that the user gave to theirs.
            self.remove(plugin)
            raise InputError(f"{path.name} {plugin.problems[0]}")
        return plugin

    def add_component(self, component: Component) -> None:
        """Add a script's component, in place of one that it added earlier under that name."""
        script = next((p for p in self.plugins if p.name == SCRIPT), Plugin(SCRIPT, SCRIPT))
        holder = self._components[component.kind].get(component.name)
        if holder in script.components:
            script.components.remove(holder)
        elif clash := self._clash(component):
            raise InputError(f"The {component} cannot be registered: {clash}")
        if script not in self.plugins:
            self.plugins.append(script)
        self._add(script, component)

    def remove(self, plugin: Plugin) -> None:
        self.plugins.remove(plugin)
        for component in plugin.components:
            del self._components[component.kind][component.name]

    def _clash(self, component: Component) -> str | None:
        holder = self._components[component.kind].get(component.name)
        return f"{self.provider(holder).distribution} has that name already." if holder else None

    def _add(self, plugin: Plugin, component: Component) -> None:
        self._components[component.kind][component.name] = component
        plugin.components.append(component)
        declared.cache_clear()  # its choices may name components

    @property
    def problems(self) -> list[str]:
        return [
            f"The plugin {plugin.distribution} {problem}"
            for plugin in self.plugins
            for problem in plugin.problems
        ]

    @property
    def files(self) -> list[Path]:
        """The files that `load_file` has loaded, which another process needs to load too."""
        return [plugin.file for plugin in self.plugins if plugin.file is not None]

    def components(self, kind: AnyKind) -> list[Any]:
        return [component for _, component in sorted(self._components[kind].items())]

    def grouped(self, kind: AnyKind) -> dict[str, list[Any]]:
        """Return the components under headings: their plugins' own, and then one for the rest."""
        groups: dict[str, list[Any]] = {}
        for plugin in self.plugins:
            left = {c.name: c for c in self.components(kind) if c in plugin.components}
            count = len(left)
            for (grouped_kind, heading), names in plugin.groups.items():
                if grouped_kind != kind:
                    continue
                if members := [left.pop(name) for name in names if name in left]:
                    groups.setdefault(heading, []).extend(members)
            if left:
                heading = "others" if len(left) < count else f"from {plugin.distribution}"
                groups.setdefault(heading, []).extend(left.values())
        return groups

    def default(self, kind: Literal["optimiser", "strategy"], offers: frozenset[str]) -> Any:
        """Of the defaults that a task allows, take the earliest plugin's with the most needs."""
        for plugin in self.plugins:
            methods = [c for c in plugin.components if isinstance(c, Optimiser | Strategy)]
            defaults = [method for method in methods if method.kind == kind and method.is_default]
            if able := [method for method in defaults if method.needs <= offers]:
                return max(able, key=lambda method: len(method.needs))
        raise InputError(f"No loaded plugin has a default {kind} for this task, so name one.")

    def get(self, kind: AnyKind, name: str) -> Any:
        if component := self._components[kind].get(name.lower()):
            return component
        for other, names in self._components.items():
            if name.lower() in names and (other in PLURALS) == (kind in PLURALS):
                article = "an" if other[0] in "aeiou" else "a"
                raise InputError(f"There is no {kind} '{name}': that is {article} {other}.")
        raise self.unavailable(name, kind) or InputError(
            f"There is no {kind} '{name}'. {suggest(name, self._components[kind])}"
        )

    def unavailable(self, name: str, kind: str = "component") -> EraLabError | None:
        """Say why a name is missing, if it belongs to a plugin that is not loaded."""
        quoted = f"[\"']{re.escape(name.lower())}[\"']"
        for plugin in self.plugins:
            if plugin.state != "loaded" and plugin.search(quoted):
                owner = f"The {kind} '{name}' belongs to the plugin {plugin.distribution}, which"
                if plugin.state == "failed":
                    return ComponentError(f"{owner} {plugin.problems[0]}")
                command = f"era-lab plugins enable {plugin.distribution}"
                return InputError(f"{owner} is disabled. To use it, run: {command}")
        return None

    def provider(self, component: Component) -> Plugin:
        return next(plugin for plugin in self.plugins if component in plugin.components)

    def named(self, name: str) -> list[Component]:
        """Return the components, of any kind, that have this name."""
        kinds = self._components.values()
        if found := [names[name.lower()] for names in kinds if name.lower() in names]:
            return found
        advice = suggest(name, {known for names in kinds for known in names})
        raise self.unavailable(name) or InputError(f"Nothing is called '{name}'. {advice}")

    def installed(self, name: str) -> list[Plugin]:
        """Return a distribution's plugins, given its name or an entry point's."""
        distribution = distribution_called(name)
        return [plugin for plugin in self.plugins if plugin.distribution == distribution]


def _offered_by(provider: object) -> Iterator[Component]:
    """Ask a plugin's hooks. One that has none offers every component that it declares."""
    manager = pluggy.PluginManager(hookspecs.PROJECT)
    manager.add_hookspecs(hookspecs)
    manager.register(provider, "plugin")
    manager.check_pending()
    if not manager.get_hookcallers(provider):
        yield from declared_in(provider)
    for kind, plural in ALL_PLURALS.items():
        hook = f"{hookspecs.PROJECT}_{plural}"
        for components in getattr(manager.hook, hook)():
            for component in components:
                if not isinstance(component, Component) or component.kind != kind:
                    raise TypeError(f"{hook} gave {component!s:.60}, which is no {kind}")
                yield component


@cache
def registry() -> Registry:
    """Return this process's registry, with every installed plugin loaded."""
    installed = Registry()
    installed.load_installed()
    return installed


def load_file(path: str | Path) -> Plugin:
    """Load the components of one Python file. Loading it again replaces them.

    A file that fails to import is noted in `problems`, like any plugin, and fails only the
    experiments that name its components. A missing file or a name that is taken is an error.
    """
    file = Path(path).expanduser().resolve()
    if file.suffix.lower() != ".py" or not file.is_file():
        raise InputError(f"There is no Python file '{path}'. A plugin file's name ends in .py.")
    return registry().add_file(file)


def register(component: C) -> C:
    """Make a component available by name in this process. It also works as a decorator."""
    if not isinstance(component, Component):
        raise InputError(
            f"{component!r:.60} is no component. Decorate it with task, optimiser, line_search, "
            "trust_region, strategy, activation, loss, recipe or export from era_lab.plugin, as in "
            '@optimiser("my-method").'
        )
    if (loading := _registered.get()) is not None:
        loading.append(component)
    else:
        registry().add_component(component)
    return component
