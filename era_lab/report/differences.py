"""Comparisons as text."""

from collections.abc import Sequence

from era_lab.analysis.comparison import COMPARED, TIME, Difference, PairedComparison
from era_lab.analysis.contests import clock_of, handicapped, is_decided_by_error
from era_lab.analysis.numbers import Show, duration, number, three_digits, with_percent_sign
from era_lab.analysis.result import Result
from era_lab.analysis.table import PLAIN_PYTHON, TableColumn

SMALLEST_P = 1e-99


def show_figure(name: str, result: Result) -> Show:
    """Return how to write a compared figure of this result's task."""
    is_share = result.experiment.task.test_error_is_share
    if name == "success" or (name == "median_test_error" and is_share):
        return with_percent_sign
    return {"median_efes": number, "ert": number, TIME: duration}.get(name, three_digits)


def p_value(p: float) -> str:
    return f"<{SMALLEST_P:g}" if p < SMALLEST_P else f"{p:.2g}"


def _label(name: str, results: Sequence[Result]) -> str:
    if name == TIME:
        return f"{clock_of(results)} /success"
    if name == "error" and is_decided_by_error(results):
        return "median error"
    return COMPARED[name].label


def _values(comparison: PairedComparison, difference: Difference) -> list[str]:
    pair = comparison.a, comparison.b
    show = show_figure(difference.figure, comparison.a)
    marked = handicapped(pair) if difference.figure == TIME else []
    return [
        show(value) + (PLAIN_PYTHON if result in marked else "")
        for result, value in zip(pair, (difference.a, difference.b), strict=True)
    ]


def line(comparison: PairedComparison, difference: Difference) -> str:
    """One figure of a comparison, aligned with its others."""
    label = _label(difference.figure, (comparison.a, comparison.b))
    a, b = _values(comparison, difference)
    finding = "" if difference.verdict == "same" else difference.verdict
    return f"{label:<18}{a:>9} -> {b:<9} p {p_value(difference.p):<8} {finding}".rstrip()


def _cell(comparison: PairedComparison, name: str) -> str:
    if (difference := comparison.differences.get(name)) is None:
        return "-"
    change = " \N{RIGHTWARDS ARROW} ".join(_values(comparison, difference))
    finding = "" if difference.verdict == "same" else f"{difference.verdict}, "
    return f"{change}\n{finding}p {p_value(difference.p)}"


def figure_columns(comparisons: Sequence[PairedComparison]) -> list[TableColumn]:
    """A column for each figure that says something of one task's methods."""
    results = [result for c in comparisons for result in (c.a, c.b)]
    names = dict.fromkeys(difference.figure for c in comparisons for difference in c.telling)
    if not is_decided_by_error(results):
        names = dict.fromkeys(name for name in COMPARED if name in names)
    return [
        TableColumn(_label(name, results), [_cell(c, name) for c in comparisons], is_number=False)
        for name in names
    ]
