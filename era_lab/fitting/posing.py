"""Reads what the user gave, and decides what each column is for. Every fit begins here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from era_lab.data.columns import Column
from era_lab.data.decimals import settle_decimals
from era_lab.data.missing import mark_missing
from era_lab.data.roles import ROLES, role_column
from era_lab.data.sources import ReadOptions, as_table
from era_lab.data.tables import Table
from era_lab.data.totals import without_totals
from era_lab.errors import InputError
from era_lab.fitting.options import DataOptions, TableOptions


@dataclass(frozen=True, eq=False)
class Problem:
    """All its tables have the same rows, whose numbers and missing values have been read."""

    table: Table  # X, with all its columns
    targets: Table  # y, or else some of those columns
    own_targets: list[str]  # their names, in that case
    offered: list[str]  # the columns that may be inputs
    is_chosen: bool  # whether the user named those
    labelled: set[str]  # the columns that the user declared to hold categories or classes
    roles: dict[str, Table]  # the groups, times and weights that were given
    own_roles: set[str]  # the roles that are columns of X
    notices: list[str]


def pose(X: Any, y: Any, options: DataOptions, name: str = "X") -> Problem:
    """Read X, whose targets are y or else among its own columns. Messages call it `name`.

    Without X, every column of y that has no role is a target.
    """
    if y is not None and options.target:
        raise InputError("Give y or target, not both.")
    if X is None and y is None:
        raise InputError("Give the targets y, or a table that holds them.")
    given = {role: key for role in ROLES if (key := getattr(options, role, None)) is not None}
    keys = {role: str(key) for role, key in given.items() if isinstance(key, str | int)}
    has_inputs = X is not None
    if not has_inputs:
        X, y, name = y, None, "y"
    mentioned = (*options.target, *options.inputs, *keys.values())
    expected = [part for key in mentioned for part in (key, *key.split(","))]
    table = as_table(X, options, expected, name, name.lower())

    aside = set(table.select(keys.values()))
    free = [column for column in table.names if column not in aside]
    own, guesses = table.select(options.target), []
    if y is None and not own:
        if not free:
            raise InputError(f"{table.source} has no column left to be the target.")
        own = free[-1:] if has_inputs else free
        if len(own) < len(free):
            guesses.append(f"The target is the last column, '{own[0]}'.")
    chosen = table.select(options.inputs)
    if clash := set(chosen).intersection(own):
        raise InputError(f"The column '{min(clash)}' cannot be both an input and a target.")
    wanted = set(chosen or free) - set(table.select(options.ignore)) - set(own)

    is_classes = isinstance(options, TableOptions) and options.kind == "classification"
    labelled = set(table.select(options.categorical if isinstance(options, TableOptions) else ()))
    if is_classes:
        labelled.update(own)
    table = _read(table, wanted.union(own), labelled, options)
    if y is None:
        table = without_totals(table)
        targets = replace(table, columns=tuple(map(table.column, own)), notices=())
    else:
        targets = _targets_apart(y, table, is_classes, options)
    return Problem(
        table=table,
        targets=targets,
        own_targets=own,
        offered=[column for column in table.names if column in wanted],
        is_chosen=bool(chosen),
        labelled=labelled,
        roles={role: role_column(table, role, key) for role, key in given.items()},
        own_roles=set(keys),
        notices=[*table.notices, *targets.notices, *guesses],
    )


def _targets_apart(y: Any, table: Table, is_classes: bool, options: DataOptions) -> Table:
    targets = as_table(y, ReadOptions(decimal=options.decimal), source="y", stem="y")
    if len(targets) != len(table):
        raise InputError(f"{table.source} has {len(table):,} rows, but y has {len(targets):,}.")
    names = set(targets.names)
    return _read(targets, names, names if is_classes else set(), options, table.columns)


def _read(
    table: Table,
    names: set[str],
    labelled: set[str],
    options: DataOptions,
    beside: Sequence[Column] = (),
) -> Table:
    """Decide, once, how the named columns are read. The model keeps what is decided here."""
    table = settle_decimals(table, dict.fromkeys(names))
    return mark_missing(table, names, options.missing, labelled, beside)
