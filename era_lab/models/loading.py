"""Reads a model file of any kind, from this release or an earlier one."""

import json
import os
from pathlib import Path
from typing import Any, TypeAlias

import pydantic

from era_lab.data.limits import check_size
from era_lab.errors import InputError
from era_lab.models.dynamic.model import DynamicModel
from era_lab.models.files import FORMAT, VERSION
from era_lab.models.solution import Solution
from era_lab.models.table import FittedModel
from era_lab.version import __version__

AnyModel: TypeAlias = FittedModel | DynamicModel | Solution
Fields: TypeAlias = dict[str, Any]

# A model of a table states none.
KINDS: dict[str, type[AnyModel]] = {"dynamic": DynamicModel, "solution": Solution}


def load(path: str | os.PathLike[str]) -> AnyModel:
    """Read a model that its `save` or `era-lab fit` wrote."""
    file = Path(path)
    try:
        check_size(file.stat().st_size, file)
        content = file.read_text(encoding="utf-8-sig")
        stored = json.loads(content)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not an era-lab model: it is not JSON ({error}).") from None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise InputError(f"{file} is not an era-lab model.")
    version = stored.get("version")
    if not isinstance(version, int) or not 1 <= version <= VERSION:
        raise InputError(
            f"{file} is in version {version!r:.20} of the model format, "
            f"but era-lab {__version__} reads versions 1 to {VERSION}."
        )
    if version < VERSION:
        for upgrade in UPGRADES[version - 1 :]:
            upgrade(stored)
        content = json.dumps(stored | {"version": VERSION})
    if "kind" in stored and str(stored["kind"]) not in KINDS:
        raise InputError(f"{file} is damaged at kind: {stored['kind']!r:.20} is no kind of model.")
    kind = KINDS.get(str(stored.get("kind")), FittedModel)
    try:  # as JSON, which also refuses text that is not Unicode
        return kind.model_validate_json(content)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        if isinstance(unknown := problem.get("ctx", {}).get("error"), InputError):
            raise InputError(
                f"{file} needs a plugin that is not loaded, or is damaged. {unknown}"
            ) from None
        place = ".".join(map(str, problem["loc"])) or "its top"
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{file} is damaged at {place}: {reason}.") from None


def load_fitted(path: str | os.PathLike[str]) -> FittedModel | DynamicModel:
    """Read a model of data, which is what the commands work on."""
    model = load(path)
    if isinstance(model, Solution):
        raise InputError(
            f"{path} holds the solution of an equation. Open it in Python, with era_lab.load."
        )
    return model


def _from_version_1(stored: Fields) -> None:
    """It kept a category that is a number by its value, however it was typed."""
    inputs = stored.get("inputs")
    if isinstance(inputs, list):
        for part in inputs:
            if isinstance(part, dict) and part.get("kind") == "category":
                part["by_value"] = True


def _from_version_2(stored: Fields) -> None:
    """Its dynamic models had `findings`, of which only the traces are not also in `training`."""
    if stored.get("kind") == "dynamic":
        stored["sample_time"] = stored.pop("interval", None)
        if isinstance(findings := stored.pop("findings", None), dict):
            stored["traces"] = findings.get("traces", [])


UPGRADES = (_from_version_1, _from_version_2)
