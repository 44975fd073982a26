"""Files that hold typed arrays: NumPy's and Parquet."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from era_lab.data.frames import of_object
from era_lab.data.limits import check_cells, check_size
from era_lab.data.notices import Caution, listed
from era_lab.data.tables import Table
from era_lab.errors import InputError

BATCH_ROWS = 256  # few, so that even rows of a megabyte pass the limit by little
NO_KEY = "__HIVE_DEFAULT_PARTITION__"  # a missing value, in the name of a subfolder


def read_npy(path: Path) -> Table:
    try:  # mapped, so that a header that claims a vast shape allocates nothing
        array = np.array(np.lib.format.open_memmap(path, mode="r"))
    except ValueError as error:
        raise InputError(
            f"{path} is not a NumPy array of numbers or text ({str(error).rstrip('.')}). "
            "Save a frame with columns of several types as CSV or Parquet."
        ) from None
    check_cells(array.size, array.shape[1] if array.ndim == 2 else 1, path)
    return of_object(array, str(path), "column")


def read_parquet(path: Path) -> Table:
    """A folder of parts, as Spark writes it, is one table. A struct's fields are columns."""
    try:
        import pyarrow as pa
    except ImportError:
        raise InputError("Parquet files need pyarrow: pip install 'era-lab[parquet]'") from None
    import pandas as pd

    pa.array(pd.array([], "period[D]"))  # this registers pandas's types, or a month would be 648
    parts = _parts(path) if path.is_dir() else [path]
    try:
        _check_unpacked_size(parts, path)
        frames, left_out = zip(*map(_read_part, parts), strict=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None
    keys = pd.DataFrame([_keys(part.relative_to(path)) for part in parts])
    frame = pd.concat(frames, ignore_index=True)  # pyarrow would keep only the first's columns
    categories = {name for one in frames for name in one.select_dtypes("category")}
    frame = frame.astype(dict.fromkeys(categories, "category"))
    # The subfolders' keys go first, since the last column is the default target.
    keyed = [name for name in keys if name not in frame]
    for place, name in enumerate(keyed):
        frame.insert(place, name, keys[name].repeat(list(map(len, frames))).to_numpy())
    table = of_object(frame, str(path), "column")
    untyped = (replace(column, declared=None) for column in table.columns[: len(keyed)])
    lists = list(dict.fromkeys(name for names in left_out for name in names))
    notice = Caution(f"Left out {listed('column', lists)}: a cell cannot be a list.")
    return replace(
        table, columns=(*untyped, *table.columns[len(keyed) :]), notices=(notice,) if lists else ()
    )


def _parts(folder: Path) -> list[Path]:
    """Return the files in the order of their numbers, so that part.2 comes before part.10."""

    def is_part(file: Path) -> bool:
        names = file.relative_to(folder).parts
        return file.is_file() and not any(n.startswith((".", "_")) and "=" not in n for n in names)

    def order(file: Path) -> list[int | str]:
        pieces = re.split(r"([0-9]+)", str(file))
        return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]

    if parts := sorted(filter(is_part, folder.rglob("*")), key=order):
        return parts
    raise InputError(f"The folder {folder} holds no Parquet files.")


def _keys(part: Path) -> dict[str, str]:
    """Return the cells that the names of a part's subfolders give, as in year=2024."""
    pairs = (name.split("=", 1) for name in part.parent.parts if "=" in name)
    return {unquote(name): "" if value == NO_KEY else unquote(value) for name, value in pairs}


def _read_part(part: Path) -> tuple[Any, list[str]]:
    """Return a frame, and the names of the lists that it leaves out."""
    from pyarrow import parquet, types

    with parquet.ParquetFile(part) as file:
        table = file.read()
    while any(map(types.is_struct, table.schema.types)):
        table = table.flatten()
    lists = [field.name for field in table.schema if types.is_nested(field.type)]
    return _as_frame(table.drop_columns(lists)), lists


def _check_unpacked_size(parts: Sequence[Path], path: Path) -> None:
    """Count the bytes as they unpack, since a file's own figures count a repeated text once."""
    from pyarrow import parquet

    rows = size = 0
    names: set[str] = set()
    for part in parts:
        with parquet.ParquetFile(part) as file:
            stated = file.metadata
            rows += stated.num_rows
            names.update(column.path for column in stated.schema)
            width = max(len(names), stated.num_columns)
            check_cells(rows * width, width, path)
            groups = map(stated.row_group, range(stated.num_row_groups))
            check_size(sum(group.total_byte_size for group in groups), path)
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                plain = (c.dictionary_decode() if hasattr(c, "indices") else c for c in batch)
                size += sum(column.nbytes for column in plain)
                check_size(size, path)


def _as_frame(table: Any) -> Any:
    """Undo what Parquet does to pandas's frames: it keeps only categories that are text."""
    frame = table.to_pandas(integer_object_nulls=True)
    described = (table.schema.pandas_metadata or {}).get("columns", ())
    categories = {str(c["name"]) for c in described if c["pandas_type"] == "categorical"}
    frame = frame.astype({name: "category" for name in frame if str(name) in categories})
    for place in reversed(range(frame.index.nlevels)):
        level = frame.index.get_level_values(place)
        # An index without a name only numbers the rows, unless it dates them.
        is_dates = level.inferred_type in ("datetime64", "date", "period")
        if (level.name is not None or is_dates) and level.name not in frame:
            frame.insert(0, "" if level.name is None else level.name, level, allow_duplicates=True)
    return frame
