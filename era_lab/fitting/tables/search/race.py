"""Races the recipes on folds of the rows, spends what is left on the leaders, and mixes them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.fitting.tables.search import mixing, recipes, tuning
from era_lab.fitting.tables.search.losses import row_losses
from era_lab.fitting.tables.search.mixing import Mix, apportion
from era_lab.fitting.tables.search.relevance import correlations, effects, selected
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
    nets: list[PlannedNetwork] = field(default_factory=list)
    outputs: list[Matrix] = field(default_factory=list)  # for the rows that each did not see


class Race:
    def __init__(
        self,
        planner: NetworkPlanner,
        folds: list[Fold],
        deal: int,
        grouping: Grouping,
        *,
        every_row: bool,
    ) -> None:
        """Test the leaders on `every_row`; or else on one fold, and spend the rest on size.

        `deal` is how many folds cover the rows once.
        """
        self.planner, self.data, self.options = planner, planner.data, planner.options
        self.folds, self.deal, self._every_row = folds, deal, every_row
        dealt = np.concatenate([folds[0].training, *(fold.checking for fold in folds)])
        self.rows = np.flatnonzero(np.bincount(dealt))
        effort, rows = self.options.effort, len(self.rows)
        self.units = grouping.count(self.rows)  # independent things: groups, blocks or just rows
        self._is_doubtful = grouping.is_doubtful
        self._is_related = self.units < tuning.RELATED * rows
        is_free_to_stop = not every_row and not self.options.recipes  # named recipes must race
        self.is_long = is_free_to_stop and rows > tuning.LONG_TABLE * effort
        self._progress = (0.0, 0.0)

        budgeted = np.clip(rows, tuning.BUDGET_ROWS, tuning.MOST_BUDGET_ROWS)
        usual = tuning.BUDGET * (budgeted / tuning.BUDGET_ROWS) ** tuning.BUDGET_GROWTH
        self.budget: float = effort * max(usual, tuning.ROW_BUDGET * rows)
        self.size = (
            np.clip(rows, tuning.LEAST_WEIGHTS, tuning.USUAL_WEIGHTS) * effort**tuning.SIZE_GROWTH
        )

        seen = np.cumsum([len(fold.checking) for fold in folds])
        enough = int(np.searchsorted(seen, effort * tuning.OPENING_ROWS)) + 1
        self.opening = min(enough, deal, tuning.MOST_OPENING_FOLDS)  # folds

        self._waiting: list[Entrant] = []
        self.entrants: list[Entrant] = []
        self._scout: Entrant | None = None  # whose networks tell the later ones what matters
        self._correlations = cache(lambda fold: correlations(self.data, folds[fold].training))
        self._selected = cache(lambda fold: selected(self.data, folds[fold].training))
        self._effects = cache(partial(effects, data=self.data))

    def open(self) -> bool:
        """Train the polynomials and the scouts, and tell whether any was trained.

        The scouts are the first network, in each way of seeing the features that may suit them.
        """
        entrants = self._entrants()
        polynomials = [entrant for entrant in entrants if self._is_simple(entrant)]
        networks = [entrant for entrant in entrants if not self._is_simple(entrant)]
        scouts = networks[:1]
        if self.options.hidden is None:
            for entrant in networks:
                entrant.length = 1.0 if self._every_row else tuning.SHORT_TRIAL
            if self._has_few_that_matter():
                polynomials[:0] = [_twin(one, is_sparse=True) for one in polynomials[:1]]
                scouts += [_twin(one, is_sparse=True) for one in networks[:1]]
            if self.data.many_categories:
                scouts += [_twin(one, by_effects=True) for one in networks[:1]]
        self.entrants = [*polynomials, *scouts]
        self._train(self.entrants, self.opening, "trying the first recipes")
        if not self._judged():
            return False
        scouts = [entrant for entrant in scouts if entrant in self.entrants]
        is_solved = any(self._loss(one) <= mixing.EXACT for one in polynomials if one.nets)
        if scouts and not is_solved:
            best = min(scouts, key=self._loss)
            self._scout = best if self.options.hidden is None else None
            followers = [_twin(one, by_effects=best.by_effects) for one in networks[1:]]
            self._waiting = self._affordable(best, followers)
        return True

    def _has_few_that_matter(self) -> bool:
        if (features := self.data.features.shape[1]) < tuning.MANY_FEATURES:
            return False
        kept = int(np.count_nonzero(self._selected(0)))
        return 0 < kept <= tuning.FEW_MATTER * features

    def run(self, progress: tuple[float, float]) -> None:
        """Try the other networks, and give the leaders the rest of the budget."""
        self._progress = progress
        at_first = 1 if self.is_long else len(self._waiting)
        self._enter(self._waiting[:at_first], "more recipes")
        if not self._has_room_to_gain():
            return
        self._enter(self._waiting[at_first:], "more recipes")
        if self._is_doubtful:
            self._keep_close_fits()
        if self._every_row:
            self._cross_validate()
        else:
            self._grow_leaders()

    def _enter(self, entrants: list[Entrant], what: str) -> None:
        self.entrants += entrants
        self._train(entrants, self.opening, f"trying {len(entrants)} {what}")
        self._judged()

    def _entrants(self) -> list[Entrant]:
        options = self.options
        if options.hidden is None:
            chosen = recipes.racing(options.recipes, self._is_related and not self._is_doubtful)
            return [Entrant(recipe, self.size) for recipe in chosen]
        first = self._plan(
            Entrant(recipes.as_asked(options.hidden, True)[0], tuning.MOST_WEIGHTS), 0
        )
        asked = recipes.as_asked(options.hidden, self.planner.uses_evidence(first))
        if options.strategy is not None:  # they differ only in their decay, which it replaces
            asked = asked[:1]
        return [Entrant(recipe, tuning.MOST_WEIGHTS) for recipe in asked]

    def _is_simple(self, entrant: Entrant) -> bool:
        """Such a model wins unless the mix is clearly better."""
        return entrant.recipe.depth == 0 and not entrant.recipe.is_stiff

    def _affordable(self, first: Entrant, others: list[Entrant]) -> list[Entrant]:
        """Return as many as the budget allows, if each costs what the first did.

        Stiff recipes cost little, and any that the user named must race.
        """
        if self.options.recipes:
            return others
        share = tuning.OPENING_SHARE
        if self._every_row:
            share = max(self.opening / self.deal, share)
        count = max(int(share * self._left / self._work([first], self.opening)), 1)
        stiff = [entrant for entrant in others if entrant.recipe.is_stiff]
        return stiff + [entrant for entrant in others if entrant not in stiff][:count]

    def _keep_leaders(self) -> None:
        shares = mixing.best_shares(*self._evidence(self.entrants), self.data.is_classes)
        pairs = zip(self.entrants, shares, strict=True)
        self.entrants = [entrant for entrant, share in pairs if share or self._goes_first(entrant)]

    def _keep_close_fits(self) -> None:
        """New rows may come from the known groups, so a model must do justice to those too."""
        losses = [self.planner.loss(one.nets[0], one.nets[0].rows) for one in self.entrants]
        most = tuning.LOOSEST_FIT**2 * min(losses)
        self.entrants = [t for t, loss in zip(self.entrants, losses, strict=True) if loss <= most]

    def _goes_first(self, entrant: Entrant) -> bool:
        return entrant.recipe.is_polynomial or entrant is self._scout

    def _extend(self, folds: int, stage: str) -> None:
        self._train(
            [entrant for entrant in self.entrants if self._goes_first(entrant)], folds, stage
        )
        self._train(self.entrants, folds, stage)

    def _cross_validate(self) -> None:
        """Cover the rows once, and then deal them again for as long as the budget lasts."""
        if self._work(self.entrants, self.deal - self.opening) > self._left:
            self._keep_leaders()
        self._extend(self.deal, "training the leaders on every fold")
        for folds in range(2 * self.deal, len(self.folds) + 1, self.deal):
            if self.planner.trainer.halt:
                return
            if self._work(self.entrants, self.deal) > self._left:
                self._keep_leaders()
            if self._work(self.entrants, self.deal) > self._left:
                return
            self._extend(folds, "training on further folds")

    def _grow_leaders(self) -> None:
        """Train larger forms of the leaders, on more rows, for as long as that pays."""
        variance = self.data.targets[self.rows].var(axis=0).mean()
        loss = min(map(self._loss, self.entrants))
        is_noisy = self.data.is_classes or loss > tuning.QUIET * variance
        if is_noisy:
            self.budget -= tuning.NOISY_SAVING * self._left
        while self._has_room_to_gain() and not self.planner.trainer.halt:
            shares = mixing.best_shares(*self._evidence(self.entrants), self.data.is_classes)
            shares[[entrant.recipe.is_polynomial for entrant in self.entrants]] = 0.0
            if not shares.any():
                return
            work = tuning.ROUND_GROWTH * self.planner.spent
            is_last = self._left < 2.0 * work  # what would be left could not make a larger round
            allowed = (self._left if is_last else work) / (tuning.FINALISTS * self.opening)
            leaders = [self.entrants[place] for place in apportion(shares, tuning.FINALISTS)]
            grown = [self._grown(entrant, allowed) for entrant in leaders]
            self._enter(grown, "larger networks")
            before, loss = loss, min(map(self._loss, self.entrants))
            if is_last or loss > (1.0 - tuning.WORTH_GROWING) * before:
                return

    def _has_room_to_gain(self) -> bool:
        """Where the two best entrants agree, what they both miss is noise, which no size learns.

        A table that is not long always gets its budget, which is a few seconds.
        """
        if not self.is_long or len(self.entrants) < 2:
            return True
        outputs, targets, _ = self._evidence(sorted(self.entrants, key=self._loss)[:2])
        own_error = np.square(outputs[0] - outputs[1]).mean() / 2
        return bool(own_error > tuning.WORTH_GROWING * np.square(outputs[0] - targets).mean())

    def _grown(self, entrant: Entrant, allowed: float) -> Entrant:
        """Return the largest form of an entrant whose network takes no more than so much work."""
        grown = _twin(entrant, length=1.0, is_second_order=entrant.nets[0].is_second_order)
        while entrant.recipe.hidden is None and grown.weights < tuning.MOST_WEIGHTS:
            larger = replace(grown, weights=tuning.GROWTH_STEP * grown.weights)
            if self._plan(larger, 0).work > allowed:
                break
            grown = larger
        return grown

    # Training.

    @property
    def _left(self) -> float:
        return (1.0 - tuning.LAST_SHARE) * self.budget - self.planner.spent

    def _work(self, entrants: list[Entrant], folds: int) -> float:
        return folds * sum(entrant.nets[0].work for entrant in entrants if entrant.nets)

    def _plan(self, entrant: Entrant, fold: int) -> PlannedNetwork:
        rows, is_asked = self.folds[fold].training, entrant.recipe.hidden is not None
        if is_asked:
            relevance = np.ones(self.data.features.shape[1])
        elif entrant.is_sparse:
            relevance = self._selected(fold)
        elif self._scout is None or self._goes_first(entrant) or fold >= len(self._scout.nets):
            relevance = self._correlations(fold)
        else:
            relevance = self._effects(self._scout.nets[fold])
        most_work = self.budget
        if not is_asked:
            most_work /= max(2 * self.opening, tuning.LEAST_NETWORKS)
        if entrant.is_second_order is not None:
            most_work = np.inf if entrant.is_second_order else 0.0
        net = self.planner.plan(
            entrant.recipe,
            rows,
            relevance,
            entrant.weights,
            most_work / entrant.length,
            by_effects=entrant.by_effects,
        )
        return replace(net, epochs=max(round(entrant.length * net.epochs), 1))

    def _train(self, entrants: list[Entrant], folds: int, stage: str) -> None:
        """Give each entrant a network for each of the first so many folds."""
        wanted = [
            (entrant, fold) for entrant in entrants for fold in range(len(entrant.nets), folds)
        ]
        wanted.sort(key=lambda pair: pair[1])  # so that an interruption leaves whole folds
        nets = [self._plan(*pair) for pair in wanted]
        done = self.planner.spent + np.array([0.0, sum(net.work for net in nets)])
        first, last = tuning.RACE_PROGRESS * np.interp(done, (0.0, self.budget), self._progress)
        trained = self.planner.train(nets, stage, (first, last))
        for (entrant, fold), net in zip(wanted, trained, strict=True):
            if net is not None and len(entrant.nets) == fold:
                entrant.nets.append(net)
                entrant.outputs.append(net.outputs(self.data.features[self.folds[fold].checking]))

    # Judging.

    def _judged(self) -> int:
        """Drop what an interruption left behind, and return the folds that all entrants share."""
        folds = max((min(len(entrant.nets), self.opening) for entrant in self.entrants), default=0)
        self.entrants = [entrant for entrant in self.entrants if len(entrant.nets) >= max(folds, 1)]
        return min((len(entrant.nets) for entrant in self.entrants), default=0)

    def judged_folds(self) -> Sequence[Fold]:
        return self.folds[: self._judged()]

    def checked(self) -> Indices:
        return np.concatenate([fold.checking for fold in self.judged_folds()])

    def _evidence(self, entrants: list[Entrant]) -> tuple[Matrix, Matrix, Vector]:
        """Return the entrants' outputs for the checked rows, and their targets and weights."""
        rows, data = self.checked(), self.data
        outputs = np.array([np.vstack(entrant.outputs[: self._judged()]) for entrant in entrants])
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        return outputs, data.targets[rows], weights

    def _loss(self, entrant: Entrant) -> float:
        rows = np.concatenate([fold.checking for fold in self.folds[: len(entrant.nets)]])
        outputs, data = np.vstack(entrant.outputs), self.data
        return float(row_losses(outputs, data.targets[rows], data.is_classes).mean())

    def _shares(self, outputs: Matrix, targets: Matrix, weights: Vector) -> Vector:
        # On related rows, even the polynomials overfit, and deserve no favour.
        simple = 0 if self._is_related else len(list(filter(self._is_simple, self.entrants)))
        units = max(min(self.units, len(targets)), 2)
        is_classes, most = self.data.is_classes, self.options.networks
        shares = mixing.simplest_shares(outputs, targets, weights, is_classes, simple, units)
        if most == 1 and np.count_nonzero(shares) > 1:
            shares = -row_losses(outputs, targets, is_classes) @ weights
            return np.asarray(np.eye(len(shares))[shares.argmax()])
        if self.is_long:  # each member has yet to learn from many more rows
            most = most or tuning.FINALISTS
        shares[np.argsort(-shares, kind="stable")[most or len(shares) :]] = 0.0
        return np.asarray(shares / shares.sum())

    def out_of_fold(self) -> tuple[Matrix, Matrix]:
        """Return the mix's outputs for the checked rows, and its networks' scatter.

        Where there are several folds, each is judged by shares that its own rows did not choose.
        """
        outputs, targets, weights = self._evidence(self.entrants)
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

    def leaders(self) -> list[tuple[Entrant, float]]:
        shares = self._shares(*self._evidence(self.entrants)).tolist()
        pairs = [pair for pair in zip(self.entrants, shares, strict=True) if pair[1]]
        return sorted(pairs, key=lambda pair: -pair[1])

    def mix(self) -> Mix:
        """Return the leaders' networks: as many as the user asked for, if they trained so many."""
        entrants, shares = zip(*self.leaders(), strict=True)
        wanted, sharpening = self.options.networks, 1.0
        counts = [
            1 if t.recipe.is_polynomial else tuning.MOST_MEMBERS // len(entrants) for t in entrants
        ]
        if wanted is not None:
            extra = apportion(np.array(shares), wanted - len(entrants))
            counts = (1 + np.bincount(extra, minlength=len(entrants))).tolist()
        nets, parts = [], []
        for entrant, share, count in zip(entrants, shares, counts, strict=True):
            chosen = entrant.nets[:count]
            if wanted is not None:
                ranked = sorted(entrant.nets, key=lambda net: self.planner.loss(net, self.rows))
                chosen = ranked[:count]
            nets += chosen
            parts += [share / len(chosen)] * len(chosen)
        if self.data.is_classes:
            outputs, targets, weights = self._evidence(list(entrants))
            weights = weights * len(np.unique(self.checked())) / len(weights)
            sharpening = mixing.calibration(outputs, np.array(shares), targets, weights)
        return Mix(nets, np.array(parts), sharpening)


def _twin(entrant: Entrant, **changes: Any) -> Entrant:
    """Return an untrained entrant that differs only as given."""
    return replace(entrant, nets=[], outputs=[], **changes)
