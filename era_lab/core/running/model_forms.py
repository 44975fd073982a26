"""A `Model`'s two costly steps, in the form that suits its shape. Only that form is compiled.

On a small model, loops would cost more than their arithmetic, so it gets unrolled kernels.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.core.linalg import cholesky_solve, column_products, multiply, row_products, scale
from era_lab.core.running.quadratic import Model
from era_lab.native.cache import own_digest
from era_lab.native.compilation import Compiled, compiled, compiling, jit_enabled
from era_lab.native.slot import Native, Signature, Slot

if TYPE_CHECKING:
    from era_lab.native.simd.unrolled import Fields

MOST_UNROLLED = 100  # weights times the order: such kernels take up to 0.2 s to compile
FORM = Signature(("Model", "Vector"), "float")


def model_forms(size: int, order: int, *, has_jacobian: bool) -> dict[str, Callable[..., Any]]:
    """Return the function for each of the slots that such a model uses."""
    is_unrolled = size * order <= MOST_UNROLLED and jit_enabled()
    forms: dict[str, Callable[..., Any]] = {}
    if order > 0:
        forms["_solve_step"] = _unrolled_step if is_unrolled else solve_step
    if has_jacobian and order < size:
        forms["_multiply_out"] = _unrolled_dual if is_unrolled else multiply_out_dual
    elif has_jacobian:
        forms["_multiply_out"] = multiply_out
    return forms


def give_forms(model: Model, *, has_jacobian: bool) -> None:
    shape = model.gradient.size, model.short.size
    for name, form in model_forms(*shape, has_jacobian=has_jacobian).items():
        function = form if isinstance(form, Compiled) else _kernel(form, *shape)
        setattr(model, name, Slot().fill("era-lab", function, FORM))


@compiled
def solve_step(model: Model, s: Vector) -> float:
    """Factorise and fill s, or return 0. A dual model has its right-hand side in `short`."""
    if not model.factorise(model._damping):
        return 0.0
    if model.dual:
        cholesky_solve(model.factor, model.short)
        multiply(s, -1.0, model._task.jacobian_rows, model.short)
    else:
        scale(s, -1.0, model.gradient)
        cholesky_solve(model.factor, s)
    return 1.0


@compiled
def multiply_out(model: Model, g: Vector) -> float:
    """Fill g and J'J from the Jacobian that the task holds."""
    task = model._task
    multiply(g, task.scale, task.jacobian_rows, task.residual_values)
    if task.sum_gram.filled:
        task.sum_gram.call(task, g, g)
    else:
        row_products(model.matrix, task.jacobian_rows)
    return 1.0


@compiled
def multiply_out_dual(model: Model, g: Vector) -> float:
    """Fill g and JJ'."""
    task = model._task
    multiply(g, task.scale, task.jacobian_rows, task.residual_values)
    column_products(model.matrix, task.jacobian_rows)
    return 1.0


@cache
def _kernel(body: Callable[[int, int, "Fields"], None], size: int, order: int) -> Native:
    key = own_digest("core"), body.__name__, size, order
    with compiling:
        from era_lab.native.simd.unrolled import unrolled

        return unrolled(key, Model, partial(body, size, order))


def _unrolled_step(size: int, order: int, model: "Fields") -> None:
    """In the form L D L', nothing waits for a square root."""
    rest = model.read("matrix", order, order) * model.number("weight")
    rest[np.diag_indices(order)] += model.number("shift") + model.number("_damping")
    is_dual = order < size
    x = model.read("short" if is_dual else "gradient", order)
    lower, inverses = np.zeros_like(rest), np.empty(order, object)
    for j in range(order):
        below = slice(j + 1, order)
        inverses[j] = 1.0 / rest[j, j]
        lower[below, j] = rest[below, j] * inverses[j]
        rest[below, below] -= np.outer(lower[below, j], rest[below, j])
        x[below] -= lower[below, j] * x[j]
    x *= inverses
    for j in reversed(range(order)):
        x[:j] -= lower[j, :j] * x[j]

    roots = np.sqrt(rest.diagonal())
    model.require_finite((roots + inverses).sum())  # so every pivot is positive and finite
    model.write("factor", lower * roots + np.diag(roots))
    model.write("out", model.read("_task.jacobian_rows", size, order) @ -x if is_dual else -x)


def _unrolled_dual(size: int, order: int, model: "Fields") -> None:
    rows = model.read("_task.jacobian_rows", size, order)
    residuals, weight = model.read("_task.residual_values", order), model.number("weight")
    products = np.tril(rows.T @ rows)
    model.write("matrix", products + np.tril(products, -1).T)
    model.write("out", (rows @ residuals) * weight)
