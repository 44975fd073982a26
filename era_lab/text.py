"""Names and messages come from users and plugins, so they are shown as text and nothing else."""

from rich.cells import cell_len, set_cell_size

_CONTROLS = {code: "\ufffd" for code in (*range(32), *range(127, 160)) if code != ord("\n")}
_CONTROLS[ord("\t")] = " "


def plain(value: object) -> str:
    """Replace the characters that a terminal would obey."""
    return str(value).translate(_CONTROLS)


def printable(text: str) -> str:
    """Keep a table's control characters, such as the escape, from reaching a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def fitted(text: str, width: int, *, right: bool = False, keep_end: bool = False) -> str:
    """Return one line of exactly this width. A name's end often says most, so it can be kept."""
    text = plain(text).replace("\n", " ")
    if (spare := width - cell_len(text)) >= 0:
        return " " * spare + text if right else text + " " * spare
    tail = 2 * width // 3 if keep_end else 0
    end = set_cell_size(text[::-1], tail)[::-1]
    return f"{set_cell_size(text, width - tail - 1)}…{end}" if width > 0 else ""


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def amount(value: float, digits: int = 4) -> str:
    """Round to so many significant digits, and write 32,760 where "g" would write 3.276e+04.

    Four figures get no comma, since they may be a year.
    """
    rounded = float(f"{value:.{digits}g}") + 0.0  # -0 is 0
    if not 1e-4 <= abs(rounded) < 1e15:
        return f"{rounded:.{digits}g}"
    return f"{rounded:,.15g}" if abs(rounded) >= 10_000 else f"{rounded:.15g}"


def in_words(items: list[str]) -> str:
    """Return such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(fitted, row, widths)).rstrip() for row in rows)
