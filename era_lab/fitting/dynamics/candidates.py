"""Trains designs with a growing horizon, and judges them by free runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.fitting.dynamics import regressors, tuning
from era_lab.fitting.dynamics.designs import Design
from era_lab.fitting.dynamics.free_runs import FreeRuns
from era_lab.fitting.options import DynamicsOptions
from era_lab.fitting.trainer import Trainer
from era_lab.network.recurrent.kernel import Simulator
from era_lab.network.recurrent.records import Records
from era_lab.network.recurrent.structure import Structure
from era_lab.network.recurrent.task import LONGEST_HORIZON, SimulationTask, guards
from era_lab.scenarios.experiment import Experiment, compose


@dataclass(frozen=True, eq=False)
class Candidate:
    design: Design
    simulator: Simulator
    weights: Vector
    anchor: Vector | None  # its start, since decay towards 0 can switch off units for good
    horizon: int = 0  # of its latest training
    noise: float = np.inf  # of its misses in that training, which scales its decay
    score: float = np.inf  # lower is better
    doubt: float = 1.0  # the factor by which chance could change that
    is_stable: bool = True
    is_least_squares: bool = False  # whether it is an ARX model, fitted to one-step errors

    @property
    def decay(self) -> float:
        return self.design.decay * (tuning.PLAIN_DECAY if self.design.is_plain else self.noise)


class NarxTraining:
    """Trains on one set of records, and counts the work, in rough nanoseconds."""

    def __init__(self, records: Records, options: DynamicsOptions, trainer: Trainer) -> None:
        self.records, self.options, self.trainer = records, options, trainer
        self.spent = 0.0
        self.budget = (
            options.effort * tuning.BUDGET * max(len(records) / tuning.BUDGET_ROWS, 1.0) ** 0.5
        )
        self._random = np.random.default_rng(options.seed)
        self._products = cache(partial(regressors.products, records))
        self._short = FreeRuns.of(
            records, (0, len(records.signals)), tuning.SHORT_HORIZON, tuning.OBSERVED_ROWS
        )
        self._guards, self._far = guards(records), guards(records, tuning.FAR)
        outputs = records.measured[records.rows]
        extremes = np.nanmin(outputs, axis=0), np.nanmax(outputs, axis=0)
        often = tuning.LEAST_DWELLING + tuning.DWELLING * len(outputs)
        self._limits = tuple(
            np.where(np.sum(outputs == extreme, axis=0) > often, extreme, guard)
            for extreme, guard in zip(extremes, self._guards, strict=True)
        )

    @property
    def may_saturate(self) -> bool:
        return not np.array_equal(self._limits, self._guards)

    def limits(self, design: Design) -> tuple[Vector, ...]:
        if design.is_linear:
            return self._far
        return self._limits if design.saturates else self._guards

    def untrained(self, design: Design) -> Candidate:
        taps = design.taps(self.records.outputs)
        products = self._products(taps, design.degree)
        structure = Structure(self.records.outputs, taps, design.hidden, products)
        simulator = Simulator(
            structure, 1.0 if design.is_plain else self.records.output_scale, *self.limits(design)
        )
        task = SimulationTask(simulator, self.records, design.first_horizon)
        [w] = task.starts(self._random.random((1, task.size)))
        if design.is_plain:
            V = structure.matrices(w)[2]
            V[:] = self._random.normal(0.0, tuning.PLAIN_SPREAD, V.shape)
            return Candidate(design, simulator, w, None)
        return Candidate(design, simulator, w, w, 0, tuning.EXPECTED_FALL * task.noise(w))

    def least_squares(self, design: Design) -> Candidate:
        """Return the ARX model with a linear design's taps."""
        structure = Structure(self.records.outputs, design.taps(self.records.outputs))
        w = regressors.least_squares(self.records, structure).ravel()
        simulator = Simulator(structure, 1.0, *self._far)
        return Candidate(design, simulator, w, w, noise=0.0, is_least_squares=True)

    def adopt(self, candidate: Candidate) -> Candidate:
        low, high = self.limits(candidate.design)
        return replace(candidate, simulator=replace(candidate.simulator, low=low, high=high))

    def epoch_work(self, structure: Structure) -> float:
        """The costs were measured on one core of an AMD EPYC."""
        size, feedbacks = structure.size, np.sum(structure.sources < structure.outputs)
        simulating = 60 + 25 * structure.hidden
        differentiating = structure.outputs * size * (1.5 + feedbacks / 8 + size / 70)
        calling, solving = 1.2e5, size**3 / 30
        return float(calling + len(self.records) * (simulating + differentiating) + solving)

    def train(
        self,
        candidates: Sequence[Candidate],
        plans: Sequence[list[int]],
        last_epochs: int,
        stage: str,
        span: tuple[float, float],
    ) -> list[list[Candidate]]:
        """Take each through the horizons of its plan, side by side. Return it after each one."""
        histories = [[candidate] for candidate in candidates]
        count = max(map(len, plans), default=0)
        spans = pairwise(np.linspace(*span, count + 1))
        for left, part in zip(range(count, 0, -1), spans, strict=True):  # the plans end together
            due = [place for place, plan in enumerate(plans) if len(plan) >= left]
            starts = [replace(histories[i][-1], horizon=plans[i][-left]) for i in due]
            trained = self._train_once(
                starts, tuning.EPOCHS if left > 1 else last_epochs, stage, part
            )
            for place, candidate in zip(due, trained, strict=True):
                if candidate is not None:
                    histories[place].append(candidate)
        return [history[1:] for history in histories]

    def _train_once(
        self, starts: list[Candidate], epochs: int, stage: str, span: tuple[float, float]
    ) -> Iterator[Candidate | None]:
        """Train each at its horizon. Yield None for one that an interruption kept from starting."""
        tasks = [
            SimulationTask(start.simulator, self.records, start.horizon, start.decay, start.anchor)
            for start in starts
        ]
        runs = [
            (partial(self._experiment, task, start.weights, epochs), 0)
            for task, start in zip(tasks, starts, strict=True)
        ]
        outcomes = self.trainer.train(runs, stage, span)
        for start, task, outcome in zip(starts, tasks, outcomes, strict=True):
            if outcome is None:
                yield None
            else:
                structure = start.simulator.structure
                self.spent += tuning.STAGE_WORK + outcome.epochs * self.epoch_work(structure)
                w = outcome.weights
                yield replace(start, weights=w, noise=task.noise(w), is_least_squares=False)

    def finished(self, candidate: Candidate) -> Candidate:
        """Choose how it follows measurements, and see whether it stays bounded on new inputs."""
        simulator, w = candidate.simulator, candidate.weights
        simulator = self._short.with_best_observer(simulator, w, candidate.design.lags)
        return replace(candidate, simulator=simulator, is_stable=self._is_stable(simulator, w))

    def _experiment(self, task: SimulationTask, start: Vector, epochs: int) -> Experiment:
        options = self.options
        return compose(
            task,
            options.optimiser or "lm",
            options.step or (None if options.optimiser else tuning.STEP),
            starts=start,
            max_epochs=options.max_epochs or epochs,
            min_progress=tuning.MIN_PROGRESS,
            patience=tuning.PATIENCE,
        )

    def _is_stable(self, simulator: Simulator, w: Vector) -> bool:
        """Play the inputs backwards: their levels and spectrum are the same, their order is new."""
        records, (low, high) = self.records, self._guards
        signals, rows = records.signals.copy(), records.rows
        signals[rows, records.outputs :] = signals[rows[::-1], records.outputs :]
        backwards = replace(records, signals=signals)
        outputs = FreeRuns.of(backwards, (0, len(signals)), LONGEST_HORIZON, LONGEST_HORIZON).run(
            simulator, w
        )
        return bool(((low < outputs) & (outputs < high)).all())
