"""What ends a run: its goal, its budgets and its tests of progress."""

import math
from typing import Any

import numpy as np
import pydantic

from era_lab.core.arrays import Vector
from era_lab.core.options import Options, option

# Five error targets a decade, from 1 down to 1e-12.
LADDER = 10.0 ** (-np.arange(61) / 5)
DEFAULT_EPOCHS = 10_000
BUDGETS = ("max_efes", "max_evaluations", "max_seconds")


class Limits(Options):
    goal: float | None = option(
        None, "A run succeeds once its error is below this. By default the task's own, if any."
    )
    max_epochs: int | None = option(
        None, "Epochs allowed in a run: 10,000, unless another budget is given.", at_least=1
    )
    max_efes: float | None = option(None, "EFEs allowed in a run.", at_least=1)
    max_evaluations: int | None = option(None, "Function evaluations allowed in a run.", at_least=1)
    max_seconds: float | None = option(None, "Time allowed for a run.", above=0)
    gradient_tolerance: float = option(0.0, "A gradient this short is stationary.", at_least=0)
    patience: int | None = option(
        None, "Epochs without progress before a stall. Each optimiser has a default.", at_least=1
    )
    min_progress: float = option(
        1e-6, "The relative fall in error that counts as progress.", at_least=0, below=1
    )
    resets_above: float | None = option(None, "Count resets only while the error is above this.")

    @pydantic.model_validator(mode="before")
    @classmethod
    def _with_some_budget(cls, given: Any) -> Any:
        if isinstance(given, dict) and all(given.get(k) is None for k in ("max_epochs", *BUDGETS)):
            return given | {"max_epochs": DEFAULT_EPOCHS}
        return given

    @property
    def budgets(self) -> dict[str, float]:
        """The limits on cost that were given, other than that on epochs."""
        return {key: value for key in BUDGETS if (value := getattr(self, key)) is not None}

    def changed(self) -> dict[str, Any]:
        """Return just the values that must be given to get these again."""
        changed = self.model_dump(mode="json", exclude_defaults=True)
        if self.max_epochs == DEFAULT_EPOCHS and not self.budgets:
            del changed["max_epochs"]
        return changed

    @property
    def threshold(self) -> float:
        """The goal as a number. No error is below it where there is none."""
        return -math.inf if self.goal is None else self.goal

    @property
    def goal_text(self) -> str:
        return "no goal" if self.goal is None else f"goal {self.goal:g}"

    @property
    def ladder(self) -> Vector:
        """The error targets whose first-hit costs are recorded. The last is the goal."""
        if self.goal is None:
            return LADDER
        return np.append(LADDER[1.001 * self.goal < LADDER], self.goal)
