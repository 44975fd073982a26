"""BFGS without its matrix."""

import numpy as np

from era_lab.plugin import (
    Matrix,
    Options,
    Run,
    Vector,
    add_scaled,
    combine,
    compiled,
    copy,
    dot,
    fill,
    optimiser,
    option,
    scale,
)
from era_lab_builtin.optimisers.descent import Guessing, guessed_length, restarted, search


class Memoryless(Guessing):
    reset: bool = option(True, "Return to steepest descent every n epochs, for n weights.")


@optimiser("nqn", Memoryless, steps=["line-search"], default_step="wolfe:q=0.1", patience=30)
@compiled
def nqn(run: Run, w: Vector, options: Memoryless) -> None:
    """The memoryless quasi-Newton method: one BFGS update of the identity in every epoch.

    s = -g + (y p'g + p y'g) / p'y - (1 + y'y / p'y) p p'g / p'y, for a move p that changes g by y
    Source: Shepherd 1995, Eq. 3.41, whose last term lacks the factor g.
    """
    g, s, y = np.empty(w.size), np.empty(w.size), np.empty(w.size)
    error = previous = run.gradient(w, g)
    scale(s, -1.0, g)
    age = 0
    while run.next_epoch():
        # 1. Move by p, which changes the gradient by y.
        first = guessed_length(g, s, previous - error) if options.guess else 1.0
        previous, error = error, search(run, w, g, s, y, error, first, age)
        age += 1
        p = s
        scale(p, run.step_length, s)

        # 2. The next direction is -g, and so much of y and of p (Eq. 3.41).
        py = dot(p, y)
        of_y = dot(p, g) / py
        of_p = dot(y, g) / py - (1.0 + dot(y, y) / py) * of_y
        combine(s, of_p, p, of_y, y)
        add_scaled(s, -1.0, g)
        if restarted(run, s, g, options.reset and age == w.size):
            age = 0


class LimitedMemory(Options):
    memory: int = option(10, "How many of the latest moves are kept.", at_least=1, at_most=200)


@compiled
def two_loop_recursion(
    s: Vector, moves: Matrix, changes: Matrix, curvatures: Vector, kept: int, unit: float
) -> None:
    """s = H s, where H is unit I after the updates of the kept moves. Their rows form a ring."""
    memory = len(moves)
    oldest, shares = max(kept - memory, 0), np.empty(memory)
    for k in range(kept - 1, oldest - 1, -1):
        i = k % memory
        shares[i] = dot(moves[i], s) / curvatures[i]
        add_scaled(s, -shares[i], changes[i])
    scale(s, unit, s)
    for k in range(oldest, kept):
        i = k % memory
        add_scaled(s, shares[i] - dot(changes[i], s) / curvatures[i], moves[i])


@optimiser("lbfgs", LimitedMemory, steps=["line-search"], default_step="wolfe", patience=30)
@compiled
def lbfgs(run: Run, w: Vector, options: LimitedMemory) -> None:
    """Limited-memory BFGS: the updates of the last few moves, applied without forming a matrix.

    s = -H g, where H is (p'y / y'y) I after the BFGS updates of the kept moves p
    A move with p'y <= 0 is not kept.
    Source: after Liu and Nocedal 1989.
    """
    n, memory = w.size, options.memory
    moves, changes = np.empty((memory, n)), np.empty((memory, n))
    curvatures = np.empty(memory)
    g, s, y = np.empty(n), np.empty(n), np.empty(n)
    error, kept, unit = run.gradient(w, g), 0, 1.0
    scale(s, -1.0, g)
    while run.next_epoch():
        first = 1.0 if kept > 0 else guessed_length(g, s, 0.0)
        error = search(run, w, g, s, y, error, first, kept)
        py = run.step_length * dot(s, y)
        if py > 0.0:
            i = kept % memory
            scale(moves[i], run.step_length, s)
            copy(changes[i], y)
            curvatures[i] = py
            unit = py / dot(y, y)
            kept += 1

        scale(s, -1.0, g)
        two_loop_recursion(s, moves, changes, curvatures, kept, unit)
        i = run.first_bend(w, g, s) if run.task.bounded else -1
        while i >= 0:  # y is free to hold a column of H
            fill(y, 0.0)
            y[i] = 1.0
            two_loop_recursion(y, moves, changes, curvatures, kept, unit)
            i = run.next_bend(s, y)
        if restarted(run, s, g, False):
            kept, unit = 0, 1.0
