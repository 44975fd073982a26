"""Columns that describe the rows, and are no inputs: their groups, times and weights."""

from typing import Any

import numpy as np

from era_lab.core.arrays import Indices, Vector
from era_lab.data.cells import category_key
from era_lab.data.decimals import settle_decimals
from era_lab.data.sources import as_table
from era_lab.data.tables import Table
from era_lab.data.times import read_instants
from era_lab.errors import InputError

ROLES = ("group", "time", "weight")


def role_column(table: Table, role: str, given: Any) -> Table:
    """Return a table of the column that is named, or of the values given. Times may take two."""
    if isinstance(given, str | int):
        names = table.select([str(given)]) if role == "time" else [str(given)]
        columns = tuple(map(table.column, names))
        return Table(columns, table.rows, table.has_header, table.source, separator=table.separator)
    own = as_table(given, source=f"the {role}s", stem=role)
    if len(own) != len(table) or (len(own.columns) > 1 and role != "time"):
        raise InputError(f"The {role}s must be one value for each of the {len(table):,} rows.")
    return own


def group_numbers(table: Table | None, rows: Indices) -> Indices | None:
    if table is None:
        return None
    labels = np.array(list(map(category_key, table.columns[0].labels)), object)[rows]
    _require(table, rows, labels != "", "but every row needs a group")
    return np.unique(labels, return_inverse=True)[1]


def row_times(table: Table | None, rows: Indices) -> Vector | None:
    return None if table is None else read_instants(table, table.names, rows)


def row_weights(table: Table | None, rows: Indices) -> Vector | None:
    if table is None:
        return None
    weights = settle_decimals(table, dict.fromkeys(table.names)).columns[0].numbers[rows]
    _require(table, rows, weights >= 0.0, "but a weight must be a number, and not negative")
    if np.count_nonzero(weights) < 2:
        raise InputError("The weights are all zero, or all but one: a fit needs two rows.")
    return weights


def _require(table: Table, rows: Indices, is_sound: np.ndarray, reason: str) -> None:
    if not is_sound.all():
        raise InputError(f"{table.quote(table.columns[0], rows[is_sound.argmin()])}, {reason}.")
