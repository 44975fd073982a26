"""The task: the weighted residuals of an equation and its conditions at chosen points."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.core.task import Product, Task
from era_lab.core.task_view import KroneckerFactors
from era_lab.equations.functions import slopes
from era_lab.equations.terms import Term
from era_lab.network.jets.ansatz import POINTS_IN_A_BLOCK, Ansatz
from era_lab.network.jets.passes import Jet

LEAST_UNKNOWN_STEP = 1e-9  # of its unit, for differences by an unknown that is near zero


@dataclass(frozen=True, eq=False)
class PointBlock:
    """Some of a term's points, with what does not change as the network learns."""

    term: Term
    points: Matrix
    result_weights: Vector

    @cached_property
    def weights(self) -> Matrix:
        """A row for each result."""
        locus = self.term.locus
        return np.outer(
            self.result_weights, 1.0 if locus is None else locus.clearances(self.points)
        )

    @cached_property
    def inputs(self) -> Jet:
        return self.term.box.jet(self.points, self.term.calculus)


class ResidualBlock:
    """A term's residuals at some points, for one w. Their derivatives are found when asked for."""

    def __init__(self, ansatz: Ansatz, w: Vector, where: PointBlock) -> None:
        self._ansatz, self.term, self.points = ansatz, where.term, where.points
        self._weights = where.weights
        self._pass, fields = ansatz.carry(w, where.inputs, self.term.calculus)
        self.arguments = self.term.arguments(fields, ansatz.unknowns(w))
        self.residuals = self._weights * self.term(self.points, self.arguments)  # a row a result
        self._columns: np.ndarray | None = None  # J', once it has been formed

    @cached_property
    def units(self) -> Vector:
        """The natural size of each read."""
        return self._ansatz.units(self.term.calculus)[self.term.places]

    @cached_property
    def _sizes(self) -> Matrix:
        """How large each argument is, but for a field's offset."""
        ansatz, reads = self._ansatz, self.term.reads
        floors = np.concatenate([self.units, LEAST_UNKNOWN_STEP * ansatz.unknown_units])
        offsets = [0.0 if derivative else ansatz.offsets[field] for field, derivative in reads]
        offsets += [0.0] * len(ansatz.unknown_units)
        return np.asarray(abs(self.arguments - np.c_[offsets]) + floors[:, None])

    @cached_property
    def slopes(self) -> Matrix:
        """The residuals' derivatives, with axes for the arguments, the results and the points."""

        def results(arguments: Matrix, chosen: Any) -> Matrix:
            return self.term(self.points[chosen], arguments)

        return slopes(results, self.arguments, self._sizes) * self._weights

    def magnitudes(self) -> Matrix:
        """Return how large the parts are that should cancel in each residual."""
        reads = slice(len(self.units))
        return np.asarray(np.sum(abs(self.slopes[reads]) * self._sizes[reads, None], axis=0))

    @cached_property
    def _backward(self) -> list[tuple[list[Jet], Matrix]]:
        """For each result, its derivatives by the layers' sums and by the unknowns' weights."""
        by_reads, by_unknowns = np.split(self.slopes, [len(self.units)])
        found = []
        for result in range(len(self.residuals)):
            by_outputs = np.zeros_like(self._pass.outputs)
            by_outputs[self.term.places] = self.units[:, None] * by_reads[:, result]
            by_weights = self._ansatz.unknown_units[:, None] * by_unknowns[:, result]
            found.append((self._pass.backward(by_outputs), by_weights))
        return found

    def jacobian(self) -> np.ndarray:
        """Return J, with axes for the results, the points and the weights."""
        if self._columns is None:
            results, points = self.residuals.shape
            self._columns = np.empty((results, self._ansatz.size, points))
            for columns, (by_sums, by_unknowns) in zip(self._columns, self._backward, strict=True):
                self._pass.fill_columns(columns, by_sums)
                columns[self._ansatz.shape.size :] = by_unknowns
        return self._columns.mT

    def row_squares(self) -> Matrix:
        """Return the squared length of each residual's derivatives by the network's weights."""
        J = self.jacobian()[..., : self._ansatz.shape.size]
        return np.asarray(np.einsum("rpw,rpw->rp", J, J))

    def times(self, v: Vector) -> Vector:
        unknowns = v[self._ansatz.shape.size :]
        return np.concatenate(
            [
                self._pass.times_columns(v, by_sums) + unknowns @ by_unknowns
                for by_sums, by_unknowns in self._backward
            ]
        )

    def transposed_times(self, u: Vector) -> Vector:
        total, shares = np.zeros(self._ansatz.size), u.reshape(self.residuals.shape)
        if self._columns is not None:  # five times quicker, but not worth forming for this
            return sum(map(np.matmul, self._columns, shares), total)
        for share, (by_sums, by_unknowns) in zip(shares, self._backward, strict=True):
            total += np.concatenate([self._pass.sum_columns(share, by_sums), by_unknowns @ share])
        return total

    def uses(self, layer: int) -> tuple[Matrix, Matrix]:
        """Return a layer's inputs and the derivatives by its sums, with a column for each use."""
        deltas = [np.hstack([*by_sums[layer]]) for by_sums, _ in self._backward]
        return np.hstack([*self._pass.activities[layer]]), np.hstack(deltas)


class Collocation(Task):
    """Half the sum, over each result of each term, of its mean square times its weight squared."""

    is_thread_safe = True
    is_cpu_timed = True

    def __init__(
        self,
        ansatz: Ansatz,
        terms: Sequence[Term],
        points: Sequence[Matrix],
        weights: Sequence[Vector],
    ) -> None:
        self.ansatz, self.terms, self.points, self.weights = ansatz, terms, points, weights
        count = sum(term.results * len(at) for term, at in zip(terms, points, strict=True))
        super().__init__(ansatz.size, residual_count=count)
        self.patterns = sum(map(len, points))
        self.gradients_per_jacobian = count / self.patterns
        # Each thread's blocks at the latest w, and at the latest that was linearised: an epoch asks
        # about a trial point between two questions about the model's point.
        self._kept: dict[tuple[int, bool], tuple[bytes, list[ResidualBlock]]] = {}

    def _split(self, term: int, chosen: Indices | slice) -> list[PointBlock]:
        weights = self.weights[term] * math.sqrt(self.residual_count / len(self.points[term]))
        points = self.points[term][chosen]
        firsts = range(0, len(points), POINTS_IN_A_BLOCK)
        parts = (points[first : first + POINTS_IN_A_BLOCK] for first in firsts)
        return [PointBlock(self.terms[term], part, weights) for part in parts]

    @cached_property
    def _point_blocks(self) -> list[list[PointBlock]]:
        return [self._split(term, slice(None)) for term in range(len(self.terms))]

    def blocks_of(self, term: int, w: Vector) -> Iterator[ResidualBlock]:
        return (ResidualBlock(self.ansatz, w, where) for where in self._point_blocks[term])

    def _blocks(self, w: Vector, *, is_linearised: bool = False) -> list[ResidualBlock]:
        thread, key = threading.get_ident(), w.tobytes()
        known = dict(self._kept.get((thread, kind), (b"", [])) for kind in (False, True))
        if (blocks := known.get(key)) is None:
            w = w.copy()
            blocks = [block for term in range(len(self.terms)) for block in self.blocks_of(term, w)]
        self._kept[thread, is_linearised] = key, blocks
        return blocks

    def residuals(self, w: Vector) -> Vector:
        return np.concatenate([block.residuals.ravel() for block in self._blocks(w)])

    def jacobian_blocks(self, w: Vector) -> Iterator[tuple[Vector, Matrix]]:
        for block in self._blocks(w, is_linearised=True):
            yield from zip(block.residuals, block.jacobian(), strict=True)

    def linearised(self, w: Vector) -> tuple[Product, Product]:
        blocks = self._blocks(w, is_linearised=True)
        ends = np.cumsum([block.residuals.size for block in blocks[:-1]], dtype=int)

        def times(v: Vector) -> Vector:
            return np.concatenate([block.times(v) for block in blocks])

        def transposed_times(u: Vector) -> Vector:
            return sum(
                map(ResidualBlock.transposed_times, blocks, np.split(u, ends)), np.zeros(self.size)
            )

        return times, transposed_times

    def gradient(self, w: Vector) -> Vector:
        return self.linearised(w)[1](self.residuals(w)) / self.residual_count

    def partial_gradient(self, w: Vector, patterns: Indices) -> tuple[float, Vector]:
        error, gradient = 0.0, np.zeros(self.size)
        for block in self._chosen_blocks(w, patterns):
            error += np.sum(block.residuals**2) / 2
            gradient += block.transposed_times(block.residuals)
        return error / self.residual_count, gradient / self.residual_count

    def layer_shapes(self) -> list[tuple[int, ...]]:
        unknowns = self.ansatz.unknown_units
        return [*self.ansatz.shape.shapes, *([unknowns.shape] if len(unknowns) else [])]

    def kronecker_factors(self, w: Vector, patterns: Indices) -> list[KroneckerFactors]:
        """Each derivative in a jet counts as one more use of the layer (Dangel et al. 2024)."""
        blocks = list(self._chosen_blocks(w, patterns))
        scale = self.patterns / len(patterns) / self.residual_count
        factors = []
        for layer, places in enumerate(self.ansatz.shape.matrices(np.arange(self.size))):
            uses = [block.uses(layer) for block in blocks]
            inputs, deltas = map(np.hstack, zip(*uses, strict=True))
            products = inputs @ inputs.T / inputs.shape[1], scale * deltas @ deltas.T
            factors.append(KroneckerFactors(places.astype(np.int64), *products))
        return factors

    def _chosen_blocks(self, w: Vector, patterns: Indices) -> Iterator[ResidualBlock]:
        """The patterns are the points of one term after another."""
        for term, points in enumerate(self.points):
            for where in self._split(term, patterns[(patterns >= 0) & (patterns < len(points))]):
                yield ResidualBlock(self.ansatz, w, where)
            patterns = patterns - len(points)
