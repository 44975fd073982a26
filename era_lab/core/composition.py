"""Components with their options, put together and checked before any work starts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from era_lab.core.components import Component, Optimiser, Step, Strategy
from era_lab.core.options import Options
from era_lab.core.task import FEATURES, LEAST_SQUARES, RUN_FEATURES, Task
from era_lab.errors import IncompatibleError

C = TypeVar("C", bound=Component, covariant=True)

MAX_MATRIX_BYTES = 4e9  # in one run
LARGEST_METRIC = 1000  # weights: beyond this a full matrix makes epochs too dear for a search


class ShortForm(NamedTuple):
    """A component as users type it: its name, and the options that they changed."""

    name: str
    options: dict[str, str]

    def __str__(self) -> str:
        pairs = ",".join(f"{key}={value}" for key, value in self.options.items())
        return f"{self.name}:{pairs}" if pairs else self.name


@dataclass(frozen=True)
class Configured(Generic[C]):
    """A component, its options, the components nested in them and, for an optimiser, its step."""

    component: C
    options: Options
    nested: Mapping[str, Configured[Any] | None] = field(default_factory=dict)
    step: Configured[Step] | None = None

    @property
    def name(self) -> str:
        return self.component.name

    @property
    def needs(self) -> frozenset[str]:
        return self.component.needs | self.options.needs()

    @property
    def uses_optimiser(self) -> bool:
        """Tell whether this is a strategy that, with these options, calls the run's optimiser."""
        declared = isinstance(self.component, Strategy) and self.component.uses_optimiser
        return declared and self.options.uses_optimiser()

    def walk(self) -> Iterator[Configured[Any]]:
        yield self
        for part in (self.step, *self.nested.values()):
            if part is not None:
                yield from part.walk()

    def resolved(self) -> dict[str, Any]:
        """Return the name and every option, as a table that gives this component again."""
        nested = {key: part and part.resolved() for key, part in self.nested.items()}
        return {"name": self.name, **self.options.model_dump(mode="json"), **nested}

    @property
    def short_form(self) -> ShortForm:
        changed = self.options.model_dump(mode="json", exclude_defaults=True)
        changed |= {key: self.nested[key] for key in changed.keys() & self.nested.keys()}
        return ShortForm(self.name, {key: as_typed(value) for key, value in changed.items()})

    def __str__(self) -> str:
        return str(self.short_form)


def as_typed(value: object) -> str:
    if isinstance(value, bool | None):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace("e-0", "e-")
    text = "-".join(map(str, value)) if isinstance(value, list) else str(value)
    return f"({text})" if "," in text or "=" in text else text


@dataclass(frozen=True)
class Composition:
    """A task, an optimiser with its step, and perhaps a strategy. Building one checks it."""

    task: Task
    task_name: str
    optimiser: Configured[Optimiser] | None
    strategy: Configured[Strategy] | None

    def __post_init__(self) -> None:
        for part in self.parts:
            if lacking := part.needs - self.task.offers - RUN_FEATURES:
                raise IncompatibleError(
                    f"The {part.component} needs {FEATURES[min(lacking)]}, "
                    f"which the task '{self.task_name}' does not offer."
                )
        for part in self.optimisers:
            check_step(part)
        if self.matrix_bytes > MAX_MATRIX_BYTES:
            raise IncompatibleError(
                f"With {self.task.size:,} weights, the {self.optimisers[0].component} would need "
                f"{self.matrix_bytes / 1e9:,.1f} GB for its matrices; the limit is "
                f"{MAX_MATRIX_BYTES / 1e9:g} GB. Use an optimiser that keeps none."
            )

    @cached_property
    def parts(self) -> list[Configured[Any]]:
        return [part for top in (self.strategy, self.optimiser) if top for part in top.walk()]

    @cached_property
    def optimisers(self) -> list[Configured[Optimiser]]:
        return [part for part in reversed(self.parts) if isinstance(part.component, Optimiser)]

    @cached_property
    def needs(self) -> frozenset[str]:
        """What its components require of the task, and what they use where it is offered."""
        used = (_uses(part) for part in self.parts)
        offered = (self.task.offers | RUN_FEATURES) & frozenset().union(*used)
        return offered.union(*(part.needs for part in self.parts))

    @property
    def is_bounded(self) -> bool:
        return self.task.lower is not None or "bounds" in self.needs

    @cached_property
    def model_order(self) -> int:
        """The side of the model's matrix: the residuals' count where that is the smaller form."""
        users = [part for part in self.parts if "gauss-newton" in part.needs or _uses_model(part)]
        if not users:
            return 0
        is_gauss_newton = all("gauss-newton" in part.needs for part in users)
        may_be_dual = is_gauss_newton and "decays" not in self.needs and not self.is_bounded
        return min(self.task.size, self.task.residual_count) if may_be_dual else self.task.size

    @property
    def metric_order(self) -> int:
        """The side of the matrix that a strategy may hand over, or 0 if it has none."""
        size = self.task.size
        if any("metric" in part.needs for part in self.parts):
            return size
        return size if "metric" in self.needs and size <= LARGEST_METRIC else 0

    @property
    def matrix_bytes(self) -> int:
        size, order = self.task.size, self.model_order
        lenders = [part for part in self.parts if "metric" in _uses(part)]
        borrowers = [inner for lender in lenders for inner in lender.nested.values()]
        owners = [part for part in self.optimisers if not any(part is b for b in borrowers)]
        own = max((part.component.matrices for part in owners), default=0)
        jacobian = size * order if order < size else 0
        return 8 * (own * size**2 + 2 * order**2 + jacobian)


def _uses(part: Configured[Any]) -> frozenset[str]:
    component = part.component
    return component.uses if isinstance(component, Optimiser | Strategy) else frozenset()


def _uses_model(part: Configured[Any]) -> bool:
    in_region = part.step is not None and part.step.component.family == "trust-region"
    return isinstance(part.component, Optimiser) and (part.component.model or in_region)


def check_step(optimiser: Configured[Optimiser]) -> None:
    """Refuse a step that the optimiser cannot use."""
    method, step = optimiser.component, optimiser.step
    if step is None:
        if method.steps:
            raise IncompatibleError(f"The {method} has no default step, so name one.")
    elif not method.steps:
        raise IncompatibleError(
            f"The {method} sets its own step lengths, so it cannot use the {step.component}."
        )
    elif step.component.family not in method.steps:
        wanted, given = (
            family.replace("-", " ") for family in (method.steps[0], step.component.family)
        )
        raise IncompatibleError(f"The {method} needs a {wanted}, but '{step.name}' is a {given}.")
    elif step.needs & LEAST_SQUARES and "gauss-newton" not in optimiser.needs:
        raise IncompatibleError(
            f"The {step.component} needs a Gauss-Newton model, which the {method} does not build."
        )
