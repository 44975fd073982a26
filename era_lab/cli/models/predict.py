"""`era-lab predict`."""

import math
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from era_lab.cli.declared import with_options
from era_lab.cli.models.predictions import Added, check_predictions, write_predictions
from era_lab.cli.output import warn
from era_lab.cli.plugin_files import PluginFiles, load_plugins
from era_lab.core.arrays import Matrix
from era_lab.data.cells import Cell
from era_lab.data.sources import ReadOptions
from era_lab.data.stamps import following_cells
from era_lab.data.tables import Table
from era_lab.errors import InputError
from era_lab.models.dynamic.model import DynamicModel
from era_lab.models.dynamic.runs import Simulation
from era_lab.models.loading import load_fitted
from era_lab.models.table import FittedModel
from era_lab.native.garbage import without_collecting
from era_lab.text import printable

SPOKEN_ROWS = 5  # whose notes are repeated on standard error


@with_options(ReadOptions)
@without_collecting()
def predict(
    model: Path,
    data: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    probabilities: bool = False,
    interval: float | None = None,
    known: int | None = None,
    steps: int = 0,
    plugin: PluginFiles = None,
    **reading: Any,
) -> None:
    """Write a table, with a note on each doubtful row and the prediction last.

    Args:
        model: The file that era-lab fit wrote.
        data: A table with the model's input columns, in any order if it names them.
        output: The CSV or .xlsx file to write. By default, CSV on standard output.
        probabilities: Add a column for each class.
        interval: Add the ends of an interval that holds a new observation with this probability.
        known: For a dynamic model, the rows whose outputs it starts from. By default up to 50, or
            all if they end before the rows do.
        steps: For a dynamic model with no inputs, rows to forecast after the last.
    """
    check_predictions(output, [model, data])
    if plugin:
        load_plugins(plugin)
    fitted = load_fitted(model)
    table = fitted.read(data, **reading)
    times = {}
    if isinstance(fitted, DynamicModel) and not probabilities:
        run = fitted.simulate_table(table, known, steps)
        notes, added = _simulated(fitted, run, interval)
        times = following_cells(table, run.timeline, steps) if steps else {}
    elif isinstance(fitted, FittedModel) and known is None and not steps:
        notes, added = _predicted(fitted, table, probabilities, interval)
    else:
        raise InputError(
            "--probabilities is for a model of a table, "
            "and --known and --steps for a dynamic model."
        )
    write_predictions(output, table, added, times)
    doubtful = [f"Row {row}: {note}." for row, note in zip(table.rows, notes, strict=False) if note]
    for message in (*table.notices, *doubtful[:SPOKEN_ROWS]):
        warn(printable(message))
    if len(doubtful) > SPOKEN_ROWS:
        warn(f"In all, {len(doubtful):,} of {len(table):,} rows have a note.")


def _predicted(
    fitted: FittedModel, table: Table, probabilities: bool, level: float | None
) -> tuple[list[str], Added]:
    """Return each row's doubts, and the columns to add."""
    assessed = fitted.assess(table)
    notes = list(map("; ".join, assessed.doubts()))
    added: Added = [("note", notes)]
    if probabilities:
        chances = assessed.probabilities().T.tolist()
        labels = fitted.classes.labels if fitted.classes else ()
        added += [(f"probability_{label}", p) for label, p in zip(labels, chances, strict=True)]
    ends = None if level is None else assessed.interval(level)
    added += _answers(fitted, assessed.predictions(), ends)
    if assessed.is_unanswered.any():
        added = _with_blanks(added)
    return notes, added


def _simulated(
    fitted: DynamicModel, run: Simulation, level: float | None
) -> tuple[list[str], Added]:
    """The rows whose outputs were given have a note too, but that is no doubt."""
    for notice in run.timeline.notices:
        warn(printable(notice))
    notes = [""] * len(run.outputs)
    for row, doubt in run.doubts:
        notes[row] = f"{notes[row]}; {doubt}" if notes[row] else doubt
    marks = zip(run.is_given.tolist(), notes, strict=True)
    shown = [f"given; {note}".rstrip("; ") if given else note for given, note in marks]
    ends = None if level is None else fitted.interval_of(run, level)
    answers = _with_blanks(_answers(fitted, run.outputs, ends))  # a row may be no sample
    return notes, [("note", shown), *answers]


def _answers(
    fitted: FittedModel | DynamicModel, predicted: Matrix, ends: tuple[Matrix, Matrix] | None
) -> Added:
    """Return a column for each target's prediction, after those for the ends of its interval."""
    tables = {} if ends is None else {"low": ends[0], "high": ends[1]}
    added: Added = []
    for word, values in (tables | {"predicted": predicted}).items():
        columns = zip(fitted.targets, values.reshape(len(values), -1).T.tolist(), strict=True)
        added += [(f"{word}_{target.name}", column) for target, column in columns]
    return added


def _with_blanks(added: Added) -> Added:
    def is_missing(answer: Cell | None) -> bool:
        return answer is None or (isinstance(answer, float) and math.isnan(answer))

    return [(name, ["" if is_missing(cell) else cell for cell in cells]) for name, cells in added]
