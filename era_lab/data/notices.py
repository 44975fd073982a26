"""What users are told of how their table was read."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np

MOST_WARNINGS = 10  # from one call
MOST_LISTED = 5  # items in one message


class DataWarning(UserWarning):
    """The warning that rows, columns or values of a table were left out."""


class Caution(str):
    """A notice of data left out or changed. Commands print it, and Python warns of it."""


def warn_of_losses(notices: Iterable[str], stacklevel: int) -> None:
    """`stacklevel` counts from the caller, as it does in `warnings.warn`."""
    losses = [str(notice) for notice in notices if isinstance(notice, Caution)]
    if len(losses) > MOST_WARNINGS:
        losses[MOST_WARNINGS:] = [f"And {len(losses) - MOST_WARNINGS:,} more such notices."]
    for loss in losses:
        warnings.warn(loss, DataWarning, stacklevel + 1)


def listed(noun: str, items: Sequence[object] | np.ndarray, plural: str = "") -> str:
    """Return such as "row 4" or "12 rows (1, 2, 3, 4, 5, ...)"."""
    if len(items) == 1:
        return f"{noun} {items[0]}"
    return f"{len(items):,} {plural or noun + 's'} ({_first_few(items)})"


def spans(rows: Sequence[int]) -> str:
    """Return such as "row 4" or "4 rows (1 to 3, 9)", from numbers in rising order."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    parts = [f"{run[0]} to {run[-1]}" if len(run) > 1 else run[0] for run in runs]
    return f"row {rows[0]}" if len(rows) == 1 else f"{len(rows):,} rows ({_first_few(parts)})"


def _first_few(items: Sequence[object] | np.ndarray) -> str:
    shown = ", ".join(map(str, items[:MOST_LISTED]))
    return f"{shown}, ..." if len(items) > MOST_LISTED else shown
