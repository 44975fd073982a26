"""What a quick, robust network shows of the targets: their proper scale, and slips in them."""

from dataclasses import replace

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.fitting.tables.search.recipes import PILOT
from era_lab.fitting.tables.search.relevance import correlations
from era_lab.fitting.tables.search.training import NetworkPlanner
from era_lab.fitting.tables.validation.folds import Fold

PILOT_WEIGHTS, PILOT_EPOCHS = 80, 20
LEAST_ROWS = 8  # among fewer, no row can be told from the rest
LEAST_SPAN = 20.0  # of positive targets, highest over lowest, for which a logarithm is tried
WORTH_A_LOGARITHM = 0.1  # the gain in log-likelihood, for each row
MOST_SLIPS, MOST_EXPLAINED = 0.02, 0.05  # of the rows
# How many times the next largest miss a slip must be: if a moved decimal point explains it, or not.
GAP_IF_EXPLAINED, GAP = 2.0, 6.0
MODEST_MISS = 0.1  # of the targets' range
SHIFTS = 10.0 ** np.array([-3, -2, -1, 1, 2, 3])
TAIL = 0.03  # of the predictions, at each end, where a true extreme is to be expected


def pilot(planner: NetworkPlanner, folds: list[Fold]) -> Matrix | None:
    """Return an output for each row, from a network that did not see it; None if interrupted."""
    data = planner.data
    nets = [
        planner.plan(PILOT, rows, correlations(data, rows), PILOT_WEIGHTS, np.inf)
        for rows, _ in folds
    ]
    trained = planner.train(
        [replace(net, epochs=PILOT_EPOCHS) for net in nets], "screening", (0, 0)
    )
    outputs = np.full_like(data.targets, np.nan)
    for net, fold in zip(trained, folds, strict=True):
        if net is None or planner.trainer.halt:
            return None
        outputs[fold.checking] = net.outputs(data.features[fold.checking])
    return outputs


def spans_decades(y: Vector) -> bool:
    return bool(len(y) >= LEAST_ROWS and y.min() > 0.0 and y.max() >= LEAST_SPAN * y.min())


def favours_logarithm(y: Vector, plain: Vector, logarithmic: Vector) -> bool:
    """Compare the likelihoods of y under errors of one size, and errors in proportion to it."""

    def spread(misses: Vector) -> float:  # without the few that may be slips
        return float(np.sort(abs(misses))[: len(y) - _most_slips(len(y))].mean() + 1e-300)

    gain = np.log(spread(y - plain)) - np.log(spread(np.log(y / logarithmic))) - np.log(y).mean()
    return bool(gain > WORTH_A_LOGARITHM)


def slips(y: Vector, expected: Vector, is_log: bool, features: Matrix) -> Indices:
    """Return the places of the few targets whose misses stand far apart from all the others.

    The misses of a heavy-tailed target thin out gradually, and leave no such gap. A row whose
    inputs are not familiar is expected to be missed, so only a moved decimal point condemns it.
    """
    scaled = np.log if is_log else np.asarray
    misses = abs(scaled(y) - scaled(expected))
    # A wild prediction, as for a row with extreme inputs, says nothing against its target.
    low, high = np.quantile(scaled(y), [0.02, 0.98], method="nearest")
    misses[abs(scaled(expected) - (low + high) / 2) > high - low] = 0.0
    # A row at the end of an input's range is predicted by extrapolation, and modest misses are due.
    at_ends = np.r_[features.argmin(axis=0), features.argmax(axis=0)]
    misses[at_ends] *= misses[at_ends] > MODEST_MISS * (high - low)
    is_familiar = are_usual(features)
    order = np.argsort(-misses, kind="stable")
    usual = 1.5 * np.median(misses) + 1e-6 * np.std(scaled(y))  # about their deviation
    for count in range(_most_explained(len(y)), 0, -1):
        worst, next_miss = order[:count], max(misses[order[count]], 3.0 * usual)
        if misses[worst[-1]] < GAP_IF_EXPLAINED * next_miss:
            continue
        mended = abs(scaled(y[worst, None] * SHIFTS) - scaled(expected[worst, None])).min(axis=1)
        ranks = (expected[:, None] < expected[worst]).mean(axis=0)
        is_outward = np.where(y[worst] > expected[worst], 1.0 - ranks, ranks) <= TAIL + 1 / len(y)
        allowed = np.minimum(np.where(is_outward, 3.0 * usual, next_miss), 0.1 * misses[worst])
        is_explained = mended <= allowed + 0.01 * misses[worst]
        # Any number comes near zero if its point moves far enough, which explains nothing.
        is_explained &= is_log | (abs(expected[worst]) > 2.0 * np.maximum(mended, usual))
        is_apart = is_familiar[worst] & ~is_outward & (misses[worst] >= GAP * next_miss)
        if (is_explained | (is_apart & (count <= _most_slips(len(y))))).all():
            return np.sort(worst)
    return np.empty(0, np.int64)


def are_usual(columns: Matrix) -> np.ndarray:
    """Tell the rows that lie near the bulk of every column, which no slip can stretch."""
    spared = _most_explained(len(columns))
    low, high = np.sort(columns, axis=0)[[spared, -1 - spared]]
    is_near = abs(columns - (low + high) / 2) <= 1.5 * (high - low)
    return np.asarray((is_near | (high == low)).all(axis=1))


def _most_explained(rows: int) -> int:
    """A moved decimal point is strong evidence, so even a short table may have three."""
    return min(max(int(MOST_EXPLAINED * rows), min(rows // 10, 3), 1), 100)


def _most_slips(rows: int) -> int:
    return min(max(int(MOST_SLIPS * rows), 1), 100)
