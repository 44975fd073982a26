"""A linear relation that every training row kept, as the fractions of a mixture do."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pydantic

from era_lab.core.arrays import Matrix
from era_lab.models.files import Stored


class LinearRelation(Stored):
    """The sum of weights[i] times the input at places[i] is the total, in the user's units."""

    places: list[pydantic.NonNegativeInt] = pydantic.Field(min_length=2)
    weights: list[float]
    total: float
    tolerance: pydantic.NonNegativeFloat  # well beyond the rounding that the rows showed

    @pydantic.model_validator(mode="after")
    def _is_sound(self) -> Self:
        if len(self.places) != len(self.weights):
            raise ValueError("there must be one weight for each place")
        return self

    def is_broken(self, values: Matrix) -> np.ndarray:
        """`values` has a column for each of its places."""
        return np.asarray(abs(values @ self.weights - self.total) > self.tolerance)

    def words(self, names: Sequence[str]) -> str:
        terms = []
        for place, weight in zip(self.places, self.weights, strict=True):
            term = names[place] if abs(weight) == 1 else f"{abs(weight):.4g} {names[place]}"
            terms.append(f"- {term}" if weight < 0 else f"+ {term}")
        return f"{' '.join(terms).removeprefix('+ ')} = {self.total:.6g}"
