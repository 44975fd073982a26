"""Training on a Dask cluster. The scheduler repeats whatever a lost worker was doing."""

import uuid
from collections.abc import Sequence
from functools import partial
from typing import Any

from era_lab.errors import EraLabError, InputError
from era_lab.execution.job import Job
from era_lab.execution.provenance import Identities
from era_lab.execution.remote.dispatch import dispatch
from era_lab.execution.remote.recipe import RemoteExperiment, inspect, obstacle
from era_lab.execution.threads import MAX_JOBS
from era_lab.scenarios.experiment import Experiment

CONNECT_SECONDS = 10
QUEUED_FOR_EACH_THREAD = 2  # so that no worker waits for a round trip


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "A scheduler needs Dask: install era-lab with its extra 'dask', as in "
                'pip install ".[dask]".'
            ) from None
        if not address.strip():  # Dask would start a cluster of its own
            raise InputError("The scheduler's address is empty.")
        try:
            self._client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except Exception as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
        self._address, self._session = address, uuid.uuid4().hex
        self._identities = Identities()
        self._recipes: dict[Experiment, RemoteExperiment] = {}

    def capacity(self) -> int:
        """Return how many stretches of runs to keep in flight."""
        threads = sum(self._client.nthreads().values())
        return max(min(QUEUED_FOR_EACH_THREAD * threads, MAX_JOBS), 1)

    def inspect(self, experiments: Sequence[Experiment]) -> None:
        """Refuse unless every worker has the code and data that this process has."""
        recipes = {e: self._recipe(e) for e in experiments if e not in self._recipes}
        if not recipes:
            return
        try:
            self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(f"The scheduler at {self._address} has no workers.") from None
        try:
            answers = self._client.run(inspect, list(recipes.values()), on_error="return")
        except Exception as error:
            raise InputError(f"The workers could not be checked: {error!r}") from None
        if unfit := {worker: error for worker, error in answers.items() if error is not None}:
            lines = [f"  {worker}: {_reason(error)}" for worker, error in sorted(unfit.items())]
            heading = f"Nothing was run, since {len(unfit)} of {len(answers)} workers cannot do it."
            raise InputError("\n".join([heading, *lines]))
        self._recipes |= recipes

    def _recipe(self, experiment: Experiment) -> RemoteExperiment:
        if reason := obstacle(experiment):
            raise InputError(f"Workers cannot rebuild '{experiment}': {reason}. Use a plugin.")
        return RemoteExperiment.of(
            experiment, self._session, self._identities.checksum(experiment.task)
        )

    def train(self, job: Job) -> None:
        try:
            dispatch(job, self._recipes[job.experiment], partial(self._client.submit, pure=False))
        except InputError as error:
            raise EraLabError(f"A worker that joined later cannot do it. {error}") from None
        except EraLabError:
            raise
        except Exception as error:
            raise EraLabError(f"The cluster at {self._address} failed: {error!r:.300}") from None

    def close(self) -> None:
        self._client.close()


def _reason(error: BaseException) -> str:
    if isinstance(error, EraLabError):
        return str(error)
    return f"It lacks era-lab, or has another version ({error!r})."
