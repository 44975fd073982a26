"""`era-lab report`."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from cyclopts import Parameter

from era_lab.analysis.curves import Cost
from era_lab.analysis.replay import Replay, Trace
from era_lab.analysis.result import Result
from era_lab.cli.output import console, warn
from era_lab.cli.plugin_files import PluginFiles, load_plugins
from era_lab.cli.results import Superseded, open_with_results
from era_lab.data.writing import FIGURE, check_output, write_bytes, writing
from era_lab.errors import EraLabError, InputError
from era_lab.models.files import is_model_file
from era_lab.report.file_kind import REPORT
from era_lab.scenarios.experiment import Experiment
from era_lab.store import StoredExperiment

POINTS = {"in": 72, "cm": 72 / 2.54, "mm": 72 / 25.4, "pt": 1}


def report(
    source: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")] = Path("report.html"),
    figures: Path | None = None,
    figure_format: Literal["svg", "pdf"] = "svg",
    figure_width: str = "6.5in",
    replay: bool = False,
    by: Cost = "efes",
    superseded: Superseded = False,
    plugin: PluginFiles = None,
) -> None:
    """Write a result store or a fitted model as one HTML page that needs no network.

    Args:
        source: The file that 'era-lab run --store' or 'era-lab fit -o' wrote.
        output: The page to write.
        figures: Also save each figure in this folder.
        figure_format: The format of those files.
        figure_width: Their width, in in, cm, mm or pt, such as 8.5cm for one column of a paper.
        replay: Train the sample runs again to draw every epoch. This calls the plugins and reads
            the data that the store names.
        by: The cost by which the methods rank across tasks.
        superseded: Add the experiments that later runs of their scenarios replaced.
    """
    from era_lab.charts.description import Chart
    from era_lab.charts.drawing import as_bytes
    from era_lab.charts.layout import chart_sheet

    width = _points(figure_width)
    check_output(output, REPORT, [source])
    if plugin:
        load_plugins(plugin)
    with console(errors=True).status("drawing") as status:

        def on_chart(name: str, chart: Chart) -> None:
            status.update(f"drawing {name}")
            if figures is not None:
                drawn = as_bytes(chart_sheet(chart, width), figure_format)
                write_bytes(figures / f"{name}.{figure_format}", FIGURE, drawn, [source, output])

        if is_model_file(source):
            from era_lab.models.loading import load_fitted
            from era_lab.report.models.page import model_page

            if replay or superseded or by != "efes":
                raise InputError("--replay, --by and --all are for result stores.")
            html = model_page(load_fitted(source), on_chart)
        else:
            from era_lab.report.page import ReportPage

            page = ReportPage(on_chart, _trace) if replay else ReportPage(on_chart)
            store = open_with_results(source, superseded)
            html = page.render(store, superseded=superseded, by=by)
    with writing(output, REPORT) as file:
        file.write(html)
    warn(f"Wrote {output}.")


def _points(length: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*) ?(in|cm|mm|pt|)", length)
    points = float(found[1]) * POINTS[found[2] or "in"] if found else 0
    if not 2 * POINTS["in"] <= points <= 40 * POINTS["in"]:
        raise InputError(f"--figure-width takes 2in to 40in, as in 8.5cm or 240pt, not '{length}'.")
    return points


def _trace(result: Result, index: int) -> Trace | None:
    """Replay a run, unless it would not be the run that was stored."""
    if (experiment := _rebuilt(result.experiment)) is None:
        return None
    trace = Replay(experiment, index).train()
    if trace.result and np.array_equal(trace.result.efes, result.efes[result.indices == index]):
        return trace
    warn(f"not replayed: run {index} of '{experiment}' takes another course on this machine")
    return None


@lru_cache(maxsize=1)
def _rebuilt(stored: StoredExperiment) -> Experiment | None:
    try:
        return stored.rebuild()
    except EraLabError as error:
        warn(f"not replayed: {error}")
        return None
