"""A store as one HTML page, with no script and nothing to fetch."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, TypeVar

from era_lab.analysis.agreement import median_agrees, success_agrees
from era_lab.analysis.comparison import ALPHA, TOLERANCE, compare_pairs
from era_lab.analysis.names import distinct_names, task_name
from era_lab.analysis.replay import Trace
from era_lab.analysis.result import Result
from era_lab.analysis.table import TableColumn, complaints, remarks, tabulate
from era_lab.charts.description import MOST_LINES, Chart
from era_lab.core.components import PLURALS
from era_lab.report import charts
from era_lab.report.differences import figure_columns
from era_lab.report.frame import embedded, render
from era_lab.report.overview import Overview, ranking_columns, wins
from era_lab.report.text import unmet
from era_lab.scenarios.races import problem_of
from era_lab.scenarios.scenario import Scenario
from era_lab.store import Store, StoredExperiment

T = TypeVar("T")
Tracer = Callable[[Result, int], Trace | None]  # replays the run with this index, if it can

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
        self._drawn = 0

    def render(self, store: Store, *, superseded: bool = False) -> str:
        sections = [self._section(*study) for study in store.studies(superseded=superseded)]
        overview = [self._embedded(chart) for chart in self._overview.charts()]
        return render(
            "results.html",
            title=sections[0]["title"] if len(sections) == 1 else f"Results in {store.path.name}",
            sections=sections,
            overview=overview,
            ranking=ranking_columns(self._overview.leagues),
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
        groups = problems.values() if len(problems) < len(results) else [results] * bool(results)
        return {
            "title": scenario.title or "Single experiments",
            "description": scenario.description,
            "complaints": unmet(scenario, results),
            "failures": scenario.failures,
            "skipped": scenario.skipped,
            "tables": list(map(_table, groups)),
            "contests": contests,
            "definitions": _definitions(results),
        }

    def _count(self, result: Result) -> None:
        self._overview.add(result)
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
        names = distinct_names([result.experiment for result in results])
        methods = {name: r for name, r in zip(names, results, strict=True) if r.runs}
        first = results[0].experiment
        return {
            "heading": f"{task_name(first)}, {first.settings.goal_text}",
            "wins": wins(methods) if methods else [],
            "charts": list(map(self._embedded, self._charts(methods))),
            "pairs": _paired_tests(methods),
        }

    def _charts(self, methods: charts.Methods) -> Iterator[Chart]:
        yield from map(charts.convergence, _pages(methods))
        yield from map(charts.minima, _pages(methods, 5 * MOST_LINES))
        yield from map(charts.success_by_stages, _pages(charts.schedules(list(methods.values()))))
        for draw in (charts.success_by_cost, charts.cost_by_accuracy, charts.histograms):
            yield from map(draw, _pages(methods))
        for some in _pages(methods):
            rows = [(result, row) for result in some.values() for _, row in charts.samples(result)]
            traces = {(r, row): self._tracer(r, int(r.indices[row])) for r, row in rows}
            yield charts.training_curves(some, {key: t for key, t in traces.items() if t})

    def _embedded(self, chart: Chart) -> dict[str, Any]:
        self._drawn += 1
        name = f"{self._drawn:03}-{chart.name}"
        self._on_chart(name, chart)
        return embedded(chart, name)


def _table(results: list[Result]) -> dict[str, Any]:
    table = tabulate(results, is_narrow=False)
    notes = {"notes": list(remarks(table, results)), "complaints": list(complaints(results))}
    return {"caption": table.caption, "columns": table.columns, **notes}


def _pages(items: Mapping[str, T], most: int = MOST_LINES) -> Iterator[dict[str, T]]:
    """Split what one chart could not tell apart, into parts of like size."""
    pairs, count = list(items.items()), -(-len(items) // most)
    for page in range(count):
        yield dict(pairs[page * len(pairs) // count : (page + 1) * len(pairs) // count])


def _paired_tests(methods: charts.Methods) -> list[TableColumn]:
    names = list(methods)
    is_small = len(names) <= ALL_PAIRS_UP_TO
    pairs = list(combinations(names, 2)) if is_small else [(names[0], b) for b in names[1:]]
    if not pairs:
        return []
    return [
        TableColumn("from", [a for a, _ in pairs], False),
        TableColumn("to", [b for _, b in pairs], False),
        *figure_columns(compare_pairs(((methods[a], methods[b]) for a, b in pairs), is_timed=True)),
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
