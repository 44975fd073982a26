"""Learns the size of a model's errors from its out-of-fold ones.

The model errs less than the networks of one fold, but no allowance is made for that. Its scatter is
smaller too, and choosing the recipes has already flattered the out-of-fold errors.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.fitting.tables.coarsening import coarse_knots
from era_lab.fitting.tables.summarising.evidence import Evidence
from era_lab.models.members import Basis
from era_lab.models.summaries.errors import Errors
from era_lab.models.summaries.numbers import chi_squared, rounded, some_rows

LEVELS = np.array([0, 0.1, 0.25, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99, 0.995])
# `benchmarks/intervals.py` measures the coverage and the width that these give.
MOST_ROWS = 20_000
MOST_TERMS = 8  # inputs that the noise may follow
ROUNDS = 6  # of Fisher scoring
LONGEST_STEP = 0.7  # of a logarithm in one round: a factor of two
MANY_GROUPS = 300  # from here on, the noise may bend at three places along an input, not one
FALSE_TERMS = 0.2  # the chance that even noise is taken to follow some input
RIDGE = 4.0  # rows' worth of belief that a ramp adds nothing, and that the gain is 1
GAINS = (0.5, 3.0)  # the least makes sure that an interval widens where the networks disagree
OUTLYING = 6.0  # times its size: a larger error counts as this
ORDINARY = 0.9  # the quantile of the errors up to which none is a slip
LEAST_NOISE = 1e-12


class _Sample(NamedTuple):
    errors: Vector  # absolute
    scatter: Vector
    weights: Vector  # a group's sum to about its number of rows, however often they were checked
    groups: Indices  # counted from 0


def learn_errors(evidence: Evidence, target: int, candidates: Indices) -> Errors:
    """`candidates` are the features that the noise may follow."""
    places = some_rows(evidence.weights[evidence.checked], MOST_ROWS)
    rows, output = evidence.checked[places], evidence.outputs[places, target]
    weights = evidence.weights[rows]
    sample = _Sample(
        np.maximum(abs(evidence.targets[rows, target] - output), LEAST_NOISE),
        evidence.scatter[places, target],
        weights * len(np.unique(rows)) / weights.sum(),
        np.unique(evidence.groups[rows], return_inverse=True)[1],
    )
    columns = np.column_stack([evidence.features[rows], output])
    pieces = 4 if sample.groups.max() >= MANY_GROUPS else 2
    bases = [_ramps(columns, place, pieces) for place in (*candidates, columns.shape[1] - 1)]
    unused = [(basis.ramps, basis.expand(columns)) for basis in bases if basis.size]

    ramps: list[tuple[int, float, float]] = []
    design, tail = np.ones((len(rows), 1)), FALSE_TERMS / len(bases)
    parameters, sizes = _fit_sizes(design, sample)
    for _ in range(min(MOST_TERMS, len(unused))):
        signs = [
            _score(design, new, sizes, sample) / chi_squared(len(r), tail) for r, new in unused
        ]
        if max(signs) < 1:
            break
        chosen, terms = unused.pop(int(np.argmax(signs)))
        ramps, design = ramps + chosen, np.hstack([design, terms])
        parameters, sizes = _fit_sizes(design, sample)

    # Of n errors, a new one is below the k-th with the chance k / (n + 1).
    count = sample.groups.max() + 1
    levels = LEVELS[max(count / (count + 1), 0.5) >= LEVELS]
    shares = np.minimum(levels * (count + 1) / count, 1.0)
    quantiles = np.quantile(sample.errors / sizes, shares, weights=weights, method="inverted_cdf")
    return Errors(
        basis=Basis(ramps=ramps),
        log_noise=rounded(parameters[:-1]),
        gain=rounded(np.exp(parameters[-1])),
        levels=levels.tolist(),
        quantiles=rounded(np.where(levels > 0, quantiles, 0)),
    )


def usual_error(errors: np.ndarray) -> np.ndarray:
    """Return each column's root mean square, with the few errors that may be slips pulled in."""
    sizes = abs(errors)
    most = OUTLYING * np.quantile(sizes, ORDINARY, axis=0, method="lower")
    return np.asarray(np.sqrt(np.square(np.minimum(sizes, most)).mean(axis=0)))


def _ramps(columns: Matrix, place: int, pieces: int) -> Basis:
    quantiles = np.quantile(columns[:, place], np.linspace(0.02, 0.98, pieces + 1))
    knots = coarse_knots(np.unique(quantiles.round(3)))
    return Basis(ramps=[(int(place), *pair) for pair in pairwise(knots)])


def _fit_sizes(design: Matrix, sample: _Sample) -> tuple[Vector, Vector]:
    """Fisher scoring on Laplace's likelihood. The last parameter is the logarithm of the gain."""
    ridge = np.r_[1e-6, np.full(design.shape[1], RIDGE)]
    parameters = np.zeros(len(ridge))
    parameters[0] = np.log(usual_error(sample.errors))
    for round_ in range(ROUNDS + 1):
        noise = np.exp(design @ parameters[:-1])
        sizes = np.hypot(noise, np.exp(parameters[-1]) * sample.scatter)
        if round_ == ROUNDS:
            break
        share = (noise / sizes) ** 2
        slopes = np.column_stack([design * share[:, None], 1 - share])
        pull = slopes.T @ _surprises(sizes, sample) - ridge * parameters
        step = np.linalg.solve((slopes.T * sample.weights) @ slopes + np.diag(ridge), pull)
        parameters += step.clip(-LONGEST_STEP, LONGEST_STEP)
        parameters[-1] = np.clip(parameters[-1], *np.log(GAINS))
    return parameters, sizes


def _surprises(sizes: Vector, sample: _Sample) -> Vector:
    return np.asarray(sample.weights * (np.minimum(sample.errors / sizes, OUTLYING) - 1))


def _score(design: Matrix, terms: Matrix, sizes: Vector, sample: _Sample) -> float:
    """Rao's statistic for adding terms. A group counts once, since its errors are related."""
    fresh = terms - design @ np.linalg.lstsq(design.T @ design, design.T @ terms)[0]
    pulls = fresh.T * _surprises(sizes, sample)
    by_group = np.array([np.bincount(sample.groups, pull) for pull in pulls])
    total = by_group.sum(axis=1)
    return float(total @ np.linalg.solve(by_group @ by_group.T + 1e-6 * np.eye(len(total)), total))
