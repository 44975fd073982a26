"""`era-lab optimise`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from era_lab.cli.charts import print_chart
from era_lab.cli.output import print_json, warn
from era_lab.cli.plugin_files import PluginFiles, load_plugins
from era_lab.data.writing import check_output, writing
from era_lab.errors import InputError
from era_lab.models.insight.answers import LEVEL, choose, responses
from era_lab.models.insight.goals import Aim
from era_lab.models.insight.requests import typed_goals, typed_limits
from era_lab.models.loading import load_fitted
from era_lab.models.table import FittedModel
from era_lab.report.file_kind import REPORT
from era_lab.report.models.optimum import Advice
from era_lab.text import printable


def optimise(
    model: Path,
    /,
    *,
    highest: Annotated[bool, Parameter(name="--max")] = False,
    lowest: Annotated[bool, Parameter(name="--min")] = False,
    hit: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None,
    goals: Annotated[list[str] | None, Parameter(name="--goal")] = None,
    settings: Annotated[list[str] | None, Parameter(name="--set")] = None,
    constraints: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None,
    continuous: list[str] | None = None,
    target: str | None = None,
    interval: float = LEVEL,
    extrapolate: bool = False,
    seed: int = 0,
    report: Path | None = None,
    json: bool = False,
    plugin: PluginFiles = None,
) -> None:
    """Find the inputs that give the best prediction, among those like the training rows.

    Args:
        model: The file that era-lab fit wrote.
        highest: Seek the highest prediction.
        lowest: Seek the lowest.
        hit: Seek this value.
        goals: One of several, as strength=max, cost=min or hardness=67.
        settings: Fix an input, as load=2, or limit it, as speed=1..4, speed=..4 or metal=tin,lead.
            A target can be limited too.
        constraints: A linear one, as "a + 2 b <= 0.6". May be repeated.
        continuous: An input that may take fractions, though it held only whole numbers.
        target: Which of several targets, or the class whose probability is meant.
        interval: The probability with which the interval holds a new observation.
        extrapolate: Allow unfamiliar combinations, and limits beyond the training ranges.
        seed: Decides the search's random choices.
        report: Also write the answer as one HTML page.
        json: Print one JSON object.
    """
    if [highest, lowest, hit is not None, bool(goals)].count(True) != 1:
        raise InputError("Give one of --max, --min and --hit VALUE, or else some --goal NAME=AIM.")
    if plugin:
        load_plugins(plugin)
    if not isinstance(fitted := load_fitted(model), FittedModel):
        raise InputError(f"{model} is a dynamic model. Only a model of a table can be optimised.")
    check_output(report, REPORT, [model])
    aims = typed_goals(fitted, goals or [])
    if not aims:
        aim: Aim = "max" if highest else "min"
        aims = {responses(fitted)[choose(fitted, target)]: aim if hit is None else hit}
    bounds, fixed = typed_limits(fitted, settings or [])
    best = fitted.optimise(
        aims,
        bounds,
        fixed,
        target=target if goals else None,  # which several goals refuse
        constraints=constraints or (),
        continuous=continuous or (),
        level=interval,
        extrapolate=extrapolate,
        seed=seed,
    )
    advice = Advice(fitted, best, aims, interval, fixed, [*(settings or []), *(constraints or [])])
    if report is not None:
        with writing(report, REPORT) as file:
            file.write(advice.document().html())
        warn(f"Wrote {report}.")
    if json:
        print_json(asdict(best))
    else:
        print(*map(printable, advice.lines()), sep="\n", flush=True)
        if len(best.front) > 1:
            print_chart(advice.front_chart())
