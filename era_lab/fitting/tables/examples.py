"""A posed table as examples: the rows that have a target, and the columns worth learning from."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from era_lab.core.arrays import Indices, Vector
from era_lab.data.cells import EXACT, TRUTHS, category_key, label_of, value_of
from era_lab.data.columns import Column
from era_lab.data.dates import holds_dates
from era_lab.data.kinds import check_amounts, holds_labels, identifies, is_padded, spelling_notices
from era_lab.data.notices import Caution, listed
from era_lab.data.roles import group_numbers, row_times, row_weights
from era_lab.data.tables import Table
from era_lab.errors import InputError
from era_lab.fitting.options import TableOptions
from era_lab.fitting.posing import Problem
from era_lab.models.encoding import Classes, Label, codes

FEW_ROWS = 10  # in a smaller table, no row can be spared for a separate test
MOST_CLASSES = 100
FEW_VALUES = 10  # so few whole numbers may be classes, so the fit says how it took them
DATES = (
    "it holds dates. For a trend, add a column of days elapsed; "
    "for an effect of each date, name it in the option 'categorical'"
)


@dataclass(frozen=True, eq=False)
class Examples:
    table: Table  # the targets come last
    inputs: list[str]
    categorical: set[str]
    target_count: int
    target_places: list[int]  # in the table as it was given
    classes: Classes | None
    notices: list[str]
    groups: Indices | None = None  # these three as the user gave them
    times: Vector | None = None
    weights: Vector | None = None
    # The inputs in which the table has medians for some wild cells, here as they were given.
    wild_inputs: dict[str, Column] = field(default_factory=dict)
    wild_rows: Indices = field(default_factory=lambda: np.empty(0, np.int64))  # of those cells

    @cached_property
    def strata(self) -> Indices:
        """Each row's class, or zeros."""
        if self.classes is None:
            return np.zeros(len(self.table), np.int64)
        return codes(self.targets[0], self.classes.labels)

    @property
    def targets(self) -> Sequence[Column]:
        return self.table.columns[-self.target_count :]

    @cached_property
    def others(self) -> dict[str, Column]:
        return {column.name: column for column in self.table.columns[: -self.target_count]}

    def for_target(self, place: int) -> "Examples":
        columns = (*self.others.values(), self.targets[place])
        return replace(self, table=replace(self.table, columns=columns), target_count=1)


def examples_of(problem: Problem, options: TableOptions, *, is_joint: bool = False) -> Examples:
    """A row needs some target; or every one, if one network is to learn them jointly."""
    table, source, notices = problem.table, problem.targets, list(problem.notices)
    targets, declared = list(source.columns), problem.labelled.intersection(problem.own_targets)
    is_classes = _holds_classes(source, targets, options.kind, declared, notices)
    if not is_classes and options.kind == "auto" and _is_binary(targets, notices):
        is_classes, [target] = True, targets
        targets = [Column(target.name, target.numbers) if _is_numeric(target) else target]

    kept = _rows_with_targets(source, targets, is_classes, is_joint, notices)
    if (weights := row_weights(problem.roles.get("weight"), kept)) is not None:
        kept, weights = kept[weights > 0], weights[weights > 0] / weights[weights > 0].mean()
    groups = group_numbers(problem.roles.get("group"), kept)
    times = row_times(problem.roles.get("time"), kept)

    inputs, categorical = _usable_inputs(problem, notices)
    others = [column for column in table.columns if column.name not in problem.own_targets]
    whole = replace(table, columns=(*others, *targets), notices=())
    if len(kept) < len(whole):
        whole = whole.take(kept)
    classes = None
    if is_classes:
        classes = _classes(whole.columns[-1])
        notices += spelling_notices(whole.columns[-1])
    places = list(map(table.names.index, problem.own_targets))
    return Examples(
        whole, inputs, categorical, len(targets), places, classes, notices, groups, times, weights
    )


def _usable_inputs(problem: Problem, notices: list[str]) -> tuple[list[str], set[str]]:
    """Return the columns worth learning from, and those of them that hold categories."""
    table, inputs, categorical = problem.table, [], set()
    for name in problem.offered:
        column, is_declared = table.column(name), name in problem.labelled
        is_text = is_declared or holds_labels(table, column, notices)
        if not is_declared and column.declared != "category":
            is_dates = holds_dates(column, is_text)
            if problem.is_chosen:
                if is_dates and is_text:
                    raise InputError(f"Cannot take '{name}' as an input: {DATES}.")
            elif reason := DATES if is_dates else identifies(table, column, is_text):
                notices.append(Caution(f"Left out '{name}': {reason}."))
                continue
        inputs.append(name)
        if is_text:
            categorical.add(name)
    if not inputs:
        raise InputError(" ".join([f"{table.source} has no column to predict from.", *notices]))
    return inputs, categorical


def _holds_classes(
    table: Table, targets: list[Column], kind: str, labelled: set[str], notices: list[str]
) -> bool:
    def is_labels(target: Column) -> bool:
        if target.name in labelled or holds_labels(table, target, notices, is_target=True):
            return True
        return is_padded(target) and len(set(target.labels)) <= min(MOST_CLASSES, len(table) // 2)

    if kind == "classification" or (kind == "auto" and any(map(is_labels, targets))):
        if len(targets) > 1:
            raise InputError(
                "Several targets must all be numbers. Fit each column of classes alone."
            )
        return True
    for target in targets:
        if len(limits := np.flatnonzero(np.isinf(target.values))):
            raise InputError(
                f"{table.quote(target, limits[0])}, a limit and not a value, as do "
                f"{len(limits):,} of its {len(table):,} cells. A target needs values: replace the "
                "limits, or name them in the option 'missing' to leave their rows out. If they "
                "are classes, set kind to classification."
            )
        check_amounts(table, target)
    return False


def _is_binary(targets: list[Column], notices: list[str]) -> bool:
    name, numbers = targets[0].name, targets[0].numbers
    values = np.unique(numbers[~np.isnan(numbers)])
    if len(targets) > 1 or (values != values.round()).any():
        return False
    if len(values) == 2 and not _is_numeric(targets[0]):
        return True
    if not 2 <= len(values) <= min(FEW_VALUES, len(numbers) // 2):
        return False
    taken, other = ("classes", "regression") if len(values) == 2 else ("amounts", "classification")
    notices.append(
        f"Took the {len(values)} whole numbers in '{name}' as {taken}; "
        f"otherwise set kind to {other}."
    )
    return len(values) == 2


def _is_numeric(target: Column) -> bool:
    """Truth values and very large whole numbers would not come back from floats as they went in."""
    first = int(np.argmax(np.isfinite(target.numbers)))
    is_truth = target.labels[first].casefold() in TRUTHS
    return not is_truth and np.nanmax(np.abs(target.numbers)) < EXACT


def _rows_with_targets(
    table: Table, targets: list[Column], is_classes: bool, is_joint: bool, notices: list[str]
) -> np.ndarray:
    presences = []
    for target in targets:
        present = ~np.isnan(target.values)
        if is_classes and (target.declared or len(target.unreadable) or not present.any()):
            present = np.array(target.labels, object) != ""
        presences.append(present)
        if len(rows := table.rows[~present]) == 0:
            continue
        if not present.any():
            raise InputError(
                f"Column '{target.name}' of {table.source} has no values. If it holds a "
                "workbook's formulas, open that in a spreadsheet program, and save it again."
            )
        if np.count_nonzero(np.all(presences, axis=0) if is_joint else present) < FEW_ROWS:
            raise InputError(
                f"Row {rows[0]}, column '{target.name}' of {table.source} has no value, "
                "and too few rows have one to do without it."
            )
        notice = f"Left out {listed('row', rows)}, where '{target.name}' is missing"
        is_alone = is_joint or len(targets) == 1
        notices.append(Caution(f"{notice}." if is_alone else f"{notice}, for that target alone."))
    kept = np.all(presences, axis=0) if is_joint else np.any(presences, axis=0)
    if kept.sum() < 2:
        raise InputError(f"{table.source} has only one row, and a fit needs at least two.")
    return np.flatnonzero(kept)


def spellings(labels: Iterable[str]) -> dict[str, int]:
    """Count each category, under its commonest spelling."""
    chosen: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for label, count in sorted(Counter(labels).items(), key=lambda pair: (-pair[1], pair[0])):
        counts[chosen.setdefault(category_key(label), label)] += count
    return dict(counts.most_common())


def _classes(target: Column) -> Classes:
    """Classes come back as they went in. A file's become numbers only if that respells none."""
    labels = sorted(spellings(target.labels))
    if not 2 <= len(labels) <= MOST_CLASSES:
        count = "only one class" if len(labels) == 1 else f"{len(labels):,} different values"
        raise InputError(
            f"The target '{target.name}' has {count}, such as {labels[0]!r:.40}. "
            f"A classifier takes from 2 to {MOST_CLASSES} classes."
        )
    classes: Sequence[Label] = labels
    keys = list(map(category_key, labels))
    if not (target.declared and target.written):
        if sorted(keys) == sorted(TRUTHS):
            classes = [False, True]
        elif all(re.fullmatch(r"0|-?[1-9][0-9]{0,18}", key) for key in keys):
            classes = sorted(map(int, keys))
        elif all(label_of(value_of(key)) == key and "inf" not in key for key in keys):
            classes = sorted(map(float, keys))
    return Classes(name=target.name, classes=list(classes))
