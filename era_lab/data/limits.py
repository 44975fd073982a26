"""How large a file may be. One that is larger is refused before it is held in memory."""

from pathlib import Path

from era_lab.errors import InputError

MAX_BYTES = 250_000_000
MAX_CELLS = 25_000_000
MAX_COLUMNS = 20_000


def check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} is too large: the limit is {MAX_BYTES / 1e6:g} MB, unpacked.")


def check_cells(cells: int, columns: int, path: Path | str) -> None:
    if cells > MAX_CELLS or columns > MAX_COLUMNS:
        raise InputError(
            f"{path} is too large: the limits are {MAX_CELLS:,} cells and {MAX_COLUMNS:,} columns."
        )
