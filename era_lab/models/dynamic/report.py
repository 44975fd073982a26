"""What the fit of a dynamic system tells its user, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import numpy as np
import pydantic

from era_lab.core.arrays import Indices, Matrix
from era_lab.models.files import Stored
from era_lab.models.report import FitReport, Metrics, Score
from era_lab.text import printable

DRAWN_ROWS = 600  # about one for each pixel of a chart
NAMED_MEMBERS = 3  # so that the description stays a line or two


class RunExcerpt(Stored):
    """The beginning of one output's free run."""

    name: str
    measured: list[float | None]
    simulated: list[float]
    linear: list[float]
    ahead: list[int] = pydantic.Field(default_factory=list)  # how long the run had been free

    @pydantic.model_validator(mode="after")
    def _has_whole_rows(self) -> Self:
        if not len(self.measured) == len(self.simulated) == len(self.linear):
            raise ValueError("its curves must be equally long")
        return self


@dataclass(frozen=True)
class DynamicsScore(Score):
    """`training`, `held_out` and `baseline` are of free runs."""

    one_step: Metrics | None = None  # on the held-out rows, with every earlier output given
    baseline_one_step: Metrics | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class DynamicsReport(FitReport):
    """`predicted` holds the free runs, and `networks` each member's lags and size."""

    scores: Annotated[Sequence[DynamicsScore], pydantic.Field(min_length=1)]
    linear: Matrix | None = None  # the linear baseline's free runs
    ahead: Indices | None = None  # for each of their rows, how long its run had been free
    shares: list[float]  # of the members
    tried: int  # models in the search
    horizon: int  # the samples in the longest of those free runs
    baseline_equations: list[str] = field(default_factory=list)  # its transfer functions

    @property
    def description(self) -> str:
        ranked = sorted(zip(self.shares, self.networks, strict=True), reverse=True)
        mix = "; ".join(f"{name} ({share:.0%})" for share, name in ranked[:NAMED_MEMBERS])
        mix += "; and others." if len(ranked) > NAMED_MEMBERS else "."
        what = f"A mix of {len(self.shares)}" if len(self.shares) > 1 else "The best"
        inputs = f"from {printable(', '.join(self.inputs))}" if self.inputs else "with no input"
        return f"{what} of {self.tried} models, {inputs}: {mix} Seed {self.seed}."

    @property
    def explanation(self) -> str:
        runs = f"A free run sees no measured output for up to {self.horizon:,} samples."
        return f"{runs} {super().explanation}"

    def table(self) -> list[list[str]]:
        lines = [["output", "RMSE", "free run", "one step", "free-run R²"]]
        for score in self.scores:
            parts = {
                "held out": (score.held_out, score.one_step),
                "linear baseline": (score.baseline, score.baseline_one_step),
                "training": (score.training, None),
            }
            name = printable(score.target)
            for title, (free, step) in parts.items():
                if free is not None:
                    r2 = "-" if free["r2"] is None else f"{free['r2']:.4f}"
                    one_step = f"{step['rmse']:.4g}" if step else "-"
                    lines.append([name, title, f"{free['rmse']:.4g}", one_step, r2])
                    name = ""
        return lines

    @property
    def verdict(self) -> str:
        sentences = [
            f"A free run on later rows misses {score.target} by {score.held_out['rmse']:.3g} "
            f"(RMSE), and a linear model's by {score.baseline['rmse']:.3g}."
            for score in self.scores
            if score.held_out and score.baseline
        ]
        return " ".join(sentences) or self.explanation

    def excerpts(self) -> list[RunExcerpt]:
        """Return the start of each output's free run, if the rows' own values are at hand."""
        if self.actual is None or self.predicted is None or self.linear is None:
            return []
        return [
            RunExcerpt(
                name=score.target,
                measured=[None if np.isnan(y) else y for y in self.actual[:DRAWN_ROWS, k].tolist()],
                simulated=self.predicted[:DRAWN_ROWS, k].tolist(),
                linear=self.linear[:DRAWN_ROWS, k].tolist(),
                ahead=[] if self.ahead is None else self.ahead[:DRAWN_ROWS].tolist(),
            )
            for k, score in enumerate(self.scores)
        ]

    def summary(self) -> dict[str, Any]:
        keys = "shares", "tried", "horizon", "baseline_equations"
        return super().summary() | {key: getattr(self, key) for key in keys}
