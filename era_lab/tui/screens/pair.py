"""The paired tests of two marked rows."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup

from era_lab.analysis.comparison import ALPHA, TOLERANCE, compare_methods
from era_lab.errors import InputError
from era_lab.report.differences import line
from era_lab.tui.rows import ExperimentRow
from era_lab.tui.screens.prompt import Dialogue
from era_lab.tui.widgets.words import Words

Parts = list[str | tuple[str, str]]

TONES = {"better": "$text-success", "worse": "$text-error", "same": ""}


def paired_tests(a: ExperimentRow, b: ExperimentRow, rows: Sequence[ExperimentRow]) -> Parts:
    """This reads the runs, so it belongs in the background."""
    if not (a.figures.runs and b.figures.runs):
        raise InputError("Both rows need finished runs before they can be compared.")
    if a.contest != b.contest:
        raise InputError(f"Rows {a.number} and {b.number} differ in their task or their goal.")
    # Count the methods as `compare` does, so that the verdicts are the same.
    scenarios = {id(a.scenario), id(b.scenario)}
    rivals = [row for row in rows if row.contest == a.contest and id(row.scenario) in scenarios]
    methods = sum(row.figures.runs > 0 for row in rivals)
    found = compare_methods(a.result(), b.result(), methods)
    rule = (
        f"Over {found.starts:,} pairs of runs. Row {b.number} is better or worse where p is below "
        f"{ALPHA:g}, allowing for all pairs of {methods} methods, and a cost or an error "
        f"moves by over {TOLERANCE:.0%}."
    )
    return [
        (f"from {a.number} {a.label}\n  to {b.number} {b.label}\n\n", "bold"),
        *((f"{line(found, d)}\n", TONES[d.verdict]) for d in found.telling),
        (f"\n{rule}", "$text-muted"),
    ]


class Pair(Dialogue):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "dismiss", "Close")]

    def __init__(self, parts: Parts) -> None:
        super().__init__()
        self._parts = parts

    def compose(self) -> ComposeResult:
        with VerticalGroup() as box:
            box.border_title, box.border_subtitle = "Paired tests", "esc Close"
            yield Words()

    def on_mount(self) -> None:
        self.query_one(Words).show(*self._parts)
