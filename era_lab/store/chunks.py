"""Runs as stored bytes, under a checksum. The manual's page on stores gives the layout."""

import json
import zlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.batch import COLUMNS, READINGS, STOP, RecordedCurves
from era_lab.core.running.curve import POINT
from era_lab.core.running.stops import Stop
from era_lab.execution.run_table import Runs, gather_curves
from era_lab.scenarios.experiment import MAX_RUNS, Experiment

PRECISIONS = ("<f2", "<f4", "<f8")
SPARSE = ("seconds", "test_error")  # most points of a large sweep have neither
SAMPLE = 64  # numbers, which are usually enough to rule a precision out


class Chunk(NamedTuple):
    """A row of the table `runs`."""

    key: str
    measures: str
    crc: int
    data: bytes


def _crc(key: str, measures: str, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(f"{key}{measures}".encode()))


def encode(key: str, runs: Runs, measures: dict[str, Vector]) -> Chunk:
    curves = gather_curves(runs.recorded, runs.indices)
    arrays = {
        "indices": runs.indices,
        "errors": runs.outcomes[:, 0],
        "counts": runs.outcomes[:, 1:],
        "weights": runs.weights,
        "ladder_costs": runs.ladder_costs,
        "figures": np.column_stack([runs.readings, *measures.values()]),
        "curve_lengths": curves.lengths,
    }
    for name, values in zip(POINT, curves.points.T, strict=True):
        arrays[f"curve_{name}"] = values
        if name in SPARSE:
            rows = np.flatnonzero(~np.isnan(values))
            arrays |= {f"curve_{name}": values[rows], f"curve_{name}_rows": rows}
    packed = {name: _narrowest(array.ravel()) for name, array in arrays.items()}
    layout = {name: (array.dtype.str, array.size) for name, array in packed.items()}
    header = json.dumps({"figures": [*READINGS, *measures], "arrays": layout})
    data = b"".join(array.tobytes() for array in packed.values())
    return Chunk(key, header, _crc(key, header, data), data)


def _narrowest(values: np.ndarray) -> np.ndarray:
    """Return the numbers in the lowest precision that holds them all exactly."""
    with np.errstate(over="ignore"):
        for precision in PRECISIONS[:-1]:
            if np.array_equal(values[:SAMPLE].astype(precision), values[:SAMPLE]):
                narrow = values.astype(precision)
                if np.array_equal(narrow, values):
                    return narrow
    return values.astype(PRECISIONS[-1], copy=False)


def decode(chunk: Chunk, experiment: Experiment) -> tuple[Runs, dict[str, Vector]]:
    """Raises ValueError for anything that no release could have written."""
    is_bytes = isinstance(chunk.data, bytes)
    if not is_bytes or chunk.crc != _crc(chunk.key, chunk.measures, chunk.data):
        raise ValueError("some of its runs fail their checksum")
    header = json.loads(chunk.measures)
    try:
        if isinstance(header, list):
            return _runs(_arrays_of_format_1(chunk.data, header, experiment), header, experiment)
        return _runs(_arrays(chunk.data, header["arrays"]), header["figures"], experiment)
    except (AttributeError, IndexError, KeyError, OverflowError, TypeError):
        raise ValueError("some of its runs are not laid out as their header says") from None


def _arrays(data: bytes, layout: Mapping[str, tuple[str, int]]) -> dict[str, Vector]:
    arrays, offset = {}, 0
    for name, (precision, size) in layout.items():
        if precision not in PRECISIONS:
            raise ValueError("some of its numbers have an unknown precision")
        stored = np.frombuffer(data, precision, size, offset)
        arrays[name] = stored.astype(np.float64, copy=False)
        offset += stored.nbytes
    return arrays


def _arrays_of_format_1(data: bytes, names: list[str], experiment: Experiment) -> dict[str, Matrix]:
    """That format has one row of float64 for each run, and no curves."""
    widths = {
        "indices": 1,
        "errors": 1,
        "counts": len(COLUMNS) - 1,
        "weights": experiment.task.size,
        "ladder_costs": len(experiment.settings.ladder),
        "figures": len(names),
    }
    edges = np.cumsum(list(widths.values()))
    rows = np.frombuffer(data, "<f8").reshape(-1, edges[-1])
    return dict(zip(widths, np.split(rows, edges[:-1], axis=1), strict=True))


def _runs(
    arrays: Mapping[str, np.ndarray], names: list[str], experiment: Experiment
) -> tuple[Runs, dict[str, Vector]]:
    if not all(isinstance(name, str) for name in names):
        raise ValueError("the names of its measures are not text")
    indices = _whole(arrays["indices"].ravel(), below=MAX_RUNS)
    size = len(indices)
    counts = arrays["counts"].reshape(size, len(COLUMNS) - 1)
    outcomes = np.column_stack([arrays["errors"].reshape(size), counts])
    endings = list(set(Stop) - {Stop.RUNNING, Stop.CANCELLED})
    if not (((counts >= 0) & (counts < 2**62)).all() and np.isin(outcomes[:, STOP], endings).all()):
        raise ValueError("some of its runs have impossible counts")
    figures = dict(zip(names, arrays["figures"].reshape(size, len(names)).T, strict=True))
    runs = Runs(
        indices,
        outcomes,
        arrays["weights"].reshape(size, experiment.task.size),
        arrays["ladder_costs"].reshape(size, len(experiment.settings.ladder)),
        np.column_stack([figures.pop(name, np.full(size, np.nan)) for name in READINGS]),
        [_curves(arrays, indices)] if size and "curve_lengths" in arrays else [],
    )
    return runs, figures


def _curves(arrays: Mapping[str, Vector], indices: np.ndarray) -> RecordedCurves:
    size = len(arrays["curve_efes"])
    lengths = _whole(arrays["curve_lengths"].reshape(len(indices)), below=size + 1)
    if lengths.sum() != size or (np.diff(indices) <= 0).any():
        raise ValueError("some of its curves do not match their runs")
    points = np.full((size, len(POINT)), np.nan)
    for name, column in zip(POINT, points.T, strict=True):
        rows = _whole(arrays[f"curve_{name}_rows"], below=size) if name in SPARSE else slice(None)
        column[rows] = arrays[f"curve_{name}"].reshape(column[rows].shape)
    return RecordedCurves(indices, np.cumsum(lengths) - lengths, lengths, points)


def _whole(values: Vector, below: int) -> np.ndarray:
    if not ((values >= 0) & (values < below)).all():
        raise ValueError("some of its runs have impossible counts")
    return values.astype(np.int64)
