"""Options are declared once. Validation, help, forms, schemas and compiled code all read that."""

import math
import struct
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypeAlias,
    TypeVar,
    Union,
    get_args,
    get_origin,
)

import numpy as np
import pydantic
from pydantic.fields import FieldInfo

from era_lab.errors import InputError, suggest
from era_lab.native.shared import Field, Layout, Shared

REQUIRED: Any = ...
"""As an option's default, it makes users give a value."""
LARGEST_INTEGER = 2**53

Nested: TypeAlias = Any
"""The type of an option that holds a component, for the method to pass to `run.apply`."""


class Options(pydantic.BaseModel):
    """The base of a component's options. Declare each field with `option` or `nested`."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True
    )

    @pydantic.field_validator("*", mode="wrap")
    @classmethod
    def _is_a_sound_number(cls, given: Any, convert: Callable[[Any], Any]) -> Any:
        value = convert(given)
        if isinstance(given, bool) and not isinstance(value, bool):
            raise ValueError("it should not be true or false")
        if isinstance(value, int) and abs(value) > LARGEST_INTEGER:
            raise ValueError(f"it should be at most {LARGEST_INTEGER:,}")
        return value

    def needs(self) -> frozenset[str]:
        """Name what these values require of the task, beyond what the component always does."""
        return frozenset()

    def uses_optimiser(self) -> bool:
        """Tell whether a strategy with these values calls the run's optimiser."""
        return True


def option(
    default: Any,
    help: str,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> Any:
    """Declare an option with its default (or REQUIRED), a line of help and its range."""
    return pydantic.Field(default, description=help, gt=above, ge=at_least, lt=below, le=at_most)


def nested(kind: Literal["optimiser", "strategy"], default: str | None, help: str) -> Any:
    """Declare an option that holds another component. None means the run's own optimiser."""
    return pydantic.Field(default, description=help, json_schema_extra={"component": kind})


OptionType: TypeAlias = Literal["float", "int", "bool", "choice", "optimiser", "strategy", "text"]
M = TypeVar("M", bound=pydantic.BaseModel)


class Choices(NamedTuple):
    """Annotates an option whose usual values are known only once the plugins have loaded."""

    names: Callable[[], tuple[str, ...]]


class OptionError(InputError):
    """A wrong option. `key` lets a scenario file point to the place."""

    def __init__(self, message: str, key: str) -> None:
        super().__init__(message)
        self.key = key


def validate(model: type[M], values: Mapping[str, Any], owner: str) -> M:
    """Build options from a user's values, or say what is wrong with the first bad one."""
    for key in values:
        if key not in model.model_fields:
            advice = suggest(str(key), model.model_fields)
            raise OptionError(f"{owner} has no option '{key}'. {advice}", key)
    try:
        return model.model_validate(values)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0]) if problem["loc"] else ""
        reason = problem["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
        if problem["type"] == "missing":
            message = f"{owner} needs the option '{key}': {model.model_fields[key].description}"
        elif key:
            message = f"{owner} cannot take {key} = {values.get(key)!r:.80}: {reason}."
        else:
            message = f"{owner}: {reason}."
        raise OptionError(message, key) from None


class Declared(NamedTuple):
    """One option, as help pages and forms need it."""

    name: str
    type: OptionType
    default: Any
    help: str
    optional: bool  # whether None is allowed
    choices: tuple[str, ...]
    range: str


@cache
def declared(model: type[pydantic.BaseModel]) -> list[Declared]:
    return list(_declarations(model))


def _declarations(model: type[pydantic.BaseModel]) -> Iterator[Declared]:
    for name, field in model.model_fields.items():
        kind: Any
        annotation, optional = _without_none(field.annotation)
        choices = get_args(annotation) if get_origin(annotation) is Literal else ()
        for note in _notes(field):
            choices = note.names() if isinstance(note, Choices) else choices
        if isinstance(field.json_schema_extra, dict) and "component" in field.json_schema_extra:
            kind, optional = str(field.json_schema_extra["component"]), True
        elif annotation in (float, int, bool):
            kind = annotation.__name__
        else:
            kind = "choice" if choices else "text"
        default = REQUIRED if field.is_required() else field.default
        yield Declared(
            name, kind, default, field.description or "", optional, choices, _range(field)
        )


def _notes(field: FieldInfo) -> list[Any]:
    """Return its annotations, and those within `Annotated[...] | None`."""
    inner = (getattr(member, "__metadata__", ()) for member in get_args(field.annotation))
    return [*field.metadata, *(note for notes in inner for note in notes)]


def _without_none(annotation: Any) -> tuple[Any, bool]:
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else ()
    others = [member for member in members if member is not NoneType]
    if len(others) != 1:
        return annotation, NoneType in members
    return get_args(others[0])[0] if get_origin(others[0]) is Annotated else others[0], True


def _range(field: FieldInfo) -> str:
    signs = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
    return ", ".join(
        f"{sign} {getattr(bound, name):g}"
        for name, sign in signs.items()
        for bound in field.metadata
        if hasattr(bound, name)
    )


@cache
def options_layout(model: type[Options]) -> Layout:
    """Give eight bytes to each option that compiled code can read."""
    kinds: dict[str, str | tuple[str, ...]] = {}
    for entry in declared(model):
        if entry.type in ("optimiser", "strategy"):
            kinds[entry.name] = "Method"
        elif entry.type in ("float", "int", "bool"):
            kinds[entry.name] = f"{entry.type}?" if entry.optional else entry.type
        elif entry.type == "choice" and not entry.optional:
            kinds[entry.name] = entry.choices
    return tuple((name, Field(kind, 8 * i)) for i, (name, kind) in enumerate(kinds.items()))


class PackedOptions:
    """Options ready for a run: `values` for Python, and the same at `address` for compiled code."""

    def __init__(self, options: Options, methods: Mapping[str, Shared]) -> None:
        self.values = options.model_copy(update=methods) if methods else options
        self.layout = options_layout(type(options))
        words = (_pack(field.kind, getattr(self.values, name)) for name, field in self.layout)
        self.memory = np.frombuffer(b"".join(words), np.int64).copy()
        self.address = self.memory.ctypes.data


def _pack(kind: str | tuple[str, ...], value: Any) -> bytes:
    if isinstance(kind, tuple):
        return struct.pack("q", kind.index(value))
    if kind == "Method":
        return struct.pack("q", value.address)
    if kind in ("int", "bool"):
        return struct.pack("q" if kind == "int" else "?7x", value)
    return struct.pack("d", math.nan if value is None else value)
