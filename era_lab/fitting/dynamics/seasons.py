"""Finds the season of a series: the period whose phases differ the most surely."""

import math

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.fitting.dynamics import tuning
from era_lab.fitting.wild import standing_apart
from era_lab.network.recurrent.records import Records

NO_SEASON = 1
HARMONICS = (1, 2)  # of a smooth wave
LEAST_UNEXPLAINED = 1e-12  # of the variance: below this, one period is as exact as another


def find_season(records: Records) -> int:
    """Test each period by an analysis of covariance.

    Two or three cycles leave too few values to test a mean for each phase. So if that finds
    nothing, a smooth wave is tested at the customary periods.
    """
    lags = int(np.clip(len(records) // tuning.SEASON_ROWS_PER_LAG, 1, tuning.SEASON_LAGS))
    rows = records.with_history(lags)[-tuning.SEASON_ROWS :]
    stretches = np.searchsorted(records.firsts, rows, "right")
    levelled = [_without_shifts(series, rows) for series in records.measured.T]
    tests = [SeasonTests(series, rows, stretches, lags) for series in levelled]
    longest = min((np.bincount(stretches).max(initial=0) + lags) // 2, tuning.LONGEST_SEASON)
    periods = list(range(2, longest + 1))
    customary = [period for period in periods if period in tuning.CUSTOMARY_SEASONS]
    for test, tried in ((SeasonTests.of_phases, periods), (SeasonTests.of_wave, customary)):
        evidence = np.array([sum(test(own, period) for own in tests) for period in tried], float)
        if not tried:
            continue
        # The more periods are tried, the likelier it is that one looks like a season by chance.
        evidence[~np.isin(tried, customary)] -= math.log(len(tried))
        best = tried[evidence.argmax()]
        # A real season gathers evidence with every cycle, so more is asked of a long series.
        cycles = max(len(rows) / best, tuning.FEW_CYCLES)
        if evidence.max() > tuning.SEASON_STRICTNESS * math.log(cycles):
            return best
    return NO_SEASON


def _without_shifts(series: Vector, rows: Indices) -> Vector:
    """Undo a lone jump up or down in these rows, which would swamp the season or pass for one.

    Jumps that come again in the same direction may be the season's own.
    """
    known = rows[~np.isnan(series[rows])]
    changes = np.diff(series[known])
    jumps = standing_apart(abs(changes), tuning.SHIFT_GAP)
    if len(set(np.sign(changes[jumps]))) < len(jumps):
        return series
    shifts = np.zeros(len(series))
    shifts[known[jumps + 1]] = changes[jumps]
    return series - np.cumsum(shifts)


class SeasonTests:
    """Each gives the evidence that a period explains more than a trend and a few lags do.

    The lags account for a cycle that keeps no phase, which would otherwise pass for a season.
    """

    def __init__(self, series: Vector, rows: Indices, stretches: Indices, lags: int) -> None:
        columns = np.column_stack([rows, series[rows[:, None] - np.arange(lags, -1, -1)]])
        is_known = ~np.isnan(columns).any(axis=1)
        self._rows, self._stretches = rows[is_known], stretches[is_known]
        self._columns = columns[is_known]  # the trend, the lags, and last the series itself
        self._plain = _unexplained(self._columns, self._stretches)
        self._records = len(np.unique(self._stretches))

    def of_phases(self, period: int) -> float:
        """Each record may begin at any phase."""
        phases = self._stretches * period + self._rows % period
        added = len(np.unique(phases)) - self._records
        return self._evidence(_unexplained(self._columns, phases), added)

    def of_wave(self, period: int) -> float:
        angles = 2 * np.pi / period * np.outer(self._rows, HARMONICS)
        waves = np.hstack([np.sin(angles), np.cos(angles)])
        left = _unexplained(np.hstack([waves, self._columns]), self._stretches)
        return self._evidence(left, waves.shape[1])

    def _evidence(self, left: float, added: int) -> float:
        """Return -log of Chernoff's bound on the chance that so many terms explain as much."""
        freedom = len(self._rows) - self._records - (self._columns.shape[1] - 1)
        if not 0 < added < freedom or self._plain <= LEAST_UNEXPLAINED:
            return 0.0
        explained, by_chance = 1 - max(left / self._plain, LEAST_UNEXPLAINED), added / freedom
        if explained <= by_chance:
            return 0.0
        divergence = by_chance * math.log(by_chance / explained)
        divergence += (1 - by_chance) * math.log((1 - by_chance) / (1 - explained))
        return float(freedom * divergence / 2)


def _unexplained(columns: Matrix, groups: Indices) -> float:
    """Return the sum of squares of the last column that the others and the groups' means leave."""
    counts = np.maximum(np.bincount(groups), 1)
    within = [column - (np.bincount(groups, column) / counts)[groups] for column in columns.T]
    given, values = np.column_stack(within[:-1]), within[-1]
    return float(np.sum((values - given @ np.linalg.lstsq(given, values)[0]) ** 2))
