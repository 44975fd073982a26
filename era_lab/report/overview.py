"""What a report opens with: each task's winner, the ranking, and published against measured."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from era_lab.analysis.figures import COSTS, FIGURES
from era_lab.analysis.ranking import League, Rank, lead
from era_lab.analysis.result import Result
from era_lab.analysis.table import TableColumn, span
from era_lab.charts.description import (
    COLOURS,
    GREY,
    Axis,
    Chart,
    Ink,
    Mark,
    Panel,
    band,
    extent,
    stairs,
)
from era_lab.report.differences import p_value, shown

PUBLISHED = ("success", "median_efes", "mean_evaluations", "test_error")
NAMES = {"ert": "ERT", "seconds_per_success": "CPU time", "error": "median error"}
MOST_NAMED = 2  # rivals that are level with a winner


class Win(NamedTuple):
    figure: str
    winner: str
    value: str
    is_clear: bool
    surety: str


def wins(methods: Mapping[str, Result]) -> list[Win]:
    """Name the best method by each cost. Without a goal or a success, the error must decide."""
    results, names = list(methods.values()), {result: name for name, result in methods.items()}
    has_costs = results[0].experiment.settings.goal is not None and any(r.success for r in results)
    found = []
    for name in COSTS if has_costs else ["error"]:
        if (front := lead(results, name)) is None:
            continue
        best, second = (FIGURES[name].value(r) for r in (front.winner, front.runner_up))
        if level := [names[rival] for rival in front.level]:
            more = [f"{len(level) - MOST_NAMED} more"] * (len(level) > MOST_NAMED)
            surety = f"level with {'; '.join(level[:MOST_NAMED] + more)}"
        else:
            behind = f"next is {names[front.runner_up]}, at {shown(name, second)}"
            behind = behind if second < math.inf else "no other succeeded"
            surety = f"p {p_value(front.p)}; {behind}"
        winner = names[front.winner]
        found.append(Win(NAMES[name], winner, shown(name, best), not level, surety))
    return found


def ranking_columns(leagues: Sequence[League]) -> list[TableColumn]:
    """The first league orders the rows. The others add a column if they rank the same table."""
    first, *others = (league.ranking() for league in leagues)
    if not first:
        return []
    tasks = len(first[0].ratios)
    columns = [
        TableColumn("rank", [str(place) for place in range(1, len(first) + 1)]),
        TableColumn("method", [rank.method for rank in first], False),
        TableColumn("tasks solved", [f"{rank.solved} of {tasks}" for rank in first]),
        TableColumn("tasks won", [str(rank.wins) for rank in first]),
    ]
    for league, ranking in zip(leagues, [first, *others], strict=True):
        by_name = {rank.method: rank for rank in ranking if len(rank.ratios) == tasks}
        if by_name.keys() == set(columns[1].cells):
            ranks = [by_name[name] for name in columns[1].cells]
            cells = [_times(rank.ratio) for rank in ranks]
            intervals = [span(_times, rank.interval) for rank in ranks]
            columns.append(TableColumn(f"{NAMES[league.name]} / best", cells, intervals=intervals))
    return columns


def _times(ratio: float | None) -> str:
    return "-" if ratio is None or math.isinf(ratio) else f"{ratio:,.{2 * (ratio < 100)}f}"


class Overview:
    """Keeps a few numbers of each result, so that its runs need not stay in memory."""

    def __init__(self) -> None:
        self.leagues = [League(name) for name in COSTS]
        self._points: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(dict)

    def add(self, result: Result) -> None:
        for league in self.leagues:
            league.add(result)
        if result.is_complete and (published := result.experiment.published):
            for name in PUBLISHED:
                printed, measured = getattr(published, name), FIGURES[name].value(result)
                if printed is not None and math.isfinite(measured):
                    self._points[name].setdefault(published.source, []).append((printed, measured))

    def charts(self) -> Iterator[Chart]:
        if ranking := self.leagues[0].ranking():
            yield self._profiles([rank.method for rank in ranking[: len(COLOURS)]], len(ranking))
        if self._points:
            yield self._published()

    def _published(self) -> Chart:
        sources = dict.fromkeys(source for points in self._points.values() for source in points)
        legend = {
            source: Ink(COLOURS[number % len(COLOURS)], "dots", opacity=0.6)
            for number, source in enumerate(sources)
        }
        panels = []
        for name in (name for name in PUBLISHED if name in self._points):
            is_share, marks = name == "success", []
            for source, points in self._points[name].items():
                x, y = np.transpose(points) * (100 if is_share else 1)
                marks.append(Mark(x, y, legend[source]))
            limits = extent([values for m in marks for values in (m.x, m.y)], not is_share)
            axes = (Axis(label, not is_share, limits) for label in ("published", "measured"))
            diagonal = Mark(limits, limits, Ink(GREY, width=0.8))
            title = FIGURES[name].label + " %" * is_share
            panels.append(Panel(title, next(axes), next(axes), [diagonal, *marks]))
        caption = "One point for each experiment. On the line, the two figures agree."
        return Chart("published", "Published against measured", caption, panels, legend)

    def _profiles(self, methods: list[str], count: int) -> Chart:
        legend, panels = {name: Ink.numbered(k) for k, name in enumerate(methods)}, []
        for league in self.leagues:
            if ranks := [rank for rank in league.ranking() if rank.method in legend]:
                most = 1.3 * extent([[1.5], *(rank.ratios[:, 0] for rank in ranks)], True)[1]
                x = Axis(f"{NAMES[league.name]} / the task's best", True, (1.0, most))
                bands, lines = zip(*(_profile(r, legend[r.method]) for r in ranks), strict=True)
                panels.append(Panel("", x, Axis("% of tasks", limits=(-2, 102)), bands + lines))
        caption = (
            "The share of tasks on which a method is within each factor of the best. "
            "A band runs between the profiles of the two ends of its costs' 95% intervals."
        ) + f" The best {len(methods)} of {count} methods are drawn." * (count > len(methods))
        return Chart("profiles", "Performance profiles", caption, panels, legend)


def _profile(rank: Rank, ink: Ink) -> tuple[Mark, Mark]:
    factors = np.unique(np.r_[1, rank.ratios[np.isfinite(rank.ratios)].clip(min=1), 1e300])
    shares = 100 * (rank.ratios[:, :, None] <= factors).mean(axis=0)
    (x, measured), (_, most), (_, least) = (stairs(factors, share) for share in shares)
    return band(x, least, most, ink), Mark(x, measured, ink)
