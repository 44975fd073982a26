"""`solve`: one start after another is trained, until a solution has converged."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.equations import starts
from era_lab.equations.collocation import Collocation
from era_lab.equations.horizon import anchored, drift, shortened, time_of
from era_lab.equations.rounds import Choices, Training

TOLERANCE = 2e-7  # of the relative residual, at an effort of 1
WORK = 4e11  # multiplications for a start, at an effort of 1: some 150 epochs in two variables
OVERTIME = 4.0  # times that work may be spent in all, while nothing has converged
ROUGH = 1e-3  # a start that stalls above this residual is given up
SOLVED = 3e-6  # a doubt that remains below this is about the problem, and not about the start
LEAST_GAIN = 1.3  # a smaller fall of the residual could be the luck of the fresh points
STEEP_GAIN = 10.0  # a round that gains a digit is worth another, though the work is spent
PATIENCE = 8  # rounds without that gain, which make a stall
ROUGH_PATIENCE = 3  # the same for a rough solution
DATA_FIRST = 300.0  # an emphasis that has the network trace the measurements before it obeys a law
FIRST_STRIDE = 0.125  # of a growing horizon, as a share of the whole time
LEAST_STRIDE = 0.01  # a horizon that cannot move so far has met a blow-up
STRIDE_GROWTH = 1.5  # less than the halving after a failure, which wastes a training
STRIDE_GOAL = 1e-4  # the residual to aim for, since later strides build on this one
MOST_DRIFT = 0.01  # a longer horizon that moves the earlier solution more has passed a blow-up
EASY_ROUNDS = 3  # a stride that takes no more is followed by a longer one


class Search:
    """Its `leader` is the best training so far, whenever it is interrupted."""

    def __init__(
        self,
        choices: Choices,
        effort: float,
        random: np.random.Generator,
        show: Callable[[str], object],
    ) -> None:
        self._choices, self._random, self._show = choices, random, show
        self._tolerance = TOLERANCE / max(effort, effort**2)
        self._allowance = WORK * effort
        self._persistence = math.sqrt(max(effort, 1.0))
        self._work = 0.0
        self._rounds = 0
        self._where = ""  # for reports of progress
        self._trainings: list[Training] = []  # over the whole domain
        self._answer: Training | None = None
        self.reached = 0.0  # the share of the time over which a growing horizon has succeeded

    @property
    def leader(self) -> Training | None:
        begun = [training for training in self._trainings if training.rounds]
        return self._answer or min(begun, key=Training.shortfall, default=None)

    def run(self, task: Collocation) -> None:
        for training in self._attempts(task):
            self._trainings.append(training)
            began = self._work
            self._train(training, ROUGH, ROUGH_PATIENCE)
            if training.score() <= ROUGH:
                self._finish(training, began)
            if self._answer or self._is_spent():
                return
        assert self.leader is not None
        self._finish(self.leader, self._work)

    def _attempts(self, task: Collocation) -> Iterator[Training]:
        def drawn(start: starts.Start) -> tuple[Collocation, Vector]:
            return start.drawn(task, self._choices.activation, self._random)

        yield self._begin(*drawn(starts.USUAL))
        if task.terms[0].unknowns and any(term.locus is None for term in task.terms):
            yield self._begin(*drawn(starts.USUAL), DATA_FIRST)
        yield self._begin(*drawn(starts.THIN_LAYERS))
        if time_of(task.terms) is not None and (marched := self._march(*drawn(starts.USUAL))):
            yield marched
        yield self._begin(*drawn(starts.WAVES))
        yield self._begin(*drawn(starts.THINNER_LAYERS))

    def _begin(self, task: Collocation, w: Vector, emphasis: float = 1.0) -> Training:
        return Training(task, w, self._choices, self._random, emphasis)

    def _finish(self, training: Training, began: float) -> None:
        """Train to the tolerance, and into overtime if the allowance leaves a doubt."""
        for limit in (began + self._allowance, np.inf):
            self._train(training, self._tolerance, PATIENCE, limit)
            if not training.verdict().doubt or training.shortfall() < SOLVED:
                self._answer = training
                return

    def _train(self, training: Training, goal: float, patience: int, limit: float = np.inf) -> None:
        patience = round(patience * self._persistence)
        if not training.rounds:
            self._advance(training)
        while training.score() > goal and training.gain(patience) > LEAST_GAIN:
            if (self._work > limit and training.gain(1) < STEEP_GAIN) or self._is_spent():
                return
            self._advance(training)

    def _march(self, task: Collocation, w: Vector) -> Training | None:
        """Lengthen the horizon in strides, and return a training over the whole time, or none."""
        terms, stride, earlier = task.terms, FIRST_STRIDE, None
        while self.reached < 1.0:
            if stride < LEAST_STRIDE or self._is_spent():
                return None
            share = min(self.reached + stride, 1.0)
            short = shortened(task, terms, share, self._random)
            training = self._begin(short if earlier is None else anchored(short, earlier), w)
            self._where = f" over the first {share:.0%} of the time"
            self._train(training, STRIDE_GOAL, ROUGH_PATIENCE)
            self._where = ""
            if training.score() > ROUGH or (earlier and drift(training.best, earlier) > MOST_DRIFT):
                stride = (share - self.reached) / 2.0
                continue
            self.reached, earlier = share, training.best
            task, w = earlier.task, earlier.w
            if training.rounds <= EASY_ROUNDS:
                stride *= STRIDE_GROWTH
        training = self._begin(shortened(task, terms, 1.0, self._random), w)
        training.consider(w)
        return training

    def _is_spent(self) -> bool:
        return self._work > OVERTIME * self._allowance

    def _advance(self, training: Training) -> None:
        self._work += training.advance()
        self._rounds += 1
        self._show(f"Round {self._rounds}: residual {training.score():.1e}{self._where}")
