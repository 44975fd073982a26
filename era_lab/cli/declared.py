"""Gives a command a flag for each declared option, so that no option is described twice."""

import inspect
from collections.abc import Callable, Container
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from cyclopts import Parameter
from pydantic.fields import FieldInfo

from era_lab.core.options import Declared, Options, declared

Command = TypeVar("Command", bound=Callable[..., Any])

ALIASES = {"optimiser": "--optimizer"}


def given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def with_options(*models: type[Options], last: Container[str] = ()) -> Callable[[Command], Command]:
    """Put the models' options in place of the command's `**options`. Only those given arrive.

    The help lists those named in `last` after the others.
    """
    flags = {
        entry.name: _flag(entry, _takes_several(model.model_fields[entry.name]))
        for model in models
        for entry in declared(model)
    }

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        parameters = [*own, *sorted(flags.values(), key=lambda flag: flag.name in last)]
        vars(command)["__signature__"] = signature.replace(parameters=parameters)
        command.__annotations__ = {one.name: one.annotation for one in parameters}
        return command

    return decorate


def _takes_several(field: FieldInfo) -> bool:
    return any(
        get_origin(kind) is tuple for kind in (field.annotation, *get_args(field.annotation))
    )


def _flag(entry: Declared, is_list: bool) -> inspect.Parameter:
    """Values stay as they were typed where the declaration has its own way to read them."""
    kind: Any = {"int": int, "float": float, "bool": bool}.get(entry.type, str)
    if entry.choices:
        kind = Literal[entry.choices]
    parameter = Parameter(
        help=entry.help,
        alias=ALIASES.get(entry.name),
        negative=f"--no-{entry.name}" if entry.type == "bool" else (),
        allow_leading_hyphen=is_list,  # as in --missing -9999,-999
    )
    annotation = Annotated[(list[str] if is_list else kind) | None, parameter]  # type: ignore[valid-type]
    default = entry.default if entry.type in ("int", "float", "bool", "choice") else None
    return inspect.Parameter(
        entry.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )
