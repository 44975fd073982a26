"""Counts of the out-of-fold predictions in bins, which a page can draw without the rows."""

from typing import Annotated, NamedTuple

import numpy as np
import pydantic

from era_lab.core.arrays import Matrix, Vector
from era_lab.models.files import Stored

BINS = 48  # along each axis
Bin = Annotated[int, pydantic.Field(ge=0, lt=BINS)]
Share = Annotated[float, pydantic.Field(ge=0, le=1)]
Count = Annotated[int, pydantic.Field(gt=0, lt=2**53)]


class Density(Stored):
    """A histogram of BINS by BINS cells, in the networks' units."""

    across: tuple[float, float]
    up: tuple[float, float]
    cells: list[tuple[Bin, Bin, Count]] = pydantic.Field(min_length=1)

    def corners(self) -> tuple[Matrix, Matrix, Vector]:
        """Return the two edges of each cell across, its two edges up, and its count."""
        i, j, counts = np.transpose(self.cells)
        x, y = np.linspace(*self.across, BINS + 1), np.linspace(*self.up, BINS + 1)
        return x[[i, i + 1]], y[[j, j + 1]], counts


class Agreement(Stored):
    predicted_by_actual: Density
    residual_by_predicted: Density


class Claim(NamedTuple):
    """Rows that were given about the same probability, and the share for which it came true."""

    probability: Share
    observed: Share
    rows: Count
