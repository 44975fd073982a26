"""What a scenario expects of an experiment."""

from typing import Self

import pydantic

from era_lab.core.options import Options, option

COSTS = ("ert", "seconds_per_success")  # of a success
TEST_FIGURES = ("median_test_error", "test_error")


class Bounds(Options):
    """What one figure should be: between numbers, or on one side of another experiment's."""

    min: float | None = option(None, "The least acceptable value.")
    max: float | None = option(None, "The greatest acceptable value.")
    above: str | None = option(None, "The name of an experiment whose figure is lower.")
    below: str | None = option(None, "The name of an experiment whose figure is higher.")
    by: float = option(0.0, "The least difference from that experiment's figure.", at_least=0)
    no_worse_than: str | None = option(None, "The name of an experiment that does no better.")
    within: float = option(0.0, "How much worse is allowed, as a share of its figure.", at_least=0)

    @pydantic.model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min is None and self.max is None and not self.rivals:
            raise ValueError("it needs min, max, above, below or no_worse_than")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min = {self.min:g} exceeds max = {self.max:g}")
        if self.by and self.above is None and self.below is None:
            raise ValueError("'by' needs 'above' or 'below'; 'no_worse_than' takes 'within'")
        if self.within and self.no_worse_than is None:
            raise ValueError("'within' needs 'no_worse_than'")
        return self

    @property
    def rivals(self) -> dict[str, str]:
        sides = {"above": self.above, "below": self.below, "no_worse_than": self.no_worse_than}
        return {side: name for side, name in sides.items() if name is not None}

    def __str__(self) -> str:
        pairs = ((">=", self.min), ("<=", self.max))
        return " and ".join(f"{sign} {bound:g}" for sign, bound in pairs if bound is not None)

    def broken_by(self, value: float) -> float | None:
        """Return the limit that the value lies beyond, if any."""
        if self.min is not None and value < self.min:
            return self.min
        return self.max if self.max is not None and value > self.max else None


class ShareBounds(Bounds):
    """What a share, from 0 to 1, should be."""

    min: float | None = option(None, "The least acceptable share.", at_least=0, at_most=1)
    max: float | None = option(None, "The greatest acceptable share.", at_least=0, at_most=1)
    by: float = option(0.0, "The least difference from the other share.", at_least=0, at_most=1)


class Expectations(Options):
    success: ShareBounds | None = option(None, "The share of runs that reach the goal.")
    median_efes: Bounds | None = option(None, "The median EFEs of the successful runs.")
    mean_efes: Bounds | None = option(None, "The mean EFEs of the successful runs.")
    ert: Bounds | None = option(None, "The EFEs of all runs, for each success.")
    seconds_per_success: Bounds | None = option(None, "The time of all runs, for each success.")
    mean_evaluations: Bounds | None = option(None, "The mean function evaluations of all runs.")
    error: Bounds | None = option(None, "The median final error of all runs.")
    median_test_error: Bounds | None = option(None, "The median test error of all runs.")
    test_error: Bounds | None = option(None, "The mean test error of all runs.")

    @property
    def given(self) -> dict[str, Bounds]:
        return {name: bounds for name, bounds in self if bounds is not None}
