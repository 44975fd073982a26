"""Learns the width of intervals from the misses of many overlapping free runs."""

from statistics import NormalDist

import numpy as np
from scipy.optimize import isotonic_regression

from era_lab.core.arrays import Indices, Vector
from era_lab.fitting.dynamics import tuning
from era_lab.fitting.dynamics.free_runs import FreeRuns
from era_lab.fitting.dynamics.mixes import Mix, run_mix
from era_lab.models.dynamic.signals import unscaled
from era_lab.models.dynamic.uncertainty import Uncertainty
from era_lab.models.encoding import Number, root_mean_square
from era_lab.network.recurrent.records import Records
from era_lab.network.recurrent.task import LONGEST_HORIZON, persistence

RANDOM_WALK = 0.5  # the power of the horizon with which its spread grows
LEAST_MISS = 1e-15  # of the largest, so that the scale of an exact run has a logarithm


def calibrated(
    mix: Mix,
    records: Records,
    rows: tuple[int, int],
    targets: list[Number],
    horizon: int,
    optimism: float = 1.0,
) -> list[Uncertainty]:
    """Return each output's uncertainty, or none if an output is not measured in these rows.

    A plant's misses settle, unless `horizon` had to be shortened. A forecast's go on growing.
    """
    length = rows[1] - rows[0]
    longest = int(np.clip(length // 2, 1, min(horizon, LONGEST_HORIZON)))
    runs = FreeRuns.of(records, rows, longest, tuning.CALIBRATED_ROWS, tuning.CALIBRATED_OVERLAP)
    measured = unscaled(records.measured[runs.rows], targets)
    if np.isnan(measured).all(axis=0).any():
        return []
    settles = records.inputs > 0 and horizon >= length
    simulated, found = unscaled(run_mix(mix, runs), targets), []
    for actual, predicted in zip(measured.T, simulated.T, strict=True):
        is_known = ~np.isnan(actual)
        actual, predicted, ahead = actual[is_known], predicted[is_known], runs.ahead[is_known]
        is_relative = not records.inputs and _grows_with_level(actual, predicted)
        misses = np.log(actual / predicted) if is_relative else actual - predicted
        horizons, scales, growth = _scales(misses, ahead, settles)
        sizes = np.interp(ahead, horizons, scales)
        standard = np.divide(misses, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
        normal = NormalDist().inv_cdf((1 + tuning.MATCHED_LEVEL) / 2)
        scales *= optimism * np.quantile(abs(standard), tuning.MATCHED_LEVEL) / normal
        independent = len(np.unique(runs.rows[is_known])) / persistence(standard[:, None])
        found.append(
            Uncertainty(
                horizons=horizons.tolist(),
                scales=scales.tolist(),
                growth=growth,
                degrees_of_freedom=max(independent, tuning.LEAST_FREEDOM),
                is_relative=is_relative,
            )
        )
    return found


def _grows_with_level(actual: Vector, predicted: Vector) -> bool:
    """Tell whether the misses are likelier as normal errors of the logarithm."""
    if min(actual.min(), predicted.min()) <= 0:
        return False
    relative = root_mean_square(np.log(actual / predicted)) * np.exp(np.log(actual).mean())
    return bool(relative < root_mean_square(actual - predicted))


def _scales(misses: Vector, ahead: Indices, settles: bool) -> tuple[Vector, Vector, float]:
    """Return some horizons, a size of the misses that never falls with them, and its growth."""
    unit = abs(misses).max() or 1.0
    edges = np.geomspace(1, ahead.max() + 1, tuning.HORIZON_BINS + 1)
    bins = np.unique(np.digitize(ahead, edges), return_inverse=True)[1]
    counts = np.bincount(bins)
    horizons = np.bincount(bins, ahead) / counts
    squares = np.bincount(bins, (misses / unit) ** 2) / counts + LEAST_MISS**2
    if settles or len(horizons) == 1:
        rising = isotonic_regression(squares, weights=counts).x
        return horizons, unit * np.sqrt(rising), 0.0 if settles else RANDOM_WALK
    least, most = tuning.FORECAST_GROWTH
    steady = horizons ** (2 * least)
    scales = np.sqrt(steady * isotonic_regression(squares / steady, weights=counts).x)
    growth = np.polyfit(np.log(horizons), np.log(scales), 1, w=np.sqrt(counts))[0]
    return horizons, unit * scales, float(np.clip(growth, least, most))
