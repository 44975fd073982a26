"""`era-lab plugins`."""

import json as json_format
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter
from rich.table import Table

from era_lab.cli.exits import FAILED, OK
from era_lab.cli.output import console, print_json, warn
from era_lab.core.components import ALL_PLURALS, Component
from era_lab.errors import InputError, suggest
from era_lab.host import installer
from era_lab.host.hookspecs import PROJECT
from era_lab.host.providers import OWN_DISTRIBUTION, Plugin, distribution_called, set_enabled
from era_lab.host.registry import load_file, registry
from era_lab.native.cache import cache_folder
from era_lab.testing import scaffold

app = App(name="plugins", help="List, create, check, install and remove plugins.")


@app.command(name="list")
def list_plugins(*, json: bool = False) -> None:
    """Show who provides what, and why any plugin failed to load.

    Args:
        json: Print one JSON object in place of text.
    """
    listings = [plugin.listing() for plugin in registry().plugins]
    if json:
        print_json({"plugins": listings})
    else:
        for listing in listings:
            _print_listing(listing)


def _print_listing(listing: dict[str, Any]) -> None:
    state = "" if listing["state"] == "loaded" else f" ({listing['state']})"
    console().print(f"{listing['name']} {listing['version']}{state}", style="bold")
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    table.add_column(min_width=10, no_wrap=True)
    table.add_column(max_width=86, overflow="fold")
    for kind, plural in ALL_PLURALS.items():
        if names := sorted(c["name"] for c in listing["components"] if c["kind"] == kind):
            table.add_row(plural, ", ".join(names))
    if table.rows:
        console().print(table)
    for problem in listing["problems"]:
        console().print(f"  It {problem}", style="red")


@app.command
def new(name: Path, /, *, kind: str = "optimiser") -> None:
    """Write a package with a working method, tests, a scenario and a README.

    Args:
        name: The new folder, after which the package and the method are named.
        kind: One of task, optimiser, step, strategy, activation, loss, recipe or export.
    """
    chosen = [known for known in ALL_PLURALS if known == kind.lower().replace("mizer", "miser")]
    if not chosen:
        raise InputError(f"There is no kind '{kind}'. {suggest(kind, ALL_PLURALS)}")
    written = scaffold.create(name, chosen[0])
    print(*written, sep="\n")
    folder = shlex.quote(str(name))
    print(
        f"\nPut your method in {written[0]}. Then:\n"
        f"  era-lab plugins check {folder}\n"
        f"  era-lab plugins install --editable {folder}\n"
        f"  {scaffold.trial_command(name, chosen[0])}",
        file=sys.stderr,
    )


@app.command
def check(*names: str, examples: int = 50, seed: int = 0, json: bool = False) -> int:
    """Hold components to the contract that the built-ins pass.

    Args:
        names: Distributions, components (with any options), .py files or package folders. By
            default, every plugin that you have added or, without any, the built-ins.
        examples: Problems to generate for each component.
        seed: Decides which.
        json: Print one JSON object in place of text.
    """
    from hypothesis.configuration import set_hypothesis_home_dir

    set_hypothesis_home_dir(cache_folder() / "hypothesis")  # else it litters the current folder
    from era_lab import testing

    if examples < 1:
        raise InputError("--examples must be at least 1.")
    subjects = [subject for name in names for subject in _subjects(name)] or _added_plugins()
    plugins = [subject for subject in subjects if isinstance(subject, Plugin)]
    problems = [f"The plugin {p.distribution} {problem}" for p in plugins for problem in p.problems]
    reports = []
    for subject in subjects:
        for spec in subject.components if isinstance(subject, Plugin) else [subject]:
            reports.append(testing.check(spec, examples=examples, seed=seed))
            if not json:
                print(reports[-1], flush=True)
    good, skipped = sum(r.passed for r in reports), sum(bool(r.skipped) for r in reports)
    failed = len(reports) - good - skipped + len(problems)
    passed = good > 0 and not failed
    if json:
        entries = [report.listing() for report in reports]
        print_json({"passed": passed, "problems": problems, "components": entries})
    else:
        print(*(f"FAILED  {problem}\n" for problem in problems), sep="", end="")
        print(f"{good} passed, {failed} failed, {skipped} skipped")
    return OK if passed else FAILED


def _added_plugins() -> list[Any]:
    enabled = [plugin for plugin in registry().plugins if plugin.state != "disabled"]
    return [plugin for plugin in enabled if plugin.distribution != OWN_DISTRIBUTION] or enabled


def _subjects(name: str) -> list[Any]:
    """Return the plugins or the components that a name stands for."""
    if name.endswith(".py"):
        return [load_file(name)]
    if Path(name, "pyproject.toml").is_file():
        return _project(Path(name).resolve())
    try:
        plugins = registry().installed(name)
    except InputError:
        component, colon, _ = name.partition(":")
        found: list[Component] = registry().named(component)
        return [name] if colon else found
    if plugins[0].state == "disabled":
        raise InputError(f"The plugin {plugins[0].distribution} is disabled.")
    return plugins


def _project(folder: Path) -> list[Plugin]:
    """Load a package's entry points from its source, in place of any installed copy."""
    file = folder / "pyproject.toml"
    try:
        project = tomllib.loads(file.read_text("utf-8-sig"))["project"]
        name, points = project["name"], dict(project["entry-points"][PROJECT])
    except (KeyError, TypeError):
        raise InputError(f"{file} needs a name and [project.entry-points.era_lab].") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{file} cannot be read: {error}.") from None
    sys.path[:0], sys.dont_write_bytecode = [str(folder), str(folder / "src")], True
    plugins = []
    for point in (EntryPoint(key, str(value), PROJECT) for key, value in points.items()):
        for installed in [p for p in registry().plugins if p.module == point.module]:
            registry().remove(installed)
        plugins.append(Plugin(point.name, name, module=point.module))
        registry().add_plugin(plugins[-1], point.load)
    return plugins


@app.command
def install(spec: str, /, *, editable: Annotated[bool, Parameter(alias="-e")] = False) -> int:
    """Install a plugin into era-lab's own environment. Its code will run with your rights.

    Args:
        spec: A name in the package index, a folder, a wheel or a git URL.
        editable: Use a folder where it is, so that edits need no new install.
    """
    warn(f"installing {spec} into {sys.prefix}")
    changed = installer.install(spec, editable=editable)
    if not changed:
        warn(f"no plugin was added: {spec} was installed already, or has no era_lab entry point")
        return OK
    # Only a new process reads the paths of an editable install.
    command = [*installer.PYTHON, "era_lab", "plugins", "list", "--json"]
    listed = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if listed.returncode:
        warn(f"{changed[0]} crashes era-lab. Remove it: era-lab plugins uninstall {changed[0]}")
        return FAILED
    listings = [p for p in json_format.loads(listed.stdout)["plugins"] if p["name"] in changed]
    for listing in listings:
        _print_listing(listing)
    return FAILED if any(listing["problems"] for listing in listings) else OK


@app.command
def uninstall(name: str, /) -> None:
    """Remove a plugin from era-lab's own environment.

    Args:
        name: Its name in `plugins list`.
    """
    installer.uninstall(distribution := distribution_called(name))
    print(f"Removed {distribution}.")


@app.command
def disable(name: str, /) -> None:
    """Keep a plugin installed, but never import it.

    Args:
        name: Its name in `plugins list`.
    """
    set_enabled(distribution := distribution_called(name), False)
    print(f"Disabled {distribution}.")


@app.command
def enable(name: str, /) -> None:
    """Load a disabled plugin again.

    Args:
        name: Its name in `plugins list`.
    """
    set_enabled(distribution := distribution_called(name), True)
    print(f"Enabled {distribution}.")
