"""`era-lab fit`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated, Literal

import rich.progress
from cyclopts import Parameter

from era_lab.cli.exits import INTERRUPTED, OK
from era_lab.cli.models.fit_report import print_report
from era_lab.cli.output import console, print_json, warn
from era_lab.core.options import validate
from era_lab.data.writing import check_output
from era_lab.fitting import api
from era_lab.fitting.dynamics import api as dynamics
from era_lab.fitting.dynamics.model import DynamicModel
from era_lab.fitting.dynamics.options import DynamicsOptions
from era_lab.fitting.model import FittedModel
from era_lab.fitting.options import FitOptions
from era_lab.fitting.report import Progress
from era_lab.fitting.table_model import MODEL_FILE
from era_lab.fitting.trainer import NoModelError
from era_lab.host.registry import registry
from era_lab.report.file_kind import REPORT

OPTIONS = {*FitOptions.model_fields, *DynamicsOptions.model_fields}


def fit(
    data: Path,
    /,
    *,
    target: list[str] | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    report: Path | None = None,
    inputs: list[str] | None = None,
    ignore: list[str] | None = None,
    categorical: list[str] | None = None,
    kind: Literal["auto", "regression", "classification"] | None = None,
    dynamic: bool = False,
    time: str | None = None,
    group: str | None = None,
    weight: str | None = None,
    lags: int | None = None,
    delay: int | None = None,
    horizon: int | None = None,
    effort: float | None = None,
    hidden: str | None = None,
    networks: int | None = None,
    single: bool = False,
    optimiser: Annotated[str | None, Parameter(alias="--optimizer")] = None,
    step: str | None = None,
    strategy: str | None = None,
    holdout: float | None = None,
    no_refit: bool = False,
    max_epochs: int | None = None,
    max_seconds: float | None = None,
    missing: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None,
    skip: int | None = None,
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    json: bool = False,
) -> int:
    """Fit networks to a table, and test them on rows that they never saw.

    Args:
        data: A CSV or text file, a workbook, or a MAT, Parquet, ARFF or .npy file.
        target: The column to predict, by name or position; a,b for several. By default the last.
        output: The model file to write.
        report: Also write the report as one HTML page.
        inputs: The columns to predict from, as a,b,c. By default all that are usable.
        ignore: Columns to leave out.
        categorical: Columns that hold categories, though they look like numbers.
        kind: With auto, the default, a target of text or of two whole numbers holds classes.
        dynamic: The rows are samples in time: fit a model that simulates the target.
        time: A column of times, or two as Date,Time. Without --dynamic, rows are tested in blocks.
        group: A column whose equal values mark related rows, or with --dynamic one record.
        weight: A column that says how much each row counts.
        lags: With --dynamic, the past outputs that a model sees. By default the data decide.
        delay: With --dynamic, the inputs' dead time in samples. By default the data decide.
        horizon: With --dynamic, the samples in a free run: all, or 20 if there is no input.
        effort: Multiplies the work of the search: 1 by default, and 0.2 is quick.
        hidden: Hidden units, as 10 or 8-4. By default the data decide.
        networks: How many networks to average. By default the data decide.
        single: Keep only the best network, as for a readable equation.
        optimiser: By default lm, or lbfgs for a large problem.
        step: The optimiser's line search or trust region.
        strategy: bayes, decay, early-stopping, none or any other. By default the data decide.
        holdout: The share of rows kept for a test. By default 0.2, but a small table is
            cross-validated.
        no_refit: Save the very model that was tested, without refitting it on all rows.
        max_epochs: Epochs allowed for a network in a stage.
        max_seconds: Stop after this long, keeping the best model so far.
        missing: Codes for a missing value, as -9999,-999; or none. By default the values tell.
        skip: How many lines lie above the table's first. By default its rows tell.
        header: Whether the file names its columns. By default its rows tell.
        decimal: The decimal mark. By default the numbers tell.
        sheet: The sheet of a workbook, or the variable of a MAT file.
        encoding: That of a text file, such as shift_jis or cp1251. By default UTF-8, UTF-16 or
            Windows-1252.
        seed: Decides the split and every start: 0 by default.
        jobs: Cores to use: all by default. Results do not depend on it.
        json: Print one JSON object in place of the report.
    """
    given = {k: v for k, v in locals().items() if k in OPTIONS and v is not None}
    given |= {"refit": not no_refit} | ({"networks": 1} if single else {})
    train: Callable[..., FittedModel | DynamicModel]
    if dynamic:
        train = partial(
            dynamics.fit_model, data, None, validate(DynamicsOptions, given, "A dynamic fit")
        )
    else:
        train = partial(api.fit_model, data, None, validate(FitOptions, given, "A static fit"))
    check_output(output, MODEL_FILE, [data])
    check_output(report, REPORT, [data, output])
    for problem in registry().problems:
        warn(problem)
    try:
        with _progress_bar() as show:
            model = train(show)
    except NoModelError as error:
        warn(str(error))
        return INTERRUPTED
    if output is not None:
        if model.report.interrupted and output.is_file() and output.stat().st_size:
            warn(f"The fit was interrupted, so {output} stays as it was.")
            output = _beside(output)
        model.save(output)
    if json:
        print_json({"model": output and str(output), **model.report.summary()})
    else:
        print_report(model.report)
    if report is not None:
        from era_lab.report.models.page import save_page

        if model.report.interrupted and report.is_file() and report.stat().st_size:
            report = _beside(report)
        save_page(model, report)
        warn(f"Wrote {report}.")
    warn(f"Wrote {output}." if output else "The model was not saved: add -o model.json to keep it.")
    return INTERRUPTED if model.report.interrupted else OK


def _beside(path: Path) -> Path:
    """Return a free name, such as model.interrupted.json."""
    stems = (f"{path.stem}.interrupted{n if n > 1 else ''}{path.suffix}" for n in count(1))
    return next(free for free in map(path.with_name, stems) if not free.exists())


@contextmanager
def _progress_bar() -> Iterator[Callable[[Progress], None]]:
    """In a terminal, show a bar. In a log, write a line for each kind of stage."""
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
        if not terminal.is_terminal and (doing := progress.stage.split()[0]) not in said:
            said.add(doing)
            warn(progress.stage)

    with display:
        yield show
