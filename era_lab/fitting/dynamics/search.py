"""Searches over designs by their free-run error on later rows, under a budget of work."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from era_lab.fitting.dynamics import regressors, tuning
from era_lab.fitting.dynamics.candidates import Candidate, NarxTraining
from era_lab.fitting.dynamics.designs import Design
from era_lab.fitting.dynamics.selection import Scorer, ranked
from era_lab.network.recurrent.records import Records


def sampled(records: Records) -> Records:
    """Cut long records down to a few windows, each of many times the outputs' own time scale."""
    rows, outputs = records.rows, records.signals[records.rows, : records.outputs]
    lags = (2**k for k in range(len(rows).bit_length() - 1))
    forgetting = (
        lag
        for lag in lags
        if (np.var(outputs[lag:] - outputs[:-lag], 0) >= np.var(outputs, 0)).all()
    )
    length = int(np.clip(tuning.TIME_SCALES * next(forgetting, len(rows)), *tuning.WINDOW_ROWS))
    if len(rows) <= tuning.WINDOWS * length:
        return records
    firsts = np.linspace(0, len(rows) - length, tuning.WINDOWS).astype(int).tolist()
    return records.within([(rows[first], rows[first + length - 1] + 1) for first in firsts])


class DesignSearch:
    """Linear models find the lags and dead times. Then the best designs so far are varied."""

    def __init__(self, training: NarxTraining, scorer: Scorer, horizon: int) -> None:
        self.training, self.scorer, self.horizon = training, scorer, horizon
        self.found: list[Candidate] = []
        self._random = np.random.default_rng([training.options.seed, 1])

    def run(self) -> list[Candidate]:
        self._try(self._linear_designs(), "trying linear models")
        if self.found and not self.training.trainer.halt:
            self._try(map(self._as_told, self._first_designs()), "training networks")
        while (
            self.found
            and self.training.spent < self.training.budget
            and not self.training.trainer.halt
        ):
            self._try(self._variations(), "varying the best")
        return self.found

    def _linear_designs(self) -> Iterator[Design]:
        records = self.training.records
        if records.inputs:
            found = regressors.dead_times(records)
            guesses = (
                np.zeros(len(found)),
                np.maximum(np.array(found) - tuning.DELAY_BIAS, 0),
                found,
            )
            designs = [
                Design(lags, lags + 1, tuple(map(int, delays)))
                for lags, delays in product(tuning.PLANT_LAGS, guesses)
            ]
        else:
            designs = [
                Design(lags, 0, (), season, first_horizon=1)
                for lags, season in product(tuning.SERIES_LAGS, (0, regressors.season(records)))
            ]
        return (replace(self._as_told(design), hidden=0) for design in designs)

    def _first_designs(self) -> Iterator[Design]:
        best = replace(ranked(self.found)[0].design, saturates=self.training.may_saturate)
        # A linear model may use a dead time to stand in for what is really a lag.
        prompt = replace(best, delays=(0,) * len(best.delays), season=0)
        for design in (
            best,
            best.with_lags(1),
            best.with_lags(2),
            prompt.with_lags(3),
            prompt.with_lags(5),
        ):
            yield replace(design, degree=2)
            yield replace(design, degree=3, first_horizon=1)
            yield replace(design, hidden=4, decay=3.0)
            for is_plain, decay in ((False, 0.3), (True, 1.0)):
                yield replace(design, hidden=6, decay=decay, first_horizon=1, is_plain=is_plain)

    def _variations(self) -> Iterator[Design]:
        best = ranked(self.found)
        networks = [candidate for candidate in best if candidate.design.hidden] or best
        for parents in [best] + [networks] * (tuning.ROUND - 1):
            chances = tuning.PARENT_ODDS ** np.arange(len(parents))
            design = parents[self._random.choice(len(parents), p=chances / chances.sum())].design
            for _ in range(self._random.integers(1, tuning.MOST_CHANGES + 1)):
                kinds = list(design.neighbours())
                if self.training.may_saturate:
                    kinds.append([replace(design, saturates=not design.saturates)])
                kind = kinds[self._random.integers(len(kinds))]
                design = kind[self._random.integers(len(kind))]
            yield self._as_told(design)

    def _as_told(self, design: Design) -> Design:
        options = self.training.options
        if options.lags is not None:
            design = design.with_lags(options.lags)
        if options.delay is not None:
            design = replace(design, delays=(options.delay,) * len(design.delays))
        return design if options.hidden is None else replace(design, hidden=sum(options.hidden))

    def _is_worth_trying(self, design: Design) -> bool:
        """It needs more samples than weights, and only random starts can differ a second time."""
        records, taps = self.training.records, design.taps(self.training.records.outputs)
        samples = len(records.with_history(max(lag for _, lag in taps)))
        size = (len(taps) + 2) * (records.outputs + design.hidden)
        is_new = design.hidden > 0 or all(design != c.design for c in self.found)
        return is_new and size <= min(samples * records.outputs / 2, tuning.MOST_WEIGHTS)

    def _try(self, designs: Iterable[Design], stage: str) -> None:
        """Train the designs side by side, and keep the best of each one's last stages."""
        training = self.training
        training.spent += (
            tuning.ROUND * tuning.STAGE_WORK
        )  # so that the search ends even if none is worth trying
        worthy = list(filter(self._is_worth_trying, dict.fromkeys(designs)))
        plans = [design.horizons(self.horizon) for design in worthy]
        done = tuning.SEARCH_PROGRESS * min(training.spent / training.budget, 1.0)
        starts = list(map(training.untrained, worthy))
        for stages in filter(
            None, training.train(starts, plans, tuning.LAST_EPOCHS, stage, (done, done))
        ):
            judged = (
                self.scorer.scored(training.finished(candidate))
                for candidate in stages[-tuning.JUDGED_STAGES :]
            )
            self.found.append(min(judged, key=lambda c: (not c.is_stable, c.score)))
