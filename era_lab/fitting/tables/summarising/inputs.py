"""What the inputs never did: take a fraction, or break a linear relation."""

from collections.abc import Iterator

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector, thinned
from era_lab.models.encoding import Number
from era_lab.models.points import Inputs, numbers_at, spans
from era_lab.models.summaries.numbers import rounded
from era_lab.models.summaries.relations import LinearRelation

ROUNDING = 1e-7  # in deviations: what scaling a column and back may leave
MOST_ROUNDING = 1e-3  # of a whole number, however wide the column
CODED = 2  # a design's coded levels run from -1 to 1, or from -2 to 2, and stand for amounts

MOST_ROWS = 5000  # these two keep the search for relations under a second
MOST_INPUTS = 200
SPARE_ROWS = 3  # distinct ones, beyond the inputs: with fewer, relations hold by chance
NEARLY = 0.02  # in deviations: a relation that is kept this well may have any weights
LOOSELY = 0.2  # one that is kept only this well must be a plain sum, of numbers that were rounded
MOST_NEAR = 5  # more inexact relations are the smoothness of spectra, and no rule of the process
LEAST_TERM = 1e-3  # in deviations: a smaller one only follows the rounding of the others
MOST_DECIMALS = 6  # numbers with more were not rounded by hand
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
    """Take the exact relations first, so that a mere likeness of two inputs cannot blur them."""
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
    standard /= np.sqrt(len(values))
    relations, independent = [], np.flatnonzero(np.ptp(values, axis=0) > 0)
    for closeness in (ROUNDING, NEARLY, LOOSELY):
        dependent = independent[_dependent_columns(standard[:, independent], closeness)]
        if closeness > ROUNDING and len(dependent) > MOST_NEAR:
            break
        independent = np.setdiff1d(independent, dependent)
        for column in dependent:
            slopes = np.linalg.lstsq(standard[:, independent], standard[:, column])[0]
            unexplained = np.linalg.norm(standard[:, column] - standard[:, independent] @ slopes)
            others = independent[abs(slopes) > max(unexplained, LEAST_TERM)]
            columns = np.sort([*others, column])
            weights = _weights(values[:, columns], int(np.searchsorted(columns, column)))
            if _is_rounded_sum(values[:, columns], weights.round()):
                weights = weights.round()
            elif unexplained >= NEARLY:
                continue
            columns, weights = columns[weights != 0], weights[weights != 0]
            if len(columns) > 1:
                places = [numeric[k] for k in columns]
                relations.append(_relation(places, values[:, columns], weights / weights[0]))
    return relations


def _dependent_columns(standard: Matrix, closeness: float) -> Indices:
    """Return a column for each direction in which the rows hardly vary: the one most involved."""
    from scipy.linalg import qr  # only a fit needs it, and it is slow to import

    _, spreads, directions = np.linalg.svd(standard, full_matrices=False)
    if not len(flat := directions[spreads < closeness]):
        return np.empty(0, np.int64)
    return np.sort(qr(flat, mode="r", pivoting=True)[1][: len(flat)])


def _weights(values: Matrix, dependent: int) -> Vector:
    """Return those of the weighted sum that varies least, where one column has the weight 1."""
    centred = values - values.mean(axis=0)
    slopes = np.linalg.lstsq(np.delete(centred, dependent, axis=1), centred[:, dependent])[0]
    return np.insert(-slopes, dependent, 1.0)


def _is_rounded_sum(values: Matrix, signs: Vector) -> bool:
    """Each term may be off by half of its last decimal place."""
    steps = np.array([_last_place(column) for column in values.T])
    sums, deviation = values @ signs, abs(signs * values.std(axis=0)).max()
    is_rounding = np.ptp(sums) <= abs(signs) @ steps + ROUNDING * deviation
    return bool(abs(signs).max() == 1 and is_rounding and sums.std() < LOOSELY * deviation)


def _last_place(column: Vector) -> float:
    """Return 0.01 for numbers that are written to two decimals, and 0 for unrounded ones."""
    for decimals in range(MOST_DECIMALS + 1):
        if (abs(column - column.round(decimals)) <= ROUNDING * column.std()).all():
            return 10.0**-decimals
    return 0.0


def _is_measured(features: Matrix, span: slice) -> np.ndarray:
    """The features after a number's first are flags for what was not."""
    return np.asarray(~features[:, span.start + 1 : span.stop].any(axis=1))


def _relation(places: list[int], values: Matrix, weights: Vector) -> LinearRelation:
    """Take the fewest digits that the rows keep about as well, so that fractions sum to just 1."""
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
