import numpy as np

from era_lab.plugin import (
    Indices,
    Matrix,
    Model,
    Options,
    Run,
    Stop,
    Vector,
    cholesky,
    cholesky_solve,
    compiled,
    norm,
    optimiser,
    option,
)


class NearDiagonal(Options):
    reach: float = option(1.0, "The longest step of one unit's weights.", above=0)


@compiled
def fill_block(block: Matrix, model: Model, members: Indices) -> None:
    """Copy the part of the model's Hessian that joins some weights."""
    for a, i in enumerate(members):
        if model.dual:  # its matrix is not J'J, so each column is a product
            axis, column = np.zeros(model.gradient.size), np.empty(model.gradient.size)
            axis[i] = 1.0
            model.times(column, axis)
            for b, j in enumerate(members):
                block[a, b] = column[j]
        else:
            for b, j in enumerate(members):
                block[a, b] = model.weight * model.matrix[i, j]
            block[a, a] += model.shift


@compiled
def solve_block(s: Vector, model: Model, members: Indices, reach: float) -> None:
    """Solve (B + (|g| / reach) I) s = -g, for these weights alone."""
    count = members.size
    block, factor, step = np.empty((count, count)), np.empty((count, count)), np.empty(count)
    fill_block(block, model, members)
    for a, i in enumerate(members):
        step[a] = -model.gradient[i]
    if cholesky(factor, 1.0, block, norm(step) / reach):  # or else the gradient is about zero
        cholesky_solve(factor, step)
    for a, i in enumerate(members):
        s[i] = step[a]


@compiled
def weights_by_unit(run: Run) -> tuple[Indices, Indices]:
    """Return all the weights, unit after unit, and the place where each unit's weights end."""
    task, layers = run.task, run.task.layers
    order, ends = np.arange(task.size), np.arange(1, task.size + 1)
    if layers.size == 0:
        return order, ends
    first = place = count = 0
    for layer in range(1, layers.size):
        inputs, units = layers[layer - 1] + 1, layers[layer]
        if task.direct and layer == layers.size - 1:
            inputs += layers[0]  # a direct path's weights follow, as further rows of the matrix
        for unit in range(units):
            for i in range(inputs):
                order[place + i] = first + i * units + unit
            place += inputs
            ends[count] = place
            count += 1
        first = place
    for other in range(place, task.size):  # an equation's unknowns, each by itself
        ends[count] = other + 1
        count += 1
    return order, ends[:count]


@optimiser(
    "near-diagonal-lm",
    NearDiagonal,
    needs=["gauss-newton"],
    steps=["line-search"],
    default_step="backtracking",
    patience=30,
)
@compiled
def near_diagonal_lm(run: Run, w: Vector, options: NearDiagonal) -> None:
    """Levenberg-Marquardt for each unit by itself: small systems in place of one large one.

    (B + u I) s = -g for each unit, where B is the block of J'J / m that joins the weights into it
    Each unit has its own damping, u = |g| / reach. A line search then scales the whole step.
    In a task that is no network, every weight is a unit.
    Source: after Kollias and Anastassiou 1989, as Shepherd 1995, sections 3.6.2 and 4.1, describes
    it. The thesis gives no formula, so the blocks and the rule for u are our reading.
    Departure: the blocks are cut from the whole J'J, so only its factorisation is saved.
    """
    s = np.empty(w.size)
    order, ends = weights_by_unit(run)
    while run.next_epoch():
        error, start = run.gauss_newton(w), 0
        for end in ends:
            solve_block(s, run.model, order[start:end], options.reach)
            start = end
        run.line_search(w, run.model.gradient, s, error)
        if run.step_length == 0.0:  # the next epoch would be this one again
            run.end_stage(Stop.STALLED)
