"""Experiments as a store describes them: plain data that needs no plugin and no data file."""

from dataclasses import dataclass, field, replace
from typing import Any

import pydantic

from era_lab.core.arrays import Indices
from era_lab.core.batch import Batch
from era_lab.core.components import PLURALS, Kind
from era_lab.core.composition import Composition, ShortForm, as_typed
from era_lab.core.task import Task
from era_lab.errors import InputError
from era_lab.execution.provenance import Identities, library_versions, plugin_versions
from era_lab.host.specs import as_table
from era_lab.scenarios.expectations import Expectations
from era_lab.scenarios.experiment import Experiment, Settings, compose
from era_lab.scenarios.published import Published
from era_lab.scenarios.races import Tuning, tuning_of

CENTRED_IN_0_1 = ("rastrigin", "ackley", "griewank")  # which had no option `instance` then


class Record(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, defer_build=True)

    key: str  # of its runs
    title: str
    components: dict[Kind, dict[str, Any] | None] = pydantic.Field(min_length=len(PLURALS))
    short_forms: dict[str, ShortForm]
    settings: Settings
    checksum: str
    weights: pydantic.PositiveInt
    minima: tuple[pydantic.FiniteFloat, ...]
    has_own_starts: bool
    versions: dict[str, str]
    expect: Expectations
    published: Published | None
    rivals: dict[str, pydantic.NonNegativeInt]  # positions in the submission
    test_error_is_share: bool = False  # where a store does not say, a plain number is never wrong
    tuning: Tuning | None = None
    is_wall_timed: bool = False
    is_plain_python: bool = False

    @pydantic.model_validator(mode="before")
    @classmethod
    def _from_labels(cls, stored: Any) -> Any:
        """Releases before 0.3 kept each component's short form only as text."""
        if not (isinstance(stored, dict) and isinstance(stored.get("labels"), dict)):
            return stored
        forms = {kind: _short_form(label) for kind, label in stored["labels"].items() if label}
        return stored | {"short_forms": forms}

    @pydantic.field_validator("short_forms")
    @classmethod
    def _has_a_task(cls, forms: dict[str, ShortForm]) -> dict[str, ShortForm]:
        if "task" not in forms:
            raise ValueError("it names no task")
        return forms

    @classmethod
    def of(cls, experiment: Experiment, identities: Identities, rivals: dict[str, int]) -> "Record":
        resolved = experiment.portable()
        return cls(
            key=identities.key(experiment),
            title=experiment.title,
            components={kind: resolved[kind] for kind in PLURALS},
            short_forms=experiment.short_forms,
            settings=experiment.settings,
            checksum=identities.checksum(experiment.task),
            weights=experiment.task.size,
            minima=experiment.task.minima,
            has_own_starts=experiment.starts is not None,
            versions=plugin_versions(experiment) | library_versions(),
            expect=experiment.expect,
            published=experiment.published,
            rivals=rivals,
            test_error_is_share=experiment.task.test_error_is_share,
            tuning=tuning_of(experiment),
            is_wall_timed=experiment.is_wall_timed,
            is_plain_python=experiment.is_plain_python,
        )

    def upgraded(self) -> "Record":
        """Name an earlier release's task as this one would."""
        task, form = self.components["task"], self.short_forms["task"]
        if task is None or task.get("name") not in CENTRED_IN_0_1 or "instance" in task:
            return self
        components = self.components | {"task": task | {"instance": 0}}
        forms = self.short_forms | {"task": ShortForm(form.name, form.options | {"instance": "0"})}
        return self.model_copy(update={"components": components, "short_forms": forms})

    def numbered(self, seen: dict[str, list[str]]) -> "Record":
        """Tell a task that was an object from others of its class, whose checksums `seen` lists."""
        if self.components["task"] is not None:
            return self
        name = self.short_forms["task"].name
        checksums = seen.setdefault(name, [])
        if self.checksum not in checksums:
            checksums.append(self.checksum)
        if not (place := checksums.index(self.checksum)):
            return self
        forms = self.short_forms | {"task": ShortForm(f"{name} ({place + 1})", {})}
        return self.model_copy(update={"short_forms": forms})


def _short_form(label: object) -> ShortForm:
    try:
        options = as_table(str(label))
    except InputError:  # such as a path with a lone bracket in it
        return ShortForm(str(label), {})
    name = options.pop("name")
    return ShortForm(name, {key: as_typed(value) for key, value in options.items()})


class Submission(pydantic.BaseModel):
    """A scenario, or a single experiment, as it was when it was run."""

    model_config = pydantic.ConfigDict(frozen=True, defer_build=True)

    name: str
    title: str
    description: str
    skipped: list[str]
    failures: list[str]
    experiments: list[Record]


class AbsentTask(Task):
    """All that results need to know of a task."""

    def __init__(self, record: Record) -> None:
        self.size, self.minima, self._checksum = record.weights, record.minima, record.checksum
        self.test_error_is_share = record.test_error_is_share

    def checksum(self) -> str:
        return self._checksum


@dataclass(frozen=True, eq=False)
class StoredExperiment(Experiment):
    """Describes an experiment for tables and reports. `rebuild` gives one that can run."""

    record: Record = field(kw_only=True)
    time: str = field(kw_only=True)  # of its latest submission: ISO 8601, in UTC

    @classmethod
    def of(cls, record: Record, time: str) -> "StoredExperiment":
        return cls(
            Composition(AbsentTask(record), record.short_forms["task"].name, None, None),
            record.settings,
            title=record.title,
            expect=record.expect,
            published=record.published,
            record=record,
            time=time,
        )

    @property
    def short_forms(self) -> dict[str, ShortForm]:
        return self.record.short_forms

    @property
    def is_plain_python(self) -> bool:
        return self.record.is_plain_python

    @property
    def tuning(self) -> Tuning | None:
        return self.record.tuning

    @property
    def is_wall_timed(self) -> bool:
        return self.record.is_wall_timed

    @property
    def stored_key(self) -> str:
        return self.record.key

    @property
    def stored_versions(self) -> dict[str, str]:
        return self.record.versions

    def resolved(self) -> dict[str, Any]:
        components: dict[str, Any] = {kind: self.record.components[kind] for kind in PLURALS}
        return components | self.settings.model_dump()

    def batch(self, indices: Indices) -> Batch:
        raise InputError("A stored experiment cannot run as it is: call its rebuild() first.")

    def rebuild(self, *, unchanged: bool = True) -> Experiment:
        """Compose it again, which calls its task's plugin and reads any data that it names.

        Unless `unchanged` is false, refuse if the runs might differ from the stored ones.
        """
        if self.record.components["task"] is None or self.record.has_own_starts:
            raise InputError(f"'{self}' had a task or starts from Python, which no store keeps.")
        experiment = compose(**self.resolved())
        if unchanged and Identities().key(experiment) != self.record.key:
            raise InputError(f"The code or data of '{self}' has changed since it was stored.")
        return replace(experiment, title=self.title, expect=self.expect, published=self.published)
