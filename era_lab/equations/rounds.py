"""One network's training in rounds, each on new points with new weights for the terms."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.core.engine import Engine, draw_batch
from era_lab.core.running.run import Run
from era_lab.equations.adaptation import Review, balanced
from era_lab.equations.collocation import Collocation
from era_lab.equations.verdict import Verdict, judge
from era_lab.errors import ComponentError, InputError
from era_lab.scenarios.experiment import compose

EPOCHS = 5  # in a round: more let a front slip between the points
FIRST_DAMPING = 1e-3  # as a share of the largest curvature
LEAST_DAMPING = 1e-20  # below the rounding of that curvature, so only to keep it positive
LEAST_SPREAD = 1e-3  # of the first one, or a field that is constant would be judged by its noise
UNIT_SHRINKAGE = 10.0  # the most in a round, so that an unknown can pass through zero
OVERFITTING = 2.0  # the residual on fresh points over that in training, above which they grow
POINT_GROWTH = 1.25  # small, since every later epoch pays for the points
MOST_ROWS_PER_WEIGHT = 10  # beyond which a lack of points is not the trouble
SLOW_ROUNDS = 4  # over which progress is judged, since that of one round is erratic
SLOW_GAIN = 2.0  # a network that gains less in those rounds is widened
WIDENING = 3  # units in each layer
# Noise must not bend the solution, so measurements count for less until their misfit is this small.
WEIGHTED_MISFITS = (1e-4, 5e-4)
MISFIT_OVER_RESIDUAL = 30.0  # in that range, since near 1 the unknowns move to suit the network
EMPHASIS_SHRINKAGE = 3.0  # the most in a round
FINAL_POINTS = 30_000  # to find narrow features, at about the cost of three epochs
# Work is counted in multiplications of J'J. These are the measured times of the rest, in that unit.
WORK_IN_A_CALL = 2.5e7  # of the task, whatever its size
WORK_IN_A_PASS = 45  # for each residual and weight
PASSES_BESIDE = 50  # what a round's Jacobians and its review take


class Descent(NamedTuple):
    w: Vector
    error: float
    damping: float  # as a share of the largest curvature
    work: float


def descend(task: Collocation, w: Vector, damping: float) -> Descent:
    """Run Levenberg-Marquardt, from the damping at which it last stopped."""
    dampings = [0.0]

    def observe(run: Run) -> None:
        dampings.append(run._region.damping or dampings[-1])

    experiment = compose(
        task, "lm", {"name": "anderson", "tau": damping}, runs=1, max_epochs=EPOCHS
    )
    engine = Engine(experiment.composition, experiment.settings, observe)
    batch = draw_batch(task, experiment.settings, 0, np.zeros(1, np.int64), w[None])
    try:
        engine.train(batch)
    except ComponentError as error:
        if isinstance(error.__cause__, InputError):  # it already names the user's function
            raise error.__cause__ from None
        raise
    curvature = task.error_scale * engine.run.model.matrix
    share = dampings[-1] / (curvature.diagonal().max() or 1.0)
    damping = min(max(share, LEAST_DAMPING), FIRST_DAMPING) if share > 0.0 else FIRST_DAMPING
    numbers, passes = task.residual_count * task.size, engine.run.functions + PASSES_BESIDE
    in_matrices = EPOCHS * (numbers * task.size + task.size**3)
    work = in_matrices + passes * (WORK_IN_A_PASS * numbers + WORK_IN_A_CALL)
    return Descent(batch.weights[0], engine.run.best_error, damping, work)


@dataclass(frozen=True)
class Choices:
    """What the user has chosen, which `solve` leaves as it is."""

    activation: str | None
    has_points: bool
    has_width: bool


class Training:
    """Keeps the next round's task and start, and the best solution that any round has left."""

    def __init__(
        self,
        task: Collocation,
        w: Vector,
        choices: Choices,
        random: np.random.Generator,
        emphasis: float = 1.0,
    ) -> None:
        """The measurements have that `emphasis` at first, where the other terms have 1."""
        self._choices, self._random = choices, random
        self._least_spreads = LEAST_SPREAD * task.ansatz.spreads
        self._damping = FIRST_DAMPING
        self._widened_at = 0
        self._is_measured = np.array([term.locus is None for term in task.terms])
        self._emphasis = np.where(self._is_measured, emphasis, 1.0)
        self._task, self._w = balanced(task, w, self._emphasis), w
        self._leaders: list[Review] = []  # the best solution after each round
        self._verdict: Verdict | None = None  # on the best

    @property
    def rounds(self) -> int:
        return len(self._leaders)

    @property
    def best(self) -> Review:
        return self._leaders[-1]

    def score(self, review: Review | None = None) -> float:
        """Return the size of a solution's relative residuals, by default of the best so far."""
        return float(np.linalg.norm(self._emphasis * (review or self.best).shares))

    def shortfall(self) -> float:
        """Return the score with measurements in full, by which trainings can be compared."""
        return float(np.linalg.norm(self.best.shares))

    def gain(self, rounds: int) -> float:
        """Return the factor by which the best score, or its laws' part, fell in the latest rounds.

        Noise in the measurements would hide that part's progress.
        """
        if rounds >= self.rounds:
            return math.inf
        earlier, is_law = self._leaders[-1 - rounds], ~self._is_measured
        before, now = (np.linalg.norm(each.shares[is_law]) for each in (earlier, self.best))
        return max(self.score(earlier) / (self.score() or 1.0), float(before / (now or 1.0)))

    def advance(self) -> float:
        """Train for a round, and return its work: about the number of multiplications."""
        descent = descend(self._task, self._w, self._damping)
        self._damping = descent.damping
        review = self.consider(descent.w)
        self._discount_noise(review)
        self._prepare(review, sum(review.squares) > OVERFITTING**2 * 2.0 * descent.error)
        return descent.work

    def consider(self, w: Vector) -> Review:
        """Review some weights of the present task, and keep them if they are the best."""
        review = Review(*self._rescaled(w), self._random)
        is_best = not self._leaders or self.score(review) < self.score()
        self._leaders.append(review if is_best else self.best)
        if is_best:
            self._verdict = None
        return review

    def verdict(self) -> Verdict:
        """Judge the best weights afresh, since the points that chose them could flatter them."""
        if self._verdict is None:
            best = self.best
            task = balanced(best.task, best.w, self._emphasis)
            self._verdict = judge(Review(task, best.w, self._random, FINAL_POINTS))
        return self._verdict

    def _rescaled(self, w: Vector) -> tuple[Collocation, Vector]:
        """Take the fields' scales and the unknowns' units from the solution so far."""
        task, ansatz = self._task, self._task.ansatz
        values = ansatz.evaluate(w, task.points[0])
        spreads = np.maximum(values.std(axis=0), self._least_spreads)
        units = np.maximum(abs(ansatz.unknowns(w)), ansatz.unknown_units / UNIT_SHRINKAGE)
        ansatz, w = ansatz.rescaled(w, values.mean(axis=0), spreads, units)
        return Collocation(ansatz, task.terms, task.points, task.weights), w

    def _discount_noise(self, review: Review) -> None:
        shares, is_measured = review.shares, self._is_measured
        residual = shares[~is_measured].max()
        allowed = max(residual, np.clip(MISFIT_OVER_RESIDUAL * residual, *WEIGHTED_MISFITS))
        wanted = allowed / np.maximum(shares[is_measured], allowed)
        least = self._emphasis[is_measured] / EMPHASIS_SHRINKAGE
        self._emphasis[is_measured] = np.maximum(wanted, least)

    def _prepare(self, review: Review, is_overfitted: bool) -> None:
        """Set the next round's task, with more points or more units if it lacks them."""
        ansatz, w, growth = review.task.ansatz, review.w, 1.0
        has_room = review.task.residual_count < MOST_ROWS_PER_WEIGHT * ansatz.size
        is_slow = (
            self.rounds >= self._widened_at + SLOW_ROUNDS and self.gain(SLOW_ROUNDS) < SLOW_GAIN
        )
        if is_overfitted and has_room:
            growth = POINT_GROWTH
        elif is_slow and not self._choices.has_width:
            ansatz, w = ansatz.widened(w, WIDENING, self._random)
            growth, self._widened_at = ansatz.size / review.task.size, self.rounds
        task = review.resampled(1.0 if self._choices.has_points else growth)
        task = Collocation(ansatz, task.terms, task.points, task.weights)
        self._task, self._w = balanced(task, w, self._emphasis), w
