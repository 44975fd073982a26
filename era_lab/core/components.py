"""The kinds of component, and the decorators that declare them."""

import inspect
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias, get_args

from era_lab.core.options import Options
from era_lab.core.task import FEATURES
from era_lab.errors import suggest

Kind: TypeAlias = Literal["task", "optimiser", "step", "strategy"]  # the parts of a run
AnyKind: TypeAlias = Kind | Literal["activation", "loss", "recipe", "export"]
Family: TypeAlias = Literal["line-search", "trust-region"]
Body: TypeAlias = Callable[..., Any]

PLURALS: dict[Kind, str] = {
    "task": "tasks",
    "optimiser": "optimisers",
    "step": "steps",
    "strategy": "strategies",
}
ALL_PLURALS: dict[AnyKind, str] = dict(
    [
        *PLURALS.items(),
        ("activation", "activations"),
        ("loss", "losses"),
        ("recipe", "recipes"),
        ("export", "exports"),
    ]
)
ARGUMENTS = {
    "activation": ("z",),
    "loss": ("y", "t", "options"),
    "recipe": ("options",),
    "export": ("model", "file", "options"),
    "task": ("options",),
    "optimiser": ("run", "w", "options"),
    "line-search": ("line", "options"),
    "trust-region": ("region", "options"),
    "strategy": ("run", "w", "options"),
}


@dataclass(frozen=True, eq=False)
class Component:
    """A named function with declared options. Its docstring is its reference entry."""

    kind: ClassVar[AnyKind]
    name: str
    function: Body
    options: type[Options]
    needs: frozenset[str]

    def __post_init__(self) -> None:
        if not (isinstance(self.options, type) and issubclass(self.options, Options)):
            raise TypeError(f"the options of the {self} must be a subclass of Options")
        wanted = ARGUMENTS[getattr(self, "family", self.kind)]
        try:
            inspect.signature(self.function).bind(*wanted)
        except TypeError:
            raise TypeError(f"the {self} must be a function of ({', '.join(wanted)})") from None
        if unknown := self.needs - FEATURES.keys():
            need = min(unknown)
            raise ValueError(f"{self} needs '{need}', which is unknown. {suggest(need, FEATURES)}")

    def __str__(self) -> str:
        return f"{self.kind} '{self.name}'"

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.function.__doc__ or "")

    @property
    def summary(self) -> str:
        return self.description.partition("\n")[0]


@dataclass(frozen=True, eq=False)
class TaskComponent(Component):
    kind = "task"
    goal: float | None


@dataclass(frozen=True, eq=False)
class Optimiser(Component):
    kind = "optimiser"
    steps: tuple[Family, ...]
    default_step: str | None
    patience: int | None
    matrices: int
    model: bool
    uses: frozenset[str]
    is_default: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        if unknown := set(self.steps) - set(get_args(Family)):
            family = min(unknown)
            advice = suggest(family, get_args(Family))
            raise ValueError(f"{self} takes steps of the unknown family '{family}'. {advice}")


@dataclass(frozen=True, eq=False)
class Step(Component):
    kind = "step"
    family: Family
    conditions: Callable[[Any, Any], bool] | None = None
    is_exact: bool = False


@dataclass(frozen=True, eq=False)
class Strategy(Component):
    kind = "strategy"
    uses_optimiser: bool
    watch: Body | None
    uses: frozenset[str]
    stages: Callable[[Any], tuple[str, float] | None] | None
    is_regulariser: bool
    is_default: bool


@dataclass(frozen=True, eq=False)
class Activation(Component):
    kind = "activation"
    slope: Body
    limits: tuple[float, float]
    softmax: bool


@dataclass(frozen=True, eq=False)
class Loss(Component):
    kind = "loss"
    squares: float
    likelihood: bool
    outputs: tuple[str, ...]
    on_sums: Mapping[str, Body]


def words(given: Iterable[Any]) -> Iterable[Any]:
    return (given,) if isinstance(given, str) else given


def check_name(name: object) -> None:
    """Refuse at once a name that users could not type, or a decorator that was given none."""
    if not isinstance(name, str):
        raise TypeError('a component needs a name, as in @optimiser("my-method")')
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.+-]*", name) or name == "none":
        raise ValueError(f"'{name}' cannot be a name: use lower-case letters, digits and hyphens")


def task(
    name: str, options: type[Options] = Options, *, goal: float | None = None
) -> Callable[[Body], TaskComponent]:
    """Declare `function(options)`, which returns a `Task`. Without a `goal` it is minimised."""
    check_name(name)
    return lambda function: TaskComponent(name, function, options, frozenset(), goal)


def optimiser(
    name: str,
    options: type[Options] = Options,
    *,
    needs: Iterable[str] = (),
    uses: Iterable[str] = (),
    steps: Iterable[Family] = (),
    default_step: str | None = None,
    patience: int | None = 10,
    matrices: int = 0,
    model: bool = False,
    default: bool = False,
) -> Callable[[Body], Optimiser]:
    """Declare `function(run, w, options)`, which improves w while `run.next_epoch()`.

    Args:
        name: What users call it.
        options: Its options.
        needs: What it requires of the task: keys of `FEATURES`.
        uses: Like `needs`, but for what it can do without.
        steps: The families of step that it works with. Without any, it sets its own lengths.
        default_step: The step it gets unless the user names one, as users would write it.
        patience: Epochs without progress before it has stalled. None means never.
        matrices: How many weights-by-weights matrices it allocates, for the check on memory.
        model: Whether it uses `run.model` even without a trust region.
        default: Whether it serves where users name no optimiser. Of those that a task allows, the
            earliest plugin's with the most needs is taken, so no plugin displaces a built-in.
    """
    families = tuple(words(steps))
    check_name(name)
    return lambda function: Optimiser(
        name,
        function,
        options,
        frozenset(words(needs)),
        families,
        default_step,
        patience,
        matrices,
        model,
        frozenset(words(uses)),
        default,
    )


def line_search(
    name: str,
    options: type[Options] = Options,
    *,
    needs: Iterable[str] = (),
    conditions: Callable[[Any, Any], bool] | None = None,
) -> Callable[[Body], Step]:
    """Declare `function(line, options)`, which returns a step length.

    `conditions(options, step)` states what an accepted step meets, for the contract to check on
    convex quadratics. The step has `alpha`, `error`, `slope`, `error0` and `slope0`.
    """
    needed = frozenset(words(needs))
    check_name(name)
    return lambda function: Step(name, function, options, needed, "line-search", conditions)


def trust_region(
    name: str, options: type[Options] = Options, *, needs: Iterable[str] = (), exact: bool = False
) -> Callable[[Body], Step]:
    """Declare `function(region, options)`, which tries steps while `region.searching()`.

    One that needs "residuals" or "gauss-newton" also needs an optimiser whose model is J'J.
    `exact` keeps J'J in double precision, for a step whose damping is not the u of H + u I.
    """
    needed = frozenset(words(needs))
    check_name(name)
    return lambda function: Step(name, function, options, needed, "trust-region", is_exact=exact)


def strategy(
    name: str,
    options: type[Options] = Options,
    *,
    needs: Iterable[str] = (),
    uses: Iterable[str] = (),
    uses_optimiser: bool = True,
    watch: Body | None = None,
    stages: Callable[[Any], tuple[str, float] | None] | None = None,
    regulariser: bool = False,
    default: bool = False,
) -> Callable[[Body], Strategy]:
    """Declare `function(run, w, options)`, which steers calls of `run.minimise`.

    Args:
        name: What users call it.
        options: Its options.
        needs: What it requires of the task: keys of `FEATURES`.
        uses: Like `needs`, but for what it can do without.
        uses_optimiser: Whether it calls the run's optimiser.
        watch: While `run.watching` is set, `watch(run, w, options)` sees the stage's best point
            before each epoch, and ends the stage by returning True.
        stages: For a schedule, `stages(options)` gives the option that fixes its number of stages
            and that number, or None. Reports draw success against it.
        regulariser: Whether it guards against fitting noise, and does not seek a lower minimum.
        default: Whether a run that has no strategy is compared with it in replay. It is chosen
            as the default optimiser is.
    """
    check_name(name)
    return lambda function: Strategy(
        name,
        function,
        options,
        frozenset(words(needs)),
        uses_optimiser,
        watch,
        frozenset(words(uses)),
        stages,
        regulariser,
        default,
    )


def activation(
    name: str,
    *,
    slope: Body,
    limits: tuple[float, float] = (-math.inf, math.inf),
    softmax: bool = False,
) -> Callable[[Body], Activation]:
    """Declare `function(z)`, a unit's output for the sum z, in elementwise NumPy.

    Args:
        name: What users call it.
        slope: `slope(z, y)` is its derivative, where y is its output.
        limits: The least and the greatest output.
        softmax: Whether the layer's outputs are the softmax of the function's values.
    """
    check_name(name)
    return lambda function: Activation(name, function, Options, frozenset(), slope, limits, softmax)


def loss(
    name: str,
    options: type[Options] = Options,
    *,
    squares: float = 0.0,
    likelihood: bool = False,
    outputs: Iterable[str] = (),
    on_sums: Mapping[str, Body] | None = None,
) -> Callable[[Body], Loss]:
    """Declare `function(y, t, options)`, for an output y and its target t, in elementwise NumPy.

    It returns the loss, its slope by y, and a curvature for Gauss-Newton that is never negative.

    Args:
        name: What users call it.
        options: Its options.
        squares: c, if the loss is c (y - t)^2 / 2. The network then offers residuals.
        likelihood: Whether it is a negative log-likelihood with no noise level to estimate.
        outputs: The only output activations that it allows, if not all.
        on_sums: By output activation, a safer `function(z, y, t, options)` whose slope and
            curvature are by the output's sum z.
    """
    check_name(name)
    more = squares, likelihood, tuple(words(outputs)), on_sums or {}
    return lambda function: Loss(name, function, options, frozenset(), *more)
