"""Reads recorded curves at chosen costs."""

from typing import Literal

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.batch import RecordedCurves
from era_lab.core.running.curve import EFES, GRIDS, POINT, SECONDS, grid_numbers

Measure = Literal["error", "test_error"]
Cost = Literal["efes", "seconds"]

LEAST_SECONDS = 1e-9


class Steps:
    """Each run's points followed by its ending, in one table whose columns are `curve.POINT`."""

    def __init__(self, curves: RecordedCurves, endings: Matrix) -> None:
        self._indices, self._endings = curves.indices, endings
        self._runs = np.repeat(np.arange(len(endings)), curves.lengths + 1)  # of each row
        self._firsts = curves.firsts + np.arange(len(endings))
        self._points = np.insert(curves.points, curves.firsts + curves.lengths, endings, axis=0)

    def usual_costs(self, by: Cost) -> Vector:
        """Return the coarsest of the runs' grids, from the first point of any to the last."""
        if not len(self._endings):
            return np.empty(0)
        grid, costs = GRIDS[grid_numbers(self._indices[-1])], self._costs(by)
        if by == "seconds":
            decade = grid[grid < 10]
            grid = np.outer(10.0 ** np.arange(np.log10(LEAST_SECONDS), 7), decade).ravel()
        first, last = costs[self._firsts].min(), costs.max()
        return np.unique([first, *grid[(first < grid) & (grid < last)], last])

    def values(self, of: Measure, by: Cost, costs: Vector) -> Matrix:
        """Return each run's latest value at each cost, or else that of its start."""
        order = np.argsort(costs)
        # Count the points that each run has up to each cost.
        counts = np.zeros((len(self._endings), len(costs) + 1), np.int64)
        np.add.at(counts, (self._runs, np.searchsorted(costs[order], self._costs(by))), 1)
        reached = counts[:, :-1].cumsum(axis=1)[:, np.argsort(order)]
        rows = self._firsts[:, None] + np.maximum(reached - 1, 0)
        return np.asarray(self._points[rows, POINT.index(of)])

    def _costs(self, by: Cost) -> Vector:
        efes = self._points[:, EFES]
        if by == "efes":
            return efes
        ending = self._endings[self._runs]
        # A run too short to read the clock spends its time in proportion to its EFEs.
        share = np.divide(efes, ending[:, EFES], out=np.ones(len(efes)), where=efes > 0)
        read = self._points[:, SECONDS]
        seconds = np.where(np.isnan(read), share * ending[:, SECONDS], read)
        return np.asarray(np.minimum(seconds, ending[:, SECONDS]).clip(LEAST_SECONDS))
