"""Finds spikes: samples far from their neighbours, of which the system itself shows no sign.

A suspect is judged by a linear model that saw none of the rows around it. The model predicts those
rows with the suspect as it was logged, and again with its neighbours' median in its place.
"""

from dataclasses import replace

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.fitting.dynamics import regressors, tuning
from era_lab.fitting.dynamics.designs import Design
from era_lab.fitting.dynamics.seasons import NO_SEASON, find_season
from era_lab.fitting.wild import standing_apart
from era_lab.models.dynamic.neighbours import running_medians
from era_lab.models.dynamic.runs import FAR
from era_lab.models.dynamic.signals import Plausible
from era_lab.models.encoding import Number
from era_lab.network.recurrent.records import Records
from era_lab.network.recurrent.structure import Structure


def find_spikes(inputs: Matrix, outputs: Matrix, begins: Indices, races: bool) -> np.ndarray:
    """Mark the spikes, with a column for each output and then each input.

    Unless it `races`, every suspect is one.
    """
    logged, count = np.column_stack([outputs, inputs]), outputs.shape[1]
    smoothed = np.column_stack([_without_suspects(signal, begins) for signal in logged.T])
    is_suspect = (smoothed != logged) & ~np.isnan(logged)
    is_suspect[:, np.nanmin(smoothed, axis=0) == np.nanmax(smoothed, axis=0)] = False  # only pulses
    smoothed = np.where(is_suspect, smoothed, logged)
    if not races or not is_suspect.any():
        return np.asarray(is_suspect)
    centres, spreads = np.nanmean(smoothed, axis=0), np.nanstd(smoothed, axis=0)

    def records(signals: Matrix) -> Records:
        standard = (signals - centres) / spreads
        return Records.of(standard[:, count:], standard[:, :count], begins)

    if not inputs.shape[1]:
        is_suspect &= ~_is_seasonal(is_suspect, find_season(records(logged)))
    return _Judge(records(logged), records(smoothed), is_suspect).spikes()


def plausible_ranges(outputs: Matrix, targets: list[Number]) -> list[Plausible]:
    """Bound each output that spiked far beyond its range, about halfway to the nearest such spike.

    The model then passes over the same spike, and others like it, when it is given the log again.
    """
    ranges = []
    for logged, target in zip(outputs.T, targets, strict=True):
        width = target.high - target.low
        below, above = _room(target.low - logged, width), _room(logged - target.high, width)
        ranges.append((below and target.low - below, above and target.high + above))
    return ranges if any(end is not None for ends in ranges for end in ends) else []


def spike_heights(outputs: Matrix, is_spike: np.ndarray, begins: Indices) -> list[float | None]:
    """For each output that spiked, return a height between its spikes' and its other samples'.

    A height is a distance from the running median, so it also finds a spike within the range.
    """
    found: list[float | None] = []
    for logged, marks in zip(outputs.T, is_spike.T, strict=True):
        heights = abs(logged - running_medians(logged, begins))
        ordinary = max(np.nanmax(heights[~marks]), tuning.LEAST_SPIKE * np.nanstd(logged[~marks]))
        spikes = heights[marks & (heights > ordinary)]
        found.append(float(np.sqrt(ordinary) * np.sqrt(spikes.min())) if len(spikes) else None)
    return found if any(found) else []


def _room(excesses: Vector, width: float) -> float | None:
    """A power of two of widths does not give a measured value away."""
    far = excesses[excesses > FAR * width]
    return float(width * 2 ** np.floor(np.log2(far.min() / width) - 1)) if len(far) else None


def _without_suspects(signal: Vector, begins: Indices) -> Vector:
    """Put the median of its neighbours in place of each sample that stands far from that."""
    known = np.flatnonzero(~np.isnan(signal))
    medians = running_medians(signal, begins)[known]
    floor = tuning.LEAST_SPIKE * medians.std()
    suspects = standing_apart(abs(signal[known] - medians), tuning.SPIKE_GAP, floor)
    smoothed = signal.copy()
    smoothed[known[suspects]] = medians[suspects]
    return smoothed


def _is_seasonal(is_suspect: np.ndarray, season: int) -> np.ndarray:
    """A peak that comes back a season later belongs to the series."""
    returns = np.zeros_like(is_suspect)
    if season != NO_SEASON:
        returns[season:] |= is_suspect[:-season]
        returns[:-season] |= is_suspect[season:]
    return returns


class _Judge:
    def __init__(self, logged: Records, smoothed: Records, is_suspect: np.ndarray) -> None:
        self._logged, self._smoothed, self._is_suspect = logged, smoothed, is_suspect
        lags = min(tuning.JUDGE_LAGS, max(len(smoothed) // tuning.JUDGE_ROWS_PER_LAG, 1))
        design = Design(lags, lags + 1, regressors.dead_times(smoothed))
        self._structure = Structure(smoothed.outputs, design.taps(smoothed.outputs))
        self._rows = smoothed.with_history(self._structure.reach)
        unseen = smoothed.measured.copy()
        for row in np.flatnonzero(is_suspect.any(axis=1)):
            unseen[row : row + self._structure.reach + 1] = np.nan
        self._weights = regressors.least_squares(
            replace(smoothed, measured=unseen), self._structure
        )

    def spikes(self) -> np.ndarray:
        """Inputs come first, since an output's peak may be the answer to a real pulse."""
        is_spike, outputs = np.zeros_like(self._is_suspect), self._logged.outputs
        for row, place in np.argwhere(self._is_suspect[:, outputs:]):
            signal = outputs + place
            is_spike[row, signal] = self._misleads(row, signal) and not self._explains(row, signal)
        is_pulse = (self._is_suspect & ~is_spike)[:, outputs:].any(axis=1)
        for row, output in np.argwhere(self._is_suspect[:, :outputs]):
            if not is_pulse[max(row - tuning.LONGEST_ANSWER, 0) : row + 1].any():
                # Nothing can vouch for an output in a record's first rows.
                is_spike[row, output] = row not in self._rows or self._misleads(row, output)
        return is_spike

    def _misleads(self, row: int, signal: int) -> bool:
        """Tell whether the suspect alone spoils the rows that have no other."""
        without, with_it = self._errors(self._smoothed, self._logged, row, signal)
        return with_it >= tuning.SPIKE_ODDS * without

    def _explains(self, row: int, signal: int) -> bool:
        """Tell whether the rows as they were logged need the suspect."""
        with_it, without = self._errors(self._logged, self._smoothed, row, signal)
        return without > tuning.SPIKE_ODDS * with_it

    def _errors(self, base: Records, other: Records, row: int, signal: int) -> tuple[float, float]:
        """Return the error in the rows that a sample bears on, before and after it is swapped."""
        reach = self._structure.reach
        first, stop = max(row - reach, 0), row + reach + 1
        rows = self._rows[slice(*np.searchsorted(self._rows, [row, stop]))] - first
        swapped = base.signals[first:stop].copy()
        swapped[row - first, signal] = other.signals[row, signal]
        return self._error(base.signals[first:stop], rows), self._error(swapped, rows)

    def _error(self, signals: Matrix, rows: Indices) -> float:
        predicted = self._structure.regressors(signals, rows) @ self._weights.T
        return float(np.sum((predicted - signals[rows, : self._structure.outputs]) ** 2))
