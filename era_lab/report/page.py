"""A store as one HTML page, with no script and nothing to fetch."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, TypeVar

from era_lab.analysis.agreement import median_agrees, success_agrees
from era_lab.analysis.comparison import ALPHA, TOLERANCE, compare_methods
from era_lab.analysis.contests import success_tells
from era_lab.analysis.curves import Cost
from era_lab.analysis.names import task_name
from era_lab.analysis.replay import Trace
from era_lab.analysis.result import Result
from era_lab.analysis.table import TableColumn, by_question, complaints, remarks, tabulate
from era_lab.charts.description import MOST_LINES, Chart
from era_lab.core.components import PLURALS
from era_lab.report import charts
from era_lab.report.differences import figure_columns
from era_lab.report.frame import embedded, render
from era_lab.report.overview import Overview
from era_lab.report.standings import Methods, contest_heading, findings, named, ranking_tables
from era_lab.report.text import unmet
from era_lab.scenarios.races import problem_of
from era_lab.scenarios.scenario import Scenario
from era_lab.store import Store, StoredExperiment

T = TypeVar("T")
Tracer = Callable[[Result, int], Trace | None]  # replays the run with this index, if it can

LONGEST_TASK_IN_A_NAME = 60  # characters, in the name of a figure's file
MOST_BARS = 60  # in one chart
ALL_PAIRS_UP_TO = 6  # methods; more are each compared with the first


class ReportPage:
    """`on_chart` sees each chart with a name for its file. `tracer` replays sample runs."""

    def __init__(
        self,
        on_chart: Callable[[str, Chart], None] = lambda *_: None,
        tracer: Tracer = lambda *_: None,
    ) -> None:
        self._on_chart, self._tracer = on_chart, tracer
        self._overview = Overview()
        self._totals: Counter[str] = Counter()
        self._versions: dict[str, set[str]] = defaultdict(set)
        self._agreement: dict[str, Counter[bool | None]] = defaultdict(Counter)
        self._file_names: Counter[str] = Counter()

    def render(self, store: Store, *, superseded: bool = False, by: Cost = "efes") -> str:
        sections = [self._section(*study) for study in store.studies(superseded=superseded)]
        overview = [self._embedded(chart) for chart in self._overview.charts()]
        return render(
            "results.html",
            title=sections[0]["title"] if len(sections) == 1 else f"Results in {store.path.name}",
            sections=sections,
            overview=overview,
            rankings=ranking_tables(self._overview.leagues, by),
            totals=self._totals,
            agreement=self._agreement,
            versions={name: sorted(found) for name, found in self._versions.items()},
            alpha=ALPHA,
            tolerance=TOLERANCE,
        )

    def _section(self, scenario: Scenario, results: list[Result]) -> dict[str, Any]:
        for result in results:
            self._count(result)
        self._totals["errors"] += len(scenario.failures)
        problems = defaultdict(list)
        for result in results:
            problems[problem_of(result.experiment)].append(result)
        contests = [self._contest(group) for group in problems.values()]
        # A table for each task would be no help if each had one row.
        is_by_task = len(problems) < len(results) or not results
        groups = list(problems.values()) if is_by_task else by_question(results)
        return {
            "title": scenario.title or "Single experiments",
            "description": scenario.description,
            "complaints": unmet(scenario, results),
            "failures": scenario.failures,
            "skipped": scenario.skipped,
            "is_by_task": is_by_task,
            "tables": list(map(_table, groups)),
            "contests": contests,
            "definitions": _definitions(results),
        }

    def _count(self, result: Result) -> None:
        self._agreement["Success rates"][success_agrees(result)] += 1
        self._agreement["Median EFEs"][median_agrees(result)] += 1
        self._totals.update(
            experiments=1,
            runs=result.runs,
            unfinished=not (result.is_complete or result.problem),
            errors=result.problem is not None,
            expectations=len(result.verdicts),
        )
        self._totals.update(verdict.status for verdict in result.verdicts)
        if isinstance(result.experiment, StoredExperiment):
            for name, version in result.experiment.record.versions.items():
                self._versions[name].add(version)

    def _contest(self, results: list[Result]) -> dict[str, Any]:
        shown: dict[str, Any] = {"heading": contest_heading(results), "wins": [], "notes": []}
        contest = [result for result in results if result.runs]
        if not contest:
            return shown | {"charts": [], "pairs": []}
        methods, task = named(contest), task_name(contest[0].experiment)
        drawn = self._charts(methods, self._overview.add(contest))
        return {
            **shown,
            **findings(methods)._asdict(),
            "charts": [self._embedded(chart, task) for chart in drawn if chart.panels],
            "pairs": _paired_tests(methods),
        }

    def _charts(self, methods: Methods, inks: charts.Inks) -> Iterator[Chart]:
        contest, pages = list(methods.values()), list(_pages(methods))
        for measure in ("error", "test_error"):
            yield from (charts.convergence(some, inks, measure) for some in pages)
        has_successes = success_tells(contest)
        if has_successes:
            yield from map(charts.minima, _pages(methods, MOST_BARS))
            for series in _pages(charts.schedules(contest)):
                yield charts.success_by_stages(series, inks)
            yield from (charts.success_by_cost(some, inks) for some in pages)
        if has_successes or not all(result.has_curves for result in contest):
            yield from (charts.cost_by_accuracy(some, inks) for some in pages)
        if has_successes:
            yield from map(charts.histograms, pages)
        for some in pages:
            rows = [(result, row) for result in some.values() for _, row in charts.samples(result)]
            replayed = {(r, row): self._tracer(r, int(r.indices[row])) for r, row in rows}
            traces = {key: trace for key, trace in replayed.items() if trace}
            if has_successes or traces:
                yield charts.training_curves(some, traces)

    def _embedded(self, chart: Chart, task: str = "") -> dict[str, Any]:
        words = re.findall(r"[a-z0-9]+", task.lower()[:LONGEST_TASK_IN_A_NAME])
        name = "-".join([*words, chart.name])
        self._file_names[name] += 1
        if self._file_names[name] > 1:
            name += f"-{self._file_names[name]}"
        self._on_chart(name, chart)
        return embedded(chart, name)


def _table(results: Sequence[Result]) -> dict[str, Any]:
    table = tabulate(results, is_narrow=False)
    notes = {"notes": list(remarks(table, results)), "complaints": list(complaints(results))}
    return {"caption": table.caption, "columns": table.columns, **notes}


def _pages(items: Mapping[str, T], most: int = MOST_LINES) -> Iterator[dict[str, T]]:
    """Split what one chart could not tell apart, into parts of like size."""
    pairs, count = list(items.items()), math.ceil(len(items) / most)
    for page in range(count):
        yield dict(pairs[page * len(pairs) // count : (page + 1) * len(pairs) // count])


def _paired_tests(methods: Methods) -> list[TableColumn]:
    names = list(methods)
    is_small = len(names) <= ALL_PAIRS_UP_TO
    pairs = list(combinations(names, 2)) if is_small else [(names[0], b) for b in names[1:]]
    if not pairs:
        return []
    comparisons = [compare_methods(methods[a], methods[b], len(methods)) for a, b in pairs]
    return [
        TableColumn("from", [a for a, _ in pairs], False),
        TableColumn("to", [b for _, b in pairs], False),
        *figure_columns(comparisons),
    ]


def _definitions(results: Sequence[Result]) -> list[TableColumn]:
    def in_full(result: Result) -> str:
        resolved = result.experiment.resolved()
        parts = [_options(resolved.pop(kind)) for kind in PLURALS]
        return "; ".join(filter(None, [*parts, _options(resolved)]))

    return [
        TableColumn("experiment", [str(result.experiment) for result in results], False),
        TableColumn("options and settings", list(map(in_full, results)), False),
        TableColumn("data checksum", [r.experiment.task.checksum()[:12] for r in results], False),
    ]


def _options(table: Mapping[str, Any] | None) -> str:
    given = {key: value for key, value in (table or {}).items() if value is not None}
    name = given.pop("name", "")
    for key, value in given.items():
        if isinstance(value, dict):
            given[key] = f"({_options(value)})"
        elif isinstance(value, str) and Path(value).is_absolute():  # a page may be published
            given[key] = Path(value).name
    pairs = ", ".join(f"{key}={value}" for key, value in given.items())
    return f"{name}: {pairs}" if name and pairs else f"{name}{pairs}"
