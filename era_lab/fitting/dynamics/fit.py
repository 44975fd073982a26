"""The steps of a fit, for a log: train on the first rows, choose on the next, test on the last."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.errors import InputError
from era_lab.fitting.dynamics import tuning
from era_lab.fitting.dynamics.free_runs import FreeRuns
from era_lab.fitting.dynamics.identifiability import poor_excitation
from era_lab.fitting.dynamics.logs import log_of
from era_lab.fitting.dynamics.mixes import Mix, run_mix
from era_lab.fitting.dynamics.races import PlantRace, SeriesRace, Split
from era_lab.fitting.dynamics.spikes import plausible_ranges, spike_heights
from era_lab.fitting.figures import regression_metrics
from era_lab.fitting.limits import Ends, limit_notices, limited, stated_limits
from era_lab.fitting.options import DynamicsOptions
from era_lab.fitting.posing import Problem
from era_lab.fitting.steps import FitSteps
from era_lab.fitting.trainer import Trainer
from era_lab.models.dynamic.excitation import WINDOW, Excitation
from era_lab.models.dynamic.model import DynamicModel
from era_lab.models.dynamic.report import DynamicsReport, DynamicsScore
from era_lab.models.dynamic.signals import unscaled
from era_lab.models.dynamic.transfer import transfer_functions
from era_lab.models.encoding import Number
from era_lab.models.report import Metrics
from era_lab.network.recurrent.records import Records

ZEROS = 3  # samples: fewer may be only where a series began
POOR = 0.5  # an R² below this is worth a notice
# The linear baseline's transfer function is printed too, if it is about as good and easy to read.
AS_GOOD = 1.1  # times the model's RMSE
LONGEST_ASIDE = 300  # characters


class Measured(NamedTuple):
    """Some runs in the user's units, with a column and some figures for each output."""

    actual: Matrix
    predicted: Matrix
    figures: list[Metrics | None]


class DynamicFit(FitSteps[Mix, DynamicModel]):
    def __init__(self, problem: Problem, options: DynamicsOptions, trainer: Trainer) -> None:
        super().__init__(options, trainer)
        self.options, self.log = options, log_of(problem, options.slips)
        holdout = tuning.HOLDOUT if options.holdout is None else options.holdout
        self.split = Split.of(self.log, holdout)
        self._columns = [self.log.table.column(target.name) for target in self.log.targets]
        self._stated = stated_limits(self._columns, options.limits)
        kind = PlantRace if self.log.inputs else SeriesRace
        self._race = kind(self.log, self.split, options, trainer)
        self._is_refitted = False

    def race(self) -> bool:
        self._winners = self._race.run()
        return bool(self._winners)

    def failure(self) -> Exception:
        return InputError("The record is too short for so many signals, lags and dead time.")

    def mix(self) -> Mix:
        return self._winners

    def test(self, mix: Mix) -> None:
        self._baseline = self._race.baseline()
        held = self.split.first_held, self.split.end
        runs = FreeRuns.of(self.log.logged, held, self._race.horizon, tuning.MEASURED_ROWS)
        self._test_runs = runs
        self._tested: list[Measured] = []  # in the order of a score's fields
        if len(runs.rows):
            self._tested = [
                self._measured(runs, members, is_free)
                for is_free in (True, False)
                for members in (mix, self._baseline)
            ]

    def refit(self, mix: Mix) -> Mix:
        refitted = self._race.refit()
        self._is_refitted = not self.trainer.halt
        return refitted if self._is_refitted else mix

    def model(self, mix: Mix) -> DynamicModel:
        log, records, calendar = self.log, self.log.records, self.log.timeline.calendar
        inputs, rows = records.signals[:, records.outputs :], records.with_history(WINDOW - 1)
        return DynamicModel(
            columns=log.table.names,
            has_names=log.table.has_header,
            separator=log.table.separator,
            inputs=log.inputs,
            targets=self._limited_targets(),
            group=log.group,
            time=",".join(log.timeline.time) or None,
            sample_time=calendar.interval if calendar else None,
            calendar=calendar,
            members=mix,
            plausible=plausible_ranges(log.outputs, log.targets),
            spike_heights=spike_heights(log.outputs, log.is_spike, log.timeline.begins),
            uncertainties=self._race.uncertainties(self._winners, mix),
            excitation=Excitation.of(inputs, rows) if log.inputs else None,
        )

    def report(self, mix: Mix, model: DynamicModel) -> DynamicsReport:
        log, names = self.log, [part.name for part in model.inputs]
        learnt = self._learnt_runs(log.logged, model)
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
        notices = [*log.notices, *self.halt_notices(), *poor_excitation(log.records, names)]
        for column, target in zip(self._columns, model.targets, strict=True):
            ends, is_guess = (target.floor, target.ceiling), target.name not in self._stated
            notices += limit_notices(column, ends, is_guess=is_guess)
        functions = transfer_functions(self._baseline[0], model.targets, model.inputs)
        baseline = list(map(str, functions)) if names else []
        return DynamicsReport(
            kind="dynamic",
            rows=len(log.timeline.rows),
            inputs=names,
            held_out_rows=log.row_numbers[self._test_runs.rows],
            refitted=self._is_refitted,
            networks=list(map(str, mix)),
            optimiser=str(self.options.optimiser or "lm"),
            strategy="",
            stops={},
            scores=scores,
            notices=[*notices, *self._verdicts(self._learnt_runs(log.records, model), mix)],
            actual=shown.actual,
            predicted=shown.predicted,
            linear=linear.predicted,
            ahead=runs.ahead,
            shares=[member.share for member in mix],
            tried=max(self._race.tried, len(mix)),
            horizon=int(runs.ahead.max(initial=0)),
            equations=_equations(model, baseline, scores),
            baseline_equations=baseline,
            **self.circumstances(),
        )

    def _limited_targets(self) -> list[Number]:
        """Until the refit, a guess does not read the test's rows."""
        log = self.log
        learnt = slice(None if self._is_refitted else self.split.first_held)
        outputs = np.where(log.is_spike, np.nan, log.outputs)[learnt]
        return [
            limited(target, self._stated.get(target.name, _implied(y, is_series=not log.inputs)))
            for target, y in zip(log.targets, outputs.T, strict=True)
        ]

    def _learnt_runs(self, records: Records, model: DynamicModel) -> FreeRuns:
        """Return runs on the rows that the model was trained on."""
        stop = self.split.end if self._is_refitted else self.split.first_choosing
        first, most_rows = 0, tuning.MEASURED_ROWS
        if not model.inputs:  # a forecast needs a season behind it
            first, most_rows = min(model.memory, stop - 1), tuning.MEASURED_SERIES_ROWS
        return FreeRuns.of(records, (first, stop), self._race.horizon, most_rows)

    def _measured(self, runs: FreeRuns, mix: Mix, is_free: bool = True) -> Measured:
        actual = self.log.outputs[runs.rows]
        predicted = unscaled(run_mix(mix, runs, is_free), self._limited_targets())
        figures = [
            regression_metrics(a[known], p[known]) if (known := ~np.isnan(a)).any() else None
            for a, p in zip(actual.T, predicted.T, strict=True)
        ]
        return Measured(actual, predicted, figures)

    def _verdicts(self, runs: FreeRuns, mix: Mix) -> Iterator[str]:
        """These runs leave out the spikes, which have a notice of their own."""
        misses, measured = runs.misses(run_mix(mix, runs)), runs.records.measured[runs.rows]
        for target, own, y in zip(self.log.targets, misses.T, measured.T, strict=True):
            known = y[~np.isnan(y)]
            if len(known) and own @ own > (1 - POOR) * len(known) * known.var():
                yield (
                    f"Free runs explain less than half of the variance of '{target.name}'. An "
                    "input may be missing, or the option 'horizon' may need to be shorter."
                )


def _implied(values: Vector, *, is_series: bool) -> Ends:
    """Counts have a floor of 0, and so has a series that keeps coming down to it, as rain does.

    A plant that rests at 0 may well go lower with other inputs.
    """
    values = values[~np.isnan(values)]
    are_counts = (values == values.round()).all()
    touches_zero = is_series and np.count_nonzero(values == 0) >= ZEROS
    return (0.0, None) if (values >= 0).all() and (are_counts or touches_zero) else (None, None)


def _equations(model: DynamicModel, baseline: list[str], scores: list[DynamicsScore]) -> list[str]:
    heading = "transfer function, where z^-1 is a delay of one sample:"
    if own := model.transfer_functions:
        return [f"The model is linear. Its {heading}", *map(str, own)]
    errors = [((s.baseline or {}).get("rmse"), (s.held_out or {}).get("rmse")) for s in scores]
    is_as_good = all(linear and mixed and linear <= AS_GOOD * mixed for linear, mixed in errors)
    if is_as_good and 0 < sum(map(len, baseline)) <= LONGEST_ASIDE:
        return [f"The linear baseline is about as good. Its {heading}", *baseline]
    return []
