"""Races the recipes on folds of the rows, and spends what is left of a budget on the leaders."""

import math
from dataclasses import replace
from functools import cache, partial
from itertools import cycle, islice

import numpy as np

from era_lab.core.arrays import Indices, Vector
from era_lab.fitting.tables.search import mixing, recipes, tuning, wide
from era_lab.fitting.tables.search.relevance import correlations, effects, selected
from era_lab.fitting.tables.search.standings import Entrant, Standings
from era_lab.fitting.tables.search.training import NetworkPlanner, PlannedNetwork
from era_lab.fitting.tables.validation.folds import Fold, Splitter


class Race(Standings):
    def __init__(
        self,
        planner: NetworkPlanner,
        folds: list[Fold],
        deal: int,
        splitter: Splitter,
        *,
        every_row: bool,
    ) -> None:
        """Test the leaders on `every_row`; or else on one fold, and spend the rest on size.

        `deal` is how many folds cover the rows once.
        """
        super().__init__(planner, folds, splitter.grouping)
        self.options, self.deal, self._every_row = planner.options, deal, every_row
        self._splitter, self._is_doubtful = splitter, splitter.grouping.is_doubtful
        self._may_widen = self.is_long and not every_row and self.options.is_automatic
        self._progress = (0.0, 0.0)

        effort, rows = self.options.effort, len(self.rows)
        budgeted = np.clip(rows, tuning.BUDGET_ROWS, tuning.MOST_BUDGET_ROWS)
        usual = tuning.BUDGET * (budgeted / tuning.BUDGET_ROWS) ** tuning.BUDGET_GROWTH
        self.budget: float = effort * max(usual, tuning.ROW_BUDGET * rows)
        self.size = (
            np.clip(rows, tuning.LEAST_WEIGHTS, tuning.USUAL_WEIGHTS) * effort**tuning.SIZE_GROWTH
        )

        seen = np.cumsum([len(fold.checking) for fold in folds])
        enough = int(np.searchsorted(seen, effort * tuning.OPENING_ROWS)) + 1
        self._opening = min(enough, deal, tuning.MOST_OPENING_FOLDS)  # folds

        self._waiting: list[Entrant] = []
        self._scout: Entrant | None = None  # whose networks tell the later ones what matters
        self._correlations = cache(lambda fold: correlations(self.data, folds[fold].training))
        self._selected = cache(lambda fold: selected(self.data, folds[fold].training))
        self._effects = cache(partial(effects, data=self.data))

    # The opening.

    def open(self) -> bool:
        """Train the polynomials and the scouts, and tell whether any was trained.

        The scouts are the first network, in each way of seeing the features that may suit them.
        """
        entrants = self._candidates()
        polynomials = [entrant for entrant in entrants if entrant.is_simple]
        networks = [entrant for entrant in entrants if not entrant.is_simple]
        scouts = networks[:1]
        if self.options.hidden is None:
            for entrant in networks:
                entrant.length = 1.0 if self._every_row else tuning.SHORT_TRIAL
            if self._has_few_that_matter():
                polynomials[:0] = [one.twin(is_sparse=True) for one in polynomials[:1]]
                scouts += [one.twin(is_sparse=True) for one in networks[:1]]
            if self.data.many_categories:
                scouts += [one.twin(by_effects=True) for one in networks[:1]]
                if self._may_widen:  # wide networks see categories in both ways
                    del scouts[0]
        self._enter([*polynomials, *scouts], "trying the first recipes")
        scouts = [entrant for entrant in scouts if entrant in self.entrants]
        is_solved = any(self.loss(one) <= mixing.EXACT for one in polynomials if one.nets)
        if scouts and not is_solved:
            best = min(scouts, key=self.loss)
            self._scout = best if self.options.hidden is None else None
            followers = [one.twin(by_effects=best.by_effects) for one in networks[1:]]
            self._waiting = self._affordable(best, followers)
        return bool(self.entrants)

    def _candidates(self) -> list[Entrant]:
        options = self.options
        if options.hidden is None:
            chosen = recipes.racing(options.recipes, self.is_related and not self._is_doubtful)
            return [Entrant(recipe, self.size) for recipe in chosen]
        own = Entrant(recipes.as_asked(options.hidden, True)[0], tuning.MOST_WEIGHTS)
        asked = recipes.as_asked(options.hidden, self.planner.uses_evidence(self._plan(own, 0)))
        if options.strategy is not None:  # they differ only in their decay, which it replaces
            asked = asked[:1]
        return [own.twin(recipe=recipe) for recipe in asked]

    def _has_few_that_matter(self) -> bool:
        if (features := self.data.features.shape[1]) < tuning.MANY_FEATURES:
            return False
        kept = int(np.count_nonzero(self._selected(0)))
        return 0 < kept <= tuning.FEW_MATTER * features

    def _affordable(self, first: Entrant, others: list[Entrant]) -> list[Entrant]:
        """Return as many as the budget allows, if each costs what the first did.

        Stiff recipes cost little, and any that the user named must race.
        """
        if self.options.recipes or self._may_widen:
            return others
        share = tuning.OPENING_SHARE
        if self._every_row:
            share = max(self._opening / self.deal, share)
        count = max(int(share * self._left / self._work([first], self._opening)), 1)
        stiff = [entrant for entrant in others if entrant.recipe.is_stiff]
        return stiff + [entrant for entrant in others if entrant not in stiff][:count]

    # The rest of the race.

    def run(self, progress: tuple[float, float]) -> None:
        """Try the other networks, and give the leaders the rest of the budget."""
        self._progress = progress
        if self._may_widen and self._scout is not None:
            self._widen(self._scout)
        else:
            self._enter(self._waiting, f"trying {len(self._waiting)} more recipes")
        if self._is_doubtful:
            self._keep_close_fits()
        if self._every_row:
            self._cross_validate()
        elif not self._may_widen:
            self._grow_leaders()

    def _widen(self, scout: Entrant) -> None:
        """Try two wide networks, and if they pay, train another on the best basis in full.

        On a quiet table two more small ones go first, since they may well reach the noise.
        """
        flexible = [scout, *(one for one in self._waiting if not one.recipe.is_stiff)]
        is_quiet, before = self._is_quiet(), self.mixed_loss()
        small = [one for one in self._waiting if one.recipe.is_stiff]
        if is_quiet:
            small += flexible[1:3]
        self._enter(small, f"trying {len(small)} more recipes")
        if is_quiet and self.two_best_agree():
            return
        trials = [self._widened(one, tuning.SHORT_TRIAL) for one in flexible[:2]]
        self._enter(trials, "trying wide networks")
        if self.planner.trainer.halt or self.mixed_loss() > (1.0 - tuning.WORTH_GROWING) * before:
            return
        basis = min((one for one in trials if one in self.entrants), key=self.loss).recipe.basis
        untried_first = [*flexible[len(trials) :], *flexible[: len(trials)]]
        alike = [one for one in untried_first if one.recipe.basis == basis]
        chosen = islice(cycle(alike), math.ceil(self.options.effort**0.5))
        self._enter([self._widened(one, 1.0) for one in chosen], "training wide networks")

    def _widened(self, entrant: Entrant, length: float) -> Entrant:
        recipe = wide.decayed(entrant.recipe, self.unexplained())
        return entrant.twin(recipe=recipe, length=length, is_wide=True, is_sparse=False)

    def _is_quiet(self) -> bool:
        """Size pays where little is unexplained. Elsewhere noise rules."""
        variance = self.data.targets[self.rows].var(axis=0).mean()
        loss = min(map(self.loss, self.entrants))
        return not self.data.is_classes and bool(loss <= tuning.QUIET * variance)

    def _keep_close_fits(self) -> None:
        """New rows may come from the known groups, so a model must do justice to those too."""
        losses = self._losses_in_known_groups()
        most = tuning.LOOSEST_FIT**2 * min(losses.values(), default=math.inf)
        self.entrants = [one for one in self.entrants if losses.get(one, 0.0) <= most]

    def _losses_in_known_groups(self) -> dict[Entrant, float]:
        """Judge on a random fold, since a network that learns the noise has a low training error.

        On a long table none can do that, so its training errors serve.
        """
        loss = self.planner.loss
        if self.is_long:
            return {one: loss(one.nets[0], one.nets[0].rows) for one in self.entrants}
        training, checking = next(self._splitter.at_random().folds(self.rows, tuning.USUAL_FOLDS))
        planned = [self.plan_on(one, training) for one in self.entrants]
        nets = self._spend(planned, "testing within groups")
        return {
            one: loss(net, checking) for one, net in zip(self.entrants, nets, strict=True) if net
        }

    def _cross_validate(self) -> None:
        """Cover the rows once, and then deal them again for as long as the budget lasts."""
        if self._work(self.entrants, self.deal - self._opening) > self._left:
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

    def _keep_leaders(self) -> None:
        pairs = zip(self.entrants, self.best_shares(), strict=True)
        self.entrants = [entrant for entrant, share in pairs if share or self._goes_first(entrant)]

    def _goes_first(self, entrant: Entrant) -> bool:
        return entrant.recipe.is_polynomial or entrant is self._scout

    def _extend(self, folds: int, stage: str) -> None:
        self._train(list(filter(self._goes_first, self.entrants)), folds, stage)
        self._train(self.entrants, folds, stage)

    def _grow_leaders(self) -> None:
        """Train larger forms of the leaders, on more rows, for as long as that pays."""
        loss = min(map(self.loss, self.entrants))
        if not self._is_quiet():
            self.budget -= tuning.NOISY_SAVING * self._left
        while not self.planner.trainer.halt:
            if self.is_long and self.two_best_agree():
                return
            shares = self.best_shares()
            shares[[one.recipe.is_polynomial for one in self.entrants]] = 0.0
            if not shares.any():
                return
            work = tuning.ROUND_GROWTH * self.planner.spent
            is_last = self._left < 2.0 * work  # what would be left could not make a larger round
            allowed = (self._left if is_last else work) / (tuning.FINALISTS * self._opening)
            leaders = [self.entrants[place] for place in mixing.apportion(shares, tuning.FINALISTS)]
            grown = [self._grown(entrant, allowed) for entrant in leaders]
            self._enter(grown, f"trying {len(grown)} larger networks")
            before, loss = loss, min(map(self.loss, self.entrants))
            if is_last or loss > (1.0 - tuning.WORTH_GROWING) * before:
                return

    def _grown(self, entrant: Entrant, allowed: float) -> Entrant:
        """Return the largest form of an entrant whose network takes no more than so much work."""
        grown = entrant.twin(length=1.0, is_second_order=entrant.nets[0].is_second_order)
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

    def _relevance(self, entrant: Entrant, fold: int) -> Vector:
        if entrant.recipe.hidden is not None:
            return np.ones(self.data.features.shape[1])
        if entrant.is_sparse:
            return self._selected(fold)
        if self._scout is None or self._goes_first(entrant) or fold >= len(self._scout.nets):
            return self._correlations(fold)
        return self._effects(self._scout.nets[fold])

    def _plan(self, entrant: Entrant, fold: int) -> PlannedNetwork:
        return self._planned(entrant, self.folds[fold].training, self._relevance(entrant, fold))

    def plan_on(self, entrant: Entrant, rows: Indices) -> PlannedNetwork:
        """Plan a network for any rows. Only its ranking of the features is the first fold's."""
        return self._planned(entrant, rows, self._relevance(entrant, 0))

    def _planned(self, entrant: Entrant, rows: Indices, relevance: Vector) -> PlannedNetwork:
        recipe, by_effects = entrant.recipe, entrant.by_effects
        if entrant.is_wide:
            return self.planner.plan_wide(recipe, rows, relevance, is_trial=entrant.length < 1.0)
        most_work = self.budget
        if recipe.hidden is None:
            most_work /= max(2 * self._opening, tuning.LEAST_NETWORKS)
        if entrant.is_second_order is not None:
            most_work = np.inf if entrant.is_second_order else 0.0
        most_work /= entrant.length
        net = self.planner.plan(
            recipe, rows, relevance, entrant.weights, most_work, by_effects=by_effects
        )
        return replace(net, epochs=max(round(entrant.length * net.epochs), 1))

    def _enter(self, entrants: list[Entrant], stage: str) -> None:
        """Train them on the opening's folds, and drop any that an interruption left behind."""
        self._train(entrants, self._opening, stage)
        entered = self.entrants + entrants
        folds = max((len(one.nets) for one in entered), default=0)
        self.entrants = [one for one in entered if one.nets and len(one.nets) == folds]

    def _train(self, entrants: list[Entrant], folds: int, stage: str) -> None:
        """Give each entrant a network for each of the first so many folds."""
        wanted = [
            (entrant, fold) for entrant in entrants for fold in range(len(entrant.nets), folds)
        ]
        wanted.sort(key=lambda pair: pair[1])  # so that an interruption leaves whole folds
        trained = self._spend([self._plan(*pair) for pair in wanted], stage)
        for (entrant, fold), net in zip(wanted, trained, strict=True):
            if net is not None and len(entrant.nets) == fold:
                entrant.nets.append(net)
                entrant.outputs.append(net.outputs(self.data.features[self.folds[fold].checking]))

    def _spend(self, nets: list[PlannedNetwork], stage: str) -> list[PlannedNetwork | None]:
        """Train them, and show their work as a share of the budget."""
        done = self.planner.spent + np.array([0.0, sum(net.work for net in nets)])
        first, last = tuning.RACE_PROGRESS * np.interp(done, (0.0, self.budget), self._progress)
        return self.planner.train(nets, stage, (first, last))
