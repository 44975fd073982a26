"""Carries a jet, which is a value with some of its derivatives, forward and back through a network.

A jet is an array with an axis for the derivatives, one for the points and one for the units.
"""

import operator
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.network.architecture import Architecture
from era_lab.network.jets.orders import derivatives_of

Derivative: TypeAlias = tuple[int, ...]  # the variables, in order: (0, 0, 1) is u_xxt, () is u
Jet: TypeAlias = np.ndarray


def _splits(whole: Derivative) -> Iterator[tuple[Derivative, Derivative]]:
    """Yield every way to take some of the variables, with the rest."""
    places = range(len(whole))
    for size in range(len(whole) + 1):
        for taken in combinations(places, size):
            yield tuple(whole[i] for i in taken), tuple(whole[i] for i in places if i not in taken)


def _partitions(whole: Derivative) -> Iterator[tuple[Derivative, ...]]:
    if not whole:
        yield ()
        return
    for taken, rest in _splits(whole[1:]):
        for others in _partitions(rest):
            yield tuple(sorted([(whole[0], *taken), *others]))


def _product(count: int, factors: Iterable[Any]) -> Any:
    product = reduce(operator.mul, factors)
    return product if count == 1 else count * product


class Calculus:
    """The chain rule, for jets that hold the wanted derivatives and those that they rest on."""

    def __init__(self, wanted: tuple[Derivative, ...]) -> None:
        needed = {part for whole in ((), *wanted) for part, _ in _splits(whole)}
        self.derivatives = sorted(needed, key=lambda derivative: (len(derivative), derivative))
        self.order = len(self.derivatives[-1])
        place = self.derivatives.index
        self._faa_di_bruno = [
            Counter(tuple(map(place, parts)) for parts in _partitions(whole))
            for whole in self.derivatives[1:]
        ]
        self._leibniz = Counter(
            (place(whole), place(part), place(rest))
            for whole in self.derivatives
            for part, rest in _splits(whole)
            if rest
        )

    def compose(self, f: list[Any], z: Jet) -> Jet:
        """Return the jet of f(z), given f and its derivatives at the value of z."""
        y = np.empty_like(z)
        y[0] = f[0]
        for whole, terms in enumerate(self._faa_di_bruno, 1):
            np.multiply(f[1], z[whole], out=y[whole])
            for parts, count in terms.items():
                if len(parts) > 1:
                    y[whole] += _product(count, [f[len(parts)], *(z[part] for part in parts)])
        return y

    def pull_back(self, slope: Jet, by_y: Jet) -> Jet:
        """Turn derivatives by the jet of f(z) into those by z's. `slope` is the jet of f'(z)."""
        by_z: Jet = by_y * slope[0]
        for (whole, part, rest), count in self._leibniz.items():
            by_z[part] += _product(count, [slope[rest], by_y[whole]])
        return by_z


calculus_for = cache(Calculus)


class JetPass:
    """One forward pass, which then gives derivatives by the weights."""

    def __init__(self, shape: Architecture, calculus: Calculus, w: Vector, inputs: Jet) -> None:
        self._shape, self._calculus, self._matrices = shape, calculus, shape.matrices(w)
        self.activities = [inputs]
        self._hidden: list[tuple[list[Any], Jet]] = []
        activation = derivatives_of(shape.units[0], calculus.order + 1)
        for matrix in self._matrices[:-1]:
            z = self._sums(matrix)
            f = activation(z[0])
            self._hidden.append((f[1:], z))
            self.activities.append(calculus.compose(f, z))
        self.outputs = self._sums(self._matrices[-1])

    def _sums(self, matrix: Matrix) -> Jet:
        z: Jet = self.activities[-1] @ matrix[:-1]
        z[0] += matrix[-1]
        return z

    def backward(self, by_outputs: list[Jet]) -> list[list[Jet]]:
        """For each result, turn derivatives by the outputs into those by each layer's sums."""
        layers = [[jet] for jet in by_outputs]
        for matrix, (f, z) in zip(self._matrices[:0:-1], self._hidden[::-1], strict=True):
            slope = self._calculus.compose(f, z)
            for by_sums in layers:
                by_sums.insert(
                    0, self._calculus.pull_back(slope, by_sums[0] @ matrix[:-1].T.copy())
                )
        return layers

    def fill_rows(self, rows: Matrix, by_sums: list[Jet], points: slice) -> None:
        """Write the derivatives by the weights into a row for each of some points."""
        for span, y, by_z in zip(self._shape.spans, self.activities, by_sums, strict=True):
            layer = rows[:, span].reshape(len(rows), -1, by_z.shape[2])
            left, right = y.transpose(1, 2, 0)[points], by_z.transpose(1, 0, 2)[points]
            np.matmul(left, right, out=layer[:, :-1])
            layer[:, -1] = by_z[0, points]

    def sum_rows(self, shares: Vector, by_sums: list[Jet]) -> Vector:
        """Return the sum of those rows, each times its share, without forming them."""
        parts = []
        for y, by_z in zip(self.activities, by_sums, strict=True):
            shared = by_z * shares[:, None]
            parts.append((y.reshape(-1, y.shape[2]).T @ shared.reshape(-1, by_z.shape[2])).ravel())
            parts.append(shares @ by_z[0])
        return np.concatenate(parts)

    def rows_times(self, v: Vector, by_sums: list[Jet]) -> Vector:
        """Return the product of each of those rows with v."""
        total = np.zeros(self.outputs.shape[1])
        for matrix, y, by_z in zip(self._shape.matrices(v), self.activities, by_sums, strict=True):
            total += np.einsum("dpu,dpu->p", y @ matrix[:-1], by_z) + by_z[0] @ matrix[-1]
        return total
