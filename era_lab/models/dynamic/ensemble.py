"""Simulates all the members of a mix at once, in plain NumPy."""

from collections.abc import Sequence

import numpy as np

from era_lab.core.arrays import Matrix
from era_lab.models.dynamic.members import NarxMember, blended, from_logarithms, to_logarithms
from era_lab.network.recurrent.structure import declared_units

BLOCK_ROWS = 1024  # that are simulated between moves of the window
CONSTANT = -1  # the signal that is always 1


class Ensemble:
    """The members padded to one shape, so that each sample takes a few NumPy calls for them all."""

    def __init__(self, members: Sequence[NarxMember]) -> None:
        structures = [member.structure for member in members]
        self.shares = np.array([member.share for member in members])
        self.reaches = np.array([structure.reach for structure in structures])
        self.low = np.array([member.low for member in members])
        self.high = np.array([member.high for member in members])
        self.gains = _stacked([np.array(member.gains) for member in members])
        self.moving_averages = _stacked([np.array(member.moving_average) for member in members])
        self.logarithmic = np.flatnonzero([len(member.log_rates) for member in members])
        self.log_rates = np.reshape(
            [member.log_rates for member in members if member.log_rates], (-1, self.low.shape[1])
        )
        self.C, self.W, self.V = map(_stacked, zip(*(m.matrices() for m in members), strict=True))
        self.factors = _stacked([structure.factors for structure in structures])
        hidden = np.array([[member.hidden] for member in members])
        self.is_first_kind = 2 * np.arange(self.W.shape[1]) < hidden
        self.sources = _stacked([np.r_[structure.sources, CONSTANT] for structure in structures])
        self.lags = _stacked([np.r_[structure.lags, 0] for structure in structures])

    def simulate(self, inputs: Matrix, given: Matrix) -> Matrix:
        """Follow the given outputs, and then run free."""
        (count, outputs), reach = self.low.shape, int(self.reaches.max())
        block, signals = max(reach, BLOCK_ROWS), outputs + inputs.shape[1] + 1
        measured = self._as_members_see(given)
        past = np.ones((reach + block, count, signals))  # a window that slides along the record
        past[:reach, :, :outputs] = np.nan_to_num(measured[0])
        past[:reach, :, outputs:-1] = inputs[0]
        misses = np.zeros((count, self.moving_averages.shape[1], outputs))  # the newest first
        first_kind, second_kind = (unit.function for unit in declared_units())
        member = np.arange(count)[:, None]
        taps = ((reach - self.lags) * count + member) * signals + self.sources % signals
        a, b, c = np.moveaxis(self.factors, 2, 0) + member * taps.shape[1]
        mixed = np.empty((len(inputs), outputs))
        for first in range(0, len(inputs), block):
            rows = slice(first, first + block)
            length = len(inputs[rows])
            past[reach : reach + length, :, outputs:-1] = inputs[rows, None]
            answers = np.empty((length, count, outputs))
            for t in range(length):
                x = past[t:].take(taps)
                z = (self.W @ x[:, :, None])[:, :, 0]
                units = np.asarray(np.where(self.is_first_kind, first_kind(z), second_kind(z)))
                terms = x.take(a) * x.take(b) * x.take(c)
                y = (self.C @ terms[:, :, None] + self.V @ units[:, :, None])[:, :, 0]
                if misses.size:
                    y += (self.moving_averages[:, None] @ misses)[:, 0]
                    misses[:, 1:], misses[:, 0] = misses[:, :-1], 0.0
                y = np.minimum(np.maximum(y, self.low), self.high)
                answers[t] = past[reach + t, :, :outputs] = y
                if (seen := first + t) < len(given):
                    miss = np.nan_to_num(measured[seen] - y)
                    self._follow(past[: reach + t + 1, :, :outputs], misses, miss, seen)
            logarithms = answers[:, self.logarithmic]
            answers[:, self.logarithmic] = from_logarithms(logarithms, self.log_rates)
            mixed[rows] = blended(self.shares, answers)
            past[:reach] = past[length : length + reach]
        return mixed

    def _as_members_see(self, given: Matrix) -> np.ndarray:
        """Return the given outputs as rows by members by outputs."""
        measured = np.repeat(given[:, None], len(self.shares), axis=1)
        measured[:, self.logarithmic] = to_logarithms(given[:, None], self.log_rates)
        return measured

    def _follow(self, past: np.ndarray, misses: np.ndarray, miss: Matrix, seen: int) -> None:
        """A member takes measurements as they are until its memory is full. Then it observes."""
        is_full, ages = (seen >= self.reaches)[:, None], self.gains.shape[1]
        gains = np.where(is_full, self.gains, np.eye(1, ages))
        past[::-1][:ages] += gains.T[:, :, None] * miss
        misses[:, :1] = np.where(is_full, miss, 0.0)[:, None]


def _stacked(arrays: Sequence[np.ndarray]) -> np.ndarray:
    shape = np.max([array.shape for array in arrays], axis=0)
    return np.array([np.pad(a, [(0, lack) for lack in shape - a.shape]) for a in arrays])
