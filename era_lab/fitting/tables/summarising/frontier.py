"""How far a search for the best settings may go: no further than rows went, nor into a void.

A search presses against whatever limit it has. The ellipsoids that tell a familiar row are too
generous for that, since they reach a design's empty corners and span the gaps between real rows.
"""

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.fitting.tables.coarsening import SAME, coarse
from era_lab.fitting.tables.summarising.region import FEW_ROWS, GAP_SHARE, LEAST_REACH, level_gaps
from era_lab.models.summaries.numbers import rounded, some_rows
from era_lab.models.summaries.region import DataRegion, Patch

MOST_ROWS = 1500  # the distances between all of them are held at once
SHUFFLES = 30  # of the columns, which show how far independent inputs would have gone
CLEARLY = 0.97  # times the least of those squared distances
SLACK = 1.01  # times the furthest row's squared distance, so that rounding leaves it inside

DESIGN_ROWS = 60  # distinct ones, at most
DESIGN_LEVELS = 7  # of an input, at most: a central composite has five, and Doehlert's seven
ROWS_IN_A_PATCH = 10  # on average: the centre of far fewer would all but give one away
MOST_PATCHES = 48  # a search measures each trial against all of them
MOST_NUMBERS = 8000  # in all of them, which bounds the file
ROUNDS = 8  # of k-means
USUAL_GAP = 0.95  # the quantile of the rows' distances to their nearest
THICKNESS = 0.25  # a patch's least deviation, as a share of that gap
OVERLAP = 1.2  # times a patch's furthest squared distance, so that neighbours leave no holes
VOID = 3.0  # times the volume of that gap: evenly spread rows leave no such hole by chance
PROBES = 60  # on the edge of each patch
IN_VOIDS = 0.1  # the share of them that may fall into one
SHRINKINGS = (1.0, 0.8, 0.65, 0.5, 0.35)  # of a patch, until so few do


def add_frontier(region: DataRegion, features: Matrix, weights: Vector) -> None:
    rows = features[some_rows(weights, MOST_ROWS)]
    x, random = np.unique(rows[:, region.features], axis=0), np.random.default_rng(0)
    if _fills_a_box(region, x, random):
        return
    distances = np.array([one.distances(x) for one in region.ellipsoids])
    owners = distances.argmin(axis=0)
    for place, one in enumerate(region.ellipsoids):
        one.furthest = rounded(SLACK * distances[place, owners == place].max(initial=1.0), 3)
    if len(x) >= FEW_ROWS and not _is_design(x):
        region.patches = _patches(x, random)


def _is_design(x: Matrix) -> bool:
    """A design's few trials are meant to be interpolated between."""
    levels = max(len(np.unique(column)) for column in x.T)
    return len(x) <= DESIGN_ROWS and levels <= DESIGN_LEVELS


def _fills_a_box(region: DataRegion, x: Matrix, random: np.random.Generator) -> bool:
    """Inputs that were spread evenly and independently may all go to their limits together."""
    spreads = abs(x - x.mean(axis=0)).max(axis=0)
    is_indicator = _are_indicators(x)
    if len(region.ellipsoids) > 1 or (spreads > LEAST_REACH * x.std(axis=0))[~is_indicator].any():
        return False

    [ellipsoid], shuffled, by_chance = region.ellipsoids, x.copy(), np.inf
    for _ in range(SHUFFLES):
        shuffled[:, ~is_indicator] = random.permuted(x[:, ~is_indicator], axis=0)
        by_chance = min(by_chance, ellipsoid.distances(shuffled).max())
    return bool(ellipsoid.distances(x).max() >= CLEARLY * by_chance)


def _patches(x: Matrix, random: np.random.Generator) -> list[Patch]:
    """Enclose each few neighbouring rows in a small ellipsoid, and shrink any that spans a void."""
    between, size = _squared_distances(x, x), x.shape[1]
    np.fill_diagonal(between, np.inf)
    gap = np.sqrt(np.quantile(between.min(axis=1), USUAL_GAP)) + SAME
    is_indicator = _are_indicators(x)
    # What lies between two levels of an input is interpolation, and no void.
    steps = np.where(is_indicator, 0.0, level_gaps(x))
    thickness = np.maximum(THICKNESS * gap, GAP_SHARE * steps)
    void = np.hypot(gap * VOID ** (1 / max(np.sum(~is_indicator), 1)), np.linalg.norm(steps) / 2)

    affordable = MOST_NUMBERS // (size * (size + 3) // 2)
    patches = []
    for own in _clusters(x, min(len(x) // ROWS_IN_A_PATCH, MOST_PATCHES, affordable), random):
        centre = coarse(own.mean(axis=0), 2 * thickness)
        centred = own - centre
        root = np.linalg.cholesky(centred.T @ centred / len(own) + np.diag(thickness**2))
        furthest = np.square(np.linalg.solve(root, centred.T)).sum(axis=0).max(initial=1.0)
        root *= np.sqrt(OVERLAP * furthest)
        directions = random.normal(size=(PROBES, size))
        edge = directions / np.linalg.norm(directions, axis=1, keepdims=True) @ root.T
        for share in SHRINKINGS:
            probes = (centre + share * edge).clip(x.min(axis=0), x.max(axis=0))
            probes[:, is_indicator] = np.resize(own, probes.shape)[:, is_indicator]
            if np.mean(_squared_distances(probes, x).min(axis=1) > void**2) <= IN_VOIDS:
                break
        triangle = np.linalg.inv(share * root)[np.tri(size, dtype=bool)]
        patches.append(Patch(centre=rounded(centre), whitener=rounded(triangle, 3)))
    return patches


def _are_indicators(x: Matrix) -> np.ndarray:
    return np.array([len(np.unique(column)) <= 2 for column in x.T])


def _squared_distances(x: Matrix, others: Matrix) -> Matrix:
    squares = np.square(x).sum(axis=1)[:, None] + np.square(others).sum(axis=1)
    return np.asarray(np.maximum(squares - 2.0 * x @ others.T, 0.0))


def _clusters(x: Matrix, count: int, random: np.random.Generator) -> list[Matrix]:
    """k-means. A cluster of a few rows is handed to its neighbours."""
    centres = x[random.choice(len(x), count, replace=False)]
    for _ in range(ROUNDS):
        owners = _squared_distances(x, centres).argmin(axis=1)
        large = np.flatnonzero(np.bincount(owners) >= ROWS_IN_A_PATCH // 2)
        clusters = [x[owners == place] for place in large]
        centres = np.array([own.mean(axis=0) for own in clusters])
    return clusters
