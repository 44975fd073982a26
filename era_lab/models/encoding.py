"""How a table's columns become a network's inputs, and its outputs become answers.

An input takes two steps. `read` turns cells into typed values, as the fit decided: numbers, or
places among categories. `encode` turns those into features. Neither knows what the members are.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Annotated, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import pydantic

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.data.cells import (
    EXACT,
    MISSING,
    Decimal,
    caseless_key,
    caseless_places,
    category_key,
    label_of,
    value_of,
)
from era_lab.data.columns import Column
from era_lab.models.files import Stored
from era_lab.text import amount

Label: TypeAlias = str | bool | Annotated[int, pydantic.Field(gt=-(2**64), lt=2**64)] | float
Flag: TypeAlias = Literal["missing", "below", "above"]

# Of the training range. A new row often lies just outside it, where the model is no worse.
RANGE_TOLERANCE = 0.05
ALL_DIGITS = 15  # that a float keeps of any decimal number


def root_mean_square(x: np.ndarray, weights: Vector | None = None) -> float:
    """Scaled first, so that the squares neither overflow nor vanish."""
    if (largest := float(np.abs(x).max())) == 0:
        return 0.0
    return largest * float(np.sqrt(np.average((x / largest) ** 2, weights=weights)))


class Feature(NamedTuple):
    """One input of the network: (x - centre) / scale."""

    key: tuple[str, str | None]  # the column, and what an indicator stands for
    centre: float = 0.0
    scale: float = 1.0


class Read(Stored):
    """A column, and how the fit read its cells."""

    name: str
    decimal: Decimal | None = None  # None if the training data did not show it
    missing: list[float | str] = pydantic.Field(default_factory=list)  # codes for no value

    def _marked(self, column: Column) -> Column:
        return column.lacking(tuple(self.missing))


class Number(Read):
    """A column of numbers. The network sees (x - centre) / scale, and 0 where x is missing.

    Below a detection limit x is `low`, and above one `high`. For each flag that is set, one more
    input follows, which is 1 in that case and otherwise 0.
    """

    kind: Literal["number"] = "number"
    centre: float
    scale: pydantic.PositiveFloat
    low: float  # the range in training
    high: float
    flags_missing: bool = False
    flags_below: bool = False
    flags_above: bool = False
    log: bool = False  # for a target: the centre and the scale are of its natural logarithm
    floor: float | None = None  # for a target: no prediction is lower
    ceiling: float | None = None  # or higher

    @pydantic.model_validator(mode="after")
    def _has_room(self) -> "Number":
        if self.limits[0] >= self.limits[1]:
            raise ValueError("the floor must be below the ceiling")
        return self

    @property
    def limits(self) -> tuple[float, float]:
        """The floor and the ceiling, which are infinite if there are none."""
        return (
            -math.inf if self.floor is None else self.floor,
            math.inf if self.ceiling is None else self.ceiling,
        )

    @property
    def flags(self) -> list[Flag]:
        chosen = (self.flags_missing, self.flags_below, self.flags_above)
        return list(compress(get_args(Flag), chosen))

    @property
    def features(self) -> list[Feature]:
        value = Feature((self.name, None), self.centre, self.scale)
        return [value, *(Feature((self.name, flag)) for flag in self.flags)]

    def read(self, column: Column) -> Vector:
        """Return NaN for a missing value, -inf below a detection limit and inf above one."""
        return self._marked(column).values

    def encode(self, column: Column) -> Matrix:
        x = np.log(self.read(column)) if self.log else self.read(column)
        if not self.flags and np.isfinite(x).all():
            return ((x - self.centre) / self.scale)[:, None]
        filled = np.nan_to_num(x, nan=self.centre, neginf=self.low, posinf=self.high)
        cases = {"missing": np.isnan(x), "below": x == -np.inf, "above": x == np.inf}
        return np.column_stack(
            [(filled - self.centre) / self.scale, *map(cases.__getitem__, self.flags)]
        )

    def decode(self, outputs: Vector) -> Vector:
        return self.unscaled(outputs).clip(*self.limits)

    def unscaled(self, outputs: Vector) -> Vector:
        """Return outputs in the user's units, whatever the limits."""
        values = self.centre + self.scale * outputs
        return np.exp(values) if self.log else values

    @property
    def tolerated(self) -> tuple[float, float]:
        """The training range, and as far beyond it as is not worth a note."""
        margin = RANGE_TOLERANCE * self.high - RANGE_TOLERANCE * self.low
        return self.low - margin, self.high + margin

    def is_in_range(self, x: Vector) -> np.ndarray:
        low, high = self.tolerated
        return (low <= x) & (x <= high)

    def doubts(self, column: Column) -> Iterator[tuple[int, str]]:
        x = self.read(column)
        low, high = amount(self.low, ALL_DIGITS), amount(self.high, ALL_DIGITS)
        for row in np.flatnonzero(~self.is_in_range(x)).tolist():
            value = x.item(row)
            if math.isnan(value):
                yield row, f"{self.name} is missing"
            elif math.isfinite(value):
                span = f"the training range {low} to {high}"
                yield row, f"{self.name} = {amount(value, ALL_DIGITS)} is outside {span}"
            elif ("below" if value < 0 else "above") not in self.flags:
                end = low if value < 0 else high
                yield row, f"{self.name} = {column.cells[row]} was taken as {end}"


class Category(Read):
    """A column of categories, with one input for each: 1 for the row's own, and otherwise 0.

    The category "" stands for a missing value. An unseen one sets each input to its `share` of
    the training rows. Text is matched as it is typed, unless `by_value` makes 01 the same as 1.
    """

    kind: Literal["category"] = "category"
    categories: list[str] = pydantic.Field(min_length=1)
    shares: list[float]
    by_value: bool = False

    @pydantic.model_validator(mode="after")
    def _has_a_share_for_each(self) -> "Category":
        if len(self.shares) != len(self.categories):
            raise ValueError("there must be one share for each category")
        return self

    @property
    def features(self) -> list[Feature]:
        return [Feature((self.name, category)) for category in self.categories]

    @property
    def numbered(self) -> dict[float, str]:
        """The category that a true number means: 1 means "1", or else "01" if it has no rival."""
        values = {label: value_of(label) for label in self.categories}
        for label in (label for label in self.categories if label_of(values[label]) != label):
            values[label] = value_of(label, self.decimal or ".")
        counts = Counter(values.values())
        return {
            value: label
            for label, value in values.items()
            if abs(value) < EXACT and (counts[value] == 1 or label_of(value) == category_key(label))
        }

    def read(self, column: Column) -> Indices:
        """Return each cell's place among the categories, or -1."""
        column, numbered = self._marked(column), self.numbered
        places = codes(column, self.categories)
        for row in np.flatnonzero(places < 0):
            label = "" if column.labels[row].casefold() in MISSING else None
            if self.by_value or not isinstance(column.cells[row], str):
                label = numbered.get(column.values[row], label)
            places[row] = self.categories.index(label) if label in self.categories else -1
        return places

    def encode(self, column: Column) -> Matrix:
        return np.vstack([np.eye(len(self.shares)), self.shares])[self.read(column)]

    def doubts(self, column: Column) -> Iterator[tuple[int, str]]:
        column = self._marked(column)
        places = dict(zip(column.labels, self.read(column).tolist(), strict=True))
        doubts = {label: self._doubt(label, place) for label, place in places.items()}
        for row, label in enumerate(column.labels):
            if doubts[label]:
                yield row, f"{self.name} {doubts[label]}"

    def _doubt(self, label: str, place: int) -> str | None:
        if place < 0 and label.casefold() in MISSING:
            return "is missing"
        if place < 0:
            return f"= {label!r:.40} is an unseen category"
        known = self.categories[place]
        is_alike = caseless_key(label) == caseless_key(known)
        if is_alike and category_key(label) != category_key(known):
            return f"= {label!r:.40} was taken as {known!r:.40}"
        return None


class Classes(Stored):
    """A target of classes. Two take one output, the second's probability; more take one each."""

    kind: Literal["classes"] = "classes"
    name: str
    classes: list[Label] = pydantic.Field(min_length=2)
    # Of missing a row of each class. With none, the likeliest class is predicted.
    costs: list[pydantic.PositiveFloat] = pydantic.Field(default_factory=list)

    @pydantic.model_validator(mode="after")
    def _has_a_cost_for_each(self) -> "Classes":
        if self.costs and len(self.costs) != len(self.classes):
            raise ValueError("there must be one cost for each class")
        return self

    @property
    def threshold(self) -> float:
        """Of two classes, the second is predicted where its probability is above this."""
        return self.costs[0] / sum(self.costs) if self.costs else 0.5

    @property
    def labels(self) -> list[str]:
        return list(map(label_of, self.classes))

    @property
    def outputs(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    def encode(self, column: Column) -> Matrix:
        return np.eye(len(self.classes))[codes(column, self.labels), -self.outputs :]

    def probabilities(self, outputs: Matrix) -> Matrix:
        if self.outputs == 1:
            return np.column_stack([1.0 - outputs, outputs])
        outputs = np.maximum(outputs, np.finfo(np.float64).tiny)
        return np.asarray(outputs / outputs.sum(axis=1, keepdims=True))

    def chosen(self, probabilities: Matrix) -> Indices:
        """Return the place of each row's class: the one whose miss is expected to cost most."""
        return np.asarray((probabilities * (self.costs or 1.0)).argmax(axis=1))


Input: TypeAlias = Annotated[Number | Category, pydantic.Field(discriminator="kind")]
Target: TypeAlias = Annotated[Number | Classes, pydantic.Field(discriminator="kind")]


@np.errstate(all="ignore")
def within_limits(targets: Sequence[Number], outputs: Matrix) -> Matrix:
    """Return the outputs, still in the networks' units, moved to any limit that they pass."""
    ends = []
    for target in targets:
        limits = np.log(np.maximum(target.limits, 0.0)) if target.log else np.array(target.limits)
        ends.append((limits - target.centre) / target.scale)
    floors, ceilings = np.transpose(ends)
    return np.asarray(outputs.clip(floors, ceilings))


def codes(column: Column, categories: Sequence[str]) -> Indices:
    """Return each cell's place among the categories, or -1.

    A label that is none of them means the one, if only one, that differs from it in letter case.
    """
    known = list(map(label_of, categories))
    alike = {category_key(label): place for place, label in enumerate(known)}
    caseless = caseless_places(known)
    places = {
        label: alike.get(category_key(label), caseless.get(caseless_key(label), -1))
        for label in set(column.labels)
    }
    places |= {label: place for place, label in enumerate(known)}
    return np.fromiter(map(places.__getitem__, column.labels), np.int64, len(column.labels))


def encode(parts: Sequence[Number | Category | Classes], columns: Sequence[Column]) -> Matrix:
    """Return a row of the network's inputs, or of its targets, for each row of the columns."""
    return np.hstack([part.encode(column) for part, column in zip(parts, columns, strict=True)])
