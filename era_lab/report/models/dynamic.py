"""The page of a model of a dynamic system."""

import numpy as np

from era_lab.charts.description import COLOURS, GREY, Axis, Chart, Ink, Mark, Panel
from era_lab.models.dynamic.model import DynamicModel
from era_lab.models.dynamic.report import DynamicsReport, RunExcerpt
from era_lab.report.frame import Document, Section, text_table

MEASURED, SIMULATED, LINEAR = Ink(GREY), Ink(COLOURS[0]), Ink(COLOURS[1], width=0.8)
NO_ROWS = "A model file keeps no measured rows. To see them drawn, give --report to era-lab fit."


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
        Section("Signals", [text_table(signals, words=2)]),
        Section("Models in the mix", [text_table(members)], is_folded=True),
    ]
    if model.training:
        report = model.report
        assert isinstance(report, DynamicsReport)
        rows = "held-out" if len(report.held_out_rows) else "training"
        charts = _charts(report.excerpts() or model.traces, rows)
        opening = {"How good": report.verdict} | opening
        sections[:0] = [
            Section("Errors", [text_table(report.table(), words=2), report.explanation]),
            Section("Simulated against measured", charts or [NO_ROWS]),
            Section("Notices", report.notices),
        ]
    names = ", ".join(target.name for target in model.targets)
    return Document(f"A dynamic model of {names}", opening, sections)


def _charts(traces: list[RunExcerpt], rows: str) -> list[Chart]:
    if not traces:
        return []
    runs, misses = [], []
    for trace in traces:
        measured, x = np.array(trace.measured, float), np.arange(1, len(trace.measured) + 1)
        curves = (trace.linear, LINEAR), (trace.simulated, SIMULATED)
        marks = [Mark(x, measured, MEASURED), *(Mark(x, y, ink) for y, ink in curves)]
        runs.append(Panel(trace.name, Axis("sample"), Axis(), marks))
        marks = [Mark(x, np.array(y) - measured, ink) for y, ink in curves]
        misses.append(Panel(trace.name, Axis("sample"), Axis(), marks))
    legend = {"model": SIMULATED, "linear baseline": LINEAR}
    return [
        Chart(
            "free-run",
            "Free run",
            f"The first {rows} rows.",
            runs,
            {"measured": MEASURED} | legend,
            1,
        ),
        Chart("misses", "Simulated less measured", "The same rows.", misses, legend, 1),
    ]
