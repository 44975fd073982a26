"""A result as plain data: what `--json` prints."""

import math
from collections.abc import Sequence
from typing import Any

from era_lab.analysis.agreement import agreement
from era_lab.analysis.contests import clock_of
from era_lab.analysis.figures import FIGURES
from era_lab.analysis.result import Result
from era_lab.analysis.statistics import Spread, median_interval
from era_lab.analysis.verdicts import Status, worst
from era_lab.core.arrays import Vector
from era_lab.scenarios.races import tuning_of
from era_lab.scenarios.scenario import Scenario

Study = tuple[Scenario, list[Result]]


def overall_status(studies: Sequence[Study]) -> Status:
    if any(scenario.failures for scenario, _ in studies):
        return "fail"
    return worst(result.status for _, results in studies for result in results)


def summarise_studies(studies: Sequence[Study], *, is_timed: bool = False) -> dict[str, Any]:
    status = overall_status(studies)
    tallies = agreement(result for _, results in studies for result in results)
    return {
        "passed": status == "pass",
        "status": status,
        "experiments": [
            {"scenario": scenario.title, **summarise(result, is_timed=is_timed)}
            for scenario, results in studies
            for result in results
        ],
        "agreement": {figure: tally._asdict() for figure, tally in tallies.items()},
        "skipped": [reason for scenario, _ in studies for reason in scenario.skipped],
        "failures": [failure for scenario, _ in studies for failure in scenario.failures],
    }


def summarise(result: Result, *, is_timed: bool = False) -> dict[str, Any]:
    """Costs and resets are over the successful runs, as in Shepherd 1995.

    Unless it `is_timed`, the same seed gives the same summary.
    """
    experiment = result.experiment
    resolved = experiment.resolved()
    resolved["task"] = resolved["task"] or {"name": experiment.composition.task_name}
    summary = {
        "title": str(experiment),
        **resolved,
        "runs": result.runs,
        "runs_requested": experiment.settings.runs,
        "success": result.success,
        "success_interval": result.success_interval,
        "success_means": result.success_means,
        "efes": result.cost._asdict(),
        "ert": result.ert,
        "ert_interval": result.ert_interval,
        **(_times(result) if is_timed else {}),
        "evaluations": Spread.of(result.column("functions"))._asdict(),
        "efes_per_epoch": result.efes_per_epoch,
        "resets": {
            "periodic": result.mean_of_successes("periodic_resets"),
            "non_descent": result.mean_of_successes("forced_resets"),
            "rejections": result.mean_of_successes("rejections"),
        },
        "error": _with_interval(result.errors),
        **{name: _with_interval(values) for name, values in result.measures.items()},
        "minima": result.minima,
        "stops": result.stop_counts,
        "expectations": [v._asdict() | {"passed": v.passed} for v in result.verdicts],
        "passed": result.passed,
        "status": result.status,
    }
    if experiment.published is not None:
        summary["published"] = experiment.published.model_dump(exclude_none=True)
    if tuning := tuning_of(experiment):
        facts = tuning.model_dump(exclude=None if is_timed else {"seconds"})
        summary["tuning"] = {"winner": tuning.winner, **facts}
    if result.problem is not None:
        summary["failure"] = result.problem
    return without_non_finite(summary)  # type: ignore[no-any-return]


def _with_interval(values: Vector) -> dict[str, float]:
    low, high = median_interval(values, 0.95)
    return Spread.of(values)._asdict() | {"median_low": low, "median_high": high}


def _times(result: Result) -> dict[str, Any]:
    figure = FIGURES["seconds_per_success"]
    return {
        "clock": clock_of([result]),
        "plain_python": result.experiment.is_plain_python,
        "seconds": Spread.of(result.seconds)._asdict(),
        "seconds_per_success": figure.value(result),
        "seconds_per_success_interval": figure.interval(result, 0.95),
    }


def without_non_finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: without_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_non_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
