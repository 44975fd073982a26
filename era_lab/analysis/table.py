"""A scenario's results as a table of text, for any view to draw."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from era_lab.analysis.agreement import agreement, median_agrees, success_agrees
from era_lab.analysis.contests import (
    clock_of,
    contests,
    handicapped,
    is_decided_by_error,
    success_tells,
)
from era_lab.analysis.figures import FIGURES, Figure
from era_lab.analysis.names import setting_text, short_names, task_name
from era_lab.analysis.numbers import Show, duration, number, percent, span, three_digits
from era_lab.analysis.result import OTHER, Result
from era_lab.analysis.statistics import Spread
from era_lab.core.components import PLURALS
from era_lab.core.limits import BUDGETS
from era_lab.scenarios.expectations import TEST_FIGURES
from era_lab.scenarios.experiment import Experiment
from era_lab.scenarios.races import Tuning, problem_of, tuning_of

OUTSIDE = "*"  # marks a figure that is outside its band
PLAIN_PYTHON = "\N{DAGGER}"  # marks the time of such a method among compiled ones
PLAIN_PYTHON_NOTE = f"{PLAIN_PYTHON} marks plain Python, which is slower than compiled code."
CHECK = "check"  # the heading of the verdicts
RUNS_FOR_AN_INTERVAL = 6  # with fewer, even their range holds the median under 95% of the time
NOTABLE_SHARE = 0.05  # of runs that failed at no known minimum
WORDS = {"pass": "pass", "inconclusive": "inconclusive", "fail": "FAIL"}


class TableColumn(NamedTuple):
    heading: str
    cells: list[str]
    is_number: bool = True
    published: Sequence[str] = ()  # beside the cells, if any row has such a figure
    intervals: Sequence[str] = ()  # at 95%, for views that have room


class ResultTable(NamedTuple):
    common: dict[str, str]  # the components and settings that every row shares
    columns: list[TableColumn]
    leads_with_error: bool = False

    @property
    def caption(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.common.items())


def _small_number(value: float | None) -> str:
    return f"{value:.2f}" if value is not None and abs(value) < 100 else number(value)


def verdict(result: Result) -> str:
    if result.problem:
        return "ERROR"
    if not result.is_complete:
        return f"{result.runs} runs"
    return WORDS[result.status] if result.verdicts else ""


def complaints(results: Sequence[Result]) -> Iterator[tuple[str, str]]:
    """Say what did not pass, each with the word that the check column has for it."""
    for result in results:
        if result.problem:
            yield "ERROR", f"{result.experiment}: {result.problem}"
        for unmet in (v for v in result.verdicts if not v.passed):
            yield WORDS[unmet.status], f"{result.experiment}: {unmet}"


def describe_agreement(results: Sequence[Result]) -> str:
    """Say how many rows agree with their published figures, or nothing if none can be told."""
    words = {"success": "success rates", "median_efes": "median EFEs"}
    counts = [
        f"{within} of {compared} {words[figure]}"
        for figure, (within, compared) in agreement(results).items()
    ]
    return f"{' and '.join(counts)} are within their bands" if counts else ""


def describe_tuning(tuning: Tuning) -> str:
    figure = FIGURES[tuning.by].label
    said = [f"{tuning.winner} is the best of {len(tuning.standings):,} by {figure}."]
    if tuning.edges:
        said.append(f"It lies on the edge of the grid, so widen that: {'; '.join(tuning.edges)}.")
    if tuning.by in TEST_FIGURES:
        said.append("The test patterns chose it, which flatters its test error.")
    said.append(
        f"Tuning took {tuning.runs:,} runs from other starts, {tuning.efes:,.0f} EFEs "
        f"and {duration(tuning.seconds)}."
    )
    return " ".join(said)


def remarks(table: ResultTable, results: Sequence[Result]) -> Iterator[str]:
    """Explain a table: what decides it, how its winners were chosen, and how it was timed."""
    yield from _remarks_on_success(table, results)
    for result in results:
        if tuning := tuning_of(result.experiment):
            yield f"Tuned on {task_name(result.experiment)}: {describe_tuning(tuning)}"
    if any(math.isnan(result.seconds.sum()) for result in results):
        yield "Runs that era-lab 0.1 stored have no CPU time."
    if any(result.runs and not result.has_curves for result in results):
        yield "Runs that era-lab stored before 0.3 have no curves."
    if any(cell.endswith(PLAIN_PYTHON) for column in table.columns for cell in column.cells):
        yield PLAIN_PYTHON_NOTE
    if "wall" in clock_of(results):
        yield "Wall time is given where max_seconds is set, or the task may use threads of its own."
    if published := [column for column in table.columns if column.published]:
        is_marked = any(cell.startswith(OUTSIDE) for column in published for cell in column.cells)
        note = "Published figures are in brackets."
        yield f"{note} {OUTSIDE} is outside its band." if is_marked else note
    for result in results:
        if (paper := result.experiment.published) and paper.note:
            yield f"{result.experiment}: {paper.note}"
    if agreement := describe_agreement(results):
        yield f"{agreement}."


def _remarks_on_success(table: ResultTable, results: Sequence[Result]) -> Iterator[str]:
    ran = [result for result in results if result.runs]
    if table.leads_with_error:
        has_goal = any(result.experiment.settings.goal is not None for result in ran)
        opening = "No run reached its goal. " if has_goal else ""
        fewest = min(result.runs for result in ran)
        beside = "95% intervals" if fewest >= RUNS_FOR_AN_INTERVAL else "ranges, as runs are few"
        yield f"{opening}Figures are medians at the runs' ends. Brackets hold {beside}."
    if any(column.heading == "success %" for column in table.columns):
        names = short_names([result.experiment for result in ran], with_tasks=True)
        for name, result in zip(names, ran, strict=True):
            if result.experiment.settings.goal is None:
                yield f"{name}: {result.success_means}" if len(ran) > 1 else result.success_means


def by_question(results: Sequence[Result]) -> list[Sequence[Result]]:
    """Part the results into tables: the tasks that successes decide, and those that errors do.

    Errors can be compared only within a task, so one with several methods has its own table.
    """
    if any(result.experiment.published for result in results):
        return [results]
    tables: dict[Hashable, Hashable] = {}
    for contest in filter(is_decided_by_error, contests(results)):
        problem = problem_of(contest[0].experiment)
        tables[problem] = problem if len(contest) > 1 else "errors"
    parts = defaultdict(list)
    for result in results:
        parts[tables.get(problem_of(result.experiment), "successes")].append(result)
    return list(parts.values()) or [results]


def tabulate(results: Sequence[Result], *, is_narrow: bool = True) -> ResultTable:
    """In a narrow table, a paper's own figures take the place of the usual ones."""
    columns, groups = _Columns(results), contests(results)
    by_error = [is_decided_by_error(group) for group in groups]
    has_paper = any(result.experiment.published for result in results)
    leads_with_error = bool(groups) and all(by_error) and not has_paper
    if leads_with_error:
        figures = [columns.error(), *columns.test_errors(), *columns.spent()]
        if any(map(success_tells, groups)):
            figures.append(columns.success())
    else:
        figures = _success_columns(columns, is_narrow)
    figures.append(TableColumn(CHECK, [verdict(result) for result in results], is_number=False))
    filled = [column for column in figures if column.published or set(column.cells) - {"", "-"}]
    common, names = _identify(results, BUDGETS if leads_with_error else ())
    return ResultTable(common, names + filled, leads_with_error)


class _Columns:
    """Makes the columns of figures for some results."""

    def __init__(self, results: Sequence[Result]) -> None:
        self.results = results
        self._papers = [result.experiment.published for result in results]
        self._plain = {result for group in contests(results) for result in handicapped(group)}

    def column(
        self,
        heading: str,
        show: Show,
        measure: Callable[[Result], float | None],
        published: Sequence[float | None] = (),
        agrees: Callable[[Result], bool | None] = lambda _: None,
    ) -> TableColumn:
        cells = []
        for result in self.results:
            mark = OUTSIDE if agrees(result) is False else ""
            cells.append(mark + show(measure(result)))
        beside = ["" if value is None else show(value) for value in published]
        return TableColumn(heading, cells, published=beside if any(beside) else ())

    def with_intervals(self, heading: str, show: Show, figure: Figure) -> TableColumn:
        intervals = [span(show, figure.interval(result, 0.95)) for result in self.results]
        return self.column(heading, show, figure.value)._replace(intervals=intervals)

    def printed(self, figure: str) -> list[float | None]:
        return [getattr(paper, figure, None) for paper in self._papers]

    def if_printed(
        self, heading: str, show: Show, measure: Callable[[Result], float], figure: str
    ) -> list[TableColumn]:
        values = self.printed(figure)
        return [self.column(heading, show, measure, values)] if set(values) != {None} else []

    def success(self) -> TableColumn:
        printed = self.printed("success")
        column = self.column("success %", percent, lambda r: r.success, printed, success_agrees)
        return column._replace(intervals=[span(percent, r.success_interval) for r in self.results])

    def at_minimum(self, level: str) -> TableColumn:
        shares = [
            paper.minima.get(level) if paper and paper.minima else None for paper in self._papers
        ]
        return self.column(f"% at {level}", percent, lambda r: r.minima.get(level), shares)

    def error(self) -> TableColumn:
        return self.with_intervals("median error", three_digits, FIGURES["error"])

    def test_errors(self) -> Iterator[TableColumn]:
        """Shares and other errors each have a column. Papers print means, so theirs are means."""
        printed = self.printed("test_error")
        is_printed = set(printed) != {None}
        for name, show, of_shares in (("err%", percent, True), ("error", three_digits, False)):
            belongs = [r.experiment.task.test_error_is_share == of_shares for r in self.results]
            if is_printed:
                column = self.column(
                    f"mean test {name}", show, FIGURES["test_error"].value, printed
                )
            else:
                figure = FIGURES["median_test_error"]
                column = self.with_intervals(f"median test {name}", show, figure)
            yield _only_rows(column, belongs)

    def costs(self) -> list[TableColumn]:
        heading = f"{clock_of(self.results)} /success"
        return [
            self.with_intervals("ERT", number, FIGURES["ert"]),
            self._marked(self.with_intervals(heading, duration, FIGURES["seconds_per_success"])),
        ]

    def spent(self) -> list[TableColumn]:
        heading = f"{clock_of(self.results)} /run"
        return [
            self.column("EFEs /run", number, lambda r: Spread.of(r.efes).median),
            self._marked(self.column(heading, duration, lambda r: Spread.of(r.seconds).median)),
        ]

    def _marked(self, times: TableColumn) -> TableColumn:
        cells = [
            cell + PLAIN_PYTHON if result in self._plain and cell != "inf" else cell
            for result, cell in zip(self.results, times.cells, strict=True)
        ]
        return times._replace(cells=cells)


def _only_rows(column: TableColumn, wanted: Sequence[bool]) -> TableColumn:
    def kept(texts: Sequence[str], blank: str) -> list[str]:
        return [text if keep else blank for text, keep in zip(texts, wanted, strict=False)]

    published = kept(column.published, "")
    return column._replace(
        cells=kept(column.cells, "-"),
        published=published if any(published) else (),
        intervals=kept(column.intervals, ""),
    )


def _success_columns(columns: _Columns, is_narrow: bool) -> list[TableColumn]:
    results, if_printed = columns.results, columns.if_printed
    levels = dict.fromkeys(level for r in results for level in r.minima if level != OTHER)
    printed = columns.printed("median_efes")
    median = columns.column("median EFEs", number, lambda r: r.cost.median, printed, median_agrees)
    spread = [
        *if_printed("mean EFEs", number, lambda r: r.cost.mean, "mean_efes"),
        *if_printed("s.d. EFEs", number, lambda r: r.cost.sd, "sd_efes"),
        *if_printed("mean evals", number, FIGURES["mean_evaluations"].value, "mean_evaluations"),
    ]
    details = [
        *if_printed("periodic resets", _small_number, _periodic_resets, "periodic_resets"),
        *if_printed("resets /run", _small_number, _unplanned_resets, "resets"),
        *if_printed("EFEs /epoch", _small_number, lambda r: r.efes_per_epoch, "efes_per_epoch"),
    ]
    figures = [columns.success(), *map(columns.at_minimum, levels)]
    if levels and not spread and any(r.minima[OTHER] >= NOTABLE_SHARE for r in results):
        figures.append(columns.column("% other", percent, lambda r: r.minima[OTHER]))
    figures += [*spread, median, *details]
    if not (is_narrow and (spread or details)):
        figures += columns.costs()
        # Success says nothing of the error where there is none, or no goal.
        if any(r.success == 0 or r.experiment.settings.goal is None for r in results):
            figures.append(columns.error())
    return [*figures, *columns.test_errors()]


def _periodic_resets(result: Result) -> float:
    return result.mean_of_successes("periodic_resets")


def _unplanned_resets(result: Result) -> float:
    """Shepherd 1995 counts a line search's bad directions and a trust region's bad steps alike."""
    return result.mean_of_successes("forced_resets") + result.mean_of_successes("rejections")


def _title(experiment: Experiment) -> str:
    return experiment.title or ("tuned" if tuning_of(experiment) else "")


def _identify(
    results: Sequence[Result], also_listed: Sequence[str]
) -> tuple[dict[str, str], list[TableColumn]]:
    """Give a column to each component or setting that tells rows apart, and list the rest once."""
    experiments = [result.experiment for result in results]
    rows = [
        e.labels | {key: "" if value is None else setting_text(value) for key, value in e.settings}
        for e in experiments
    ]
    common, columns = {}, []
    if any(titles := list(map(_title, experiments))):
        columns.append(TableColumn("experiment", titles, is_number=False))
    do_titles_suffice = len({e.title for e in experiments if e.title}) == len(experiments)
    for key in dict.fromkeys(key for row in rows for key in row):
        cells = [row[key] for row in rows]
        if len(set(cells)) > 1:
            if not do_titles_suffice:
                columns.append(TableColumn(key, [c or "none" for c in cells], key not in PLURALS))
        elif cells[0] and key in (*also_listed, *PLURALS, "runs", "seed", "goal"):
            common[key] = cells[0]
    return common, columns
