"""Short names that tell experiments apart."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from era_lab.core.composition import ShortForm, as_typed
from era_lab.scenarios.experiment import Experiment
from era_lab.scenarios.races import START_OPTIONS, GridRace, tuning_of

METHOD_KINDS = ("optimiser", "step", "strategy")

Namer = Callable[[Sequence[Experiment]], list[str]]


def _joined(*words: object) -> str:
    return " ".join(str(word) for word in words if word)


def _pairs(options: Mapping[str, object]) -> list[str]:
    return [f"{key}={value}" for key, value in options.items()]


def _method_in_full(experiment: Experiment) -> str:
    """The method, and any of the task's options that only move its starts."""
    forms = experiment.short_forms
    starts = {key: value for key, value in forms["task"].options.items() if key in START_OPTIONS}
    return _joined(*map(forms.get, METHOD_KINDS), *_pairs(starts))


def method_name(experiment: Experiment) -> str:
    """What is the same about a method on every task. A tuned one has only its title."""
    if tuning_of(experiment):
        return experiment.title or "tuned"
    return _method_in_full(experiment)


def task_name(experiment: Experiment) -> str:
    """The task, without the options that only move its starts."""
    name, options = experiment.short_forms["task"]
    return str(ShortForm(name, {k: v for k, v in options.items() if k not in START_OPTIONS}))


def _varied(tables: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return the keys whose values differ between the tables."""
    keys = dict.fromkeys(key for table in tables for key in table)
    return [key for key in keys if any(table.get(key) != tables[0].get(key) for table in tables)]


def setting_text(value: float) -> str:
    """Write a budget of 300.0 as it was given: 300."""
    return str(value).removesuffix(".0")


def _varied_settings(experiments: Sequence[Experiment]) -> list[str]:
    settings = [experiment.settings.model_dump() for experiment in experiments]
    varied = _varied(settings)
    return [
        _joined(*_pairs({key: setting_text(own[key]) for key in varied if own[key] is not None}))
        for own in settings
    ]


def setting_names(experiments: Sequence[Experiment]) -> list[str]:
    """Name each of one problem's experiments by its whole method, and the settings that vary."""
    return list(map(_joined, map(_method_in_full, experiments), _varied_settings(experiments)))


def _in_groups(
    experiments: Sequence[Experiment], keys: Sequence[Hashable], name: Namer
) -> list[str]:
    """Name each experiment among only those that share its key."""
    groups = defaultdict(list)
    for experiment, key in zip(experiments, keys, strict=True):
        groups[key].append(experiment)
    names = {key: iter(name(group)) for key, group in groups.items()}
    return [next(names[key]) for key in keys]


def _component_name(experiment: Experiment, kind: str) -> str:
    form = experiment.short_forms.get(kind)
    return form.name if form else ""


def _varied_options(experiments: Sequence[Experiment], kind: str, only: Sequence[str]) -> list[str]:
    """Spell the options in which experiments that have the same component differ."""
    if kind not in experiments[0].short_forms:
        return [""] * len(experiments)
    changed = [experiment.short_forms[kind].options for experiment in experiments]
    varied = [key for key in _varied(changed) if key in only or not only]
    spelt = []
    for experiment, own in zip(experiments, changed, strict=True):
        options = {key: own[key] for key in varied if key in own}
        if len(varied) == 1 and not options:  # in a sweep of one option, its default is a value too
            default = experiment.resolved()[kind].get(varied[0])
            options[varied[0]] = default["name"] if isinstance(default, dict) else as_typed(default)
        spelt.append(",".join(_pairs(options)))
    return spelt


def _varied_parts(
    experiments: Sequence[Experiment], kind: str, only: Sequence[str] = ()
) -> list[str]:
    """Give each its component's name if those differ, with the options that differ."""
    names = [_component_name(experiment, kind) for experiment in experiments]
    options = _in_groups(experiments, names, lambda group: _varied_options(group, kind, only))
    if only or len(set(names)) == 1:
        return options
    return [f"{name}:{own}" if own else name for name, own in zip(names, options, strict=True)]


def _differences(experiments: Sequence[Experiment], with_tasks: bool) -> list[str]:
    optimisers = [_component_name(experiment, "optimiser") for experiment in experiments]
    tasks = _varied_parts(experiments, "task") if with_tasks else [""] * len(experiments)
    parts = [
        _varied_parts(experiments, "optimiser"),
        _in_groups(experiments, optimisers, lambda group: _varied_parts(group, "step")),
        _varied_parts(experiments, "strategy"),
    ]
    if not with_tasks:
        parts.append(_varied_parts(experiments, "task", only=START_OPTIONS))
    methods = list(map(_joined, *parts))
    if not all(methods):  # one has nothing of its own, so all begin with what they share
        shared = optimisers[0] or _component_name(experiments[0], "strategy")
        methods = [_joined(shared, method) for method in methods]
    return with_varied_settings(experiments, list(map(_joined, tasks, methods)))


def with_varied_settings(experiments: Sequence[Experiment], names: Sequence[str]) -> list[str]:
    """Where experiments have one name, add the settings in which they differ."""
    return list(map(_joined, names, _in_groups(experiments, names, _varied_settings)))


def short_names(experiments: Sequence[Experiment], *, with_tasks: bool = False) -> list[str]:
    """Name each by its title, or else by what sets it apart. No two names are the same.

    Unless `with_tasks`, these name methods, and tasks count only for where their runs start.
    """

    def name_namesakes(group: Sequence[Experiment]) -> list[str]:
        title = group[0].title
        if title and len(group) == 1:
            return [title]
        differences = _differences(group, with_tasks)
        return [
            _joined(title, own, _tuning_note(e)) for e, own in zip(group, differences, strict=True)
        ]

    seen: Counter[str] = Counter()
    names = []
    for name in _in_groups(experiments, [e.title for e in experiments], name_namesakes):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _tuning_note(experiment: Experiment) -> str:
    if isinstance(experiment, GridRace):
        return f"(best of {len(experiment.candidates)})"
    return "(tuned)" if tuning_of(experiment) else ""


def method_keys(experiments: Sequence[Experiment]) -> list[Hashable]:
    """Identify each of one task's methods, so that it is known again on another task."""
    titles = Counter(experiment.title for experiment in experiments if experiment.title)
    seen: Counter[str] = Counter()
    keys: list[Hashable] = []
    for experiment in experiments:
        name = experiment.title if titles[experiment.title] == 1 else method_name(experiment)
        seen[name] += 1
        keys.append((name, seen[name]))
    return keys
