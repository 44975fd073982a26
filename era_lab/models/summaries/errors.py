"""How far a new observation may lie from its prediction, learnt from out-of-fold errors.

A row's error has the size sqrt(noise² + (gain * scatter)²), where the noise follows the inputs and
the prediction, and the scatter is that of the networks. Quantiles of error / size then give
intervals, as in normalised conformal prediction.
"""

from typing import Annotated, Self

import numpy as np
import pydantic

from era_lab.core.arrays import Matrix, Vector
from era_lab.models.files import Stored
from era_lab.models.members import Basis

CELL = 0.125  # deviations

Exponent = Annotated[float, pydantic.Field(ge=-100, le=100)]


class Errors(Stored):
    """For one target, in the networks' units. The prediction is the last feature of the `basis`."""

    basis: Basis
    log_noise: list[Exponent]  # a constant, and a coefficient for each term of the basis
    gain: pydantic.PositiveFloat
    levels: list[Annotated[float, pydantic.Field(ge=0, lt=1)]] = pydantic.Field(min_length=2)
    quantiles: list[pydantic.NonNegativeFloat]

    @pydantic.model_validator(mode="after")
    def _is_sound(self) -> Self:
        if len(self.log_noise) != self.basis.size + 1:
            raise ValueError("the noise must have a constant, and a coefficient for each term")
        if len(self.quantiles) != len(self.levels) or min(np.diff(self.levels)) <= 0:
            raise ValueError("the levels must rise, and each must have a quantile")
        return self

    def noise(self, features: Matrix, output: Vector) -> Vector:
        terms = self.basis.expand(np.column_stack([features, output]))
        return np.asarray(np.exp(self.log_noise[0] + terms @ self.log_noise[1:]))

    def quantile(self, level: float) -> float:
        """Beyond the last level that the rows could show, the tail is exponential."""
        depth, depths = -np.log1p(-level), -np.log1p(-np.array(self.levels))
        return float(np.interp(depth, depths, self.quantiles) * max(depth / depths[-1], 1.0))


class KnownGroups(Stored):
    """Further rows of a group that the model learnt from are missed by less than a new group's."""

    features: list[pydantic.NonNegativeInt] = pydantic.Field(min_length=1)  # that tell the group
    cells: list[list[int]]  # of a coarse grid, in each of which lies one group
    errors: list[Errors] = pydantic.Field(default_factory=list)  # for each target

    def hold(self, features: Matrix) -> np.ndarray:
        """Mark the rows that are of these groups."""
        known = set(map(tuple, self.cells))
        cells = cells_of(features[:, self.features]).tolist()
        return np.array([tuple(cell) in known for cell in cells], bool)


def cells_of(features: Matrix) -> Matrix:
    return np.round(features / CELL)
