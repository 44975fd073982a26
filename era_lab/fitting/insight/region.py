"""Where the training rows lie, as a few ellipsoids. Each stands for many rows."""

from typing import Self

import numpy as np
import pydantic

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.fitting.coarsening import coarse
from era_lab.fitting.encoding import Stored
from era_lab.fitting.insight.numbers import chi_squared, rounded, some_rows

MOST_FEATURES, MOST_ROWS, MOST_NUMBERS = 32, 3000, 5000
COUNTS = (1, 2, 4, 8, 16)  # of ellipsoids to try
LEAST_ROWS = 12  # in one ellipsoid, beside one for each feature
FOLDS, ROUNDS = 3, 12
THINNEST = 0.04  # an ellipsoid's least deviation, in those of a feature
GAP_SHARE = 0.3  # of the gap between a feature's levels, so that values between them are familiar
BLUR = 2.0  # rows' worth of doubt about each covariance
BOX_GAIN, MOST_GAIN = 0.15, 0.6  # in log density: for each feature, and in all
ROOM, LEAST_REACH = 0.3, 2.2  # in deviations; evenly spread rows reach 1.73
REACH_GRID = 0.75  # in deviations: a reach is rounded by at most a sixth of this, well within ROOM
# The exact covariance of a few rows would give them away. Their ellipsoid is too thick to need it.
FEW_ROWS, FEW_DIGITS = 30, 2
INSIDE, MARGIN, NORMAL_TAIL = 0.99, 1.25, 1e-3


class Ellipsoid(Stored):
    """A Gaussian. A point's squared distance from it is |whitener (x - centre)|²."""

    share: pydantic.PositiveFloat
    centre: list[float]
    whitener: list[float]  # a lower triangle, row by row
    reach: list[pydantic.PositiveFloat]  # a little beyond its rows, in each whitened coordinate

    @property
    def matrix(self) -> Matrix:
        matrix = np.zeros((len(self.centre),) * 2)
        matrix[np.tri(len(self.centre), dtype=bool)] = self.whitener
        return matrix

    def whitened(self, x: Matrix) -> Matrix:
        return np.asarray((x - self.centre) @ self.matrix.T)

    def distances(self, x: Matrix) -> Vector:
        whitened = self.whitened(x)
        return np.asarray(np.einsum("ij,ij->i", whitened, whitened))

    def log_densities(self, x: Matrix) -> Vector:
        size = np.log(self.matrix.diagonal()).sum()
        return np.asarray(np.log(self.share) + size - 0.5 * self.distances(x))


class Region(Stored):
    """A row is inside if its squared distance from some ellipsoid is within the `limit`."""

    features: list[pydantic.NonNegativeInt] = pydantic.Field(min_length=1)
    ellipsoids: list[Ellipsoid] = pydantic.Field(min_length=1)
    limit: pydantic.PositiveFloat

    @pydantic.model_validator(mode="after")
    def _is_sound(self) -> Self:
        size = len(self.features)
        for one in self.ellipsoids:
            if {len(one.centre), len(one.reach)} != {size} or len(one.whitener) != size * (
                size + 1
            ) // 2:
                raise ValueError(f"each ellipsoid must have {size} dimensions")
            if one.matrix.diagonal().min() <= 0:
                raise ValueError("a whitener's diagonal must be positive")
        return self

    def remoteness(self, features: Matrix) -> Vector:
        """Return 0 at a centre, and 1 at the edge."""
        return _nearest(self.ellipsoids, features[:, self.features]) / self.limit

    def overreach(self, features: Matrix) -> Vector:
        """A stricter remoteness: it is also above 1 where no row of a cluster went as far."""
        measures = []
        for one in self.ellipsoids:
            whitened = one.whitened(features[:, self.features])
            furthest = ((whitened / one.reach) ** 2).max(axis=1)
            measures.append(np.maximum(furthest, (whitened**2).sum(axis=1) / self.limit))
        return np.asarray(np.min(measures, axis=0))

    def log_densities(self, features: Matrix) -> Matrix:
        """Return a row for each ellipsoid."""
        return _log_densities(self.ellipsoids, features[:, self.features])

    def scatter_into(self, features: Matrix, generator: np.random.Generator) -> None:
        """Overwrite the region's own columns with random points that lie as the rows did."""
        shares = np.array([one.share for one in self.ellipsoids])
        owners = generator.choice(len(shares), len(features), p=shares / shares.sum())
        for place, one in enumerate(self.ellipsoids):
            rows = np.flatnonzero(owners == place)
            normal = generator.normal(size=(len(self.features), len(rows)))
            features[rows[:, None], self.features] = (
                np.linalg.solve(one.matrix, normal).T + one.centre
            )


def find_region(features: Matrix, weights: Vector, chosen: Indices) -> Region:
    """Rows that are left out in turn choose the number of ellipsoids, and then the limit."""
    x = features[np.ix_(some_rows(weights, MOST_ROWS), chosen)]
    gaps = [np.median(np.diff(v)) if len(v := np.unique(column)) > 1 else 1.0 for column in x.T]
    floor = np.square(rounded(np.maximum(GAP_SHARE * np.minimum(gaps, 2.0), THINNEST), 1))
    size, folds = len(chosen), np.arange(len(x)) % FOLDS
    best, best_density, distances = 1, -np.inf, np.full(1, size)
    for count in COUNTS if len(x) >= FOLDS else ():
        is_too_many = count * size**2 > 2 * MOST_NUMBERS or len(x) < 2 * count * (LEAST_ROWS + size)
        if count > 1 and is_too_many:
            break
        tests = [(_mixture(x[folds != k], count, floor), x[folds == k]) for k in range(FOLDS)]
        densities = [np.logaddexp.reduce(_log_densities(*test)) for test in tests]
        if (density := np.concatenate(densities).mean()) > best_density:
            # Many ellipsoids fit even a plain box a little better, but would clip its corners.
            best, best_density = count, density + (count == 1) * min(BOX_GAIN * size, MOST_GAIN)
            distances = np.concatenate([_nearest(*test) for test in tests])
    ellipsoids = [
        Ellipsoid(**{name: rounded(values) for name, values in one})
        for one in _mixture(x, best, floor)
    ]
    # A feature that hardly varies within an ellipsoid adds no degree of freedom.
    degrees = min(max(distances.mean(), 1), size)
    limit = max(chi_squared(degrees, NORMAL_TAIL), MARGIN * np.quantile(distances, INSIDE))
    return Region(features=chosen.tolist(), ellipsoids=ellipsoids, limit=rounded(limit))


def _nearest(ellipsoids: list[Ellipsoid], x: Matrix) -> Vector:
    return np.asarray(np.min([one.distances(x) for one in ellipsoids], axis=0))


def _log_densities(ellipsoids: list[Ellipsoid], x: Matrix) -> Matrix:
    return np.array([one.log_densities(x) for one in ellipsoids])


def _mixture(x: Matrix, count: int, floor: Vector) -> list[Ellipsoid]:
    """Halve the rows along their longest axes, then refine by classification EM."""
    clusters = [x]
    while len(clusters) < count:
        rows = clusters.pop(0)
        axis = np.linalg.eigh(np.atleast_2d(np.cov(rows.T)))[1][:, -1]
        clusters += np.array_split(rows[np.argsort(rows @ axis, kind="stable")], 2)
    ellipsoids = [_enclosing(rows, len(x), floor) for rows in clusters]
    for _ in range(ROUNDS if count > 1 else 0):
        owners = _log_densities(ellipsoids, x).argmax(axis=0)
        large = np.flatnonzero(np.bincount(owners) >= LEAST_ROWS)
        ellipsoids = [_enclosing(x[owners == place], len(x), floor) for place in large]
    return ellipsoids


def _enclosing(rows: Matrix, total: int, floor: Vector) -> Ellipsoid:
    centre = coarse(rows.mean(axis=0), np.sqrt(floor))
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
