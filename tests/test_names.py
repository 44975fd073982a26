"""A thing has one name in every interface, unless the glossary gives both."""

import inspect
import re
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import era_lab
from era_lab.analysis.comparison import COMPARED
from era_lab.analysis.figures import FIGURES
from era_lab.analysis.table import tabulate
from era_lab.cli.main import app
from era_lab.core.components import PLURALS
from era_lab.data.sources import ReadOptions
from era_lab.fitting.options import DynamicsOptions, FitOptions, TableOptions
from era_lab.host.registry import registry
from era_lab.scenarios.expectations import Expectations
from era_lab.scenarios.experiment import Settings
from era_lab.scenarios.races import RaceRules
from era_lab.store import Store
from era_lab.tui.row_views import VIEWS

GLOSSARY = Path(__file__).parents[1] / "docs" / "glossary.md"
# Flags that only say what to print or write, or which file to open. Python returns objects.
ONLY_IN_A_SHELL = {"json", "output", "plugin", "verbose", "report", "junit", "markdown", "check"}
ONLY_IN_PYTHON = {"progress", "cancel", "keep_best"}  # which take objects


def flags(command):
    arguments = app[command].assemble_argument_collection()
    names = (argument.name for argument in arguments if not argument.field_info.is_positional)
    return {name.removeprefix("--").replace("-", "_") for name in names}


def keywords(*functions):
    parameters = (one for f in functions for one in inspect.signature(f).parameters.values())
    return {one.name for one in parameters if one.default is not one.empty}


def two_names(command):
    """Return the names that the glossary gives for this command, and those for Python."""
    table = GLOSSARY.read_text(encoding="utf-8").partition("## One thing with two names")[2]
    rows = [line.split("|")[1:4] for line in table.splitlines() if f"`{command}`" in line]
    there = {flag.replace("-", "_") for row in rows for flag in re.findall(r"--([\w-]+)", row[1])}
    return there, {name for row in rows for name in re.findall(r"`(\w+)", row[2])}


def python_names(command):
    if command == "run":  # a scenario's `best` needs a grid, and JSON alone leaves out times
        return keywords(era_lab.run) | {"task", "best", "time", *Settings.model_fields}
    if command == "fit":
        options = {*FitOptions.model_fields, *DynamicsOptions.model_fields}
        return (keywords(era_lab.fit, era_lab.fit_dynamics) | options) - {"y"}
    if command == "predict":
        methods = era_lab.FittedModel.interval, era_lab.DynamicModel.predict
        return keywords(*methods) | set(ReadOptions.model_fields)
    if command == "optimise":
        return keywords(era_lab.FittedModel.optimise) | {"goal"}
    exports = registry().components("export")
    return {"to"}.union(*(export.options.model_fields for export in exports))


@pytest.mark.parametrize("command", ["run", "fit", "predict", "optimise", "export"])
def test_a_command_has_the_flags_that_python_has_as_keywords(command):
    in_shell, in_python = flags(command), python_names(command)
    listed_flags, listed_keywords = two_names(command)
    assert in_shell - in_python - ONLY_IN_A_SHELL <= listed_flags <= in_shell
    assert in_python - in_shell - ONLY_IN_PYTHON <= listed_keywords


@pytest.mark.parametrize(
    ("command", "function"), [("replay", era_lab.replay), ("results", Store.runs_frame)]
)
def test_a_command_that_does_more_than_its_function_still_has_its_keywords(command, function):
    listed_flags, listed_keywords = two_names(command)
    assert keywords(function) - flags(command) <= listed_keywords
    assert listed_flags <= flags(command)


def test_replay_can_name_any_experiment_that_run_can():
    assert {*PLURALS, *Settings.model_fields} - flags("replay") == {"runs"}


def test_every_setting_arrives_alike_from_a_flag_a_scenario_and_python(cli, tmp_path):
    settings = dict.fromkeys(Settings.model_fields, 2) | {"min_progress": 0.5}
    file = tmp_path / "s.toml"
    lines = [f"{name} = {value}" for name, value in settings.items()]
    file.write_text("\n".join([*lines, "[[experiment]]", 'task = "xor"']))
    typed = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in settings.items())
    expected = era_lab.run("xor", **settings).experiment.resolved()
    assert settings.items() <= expected.items()
    for source in (file, f"--task xor {typed}"):
        [planned] = cli(f"run {source} --check --json").json["experiments"]
        assert {name: planned[name] for name in settings} == settings


def test_a_figure_has_one_name_in_expectations_races_and_comparisons():
    assert FIGURES.keys() == Expectations.model_fields.keys()
    assert {*get_args(RaceRules.model_fields["by"].annotation), *COMPARED} <= FIGURES.keys()
    for name in COMPARED.keys() - {"error"}:  # which ignores how far below the goal a run fell
        assert COMPARED[name] is FIGURES[name]


def test_the_table_task_reads_with_the_options_of_a_fit():
    options = registry().get("task", "table").options.model_fields
    assert TableOptions.model_fields.keys() - options.keys() == {"slips", "weight"}


def test_the_table_task_keeps_a_group_on_one_side(tmp_path):
    rows = np.column_stack([np.arange(60) // 6, np.random.default_rng(0).random((60, 3))])
    np.savetxt(tmp_path / "t.csv", rows, delimiter=",", header="g,a,b,y", comments="")
    spec = {"name": "table", "file": tmp_path / "t.csv", "inputs": "a", "group": "g"}
    task = era_lab.run(spec | {"holdout": 0.25}, runs=1, max_epochs=1).experiment.task
    assert task.inputs.shape in [(1, 42), (1, 48)]


def test_the_estimators_take_every_option_of_a_fit_that_scikit_learn_leaves_open():
    sklearn = pytest.importorskip("era_lab.sklearn")
    parameters = {*sklearn.EraRegressor().get_params(), *sklearn.EraClassifier().get_params()}
    assert parameters - FitOptions.model_fields.keys() == {"random_state", "n_jobs"}
    roles = {"target", "inputs", "ignore", "group", "time", "weight", "kind"}
    settled = {*ReadOptions.model_fields, *roles, "holdout", "refit", "seed", "jobs"}
    assert FitOptions.model_fields.keys() - parameters == settled


def test_an_estimator_hands_on_its_options():
    sklearn = pytest.importorskip("era_lab.sklearn")
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(3, size=60), random.random(60)])
    options = {"categorical": 1, "recipes": "linear", "log": True, "slips": "keep"}
    model = sklearn.EraRegressor(related="none", **options).fit(X, np.exp(X.sum(1))).model_
    assert len(model.inputs[0].categories) == 3
    assert model.targets[0].log and model.report.equations[0].startswith("y = exp(")


def test_the_terminal_heads_its_figures_as_the_command_line_does():
    reached = era_lab.run("xor", runs=8)
    budgeted = era_lab.run("friedman:hidden=2,patterns=30", runs=8, max_efes=20)
    printed = {
        column.heading.replace("CPU", "time")  # which may differ from row to row in the terminal
        for result in (reached, budgeted)
        for column in tabulate([result]).columns
        if not column.heading.startswith("% at")
    }
    assert len(printed) > 6 and printed <= {view.column.heading for view in VIEWS}
