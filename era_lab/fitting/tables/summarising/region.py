"""Finds the few ellipsoids that hold the training rows."""

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.fitting.tables.coarsening import coarse
from era_lab.models.summaries.numbers import chi_squared, rounded, some_rows
from era_lab.models.summaries.region import (
    DataRegion,
    Ellipsoid,
    log_densities_of,
    nearest_distances,
)

# The size of the summary, which bounds the file and the time.
MOST_FEATURES = 32
MOST_ROWS = 3000
MOST_NUMBERS = 5000

# The mixture of Gaussians.
COUNTS = (1, 2, 4, 8, 16)  # of ellipsoids to try
FOLDS = 3  # that choose among the counts
LEAST_GROUPS = 24  # fewer related groups are islands, and do not show where new ones lie
ROUNDS = 12  # of classification EM
LEAST_ROWS = 12  # in one ellipsoid, beside one for each feature
THINNEST = 0.04  # an ellipsoid's least deviation, in those of a feature
GAP_SHARE = 0.3  # of the gap between a feature's levels, so that values between them are familiar
WIDEST_GAP = 2.0  # deviations, as between the two levels of a factorial design
BLUR = 2.0  # rows' worth of doubt about each covariance
# Many ellipsoids fit even a plain box a little better, but would clip its corners. So they must
# gain this much in log density: for each feature, and at most in all.
BOX_GAIN = 0.15
MOST_GAIN = 0.6

# The edge, set so that about one familiar row in a thousand falls outside.
NORMAL_TAIL = 1e-3
INSIDE = 0.99  # the quantile of held-out distances that, times MARGIN, is inside at least
MARGIN = 1.25
ROOM = 0.3  # deviations beyond the furthest row
LEAST_REACH = 2.2  # deviations; evenly spread rows reach 1.73
REACH_GRID = 0.75  # in deviations: a reach is rounded by at most a sixth of this, well within ROOM

# The exact covariance of a few rows would give them away. Their ellipsoid is too thick to need it.
FEW_ROWS = 30
FEW_DIGITS = 2


def find_region(features: Matrix, weights: Vector, groups: Indices, chosen: Indices) -> DataRegion:
    """Rows that are left out in turn choose the number of ellipsoids, and then the limit."""
    sample = some_rows(weights, MOST_ROWS)
    x = features[np.ix_(sample, chosen)]
    floor = np.square(rounded(np.maximum(GAP_SHARE * level_gaps(x), THINNEST), 1))
    size, folds = len(chosen), _folds(groups[sample])
    best, best_density, distances = 1, -np.inf, np.full(1, size)
    for count in COUNTS:
        is_too_many = count * size**2 > 2 * MOST_NUMBERS or len(x) < 2 * count * (LEAST_ROWS + size)
        if len(x) < FOLDS or (count > 1 and is_too_many):
            break
        tests = [(_mixture(x[folds != k], count, floor), x[folds == k]) for k in range(FOLDS)]
        densities = [np.logaddexp.reduce(log_densities_of(*test)) for test in tests]
        if (density := np.concatenate(densities).mean()) > best_density:
            best, best_density = count, density
            if count == 1:
                best_density += min(BOX_GAIN * size, MOST_GAIN)
            distances = np.concatenate([nearest_distances(*test) for test in tests])
    ellipsoids = [
        Ellipsoid(
            **{name: rounded(values) for name, values in one.model_dump(exclude_none=True).items()}
        )
        for one in _mixture(x, best, floor)
    ]
    # A feature that hardly varies within an ellipsoid adds no degree of freedom.
    degrees = min(max(distances.mean(), 1), size)
    limit = max(chi_squared(degrees, NORMAL_TAIL), MARGIN * np.quantile(distances, INSIDE))
    return DataRegion(features=chosen.tolist(), ellipsoids=ellipsoids, limit=rounded(limit))


def _folds(groups: Indices) -> Indices:
    """Deal whole groups in turn. Else ellipsoids would hug each, and every new one seem remote."""
    _, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
    folds = np.asarray(firsts.argsort().argsort()[places] % FOLDS)
    is_lopsided = 2 * np.bincount(folds).max() > len(folds)  # the rest would fill no ellipsoids
    return np.arange(len(folds)) % FOLDS if len(firsts) < LEAST_GROUPS or is_lopsided else folds


def level_gaps(x: Matrix) -> Vector:
    """Return the usual step between each feature's neighbouring values."""
    gaps = [np.median(np.diff(v)) if len(v := np.unique(column)) > 1 else 1.0 for column in x.T]
    return np.minimum(gaps, WIDEST_GAP)


def halves(rows: Matrix) -> list[Matrix]:
    """Cut the rows across their longest axis."""
    axis = np.linalg.eigh(np.atleast_2d(np.cov(rows.T)))[1][:, -1]
    return np.array_split(rows[np.argsort(rows @ axis, kind="stable")], 2)


def _mixture(x: Matrix, count: int, floor: Vector) -> list[Ellipsoid]:
    """Halve the rows repeatedly, then refine by classification EM."""
    clusters = [x]
    while len(clusters) < count:
        clusters += halves(clusters.pop(0))
    ellipsoids = [_enclosing(rows, len(x), floor) for rows in clusters]
    if count == 1:
        return ellipsoids
    for _ in range(ROUNDS):
        owners = log_densities_of(ellipsoids, x).argmax(axis=0)
        large = np.flatnonzero(np.bincount(owners) >= LEAST_ROWS)
        ellipsoids = [_enclosing(x[owners == place], len(x), floor) for place in large]
    return ellipsoids


def _enclosing(rows: Matrix, total: int, floor: Vector) -> Ellipsoid:
    centre = coarse(rows.mean(axis=0), np.sqrt(floor) / 2)
    centred = rows - centre
    covariance = centred.T @ centred / len(rows)
    covariance += np.diag(floor + covariance.diagonal() * BLUR / len(rows))
    whitener = np.linalg.inv(np.linalg.cholesky(covariance))
    if total < FEW_ROWS:
        whitener = np.array(rounded(whitener, FEW_DIGITS))
    furthest = coarse(abs(centred @ whitener.T).max(axis=0), REACH_GRID)
    return Ellipsoid(
        share=len(rows) / total,
        centre=centre.tolist(),
        reach=np.maximum(furthest + ROOM, LEAST_REACH).tolist(),
        whitener=whitener[np.tri(len(whitener), dtype=bool)].tolist(),
    )
