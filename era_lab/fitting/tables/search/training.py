"""Turns a recipe and a fold into a run of the lab, with the method that its size allows."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector, thinned
from era_lab.core.running.stops import Stop
from era_lab.fitting.options import FitOptions
from era_lab.fitting.tables.search import monotony, wide
from era_lab.fitting.tables.search.bases import InputMap, levelled, view_of, with_effects
from era_lab.fitting.tables.search.losses import row_losses
from era_lab.fitting.tables.search.recipes import widest
from era_lab.fitting.trainer import Trainer
from era_lab.host.model_kinds import Recipe
from era_lab.host.specs import configure, is_absent
from era_lab.models.encoding import Feature
from era_lab.models.members import Member
from era_lab.network.architecture import Architecture
from era_lab.network.task import Network
from era_lab.scenarios.experiment import Experiment, compose

# `benchmarks/fit_quality.py` chose these, by error for CPU time.
LM_EPOCHS = 54
POLYNOMIAL_EPOCHS = 24  # only their decays take more than one
OTHER_EPOCHS = 250  # of a method that keeps no matrix
GLOBAL_STAGES = 5  # times those epochs, for a strategy that minimises several times over
MIN_PROGRESS = 1e-4  # a smaller relative fall does not show on new rows
LM_PATIENCE = 8  # epochs
NETWORK_DECAY_PACE = 1.3  # the most by which a decay may change in an epoch
POLYNOMIAL_DECAY_PACE = 5.0
ROWS_FOR_A_WEIGHT = 25  # more add little, until the last epochs on all of them
MOST_GROUPED_WEIGHTS = 1500  # beyond this one decay serves, which allows LM's dual form
# The weights that each input of a basis is taken to need.
ROOM = {"plain": 1, "products": 3, "gentle": 8, "normalised": 10, "ramps": 10, "cuts": 10}
FIRST_ORDER_ROOM = 5  # times as many weights, since they cost little without a matrix
MANY_CATEGORIES = 8  # in a column, whose indicators would crowd out the hidden units
VALIDATED = 6  # every sixth row, for a strategy that needs some
JUDGED_ROWS = 5000  # that rank the networks of one recipe

# The seconds that the parts of an epoch took on one core of an AMD EPYC.
CALL_SECONDS = 2e-4  # of Python, in each pass
UNIT_SECONDS = 1.6e-8  # for each unit and row
WEIGHT_SECONDS = 2e-10  # for each weight and row
LM_PASSES = 1.5  # in an epoch, beside those for J
OUTPUT_SECONDS = 6e-5  # for the backward pass of each further output
JACOBIAN_SECONDS = 8e-10  # for each element of J
PRODUCT_SECONDS = 3.5e-12  # for each multiplication of J'J
SOLVE_SECONDS = 7e-12  # times the cube of its order


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """A table in the networks' units."""

    features: Matrix
    targets: Matrix
    weights: Vector | None
    output: str  # the activation
    categories: list[slice]  # the features of each input that holds categories
    meanings: list[Feature]  # of the features
    is_log: bool  # whether the target is a logarithm
    wild_features: list[int]  # that had wild cells, and so may have more in new rows

    @property
    def many_categories(self) -> list[slice]:
        return [span for span in self.categories if span.stop - span.start >= MANY_CATEGORIES]

    @property
    def is_classes(self) -> bool:
        return self.output != "linear"

    def loss(self, outputs: Matrix, rows: Indices) -> float:
        """Return the weighted mean loss of these outputs for those rows."""
        losses = row_losses(outputs, self.targets[rows], self.is_classes)
        weights = None if self.weights is None else self.weights[rows]
        return float(np.average(losses, weights=weights))


@dataclass(frozen=True, eq=False)
class PlannedNetwork:
    """A network, before or after training."""

    recipe: Recipe
    view: InputMap
    shape: Architecture
    rows: Indices  # that it learns from
    is_second_order: bool
    epochs: int
    weights: Vector | None = None
    stop: Stop = Stop.RUNNING
    is_wide: bool = False  # whether it learns from batches of rows

    def outputs(self, features: Matrix) -> Matrix:
        return self.member.outputs(features)

    @cached_property
    def member(self) -> Member:
        assert self.weights is not None
        shape, w = self.view.absorb(self.shape, self.weights)
        return Member(
            layers=list(shape.layers),
            activation=self.recipe.activation,
            output=str(shape.output),
            direct=shape.direct,
            basis=self.view.basis,
            weights=w.tolist(),
        )

    @property
    def work(self) -> float:
        return self.epochs * epoch_work(self.shape, len(self.rows), self.is_second_order)


def epoch_work(shape: Architecture, rows: int, is_second_order: bool) -> float:
    """In about seconds of one core. It is counted, never timed, so that a fit repeats exactly."""
    units, outputs = sum(shape.layers[1:]), shape.layers[-1]
    passes = CALL_SECONDS + rows * (UNIT_SECONDS * units + WEIGHT_SECONDS * shape.size)
    if not is_second_order:
        return passes
    small, large = sorted((shape.size, rows * outputs))
    order = shape.size if shape.size <= MOST_GROUPED_WEIGHTS else small
    overhead = LM_PASSES * passes + OUTPUT_SECONDS * (outputs - 1)
    jacobian, product = JACOBIAN_SECONDS * small * large, PRODUCT_SECONDS * order * small * large
    return overhead + jacobian + product + SOLVE_SECONDS * order**3


class NetworkPlanner:
    """Plans networks for one table, and trains them as the user's options ask."""

    def __init__(self, data: EncodedRows, options: FitOptions, trainer: Trainer) -> None:
        self.data, self.options, self.trainer = data, options, trainer
        self.spent = 0.0
        self._directions = monotony.feature_directions(data.meanings, options.monotone)
        self._starts = itertools.count()
        self._strategy = self._optimiser = None
        if not is_absent(options.strategy):
            self._strategy = configure("strategy", options.strategy)
        if options.optimiser is not None:
            self._optimiser = configure("optimiser", options.optimiser, options.step)
        parts = self._strategy.walk() if self._strategy else ()
        self.needs = frozenset[str]().union(*(part.needs for part in parts))

    def plan(
        self,
        recipe: Recipe,
        rows: Indices,
        relevance: Vector,
        weights: float,
        most_work: float,
        *,
        by_effects: bool = False,
    ) -> PlannedNetwork:
        """Size a network to about so many weights. LM trains it, if that is no more work.

        With `by_effects`, it sees a column of many categories only through their effects.
        """
        categories = self.data.many_categories if by_effects and not recipe.is_polynomial else []
        net = self._sized(recipe, rows, relevance, weights, categories)
        work = net.work / net.epochs * max(net.epochs, POLYNOMIAL_EPOCHS)
        if self._second_order(is_affordable=work <= most_work):
            return net
        if self._optimiser is None:
            net = self._sized(recipe, rows, relevance, FIRST_ORDER_ROOM * weights, categories)
        return replace(net, is_second_order=False, epochs=self._epochs(OTHER_EPOCHS))

    def plan_wide(
        self, recipe: Recipe, rows: Indices, relevance: Vector, *, is_trial: bool
    ) -> PlannedNetwork:
        """It sees a column of many categories both through their effects and one by one."""
        data, effort = self.data, self.options.effort
        weights, epochs = wide.extent(recipe, effort)
        visits = wide.TRIAL_VISITS * effort**0.5 if is_trial else epochs * wide.MOST_ROWS
        rows = thinned(rows, min(round(visits / wide.LEAST_TRIAL_EPOCHS), wide.MOST_ROWS))
        epochs = min(round(visits / len(rows)), epochs)
        relevance = np.maximum(relevance, wide.LEAST_RELEVANCE * relevance.max())
        viewed = thinned(rows, wide.VIEWED_ROWS)
        view = self._view(recipe, viewed, relevance, wide.MOST_INPUTS, data.many_categories)
        shape = widest(recipe, view.size, data.targets.shape[1], data.output, weights)
        return PlannedNetwork(recipe, view, shape, rows, False, self._epochs(epochs), is_wide=True)

    def _sized(
        self,
        recipe: Recipe,
        rows: Indices,
        relevance: Vector,
        weights: float,
        categories: list[slice],
    ) -> PlannedNetwork:
        data, size = self.data, round(weights * recipe.size)
        rows = thinned(rows, ROWS_FOR_A_WEIGHT * size)
        most = len(relevance) if recipe.hidden is not None else size // ROOM[recipe.basis]
        relevance = relevance.copy()
        for span in categories:
            relevance[span] = 0.0
        view = self._view(recipe, rows, relevance, most, categories)
        shape = widest(recipe, view.size, data.targets.shape[1], data.output, size)
        epochs = POLYNOMIAL_EPOCHS if recipe.is_polynomial else LM_EPOCHS
        return PlannedNetwork(recipe, view, shape, rows, True, self._epochs(epochs))

    def _view(
        self, recipe: Recipe, rows: Indices, relevance: Vector, most: int, categories: list[slice]
    ) -> InputMap:
        data = self.data
        features, targets = data.features[rows], data.targets[rows]
        for span in data.categories:
            # An unseen category's tiny shares would set the scale of a rare one's indicator.
            features[:, span] = features[:, span] == 1.0
        is_tamed = data.is_log and recipe.basis == "plain" and recipe.hidden is None
        view = view_of("tamed" if is_tamed else recipe.basis, features, targets, relevance, most)
        if data.wild_features and recipe.hidden is None:
            view = levelled(view, features, data.wild_features)
        if categories and view.basis is not None and not view.basis.products:
            view = with_effects(view, features, targets, categories)
        return monotony.unblended(view, self._directions)

    def _epochs(self, usual: int) -> int:
        is_global = self._strategy is not None and not self._strategy.component.is_regulariser
        return self.options.max_epochs or usual * (GLOBAL_STAGES if is_global else 1)

    def _second_order(self, is_affordable: bool) -> bool:
        if self._optimiser is not None:
            return "gauss-newton" in self._optimiser.needs
        if not is_absent(self.options.step):
            return bool(configure("step", self.options.step).component.family == "trust-region")
        return is_affordable or "gauss-newton" in self.needs

    def uses_evidence(self, net: PlannedNetwork) -> bool:
        return self.options.strategy is None and net.is_second_order and not net.recipe.is_stiff

    def method(self, net: PlannedNetwork) -> tuple[str, str]:
        """Name the optimiser and the strategy. Either may be empty."""
        if net.is_wide:
            return wide.OPTIMISER, "decay"
        optimiser = str(self._optimiser or ("lm" if net.is_second_order else "lbfgs"))
        if self.options.strategy is None:
            return optimiser, "bayes" if self.uses_evidence(net) else "decay"
        is_used = self._strategy is None or self._strategy.uses_optimiser
        return optimiser if is_used else "", str(self._strategy or "")

    def train(
        self, nets: Sequence[PlannedNetwork], stage: str, span: tuple[float, float]
    ) -> list[PlannedNetwork | None]:
        """Return None for a network that an interruption kept from starting."""
        runs = [
            (partial(self._experiment, net), start if net.weights is None else 0)
            for net, start in zip(nets, self._starts, strict=False)
        ]
        self.spent += sum(net.work for net in nets)
        return [
            None if outcome is None else replace(net, weights=outcome.weights, stop=outcome.stop)
            for net, outcome in zip(nets, self.trainer.train(runs, stage, span), strict=True)
        ]

    def loss(self, net: PlannedNetwork, rows: Indices) -> float:
        sample = thinned(rows, JUDGED_ROWS)
        return self.data.loss(net.outputs(self.data.features[sample]), sample)

    def _experiment(self, net: PlannedNetwork) -> Experiment:
        data, options, recipe = self.data, self.options, net.recipe
        columns = [net.view.inputs(data.features[net.rows]), data.targets[net.rows]]
        if data.weights is not None:
            columns.append(data.weights[net.rows])
        aside = np.zeros(len(net.rows), bool)
        if "validation" in self.needs:
            aside[1::VALIDATED] = True
        inputs, targets, *weights = (column[~aside] for column in columns)
        task = Network(
            inputs,
            targets,
            net.shape.layers[1:-1],
            recipe.activation,
            data.output,
            loss="cross-entropy" if data.is_classes else recipe.loss,
            direct=recipe.direct,
            row_weights=weights[0] if weights else None,
            validation=tuple(column[aside] for column in columns) if aside.any() else None,
            kernels=False,  # each shape would take longer to compile than to train
        )
        if self._directions.any():
            monotony.bound_signs(task, net.view, self._directions)
        run: dict[str, Any] = {
            "starts": net.weights,
            "goal": 0.0,
            "seed": options.seed,
            "max_epochs": net.epochs,
        }
        if net.is_wide:
            method = wide.method(net.epochs, recipe.alpha, is_trained=net.weights is not None)
            return compose(task, **method, **run)
        step = options.step
        if step is None and options.optimiser is None and net.is_second_order:
            step = "nielsen-trust" if self.method(net)[0] else None
        return compose(
            task,
            options.optimiser or self.method(net)[0] or None,
            step,
            self._regulariser(net) if options.strategy is None else options.strategy,
            **run,
            min_progress=MIN_PROGRESS,
            patience=LM_PATIENCE if net.is_second_order else None,
        )

    def _regulariser(self, net: PlannedNetwork) -> dict[str, Any]:
        recipe = net.recipe
        if not self.uses_evidence(net):
            alpha = recipe.alpha * len(net.rows) if recipe.is_stiff else recipe.alpha
            return {"name": "decay", "alpha": alpha}
        return {
            "name": "bayes",
            "alpha": recipe.alpha,
            "caution": recipe.caution,
            "groups": "inputs" if net.shape.size <= MOST_GROUPED_WEIGHTS else "all",
            "pace": POLYNOMIAL_DECAY_PACE if recipe.is_polynomial else NETWORK_DECAY_PACE,
            "trained": net.weights is not None,
        }
