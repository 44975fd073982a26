"""The entrants of a race, and what the rows that they never saw say of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.fitting.tables.search import mixing, tuning
from era_lab.fitting.tables.search.losses import row_losses
from era_lab.fitting.tables.search.mixing import Mix, apportion
from era_lab.fitting.tables.search.training import NetworkPlanner, PlannedNetwork
from era_lab.fitting.tables.validation.folds import Fold, Grouping
from era_lab.host.model_kinds import Recipe


@dataclass(eq=False)
class Entrant:
    """One recipe at one size, with a network for each of the first few folds."""

    recipe: Recipe
    weights: float
    length: float = 1.0  # times the usual epochs
    is_second_order: bool | None = None  # by default, its size decides
    is_sparse: bool = False  # whether it sees only the features that forward selection finds
    by_effects: bool = False  # whether it sees many categories only through their effects
    is_wide: bool = False  # whether it learns from batches, with many times the weights
    nets: list[PlannedNetwork] = field(default_factory=list)
    outputs: list[Matrix] = field(default_factory=list)  # for the rows that each did not see

    @property
    def is_simple(self) -> bool:
        """Such a model wins unless the mix is clearly better."""
        return self.recipe.depth == 0 and not self.recipe.is_stiff

    def twin(self, **changes: Any) -> "Entrant":
        """Return an untrained entrant that differs only as given."""
        return replace(self, nets=[], outputs=[], **changes)


class Standings:
    """Every entrant has a network for the first fold at least."""

    def __init__(self, planner: NetworkPlanner, folds: list[Fold], grouping: Grouping) -> None:
        self.planner, self.data, self.folds = planner, planner.data, folds
        self.entrants: list[Entrant] = []
        dealt = np.concatenate([folds[0].training, *(fold.checking for fold in folds)])
        self.rows = np.flatnonzero(np.bincount(dealt))
        self._units = grouping.count(self.rows)  # independent things: groups, blocks or just rows
        self.is_related = self._units < tuning.RELATED * len(self.rows)
        self.is_long = len(self.rows) > tuning.LONG_TABLE

    def judged_folds(self) -> Sequence[Fold]:
        """Return the folds for which every entrant has a network."""
        return self.folds[: min(len(entrant.nets) for entrant in self.entrants)]

    def checked(self) -> Indices:
        return np.concatenate([fold.checking for fold in self.judged_folds()])

    def _evidence(self) -> tuple[Matrix, Matrix, Vector]:
        """Return the entrants' outputs for the checked rows, and their targets and weights."""
        rows, data, folds = self.checked(), self.data, len(self.judged_folds())
        outputs = np.array([np.vstack(entrant.outputs[:folds]) for entrant in self.entrants])
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        return outputs, data.targets[rows], weights

    def loss(self, entrant: Entrant) -> float:
        rows = np.concatenate([fold.checking for fold in self.folds[: len(entrant.nets)]])
        return self.data.loss(np.vstack(entrant.outputs), rows)

    def best_shares(self) -> Vector:
        """Return each entrant's share of the mix with the least loss."""
        return self._worthwhile(mixing.best_shares(*self._evidence(), self.data.is_classes))

    def _worthwhile(self, shares: Vector) -> Vector:
        """On a long table each member has yet to learn from many more rows, so few are kept."""
        if self.is_long:
            shares[shares < min(tuning.LEAST_LONG_SHARE, shares.max())] = 0.0
        return np.asarray(shares / shares.sum())

    def mixed_loss(self) -> float:
        outputs, _, _ = self._evidence()
        return self.data.loss(np.tensordot(self.best_shares(), outputs, 1), self.checked())

    def unexplained(self) -> float:
        """Return the share of the targets' variance that the best mix leaves."""
        outputs, targets, _ = self._evidence()
        misses = np.tensordot(self.best_shares(), outputs, 1) - targets
        return min(float(np.square(misses).mean() / (targets.var(axis=0).mean() or 1.0)), 1.0)

    def two_best_agree(self) -> bool:
        """If so, what they both miss is noise, which no larger network would learn."""
        if len(self.entrants) < 2:
            return False
        outputs, targets, _ = self._evidence()
        ranks = np.argsort([self.loss(entrant) for entrant in self.entrants])
        first, second = outputs[ranks[:2]]
        own_error = np.square(first - second).mean() / 2
        return bool(own_error <= tuning.WORTH_GROWING * np.square(first - targets).mean())

    def _shares(self, outputs: Matrix, targets: Matrix, weights: Vector) -> Vector:
        """Return the shares that the model takes, which favour few entrants and simple ones."""
        # On related rows, even the polynomials overfit, and deserve no favour.
        simple = 0 if self.is_related else sum(entrant.is_simple for entrant in self.entrants)
        units = max(min(self._units, len(targets)), 2)
        is_classes, most = self.data.is_classes, self.planner.options.networks
        shares = mixing.simplest_shares(outputs, targets, weights, is_classes, simple, units)
        if most == 1 and np.count_nonzero(shares) > 1:
            shares = -row_losses(outputs, targets, is_classes) @ weights
            return np.asarray(np.eye(len(shares))[shares.argmax()])
        shares[np.argsort(-shares, kind="stable")[most or len(shares) :]] = 0.0
        return self._worthwhile(shares)

    def out_of_fold(self) -> tuple[Matrix, Matrix]:
        """Return the mix's outputs for the checked rows, and its networks' scatter.

        Where there are several folds, each is judged by shares that its own rows did not choose.
        """
        outputs, targets, weights = self._evidence()
        rows, folds = self.checked(), self.judged_folds()
        shares = np.empty(outputs.shape[:2])
        for fold, end in zip(folds, np.cumsum([len(f.checking) for f in folds]), strict=True):
            others = np.isin(rows, fold.checking, invert=True) | (len(folds) == 1)
            chosen = self._shares(outputs[:, others], targets[others], weights[others])
            shares[:, end - len(fold.checking) : end] = chosen[:, None]
        if self.data.is_classes:
            outputs = mixing.sharpened(outputs, self.mix().sharpening)
        mixed = (shares[..., None] * outputs).sum(axis=0)
        scatter = np.sqrt((shares[..., None] * (outputs - mixed) ** 2).sum(axis=0))
        return mixed, scatter

    def leaders(self) -> tuple[list[Entrant], Vector]:
        """Return the entrants that the model takes, and their shares, the largest first."""
        shares = self._shares(*self._evidence())
        places = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        return [self.entrants[place] for place in places], shares[places]

    def mix(self) -> Mix:
        """Return the leaders' networks: as many as the user asked for, if they trained so many."""
        leaders, shares = self.leaders()
        chosen = self._networks_of(leaders, shares)
        counts = [len(nets) for nets in chosen]
        sharpening = 1.0
        if self.data.is_classes:
            outputs, targets, weights = self._evidence()
            places = [self.entrants.index(one) for one in leaders]
            weights = weights * len(np.unique(self.checked())) / len(weights)
            sharpening = mixing.calibration(outputs[places], shares, targets, weights)
        every_net = [net for nets in chosen for net in nets]
        return Mix(every_net, np.repeat(shares / counts, counts), sharpening)

    def _networks_of(self, leaders: list[Entrant], shares: Vector) -> list[list[PlannedNetwork]]:
        if (wanted := self.planner.options.networks) is None:
            members = tuning.MOST_LONG_MEMBERS if self.is_long else tuning.MOST_MEMBERS
            most = members // len(leaders)
            return [one.nets[: 1 if one.recipe.is_polynomial else most] for one in leaders]
        extra = np.bincount(apportion(shares, wanted - len(leaders)), minlength=len(leaders))
        return [
            sorted(one.nets, key=lambda net: self.planner.loss(net, self.rows))[: 1 + more]
            for one, more in zip(leaders, extra, strict=True)
        ]
