"""The options of a fit, declared once for Python, the command line and the interface."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

from era_lab.core.options import Options, option, validate
from era_lab.data.sources import ReadOptions
from era_lab.fitting.knowledge import KnowledgeOptions, LimitOptions
from era_lab.host.specs import listed_specs
from era_lab.network.options import Hidden

MOST_NARX_UNITS = 100  # and members: a model file refuses more
MOST_LOG_HOLDOUT = 0.5  # the rows before the test must both train and choose


def _as_names(value: Any) -> Any:
    if value is None:
        return ()
    is_one = isinstance(value, str | int | np.integer)
    return tuple(map(str, [value] if is_one else value))


def _as_codes(value: Any) -> Any:
    if not isinstance(codes := [value] if np.isscalar(value) else value, Iterable):
        return codes
    parts = tuple(part.strip() for code in codes for part in str(code).split(","))
    return () if value is False or parts in (("none",), ("off",)) else parts


Codes = Annotated[tuple[str, ...] | None, pydantic.BeforeValidator(_as_codes)]
# Names or positions of columns. Where no column has the name "a,b", it means a and b.
Names = Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_names)]
Specs = Annotated[tuple[Any, ...], pydantic.BeforeValidator(listed_specs)]


class DataOptions(ReadOptions):
    """What each column is for. A role takes a column's name or position, or its values."""

    target: Names = option((), "The columns to predict, by name or position. By default the last.")
    inputs: Names = option(
        (), "The columns to predict from, as a,b. By default all that are usable."
    )
    ignore: Names = option((), "Columns to leave out.")
    group: Any = option(
        None, "A column whose equal values mark related rows, or one record of a log."
    )
    time: Any = option(
        None, "A column of times, or two as Date,Time. A table is then tested in blocks."
    )
    missing: Codes = option(
        None, "Codes for a missing value, as -9999,-999; or none. By default the values tell."
    )
    slips: Literal["auto", "keep", "drop"] = option(
        "auto", "Whether training leaves out wild values. With auto, the held-out rows decide."
    )
    holdout: float | None = option(
        None,
        "The share of rows kept for a test. By default 0.2, or the last 0.15 of a log; but a small "
        "table is cross-validated.",
        at_least=0,
        at_most=0.9,
    )


class TableOptions(DataOptions):
    kind: Literal["auto", "regression", "classification"] = option(
        "auto", "With auto, a target of text or of two whole numbers holds classes."
    )
    categorical: Names = option((), "Columns that hold categories, though they look like numbers.")
    weight: Any = option(None, "A column that says how much each row counts.")


class SearchOptions(Options):
    """How a model is sought."""

    effort: float = option(
        1.0, "Multiplies the work of the search: 0.2 is quick.", above=0, at_most=1000
    )
    hidden: Hidden | None = option(None, "Hidden units, as 10 or 8-4. By default the data decide.")
    networks: int | None = option(
        None, "How many networks to average. 1 keeps the best alone.", at_least=1, at_most=1000
    )
    optimiser: Any = option(None, "By default lm, or lbfgs for a large table.")
    step: Any = option(None, "The optimiser's line search or trust region.")
    refit: bool = option(True, "After the test, go on to learn from the held-out rows too.")
    max_epochs: int | None = option(None, "Epochs allowed for a network in a stage.", at_least=1)
    max_seconds: float | None = option(None, "Stop after this long, keeping the best.", above=0)
    seed: int = option(0, "Decides the split and every start.", at_least=0)
    jobs: int | None = option(None, "Cores to use: all by default. Results do not depend on it.")


class FitOptions(SearchOptions, KnowledgeOptions, TableOptions):
    recipes: Specs = option(
        (), "The recipes that race, as linear,smooth:activation=sine. By default era-lab's own."
    )
    strategy: Any = option(None, "By default bayes, or decay for a large table. Or none.")
    log: bool | None = option(
        None, "Whether to fit the targets' logarithms. By default the held-out rows decide."
    )
    related: Literal["auto", "none"] = option(
        "auto", "With auto, rows that look related stay on one side of every split."
    )

    @pydantic.model_validator(mode="after")
    def _has_one_source_of_networks(self) -> "FitOptions":
        if self.recipes and self.hidden is not None:
            raise ValueError("give hidden or recipes, not both")
        return self

    @property
    def is_automatic(self) -> bool:
        """Whether the fit is free to choose its networks, and how they are trained."""
        methods = (self.hidden, self.optimiser, self.step, self.strategy)
        return all(one is None for one in methods) and not self.recipes and not self.monotone


class DynamicsOptions(SearchOptions, LimitOptions, DataOptions):
    lags: int | None = option(
        None, "Past outputs that a dynamic model sees.", at_least=1, at_most=100
    )
    delay: int | None = option(
        None, "The dead time of a dynamic model's inputs, in samples.", at_least=0, at_most=10_000
    )
    horizon: int | None = option(
        None, "Samples in a free run: by default all, or 20 with no input.", at_least=1
    )

    @pydantic.model_validator(mode="after")
    def _suits_a_log(self) -> "DynamicsOptions":
        if self.hidden and (len(self.hidden) > 1 or self.hidden[0] > MOST_NARX_UNITS):
            raise ValueError(f"hidden must be one layer of at most {MOST_NARX_UNITS} units")
        if (self.networks or 0) > MOST_NARX_UNITS:
            raise ValueError(f"networks must be at most {MOST_NARX_UNITS}")
        if (self.holdout or 0) > MOST_LOG_HOLDOUT:
            raise ValueError(f"holdout must be at most {MOST_LOG_HOLDOUT}")
        return self


def fit_options(given: Mapping[str, Any], *, is_dynamic: bool) -> FitOptions | DynamicsOptions:
    if is_dynamic:
        return validate(DynamicsOptions, given, "A dynamic fit")
    return validate(FitOptions, given, "A static fit")
