"""Kernels for one shape of small `Model`, whose loops would cost more than their arithmetic."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from era_lab.core.running.quadratic import Model
from era_lab.native.cache import source_digest
from era_lab.native.compilation import compiling, jit_enabled
from era_lab.native.slot import Native, Signature, Slot

if TYPE_CHECKING:
    from era_lab.native.simd.unrolled import Fields

MOST_NUMBERS = 100  # weights times the order: such kernels take up to 0.2 s to compile
KERNEL = Signature(("Model", "Vector"), "float")


def unroll(model: Model) -> None:
    """Give a Gauss-Newton model its kernels, if it is small."""
    size, order = model.gradient.size, model.short.size
    if size * order <= MOST_NUMBERS and jit_enabled():
        model._unrolled_step = Slot().fill("era-lab", _kernel(_step, size, order), KERNEL)
        if model.dual:
            model._unrolled_dual = Slot().fill("era-lab", _kernel(_dual, size, order), KERNEL)


@cache
def _kernel(body: Callable[[int, int, "Fields"], None], size: int, order: int) -> Native:
    key = source_digest(Path(__file__).parents[1]), body.__name__, size, order
    with compiling:
        from era_lab.native.simd.unrolled import unrolled

        return unrolled(key, Model, partial(body, size, order))


def _step(size: int, order: int, model: "Fields") -> None:
    """What `Model._step_from_short` does. In the form L D L', nothing waits for a square root."""
    rest = model.read("matrix", order, order) * model.number("weight")
    rest[np.diag_indices(order)] += model.number("_diagonal")
    x, lower, inverses = model.read("short", order), np.zeros_like(rest), np.empty(order, object)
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
    model.write("out", model.read("_task.jacobian_rows", size, order) @ -x if order < size else -x)


def _dual(size: int, order: int, model: "Fields") -> None:
    """Fill the gradient and JJ'."""
    rows = model.read("_task.jacobian_rows", size, order)
    residuals, weight = model.read("_task.residual_values", order), model.number("weight")
    products = np.tril(rows.T @ rows)
    model.write("matrix", products + np.tril(products, -1).T)
    model.write("out", (rows @ residuals) * weight)
