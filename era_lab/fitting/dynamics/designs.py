"""What the search chooses between, and which choices lie near each other."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

from era_lab.fitting.dynamics.tuning import (
    DECAYS,
    DEGREES,
    FIRST_HORIZONS,
    GROWTH,
    LAGS,
    LONGEST_STAGE,
    ONE_STEP,
    SEASON_WINDOW,
    STAGES,
    UNITS,
)
from era_lab.network.recurrent.structure import Tap, lagged

Rung = TypeVar("Rung", int, float)


@dataclass(frozen=True)
class Design:
    lags: int
    input_lags: int
    delays: tuple[int, ...]  # each input's dead time
    season: int = 0  # where a second window of past outputs begins, if there is one
    hidden: int = 0
    degree: int = 1  # of the polynomial terms
    decay: float = 1.0  # over the noise, so that it suits any level of that
    first_horizon: int = FIRST_HORIZONS[-1]
    is_plain: bool = False  # whether a fixed decay pulls every weight to 0, linear ones too
    saturates: bool = False  # whether outputs stop at the limits on which the records dwell

    @property
    def is_linear(self) -> bool:
        return self.hidden == 0 and self.degree == 1 and not self.saturates

    def taps(self, outputs: int) -> tuple[Tap, ...]:
        window = range(self.season, self.season + SEASON_WINDOW) if self.season else ()
        distant = [lag for lag in window if lag > self.lags]
        seasonal = ((signal, lag) for signal in range(outputs) for lag in distant)
        return (*lagged(outputs, self.lags, self.delays, self.input_lags), *seasonal)

    def with_lags(self, lags: int) -> "Design":
        return replace(self, lags=lags, input_lags=max(self.input_lags + lags - self.lags, 1))

    def horizons(self, last: int) -> list[int]:
        """Grow in stages, and end with the last."""
        stages = (self.first_horizon * GROWTH**k for k in range(STAGES))
        return [*(horizon for horizon in stages if horizon <= min(last / 2, LONGEST_STAGE)), last]

    def neighbours(self) -> Iterator[list["Design"]]:
        """Yield, for each kind of choice, the designs that differ in it alone."""
        yield [self.with_lags(lags) for lags in _beside(self.lags, LAGS)]
        if self.hidden:
            yield [replace(self, hidden=units) for units in _beside(self.hidden, UNITS)]
            yield [replace(self, is_plain=not self.is_plain, first_horizon=ONE_STEP)]
        else:
            yield [replace(self, degree=degree) for degree in DEGREES if degree != self.degree]
        yield [replace(self, decay=decay) for decay in _beside(self.decay, DECAYS)]
        yield [replace(self, first_horizon=h) for h in FIRST_HORIZONS if h != self.first_horizon]
        if self.delays:
            counts = (self.input_lags - 1, self.input_lags + 1)
            yield [replace(self, input_lags=count) for count in counts if count]
            yield [
                replace(self, delays=(*self.delays[:j], other, *self.delays[j + 1 :]))
                for j, delay in enumerate(self.delays)
                for other in sorted({delay // 2, delay - 1, delay + 1})
                if other >= 0 and other != delay
            ]


def _beside(value: Rung, ladder: tuple[Rung, ...]) -> list[Rung]:
    below, above = bisect_left(ladder, value), bisect_right(ladder, value)
    return list(ladder[:below][-1:] + ladder[above:][:1])
