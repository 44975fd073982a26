"""The page of a model of a dynamic system."""

import numpy as np

from era_lab.charts.description import COLOURS, GREY, Axis, Chart, Ink, Mark, Panel, band
from era_lab.models.dynamic.model import DynamicModel
from era_lab.models.dynamic.report import DynamicsReport, RunExcerpt
from era_lab.models.dynamic.uncertainty import Uncertainty
from era_lab.models.insight.answers import LEVEL
from era_lab.report.frame import Document, Part, Section, text_table

MEASURED, SIMULATED, LINEAR = Ink(GREY), Ink(COLOURS[0]), Ink(COLOURS[1], width=0.8)
NO_ROWS = "A model file keeps no measured rows. To see them drawn, give --report to era-lab fit."
BAND = band([], [], [], SIMULATED).ink
TABLED_HORIZONS = np.array([1, 2, 5, 10, 20, 50, 100, 200, 500, 1000])


def document(model: DynamicModel) -> Document:
    parts = [*model.inputs, *model.targets]
    signals = [["column", "role", "lowest", "highest"]] + [
        [p.name, "input" if k < len(model.inputs) else "output", f"{p.low:.6g}", f"{p.high:.6g}"]
        for k, p in enumerate(parts)
    ]
    members = [["model", "share"], *([str(m), f"{m.share:.0%}"] for m in model.members)]
    timing = f" Its samples are {model.spacing} apart." if model.spacing else ""
    opening = {
        "Where it holds": "Within the ranges under Signals, and at the rate at which they were "
        f"logged.{timing} It looks back up to {model.memory} samples."
    }
    sections = [
        Section(f"{LEVEL:.0%} intervals", _intervals(model)),
        Section("Signals", [text_table(signals, words=2)]),
        Section("Models in the mix", [text_table(members)], is_folded=True),
    ]
    if model.training:
        report = model.report
        assert isinstance(report, DynamicsReport)
        rows = "held-out" if len(report.held_out_rows) else "training"
        charts = _charts(report.excerpts() or model.traces, model.uncertainties, rows)
        opening = {"How good": report.verdict} | opening
        unshown = [] if report.equations else report.baseline_equations
        sections[:0] = [
            Section("Errors", [text_table(report.table(), words=2), report.explanation]),
            Section("Simulated against measured", charts or [NO_ROWS]),
            Section("Transfer function", report.equations),
            Section("The linear baseline's transfer function", unshown, is_folded=True),
            Section("Notices", report.notices),
        ]
    names = ", ".join(target.name for target in model.targets)
    return Document(f"A dynamic model of {names}", opening, sections)


def _intervals(model: DynamicModel) -> list[Part]:
    if not model.uncertainties:
        return []
    measured = max(own.horizons[-1] for own in model.uncertainties)
    ahead = TABLED_HORIZONS[: np.searchsorted(TABLED_HORIZONS, measured) + 1]
    lines = [["samples ahead", *map(str, ahead)]]
    for target, own in zip(model.targets, model.uncertainties, strict=True):
        halves = own.half_width(ahead, LEVEL)
        if own.is_relative:
            cells = [f"{np.expm1(-half):+.1%} to {np.expm1(half):+.1%}" for half in halves]
        else:
            cells = [f"±{half:.3g}" for half in halves]
        lines.append([target.name, *cells])
    return [
        text_table(list(map(list, zip(*lines, strict=True)))),
        "How far a measurement may lie from the model, by the samples since the last one that it "
        "was given. The widths come from the misses of free runs on the record's later rows.",
    ]


def _charts(traces: list[RunExcerpt], uncertainties: list[Uncertainty], rows: str) -> list[Chart]:
    if not traces:
        return []
    runs, misses = [], []
    for place, trace in enumerate(traces):
        measured, x = np.array(trace.measured, float), np.arange(1, len(trace.measured) + 1)
        curves = (trace.linear, LINEAR), (trace.simulated, SIMULATED)
        marks = [Mark(x, measured, MEASURED), *(Mark(x, y, ink) for y, ink in curves)]
        if uncertainties and trace.ahead:
            simulated, ahead = np.array(trace.simulated), np.array(trace.ahead)
            marks.insert(0, band(x, *uncertainties[place].interval(simulated, ahead, LEVEL), BAND))
        runs.append(Panel(trace.name, Axis("sample"), Axis(), marks))
        marks = [Mark(x, np.array(y) - measured, ink) for y, ink in curves]
        misses.append(Panel(trace.name, Axis("sample"), Axis(), marks))
    legend = {"model": SIMULATED, "linear baseline": LINEAR}
    shaded = {f"{LEVEL:.0%} interval": BAND} if uncertainties else {}
    caption = f"The first {rows} rows."
    if uncertainties:
        caption += " They helped to set the interval's width, so they do not test it."
    return [
        Chart("free-run", "Free run", caption, runs, {"measured": MEASURED} | legend | shaded, 1),
        Chart("misses", "Simulated less measured", "The same rows.", misses, legend, 1),
    ]
