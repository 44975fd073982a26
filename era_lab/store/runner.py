"""The runner, with a store behind it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from typing import Any

from era_lab.analysis.racing import with_winners
from era_lab.analysis.result import Result
from era_lab.errors import EraLabError
from era_lab.execution.job import Job, State
from era_lab.execution.runner import Runner
from era_lab.scenarios.experiment import Experiment
from era_lab.scenarios.scenario import Scenario
from era_lab.store.recorder import Recorder
from era_lab.store.store import Store, open_store

PARTING_SECONDS = 0.5  # for a cancelled worker to hand in the runs that it has finished


@dataclass
class _Round(Scenario):
    """One round of a race. A store keeps its runs for reuse, but does not list it."""

    earlier: list[Job | None] = field(default_factory=list)  # each experiment's last round


def _await(jobs: Sequence[Job]) -> None:
    for job in jobs:
        job.ended.wait()


class StoringRunner(Runner):
    """Runs that the store holds are not trained again, and new ones are added as they finish.

    If it cannot be written, all jobs stop, and `save` and `wait` raise the reason.
    """

    def __init__(
        self,
        jobs: int | None = None,
        store: str | PathLike[str] | Store | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.store = store if isinstance(store, Store | None) else open_store(store, create=True)
        self._recorder = None if self.store is None else Recorder(self.store, self.cancel)
        super().__init__(jobs, scheduler)

    def tuned(
        self, scenario: Scenario, follow: Callable[[Sequence[Job]], None] = _await
    ) -> Scenario:
        """Run the scenario's races, if any. `follow` must return once a round's jobs have ended."""
        done: dict[Result | None, Job] = {}

        def train(trials: Sequence[tuple[Experiment, Result | None]]) -> list[Result]:
            earlier = [done.get(result) for _, result in trials]
            jobs = self.submit_scenario(
                _Round("", experiments=[trial for trial, _ in trials], earlier=earlier)
            )
            follow(jobs)
            self.save()
            if any(job.state is State.CANCELLED for job in jobs):
                raise EraLabError("The tuning was cancelled.")
            results = [Result.of_job(job) for job in jobs]
            done.update(zip(results, jobs, strict=True))
            return results

        return with_winners(scenario, train)

    def _prepare(self, scenario: Scenario, jobs: list[Job]) -> None:
        if self._recorder is not None:
            self._recorder.follow(scenario, jobs, is_listed=not isinstance(scenario, _Round))
        elif isinstance(scenario, _Round):
            for job, earlier in zip(jobs, scenario.earlier, strict=True):
                if earlier is not None:
                    job.earlier_runs = partial(iter, [earlier.table.runs()])

    def wait(self, timeout: float | None = None) -> bool:
        if have_ended := super().wait(timeout):
            self.save()
        return have_ended

    def save(self) -> None:
        """Store the finished runs now. Otherwise that happens every second."""
        if self._recorder is not None:
            self._recorder.save()

    def __exit__(self, *raised: Any) -> None:
        super().__exit__(*raised)
        if self.store is not None and any(job.is_stopping for job in self.jobs):
            super().wait(PARTING_SECONDS)
        self.save()
