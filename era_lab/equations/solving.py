"""`solve`: two networks race, and the better trains on until fresh points show no gain."""

from collections.abc import Callable

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.equations.collocation import Collocation
from era_lab.equations.horizon import anchored, drift, shortened, time_of
from era_lab.equations.rounds import Growable, Training

RACE_ROUNDS = 3  # few, since the loser's work is wasted
TOLERANCE = 3e-7  # of the relative residual, at an effort of 1
WORK = 1e12  # multiplications at an effort of 1: some 300 epochs in two variables
ROUGH = 1e-3  # a relative residual above this is no answer yet,
OVERTIME = 3.0  # and may take so many times that work
LEAST_GAIN = 1.3  # a smaller fall of the residual could be the luck of the fresh points
PATIENCE = 8  # rounds without that gain, after which it stops
ROUGH_PATIENCE = 3  # the same, before a rough solution is sought again by a growing horizon
FIRST_STRIDE = 0.125  # of the horizon, as a share of the whole time
LEAST_STRIDE = 0.01  # a horizon that cannot move so far has met a blow-up
STRIDE_GROWTH = 1.5  # less than the halving after a failure, which wastes a training
MOST_DRIFT = 0.01  # a longer horizon that moves the earlier solution more has passed a blow-up
EASY_ROUNDS = 2  # a stride that takes no more is followed by a longer one


class Search:
    """Its `leader` is the best training so far, whenever it is interrupted."""

    def __init__(
        self,
        growth: Growable,
        effort: float,
        random: np.random.Generator,
        show: Callable[[str], object],
    ) -> None:
        self._growth, self._effort, self._random, self._show = growth, effort, random, show
        self._tolerance = TOLERANCE / max(effort, effort**2)
        self._rounds = 0
        self._work = 0.0
        self._where = ""  # for reports of progress
        self.leader: Training | None = None
        self.reached = 0.0  # the share of the time over which a growing horizon has succeeded

    def run(self, starts: list[tuple[Collocation, Vector]]) -> None:
        trainings = [Training(task, w, self._growth, self._random) for task, w in starts]
        for training in trainings * RACE_ROUNDS:
            self._advance(training)
            self.leader = min((each for each in trainings if each.rounds), key=Training.score)
            if self.leader.score() < self._tolerance:
                return
        assert self.leader is not None
        task, w = starts[trainings.index(self.leader)]
        self._train(self.leader, ROUGH, ROUGH_PATIENCE)
        if self.leader.score() > ROUGH and time_of(task.terms) is not None:
            self.leader = self._march(task, w) or self.leader
        self._train(self.leader, self._tolerance, PATIENCE)

    def _train(self, training: Training, goal: float, patience: int) -> None:
        while training.score() > goal and training.gain(patience) > LEAST_GAIN:
            if self._is_spent(is_rough=training.score() > ROUGH):
                return
            self._advance(training)

    def _march(self, task: Collocation, w: Vector) -> Training | None:
        """Lengthen the horizon in strides, and return a training over the whole time, or none."""
        terms, stride, earlier = task.terms, FIRST_STRIDE, None
        while self.reached < 1.0:
            if stride < LEAST_STRIDE or self._is_spent(is_rough=True):
                return None
            share = min(self.reached + stride, 1.0)
            short = shortened(task, terms, share, self._random)
            if earlier is not None:
                short = anchored(short, earlier)
            training = Training(short, w, self._growth, self._random)
            self._where = f" over the first {share:.0%} of the time"
            self._advance(training)
            self._train(training, ROUGH, ROUGH_PATIENCE)
            self._where = ""
            if training.score() > ROUGH or (earlier and drift(training.best, earlier) > MOST_DRIFT):
                stride = (share - self.reached) / 2.0
                continue
            self.reached, earlier = share, training.best
            task, w = earlier.task, earlier.w
            if training.rounds <= EASY_ROUNDS:
                stride *= STRIDE_GROWTH
        training = Training(
            shortened(task, terms, 1.0, self._random), w, self._growth, self._random
        )
        training.consider(w)
        return training

    def _is_spent(self, is_rough: bool) -> bool:
        return self._work > WORK * self._effort * (OVERTIME if is_rough else 1.0)

    def _advance(self, training: Training) -> None:
        self._work += training.advance()
        self._rounds += 1
        self._show(f"Round {self._rounds}: residual {training.score():.1e}{self._where}")
