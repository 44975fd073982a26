"""The members of a mix as the model file holds them, and their simulation in plain NumPy."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
import pydantic

from era_lab.core.arrays import Matrix, Vector
from era_lab.models.files import Stored
from era_lab.network.recurrent.structure import Structure, declared_units
from era_lab.text import counted

# A file that claims more than these is refused.
LONGEST_LAG = 20_000
MOST_MEMBERS = 100

BLEND_STRAY = 0.3  # so many standard deviations from the mix halve a member's share
BLEND_ROUNDS = 5  # of reweighting, by when that mean has settled
BLOCK_ROWS = 1024  # that are simulated between moves of the window
Count = Annotated[int, pydantic.Field(ge=0, le=LONGEST_LAG)]


class NarxMember(Stored):
    """One NARX model on scaled signals. `Structure` says what its parts mean."""

    share: float = pydantic.Field(ge=0, le=1)  # in the mix
    taps: list[tuple[Count, Count]] = pydantic.Field(min_length=1, max_length=2000)
    products: list[Annotated[tuple[Count, ...], pydantic.Field(min_length=3, max_length=3)]] = (
        pydantic.Field(max_length=100)
    )
    hidden: int = pydantic.Field(ge=0, le=100)
    low: list[float] = pydantic.Field(min_length=1, max_length=100)  # each output's limits
    high: list[float]
    gains: list[float] = pydantic.Field(min_length=1)  # of its observer, newest output first
    weights: list[float] = pydantic.Field(repr=False)

    @pydantic.model_validator(mode="after")
    def _fits_together(self) -> Self:
        structure = self.structure
        if len(self.weights) != structure.size or len(self.low) != len(self.high):
            raise ValueError(f"it needs {structure.size} weights, and two limits for each output")
        if structure.factors.max() > len(self.taps):
            raise ValueError("a product names a tap that it does not have")
        own = structure.lags[structure.sources < structure.outputs]
        if 0 in own or len(self.gains) > own.max(initial=0):
            raise ValueError("its outputs need lags from 1, and no more gains than lags")
        return self

    @property
    def structure(self) -> Structure:
        return Structure(len(self.low), tuple(self.taps), self.hidden, tuple(self.products))

    def matrices(self) -> tuple[Matrix, Matrix, Matrix]:
        return self.structure.matrices(np.array(self.weights))

    def __str__(self) -> str:
        structure = self.structure
        inputs = np.unique(structure.sources[structure.sources >= structure.outputs])
        delays = [structure.lags[structure.sources == signal].min() for signal in inputs]
        counts = {"lag": len(self.gains), "unit": self.hidden, "product": len(self.products)}
        parts = ["linear"] if structure.is_linear else []
        parts += [counted(count, noun) for noun, count in counts.items() if count]
        if any(delays):
            parts.append(f"dead time {' and '.join(map(str, delays))}")
        distant = structure.lags[(structure.sources == 0) & (structure.lags > len(self.gains))]
        if len(distant):
            parts.append(f"also lags {distant.min()} to {distant.max()}")
        return ", ".join(parts)


class Ensemble:
    """The members padded to one shape, so that each sample takes a few NumPy calls for them all."""

    def __init__(self, members: Sequence[NarxMember]) -> None:
        structures = [member.structure for member in members]
        self.shares = np.array([member.share for member in members])
        self.reaches = np.array([structure.reach for structure in structures])
        self.low, self.high = (
            np.array([getattr(m, end) for m in members]) for end in ("low", "high")
        )
        self.gains = _stacked([np.array(member.gains) for member in members])
        self.C, self.W, self.V = map(_stacked, zip(*(m.matrices() for m in members), strict=True))
        self.factors = _stacked([structure.factors for structure in structures])
        self.is_first_kind = 2 * np.arange(self.W.shape[1]) < np.array(
            [[m.hidden] for m in members]
        )
        # The signal -1 is the constant 1.
        self.sources = _stacked([np.r_[structure.sources, -1] for structure in structures])
        self.lags = _stacked([np.r_[structure.lags, 0] for structure in structures])

    def simulate(self, inputs: Matrix, given: Matrix) -> Matrix:
        """Follow the given outputs, and then run free."""
        (count, outputs), reach = self.low.shape, int(self.reaches.max())
        block, signals = max(reach, BLOCK_ROWS), outputs + inputs.shape[1] + 1
        past = np.ones((reach + block, count, signals))  # a window that slides along the record
        past[:reach, :, :-1] = np.r_[given[0], inputs[0]]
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
                units: Matrix = np.where(self.is_first_kind, first_kind(z), second_kind(z))
                terms = x.take(a) * x.take(b) * x.take(c)
                y = (self.C @ terms[:, :, None] + self.V @ units[:, :, None])[:, :, 0]
                answers[t] = past[reach + t, :, :outputs] = np.minimum(
                    np.maximum(y, self.low), self.high
                )
                if first + t < len(given):
                    self._follow(past[: reach + t + 1, :, :outputs], given[first + t], first + t)
            mixed[rows] = blended(self.shares, answers)
            past[:reach] = past[length : length + reach]
        return mixed

    def _follow(self, past: np.ndarray, measured: Vector, seen: int) -> None:
        """A member takes measurements as they are until its memory is full. Then it observes."""
        gains = np.where((seen < self.reaches)[:, None], np.eye(1, self.gains.shape[1]), self.gains)
        past[: -gains.shape[1] - 1 : -1] += gains.T[:, :, None] * np.nan_to_num(measured - past[-1])


def blended(shares: Vector, answers: np.ndarray) -> Matrix:
    """Average rows by members by outputs, discounting any answer that strays from the others.

    So one member that diverges on new inputs cannot take the mix with it.
    """
    weights = shares = shares[:, None]
    for _ in range(BLEND_ROUNDS):
        mean = np.sum(weights * answers, axis=1) / np.sum(weights, axis=-2)
        weights = shares / (1.0 + ((answers - mean[:, None]) / BLEND_STRAY) ** 2)
    return np.asarray(mean)


def _stacked(arrays: Sequence[np.ndarray]) -> np.ndarray:
    shape = np.max([array.shape for array in arrays], axis=0)
    return np.array([np.pad(a, [(0, lack) for lack in shape - a.shape]) for a in arrays])
