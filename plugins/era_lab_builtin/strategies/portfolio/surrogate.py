"""A quadratic model that ranks a generation, so that few of its points need be evaluated.

Source: after lq-CMA-ES (Hansen 2019), with one fit in each generation.
"""

from functools import cache

import numpy as np

from era_lab.plugin import Indices, Matrix, Vector
from era_lab_builtin.strategies.landscape import Landscape
from era_lab_builtin.strategies.portfolio.gaussian import Gaussian

TRUSTED = 0.7  # Kendall's tau between the model and the latest errors
FEWEST_COMPARED = 15  # points, for that tau, as in Hansen's lq-CMA-ES
MOST_COMPARED = 60
LEAST_SHARE = 0.1  # of a generation, that is always evaluated
GENERATIONS_KEPT = 4
SPARE_POINTS = 1.1  # for each coefficient, before a richer model is fitted
MOST_TERMS = 250  # beyond this a fit would cost more than most evaluations
RIDGE = 1e-10


@cache
def factors(size: int) -> tuple[Indices, Indices]:
    """List the terms as pairs from (1, x1, ..., xn): linear ones, squares, and then products."""
    pairs = [(0, j) for j in range(size + 1)] + [(j, j) for j in range(1, size + 1)]
    if (size + 1) * (size + 2) // 2 <= MOST_TERMS:
        pairs += [(i, j) for j in range(1, size + 1) for i in range(1, j)]
    first, second = np.array(pairs).T
    return first, second


def fitted(points: Matrix, errors: Vector) -> Vector:
    """Fit the richest model that the errors, of the first points, allow. Predict at every point."""
    size, known = points.shape[1], errors.size
    first, second = factors(size)
    counts = (size + 1, 2 * size + 1, first.size)
    count = max((count for count in counts if SPARE_POINTS * count < known), default=size + 1)
    padded = np.vstack([np.ones(len(points)), points.T])
    terms = padded[first[:count]] * padded[second[:count]]
    weights = np.linspace(2.0, 1.0, known)[errors.argsort().argsort()]  # low points count more
    rows = terms[:, :known] * weights
    gram = rows @ rows.T
    gram.flat[:: count + 1] += RIDGE * (1.0 + gram.diagonal())
    return np.asarray(np.linalg.solve(gram, rows @ (weights * (errors - errors.min()))) @ terms)


def kendall_tau(a: Vector, b: Vector) -> float:
    agreement = np.vdot(np.sign(a[:, None] - a), np.sign(b[:, None] - b))
    return float(agreement / (a.size * (a.size - 1)))


class Surrogate:
    """Evaluates half as many points after a generation that it ranked well, else twice as many."""

    def __init__(self, land: Landscape, gaussian: Gaussian) -> None:
        self.land, self.gaussian = land, gaussian
        self.points, self.errors = np.empty((0, land.size)), np.empty(0)
        self.memory = max(GENERATIONS_KEPT * gaussian.population, 2 * factors(land.size)[0].size)
        self.evaluated = gaussian.population

    def rank(self, points: Matrix) -> tuple[Indices, Vector]:
        """Return the points' order, best first, and the errors of those that were evaluated."""
        order, is_trusted = np.arange(len(points)), False
        if (known := self.errors.size) > self.land.size + 2:
            guesses = fitted(self.gaussian.normals(np.vstack([self.points, points])), self.errors)
            order = guesses[known:].argsort()
            latest = min(max(self.evaluated, FEWEST_COMPARED), MOST_COMPARED)
            is_trusted = kendall_tau(guesses[:known][-latest:], self.errors[-latest:]) >= TRUSTED
        if is_trusted:
            self.evaluated = max(self.evaluated // 2, 1 + int(LEAST_SHARE * len(points)))
        else:
            self.evaluated = min(2 * self.evaluated, len(points))

        chosen = order[: self.evaluated]
        errors = np.array([self.land.error(x) for x in points[chosen]])
        self._remember(points[chosen], errors)
        order[: self.evaluated] = chosen[errors.argsort()]
        return order, errors

    def _remember(self, points: Matrix, errors: Vector) -> None:
        is_finite = np.isfinite(errors)
        self.points = np.vstack([self.points, points[is_finite]])[-self.memory :]
        self.errors = np.append(self.errors, errors[is_finite])[-self.memory :]
