"""Tables from data frames, series, dicts and arrays, with the types that they came in."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from era_lab.data.cells import as_cell, label_of
from era_lab.data.columns import Column
from era_lab.data.tables import Table, distinct_names
from era_lab.errors import InputError

CATEGORY_TYPE = re.compile("categor|dictionary|enum", re.IGNORECASE)  # pandas, Arrow and Polars


def of_object(data: Any, source: str, stem: str) -> Table:
    """Columns without names are called `stem` and their position."""
    if isinstance(data, Mapping):
        return of_columns(list(data), list(data.values()), source, stem)
    if hasattr(data, "iloc") and data.ndim == 2:  # by position, since pandas allows repeated names
        return of_columns(list(data.columns), [c for _, c in data.items()], source, stem)
    if hasattr(data, "columns"):
        names = list(getattr(data, "column_names", data.columns))
        return of_columns(names, [data[name] for name in names], source, stem)
    if hasattr(data, "toarray"):
        raise InputError(f"{source} is a sparse matrix. Pass {source}.toarray().")
    if (hasattr(data, "dtype") and hasattr(data, "name")) or _is_categorical(data):
        return of_columns([getattr(data, "name", None)], [data], source, stem)
    if fields := getattr(getattr(data, "dtype", None), "names", None):
        return of_columns(fields, [data[name] for name in fields], source, stem)
    array = _array(data)
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(f"{source} must have rows and columns, but its shape is {array.shape}.")
    columns = list(array.reshape(len(array), -1).T)
    # In a matrix of text, NumPy has turned any numbers into text too.
    is_typed = len(columns) == 1 or array.dtype.kind not in "US"
    return of_columns([None] * len(columns), columns, source, stem, is_typed)


def of_columns(
    headings: Sequence[Any], data: Sequence[Any], source: str, stem: str, is_typed: bool = True
) -> Table:
    arrays = list(map(_array, data))
    shapes = {array.shape for array in arrays}
    if len(shapes) != 1 or arrays[0].ndim != 1 or not arrays[0].size:
        raise InputError(f"{source} needs at least one row, and columns of equal length.")
    labels = [label_of(as_cell(heading)) for heading in headings]
    is_numbered = labels == list(map(str, range(len(labels))))
    names = ["y"] if (stem, labels) == ("y", [""]) else distinct_names(labels, stem)
    columns = []
    for name, given, array in zip(names, data, arrays, strict=True):
        cells = _cells(array, name, source)
        if _is_categorical(given):
            columns.append(Column(name, cells, "category"))
        else:
            is_text = is_typed and cells.dtype == object and set(map(type, cells)) == {str}
            columns.append(Column(name, cells, "text" if is_text else None))
    rows = np.arange(1, len(arrays[0]) + 1)
    has_header = any(labels) and not is_numbered
    return Table(tuple(columns), rows, has_header, source, is_numbered=is_numbered)


def _is_categorical(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return False
    return bool(CATEGORY_TYPE.match(str(getattr(data, "dtype", getattr(data, "type", "")))))


def _array(data: Any) -> np.ndarray:
    if np.ma.isMaskedArray(data):
        return np.where(np.ma.getmaskarray(data), np.array(None), data.data)
    if hasattr(data, "iloc") and not isinstance(data.dtype, np.dtype):
        return np.asarray(data.astype(object))  # or a gap would turn whole numbers into floats
    if hasattr(data, "to_pylist") and _is_categorical(data):
        return np.array(data.to_pylist(), object)  # or Arrow would fill a gap with a category
    return np.asarray(data) if hasattr(data, "__array__") else np.array(data, object)


def _cells(values: np.ndarray, name: str, source: str) -> np.ndarray:
    if values.dtype.kind in "fiub":
        return values
    if any(isinstance(value, complex | np.complexfloating | list | np.ndarray) for value in values):
        raise InputError(
            f"Column '{name}' of {source} must hold real numbers or text, in rows of equal length."
        )
    return np.array(list(map(as_cell, values)), object)
