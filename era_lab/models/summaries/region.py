"""Where the training rows lie, as a few ellipsoids. Each stands for many rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pydantic

from era_lab.core.arrays import Matrix, Vector
from era_lab.models.files import Stored


class Patch(Stored):
    """A point's squared distance from it is |whitener (x - centre)|²."""

    centre: list[float]
    whitener: list[float]  # a lower triangle, row by row

    @cached_property
    def matrix(self) -> Matrix:
        matrix = np.zeros((len(self.centre),) * 2)
        matrix[np.tri(len(self.centre), dtype=bool)] = self.whitener
        return matrix

    def whitened(self, x: Matrix) -> Matrix:
        return np.asarray((x - self.centre) @ self.matrix.T)

    def distances(self, x: Matrix) -> Vector:
        whitened = self.whitened(x)
        return np.asarray(np.einsum("ij,ij->i", whitened, whitened))


class Ellipsoid(Patch):
    """A Gaussian that stands for a share of the rows."""

    share: pydantic.PositiveFloat
    reach: list[pydantic.PositiveFloat]  # a little beyond its rows, in each whitened coordinate
    furthest: pydantic.PositiveFloat | None = None  # the squared distance of its furthest row

    def log_densities(self, x: Matrix) -> Vector:
        size = np.log(self.matrix.diagonal()).sum()
        return np.asarray(np.log(self.share) + size - 0.5 * self.distances(x))


class DataRegion(Stored):
    """A row is inside if its squared distance from some ellipsoid is within the `limit`."""

    features: list[pydantic.NonNegativeInt] = pydantic.Field(min_length=1)
    ellipsoids: list[Ellipsoid] = pydantic.Field(min_length=1)
    limit: pydantic.PositiveFloat
    patches: list[Patch] = pydantic.Field(default_factory=list)  # each holds a few rows within 1
    # The sum of squares of the minor features, which no ellipsoid spans, that few rows exceed.
    minor_limit: pydantic.PositiveFloat | None = None

    @pydantic.model_validator(mode="after")
    def _is_sound(self) -> Self:
        size = len(self.features)
        for one in (*self.ellipsoids, *self.patches):
            if (len(one.centre), len(one.whitener)) != (size, size * (size + 1) // 2):
                raise ValueError(f"each ellipsoid must have {size} dimensions")
            if one.matrix.diagonal().min() <= 0:
                raise ValueError("a whitener's diagonal must be positive")
        if any(len(one.reach) != size for one in self.ellipsoids):
            raise ValueError(f"each ellipsoid must have {size} dimensions")
        return self

    def remoteness(self, features: Matrix) -> Vector:
        """Return 0 at a centre, and 1 at the edge."""
        return nearest_distances(self.ellipsoids, features[:, self.features]) / self.limit

    def strict_remoteness(self, features: Matrix) -> Vector:
        """It is also above 1 where no row of a cluster went as far, and in a void between rows."""
        x, measures = features[:, self.features], []
        for one in self.ellipsoids:
            whitened = one.whitened(x)
            along_an_axis = ((whitened / one.reach) ** 2).max(axis=1)
            in_all = (whitened**2).sum(axis=1) / min(self.limit, one.furthest or self.limit)
            measures.append(np.maximum(along_an_axis, in_all))
        remoteness = np.min(measures, axis=0)
        if self.patches:
            remoteness = np.maximum(remoteness, nearest_distances(self.patches, x))
        if self.minor_limit:
            remoteness = np.maximum(remoteness, self.minor_squares(features) / self.minor_limit)
        return np.asarray(remoteness)

    def minor_squares(self, features: Matrix) -> Vector:
        """A number's feature counts deviations from its mean, so this grows with rare values."""
        return np.asarray(np.square(np.delete(features, self.features, axis=1)).sum(axis=1))

    def log_densities(self, features: Matrix) -> Matrix:
        """Return a row for each ellipsoid."""
        return log_densities_of(self.ellipsoids, features[:, self.features])

    def scatter_into(self, features: Matrix, generator: np.random.Generator) -> None:
        """Overwrite the region's own columns with random points that lie as the rows did.

        The minor ones are drawn in to within their limit.
        """
        if self.minor_limit:
            excess = np.maximum(self.minor_squares(features) / self.minor_limit, 1.0)
            features *= (generator.random(len(features)) / np.sqrt(excess))[:, None]
        shares = np.array([one.share for one in self.ellipsoids])
        owners = generator.choice(len(shares), len(features), p=shares / shares.sum())
        for place, one in enumerate(self.ellipsoids):
            rows = np.flatnonzero(owners == place)
            normal = generator.normal(size=(len(self.features), len(rows)))
            features[rows[:, None], self.features] = (
                np.linalg.solve(one.matrix, normal).T + one.centre
            )


def nearest_distances(ellipsoids: Sequence[Patch], x: Matrix) -> Vector:
    return np.asarray(np.min([one.distances(x) for one in ellipsoids], axis=0))


def log_densities_of(ellipsoids: list[Ellipsoid], x: Matrix) -> Matrix:
    return np.array([one.log_densities(x) for one in ellipsoids])
