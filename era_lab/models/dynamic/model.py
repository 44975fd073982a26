"""A fitted model of a dynamic system. Using one needs no compiler."""

import numbers
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pydantic

from era_lab.core.arrays import Indices, Matrix
from era_lab.data.calendars import DAY, Calendar
from era_lab.data.columns import Column
from era_lab.data.limits import MAX_CELLS
from era_lab.data.notices import Loss, warn_of_losses
from era_lab.data.sources import as_table
from era_lab.data.spacing import JITTER
from era_lab.data.tables import Table
from era_lab.data.timelines import Timeline, read_timeline
from era_lab.errors import InputError
from era_lab.models.data_model import DataModel
from era_lab.models.dynamic.members import MOST_MEMBERS, Ensemble, NarxMember
from era_lab.models.dynamic.report import DynamicsReport, RunExcerpt
from era_lab.models.encoding import Number, Read
from era_lab.models.report import Report
from era_lab.network.recurrent.records import lead_in

FAR = 0.5  # of an output's range in training
STRAYED = "the simulation is far outside the training range"
START = "y_start"
NO_SAMPLE = "the row is no sample"
NO_STEPS = (
    "Steps can be added only to one record, and only with no inputs. "
    "Add rows with empty outputs instead."
)


class Simulation(NamedTuple):
    """A row for each of a table's, and then those that were added."""

    outputs: Matrix
    is_given: np.ndarray  # where the outputs were taken from the table
    doubts: list[tuple[int, str]]  # each with the place of its row
    timeline: Timeline  # which has the notices, and gives the times of the added rows


class DynamicModel(DataModel):
    """A model of a dynamic system, as `fit_dynamics` and `load` return it.

    Each of its members simulates the scaled targets alone, and their outputs are mixed.
    """

    kind: Literal["dynamic"] = "dynamic"
    inputs: list[Number] = pydantic.Field(max_length=100)
    targets: list[Number] = pydantic.Field(min_length=1)
    group: str | None = None  # the columns that named each row's record and gave its time
    time: str | None = None
    sample_time: pydantic.PositiveFloat | None = None  # in seconds, for dates
    calendar: Calendar | None = None  # the files of 0.2.0 have only the sample time
    members: list[NarxMember] = pydantic.Field(min_length=1, max_length=MOST_MEMBERS)
    # These are measured rows, so they are never written. The files of 0.2.0 hold them.
    traces: list[RunExcerpt] = pydantic.Field(default_factory=list, exclude=True, repr=False)
    _report_type: ClassVar[type[Report]] = DynamicsReport

    @pydantic.model_validator(mode="after")
    def _fits_together(self) -> Self:
        if not {part.name for part in (*self.inputs, *self.targets)} <= set(self.columns):
            raise ValueError("every input and target must be one of the columns")
        outputs, signals = len(self.targets), len(self.targets) + len(self.inputs)
        if any(len(m.low) != outputs or max(m.taps)[0] >= signals for m in self.members):
            raise ValueError(f"each member must have {outputs} outputs, and {signals} signals")
        return self

    @property
    def memory(self) -> int:
        """How many samples the model looks back."""
        return max(member.structure.reach for member in self.members)

    @property
    def spacing(self) -> str:
        """The time between samples in words, if it is known."""
        if self.calendar:
            return str(self.calendar)
        return f"{self.sample_time:g}" if self.sample_time else ""

    def simulate(self, u: Any, y_start: Any, *, steps: int | None = None) -> np.ndarray:
        """Return the outputs for each row of u: first those given, and then a free run.

        Args:
            u: The inputs. For a model with none: None, or the number of rows to return.
            y_start: The outputs in the first rows, in the order of `targets` unless they are named.
                Before them, the system is taken to have rested.
            steps: For a model with no inputs, how many rows to add after those given.
        """
        if isinstance(y_start, numbers.Real) or np.shape(y_start) == (len(self.targets),):
            y_start = np.reshape(np.asarray(y_start), (1, -1))
        start = self._read(as_table(y_start, None, self.columns, START), self.targets, {})
        given = self._values(start, self.targets)
        if self.inputs:
            if u is None or isinstance(u, numbers.Integral) or steps is not None:
                raise InputError(
                    f"This model needs u, with a row of {self._input_names} for each step."
                )
            table = self._read(as_table(u, None, self.columns, "u"), self.inputs, {})
            outputs, losses = self._driven(table, given)
        else:
            added = _forecast_length(u, steps, len(given)) - len(given)
            timeline = self._timeline(start, self.targets)
            run = self._simulated(start, timeline, given[:, :0], given, len(timeline.rows), added)
            outputs, losses = run.outputs, list(timeline.notices)
            strays = [row for row, doubt in run.doubts if doubt == STRAYED]
            losses += [Loss(f"From row {row + 1:,}, {STRAYED}.") for row in strays[:1]]
            if (known := len(timeline.rows) - timeline.begins[-1]) < self.memory:
                losses.append(
                    Loss(f"The model looks back {self.memory} rows, but y_start has {known}.")
                )
        warn_of_losses(losses, stacklevel=2)
        return outputs[:, 0] if len(self.targets) == 1 else outputs

    def predict(self, X: Any, *, known: int | None = None, steps: int = 0) -> np.ndarray:
        """Simulate each record in a table from its first outputs. See `simulate_table`."""
        table = self.read(X)
        outputs, _, doubts, timeline = self.simulate_table(table, known, steps)
        strays = {Loss(f"In places, {STRAYED}.") for _, doubt in doubts if doubt == STRAYED}
        warn_of_losses([*table.notices, *timeline.notices, *strays], stacklevel=2)
        return outputs[:, 0] if len(self.targets) == 1 else outputs

    def read(self, X: Any, **options: Any) -> Table:
        """Return every row of X, read as the training data were. The options are `ReadOptions`."""
        return self._read(X, [*self.inputs, *self.targets], options)

    def simulate_table(self, table: Table, known: int | None = None, steps: int = 0) -> Simulation:
        """Start each record, and each stretch after a long pause, from its first outputs.

        Args:
            table: As `read` returns it.
            known: How many rows' outputs to start from. By default all of them, if they end before
                the rows do, and otherwise 50 or a quarter of the rows.
            steps: For a model with no inputs, how many rows to add after the last.
        """
        if known is not None and known < 1:
            raise InputError("A simulation starts from at least one known row.")
        if steps and self.inputs:
            raise InputError(NO_STEPS)
        parts = [*self.inputs, *self.targets]
        inputs, measured = np.hsplit(self._values(table, parts), [len(self.inputs)])
        run = self._simulated(table, self._timeline(table, parts), inputs, measured, known, steps)
        columns = zip(self.inputs, self._match(table, parts), strict=False)
        doubts = [doubt for part, column in columns for doubt in part.doubts(column)]
        return run._replace(doubts=doubts + run.doubts)

    def _simulated(
        self,
        table: Table,
        timeline: Timeline,
        inputs: Matrix,
        measured: Matrix,
        known: int | None,
        steps: int,
    ) -> Simulation:
        """Simulate the timeline's samples, and answer in the table's rows."""
        group = self._find(table, [*self.inputs, *self.targets], self.group)
        if steps and group is not None and len(set(group.labels)) > 1:
            raise InputError(NO_STEPS)
        length = _forecast_length(None, steps, len(table))
        inputs, measured = (
            np.pad(timeline.samples(values), ((0, steps), (0, 0)), constant_values=np.nan)
            for values in (inputs, measured)
        )
        answers, mix = np.empty_like(measured), Ensemble(self.members)
        is_start, is_far = np.zeros((2, len(measured)), bool)
        begins = np.union1d(timeline.begins, _resumptions(inputs, measured, self.memory))
        for samples in np.split(np.arange(len(measured)), begins[1:]):
            size = len(samples)
            count = 1 + np.flatnonzero(~np.isnan(measured[samples]).all(axis=1)).max(initial=0)
            if known is not None or count == size:
                count = known or max(int(lead_in(size)), min(self.memory, size // 2))
            where = f"{table.source}, from row {table.rows[timeline.rows[samples[0]]]},"
            given, held = measured[samples[:count]], _held(inputs[samples], self.inputs, where)
            answers[samples], is_far[samples] = self._run(mix, held, given, where)
            is_start[samples[:count]] = ~np.isnan(given).all(axis=1)

        samples = np.r_[timeline.present, len(timeline.rows) : len(measured)]
        rows = np.r_[timeline.rows[timeline.present], len(table) : length]
        outputs, is_given = np.full((length, len(self.targets)), np.nan), np.zeros(length, bool)
        outputs[rows], is_given[rows] = answers[samples], is_start[samples]
        doubts = [(row, STRAYED) for row in rows[is_far[samples]].tolist()]
        doubts += [(row, NO_SAMPLE) for row in np.setdiff1d(np.arange(length), rows).tolist()]
        return Simulation(outputs, is_given, doubts, timeline)

    def _driven(self, table: Table, given: Matrix) -> tuple[Matrix, list[str]]:
        """Return one run through a table of inputs, and its notices."""
        inputs = self._values(table, self.inputs)
        if len(bad := np.flatnonzero(np.isnan(inputs).any(axis=1))):
            raise InputError(f"Row {table.rows[bad[0]]} of {table.source} lacks an input.")
        if len(given) > len(inputs):
            raise InputError(f"y_start has {len(given):,} rows, but u has only {len(inputs):,}.")
        timeline = self._timeline(table, self.inputs)
        if (np.diff(timeline.rows[timeline.present]) < 0).any():
            raise InputError(
                f"{table.source} is not one record with the oldest row first, so y_start is not "
                "its start. Sort it, or give predict a table of the inputs and outputs."
            )
        start = np.full((timeline.present[len(given) - 1] + 1, len(self.targets)), np.nan)
        start[timeline.present[: len(given)]] = given
        held = _held(timeline.samples(inputs), self.inputs, table.source)
        outputs, is_far = self._run(Ensemble(self.members), held, start, START)
        strays = np.flatnonzero(is_far[timeline.present])
        losses: list[str] = [Loss(f"From row {row + 1:,}, {STRAYED}.") for row in strays[:1]]
        if len(timeline.begins) > 1:
            losses.append(
                Loss("One run crossed records or long pauses; predict starts each afresh.")
            )
        else:
            losses += timeline.notices
        return outputs[timeline.present], losses

    @property
    def _input_names(self) -> str:
        return f"{', '.join(part.name for part in self.inputs):.200}"

    def _timeline(self, table: Table, parts: list[Number]) -> Timeline:
        names = [self.time] if self.time in self.columns else (self.time or "").split(",")
        found = [self._find(table, parts, name) for name in names]
        time = [] if None in found else [column.name for column in found if column is not None]
        group = self._find(table, parts, self.group)
        signals = self._match(table, parts)
        timeline = read_timeline(table, signals, time, group, self.calendar, keeps_empty=True)
        if time and self.calendar is None and timeline.calendar and len(timeline.rows) > 1:
            self._check_interval(timeline.calendar, table.source)
        return timeline

    def _check_interval(self, found: Calendar, source: str) -> None:
        """A file of 0.2.0 counted a spreadsheet's dates in days, and knew no months."""
        if self.sample_time is None or found.unit == "month":
            return
        intervals = np.array([found.interval, found.interval / DAY])
        if abs(intervals / self.sample_time - 1).min() > JITTER:
            raise InputError(
                f"The samples of {source} are {found} apart, "
                f"but the model's samples are {self.spacing} apart."
            )

    def _find(self, table: Table, parts: list[Number], name: str | None) -> Column | None:
        """Find a column that a table may lack, by its name or in the layout of training."""
        if not name or (table.has_header and self.has_names):
            return table.find(name) if name else None
        layout = self._layout(table, parts)
        return table.columns[layout.index(name)] if name in layout else table.find(name)

    def _layouts(self, table: Table, names: list[str]) -> list[list[str]]:
        """Those of training, where y and the times may have come apart."""
        targets = [part.name for part in self.targets]
        others = [name for name in self.columns if name in names or name not in targets]
        layouts = [columns[: len(table.columns)] for columns in (self.columns, others, names)]
        # A table for predict may be the very one of training, which had no names to go by.
        is_like_answers = self.has_names or table.source == START
        return [names, *layouts] if names == targets and is_like_answers else layouts

    def _wanted_layout(self, parts: Sequence[Read]) -> str:
        return f"those of its training data, or else: {', '.join(p.name for p in parts):.300}"

    def _values(self, table: Table, parts: list[Number]) -> Matrix:
        return np.column_stack([column.numbers for column in self._match(table, parts)])

    @np.errstate(all="ignore")
    def _run(
        self, mix: Ensemble, inputs: Matrix, given: Matrix, where: str
    ) -> tuple[Matrix, np.ndarray]:
        start = given.copy()
        start[0] = _held(given, self.targets, where)[0]
        (u_centres, u_scales), (centres, scales) = map(_scaling, (self.inputs, self.targets))
        scaled = mix.simulate((inputs - u_centres) / u_scales, (start - centres) / scales)
        outputs = centres + scales * scaled
        if not np.isfinite(outputs).all():
            raise InputError(
                "The simulation overflows: a number in the data, or in the model, is far too large."
            )
        np.copyto(outputs[: len(given)], given, where=~np.isnan(given))
        low, high = np.array([(target.low, target.high) for target in self.targets]).T
        is_far = np.any(np.maximum(low - outputs, outputs - high) > FAR * (high - low), axis=1)
        return outputs, is_far


def _scaling(parts: list[Number]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([part.centre for part in parts]), np.array([part.scale for part in parts])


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


def _forecast_length(u: Any, steps: int | None, given: int) -> int:
    if (u is None) == (steps is None):
        raise InputError(
            "This model has no inputs. Give u=None, and the number of rows to add as steps."
        )
    length = (
        given + steps if steps is not None else u if isinstance(u, numbers.Integral) else len(u)
    )
    if not (isinstance(length, numbers.Integral) and given <= int(length) <= MAX_CELLS):
        raise InputError(
            f"A forecast adds a whole number of steps, from 0 to {MAX_CELLS - given:,}."
        )
    return int(length)
