"""Draws a scenario's results in the terminal."""

from collections.abc import Sequence
from itertools import takewhile

from rich import box
from rich.table import Table
from rich.text import Text

from era_lab.analysis.contests import contests
from era_lab.analysis.result import Result
from era_lab.analysis.table import (
    TableColumn,
    by_question,
    complaints,
    describe_agreement,
    remarks,
    tabulate,
)
from era_lab.charts.description import COLOURS, Ink
from era_lab.cli.charts import print_chart
from era_lab.cli.output import console
from era_lab.report.convergence import Quartiles, error_against_cost
from era_lab.report.standings import named
from era_lab.scenarios.scenario import Scenario

STYLES = {"pass": "green", "inconclusive": "yellow", "FAIL": "bold red", "ERROR": "bold red"}


def print_results(scenario: Scenario, results: Sequence[Result]) -> None:
    out = console()
    if scenario.title:
        out.print(scenario.title, style="bold")
    if scenario.description:
        out.print(scenario.description)
    for part in by_question(results):
        _print_table(part)


def _print_table(results: Sequence[Result]) -> None:
    out, table = console(), tabulate(results)
    out.print(table.caption, style="dim")
    if table.leads_with_error:
        print_columns(table.columns)
    else:
        out.print(_fitted([column._replace(intervals=()) for column in table.columns], out.width))
    for remark in remarks(table, results):
        out.print(remark, style="dim")
    for word, line in complaints(results):
        out.print(f"{word} {line}", style=STYLES[word])
    groups = contests(results)
    if table.leads_with_error and len(groups) == 1 and out.is_terminal:
        _print_convergence(groups[0])
    out.print()


def _print_convergence(contest: Sequence[Result]) -> None:
    curves = {}
    for number, (name, result) in enumerate(named(contest).items()):
        if quartiles := Quartiles.of(result, "error", "efes"):
            curves[name] = quartiles, Ink.numbered(number)._replace(symbol=str(number + 1))
    if 0 < len(curves) <= len(COLOURS):
        print_chart(error_against_cost(curves, "error", "EFEs", with_bands=False))


def print_agreement(groups: Sequence[Sequence[Result]]) -> None:
    """Sum up several scenarios' agreement with their papers."""
    agreement = describe_agreement([result for group in groups for result in group])
    if agreement and len(groups) > 1:
        console().print(f"In all, {agreement}.", style="bold")


def print_columns(columns: Sequence[TableColumn]) -> None:
    """Print a table with its intervals."""
    console().print(_fitted(columns, console().width))


def _fitted(columns: Sequence[TableColumn], room: int) -> Table:
    """Put published figures and intervals beside the cells if there is room, or else below."""
    for gap in (" ", "\n"):
        cells = [_cells(column, gap) for column in columns]
        headings = [_in_two_lines(column.heading) for column in columns]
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
        padding=(0, 1 if is_roomy else 0, 0, 0),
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


def _in_two_lines(heading: str) -> str:
    if " at " in heading:
        return heading.replace(" at ", " at\n")
    return "\n".join(heading.rsplit(" ", 1))


def _cells(column: TableColumn, gap: str) -> list[Text]:
    cells = [Text(cell, STYLES.get(cell, "")) for cell in column.cells]
    asides = [f"({figure})" if figure else "" for figure in column.published] or column.intervals
    if any(asides):
        width = max(map(len, asides))
        for cell, aside in zip(cells, asides, strict=True):
            # A blank that Rich will not strip keeps the measured figures of a column in line.
            cell.append(gap + (aside or "\N{NO-BREAK SPACE}").rjust(width), "dim")
    return cells
