"""A fitted model of a dynamic system. Using one needs no compiler."""

import numbers
from typing import Any, ClassVar, Self

import numpy as np
import pydantic

from era_lab.core.arrays import Matrix
from era_lab.data.limits import MAX_CELLS
from era_lab.data.notices import Caution, listed, warn_of_losses
from era_lab.data.sources import as_table
from era_lab.data.tables import Table
from era_lab.data.timelines import Timeline
from era_lab.errors import InputError
from era_lab.models.dynamic.excitation import WINDOW, Excitation
from era_lab.models.dynamic.members import MOST_MEMBERS, NarxMember
from era_lab.models.dynamic.report import DynamicsReport, RunExcerpt
from era_lab.models.dynamic.runs import SPIKE, STRAYED, UNFAMILIAR, Simulation, TimelineRuns
from era_lab.models.dynamic.signals import START, SignalModel
from era_lab.models.dynamic.transfer import TransferFunction, transfer_functions
from era_lab.models.dynamic.uncertainty import Uncertainty
from era_lab.models.insight.answers import LEVEL, check_level
from era_lab.models.report import FitReport

NO_STEPS = (
    "Steps can be added only to one record, and only with no inputs. "
    "Add rows with empty outputs instead."
)


class DynamicModel(SignalModel):
    """A model of a dynamic system, as `fit_dynamics` and `load` return it.

    Each of its members simulates the scaled targets alone, and their outputs are mixed.
    """

    members: list[NarxMember] = pydantic.Field(min_length=1, max_length=MOST_MEMBERS)
    # The files of 0.2.0 have neither of these two.
    uncertainties: list[Uncertainty] = pydantic.Field(default_factory=list, repr=False)
    excitation: Excitation | None = pydantic.Field(default=None, repr=False)
    # These are measured rows, so they are never written. The files of 0.2.0 hold them.
    traces: list[RunExcerpt] = pydantic.Field(default_factory=list, exclude=True, repr=False)
    _report_type: ClassVar[type[FitReport]] = DynamicsReport

    @pydantic.model_validator(mode="after")
    def _fits_together(self) -> Self:
        outputs, signals = len(self.targets), len(self.targets) + len(self.inputs)
        if any(len(m.low) != outputs or max(m.taps)[0] >= signals for m in self.members):
            raise ValueError(f"each member must have {outputs} outputs, and {signals} signals")
        if len(self.uncertainties) not in (0, outputs):
            raise ValueError("each output must have one uncertainty")
        if self.excitation and len(self.excitation.centre) != WINDOW * len(self.inputs):
            raise ValueError(f"the excitation must have {WINDOW} values for each input")
        return self

    @property
    def memory(self) -> int:
        """How many samples the model looks back."""
        return max(member.structure.reach for member in self.members)

    @property
    def transfer_functions(self) -> list[TransferFunction]:
        """Those of a model that is one linear member with inputs. Any other has none."""
        if len(self.members) > 1 or not self.members[0].is_linear or not self.inputs:
            return []
        return transfer_functions(self.members[0], self.targets, self.inputs)

    def simulate(self, u: Any, y_start: Any, *, steps: int | None = None) -> np.ndarray:
        """Return the outputs for each row of u: first those given, and then a free run.

        Args:
            u: The inputs. For a model with none: None, or the number of rows to return.
            y_start: The outputs in the first rows, in the order of `targets` unless they are named.
                Before them, the system is taken to have rested.
            steps: For a model with no inputs, how many rows to add after those given.
        """
        return self._shaped(self._simulation(u, y_start, steps).outputs)

    def simulation_interval(
        self, u: Any, y_start: Any, level: float = LEVEL, *, steps: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends between which each output should be measured, with probability `level`.

        They have the shape of `simulate`'s answer. A given output is both of its ends.
        """
        low, high = self.interval_of(self._simulation(u, y_start, steps), level)
        return self._shaped(low), self._shaped(high)

    def predict(self, X: Any, *, known: int | None = None, steps: int = 0) -> np.ndarray:
        """Simulate each record in a table from its first outputs. See `simulate_table`."""
        table = self.read(X)
        run = self.simulate_table(table, known, steps)
        warn_of_losses([*table.notices, *run.timeline.notices, *_warnings(run)], stacklevel=2)
        return self._shaped(run.outputs)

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
        timeline = self._timeline(table, parts)
        run = self._runs(table, timeline, steps).through_records(table, inputs, measured, known)
        columns = zip(self.inputs, self._match(table, parts), strict=False)
        doubts = [doubt for part, column in columns for doubt in part.doubts(column)]
        return run._replace(doubts=doubts + run.doubts)

    def interval_of(self, run: Simulation, level: float = LEVEL) -> tuple[Matrix, Matrix]:
        """Return the low and the high ends for what `simulate_table` returned."""
        check_level(level)
        if not self.uncertainties:
            raise InputError(
                "This model has no intervals: it is from era-lab 0.2.0, or an output had no value "
                "in the later rows of its log. Fit it again."
            )
        outputs = zip(self.uncertainties, run.outputs.T, run.ahead.T, strict=True)
        lows, highs = zip(
            *(own.interval(y, ahead, level) for own, y, ahead in outputs), strict=True
        )
        # A given output is both of its ends, even beyond a limit.
        floors, ceilings = np.transpose([target.limits for target in self.targets])
        floors, ceilings = np.fmin(floors, run.outputs), np.fmax(ceilings, run.outputs)
        return np.column_stack(lows).clip(min=floors), np.column_stack(highs).clip(max=ceilings)

    def _simulation(self, u: Any, y_start: Any, steps: int | None) -> Simulation:
        """Take the arguments of `simulate`, and warn its caller."""
        if isinstance(y_start, numbers.Real) or np.shape(y_start) == (len(self.targets),):
            y_start = np.reshape(np.asarray(y_start), (1, -1))
        start = self._read(as_table(y_start, None, self.columns, START), self.targets, {})
        given = self._values(start, self.targets)
        if not self.inputs:
            run, notices = self._forecast(start, given, _added_rows(u, steps, len(given)))
        elif u is None or isinstance(u, numbers.Integral) or steps is not None:
            names = ", ".join(part.name for part in self.inputs)
            raise InputError(f"This model needs u, with a row of {names:.200} for each step.")
        else:
            table = self._read(as_table(u, None, self.columns, "u"), self.inputs, {})
            run, notices = self._driven(table, given)
        warn_of_losses([*notices, *_warnings(run)], stacklevel=3)
        return run

    def _forecast(self, start: Table, given: Matrix, steps: int) -> tuple[Simulation, list[str]]:
        timeline = self._timeline(start, self.targets)
        runs, notices = self._runs(start, timeline, steps), list(timeline.notices)
        if (known := len(timeline.rows) - timeline.begins[-1]) < self.memory:
            notices.append(
                Caution(f"The model looks back {self.memory} rows, but y_start has {known}.")
            )
        return runs.through_records(start, given[:, :0], given, len(timeline.rows)), notices

    def _driven(self, table: Table, given: Matrix) -> tuple[Simulation, list[str]]:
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
        notices = list(timeline.notices)
        if len(timeline.begins) > 1:
            notices = [
                Caution("One run crossed records or long pauses; predict starts each afresh.")
            ]
        return self._runs(table, timeline, 0).from_start(table, inputs, given), notices

    def _runs(self, table: Table, timeline: Timeline, steps: int) -> TimelineRuns:
        if steps:
            _check_steps(steps, len(table))
            group = self._find(table, self.targets, self.group)
            if group is not None and len(set(group.labels)) > 1:
                raise InputError(NO_STEPS)
        return TimelineRuns(
            self.members,
            self.inputs,
            self.targets,
            self.excitation,
            self._find_spikes,
            timeline,
            steps,
        )

    def _shaped(self, outputs: Matrix) -> np.ndarray:
        return outputs[:, 0] if len(self.targets) == 1 else outputs


def _warnings(run: Simulation) -> list[str]:
    """Name the spikes, and the first row of each doubt that bears on all the rows after it."""
    rows: dict[str, list[int]] = {SPIKE: [], UNFAMILIAR: [], STRAYED: []}
    for row, doubt in run.doubts:
        rows.get(doubt, []).append(row + 1)
    spikes = sorted(rows.pop(SPIKE))
    warnings: list[str] = [Caution(f"In {listed('row', spikes)}, {SPIKE}.")] if spikes else []
    return warnings + [
        Caution(f"From row {own[0]:,}, {doubt}.") for doubt, own in rows.items() if own
    ]


def _added_rows(u: Any, steps: int | None, given: int) -> int:
    """A forecast's length is given as `steps`, or as u: the number of rows, or that many rows."""
    if (u is None) == (steps is None):
        raise InputError(
            "This model has no inputs. Give u=None, and the number of rows to add as steps."
        )
    if steps is not None:
        return steps
    return (int(u) if isinstance(u, numbers.Integral) else len(u)) - given


def _check_steps(steps: object, given: int) -> None:
    if not (isinstance(steps, numbers.Integral) and 0 <= int(steps) <= MAX_CELLS - given):
        raise InputError(
            f"A forecast adds a whole number of steps, from 0 to {MAX_CELLS - given:,}."
        )
