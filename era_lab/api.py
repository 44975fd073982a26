"""`era_lab.run`: one experiment, from Python."""

from collections.abc import Callable
from inspect import signature
from os import PathLike
from typing import Any

from era_lab.analysis.result import Result
from era_lab.core.arrays import Vector
from era_lab.core.options import OptionError
from era_lab.core.task import Task
from era_lab.errors import suggest
from era_lab.host.specs import Spec
from era_lab.scenarios.experiment import Settings, compose
from era_lab.store import Store
from era_lab.store.runner import StoringRunner


def run(
    task: Spec | Task,
    optimiser: Spec | None = None,
    step: Spec | None = None,
    strategy: Spec | None = None,
    *,
    runs: int = 200,
    seed: int = 0,
    goal: float | None = None,
    max_epochs: int | None = None,
    max_efes: float | None = None,
    jobs: int | None = None,
    store: str | PathLike[str] | Store | None = None,
    scheduler: str | None = None,
    keep_best: Callable[[Vector], object] | None = None,
    **more: Any,
) -> Result:
    """Train a task from many starts.

    Args:
        task: A task's name, such as "xor:output=linear", or a `Network`, `Function` or
            `LeastSquares`.
        optimiser: By default "lm" where the task has residuals, and otherwise "bfgs".
        step: A line search or a trust region. Each optimiser has a default.
        strategy: A global strategy, such as "era:steps=5".
        runs: How many starts to train.
        seed: Decides every start and every random choice.
        goal: A run succeeds once its error is below this. A named task brings its own. Any other
            is minimised, and `result.success_means` says what then counts as success.
        max_epochs: Epochs allowed in a run: 10,000, unless another budget is given.
        max_efes: Equivalent function evaluations allowed in a run.
        jobs: How many cores to use: all by default. Results do not depend on it.
        store: A file that keeps the runs. Those that it holds already are not trained again.
        scheduler: The address of a Dask scheduler, whose workers then do the training.
        keep_best: Is given the best weights at the end, also after an exception or Ctrl-C.
        **more: Any other setting of a scenario, such as `max_seconds`; or `starts`, with a row of
            weights for each run.
    """
    _check_names(more)
    more |= dict(runs=runs, seed=seed, goal=goal, max_epochs=max_epochs, max_efes=max_efes)
    experiment = compose(task, optimiser, step, strategy, **more)
    with StoringRunner(jobs, store, scheduler) as runner:
        try:
            job = runner.submit(experiment)
            runner.wait()
        finally:
            if keep_best is not None:
                _hand_over_best(runner, keep_best)
    if job.error is not None:
        raise job.error
    return Result.of_job(job)


def _check_names(more: dict[str, Any]) -> None:
    """A misspelt argument, such as `optimizer`, arrives among the settings."""
    known = {*signature(run).parameters, *Settings.model_fields, "starts"} - {"more"}
    for key in more:
        if key not in known:
            raise OptionError(f"An experiment has no option '{key}'. {suggest(key, known)}", key)


def _hand_over_best(runner: StoringRunner, keep_best: Callable[[Vector], object]) -> None:
    for job in runner.jobs:
        job.cancel()
        job.ended.wait()  # an evaluation under way may still be using the caller's model
        if (best := job.best_so_far) is not None:
            keep_best(best)
