"""Scores candidates by free runs on later rows, and mixes the best."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from era_lab.core.arrays import Matrix
from era_lab.fitting.dynamics import tuning
from era_lab.fitting.dynamics.candidates import Candidate, NarxTraining
from era_lab.fitting.dynamics.free_runs import FreeRuns
from era_lab.fitting.dynamics.mixes import Mix, member_of, run_mix, weighted
from era_lab.network.recurrent.records import Records
from era_lab.network.recurrent.task import LONGEST_HORIZON, persistence

LEAST_SCORE = 1e-24  # so that an exact model has a finite weight


class Scorer:
    """Scores a model on a range of rows, by long and by short free runs alike."""

    def __init__(self, records: Records, rows: tuple[int, int], horizon: int) -> None:
        horizons = {
            min(horizon, LONGEST_HORIZON),
            min(1 + horizon // tuning.SHORT_SHARE, tuning.SHORT_HORIZON),
        }
        self.runs_by_horizon = [
            FreeRuns.of(records, rows, h, tuning.JUDGED_ROWS, tuning.OVERLAP)
            for h in sorted(horizons)
        ]

    def scored(self, candidate: Candidate) -> Candidate:
        simulator, w = candidate.simulator, candidate.weights
        score, doubt = self._judged([runs.run(simulator, w) for runs in self.runs_by_horizon])
        return replace(candidate, score=score, doubt=doubt)

    def of_mix(self, mix: Mix) -> tuple[float, float]:
        """Return its score and its doubt."""
        return self._judged([run_mix(mix, runs) for runs in self.runs_by_horizon])

    def _judged(self, outputs: list[Matrix]) -> tuple[float, float]:
        errors = list(map(FreeRuns.error, self.runs_by_horizon, outputs))
        longest = self.runs_by_horizon[-1]
        independent = len(np.unique(longest.rows)) / persistence(longest.misses(outputs[-1]))
        standard_error = (2.0 / max(independent, 2.0)) ** 0.5  # of the logarithm of a variance
        score = float(np.prod(errors) ** (1 / len(errors))) + LEAST_SCORE
        return score, np.exp(tuning.DOUBTED_ERRORS * standard_error)


def ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Put the best first, and drop the unstable. If all are so, the plant is: keep the linear.

    Where the later rows cannot tell candidates from the best, the two kinds of decay take turns.
    """
    ordered = sorted(candidates, key=lambda candidate: candidate.score)
    stable = [candidate for candidate in ordered if candidate.is_stable]
    kept = stable or [candidate for candidate in ordered if candidate.design.is_linear]
    tied = [c for c in kept if c.score <= kept[0].doubt * kept[0].score]
    kinds = [candidate.design.is_plain for candidate in tied]
    turns = [kinds[:place].count(kind) for place, kind in enumerate(kinds)]
    return [tied[place] for place in np.argsort(turns, kind="stable")] + kept[len(tied) :]


def best_linear(candidates: Iterable[Candidate]) -> Candidate | None:
    """Of the linear models that are about as good as the best of them, return the smallest."""
    linear = ranked(candidate for candidate in candidates if candidate.design.is_linear)
    near = [c for c in linear if c.score <= tuning.AS_GOOD * linear[0].score]
    return min(near, key=lambda c: c.simulator.structure.size, default=None)


def mixed(candidates: Iterable[Candidate], most: int) -> Mix:
    """Weigh the best by the inverse of their squared errors."""
    best = ranked(candidates)[:most]
    members = [member_of(candidate.simulator, candidate.weights) for candidate in best]
    return weighted(members, 1.0 / np.array([candidate.score for candidate in best]))


def plant_mix(candidates: list[Candidate], most: int) -> Mix:
    """A linear model that is about as good as any stands alone: it has a transfer function."""
    linear, least = best_linear(candidates), min(c.score for c in ranked(candidates))
    if linear and linear.is_stable and linear.score <= tuning.AS_GOOD * least:
        return mixed([linear], most)
    return mixed(candidates, most)


def refitted(best: list[Candidate], training: NarxTraining, horizon: int) -> list[Candidate]:
    """Train as many as the budget allows on all rows, and let their error there count too.

    The later rows of a short record may show behaviour that the first lack. A network with plain
    decay then does better to start afresh.
    """
    work = np.cumsum([tuning.EPOCHS * training.epoch_work(c.simulator.structure) for c in best])
    best = best[: max(np.searchsorted(work, training.budget / 2), 1)]
    starts, plans = [], list[list[int]]()
    for candidate in best:
        last = horizon if training.records.inputs else candidate.horizon
        if candidate.is_least_squares:
            starts.append(training.least_squares(candidate.design))
            plans.append([])
        elif candidate.design.is_plain and len(training.records) <= tuning.BUDGET_ROWS:
            starts.append(training.untrained(candidate.design))
            plans.append(candidate.design.horizons(last))
        else:
            starts.append(training.adopt(candidate))
            plans.append([last])
    stages = training.train(
        starts,
        plans,
        tuning.EPOCHS,
        f"refitting {len(best)} on all rows",
        (tuning.SEARCH_PROGRESS, 1.0),
    )
    scorer, kept = Scorer(training.records, (0, len(training.records.signals)), horizon), []
    for before, start, trained in zip(best, starts, stages, strict=True):
        if start.is_least_squares:
            trained = [start]
        after = training.finished(trained[-1]) if trained else before
        after = after if after.is_stable or not before.is_stable else before
        score = (before.score * scorer.scored(after).score) ** 0.5
        kept.append(replace(after, score=score, doubt=before.doubt))
    return kept
