"""The options of `fit_dynamics`, declared once for Python and the command line."""

from typing import Any

from era_lab.core.options import option
from era_lab.data.sources import ReadOptions
from era_lab.fitting.options import Codes, Names


class DynamicsOptions(ReadOptions):
    target: Names = option((), "The outputs, by name or position. By default the last column.")
    inputs: Names = option((), "The inputs. By default all other columns that are usable.")
    ignore: Names = option((), "Columns to leave out.")
    group: Any = option(None, "The column that names each row's record, or those names.")
    time: Any = option(None, "The times, or their column or columns. By default one of dates.")
    missing: Codes = option(
        None, "Codes for a missing value, as -9999,-999; or none. By default the values tell."
    )
    holdout: float = option(
        0.15, "The share of rows, the last, kept for the test.", at_least=0, at_most=0.5
    )
    lags: int | None = option(None, "Past outputs that a model sees.", at_least=1, at_most=100)
    delay: int | None = option(
        None, "The inputs' dead time, in samples.", at_least=0, at_most=10_000
    )
    hidden: int | None = option(None, "Hidden units.", at_least=0, at_most=100)
    horizon: int | None = option(
        None, "Samples in a free run: by default all, or 20 with no input.", at_least=1
    )
    networks: int = option(12, "The most models to mix.", at_least=1, at_most=100)
    effort: float = option(1.0, "Multiplies the work of the search.", above=0, at_most=1000)
    optimiser: Any = option(None, "By default lm.")
    step: Any = option(None, "The optimiser's line search or trust region.")
    refit: bool = option(True, "After the test, go on to learn from the later rows too.")
    max_epochs: int | None = option(None, "Epochs allowed for a model in a stage.", at_least=1)
    max_seconds: float | None = option(None, "Stop after this long, keeping the best.", above=0)
    seed: int = option(0, "Decides every start and every random choice.", at_least=0)
    jobs: int | None = option(None, "Cores to use: all by default. Results do not depend on it.")
