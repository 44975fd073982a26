"""Draws a scenario's results in the terminal."""

from collections.abc import Sequence
from itertools import takewhile

from rich import box
from rich.table import Table
from rich.text import Text

from era_lab.analysis.result import Result
from era_lab.analysis.table import (
    TableColumn,
    complaints,
    describe_agreement,
    remarks,
    tabulate,
)
from era_lab.cli.output import console
from era_lab.scenarios.scenario import Scenario

STYLES = {"pass": "green", "inconclusive": "yellow", "FAIL": "bold red", "ERROR": "bold red"}


def print_results(scenario: Scenario, results: Sequence[Result]) -> None:
    out = console()
    table = tabulate(results)
    if scenario.title:
        out.print(scenario.title, style="bold")
    if scenario.description:
        out.print(scenario.description)
    out.print(table.caption, style="dim")
    out.print(_fitted(table.columns, out.width))
    for remark in remarks(table, results):
        out.print(remark, style="dim")
    for word, line in complaints(results):
        out.print(f"{word} {line}", style=STYLES[word])
    out.print()


def print_agreement(groups: Sequence[Sequence[Result]]) -> None:
    """Sum up several scenarios' agreement with their papers."""
    agreement = describe_agreement([result for group in groups for result in group])
    if agreement and len(groups) > 1:
        console().print(f"In all, {agreement}.", style="bold")


def print_columns(columns: Sequence[TableColumn]) -> None:
    """Print a table that has room for its intervals."""
    shown = [
        c._replace(cells=list(map(" ".join, zip(c.cells, c.intervals, strict=True))))
        if c.intervals
        else c
        for c in columns
    ]
    console().print(_fitted(shown, console().width))


def _fitted(columns: Sequence[TableColumn], room: int) -> Table:
    """Put published figures beside the measured ones if there is room, and else below them."""
    for gap in (" ", "\n"):
        cells = [_cells(column, gap) for column in columns]
        headings = ["\n".join(column.heading.rsplit(" ", 1)) for column in columns]
        widths = [
            max(map(len, "\n".join([heading, *map(str, texts)]).split("\n")))
            for heading, texts in zip(headings, cells, strict=True)
        ]
        if is_roomy := sum(widths) + 2 * (len(widths) - 1) <= room:
            break
    names = list(takewhile(lambda column: not column.is_number, columns))
    if len(names) > 1 and sum(widths) + len(widths) - 1 > room:  # one column can wrap at spaces
        rows = zip(*(column.cells for column in names), strict=True)
        joined = [" ".join(cell for cell in row if cell not in ("", "none")) for row in rows]
        return _fitted([TableColumn("experiment", joined, False), *columns[len(names) :]], room)
    table = Table(
        box=box.SIMPLE_HEAD,
        padding=(0, int(is_roomy), 0, 0),
        pad_edge=False,
        show_edge=False,
    )
    for column, heading, width in zip(columns, headings, widths, strict=True):
        if column.is_number:
            table.add_column(heading, justify="right", width=width, overflow="fold")
        else:
            table.add_column(heading, overflow="fold")
    for row in zip(*cells, strict=True):
        table.add_row(*row)
    return table


def _cells(column: TableColumn, gap: str) -> list[Text]:
    cells = [Text(cell, STYLES.get(cell, "")) for cell in column.cells]
    width = max(map(len, column.published), default=0) + 2
    for cell, figure in zip(cells, column.published, strict=False):
        # A blank that Rich will not strip keeps the measured figures of a column in line.
        bracketed = f"({figure})" if figure else "\N{NO-BREAK SPACE}"
        cell.append(gap + bracketed.rjust(width), "dim")
    return cells
