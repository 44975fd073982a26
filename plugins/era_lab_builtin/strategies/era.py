import math
from typing import Literal, Self

import pydantic

from era_lab.plugin import Options, Run, Vector, compiled, option, strategy

LAST_RANGE = 1.0 - 1e-9  # N steps of 1/N may sum to just under 1
TOLERANCE = 1e-8  # the gradient's norm at which a stage has converged
NEVER = -1.0  # an error that ends no stage

# The adaptive schedule, which is tuned here and is not the thesis's.
FIRST_RANGE = 0.03
FITTED = 0.1  # the share of a constant network's error that a stage may leave
MIN_PROGRESS = 0.02  # a stage that gains less than this share has stalled
GROWTH_AFTER_FIT = 6.0
GROWTH_AFTER_STALL = 3.0


class Era(Options):
    steps: int | None = option(
        None,
        "Equal steps from a range of 0 to 1. Without this or first_step, they adapt.",
        at_least=1,
    )
    first_step: float | None = option(
        None, "The first range after 0, in place of 1 / steps.", above=0, at_most=1
    )
    expansion: float = option(1.0, "Each step is this many times the one before.", at_least=1)
    until: Literal["error", "gradient", "classification"] = option(
        "error", "What ends a stage before the last."
    )
    tolerance: float | None = option(
        None,
        "The error or gradient norm that ends a stage: 1e-8, but relative where the steps adapt.",
        at_least=0,
    )
    ratio: float = option(
        0.5, "An output is correct this far from the mean to its target.", above=0, at_most=1
    )
    correct: float = option(1.0, "The share of patterns that must be correct.", above=0, at_most=1)
    stage_epochs: int = option(1000, "Epochs allowed in each stage before the last.", at_least=1)
    all_stages: bool = option(False, "Test the goal only in the last stage, as Shepherd 1995 does.")

    @pydantic.model_validator(mode="after")
    def _has_a_step_to_expand(self) -> Self:
        if self.expansion != 1.0 and self.steps is None and self.first_step is None:
            raise ValueError("expansion needs steps or first_step")
        return self

    def needs(self) -> frozenset[str]:
        return frozenset({"residuals", "targets"} if self.until == "classification" else ())


def fixed_stages(options: Era) -> tuple[str, float] | None:
    if options.first_step is not None:
        return "first_step", 1 / options.first_step
    return None if options.steps is None else ("steps", options.steps)


@compiled
def is_classified(run: Run, w: Vector, options: Era) -> bool:
    """Eq. 5.12, leaving out the targets that equal the mean."""
    task = run.task
    run.residuals(w)
    correct = 0
    for p in range(task.patterns):
        is_correct = True
        for i in range(task.targets.shape[0]):
            wanted = task.range * (task.targets[i, p] - task.target_means[i])
            residual = task.residual_values[i * task.patterns + p]
            if task.row_weights.size > 0:  # the residuals are scaled by their roots
                wanted *= math.sqrt(task.row_weights[p])
            if wanted != 0.0 and not (wanted + residual) / wanted > options.ratio:
                is_correct = False
        if is_correct:
            correct += 1
    return correct >= options.correct * task.patterns


@compiled
def train_stage(run: Run, w: Vector, range_: float, usual_error: float, options: Era) -> float:
    """Train on compressed targets until the rule that `until` names is met."""
    run.set_range(range_)
    tolerance, enough = TOLERANCE, usual_error
    if options.tolerance is not None:
        tolerance = enough = options.tolerance + 0.0
    if options.until == "gradient":
        run.gradient_tolerance, enough = tolerance, NEVER
    elif options.until == "classification" and range_ > 0.0:  # at 0 there is nothing to classify
        run.watching, enough = True, NEVER
    return run.minimise(w, enough, options.stage_epochs)


@compiled
def expand_in_steps(run: Run, w: Vector, step: float, options: Era) -> None:
    """The thesis's schedule (Eq. 5.11): from a range of 0, by steps that may grow."""
    range_ = 0.0
    while range_ < LAST_RANGE and run.active:
        train_stage(run, w, range_, TOLERANCE, options)
        range_ += step
        step *= options.expansion


@compiled
def expand_adaptively(run: Run, w: Vector, options: Era) -> None:
    """Grow the range quickly after a stage that fits, and more slowly after one that stalls."""
    run.min_progress = max(run.min_progress, MIN_PROGRESS)
    range_ = FIRST_RANGE
    while range_ < LAST_RANGE and run.active:
        fitted = FITTED * range_ * range_ * run.task.flat_error
        error = train_stage(run, w, range_, fitted, options)
        range_ *= GROWTH_AFTER_FIT if error < fitted else GROWTH_AFTER_STALL


@strategy("era", Era, needs=["easing"], watch=is_classified, stages=fixed_stages, default=True)
@compiled
def era(run: Run, w: Vector, options: Era) -> None:
    """Expanded Range Approximation: pull the targets to their mean, then let them out in stages.

    t(lambda) = mean + lambda (t - mean), for lambda from 0 to 1
    The optimiser starts afresh in each stage, and a stage that fails still hands on its weights.
    Unless `steps` or `first_step` is given, the schedule adapts: from a range of 0.03, a stage ends
    once it explains 90% of its targets' variance or stalls, and the range then grows 6 or 3 times.
    A task without targets, such as an equation, is let out through its own easier forms.
    Source: Shepherd 1995, section 5.2, Eq. 5.5, 5.11 and 5.12.
    """
    run.goal_suspended = run.goal_suspended or options.all_stages
    if options.first_step is not None:
        expand_in_steps(run, w, options.first_step + 0.0, options)
    elif options.steps is not None:
        expand_in_steps(run, w, 1.0 / options.steps, options)
    else:
        expand_adaptively(run, w, options)
    run.restore()
    run.minimise(w)
