"""Tables as Markdown. A user's text stays text."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from era_lab.analysis.result import Result
from era_lab.analysis.table import TableColumn, by_question, complaints, remarks, tabulate
from era_lab.scenarios.scenario import Scenario


def unmet(scenario: Scenario, results: Sequence[Result]) -> list[tuple[str, str]]:
    return [*(("ERROR", failure) for failure in scenario.failures), *complaints(results)]


def _cells(column: TableColumn) -> list[str]:
    pairs = zip_longest(column.cells, column.published)
    return [f"{own} ({paper})" if paper else own for own, paper in pairs]


def _with_intervals(column: TableColumn) -> TableColumn:
    pairs = zip_longest(column.cells, column.intervals, fillvalue="")
    return column._replace(cells=[f"{cell} {interval}".strip() for cell, interval in pairs])


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(text.split()))


def _markdown_table(columns: Sequence[TableColumn]) -> list[str]:
    rows = zip(*([column.heading, *_cells(column)] for column in columns), strict=True)
    lines = [f"| {' | '.join(map(_markdown, row))} |" for row in rows]
    rule = " | ".join("---:" if column.is_number else "---" for column in columns)
    return [*lines[:1], f"| {rule} |", *lines[1:], ""] if lines else []


def markdown(scenario: Scenario, results: Sequence[Result]) -> str:
    lines = [f"### {_markdown(scenario.title)}", ""] if scenario.title else []
    said = list(map(" ".join, unmet(scenario, results)))
    for part in by_question(results):
        table = tabulate(part)
        columns = [_with_intervals(c) if table.leads_with_error else c for c in table.columns]
        lines += [_markdown(table.caption), "", *_markdown_table(columns)]
        said += remarks(table, part)
    if said:
        lines += [*(f"- {_markdown(line)}" for line in said), ""]
    return "\n".join([*lines, ""])
