"""The charts of one replayed run, and perhaps of a rival from the same start."""

import math
from collections.abc import Sequence

import numpy as np

from era_lab.analysis.replay import Trace
from era_lab.charts.description import (
    BLACK,
    COLOURS,
    GREY,
    GUIDE,
    MOST_DOTS,
    MOST_SYMBOLS,
    Axis,
    Chart,
    Ink,
    Mark,
    scatter,
)
from era_lab.core.arrays import Matrix, Vector
from era_lab.network.task import Network

MARKS = "AB"  # the run and its rival
MAX_WEIGHT_CURVES = 12
CURVE_POINTS = 400
MAP_SIDE = 96  # cells
MAP_MARGIN = 0.15  # of each input's range
PAIR_OFFSET = 0.12  # parts a pattern's target from its output
LOG_AXIS_RATIO = 100.0
LOW_TARGET, HIGH_TARGET = Ink(COLOURS[0], "dots", symbol="O"), Ink(COLOURS[1], "dots", symbol="X")
STEP_SERIES = {"radii": "Trust radius", "dampings": "Damping", "step_lengths": "Step length"}


def strategy_of(trace: Trace) -> str:
    return trace.experiment.labels["strategy"] or "no strategy"


def _ink(number: int, symbol: str = "") -> Ink:
    return Ink(COLOURS[number % len(COLOURS)], symbol=symbol)


class Curves:
    """Charts against cost, or against epochs. The last trace is the one shown in detail."""

    def __init__(self, traces: Sequence[Trace], by_epoch: bool = False) -> None:
        self.traces, self.by_epoch = traces, by_epoch

    def all(self) -> dict[str, Chart]:
        charts = {
            "Error": self.error(),
            "Gradient": self._chart("Gradient's norm", self._each("gradient_norms")),
        }
        if step := self._step():
            charts["Step"] = step
        if staged := [trace for trace in self.traces if trace.stages.max(initial=0) > 1]:
            charts |= self._stages(staged[-1])
        for name, chart in self.logged().items():
            charts[f"log: {name}"] = chart
        return charts | {"Weights": self._weights(self.traces[-1])}

    def logged(self) -> dict[str, Chart]:
        """Chart each figure that a method logged. One that spans decades gets a log axis."""
        charts = {}
        for name in dict.fromkeys(name for trace in self.traces for name in trace.logged):
            marks = self._marks([trace.logged.get(name) for trace in self.traces])
            values = np.concatenate([mark.y for mark in marks])
            values = values[np.isfinite(values)]
            if values.size:
                is_wide = 0 < LOG_AXIS_RATIO * values.min() < values.max()
                charts[name] = self._chart(name, marks, is_log=bool(is_wide))
        return charts

    def error(self) -> Chart:
        marks, goal = self._each("errors"), self.traces[0].experiment.settings.goal
        if goal is not None:
            marks.insert(0, Mark([-math.inf, math.inf], [goal, goal], GUIDE, f"goal {goal:g}"))
        return self._chart("Error", marks)

    def _x(self, trace: Trace) -> Vector:
        return trace.epochs if self.by_epoch else trace.efes

    def _chart(self, title: str, marks: list[Mark], is_log: bool = True) -> Chart:
        cost = "epochs" if self.by_epoch else "EFEs"
        y = Axis.of_errors("", marks) if is_log else Axis()
        return Chart.of(f"{title} against {cost}", marks, Axis(cost, includes=(0.0,)), y)

    def _each(self, name: str) -> list[Mark]:
        return self._marks([getattr(trace, name) for trace in self.traces])

    def _marks(self, series: Sequence[Vector | None]) -> list[Mark]:
        """Draw one series for each trace that has it."""
        marks = []
        for k, (trace, y) in enumerate(zip(self.traces, series, strict=True)):
            if y is not None and len(self.traces) == 1:
                marks.append(Mark(self._x(trace), y))
            elif y is not None:
                marks.append(Mark(self._x(trace), y, _ink(k, MARKS[k]), strategy_of(trace)))
        return marks

    def _step(self) -> Chart | None:
        """Chart the first measure of a step that the methods keep, with their setbacks on it."""
        kept = (
            n for n in STEP_SERIES if any(np.isfinite(getattr(t, n)).any() for t in self.traces)
        )
        if (name := next(kept, None)) is None:
            return None
        marks, last = self._each(name), self.traces[-1]
        setbacks = (("resets", "r", last.resets), ("rejections", "x", last.rejections))
        for event, symbol, counts in setbacks:
            if (at := np.diff(counts, prepend=0) > 0).any():
                x, y = self._x(last)[at], getattr(last, name)[at]
                ink = Ink(BLACK, "dots", symbol=symbol)
                marks.append(Mark(x, y, ink, f"{event}: {counts[-1]:,.0f}"))
        return self._chart(STEP_SERIES[name], marks)

    def _stages(self, trace: Trace) -> dict[str, Chart]:
        x = self._x(trace)
        if (trace.ranges != 1).any():
            errors = [
                Mark(x, trace.stage_errors, _ink(2, "λ"), "E(λ)"),
                Mark(x, trace.errors, _ink(3, "1"), "E(1)"),
            ]
            return {
                "E(λ)": self._chart("E(λ) and E(1)", errors),
                "Range": self._chart("Range λ", [Mark(x, trace.ranges, _ink(2))], is_log=False),
            }
        errors = [
            Mark(x, trace.stage_errors, _ink(2, "s"), "in its stage"),
            Mark(x, trace.best_errors, _ink(3, "b"), "best so far"),
        ]
        return {
            "Best": self._chart("Error", errors),
            "Stages": self._chart("Stage", [Mark(x, trace.stages, _ink(2))], is_log=False),
        }

    def _weights(self, trace: Trace) -> Chart:
        size, x = trace.experiment.task.size, self._x(trace)
        reach = np.nan_to_num(abs(trace.weights)).max(axis=0, initial=0)
        columns = sorted(np.argsort(-reach)[:MAX_WEIGHT_CURVES])
        marks = [
            Mark(x, trace.weights[:, column], _ink(k, str(trace.traced_weights[column])))
            for k, column in enumerate(columns)
        ]
        title = "Weights" if len(columns) == size else f"{len(columns)} of {size:,} weights"
        if len(self.traces) > 1:
            title = f"{MARKS[-1]}: {title}"
        return self._chart(title, marks, is_log=False)


def network_charts(network: Network, w: Vector, owner: str = "") -> dict[str, Chart]:
    """Show what the network computes at w. `owner` begins each title."""
    stride = math.ceil(network.patterns / MOST_DOTS)
    inputs, targets = network.inputs[:, ::stride], network.targets[:, ::stride]
    charts = {"Outputs": _outputs(targets.ravel(), network.predict(w, inputs.T).T.ravel())}
    if len(inputs) == 1:
        charts["Curve"] = _fitted_curve(network, w, inputs[0], targets)
    elif len(inputs) == 2:
        charts["Map"] = _decision_map(network, w, inputs, targets[0])
    return {name: chart._replace(title=owner + chart.title) for name, chart in charts.items()}


def _outputs(targets: Vector, outputs: Vector) -> Chart:
    if len(targets) > MOST_SYMBOLS:
        ends = [targets.min(), targets.max()]
        marks = [Mark(ends, ends, GUIDE, "exact"), scatter(targets, outputs)]
        return Chart.of("Outputs against targets", marks)
    order = np.arange(1.0, len(targets) + 1)
    marks = [
        scatter(order - PAIR_OFFSET, targets, COLOURS[1], "T")._replace(label="target"),
        scatter(order + PAIR_OFFSET, outputs)._replace(label="output"),
    ]
    return Chart.of("Each pattern's output", marks, Axis(limits=(0.5, len(targets) + 0.5)))


def _fitted_curve(network: Network, w: Vector, inputs: Vector, targets: Matrix) -> Chart:
    x = np.linspace(inputs.min(), inputs.max(), CURVE_POINTS)
    curves = network.predict(w, x).T[: len(COLOURS)]
    stride = math.ceil(len(inputs) / MOST_SYMBOLS)
    lines = [Mark(x, y, _ink(k)) for k, y in enumerate(curves)]
    dots = [scatter(inputs[::stride], y[::stride], BLACK) for y in targets[: len(COLOURS)]]
    lines[0], dots[0] = lines[0]._replace(label="output"), dots[0]._replace(label="target")
    return Chart.of("Fitted curve", lines + dots)


def _decision_map(network: Network, w: Vector, inputs: Matrix, targets: Vector) -> Chart:
    ranges = np.ptp(inputs, axis=1)
    margins = MAP_MARGIN * np.where(ranges > 0, ranges, 1)
    x, y = np.linspace(inputs.min(axis=1) - margins, inputs.max(axis=1) + margins, MAP_SIDE).T
    grid = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    low, span = targets.min(), np.ptp(targets) or 1.0
    shading = (network.predict(w, grid)[:, 0].reshape(MAP_SIDE, MAP_SIDE) - low) / span
    is_high = targets > low + span / 2
    marks = [
        Mark(inputs[0, ~is_high], inputs[1, ~is_high], LOW_TARGET, "low"),
        Mark(inputs[0, is_high], inputs[1, is_high], HIGH_TARGET, "high targets"),
        Mark([], [], Ink(GREY, "area", symbol="▓"), "output"),
    ]
    title = "Decision map" if len(network.targets) == 1 else "Map of the first output"
    axes = Axis(limits=(x[0], x[-1])), Axis(limits=(y[0], y[-1]))
    return Chart.of(title, marks, *axes, shading=shading)
