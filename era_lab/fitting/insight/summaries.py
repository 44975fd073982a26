"""What a model keeps of its training rows: summaries, and never the rows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pydantic

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.fitting.coarsening import SAME, coarse
from era_lab.fitting.encoding import Category, Number, Stored
from era_lab.fitting.evidence import Evidence
from era_lab.fitting.insight.answers import Answers, responses
from era_lab.fitting.insight.effects import Effects, measure_effects
from era_lab.fitting.insight.errors import Errors, learn_errors
from era_lab.fitting.insight.numbers import rounded, some_rows
from era_lab.fitting.insight.pictures import Agreement, Claim, calibration
from era_lab.fitting.insight.points import Inputs, as_features, nearest_points, spans
from era_lab.fitting.insight.region import MOST_FEATURES, Region, find_region

if TYPE_CHECKING:
    from era_lab.fitting.model import FittedModel

SCATTER_ROWS, USUAL, UNUSUAL = 2000, 0.99, 2.0  # the networks disagree at twice the usual scatter
LEAST_SCATTER = 0.02  # of a target's deviation, or of a probability: less is never worth a note
DENSER = 5.0  # a cluster this much denser than the middle of all rows is more typical
TYPICAL_GRID = 0.25  # of a median's distance from the nearer end of the range


class Summaries(Stored):
    typical: list[float]  # a point among the rows
    switches: list[pydantic.NonNegativeInt]  # the numeric inputs that were only ever 0 or 1
    effects: list[Effects]  # for each target
    class_effects: list[Effects] = pydantic.Field(default_factory=list)  # for each of three or more
    region: Region
    most_scatter: list[pydantic.PositiveFloat]  # of each output, on a familiar row
    # The rest come from out-of-fold predictions, so a fit without folds has none.
    errors: list[Errors] = pydantic.Field(default_factory=list)  # for each target of numbers
    agreement: list[Agreement] = pydantic.Field(default_factory=list)  # likewise
    calibration: list[Claim] = pydantic.Field(default_factory=list)  # for classes

    def suit(self, model: FittedModel) -> bool:
        inputs, features = len(model.inputs), spans(model.inputs)[-1].stop
        every = self.effects + self.class_effects
        paired = [max(pair[:2]) for effects in every for pair in effects.pairs]
        return (
            len(self.effects) == len(model.targets)
            and len(self.class_effects) in (0, len(responses(model)))
            and all(len(one.shares) == inputs and 0 < sum(one.shares) < 2 for one in every)
            and len(self.typical) == inputs > max([0, *paired, *self.switches])
            and all(
                isinstance(part, Number) or value in range(len(part.categories))
                for part, value in zip(model.inputs, self.typical, strict=True)
            )
            and max(self.region.features) < features
            and len(self.most_scatter) == model.members[0].layers[-1]
            and len(self.errors) == len(self.agreement) in (0, len(model.amounts))
            and all(max(e.basis.features, default=0) <= features for e in self.errors)
        )


def summarise(model: FittedModel, evidence: Evidence) -> Summaries:
    if len(model.members) == 1:  # it will show no scatter, whatever the networks of the folds did
        evidence = replace(evidence, scatter=np.zeros_like(evidence.scatter))
    features, weights = evidence.features, evidence.weights
    effects, class_effects = measure_effects(model, features, weights)
    leading = _leading_features(model.inputs, effects, features)
    region = find_region(features, weights, leading)
    points = nearest_points(model.inputs, features[some_rows(weights, SCATTER_ROWS)])
    summaries = Summaries(
        typical=_typical(model.inputs, points, region).tolist(),
        switches=_switches(model.inputs, features),
        effects=effects,
        class_effects=class_effects,
        region=region,
        most_scatter=rounded(_most_scatter(model, evidence)),
    )
    if not len(evidence.checked):
        return summaries
    actual = evidence.targets[evidence.checked]
    if model.classes is None:
        summaries.errors = [learn_errors(evidence, k, leading) for k in range(actual.shape[1])]
        summaries.agreement = list(map(Agreement.of, actual.T, evidence.outputs.T))
    else:
        truth, claims = map(model.classes.probabilities, (actual, evidence.outputs))
        repeats = len(evidence.checked) / len(np.unique(evidence.checked))
        summaries.calibration = calibration(truth, claims, repeats)
    return summaries


def _leading_features(inputs: Inputs, effects: list[Effects], features: Matrix) -> Indices:
    """Among many features, a new combination of the few that matter would not show."""
    widths = [len(part.features) for part in inputs]
    shares = np.repeat(np.max([one.shares for one in effects], axis=0), widths)
    return np.sort(np.argsort(-shares * features.var(axis=0), kind="stable")[:MOST_FEATURES])


def _switches(inputs: Inputs, features: Matrix) -> list[int]:
    def is_switch(part: Number | Category, column: Vector) -> bool:
        if not isinstance(part, Number) or (part.low, part.high) != (0, 1):
            return False
        values = part.centre + part.scale * column[column != 0]  # 0 stands for a missing value
        return bool(np.allclose(values, values.round()))

    columns = (features[:, span.start] for span in spans(inputs))
    return np.flatnonzero(list(map(is_switch, inputs, columns))).tolist()


def _typical(inputs: Inputs, points: Matrix, region: Region) -> Vector:
    """The medians and the commonest categories, or else those of the largest cluster of rows."""
    owners = region.log_densities(as_features(inputs, points)).argmax(axis=0)
    middles = [_middle(inputs, rows) for rows in (points, points[owners == _commonest(owners)])]
    overall, local = region.log_densities(as_features(inputs, np.array(middles))).max(axis=0)
    return middles[int(local > overall + np.log(DENSER))]


def _middle(inputs: Inputs, points: Matrix) -> Vector:
    """Values near the medians, and the commonest categories."""
    middle, medians = [], np.quantile(points, 0.5, axis=0, method="lower").tolist()
    for part, values, median in zip(inputs, points.T, medians, strict=True):
        if isinstance(part, Category):
            middle.append(float(_commonest(values.astype(np.int64))))
        else:
            middle.append(_near(part, median))
    return np.array(middle)


def _near(part: Number, median: float) -> float:
    """A median is a row's own value, so it is moved a little, and then made easy to read."""
    span = max(part.high - part.low, 1e-300)
    share = (median - part.low) / span
    if (room := min(share, 1 - share)) <= SAME:
        return part.low if share < 0.5 else part.high
    value = part.low + span * float(coarse(share, TYPICAL_GRID * room))
    digits = 2 - int(np.floor(np.log10(span)))
    return min(max(round(value, digits), part.low), part.high)


def _commonest(places: Indices) -> int:
    return int(np.bincount(places).argmax())


def _most_scatter(model: FittedModel, evidence: Evidence) -> Vector:
    """Disagreement is worth a note if it is rare among the rows, and exceeds the usual error."""
    seen = Answers(model, evidence.features[some_rows(evidence.weights, SCATTER_ROWS)]).scatter
    limits = [UNUSUAL * np.quantile(seen, USUAL, axis=0), np.full(seen.shape[1], LEAST_SCATTER)]
    if len(evidence.checked):
        errors = evidence.targets[evidence.checked] - evidence.outputs
        limits += [UNUSUAL * np.quantile(evidence.scatter, USUAL, axis=0), errors.std(axis=0)]
    return np.asarray(np.max(limits, axis=0))
