"""Reading and writing a store. Reading calls no plugin and opens no other file."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any, cast

import pydantic

from era_lab.analysis.result import Result
from era_lab.core.arrays import Vector
from era_lab.errors import InputError
from era_lab.execution.run_table import Runs, RunTable
from era_lab.native.cache import digest
from era_lab.scenarios.experiment import Experiment
from era_lab.scenarios.scenario import Scenario
from era_lab.store.chunks import Chunk, decode
from era_lab.store.database import FORMAT, damaged, transaction
from era_lab.store.records import StoredExperiment, Submission


def open_store(path: str | PathLike[str], *, create: bool = False) -> "Store":
    """Open a result store. With `create`, a missing or empty file becomes a new one."""
    file = Path(path)
    try:
        exists = file.exists()
        if exists and not file.is_file():
            raise InputError(f"{file} is not a file, so it cannot be a store.")
        if not (exists or create):
            raise InputError(f"There is no store {file}.")
        if not exists:
            file.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"The store {file} cannot be opened: {error.strerror}.") from None
    with transaction(file, write=create):
        return Store(file.absolute())


class Store:
    """A file of results. It needs no closing, and any thread may use it.

    Each method leaves out the experiments that a later run of their scenario replaced, unless
    `superseded` is true.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def __repr__(self) -> str:
        return f"<Store {self.path}>"

    def scenarios(self, *, superseded: bool = False) -> list[Scenario]:
        """Return each scenario as it was last run, then the single experiments as one more.

        With `superseded`, add a scenario of the experiments that later submissions replaced.
        """
        current: dict[str, Scenario] = {}
        earlier: list[Experiment] = []
        for slot, scenario in self._submissions():
            before = current.get(slot)
            if before is None or scenario.name or not _covers(before, scenario):
                current[slot] = scenario
                earlier += before.experiments if before else []
        singles = [e for s in current.values() if not s.name for e in s.experiments]
        scenarios = [s for s in current.values() if s.name] + [Scenario("", experiments=singles)]
        if superseded:
            shown = [experiment for scenario in scenarios for experiment in scenario.experiments]
            scenarios.append(Scenario("Superseded experiments", experiments=_rest(earlier, shown)))
        return [scenario for scenario in scenarios if scenario.experiments or scenario.failures]

    def experiments(self, *, superseded: bool = False) -> list[StoredExperiment]:
        """Describe the experiments without reading their runs."""
        found = [e for s in self.scenarios(superseded=superseded) for e in s.experiments]
        return cast("list[StoredExperiment]", found)

    def results(self, *, superseded: bool = False) -> list[Result]:
        """Return the `Result` of each experiment."""
        return [self.result(experiment) for experiment in self.experiments(superseded=superseded)]

    def result(self, experiment: Experiment) -> Result:
        """Read the runs of one of this store's experiments."""
        rivals = {name: self._read(rival) for name, rival in experiment.rivals.items()}
        return replace(self._read(experiment), rivals=rivals)

    def _read(self, experiment: Experiment) -> Result:
        key, table = _key(experiment), RunTable(experiment)
        for runs, figures in self.runs(key, experiment):
            table.restore(runs._replace(measures=figures))
        runs, failure = table.runs(), None
        if len(runs.indices) < table.size:
            with transaction(self.path) as db:
                found = db.execute("SELECT message FROM failures WHERE key = ?", [key]).fetchone()
            failure = None if found is None else str(found[0])
        return Result(experiment, *runs, failure)

    def runs(self, key: str, experiment: Experiment) -> Iterator[tuple[Runs, dict[str, Vector]]]:
        """Yield a key's runs. Two writers may have stored one twice: the first copy comes last."""
        query = "SELECT key, measures, crc, data FROM runs WHERE key = ? ORDER BY id DESC"
        with transaction(self.path) as db:
            for row in db.execute(query, [key]):
                try:
                    decoded = decode(Chunk(*row), experiment)
                except (ValueError, RecursionError) as error:
                    raise damaged(self.path, error) from None
                yield decoded

    def _submissions(self) -> Iterator[tuple[str, Scenario]]:
        with transaction(self.path) as db:
            query = "SELECT slot, time, digest, document FROM submissions ORDER BY id"
            rows = db.execute(query).fetchall()
        seen: dict[str, list[str]] = {}
        for slot, time, expected, document in rows:
            if digest(document) != expected:
                raise damaged(self.path, "a description of experiments fails its checksum")
            try:
                yield slot, _scenario(Submission.model_validate_json(document), str(time), seen)
            except pydantic.ValidationError as error:
                place = ".".join(map(str, error.errors()[0]["loc"])) or "JSON"
                raise damaged(self.path, f"a description has a wrong {place}") from None
            except IndexError:
                raise damaged(self.path, "an expectation names a missing experiment") from None

    def write(
        self,
        submissions: Iterable[Submission],
        chunks: Iterable[Chunk],
        failures: Mapping[str, str],
    ) -> None:
        """Add all of these, or on any error none of them."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with transaction(self.path, write=True) as db:
            db.execute(f"PRAGMA user_version = {FORMAT}")  # so that older releases refuse it
            for submission in submissions:
                document = submission.model_dump_json()
                row = _slot(submission), now, digest(document), document
                db.execute("INSERT OR REPLACE INTO submissions VALUES (NULL, ?, ?, ?, ?)", row)
            db.executemany("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?)", chunks)
            db.executemany("INSERT OR REPLACE INTO failures VALUES (?, ?)", failures.items())

    def summary_frame(self, *, superseded: bool = False) -> Any:
        """Return a pandas data frame with a row for each experiment."""
        from era_lab.analysis.frames import summary_frame

        return summary_frame(self.studies(superseded=superseded))

    def runs_frame(self, *, superseded: bool = False, weights: bool = False) -> Any:
        """Return a pandas data frame with a row for each run."""
        from era_lab.analysis.frames import runs_frame

        return runs_frame(self.studies(superseded=superseded), weights)

    def studies(self, *, superseded: bool = False) -> Iterator[tuple[Scenario, list[Result]]]:
        """Yield each scenario with its results, reading one scenario at a time."""
        for scenario in self.scenarios(superseded=superseded):
            yield scenario, [self.result(experiment) for experiment in scenario.experiments]


def _slot(submission: Submission) -> str:
    """A later submission in the same slot supersedes an earlier one."""
    if submission.name:
        return digest(submission.name, submission.title)
    return digest(
        [
            # Options that name the components say all there is to know. Objects do not.
            (r.components, r.settings.model_dump(exclude={"runs"}), r.title)
            if r.components["task"] and not r.has_own_starts
            else r.key
            for r in submission.experiments
        ]
    )


def _scenario(submission: Submission, time: str, seen: dict[str, list[str]]) -> Scenario:
    records = [record.upgraded().numbered(seen) for record in submission.experiments]
    alone = [StoredExperiment.of(record, time) for record in records]
    experiments: list[Experiment] = [
        replace(one, rivals={name: alone[place] for name, place in one.record.rivals.items()})
        for one in alone
    ]
    return Scenario(
        submission.title,
        submission.description,
        experiments,
        submission.skipped,
        submission.failures,
        submission.name,
    )


def _key(experiment: Experiment) -> str:
    if not isinstance(experiment, StoredExperiment):
        raise InputError(f"'{experiment}' does not come from a store.")
    return experiment.record.key


def _covers(before: Scenario, after: Scenario) -> bool:
    """Asking for fewer runs of a single experiment does not hide the others."""
    return not _rest(after.experiments, before.experiments) and bool(
        _rest(before.experiments, after.experiments)
    )


def _rest(candidates: list[Experiment], shown: list[Experiment]) -> list[Experiment]:
    """Return the candidates that have runs which no shown experiment has, each just once."""
    most = {_key(e): e.settings.runs for e in sorted(shown, key=lambda e: e.settings.runs)}
    rest = {}
    for experiment in candidates:
        if experiment.settings.runs > most.get(key := _key(experiment), 0):
            rest[key], most[key] = experiment, experiment.settings.runs
    return list(rest.values())
