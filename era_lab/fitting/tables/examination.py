"""Tests the mix for one target on rows that it never saw, beside a linear baseline."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from era_lab.data.notices import listed
from era_lab.fitting.tables.limits import TargetLimits
from era_lab.fitting.tables.preparation import Prepared
from era_lab.fitting.tables.search.learning import Learner
from era_lab.fitting.tables.search.mixing import Mix
from era_lab.fitting.tables.validation import baseline
from era_lab.fitting.tables.validation.folds import Fold
from era_lab.fitting.tables.validation.scores import Judged
from era_lab.models.encoding import root_mean_square
from era_lab.models.report import Score

FEW_HELD_OUT = 30  # rows: an RMSE from fewer is uncertain by over a quarter


class Examination:
    """Uses the held-out rows if there are any, and otherwise the race's own cross-validation."""

    def __init__(self, learner: Learner, mix: Mix, split: Fold, limits: TargetLimits) -> None:
        self._learner, self._grouping = learner, learner.splitter.grouping
        self._held = learner.known(split.checking)
        self._folds: list[Fold] = []
        self.judged: Judged | None = None
        if len(self._held):
            self.judged = learner.predictions(mix, self._held)
            self._folds = [Fold(split.training, self._held)]
            learner.note_slips(self.judged)
        elif learner.options.holdout is None and learner.trial is not None:
            self.judged = learner.judged
            self._folds = learner.trial.judged_folds()
        if self.judged is not None:
            self.judged = replace(self.judged, limits=limits.for_a_test(self._folds))

    @property
    def account(self) -> str:
        """Say how the rows were split, unless it was once and at random."""
        grouping, rows = self._grouping, len(self._grouping.numbers)
        if self.judged is None:
            return ""
        if not len(self._held):
            deals = len(self.judged.rows) // len(np.unique(self.judged.rows))
            times = f", dealt {deals} times" if deals > 1 else ""
            return (
                f"Cross-validated in {len(self._folds) // deals} folds{times}, made of "
                f"{grouping.words}. Each row was predicted by networks that never saw it."
            )
        if grouping.count(np.arange(rows)) == rows:
            return ""
        chosen = "the last" if grouping.is_sequence else f"chosen as {grouping.words}"
        count = f"{len(self._held):,} of {rows:,} rows ({chosen})"
        return f"{count} took no part in training or selection."

    def notices(self) -> Iterator[str]:
        examples = self._learner.prepared.examples
        if self.judged is None and self._learner.options.holdout != 0.0:
            yield "The table has too few rows to hold any out for a test."
        if 0 < len(self._held) < FEW_HELD_OUT:
            yield "With so few rows held out, their figures are rough."
        if len(self._held) and examples.classes is not None:
            tested = set(examples.strata[self._held])
            if rare := [name for i, name in enumerate(examples.classes.labels) if i not in tested]:
                yield f"Too few rows to test {listed('class', rare, 'classes')}."

    def score(self, fitted: Judged) -> Score:
        """`fitted` is the saved model, on the rows that it learnt from."""
        name, judged = fitted.prepared.targets[0].name, self.judged
        if judged is None:
            return Score(name, fitted.metrics())
        sound = judged.without(self._learner.suspects)
        return Score(
            name,
            training=fitted.metrics(),
            held_out=judged.metrics(),
            baseline=self._baseline(judged).metrics(),
            intervals=judged.intervals(self._grouping),
            without_suspects=sound.metrics() if len(sound.rows) < len(judged.rows) else None,
        )

    def _baseline(self, judged: Judged) -> Judged:
        """Where the model fits a logarithm, the better of a line through it and a plain line."""
        prepared, learner = judged.prepared, self._learner
        own = self._linear(judged, prepared)
        if not prepared.is_log:
            return own
        plain = self._linear(judged, prepared.rescaled(learner.sound(prepared.rows), is_log=False))
        return min(plain, own, key=lambda one: root_mean_square(one.misses, one.weights))

    def _linear(self, judged: Judged, prepared: Prepared) -> Judged:
        """Predict the same rows by ridge or logistic regression, from the first deal of folds."""
        data = self._learner.planner(prepared).data
        linear = baseline.logistic if data.is_classes else baseline.ridge
        outputs, left = np.empty_like(data.targets), len(np.unique(judged.rows))
        for training, checking in self._folds:
            if left <= 0:
                break
            rows = self._learner.sound(training)
            weights = None if data.weights is None else data.weights[rows]
            new, wild = data.features[checking], data.wild_features
            seen = data.features[:, wild][rows]  # beyond which the networks are level too
            new[:, wild] = new[:, wild].clip(seen.min(axis=0), seen.max(axis=0))
            outputs[checking] = linear(data.features[rows], data.targets[rows], new, weights)
            left -= len(checking)
        return replace(judged, prepared=prepared, outputs=outputs[judged.rows])
