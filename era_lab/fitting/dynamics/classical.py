"""Fits the classical forms to a series and to its logarithms, and weighs them by their errors."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.signal import lfilter, unit_impulse
from scipy.special import expit, logit

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.core.functions.tasks import LeastSquares
from era_lab.fitting.dynamics import tuning
from era_lab.fitting.dynamics.forms import PLAIN_FORMS, SEASONAL_FORMS, Polynomials, SeasonalForm
from era_lab.fitting.dynamics.mixes import Mix, in_logarithms, member_of, weighted
from era_lab.fitting.dynamics.seasons import NO_SEASON
from era_lab.fitting.dynamics.selection import Scorer
from era_lab.fitting.trainer import Trainer
from era_lab.models.dynamic.members import NarxMember
from era_lab.network.recurrent.kernel import Simulator
from era_lab.network.recurrent.records import Records
from era_lab.network.recurrent.structure import Structure
from era_lab.scenarios.experiment import Experiment, compose

LEAST_MISS = 1e-12  # of a scaled output, so that an exact form divides nothing by 0
LARGEST_LOGARITHM = 100.0  # of an output over its centre, so that no forecast overflows


def recent(records: Records, season: int) -> Records:
    """Return the rows that tell how the series behaves now."""
    rows = records.rows[-max(tuning.RECENT_SEASONS * season, tuning.RECENT_ROWS) - 1 :]
    return records.within([(rows[0], rows[-1] + 1)])


def classical_mix(
    records: Records,
    season: int,
    horizon: int,
    log_rates: list[float],
    trainer: Trainer,
    progress: float,
) -> Mix:
    records = recent(records, season)
    transforms: list[list[float]] = [[]]
    if log_rates:
        transforms.append(log_rates)
    forms = PLAIN_FORMS if season == NO_SEASON else SEASONAL_FORMS
    fits = [FormFit(form, season, records, rates) for rates in transforms for form in forms]
    judged = records.with_history(max(fit.structure.reach for fit in fits))
    if np.isnan(records.measured[judged]).all(axis=0).any():
        return []
    runs = [(fit.experiment, 0) for fit in fits]
    outcomes = trainer.train(runs, "fitting classical forecasts", (progress, progress))
    trained = [
        (fit, outcome.weights)
        for fit, outcome in zip(fits, outcomes, strict=True)
        if outcome and fit.forgets(outcome.weights)
    ]
    errors = np.array([fit.error(x, judged) for fit, x in trained])
    members = [fit.member(x) for fit, x in trained]
    scorer = Scorer(records, (judged[0], judged[-1] + 1), horizon)
    scores = np.array([scorer.of_mix([member])[0] for member in members])
    weights = (errors.min(initial=np.inf) / errors) ** tuning.FORM_SHARPNESS
    weights *= (scores.min(initial=np.inf) / scores) ** tuning.FORECAST_SHARPNESS
    return weighted(members, weights)


class FormFit:
    """One form's one-step misses, as a function of x: its parameters' logits, and then any drifts.

    The outputs share the parameters, and each has its own drift.
    """

    def __init__(
        self, form: SeasonalForm, season: int, records: Records, log_rates: list[float]
    ) -> None:
        self.form, self.season, self.log_rates = form, season, log_rates
        self.records = in_logarithms(records, log_rates)
        self._low, usual, self._high = np.array(form.parameters).T
        self._usual = logit((usual - self._low) / (self._high - self._low))
        self._lags = np.flatnonzero(self._polynomials(self._usual)[0])[1:]
        taps = tuple((k, lag) for k in range(records.outputs) for lag in self._lags.tolist())
        self.structure = Structure(records.outputs, taps)
        pieces = records.pieces(self.structure.reach, len(records.signals))
        self._pieces, self._rows = pieces._replace(free=pieces.stop), pieces.rows()

    def experiment(self) -> Experiment:
        drifts = np.zeros(self.records.outputs if self.form.has_drift else 0)
        start = np.r_[self._usual, drifts]
        residuals = partial(self._residuals, np.sqrt(_mean_squares(self._misses(start))))
        task = LeastSquares(residuals, size=len(start), count=len(residuals(start)))
        return compose(
            task,
            "lm",
            starts=start,
            max_epochs=tuning.EPOCHS,
            min_progress=tuning.FORM_PROGRESS,
            patience=tuning.FORM_PATIENCE,
        )

    def forgets(self, x: Vector) -> bool:
        """Tell whether the effect of a wrong start dies away, which smoothing does not promise."""
        impulse = unit_impulse(tuning.FORGETTING_SEASONS * self.season)
        early, late = np.array_split(abs(lfilter([1.0], self._polynomials(x)[1], impulse)), 2)
        return bool(late.max() <= early.max())

    def error(self, x: Vector, rows: Indices) -> float:
        """Return the mean squared miss. The Jacobian makes that of logarithms comparable."""
        errors = np.log(_mean_squares(self._misses(x)[np.isin(self._rows, rows)]))
        if self.log_rates:
            errors += 2 * (np.nanmean(self.records.measured[rows], axis=0) - np.log(self.log_rates))
        return float(np.exp(errors.mean()))

    def member(self, x: Vector) -> NarxMember:
        name = self.form.name
        if self.season != NO_SEASON:
            name += f", season {self.season}"
        member = member_of(*self._simulator(x))
        return member.model_copy(update={"log_rates": self.log_rates, "name": name})

    def _polynomials(self, x: Vector) -> Polynomials:
        parameters = self._low + (self._high - self._low) * expit(x[: len(self._low)])
        return self.form.polynomials(self.season, *parameters)

    def _simulator(self, x: Vector) -> tuple[Simulator, Vector]:
        (a, b), outputs = self._polynomials(x), self.records.outputs
        C = np.zeros((outputs, len(self.structure.taps) + 1))
        for output, own in enumerate(np.hsplit(C[:, :-1], outputs)):
            own[output] = -a[self._lags]
        if self.form.has_drift:
            C[:, -1] = x[-outputs:]
        limit = np.full(outputs, LARGEST_LOGARITHM if self.log_rates else tuning.FAR)
        simulator = Simulator(self.structure, 1.0, -limit, limit)
        return replace(simulator, moving_average=b[1:]), C.ravel()

    def _misses(self, x: Vector) -> Matrix:
        simulator, w = self._simulator(x)
        return self.records.measured[self._rows] - simulator.simulate(w, self.records, self._pieces)

    def _residuals(self, noise: Vector, x: Vector) -> Vector:
        """A prior on the parameters steadies the fit to a short series."""
        prior = (x[: len(self._usual)] - self._usual) / tuning.PRIOR_SPREAD
        return np.concatenate([np.nan_to_num(self._misses(x) / noise).ravel(), prior])


def _mean_squares(misses: Matrix) -> Vector:
    return np.asarray(np.nanmean(misses**2, axis=0) + LEAST_MISS**2)
