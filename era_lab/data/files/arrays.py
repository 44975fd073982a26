"""Files that hold typed arrays: NumPy's and Parquet."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from era_lab.data.frames import of_object
from era_lab.data.limits import check_cells, check_size
from era_lab.data.notices import Caution, listed
from era_lab.data.tables import Table
from era_lab.errors import InputError

BATCH_ROWS = 256  # few, so that even rows of a megabyte pass the limit by little


def read_npy(path: Path) -> Table:
    try:  # mapped, so that a header that claims a vast shape allocates nothing
        array = np.array(np.lib.format.open_memmap(path, mode="r"))
    except ValueError as error:
        raise InputError(f"{path} is not a NumPy array of numbers or text: {error}") from None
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
    try:
        table = _read_parts(path)
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        lists = [field.name for field in table.schema if pa.types.is_nested(field.type)]
        frame = _as_frame(table.drop_columns(lists))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None
    notices = (
        [Caution(f"Left out {listed('column', lists)}: a cell cannot be a list.")] if lists else []
    )
    return replace(of_object(frame, str(path), "column"), notices=tuple(notices))


def _read_parts(path: Path) -> Any:
    from pyarrow import parquet

    if not path.is_dir():
        _check_unpacked_size([path], path)
        with parquet.ParquetFile(path) as file:
            return file.read()
    folder = parquet.ParquetDataset(path)
    if not folder.files:
        raise InputError(f"The folder {path} holds no Parquet files.")
    _check_unpacked_size(folder.files, path)
    # The columns that name the subfolders go first, since the last is the default target.
    stored = parquet.read_schema(folder.files[0]).names
    return folder.read().select(sorted(folder.schema.names, key=lambda name: name in stored))


def _check_unpacked_size(parts: Sequence[str | Path], path: Path) -> None:
    """Count the bytes as they unpack, since a file's own figures count a repeated text once."""
    from pyarrow import parquet

    rows = size = 0
    for part in parts:
        with parquet.ParquetFile(part) as file:
            stated = file.metadata
            rows += stated.num_rows
            check_cells(rows * stated.num_columns, stated.num_columns, path)
            groups = map(stated.row_group, range(stated.num_row_groups))
            check_size(sum(group.total_byte_size for group in groups), path)
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                plain = (c.dictionary_decode() if hasattr(c, "indices") else c for c in batch)
                size += sum(column.nbytes for column in plain)
                check_size(size, path)


def _as_frame(table: Any) -> Any:
    """Undo what Parquet does to pandas's frames: it keeps only categories that are text."""
    frame = table.to_pandas(integer_object_nulls=True)
    for column in (table.schema.pandas_metadata or {}).get("columns", ()):
        if column["pandas_type"] == "categorical" and column["name"] in frame:
            frame[column["name"]] = frame[column["name"]].astype("category")
    for place in reversed(range(frame.index.nlevels)):
        level = frame.index.get_level_values(place)
        # An index without a name only numbers the rows, unless it dates them.
        is_dates = level.inferred_type in ("datetime64", "date", "period")
        if (level.name is not None or is_dates) and level.name not in frame:
            frame.insert(0, "" if level.name is None else level.name, level, allow_duplicates=True)
    return frame
