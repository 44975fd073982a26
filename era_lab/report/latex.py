"""Tables for a paper, which need the booktabs package. A user's text stays text."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain, product, repeat, zip_longest
from typing import NamedTuple

from era_lab.analysis.comparison import ALPHA
from era_lab.analysis.contests import contests, handicapped
from era_lab.analysis.figures import Figure
from era_lab.analysis.names import method_keys, short_names, task_name
from era_lab.analysis.ranking import criteria, lead
from era_lab.analysis.result import Result
from era_lab.analysis.table import (
    CHECK,
    PLAIN_PYTHON,
    PLAIN_PYTHON_NOTE,
    TableColumn,
    by_question,
    remarks,
    tabulate,
)
from era_lab.report.differences import show_figure
from era_lab.report.standings import conditions
from era_lab.scenarios.experiment import Experiment
from era_lab.scenarios.scenario import Scenario

LONGEST_NAME = 20  # characters in a line of a name that leads a row
LONGEST_METHOD = 10  # and of one that heads a column
# In points, for the article class at 10 points, whose page is the narrowest in common use.
PAGE_WIDTH = 345
CHARACTER_WIDTH = 4.9  # in \small: a digit takes 4.6, and a bold one 5.3
SMALL_PRINT_WIDTH = 3.7
COLUMN_GAP = 8.0
LINES_ON_A_PAGE = 40  # this leaves room for a long caption
# The criteria that get a table of tasks by methods, with the start of its caption.
SUMMARIES = {
    "error": "The median error at the budget",
    "median_test_error": "The median test error at the budget",
    "ert": "The expected running time: the EFEs of all runs for each success",
    "seconds_per_success": "The time of all runs for each success",
}
LATEX_SYMBOLS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these would be read as arguments of the line break before.
    "[": "{[}",
    "*": "{*}",
    PLAIN_PYTHON: r"\dag{}",
    **{symbol: f"\\{symbol}" for symbol in "&%$#_{}"},
}


def _latex(text: str) -> str:
    def power(found: re.Match[str]) -> str:
        factor = "" if found[1] == "1" else rf"{found[1]}\times"
        return rf"\({factor}10^{{{int(found[2])}}}\)"

    escaped = " ".join(text.split()).translate(str.maketrans(LATEX_SYMBOLS))
    escaped = re.sub(r"(?<=\d) us\b", r"\\,\\(\\mu\\)s", escaped)
    return re.sub(r"(?<![\w.])(\d+(?:\.\d+)?)e([-+]\d{1,3})\b", power, escaped)


def _latex_number(text: str) -> str:
    return "--" if text in ("-", "inf") else re.sub(r"(?<![^ (\[])-", r"\\(-\\)", _latex(text))


def _stacked(upper: str, lower: str) -> str:
    return rf"\stacked{{{upper}}}{{{lower}}}" if upper and lower else upper or lower


def _latex_cells(column: TableColumn) -> list[str]:
    if not column.is_number:
        return [_wrapped(text, "l", LONGEST_NAME) for text in (column.heading, *column.cells)]
    cells = [_stacked(*map(_latex, column.heading.rpartition(" ")[::2]))]
    for own, interval, paper in zip_longest(column.cells, column.intervals, column.published):
        own, paper = _latex_number(own), f"({_latex_number(paper)})" if paper else ""
        if interval:
            cells.append(_stacked(f"{own} {paper}".strip(), rf"\scriptsize {_latex(interval)}"))
        else:
            cells.append(_stacked(own, paper))
    return cells


def _scenario_table(scenario: Scenario, results: Sequence[Result]) -> str:
    """A paper has no use for the column of verdicts."""
    table = tabulate(results)
    columns = [column for column in table.columns if column.heading != CHECK]
    if not columns:
        return ""
    cells = list(zip(*map(_latex_cells, columns), strict=True))
    sides = "".join("r" if column.is_number else "l" for column in columns)
    title = f"{scenario.title} ({table.caption})" if scenario.title else table.caption
    notes = [] if table.leads_with_error else ["Small print gives 95% intervals."]
    notes += remarks(table, results)
    notes += [
        f"{result.experiment} finished only {result.runs:,} of its runs."
        for result in results
        if not result.is_complete
    ]
    if not table.leads_with_error and any(result.runs and not result.success for result in results):
        notes.append("A cost is a dash where no run succeeded.")
    return _floats(" ".join([f"{title}.", *notes]), title, sides, cells)


def _floats(opening: str, title: str, sides: str, cells: Sequence[Sequence[str]]) -> str:
    """Set a table, whose first row is its heading, in as many floats as its size needs.

    Each float repeats the first column. If that does not tell the rows apart, they get numbers.
    """
    widths = _column_widths(cells)
    if sum(widths) > PAGE_WIDTH and len({row[0] for row in cells}) < len(cells):
        numbers = ["row", *map(str, range(1, len(cells)))]
        cells = [[number, *row] for number, row in zip(numbers, cells, strict=True)]
        sides, widths = f"r{sides}", _column_widths(cells)
    heights = [max(len(_lines(cell)) for cell in row) for row in cells]
    captions = chain([opening], repeat(f"{title}, continued."))
    floats = []
    for rows, columns in product(_pages(heights, LINES_ON_A_PAGE), _even_pages(widths)):
        heading, *body = [f"    {' & '.join(cells[i][j] for j in columns)} \\\\" for i in rows]
        floats.append(_float(next(captions), "".join(sides[j] for j in columns), heading, body))
    return "".join(floats)


def _pages(sizes: Sequence[float], room: float) -> list[list[int]]:
    """Share out the places of rows or columns, in order. Every page begins with the first."""
    pages = [[0]]
    for place in range(1, len(sizes)):
        is_full = sum(sizes[taken] for taken in pages[-1]) + sizes[place] > room
        if is_full and len(pages[-1]) > 1:
            pages.append([0])
        pages[-1].append(place)
    return pages


def _even_pages(widths: Sequence[float]) -> list[list[int]]:
    """Take the least room that needs no further page, so that no column is left on its own."""
    return min((_pages(widths, room) for room in range(PAGE_WIDTH + 1)), key=len)


def _lines(cell: str) -> list[str]:
    """Undo `_wrapped` and `_stacked`."""
    return re.split(r"\\\\|\}\{", re.sub(r"\\begin\S+?@\{\}\}|\\end\{tabular\}", "", cell))


def _column_widths(cells: Sequence[Sequence[str]]) -> list[float]:
    """Estimate them, since only LaTeX knows the font."""

    def width(line: str) -> float:
        printed = re.sub(r"\\[a-z]+ ?|\\[()]|[\\{}^]", "", line.replace(r"\times", "xx"))
        return len(printed) * (SMALL_PRINT_WIDTH if r"\scriptsize" in line else CHARACTER_WIDTH)

    return [
        COLUMN_GAP + max(width(line) for cell in column for line in _lines(cell))
        for column in zip(*cells, strict=True)
    ]


def _float(caption: str, sides: str, heading: str, rows: list[str]) -> str:
    lines = [
        r"\begin{table}",
        r"  \centering",
        r"  \small",
        r"  \setlength{\tabcolsep}{4pt}",
        r"  \setlength{\belowcaptionskip}{4pt}",
        r"  \newcommand{\stacked}[2]{\begin{tabular}[t]{@{}r@{}}#1\\[-2pt]#2\\[2pt]\end{tabular}}",
        rf"  \caption{{{_latex(caption)}}}",
        rf"  \begin{{tabular}}{{{sides}}}",
        r"    \toprule",
        heading,
        r"    \midrule",
        *rows,
        r"    \bottomrule",
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join([*lines, "", ""])


class TaskRow(NamedTuple):
    task: str
    conditions: str  # its goal and budget
    cells: dict[Hashable, str]  # by method


class TasksByMethods:
    """Gathers the tasks on which methods met. A table from a paper keeps its own layout."""

    def __init__(self) -> None:
        self._methods: dict[Hashable, Experiment] = {}
        self._tables: dict[str, list[list[TaskRow]]] = defaultdict(list)  # by criterion

    def add(self, results: Sequence[Result]) -> None:
        if any(result.experiment.published for result in results):
            return
        for contest in contests(results):
            if len(contest) < 2:
                continue
            keys = method_keys([result.experiment for result in contest])
            for key, result in zip(keys, contest, strict=True):
                self._methods.setdefault(key, result.experiment)
            for name, figure in criteria(contest).items():
                if name in SUMMARIES:
                    cells = dict(zip(keys, _marked_cells(contest, name, figure), strict=True))
                    row = TaskRow(task_name(contest[0].experiment), conditions(contest), cells)
                    self._table_for(name, set(keys)).append(row)

    def _table_for(self, criterion: str, methods: set[Hashable]) -> list[TaskRow]:
        """Tasks share a table if one has all the methods of the other."""
        tables = self._tables[criterion]
        for rows in tables:
            if methods <= rows[0].cells.keys() or methods >= rows[0].cells.keys():
                return rows
        tables.append([])
        return tables[-1]

    def floats(self) -> Iterator[str]:
        for criterion, tables in self._tables.items():
            for rows in tables:
                yield self._table(SUMMARIES[criterion], rows)

    def _table(self, title: str, rows: Sequence[TaskRow]) -> str:
        keys = list(dict.fromkeys(key for row in rows for key in row.cells))
        names = dict(zip(keys, short_names([self._methods[key] for key in keys]), strict=True))
        tasks = [f"{row.task}, {row.conditions}" for row in rows]
        if len({row.conditions for row in rows}) == 1:
            title, tasks = f"{title} ({rows[0].conditions})", [row.task for row in rows]
        caption = (
            f"{title}. The best on each task is in bold, and those that a paired test cannot tell "
            f"from it at p < {ALPHA} are underlined."
        )
        if any(_latex(PLAIN_PYTHON) in cell for row in rows for cell in row.cells.values()):
            caption += f" {PLAIN_PYTHON_NOTE}"
        lines = [["task", *(_wrapped(names[key], "r", LONGEST_METHOD) for key in keys)]]
        for task, row in zip(tasks, rows, strict=True):
            cells = (row.cells.get(key, "") for key in keys)
            lines.append([_wrapped(task, "l", LONGEST_NAME), *cells])
        return _floats(caption, title, "l" + "r" * len(keys), lines)


def _wrapped(name: str, side: str, most: int) -> str:
    """Break a long name after its colons, commas and spaces, so that the table keeps to a page."""
    lines = [""]
    for piece in re.split(r"(?<=[:, ])", name):
        if lines[-1] and len(lines[-1] + piece.rstrip()) > most:
            lines.append("")
        lines[-1] += piece
    if len(lines) == 1:
        return _latex(name)
    body = r"\\".join(map(_latex, lines))
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{body}\end{{tabular}}"


def _marked_cells(contest: Sequence[Result], name: str, figure: Figure) -> Iterator[str]:
    front, show = lead(contest, figure), show_figure(name, contest[0])
    plain = handicapped(contest) if name == "seconds_per_success" else []
    for result in contest:
        value = figure.value(result)
        cell = _latex_number(show(value))
        if front and result is front.winner:
            cell = rf"\textbf{{\boldmath {cell}}}"
        elif front and result in front.level and math.isfinite(value):
            cell = rf"\underline{{{cell}}}"
        if result in plain:
            cell += _latex(PLAIN_PYTHON)
        yield cell if result.is_complete else f"{cell} ({result.runs:,} runs)"


def latex(studies: Iterable[tuple[Scenario, Sequence[Result]]]) -> str:
    """Return the tables of tasks by methods, and then each scenario's own."""
    summary, tables = TasksByMethods(), []
    for scenario, results in studies:
        summary.add(results)
        tables += [_scenario_table(scenario, part) for part in by_question(results)]
    return "".join([*summary.floats(), *tables])
