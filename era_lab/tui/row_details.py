"""What is said of a row beside the table: its details, and its paired tests with another."""

import math
from collections.abc import Iterator, Sequence

from era_lab.analysis.comparison import ALPHA, TOLERANCE, compare_methods
from era_lab.analysis.figures import FIGURES
from era_lab.analysis.numbers import duration, percent, span, three_digits
from era_lab.analysis.result import OTHER
from era_lab.analysis.table import PLAIN_PYTHON_NOTE, describe_tuning
from era_lab.errors import InputError
from era_lab.execution.job import State
from era_lab.report.differences import line
from era_lab.scenarios.experiment import Experiment
from era_lab.scenarios.published import Published
from era_lab.scenarios.races import GridRace, tuning_of
from era_lab.tui.row_views import cost
from era_lab.tui.rows import ExperimentRow
from era_lab.tui.widgets.words import Phrase

TONES = {"better": "$text-success", "worse": "$text-error", "same": ""}
MARKS = {
    "pass": ("✓", "$text-success"),
    "inconclusive": ("? inconclusive:", "$text-warning"),
    "fail": ("✗", "$text-error"),
}


def details(row: ExperimentRow, by_error: bool) -> Iterator[Phrase]:
    """Say what a narrow table has no room for."""
    figures, experiment = row.figures, row.experiment
    if figures.problem or experiment is None:
        yield f"ERROR {figures.problem}", "$text-error"
        return
    if isinstance(experiment, GridRace):
        count, figure = len(experiment.candidates), FIGURES[experiment.best.by].label
        yield f"{count:,} settings race by {figure}. The winner then trains from fresh starts."
        return
    settings = experiment.settings
    yield " ".join(filter(None, experiment.labels.values())), "bold"
    runs = f"{figures.runs:,} of {row.runs:,} runs"
    yield f"  {runs}, {settings.goal_text}, seed {settings.seed}. ", "$text-muted"
    if row.state is State.COMPILING:
        yield "Compiling its methods. That happens once: later runs start at once. "
    if row.state is State.UNFINISHED:
        yield "The store has no more yet. Any that are added will show here. "
    if row.is_in_first_run:
        yield f"In training: {row.live[0]}. "
    if figures.runs:
        yield from _errors(row, experiment) if by_error else _successes(row, experiment)
    for verdict in figures.verdicts:
        mark, tone = MARKS[verdict.status]
        yield f"{mark} {verdict}. ", tone
    if tuning := tuning_of(experiment):
        yield f"Tuned: {describe_tuning(tuning)} "
    if experiment.published is not None:
        yield _citation(experiment.published), "$text-muted"
    if row.is_handicapped:
        yield PLAIN_PYTHON_NOTE, "$text-muted"


def _timed(seconds: float, experiment: Experiment) -> str:
    if math.isnan(seconds):
        return "; no time was stored. "
    return f", or {duration(seconds)} of {'wall' if experiment.is_wall_timed else 'CPU'} time. "


def _errors(row: ExperimentRow, experiment: Experiment) -> Iterator[str]:
    figures = row.figures
    interval = span(three_digits, figures.error_interval)
    yield f"Median error {three_digits(figures.error)} {interval}".rstrip()
    if row.has_test_error:
        show = row.show_test_error
        interval = span(show, figures.test_interval)
        yield f", test error {show(figures.test_error)} {interval}".rstrip()
    yield f", after {cost(figures.run_efes)} EFEs{_timed(figures.run_seconds, experiment)}"
    settings = experiment.settings
    if settings.goal is None and not settings.budgets and figures.success > 0:
        yield f"{percent(figures.success)}% succeeded. {figures.success_means} "


def _successes(row: ExperimentRow, experiment: Experiment) -> Iterator[str]:
    figures = row.figures
    if figures.success > 0:
        yield f"ERT {cost(figures.ert)} {span(cost, figures.ert_interval)}".strip()
        yield _timed(figures.seconds, experiment)
    else:
        yield from _errors(row, experiment)
    ends = []
    for level, share in figures.minima.items():
        place = "short of the goal elsewhere" if level == OTHER else f"at the minimum {level}"
        if share:
            ends.append(f"{percent(share)}% {place}")
    if ends:
        yield f"Failures: {', '.join(ends)}. "


def _citation(paper: Published) -> str:
    given = {
        "Table": paper.table,
        "success": None if paper.success is None else f"{percent(paper.success)}%",
        "median EFEs": paper.median_efes,
        "mean evaluations": paper.mean_evaluations,
        "mean test error": paper.test_error,
    }
    listed = [f"{name} {value}" for name, value in given.items() if value is not None]
    return f"{', '.join([paper.source, *listed])}. {paper.note or ''}"


def paired_tests(a: ExperimentRow, b: ExperimentRow, rows: Sequence[ExperimentRow]) -> list[Phrase]:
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
