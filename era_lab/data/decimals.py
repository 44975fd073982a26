"""Settles whether 1,234 and 2.500 are written with decimal marks or with thousands marks."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import get_args

from era_lab.data.cells import Decimal, parse_number
from era_lab.data.columns import Column
from era_lab.data.tables import Table
from era_lab.errors import InputError

VOTERS = 100  # cells with each mark, in a column


def settle_decimals(table: Table, wanted: Mapping[str, Decimal | None]) -> Table:
    """Give each `wanted` column its mark. One that is given there decides what the cells do not."""
    has_commas = "," in wanted.values() or any("," in column.written for column in table.columns)
    if has_commas or table.separator == ";":
        votes = list(map(_votes, table.columns))
    else:  # every point is a decimal mark, and no cell need be parsed
        votes = [Counter(["."] if "." in column.written else []) for column in table.columns]
    overall = sum(votes, Counter[str]())
    columns, notices = [], list(table.notices)
    for column, own in zip(table.columns, votes, strict=True):
        mark = None
        if column.name in wanted and column.written and not column.decimal:
            mark = _winner(own) or _winner(overall) or wanted[column.name]
            mark = mark or _by_separator(table, column.name, own, notices)
        columns.append(column.with_decimal(mark) if mark else column)
    return replace(table, columns=tuple(columns), notices=tuple(notices))


def _votes(column: Column) -> Counter[str]:
    """Count the cells that only one decimal mark can read. 1,234 counts as ",?", 1.234 as ".?"."""
    votes: Counter[str] = Counter()
    for mark in (mark for mark in ".," if mark in column.written):
        for cell in islice((cell for cell in column.written.split("\n") if mark in cell), VOTERS):
            ways = [way for way in get_args(Decimal) if not math.isnan(parse_number(cell, way))]
            votes.update([f"{mark}?"] if len(ways) > 1 else ways)
    return votes


def _winner(votes: Counter[str]) -> Decimal | None:
    if votes["."] == votes[","]:
        return None
    return "." if votes["."] > votes[","] else ","


def _by_separator(table: Table, name: str, own: Counter[str], notices: list[str]) -> Decimal | None:
    """Where no cell decides, a file of semicolons has decimal commas, and one of commas points."""
    if own[",?"] and table.separator not in (",", ";"):
        raise InputError(
            f"In column '{name}' of {table.source}, the commas could mark decimals or "
            "thousands. Set the option 'decimal' to ',' or '.'."
        )
    if own[",?"]:
        return "," if table.separator == ";" else "."
    if own[".?"] and table.separator == ";":
        notices.append(f"Took the points in '{name}' as decimal marks, not thousands.")
    return "." if own[".?"] else None
