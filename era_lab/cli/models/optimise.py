"""`era-lab optimise`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from era_lab.cli.output import print_json
from era_lab.errors import InputError
from era_lab.models.encoding import Category
from era_lab.models.insight.answers import LEVEL, choose
from era_lab.models.loading import load_fitted
from era_lab.models.points import place_of
from era_lab.models.table import FittedModel
from era_lab.models.wording import optimum_lines
from era_lab.text import printable


def optimise(
    model: Path,
    /,
    *,
    highest: Annotated[bool, Parameter(name="--max")] = False,
    lowest: Annotated[bool, Parameter(name="--min")] = False,
    hit: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None,
    settings: Annotated[list[str] | None, Parameter(name="--set")] = None,
    target: str | None = None,
    interval: float = LEVEL,
    extrapolate: bool = False,
    seed: int = 0,
    json: bool = False,
) -> None:
    """Find the inputs that give the best prediction, among those like the training rows.

    Args:
        model: The file that era-lab fit wrote.
        highest: Seek the highest prediction.
        lowest: Seek the lowest.
        hit: Seek this value.
        settings: Fix an input, as load=2, or limit it, as speed=1..4, speed=..4 or metal=tin,lead.
        target: Which of several targets, or the class whose probability is meant.
        interval: The probability with which the interval holds a new observation.
        extrapolate: Allow unfamiliar combinations, and limits beyond the training ranges.
        seed: Decides the search's random choices.
        json: Print one JSON object.
    """
    if [highest, lowest, hit is not None].count(True) != 1:
        raise InputError("Give one of --max, --min and --hit VALUE.")
    goal: Literal["max", "min"] | float = hit if hit is not None else "max" if highest else "min"
    if not isinstance(fitted := load_fitted(model), FittedModel):
        raise InputError(f"{model} is a dynamic model. Only a model of a table can be optimised.")
    bounds, fixed = _limits(fitted, settings or [])
    best = fitted.optimise(
        goal, bounds, fixed, target=target, level=interval, extrapolate=extrapolate, seed=seed
    )
    if json:
        print_json(asdict(best))
    else:
        lines = optimum_lines(fitted, best, choose(fitted, target), interval, fixed)
        print(*map(printable, lines), sep="\n")


def _limits(model: FittedModel, settings: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    bounds: dict[str, Any] = {}
    fixed: dict[str, Any] = {}
    for setting in settings:
        if "=" not in setting:
            raise InputError(f"--set takes NAME=VALUE or NAME=LOW..HIGH, not {setting!r:.60}.")
        names = (part.name for part in model.inputs if setting.startswith(f"{part.name}="))
        name = max(names, key=len, default=setting.partition("=")[0])  # a name may hold a =
        part, text = model.inputs[place_of(model.inputs, name)], setting[len(name) + 1 :]
        if name in bounds | fixed:
            raise InputError(f"--set names {name!r:.60} twice.")
        if isinstance(part, Category) and "," in text and text not in part.categories:
            bounds[name] = text.split(",")
        elif not isinstance(part, Category) and ".." in text:
            bounds[name] = [end or None for end in text.split("..")]
        else:
            fixed[name] = text
    return bounds, fixed
