"""Finds clumps of nearly equal rows, such as repeated measurements of one subject leave.

Rows within some reach of each other are joined (single linkage). Scattered rows go on merging as
the reach grows, whereas clumps, once whole, stay apart for a while. Clumps that touch never do,
but they still show: each row has near neighbours, in a table that is evenly filled at large.
"""

import numpy as np

from era_lab.core.arrays import Indices, Matrix

# `tests/fitting/test_relations.py` holds the tables that these must tell apart.
LEAST_CLUSTERS = 12  # fewer are kinds of thing, which new rows will be of too
LARGEST_SHARE = 0.2  # of the rows, in one cluster

# Clumps that lie apart.
WIDER = 1.5  # times the reach, at which they must still be apart
BEYOND_CHANCE = 4.5  # standard errors by which more of them last than would by chance,
LEAST_EXCESS = 0.3  # and at least this share of those that would not
NEARLY_BEST = 0.05  # of the clusters: the shortest reach at which so few fewer last is taken

# Clumps that touch. Distances are over those in the shuffled table.
NEAR = 0.7  # to the nearest row, at most
FAR = 0.88  # to a row beyond the clump, at least
FAR_NEIGHBOUR = 30  # the rank of that row
REACHES = (2.6, 2.3, 2.0, 1.75, 1.5)  # tried in turn, times the median distance to the nearest row
LEAST_MEAN_SIZE = 2.5  # rows

# These bound the time.
MOST_ROWS = 100_000
SLAB_ROWS = 10_000  # that are searched first
MOST_TOUCHING_ROWS = 5000
MOST_DIMENSIONS = 8  # more are projected at random, which keeps near rows near
NEIGHBOURS = 10  # that each row may be linked to


def clusters_in(x: Matrix) -> Indices | None:
    """Number each row's cluster. Columns are to be standardised."""
    if len(x) > MOST_ROWS:
        return None
    if len(x) > 2 * SLAB_ROWS:  # a slab keeps clumps whole, as a random sample would not
        first = (len(x) - SLAB_ROWS) // 2
        if clusters_in(x[np.argsort(x[:, 0])[first : first + SLAB_ROWS]]) is None:
            return None
    points, point_of_row = np.unique(x, axis=0, return_inverse=True)
    if len(points) < 2 * LEAST_CLUSTERS:
        return None
    linkage = _Linkage(points)
    numbers = linkage.lasting()
    if numbers is None:
        numbers = linkage.touching() if _is_clumpy(points) else None
    # Columns with a few levels each make clumps however they are paired.
    elif _Linkage(np.unique(shuffled(x), axis=0)).lasting() is not None:
        return None
    return None if numbers is None else numbers[point_of_row.ravel()]


def shuffled(columns: np.ndarray) -> np.ndarray:
    """Return what the table would be if its columns had nothing to do with each other."""
    return np.random.default_rng(0).permuted(columns, axis=0)


def _neighbours(points: Matrix, count: int) -> tuple[Matrix, Indices]:
    """Return the distances to each point's nearest others, and their places."""
    from scipy.spatial import KDTree

    if points.shape[1] > MOST_DIMENSIONS:
        points = points @ np.random.default_rng(0).normal(size=(points.shape[1], MOST_DIMENSIONS))
    slack = 4.0 * len(points) / MOST_ROWS  # exact neighbours would take seconds in a long table
    lengths, others = KDTree(points).query(points, min(count + 1, len(points)), eps=slack)
    return lengths[:, 1:], others[:, 1:]


def _is_clumpy(points: Matrix) -> bool:
    """Rows along a curve, or with correlated inputs, are close at every rank of neighbour."""
    if len(points) > MOST_TOUCHING_ROWS:
        return False
    own, by_chance = (
        np.median(_neighbours(table, FAR_NEIGHBOUR)[0], axis=0)
        for table in (points, shuffled(points))
    )
    return bool(own[0] < NEAR * by_chance[0] and own[-1] > FAR * by_chance[-1])


class _Linkage:
    """A minimum spanning tree of distinct points. Each of its links joins two clusters."""

    def __init__(self, points: Matrix) -> None:
        from scipy.sparse import coo_array, csgraph

        self._count = count = len(points)
        lengths, others = _neighbours(points, NEIGHBOURS)
        own = np.repeat(np.arange(count), others.shape[1])
        ends = own.astype(np.int32), others.ravel().astype(np.int32)  # SciPy 1.14 takes no other
        graph = coo_array((lengths.ravel(), ends), (count, count))
        self._tree = csgraph.minimum_spanning_tree(graph).tocoo()
        self._nearest = float(np.median(lengths[:, 0]))

    def lasting(self) -> Indices | None:
        links = np.sort(self._tree.data)
        clusters = self._count - 1 - np.arange(len(links))
        lasting = (self._count - np.searchsorted(links, WIDER * links)) / clusters
        # Scattered points last longest along a line, where their gaps are exponential.
        by_chance = (clusters / self._count) ** (WIDER - 1.0)
        error = np.sqrt(by_chance * (1.0 - by_chance) / clusters)
        needed = np.maximum(BEYOND_CHANCE * error, LEAST_EXCESS * (1.0 - by_chance))
        is_clear = lasting >= by_chance + needed
        is_clear &= (clusters >= LEAST_CLUSTERS) & (clusters <= self._count / 2)
        if not is_clear.any():
            return None
        first = np.argmax(is_clear & (lasting >= lasting[is_clear].max() - NEARLY_BEST))
        return self._cut(np.sqrt(WIDER) * links[first])

    def touching(self) -> Indices | None:
        for reach in REACHES:
            if (numbers := self._cut(reach * self._nearest)) is not None:
                return numbers if numbers.max() < self._count / LEAST_MEAN_SIZE else None
        return None

    def _cut(self, reach: float) -> Indices | None:
        """Number the clusters at a reach, unless they are too few or one is too large."""
        from scipy.sparse import coo_array, csgraph

        tree, is_near = self._tree, self._tree.data <= reach
        near = coo_array((tree.data[is_near], (tree.row[is_near], tree.col[is_near])), tree.shape)
        count, numbers = csgraph.connected_components(near, directed=False)
        if count < LEAST_CLUSTERS or np.bincount(numbers).max() > LARGEST_SHARE * self._count:
            return None
        return np.asarray(numbers, np.int64)
