"""era-lab's own methods. They register like any other plugin's, and use only its public names."""

import pkgutil
from importlib import import_module

from era_lab.plugin import Component, hookimpl
from era_lab_builtin.exports import EXPORTS


def _components_in(folder: str) -> list[Component]:
    package = import_module(f"{__name__}.{folder}")
    found = pkgutil.walk_packages(getattr(package, "__path__", []), f"{package.__name__}.")
    modules = [package, *(import_module(module.name) for module in found)]
    members = (member for module in modules for member in vars(module).values())
    return list(dict.fromkeys(member for member in members if isinstance(member, Component)))


def _names_in(*folders: str) -> list[str]:
    return sorted(component.name for folder in folders for component in _components_in(folder))


# How lists show the components. Each goes under the first heading that names it.
ERA_LAB_GROUPS = {
    "optimiser": {
        "the usual": ["lm", "bfgs", "lbfgs", "cg", "adam", "bp"],
        "Newton-type": _names_in("optimisers.newton"),
        "quasi-Newton": _names_in("optimisers.quasi_newton"),
        "conjugate gradients": _names_in("optimisers.conjugate"),
        "layer by layer": _names_in("optimisers.layerwise"),
        "first order": _names_in("optimisers.first_order"),
    },
    "strategy": {
        "the usual": ["restarts", "era", "auto", "two-phase"],
        "choosing starts": _names_in("strategies.starts"),
        "global search": _names_in(
            "strategies.escapes",
            "strategies.libraries",
            "strategies.portfolio",
            "strategies.trajectories",
        ),
    },
}


@hookimpl
def era_lab_tasks() -> list[Component]:
    return _components_in("tasks")


@hookimpl
def era_lab_optimisers() -> list[Component]:
    return _components_in("optimisers")


@hookimpl
def era_lab_steps() -> list[Component]:
    return _components_in("steps")


@hookimpl
def era_lab_strategies() -> list[Component]:
    return _components_in("strategies")


@hookimpl
def era_lab_activations() -> list[Component]:
    return _components_in("activations")


@hookimpl
def era_lab_losses() -> list[Component]:
    return _components_in("losses")


@hookimpl
def era_lab_recipes() -> list[Component]:
    return _components_in("recipes")


@hookimpl
def era_lab_exports() -> list[Component]:
    return list(EXPORTS)
