"""First guesses at a model's structure, by one-step least squares. Simulation then judges them."""

import math
from itertools import combinations_with_replacement

import numpy as np

from era_lab.core.arrays import Indices, Matrix
from era_lab.network.recurrent.records import Records
from era_lab.network.recurrent.structure import Structure, Tap, lagged
from era_lab.network.recurrent.task import spread

MOST_ROWS = 2000  # enough for a guess
MOST_FITTED_ROWS = 16_384  # beyond this, more rows hardly change an ARX model
LONGEST_DELAY = 400  # samples
SCAN_LAGS = 6  # past outputs, beside which an input must explain something
JOINT_LAGS = 3  # of an input, which are tried together
MOST_PRODUCTS = 12  # in one model: each makes a free run likelier to diverge
MOST_CHOICES = 1500  # products to choose from: with more, the degree is lowered
TINY = 1e-9  # a ridge, against signals that coincide


def least_squares(records: Records, structure: Structure) -> Matrix:
    """Return the linear weights with the least one-step error, a row for each output."""
    rows = _measured_rows(records, structure.reach, MOST_FITTED_ROWS)
    x = structure.regressors(records.signals, rows)
    return np.ascontiguousarray(np.linalg.lstsq(x, records.measured[rows])[0].T)


def dead_times(records: Records) -> tuple[int, ...]:
    """Delay each input in turn to where a short window of it explains most."""
    delays = [0] * records.inputs
    own = lagged(records.outputs, min(SCAN_LAGS, _longest(records) + 1), (), 0)
    for _ in range(min(records.inputs, 2)):
        for j in range(records.inputs):
            every = lagged(records.outputs, 0, delays, JOINT_LAGS)
            others = tuple(tap for tap in every if tap[0] != records.outputs + j)
            delays[j] = _best_lag(records, own + others, [records.outputs + j], 0)
    return tuple(delays)


def distant_lag(records: Records) -> int:
    """Return the distant lag at which the outputs best explain themselves."""
    return _best_lag(records, lagged(records.outputs, 2, (), 0), list(range(records.outputs)), 3)


def products(records: Records, taps: tuple[Tap, ...], degree: int) -> tuple[tuple[int, ...], ...]:
    """Add the best product of taps in turn, until the Bayesian information criterion objects.

    This is forward regression with orthogonal least squares, starting from the linear terms.
    """
    one, structure = len(taps), Structure(records.outputs, taps)
    while degree > 1 and math.comb(one + degree, degree) > MOST_CHOICES:
        degree -= 1
    choices = [
        (*places, *[one] * (3 - count))
        for count in range(2, degree + 1)
        for places in combinations_with_replacement(range(one), count)
    ]
    rows = _measured_rows(records, structure.reach)
    if not choices or len(rows) <= one:
        return ()
    x, (a, b, c) = structure.regressors(records.signals, rows), np.array(choices).T
    terms = x[:, a] * x[:, b] * x[:, c]
    least = TINY * np.sum(terms**2, axis=0) + TINY
    terms, left = _unexplained(x, terms), _unexplained(x, records.measured[rows])
    chosen: list[tuple[int, ...]] = []
    while len(chosen) < MOST_PRODUCTS:
        squares = np.einsum("ij,ij->j", terms, terms)
        shares = np.mean((terms.T @ left) ** 2 / (np.sum(left**2, axis=0) + TINY), axis=1)
        shares = np.where(squares > least, shares / np.maximum(squares, least), 0.0)
        best = int(shares.argmax())
        price = math.log(len(rows)) if chosen else 0.0
        if shares[best] * len(rows) <= price:
            break
        chosen.append(choices[best])
        unit = terms[:, best] / math.sqrt(squares[best])
        terms -= np.outer(unit, unit @ terms)
        left -= np.outer(unit, unit @ left)
    return tuple(chosen)


def _longest(records: Records) -> int:
    """A lag may cost a typical stretch a fifth of its rows."""
    lengths = records.stops - records.firsts
    return min(LONGEST_DELAY, int(np.average(lengths, weights=lengths)) // 5)


def _best_lag(records: Records, given: tuple[Tap, ...], signals: list[int], least: int) -> int:
    """Slide a window over the signals and their squares, which reveal an even effect too.

    Of the lags that do as well as the best but for chance, return the shortest.
    """
    longest = max(_longest(records), least)
    structure = Structure(records.outputs, given)
    rows = _measured_rows(records, max(longest + JOINT_LAGS, structure.reach))
    if len(rows) <= len(given) + 2 * JOINT_LAGS * len(signals):
        return least
    x = structure.regressors(records.signals, rows)
    left = _unexplained(x, records.measured[rows])
    left /= np.linalg.norm(left, axis=0) + TINY
    past = records.signals[rows[:, None, None] - np.arange(longest + JOINT_LAGS)[:, None], signals]
    past = np.concatenate([past, past**2], axis=2)
    past = _unexplained(x, past.reshape(len(rows), -1)).reshape(past.shape)

    def misfit(lag: int) -> float:
        window = past[:, lag : lag + JOINT_LAGS].reshape(len(rows), -1)
        return float(np.log(np.sum(_unexplained(window, left) ** 2, axis=0) + TINY).sum())

    misfits = np.array([misfit(lag) for lag in range(least, longest + 1)])
    chance = 2 * JOINT_LAGS * left.shape[1] * math.log(len(rows)) / len(rows)  # as in the BIC
    return least + int(np.argmax(misfits <= misfits.min() + chance / 2))


def _measured_rows(records: Records, reach: int, most: int = MOST_ROWS) -> Indices:
    rows = records.with_history(reach)
    return spread(rows[~np.isnan(records.measured[rows]).any(axis=1)], most)


def _unexplained(x: Matrix, y: Matrix) -> Matrix:
    gram = x.T @ x + TINY * len(x) * np.eye(x.shape[1])
    return np.asarray(y - x @ np.linalg.solve(gram, x.T @ y))
