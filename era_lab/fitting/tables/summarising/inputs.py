"""What the inputs never did: take a fraction, or break a linear relation."""

from collections.abc import Iterator

import numpy as np

from era_lab.core.arrays import Matrix, Vector, thinned
from era_lab.models.encoding import Number
from era_lab.models.points import Inputs, numbers_at, spans
from era_lab.models.summaries.numbers import rounded
from era_lab.models.summaries.relations import LinearRelation

ROUNDING = 1e-7  # in deviations: what scaling a column and back may leave
MOST_ROUNDING = 1e-3  # of a whole number, however wide the column
CODED = 2  # a design's coded levels run from -1 to 1, or from -2 to 2, and stand for amounts

MOST_ROWS = 5000
MOST_INPUTS = 200
SPARE_ROWS = 3  # distinct ones, beyond the inputs: with fewer, relations hold by chance
NEARLY = 0.02  # in deviations: fractions that were typed to two decimals miss by about this
MOST_NEAR = 5  # more such relations are the smoothness of spectra, and no rule of the process
LEEWAY = 3.0  # times the rows' largest miss
LEAST_TOLERANCE = 0.02  # in deviations, so that a user's own rounding breaks nothing


def whole_inputs(inputs: Inputs, features: Matrix) -> Iterator[int]:
    for place, (part, span) in enumerate(zip(inputs, spans(inputs), strict=True)):
        if isinstance(part, Number) and not (-part.low == part.high <= CODED):
            values = part.centre + part.scale * features[_is_measured(features, span), span.start]
            rounding = min(ROUNDING * part.scale, MOST_ROUNDING)
            if part.low < part.high and (abs(values - values.round()) < rounding).all():
                yield place


def linear_relations(inputs: Inputs, features: Matrix) -> list[LinearRelation]:
    """Regress each numeric input on the independent ones before it."""
    numeric = [place for place, part in enumerate(inputs) if isinstance(part, Number)]
    if not 2 <= len(numeric) <= MOST_INPUTS:
        return []
    own = spans(inputs)
    is_complete = np.all([_is_measured(features, own[place]) for place in numeric], axis=0)
    rows = thinned(features[is_complete], MOST_ROWS)
    values = np.unique(numbers_at(inputs, rows, numeric), axis=0)
    if len(values) < len(numeric) + SPARE_ROWS:
        return []
    deviations = values.std(axis=0)
    standard = (values - values.mean(axis=0)) / np.maximum(deviations, 1e-300)
    # The diagonal of R tells how much of each column the earlier ones leave unexplained.
    unexplained = abs(np.diagonal(np.linalg.qr(standard, mode="r"))) / np.sqrt(len(values))
    is_dependent = unexplained < NEARLY
    if is_dependent.sum() > MOST_NEAR:
        is_dependent = unexplained < ROUNDING
    relations = []
    for column in np.flatnonzero(is_dependent & (deviations > 0)):
        others = np.flatnonzero(~is_dependent[:column])
        slopes = np.linalg.lstsq(standard[:, others], standard[:, column])[0]
        others = others[abs(slopes) > NEARLY]
        if len(others):
            places = [numeric[k] for k in (*others, column)]
            relations.append(_relation(places, values[:, [*others, column]]))
    return relations


def _is_measured(features: Matrix, span: slice) -> np.ndarray:
    """The features after a number's first are flags for what was not."""
    return np.asarray(~features[:, span.start + 1 : span.stop].any(axis=1))


def _relation(places: list[int], values: Matrix) -> LinearRelation:
    """Take the fewest digits that the rows keep about as well, so that fractions sum to just 1."""
    centred = values - values.mean(axis=0)
    weights = np.append(-np.linalg.lstsq(centred[:, :-1], centred[:, -1])[0], 1.0)
    weights /= weights[0]
    deviation = abs(weights * values.std(axis=0)).max()

    def miss(trial: Vector, total: float) -> float:
        return float(abs(values @ trial - total).max())

    allowed = 2 * miss(weights, (values @ weights).mean()) + ROUNDING * deviation
    for digits in range(1, 17):
        short = np.array(rounded(weights, digits))
        total = rounded((values @ short).mean(), digits)
        total = 0.0 if abs(total) < allowed else total
        if miss(short, total) <= allowed:
            break
    tolerance = max(LEEWAY * miss(short, total), LEAST_TOLERANCE * deviation)
    return LinearRelation(
        places=places, weights=short.tolist(), total=total, tolerance=rounded(tolerance, 1)
    )
