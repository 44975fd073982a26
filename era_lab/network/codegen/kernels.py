"""A small network's operations as machine code: what `Sweep` does to one symbolic block."""

from functools import cache, partial
from typing import Any

import numpy as np

from era_lab.core.components import Activation
from era_lab.core.task_view import TaskView
from era_lab.native.cache import digest, own_digest
from era_lab.native.simd.linker import kernel, vector_width
from era_lab.native.simd.writer import KernelWriter, Loop
from era_lab.native.slot import Native
from era_lab.network.blocks import GIVE_A_VECTOR, GIVE_A_WINDOW_OF_J
from era_lab.network.held_out import misses
from era_lab.network.propagation import Perceptron, Sweep, compress
from era_lab.network.units import activate, formulas_of


@cache
def _sources() -> str:
    return digest(own_digest("network"), TaskView.layout)


def operation_kernel(fit: Perceptron, operation: str, patterns: int, *, is_split: bool) -> Native:
    """Return an operation as `blocks.InBlocks` names it. The data are no part of a kernel."""
    summed = fit.architecture.size if operation in GIVE_A_VECTOR else 0
    width = 4 if patterns <= 4 else vector_width()
    loop = Loop("one block" if patterns == width and not is_split else "window", width, summed)
    if operation == "partial_gradient":
        loop = Loop("chosen", 1, summed)
    if operation == "batch_gradient":
        loop = Loop("chosen", width, summed)
    key = _sources(), fit.key, operation
    return kernel(key, TaskView.layout, loop, partial(_sweep_block, fit, operation))


def activation_kernel(unit: Activation, rows: int) -> Native:
    """Return the operation that turns the sums in w, a row for each unit, into outputs in `out`."""

    def body(writer: KernelWriter) -> list[Any]:
        writer.rows("out", rows)[:] = activate(unit, writer.columns("w", rows))
        return []

    loop = Loop("argument", vector_width(), argument_rows=rows)
    return kernel((_sources(), formulas_of(unit)), TaskView.layout, loop, body)


def misses_kernel(fit: Perceptron, *, has_classes: bool) -> Native:
    """Return the operation that adds up the misses on a view's patterns."""
    size, layers = fit.architecture.size, fit.architecture.layers

    def body(writer: KernelWriter) -> list[Any]:
        w, inputs = writer.constants("w", size), writer.columns("inputs", layers[0])
        outputs = fit.architecture.forward(w, inputs).activities[-1]
        targets = writer.columns("targets", layers[-1])
        total = misses(outputs, targets, has_classes=has_classes).sum()
        return [total, total]

    key = _sources(), fit.key, "misses", has_classes
    return kernel(key, TaskView.layout, Loop("window", vector_width()), body)


def _sweep_block(fit: Perceptron, operation: str, writer: KernelWriter) -> list[Any]:
    """Return the block's terms of E(range) and E(1), and hand over any derivatives."""
    size, layers = fit.architecture.size, fit.architecture.layers
    outputs, w = layers[-1], writer.constants("w", size)
    row_weights = writer.columns("row_weights", 1) if fit.is_weighted else None
    done = fit.architecture.forward(w, writer.columns("inputs", layers[0]))
    sweep = Sweep(fit, done, row_weights)
    real_targets = writer.columns("targets", outputs)
    means = np.asarray(writer.constants("target_means", outputs))
    targets = compress(real_targets, means[:, None], writer.number("range"))
    if operation.endswith("gradient"):
        sweep.gradient(targets, writer.terms())
    if operation == "pullback":
        sweep.pullback(targets, writer.columns("residual_values", outputs), writer.terms())
    if operation in ("residuals", "jacobian"):
        writer.rows("residual_values", outputs)[:] = sweep.residuals(targets)
    if operation == "jacobian":
        rows = writer.rows("jacobian_rows", size * outputs)
        sweep.jacobian(targets, rows.reshape((size, outputs, 1)))
    if operation in GIVE_A_WINDOW_OF_J:
        is_single = GIVE_A_WINDOW_OF_J[operation] is np.float32
        rows = writer.window_rows(size * outputs, is_single=is_single)
        sweep.jacobian(targets, rows.reshape((size, outputs, 1)))
    return [sweep.error(targets), sweep.error(real_targets)]
