import math
from typing import Literal

import numpy as np

from era_lab.plugin import (
    Run,
    Vector,
    add_scaled,
    combine,
    compiled,
    copy,
    dot,
    optimiser,
    option,
    scale,
)
from era_lab_builtin.optimisers.descent import Guessing, guessed_length, restarted, search

POWELL_TOLERANCE = 0.2  # of g'g


class ConjugateGradients(Guessing):
    formula: Literal["polak-ribiere", "fletcher-reeves", "hestenes-stiefel"] = option(
        "polak-ribiere", "How much of the last direction is kept."
    )
    restart: Literal["periodic", "powell", "never"] = option(
        "periodic", "Steepest descent every n epochs, for n weights; Powell's restarts; or never."
    )


@compiled
def conjugacy(
    g: Vector, s: Vector, y: Vector, last_square: float, options: ConjugateGradients
) -> float:
    """Return beta, the share of the last direction that is kept (Eq. 3.44 to 3.46)."""
    if options.formula == "hestenes-stiefel":
        return dot(y, g) / dot(y, s)
    return dot(y if options.formula == "polak-ribiere" else g, g) / last_square


@compiled
def third_term(g: Vector, s: Vector, y: Vector, t: Vector, z: Vector, beta: float) -> float:
    """Return the share of the kept direction t, or NaN if Powell's tests call for a restart."""
    square = dot(g, g)
    slack, gamma = POWELL_TOLERANCE * square, dot(z, g) / dot(z, t)
    is_orthogonal = not abs(square - dot(y, g)) >= slack  # to the last gradient
    is_downhill = abs(beta * dot(s, g) + gamma * dot(t, g)) <= slack
    return gamma if is_orthogonal and is_downhill else math.nan


@optimiser("cg", ConjugateGradients, steps=["line-search"], default_step="wolfe:q=0.1", patience=30)
@compiled
def cg(run: Run, w: Vector, options: ConjugateGradients) -> None:
    """Conjugate gradients: second-order directions from a few vectors of memory.

    s = -g + beta s, where y is the change in g, and beta is y'g / last g'g (Polak-Ribiere),
    g'g / last g'g (Fletcher-Reeves) or y'g / y's (Hestenes-Stiefel)
    Powell's restart keeps the direction t, and its change in gradient z, and adds (z'g / z't) t
    to later directions. It comes after n epochs, when |g' last g| >= 0.2 g'g, or when -s'g is
    over 20% from g'g. Under every rule, a direction that is not downhill becomes -g.
    Source: Shepherd 1995, Eq. 3.42 and 3.44 to 3.46; the restart is after Powell 1977.
    """
    n = w.size
    g, s, y, t, z = np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    error = previous = run.gradient(w, g)
    scale(s, -1.0, g)
    age = kept_age = 0  # epochs since steepest descent, and since t was kept
    while run.next_epoch():
        last_square = dot(g, g)
        first = guessed_length(g, s, previous - error) if options.guess else 1.0
        previous, error = error, search(run, w, g, s, y, error, first, age)
        age, kept_age = age + 1, kept_age + 1

        beta, gamma = conjugacy(g, s, y, last_square, options), 0.0
        if options.restart == "powell":
            gamma = math.nan if age == 1 or kept_age >= n else third_term(g, s, y, t, z, beta)
            if math.isnan(gamma):  # restart, keeping this direction
                if age > 1:
                    run.count_reset(True)
                copy(t, s)
                copy(z, y)
                gamma, kept_age = 0.0, 1
        combine(s, beta, s, -1.0, g)
        if gamma != 0.0:
            add_scaled(s, gamma, t)
        if restarted(run, s, g, options.restart == "periodic" and age == n):
            age = 0
