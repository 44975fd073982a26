"""The best settings as lines of text, and as a page."""

from collections.abc import Container, Mapping, Sequence
from itertools import combinations

from era_lab.charts.description import BLACK, COLOURS, Axis, Chart, Ink, Mark, Panel
from era_lab.models.insight.answers import figure, responses
from era_lab.models.insight.goals import Aim
from era_lab.models.insight.optimum import Optimum
from era_lab.models.table import FittedModel
from era_lab.models.wording import estimate, setting
from era_lab.report.frame import Document, Section, text_table
from era_lab.text import aligned, in_words

FRONT, COMPROMISE = Ink(COLOURS[0], "dots"), Ink(BLACK, "dots", symbol="X")
MOST_PANELS = 6  # every pair of four goals
EXTREMES = {"max": "the highest", "min": "the lowest"}
AS_GOOD = "These are as good, within the model's error"
TRADE_OFFS = "The front, where none beats another on every goal"
WHOLE = "Whole numbers stay whole, unless the option 'continuous' names their column."


class Advice:
    """An optimum with what was asked: the goals, the fixed inputs, and every limit as typed."""

    def __init__(
        self,
        model: FittedModel,
        best: Optimum,
        goals: Mapping[str, Aim],
        level: float,
        fixed: Container[str],
        limits: Sequence[str],
    ) -> None:
        self.model, self.best, self.goals, self.level, self.fixed = model, best, goals, level, fixed
        self.limits = limits
        others = [target.name for target in model.amounts if target.name not in goals]
        self.shown = [*goals, *others]

    def lines(self) -> list[str]:
        lines = [*self._estimates(), "", *_indented(self._settings()[1:])]
        if self.best.whole:
            lines += ["", WHOLE]
        if self.best.doubts:
            lines += ["", *self._doubts()]
        if others := self.best.front or self.best.alternatives:
            lines += ["", f"{self._others_title}:", *_indented(self._table(others))]
        return lines

    def document(self) -> Document:
        opening = {
            "What was asked": self._request(),
            "What to expect": ". ".join(self._estimates()) + ".",
        }
        if self.best.doubts:
            opening["What to distrust"] = " ".join(self._doubts())
        sections = [Section("Settings", [text_table(self._settings(), words=3)])]
        if others := self.best.front or self.best.alternatives:
            charts = [self.front_chart()] if self.best.front else []
            sections.append(
                Section(self._others_title, [*charts, text_table(self._table(others), 0)])
            )
        return Document(f"The best settings for {', '.join(self.goals)}", opening, sections)

    def front_chart(self) -> Chart:
        panels, others = [], [one for one in self.best.front if one.inputs != self.best.inputs]
        for first, second in list(combinations(self.goals, 2))[:MOST_PANELS]:
            marks = [
                Mark(_values(some, first), _values(some, second), ink)
                for some, ink in ((others, FRONT), ([self.best], COMPROMISE))
            ]
            panels.append(Panel(f"{second} against {first}", Axis(first), Axis(second), marks))
        title = "The trade-off, with X at the compromise"
        caption = "Each point is a setting that cannot gain on one goal without losing on another."
        return Chart("front", title, caption, panels, {}, columns=min(len(panels), 3))

    @property
    def _others_title(self) -> str:
        return TRADE_OFFS if self.best.front else AS_GOOD

    def _request(self) -> str:
        aims = [
            f"{EXTREMES[aim]} {name}" if isinstance(aim, str) else f"{name} near {aim:g}"
            for name, aim in self.goals.items()
        ]
        within = f", with {'; '.join(self.limits)}" if self.limits else ""
        return f"Settings for {in_words(aims)}{within}."

    def _estimates(self) -> list[str]:
        names, best = responses(self.model), self.best
        return [
            estimate(self.model, names.index(n), best.predictions[n], best.intervals[n], self.level)
            for n in self.shown
        ]

    def _doubts(self) -> list[str]:
        return [f"Take care: {doubt}." for doubt in self.best.doubts]

    def _settings(self) -> list[list[str]]:
        rows = [["input", "value", "note"]]
        for part in self.model.inputs:
            applies = {
                "fixed": part.name in self.fixed,
                "whole": part.name in self.best.whole,
                "at its limit": part.name in self.best.at_limits,
            }
            notes = ", ".join(note for note, is_so in applies.items() if is_so)
            rows.append([part.name, setting(part, self.best.inputs[part.name]), notes])
        return rows

    def _table(self, others: list[Optimum]) -> list[list[str]]:
        inputs = [part for part in self.model.inputs if part.name not in self.fixed]
        rows = [[*self.shown, *(part.name for part in inputs)]]
        for one in others:
            widths = (one.intervals[name][1] - one.intervals[name][0] for name in self.shown)
            values = map(figure, (one.predictions[name] for name in self.shown), widths)
            rows.append([*values, *(setting(part, one.inputs[part.name]) for part in inputs)])
        return rows


def _values(settings: list[Optimum], response: str) -> list[float]:
    return [one.predictions[response] for one in settings]


def _indented(table: list[list[str]]) -> list[str]:
    return [f"  {line}" for line in aligned(table).split("\n")]
