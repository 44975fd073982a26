"""`era_lab.fit` as scikit-learn estimators."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from era_lab.data.sources import as_table
from era_lab.data.tables import Table
from era_lab.fitting.api import fit
from era_lab.models.table import FittedModel

try:
    from joblib import effective_n_jobs  # type: ignore[import-untyped]
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_array, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "era_lab.sklearn needs scikit-learn 1.6 or later: pip install 'era-lab[sklearn]'"
    ) from error

__all__ = ["EraClassifier", "EraRegressor"]

FEW_DIFFERENT, MOST_REPEATED = 400, 1_000_000  # rows


def _unmasked(data: Any) -> Any:
    """scikit-learn's checks would drop a mask, and keep the values behind it."""
    if not np.ma.is_masked(data):
        return data
    return np.ma.filled(data.astype(float if data.dtype.kind in "fiub" else object), np.nan)


def _as_a_set(inputs: Table, targets: Table, weights: Any) -> tuple[Table, Table, Any]:
    """To scikit-learn, rows have no order, and a weight of 2 is the same as a repeated row."""
    weights = np.ones(len(inputs)) if weights is None else weights
    if weights.shape != (len(inputs),) or len(targets) != len(inputs) or weights.min() < 0:
        return inputs, targets, weights  # `fit` says what is wrong
    if not weights.any():
        raise ValueError("The sample weights are all zero.")
    rows = np.flatnonzero(weights)
    cells = (
        np.array(column.labels, object) if column.cells.dtype == object else column.cells
        for column in (*inputs.columns, *targets.columns)
    )
    ranks = np.column_stack([np.unique(each[rows], return_inverse=True)[1] for each in cells])
    _, firsts, back = np.unique(ranks, axis=0, return_index=True, return_inverse=True)
    if len(firsts) < 2:
        return inputs, targets, weights
    chosen, totals = rows[firsts], np.bincount(back.ravel(), weights[rows])
    is_counted = (totals % 1 == 0).all() and 2 * len(totals) <= totals.sum() <= MOST_REPEATED
    if is_counted and len(totals) <= FEW_DIFFERENT:  # a fold would take all of a row's copies away
        chosen = chosen.repeat(totals.astype(np.int64))
        totals = np.ones_like(totals, shape=len(chosen))
    order = np.random.default_rng(0).permutation(len(chosen))  # sorted rows may pass for a sequence
    chosen, totals = chosen[order], totals[order]
    return inputs.take(chosen), targets.take(chosen), None if (totals == 1).all() else totals


def _by_name(directions: Any, names: list[str]) -> Any:
    """scikit-learn's own estimators also take a direction for each column in turn."""
    if directions is None or isinstance(directions, Mapping | str):
        return directions
    if np.shape(directions) != (len(names),):
        raise ValueError(f"monotone must be a dict by name, or {len(names)} directions.")
    return dict(zip(names, directions, strict=True))


@dataclass(eq=False, repr=False)
class _Estimator(BaseEstimator):  # type: ignore[misc]
    hidden: Any = None
    _: KW_ONLY
    effort: float = 1.0
    networks: int | None = None
    recipes: Any = None
    optimiser: Any = None
    step: Any = None
    strategy: Any = None
    max_epochs: int | None = None
    max_seconds: float | None = None
    missing: Any = None
    categorical: Any = None
    slips: str = "auto"
    related: str = "auto"
    monotone: Any = None
    random_state: Any = 0
    n_jobs: int | None = None

    if TYPE_CHECKING:
        model_: FittedModel = field(init=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _checked(self, X: Any, is_training: bool = False) -> Any:
        """A data frame goes through as it is, with its names and its columns of text."""
        return validate_data(
            self,
            _unmasked(X),
            reset=is_training,
            skip_check_array=hasattr(X, "columns"),
            ensure_all_finite="allow-nan",
            ensure_min_samples=2 if is_training else 1,
        )

    def _by_position(self, X: Any) -> Table:
        """Give X's columns the model's names, once scikit-learn has checked any of text."""
        check_is_fitted(self)
        table = as_table(self._checked(X))
        named = zip(table.columns, self.model_.columns, strict=True)
        columns = tuple(replace(column, name=name) for column, name in named)
        return replace(table, columns=columns, has_header=True)

    def _fit(self, X: Any, targets: Any, kind: str, weights: Any, **changed: Any) -> FittedModel:
        X = self._checked(X, is_training=True)
        options = self.get_params(deep=False) | changed
        seed, jobs = options.pop("random_state"), options.pop("n_jobs")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        if weights is not None:
            weights = check_array(weights, ensure_2d=False, input_name="sample_weight")
        table = as_table(X)
        options |= {"inputs": table.names, "jobs": int(effective_n_jobs(jobs))}
        options["monotone"] = _by_name(self.monotone, table.names)
        targets = as_table(targets, source="y", stem="y")
        # Every row is scored, so no target is taken for the code of a missing value.
        complete = tuple(replace(column, is_complete=True) for column in targets.columns)
        targets = replace(targets, columns=complete)
        table, targets, options["weights"] = _as_a_set(table, targets, weights)
        # Cross-validation does the testing here, so every row is for training.
        model = fit(table, targets, kind=kind, holdout=0.0, seed=int(seed), **options)
        if model.report.interrupted:  # or Ctrl-C would end only one fit of a grid search
            raise KeyboardInterrupt
        return model


@dataclass(eq=False, repr=False, kw_only=True)
class EraRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Fits one target or several. It scales the data itself, and takes NaN for a missing value.

    Every column is an input. One that cannot be, such as a column of dates, raises an error.

    Args:
        hidden: Hidden units, such as 10 or (8, 4). By default the data decide.
        effort: Multiplies the work of the search: 0.2 is quick.
        networks: How many networks to average. 1 keeps the best alone.
        recipes: The recipes that race, such as "linear,smooth". By default era-lab's own.
        optimiser: By default the problem's size decides.
        step: The optimiser's line search or trust region.
        strategy: By default, Bayesian regularisation where the problem's size allows it.
        max_epochs: Epochs allowed for a network in a stage.
        max_seconds: Stop after this long, keeping the best model so far.
        missing: Codes for a missing value in X, or "none". By default the values tell.
        categorical: Columns of categories that look like numbers, by name or by position from 1.
        slips: Whether training is to "keep" or "drop" wild values. By default a race decides.
        related: "none" says that the rows are independent. By default the rows tell.
        monotone: 1 where the prediction may only rise with an input, and -1 where it may only
            fall: a dict by name, or one for each column with 0 for neither.
        limits: (low, high), which no prediction passes, or False. By default the rows tell.
        log: Whether to fit the targets' logarithms. By default a race decides.
        random_state: Decides every start.
        n_jobs: Cores to use: -1 for all; None for one, or what joblib's context sets. Results
            do not depend on it.

    Attributes:
        model_: The fitted `FittedModel`, to save or export.
    """

    limits: Any = None
    log: bool | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        checked = check_array(
            validate_data(self, y=_unmasked(y), multi_output=True), ensure_2d=False
        )
        self._is_flat = checked.ndim == 1
        self.model_ = self._fit(
            X, y if hasattr(y, "iloc") else checked, "regression", sample_weight
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        table = self._by_position(X)
        values = self.model_.predict(table)
        return values if self._is_flat else values.reshape(len(values), -1)


@dataclass(eq=False, repr=False, kw_only=True)
class EraClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Fits two classes or more. It is as `EraRegressor`, with these for `limits` and `log`.

    Args:
        threshold: The probability above which the second of two classes is predicted.
        costs: For some classes, what it costs to miss one of their rows. Any other costs 1.
    """

    threshold: float | None = None
    costs: Mapping[Any, float] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        name = getattr(y, "name", None)
        y = validate_data(self, y=_unmasked(y))
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        # Labels go in as numbers, since in a table "3.0" is "3", and "" is missing.
        targets = {name if isinstance(name, str) else "y": codes}
        places = {label: place for place, label in enumerate(classes.tolist())}
        if unknown := [label for label in self.costs or {} if label not in places]:
            raise ValueError(f"The costs name {unknown[0]!r:.60}, which is no class of y.")
        costs = {places[label]: cost for label, cost in (self.costs or {}).items()}
        model = self._fit(X, targets, "classification", sample_weight, costs=costs)
        assert model.classes is not None
        # A class whose rows have no weight is left out.
        classes = classes[np.array(model.classes.classes)]
        labels = classes.tolist()
        model.classes.classes = [c if isinstance(c, int | float) else str(c) for c in labels]
        self.model_, self.classes_ = model, classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        table = self._by_position(X)
        return self.model_.predict_proba(table)

    def predict(self, X: Any) -> np.ndarray:
        probabilities = self.predict_proba(X)
        assert self.model_.classes is not None
        return np.asarray(self.classes_[self.model_.classes.chosen(probabilities)])
