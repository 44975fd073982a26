"""`era-lab compare`."""

import math
from collections import Counter
from itertools import combinations
from pathlib import Path
from typing import Any

from era_lab.analysis.comparison import (
    ALPHA,
    TOLERANCE,
    PairedComparison,
    changes,
    compare_methods,
    compare_pairs,
    match,
)
from era_lab.analysis.contests import contests
from era_lab.analysis.curves import Cost
from era_lab.analysis.names import task_name
from era_lab.analysis.ranking import Leagues, Rank
from era_lab.analysis.summary import Study, without_non_finite
from era_lab.cli.exits import FAILED, OK
from era_lab.cli.output import console, print_json
from era_lab.cli.tables import print_columns
from era_lab.errors import InputError
from era_lab.report.differences import line
from era_lab.report.standings import (
    Findings,
    Methods,
    contest_heading,
    findings,
    named,
    ranking_tables,
    standing_columns,
)
from era_lab.store import open_store

MAX_PAIRS = 20_000
STYLES = {"better": "green", "worse": "bold red"}


def compare(
    a: Path,
    b: Path | None = None,
    /,
    *,
    alpha: float = ALPHA,
    tolerance: float = TOLERANCE,
    by: Cost = "efes",
    time: bool = False,
    json: bool = False,
) -> int:
    """Say what changed from store A to store B, and exit with 1 on a significant regression.

    With one store, rank the methods that share a scenario and a task, test each pair of them,
    and rank the methods across tasks.

    Args:
        a: The baseline.
        b: The new results.
        alpha: The greatest chance of any false finding, over all the tests between two stores,
            or over all the pairs of one task for one figure.
        tolerance: The relative change in a cost or an error that is too small to matter.
        by: With one store, the cost by which the methods rank.
        time: Between two stores, judge time too. Both should come from one quiet machine.
        json: Print one JSON object in place of text.
    """
    if not (0 < alpha < 1 and tolerance >= 0):
        raise InputError("--alpha lies between 0 and 1, and --tolerance is at least 0.")
    if (b is None and time) or (b is not None and by != "efes"):
        raise InputError("--by seconds ranks one store by time, and --time judges it between two.")
    before = list(open_store(a).studies())
    if b is None:
        return _methods(before, alpha, tolerance, by, json)
    after = list(open_store(b).studies())
    pairs, removed, added = match(before, after)
    known = {failure for scenario, _ in before for failure in scenario.failures}
    failures = [f for scenario, _ in after for f in scenario.failures if f not in known]
    if not (pairs or failures):
        raise InputError(f"{a} and {b} have no experiment in common.")
    comparisons = compare_pairs(pairs, alpha, tolerance, is_timed=time)
    regressions = sum(comparison.is_regression for comparison in comparisons) + len(failures)
    others = {
        "removed": [str(result.experiment) for result in removed],
        "added": [str(result.experiment) for result in added],
        "failures": failures,
    }
    if json:
        print_json({"passed": not regressions, "comparisons": _as_data(comparisons), **others})
    else:
        _print_changes(comparisons)
        for heading, lines in zip(
            (f"only in {a}", f"only in {b}", "ERROR"), others.values(), strict=True
        ):
            for text in lines:
                print(f"{heading}: {text}")
        identical = sum(comparison.is_identical for comparison in comparisons)
        print(
            f"Experiments compared: {len(comparisons):,}. Identical: {identical:,}. "
            f"Regressions: {regressions:,}."
        )
    return FAILED if regressions else OK


def _methods(studies: list[Study], alpha: float, tolerance: float, by: Cost, as_json: bool) -> int:
    groups = [group for _, results in studies for group in contests(results)]
    count = sum(math.comb(len(group), 2) for group in groups)
    if not count:
        raise InputError("No two experiments share a scenario, a task and a goal. Give two stores.")
    if count > MAX_PAIRS:
        raise InputError(f"The methods make {count:,} pairs; the limit is {MAX_PAIRS:,}.")
    leagues, comparisons, tasks = Leagues(), [], []
    for group in groups:
        leagues.add(group)
        pairs = [
            compare_methods(a, b, len(group), alpha, tolerance) for a, b in combinations(group, 2)
        ]
        if pairs:
            methods = named(group)
            found = findings(methods, alpha, tolerance)
            wins = [win._asdict() for win in found.wins]
            tasks.append({"task": contest_heading(group), "wins": wins, "notes": found.notes})
            comparisons += pairs
            if not as_json:
                _print_task(methods, found, pairs, by)
    if as_json:
        ranking = {name: _ranks(league.ranking()) for name, league in leagues.by_name.items()}
        print_json({"comparisons": _as_data(comparisons), "tasks": tasks, "ranking": ranking})
        return OK
    for table in ranking_tables(leagues, by):
        console().print(f"Across tasks: {table.title}", style="bold")
        print_columns(table.columns)
        console().print(
            "Ratios are geometric means, with 95% intervals.", *table.notes, "", sep="\n"
        )
    return OK


def _print_task(methods: Methods, found: Findings, pairs: list[PairedComparison], by: Cost) -> None:
    out, names = console(), {result: name for name, result in methods.items()}
    out.print(contest_heading(list(names)), style="bold")
    print_columns(standing_columns(methods, by))
    out.print(*map(str, found.wins), *found.notes, "", sep="\n")
    for comparison in pairs:
        out.print(f"{names[comparison.a]} -> {names[comparison.b]}")
        _print_figures(comparison)
    out.print()


def _ranks(ranking: list[Rank]) -> Any:
    fields = "method", "solved", "wins", "mean_place", "ratio", "interval"
    return without_non_finite([{f: getattr(rank, f) for f in fields} for rank in ranking])


def _print_changes(comparisons: list[PairedComparison]) -> None:
    """Say once what changed in all experiments, then go through those whose runs differ."""
    edits = [changes(c.a.experiment, c.b.experiment) for c in comparisons]
    counts = Counter(edit for some in edits for edit in some)
    if everywhere := [edit for edit, count in counts.items() if count == len(edits)]:
        print(f"Changed throughout: {'; '.join(everywhere)}\n")
    tasks = list(dict.fromkeys(task_name(c.b.experiment) for c in comparisons))
    rows = zip(comparisons, edits, strict=True)
    for comparison, some in sorted(
        rows, key=lambda row: tasks.index(task_name(row[0].b.experiment))
    ):
        own, b = [edit for edit in some if edit not in everywhere], comparison.b
        if own or b.problem or not (comparison.is_identical and b.is_complete):
            print(f"REGRESSION {b.experiment}" if comparison.is_regression else b.experiment)
            if own:
                print(f"  changed: {'; '.join(own)}")
            if b.problem or not b.is_complete:
                print(f"  {b.problem or f'only {b.runs:,} of its runs have finished'}")
            _print_figures(comparison)
            print()


def _print_figures(comparison: PairedComparison) -> None:
    out = console()
    for difference in comparison.telling:
        out.print(f"  {line(comparison, difference)}", style=STYLES.get(difference.verdict))


def _as_data(comparisons: list[PairedComparison]) -> Any:
    return without_non_finite(
        [
            {
                "task": task_name(c.b.experiment),
                "a": str(c.a.experiment),
                "b": str(c.b.experiment),
                "changes": changes(c.a.experiment, c.b.experiment),
                "starts": c.starts,
                "identical": c.is_identical,
                "regression": c.is_regression,
                "failure": c.b.problem,
                "figures": [difference._asdict() for difference in c.differences.values()],
            }
            for c in comparisons
        ]
    )
