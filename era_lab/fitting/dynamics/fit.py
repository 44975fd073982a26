"""The steps of a fit, for a log: train on the first rows, choose on the next, test on the last."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix
from era_lab.errors import InputError
from era_lab.fitting.dynamics import tuning
from era_lab.fitting.dynamics.candidates import Candidate, NarxTraining
from era_lab.fitting.dynamics.free_runs import FreeRuns
from era_lab.fitting.dynamics.logs import log_of
from era_lab.fitting.dynamics.search import DesignSearch, sampled
from era_lab.fitting.dynamics.selection import Scorer, mixed, ranked, refitted, shares
from era_lab.fitting.figures import regression_metrics
from era_lab.fitting.options import DynamicsOptions
from era_lab.fitting.posing import Problem
from era_lab.fitting.steps import FitSteps
from era_lab.fitting.trainer import Trainer
from era_lab.models.dynamic.members import NarxMember, blended
from era_lab.models.dynamic.model import DynamicModel
from era_lab.models.dynamic.report import DynamicsReport, DynamicsScore
from era_lab.models.report import Metrics

POOR = 0.5  # an R² below this is worth a notice


class Measured(NamedTuple):
    """Some runs in the user's units, with a column and some figures for each output."""

    actual: Matrix
    predicted: Matrix
    figures: list[Metrics | None]


class DynamicFit(FitSteps[list[Candidate], DynamicModel]):
    def __init__(self, problem: Problem, options: DynamicsOptions, trainer: Trainer) -> None:
        super().__init__(options, trainer)
        self.options, self.log = options, log_of(problem)
        records = self.records = self.log.records
        holdout = tuning.HOLDOUT if options.holdout is None else options.holdout
        rows = records.rows[~np.isnan(records.measured[records.rows]).all(axis=1)]
        self.end = int(rows[-1]) + 1

        def first_of_the_last(share: float) -> int:
            return int(np.r_[rows, self.end][round((1 - share) * len(rows))])

        self.first_choosing = first_of_the_last(max(tuning.LATER, holdout + tuning.LEAST_CHOOSING))
        self.first_held = first_of_the_last(holdout)
        self.horizon = options.horizon or (self.end if records.inputs else tuning.FORECAST_HORIZON)
        self.most_members = options.networks or tuning.MEMBERS
        self._is_refitted = False

    def race(self) -> bool:
        first_rows = sampled(self.records.within([(0, self.first_choosing)]))
        training = NarxTraining(first_rows, self.options, self.trainer)
        scorer = Scorer(self.records, (self.first_choosing, self.first_held), self.horizon)
        self.found = DesignSearch(training, scorer, self.horizon).run()
        return bool(self.found)

    def failure(self) -> Exception:
        return InputError("The record is too short for so many signals, lags and dead time.")

    def mix(self) -> list[Candidate]:
        return mixed(self.found, self.most_members)

    def test(self, mix: list[Candidate]) -> None:
        linear = (candidate for candidate in self.found if candidate.design.is_linear)
        self._baseline = [min(linear, key=lambda candidate: candidate.score)]
        self._test_runs = runs = self._runs(self.first_held, self.end)
        self._tested: list[Measured] = []  # in the order of a score's fields
        if len(runs.rows):
            self._tested = [
                self._measured(runs, members, is_free)
                for is_free in (True, False)
                for members in (mix, self._baseline)
            ]

    def refit(self, mix: list[Candidate]) -> list[Candidate]:
        scorer = Scorer(self.records, (self.first_choosing, self.end), self.horizon)
        best = ranked(map(scorer.scored, self.found))[: tuning.REFITTED * self.most_members]
        whole = NarxTraining(self.records.within([(0, self.end)]), self.options, self.trainer)
        finalists = refitted(best, whole, self.horizon)
        self._is_refitted = not self.trainer.halt
        return mixed(finalists, self.most_members) if self._is_refitted else mix

    def model(self, mix: list[Candidate]) -> DynamicModel:
        log, calendar = self.log, self.log.timeline.calendar
        return DynamicModel(
            columns=log.table.names,
            has_names=log.table.has_header,
            separator=log.table.separator,
            inputs=log.inputs,
            targets=log.targets,
            group=log.group,
            time=",".join(log.timeline.time) or None,
            sample_time=calendar.interval if calendar else None,
            calendar=calendar,
            members=list(map(_member, mix, shares(mix))),
        )

    def report(self, mix: list[Candidate], model: DynamicModel) -> DynamicsReport:
        learnt = self._runs(0, self.end if self._is_refitted else self.first_choosing)
        training = self._measured(learnt, mix)
        if self._tested:
            runs, (shown, linear) = self._test_runs, self._tested[:2]
        else:
            runs, shown, linear = learnt, training, self._measured(learnt, self._baseline)
        figures = [measured.figures for measured in (training, *self._tested)]
        scores = [
            DynamicsScore(target.name, *own)
            for target, *own in zip(model.targets, *figures, strict=True)
        ]
        return DynamicsReport(
            kind="dynamic",
            rows=len(self.log.timeline.rows),
            inputs=[part.name for part in model.inputs],
            held_out_rows=self.log.row_numbers[self._test_runs.rows],
            refitted=self._is_refitted,
            networks=list(map(str, model.members)),
            optimiser=str(self.options.optimiser or "lm"),
            strategy="",
            stops={},
            scores=scores,
            notices=[*self.log.notices, *self.halt_notices(), *_verdicts(scores)],
            actual=shown.actual,
            predicted=shown.predicted,
            linear=linear.predicted,
            shares=[member.share for member in model.members],
            tried=len(self.found),
            horizon=int((runs.stop - runs.free).max()),
            **self.circumstances(),
        )

    def _runs(self, first: int, stop: int) -> FreeRuns:
        return FreeRuns.of(self.records, (first, stop), self.horizon, tuning.MEASURED_ROWS)

    def _measured(self, runs: FreeRuns, members: list[Candidate], is_free: bool = True) -> Measured:
        answers = np.stack([runs.run(m.simulator, m.weights, is_free) for m in members], axis=1)
        actual = self._decoded(self.records.measured[runs.rows])
        predicted = self._decoded(blended(shares(members), answers))
        figures = [
            regression_metrics(a[known], p[known]) if (known := ~np.isnan(a)).any() else None
            for a, p in zip(actual.T, predicted.T, strict=True)
        ]
        return Measured(actual, predicted, figures)

    def _decoded(self, scaled: Matrix) -> Matrix:
        pairs = zip(self.log.targets, scaled.T, strict=True)
        return np.column_stack([target.decode(column) for target, column in pairs])


def _member(candidate: Candidate, share: float) -> NarxMember:
    simulator, w = candidate.simulator, candidate.weights.copy()
    C, _, V = simulator.structure.matrices(w)
    C *= simulator.output_scale
    V *= simulator.output_scale
    return NarxMember(
        share=share,
        taps=list(simulator.structure.taps),
        products=list(simulator.structure.products),
        hidden=simulator.structure.hidden,
        low=simulator.low.tolist(),
        high=simulator.high.tolist(),
        gains=simulator.gains.tolist(),
        weights=w.tolist(),
    )


def _verdicts(scores: list[DynamicsScore]) -> Iterator[str]:
    for score in scores:
        if score.training and (score.training["r2"] or 0.0) < POOR:
            yield (
                f"Free runs explain less than half of the variance of '{score.target}'. An input "
                "may be missing, or the option 'horizon' may need to be shorter."
            )
