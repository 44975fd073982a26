"""`era-lab run`."""

import sys
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from era_lab.analysis.result import Result
from era_lab.analysis.summary import Study, overall_status, summarise_studies
from era_lab.cli.declared import given, with_options
from era_lab.cli.exits import FAILED, INCONCLUSIVE, INTERRUPTED, OK
from era_lab.cli.file_kinds import CI_SUMMARY, JUNIT
from era_lab.cli.output import print_json, warn
from era_lab.cli.plugin_files import PluginFiles, load_plugins
from era_lab.cli.progress import follow
from era_lab.cli.tables import print_agreement, print_results
from era_lab.core.limits import Limits
from era_lab.data.writing import check_output, writing
from era_lab.errors import EraLabError, InputError
from era_lab.execution.job import Job
from era_lab.execution.provenance import parts
from era_lab.scenarios.bundled import find_scenarios
from era_lab.scenarios.experiment import Settings
from era_lab.scenarios.races import GridRace
from era_lab.scenarios.scenario import Scenario, build_scenario, load_scenario
from era_lab.store.runner import StoringRunner
from era_lab.text import counted

EXITS = {"pass": OK, "inconclusive": INCONCLUSIVE, "fail": FAILED}
HEADINGS = {"pass": "passed", "inconclusive": "inconclusive", "fail": "FAILED"}


@with_options(Settings, last=Limits.model_fields)
def run(
    *paths: str,
    task: str | None = None,
    optimiser: Annotated[str | None, Parameter(alias="--optimizer")] = None,
    step: str | None = None,
    strategy: str | None = None,
    best: str | None = None,
    jobs: int | None = None,
    store: Path | None = None,
    scheduler: str | None = None,
    plugin: PluginFiles = None,
    json: bool = False,
    time: bool = False,
    junit: Path | None = None,
    markdown: Path | None = None,
    check: bool = False,
    **settings: Any,
) -> int:
    """Run scenarios, or one experiment, and check their expectations.

    Args:
        paths: Scenario files, folders of them, or names of bundled scenarios.
        task: The task of a single experiment, as name or name:key=value,key=value.
        optimiser: Its optimiser.
        step: Its line search or trust region.
        strategy: Its global strategy.
        best: Race its grid by this figure, and measure the winner on fresh starts: ert,
            seconds_per_success, error, median_test_error or test_error.
        jobs: Cores to use: all by default. Results do not depend on it.
        store: Keep every run in this file, and train only those that it lacks.
        scheduler: Train on the workers of this Dask scheduler, such as tcp://host:8786.
        json: Print one JSON object in place of tables.
        time: Add times to the JSON, which is otherwise the same for the same seed.
        junit: Write the verdicts to this file as JUnit XML.
        markdown: Append the tables to this file as Markdown, as for $GITHUB_STEP_SUMMARY.
        check: Only check the scenarios, their plugins and their data. Train nothing.
    """
    components = given(task=task, optimiser=optimiser, step=step, strategy=strategy)
    components |= given(best=best and {"by": best})
    files = list(dict.fromkeys(file for path in paths for file in find_scenarios(path)))
    load_plugins(plugin)
    with redirect_stdout(sys.stderr):  # what a plugin prints must not spoil the results
        scenarios = _scenarios(files, components, settings)
    for scenario in scenarios:
        for message in [*(f"skipped: {why}" for why in scenario.skipped), *scenario.failures]:
            warn(message)
    if check:
        return _describe(scenarios, json)
    inputs = [*files, *(plugin or ()), *_data_files(scenarios), store]
    check_output(junit, JUNIT, [*inputs, markdown])
    check_output(markdown, CI_SUMMARY, inputs)

    with redirect_stdout(sys.stderr):
        studies, status = _train(StoringRunner(jobs, store, scheduler), scenarios)
        verdict = "fail" if status else overall_status(studies)
        status = status or EXITS[verdict]
        heading = {"passed": status == OK, "status": verdict}
        document = summarise_studies(studies, is_timed=time) | heading if json else None
    if junit or markdown:
        _write_for_ci(studies, HEADINGS[verdict], junit, markdown)
    if document is not None:
        print_json(document)
    else:
        for scenario, results in studies:
            if any(result.runs or result.problem for result in results):
                print_results(scenario, results)
        print_agreement([results for _, results in studies])
    return status


def _data_files(scenarios: list[Scenario]) -> set[Path]:
    every = (part for s in scenarios for experiment in s.experiments for part in parts(experiment))
    return {value for part in every for _, value in part.options if isinstance(value, Path)}


def _train(runner: StoringRunner, scenarios: list[Scenario]) -> tuple[list[Study], int]:
    """Return whatever finished, and the exit status if something cut the work short."""
    submitted: list[tuple[Scenario, list[Job]]] = []
    jobs: list[Job] = []
    status = OK
    try:
        if runner.cluster is not None:
            runner.cluster.inspect([e for scenario in scenarios for e in scenario.experiments])
        for scenario in scenarios:
            tuned = runner.tuned(scenario, lambda race: follow(race, runner.workers, "tuning "))
            for failure in tuned.failures[len(scenario.failures) :]:
                warn(failure)
            submitted.append((tuned, runner.submit_scenario(tuned)))
            jobs += submitted[-1][1]
        follow(jobs, runner.workers)
    except KeyboardInterrupt:
        runner.cancel()
        status = INTERRUPTED
        finished = sum(job.finished_runs for job in jobs)
        warn(f"interrupted, with {finished:,} runs finished")
    try:
        runner.save()
    except EraLabError as error:
        warn(str(error))
        status = status or FAILED
    if reused := sum(job.reused_runs for job in jobs):
        warn(f"{reused:,} runs came from the store")
    if runner.cluster is not None and status != INTERRUPTED:
        runner.cluster.close()
    return [
        (scenario, [Result.of_job(job) for job in jobs]) for scenario, jobs in submitted
    ], status


def _write_for_ci(
    studies: list[Study], heading: str, junit_file: Path | None, summary: Path | None
) -> None:
    from era_lab.report.junit import junit
    from era_lab.report.text import markdown

    if junit_file:
        with writing(junit_file, JUNIT) as file:
            file.write(junit(studies))
    if summary:
        with writing(summary, CI_SUMMARY, append=True) as file:
            file.write(f"## era-lab: {heading}\n\n")
            file.writelines(markdown(*study) for study in studies)


def _describe(scenarios: list[Scenario], as_json: bool) -> int:
    passed = not any(scenario.failures for scenario in scenarios)
    if as_json:
        every = [e for scenario in scenarios for e in scenario.experiments]
        every = [one for e in every for one in (e.candidates if isinstance(e, GridRace) else [e])]
        planned = [{"title": str(e), **e.resolved()} for e in every]
        print_json({"passed": passed, "experiments": planned})
    else:
        for scenario in scenarios:
            runs = sum(experiment.settings.runs for experiment in scenario.experiments)
            size = f"{counted(len(scenario.experiments), 'experiment')}, {counted(runs, 'run')}"
            if raced := sum(
                len(e.candidates) for e in scenario.experiments if isinstance(e, GridRace)
            ):
                size += f", after racing {counted(raced, 'setting')}"
            print(f"{'ERROR' if scenario.failures else 'ok'}: {scenario.name or 'the run'}: {size}")
    return OK if passed else FAILED


def _scenarios(
    files: list[Path], components: dict[str, Any], overrides: dict[str, Any]
) -> list[Scenario]:
    if files and components:
        raise InputError(f"Give scenario files or --{next(iter(components))}, not both.")
    if files:
        return _told_apart([load_scenario(file, overrides) for file in files], files)
    if "task" not in components:
        raise InputError(
            "Give a scenario, as in 'era-lab run era-xor', or a task, as in --task xor."
        )
    return [build_scenario({"experiment": [components]}, overrides)]


def _told_apart(scenarios: list[Scenario], files: list[Path]) -> list[Scenario]:
    """In a store a scenario supersedes its namesake, so name those from two folders in full."""
    counts = Counter((scenario.name, scenario.title) for scenario in scenarios)
    return [
        replace(scenario, name=file.as_posix())
        if counts[scenario.name, scenario.title] > 1
        else scenario
        for scenario, file in zip(scenarios, files, strict=True)
    ]
