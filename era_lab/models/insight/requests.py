"""A request for the best settings, as it is typed on the command line or in the profiler."""

from collections.abc import Iterable
from typing import Any

from era_lab.errors import InputError
from era_lab.models.encoding import Category
from era_lab.models.insight.answers import responses
from era_lab.models.insight.goals import Aim
from era_lab.models.points import number_in
from era_lab.models.predictor import Predictor


def typed_goals(model: Predictor, texts: Iterable[str]) -> dict[str, Aim]:
    """Read each of NAME=max, NAME=min and NAME=VALUE."""
    goals: dict[str, Aim] = {}
    for text in texts:
        name, aim = _assignment(
            text, responses(model), "A goal is NAME=max, NAME=min or NAME=VALUE"
        )
        if name in goals:
            raise InputError(f"{name!r:.60} has two goals.")
        if aim.lower() in ("max", "min"):
            goals[name] = "max" if aim.lower() == "max" else "min"
        else:
            goals[name] = number_in(name, aim)
    return goals


def typed_limits(model: Predictor, texts: Iterable[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Read each of NAME=VALUE, NAME=LOW..HIGH and NAME=A,B. Return bounds and fixed values."""
    parts = {part.name: part for part in model.inputs}
    bounds: dict[str, Any] = {}
    fixed: dict[str, Any] = {}
    for text in texts:
        usage = "A setting is NAME=VALUE or NAME=LOW..HIGH"
        name, value = _assignment(text, [*parts, *responses(model)], usage)
        if name in bounds | fixed:
            raise InputError(f"{name!r:.60} is set twice.")
        if isinstance(part := parts.get(name), Category):
            is_list = "," in value and value not in part.categories
            limits = value.split(",") if is_list else None
        else:
            limits = [end or None for end in value.split("..")] if ".." in value else None  # type: ignore[misc]
        if limits is None:
            fixed[name] = value
        else:
            bounds[name] = limits
    return bounds, fixed


def _assignment(text: str, names: list[str], usage: str) -> tuple[str, str]:
    if "=" not in text:
        raise InputError(f"{usage}, not {text!r:.60}.")
    known = (name for name in names if text.startswith(f"{name}="))  # a name may hold a =
    name = max(known, key=len, default=text.partition("=")[0])
    return name.strip(), text[len(name) + 1 :].strip()
