"""The JSON Schema of scenario files, from the options of the installed components."""

import re
from typing import Any

import pydantic

from era_lab.core.components import PLURALS, Component, Kind
from era_lab.core.options import declared
from era_lab.host.registry import registry
from era_lab.scenarios.expectations import Expectations
from era_lab.scenarios.experiment import Settings
from era_lab.scenarios.published import Published
from era_lab.scenarios.races import RaceRules

Schema = dict[str, Any]

ROLES: dict[Kind, str] = {
    "task": "What to minimise.",
    "optimiser": "The local method. The default depends on whether the task has residuals.",
    "step": "A line search or a trust region. Each optimiser has a default.",
    "strategy": "A global strategy, or 'none'.",
}


def scenario_schema() -> Schema:
    definitions: Schema = {}

    def of(model: type[pydantic.BaseModel]) -> Schema:
        schema = model.model_json_schema(ref_template="#/definitions/{model}")
        definitions.update(schema.pop("$defs", {}))
        return schema

    for kind in PLURALS:
        components = registry().components(kind)
        tables = [_component(component, of(component.options)) for component in components]
        definitions[kind] = _kind(kind, components, tables)
    settings = {name: _or_list(one) for name, one in of(Settings)["properties"].items()}
    experiment = {
        "name": _text("What other experiments' expectations call this one."),
        "title": _text("What tables call it."),
        **{kind: _or_list(_reference(kind)) | {"description": ROLES[kind]} for kind in PLURALS},
        "expect": of(Expectations),
        "published": of(Published),
        "best": of(RaceRules),
        **settings,
    }
    top = {
        "title": _text("The heading of the results."),
        "description": _text("What the scenario shows."),
        "plugins": _or_list(_text("The plugins that it needs, such as 'era-lab-example>=0.1'.")),
        "experiment": {"type": "array", "minItems": 1, "items": _table(experiment, ["task"])},
        **settings,
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An era-lab scenario",
        **_table(top, ["experiment"]),
        "definitions": definitions,
    }


def _text(description: str) -> Schema:
    return {"type": "string", "description": description}


def _reference(kind: str) -> Schema:
    return {"$ref": f"#/definitions/{kind}"}


def _table(properties: Schema, required: list[str]) -> Schema:
    closed = {"additionalProperties": False}
    return {"type": "object", "properties": properties, "required": required, **closed}


def _or_list(one: Schema) -> Schema:
    """A list makes a grid."""
    notes = {key: one[key] for key in ("description", "default") if one.get(key) is not None}
    return notes | {"anyOf": [one, {"type": "array", "minItems": 1, "items": one}]}


def _kind(kind: Kind, components: list[Component], tables: list[Schema]) -> Schema:
    names = [component.name for component in components]
    with_options = {"type": "string", "pattern": f"^({'|'.join(map(_literal, names))}):"}
    choices = names if kind == "task" else [*names, "none"]
    return {"anyOf": [{"enum": choices}, with_options, *tables]}


def _literal(name: str) -> str:
    return re.escape(name).replace("\\-", "-")  # which JavaScript would refuse


def _component(component: Component, options: Schema) -> Schema:
    properties = {"name": {"const": component.name, "description": component.summary}}
    for entry in declared(component.options):
        one = options["properties"][entry.name]
        if entry.type in ("optimiser", "strategy"):
            one = {"description": entry.help, "allOf": [_reference(entry.type)]}
        elif entry.type == "text":  # its own validator reads it, as with hidden = 5 or "5-5"
            one = {"description": entry.help}
        properties[entry.name] = _or_list(one)
    return _table(properties, ["name", *options.get("required", [])])
