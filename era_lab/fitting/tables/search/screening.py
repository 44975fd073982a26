"""A first look at a target, through a quick network that wild values cannot pull.

It only proposes: rows that may be slips, and a logarithm. The race decides.
"""

from dataclasses import replace

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.fitting.tables.search.relevance import correlations
from era_lab.fitting.tables.search.training import NetworkPlanner
from era_lab.fitting.tables.validation.folds import Fold
from era_lab.fitting.wild import SHORT_COUNT, standing_apart
from era_lab.host.model_kinds import Recipe

# The pilot network. Under Huber's loss, a far target pulls no harder than a near one.
PILOT = Recipe("gentle", 1, direct=True, alpha=1e-4, is_stiff=True, loss="huber:delta=0.1")
PILOT_WEIGHTS = 80
PILOT_EPOCHS = 20
FAR_GAP = 4.0  # times as far from the median as any other target

# Slips. These are generous, since a row is left out only if the others are then predicted better.
SLIP_GAP = 2.5  # times the largest ordinary miss
ORDINARY_MISS = 4.5  # times the median miss: three deviations of normal errors
MODEST_MISS = 0.1  # of the targets' range: no smaller miss is a slip, however good the others
BULK = (0.05, 0.95)  # the quantiles between which that range is measured
USUAL_INPUT = 2.0  # deviations from its mean
FLAT = 0.9  # of the other rows' variance: where so much is unexplained, they show no pattern

# The logarithm.
LEAST_SPAN = 20.0  # highest target over lowest. Over less, a network bends enough by itself
LIKELIER = 0.1  # the gain in log-likelihood, for each row, that earns it a place in the race


def pilot_outputs(planner: NetworkPlanner, folds: list[Fold]) -> Matrix | None:
    """Return outputs for the folds' rows in turn, from pilots that did not see them."""
    data, nets = planner.data, []
    for rows, _ in folds:
        net = planner.plan(PILOT, rows, correlations(data, rows), PILOT_WEIGHTS, np.inf)
        nets.append(replace(net, epochs=PILOT_EPOCHS))
    trained = [net for net in planner.train(nets, "screening", (0, 0)) if net is not None]
    if len(trained) < len(nets) or planner.trainer.halt:
        return None
    pairs = zip(trained, folds, strict=True)
    outputs = [net.outputs(data.features[fold.checking]) for net, fold in pairs]
    return np.vstack(outputs)


def far_targets(y: Vector) -> Indices:
    """Return the places of targets so far out that they would set even the pilot's scale."""
    return standing_apart(abs(y - np.median(y)), FAR_GAP)


def slips(targets: Vector, outputs: Vector, features: Matrix) -> Indices:
    """Return the places of the few targets whose misses stand apart from all the others."""
    low, high = np.quantile(targets, BULK, method="nearest")
    if low == high:
        return np.empty(0, np.int64)
    # A miss says little where the prediction, or an input, is far outside the bulk.
    reach = abs(2.0 * outputs - low - high) / (high - low)
    reach = np.maximum(reach, abs(features).max(axis=1) / USUAL_INPUT)
    misses = abs(targets - outputs) / np.maximum(reach, 1.0) ** 2
    ordinary = max(ORDINARY_MISS * np.median(misses), MODEST_MISS * (high - low) / SLIP_GAP)
    places = standing_apart(misses, SLIP_GAP, ordinary)
    # Rare events, such as claims among policies, are all that there is to learn in some tables.
    others = np.delete(targets, places)
    is_flat = np.mean((others - np.delete(outputs, places)) ** 2) > FLAT * others.var()
    return places[:0] if is_flat and len(places) > SHORT_COUNT else places


def spans_decades(y: Vector) -> bool:
    return bool(y.min() > 0.0 and y.max() >= LEAST_SPAN * y.min())


def errors_grow_with_size(y: Vector, plain: Vector, logarithmic: Vector) -> bool:
    """Compare two predictions of y by Laplace's likelihood, each in the scale that it was made in.

    The mean logarithm of y is the Jacobian of the change of scale.
    """
    absolute = abs(y - plain).mean()
    relative = abs(np.log(y / logarithmic)).mean()
    return bool(absolute > relative * np.exp(np.log(y).mean() + LIKELIER))
