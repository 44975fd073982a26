"""`era-lab results`."""

import json as json_module
from pathlib import Path
from typing import Annotated, Literal, TextIO

from cyclopts import Parameter

from era_lab.analysis.summary import summarise_studies
from era_lab.cli.file_kinds import RESULTS
from era_lab.cli.output import warn
from era_lab.cli.tables import print_agreement, print_results
from era_lab.data.writing import writing
from era_lab.errors import InputError
from era_lab.report.latex import latex
from era_lab.report.text import markdown
from era_lab.store import Store, open_store

Format = Literal["table", "csv", "json", "markdown", "latex"]
Superseded = Annotated[bool, Parameter(name="--all")]

SUFFIXES: dict[str, Format] = {".csv": "csv", ".json": "json", ".md": "markdown", ".tex": "latex"}


def results(
    store: Path,
    /,
    *,
    format: Format | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    json: bool = False,
    time: bool = False,
    runs: bool = False,
    weights: bool = False,
    superseded: Superseded = False,
) -> None:
    """Export a result store as a table, CSV, JSON, Markdown or LaTeX.

    Args:
        store: The file that 'era-lab run --store' wrote.
        format: By default, what the output's name suggests, or else a table.
        output: The file to write, in place of standard output.
        json: Short for --format json.
        time: Add times to the JSON, which is otherwise the same for the same seed.
        runs: Give a row to each run, not to each experiment. CSV by default, or JSON.
        weights: With --runs, add each run's final weights.
        superseded: Add the experiments that later runs of their scenarios replaced.
    """
    opened = open_with_results(store, superseded)
    runs = runs or weights
    format = "json" if json else format or SUFFIXES.get(output.suffix.lower() if output else "")
    format = format or ("csv" if runs else "table")
    if runs and format not in ("csv", "json"):
        raise InputError(f"Single runs can be written as csv or json, not as {format}.")
    if format == "table":
        if output is not None:
            raise InputError(f"Give --format, or a name that ends in one of {', '.join(SUFFIXES)}.")
        studies = list(opened.studies(superseded=superseded))
        for scenario, group in studies:
            for failure in scenario.failures:
                warn(failure)
            print_results(scenario, group)
        print_agreement([group for _, group in studies])
        return
    with writing(output, RESULTS[format], [store]) as file:
        if runs:
            _write_runs(opened, superseded, weights, format, file)
        else:
            _write_summaries(opened, superseded, time, format, file)


def open_with_results(path: Path, superseded: bool) -> Store:
    store = open_store(path)
    if not (current := store.scenarios()):
        raise InputError(f"The store {path} holds no experiment yet.")
    if not superseded and (earlier := store.scenarios(superseded=True)[len(current) :]):
        count = len(earlier[0].experiments)
        warn(f"{path} also holds superseded experiments ({count:,}); --all includes them")
    return store


def _write_summaries(
    store: Store, superseded: bool, is_timed: bool, format: Format, file: TextIO
) -> None:
    studies = store.studies(superseded=superseded)
    if format == "json":
        document = summarise_studies(list(studies), is_timed=is_timed)
        print(json_module.dumps(document, indent=2), file=file)
    elif format == "csv":
        from era_lab.analysis.frames import summary_frame, write_csv

        frame = summary_frame(studies)
        write_csv([frame], list(frame), file)
    elif format == "latex":
        file.write(latex(studies))
    else:
        file.writelines(markdown(*study) for study in studies)


def _write_runs(
    store: Store, superseded: bool, weights: bool, format: Format, file: TextIO
) -> None:
    from era_lab.analysis.frames import run_columns, run_pieces, write_csv, write_json

    studies = list(store.studies(superseded=superseded))
    if format == "csv":
        write_csv(run_pieces(studies, weights), run_columns(studies, weights), file)
    else:
        write_json(run_pieces(studies, weights), file)
