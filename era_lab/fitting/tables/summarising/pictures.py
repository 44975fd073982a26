"""Counts the out-of-fold predictions in bins."""

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.fitting.tables.coarsening import widened
from era_lab.models.summaries.numbers import rounded
from era_lab.models.summaries.pictures import BINS, Agreement, Claim, Density

CALIBRATION_BINS = 10
MARGIN = 0.15  # of an axis: each end lies up to a third of this beyond the values


def agreement(actual: Vector, predicted: Vector) -> Agreement:
    both, residuals = np.r_[actual, predicted], actual - predicted
    either_sign = np.r_[residuals, -residuals]
    return Agreement(
        predicted_by_actual=_density(actual, predicted, both, both),
        residual_by_predicted=_density(predicted, residuals, predicted, either_sign),
    )


def _density(x: Vector, y: Vector, across: Vector, up: Vector) -> Density:
    """Each axis is to hold the values of `across` or `up`."""
    ranges = [(v.min() - 1e-9, v.max() + 1e-9) for v in (across, up)]
    ranges = [widened(low, high, MARGIN * (high - low)) for low, high in ranges]
    counts = np.histogram2d(x, y, BINS, ranges)[0].astype(int)
    cells = [(i, j, int(counts[i, j])) for i, j in np.argwhere(counts).tolist()]
    return Density(across=ranges[0], up=ranges[1], cells=cells)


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
