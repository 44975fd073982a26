"""Weka's ARFF files, read by liac-arff once each line is in the dialect that it knows."""

import csv
import re
from pathlib import Path

import numpy as np

from era_lab.data.columns import Column
from era_lab.data.limits import check_cells
from era_lab.data.notices import Caution
from era_lab.data.tables import Table, distinct_names
from era_lab.errors import InputError

QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*" """.strip()
VALUE = rf"""(?:{QUOTED}|[^\s,'"{{}}]+)"""
# Each of these two matches quoted text first, so that a substitution can leave it as it is.
COMMENT = re.compile(rf"({QUOTED})|%.*")
SEPARATOR = re.compile(rf"({QUOTED})|\s*[,\t][ \t]*")
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
NOMINAL = re.compile(rf"\{{ *{VALUE}(,{VALUE})* *\}}")
WEIGHT = re.compile(r",\{ *[^{} ]+ *\}$")
TYPES = {"date": "string", "integer": "real"}  # it has no dates, and would cut 1.5 to 1


def read_arff(lines: list[str], path: Path) -> Table:
    import arff

    plain = [_plain(line) for line in lines]
    start = next((i for i, line in enumerate(plain, 1) if line.lower() == "@data"), len(plain))
    rows = [number for number, line in enumerate(plain[start:], start + 1) if line]
    width = sum(line.startswith("@attribute") for line in plain)
    if not (rows and width):
        raise InputError(f"{path} is not ARFF with @attribute lines, @data and rows.")
    check_cells(len(rows) * width, width, path)
    try:
        stored = arff.loads(["@relation table", *(WEIGHT.sub("", line) for line in plain)])
    except arff.ArffException as error:
        raise InputError(
            f"Line {error.line - 1} of {path} is not ARFF that agrees with its @attribute lines."
        ) from None
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path} is not a readable ARFF file: {error}.") from None
    headings, kinds = zip(*stored["attributes"], strict=True)
    names = distinct_names([re.sub(r"\\(.)", r"\1", heading) for heading in headings], "column")
    columns = tuple(map(_column, names, kinds, zip(*stored["data"], strict=True)))
    notices = []
    if any(map(WEIGHT.search, plain)):
        notices.append(Caution("Left out the rows' weights; the option 'weight' takes a column."))
    return Table(columns, np.array(rows), True, str(path), tuple(notices))


def _plain(line: str) -> str:
    """Take out comments, and part values by bare commas. The relation's name is not needed."""
    line = COMMENT.sub(r"\1", line).strip()
    if match := ATTRIBUTE.fullmatch(line):
        name, kind = match[1], SEPARATOR.sub(_comma, match[2])
        if not NOMINAL.fullmatch(kind):  # a flawed list would take the library hours to refuse
            word = match[2].split()[0].lower().lstrip("{")
            kind = TYPES.get(word, word)
        return f"@attribute {name} {kind}"
    return "" if line.lower().startswith("@relation") else SEPARATOR.sub(_comma, line)


def _comma(match: re.Match[str]) -> str:
    return match[1] or ","


def _column(name: str, kind: str | list[str], values: tuple[str | float | None, ...]) -> Column:
    if kind in ("NUMERIC", "REAL"):
        return Column(name, np.array(values, float))
    cells = np.array([value or "" for value in values], object)
    return Column(name, cells, None if kind == "STRING" else "category")
