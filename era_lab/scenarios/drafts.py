"""An experiment as a form holds it, and the scenario file or command that says the same."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any, TypeAlias

import pydantic
import tomlkit

from era_lab.core.components import PLURALS, Kind
from era_lab.core.options import OptionError, declared, validate
from era_lab.data.writing import marked, writing
from era_lab.errors import EraLabError, IncompatibleError, InputError
from era_lab.host.registry import registry
from era_lab.host.specs import as_table, configure, is_absent
from era_lab.scenarios.bundled import DEMO
from era_lab.scenarios.experiment import Experiment, Settings, compose
from era_lab.scenarios.grids import Grid
from era_lab.scenarios.requirements import anchor_paths
from era_lab.scenarios.scenario import NOTES, Scenario, build_scenario
from era_lab.scenarios.toml_file import read_toml

Entry: TypeAlias = dict[str, Any]  # one [[experiment]] table

NONE = "none"  # no strategy, or the optimiser's own step
MAX_CHAINED = 4  # commands
SCENARIO_FILE = marked("a scenario", rb"(?m)^[ \t]*\[\[ *experiment *\]\]")


def items(text: str) -> list[Any]:
    """Split a field at its commas, as in a component's text. The brackets are optional."""
    found = as_table(f"field:value=[{text}]")["value"]
    return list(found[0] if len(found) == 1 and isinstance(found[0], list) else found)


def field_problem(model: type[pydantic.BaseModel], texts: Mapping[str, str], key: str) -> str:
    """Say what is wrong with one field, or return an empty string."""
    kind = next(entry.type for entry in declared(model) if entry.name == key)
    # An unfilled field that is required must not hide this one's mistake.
    filled = {
        name: texts.get(name) or "1" for name, f in model.model_fields.items() if f.is_required()
    }
    try:
        for item in items(texts[key]):
            if (kind == "optimiser" or kind == "strategy") and not is_absent(item):
                configure(kind, item)
            try:
                validate(model, filled | {key: item}, "It")
            except OptionError as error:
                if error.key == key:
                    raise
    except InputError as error:
        return str(error)
    return ""


class Draft:
    """The chosen components, and the text typed for each option. Several of either make a grid."""

    def __init__(self) -> None:
        demo = read_toml(DEMO)[1]["experiment"][0]
        self.chosen: dict[Kind, list[str]] = {
            "task": [demo["task"]],
            "optimiser": [demo["optimiser"]],
            "step": [NONE],
            "strategy": [NONE],
        }
        self.options: dict[tuple[Kind, str], dict[str, str]] = defaultdict(dict)
        self.settings: dict[str, str] = {}

    @classmethod
    def of(cls, experiment: Experiment) -> "Draft":
        draft = cls()
        for kind in PLURALS:
            table = as_table(experiment.labels[kind] or NONE)
            draft.chosen[kind] = [name := table.pop("name")]
            draft.options[kind, name] = {key: _as_text(value) for key, value in table.items()}
        changed = experiment.settings.changed()
        draft.settings = {key: _as_text(value) for key, value in changed.items()}
        return draft

    def entry(self) -> Entry:
        lists: Entry = {
            kind: [_spec(name, self.options[kind, name]) for name in names]
            for kind, names in self.chosen.items()
            if names != [NONE]
        }
        for key, text in self.settings.items():
            typed = [
                getattr(validate(Settings, {key: item}, "An experiment"), key)
                for item in items(text)
            ]
            if None in typed and len(typed) > 1:
                raise InputError(f"The list for '{key}' cannot hold none.")
            if typed and None not in typed:
                lists[key] = typed
        return {key: values[0] if len(values) == 1 else values for key, values in lists.items()}

    def refusals(self, kind: Kind, built: Experiment) -> dict[str, str]:
        """Say why each method of a kind fits this task with none of the other kinds' choices."""
        source = built.task_source
        assert source is not None
        tasks = {(source.component, repr(source.options)): built.task}  # so its data stay read
        reasons = {}
        for name in choices(kind):
            names = {**self.chosen, kind: [name]}
            if kind == "optimiser":  # a step is judged against the optimiser, not the reverse
                names["step"] = [NONE]
            methods = ([None if n == NONE else n for n in names[k]] for k in list(PLURALS)[1:])
            try:
                for parts in product(*methods):
                    try:
                        compose(source.resolved(), *parts, tasks=tasks)
                    except IncompatibleError as error:
                        reasons[name] = str(error)
                    else:
                        reasons.pop(name, None)
                        break
            except EraLabError:  # it lacks a required option, which is no fault of the pairing
                continue
        return reasons


def _spec(name: str, texts: Mapping[str, str]) -> str:
    pairs = []
    for key, text in texts.items():
        if values := [_as_text(item) for item in items(text)]:
            pairs.append(
                f"{key}={values[0]}" if len(values) == 1 else f"{key}=[{','.join(values)}]"
            )
    return f"{name}:{','.join(pairs)}" if pairs else name


def _as_text(value: object) -> str:
    text = NONE if value is None else str(value)
    return f"({text})" if "," in text or "=" in text else text


def choices(kind: Kind) -> list[str]:
    names = [part.name for group in registry().grouped(kind).values() for part in group]
    return names if kind == "task" and names else [NONE, *names]


def title_of(entry: Entry) -> str:
    words = (
        ("" if key in PLURALS else f"{key}=") + "/".join(map(str, _listed(value)))
        for key, value in entry.items()
    )
    return " ".join(words)


def scenario_of(entry: Entry) -> Scenario:
    return build_scenario({"title": title_of(entry), "experiment": [entry]})


def entries_of(experiments: Sequence[Experiment]) -> list[Entry]:
    """Describe each experiment, and after them any others that their expectations name."""
    every = list(experiments)
    entries = [_entry_of(experiment) for experiment in every]
    places = {repr(entry): place for place, entry in enumerate(entries)}
    for experiment, entry in zip(every, entries, strict=True):  # both may grow meanwhile
        for figure, bounds in experiment.expect.given.items():
            expected = entry.setdefault("expect", {})[figure] = _changed(bounds)
            for side, name in bounds.rivals.items():
                if (rival := experiment.rivals.get(name)) is not None:
                    place = places.setdefault(repr(_entry_of(rival)), len(entries))
                    if place == len(entries):
                        every.append(rival)
                        entries.append(_entry_of(rival))
                    expected[side] = entries[place].setdefault("name", f"{name}-{place + 1}")
    return entries


def _entry_of(experiment: Experiment) -> Entry:
    parts = _filled({"title": experiment.title, **experiment.labels})
    paper = _filled({"published": experiment.published and _changed(experiment.published)})
    return parts | experiment.settings.changed() | paper


def _changed(options: pydantic.BaseModel) -> Entry:
    return options.model_dump(mode="json", exclude_defaults=True)


def _anchored(entry: Entry) -> Entry:
    """A scenario's paths start from its own folder, so one that goes elsewhere needs whole ones."""
    tables = [
        anchor_paths("task", one["task"], Path.cwd()) for one in Grid({"task": entry["task"]})
    ]
    if not any(isinstance(value, Path) for table in tables for value in table.values()):
        return entry
    specs = [
        _spec(table.pop("name"), {k: _as_text(v) for k, v in table.items()}) for table in tables
    ]
    return entry | {"task": specs[0] if len(specs) == 1 else specs}


def _filled(values: Entry) -> Entry:
    return {key: value for key, value in values.items() if value}


def as_toml(entries: Sequence[Entry], title: str = "") -> str:
    return tomlkit.dumps(_filled({"title": title, "experiment": list(entries)}))


def save_scenario(entries: Sequence[Entry], path: Path) -> None:
    if path.parent.resolve() != Path.cwd():
        entries = [_anchored(entry) for entry in entries]
    with writing(path, SCENARIO_FILE) as file:
        file.write(as_toml(entries, path.stem))


def as_command(entry: Entry, has_skips: bool = False) -> str:
    """Return a shell command. A grid that is large, or has skips, goes in on standard input."""
    entry = {key: value for key, value in entry.items() if key not in NOTES}
    combinations = product(*map(_listed, entry.values()))
    first = list(islice(combinations, MAX_CHAINED + 1))
    if has_skips or len(first) > MAX_CHAINED:
        return f"era-lab run /dev/stdin <<'END'\n{as_toml([_anchored(entry)])}END"
    commands = (
        ["era-lab", "run", *_flags(dict(zip(entry, values, strict=True)))] for values in first
    )
    return " && ".join(map(shlex.join, commands))


def _flags(values: Entry) -> Iterator[str]:
    for key, value in values.items():
        flag = f"--{key.replace('_', '-')}"
        if value != NONE:
            yield from [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
