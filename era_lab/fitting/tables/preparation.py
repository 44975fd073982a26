"""Learns the scaling and the categories from some of the examples."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from era_lab.core.arrays import Indices, Matrix
from era_lab.data.cells import label_of
from era_lab.data.columns import Column
from era_lab.data.kinds import spelling_notices
from era_lab.data.notices import Caution, listed
from era_lab.errors import InputError
from era_lab.fitting.tables.coarsening import coarse, coarse_scale
from era_lab.fitting.tables.examples import Examples, spellings
from era_lab.models.encoding import Category, Classes, Feature, Number, encode, root_mean_square
from era_lab.models.points import spans

LARGEST = 1e30  # in deviations, so that squares and their sums stay finite
MOST_CATEGORIES = 100
MAX_ENCODED_NUMBERS = 100_000_000
ROUNDING = 1e-14  # a column that varies by less, relative to its size, is constant


@dataclass(frozen=True, eq=False)
class Prepared:
    """An encoding, and the rows that it was learnt from in encoded form."""

    examples: Examples
    inputs: list[Number | Category]
    targets: list[Number | Classes]
    rows: Indices
    notices: list[str]

    @property
    def features(self) -> list[Feature]:
        return [feature for part in self.inputs for feature in part.features]

    @property
    def categories(self) -> list[slice]:
        """The features of each input that holds categories."""
        pairs = zip(self.inputs, spans(self.inputs), strict=True)
        return [span for part, span in pairs if isinstance(part, Category)]

    @property
    def wild_features(self) -> list[int]:
        pairs = zip(self.inputs, spans(self.inputs), strict=True)
        return [span.start for part, span in pairs if part.name in self.examples.wild_inputs]

    @property
    def is_log(self) -> bool:
        return any(isinstance(target, Number) and target.log for target in self.targets)

    def encoded(self, rows: Indices) -> tuple[Matrix, Matrix]:
        """Return the inputs and the targets of any of the examples' rows."""
        return self.encoded_inputs(rows), self.encoded_targets(rows)

    def encoded_inputs(self, rows: Indices) -> Matrix:
        others = self.examples.others
        return encode(self.inputs, [others[part.name].take(rows) for part in self.inputs])

    @np.errstate(all="ignore")
    def given_inputs(self) -> Matrix:
        """Return every row's features as `predict` would see them, wild cells and all."""
        given = self.examples.others | self.examples.wild_inputs
        features = encode(self.inputs, [given[part.name] for part in self.inputs])
        return features.clip(-LARGEST, LARGEST, out=features)

    @np.errstate(all="ignore")
    def encoded_targets(self, rows: Indices) -> Matrix:
        """A row that the scale was not learnt from may be a slip, and as large as any number."""
        targets = encode(self.targets, [column.take(rows) for column in self.examples.targets])
        return targets.clip(-LARGEST, LARGEST)

    def by_target(self) -> list["Prepared"]:
        """Return this as if each target in turn were the only one."""
        return [
            replace(self, examples=self.examples.for_target(place), targets=[target])
            for place, target in enumerate(self.targets)
        ]

    def rescaled(self, rows: Indices, *, is_log: bool) -> "Prepared":
        """Return this with its one target, or that target's logarithm, scaled for these rows."""
        column = self.examples.targets[0].take(rows)
        target = _number(column, [])[0]
        if is_log:
            logs = np.log(column.numbers)
            target.log, target.centre, target.scale = True, logs.mean(), logs.std() or 1.0
        return replace(self, targets=[_coarsened(target, column)])

    def for_a_model(self) -> "Prepared":
        """Return the inputs as a model keeps them. A lab's task has no file, and stays exact."""
        inputs = list(self.inputs)
        for place, part in enumerate(inputs):
            if isinstance(part, Number):
                column = self.examples.others[part.name].take(self.rows)
                is_mark = part.low == part.high and part.flags == ["missing"]
                inputs[place] = _mark(part, column) if is_mark else _coarsened(part, column)
        return replace(self, inputs=inputs)


def _coarsened(part: Number, column: Column) -> Number:
    """Round the mean and the deviation, by far less than their standard errors.

    With the range, the exact ones would give away a column of three or four values.
    """
    low, high = np.log([part.low, part.high]) if part.log else (part.low, part.high)
    if not (span := high - low) > ROUNDING * abs(part.centre) + 1e-300:
        return part
    error = np.isfinite(column.values).sum() ** -0.5  # of the mean, in deviations
    centre = low + span * coarse((part.centre - low) / span, error * part.scale / span)
    scale = span * coarse_scale(part.scale / span, error)
    return part.model_copy(update={"centre": float(centre), "scale": float(scale)})


def _mark(part: Number, column: Column) -> Category:
    """One number or a blank is a choice between two, like "yes" or a blank."""
    blank = float(np.isnan(column.values).mean())
    labels, shares = ["", label_of(part.low)], [blank, 1 - blank]
    return Category(**_reading(column), categories=labels, shares=shares, by_value=True)


def prepare(examples: Examples, rows: Indices) -> Prepared:
    notices: list[str] = []
    inputs: list[Number | Category] = []
    constant: list[Number | Category] = []
    others = examples.others
    for name in examples.inputs:
        column = others[name].take(rows)
        learn = _category if name in examples.categorical else _number
        part, varies = learn(column, notices)
        (inputs if varies else constant).append(part)
    where = "" if len(rows) == len(examples.table) else " in the training rows"
    for part in constant:
        state = "constant" if any(others[part.name].take(rows).labels) else "empty"
        notices.append(Caution(f"Left out '{part.name}': it is {state}{where}."))
    inputs = inputs or constant[:1]  # a network needs an input, even to learn a mean
    targets: list[Number | Classes] = []
    if examples.classes:
        targets.append(examples.classes)
    else:
        for column in examples.targets:
            known = rows[~np.isnan(column.numbers[rows])]
            target, varies = _number(column.take(known), notices)
            targets.append(target)
            if not varies:
                notices.append(f"The target '{column.name}' is constant{where}.")
    prepared = Prepared(examples, inputs, targets, rows, notices)
    if (width := len(prepared.features)) * len(examples.table) > MAX_ENCODED_NUMBERS:
        raise InputError(
            f"Encoded, the table has {len(examples.table):,} rows of {width:,} numbers; the limit "
            f"is {MAX_ENCODED_NUMBERS:,} in all. Leave out columns of many categories."
        )
    return prepared


def _reading(column: Column) -> dict[str, Any]:
    return {"name": column.name, "decimal": column.decimal, "missing": list(column.missing)}


def _number(column: Column, notices: list[str]) -> tuple[Number, bool]:
    x = column.values
    measured = x[np.isfinite(x)]
    if not len(measured):
        return Number(**_reading(column), centre=0.0, scale=1.0, low=0.0, high=0.0), False
    low, high = float(measured.min()), float(measured.max())
    present = measured if len(measured) == len(x) else x[~np.isnan(x)].clip(low, high)
    centre = float(present.mean())
    varies = high - low > ROUNDING * abs(centre) + 1e-300
    scale = root_mean_square(present - centre) if varies else ROUNDING * (abs(centre) or 1.0)
    part = Number(**_reading(column), centre=centre, scale=scale, low=low, high=high)
    if len(measured) == len(x):
        return part, varies
    is_mark = not varies and not np.isinf(x).any()
    for flag, rows, what, filling in (
        ("missing", np.isnan(x), "missing", "its mean"),
        ("below", x == -np.inf, "below a limit", f"its lowest value, {low:.6g}"),
        ("above", x == np.inf, "above a limit", f"its highest value, {high:.6g}"),
    ):
        if rows.any():
            setattr(part, f"flags_{flag}", True)
            treatment = f"filled with {filling}, and flagged"
            if is_mark:
                treatment = "it has only one value, so a blank counts as the other choice"
            notices.append(
                f"'{column.name}' is {what} in {rows.sum():,} of {len(x):,} rows: {treatment}."
            )
    if not varies:  # a mark or a blank, and the flag tells which
        part.scale = abs(centre) or 1.0
    return part, True


def _category(column: Column, notices: list[str]) -> tuple[Category, bool]:
    counts = spellings(column.labels)
    kept = sorted(list(counts)[:MOST_CATEGORIES])
    if len(counts) > 1:
        shown = [label[:20] or "missing" for label in kept]
        notice = f"'{column.name}' holds {listed('category', shown, 'categories')}"
        if len(counts) > len(kept):
            notice += f"; {len(counts) - len(kept):,} rarer ones count as unseen"
        notices.append((Caution if len(counts) > len(kept) else str)(notice + "."))
    notices += spelling_notices(column)
    shares = [counts[label] / len(column.labels) for label in kept]
    part = Category(**_reading(column), categories=kept, shares=shares, by_value=not column.written)
    return part, len(counts) > 1
