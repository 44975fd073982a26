"""Learns the errors on further rows of known groups, which a test of whole groups cannot show."""

from dataclasses import replace

import numpy as np

from era_lab.core.arrays import Indices, Matrix
from era_lab.fitting.tables.search import tuning
from era_lab.fitting.tables.search.learning import Learner
from era_lab.fitting.tables.summarising.evidence import Evidence
from era_lab.models.summaries.errors import KnownGroups, cells_of

LEAST_ROWS = 5  # of a group whose place is stored, as of a patch
MOST_CROWDED = 0.05  # of the groups may share a cell. As many new ones would pass for known
MOST_NUMBERS = 10_000  # in all the cells, which bounds the file
CHECKED_ROWS = 200  # that are enough to show the errors
LEAST_CHECKED = 50


def known_groups(features: Matrix, keys: list[int], groups: Indices) -> KnownGroups | None:
    """Return the large groups that a coarse grid on the features `keys` tells apart."""
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    cells, places, crowds = np.unique(
        cells_of(features[firsts][:, keys]), axis=0, return_inverse=True, return_counts=True
    )
    is_alone = crowds[places] == 1
    is_kept = is_alone & (sizes >= LEAST_ROWS)
    cells = cells[np.sort(places[is_kept])]
    is_useful = sizes[is_kept].sum() >= LEAST_CHECKED and np.mean(~is_alone) <= MOST_CROWDED
    if not is_useful or cells.size > MOST_NUMBERS:
        return None
    return KnownGroups(features=keys, cells=cells.astype(np.int64).tolist())


def within_groups(
    learner: Learner, known: KnownGroups, evidence: Evidence, rows: Indices
) -> Evidence | None:
    """Train the race's leaders afresh on random folds of the rows, which `evidence` is of.

    A long table is spared that time, and keeps the intervals for new groups.
    """
    if learner.trial is None or learner.trial.race.is_long:
        return None
    race = learner.trial.race
    leaders, shares = race.leaders()
    at_random = learner.splitter.at_random()
    checked, outputs = np.empty(0, np.int64), []
    for training, checking in at_random.folds(learner.sound(rows), tuning.USUAL_FOLDS):
        # Planned anew, since cuts and the effects of categories are learnt from the targets.
        fresh = [race.plan_on(one, training) for one in leaders]
        trained = race.planner.train(fresh, "testing within groups", (1.0, 1.0))
        if learner.trainer.halt or not all(trained):
            return None
        checking = checking[known.hold(learner.features[checking])]
        checked = np.r_[checked, checking]
        outputs.append([net.outputs(learner.features[checking]) for net in trained if net])
        if len(checked) >= CHECKED_ROWS:
            break
    if len(checked) < LEAST_CHECKED:
        return None
    each = np.concatenate(outputs, axis=1)
    mixed = np.tensordot(shares, each, 1)
    return replace(
        evidence,
        groups=np.arange(len(rows)),
        checked=np.searchsorted(rows, checked),
        outputs=mixed,
        scatter=np.sqrt(np.tensordot(shares, (each - mixed) ** 2, 1)),
    )
