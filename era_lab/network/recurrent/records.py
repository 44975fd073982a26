"""Measured signals, and the pieces in which they are simulated."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from era_lab.core.arrays import Indices, Matrix, spanned

LEAD_IN = 50  # measured samples that a free run starts from, as in the Silverbox benchmark


class Pieces(NamedTuple):
    """Each starts from measured outputs, follows them until it is `free`, and then runs alone."""

    first: Indices  # of its stretch. Before that row, every signal is taken to have rested
    start: Indices
    free: Indices
    stop: Indices

    def rows(self) -> Indices:
        return spanned(self.start, self.stop)


@dataclass(frozen=True, eq=False)
class Records:
    signals: Matrix  # a row for each sample, with the outputs first and their gaps interpolated
    measured: Matrix  # the outputs, with NaN in their gaps
    firsts: Indices  # the stretches of rows that follow each other in time, and have their inputs
    stops: Indices

    @classmethod
    def of(cls, inputs: Matrix, outputs: Matrix, breaks: Indices | None = None) -> Self:
        """A missing input ends a stretch, and so does the row before each of the `breaks`."""
        is_usable = np.asarray(np.isfinite(inputs).all(axis=1))
        is_joined = np.r_[False, is_usable[1:] & is_usable[:-1], False]
        is_joined[[] if breaks is None else breaks] = False
        firsts = np.flatnonzero(is_usable & ~is_joined[:-1])
        stops = np.flatnonzero(is_usable & ~is_joined[1:]) + 1
        signals = np.column_stack([outputs, inputs])
        for column in signals.T[: outputs.shape[1]]:
            is_gap = np.isnan(column)
            if not is_gap.any():
                continue
            for first, stop in zip(firsts, stops, strict=True):
                gaps = np.flatnonzero(is_gap[first:stop])
                known = np.flatnonzero(~is_gap[first:stop])
                part = column[first:stop]
                part[gaps] = np.interp(gaps, known, part[known]) if len(known) else 0.0
        return cls(np.ascontiguousarray(signals), np.ascontiguousarray(outputs), firsts, stops)

    def __len__(self) -> int:
        return int((self.stops - self.firsts).sum())

    @property
    def outputs(self) -> int:
        return int(self.measured.shape[1])

    @property
    def inputs(self) -> int:
        return int(self.signals.shape[1]) - self.outputs

    @cached_property
    def rows(self) -> Indices:
        return spanned(self.firsts, self.stops)

    @cached_property
    def output_scale(self) -> float:
        """The outputs' mean squared change in a sample: about what a second difference can be."""
        rows = spanned(self.firsts + 1, self.stops)
        change = self.signals[rows, : self.outputs] - self.signals[rows - 1, : self.outputs]
        return min(float(np.mean(change**2)), 1.0) or 1.0

    def within(self, windows: list[tuple[int, int]]) -> Self:
        """Return the records cut down to some ascending ranges of rows."""
        firsts = np.concatenate([np.maximum(self.firsts, first) for first, _ in windows])
        stops = np.concatenate([np.minimum(self.stops, stop) for _, stop in windows])
        return replace(self, firsts=firsts[firsts < stops], stops=stops[firsts < stops])

    def with_history(self, reach: int) -> Indices:
        """Return the rows that have so many before them in their stretch."""
        return spanned(self.firsts + reach, self.stops)

    def after_measured(self, rows: Indices) -> Indices:
        """Move each row on until the one before it has a measured output, or past the last."""
        return self._restarts[np.searchsorted(self._restarts[:-1], rows)]

    @cached_property
    def _restarts(self) -> Indices:
        return np.flatnonzero(np.r_[False, ~np.isnan(self.measured[:-1]).all(axis=1), True])

    def pieces(self, reach: int, horizon: int) -> Pieces:
        """Cover the rows with pieces of about `horizon`, each just after a measured output."""
        rows = self.with_history(reach)
        rows = rows[self.after_measured(rows) == rows]
        stretch = np.searchsorted(self.firsts, rows, "right") - 1
        due = rows - (rows - self.firsts[stretch] - reach) % horizon
        chosen = np.flatnonzero(np.diff(due, prepend=-1))
        start, stretch = rows[chosen], stretch[chosen]
        stop = np.minimum(np.r_[start, len(self.signals)][1:], self.stops[stretch])
        return Pieces(self.firsts[stretch], start, start, stop)


def lead_in(lengths: Indices | int) -> Indices:
    """Return how many measured rows a free run starts from, in stretches of these lengths."""
    return np.asarray(np.clip(lengths // 4, 1, LEAD_IN))
