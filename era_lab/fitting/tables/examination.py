"""Tests a mix on rows that it never saw, and says how that was done."""

import numpy as np

from era_lab.core.arrays import Indices, Matrix
from era_lab.data.notices import listed
from era_lab.fitting.tables.search.learning import Learner
from era_lab.fitting.tables.search.mixing import Mix
from era_lab.fitting.tables.validation import baseline
from era_lab.fitting.tables.validation.folds import Fold, Grouping, Splitter
from era_lab.fitting.tables.validation.relations import Relations
from era_lab.fitting.tables.validation.scores import Judged
from era_lab.fitting.tables.validation.sequences import blocks, lingers
from era_lab.models.report import Score

FOLDS = 5
FEW_HELD_OUT = 30


class Examination:
    """Uses the held-out rows if there are any, and otherwise the race's own cross-validation."""

    def __init__(self, learner: Learner, mix: Mix, held: Indices, related: Relations) -> None:
        self._learner, self._grouping = learner, related.certain
        self.judged: Judged | None = None
        self.if_unrelated: Judged | None = None
        self.account = ""
        self.notices: list[str] = []
        self._folds: list[Fold] = []
        race, holdout = learner.race, learner.options.holdout
        if len(held):
            self._on_held_out_rows(mix, held)
        elif holdout is None and race is not None:
            self.judged = learner.out_of_fold(race)
            self._folds = list(race.judged_folds())
            self.account = _cross_validated(self._folds, self._grouping)
        elif holdout != 0.0:
            self.notices.append("The table has too few rows to hold any out for a test.")
        if self.judged is not None and race is not None:
            self._more_cautiously(self.judged.first_deal(), related)

    def _on_held_out_rows(self, mix: Mix, held: Indices) -> None:
        learner, grouping = self._learner, self._grouping
        examples, rows = learner.prepared.examples, np.arange(len(learner.features))
        judged = Judged(learner.prepared, held, mix.outputs(learner.features[held]))
        learner.note_slips(judged)
        self.judged = judged.without(np.setdiff1d(held, learner.sound(held)))
        self._folds = [Fold(learner.sound(np.setdiff1d(rows, held)), self.judged.rows)]
        if grouping.count(rows) < len(rows):
            split = "the last" if grouping.is_sequence else "chosen as " + grouping.words
            count = f"{len(held):,} of {len(rows):,} rows ({split})"
            self.account = f"{count} took no part in training or selection."
        if len(held) < FEW_HELD_OUT:
            self.notices.append("With so few rows held out, their figures are rough.")
        if examples.classes is not None:
            tested = set(examples.strata[held])
            if rare := [name for i, name in enumerate(examples.classes.labels) if i not in tested]:
                self.notices.append(f"Too few rows to test {listed('class', rare, 'classes')}.")

    def _more_cautiously(self, judged: Judged, related: Relations) -> None:
        """Where rows may be related, test the leaders again with such rows kept together."""
        learner, race, grouping = self._learner, self._learner.race, related.possible
        assert race is not None
        examples, data = learner.prepared.examples, learner.data()
        if grouping is None and related.may_drift:
            rows = learner.sound(np.arange(len(data.targets)))
            seen = judged if len(judged.rows) == len(rows) else None
            outputs = seen.outputs if seen else race.mix().outputs(data.features[rows])
            if lingers(outputs - data.targets[rows]):
                grouping = blocks(np.arange(len(data.targets)))
        if grouping is None:
            return
        folds = Splitter(grouping, examples.strata, learner.options.seed).folds(race.rows, FOLDS)
        option, kind = ("time", "a sequence") if grouping.is_sequence else ("group", "related")
        if len(folds) < 2 or (found := race.on_other_folds(folds)) is None:
            self.notices.append(
                f"The rows may be {kind}, and the test did not allow for that: its figures may be "
                f"too hopeful. The option '{option}' settles it."
            )
            return
        self.judged, self.if_unrelated = Judged(learner.prepared, *found), self.judged
        self._folds, self._grouping = folds, grouping
        self.account = _cross_validated(folds, grouping)
        self.account += " The figure for unrelated rows splits them at random."
        self.notices.append(
            f"The rows may be {kind}, so there are two figures. Trust the first for a new source, "
            f"and the second for more rows among these. The option '{option}' settles it."
        )

    def scores(self, fitted: Judged) -> list[Score]:
        names = [target.name for target in fitted.prepared.examples.targets]
        if self.judged is None:
            return list(map(Score, names, fitted.metrics()))
        plain = Judged(self.judged.prepared, self.judged.rows, self._baseline(self.judged))
        hopeful = self.if_unrelated.metrics() if self.if_unrelated else [None] * len(names)
        figures = fitted.metrics(), self.judged.metrics(), plain.metrics()
        return [
            Score(name, *metrics, intervals=intervals, if_unrelated=other)
            for name, *metrics, intervals, other in zip(
                names, *figures, self.judged.intervals(self._grouping), hopeful, strict=True
            )
        ]

    def _baseline(self, judged: Judged) -> Matrix:
        """A linear model's outputs for the same rows, from the first deal of the folds."""
        data = self._learner.data()
        linear = baseline.logistic if data.is_classes else baseline.ridge
        outputs, left = np.empty_like(data.targets), len(np.unique(judged.rows))
        for training, checking in self._folds:
            if left > 0:
                inputs, new = data.features[training], data.features[checking]
                weights = None if data.weights is None else data.weights[training]
                outputs[checking] = linear(inputs, data.targets[training], new, weights)
            left -= len(checking)
        return outputs[judged.rows]


def _cross_validated(folds: list[Fold], grouping: Grouping) -> str:
    rows = np.concatenate([fold.checking for fold in folds])
    deals = len(rows) // len(np.unique(rows))
    times = f", dealt {deals} times" if deals > 1 else ""
    return (
        f"Cross-validated in {len(folds) // deals} folds{times}, made of {grouping.words}. "
        "Each row was predicted by networks that never saw it."
    )
