"""The simulation error of a NARX model, as a task."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.core.task import Task
from era_lab.network.recurrent.kernel import Simulator
from era_lab.network.recurrent.records import Pieces, Records

LONGEST_HORIZON = 4096  # a piece's Jacobian is held whole
BLOCK_ROWS = 1024
MARGIN = 2.0  # spans of the measured outputs, by which a simulation may leave them
BIAS_SPREAD = 0.7
RIDGE = 1e-8
MOST_LIKENESS = 0.99  # the correlation between neighbouring misses


class SimulationTask(Task):
    """Half the mean square by which a simulation, in pieces of `horizon`, misses the records.

    `decay` adds a residual sqrt(decay) w for each weight. With an `anchor` it pulls towards that
    instead, and leaves the linear terms free.
    """

    is_thread_safe = is_cpu_timed = True

    def __init__(
        self,
        simulator: Simulator,
        records: Records,
        horizon: int,
        decay: float = 0.0,
        anchor: Vector | None = None,
    ) -> None:
        structure = simulator.structure
        self.simulator, self.records, self.decay = simulator, records, decay
        self.horizon = min(horizon, LONGEST_HORIZON, int((records.stops - records.firsts).max()))
        self.pieces = records.pieces(structure.reach, self.horizon)
        self._targets = records.measured[self.pieces.rows()].ravel()
        self._gaps = np.isnan(self._targets)
        roots = np.full(structure.size, decay**0.5)
        if anchor is not None:
            structure.matrices(roots)[0][:, : len(structure.taps) + 1] = 0.0
        self._anchor = np.zeros(structure.size) if anchor is None else anchor
        self._decayed = np.flatnonzero(roots)
        super().__init__(structure.size, residual_count=len(self._targets) + len(self._decayed))

    def misses(self, w: Vector) -> Vector:
        """Return the simulated outputs less the measured ones, with 0 where there are none."""
        simulated = self.simulator.simulate(w, self.records, self.pieces).ravel()
        return np.where(self._gaps, 0.0, simulated - self._targets)

    def noise(self, w: Vector) -> float:
        """Return the misses' mean square, times the number of samples for which they persist."""
        misses = self.misses(w).reshape(-1, self.records.outputs)
        return float(np.sum(misses**2) / max(np.sum(~self._gaps), 1) * persistence(misses))

    def residuals(self, w: Vector) -> Vector:
        return np.concatenate([self.misses(w), self.decay**0.5 * (w - self._anchor)[self._decayed]])

    def jacobian_blocks(self, w: Vector) -> Iterator[tuple[Vector, Matrix]]:
        for pieces, places in self._groups:
            jacobian = np.empty((places.stop - places.start, self.size))
            simulated = self.simulator.simulate(w, self.records, pieces, jacobian).ravel()
            misses, gaps = simulated - self._targets[places], self._gaps[places]
            misses[gaps], jacobian[gaps] = 0.0, 0.0
            yield misses, jacobian
        if self.decay:
            root = self.decay**0.5
            yield root * (w - self._anchor)[self._decayed], root * np.eye(self.size)[self._decayed]

    def starts(self, uniform: Matrix) -> Matrix:
        """Begin as the best linear one-step model, with random units that have no effect yet."""
        structure, output_scale = self.simulator.structure, self.simulator.output_scale
        rows = spread(self.pieces.rows(), 4 * LONGEST_HORIZON)
        x, y = structure.regressors(self.records.signals, rows), self.records.signals[rows]
        gram = x.T @ x + RIDGE * len(x) * np.eye(x.shape[1])
        linear = np.linalg.solve(gram, x.T @ y[:, : structure.outputs]).T
        covariance = np.atleast_2d(np.cov(x[:, :-1].T, bias=True))
        starts = 12**0.5 * (uniform - 0.5)
        for w in starts:
            C, W, V = structure.matrices(w)
            C[:], V[:] = 0.0, 0.0
            C[:, : x.shape[1]] = linear / output_scale
            W[:, :-1] /= np.sqrt(np.sum(W[:, :-1] @ covariance * W[:, :-1], 1) + RIDGE)[:, None]
            W[:, -1] *= BIAS_SPREAD
        return starts

    @cached_property
    def _groups(self) -> list[tuple[Pieces, slice]]:
        """Whole pieces of about `BLOCK_ROWS` in all, and the places of their residuals."""
        edges = np.r_[0, np.cumsum(self.pieces.stop - self.pieces.start)]
        cuts = [*np.flatnonzero(np.diff(edges[:-1] // BLOCK_ROWS, prepend=-1)), len(edges) - 1]
        edges *= self.records.outputs
        return [
            (Pieces(*(part[a:b] for part in self.pieces)), slice(edges[a], edges[b]))
            for a, b in pairwise(cuts)
        ]


def persistence(misses: Matrix) -> float:
    """Return how many rows of misses are worth one independent row: many, if they drift slowly."""
    likeness = np.sum(misses[1:] * misses[:-1]) / (np.sum(misses**2) or 1.0)
    likeness = np.clip(np.nan_to_num(likeness), 0.0, MOST_LIKENESS)
    return float((1.0 + likeness) / (1.0 - likeness))


def spread(items: Indices, most: int) -> Indices:
    """Return at most so many of the items, evenly spaced."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).astype(np.int64)]


def guards(records: Records, margin: float = MARGIN) -> tuple[Vector, Vector]:
    """Return limits that keep a diverging simulation finite."""
    outputs = records.signals[records.rows, : records.outputs]
    room = margin * np.maximum(np.ptp(outputs, axis=0), 1.0)
    return outputs.min(axis=0) - room, outputs.max(axis=0) + room
