"""Carries a jet forward and back through a network.

Here a jet is an array, with an axis for the derivatives, one for the units and one for the points.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.components import Activation
from era_lab.native.cache import own_digest
from era_lab.native.compilation import compiling
from era_lab.network.architecture import Architecture
from era_lab.network.jets.calculus import Calculus
from era_lab.network.jets.orders import derivatives_of
from era_lab.network.units import formulas_of

Jet: TypeAlias = np.ndarray


class Rule:
    """A function of jets that fills `out`, by NumPy or by a kernel for networks of any size."""

    def __init__(self, function: Callable[..., Sequence[Any]], key: object | None) -> None:
        self._function, self._key = function, key
        self._kernel: Any = None

    def __call__(self, out: Jet, *jets: Jet) -> None:
        if self._key is not None and self._kernel is None:
            with compiling:
                from era_lab.native.simd.pointwise import PointwiseKernel

            key = own_digest("network"), self._function.__name__, self._key
            self._kernel = PointwiseKernel(key, self._function, tuple(map(len, jets)), out.ndim)
        if self._kernel and out.shape[-1] >= self._kernel.width:
            self._kernel(out, *jets)
        else:
            for row, result in zip(out, self._function(*jets), strict=True):
                row[:] = result


class Rules(NamedTuple):
    activate: Rule
    pull_back: Rule
    contract: Rule


@cache
def rules_for(unit: Activation, calculus: Calculus, is_compiled: bool) -> Rules:
    def activate(z: Any) -> list[Any]:
        return calculus.compose(derivatives_of(unit, calculus.order)(z[0]), z)

    def pull_back(z: Any, by_y: Any) -> list[Any]:
        slopes = derivatives_of(unit, calculus.order + 1)(z[0])[1:]
        return calculus.pull_back(calculus.compose(slopes, z), by_y)

    def contract(y: Any, by_z: Any) -> list[Any]:
        return [reduce(operator.add, map(operator.mul, y, by_z))]

    if not is_compiled:
        return Rules(Rule(activate, None), Rule(pull_back, None), Rule(contract, None))
    key = formulas_of(unit), calculus.derivatives
    return Rules(Rule(activate, key), Rule(pull_back, key), Rule(contract, "for any unit"))


def with_bias(derivatives: int, units: int, points: int) -> Jet:
    """Return room for some units' jet, followed by that of the constant 1."""
    jet = np.empty((derivatives, units + 1, points))
    jet[0, -1], jet[1:, -1] = 1.0, 0.0
    return jet


class JetPass:
    """One forward pass, which then gives derivatives by the weights."""

    def __init__(self, shape: Architecture, rules: list[Rules], w: Vector, inputs: Jet) -> None:
        """Each hidden layer has its own rules."""
        self._shape, self._rules, self._matrices = shape, rules, shape.matrices(w)
        self.activities = [inputs]
        self._sums: list[Jet] = []
        for matrix, layer in zip(self._matrices[:-1], rules, strict=True):
            z = matrix.T @ self.activities[-1]
            y = with_bias(*z.shape)
            layer.activate(y[:, :-1], z)
            self._sums.append(z)
            self.activities.append(y)
        self.outputs = self._matrices[-1].T @ self.activities[-1]

    def backward(self, by_outputs: Jet) -> list[Jet]:
        """Turn a result's derivatives by the outputs into those by each layer's sums."""
        by_sums = [by_outputs]
        for layer, z in reversed(list(enumerate(self._sums))):
            by_z, by_y = np.empty_like(z), self._matrices[layer + 1][:-1] @ by_sums[0]
            self._rules[layer].pull_back(by_z, z, by_y)
            by_sums.insert(0, by_z)
        return by_sums

    def fill_columns(self, out: Matrix, by_sums: list[Jet]) -> None:
        """Write the result's derivatives by the weights, with a column for each point."""
        for layer, y, by_z in zip(self._shape.matrices(out), self.activities, by_sums, strict=True):
            self._rules[0].contract(layer[None], y[:, :, None], by_z[:, None])

    def sum_columns(self, shares: Vector, by_sums: list[Jet]) -> Vector:
        """Return the sum of those columns, each times its share, without forming them."""
        layers = zip(self.activities, by_sums, strict=True)
        return np.concatenate([(y @ (by_z * shares).mT).sum(axis=0).ravel() for y, by_z in layers])

    def times_columns(self, v: Vector, by_sums: list[Jet]) -> Vector:
        """Return the product of v with each of those columns."""
        total = np.zeros(self.outputs.shape[-1])
        for matrix, y, by_z in zip(self._shape.matrices(v), self.activities, by_sums, strict=True):
            total += np.einsum("dup,dup->p", matrix.T @ y, by_z)
        return total
