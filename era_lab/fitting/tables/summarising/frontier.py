"""How far a search for the best settings may go: no further than rows went, nor into a void.

A search presses against whatever limit it has. The ellipsoids that tell a familiar row are too
generous for that, since they reach a design's empty corners and span the gaps between real rows.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from era_lab.core.arrays import Matrix, Vector
from era_lab.fitting.tables.coarsening import SAME, coarse
from era_lab.fitting.tables.summarising.region import (
    FEW_ROWS,
    GAP_SHARE,
    LEAST_REACH,
    halves,
    level_gaps,
)
from era_lab.models.summaries.numbers import rounded, some_rows
from era_lab.models.summaries.region import DataRegion, Patch

MOST_ROWS = 1500  # which bounds the time
SHUFFLES = 30  # of the columns, which show how far independent inputs would have gone
CLEARLY = 0.97  # times the least of those squared distances
HOLLOW = 1.4  # times the rows' usual gap: shuffled rows so far from them all have found a hole
SLACK = 1.01  # times the furthest row's squared distance, so that rounding leaves it inside
ORDINARY = 0.9  # the quantile of the rows that sets the limit on the minor features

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
PROBES = 200  # of each patch
IN_VOIDS = 0.1  # the share of them that may fall into one
WIDEST = 0.9  # of the widest gap, which none may pass: a search goes further than they happen to
DEPTHS = (1.0, 1.0, 1.0, 0.5)  # of the probes in turn, where 1 is on the edge
MOST_GIVEN_UP = 6  # of its outermost rows, by a patch that fails either test
SHRINKINGS = 0.85 ** np.arange(1, 10)  # after that


def add_frontier(region: DataRegion, features: Matrix, weights: Vector) -> None:
    rows = features[some_rows(weights, MOST_ROWS)]
    x, random = np.unique(rows[:, region.features], axis=0), np.random.default_rng(0)
    if _fills_a_box(region, x, random):
        return
    if len(region.features) < rows.shape[1]:
        region.minor_limit = rounded(max(np.quantile(region.minor_squares(rows), ORDINARY), 1.0), 2)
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

    [ellipsoid], shuffles = region.ellipsoids, np.tile(x, (SHUFFLES, 1, 1))
    for shuffled in shuffles:
        shuffled[:, ~is_indicator] = random.permuted(x[:, ~is_indicator], axis=0)
    by_chance = min(ellipsoid.distances(shuffled).max() for shuffled in shuffles)
    to_rows = KDTree(x).query(np.concatenate(shuffles)[:MOST_ROWS])[0]
    is_hollow = np.quantile(to_rows, USUAL_GAP) > HOLLOW * np.quantile(_gaps(x), USUAL_GAP) + SAME
    return bool(ellipsoid.distances(x).max() >= CLEARLY * by_chance and not is_hollow)


def _gaps(x: Matrix) -> Vector:
    """Return each row's distance to its nearest."""
    return np.asarray(KDTree(x).query(x, min(len(x), 2))[0]).reshape(len(x), -1)[:, -1]


def _patches(x: Matrix, random: np.random.Generator) -> list[Patch]:
    """Enclose each few neighbouring rows in a small ellipsoid, or in less if that spans a void."""
    gap, widest = np.quantile(_gaps(x), [USUAL_GAP, 1.0]) + SAME
    is_indicator, size, tree = _are_indicators(x), x.shape[1], KDTree(x)
    # What lies between two levels of an input is interpolation, and no void.
    steps = np.where(is_indicator, 0.0, level_gaps(x))
    thickness = np.maximum(THICKNESS * gap, GAP_SHARE * steps)
    usual = gap * VOID ** (1 / max(np.sum(~is_indicator), 1))
    void, too_far = np.hypot([usual, WIDEST * widest], np.linalg.norm(steps) / 2)

    directions = random.normal(size=(PROBES, size))
    directions *= (np.resize(DEPTHS, PROBES) / np.linalg.norm(directions, axis=1))[:, None]

    def spans_a_void(own: Matrix, centre: Vector, root: Matrix) -> bool:
        probes = (centre + directions @ root.T).clip(x.min(axis=0), x.max(axis=0))
        probes[:, is_indicator] = np.resize(own, probes.shape)[:, is_indicator]
        distances = tree.query(probes)[0]
        return bool(np.mean(distances > void) > IN_VOIDS or distances.max() > too_far)

    most = min(MOST_PATCHES, MOST_NUMBERS // (size * (size + 3) // 2))
    clusters = _clusters(x, min(len(x) // ROWS_IN_A_PATCH, most), random)
    patches: list[Patch] = []
    while clusters:
        own = clusters.pop()
        may_halve = len(own) >= ROWS_IN_A_PATCH and len(patches) + len(clusters) + 2 <= most
        if may_halve and spans_a_void(own, *next(_ever_smaller(own, thickness))):
            clusters += halves(own)
            continue
        for centre, root in _ever_smaller(own, thickness):
            if not spans_a_void(own, centre, root):
                triangle = np.linalg.inv(root)[np.tri(size, dtype=bool)]
                patches.append(Patch(centre=rounded(centre), whitener=rounded(triangle, 3)))
                break
    return patches


def _ever_smaller(rows: Matrix, thickness: Vector) -> Iterator[tuple[Vector, Matrix]]:
    """Yield the centres and Cholesky factors of ellipsoids that give up a few rows, then shrink."""
    for _ in range(MOST_GIVEN_UP + 1):
        centre = coarse(rows.mean(axis=0), 2 * thickness)
        centred = rows - centre
        root = np.linalg.cholesky(centred.T @ centred / len(rows) + np.diag(thickness**2))
        furthest = np.square(np.linalg.solve(root, centred.T)).sum(axis=0).max(initial=1.0)
        root *= np.sqrt(OVERLAP * furthest)
        yield centre, root
        if len(rows) <= ROWS_IN_A_PATCH // 2:
            break
        rows = np.delete(rows, np.square(centred).sum(axis=1).argmax(), axis=0)
    for share in SHRINKINGS:
        yield centre, share * root


def _are_indicators(x: Matrix) -> np.ndarray:
    return np.array([len(np.unique(column)) <= 2 for column in x.T])


def _clusters(x: Matrix, count: int, random: np.random.Generator) -> list[Matrix]:
    """k-means. A cluster of a few rows is handed to its neighbours."""
    centres = x[random.choice(len(x), count, replace=False)]
    for _ in range(ROUNDS):
        owners = KDTree(centres).query(x)[1]
        large = np.flatnonzero(np.bincount(owners) >= ROWS_IN_A_PATCH // 2)
        clusters = [x[owners == place] for place in large]
        centres = np.array([own.mean(axis=0) for own in clusters])
    return clusters
