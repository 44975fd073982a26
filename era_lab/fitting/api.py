"""`era_lab.fit` and `era_lab.fit_dynamics`: from the user's data to a measured model."""

import threading
from collections.abc import Callable
from typing import Any, overload

from era_lab.core.options import validate
from era_lab.data.notices import warn_of_losses
from era_lab.execution.threads import one_blas_thread
from era_lab.fitting.dynamics.fit import DynamicFit
from era_lab.fitting.options import DynamicsOptions, FitOptions
from era_lab.fitting.posing import pose
from era_lab.fitting.tables.fit import TableFit
from era_lab.fitting.trainer import Progress, Trainer
from era_lab.models.dynamic.model import DynamicModel
from era_lab.models.table import FittedModel

OnProgress = Callable[[Progress], object] | None


def fit(
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    weights: Any = None,
    time: Any = None,
    progress: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
    **options: Any,
) -> FittedModel:
    """Fit networks to a table. The returned model's `report` says how well they did.

    Rows, columns and values that are left out raise a `DataWarning` each.

    Args:
        X: An array, a data frame, a dict of columns, a `Table` or the path of a file.
        y: The targets, one row or one value for each row of X; or their column's name in X.
        groups: Equal values mark related rows, which are tested together. Like the next two, it
            is one value for each row, or a column's name in X.
        weights: How much each row counts.
        time: When each row was measured. The rows are then tested in blocks.
        progress: Called in this thread, about ten times a second.
        cancel: Once this is set, or on Ctrl-C, the best model so far is returned, and
            `report.interrupted` is true.
        **options: Those of `FitOptions`, such as `target`, `kind`, `effort`, `hidden`, `recipes`,
            `networks`, `optimiser`, `strategy`, `holdout`, `refit`, `seed` and `jobs`.
    """
    y, given = _gathered(X, y, options, group=groups, weight=weights, time=time)
    model = fit_model(X, y, validate(FitOptions, given, "A fit"), progress, cancel)
    warn_of_losses(model.report.notices, stacklevel=2)
    return model


def fit_dynamics(
    u: Any,
    y: Any = None,
    *,
    groups: Any = None,
    progress: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
    **options: Any,
) -> DynamicModel:
    """Fit a model that simulates y from u. Its `report` says how well it does on the last rows.

    Args:
        u: The inputs, a row for each sample, in any form that `fit` takes. None for a forecast.
        y: The outputs, in the same rows; or their column's name in u.
        groups: The record that each row belongs to, or that column's name.
        progress: Called in this thread, about ten times a second.
        cancel: Once this is set, or on Ctrl-C, the best model so far is returned.
        **options: Those of `DynamicsOptions`, such as `time`, `lags`, `delay`, `hidden`, `horizon`,
            `effort`, `holdout`, `seed` and `jobs`.
    """
    y, given = _gathered(u, y, options, group=groups)
    model = fit_model(u, y, validate(DynamicsOptions, given, "A dynamic fit"), progress, cancel)
    warn_of_losses(model.report.notices, stacklevel=2)
    return model


def _gathered(X: Any, y: Any, options: dict[str, Any], **roles: Any) -> tuple[Any, dict[str, Any]]:
    """Return y, unless it only names a column of X, and all the options."""
    options = options | {role: given for role, given in roles.items() if given is not None}
    if isinstance(y, str) and X is not None and "target" not in options:
        return None, options | {"target": y}
    return y, options


@overload
def fit_model(
    X: Any, y: Any, options: FitOptions, progress: OnProgress, cancel: threading.Event | None
) -> FittedModel: ...
@overload
def fit_model(
    X: Any, y: Any, options: DynamicsOptions, progress: OnProgress, cancel: threading.Event | None
) -> DynamicModel: ...
def fit_model(
    X: Any,
    y: Any,
    options: FitOptions | DynamicsOptions,
    progress: OnProgress,
    cancel: threading.Event | None,
) -> FittedModel | DynamicModel:
    """Fit without warnings, for those that show the report's notices themselves."""
    trainer = Trainer(options.jobs, options.max_seconds, progress, cancel)
    with one_blas_thread():
        if isinstance(options, DynamicsOptions):
            return DynamicFit(pose(X, y, options, "u"), options, trainer).run()
        return TableFit(pose(X, y, options), options, trainer).run()
