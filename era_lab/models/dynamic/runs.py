"""Free runs through the samples of a timeline, and their answers in the rows of its table."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Indices, Matrix
from era_lab.data.tables import Table
from era_lab.data.timelines import Timeline
from era_lab.errors import InputError
from era_lab.models.dynamic.ensemble import Ensemble
from era_lab.models.dynamic.excitation import Excitation
from era_lab.models.dynamic.members import NarxMember
from era_lab.models.dynamic.signals import START, scaled, unscaled
from era_lab.models.encoding import Number
from era_lab.network.recurrent.records import lead_in

FAR = 0.5  # of an output's range in training
STRAYED = "the simulation is far outside the training range"
UNFAMILIAR = "the inputs move as they never did in training"
SPIKE = "a measured output was passed over as a spike"
NO_SAMPLE = "the row is no sample"


class Simulation(NamedTuple):
    """A row for each of a table's, and then those that were added."""

    outputs: Matrix
    ahead: Indices  # for each output, the samples since it was last given
    is_given: np.ndarray  # where outputs were taken from the table
    doubts: list[tuple[int, str]]  # each with the place of its row
    timeline: Timeline  # which has the notices, and gives the times of the added rows


class TimelineRuns:
    """Gathers the runs through one timeline, and through `steps` samples after it."""

    def __init__(
        self,
        members: Sequence[NarxMember],
        inputs: list[Number],
        targets: list[Number],
        excitation: Excitation | None,
        find_spikes: Callable[[Matrix], np.ndarray],
        timeline: Timeline,
        steps: int = 0,
    ) -> None:
        self._ensemble, self._excitation = Ensemble(members), excitation
        self._inputs, self._targets, self._find_spikes = inputs, targets, find_spikes
        self._timeline, self._steps = timeline, steps
        count = len(timeline.rows) + steps
        self._outputs = np.empty((count, len(targets)))
        self._ahead = np.zeros((count, len(targets)), np.int64)
        self._is_doubtful = {doubt: np.zeros(count, bool) for doubt in (SPIKE, UNFAMILIAR, STRAYED)}

    def through_records(
        self, table: Table, inputs: Matrix, measured: Matrix, known: int | None
    ) -> Simulation:
        """Start each record, and each stretch after a long pause, from its first outputs."""
        timeline, memory = self._timeline, int(self._ensemble.reaches.max())
        inputs, measured = self._samples(inputs), self._samples(measured)
        begins = np.union1d(timeline.begins, _resumptions(inputs, measured, memory))
        for samples in np.split(np.arange(len(measured)), begins[1:]):
            given = measured[samples[: known or _usually_known(measured[samples], memory)]]
            where = f"{table.source}, from row {table.rows[timeline.rows[samples[0]]]},"
            self._run(samples, _held(inputs[samples], self._inputs, where), given, where)
        return self._in_rows(len(table))

    def from_start(self, table: Table, inputs: Matrix, given: Matrix) -> Simulation:
        """Make one run through all the rows, whose first have the given outputs."""
        present = self._timeline.present[: len(given)]
        start = np.full((present[-1] + 1, len(self._targets)), np.nan)
        start[present] = given
        held = _held(self._samples(inputs), self._inputs, table.source)
        self._run(np.arange(len(held)), held, start, START)
        return self._in_rows(len(table))

    def _samples(self, values: Matrix) -> Matrix:
        added = np.full((self._steps, values.shape[1]), np.nan)
        return np.vstack([self._timeline.samples(values), added])

    @np.errstate(all="ignore")
    def _run(self, samples: Indices, inputs: Matrix, given: Matrix, where: str) -> None:
        is_spike = self._find_spikes(given)
        self._is_doubtful[SPIKE][samples[: len(given)]] = is_spike.any(axis=1)
        given = np.where(is_spike, np.nan, given)
        targets, start = self._targets, given.copy()
        start[0] = _held(given, targets, where)[0]
        inputs = scaled(inputs, self._inputs)
        outputs = unscaled(self._ensemble.simulate(inputs, scaled(start, targets)), targets)
        if not np.isfinite(outputs).all():
            raise InputError(
                "The simulation overflows: a number in the data, or in the model, is far too large."
            )
        is_given = np.zeros(outputs.shape, bool)
        is_given[: len(given)] = ~np.isnan(given)
        outputs[is_given] = given[~np.isnan(given)]
        self._outputs[samples], self._ahead[samples] = outputs, _since_last(is_given)

        low, high = np.array([(target.low, target.high) for target in targets]).T
        is_far = np.maximum(low - outputs, outputs - high) > FAR * (high - low)
        self._is_doubtful[STRAYED][samples] = is_far.any(axis=1)
        if self._excitation:
            self._is_doubtful[UNFAMILIAR][samples[self._excitation.unfamiliar(inputs)]] = True

    def _in_rows(self, table_rows: int) -> Simulation:
        timeline, length = self._timeline, table_rows + self._steps
        samples = np.r_[timeline.present, len(timeline.rows) : len(self._outputs)]
        rows = np.r_[timeline.rows[timeline.present], table_rows:length]
        outputs = np.full((length, len(self._targets)), np.nan)
        ahead = np.ones(outputs.shape, np.int64)
        outputs[rows], ahead[rows] = self._outputs[samples], self._ahead[samples]
        places = {doubt: rows[marks[samples]] for doubt, marks in self._is_doubtful.items()}
        places[NO_SAMPLE] = np.setdiff1d(np.arange(length), rows)
        doubts = [(row, doubt) for doubt, own in places.items() for row in own.tolist()]
        return Simulation(outputs, ahead, np.asarray((ahead == 0).any(axis=1)), doubts, timeline)


def _usually_known(measured: Matrix, memory: int) -> int:
    """Use all the outputs if they end before the rows do, and else enough to start from."""
    size = len(measured)
    count = 1 + np.flatnonzero(~np.isnan(measured).all(axis=1)).max(initial=0)
    return int(count if count < size else max(int(lead_in(size)), min(memory, size // 2)))


def _since_last(is_given: np.ndarray) -> Indices:
    places = np.arange(len(is_given))[:, None]
    return np.asarray(places - np.maximum.accumulate(np.where(is_given, places, -1)))


def _resumptions(inputs: Matrix, measured: Matrix, memory: int) -> Indices:
    """Return the samples with an output that follow more missing inputs than the model recalls."""
    driven = np.flatnonzero(~np.isnan(inputs).any(axis=1))
    resumed = driven[1:][np.diff(driven) > memory + 1]
    return np.asarray(resumed[~np.isnan(measured[resumed]).any(axis=1)])


def _held(values: Matrix, parts: list[Number], where: str) -> Matrix:
    """Fill each gap with the value before it, or at the start with the first."""
    is_known = ~np.isnan(values)
    if len(lacking := np.flatnonzero(~is_known.any(axis=0))):
        name = parts[lacking[0]].name
        raise InputError(f"{where} has no value of '{name}' to start the simulation from.")
    latest = np.where(is_known, np.arange(len(values))[:, None], is_known.argmax(axis=0))
    return np.take_along_axis(values, np.maximum.accumulate(latest), axis=0)
