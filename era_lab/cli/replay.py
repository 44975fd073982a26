"""`era-lab replay`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from era_lab.analysis.diagnosis import Diagnosis, diagnose
from era_lab.analysis.numbers import number
from era_lab.analysis.replay import SERIES, Replay, Trace, with_strategy
from era_lab.analysis.summary import without_non_finite
from era_lab.cli.charts import print_chart
from era_lab.cli.declared import given, with_options
from era_lab.cli.output import console, print_json
from era_lab.cli.plugin_files import PluginFiles, load_plugins
from era_lab.core.limits import Limits
from era_lab.errors import InputError
from era_lab.report.runs import MARKS, Curves
from era_lab.scenarios.bundled import find_scenarios
from era_lab.scenarios.experiment import Experiment
from era_lab.scenarios.scenario import build_scenario, load_scenario
from era_lab.store import open_store

LISTED = 30


@with_options(Limits)
def replay(
    path: str | None = None,
    /,
    *,
    run: int = 0,
    experiment: int | None = None,
    store: Path | None = None,
    task: str | None = None,
    optimiser: Annotated[str | None, Parameter(alias="--optimizer")] = None,
    step: str | None = None,
    strategy: str | None = None,
    seed: int | None = None,
    versus: str | None = None,
    plugin: PluginFiles = None,
    json: bool = False,
    **limits: Any,
) -> None:
    """Train one run again, draw its error and any logged figures, and say where it ended.

    Args:
        path: A scenario file, or the name of a bundled scenario.
        run: The run, counted from 0.
        experiment: The experiment of the scenario or store, counted from 1.
        store: A result store, in place of a scenario.
        task: The task of a single experiment, in place of either.
        optimiser: Its optimiser.
        step: Its line search or trust region.
        strategy: Its global strategy.
        seed: Decides every start and every random choice.
        versus: Also train the same start under this strategy, or under none.
        json: Print every traced epoch and the diagnosis as one JSON object.
    """
    parts = given(task=task, optimiser=optimiser, step=step, strategy=strategy)
    settings = given(seed=seed) | limits
    if sum(map(bool, (path, store, parts))) != 1 or (parts and not task):
        raise InputError("Give one of a scenario, --store FILE, or --task with its methods.")
    if run < 0:
        raise InputError(f"There is no run {run}: the runs are numbered from 0.")
    if store and settings:
        raise InputError("A stored experiment is replayed with the settings that it was run with.")
    load_plugins(plugin)
    with redirect_stdout(sys.stderr):  # what a plugin prints must not spoil the results
        if store:
            stored = open_store(store).experiments()
            chosen = stored[_place([*map(str, stored)], experiment)].rebuild()
        else:
            found = _experiments(path, parts, settings, run)
            chosen = found[_place([*map(str, found)], experiment)]
        rivals = [] if versus is None else [with_strategy(chosen, versus)]
        traces = [Replay(one, run).train() for one in (chosen, *rivals)]
        findings = [diagnose(trace) for trace in traces]
    if json:
        first, *others = map(_as_data, traces, findings)
        print_json(first | {"versus": others[0]} if others else first)
    else:
        _print(traces, findings)


def _experiments(
    path: str | None, parts: dict[str, Any], settings: dict[str, Any], run: int
) -> list[Experiment]:
    if path:
        scenarios = [load_scenario(file, settings) for file in find_scenarios(path)]
    else:  # a start does not depend on the number of runs
        scenarios = [build_scenario({"experiment": [parts]}, settings | {"runs": run + 1})]
    experiments = [experiment for scenario in scenarios for experiment in scenario.experiments]
    if not experiments:
        raise InputError(" ".join(why for scenario in scenarios for why in scenario.failures))
    return experiments


def _place(names: list[str], wanted: int | None) -> int:
    if wanted is None and len(names) == 1:
        return 0
    if wanted is not None and 1 <= wanted <= len(names):
        return wanted - 1
    if not names:
        raise InputError("The store holds no experiment.")
    lines = [f"{place:>4}  {name}" for place, name in enumerate(names[:LISTED], 1)]
    raise InputError("\n".join([f"Choose an --experiment from 1 to {len(names):,}:", *lines]))


def _as_data(trace: Trace, found: Diagnosis) -> Any:
    series = {
        name: getattr(trace, name).tolist() for name in (*SERIES, "weights", "traced_weights")
    }
    series["logged"] = {name: values.tolist() for name, values in trace.logged.items()}
    data = {"experiment": trace.experiment.resolved(), "run": trace.index}
    return without_non_finite(data | {"diagnosis": found.as_dict(), "trace": series})


def _print(traces: list[Trace], findings: list[Diagnosis]) -> None:
    out = console()
    curves = Curves(traces)
    for chart in (curves.error(), *curves.logged().values()):
        print_chart(chart)
    for mark, trace, found in zip(MARKS, traces, findings, strict=False):
        name = f"Run {trace.index} of {trace.experiment}"
        if len(traces) > 1:
            name = f"{mark}: {name}"
        cost = f"{number(trace.efes[-1])} EFEs and {trace.epochs[-1]:,.0f} epochs"
        out.print(f"\n{name}: {found.place}, after {cost}", style="bold")
        out.print(str(found))
