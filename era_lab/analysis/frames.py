"""Results as flat tables of numbers, for CSV files and data frames."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import pandas as pd

from era_lab.analysis.result import Result
from era_lab.analysis.summary import Study, summarise, without_non_finite
from era_lab.core.batch import COLUMNS
from era_lab.core.running.stops import Stop
from era_lab.data.writing import inert

Studies = Iterable[Study]
NUMBERS_IN_A_PIECE = 2**20


def _identified(studies: Studies) -> Iterator[tuple[dict[str, Any], Result]]:
    """The experiment's number joins a table of runs to a table of summaries."""
    pairs = ((scenario, result) for scenario, results in studies for result in results)
    for number, (scenario, result) in enumerate(pairs, 1):
        names = {"experiment": number, "scenario": scenario.title, "title": str(result.experiment)}
        yield names | result.experiment.labels, result


def summary_frame(studies: Studies) -> Any:
    rows = []
    for names, result in _identified(studies):
        summary = summarise(result, is_timed=True)
        for name in ("success", "ert", "seconds_per_success"):
            summary[f"{name}_low"], summary[f"{name}_high"] = summary.pop(f"{name}_interval")
        del summary["expectations"]
        if tuning := summary.get("tuning"):
            tuning["settings"] = len(tuning.pop("standings"))
            tuning["edges"] = "; ".join(tuning["edges"])
        rows.append(names | {key: value for key, value in summary.items() if key not in names})
    frame = pd.json_normalize(rows, sep="_")
    counts = frame.filter(regex="^stops_").columns
    frame[counts] = frame[counts].fillna(0).astype(int)
    return frame


def run_pieces(studies: Studies, weights: bool, most: int | None = None) -> Iterator[Any]:
    """Yield the table of runs in pieces, so that a million rows can be written in little memory."""
    labels = [stop.label for stop in Stop]
    for names, result in _identified(studies):
        runs = min(result.runs, most or result.runs)
        step = max(NUMBERS_IN_A_PIECE // (result.experiment.task.size + 32), 1)
        for first in range(0, runs, step):
            rows = slice(first, min(first + step, runs))
            outcome = dict(zip(COLUMNS, result.outcomes[rows].T, strict=True))
            columns = {
                **names,
                "seed": result.experiment.settings.seed,
                "run": result.indices[rows],
                "success": result.succeeded[rows],
                "stop": pd.Categorical.from_codes(outcome.pop("stop").astype(int), labels),
                "efes": result.efes[rows],
                **{name: outcome.pop(name) for name in ("error", "functions", "gradients")},
                **{name: counts.astype(int) for name, counts in outcome.items()},
                **{name: values[rows] for name, values in result.measures.items()},
                "seconds": result.seconds[rows],
            }
            if weights:
                columns |= {f"w{i}": values for i, values in enumerate(result.weights[rows].T)}
            yield pd.DataFrame(columns)


def runs_frame(studies: Studies, weights: bool = False) -> Any:
    return pd.concat([*run_pieces(studies, weights)] or [pd.DataFrame()], ignore_index=True)


def run_columns(studies: Studies, weights: bool) -> list[str]:
    """Name the columns of all pieces: experiments differ in their measures and their weights."""
    return list(dict.fromkeys(name for piece in run_pieces(studies, weights, 1) for name in piece))


def write_csv(pieces: Iterable[Any], columns: list[str], file: TextIO) -> None:
    for number, piece in enumerate(pieces):
        for name in piece.select_dtypes(include=["object", "string"]):
            texts = [text for text in piece[name].dropna().unique() if isinstance(text, str)]
            piece[name] = piece[name].replace({t: inert(t) for t in texts if inert(t) != t})
        piece.reindex(columns=columns).to_csv(
            file, header=not number, index=False, lineterminator="\n"
        )


def write_json(pieces: Iterable[Any], file: TextIO) -> None:
    """Write one array of objects. pandas's own writer would round the numbers."""
    rows = (row for piece in pieces for row in piece.to_dict("records"))
    file.write("[")
    for number, row in enumerate(rows):
        file.write(f"{',' if number else ''}\n{json.dumps(without_non_finite(row))}")
    file.write("\n]\n")
