"""A dynamic model's signals and calendar, and how it finds them in a table."""

from collections.abc import Sequence
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pydantic

from era_lab.core.arrays import Matrix
from era_lab.data.calendars import DAY, Calendar
from era_lab.data.columns import Column
from era_lab.data.spacing import JITTER
from era_lab.data.tables import Table
from era_lab.data.timelines import Timeline, read_timeline
from era_lab.errors import InputError
from era_lab.models.data_model import DataModel
from era_lab.models.dynamic.neighbours import running_medians
from era_lab.models.encoding import Number, Read

START = "y_start"  # as messages call the outputs that `simulate` is given
Plausible: TypeAlias = tuple[float | None, float | None]  # the low and the high end, if any


class SignalModel(DataModel):
    kind: Literal["dynamic"] = "dynamic"
    inputs: list[Number] = pydantic.Field(max_length=100)
    targets: list[Number] = pydantic.Field(min_length=1)
    group: str | None = None  # the columns that named each row's record and gave its time
    time: str | None = None
    sample_time: pydantic.PositiveFloat | None = None  # in seconds, for dates
    calendar: Calendar | None = None  # the files of 0.2.0 have only the sample time
    # If the log had spikes: for each output, the range outside which a measurement is missing.
    plausible: list[Plausible] = pydantic.Field(default_factory=list)
    # And the distance from the running median beyond which a given output is a spike.
    spike_heights: list[pydantic.PositiveFloat | None] = pydantic.Field(default_factory=list)

    @pydantic.model_validator(mode="after")
    def _names_its_signals(self) -> Self:
        if not {part.name for part in (*self.inputs, *self.targets)} <= set(self.columns):
            raise ValueError("every input and target must be one of the columns")
        if not {len(self.plausible), len(self.spike_heights)} <= {0, len(self.targets)}:
            raise ValueError("each output must have one plausible range, and one height of spikes")
        return self

    @property
    def spacing(self) -> str:
        """The time between samples in words, if it is known."""
        if self.calendar:
            return str(self.calendar)
        return f"{self.sample_time:g}" if self.sample_time else ""

    def _find_spikes(self, given: Matrix) -> np.ndarray:
        """Mark the outputs that are like the spikes of training, in one record's samples."""
        is_spike = np.zeros(given.shape, bool)
        if self.plausible:
            low, high = np.array(self.plausible, float).T
            is_spike |= (given < low) | (given > high)
        for output, height in enumerate(self.spike_heights):
            if height is not None:
                signal = given[:, output]
                is_spike[:, output] |= abs(signal - running_medians(signal)) > height
        return is_spike

    def read(self, X: Any, **options: Any) -> Table:
        """Return every row of X, read as the training data were. The options are `ReadOptions`."""
        return self._read(X, [*self.inputs, *self.targets], options)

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


def scaled(values: Matrix, parts: list[Number]) -> Matrix:
    """Return the columns in the members' units."""
    centres, scales = [part.centre for part in parts], [part.scale for part in parts]
    return np.asarray((values - centres) / scales)


def unscaled(values: Matrix, parts: list[Number]) -> Matrix:
    pairs = zip(parts, values.T, strict=True)
    return np.column_stack([part.decode(column) for part, column in pairs])
