"""What a fit tells its user, as plain data. The command line and the interface only draw it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
import pydantic

from era_lab.core.arrays import Indices, Matrix
from era_lab.text import printable

Metrics: TypeAlias = dict[str, float | None]
Kind: TypeAlias = Literal["regression", "classification", "dynamic"]

METRIC_TITLES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced",
    "auc": "AUC",
    "log_loss": "log loss",
}
SHOWN_INPUTS = 30
MOST_ROWS = 10**8  # that a file may claim to have held out
ENDINGS = {
    "epochs": "ran for the epochs allotted, as is usual",
    "stalled": "stopped improving",
    "stationary": "stopped improving",
    "finished": "settled",
    "diverged": "diverged",
    "cancelled": "were cut short",
}


@dataclass(frozen=True)
class Score:
    """For one target: rmse, mae and r2, or accuracy, balanced_accuracy, auc, log_loss."""

    target: str
    training: Metrics  # the returned model, on the rows that it was trained on
    held_out: Metrics | None = None  # None if no rows were held out
    baseline: Metrics | None = None  # a linear model, on the same held-out rows
    # 95% intervals of the main held-out figures.
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict, kw_only=True)
    # `held_out` counts every row. This leaves out the report's suspects, if any were held out.
    without_suspects: Metrics | None = field(default=None, kw_only=True)
    # Only in files of version 2: the figure from a random split of related rows.
    if_unrelated: Metrics | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Suspect:
    """A cell so far from all else that training left its row out. The figures still count it."""

    row: int
    target: str  # the cell's column, which may also be an input
    value: float | None  # a model file does not keep it
    expected: float


@dataclass(frozen=True, eq=False)
class Report:
    """`actual`, `predicted` and `confusion` are of the held-out rows, or else the training rows."""

    __pydantic_config__ = pydantic.ConfigDict(arbitrary_types_allowed=True)

    kind: Kind
    rows: int
    inputs: list[str]  # the columns that the model reads
    held_out_rows: Indices  # their numbers in the table
    refitted: bool  # whether the model went on to learn from the held-out rows
    interrupted: bool
    seed: int
    networks: list[str]  # each member's layers, such as "5-12-1"
    optimiser: str
    strategy: str
    stops: dict[str, int]  # how many of the members ended for each reason
    scores: Annotated[Sequence[Score], pydantic.Field(min_length=1)]
    notices: list[str]
    actual: Matrix | None = None  # regression: one column a target
    predicted: Matrix | None = None
    classes: list[str] = field(default_factory=list)
    confusion: Indices | None = None  # classification: one row for each actual class
    testing: str = ""  # how the figures were found, if not from one split of independent rows
    recipes: dict[str, float] = field(default_factory=dict)  # the share of each in the model
    suspects: list[Suspect] = field(default_factory=list)

    @classmethod
    def of(cls, summary: dict[str, Any]) -> Self:
        """Undo `summary`. The rows' numbers are gone, so zeros stand for them."""
        arrays = _Counts.model_validate(summary)
        restored = {
            "held_out_rows": np.zeros(arrays.held_out, np.int64),
            "confusion": None if arrays.confusion is None else np.array(arrays.confusion),
        }
        # Version 1 did not keep the inputs.
        return pydantic.TypeAdapter(cls).validate_python({"inputs": []} | summary | restored)

    @property
    def description(self) -> str:
        count, shapes = len(self.networks), ", ".join(dict.fromkeys(self.networks))
        what = f"A mix of {count} networks" if count > 1 else "One network"
        if len(self.recipes) > 1:
            shapes = ", ".join(f"{share:.0%} {name}" for name, share in self.recipes.items())
        how = " with ".join(filter(None, (self.optimiser, self.strategy)))
        endings: Counter[str] = Counter()
        for stop, members in self.stops.items():
            endings[ENDINGS.get(stop, "finished")] += members
        ended = "; ".join(f"{n if len(endings) > 1 else 'all'} {e}" for e, n in endings.items())
        if count == 1:
            ended = ended.replace("all ", "it ", 1).replace("were", "was")
        inputs = printable(", ".join(self.inputs[:SHOWN_INPUTS]))
        if len(self.inputs) > SHOWN_INPUTS:
            inputs += f" and {len(self.inputs) - SHOWN_INPUTS:,} more"
        text = f"{what} ({shapes}), trained by {how}: {ended}. Seed {self.seed}."
        return f"{text} Inputs: {inputs}." if inputs else text

    @property
    def explanation(self) -> str:
        """Say which rows and which weights the figures come from."""
        if not (held := len(self.held_out_rows)):
            return "No rows were held out, so the figures say nothing of new data."
        text = f"{held:,} of {self.rows:,} rows took no part in training or selection."
        if self.refitted:
            return f"{self.testing or text} The networks were then refitted on all the rows."
        return f"{self.testing or text} The model is the one that was measured."

    def table(self) -> list[list[str]]:
        """Return the scores as rows of text, the headings first."""
        names = list(self.scores[0].training)
        lines = [["target", "", *(METRIC_TITLES[name] for name in names)]]
        for score in self.scores:
            parts = {
                "held out": score.held_out,
                "  without suspects": score.without_suspects,
                "  if rows are unrelated": score.if_unrelated,
                "linear baseline": score.baseline,
                "training": score.training,
            }
            target = printable(score.target)
            for title, metrics in parts.items():
                if metrics is not None:
                    lines.append([target, title, *(_figure(n, metrics[n]) for n in names)])
                    target = ""
                if title == "held out" and score.intervals:
                    spans = [score.intervals.get(name) for name in names]
                    shown = [
                        _span(n, span) if span else "" for n, span in zip(names, spans, strict=True)
                    ]
                    lines.append(["", "  95% interval", *shown])
        return lines

    def summary(self) -> dict[str, Any]:
        """Return all but the rows' own values, ready for JSON."""
        names = "kind rows inputs refitted interrupted seed networks optimiser strategy stops"
        summary = {name: getattr(self, name) for name in names.split()}
        summary |= {"testing": self.testing, "recipes": self.recipes}
        summary["suspects"] = list(map(asdict, self.suspects))
        summary["notices"] = list(map(str, self.notices))
        summary |= {"held_out": len(self.held_out_rows), "scores": list(map(asdict, self.scores))}
        if self.confusion is not None:
            summary |= {"classes": self.classes, "confusion": self.confusion.tolist()}
        return summary

    def stored(self) -> dict[str, Any]:
        """Return the summary for a model file, which names the slips without quoting them."""
        suspects = [
            asdict(replace(slip, value=None, expected=float(f"{slip.expected:.3g}")))
            for slip in self.suspects
        ]
        return self.summary() | {"suspects": suspects}

    def __str__(self) -> str:
        table = self.table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        rows = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        return "\n".join([self.description, *rows, self.explanation, *self.notices])


class _Counts(pydantic.BaseModel):
    """What a summary has in place of the report's arrays."""

    model_config = pydantic.ConfigDict(defer_build=True)

    held_out: int = pydantic.Field(ge=0, le=MOST_ROWS)
    confusion: list[list[int]] | None = None


def _figure(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    forms = {"accuracy": ".1%", "balanced_accuracy": ".1%", "r2": ".4f", "auc": ".3f"}
    return format(value, forms.get(name, ".4g"))


def _span(name: str, ends: tuple[float, float]) -> str:
    return "-".join(format(end, ".0%" if name == "accuracy" else ".3g") for end in ends)
