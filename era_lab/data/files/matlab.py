"""MAT files: the vectors and matrices of one length, side by side."""

import math
import struct
import warnings
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from era_lab.data.frames import of_columns
from era_lab.data.limits import check_cells, check_size
from era_lab.data.notices import Caution, listed
from era_lab.data.tables import Table
from era_lab.errors import InputError

FEW_ROWS = 10  # a shorter vector more often holds settings than cases
# From MathWorks' "MAT-File Format": the header ends with its byte order, and then each variable
# follows a tag that gives its type and its size.
HEADER_BYTES, TAG_BYTES, COMPRESSED = 128, 8, 15
BYTE_ORDERS = {b"IM": "<", b"MI": ">"}
CHUNK_BYTES = 2**14  # zlib unpacks this to 17 MB at most


def read_mat(path: Path, variable: str | None, expected: Collection[str]) -> Table:
    """A struct's fields count as variables. Those that are `expected` decide the length."""
    stored, notices = _load(path)
    if variable is not None and variable not in stored:
        raise InputError(f"{path} has no variable '{variable}'. It has: {', '.join(stored)}.")
    arrays = dict(_arrays(stored if variable is None else {variable: stored[variable]}, path))
    usable = {name: array for name, array in arrays.items() if _is_tabular(array)}
    if not usable:
        raise InputError(
            f"{path} holds no vector or matrix. Save a MATLAB table with writetable, or as "
            "the struct that table2struct(T, 'ToScalar', true) gives."
        )
    # A list of names is as long as a matrix is wide, and so shows nothing of where its cases lie.
    name_lists = {name: x for name, x in usable.items() if _are_names(x) and name not in expected}
    measured = {name: array for name, array in usable.items() if name not in name_lists}
    turned = {name for name in measured if _has_cases_in_columns(name, measured, expected)}
    by_length: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
    for name, array in usable.items():
        upright = array.T if name in turned else array
        by_length[len(upright)][name] = upright
    chosen = max(by_length.values(), key=lambda group: _rank(group, expected))
    notices += [f"Took each column of '{name}' as a row." for name in chosen if name in turned]

    others = [name for name in arrays if name not in chosen]
    headings: list[str | None] = []
    columns: list[np.ndarray] = []
    for name, array in chosen.items():
        width = 1 if array.ndim == 1 else array.shape[1]
        lists = [other for other in others if len(name_lists.get(other, ())) == width]
        lists = [other for other in lists if set(name_lists[other]) & set(expected)] or lists
        if array.ndim == 1:
            headings.append(name)
        elif len(lists) == 1:  # of several, any might be the units or the classes
            headings += list(name_lists[lists[0]])
            others.remove(lists[0])
            notices.append(f"Took '{lists[0]}' as the names of the columns of '{name}'.")
        else:
            headings += [f"{name}{i + 1}" if len(usable) > 1 else None for i in range(width)]
        columns += list(array.reshape(-1, width).T)
    check_cells(len(columns) * len(columns[0]), len(columns), path)
    if others:
        notices.append(
            Caution(
                f"Left out {listed('variable', others)}, for want of {len(columns[0]):,} rows of "
                "real numbers or text; the option 'sheet' chooses a variable."
            )
        )
    return replace(of_columns(headings, columns, str(path), "column"), notices=tuple(notices))


def refuse_octave_variables(lines: list[str], path: Path) -> None:
    """Octave's own format is text, in which variables follow each other. One matrix is a table."""
    if not (lines and lines[0].startswith("# Created by Octave")):
        return
    if [line.strip() for line in lines if line.startswith("# type:")] != ["# type: matrix"]:
        raise InputError(f"{path} is in Octave's text format. Save it with 'save -v7'.")


def _are_names(array: np.ndarray) -> bool:
    is_text = array.ndim == 1 and all(isinstance(cell, str) for cell in array)
    return is_text and len(set(array)) == len(array)


def _has_cases_in_columns(
    name: str, arrays: dict[str, np.ndarray], expected: Collection[str]
) -> bool:
    """So `fitnet` takes its data. Only the other variables can show it, by their lengths."""

    def support(length: int) -> tuple[bool, bool, bool]:
        alike = {other for other in arrays if other != name and length in arrays[other].shape}
        return not alike.isdisjoint(expected), bool(alike), bool(alike) and length >= FEW_ROWS

    return support(arrays[name].shape[-1]) > support(len(arrays[name]))


def _rank(group: dict[str, np.ndarray], expected: Collection[str]) -> tuple[int, bool, int]:
    """Prefer the expected names, then variables that share a table's length, then more values."""
    first, *others = group.values()
    is_shared = bool(others) and len(first) >= FEW_ROWS
    return len(group.keys() & set(expected)), is_shared, sum(x.size for x in group.values())


def _load(path: Path) -> tuple[dict[str, Any], list[str]]:
    from scipy.io.matlab import MatlabOpaque, loadmat

    try:
        _check_unpacked_size(path)
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            stored = loadmat(file, simplify_cells=True)
    except InputError:
        raise
    except NotImplementedError:
        raise InputError(f"{path} is a version 7.3 MAT file. Save it with '-v7'.") from None
    except Exception as error:  # a damaged file can raise almost anything
        raise InputError(
            f"{path} is not a readable MAT file ({error}). Save vectors or a matrix with '-v7'."
        ) from None
    objects = [name for name, value in stored.items() if isinstance(value, MatlabOpaque)]
    variables = {n: v for n, v in stored.items() if n not in objects and not n.startswith("__")}
    notice = Caution("Left out the objects, such as strings and tables, that only MATLAB can read.")
    return variables, [notice] if objects else []


def _check_unpacked_size(path: Path) -> None:
    """The shapes would not tell: a struct is 1 by 1, whatever it holds."""
    content = memoryview(path.read_bytes())
    order = BYTE_ORDERS.get(bytes(content[HEADER_BYTES - 2 : HEADER_BYTES]))  # none in version 4
    start, total = HEADER_BYTES, 0
    while order and start + TAG_BYTES <= len(content):
        kind, size = struct.unpack_from(f"{order}II", content, start)
        data = content[start + TAG_BYTES :][:size]
        start += TAG_BYTES + size
        if kind == COMPRESSED:
            unpacker = zlib.decompressobj()
            for place in range(0, len(data), CHUNK_BYTES):
                total += len(unpacker.decompress(data[place : place + CHUNK_BYTES]))
                check_size(total, path)


def _arrays(
    variables: dict[str, Any], path: Path, owner: str = ""
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each variable and field, named as `rig.flow` unless the struct is alone."""
    for name, value in variables.items():
        if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
            value = {key: np.fromiter((row.get(key) for row in value), object) for key in value[0]}
        elif hasattr(value, "toarray"):
            check_cells(math.prod(value.shape), 1, path)
            value = value.toarray().squeeze()
        elif _has_row_of_names(value):
            value = dict(zip(value[0], value[1:].T, strict=True))
        if isinstance(value, dict):
            yield from _arrays(value, path, f"{owner}{name}." if len(variables) > 1 else owner)
        elif not isinstance(value, np.ndarray):
            yield owner + name, np.empty(0)
        elif value.dtype == object:  # a cell array, in which an empty cell is an empty array
            yield owner + name, np.frompyfunc(_or_none, 1, 1)(value)
        else:
            yield owner + name, value


def _has_row_of_names(value: Any) -> bool:
    """So `readcell` and `xlsread` give a sheet: a cell array with names above its numbers."""
    is_cells = isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 2
    if not (is_cells and len(value) > 1 and _are_names(value[0])):
        return False
    return any(isinstance(cell, int | float) for cell in value[1])


def _or_none(cell: Any) -> Any:
    return None if isinstance(cell, np.ndarray) and not cell.size else cell


def _is_tabular(array: np.ndarray) -> bool:
    if array.ndim not in (1, 2) or array.size < 2:
        return False
    if array.dtype == object:
        return all(cell is None or np.isscalar(cell) for cell in array.flat)
    return array.dtype.kind in "fiubU"
