"""The hooks through which a plugin offers its components.

A plugin that implements none of them offers every component that its module declares.
"""

from collections.abc import Iterable

import pluggy

from era_lab.core.components import Activation, Loss, Optimiser, Step, Strategy, TaskComponent
from era_lab.host.model_kinds import Export, RecipeComponent

PROJECT = "era_lab"  # also the entry-point group
# Raised whenever a plugin written for the last version could stop working. A plugin states its
# own as ERA_LAB_API; one that states none was written for version 1.
API_VERSION = 1

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)
"""Marks a function as a plugin's hook, such as `era_lab_optimisers`."""


@hookspec
def era_lab_tasks() -> Iterable[TaskComponent]:
    """Return functions decorated with `task`."""
    return ()


@hookspec
def era_lab_optimisers() -> Iterable[Optimiser]:
    """Return functions decorated with `optimiser`."""
    return ()


@hookspec
def era_lab_steps() -> Iterable[Step]:
    """Return functions decorated with `line_search` or `trust_region`."""
    return ()


@hookspec
def era_lab_strategies() -> Iterable[Strategy]:
    """Return functions decorated with `strategy`."""
    return ()


@hookspec
def era_lab_activations() -> Iterable[Activation]:
    """Return functions decorated with `activation`."""
    return ()


@hookspec
def era_lab_losses() -> Iterable[Loss]:
    """Return functions decorated with `loss`."""
    return ()


@hookspec
def era_lab_recipes() -> Iterable[RecipeComponent]:
    """Return functions decorated with `recipe`."""
    return ()


@hookspec
def era_lab_exports() -> Iterable[Export]:
    """Return functions decorated with `export`."""
    return ()
