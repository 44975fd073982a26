"""Which differences between results are real: paired tests, corrected for how many there are."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from era_lab.analysis.contests import is_decided_by_error, success_tells
from era_lab.analysis.figures import FIGURES, Figure, Median
from era_lab.analysis.result import Result
from era_lab.analysis.statistics import holm
from era_lab.analysis.summary import Study
from era_lab.core.components import PLURALS
from era_lab.scenarios.experiment import Experiment
from era_lab.scenarios.races import problem_of

ALPHA = 0.01
TOLERANCE = 0.05

TIME = "seconds_per_success"
ERRORS = ("error", "median_test_error")
COMPARED: dict[str, Figure] = {
    **{name: FIGURES[name] for name in ("success", "median_efes", "ert", TIME)},
    # How far below the goal a run happened to land says nothing about the method.
    "error": Median("error or goal", lambda r: r.errors.clip(min=r.experiment.settings.threshold)),
    "median_test_error": FIGURES["median_test_error"],
}


class Difference(NamedTuple):
    figure: str
    a: float
    b: float
    p: float  # two-sided, after the correction for other tests
    verdict: Literal["better", "worse", "same"] = "same"  # of b


@dataclass(frozen=True)
class PairedComparison:
    a: Result
    b: Result
    starts: int  # that both have finished: the figures are over these
    differences: dict[str, Difference]

    @property
    def is_broken(self) -> bool:
        """Whether b gives no answer where a gave one."""
        return bool(self.a.runs and not self.a.problem and (self.b.problem or not self.starts))

    @property
    def is_regression(self) -> bool:
        return self.is_broken or any(d.verdict == "worse" for d in self.differences.values())

    @property
    def telling(self) -> list[Difference]:
        """The differences that say something, with those that decide the matter first."""
        pair, found = (self.a, self.b), list(self.differences.values())
        if not is_decided_by_error(pair):
            return found
        errors = [d for d in found if d.figure in ERRORS]
        others = [d for d in found if d.figure not in ERRORS]
        return errors + [d for d in others if success_tells(pair) or d.verdict != "same"]

    @property
    def is_identical(self) -> bool:
        a, b = self.a.paired_with(self.b)
        return bool(self.starts) and np.array_equal(a.outcomes, b.outcomes)


def compare_pairs(
    pairs: Iterable[tuple[Result, Result]],
    alpha: float = ALPHA,
    tolerance: float = TOLERANCE,
    *,
    is_timed: bool = False,
) -> list[PairedComparison]:
    """Test each result against its later self, with at most `alpha` chance of any false finding.

    Time is left out unless `is_timed`, since it follows the machine and its load.
    """
    comparisons = []
    for a, b in pairs:
        figures = dict(COMPARED)
        if not is_timed or a.experiment.is_wall_timed != b.experiment.is_wall_timed:
            del figures[TIME]
        comparisons.append(_tested(a, b, figures))
    tests = [(c.differences, d) for c in comparisons for d in c.differences.values()]
    corrected = holm(np.array([difference.p for _, difference in tests]))
    for (differences, d), p in zip(tests, corrected, strict=True):
        differences[d.figure] = _judged(d._replace(p=float(p)), alpha, tolerance)
    return comparisons


def compare_methods(
    a: Result,
    b: Result,
    methods: int,
    alpha: float = ALPHA,
    tolerance: float = TOLERANCE,
    figures: Mapping[str, Figure] = COMPARED,
) -> PairedComparison:
    """Test two of a task's methods, allowing for all the pairs that so many `methods` make.

    Bonferroni's correction needs no other pair's test, so every view gives a pair the same verdict.
    """
    comparison, pairs = _tested(a, b, figures), max(math.comb(methods, 2), 1)
    for name, difference in comparison.differences.items():
        corrected = difference._replace(p=min(pairs * difference.p, 1.0))
        comparison.differences[name] = _judged(corrected, alpha, tolerance)
    return comparison


def method_difference(
    a: Result, b: Result, figure: Figure, methods: int, alpha: float, tolerance: float
) -> Difference:
    """Like `compare_methods`, for one figure of which less is better."""
    found = compare_methods(a, b, methods, alpha, tolerance, {figure.label: figure}).differences
    return found.get(figure.label, Difference(figure.label, math.nan, math.nan, 1.0))


def _judged(difference: Difference, alpha: float, tolerance: float) -> Difference:
    """A cost or an error must move by `tolerance` too: many runs show up even rounding."""
    name, a, b, p, _ = difference
    if name == "success":
        is_large, is_better = True, b > a
    else:
        is_large, is_better = math.isinf(a) or abs(b - a) > tolerance * abs(a), b < a
    if p >= alpha or not is_large:
        return difference
    return difference._replace(verdict="better" if is_better else "worse")


def _tested(whole_a: Result, whole_b: Result, figures: Mapping[str, Figure]) -> PairedComparison:
    a, b = whole_a.paired_with(whole_b)
    a, b = a.judged_with(b)
    differences = {}
    for name, figure in figures.items():
        before, after = figure.value(a), figure.value(b)
        is_moot = name == "error" and before == after == a.experiment.settings.goal
        if a.runs and not (is_moot or math.isnan(before) or math.isnan(after)):
            higher, lower = (b, a) if after > before else (a, b)
            p = 1.0 if before == after else min(2 * figure.p_above(higher, lower), 1.0)
            differences[name] = Difference(name, before, after, p)
    return PairedComparison(whole_a, whole_b, a.runs, differences)


def _settings(experiment: Experiment) -> str:
    return repr(experiment.settings.model_dump(exclude={"runs", "seed"}))


def _names(experiment: Experiment) -> tuple[str, ...]:
    return tuple(form.name for form in experiment.short_forms.values())


def _is_an_object(experiment: Experiment) -> bool:
    """Whether its task came from Python, so that no name and options describe it."""
    return experiment.resolved()["task"] is None


def _task(experiment: Experiment) -> str:
    return experiment.task.checksum() if _is_an_object(experiment) else experiment.labels["task"]


def method_of(experiment: Experiment) -> tuple[str, ...]:
    return tuple(experiment.labels[kind] for kind in PLURALS if kind != "task")


# Ways to know an experiment again, from the strictest to the loosest.
LIKENESSES: list[Callable[[str, Experiment], Hashable]] = [
    lambda scenario, e: (scenario, e.title, _task(e), method_of(e), _settings(e), e.settings.seed),
    lambda scenario, e: (scenario, e.title, *e.labels.values(), _settings(e), e.settings.seed),
    lambda scenario, e: (scenario, e.title, *e.labels.values(), _settings(e)),
    lambda _, e: (e.task.checksum(), method_of(e), _settings(e)),
    lambda scenario, e: (scenario, *e.labels.values()),
    lambda scenario, e: (scenario, e.title or _names(e), _names(e)[0]),
    lambda _, e: (e.task.checksum(), method_of(e)),
]


class Matching(NamedTuple):
    pairs: list[tuple[Result, Result]]
    removed: list[Result]
    added: list[Result]


def match(before: Sequence[Study], after: Sequence[Study]) -> Matching:
    """Pair the experiments of two stores, even where their options were edited."""
    old, new = ({r: s.name for s, results in side for r in results} for side in (before, after))
    order, pairs = {result: place for place, result in enumerate(old)}, []
    for likeness in LIKENESSES:
        alike: dict[Hashable, tuple[list[Result], list[Result]]] = defaultdict(lambda: ([], []))
        for side, unmatched in enumerate((old, new)):
            for result, scenario in unmatched.items():
                alike[likeness(scenario, result.experiment)][side].append(result)
        for olds, news in alike.values():
            if len(olds) == len(news):
                for a, b in zip(olds, news, strict=True):
                    pairs.append((a, b))
                    del old[a], new[b]
    if not pairs and len(old) == len(new) == 1:  # two methods, each in a store of its own
        [a], [b] = old, new
        if problem_of(a.experiment) == problem_of(b.experiment):
            return Matching([(a, b)], [], [])
    return Matching(sorted(pairs, key=lambda pair: order[pair[0]]), list(old), list(new))


def changes(a: Experiment, b: Experiment) -> list[str]:
    """Say how the second experiment's definition, data, code and versions differ."""
    old, new = (_facts(experiment) for experiment in (a, b))
    said = [
        f"{key} {old.get(key, 'none')} -> {new.get(key, 'none')}"
        for key in old | new
        if old.get(key) != new.get(key)
    ]
    # A checksum covers some of era-lab's own code, so those of two releases never agree.
    is_comparable = all(old.get(key) == new.get(key) for key in ("task", "era-lab"))
    if is_comparable and a.task.checksum() != b.task.checksum():
        said.append("the task's data")
    if not said and a.stored_key and b.stored_key and a.stored_key != b.stored_key:
        said.append("the code of era-lab or a plugin")
    return said


def _facts(experiment: Experiment) -> dict[str, object]:
    facts: dict[str, object] = {kind: label for kind, label in experiment.labels.items() if label}
    if _is_an_object(experiment):  # its label only gives its place in one store
        facts["task"] = "from Python"
    facts |= experiment.settings.model_dump(exclude_none=True)
    return facts | experiment.stored_versions
