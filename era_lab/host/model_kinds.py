"""The kinds of component that serve models: the recipes that a fit races, and export formats."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from era_lab.core.components import Body, Component, check_name, words
from era_lab.core.options import Options, option
from era_lab.errors import suggest

BasisName: TypeAlias = Literal["plain", "products", "gentle", "normalised", "ramps", "cuts"]
Occasion: TypeAlias = Literal["always", "related"]


@dataclass(frozen=True)
class Recipe:
    """One way to make a network for a table. The fit decides its width, and trains it.

    Args:
        basis: What the network sees of the scaled inputs. "plain" leaves them as they are, and
            "products" adds their squares and products. "gentle" bends in only the far tails, and
            "normalised" makes each nearly normal. "ramps" cuts each at its quantiles, and "cuts"
            adds steep ramps at the thresholds that a small tree finds.
        depth: Hidden layers, which are as wide as the budget allows. 0 gives a linear model.
        activation: The hidden units.
        direct: Whether the inputs also feed the outputs, so that a trend goes on beyond the data.
        caution: Multiplies the weight decay that the evidence asks for.
        alpha: The first decay; or the only one, where the evidence is not used.
        is_stiff: Whether `alpha` is for each row, and is kept whatever the evidence says.
        size: Multiplies the usual number of weights.
        hidden: The sizes of the hidden layers, in place of `depth` and `size`.
        loss: For a target of numbers. Classes always get cross-entropy.
        name: The fit fills this in.
    """

    basis: BasisName = "gentle"
    depth: int = 2
    activation: Any = "tanh"
    direct: bool = False
    caution: float = 2.0
    alpha: float = 0.1
    is_stiff: bool = False
    size: float = 1.0
    hidden: tuple[int, ...] | None = None
    loss: Any = "squared"
    name: str = ""

    def __post_init__(self) -> None:
        if self.basis not in (known := get_args(BasisName)):
            raise ValueError(f"there is no basis {self.basis!r}. {suggest(str(self.basis), known)}")
        if self.depth < 0 or min(self.caution, self.alpha, self.size) <= 0:
            raise ValueError(
                "depth must not be negative, and caution, alpha and size must exceed 0"
            )
        if self.hidden is not None:
            object.__setattr__(self, "hidden", tuple(self.hidden))

    @property
    def is_polynomial(self) -> bool:
        return self.depth == 0 if self.hidden is None else self.hidden == ()


@dataclass(frozen=True, eq=False)
class RecipeComponent(Component):
    kind = "recipe"
    default: Occasion | None


class ExportOptions(Options):
    """The base of an export's options."""

    name: str | None = option(None, "What code calls the model, where the form names it.")
    precision: Literal["double"] = option("double", "The type of the numbers.")


@dataclass(frozen=True, eq=False)
class Export(Component):
    kind = "export"
    suffixes: tuple[str, ...]
    marker: bytes | Callable[[Path], bool] | None
    models: tuple[str, ...]
    evaluate: Body | None


def recipe(
    name: str, options: type[Options] = Options, *, default: Occasion | None = None
) -> Callable[[Body], RecipeComponent]:
    """Declare `function(options)`, which returns a `Recipe`.

    Args:
        name: What users call it, in the option `recipes` of a fit.
        options: Its options.
        default: When it races unasked: "always", or where the rows are "related". Only the earliest
            plugin with such recipes counts, so no plugin changes a default fit.
    """
    check_name(name)
    return lambda function: RecipeComponent(name, function, options, frozenset(), default)


def export(
    name: str,
    options: type[ExportOptions] = ExportOptions,
    *,
    suffixes: Iterable[str] = (),
    marker: bytes | Callable[[Path], bool] | None = None,
    models: Iterable[str] = ("table",),
    evaluate: Body | None = None,
) -> Callable[[Body], Export]:
    """Declare `function(model, file, options)`, which returns a file's text or bytes.

    `file` is the path that they are for, or None. For a model that the form cannot hold, raise
    `InputError`.

    Args:
        name: What users call it, as in `--to`.
        options: Its options.
        suffixes: The endings of files' names that choose it. The earliest plugin's claim holds.
        marker: A regular expression that finds its own earlier output, or a test of a path. No
            other file is ever overwritten.
        models: The kinds that it takes: "table", "dynamic" or both.
        evaluate: `evaluate(file, rows)` runs an exported file on a matrix of inputs, and returns a
            row of targets or probabilities for each. The contract holds these against `predict`.
    """
    check_name(name)
    endings = tuple(f".{suffix.lower().removeprefix('.')}" for suffix in words(suffixes))
    return lambda function: Export(
        name, function, options, frozenset(), endings, marker, tuple(words(models)), evaluate
    )
