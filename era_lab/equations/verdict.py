"""Whether a solution can be trusted: its residual on fresh points, and what that could hide."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from era_lab.core.arrays import Vector
from era_lab.equations.adaptation import Review, spread_points
from era_lab.equations.collocation import Collocation
from era_lab.equations.functions import Read
from era_lab.equations.rounds import descend

LARGEST_RESIDUAL = 3e-3  # in trials, the error was seldom more than a few times the residual
LARGEST_BOUND = 0.03  # of the error, which was mostly a tenth of its bound or less
ROUNDING = 1e-15  # of the Gauss-Newton matrix, as a share of its trace
POWER_ITERATIONS = 8
POINTS_FACTOR = 2  # times as many as in training, so that no change can hide between them
PROBED_POINTS = 500


@dataclass(frozen=True)
class Verdict:
    residual: float
    doubt: str  # empty if it has converged
    standard_errors: Vector  # of the unknowns


def judge(review: Review, unknowns: tuple[str, ...]) -> Verdict:
    terms = review.task.terms
    laws = [i for i, term in enumerate(terms) if term.locus is not None]
    worst = max(laws, key=review.shares.__getitem__)
    residual = float(review.shares[worst])
    sensitivity = Sensitivity(review)
    doubt = review.failure
    if not doubt and residual > LARGEST_RESIDUAL:
        point = review.fresh.points[worst][abs(review.residuals[worst]).max(axis=0).argmax()]
        doubt = (
            f"On fresh points, {terms[worst].name} is off by {residual:.2g} of its size, and most "
            f"at {terms[0].box.describe(point)}. The solution may blow up or jump, the conditions "
            "may contradict each other or the equation, or it may need more effort."
        )
    elif not doubt:
        amplification, loosest = sensitivity.amplification()
        bound = amplification * np.sqrt(sum(review.squares[i] for i in laws))
        if not bound <= LARGEST_BOUND:
            name = (*terms[0].fields, *unknowns)[loosest]
            doubt = (
                f"The residual is small, but it hardly fixes {name}, which could be off by "
                f"{min(bound, 1.0):.0%}. A condition or measurements may be missing, the "
                "solution may blow up, or it is so sensitive that it needs more effort."
            )
    return Verdict(residual, doubt, sensitivity.standard_errors())


class Sensitivity:
    """The linearised problem, on new points."""

    def __init__(self, review: Review) -> None:
        task, self._w = review.task, review.w
        count = POINTS_FACTOR * max(len(task.points[0]), task.size)
        points = spread_points(task.terms, count, np.random.default_rng(0))
        self._task = Collocation(task.ansatz, task.terms, points, task.weights)
        curvature = descend(self._task, self._w, epochs=1).curvature
        curvature = np.nan_to_num(curvature)
        ridge = ROUNDING * (np.trace(curvature) or 1.0)
        self._factor = cho_factor(curvature + ridge * np.eye(len(curvature)))

    def amplification(self) -> tuple[float, int]:
        """Return the most change in the solution for a unit of residual, and which part changes.

        The parts are the fields and then the unknowns, each in its own units. The square of that
        ratio is the largest eigenvalue of inverse(J'J) V'V, where V is the Jacobian of the parts.
        """
        values = self._values()
        times, transposed_times = values.linearised(self._w)
        v = np.random.default_rng(0).standard_normal(values.size)
        for _ in range(POWER_ITERATIONS):
            v /= np.linalg.norm(v)
            v = cho_solve(self._factor, values.error_scale * transposed_times(times(v)))
        changes = np.linalg.norm(times(v).reshape(len(values.weights[0]), -1), axis=1)
        return float(np.sqrt(np.linalg.norm(v))), int(changes.argmax())

    def _values(self) -> Collocation:
        """Return a task whose residuals are the fields and the unknowns themselves."""
        ansatz, equation = self._task.ansatz, self._task.terms[0]
        fields, variables = len(ansatz.spreads), len(ansatz.box.names)

        def parts(*arguments: Any) -> tuple[Any, ...]:
            return *arguments[:fields], *arguments[fields + variables : -1]

        weights = 1.0 / np.concatenate([ansatz.spreads, ansatz.unknown_units])
        reads = tuple(Read(field, ()) for field in range(fields))
        term = replace(equation, function=parts, reads=reads, results=len(weights))
        return Collocation(ansatz, [term], [self._task.points[0][:PROBED_POINTS]], [weights])

    def standard_errors(self) -> Vector:
        """Carry each measured field's misfit, as independent noise, through to the unknowns."""
        task, ansatz = self._task, self._task.ansatz
        variances = np.zeros(len(ansatz.unknown_units))
        for term in (i for i, term in enumerate(task.terms) if term.locus is None):
            blocks = list(task.blocks_of(term, self._w))
            misses = np.concatenate([block.residuals[0] for block in blocks])
            noise = misses @ misses / max(len(misses) - len(variances), 1)
            for unknown, direction in enumerate(np.eye(task.size)[ansatz.shape.size :]):
                influence = task.error_scale * cho_solve(self._factor, direction)
                variances[unknown] += noise * sum(np.sum(b.times(influence) ** 2) for b in blocks)
        return np.asarray(ansatz.unknown_units * np.sqrt(variances))
