"""Which recipes a fit trains: those that race, and the few that the fit itself needs."""

from collections.abc import Sequence
from dataclasses import replace

from era_lab.core.composition import Configured
from era_lab.errors import ComponentError, InputError
from era_lab.host.model_kinds import Recipe, RecipeComponent
from era_lab.host.registry import registry
from era_lab.host.specs import Spec, configure
from era_lab.network.architecture import Architecture

LEAST_UNITS = 4  # in a hidden layer, however small the budget
# With no row to spare, take the few at their word: the evidence would call them all noise.
EXACT = Recipe("plain", alpha=2e-5, is_stiff=True, hidden=(8,), name="exact")
# The user's own network races under these: cautions where the evidence is used, or else decays.
CAUTIONS = (1.0, 3.0)
FIXED_DECAYS = (0.1, 0.003, 3.0)


def racing(named: Sequence[Spec], is_related: bool) -> list[Recipe]:
    """Return the named recipes, or else the default ones of the earliest plugin that has any.

    So installing a package never changes a default fit.
    """
    if named:
        return list(dict.fromkeys(built(configure("recipe", spec)) for spec in named))
    occasions = ("always", "related") if is_related else ("always",)
    for plugin in registry().plugins:
        offered = [one for one in plugin.components if isinstance(one, RecipeComponent)]
        if defaults := [one for one in offered if one.default in occasions]:
            return [built(configure("recipe", one)) for one in defaults]
    raise InputError("No loaded plugin has a default recipe, so name some in the option 'recipes'.")


def built(part: Configured[RecipeComponent]) -> Recipe:
    try:
        recipe = part.component.function(part.options)
    except InputError:
        raise
    except Exception as error:
        raise ComponentError(f"The {part.component} raised {error!r}.") from error
    if not isinstance(recipe, Recipe):
        raise ComponentError(f"The {part.component} returned {recipe!r:.60}, which is no Recipe.")
    return replace(recipe, name=str(part))


def as_asked(hidden: tuple[int, ...], uses_evidence: bool) -> list[Recipe]:
    """Return the user's own network, under each decay that is worth trying."""
    asked = Recipe("plain", hidden=hidden, caution=1.0, name="tanh" if hidden else "linear")
    if uses_evidence:
        return [replace(asked, caution=caution) for caution in CAUTIONS]
    return [replace(asked, alpha=alpha) for alpha in FIXED_DECAYS]


def widest(recipe: Recipe, inputs: int, outputs: int, output: str, weights: int) -> Architecture:
    """Return the recipe's widest network that has no more than so many weights."""

    def shape(hidden: tuple[int, ...]) -> Architecture:
        return Architecture((inputs, *hidden, outputs), recipe.activation, output, recipe.direct)

    if recipe.hidden is not None or recipe.depth == 0:
        return shape(recipe.hidden or ())
    units = max(LEAST_UNITS, outputs)
    while shape((units + 1,) * recipe.depth).size <= weights:
        units += 1
    return shape((units,) * recipe.depth)
