"""Charts of the methods that share one task."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from era_lab.analysis.contests import clock_of
from era_lab.analysis.curves import Cost, Measure
from era_lab.analysis.replay import Trace
from era_lab.analysis.result import OTHER, Result
from era_lab.analysis.statistics import ert_by_target, success_against_cost
from era_lab.charts.description import (
    BLACK,
    COLOURS,
    GREY,
    GUIDE,
    Axis,
    Chart,
    Ink,
    Mark,
    Panel,
    extent,
    pieces,
    stairs,
)
from era_lab.core.arrays import Vector
from era_lab.core.running.curve import FINE_RUNS
from era_lab.errors import EraLabError
from era_lab.host.specs import configure
from era_lab.report.convergence import MOST_BANDS, Quartiles, error_against_cost
from era_lab.report.standings import Methods

Inks = Mapping[Result, Ink]  # a method has one throughout a report

LEAST_COST = 0.5  # one function evaluation; a logarithmic axis has no zero
PERCENT = (-2.0, 102.0)
SUCCESS = COLOURS[2]
FAILURE = COLOURS[1]
MINIMUM_COLOURS = (COLOURS[4], FAILURE, COLOURS[3], COLOURS[5])
BAR = 0.36  # half its thickness, in rows
BINS = 32


def _legend(methods: Methods, inks: Inks) -> dict[str, Ink]:
    return {name: inks[result] for name, result in methods.items()}


def _line(x: Vector, y: Vector, ink: Ink) -> Mark:
    return Mark(x, np.where(np.isfinite(y), y, math.nan), ink)


def _shared(label: str, values: Sequence[Vector]) -> Axis:
    return Axis(label, is_log=True, limits=extent(values, is_log=True))


def _costs(methods: Methods) -> Axis:
    ends = [r.efes for r in methods.values()] + [r.ladder_costs.min(0) for r in methods.values()]
    return _shared("EFEs", [costs.clip(min=LEAST_COST) for costs in ends])


def minima(methods: Methods) -> Chart:
    results, rows = list(methods.values()), np.arange(len(methods), dtype=float)
    shares = {"goal reached": (SUCCESS, [result.success for result in results])}
    for number, level in enumerate(results[0].minima):
        name = "ended elsewhere" if level == OTHER else f"local minimum at E = {level}"
        colour = GREY if level == OTHER else MINIMUM_COLOURS[number % len(MINIMUM_COLOURS)]
        shares[name] = colour, [result.minima.get(level, 0.0) for result in results]
    left, marks, legend = np.zeros(len(rows)), [], {}
    heights = pieces(rows - BAR, rows - BAR, rows + BAR, rows + BAR)
    for name, (colour, widths) in shares.items():
        right, legend[name] = left + 100 * np.array(widths), Ink(colour, "area")
        marks.append(Mark(pieces(left, right, right, left), heights, legend[name]))
        left = right
    low, high = 100 * np.transpose([result.success_interval for result in results])
    marks.append(Mark(pieces(low, high), pieces(rows, rows), Ink(BLACK, width=1)))
    names = dict(zip(rows, methods, strict=True))
    y = Axis(limits=(-0.5, len(rows) - 0.5), ticks=names, is_reversed=True)
    panel = Panel("", Axis("% of runs", limits=(0, 100)), y, marks, row_height=10.5)
    caption = "Where the runs ended. The black bars are 95% intervals of the success rate."
    return Chart("minima", "Minima by method", caption, [panel], legend, columns=1)


def convergence(methods: Methods, inks: Inks, of: Measure = "error") -> Chart:
    """Draw the error, or the test error, against EFEs and against time."""
    contest = list(methods.values())
    units: dict[Cost, str] = {"efes": "EFEs", "seconds": f"{clock_of(contest)} seconds"}
    is_reached = of == "error" and any(result.success for result in contest)
    goal = contest[0].experiment.settings.goal if is_reached else None
    panels: list[Panel] = []
    legend: Mapping[str, Ink] = {}
    for by, unit in units.items():
        found = {name: Quartiles.of(result, of, by) for name, result in methods.items()}
        curves = {name: (own, inks[methods[name]]) for name, own in found.items() if own}
        if any(np.isfinite(own.median).any() for own, _ in curves.values()):
            chart = error_against_cost(curves, of, unit, goal)
            panels, legend = [*panels, *chart.panels], chart.legend
    what = "best error so far" if of == "error" else "test error at the best point so far"
    runs = f"the first {FINE_RUNS} runs" if max(r.runs for r in contest) > FINE_RUNS else "the runs"
    caption = f"The median over {runs} of the {what}. A line ends with its longest run."
    if len(methods) <= MOST_BANDS:
        caption += " Bands lie between the quartiles."
    if of == "error":
        return Chart("convergence", "Convergence", caption, panels, legend)
    return Chart("test-error", "Test error", caption, panels, legend)


def success_by_cost(methods: Methods, inks: Inks) -> Chart:
    legend, panels = _legend(methods, inks), []
    for title, is_pooled in (("The goal", False), ("All targets down to the goal", True)):
        marks = []
        for result, ink in zip(methods.values(), legend.values(), strict=True):
            hits = result.ladder_costs if is_pooled else result.ladder_costs[:, -1]
            if not is_pooled and result.experiment.settings.goal is None:
                hits = np.where(result.succeeded, result.efes, math.inf)
            costs, shares = success_against_cost(hits)
            x, y = np.r_[0, costs, math.inf], np.r_[0, shares, shares.max(initial=0)]
            marks.append(Mark(*stairs(x, 100 * y), ink))
        if any(np.any(mark.y) for mark in marks):
            panels.append(Panel(title, _costs(methods), Axis("% reached", limits=PERCENT), marks))
    caption = (
        "The share of runs that had reached the goal by each cost, and the same pooled over the "
        "ladder of error targets, five a decade from 1 down to the goal."
    )
    return Chart("success", "Success against cost", caption, panels, legend)


def cost_by_accuracy(methods: Methods, inks: Inks) -> Chart:
    legend, medians, erts, costs = _legend(methods, inks), [], [], []
    for result, ink in zip(methods.values(), legend.values(), strict=True):
        ladder = result.experiment.settings.ladder
        targets = ladder[ladder > 0]
        hits = result.ladder_costs[:, : len(targets)]
        reached = (column[np.isfinite(column)] for column in hits.T)
        costs.append(np.array([np.median(some) if len(some) else math.nan for some in reached]))
        costs.append(ert_by_target(hits, result.efes))
        medians.append(_line(targets, costs[-2], ink))
        erts.append(_line(targets, costs[-1], ink))
    x, y = Axis("error target", is_log=True, is_reversed=True), _shared("EFEs", costs)
    panels = [
        Panel("Median of the runs that reached it", x, y, medians),
        Panel("ERT, which charges the other runs too", x, y, erts),
    ]
    if not any(np.isfinite(some).any() for some in costs):
        panels = []
    caption = "The cost of first reaching each error. A line ends where no run got further."
    return Chart("accuracy", "Cost against accuracy", caption, panels, legend)


def histograms(methods: Methods) -> Chart:
    limits = extent([result.efes.clip(min=LEAST_COST) for result in methods.values()], is_log=True)
    x = Axis("EFEs", is_log=True, limits=limits)
    edges, panels = np.geomspace(*limits, BINS + 1), []
    legend = {"goal reached": Ink(SUCCESS, "area"), "failed": Ink(GREY, "area")}
    for name, result in methods.items():
        costs = result.efes.clip(min=LEAST_COST)
        won, total = (
            np.r_[0, np.repeat(100 * np.histogram(some, edges)[0] / result.runs, 2), 0]
            for some in (costs[result.succeeded], costs)
        )
        marks = [
            Mark(np.repeat(edges, 2), total, legend["failed"]),
            Mark(np.repeat(edges, 2), won, legend["goal reached"]),
        ]
        panels.append(Panel(name, x, Axis("% of runs", limits=(0, 1.05 * total.max())), marks))
    caption = "What each run cost, with the failures stacked on the successes."
    return Chart("histograms", "Cost histograms", caption, panels, legend, columns=4)


def samples(result: Result) -> Iterator[tuple[bool, int]]:
    """Choose the successful run and the failed run of median cost. Yield their rows."""
    for succeeded in (True, False):
        if len(rows := np.flatnonzero(result.succeeded == succeeded)):
            yield succeeded, int(rows[np.argsort(result.efes[rows], stable=True)[len(rows) // 2]])


def training_curves(methods: Methods, traces: Mapping[tuple[Result, int], Trace]) -> Chart:
    """Draw replayed runs where `traces` has them, and otherwise what the store recorded."""
    legend = {"success": Ink(SUCCESS), "failure": Ink(FAILURE), "goal": GUIDE}
    drawn: dict[str, list[Mark]] = {}
    for name, result in methods.items():
        goal, chosen = result.experiment.settings.goal, list(samples(result))
        marks = [] if goal is None else [Mark([-math.inf, math.inf], [goal, goal], legend["goal"])]
        for succeeded, row in chosen:
            ink = legend["success" if succeeded else "failure"]
            marks += _course(result, row, traces.get((result, row)), ink)
        runs = " and ".join(str(result.indices[row]) for _, row in chosen)
        noun = "runs" if len(chosen) > 1 else "run"
        drawn[f"{name}: {noun} {runs}"] = marks
    y = Axis.of_errors("error", [mark for marks in drawn.values() for mark in marks])
    panels = [Panel(title, Axis("EFEs"), y, marks) for title, marks in drawn.items()]
    caption = "The successful and the failed run of median cost. "
    if traces:
        caption += "Replayed runs show each epoch, with a thin line for ERA's E(lambda). "
    if any((r, row) not in traces for r in methods.values() for _, row in samples(r)):
        caption += "A run that was not replayed shows its best error so far."
    return Chart("curves", "Sample training curves", caption.strip(), panels, legend, columns=4)


def _course(result: Result, row: int, trace: Trace | None, ink: Ink) -> list[Mark]:
    settings = result.experiment.settings
    if trace is None and result.has_curves:
        costs, [errors] = result.only(np.array([row])).curves()
        return [Mark(*stairs(costs, errors), ink)]
    if trace is None:  # an older store has only the first arrival below each target
        hits = result.ladder_costs[row]
        last_of_a_cost = np.isfinite(hits) & (np.append(hits[1:], math.inf) > hits)
        x = np.append(hits[last_of_a_cost], result.efes[row])
        y = np.append(settings.ladder[last_of_a_cost], result.errors[row])
        return [Mark(*stairs(x, y), ink), Mark(x, y, Ink(ink.colour, "dots"))]
    stage = trace.stage_errors.clip(min=1e-3 * abs(settings.goal or 0))
    marks = [Mark(trace.efes, trace.errors, ink)]
    if (trace.ranges != 1).any():
        marks.append(Mark(trace.efes, stage, ink._replace(width=0.6, opacity=0.6)))
    return marks


def schedules(results: Sequence[Result]) -> dict[str, dict[float, Result]]:
    """Group results that differ only in their strategy's number of stages. 0 stands for none."""
    plain: dict[str, Result] = {}
    series: dict[tuple[str, str], dict[float, Result]] = defaultdict(dict)
    for result in results:
        labels, strategy = result.experiment.labels, result.experiment.resolved()["strategy"]
        method = f"{labels['optimiser']} {labels['step']}".strip()
        if strategy is None:
            plain.setdefault(method, result)
        elif schedule := _schedule(strategy):
            rest, stages = schedule
            series[method, rest].setdefault(stages, result)
    named = {}
    for (method, strategy_name), points in series.items():
        if method in plain:
            points[0] = plain[method]
        if len(points) > 1:
            named[f"{method} {strategy_name}"] = dict(sorted(points.items()))
    return named


def _schedule(table: Mapping[str, object]) -> tuple[str, float] | None:
    """Name the strategy without the option that fixes its stages, and count them."""
    try:
        strategy = configure("strategy", table)
    except EraLabError:  # a store may outlive the plugin
        return None
    count = strategy.component.stages
    if count is None or (schedule := count(strategy.options)) is None:
        return None
    option, stages = schedule
    default = type(strategy.options).model_fields[option].default
    others = strategy.options.model_copy(update={option: default})
    return str(replace(strategy, options=others)), stages


def success_by_stages(series: Mapping[str, Mapping[float, Result]], inks: Inks) -> Chart:
    counts = sorted({steps for points in series.values() for steps in points} - {0})
    none = counts[0] / max((counts[-1] / counts[0]) ** 0.2, 2)  # where to draw no strategy
    legend = {name: inks[points[max(points)]] for name, points in series.items()}
    successes, erts = [], []
    for points, ink in zip(series.values(), legend.values(), strict=True):
        x, results = np.array([steps or none for steps in points]), points.values()
        low, high = 100 * np.transpose([result.success_interval for result in results])
        successes.append(Mark(pieces(x, x), pieces(low, high), Ink(ink.colour, width=0.7)))
        successes.append(_line(x, np.array([100 * result.success for result in results]), ink))
        erts.append(_line(x, np.array([result.ert for result in results]), ink))
    ticks = {none: "none"} if any(0 in points for points in series.values()) else {}
    axis = Axis("stages", is_log=True, ticks=ticks | {n: f"{n:.3g}" for n in counts})
    panels = [
        Panel("", axis, Axis("success %"), successes),
        Panel("", axis, Axis("ERT", is_log=True), erts),
    ]
    caption = "Success with its 95% interval, and the cost of a success, with more and more stages."
    return Chart("stages", "Success against stages", caption, panels, legend)
