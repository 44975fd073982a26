"""What the models of tables and of logs share: their report, exports, and finding their columns."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import pydantic

from era_lab.core.options import validate
from era_lab.data.columns import Column
from era_lab.data.decimals import settle_decimals
from era_lab.data.sources import ReadOptions, as_table
from era_lab.data.tables import Table
from era_lab.errors import InputError
from era_lab.models.encoding import Number, Read
from era_lab.models.exports import write_export
from era_lab.models.files import ModelFile
from era_lab.models.report import FitReport


class DataModel(ModelFile):
    columns: list[str]  # of the training data, in order, for data without names
    target_places: list[int] = pydantic.Field(default_factory=list)  # of targets not in `columns`
    has_names: bool = True  # false if the training data had none
    separator: str = ""  # of the training file, if that was text
    training: dict[str, Any] = pydantic.Field(default_factory=dict, repr=False)  # the report
    _report: FitReport | None = None
    _report_type: ClassVar[type[FitReport]] = FitReport

    @property
    def report(self) -> FitReport:
        """What the fit found. A loaded model has all of it but the rows' own values."""
        if self._report is None:
            try:
                self._report = self._report_type.of(self.training)
            except ValueError:
                raise InputError("This model's file holds no sound report of its fit.") from None
        return self._report

    def keep_report(self, report: FitReport) -> None:
        self._report, self.training = report, report.stored()

    def export(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write the model as `era-lab export` does. The options are `to`, and its own."""
        write_export(self, path, **options)

    def _read(self, X: Any, parts: Sequence[Read], options: dict[str, Any]) -> Table:
        table = as_table(X, validate(ReadOptions, options, "Reading a table"), self.columns)
        # Only a file that is separated in another way may have come from another locale.
        is_foreign = table.separator in (",", ";") and table.separator != self.separator
        marks = {
            column.name: None if is_foreign else part.decimal
            for part, column in zip(parts, self._match(table, parts), strict=True)
        }
        table = settle_decimals(table, marks)
        read = {}
        for part, column in zip(parts, self._match(table, parts), strict=True):
            read[column.name] = column.lacking(tuple(part.missing))
            if isinstance(part, Number):
                table.check_numbers(read[column.name])
            else:
                read[column.name] = replace(read[column.name], declared="category")
        return replace(table, columns=tuple(read.get(c.name, c) for c in table.columns))

    def _match(self, table: Table, parts: Sequence[Read]) -> list[Column]:
        """Find each input's column: by name if both sides have names, and otherwise by position."""
        names = [part.name for part in parts]
        is_labelled = table.has_header or table.is_numbered
        columns = [table.find(name) if is_labelled else None for name in names]
        if None in columns and not (table.has_header and self.has_names):
            if not (layout := self._layout(table, parts)):
                raise InputError(
                    f"{table.source} has {len(table.columns)} columns, but the model takes "
                    f"{self._wanted_layout(parts)}."
                )
            columns = [table.columns[layout.index(name)] for name in names]
        if absent := [repr(n) for n, column in zip(names, columns, strict=True) if column is None]:
            raise InputError(
                f"{table.source} lacks the model's column {', '.join(absent):.300}. "
                f"It has: {', '.join(table.names):.300}."
            )
        return [column for column in columns if column is not None]

    def _layout(self, table: Table, parts: Sequence[Read]) -> list[str]:
        """Name a table's columns by their number, or return nothing if that fits no layout."""
        names = [part.name for part in parts]
        for layout in self._layouts(table, names):
            if len(layout) == len(table.columns) and set(names) <= set(layout):
                return layout
        return []

    def _layouts(self, table: Table, names: list[str]) -> list[list[str]]:
        """List the orders in which columns without names may come, the likeliest first."""
        with_targets = list(self.columns)
        for place in sorted(self.target_places):
            with_targets.insert(place, "")
        return [with_targets, self.columns, names]

    def _wanted_layout(self, parts: Sequence[Read]) -> str:
        return f"{len(self.columns)}, in this order: {', '.join(self.columns):.300}"
