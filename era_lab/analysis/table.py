"""A scenario's results as a table of text, for any view to draw."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from era_lab.analysis.agreement import agreement, median_agrees, success_agrees
from era_lab.analysis.figures import COSTS, FIGURES
from era_lab.analysis.names import task_name
from era_lab.analysis.result import OTHER, Result
from era_lab.analysis.statistics import Interval, Spread
from era_lab.core.components import PLURALS
from era_lab.scenarios.races import Tuning, tuning_of

OUTSIDE = "*"  # marks a figure that is outside its band
CHECK = "check"  # the heading of the verdicts
NOTABLE_SHARE = 0.05  # of runs that failed at no known minimum
WORDS = {"pass": "pass", "inconclusive": "inconclusive", "fail": "FAIL"}
Show = Callable[[float | None], str]


class TableColumn(NamedTuple):
    heading: str
    cells: list[str]
    is_number: bool = True
    published: Sequence[str] = ()  # beside the cells, if any row has such a figure
    intervals: Sequence[str] = ()  # at 95%, for views that have room


class ResultTable(NamedTuple):
    common: dict[str, str]  # the components and settings that every row shares
    columns: list[TableColumn]

    @property
    def caption(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.common.items())


def number(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.1f}"


def percent(share: float | None) -> str:
    """Only none and all show as 0.0 and 100.0."""
    if share is None or math.isnan(share):
        return "-"
    return f"{100 * share if share in (0, 1) else min(max(100 * share, 0.1), 99.9):.1f}"


def duration(seconds: float | None) -> str:
    if seconds is None or not math.isfinite(seconds):
        return number(seconds)
    rounded = float(f"{seconds:.3g}")
    size, unit = (1, "s") if rounded >= 1 else (1e-3, "ms") if rounded >= 1e-3 else (1e-6, "us")
    return f"{rounded / size:,g} {unit}"


SHOW_COST: dict[str, Show] = {"ert": number, "seconds_per_success": duration}


def _small_number(value: float | None) -> str:
    return f"{value:.2f}" if value is not None and abs(value) < 100 else number(value)


def _error(value: float | None) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:.3g}"


def span(show: Show, interval: Interval) -> str:
    return f"[{', '.join(map(show, interval))}]" if all(map(math.isfinite, interval)) else ""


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
    return (
        f"{tuning.winner} is the best of {len(tuning.standings):,} by {FIGURES[tuning.by].label}. "
        f"Tuning took {tuning.runs:,} runs from other starts, {tuning.efes:,.0f} EFEs "
        f"and {duration(tuning.seconds)} of CPU time."
    )


def remarks(table: ResultTable, results: Sequence[Result]) -> Iterator[str]:
    """Explain a table: how its winners were chosen, and how well it agrees with a paper."""
    for result in results:
        if (experiment := result.experiment).settings.goal is None and result.runs:
            yield f"{experiment}: " * (len(results) > 1) + result.success_means
        if tuning := tuning_of(experiment):
            yield f"Tuned on {task_name(experiment)}: {describe_tuning(tuning)}"
    if any(math.isnan(result.seconds.sum()) for result in results):
        yield "Runs that era-lab 0.1 stored have no CPU time."
    if any(column.published for column in table.columns):
        is_marked = any(
            x.startswith(OUTSIDE) for c in table.columns if c.published for x in c.cells
        )
        yield (
            "Published figures are in brackets." + f" {OUTSIDE} is outside its band." * is_marked
        )
    for result in results:
        if (paper := result.experiment.published) and paper.note:
            yield f"{result.experiment}: {paper.note}"
    if agreement := describe_agreement(results):
        yield f"{agreement}."


def tabulate(results: Sequence[Result], *, is_narrow: bool = True) -> ResultTable:
    """In a narrow table, a paper's own figures take the place of the usual ones."""
    papers = [result.experiment.published for result in results]

    def column(
        heading: str,
        show: Show,
        measure: Callable[[Result], float | None],
        published: Sequence[float | None] = (),
        agrees: Callable[[Result], bool | None] = lambda _: None,
    ) -> TableColumn:
        cells = [OUTSIDE * (agrees(r) is False) + show(measure(r)) for r in results]
        beside = ["" if value is None else show(value) for value in published]
        return TableColumn(heading, cells, published=beside if any(beside) else ())

    def printed(figure: str) -> list[float | None]:
        return [getattr(paper, figure, None) for paper in papers]

    def if_printed(
        heading: str, show: Show, measure: Callable[[Result], float], figure: str
    ) -> list[TableColumn]:
        values = printed(figure)
        return [column(heading, show, measure, values)] if set(values) != {None} else []

    def at_minimum(level: str) -> TableColumn:
        shares = [paper.minima.get(level) if paper and paper.minima else None for paper in papers]
        return column(f"% at {level}", percent, lambda r: r.minima.get(level), shares)

    def test_errors(heading: str, show: Show, of_shares: bool) -> TableColumn:
        belongs = {r: r.experiment.task.test_error_is_share == of_shares for r in results}
        pairs = zip(results, printed("test_error"), strict=True)
        beside = [value if belongs[result] else None for result, value in pairs]
        measure = FIGURES["test_error"].value
        return column(heading, show, lambda r: measure(r) if belongs[r] else None, beside)

    success = column("success %", percent, lambda r: r.success, printed("success"), success_agrees)
    success = success._replace(intervals=[span(percent, r.success_interval) for r in results])
    levels = dict.fromkeys(level for r in results for level in r.minima if level != OTHER)
    median = column(
        "median EFEs", number, lambda r: r.cost.median, printed("median_efes"), median_agrees
    )
    spread = [
        *if_printed("mean EFEs", number, lambda r: r.cost.mean, "mean_efes"),
        *if_printed("s.d. EFEs", number, lambda r: r.cost.sd, "sd_efes"),
        *if_printed("mean evals", number, FIGURES["mean_evaluations"].value, "mean_evaluations"),
    ]
    details = [
        *if_printed("periodic resets", _small_number, _periodic_resets, "periodic_resets"),
        *if_printed("resets /run", _small_number, _unplanned_resets, "resets"),
        *if_printed("EFEs /epoch", _small_number, _efes_per_epoch, "efes_per_epoch"),
    ]
    figures = [success, *map(at_minimum, levels)]
    if levels and not spread and any(r.minima[OTHER] >= NOTABLE_SHARE for r in results):
        figures.append(column("% other", percent, lambda r: r.minima[OTHER]))
    figures += [*spread, median, *details]
    if not (is_narrow and (spread or details)):
        figures += _costs(results)
        # Success says nothing of the error where there is none, or no goal.
        if any(r.success == 0 or r.experiment.settings.goal is None for r in results):
            figures.append(column("median error", _error, FIGURES["error"].value))
    figures += [test_errors("test err%", percent, True), test_errors("test error", _error, False)]
    figures.append(TableColumn(CHECK, [verdict(result) for result in results], is_number=False))
    common, columns = _identify(results)
    return ResultTable(
        common, columns + [c for c in figures if c.published or set(c.cells) - {"", "-"}]
    )


def _costs(results: Sequence[Result]) -> Iterator[TableColumn]:
    for name in COSTS:
        figure, show = FIGURES[name], SHOW_COST[name]
        intervals = [span(show, figure.interval(result, 0.95)) for result in results]
        yield TableColumn(
            figure.label, [show(figure.value(r)) for r in results], intervals=intervals
        )


def _mean_of_successes(result: Result, count: str) -> float:
    return Spread.of(result.column(count)[result.succeeded]).mean


def _periodic_resets(result: Result) -> float:
    return _mean_of_successes(result, "periodic_resets")


def _unplanned_resets(result: Result) -> float:
    """Shepherd 1995 counts a line search's bad directions and a trust region's bad steps alike."""
    return _mean_of_successes(result, "forced_resets") + _mean_of_successes(result, "rejections")


def _efes_per_epoch(result: Result) -> float:
    return Spread.of((result.efes / result.epochs.clip(min=1))[result.succeeded]).mean


def _identify(results: Sequence[Result]) -> tuple[dict[str, str], list[TableColumn]]:
    """Give a column to each component or setting that tells rows apart, and list the rest once."""
    rows = [
        r.experiment.labels | {key: f"{value}" for key, value in r.experiment.settings}
        for r in results
    ]
    common, columns = {}, []
    titles = [r.experiment.title or "tuned" * bool(tuning_of(r.experiment)) for r in results]
    if any(titles):
        columns.append(TableColumn("experiment", titles, is_number=False))
    for key in rows[0] if rows else ():
        cells = ["" if row[key] == "None" else row[key] for row in rows]
        if len(set(cells)) == 1:
            if cells[0] and key in (*PLURALS, "runs", "seed", "goal"):
                common[key] = cells[0]
        elif len({result.experiment.title for result in results} - {""}) < len(results):
            columns.append(TableColumn(key, [cell or "none" for cell in cells], key not in PLURALS))
    return common, columns
