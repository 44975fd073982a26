"""`era-lab list` and `era-lab show`."""

from itertools import groupby
from typing import Any

from rich import box
from rich.table import Table

from era_lab.cli.output import console, print_json, warn
from era_lab.core.components import ALL_PLURALS, Component, Optimiser, Step
from era_lab.core.options import REQUIRED, declared
from era_lab.errors import InputError, suggest
from era_lab.host.registry import registry
from era_lab.scenarios.bundled import bundled_scenarios


def describe(component: Component) -> dict[str, Any]:
    """Return a component's reference entry as plain data."""
    entry: dict[str, Any] = {
        "name": component.name,
        "kind": component.kind,
        "summary": component.summary,
        "description": component.description,
        "provider": registry().provider(component).distribution,
        "needs": sorted(component.needs),
    }
    if isinstance(component, Optimiser):
        entry |= {"steps": list(component.steps), "default_step": component.default_step}
    if isinstance(component, Step):
        entry["family"] = component.family
    defaults = component.options.model_construct().model_dump(mode="json", warnings=False)
    entry["options"] = [
        option._asdict()
        | {"default": defaults.get(option.name), "required": option.default is REQUIRED}
        for option in declared(component.options)
    ]
    return entry


def list_components(kind: str | None = None, /, *, json: bool = False) -> None:
    """List what is installed.

    Args:
        kind: One of tasks, optimisers, steps, strategies, activations, losses, recipes, exports
            or scenarios.
        json: Print one JSON object in place of tables.
    """
    for problem in registry().problems:
        warn(problem)
    groups = {
        plural: [
            describe(component) | {"group": heading}
            for heading, components in registry().grouped(one).items()
            for component in components
        ]
        for one, plural in ALL_PLURALS.items()
    }
    groups["scenarios"] = [{"name": name} for name in bundled_scenarios() if "/" not in name]
    if kind is not None:
        plurals: dict[Any, str] = {**ALL_PLURALS, "scenario": "scenarios"}
        wanted = plurals.get(kind.lower(), kind.lower())
        if wanted not in groups:
            raise InputError(f"There is no kind '{kind}'. {suggest(kind, groups)}")
        groups = {wanted: groups[wanted]}
    if json:
        print_json(groups)
        return
    for plural, entries in groups.items():
        table = Table(plural, "", box=None, pad_edge=False)
        table.columns[0].min_width, table.columns[0].no_wrap = 16, True
        has_groups = len({entry.get("group") for entry in entries}) > 1
        for heading, members in groupby(entries, lambda entry: entry.get("group")):
            if has_groups:
                table.add_row(f" {heading}", style="dim italic")
            for entry in members:
                table.add_row(f"  {entry['name']}", entry.get("summary", ""))
        console().print(table, "")


def show(name: str, /, *, json: bool = False) -> None:
    """Describe a component's formula, source and options, or print a bundled scenario.

    Args:
        name: A component of any kind, or a bundled scenario or folder of them.
        json: Print a component as JSON in place of text.
    """
    bundled = bundled_scenarios()
    if name in bundled and not json and not _is_component(name):
        if bundled[name].is_dir():
            print(*(other for other in bundled if other.startswith(f"{name}/")), sep="\n")
        else:
            print(bundled[name].read_text(encoding="utf-8"), end="")
        return
    for entry in map(describe, registry().named(name)):
        if json:
            print_json(entry)
        else:
            _print_entry(entry)


def _is_component(name: str) -> bool:
    return any(one.name == name for kind in ALL_PLURALS for one in registry().components(kind))


def _print_entry(entry: dict[str, Any]) -> None:
    out = console()
    out.print(f"{entry['name']}: {entry['kind']} from {entry['provider']}", style="bold")
    out.print(entry["description"], end="\n\n")
    for key in ("needs", "family", "steps", "default_step"):
        if value := entry.get(key):
            shown = value if isinstance(value, str) else ", ".join(value)
            out.print(f"{key.replace('_', ' ').capitalize()}: {shown}")
    if entry["options"]:
        table = Table("option", "default", "values", "meaning", box=box.SIMPLE_HEAD, pad_edge=False)
        table.columns[0].no_wrap = True
        for option in entry["options"]:
            default = "required" if option["required"] else str(option["default"]).lower()
            values = ", ".join(option["choices"]) or f"{option['type']} {option['range']}"
            table.add_row(option["name"], default, values, option["help"])
        out.print(table)
