"""Searches over designs by their free-run error on later rows, under a budget of work."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from era_lab.fitting.dynamics import regressors, tuning
from era_lab.fitting.dynamics.candidates import Candidate, NarxTraining
from era_lab.fitting.dynamics.designs import Design
from era_lab.fitting.dynamics.selection import Scorer, ranked
from era_lab.fitting.dynamics.tuning import FIRST_KINDS, ONE_STEP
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
        self._unvaried: list[Candidate] = []
        self._random = np.random.default_rng([training.options.seed, 1])

    def begin(self) -> None:
        """Try a few designs of every kind."""
        linear = self._linear_designs()
        self._try(linear, "trying linear models")
        if self.found and not self.training.trainer.halt:
            self._try(map(self._as_told, self._first_designs()), "training networks")
            self._try_least_squares(linear)

    def vary(self) -> None:
        """Spend the rest of the budget near the best."""
        training = self.training
        while self.found and training.spent < training.budget and not training.trainer.halt:
            self._try(self._variations(), "varying the best")

    def _linear_designs(self) -> list[Design]:
        records = self.training.records
        if records.inputs:
            found = regressors.dead_times(records)
            earlier = tuple(max(delay - tuning.DELAY_BIAS, 0) for delay in found)
            guesses = product(tuning.PLANT_LAGS, [(0,) * len(found), earlier, found])
            designs = [Design(lags, lags + 1, delays) for lags, delays in guesses]
        else:
            guessed = product(tuning.SERIES_LAGS, (0, regressors.distant_lag(records)))
            designs = [
                Design(lags, 0, (), season, first_horizon=ONE_STEP) for lags, season in guessed
            ]
        return [replace(self._as_told(design), hidden=0) for design in designs]

    def _try_least_squares(self, linear: list[Design]) -> None:
        """A plant with several resonances needs an order far above the first designs'.

        The best ARX model is a candidate as it is, and again after training on free runs.
        """
        training = self.training
        orders = [training.options.lags] if training.options.lags else tuning.LAGS
        designs = dict.fromkeys(design.with_lags(lags) for design in linear for lags in orders)
        fitted = map(training.least_squares, filter(self._has_enough_samples, designs))
        if not (scored := ranked(map(self.scorer.scored, fitted))):
            return
        trained = training.train(
            scored[:1], [[self.horizon]], tuning.LAST_EPOCHS, "trying linear models", self._progress
        )
        added, best = list(map(self._judged, [scored[0], *trained[0]])), ranked(self.found)[0]
        # So many weights can win on a few rows by chance, and would then lead the search astray.
        self._unvaried = [c for c in added if c.score * c.doubt > best.score]
        self.found += added

    def _first_designs(self) -> Iterator[Design]:
        best = replace(ranked(self.found)[0].design, saturates=self.training.may_saturate)
        # A linear model may use a dead time to stand in for what is really a lag.
        prompt = replace(best, delays=(0,) * len(best.delays), season=0)
        shapes = [best, *map(best.with_lags, tuning.DELAYED_LAGS)]
        shapes += map(prompt.with_lags, tuning.PROMPT_LAGS)
        for design, kind in product(shapes, FIRST_KINDS):
            yield replace(design, **kind)

    def _variations(self) -> Iterator[Design]:
        best = ranked(c for c in self.found if c not in self._unvaried)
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

    def _has_enough_samples(self, design: Design) -> bool:
        records, taps = self.training.records, design.taps(self.training.records.outputs)
        samples = len(records.with_history(max(lag for _, lag in taps))) * records.outputs
        size = (len(taps) + 2) * (records.outputs + design.hidden)
        return size <= min(samples / tuning.SAMPLES_PER_WEIGHT, tuning.MOST_WEIGHTS)

    def _is_worth_trying(self, design: Design) -> bool:
        """Only random starts can differ a second time."""
        is_new = design.hidden > 0 or all(design != c.design for c in self.found)
        return is_new and self._has_enough_samples(design)

    @property
    def _progress(self) -> tuple[float, float]:
        done = tuning.SEARCH_PROGRESS * min(self.training.spent / self.training.budget, 1.0)
        return done, done

    def _judged(self, candidate: Candidate) -> Candidate:
        return self.scorer.scored(self.training.finished(candidate))

    def _try(self, designs: Iterable[Design], stage: str) -> None:
        """Train the designs side by side, and keep the best of each one's last stages."""
        training = self.training
        # So that the search ends even if none is worth trying.
        training.spent += tuning.ROUND * tuning.STAGE_WORK
        worthy = list(filter(self._is_worth_trying, dict.fromkeys(designs)))
        plans = [design.horizons(self.horizon) for design in worthy]
        starts = list(map(training.untrained, worthy))
        for stages in training.train(starts, plans, tuning.LAST_EPOCHS, stage, self._progress):
            if judged := list(map(self._judged, stages[-tuning.JUDGED_STAGES :])):
                self.found.append(min(judged, key=lambda c: (not c.is_stable, c.score)))
