"""Scores candidates by free runs on later rows, and mixes the best."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.fitting.dynamics import tuning
from era_lab.fitting.dynamics.candidates import Candidate, NarxTraining
from era_lab.fitting.dynamics.free_runs import FreeRuns
from era_lab.network.recurrent.records import Records
from era_lab.network.recurrent.task import LONGEST_HORIZON, persistence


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
        errors = [
            runs.error(candidate.simulator, candidate.weights) for runs in self.runs_by_horizon
        ]
        misses = self.runs_by_horizon[-1].misses(candidate.simulator, candidate.weights)
        independent = max(len(np.unique(self.runs_by_horizon[-1].rows)) / persistence(misses), 2.0)
        return replace(
            candidate,
            score=float(np.prod(errors) ** (1 / len(errors))) + 1e-24,
            doubt=np.exp(2.0 * (2.0 / independent) ** 0.5),  # two standard errors of a variance
        )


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


def shares(candidates: list[Candidate]) -> Vector:
    """Weigh each by the inverse of its squared error."""
    weights = 1.0 / np.array([candidate.score for candidate in candidates])
    return np.asarray(weights / weights.sum())


def mixed(candidates: Iterable[Candidate], most: int) -> list[Candidate]:
    best = ranked(candidates)[:most]
    weights = shares(best)
    return [
        c
        for c, share in zip(best, weights, strict=True)
        if share >= tuning.LEAST_SHARE * weights[0]
    ]


def refitted(best: list[Candidate], training: NarxTraining, horizon: int) -> list[Candidate]:
    """Train as many as the budget allows on all rows, and let their error there count too.

    The later rows of a short record may show behaviour that the first lack. A network with plain
    decay then does better to start afresh.
    """
    work = np.cumsum([tuning.EPOCHS * training.epoch_work(c.simulator.structure) for c in best])
    best = best[: max(np.searchsorted(work, training.budget / 2), 1)]
    starts, plans = [], []
    for candidate in best:
        last = horizon if training.records.inputs else candidate.horizon
        is_fresh = candidate.design.is_plain and len(training.records) <= tuning.BUDGET_ROWS
        starts.append(
            training.untrained(candidate.design) if is_fresh else training.adopt(candidate)
        )
        plans.append(candidate.design.horizons(last) if is_fresh else [last])
    stages = training.train(
        starts,
        plans,
        tuning.EPOCHS,
        f"refitting {len(best)} on all rows",
        (tuning.SEARCH_PROGRESS, 1.0),
    )
    scorer, kept = Scorer(training.records, (0, len(training.records.signals)), horizon), []
    for before, trained in zip(best, stages, strict=True):
        after = training.finished(trained[-1]) if trained else before
        after = after if after.is_stable or not before.is_stable else before
        score = (before.score * scorer.scored(after).score) ** 0.5
        kept.append(replace(after, score=score, doubt=before.doubt))
    return kept
