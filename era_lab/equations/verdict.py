"""Whether a solution can be trusted: its residual on fresh points, and what that could hide."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from era_lab.core.arrays import Matrix, Vector
from era_lab.equations.adaptation import Review, spread_points
from era_lab.equations.collocation import Collocation
from era_lab.equations.functions import FieldDerivative

LARGEST_RESIDUAL = 1e-3  # in trials, the error was seldom more than a few times the residual
LARGEST_BOUND = 0.03  # of the error, which was mostly a tenth of its bound or less
# A network follows a loose solution only to about these, so a smaller residual proves no more.
LEAST_SHARE = 1e-6
LEAST_WEIGHTED_RESIDUAL = 3e-8
ROUNDING = 1e-15  # of the Gauss-Newton matrix, as a share of its largest eigenvalue
POWER_ITERATIONS = 8  # the bound is needed only roughly
POINTS_PER_WEIGHT = 2  # at least, so that no change can hide between them
PROBED_POINTS = 500  # at which a change in the fields is measured
FLAT = 0.1  # a field that varies by less of its least spread is constant, and judged by its level
# Misses that neighbouring measurements share are no noise. They condemn a fit if they pass both:
LARGEST_SHARED_MISS = 0.03  # of the field's spread, so that a model may be slightly inexact
CHANCE_CORRELATION = 4.0  # over the root of the count: noise reaches it once in a thousand fits
LARGEST_MISS_OF_FEW = 0.3  # of the spread, where measurements are too few to show a correlation


@dataclass(frozen=True)
class Verdict:
    review: Review
    residual: float
    doubt: str  # empty if it has converged
    standard_errors: dict[str, float]  # of the unknowns, if it has converged on measurements


def judge(review: Review) -> Verdict:
    terms = review.task.terms
    unknowns = terms[0].unknowns
    laws = [i for i, term in enumerate(terms) if term.locus is not None]
    worst = max(laws, key=review.shares.__getitem__)
    residual = float(review.shares[worst])
    if review.failure:
        return Verdict(review, residual, review.failure, {})
    if residual > LARGEST_RESIDUAL:
        point = review.fresh.points[worst][abs(review.residuals[worst]).max(axis=0).argmax()]
        doubt = (
            f"On fresh points, {terms[worst].name} is off by {residual:.2g} of its size, and most "
            f"at {terms[0].box.describe(point)}. The solution may blow up, it or a source may "
            "jump, the conditions may contradict each other or the equation, or it may need more "
            "effort."
        )
        return Verdict(review, residual, doubt, {})
    if doubt := _describe_poor_fit(review):
        return Verdict(review, residual, doubt, {})
    sensitivity = Sensitivity(review)
    amplification, loosest = sensitivity.amplification()
    if not amplification * _weighted_residual(review, laws) <= LARGEST_BOUND:
        name = (*terms[0].fields, *unknowns)[loosest]
        doubt = (
            f"The residual is small, but {name} could be quite different with one as small. "
            "A condition or measurements may be missing, the solution may blow up, or it is "
            "so sensitive that it needs more effort."
        )
    readings = sum(len(term.measured) for term in terms if term.measured is not None)
    if doubt or readings <= len(unknowns):  # then no misfit is left to show the noise
        return Verdict(review, residual, doubt, {})
    errors = sensitivity.standard_errors().tolist()
    return Verdict(review, residual, "", dict(zip(unknowns, errors, strict=True)))


def _weighted_residual(review: Review, laws: list[int]) -> float:
    """Return the rms that the task's residuals would have, if each result's were spread evenly."""
    squares = 0.0
    for term in laws:
        shares = np.maximum(abs(review.residuals[term]).mean(axis=1), LEAST_SHARE)
        squares += len(review.fresh.points[term]) * np.sum((shares * review.sizes[term]) ** 2)
    return max(math.sqrt(squares / review.fresh.residual_count), LEAST_WEIGHTED_RESIDUAL)


def _describe_poor_fit(review: Review) -> str:
    """Name a field whose measurements are missed by far more than their noise, if there is one."""
    ansatz = review.task.ansatz
    for field, points, misses in review.misses():
        scaled = points / (ansatz.box.high - ansatz.box.low)
        if _is_no_noise(scaled, misses / ansatz.spreads[field]):
            return (
                f"It misses the measured {review.task.terms[0].fields[field]} by more than "
                "noise would. A first guess may have led to a local minimum, or the equation or "
                "a condition may be wrong."
            )
    return ""


def _is_no_noise(points: Matrix, misses: Vector) -> bool:
    if len(misses) <= CHANCE_CORRELATION**2:
        return bool(np.mean(misses**2) > LARGEST_MISS_OF_FEW**2)
    first, second = KDTree(points).query(points, k=2)[1].T
    neighbours = np.where(first == np.arange(len(misses)), second, first)
    by_chance = CHANCE_CORRELATION * np.mean(misses**2) / math.sqrt(len(misses))
    return bool(np.mean(misses * misses[neighbours]) > max(by_chance, LARGEST_SHARED_MISS**2))


class Sensitivity:
    """The linearised problem, on new points and on those of training, which resolve any front."""

    def __init__(self, review: Review) -> None:
        task, self._w = review.task, review.w
        count = max(len(task.points[0]), POINTS_PER_WEIGHT * task.size)
        even = spread_points(task.terms, count, np.random.default_rng(0))
        points = [
            own if term.locus is None else np.vstack([new, own])
            for term, new, own in zip(task.terms, even, task.points, strict=True)
        ]
        self._task = Collocation(task.ansatz, task.terms, points, task.weights)
        products = sum(J.T @ J for _, J in self._task.jacobian_blocks(self._w))
        values, self._axes = np.linalg.eigh(np.nan_to_num(self._task.error_scale * products))
        self._curvatures = np.maximum(values, ROUNDING * (values[-1] or 1.0))

    def _solve(self, b: Vector) -> Vector:
        return np.asarray(self._axes @ (b @ self._axes / self._curvatures))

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
            v = self._solve(values.error_scale * transposed_times(times(v)))
        changes = np.linalg.norm(times(v).reshape(len(values.weights[0]), -1), axis=1)
        return float(np.sqrt(np.linalg.norm(v))), int(changes.argmax())

    def _values(self) -> Collocation:
        """Return a task whose residuals are the fields and the unknowns themselves."""
        ansatz, equation = self._task.ansatz, self._task.terms[0]
        fields, variables = len(ansatz.spreads), len(ansatz.box.names)

        def parts(*arguments: Any) -> tuple[Any, ...]:
            return *arguments[:fields], *arguments[fields + variables : -1]

        points = self._task.points[0][:PROBED_POINTS]
        is_flat = ansatz.evaluate(self._w, points).std(axis=0) < FLAT * ansatz.spreads
        scales = np.maximum(ansatz.spreads, np.where(is_flat, abs(ansatz.offsets), 0.0))
        weights = 1.0 / np.concatenate([scales, self._unknown_scales()])
        reads = tuple(FieldDerivative(field, ()) for field in range(fields))
        term = replace(equation, function=parts, reads=reads, results=len(weights))
        return Collocation(ansatz, [term], [points], [weights])

    def _unknown_scales(self) -> Vector:
        """Return the change in each unknown that would alter a term by its own size.

        An unknown's own value would not serve, since that may truly be zero.
        """
        units = self._task.ansatz.unknown_units
        effects = np.zeros(len(units))
        for term in range(len(self._task.terms)):
            block = next(self._task.blocks_of(term, self._w))
            slopes = np.linalg.norm(block.slopes[len(block.term.reads) :], axis=2)
            shares = slopes / np.linalg.norm(block.magnitudes(), axis=1)
            effects = np.fmax(effects, np.fmax.reduce(shares, axis=1))
        return np.divide(1.0, effects, out=units.copy(), where=np.isfinite(effects) & (effects > 0))

    def standard_errors(self) -> Vector:
        """Carry each measured field's misfit, as independent noise, through to the unknowns."""
        task, ansatz = self._task, self._task.ansatz
        variances = np.zeros(len(ansatz.unknown_units))
        for term in (i for i, term in enumerate(task.terms) if term.locus is None):
            blocks = list(task.blocks_of(term, self._w))
            misses = np.concatenate([block.residuals[0] for block in blocks])
            noise = misses @ misses / max(len(misses) - len(variances), 1)
            for unknown, direction in enumerate(np.eye(task.size)[ansatz.shape.size :]):
                influence = task.error_scale * self._solve(direction)
                variances[unknown] += noise * sum(np.sum(b.times(influence) ** 2) for b in blocks)
        return np.asarray(ansatz.unknown_units * np.sqrt(variances))
