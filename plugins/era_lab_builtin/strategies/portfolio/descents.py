"""Searches that pick starts for the run's optimiser. Each yields after every descent."""

import math
from collections.abc import Iterator

import numpy as np

from era_lab.plugin import Nested, Options, Run, Vector
from era_lab_builtin.strategies.landscape import Landscape

PACE = 0.0005  # the share of its gap to the best point that a descent must close in an epoch
RESOLUTION = 1e-12  # a relative fall that means nothing
EPOCHS = 100  # of one descent, for each variable
EPOCHS_BY_VALUES = 12  # the same, where each gradient costs an evaluation for each variable
DECADES = (0, 2, 4, 8)  # how far below its box's size a model's parameter may lie

# Basin hopping. Lengths are in widths of the domain.
FIRST_HOP = 0.17
LONGEST_HOP = 0.5
LONGER = 1.2  # after a hop that was undone
SHORTER = 0.93  # after one that led too far uphill
SAME_PLACE = 0.3  # a descent that ends within this share of the hop has undone it
SAME_LEVEL = 0.02  # in units of the usual rise that a hop meets
TEMPERATURE = 0.15  # likewise
FORGETTING = 0.2  # the latest rise's weight in that
ASTRAY = 1.5  # the distance from the domain's centre at which a variable has strayed
RECALL = 0.3  # the chance that a hop brings such variables back


def has_only_values(run: Run) -> bool:
    """Tell whether the task gives neither a gradient nor residuals, which makes descents dear."""
    return run.task.functions_per_derivative > 0 and run.task.residual_count == 0


def demand_progress(run: Run, w: Vector, options: Options) -> bool:
    """Watch a descent, and let it stall once it is too slow ever to reach the best point."""
    error = run.stage_error
    if 0.0 < abs(error) < math.inf:
        least_fall = PACE * run.stage_patience * (error - run.best_error)
        run.min_progress = max(least_fall / abs(error), RESOLUTION)
    return False


def descend(land: Landscape, x: Vector, optimiser: Nested = None) -> tuple[Vector, float]:
    epochs = EPOCHS_BY_VALUES if has_only_values(land.run) else EPOCHS
    return land.descend(x, epochs * (land.size + 1), optimiser)


def draw_start(land: Landscape) -> Vector:
    """Draw from the domain. For a fit, whose box says little of sizes, also try smaller ones."""
    x = land.draw()
    if land.run.task.residual_count == 0:
        return x
    smallest = np.clip(0.0, land.corner, land.corner + 1.0)
    shrinking = 10.0 ** (-land.random.choice(DECADES) * land.random.random(land.size))
    return np.asarray(smallest + shrinking * (x - smallest))


def fresh_starts(land: Landscape) -> Iterator[None]:
    """Descend from new starts, for minima that lie in no order."""
    while True:
        descend(land, draw_start(land))
        yield


def jumps(land: Landscape) -> Iterator[None]:
    """Draw a few of the best point's variables afresh, and descend."""
    while True:
        x = land.best
        chosen = land.random.permutation(land.size)[: land.random.geometric(0.5)]
        x[chosen] = draw_start(land)[chosen]
        descend(land, x)
        yield


def recall_strays(land: Landscape, x: Vector) -> Vector:
    """Now and then, draw afresh what has run far out of the domain: no hop would bring it back."""
    is_stray = abs(x - land.corner - 0.5) > ASTRAY
    if is_stray.any() and land.random.random() < RECALL:
        return np.where(is_stray, land.draw(), x)
    return x


def hops(land: Landscape, optimiser: Nested) -> Iterator[None]:
    """Basin hopping (after Wales and Doye 1997), which finds its own step and temperature.

    The step grows when a hop falls back into its basin, and shrinks when a hop is refused. The walk
    moves to any lower point that another search finds.
    """
    x, error, lowest_seen = land.best, land.lowest, land.lowest
    step, usual_rise = FIRST_HOP, 0.0
    while True:
        if land.lowest < lowest_seen:
            x, error = land.best, land.lowest
        hop = land.random.uniform(-step, step, land.size)
        start = recall_strays(land, land.reflect(x + hop))
        landing, reached = descend(land, start, optimiser)
        lowest_seen = land.lowest
        fell_back = (
            np.linalg.norm(landing - x) < SAME_PLACE * np.linalg.norm(hop)
            or abs(reached - error) < SAME_LEVEL * usual_rise
        )
        if fell_back:
            step = min(LONGER * step, LONGEST_HOP)
        elif error < reached < math.inf:
            usual_rise += FORGETTING * (reached - error - usual_rise)
        if reached <= error + TEMPERATURE * usual_rise * land.random.exponential():
            x, error = landing, reached
        elif not fell_back:
            step *= SHORTER
        yield
