"""`era-lab fit`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any

import rich.progress
from cyclopts import Parameter

from era_lab.cli.declared import with_options
from era_lab.cli.exits import INTERRUPTED, OK
from era_lab.cli.models.fit_report import print_report
from era_lab.cli.output import console, print_json, warn
from era_lab.cli.plugin_files import PluginFiles, load_plugins
from era_lab.data.sources import ReadOptions
from era_lab.data.writing import check_output
from era_lab.fitting import api
from era_lab.fitting.options import DynamicsOptions, FitOptions, fit_options
from era_lab.fitting.trainer import NoModelError, Progress
from era_lab.models.files import MODEL_FILE
from era_lab.report.file_kind import REPORT


@with_options(FitOptions, DynamicsOptions, last=ReadOptions.model_fields)
def fit(
    data: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    report: Path | None = None,
    dynamic: bool = False,
    single: bool = False,
    verbose: bool = False,
    json: bool = False,
    plugin: PluginFiles = None,
    **options: Any,
) -> int:
    """Fit networks to a table, and test them on rows that they never saw.

    Args:
        data: A CSV or text file, a workbook, or a MAT, Parquet, ARFF or .npy file.
        output: The model file to write.
        report: Also write the report as one HTML page.
        dynamic: The rows are samples in time: fit a model that simulates the target.
        single: Keep only the best network, as for a readable equation.
        verbose: Also say how the networks were trained, and give each column its own notices.
        json: Print one JSON object in place of the report.
    """
    load_plugins(plugin)
    if single:
        options["networks"] = 1
    settings = fit_options(options, is_dynamic=dynamic)
    check_output(output, MODEL_FILE, [data])
    check_output(report, REPORT, [data, output])
    try:
        with _progress_bar(verbose) as show:
            model = api.fit_model(data, None, settings, show, None)
    except NoModelError as error:
        warn(str(error))
        return INTERRUPTED
    # Files come first, since printing ends the command if its reader, such as `head`, has gone.
    is_interrupted = model.report.interrupted
    if output is not None:
        output = _beside_any_earlier(output) if is_interrupted else output
        model.save(output)
    if report is not None:
        from era_lab.report.models.page import save_page

        report = _beside_any_earlier(report) if is_interrupted else report
        save_page(model, report)
    if json:
        print_json({"model": output and str(output), **model.report.summary()})
    else:
        print_report(model.report, is_verbose=verbose)
    if report is not None:
        warn(f"Wrote {report}.")
    warn(f"Wrote {output}." if output else "The model was not saved: add -o model.json to keep it.")
    return INTERRUPTED if is_interrupted else OK


def _beside_any_earlier(path: Path) -> Path:
    """If the path holds a file, return a free name, such as model.interrupted.json."""
    if not (path.is_file() and path.stat().st_size):
        return path
    warn(f"The fit was interrupted, so {path} stays as it was.")
    names = (f"{path.stem}.interrupted{number}{path.suffix}" for number in chain([""], count(2)))
    return next(free for free in map(path.with_name, names) if not free.exists())


@contextmanager
def _progress_bar(is_verbose: bool) -> Iterator[Callable[[Progress], None]]:
    """In a terminal, show a bar. In a verbose log, write a line for each kind of stage."""
    terminal, said = console(errors=True), set[str]()
    display = rich.progress.Progress(
        rich.progress.BarColumn(20),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        console=terminal,
        transient=True,
        disable=not terminal.is_terminal,
    )
    bar = display.add_task("reading", total=1.0)

    def show(progress: Progress) -> None:
        error = "" if progress.error is None else f", E {progress.error:.3g}"
        display.update(bar, description=progress.stage + error, completed=progress.fraction)
        doing = progress.stage.split()[0]
        if is_verbose and not terminal.is_terminal and doing not in said:
            said.add(doing)
            warn(progress.stage)

    with display:
        yield show
