"""The members of a mix as the model file holds them, and how their answers are blended."""

from typing import Annotated, Self

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from era_lab.core.arrays import Matrix, Vector
from era_lab.models.files import Stored
from era_lab.network.recurrent.structure import Structure
from era_lab.text import counted, printable

# A file that claims more than these is refused.
LONGEST_LAG = 20_000
MOST_MEMBERS = 100

BLEND_STRAY = 0.3  # so many standard deviations from the mix halve a member's share
BLEND_ROUNDS = 5  # of reweighting, by when that mean has settled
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
    # The weights of its own one-step misses, the newest first. In a free run there are no new ones.
    moving_average: list[float] = pydantic.Field(default_factory=list, repr=False)
    # If it models logarithms, each output's scale over its centre. See `to_logarithms`.
    log_rates: list[pydantic.PositiveFloat] = pydantic.Field(default_factory=list)
    name: str = pydantic.Field(default="", max_length=100)  # of a classical form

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
        if len(self.moving_average) > own.max(initial=0):
            raise ValueError("its moving average is longer than its memory")
        if len(self.log_rates) not in (0, structure.outputs):
            raise ValueError("it must model the logarithms of all its outputs, or of none")
        return self

    @property
    def structure(self) -> Structure:
        return Structure(len(self.low), tuple(self.taps), self.hidden, tuple(self.products))

    @property
    def is_linear(self) -> bool:
        """Whether its equation is. It may still be held within limits."""
        return self.structure.is_linear and not self.log_rates

    def matrices(self) -> tuple[Matrix, Matrix, Matrix]:
        return self.structure.matrices(np.array(self.weights))

    def __str__(self) -> str:
        if self.name:
            return (
                f"{printable(self.name)}, of logarithms" if self.log_rates else printable(self.name)
            )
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


def to_logarithms(outputs: np.ndarray, rates: ArrayLike) -> np.ndarray:
    """Turn scaled outputs into log(y / centre). One that is not positive becomes missing."""
    growth = outputs * rates
    return np.asarray(np.log1p(np.where(growth > -1, growth, np.nan)))


def from_logarithms(logarithms: np.ndarray, rates: ArrayLike) -> np.ndarray:
    return np.asarray(np.expm1(logarithms) / rates)


def blended(shares: Vector, answers: np.ndarray) -> Matrix:
    """Average rows by members by outputs, discounting any answer that strays from the others.

    So one member that diverges on new inputs cannot take the mix with it.
    """
    weights = shares = shares[:, None]
    for _ in range(BLEND_ROUNDS):
        mean = np.sum(weights * answers, axis=1) / np.sum(weights, axis=-2)
        weights = shares / (1.0 + ((answers - mean[:, None]) / BLEND_STRAY) ** 2)
    return np.asarray(mean)
