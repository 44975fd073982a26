"""All that a model says of some rows, from one pass through its networks."""

from collections.abc import Iterator
from functools import cached_property
from numbers import Real
from statistics import NormalDist
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.data.cells import as_cell, label_of
from era_lab.data.columns import Column
from era_lab.errors import InputError
from era_lab.models.encoding import Number, within_limits
from era_lab.models.members import ROWS_AT_A_TIME
from era_lab.models.points import as_features, numbers_at, spans
from era_lab.models.predictor import Predictor
from era_lab.models.summaries.errors import Errors
from era_lab.text import amount

LEVEL = 0.9  # of an interval, unless the user gives another
NEW_COMBINATION = "this combination of values is unlike the training rows"


class Answers:
    """Each array has a row for each row of `features`, and a column for each target or class."""

    @np.errstate(all="ignore")
    def __init__(self, model: Predictor, features: Matrix) -> None:
        self.model, self.features = model, features
        total = squares = np.zeros(())
        for member in model.members:
            outputs = member.outputs(features)
            total, squares = total + member.share * outputs, squares + member.share * outputs**2
        shares = sum(member.share for member in model.members)
        # Of all the shares, the part that serves each output.
        serving = [np.where(member.serves(), member.share, 0.0) for member in model.members]
        self._served: Vector = np.sum(serving, axis=0) / shares
        self.outputs: Matrix = total / shares  # these two are in the networks' units
        variance = self._served * squares / shares - self.outputs**2
        self.scatter: Matrix = np.sqrt(np.maximum(variance, 0.0))

    @property
    def has_band(self) -> bool:
        if self.model.classes is not None:
            return len(self.model.members) > 1
        return bool(self.model.summaries and self.model.summaries.errors)

    @cached_property
    def values(self) -> Matrix:
        """The targets in the user's units, or the probabilities."""
        return self._decoded(self.outputs)

    @np.errstate(all="ignore")
    def band(self, level: float = LEVEL) -> tuple[Matrix, Matrix]:
        """Where a new observation should lie. For classes, where the networks' probabilities do."""
        check_level(level)
        if self.model.classes is not None:
            half = NormalDist().inv_cdf(0.5 + level / 2) * self.scatter
            return (self.values - half).clip(0, 1), (self.values + half).clip(0, 1)
        summaries = self.model.known_summaries()
        if not summaries.errors:
            raise InputError(
                "This model has no intervals, since its fit could not cross-validate it: the table "
                "had too few rows, or the fit was stopped early. Fit it again."
            )
        middle = within_limits(self.model.amounts, self.outputs)
        half = self._half_widths(summaries.errors, middle, level)
        if known := summaries.known_groups:
            rows = known.hold(self.features)
            half[rows] = self._half_widths(known.errors, middle, level)[rows]
        return self._decoded(middle - half), self._decoded(middle + half)

    def _half_widths(self, errors: list[Errors], middle: Matrix, level: float) -> Matrix:
        half = np.empty_like(middle)
        for k, own in enumerate(errors):
            noise = own.noise(self.features, middle[:, k])
            # Networks may agree far from the data, and a single one always does.
            noise *= np.sqrt(np.maximum(self._remoteness, 1.0))
            half[:, k] = own.quantile(level) * np.hypot(noise, own.gain * self.scatter[:, k])
        return half

    @property
    def novelty(self) -> Vector:
        """Above 1, a row is far from the training rows, or the networks disagree on it."""
        return np.asarray(np.maximum(self._remoteness, self._disagreement.max(axis=1)))

    @property
    @np.errstate(all="ignore")
    def extrapolation(self) -> Vector:
        """Never less than the novelty. A search presses against its limit, so it uses this."""
        strict_remoteness = self.model.known_summaries().region.strict_remoteness(self.features)
        return np.asarray(np.maximum(strict_remoteness, self._disagreement.max(axis=1)))

    def doubts(self, among: np.ndarray) -> Iterator[tuple[int, str]]:
        """Yield the place of each unfamiliar row among those marked, with each reason."""
        broken = list(self._broken_relations(among))
        yield from broken
        among = among & np.isin(np.arange(len(among)), [row for row, _ in broken], invert=True)
        for row in np.flatnonzero(among & (self._remoteness > 1)).tolist():
            yield row, NEW_COMBINATION
        if not len(rows := np.flatnonzero(among & (self._disagreement.max(axis=1) > 1))):
            return
        lows, highs = np.array(np.inf), np.array(-np.inf)
        for member in self.model.members:
            outputs = self._served * member.outputs(self.features[rows])
            values = self._decoded(np.where(member.serves(), outputs, np.nan))
            lows, highs = np.fmin(lows, values), np.fmax(highs, values)
        is_classes = self.model.classes is not None
        worst = (highs - lows if is_classes else self._disagreement[rows]).argmax(axis=1)
        names = [describe(self.model, place) for place in range(lows.shape[1])]
        for row, low, high, place in zip(rows.tolist(), lows, highs, worst, strict=True):
            ends = (figure(end[place], high[place] - low[place]) for end in (low, high))
            yield row, f"the networks disagree on {names[place]}, from {' to '.join(ends)}"

    def _broken_relations(self, among: np.ndarray) -> Iterator[tuple[int, str]]:
        if self.model.summaries is None:
            return
        inputs = self.model.inputs
        for relation in self.model.summaries.relations:
            values = numbers_at(inputs, self.features, relation.places)
            words = relation.words([part.name for part in inputs])
            for row in np.flatnonzero(among & relation.is_broken(values)).tolist():
                yield row, f"it breaks {words}, which every training row kept"

    def gradient(self) -> Matrix:
        """Return the derivatives of the values: [row, target or class, numeric input]."""
        inputs, members = self.model.inputs, self.model.members
        numeric = [
            (p, s.start)
            for p, s in zip(inputs, spans(inputs), strict=True)
            if isinstance(p, Number)
        ]
        places, scales = [place for _, place in numeric], [part.scale for part, _ in numeric]
        slopes = np.zeros((*self.outputs.shape, len(places)))
        for first in range(0, len(slopes), ROWS_AT_A_TIME):
            rows = slice(first, first + ROWS_AT_A_TIME)
            for member in members:
                slopes[rows] += member.share * member.slopes(self.features[rows])[..., places]
        slopes /= sum(member.share for member in members) * np.array(scales)
        if (classes := self.model.classes) is None:
            for k, target in enumerate(self.model.amounts):
                slopes[:, k] *= target.scale * (self.values[:, k, None] if target.log else 1.0)
                slopes[np.isin(self.values[:, k], target.limits), k] = 0.0
            return slopes
        if classes.outputs == 1:
            return np.concatenate([-slopes, slopes], axis=1)
        shared = self.values[..., None] * slopes.sum(axis=1, keepdims=True)
        return np.asarray((slopes - shared) / self.outputs.sum(axis=1)[:, None, None])

    @np.errstate(all="ignore")
    def _decoded(self, outputs: Matrix) -> Matrix:
        if self.model.classes is not None:
            return self.model.classes.probabilities(outputs)
        return np.column_stack(list(map(Number.decode, self.model.amounts, outputs.T)))

    @cached_property
    @np.errstate(all="ignore")
    def _remoteness(self) -> Vector:
        known = self.model.summaries
        return known.region.remoteness(self.features) if known else np.zeros(len(self.features))

    @cached_property
    def _disagreement(self) -> Matrix:
        known = self.model.summaries
        return self.scatter / (known.most_scatter if known else np.inf)


def answers_at(model: Predictor, points: Matrix) -> Answers:
    return Answers(model, as_features(model.inputs, points))


def doubts_at(answers: Answers, point: Vector) -> list[str]:
    """Return the doubts of a single point, given its answers."""
    found = [
        doubt
        for part, value in zip(answers.model.inputs, point[:, None], strict=True)
        if isinstance(part, Number) and not part.is_in_range(value)[0]
        for _, doubt in part.doubts(Column(part.name, value))
    ]
    return found or [doubt for _, doubt in answers.doubts(np.ones(1, bool))]


def responses(model: Predictor) -> list[str]:
    """Name the columns of a model's answers."""
    return model.classes.labels if model.classes else [target.name for target in model.targets]


def describe(model: Predictor, place: int) -> str:
    name = responses(model)[place]
    return f"the probability of {name}" if model.classes else name


def choose(model: Predictor, target: Any) -> int:
    """Return the place of a target or a class. Of two classes, the second is the default."""
    names, noun = responses(model), "class" if model.classes else "target"
    if target is None and len(names) == (2 if model.classes else 1):
        return len(names) - 1
    if target is None or (name := label_of(as_cell(target))) not in names:
        problem = f"Name one {noun}" if target is None else f"There is no {noun} {target!r:.60}"
        raise InputError(f"{problem}: the option 'target' takes {', '.join(names):.300}.")
    return names.index(name)


def figure(value: float, spread: float, digits: int = 3) -> str:
    """Show as many digits as tell apart values that differ by `spread`."""
    if 0 < spread < abs(value) < np.inf:
        digits += int(min(np.log10(abs(value) / spread), 12))
    return amount(value, digits)


def check_level(level: float) -> None:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1, as 0.9 does, not {level!r:.40}.")
