"""Files that hold typed arrays: NumPy's and Parquet."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from era_lab.data.frames import of_object
from era_lab.data.limits import check_cells, check_size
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
    try:
        import pyarrow as pa
        from pyarrow import parquet
    except ImportError:
        raise InputError("Parquet files need pyarrow: pip install 'era-lab[parquet]'") from None
    try:
        with parquet.ParquetFile(path) as file:
            table = pa.Table.from_batches(_batches(file, path), file.schema_arrow)
        frame = table.to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    return of_object(frame, str(path), "column")


def _batches(file: Any, path: Path) -> Iterator[Any]:
    """Count the bytes as they unpack, since the file's own figures count a repeated text once."""
    stated, size = file.metadata, 0
    check_cells(stated.num_rows * stated.num_columns, stated.num_columns, path)
    check_size(sum(stated.row_group(i).total_byte_size for i in range(stated.num_row_groups)), path)
    for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
        for column in batch.columns:
            size += (column.dictionary_decode() if hasattr(column, "indices") else column).nbytes
        check_size(size, path)
        yield batch
