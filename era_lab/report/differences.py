"""Comparisons as columns of text."""

from collections.abc import Sequence

from era_lab.analysis.comparison import COMPARED, Comparison, Difference
from era_lab.analysis.table import SHOW_COST, TableColumn, number, percent


def shown(figure: str, value: float) -> str:
    if figure == "success":
        return f"{percent(value)}%"
    return f"{value:.3g}" if "error" in figure else SHOW_COST.get(figure, number)(value)


def p_value(p: float) -> str:
    return "<1e-99" if p < 1e-99 else f"{p:.2g}"


def line(difference: Difference) -> str:
    """One figure of a comparison, aligned with its others."""
    name, a, b, p, verdict = difference
    change = f"{shown(name, a):>9} -> {shown(name, b):<9}"
    finding = "" if verdict == "same" else verdict
    return f"{COMPARED[name].label:<14}{change} p {p_value(p):<8} {finding}".rstrip()


def _cell(difference: Difference | None) -> str:
    if difference is None:
        return "-"
    name, a, b, p, verdict = difference
    change = f"{shown(name, a)} \u2192 {shown(name, b)}"
    return change if verdict == "same" else f"{change}\n{verdict}, p {p_value(p)}"


def figure_columns(comparisons: Sequence[Comparison]) -> list[TableColumn]:
    """A column for success and each cost, and for each error that tells anything apart."""
    columns = []
    for name, figure in COMPARED.items():
        found = [comparison.differences.get(name) for comparison in comparisons]
        if any(d and (name != "error" or d.verdict != "same") for d in found):
            columns.append(TableColumn(figure.label, list(map(_cell, found)), False))
    return columns
