"""What methods other than LM want of a network's Jacobian: products, and Kronecker factors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.task_view import KroneckerFactors
from era_lab.network.propagation import Sweep


class ForwardPass(NamedTuple):
    """A forward pass over some of the patterns."""

    sweep: Sweep
    targets: Matrix


def jacobian_times(blocks: Sequence[ForwardPass], v: Vector) -> Vector:
    """Residuals run through all the patterns of one output, then of the next."""
    return np.hstack([sweep.pushforward(targets, v) for sweep, targets in blocks]).ravel()


def jacobian_transposed_times(blocks: Sequence[ForwardPass], u: Vector) -> Vector:
    by_output = u.reshape(len(blocks[0].targets), -1)
    ends = np.cumsum([block.targets.shape[1] for block in blocks])
    parts = zip(blocks, np.hsplit(by_output, ends[:-1]), strict=True)
    return np.asarray(sum(sweep.pullback(targets, part) for (sweep, targets), part in parts))


def kronecker_factors(block: ForwardPass, scale: float) -> list[KroneckerFactors]:
    """Martens and Grosse 2015, with a backward pass for each output in place of a sampled one.

    `scale` times the block's J'J is to estimate the whole Gauss-Newton matrix.
    """
    sweep, targets = block
    shape, activities = sweep.architecture, sweep.done.activities
    deltas = [np.zeros((units, units)) for units in shape.layers[1:]]
    for output in range(len(targets)):
        for layer, delta in shape.backward(sweep.done, sweep.by_last_sums(targets, output)):
            deltas[layer] += scale * (delta @ delta.T)
    inputs = []
    for below in activities[:-1]:
        with_bias = np.vstack([below, np.ones(below.shape[1])])
        inputs.append(with_bias @ with_bias.T / below.shape[1])
    places = np.arange(shape.size)
    factors = list(map(KroneckerFactors, shape.matrices(places), inputs, deltas))  # type: ignore[arg-type]
    if shape.direct:
        without_bias = inputs[0][:-1, :-1]
        factors.append(KroneckerFactors(shape.direct_matrix(places), without_bias, deltas[-1]))
    return factors
