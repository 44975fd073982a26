"""A fitted model of a table, and all that users may ask of it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix
from era_lab.data.notices import warn_of_losses
from era_lab.data.tables import Table
from era_lab.models.encoding import encode
from era_lab.models.insight.answers import LEVEL, Answers, choose
from era_lab.models.insight.assessment import Assessment
from era_lab.models.insight.curves import Curve, trace, typical_point
from era_lab.models.insight.effects import input_shares, pair_shares
from era_lab.models.insight.goals import Aim
from era_lab.models.insight.optimum import Optimum, find_optimum
from era_lab.models.insight.polytope import keeping_relations
from era_lab.models.insight.space import Space
from era_lab.models.points import place_of, with_values
from era_lab.models.polynomial import equations, form_of
from era_lab.models.predictor import Predictor
from era_lab.models.report import FitReport

REPORTED_TERMS = 30  # of an equation. The export has one of any length


class FittedModel(Predictor):
    """A model of a table, as `fit` and `load` return it.

    It encodes the inputs, averages the outputs of its networks, and decodes the targets.
    """

    def predict(self, X: Any) -> np.ndarray:
        """Return a value or a class for each row of X, or a row of values for several targets.

        X is a data frame, an array, a dict of columns or the path of a file. A prediction that
        overflows is NaN, or None for a class, with a warning.
        """
        return self._assess(X).predictions()

    def predict_proba(self, X: Any) -> Matrix:
        """Return each row's probability of each class, in the order of `classes.classes`."""
        return self._assess(X).probabilities()

    def interval(self, X: Any, level: float = LEVEL) -> tuple[Matrix, Matrix]:
        """Return the low and high ends between which a new observation lies with this probability.

        Each has the shape of `predict`.
        """
        return self._assess(X).interval(level)

    def doubts(self, X: Any) -> list[list[str]]:
        """List each row's missing values, unseen categories and values beyond training's range.

        A row with none of those may be a new combination, or one on which the networks differ.
        """
        return self._assess(X).doubts()

    def gradient(self, X: Any, target: Any = None) -> Matrix:
        """Return the derivatives of the prediction: rows by numeric inputs, in the user's units.

        Several targets, or the probabilities of classes, add an axis in the middle, unless `target`
        names one of them. Where an input has no value, its derivative is NaN.
        """
        return self._assess(X).gradient(target)

    def assess(self, X: Any) -> Assessment:
        """Run the networks once, for `predictions`, `probabilities`, `interval` and `doubts`."""
        return self._assess(X)

    def importance(self, target: Any = None) -> dict[str, float]:
        """Return each input's share of the variation in the prediction, the largest first.

        Several targets count equally, and classes together, unless `target` names one.
        """
        return input_shares(self, target)

    def interactions(self, target: Any = None) -> dict[tuple[str, str], float]:
        """Return, for pairs of the leading inputs, the share that the two have only together."""
        return pair_shares(self, target)

    def curves(
        self, at: Mapping[str, Any] | None = None, target: Any = None, level: float = LEVEL
    ) -> dict[str, Curve]:
        """Return the prediction and its band as each input in turn runs over its training range.

        The others stay at the values in `at`, or else at typical ones. Those that the training
        rows bound to it by a linear relation follow.
        """
        point = with_values(self.inputs, typical_point(self), at or {})
        held = [place_of(self.inputs, name) for name in at or {}]
        [point] = keeping_relations(self, point[None], held)
        response = choose(self, target)
        return {
            part.name: trace(self, point, [place], response, level)[0]
            for place, part in enumerate(self.inputs)
        }

    def optimise(
        self,
        goal: Aim | Mapping[Any, Aim],
        bounds: Mapping[str, Any] | None = None,
        fixed: Mapping[str, Any] | None = None,
        *,
        target: Any = None,
        constraints: Sequence[str] = (),
        continuous: Sequence[str] = (),
        level: float = LEVEL,
        extrapolate: bool = False,
        seed: int = 0,
    ) -> Optimum:
        """Find the inputs that give the highest or lowest prediction, or the nearest to a value.

        Args:
            goal: "max", "min" or a number; or a dict of these by target, for a compromise.
            bounds: For some inputs, (low, high), where None is no limit, or a list of categories.
                A target takes (low, high) too.
            fixed: For some inputs, a value.
            target: Which of several targets, or the class whose probability is meant.
            constraints: Linear ones, such as "a + 2 b <= 0.6". They are parsed, and never run.
            continuous: Inputs that may take fractions, though they held only whole numbers.
            level: Of the interval.
            extrapolate: Allow unfamiliar combinations, and bounds beyond the training ranges.
            seed: Decides the search's random choices.
        """
        space = Space(
            self, bounds or {}, fixed or {}, constraints or (), continuous or (), extrapolate
        )
        return find_optimum(self, goal, space, target, level, seed)

    def read(self, X: Any, **options: Any) -> Table:
        """Return every row of X, read as the training data were. The options are `ReadOptions`."""
        return self._read(X, self.inputs, options)

    def encode(self, X: Any) -> Matrix:
        """Return the networks' inputs for each row of X."""
        return encode(self.inputs, self._match(self._table(X), self.inputs))

    def outputs(self, inputs: Matrix) -> Matrix:
        """Return the weighted mean of the networks' outputs for encoded inputs."""
        return Answers(self, inputs).outputs

    def keep_report(self, report: FitReport) -> None:
        """Add what the model can say of itself."""
        costs = self.classes.costs if self.classes else []
        short = equations(self, REPORTED_TERMS)
        super().keep_report(replace(report, form=form_of(self), equations=short, costs=costs))

    def _table(self, X: Any, stacklevel: int = 3) -> Table:
        table = self.read(X)
        if not isinstance(X, Table):
            warn_of_losses(table.notices, stacklevel)
        return table

    def _assess(self, X: Any) -> Assessment:
        """Public methods call this directly, so that a warning points at their caller."""
        table = self._table(X, stacklevel=4)
        assessment = Assessment(self, table, self._match(table, self.inputs))
        if not isinstance(X, Table):
            warn_of_losses(assessment.notices, stacklevel=3)
        return assessment
