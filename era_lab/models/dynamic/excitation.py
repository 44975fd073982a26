"""How the inputs moved in training, so that a simulation can tell when they move otherwise."""

from typing import Self

import numpy as np
import pydantic

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.models.files import Stored

WINDOW = 3  # samples in a row: the fewest that tell one sine from another, or from a step
LEAST_SPREAD = 1e-3  # of a scaled input: a change that is smaller may be rounding
UNFAMILIAR = 2.0  # times the largest distance in training


class Excitation(Stored):
    """The Mahalanobis distance of a short window of the scaled inputs from those of training."""

    centre: list[float] = pydantic.Field(min_length=WINDOW)
    whitening: list[list[float]]
    largest: pydantic.NonNegativeFloat  # in training

    @pydantic.model_validator(mode="after")
    def _is_square(self) -> Self:
        if {len(self.whitening), *map(len, self.whitening)} != {len(self.centre)}:
            raise ValueError("the whitening must be a square of the centre's size")
        return self

    @classmethod
    def of(cls, inputs: Matrix, rows: Indices) -> Self:
        """Learn from the windows that end in these rows."""
        windows = _windows(inputs, rows)
        centre = windows.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(windows.T, bias=True))
        whitening = axes / np.sqrt(np.maximum(variances, LEAST_SPREAD**2))
        largest = _distances(windows, centre, whitening).max()
        return cls(centre=centre.tolist(), whitening=whitening.tolist(), largest=largest)

    def unfamiliar(self, inputs: Matrix) -> Indices:
        """Return the rows whose window is unlike any in training."""
        rows = np.arange(WINDOW - 1, len(inputs))
        windows = _windows(inputs, rows)
        distances = _distances(windows, np.array(self.centre), np.array(self.whitening))
        return rows[distances > UNFAMILIAR * self.largest]


def _windows(inputs: Matrix, rows: Indices) -> Matrix:
    return np.hstack([inputs[rows - lag] for lag in range(WINDOW)])


def _distances(windows: Matrix, centre: Vector, whitening: Matrix) -> Vector:
    return np.asarray(np.linalg.norm((windows - centre) @ whitening, axis=1))
