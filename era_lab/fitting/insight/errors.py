"""How far a new observation may lie from its prediction, learnt from out-of-fold errors.

A row's error has the size sqrt(noise² + (gain * scatter)²), where the noise follows the inputs and
the prediction, and the scatter is that of the networks. Quantiles of error / size then give
intervals, as in normalised conformal prediction.

The model errs less than the networks of one fold, but no allowance is made for that. Its scatter is
smaller too, and choosing the recipes has already flattered the out-of-fold errors.
"""

from itertools import pairwise
from typing import Annotated, NamedTuple, Self

import numpy as np
import pydantic

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.fitting.coarsening import coarse_knots
from era_lab.fitting.encoding import Stored
from era_lab.fitting.evidence import Evidence
from era_lab.fitting.insight.numbers import chi_squared, rounded, some_rows
from era_lab.fitting.members import Basis

LEVELS = np.array([0, 0.1, 0.25, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99, 0.995])
MOST_ROWS, MOST_TERMS, ROUNDS = 20_000, 8, 6
MANY_GROUPS = 300  # from here on, the noise may bend at three places along an input, not one
FALSE_TERMS = 0.2  # the chance that even noise is taken to follow some input
RIDGE = 4.0  # rows' worth of belief that a ramp adds nothing, and that the gain is 1
GAINS = (0.5, 3.0)  # the least makes sure that an interval widens where the networks disagree
OUTLYING = 6.0  # times its size: a larger error counts as this
LEAST_NOISE = 1e-12
Exponent = Annotated[float, pydantic.Field(ge=-100, le=100)]


class Errors(Stored):
    """For one target, in the networks' units. The prediction is the last feature of the `basis`."""

    basis: Basis
    log_noise: list[Exponent]  # a constant, and a coefficient for each term of the basis
    gain: pydantic.PositiveFloat
    levels: list[Annotated[float, pydantic.Field(ge=0, lt=1)]] = pydantic.Field(min_length=2)
    quantiles: list[pydantic.NonNegativeFloat]

    @pydantic.model_validator(mode="after")
    def _is_sound(self) -> Self:
        if len(self.log_noise) != self.basis.size + 1:
            raise ValueError("the noise must have a constant, and a coefficient for each term")
        if len(self.quantiles) != len(self.levels) or min(np.diff(self.levels)) <= 0:
            raise ValueError("the levels must rise, and each must have a quantile")
        return self

    def noise(self, features: Matrix, output: Vector) -> Vector:
        terms = self.basis.expand(np.column_stack([features, output]))
        return np.asarray(np.exp(self.log_noise[0] + terms @ self.log_noise[1:]))

    def quantile(self, level: float) -> float:
        """Beyond the last level that the rows could show, the tail is exponential."""
        depth, depths = -np.log1p(-level), -np.log1p(-np.array(self.levels))
        return float(np.interp(depth, depths, self.quantiles) * max(depth / depths[-1], 1.0))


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


def _ramps(columns: Matrix, place: int, pieces: int) -> Basis:
    quantiles = np.quantile(columns[:, place], np.linspace(0.02, 0.98, pieces + 1))
    knots = coarse_knots(np.unique(quantiles.round(3)))
    return Basis(ramps=[(int(place), *pair) for pair in pairwise(knots)])


def _fit_sizes(design: Matrix, sample: _Sample) -> tuple[Vector, Vector]:
    """Fisher scoring on Laplace's likelihood. The last parameter is the logarithm of the gain."""
    ridge = np.r_[1e-6, np.full(design.shape[1], RIDGE)]
    parameters = np.zeros(len(ridge))
    parameters[0] = np.log(np.average(sample.errors, weights=sample.weights))
    for round_ in range(ROUNDS + 1):
        noise = np.exp(design @ parameters[:-1])
        sizes = np.hypot(noise, np.exp(parameters[-1]) * sample.scatter)
        if round_ == ROUNDS:
            break
        share = (noise / sizes) ** 2
        slopes = np.column_stack([design * share[:, None], 1 - share])
        pull = slopes.T @ _surprises(sizes, sample) - ridge * parameters
        step = np.linalg.solve((slopes.T * sample.weights) @ slopes + np.diag(ridge), pull)
        parameters += step.clip(-0.7, 0.7)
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
