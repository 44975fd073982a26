"""What a fit tells its user, as plain data. The command line and the interface only draw it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
import pydantic

from era_lab.core.arrays import Indices, Matrix
from era_lab.models.gathering import gathered
from era_lab.text import aligned, amount, counted, in_words, printable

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
SHOWN_INPUTS = 20  # by name; the rest are counted
JUDGED_TARGETS = 4  # that the verdict speaks of
MOST_ROWS = 10**8  # that a file may claim to have held out
ENDINGS = {
    "epochs": "ran for the epochs allotted, as is usual",
    "stalled": "stopped improving",
    "stationary": "stopped improving",
    "finished": "settled",
    "diverged": "diverged",
    "cancelled": "got cut short",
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


class Catch(NamedTuple):
    """The rows that are predicted as the second of two classes, at some threshold."""

    threshold: float
    caught: pydantic.NonNegativeInt  # of that class
    false_alarms: pydantic.NonNegativeInt  # of the first
    is_used: bool  # whether this is the model's own threshold


@dataclass(frozen=True, eq=False)
class FitReport:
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
    form: str = ""  # such as "a quadratic", if the model is no network
    equations: list[str] = field(default_factory=list)  # of such a model, if they are short
    monotone: dict[str, int] = field(default_factory=dict)  # the direction of some inputs
    costs: list[float] = field(default_factory=list)  # of missing each class, if they were given
    catches: list[Catch] = field(default_factory=list)  # for two classes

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
    def verdict(self) -> str:
        """Say how good the model is."""
        sentences = [self._how_good(score) for score in self.scores[:JUDGED_TARGETS]]
        if len(self.scores) > JUDGED_TARGETS:
            sentences.append("The table has the other targets.")
        return printable(" ".join(filter(None, sentences)))

    def _how_good(self, score: Score) -> str:
        figures = score.held_out or score.training
        name = "rmse" if "rmse" in figures else "accuracy"
        if (value := figures.get(name)) is None:
            return ""
        show = "{:.1%}".format if name == "accuracy" else partial(amount, digits=4)
        shown = show(value)
        if ends := score.intervals.get(name):
            shown += f" (95% interval: {_span(name, ends, ' to ')})"
        words = "On rows that it " + ("had not seen" if score.held_out else "learnt from")
        if name == "accuracy":
            words += f", the model gave the right {score.target} in {shown}."
            if self.confusion is not None and (total := self.confusion.sum()):
                share = self.confusion.sum(axis=1).max() / total
                words += f" Always answering with the commonest class would score {share:.1%}."
        else:
            words += f", the model's typical error in {score.target} was {shown}"
            if (r2 := figures.get("r2")) is not None:
                words += f", and it explained {_explained(r2)} of the variation"
            words += "."
        if (linear := (score.baseline or {}).get(name)) is not None:
            noun = "score" if name == "accuracy" else "error"
            words += f" The linear baseline's {noun} was {show(linear)}."
        return words

    @property
    def description(self) -> str:
        """Say what the model is, and what it has been held to."""
        count = len(self.networks)
        what = self.form or (f"a mix of {count} networks" if count > 1 else "one network")
        inputs = self.inputs[:SHOWN_INPUTS]
        if len(self.inputs) > SHOWN_INPUTS:
            inputs.append(f"{len(self.inputs) - SHOWN_INPUTS:,} more")
        sentences = [f"The model is {what}."]
        if inputs:
            sentences.append(f"It reads {in_words(inputs)}.")
        subject = f"The probability of {self.classes[-1]}" if self.classes else "Its prediction"
        for sign, verb in ((1, "falls"), (-1, "rises")):
            if names := [name for name, own in self.monotone.items() if own == sign]:
                sentences.append(f"{subject} never {verb} with more {' or '.join(names)}.")
        if len(self.costs) == len(self.classes) == 2:
            threshold = self.costs[0] / sum(self.costs)
            sentences.append(
                f"It predicts {self.classes[1]} above a probability of {threshold:.3g}."
            )
        elif self.costs:
            costs = [
                f"{amount(c)} for {name}" for name, c in zip(self.classes, self.costs, strict=False)
            ]
            sentences.append(f"It counts a miss as costing {in_words(costs)}.")
        return printable(" ".join(sentences))

    @property
    def making(self) -> str:
        """Say how the model was trained, for those who ask."""
        kinds = ", ".join(dict.fromkeys(self.networks))
        if len(self.recipes) > 1:
            kinds = ", ".join(f"{share:.0%} {name}" for name, share in self.recipes.items())
        how = " with ".join(filter(None, (self.optimiser, self.strategy)))
        if not self.stops:  # a dynamic model's description lists its members
            return printable(f"Trained by {how}.")
        endings: Counter[str] = Counter()
        for stop, members in self.stops.items():
            endings[ENDINGS.get(stop, "finished")] += members
        ended = "; ".join(f"{count} {ending}" for ending, count in endings.items())
        networks = counted(len(self.networks), "network")
        return printable(f"{networks} ({kinds}), trained by {how}: {ended}. Seed {self.seed}.")

    @property
    def explanation(self) -> str:
        """Say which rows and which weights the figures come from."""
        if not (held := len(self.held_out_rows)):
            return "No rows were held out, so the figures say nothing of new data."
        text = f"{held:,} of {self.rows:,} rows took no part in training or selection."
        if self.refitted:
            return f"{self.testing or text} The model was then refitted on all the rows."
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

    def threshold_table(self) -> list[list[str]]:
        """Return what each threshold catches as rows of text, if there are two classes."""
        if not self.catches or self.confusion is None or len(self.classes) != 2:
            return []
        others, members = self.confusion.sum(axis=1).tolist()
        second = printable(self.classes[1])
        lines = [["threshold", f"{second} caught", "false alarms", "precision"]]
        for threshold, caught, false_alarms, is_used in self.catches:
            lines.append(
                [
                    f"{threshold:.3g} (in use)" if is_used else f"{threshold:.3g}",
                    f"{caught:,} of {members:,} ({_share(caught, members)})",
                    f"{false_alarms:,} of {others:,} ({_share(false_alarms, others)})",
                    _share(caught, caught + false_alarms),
                ]
            )
        return lines

    def summary(self) -> dict[str, Any]:
        """Return all but the rows' own values, ready for JSON."""
        names = "kind rows inputs refitted interrupted seed networks optimiser strategy stops"
        summary = {name: getattr(self, name) for name in names.split()}
        names = "testing recipes form equations monotone costs catches"
        summary |= {name: getattr(self, name) for name in names.split()}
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
        tables = [aligned(table) for table in (self.table(), self.threshold_table()) if table]
        parts = [self.verdict, self.description, *self.equations, *tables, self.explanation]
        return "\n".join([*parts, *gathered(self.notices)])


class _Counts(pydantic.BaseModel):
    """What a summary has in place of the report's arrays."""

    model_config = pydantic.ConfigDict(defer_build=True)

    held_out: int = pydantic.Field(ge=0, le=MOST_ROWS)
    confusion: list[list[int]] | None = None


def _figure(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    forms = {"accuracy": ".1%", "balanced_accuracy": ".1%", "r2": ".4f", "auc": ".3f"}
    return format(value, forms[name]) if name in forms else amount(value)


def _span(name: str, ends: tuple[float, float], between: str = "-") -> str:
    return between.join(f"{end:.0%}" if name == "accuracy" else amount(end, 3) for end in ends)


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "-"


def _explained(r2: float) -> str:
    if r2 <= 0:
        return "none"
    return "over 99.9%" if r2 > 0.999 else f"{r2:.1%}"
