"""The last epochs, in which a race's networks learn from the rows that judged them."""

import math
from dataclasses import replace

import numpy as np

from era_lab.core.arrays import Indices, thinned
from era_lab.fitting.tables.search import tuning, wide
from era_lab.fitting.tables.search.mixing import Mix, apportion
from era_lab.fitting.tables.search.race import Race
from era_lab.fitting.tables.search.training import PlannedNetwork


def finish(race: Race, mix: Mix, rows: Indices, stage: str) -> Mix:
    """Train the mix on these rows, with any more networks that the user wants.

    If interrupted, return it as it was.
    """
    planner, wanted = race.planner, race.options.networks or len(mix.nets)
    added = apportion(mix.shares, wanted - len(mix.nets))
    # Where not every row is needed, each network takes a different sample.
    kept = [_on_more_rows(race, net, np.roll(rows, -place)) for place, net in enumerate(mix.nets)]
    fresh = [replace(kept[place], weights=None) for place in added]

    epoch_work = sum(net.work / net.epochs for net in kept + fresh)
    earned = min(planner.spent, race.budget) if race.is_long else race.budget
    allowed = 2.0 * tuning.LAST_SHARE * earned  # they seldom use all their epochs
    length = np.clip(allowed / epoch_work / tuning.LAST_EPOCHS, tuning.LEAST_LAST_SHARE, 1.0)
    nets = [_shortened(net, length) for net in kept] + fresh

    trained = planner.train(nets, stage, (tuning.RACE_PROGRESS, 1.0))
    if None in trained or planner.trainer.halt:
        return mix
    places = [*range(len(kept)), *added]
    shares = mix.shares[places] / np.bincount(places)[places]
    return Mix([net for net in trained if net], shares, mix.sharpening)


def _on_more_rows(race: Race, net: PlannedNetwork, rows: Indices) -> PlannedNetwork:
    """A network of few weights gains nothing from a vast number of rows."""
    if net.is_wide:  # it takes fewer epochs over them, and so no longer
        rows = thinned(rows, wide.MOST_ROWS)
        net = replace(net, epochs=math.ceil(net.epochs * len(net.rows) / len(rows)))
    elif net.recipe.hidden is None:
        enough = tuning.LAST_ROWS_FOR_A_WEIGHT * max(net.shape.size, race.size)
        rows = thinned(rows, round(enough * max(race.options.effort, 1.0)))
    return replace(net, rows=np.sort(rows))


def _shortened(net: PlannedNetwork, length: float) -> PlannedNetwork:
    """A trained network needs few epochs to take in more rows."""
    if net.recipe.is_polynomial:
        return net
    if net.is_wide:
        return replace(net, epochs=math.ceil(wide.LAST_LENGTH * net.epochs))
    epochs = tuning.LAST_EPOCHS
    if not net.is_second_order:
        epochs *= tuning.FIRST_ORDER_EPOCHS
    return replace(net, epochs=min(round(length * epochs), net.epochs))
