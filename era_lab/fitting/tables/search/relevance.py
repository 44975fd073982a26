"""Which features are worth a network's weights. Zero leaves a feature out."""

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector, thinned
from era_lab.fitting.tables.search.training import EncodedRows, PlannedNetwork

# These bound the time.
MOST_FEATURES = 400  # whose products are examined
MOST_TARGETS = 10
CORRELATED_ROWS = 5000
SLOPED_ROWS = 400
SELECTING_ROWS = 1000
MOST_TERMS = 30  # that forward selection takes
MOST_PAIRED = 6  # of its first features, whose products it considers

ROWS_FOR_A_TERM = 4
CHANCE_GAIN = 2.0  # times the logarithm of the features' number: the best gain of so many, in noise

BENEFIT_OF_DOUBT = 0.1  # a feature may matter in some other way
# An effect below both of these drops its feature. `benchmarks/fit_quality.py` chose them.
NEGLIGIBLE_IN_ERROR = 0.15  # of the scout's error
NEGLIGIBLE_IN_EFFECT = 0.05  # of the largest effect


def correlations(data: EncodedRows, rows: Indices) -> Vector:
    """A first guess: how well each feature, or its product with any other, follows a target."""
    sample = thinned(rows, CORRELATED_ROWS)
    x, y = _standardised(data.features[sample]), _standardised(data.targets[sample])
    alone = abs(y.T @ x).max(axis=0) / len(x)
    kept = np.argsort(-alone, kind="stable")[:MOST_FEATURES]
    x, together = x[:, kept], np.zeros(len(kept))
    spreads = np.sqrt(np.square(x).T @ np.square(x) * len(x)) + 1e-300
    for target in y.T[:MOST_TARGETS]:
        together = np.maximum(together, (abs((x.T * target) @ x) / spreads).max(axis=0))
    chance = np.sqrt(2.0 * np.log(len(kept)) / len(x))  # the largest of so many, in pure noise
    strengths = np.zeros(len(alone))
    strengths[kept] = np.maximum(alone[kept], together - chance) + BENEFIT_OF_DOUBT
    return strengths


def selected(data: EncodedRows, rows: Indices) -> Vector:
    """Keep only the features that forward selection finds, and give each its share of the gain.

    Each step adds the term that most lowers the squared error: a feature, its square, or its
    product with a feature that is in already. It stops when chance would gain as much (the risk
    inflation criterion of Foster and George, 1994).
    """
    sample = thinned(rows, SELECTING_ROWS)
    candidates = np.flatnonzero(correlations(data, rows))
    x = _standardised(data.features[np.ix_(sample, candidates)])
    misses = data.targets[sample] - data.targets[sample].mean(axis=0)
    terms, gains = np.hstack([x, x**2]), np.zeros(len(candidates))
    factors = [[place] for place in range(len(candidates))] * 2
    found = np.full((len(x), 1), len(x) ** -0.5)  # an orthonormal basis of the terms that are in
    terms -= found @ (found.T @ terms)
    for _ in range(min(MOST_TERMS, len(x) // ROWS_FOR_A_TERM)):
        falls = np.square(terms.T @ misses).sum(axis=1) / (np.square(terms).sum(axis=0) + 1e-6)
        best, variance = int(falls.argmax()), np.square(misses).sum() / len(x)
        if falls[best] <= CHANCE_GAIN * np.log(data.features.shape[1]) * variance:
            break
        unit = terms[:, [best]] / np.linalg.norm(terms[:, best])
        found, misses = np.hstack([found, unit]), misses - unit @ (unit.T @ misses)
        terms -= unit @ (unit.T @ terms)
        for place in factors[best]:
            if not gains[place] and np.count_nonzero(gains) < MOST_PAIRED:
                products = x * x[:, [place]]
                terms = np.hstack([terms, products - found @ (found.T @ products)])
                factors += [[place, other] for other in range(len(candidates))]
            gains[place] += falls[best]
    strengths = np.zeros(data.features.shape[1])
    strengths[candidates] = np.sqrt(gains)
    return strengths


def _standardised(columns: Matrix) -> Matrix:
    tamed = np.arcsinh(columns)
    return np.asarray((tamed - tamed.mean(axis=0)) / (tamed.std(axis=0) + 1e-12))


def effects(scout: PlannedNetwork, data: EncodedRows) -> Vector:
    """Return how far each feature moves a trained network's outputs."""
    sample = thinned(scout.rows, SLOPED_ROWS)
    features, member = data.features[sample], scout.member
    sizes = np.sqrt(np.square(member.slopes(features)).sum(axis=1).mean(axis=0))
    sizes *= data.features[scout.rows].std(axis=0)
    error = np.sqrt(np.square(member.outputs(features) - data.targets[sample]).mean())
    least = min(NEGLIGIBLE_IN_ERROR * error, NEGLIGIBLE_IN_EFFECT * sizes.max())
    # A feature that the scout had no room for is still in the running.
    is_seen = np.isin(np.arange(sizes.size), member.basis.features if member.basis else ())
    guessed = least * correlations(data, scout.rows)
    return np.asarray(np.where(is_seen, np.where(sizes >= least, sizes, 0.0), guessed))
