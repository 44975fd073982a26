"""How much each entrant counts in the model, judged by outputs for rows that it never saw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.fitting.tables.search.losses import own_chances, row_losses
from era_lab.fitting.tables.search.training import PlannedNetwork
from era_lab.models.members import Member

JITTER = 1e-6  # on the diagonal, since two entrants may miss exactly alike
LEAST_SHARE = 0.03  # a smaller one is not worth its networks' time in every prediction
ROUNDS = 300  # of expectation and maximisation
EXACT = 1e-12  # of the targets' variance: a smaller gain is rounding

# A mix must beat a simple model by CLEAR_GAIN standard errors with FEW_UNITS independent units,
# and by fewer with more. Gains are skewed, so one that cuts the loss CRUSHING times also counts.
CLEAR_GAIN = 2.0
FEW_UNITS = 10
CRUSHING = 10.0

# A clean line is trusted far beyond its rows, where a network's chance gain would bend it.
CLEAN_LINE = 0.05  # of the targets' variance: the most that it leaves
CHANCE_DEVIANCE = 12.0  # chi-squared on three degrees of freedom passes this less than once in 100

SHARPENINGS = 1.1 ** np.arange(-8, 9)  # from about a half to about two
SHARPENING_PRIOR = 0.3  # the deviation of its logarithm


@dataclass(frozen=True, eq=False)
class Mix:
    """Networks with their shares, and a factor that calibrates a classifier's probabilities."""

    nets: list[PlannedNetwork]
    shares: Vector
    sharpening: float = 1.0

    @cached_property
    def members(self) -> list[Member]:
        members = []
        for net, share in zip(self.nets, self.shares.tolist(), strict=True):
            shape, w = net.member.architecture, np.array(net.member.weights)
            w[shape.spans[-1].start :] *= self.sharpening  # the last layer, and any direct path
            members.append(net.member.model_copy(update={"share": share, "weights": w.tolist()}))
        return members

    def outputs(self, features: Matrix) -> Matrix:
        return np.asarray(sum(member.share * member.outputs(features) for member in self.members))


def best_shares(outputs: Matrix, targets: Matrix, weights: Vector, is_classes: bool) -> Vector:
    """Return the shares, one for each of outputs[entrant], whose mean has the least loss."""
    weights = weights / weights.sum()
    if is_classes:  # expectation and maximisation
        chances, shares = own_chances(outputs, targets), np.full(len(outputs), 1 / len(outputs))
        for _ in range(ROUNDS):
            shares *= chances @ (weights / (shares @ chances))
    else:
        from scipy.optimize import nnls

        misses = ((outputs - targets) * np.sqrt(weights)[:, None]).reshape(len(outputs), -1)
        products = misses @ misses.T
        products += np.diag(JITTER * products.diagonal() + 1e-30)
        # The least s'Cs with s >= 0 summing to 1 is along the least s'Cs - 2 sum(s).
        root = np.linalg.cholesky(products / products.diagonal().min())
        shares = nnls(root.T, np.linalg.solve(root, np.ones(len(outputs))))[0]
    shares[shares < min(LEAST_SHARE * shares.sum(), shares.max())] = 0.0
    return np.asarray(shares / shares.sum())


def simplest_shares(
    outputs: Matrix, targets: Matrix, weights: Vector, is_classes: bool, simple: int, units: int
) -> Vector:
    """Like `best_shares`, but the first `simple` entrants each stand alone unless clearly beaten.

    A mix flatters itself on the rows that chose it, and the more so the fewer independent `units`
    they hold.
    """
    shares = best_shares(outputs, targets, weights, is_classes)
    mixed = row_losses(np.tensordot(shares, outputs, 1), targets, is_classes)
    for entrant in range(simple):
        gains = row_losses(outputs[entrant], targets, is_classes) - mixed
        gain = np.average(gains, weights=weights)
        error = np.sqrt(np.average((gains - gain) ** 2, weights=weights) / units)
        is_crushed = gain > (CRUSHING - 1.0) * np.average(mixed, weights=weights)
        is_clear = gain > CLEAR_GAIN * np.sqrt(FEW_UNITS / units) * error
        if entrant == 0 and not is_classes:
            is_clear &= not _is_clean_line(np.average(mixed, weights=weights), gain, targets, units)
        if gain <= EXACT or not (is_clear or is_crushed):
            return np.asarray(np.eye(len(outputs))[entrant])
    return shares


def _is_clean_line(mixed: float, gain: float, targets: Matrix, units: int) -> bool:
    """Tell whether a line leaves little, and chance explains the mix's gain over it."""
    line = mixed + gain
    is_chance = line < mixed * np.exp(CHANCE_DEVIANCE / units)
    return bool(is_chance and line < CLEAN_LINE * targets.var())


def sharpened(probabilities: Matrix, factor: float) -> Matrix:
    """Return what the outputs would be if their sums were multiplied by a factor."""
    raised = np.maximum(probabilities, 1e-100) ** factor
    if probabilities.shape[-1] == 1:
        return np.asarray(raised / (raised + np.maximum(1.0 - probabilities, 0.0) ** factor))
    return np.asarray(raised / raised.sum(axis=-1, keepdims=True))


def calibration(outputs: Matrix, shares: Vector, targets: Matrix, weights: Vector) -> float:
    """Return the factor on the outputs' sums that gives the mix its least log loss.

    The prior, worth a few rows, is that the probabilities are right as they are.
    """
    mixes = np.array([np.tensordot(shares, sharpened(outputs, f), 1) for f in SHARPENINGS])
    losses = row_losses(mixes, targets, True) @ weights
    return float(
        SHARPENINGS[np.argmin(losses + 0.5 * (np.log(SHARPENINGS) / SHARPENING_PRIOR) ** 2)]
    )


def apportion(shares: Vector, seats: int) -> list[int]:
    """Hand out seats one by one, each to the share that is then most short of them."""
    taken: list[int] = []
    for _ in range(seats):
        held = np.bincount(taken, minlength=len(shares))
        taken.append(int(np.argmax(shares / (2 * held + 1))))
    return taken
