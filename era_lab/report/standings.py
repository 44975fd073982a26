"""Who wins on a task and across tasks, as words and as columns."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from era_lab.analysis.comparison import ALPHA, TOLERANCE
from era_lab.analysis.contests import clock_of, handicapped, is_decided_by_error, seconds_per_efe
from era_lab.analysis.curves import Cost
from era_lab.analysis.figures import Figure
from era_lab.analysis.names import short_names, task_name
from era_lab.analysis.numbers import duration, span
from era_lab.analysis.ranking import (
    COST_CRITERIA,
    ERROR_CRITERIA,
    Lead,
    Leagues,
    Rank,
    criteria,
    lead,
)
from era_lab.analysis.result import Result
from era_lab.analysis.table import PLAIN_PYTHON, PLAIN_PYTHON_NOTE, TableColumn
from era_lab.report.differences import p_value, show_figure
from era_lab.scenarios.expectations import COSTS

Methods = Mapping[str, Result]  # one contest, by the names that tell its methods apart

MOST_NAMED = 2  # rivals that are level with a winner
CRITERION_NAMES = {
    "ert": "ERT",
    "seconds_per_success": "time",
    "error": "error",
    "median_test_error": "test error",
    "error_by_efes": "error at equal EFEs",
    "error_by_seconds": "error at equal time",
}
TIMED = (COST_CRITERIA["seconds"], ERROR_CRITERIA["seconds"])


def named(contest: Sequence[Result]) -> Methods:
    return dict(zip(short_names([result.experiment for result in contest]), contest, strict=True))


def contest_heading(contest: Sequence[Result]) -> str:
    return f"{task_name(contest[0].experiment)}, {conditions(contest)}"


def conditions(contest: Sequence[Result]) -> str:
    """Name the goal, and any budget that all the methods share."""
    first = contest[0].experiment
    budgets = [
        f"{key} {value:,.10g}"
        for key, value in first.settings.budgets.items()
        if all(result.experiment.settings.budgets.get(key) == value for result in contest)
    ]
    return ", ".join([first.settings.goal_text, *budgets])


def _shown_criteria(contest: Sequence[Result]) -> dict[str, tuple[str, Figure]]:
    """Give each criterion its label, leaving out one that only repeats another."""
    shown: dict[str, tuple[str, Figure]] = {}
    for name, figure in criteria(contest).items():
        if all(figure is not other for _, other in shown.values()):
            is_time = name == "seconds_per_success"
            shown[name] = f"{clock_of(contest)} time" if is_time else figure.label, figure
    return shown


class Win(NamedTuple):
    figure: str
    winner: str
    value: str
    is_clear: bool
    surety: str

    def __str__(self) -> str:
        word = "Clear" if self.is_clear else "Not clear"
        return f"Least {self.figure}: {self.winner}, at {self.value}. {word}: {self.surety}."


class Findings(NamedTuple):
    wins: list[Win]
    notes: list[str]


def findings(methods: Methods, alpha: float = ALPHA, tolerance: float = TOLERANCE) -> Findings:
    """Name the best method by each criterion, and say if EFEs and time choose different ones."""
    contest, names = list(methods.values()), {result: name for name, result in methods.items()}
    wins = []
    for criterion, (label, figure) in _shown_criteria(contest).items():
        if front := lead(contest, figure, alpha, tolerance):
            show = show_figure(criterion, front.winner)
            value, second = figure.value(front.winner), figure.value(front.runner_up)
            surety = _surety(front, names, show(second) if second < math.inf else None)
            wins.append(Win(label, names[front.winner], show(value), not front.level, surety))
    notes = _disagreement(contest, names)
    # Of n paired starts, winning them all has the two-sided chance 2 / 2^n.
    enough = math.floor(math.log2(2 * max(math.comb(len(contest), 2), 1) / alpha)) + 1
    if wins and is_decided_by_error(contest) and min(result.runs for result in contest) < enough:
        notes.append(f"With fewer than {enough} runs, no gap in the errors can be called clear.")
    if wins and (plain := handicapped(contest)):
        listed = ", ".join(names[result] for result in plain)
        notes.append(f"{PLAIN_PYTHON} In plain Python, and timed against compiled code: {listed}.")
    return Findings(wins, notes)


def _surety(front: Lead, names: Mapping[Result, str], second: str | None) -> str:
    if front.level:
        level = [names[rival] for rival in front.level[:MOST_NAMED]]
        if len(front.level) > MOST_NAMED:
            level.append(f"{len(front.level) - MOST_NAMED} more")
        return f"these runs do not tell it from {' or '.join(level)}"
    behind = f"next is {names[front.runner_up]}, at {second}" if second else "no other succeeded"
    return f"p {p_value(front.p)}; {behind}"


def _disagreement(contest: Sequence[Result], names: Mapping[Result, str]) -> list[str]:
    figures = criteria(contest)
    pair = ERROR_CRITERIA if is_decided_by_error(contest) else COST_CRITERIA
    if pair["seconds"] not in figures:
        return []
    by_efes, by_time = (lead(contest, figures[name]) for name in pair.values())
    if not (by_efes and by_time) or by_efes.winner is by_time.winner:
        return []
    thrifty, quick = names[by_efes.winner], names[by_time.winner]
    said = f"EFEs and time disagree: {thrifty} leads by EFEs, and {quick} by time."
    if (unit := seconds_per_efe(by_time.winner)) > 0:
        ratio = seconds_per_efe(by_efes.winner) / unit
        said += f" One EFE of {thrifty} takes as long as {float(f'{ratio:.2g}'):,g} of {quick}."
    return [said]


def standing_columns(methods: Methods, by: Cost) -> list[TableColumn]:
    """Rank one task's methods by the main criterion, or by the one that goes by time."""
    contest = list(methods.values())
    figures, plain = criteria(contest), handicapped(contest)
    timed = [figures[name] for name in TIMED if name in figures]
    deciding = timed[0] if by == "seconds" and timed else next(iter(figures.values()))
    values = {name: deciding.value(result) for name, result in methods.items()}
    order = sorted(methods, key=lambda name: (math.isnan(values[name]), values[name]))
    results = [methods[name] for name in order]
    columns = [_places(len(order)), TableColumn("method", order, is_number=False)]
    for criterion, (label, figure) in _shown_criteria(contest).items():
        show = show_figure(criterion, contest[0])
        cells = [show(figure.value(result)) for result in results]
        intervals = [span(show, figure.interval(result, 0.95)) for result in results]
        heading = f"{clock_of(contest)} /success" if criterion == "seconds_per_success" else label
        columns.append(TableColumn(heading, cells, intervals=intervals))
    rates = [duration(seconds_per_efe(r)) + (PLAIN_PYTHON if r in plain else "") for r in results]
    return [*columns, TableColumn(f"{clock_of(contest)} /EFE", rates)]


def _places(count: int) -> TableColumn:
    return TableColumn("rank", [str(place) for place in range(1, count + 1)])


class RankingTable(NamedTuple):
    title: str
    columns: list[TableColumn]
    notes: list[str]


def ranking_tables(leagues: Leagues, by: Cost = "efes") -> list[RankingTable]:
    """Return a table for the tasks that had successes, and one for those judged by their errors."""
    rankings, tables = leagues.rankings(), []
    costs = {name: ranking for name, ranking in rankings.items() if name in COSTS}
    errors = {name: ranking for name, ranking in rankings.items() if name not in COSTS}
    for group, pair in ((errors, ERROR_CRITERIA), (costs, COST_CRITERIA)):
        if group:
            is_timed = by == "seconds" and pair["seconds"] in group
            deciding = pair["seconds"] if is_timed else next(iter(group))
            tables.append(_ranking_table(group, deciding, pair, leagues.plain_python))
    return tables


def _ranking_table(
    rankings: Mapping[str, list[Rank]], deciding: str, pair: Mapping[Cost, str], plain: set[str]
) -> RankingTable:
    first, criterion = rankings[deciding], CRITERION_NAMES[deciding]
    tasks, methods = len(first[0].places), [rank.method for rank in first]
    marked = [method + PLAIN_PYTHON if method in plain else method for method in methods]
    columns = [_places(len(first)), TableColumn("method", marked, is_number=False)]
    if deciding in COSTS:
        title = f"by tasks solved, and then by {criterion}"
        columns.append(TableColumn("tasks solved", [f"{rank.solved} of {tasks}" for rank in first]))
    else:
        title = f"by the mean rank of the median {criterion}"
        columns.append(TableColumn("mean rank", [f"{rank.mean_place:.2f}" for rank in first]))
    columns.append(TableColumn("tasks won", [str(rank.wins) for rank in first]))

    leaders = {}
    for name, ranking in rankings.items():
        by_method = {rank.method: rank for rank in ranking if len(rank.places) == tasks}
        if by_method.keys() != set(methods):  # it ranks another table
            continue
        leaders[name] = list(by_method)
        ranks = [by_method[method] for method in methods]
        cells = [_ratio(rank.ratio) for rank in ranks]
        intervals = [span(_ratio, rank.interval) for rank in ranks]
        if all((cells, intervals) != (column.cells, column.intervals) for column in columns):
            heading = f"{CRITERION_NAMES[name]} /best"
            columns.append(TableColumn(heading, cells, intervals=intervals))

    notes = [PLAIN_PYTHON_NOTE] if marked != methods else []
    by_efes, by_time = (leaders.get(name) for name in pair.values())
    if by_efes and by_time and by_efes != by_time:
        place = next(k for k, method in enumerate(by_efes) if method != by_time[k])
        notes.append(
            f"EFEs and time disagree: rank {place + 1} goes to {by_efes[place]} by EFEs, "
            f"and to {by_time[place]} by time."
        )
    return RankingTable(f"{len(methods)} methods on {tasks} tasks, {title}", columns, notes)


def _ratio(ratio: float | None) -> str:
    if ratio is None or math.isinf(ratio):
        return "-"
    if ratio >= 1e6:
        return f"{ratio:.1e}"
    return f"{ratio:,.2f}" if ratio < 100 else f"{ratio:,.0f}"
