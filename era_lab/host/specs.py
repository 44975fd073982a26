"""Components as users give them: "name", "name:key=value,key=value" or a table with a name."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from era_lab.core.components import AnyKind, Component, Optimiser
from era_lab.core.composition import Configured
from era_lab.core.options import declared, validate
from era_lab.errors import InputError
from era_lab.host.registry import registry

Spec: TypeAlias = str | Mapping[str, Any] | Component

MAX_LENGTH = 10_000
MAX_NESTING = 8
CLOSERS = {"(": ")", "[": "]"}


def as_table(spec: Spec) -> dict[str, Any]:
    """Return the table form. Values stay text until the options' types convert them."""
    if isinstance(spec, Component):
        return {"name": spec}
    if isinstance(spec, Mapping):
        if not isinstance(spec.get("name"), str | Component):
            raise InputError('A table for a component needs a name, as in { name = "brent" }.')
        return dict(spec)
    if not isinstance(spec, str):
        raise InputError(f"A component is a name or a table with a name, not {spec!r:.60}.")
    if len(spec) > MAX_LENGTH:
        raise InputError(f"A component has {len(spec):,} characters; the limit is {MAX_LENGTH:,}.")
    name, _, options = spec.partition(":")
    table: dict[str, Any] = {"name": name.strip()}
    for pair in _split(options, spec):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise InputError(f"In '{spec:.200}', write '{pair:.60}' as key=value.")
        if key in table:
            raise InputError(f"In '{spec:.200}', '{key}' is given twice.")
        table[key] = _value(value, spec)
    return table


def _value(text: str, spec: str) -> Any:
    """Brackets make a list, and parentheses protect commas, as in inner=(era:steps=5,beta=2)."""
    if re.fullmatch(r"\[.*\]", text):
        return [_value(item, spec) for item in _split(text[1:-1], spec)]
    if re.fullmatch(r"""\(.*\)|".*"|'.*'""", text):
        return text[1:-1]
    return None if text.lower() == "none" else text


def _split(text: str, spec: str) -> Iterator[str]:
    """Split at the commas that no bracket encloses."""
    expected: list[str] = []
    start = 0
    for position, character in enumerate(text + ","):
        if character in CLOSERS:
            expected.append(CLOSERS[character])
            if len(expected) > MAX_NESTING:
                raise InputError(f"In '{spec:.200}', brackets nest over {MAX_NESTING} deep.")
        elif expected and character == expected[-1]:
            expected.pop()
        elif character == "," and not expected:
            if piece := text[start:position].strip():
                yield piece
            start = position + 1
    if expected:
        raise InputError(f"In '{spec:.200}', a '{expected[-1]}' is missing.")


def listed_specs(given: Any) -> Any:
    """Split "a,b:x=1,y=2" into its components. A piece that names none goes with the one before."""
    if given is None:
        return ()
    specs: list[Any] = []
    for item in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(item, str):
            specs.append(item)
            continue
        for place, piece in enumerate(_split(item, item)):
            key, equals, _ = piece.partition("=")
            if place > 0 and equals and ":" not in key:
                specs[-1] += f",{piece}"
            else:
                specs.append(piece)
    return tuple(specs)


def is_absent(spec: object) -> bool:
    """TOML has no null, so "none" says that there is no step or strategy."""
    return spec is None or (isinstance(spec, str) and spec.strip().lower() in ("", "none"))


def configure(
    kind: AnyKind, spec: Spec, step: Spec | None = None, depth: int = 0
) -> Configured[Any]:
    """Look a component up and validate its options. An optimiser also gets its step."""
    if depth > MAX_NESTING:
        raise InputError(f"Components nest more than {MAX_NESTING} deep.")
    values = as_table(spec)
    name = values.pop("name")
    component = name if isinstance(name, Component) else registry().get(kind, name)
    if component.kind != kind:
        raise InputError(f"The {component} is not a {kind}.")
    for entry in declared(component.options):  # the string form reads "none" as None
        if "none" in entry.choices and values.get(entry.name, "") is None and not entry.optional:
            values[entry.name] = "none"
    options = validate(component.options, values, f"The {component}")
    nested = {}
    for entry in declared(component.options):
        if entry.type == "optimiser" or entry.type == "strategy":
            inner = getattr(options, entry.name)
            nested[entry.name] = (
                None if is_absent(inner) else configure(entry.type, inner, depth=depth + 1)
            )
    if isinstance(component, Optimiser) and is_absent(step):
        step = component.default_step
    chosen = None if step is None or is_absent(step) else configure("step", step)
    return Configured(component, options, nested, chosen)
