"""Counts of the out-of-fold predictions in bins, which a page can draw without the rows."""

from typing import Annotated, NamedTuple, Self

import numpy as np
import pydantic

from era_lab.core.arrays import Matrix, Vector
from era_lab.fitting.coarsening import widened
from era_lab.fitting.encoding import Stored
from era_lab.fitting.insight.numbers import rounded

BINS, CALIBRATION_BINS = 48, 10
MARGIN = 0.15  # of an axis: each end lies up to a third of this beyond the values
Bin = Annotated[int, pydantic.Field(ge=0, lt=BINS)]
Share = Annotated[float, pydantic.Field(ge=0, le=1)]
Count = Annotated[int, pydantic.Field(gt=0, lt=2**53)]


class Density(Stored):
    """A histogram of BINS by BINS cells, in the networks' units."""

    across: tuple[float, float]
    up: tuple[float, float]
    cells: list[tuple[Bin, Bin, Count]] = pydantic.Field(min_length=1)

    @classmethod
    def of(cls, x: Vector, y: Vector, across: Vector, up: Vector) -> Self:
        """Each axis is to hold the values of `across` or `up`."""
        ranges = [(v.min() - 1e-9, v.max() + 1e-9) for v in (across, up)]
        ranges = [widened(low, high, MARGIN * (high - low)) for low, high in ranges]
        counts = np.histogram2d(x, y, BINS, ranges)[0].astype(int)
        cells = [(i, j, int(counts[i, j])) for i, j in np.argwhere(counts).tolist()]
        return cls(across=ranges[0], up=ranges[1], cells=cells)

    def corners(self) -> tuple[Matrix, Matrix, Vector]:
        """Return the two edges of each cell across, its two edges up, and its count."""
        i, j, counts = np.transpose(self.cells)
        x, y = np.linspace(*self.across, BINS + 1), np.linspace(*self.up, BINS + 1)
        return x[[i, i + 1]], y[[j, j + 1]], counts


class Agreement(Stored):
    predicted_by_actual: Density
    residual_by_predicted: Density

    @classmethod
    def of(cls, actual: Vector, predicted: Vector) -> Self:
        both, residuals = np.r_[actual, predicted], actual - predicted
        return cls(
            predicted_by_actual=Density.of(actual, predicted, both, both),
            residual_by_predicted=Density.of(
                predicted, residuals, predicted, np.r_[residuals, -residuals]
            ),
        )


class Claim(NamedTuple):
    """Rows that were given about the same probability, and the share for which it came true."""

    probability: Share
    observed: Share
    rows: Count


def calibration(actual: Matrix, probabilities: Matrix, repeats: float) -> list[Claim]:
    """Judge the second of two classes, or else the likeliest class of each row."""
    rows = np.arange(len(actual))
    judged = probabilities.argmax(axis=1) if actual.shape[1] > 2 else 1
    claimed, happened = probabilities[rows, judged].clip(0, 1), actual[rows, judged] > 0.5
    bins = np.minimum(claimed * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    members = (bins == place for place in np.unique(bins))
    return [
        Claim(
            rounded(claimed[among].mean(), 3),
            rounded(happened[among].mean(), 3),
            int(np.ceil(among.sum() / repeats)),
        )
        for among in members
    ]
