"""One row for each run of an experiment, filled in by workers or from a store."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector, spanned
from era_lab.core.batch import COLUMNS, READINGS, STOP, Batch, RecordedCurves, are_finished
from era_lab.core.running.curve import POINT
from era_lab.scenarios.experiment import Experiment

NUMBERS_IN_A_BATCH = 2**20


class Runs(NamedTuple):
    """Finished runs, as they travel to and from stores and workers."""

    indices: Indices
    outcomes: Matrix
    weights: Matrix
    ladder_costs: Matrix
    readings: Matrix
    recorded: Sequence[RecordedCurves] = ()  # these may hold other runs' curves too, or lack some
    measures: dict[str, Vector] | None = None  # the task's own figures, if it has been asked

    @classmethod
    def of(cls, batch: Batch) -> "Runs":
        """Return a batch's finished runs, without the room for curves that was not used."""
        rows = batch.finished
        columns = (batch.outcomes, batch.weights, batch.ladder_costs, batch.readings)
        indices = batch.indices[rows]
        curves = [gather_curves([batch.curves], indices)] if len(indices) else []
        return cls._make([indices, *(column[rows] for column in columns), curves, None])

    def measured(self, experiment: Experiment) -> "Runs":
        """Ask the task for its figures, unless that has been done."""
        if self.measures is not None:
            return self
        return self._replace(measures=experiment.measure(self.weights))


def gather_curves(recorded: Sequence[RecordedCurves], indices: Indices) -> RecordedCurves:
    """Return the curves of just these runs, in order. A run that has none gets a length of 0."""
    sources = np.full(len(indices), -1)
    firsts, lengths = np.zeros((2, len(indices)), np.int64)
    spans = []
    for number, part in enumerate(recorded):
        span = slice(*np.searchsorted(indices, [part.indices[0], part.indices[-1] + 1]))
        places = np.searchsorted(part.indices, indices[span])
        is_there = part.indices[places] == indices[span]
        rows, places = span.start + np.flatnonzero(is_there), places[is_there]
        sources[rows] = number
        firsts[rows], lengths[rows] = part.firsts[places], part.lengths[places]
        spans.append(rows)
    new_firsts = np.cumsum(lengths) - lengths
    points = np.empty((lengths.sum(), len(POINT)))
    for number, (part, rows) in enumerate(zip(recorded, spans, strict=True)):
        rows = rows[sources[rows] == number]  # where a run was stored twice, the later part wins
        taken = part.points.take(spanned(firsts[rows], firsts[rows] + lengths[rows]), axis=0)
        points[spanned(new_firsts[rows], new_firsts[rows] + lengths[rows])] = taken
    return RecordedCurves(indices, new_firsts, lengths, points)


class RunTable:
    """A row's stop is written last and never changed, so any thread may read whole rows."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self.size = runs = experiment.settings.runs
        self.batch_size = max(NUMBERS_IN_A_BATCH // (experiment.task.size + 64), 1)
        # The system lends zeroed pages only as they are written.
        self._outcomes = np.zeros((runs, len(COLUMNS)))
        self._weights = np.zeros((runs, experiment.task.size))
        self._ladder_costs = np.zeros((runs, len(experiment.settings.ladder)))
        self._readings = np.zeros((runs, len(READINGS)))
        self._recorded: list[RecordedCurves] = []
        self._measures: dict[str, Vector] = {}
        self._is_measured = np.zeros(runs, bool)
        self._settled = 0  # every row before this is finished
        self._frontier = 0  # no row from this on has been touched

    def is_finished(self, start: int, stop: int) -> np.ndarray:
        return are_finished(self._outcomes[start:stop])

    def finished_from(self, start: int) -> Indices:
        return start + np.flatnonzero(self.is_finished(start, self._frontier))

    @property
    def finished_runs(self) -> int:
        """Count them, without looking again at the rows already settled."""
        settled = self._settled
        finished = self.is_finished(settled, self._frontier)
        self._settled = settled + (len(finished) if finished.all() else int(finished.argmin()))
        return settled + int(finished.sum())

    def gaps(self) -> Iterator[range]:
        """Yield the stretches of rows that no run has filled."""
        known = np.concatenate([[True], self.is_finished(0, self._frontier), [False]])
        edges = [*np.flatnonzero(np.diff(known)).tolist(), self.size]
        return filter(None, map(range, edges[::2], edges[1::2]))

    def reserve(self, rows: range) -> None:
        """Note that these rows are about to be filled. One thread at a time may do so."""
        self._frontier = max(self._frontier, rows.stop)

    def batch(self, rows: range) -> Batch:
        """Return a batch of reserved rows, whose engines write straight into the table."""
        batch, span = (
            self._experiment.batch(np.arange(rows.start, rows.stop)),
            slice(rows.start, rows.stop),
        )
        self._weights[span] = batch.weights
        batch.outcomes, batch.weights = self._outcomes[span], self._weights[span]
        batch.ladder_costs, batch.readings = self._ladder_costs[span], self._readings[span]
        self._recorded.append(batch.curves)
        return batch

    def enter(self, runs: Runs) -> None:
        """Fill reserved rows with runs that were trained elsewhere."""
        self._recorded += runs.recorded
        for name, values in (runs.measures or {}).items():
            self._measures.setdefault(name, np.zeros(self.size))[runs.indices] = values
        self._is_measured[runs.indices] = runs.measures is not None
        self._weights[runs.indices] = runs.weights
        self._ladder_costs[runs.indices] = runs.ladder_costs
        self._readings[runs.indices] = runs.readings
        self._outcomes[runs.indices, :STOP] = runs.outcomes[:, :STOP]
        self._outcomes[runs.indices, STOP] = runs.outcomes[:, STOP]

    def restore(self, runs: Runs) -> None:
        """Enter the stored runs that the experiment asks for."""
        wanted = runs.indices < self.size
        if wanted.any():
            self.reserve(range(int(runs.indices[wanted].max()) + 1))
            *columns, recorded, measures = runs
            measures = measures and {name: values[wanted] for name, values in measures.items()}
            self.enter(Runs._make([*(column[wanted] for column in columns), recorded, measures]))

    def runs(self, indices: Indices | None = None) -> Runs:
        """Return the given rows or all the finished ones. A single stretch is not copied."""
        indices = self.finished_from(0) if indices is None else indices
        rows: Any = indices
        if len(indices) and indices[-1] - indices[0] + 1 == len(indices):
            rows = slice(indices[0], indices[-1] + 1)
        measures = None
        if self._is_measured[rows].all():
            known = self._measures.copy() if len(indices) else {}
            measures = {name: values[rows] for name, values in known.items()}
        return Runs(
            indices,
            self._outcomes[rows],
            self._weights[rows],
            self._ladder_costs[rows],
            self._readings[rows],
            tuple(self._recorded),
            measures,
        )
