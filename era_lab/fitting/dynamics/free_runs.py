"""Free runs on chosen rows, each started as `simulate` starts: from the outputs just before it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector, spanned
from era_lab.network.recurrent.kernel import Simulator
from era_lab.network.recurrent.records import LEAD_IN, Pieces, Records, lead_in
from era_lab.network.recurrent.task import spread

# An observer's share of a miss for the newest output, and the factor for each older one. The first
# simply takes the measurement; the last shifts the whole past a little, which averages noise away.
OBSERVERS = ((1.0, 0.0), (0.6, 0.5), (0.3, 1.0), (0.1, 1.0), (0.03, 1.0))


@dataclass(frozen=True, eq=False)
class FreeRuns:
    records: Records
    first: Indices
    free: Indices
    stop: Indices

    @classmethod
    def of(
        cls,
        records: Records,
        rows: tuple[int, int],
        horizon: int,
        most_rows: int,
        overlap: int = 1,
    ) -> "FreeRuns":
        """Cover a range of rows with runs of `horizon`, or spread `most_rows` of runs over it."""
        known = lead_in(records.stops - records.firsts)
        begins = np.maximum(records.firsts + known, rows[0])
        ends = np.minimum(records.stops, rows[1])
        stride = math.ceil(horizon / overlap)
        # The last run in a stretch is the first that reaches its end.
        further = np.ceil(np.maximum(ends - begins - horizon, 0) / stride).astype(np.int64)
        counts = np.where(begins < ends, 1 + further, 0)
        stretch = np.repeat(np.arange(len(counts)), counts)
        free = begins[stretch] + stride * spanned(np.zeros_like(counts), counts)
        stop = np.minimum(free + horizon, ends[stretch])
        free = records.after_measured(free)
        stretch, free, stop = stretch[free < stop], free[free < stop], stop[free < stop]
        share = most_rows / max((stop - free + known[stretch]).sum(), 1)
        kept = spread(np.arange(len(free)), int(np.ceil(share * len(free))))
        return cls(records, records.firsts[stretch[kept]], free[kept], stop[kept])

    @property
    def rows(self) -> Indices:
        return spanned(self.free, self.stop)

    @property
    def ahead(self) -> Indices:
        """For each of the rows, how many samples its run has been free."""
        return self.rows - np.repeat(self.free, self.stop - self.free) + 1

    def run(
        self, simulator: Simulator, w: Vector, is_free: bool = True, known: int = LEAD_IN
    ) -> Matrix:
        """Return the outputs in the runs' rows: free, or else each one step ahead."""
        loaded = np.maximum(self.first + simulator.structure.reach, self.free - known)
        start = np.minimum(self.records.after_measured(loaded), self.free)
        pieces = Pieces(self.first, start, self.free if is_free else self.stop, self.stop)
        outputs = simulator.simulate(w, self.records, pieces)
        return outputs[pieces.rows() >= np.repeat(self.free, self.stop - start)]

    def misses(self, outputs: Matrix) -> Matrix:
        """Return the runs' outputs less the measured ones, with 0 where there are none."""
        measured = self.records.measured[self.rows]
        return np.where(np.isnan(measured), 0.0, outputs - measured)

    def error(self, outputs: Matrix) -> float:
        error = float(np.sum(self.misses(outputs) ** 2) / max(len(outputs), 1))
        return np.inf if np.isnan(error) else error

    def with_best_observer(self, simulator: Simulator, w: Vector, lags: int) -> Simulator:
        choices = (replace(simulator, gains=a * b ** np.arange(lags)) for a, b in OBSERVERS)
        return min(choices, key=lambda choice: self.error(self.run(choice, w)))
