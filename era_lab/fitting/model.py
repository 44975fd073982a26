"""A fitted model and its file. Using one needs no compiler."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pydantic

from era_lab import __version__
from era_lab.core.arrays import Matrix
from era_lab.data.limits import check_size
from era_lab.data.notices import warn_of_losses
from era_lab.data.tables import Table
from era_lab.errors import InputError
from era_lab.fitting.dynamics.model import DynamicModel
from era_lab.fitting.encoding import Classes, Input, Number, Target, encode
from era_lab.fitting.insight.answers import LEVEL, Answers, choose
from era_lab.fitting.insight.assessment import Assessment
from era_lab.fitting.insight.curves import Curve, trace, typical_point
from era_lab.fitting.insight.effects import input_shares, pair_shares
from era_lab.fitting.insight.optimum import Optimum, find_optimum
from era_lab.fitting.insight.points import with_values
from era_lab.fitting.insight.space import Space
from era_lab.fitting.insight.summaries import Summaries
from era_lab.fitting.members import Member
from era_lab.fitting.report import Report
from era_lab.fitting.table_model import FORMAT, VERSION, TableModel


class FittedModel(TableModel):
    """A model of a table, as `fit` and `load` return it.

    It encodes the inputs, averages the outputs of its networks, and decodes the targets.
    """

    inputs: list[Input] = pydantic.Field(min_length=1)
    targets: list[Target] = pydantic.Field(min_length=1)
    members: list[Member] = pydantic.Field(min_length=1)
    summaries: Summaries | None = pydantic.Field(default=None, repr=False)  # version 1 had none
    training: dict[str, Any] = pydantic.Field(default_factory=dict, repr=False)  # a record only
    _report: Report | None = None

    @pydantic.model_validator(mode="after")
    def _fits_together(self) -> "FittedModel":
        if len(self.targets) > 1 and any(isinstance(t, Classes) for t in self.targets):
            raise ValueError("a target of classes must be the only target")
        if any(isinstance(part, Number) and part.log for part in self.inputs):
            raise ValueError("only a target may be logarithmic")
        if not {part.name for part in self.inputs} <= set(self.columns):
            raise ValueError("every input must be one of the columns")
        inputs = sum(len(part.features) for part in self.inputs)
        outputs = len(self.targets) if self.classes is None else self.classes.outputs
        if not all(m.takes(inputs) and m.layers[-1] == outputs for m in self.members):
            raise ValueError(f"each network must have {inputs} inputs and {outputs} outputs")
        if self.summaries is not None and not self.summaries.suit(self):
            raise ValueError("the summaries must be of these inputs and targets")
        return self

    @property
    def classes(self) -> Classes | None:
        """The target, if this is a classifier."""
        return self.targets[0] if isinstance(self.targets[0], Classes) else None

    @property
    def amounts(self) -> list[Number]:
        """The targets, unless this is a classifier."""
        return [target for target in self.targets if isinstance(target, Number)]

    @property
    def report(self) -> Report:
        """What `fit` found. A loaded model has all of it but the rows' own values."""
        if self._report is None:
            try:
                self._report = Report.of(self.training)
            except ValueError:
                raise InputError("This model's file holds no sound report of its fit.") from None
        return self._report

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

        The others stay at the values in `at`, or else at typical ones.
        """
        point = with_values(self.inputs, typical_point(self), at or {})
        response = choose(self, target)
        return {
            part.name: trace(self, point, [place], response, level)[0]
            for place, part in enumerate(self.inputs)
        }

    def optimise(
        self,
        goal: Literal["max", "min"] | float,
        bounds: Mapping[str, Any] | None = None,
        fixed: Mapping[str, Any] | None = None,
        *,
        target: Any = None,
        level: float = LEVEL,
        extrapolate: bool = False,
        seed: int = 0,
    ) -> Optimum:
        """Find the inputs that give the highest or lowest prediction, or the nearest to a value.

        Args:
            goal: "max", "min" or a number.
            bounds: For some inputs, (low, high), where None is no limit, or a list of categories.
            fixed: For some inputs, a value.
            target: Which of several targets, or the class whose probability is meant.
            level: Of the interval.
            extrapolate: Allow unfamiliar combinations, and bounds beyond the training ranges.
            seed: Decides the search's random choices.
        """
        space = Space(self, bounds or {}, fixed or {}, extrapolate)
        return find_optimum(self, goal, space, target, level, seed)

    def known_summaries(self) -> Summaries:
        if self.summaries is None:
            raise InputError(
                "This model's file is from an earlier release, and holds no summaries of its data. "
                "Fit it again to get intervals and the best settings."
            )
        return self.summaries

    def read(self, X: Any, **options: Any) -> Table:
        """Return every row of X, read as the training data were. The options are `ReadOptions`."""
        return self._read(X, self.inputs, options)

    def encode(self, X: Any) -> Matrix:
        """Return the networks' inputs for each row of X."""
        return encode(self.inputs, self._match(self._table(X), self.inputs))

    def outputs(self, inputs: Matrix) -> Matrix:
        """Return the weighted mean of the networks' outputs for encoded inputs."""
        return Answers(self, inputs).outputs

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


def load(path: str | os.PathLike[str]) -> FittedModel | DynamicModel:
    """Read a model that its `save` or `era-lab fit` wrote."""
    file = Path(path)
    try:
        check_size(file.stat().st_size, file)
        stored = json.loads(content := file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not an era-lab model: it is not JSON ({error}).") from None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise InputError(f"{file} is not an era-lab model.")
    if stored.get("version") == 1:
        content = json.dumps(stored := _upgraded(stored))
    if stored.get("version") != VERSION:
        raise InputError(
            f"{file} is in version {stored.get('version')!r:.20} of the model format, "
            f"but era-lab {__version__} reads versions 1 to {VERSION}."
        )
    kind = DynamicModel if stored.get("kind") == "dynamic" else FittedModel
    try:  # as JSON, which also refuses text that is not Unicode
        return kind.model_validate_json(content)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "its top"
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{file} is damaged at {place}: {reason}.") from None


def _upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept a category that is a number by its value, however it was typed."""
    inputs = stored.get("inputs")
    for part in inputs if isinstance(inputs, list) else ():
        if isinstance(part, dict) and part.get("kind") == "category":
            part["by_value"] = True
    return stored | {"version": 2}
