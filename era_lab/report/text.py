"""Tables as Markdown and LaTeX. A user's text stays text in both."""

import re
from collections.abc import Sequence
from itertools import chain, repeat, zip_longest

from era_lab.analysis.result import Result
from era_lab.analysis.table import CHECK, TableColumn, complaints, remarks, tabulate
from era_lab.scenarios.scenario import Scenario

ROWS_ON_A_PAGE = 22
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
    **{symbol: f"\\{symbol}" for symbol in "&%$#_{}"},
}


def unmet(scenario: Scenario, results: Sequence[Result]) -> list[tuple[str, str]]:
    return [*(("ERROR", failure) for failure in scenario.failures), *complaints(results)]


def _cells(column: TableColumn) -> list[str]:
    pairs = zip_longest(column.cells, column.published)
    return [f"{own} ({paper})" if paper else own for own, paper in pairs]


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(text.split()))


def _markdown_table(columns: Sequence[TableColumn]) -> list[str]:
    rows = zip(*([column.heading, *_cells(column)] for column in columns), strict=True)
    lines = [f"| {' | '.join(map(_markdown, row))} |" for row in rows]
    rule = " | ".join("---:" if column.is_number else "---" for column in columns)
    return [*lines[:1], f"| {rule} |", *lines[1:], ""] if lines else []


def markdown(scenario: Scenario, results: Sequence[Result]) -> str:
    table = tabulate(results)
    lines = [f"### {_markdown(scenario.title)}", ""] if scenario.title else []
    lines += [_markdown(table.caption), "", *_markdown_table(table.columns)]
    said = [*map(" ".join, unmet(scenario, results)), *remarks(table, results)]
    return "\n".join([*lines, *(f"- {_markdown(line)}" for line in said), *[""] * bool(said), ""])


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
        return list(map(_latex, [column.heading, *column.cells]))
    cells = [_stacked(*map(_latex, column.heading.rpartition(" ")[::2]))]
    for own, interval, paper in zip_longest(column.cells, column.intervals, column.published):
        own, paper = _latex_number(own), f"({_latex_number(paper)})" if paper else ""
        if interval:
            cells.append(_stacked(f"{own} {paper}".strip(), rf"\scriptsize {_latex(interval)}"))
        else:
            cells.append(_stacked(own, paper))
    return cells


def latex(scenario: Scenario, results: Sequence[Result]) -> str:
    """Return a table for the booktabs package. A paper has no use for the column of verdicts."""
    table = tabulate(results)
    columns = [column for column in table.columns if column.heading != CHECK]
    if not columns:
        return ""
    cells = zip(*map(_latex_cells, columns), strict=True)
    heading, *rows = [f"    {' & '.join(row)} \\\\" for row in cells]
    sides = "".join("r" if column.is_number else "l" for column in columns)
    title = f"{scenario.title} ({table.caption})" if scenario.title else table.caption
    notes = ["Small print gives 95% intervals.", *remarks(table, results)]
    notes += [
        f"{result.experiment} finished only {result.runs:,} of its runs."
        for result in results
        if not result.is_complete
    ]
    if any(result.runs and not result.success for result in results):
        notes.append("A cost is a dash where no run succeeded.")
    captions = chain([" ".join([f"{title}.", *notes])], repeat(f"{title}, continued."))
    return "".join(
        _float(caption, sides, heading, rows[first : first + ROWS_ON_A_PAGE])
        for first, caption in zip(range(0, len(rows), ROWS_ON_A_PAGE), captions, strict=False)
    )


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
