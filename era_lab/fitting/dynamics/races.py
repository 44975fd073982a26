"""The candidates of a plant and of a series, and how each kind of race picks its mix."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from era_lab.fitting.dynamics import tuning
from era_lab.fitting.dynamics.calibration import calibrated
from era_lab.fitting.dynamics.candidates import Candidate, NarxTraining
from era_lab.fitting.dynamics.classical import classical_mix, recent
from era_lab.fitting.dynamics.logs import MeasuredLog
from era_lab.fitting.dynamics.mixes import Mix, in_logarithms, joined, log_rates_of
from era_lab.fitting.dynamics.search import DesignSearch, sampled
from era_lab.fitting.dynamics.seasons import NO_SEASON, find_season
from era_lab.fitting.dynamics.selection import (
    Scorer,
    best_linear,
    mixed,
    plant_mix,
    ranked,
    refitted,
)
from era_lab.fitting.options import DynamicsOptions
from era_lab.fitting.trainer import Trainer
from era_lab.models.dynamic.uncertainty import Uncertainty
from era_lab.network.recurrent.records import Records


class Split(NamedTuple):
    """The first rows train, the next choose, and the last are held out for the test."""

    first_choosing: int
    first_held: int
    end: int

    @classmethod
    def of(cls, log: MeasuredLog, holdout: float) -> Self:
        rows = log.logged.rows[~np.isnan(log.outputs[log.logged.rows]).all(axis=1)]
        edges = np.r_[rows, rows[-1] + 1]
        later = max(tuning.LATER, holdout + tuning.LEAST_CHOOSING)
        return cls(*(int(edges[round((1 - share) * len(rows))]) for share in (later, holdout, 0)))


class PlantRace:
    """NARX designs, from linear models to networks."""

    def __init__(
        self, log: MeasuredLog, split: Split, options: DynamicsOptions, trainer: Trainer
    ) -> None:
        self.log, self.records, self.split = log, log.records, split
        self.options, self.trainer = options, trainer
        self.horizon = options.horizon or (split.end if log.inputs else tuning.FORECAST_HORIZON)
        self.most_members = options.networks or tuning.MEMBERS
        self.found: list[Candidate] = []

    @property
    def tried(self) -> int:
        return len(self.found)

    def run(self) -> Mix:
        """Return the best mix that the rows before the test give. It is empty if they give none."""
        self._begun_search().vary()
        return plant_mix(self.found, self.most_members) if self.found else []

    def baseline(self) -> Mix:
        """Return the best linear model."""
        linear = best_linear(self.found)
        return mixed([linear] if linear else [], 1)

    def refit(self) -> Mix:
        return plant_mix(self._refitted(self._rescored()), self.most_members)

    def uncertainties(self, tested: Mix, final: Mix) -> list[Uncertainty]:
        """Only the mix that was tested has rows that it was not trained on."""
        rows = self.split.first_choosing, self.split.end
        return calibrated(tested, self.records, rows, self.log.targets, self.horizon)

    def _before(self, stop: int) -> Records:
        return self.records.within([(0, stop)])

    def _scorer(self, stop: int) -> Scorer:
        return Scorer(self.records, (self.split.first_choosing, stop), self.horizon)

    def _begun_search(self) -> DesignSearch:
        first_rows = sampled(self._before(self.split.first_choosing))
        training = NarxTraining(first_rows, self.options, self.trainer)
        search = DesignSearch(training, self._scorer(self.split.first_held), self.horizon)
        self.found = search.found
        search.begin()
        return search

    def _rescored(self) -> list[Candidate]:
        """Judge the candidates on the test's rows too."""
        return ranked(map(self._scorer(self.split.end).scored, self.found))

    def _refitted(self, candidates: list[Candidate]) -> list[Candidate]:
        whole = NarxTraining(self._before(self.split.end), self.options, self.trainer)
        return refitted(candidates[: tuning.REFITTED * self.most_members], whole, self.horizon)


class SeriesRace(PlantRace):
    """With no input, the classical forms of a forecast race too."""

    def __init__(
        self, log: MeasuredLog, split: Split, options: DynamicsOptions, trainer: Trainer
    ) -> None:
        super().__init__(log, split, options, trainer)
        self._season, self._classical = NO_SEASON, Mix()
        self._is_searched = len(self._before(split.end)) >= tuning.LEAST_SEARCHED
        # Whoever gives a network's shape wants a network.
        self._is_told = options.lags is not None or options.hidden is not None

    @property
    def tried(self) -> int:
        return len(self.found) + len(self._classical)

    def run(self) -> Mix:
        stop = self.split.first_held
        self._fit_classical(stop, progress=0.0)
        if self._is_searched or not self._classical:
            search = self._begun_search()
            if self._share_of_networks(self.found, stop) > 0:
                search.vary()
        return self._joined(self.found, self._share_of_networks(self.found, stop))

    def baseline(self) -> Mix:
        """A form of logarithms is linear in those, and serves if no other form is left."""
        forms = sorted(self._classical, key=lambda member: not member.is_linear)[:1]
        mixes = [[member] for member in (*forms, *super().baseline())]
        return min(mixes, key=self._scorer(self.split.first_held).of_mix)

    def refit(self) -> Mix:
        networks = self._rescored()
        share = self._share_of_networks(networks, self.split.end)
        self._fit_classical(self.split.end, tuning.SEARCH_PROGRESS)
        return self._joined(self._refitted(networks) if share else [], share)

    def uncertainties(self, tested: Mix, final: Mix) -> list[Uncertainty]:
        """The classical forms have so few parameters that their own rows show their misses."""
        horizon, targets = 2 * max(self.horizon, self._season), self.log.targets
        if not all(member.name for member in final):
            rows = self.split.first_choosing, self.split.end
            return calibrated(tested, self.records, rows, targets, horizon)
        first = recent(self._before(self.split.end), self._season).firsts[0]
        first = max(first, self.records.firsts[0] + max(m.structure.reach for m in final))
        rows = int(first), self.split.end
        return calibrated(final, self.records, rows, targets, horizon, tuning.FORECAST_OPTIMISM)

    def _fit_classical(self, stop: int, progress: float) -> None:
        if self._is_told and self._is_searched:
            return
        records, log_rates = self._before(stop), log_rates_of(self.log.targets)
        self._season = find_season(in_logarithms(records, log_rates))
        forms = classical_mix(
            records, self._season, self.horizon, log_rates, self.trainer, progress
        )
        self._classical = forms or self._classical

    def _share_of_networks(self, candidates: list[Candidate], stop: int) -> float:
        """Networks that were picked on a few rows must beat a seasonal form by more than chance."""
        if not (networks := mixed(candidates, self.most_members)):
            return 0.0
        if not self._classical:
            return 1.0
        scorer = self._scorer(stop)
        (score, doubt), (rival, _) = scorer.of_mix(networks), scorer.of_mix(self._classical)
        if self._season != NO_SEASON:
            score *= doubt
        share = float(expit(tuning.RIVAL_SHARPNESS * np.log(rival / score)))
        return share if share >= tuning.LEAST_RIVAL_SHARE else 0.0

    def _joined(self, candidates: list[Candidate], share: float) -> Mix:
        networks = mixed(candidates, self.most_members)
        return joined(networks, self._classical, share, self.most_members)
