"""How far a free run may miss, by how far ahead it looks."""

from typing import Self

import numpy as np
import pydantic

from era_lab.core.arrays import Indices, Vector
from era_lab.models.files import Stored


class Uncertainty(Stored):
    """For one output. A miss is a scale, which grows with the horizon, times Student's t."""

    horizons: list[pydantic.PositiveFloat] = pydantic.Field(min_length=1)  # in samples
    scales: list[pydantic.NonNegativeFloat]  # at those horizons
    growth: float = pydantic.Field(ge=0, le=2)  # beyond the last, the power of the horizon
    degrees_of_freedom: float = pydantic.Field(ge=1)
    is_relative: bool  # whether the misses are those of the output's logarithm

    @pydantic.model_validator(mode="after")
    def _is_sound(self) -> Self:
        if len(self.scales) != len(self.horizons) or (np.diff(self.horizons) <= 0).any():
            raise ValueError("the horizons must rise, and each must have a scale")
        return self

    def scale(self, ahead: Indices) -> Vector:
        """`ahead` counts the samples since the last measured one, whose own scale is 0."""
        measured = np.interp(ahead, self.horizons, self.scales)
        beyond = np.maximum(ahead / self.horizons[-1], 1.0) ** self.growth
        return np.where(ahead > 0, measured * beyond, 0.0)

    def half_width(self, ahead: Indices, level: float) -> Vector:
        from scipy.special import stdtrit  # slow to import, and only intervals need it

        return np.asarray(stdtrit(self.degrees_of_freedom, (1 + level) / 2) * self.scale(ahead))

    @np.errstate(over="ignore", invalid="ignore")
    def interval(self, simulated: Vector, ahead: Indices, level: float) -> tuple[Vector, Vector]:
        half = self.half_width(ahead, level)
        if not self.is_relative:
            return simulated - half, simulated + half
        ends = simulated * np.exp(-half), simulated * np.exp(half)
        return np.minimum(*ends), np.maximum(*ends)
