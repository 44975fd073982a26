"""One run from a model's own weights, by a method that suits its size."""

from collections.abc import Callable
from typing import Any

import era_lab
from era_lab.plugin import InputError, Task, Vector

# `benchmarks/framework_methods.py` times the methods on either side of these.
MOST_LM_RESIDUALS = 500  # with more, a Jacobian costs more than the epochs that it saves
MOST_LM_WEIGHTS = 50_000  # that Jacobian then takes 200 MB
MOST_FULL_MATRIX_WEIGHTS = 4000  # with more, updating the matrix dwarfs an evaluation
FULL_MATRIX_OPTIMISER = "ssbroyden"
LIMITED_MEMORY_OPTIMISER = "lbfgs:memory=50"  # a framework's pass dwarfs the cost of 50 moves


def suitable_optimiser(task: Task) -> str:
    has_small_jacobian = task.residual_count <= MOST_LM_RESIDUALS and task.size <= MOST_LM_WEIGHTS
    if has_small_jacobian and "patterns" in task.offers:
        return "lm"
    if task.size <= MOST_FULL_MATRIX_WEIGHTS:
        return FULL_MATRIX_OPTIMISER
    return LIMITED_MEMORY_OPTIMISER


def train(
    task: Task,
    optimiser: Any,
    keep_best: Callable[[Vector], object] | None,
    settings: dict[str, Any],
) -> "era_lab.Result":
    """An exception from the user's own code comes out as itself, as in any training loop."""
    if optimiser is None and not settings.keys() & {"step", "strategy"}:
        optimiser = suitable_optimiser(task)
    settings.setdefault("runs", 1)
    try:
        return era_lab.run(task, optimiser, keep_best=keep_best, **settings)
    except era_lab.EraLabError as error:
        if isinstance(error, InputError) or error.__cause__ is None:
            raise
        cause = error.__cause__
    raise cause
