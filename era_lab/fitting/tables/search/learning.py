"""From some rows of one target to a mix of networks.

Screening proposes treatments of the target. Each opens a race of its own on the same folds, the
rows that were held out choose between them, and only the winner's race is run to its end.
"""

from dataclasses import replace
from itertools import islice

import numpy as np

from era_lab.core.arrays import Indices, Matrix
from era_lab.errors import InputError
from era_lab.fitting.options import FitOptions
from era_lab.fitting.tables.examples import FEW_ROWS
from era_lab.fitting.tables.preparation import Prepared
from era_lab.fitting.tables.search import screening, tuning
from era_lab.fitting.tables.search.finishing import finish
from era_lab.fitting.tables.search.mixing import Mix
from era_lab.fitting.tables.search.race import Race
from era_lab.fitting.tables.search.recipes import EXACT
from era_lab.fitting.tables.search.training import EncodedRows, NetworkPlanner
from era_lab.fitting.tables.search.trials import Trial
from era_lab.fitting.tables.validation.folds import Fold, Splitter
from era_lab.fitting.tables.validation.scores import Judged
from era_lab.fitting.trainer import Trainer
from era_lab.fitting.wild import LEAST_VALUES
from era_lab.models.encoding import root_mean_square

NO_ROWS: Indices = np.empty(0, np.int64)


class Learner:
    """Learns one target. `open` and then `run` set the public attributes."""

    def __init__(
        self,
        prepared: Prepared,
        features: Matrix,
        splitter: Splitter,
        options: FitOptions,
        trainer: Trainer,
    ) -> None:
        self.features, self.splitter = features, splitter
        self.options, self.trainer = options, trainer
        self.prepared = prepared  # with the target as the model decodes it
        self.trial: Trial | None = None  # the winner, unless the rows are too few to race
        self._unbiased: Judged | None = None
        self.suspects = NO_ROWS  # rows whose targets are taken for slips
        self._exact: Mix | None = None  # in place of a race
        self._may_drop = options.slips != "keep" and prepared.examples.classes is None

    def known(self, rows: Indices) -> Indices:
        """Return those of the rows that have this target."""
        examples = self.prepared.examples
        if examples.classes is not None:
            return rows
        return rows[~np.isnan(examples.targets[0].numbers[rows])]

    def sound(self, rows: Indices) -> Indices:
        """Return those of the rows that networks may learn from."""
        return self._without(self.known(rows), self.suspects)

    def open(self, rows: Indices, *, is_the_test: bool) -> bool:
        """Choose the treatment, and tell whether any network was trained.

        If the race `is_the_test` too, it must predict every row.
        """
        rows = self._rows = self.known(rows)
        if not len(rows):
            name = self.prepared.targets[0].name
            raise InputError(f"Every row that has '{name}' was held out. Hold out fewer.")
        least = FEW_ROWS if self.prepared.examples.classes else tuning.LEAST_RACED
        if len(rows) < least or self.splitter.grouping.count(rows) < 2:
            self.prepared = self._scaled(rows, is_log=self.options.log is True)
            self._exact = self._exactly(self._without(rows, NO_ROWS))
            return self._exact is not None
        self._every_row = is_the_test or len(rows) <= tuning.CROSS_VALIDATED_ROWS
        self._folds = self._dealt(rows)
        trial = self._better_form()
        if trial is None:
            return False
        self.trial = self._better_rows(trial)
        self.suspects = self.known(self.trial.suspects)
        return True

    def run(self, progress: tuple[float, float]) -> None:
        """Run the chosen race to its end. `progress` is this target's part of the whole fit."""
        if self.trial is not None:
            self.trial.race.run(progress)
            self._unbiased = self.trial.unbiased()
            self.prepared = self._unbiased.prepared

    @property
    def judged(self) -> Judged | None:
        """The out-of-fold predictions of a race that has been run."""
        return self._unbiased and replace(self._unbiased, prepared=self.prepared)

    def mix(self) -> Mix:
        mix = self._exact if self.trial is None else self.trial.race.mix()
        assert mix is not None
        return mix

    def finish(self, mix: Mix, rows: Indices, stage: str) -> Mix:
        if self.trial is None:
            return mix
        return finish(self.trial.race, mix, self.sound(rows), stage)

    def predictions(self, mix: Mix, rows: Indices) -> Judged:
        return Judged(self.prepared, rows, mix.outputs(self.features[rows]))

    def note_slips(self, judged: Judged) -> None:
        """Add the suspects among rows that the race never saw."""
        self.suspects = np.union1d(self.suspects, self._slips(judged))

    def planner(self, prepared: Prepared, options: FitOptions | None = None) -> NetworkPlanner:
        examples, output = prepared.examples, "linear"
        if examples.classes is not None:
            output = "sigmoid" if examples.classes.outputs == 1 else "softmax"
        targets = prepared.encoded_targets(np.arange(len(self.features)))
        data = EncodedRows(
            self.features,
            targets,
            examples.weights,
            output,
            prepared.categories,
            prepared.features,
            prepared.is_log,
            prepared.wild_features,
        )
        return NetworkPlanner(data, options or self.options, self.trainer)

    # The treatments.

    def _better_form(self) -> Trial | None:
        """Race the target against its logarithm, in the user's units."""
        trials = [self._opened(is_log, suspects) for is_log, suspects in self._proposals().items()]
        if len(trials) == 1 or trials[0] is None or trials[1] is None or self.trainer.halt:
            return trials[0]
        plain, logarithmic = trials[0], trials[1]
        suspects = np.union1d(plain.suspects, logarithmic.suspects)

        def error(trial: Trial) -> float:
            judged = trial.unbiased().without(suspects)
            return root_mean_square(judged.misses, judged.weights)

        # A logarithm makes the most of few rows. With many, the plain scale gains more from the
        # training that is still to come, since only it lowers the very error that is measured.
        usual, rival = (plain, logarithmic) if plain.race.is_long else (logarithmic, plain)
        tie = 1.0 + tuning.TIE / np.sqrt(len(plain.race.checked()))
        return rival if tie * error(rival) <= error(usual) else usual

    def _better_rows(self, trial: Trial) -> Trial:
        """Race leaving the suspects out against learning from every row."""
        if not self._may_drop or self.trainer.halt:
            return trial
        # These networks are finer than the pilot, so their suspects take the place of its own.
        # Any that later networks predict well enough are cleared.
        is_log, suspects = trial.prepared.is_log, self._suspects_under(trial)
        while not np.array_equal(suspects, self._without(trial.suspects, NO_ROWS)):
            if (revised := self._rival(is_log, suspects)) is None:
                return trial
            trial, suspects = revised, np.intersect1d(suspects, self._suspects_under(revised))
        if self.options.slips == "drop" or not len(suspects):
            return trial
        keeping = self._rival(is_log, NO_ROWS)
        return keeping if keeping and _misses_less(keeping, trial) else trial

    def _suspects_under(self, trial: Trial) -> Indices:
        return self._slips(Judged(trial.prepared, self._rows, trial.kindest_outputs(self._rows)))

    def _rival(self, is_log: bool, suspects: Indices) -> Trial | None:
        """A trial that was cut short is no rival."""
        trial = self._opened(is_log, suspects)
        return None if self.trainer.halt else trial

    def _proposals(self) -> dict[bool, Indices]:
        """Return the suspects of each form that is worth racing, by whether it is a logarithm."""
        examples, asked = self.prepared.examples, self.options.log
        forms = [asked is True]
        if examples.classes is not None or len(self._rows) < LEAST_VALUES:
            return {forms[0]: NO_ROWS}
        y = examples.targets[0].numbers[self.known(self.prepared.rows)]
        if asked is None and self.options.hidden is None and screening.spans_decades(y):
            forms.append(True)
        with self.trainer.without_deadline():
            pilots = {form: judged for form in forms if (judged := self._pilot(form)) is not None}
        proposals = {form: self._slips(judged) for form, judged in pilots.items()}
        if len(pilots) > 1:
            suspects = np.union1d(*proposals.values())
            plain, logarithmic = (judged.without(suspects) for judged in pilots.values())
            predictions = plain.predicted, logarithmic.predicted
            if not screening.errors_grow_with_size(plain.actual, *predictions):
                del proposals[True]
        return proposals or {forms[0]: NO_ROWS}

    def _pilot(self, is_log: bool) -> Judged | None:
        y = self.prepared.examples.targets[0].numbers[self._rows]
        wild = self._rows[screening.far_targets(np.log(y) if is_log else y)]
        prepared = self._scaled(self._without(self._rows, wild), is_log)
        count = tuning.USUAL_FOLDS if len(y) < tuning.HALVED_ROWS else 2
        dealt = self.splitter.folds(self._rows, count)
        folds = [Fold(self._without(training, wild), checking) for training, checking in dealt]
        planner = self.planner(prepared, FitOptions(seed=self.options.seed))
        if (outputs := screening.pilot_outputs(planner, folds)) is None:
            return None
        return Judged(prepared, np.concatenate([fold.checking for fold in folds]), outputs)

    def _slips(self, judged: Judged) -> Indices:
        judged = judged.without(self.prepared.examples.wild_rows)
        if not self._may_drop or len(judged.rows) < LEAST_VALUES:
            return NO_ROWS
        targets = judged.prepared.encoded_targets(judged.rows)
        places = screening.slips(targets[:, 0], judged.outputs[:, 0], self.features[judged.rows])
        return np.sort(judged.rows[places])

    def _opened(self, is_log: bool, suspects: Indices) -> Trial | None:
        rows = self._without(self._rows, suspects)
        prepared = self._scaled(rows, is_log)
        folds = [Fold(*(self._without(side, suspects) for side in fold)) for fold in self._folds]
        deal = min(self._fold_count(self._rows), self.splitter.grouping.count(self._rows))
        race = Race(self.planner(prepared), folds, deal, self.splitter, every_row=self._every_row)
        if not race.open():
            return None
        left_out = np.union1d(suspects, self.prepared.examples.wild_rows)
        return Trial(prepared, left_out, self._folds, race)

    def _scaled(self, rows: Indices, is_log: bool) -> Prepared:
        if self.prepared.examples.classes is not None:
            return self.prepared
        return self.prepared.rescaled(rows, is_log=is_log)

    def _without(self, rows: Indices, suspects: Indices) -> Indices:
        """A row with a wild input is left out under every treatment."""
        return rows[np.isin(rows, np.r_[suspects, self.prepared.examples.wild_rows], invert=True)]

    # The folds.

    def _fold_count(self, rows: Indices) -> int:
        """A short table cannot spare a fifth of its rows from training, and a long one need not."""
        if self.splitter.grouping.count(rows) < tuning.RELATED * len(rows):
            return tuning.USUAL_FOLDS
        if not self._every_row:
            return max(tuning.LONG_FOLDS, len(rows) // tuning.LONG_FOLD_ROWS)
        return tuning.SHORT_FOLDS if len(rows) <= tuning.SHORT_TABLE else tuning.USUAL_FOLDS

    def _dealt(self, rows: Indices) -> list[Fold]:
        deals = tuning.DEALS if len(rows) <= tuning.SMALL_TABLE else 1
        folds = self.splitter.folds(rows, self._fold_count(rows), deals)
        return list(folds if self._every_row else islice(folds, tuning.MOST_OPENING_FOLDS))

    def _exactly(self, rows: Indices) -> Mix | None:
        """With no row to spare, fit them all from several starts, and keep the better half."""
        options, planner = self.options, self.planner(self.prepared)
        if "validation" in planner.needs:
            raise InputError(f"That strategy needs at least {FEW_ROWS} rows, to validate on.")
        recipe = EXACT if options.hidden is None else replace(EXACT, hidden=options.hidden)
        net = planner.plan(recipe, rows, np.ones(self.features.shape[1]), len(rows), 1.0)
        net = replace(net, epochs=options.max_epochs or tuning.EXACT_EPOCHS)
        starts = max(options.networks or 0, tuning.EXACT_NETWORKS)
        nets = [net for net in planner.train([net] * starts, "training", (0.0, 1.0)) if net]
        nets.sort(key=lambda net: planner.loss(net, rows))
        nets = nets[: options.networks or starts // 2]
        return Mix(nets, np.full(len(nets), 1 / len(nets))) if nets else None


def _misses_less(rival: Trial, trial: Trial) -> bool:
    """Compare absolute misses on every held-out row, so that a slip's own miss cancels out.

    Squares would turn on how near each happened to come to the slip.
    """
    ours, theirs = rival.out_of_fold().first_deal(), trial.out_of_fold().first_deal()
    shared = np.intersect1d(ours.rows, theirs.rows)
    ours, theirs = ours.among(shared), theirs.among(shared)
    if trial.prepared.is_log:
        actual, first, second = np.log([ours.actual, ours.predicted, theirs.predicted])
    else:
        actual, first, second = ours.actual, ours.predicted, theirs.predicted
    # Beyond both predictions, the difference of the misses is that of the predictions.
    actual = actual.clip(np.minimum(first, second), np.maximum(first, second))
    return bool(ours.weights @ (abs(first - actual) - abs(second - actual)) < 0.0)
