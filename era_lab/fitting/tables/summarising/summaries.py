"""Makes a model's summaries from the evidence of its fit."""

from collections.abc import Sequence

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.fitting.tables.coarsening import SAME, coarse
from era_lab.fitting.tables.summarising.errors import learn_errors, usual_error
from era_lab.fitting.tables.summarising.evidence import Evidence
from era_lab.fitting.tables.summarising.frontier import add_frontier
from era_lab.fitting.tables.summarising.inputs import linear_relations, whole_inputs
from era_lab.fitting.tables.summarising.pictures import agreement, calibration
from era_lab.fitting.tables.summarising.region import MOST_FEATURES, find_region
from era_lab.models.encoding import Category, Number
from era_lab.models.insight.answers import Answers
from era_lab.models.insight.effects import measure_effects
from era_lab.models.points import Inputs, nearest_points, spans
from era_lab.models.predictor import Predictor
from era_lab.models.summaries.numbers import rounded, some_rows
from era_lab.models.summaries.whole import Effects, Summaries

SCATTER_ROWS = 2000  # that show the usual scatter of the networks
USUAL = 0.99  # its quantile
UNUSUAL = 2.0  # times that: the networks disagree
LEAST_SCATTER = 0.02  # of a target's deviation, or of a probability: less is never worth a note
TYPICAL_GRID = 0.25  # of a median's distance from the nearer end of the range
TYPICAL_DIGITS = 2  # that it keeps after the first digit of the range
LEAST_SPAN = 1e-300  # so that a constant input divides nothing by zero


def summarise(model: Predictor, *evidence: Evidence) -> Summaries:
    """Each piece of evidence is of the next few targets, and all are of the same rows."""
    features, weights = evidence[0].features, evidence[0].weights
    effects, class_effects = measure_effects(model, features, weights)
    leading = _leading_features(model.inputs, effects, features)
    region = find_region(features, weights, evidence[0].groups, leading)
    add_frontier(region, features, weights)
    points = nearest_points(model.inputs, features[some_rows(weights, SCATTER_ROWS)])
    summaries = Summaries(
        typical=_typical(model.inputs, points).tolist(),
        switches=_switches(model.inputs, features),
        whole=list(whole_inputs(model.inputs, features)),
        relations=linear_relations(model.inputs, features),
        effects=effects,
        class_effects=class_effects,
        region=region,
        most_scatter=rounded(_most_scatter(model, evidence)),
    )
    if not all(len(own.checked) for own in evidence):
        return summaries
    for own in evidence:
        actual = own.targets[own.checked]
        if model.classes is None:
            summaries.errors += [learn_errors(own, k, leading) for k in range(actual.shape[1])]
            summaries.agreement += map(agreement, actual.T, own.outputs.T)
        else:
            truth, claims = map(model.classes.probabilities, (actual, own.outputs))
            repeats = len(own.checked) / len(np.unique(own.checked))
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


def _typical(inputs: Inputs, points: Matrix) -> Vector:
    """Values near the medians, and the commonest categories."""
    middle, medians = [], np.quantile(points, 0.5, axis=0, method="lower").tolist()
    for part, values, median in zip(inputs, points.T, medians, strict=True):
        if isinstance(part, Category):
            middle.append(float(_commonest(values.astype(np.int64))))
        else:
            middle.append(_near(part, median, is_whole=np.allclose(values, values.round(), rtol=0)))
    return np.array(middle)


def _near(part: Number, median: float, *, is_whole: bool) -> float:
    """A median is a row's own value, so it is moved a little, and then made easy to read."""
    span = max(part.high - part.low, LEAST_SPAN)
    share = (median - part.low) / span
    if (room := min(share, 1 - share)) <= SAME:
        return part.low if share < 0.5 else part.high
    value = part.low + span * float(coarse(share, TYPICAL_GRID * room))
    digits = TYPICAL_DIGITS - int(np.floor(np.log10(span)))
    return min(max(round(value, min(digits, 0) if is_whole else digits), part.low), part.high)


def _commonest(places: Indices) -> int:
    return int(np.bincount(places).argmax())


def _most_scatter(model: Predictor, evidence: Sequence[Evidence]) -> Vector:
    """Disagreement is worth a note if it is rare among the rows, and exceeds the usual error."""
    rows = some_rows(evidence[0].weights, SCATTER_ROWS)
    seen = Answers(model, evidence[0].features[rows]).scatter
    limits = [UNUSUAL * np.quantile(seen, USUAL, axis=0), np.full(seen.shape[1], LEAST_SCATTER)]
    if all(len(own.checked) for own in evidence):
        scatters = [np.quantile(own.scatter, USUAL, axis=0) for own in evidence]
        errors = [usual_error(own.targets[own.checked] - own.outputs) for own in evidence]
        limits += [UNUSUAL * np.concatenate(scatters), np.concatenate(errors)]
    return np.asarray(np.max(limits, axis=0))
