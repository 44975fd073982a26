"""A scenario: experiments and expectations, from a TOML file or the equivalent tables."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from era_lab.core.components import PLURALS
from era_lab.core.options import OptionError, validate
from era_lab.errors import ComponentError, IncompatibleError, InputError, suggest
from era_lab.host.specs import configure, is_absent
from era_lab.scenarios.expectations import TEST_FIGURES, Bounds, Expectations, ShareBounds
from era_lab.scenarios.experiment import MAX_RESULT_BYTES, Experiment, Settings, TaskCache, compose
from era_lab.scenarios.grids import Grid, counterpart
from era_lab.scenarios.published import Published
from era_lab.scenarios.races import RaceRules, races
from era_lab.scenarios.requirements import anchor_paths, require_plugin
from era_lab.scenarios.toml_file import read_toml
from era_lab.scenarios.toml_lines import Key, line_of

MAX_EXPERIMENTS = 10_000
HEADINGS = ("title", "description", "plugins", "experiment")
NOTES = ("name", "title", "expect", "published", "best")  # an experiment's keys that make no grid

Table = Mapping[str, Any]


@dataclass
class Scenario:
    title: str
    description: str = ""
    experiments: list[Experiment] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # impossible pairings in grids, with reasons
    failures: list[str] = field(default_factory=list)  # experiments whose plugin is broken
    name: str = ""  # of its file, by which a store knows it again


class ScenarioError(InputError):
    """A mistake at a path of keys, such as ("experiment", 0, "step"), and near these words."""

    def __init__(self, message: str, path: tuple[Key, ...], *words: str) -> None:
        super().__init__(message)
        self.path, self.words = path, words


def load_scenario(path: Path, overrides: Table | None = None) -> Scenario:
    """Read and check a file. `overrides` replace its settings everywhere."""
    text, document = read_toml(path)
    try:
        scenario = build_scenario({"title": path.stem} | document, overrides, path.parent)
    except ScenarioError as error:
        at, within = error.path, ""
        paths = [at[:depth] for depth in range(len(at), 0, -1)]
        if at[:1] == ("experiment",) and len(at) > 1:
            within = f"experiment {int(at[1]) + 1}: "
            if at[2:3] and at[2] in Settings.model_fields:  # perhaps it comes from the top
                paths.insert(1, at[2:])
        raise InputError(f"{path}:{line_of(text, paths, error.words)}: {within}{error}") from None
    return replace(scenario, name=path.stem)


@contextmanager
def _at(*path: Key, given: Table | None = None) -> Iterator[None]:
    """Give a place to any mistake found within. The values `given` there narrow it down."""
    try:
        yield
    except ScenarioError:
        raise
    except InputError as error:
        key, values = error.key if isinstance(error, OptionError) else "", given or {}
        words = [key, values.get(key, ""), values.get("name", "")]
        raise ScenarioError(str(error), path, *filter(None, map(str, words))) from None


def build_scenario(
    document: Table, overrides: Table | None = None, folder: Path = Path()
) -> Scenario:
    """Check the tables of a scenario, and expand its grids. Its paths start from `folder`."""
    validate(Settings, overrides or {}, "The run")
    for key in document.keys() & {*PLURALS, "expect", "published", "best"}:
        raise ScenarioError(f"'{key}' belongs below a line [[experiment]].", (key,))
    _check_keys(document, [*HEADINGS, *Settings.model_fields])
    entries = document.get("experiment")
    if not (entries and isinstance(entries, list) and all(isinstance(e, dict) for e in entries)):
        raise ScenarioError("Begin each experiment with the line [[experiment]].", ("experiment",))
    scenario = Scenario(_text(document, "title"), _text(document, "description"))
    required = document.get("plugins", [])
    for number, requirement in enumerate(required if isinstance(required, list) else [required]):
        with _at("plugins", number):
            require_plugin(requirement)
    shared = {key: value for key, value in document.items() if key in Settings.model_fields}
    _check_settings(shared)
    grids = [_grid(entry, shared, overrides or {}, n) for n, entry in enumerate(entries)]
    if (count := sum(grid.size for grid in grids)) > MAX_EXPERIMENTS:
        largest = max(range(len(grids)), key=lambda i: grids[i].size)
        shown = f"{count:,}" if count < 10**18 else "over 10^18"
        message = f"The grids make {shown} experiments; the limit is {MAX_EXPERIMENTS:,}."
        raise ScenarioError(message, ("experiment", largest))
    builder = _Builder(scenario, folder)
    groups = [builder.add(entries[number], grid, number) for number, grid in enumerate(grids)]
    _link_rivals(entries, groups)
    return scenario


def _check_keys(table: Table, known: list[str], *path: Key) -> None:
    for key in table:
        if key not in known:
            advice = suggest(key, known)
            if key in HEADINGS:
                advice = "It belongs at the top, before the first [[experiment]]."
            raise ScenarioError(f"Unknown key '{key:.80}'. {advice}", (*path, key))


def _check_settings(table: Table, *path: Key) -> None:
    for key in [key for key in table if key in Settings.model_fields]:
        with _at(*path, key):
            grid = Grid({key: table[key]})
        for combination in grid:
            with _at(*path, key, given=combination):
                validate(Settings, combination, "An experiment" if path else "A scenario")


def _text(table: Table, key: str, *path: Key) -> str:
    if not isinstance(text := table.get(key, ""), str):
        raise ScenarioError(f"'{key}' must be text, in quotes.", (*path, key))
    if control := re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", text):  # a terminal would obey it
        hint = "For a backslash, use single quotes."
        raise ScenarioError(f"'{key}' holds the character {control[0]!r}. {hint}", (*path, key))
    return text.strip()


def _grid(entry: Table, shared: Table, overrides: Table, number: int) -> Grid:
    here: tuple[Key, ...] = "experiment", number
    _check_keys(entry, [*PLURALS, *NOTES, *Settings.model_fields], *here)
    if is_absent(entry.get("task")):
        raise ScenarioError('It needs a task, such as task = "xor".', here)
    _check_settings(entry, *here)
    for kind in [kind for kind in entry if kind in PLURALS]:
        for place, spec in enumerate(entry[kind] if isinstance(entry[kind], list) else []):
            with _at(*here, kind, place):
                Grid({kind: [spec]})
        with _at(*here, kind):
            Grid({kind: entry[kind]})
    return Grid({k: v for k, v in {**shared, **entry, **overrides}.items() if k not in NOTES})


def _table(value: Any, example: str, *path: Key) -> Table:
    if not isinstance(value, dict):
        raise ScenarioError(f"'{path[-1]}' must be a table, as in {path[-1]} = {example}.", path)
    return value


def _notes(entry: Table, *here: Key) -> dict[str, Any]:
    notes: dict[str, Any] = {"title": _text(entry, "title", *here)}
    if "published" in entry:
        table = _table(entry["published"], '{ source = "Shepherd 1995" }', *here, "published")
        with _at(*here, "published"):
            notes["published"] = validate(Published, table, "'published'")
    here = *here, "expect"
    expect = _table(entry.get("expect", {}), "{ success = { min = 0.7 } }", *here)
    _check_keys(expect, list(Expectations.model_fields), *here)
    for figure, bounds in expect.items():
        with _at(*here, figure):
            table = _table(bounds, "{ min = 0.7, max = 0.9 }", *here, figure)
            validate(ShareBounds if figure == "success" else Bounds, table, f"'{figure}'")
    return notes | {"expect": Expectations(**expect)}


def _best(entry: Table, *here: Key) -> RaceRules | None:
    if "best" not in entry:
        return None
    table = _table(entry["best"], '{ by = "ert" }', *here, "best")
    with _at(*here, "best", given=table):
        return validate(RaceRules, table, "'best'")


class _Builder:
    """Adds experiments to a scenario. They share their tasks, and one limit on memory."""

    def __init__(self, scenario: Scenario, folder: Path) -> None:
        self._scenario, self._folder = scenario, folder
        self._tasks: TaskCache = {}
        self._bytes = 0

    def add(self, entry: Table, grid: Grid, number: int) -> list[Experiment]:
        here: tuple[Key, ...] = "experiment", number
        notes, best, added, refusals = _notes(entry, *here), _best(entry, *here), [], []
        for combination in grid:
            try:
                added.append(replace(self._compose(combination, *here), **notes, rivals={}))
            except IncompatibleError as error:
                refusals.append((str(error), combination))
            except ComponentError as error:
                self._scenario.failures.append(str(error))
            else:
                self._check(added[-1], best, *here)
        if len(refusals) == grid.size:
            reason, combination = refusals[0]
            raise ScenarioError(reason, (*here, self._misfit(combination, *here)))
        reasons = [*self._scenario.skipped, *(reason for reason, _ in refusals)]
        self._scenario.skipped[:] = dict.fromkeys(reasons)
        if best is not None:
            with _at(*here, "best"):
                added = races(added, best, _text(entry, "name", *here))
        self._scenario.experiments += added
        return added

    def _misfit(self, combination: dict[str, Any], *here: Key) -> str:
        """Return the kind of component to blame for an impossible combination."""
        try:
            self._compose(combination | {"strategy": None}, *here)
        except IncompatibleError:
            return next(kind for kind in ("optimiser", "step", "task") if combination.get(kind))
        return "strategy"

    def _compose(self, combination: dict[str, Any], *here: Key) -> Experiment:
        try:
            for kind in [kind for kind in PLURALS if combination.get(kind)]:
                combination[kind] = anchor_paths(kind, combination[kind], self._folder)
            return compose(**combination, tasks=self._tasks)
        except IncompatibleError:
            raise
        except InputError as error:
            for kind in [kind for kind in PLURALS if combination.get(kind)]:  # to find the culprit
                with _at(*here, kind, given=combination[kind]):
                    configure(kind, combination[kind])
            blamed = "runs" if getattr(error, "key", "") == "runs" else "task"
            with _at(*here, blamed, given=combination["task"]):
                raise

    def _check(self, experiment: Experiment, best: RaceRules | None, *here: Key) -> None:
        runs = experiment.settings.runs
        raced = 0 if best is None else 2 * best.runs  # its rounds, which double
        self._bytes += experiment.result_bytes // runs * (runs + raced)
        if self._bytes > MAX_RESULT_BYTES:
            raise ScenarioError(
                f"The results up to here would take {self._bytes / 1e9:,.1f} GB; "
                f"the limit is {MAX_RESULT_BYTES / 1e9:g} GB.",
                (*here, "runs"),
            )
        uses = [("expect", figure) for figure in experiment.expect.given if figure in TEST_FIGURES]
        if best is not None and best.by in TEST_FIGURES:
            uses.append(("best", "by"))
        if uses and not _has_test_error(experiment):
            message = f"The task '{experiment.labels['task']}' has no test patterns."
            raise ScenarioError(message, (*here, *uses[0]))


def _has_test_error(experiment: Experiment) -> bool:
    first_start = experiment.batch(np.zeros(1, np.int64)).weights
    return "test_error" in experiment.measure(first_start)


def _link_rivals(entries: list[Table], groups: list[list[Experiment]]) -> None:
    """Find the experiment that each `above` and `below` means."""
    named: dict[str, list[Experiment]] = {}
    for number, (entry, group) in enumerate(zip(entries, groups, strict=True)):
        if (name := _text(entry, "name", "experiment", number)) in named:
            message = f"An earlier experiment has the name '{name}'."
            raise ScenarioError(message, ("experiment", number, "name"))
        if name:
            named[name] = group
    for number, group in enumerate(groups):
        for experiment in group:
            for figure, bounds in experiment.expect.given.items():
                for side, name in bounds.rivals.items():
                    with _at("experiment", number, "expect", figure, side):
                        if name not in named:
                            hint = suggest(name, named) if named else f'Give one name = "{name}".'
                            raise InputError(f"No experiment has the name '{name}'. {hint}")
                        if named[name] is group:
                            raise InputError("An experiment cannot be compared with itself.")
                        if named[name]:  # or its plugin is broken, and the expectation fails
                            experiment.rivals[name] = counterpart(experiment, named[name], name)
