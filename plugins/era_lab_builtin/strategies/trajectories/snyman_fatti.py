"""Snyman and Fatti's dynamic search trajectories, as Petalas 2004 modifies them.

The paper's sixteen steps of gotos become a launch, a trajectory and the loop that joins them. Its
step 15, and the branch of step 9 that overwrites the best point with a worse one, are left out.
"""

import math

import numpy as np

from era_lab.plugin import (
    Run,
    Vector,
    add_scaled,
    combine,
    compiled,
    copy,
    dot,
    norm,
    option,
    scale,
    strategy,
)
from era_lab_builtin.strategies.searching import keep_lower, may_explore, rebound
from era_lab_builtin.strategies.starts.multistart import BayesianStop, count_hit, is_settled

MAX_HALVINGS = 60

# How a trajectory ends.
AT_REST, OVERSHOT, SPENT = 0, 1, 2


class SnymanFatti(BayesianStop):
    modified: bool = option(True, "Use the zeta and beta steps of Petalas 2004.")
    refine: bool = option(True, "Let the optimiser finish each start's search.")
    dt: float = option(2.0, "The first time step.", above=0)
    gamma: float = option(2.0, "A launch has the velocity -g dt / gamma.", above=0)
    alpha: float = option(
        0.95, "The share of its fall that a particle may climb.", above=0, below=1
    )
    epsilon: float = option(1e-4, "A gradient this short ends a trajectory.", at_least=0)
    zeta: float = option(1.05, "Multiplies dt after each new low.", at_least=1)
    beta: float = option(1.04, "An error this many times the lowest is an overshoot.", above=1)
    steps: int = option(1000, "Time steps allowed for each start: the paper's k_m.", at_least=1)

    def uses_optimiser(self) -> bool:
        return self.refine


@compiled
def launch(run: Run, x: Vector, g: Vector, v: Vector, f: float, dt: float, gamma: float) -> float:
    """Step 3: aim v downhill. Return dt, halved until a step lowers the error, or else 0."""
    if not 0.0 < norm(g) < math.inf:
        return 0.0
    trial = np.empty(x.size)
    for _ in range(MAX_HALVINGS):
        scale(v, -dt / gamma, g)
        combine(trial, 1.0, x, dt, v)
        if run.error(trial) < f:
            return dt
        dt *= 0.5
    return 0.0


@compiled
def trajectory(
    run: Run,
    particle: tuple[Vector, Vector, Vector],
    low: tuple[Vector, Vector, Vector],
    f: float,
    f_turn: float,
    dt: float,
    last_epoch: int,
    options: SnymanFatti,
) -> tuple[int, float, float, float, float]:
    """Steps 4 to 8: leap-frog along x'' = -g, keeping the lowest point's x, g and v in `low`.

    Return how it ended, the error there, the lowest error, the turning level F_T and dt.
    """
    (x, g, v), (x_low, g_low, v_low) = particle, low
    x_last, g_last = np.empty(x.size), np.empty(x.size)
    f_start = f_low = f
    copy(x_low, x)
    copy(g_low, g)
    copy(v_low, v)
    while run.epochs < last_epoch and run.next_epoch():
        f_last = f
        copy(x_last, x)
        copy(g_last, g)
        add_scaled(x, dt, v)
        f = run.gradient(x, g)
        is_climbing, kinetic = dot(v, g) > 0.0, 0.5 * dot(v, v)
        add_scaled(v, -dt, g)
        rebound(run, x, v)
        if norm(g) < options.epsilon and f < math.inf:
            break
        if f == math.inf or (options.modified and f - f_low > (options.beta - 1.0) * abs(f_low)):
            copy(x, x_last)
            copy(g, g_last)
            return OVERSHOT, f_last, f_low, f_turn, dt
        if f <= f_low:
            f_low = f
            copy(x_low, x)
            copy(g_low, g)
            copy(v_low, v)
            if options.modified:
                dt *= options.zeta
        if is_climbing:
            f_turn = min(f_turn, f_low)
            drop = f_start - f_turn
            if f - f_turn > options.alpha * drop or kinetic < (1.0 - options.alpha) * drop:
                return SPENT, f, f_low, f_turn, dt
    return AT_REST, f, f_low, f_turn, dt


@compiled
def search(run: Run, x: Vector, options: SnymanFatti) -> float:
    """Follow trajectories from one start. Leave their best point in x, and return its error."""
    n = x.size
    g, v, x_start = np.empty(n), np.empty(n), np.empty(n)
    x_low, g_low, v_low = np.empty(n), np.empty(n), np.empty(n)
    x_best, g_best = x.copy(), np.empty(n)
    f = f_best = run.gradient(x, g)
    copy(g_best, g)
    f_turn, last_epoch, returns = math.inf, run.epochs + options.steps, 0
    dt = launch(run, x, g, v, f, options.dt, options.gamma)
    while dt > 0.0 and run.active and run.epochs < last_epoch:
        copy(x_start, x)
        first_epoch = run.epochs
        ending, f, f_low, f_turn, dt = trajectory(
            run, (x, g, v), (x_low, g_low, v_low), f, f_turn, dt, last_epoch, options
        )
        if run.epochs > first_epoch + 1:
            returns = 0  # the paper's j, which counts trajectories spent in a single step
        if f_low < f_best:
            f_best = f_low
            copy(x_best, x_low)
            copy(g_best, g_low)
        if ending == AT_REST:  # step 5
            if f <= f_best:
                return f
            f = f_best
            copy(x, x_best)
            copy(g, g_best)
        elif ending == SPENT:  # steps 10 to 14: go back half way, more slowly
            combine(x, 0.5, x_low, 0.5, x_start)
            scale(v, 0.5 ** (returns + 1), v_low)
            f = run.gradient(x, g)
            returns = 0 if returns > 0 and dot(v, g) > 0.0 else returns + 1
            if returns > 0:
                continue
        dt = launch(run, x, g, v, f, dt, options.gamma)
    copy(x, x_best)
    return f_best


@strategy("msf", SnymanFatti)
@compiled
def msf(run: Run, w: Vector, options: SnymanFatti) -> None:
    """The modified Snyman-Fatti method: a frictionless particle rolls over shallow minima.

    x'' = -g, started again nearer its lowest point whenever it has climbed most of the way back
    New starts follow until the Bayesian rule of `multistart` is met. Petalas 2004 uses one start
    and no optimiser: starts=1, refine=false.
    Source: Petalas 2004, section 2, after Snyman and Fatti 1987.
    """
    best, lowest, starts, hits = w.copy(), math.inf, 0, 0
    while True:
        error = search(run, w, options)
        if options.refine and run.active:
            error = run.minimise(w)
        hits = count_hit(hits, lowest, error, options)
        lowest = keep_lower(best, lowest, w, error)
        starts += 1
        if is_settled(starts, hits, options) or not may_explore(run):
            break
        run.draw_start(w)
    run.hand_back(w, best, lowest)
