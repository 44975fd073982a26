"""An experiment: one composition, trained from many starts."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.core.batch import COLUMNS, Batch
from era_lab.core.components import PLURALS, TaskComponent
from era_lab.core.composition import Composition, Configured, ShortForm
from era_lab.core.engine import draw_batch, is_wall_timed
from era_lab.core.limits import Limits
from era_lab.core.options import OptionError, option, validate
from era_lab.core.task import Task
from era_lab.errors import ComponentError, EraLabError, IncompatibleError, InputError
from era_lab.host.registry import registry
from era_lab.host.specs import Spec, configure, is_absent
from era_lab.native.compilation import Compiled, jit_enabled
from era_lab.scenarios.expectations import Expectations
from era_lab.scenarios.published import Published

MAX_RUNS = 100_000_000
MAX_RESULT_BYTES = 8e9

TaskCache = dict[tuple[TaskComponent, str], Task]


class Settings(Limits):
    """What a scenario sets for all its experiments, and an experiment may override."""

    runs: int = option(200, "How many starts to train.", at_least=1, at_most=MAX_RUNS)
    seed: int = option(0, "Decides every start and every random choice.", at_least=0)


@dataclass(frozen=True, eq=False)
class Experiment:
    composition: Composition
    settings: Settings
    task_source: Configured[TaskComponent] | None = None  # None for a task given as an object
    starts: Matrix | None = None  # given ones, in place of drawn ones
    title: str = ""
    expect: Expectations = field(default_factory=Expectations)
    published: Published | None = None
    rivals: dict[str, "Experiment"] = field(default_factory=dict)  # those that `expect` names

    def __post_init__(self) -> None:
        if (size := self.result_bytes) > MAX_RESULT_BYTES:
            raise OptionError(
                f"The results of {self.settings.runs:,} runs with {self.task.size:,} weights would "
                f"take {size / 1e9:,.1f} GB; the limit is {MAX_RESULT_BYTES / 1e9:g} GB.",
                "runs",
            )

    @property
    def result_bytes(self) -> int:
        return 8 * self.settings.runs * (len(COLUMNS) + self.task.size + len(self.settings.ladder))

    @property
    def task(self) -> Task:
        return self.composition.task

    @property
    def components(self) -> dict[str, Configured[Any] | None]:
        optimiser = self.composition.optimiser
        return {
            "task": self.task_source,
            "optimiser": optimiser,
            "step": optimiser and optimiser.step,
            "strategy": self.composition.strategy,
        }

    @cached_property
    def short_forms(self) -> dict[str, ShortForm]:
        """Each component that it has, by its name and the options that were changed."""
        forms = {kind: part.short_form for kind, part in self.components.items() if part}
        return {"task": ShortForm(self.composition.task_name, {})} | forms

    @property
    def labels(self) -> dict[str, str]:
        """Each component as users would type it, or an empty string."""
        return {kind: str(self.short_forms.get(kind, "")) for kind in PLURALS}

    @property
    def is_plain_python(self) -> bool:
        """Whether any part of its method runs in the interpreter."""
        functions = (part.component.function for part in self.composition.parts)
        return not (jit_enabled() and all(isinstance(f, Compiled) for f in functions))

    @property
    def is_wall_timed(self) -> bool:
        """Whether its runs' seconds are wall time. Otherwise they are CPU time."""
        return is_wall_timed(self.task, self.settings)

    @property
    def stored_key(self) -> str | None:
        """For one that was read from a store: the hash of all that its runs depended on."""
        return None

    @property
    def stored_versions(self) -> dict[str, str]:
        """For one that was read from a store: the libraries and plugins that ran it."""
        return {}

    def __str__(self) -> str:
        return self.title or " ".join(filter(None, self.labels.values()))

    def resolved(self) -> dict[str, Any]:
        """Return every component and setting in full. `compose(**resolved)` gives this again."""
        tables = {kind: part and part.resolved() for kind, part in self.components.items()}
        return tables | self.settings.model_dump()

    @cached_property
    def traits(self) -> frozenset[tuple[str, ...]]:
        """Each option and setting with its value, to tell how alike two experiments are."""
        return frozenset(
            (key, str(table.get("name")), name, str(value))
            for key, entry in self.resolved().items()
            for table in [entry if isinstance(entry, dict) else {"": entry}]
            for name, value in table.items()
        )

    def portable(self) -> dict[str, Any]:
        """Like `resolved`, but with paths that hold in any working directory."""
        tables = self.resolved()
        return tables | {kind: _anchored(part) for kind, part in self.components.items() if part}

    def batch(self, indices: Indices) -> Batch:
        """Prepare the runs with the given ascending indices."""
        starts = None if self.starts is None else self.starts[indices]
        return draw_batch(self.task, self.settings, self.settings.seed, indices, starts)

    def measure(self, weights: Matrix) -> dict[str, Vector]:
        """Return the task's own figures, such as `test_error`, for each row of weights."""
        try:
            return self.task.measure(weights)
        except (Exception, SystemExit) as error:
            raise ComponentError.blaming(f"task '{self.composition.task_name}'", error) from error


def _anchored(part: Configured[Any]) -> dict[str, Any]:
    paths = {key: str(path.absolute()) for key, path in part.options if isinstance(path, Path)}
    nested = {key: _anchored(inner) for key, inner in part.nested.items() if inner}
    return part.resolved() | paths | nested


def compose(
    task: Spec | Task,
    optimiser: Spec | None = None,
    step: Spec | None = None,
    strategy: Spec | None = None,
    *,
    starts: Any = None,
    tasks: TaskCache | None = None,
    **settings: Any,
) -> Experiment:
    """Check an experiment and build its task. Experiments that share `tasks` share their data."""
    source = None if isinstance(task, Task) else configure("task", task)
    built = task if isinstance(task, Task) else build_task(source, {} if tasks is None else tasks)
    steered = None if strategy is None or is_absent(strategy) else configure("strategy", strategy)
    if steered is None or steered.uses_optimiser:
        if optimiser is None or is_absent(optimiser):
            optimiser = registry().default("optimiser", built.offers)
        local = configure("optimiser", optimiser, step)
    elif is_absent(optimiser) and is_absent(step):
        local = None
    else:
        raise IncompatibleError(f"The {steered.component} takes no optimiser and no step.")
    if starts is not None:
        starts = _checked_starts(starts, built)
        settings["runs"] = len(starts)
    if source is not None and settings.get("goal") is None:
        settings["goal"] = source.component.goal
    name = type(task).__name__.lower() if source is None else source.name
    composition = Composition(built, name, local, steered)
    return Experiment(composition, validate(Settings, settings, "An experiment"), source, starts)


def build_task(source: Any, tasks: TaskCache) -> Task:
    key = source.component, repr(source.options)
    if key not in tasks:
        try:
            task = source.component.function(source.options)
            if not isinstance(task, Task):
                raise TypeError(f"it returned {task!r:.60}, not a Network, Function or other Task")
        except EraLabError:
            raise
        except (Exception, SystemExit) as error:
            raise ComponentError.blaming(str(source.component), error) from error
        tasks[key] = task
    return tasks[key]


def _checked_starts(given: Any, task: Task) -> Matrix:
    try:
        starts = np.array(given, np.float64, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError(f"The starts must be rows of numbers: {error}") from None
    if starts.shape[1:] != (task.size,) or not np.isfinite(starts).all():
        raise InputError(f"Each start must be a row of {task.size} finite numbers.")
    return starts
