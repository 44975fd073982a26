"""One treatment of one target, and the race that is run under it."""

from dataclasses import dataclass, replace

import numpy as np

from era_lab.core.arrays import Indices, Matrix
from era_lab.fitting.tables.preparation import Prepared
from era_lab.fitting.tables.search.race import Race
from era_lab.fitting.tables.validation.folds import Fold
from era_lab.fitting.tables.validation.scores import Judged
from era_lab.models.encoding import Number


@dataclass(frozen=True, eq=False)
class Trial:
    """Rival trials have the same folds, so they are judged on the same rows."""

    prepared: Prepared  # whose target is plain or a logarithm, and scaled without the suspects
    suspects: Indices  # rows that no network learns from
    folds: list[Fold]  # with the suspects, which the race's own folds lack
    race: Race

    def judged_folds(self) -> list[Fold]:
        return self.folds[: len(self.race.judged_folds())]

    def out_of_fold(self) -> Judged:
        """Return a prediction for every row of the judged folds, suspect or not."""
        outputs, scatter = self.race.out_of_fold()
        every_row = np.concatenate([fold.checking for fold in self.judged_folds()])
        suspects = every_row[np.isin(every_row, self.suspects)]
        unseen = self.race.mix().outputs(self.race.data.features[suspects])
        return Judged(
            self.prepared,
            np.r_[self.race.checked(), suspects],
            np.vstack([outputs, unseen]),
            np.vstack([scatter, np.zeros_like(unseen)]),
        )

    def outputs(self, rows: Indices) -> Matrix:
        """Return outputs for any rows: out of fold, as far as the judged folds reach."""
        outputs = self.race.mix().outputs(self.race.data.features[rows])
        judged = self.out_of_fold().first_deal()
        outputs[np.isin(rows, judged.rows)] = judged.outputs[np.isin(judged.rows, rows)]
        return outputs

    def kindest_outputs(self, rows: Indices) -> Matrix:
        """Like `outputs`, but a suspect is missed only as far as every network misses it."""
        outputs, data = self.outputs(rows), self.race.data
        is_suspect = np.isin(rows, self.suspects)
        suspects = rows[is_suspect]
        each = [net.outputs(data.features[suspects]) for net in self.race.mix().nets]
        outputs[is_suspect] = data.targets[suspects].clip(np.min(each, 0), np.max(each, 0))
        return outputs

    def unbiased(self) -> Judged:
        """Return `out_of_fold`, with a logarithmic target's centre moved to predict the mean.

        The exponential of a mean logarithm is too low. Duan's smearing (1983) estimates the factor,
        and so does the ratio of the totals. One row can upset either, so the milder one is taken.
        """
        judged, [target] = self.out_of_fold(), self.prepared.targets
        if not isinstance(target, Number) or not target.log:
            return judged
        sound = judged.without(self.suspects)
        actual, predicted = sound.actual, sound.predicted
        with np.errstate(all="ignore"):
            smearing = np.average(actual / predicted, weights=sound.weights)
            ratio = (sound.weights @ actual) / (sound.weights @ predicted)
        factor = max(min(smearing, ratio), 1.0)
        moved = target.model_copy(update={"centre": target.centre + float(np.log(factor))})
        return replace(judged, prepared=replace(self.prepared, targets=[moved]))
