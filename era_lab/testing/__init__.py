"""The contract that every component keeps, built-in or not, for use in a plugin's own tests.

@pytest.mark.parametrize("component", components_of("my-plugin"), ids=str)
def test_contract(component):
    assert_contract(component)
"""

from types import ModuleType

from era_lab.core.components import Component
from era_lab.core.options import OptionError
from era_lab.errors import ComponentError, InputError
from era_lab.host.providers import Plugin
from era_lab.host.registry import registry
from era_lab.host.specs import Spec, as_table, configure
from era_lab.testing.methods import MethodContract
from era_lab.testing.models import verify_export, verify_recipe
from era_lab.testing.networks import UnitContract
from era_lab.testing.problems import bowl, network
from era_lab.testing.promises import PROMISES, Breach, Report
from era_lab.testing.tasks import TaskContract

__all__ = [
    "PROMISES",
    "Breach",
    "Report",
    "assert_contract",
    "bowl",
    "check",
    "components_of",
    "network",
]

EXAMPLES = 50  # generated for each promise: a check then takes seconds


def check(spec: Spec, *, examples: int = EXAMPLES, seed: int = 0, **partners: Spec) -> Report:
    """Hold a component to its promises, on problems that Hypothesis generates.

    Args:
        spec: A component, its name, "name:key=value", or a table whose "name" is either.
        examples: How many problems to generate.
        seed: Decides which.
        **partners: The `optimiser`, `step` or `strategy` to try it with, in place of the usual.
    """
    table = as_table(spec)
    if not isinstance(table["name"], Component):
        table["name"] = registry().named(table["name"])[0]
    component = table["name"]
    try:
        if component.kind == "task":
            TaskContract(configure("task", table)).verify(examples, seed)
        elif component.kind in ("activation", "loss"):
            UnitContract(configure(component.kind, table)).verify(examples, seed)
        elif component.kind == "recipe":
            verify_recipe(configure("recipe", table), seed)
        elif component.kind == "export":
            verify_export(configure("export", table), examples, seed)
        else:
            MethodContract(component, table, partners).verify(examples, seed)
    except Breach as breach:
        return Report(component, breach)
    except (InputError, ComponentError) as error:  # it needs an option, data or another plugin
        if isinstance(error, OptionError) and error.key in table:
            raise
        return Report(component, skipped=str(error))
    return Report(component)


def assert_contract(
    spec: Spec, *, examples: int = EXAMPLES, seed: int = 0, **partners: Spec
) -> None:
    """Like `check`, but raise an AssertionError unless the component was checked and passed."""
    __tracebackhide__ = True
    if not (report := check(spec, examples=examples, seed=seed, **partners)).passed:
        raise AssertionError(str(report))


def components_of(source: str | ModuleType) -> list[Component]:
    """Return the components of an installed distribution, or of a module.

    A plugin that is disabled or did not load whole is an error.
    """
    if isinstance(source, str):
        found = registry().installed(source)
    else:
        found = [plugin for plugin in registry().plugins if plugin.module == source.__name__]
        if not found:  # its components may name each other, as a default step
            found = [Plugin(source.__name__, source.__name__, module=source.__name__)]
            registry().add_plugin(found[0], lambda: source)
    for plugin in found:
        if plugin.state == "disabled":
            raise InputError(f"The plugin {plugin.distribution} is disabled.")
        if plugin.problems:
            raise ComponentError(f"The plugin {plugin.distribution} {plugin.problems[0]}")
    return [component for plugin in found for component in plugin.components]
