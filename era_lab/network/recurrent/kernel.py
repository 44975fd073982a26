"""Simulates a NARX model, and carries the outputs' derivatives forward in time."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.native.compilation import compiled
from era_lab.native.machine_code import as_machine_code
from era_lab.network.recurrent.records import Pieces, Records
from era_lab.network.recurrent.structure import Structure, declared_units
from era_lab.network.recurrent.units import scalar_unit


@dataclass(frozen=True, eq=False)
class Simulator:
    """A model but for its weights. `output_scale` multiplies C and V."""

    structure: Structure
    output_scale: float
    low: Vector  # each output is held between these
    high: Vector
    # A measurement moves the outputs of 0, 1, ... samples ago by these shares of the miss.
    gains: Vector = field(default_factory=lambda: np.ones(1))
    # The weights of the misses of 1, 2, ... samples ago. A free run makes none.
    moving_average: Vector = field(default_factory=lambda: np.zeros(0))

    def simulate(
        self, w: Vector, records: Records, pieces: Pieces, jacobian: Matrix | None = None
    ) -> Matrix:
        """Return the outputs in the pieces' rows, and fill in their derivatives if asked.

        Those are for pieces that are free from their start, with a row for each output in turn.
        """
        structure, lengths = self.structure, pieces.stop - pieces.start
        outputs = np.empty((lengths.sum(), structure.outputs))
        memory = int(structure.lags[structure.sources < structure.outputs].max())
        as_machine_code(_kernel())(
            *structure.matrices(np.ascontiguousarray(w, np.float64)),
            *(structure.sources, structure.lags, structure.factors.ravel()),
            *(self.output_scale, self.low, self.high, self.gains, self.moving_average),
            *(records.signals, records.measured, *pieces),
            memory,
            *np.zeros((2, memory + lengths.max(initial=0), structure.outputs)),
            outputs,
            np.empty((0, 0)) if jacobian is None else jacobian,
        )
        return outputs


@cache
def _kernel() -> Callable[..., None]:
    first_kind, second_kind = map(scalar_unit, declared_units())

    @compiled
    def simulate(
        C: Matrix,
        W: Matrix,
        V: Matrix,
        sources: Indices,
        lags: Indices,
        factors: Indices,
        output_scale: float,
        low: Vector,
        high: Vector,
        gains: Vector,
        moving_average: Vector,
        signals: Matrix,
        measured: Matrix,
        firsts: Indices,
        starts: Indices,
        frees: Indices,
        stops: Indices,
        memory: int,
        path: Matrix,
        misses: Matrix,
        outputs: Matrix,
        jacobian: Matrix,
    ) -> None:
        """dy(t)/dw = df/dw + the sum over tapped outputs of df/dx dy(t - lag)/dw.

        `path` holds a piece's outputs, after the `memory` measured ones that it starts from.
        `misses` has the same rows.
        """
        (count, terms), (hidden, width) = C.shape, W.shape
        x, pull = np.ones(width), np.empty(width)
        units, slopes = np.empty(hidden), np.empty(hidden)
        row = 0
        for piece in range(starts.size):
            first, start = firsts[piece], starts[piece]
            for age in range(1, memory + 1):
                for i in range(count):
                    path[memory - age, i] = signals[max(start - age, first), i]
            for t in range(start, stops[piece]):
                now = memory + t - start
                for k in range(width - 1):
                    if sources[k] < count:
                        x[k] = path[now - lags[k], sources[k]]
                    else:
                        x[k] = signals[max(t - lags[k], first), sources[k]]
                for h in range(hidden):
                    z = 0.0
                    for k in range(width):
                        z += W[h, k] * x[k]
                    units[h], slopes[h] = first_kind(z) if 2 * h < hidden else second_kind(z)
                for i in range(count):
                    y = 0.0
                    for k in range(width):
                        y += C[i, k] * x[k]
                    for k in range(width, terms):
                        y += (
                            C[i, k]
                            * x[factors[3 * k]]
                            * x[factors[3 * k + 1]]
                            * x[factors[3 * k + 2]]
                        )
                    for h in range(hidden):
                        y += V[i, h] * units[h]
                    y *= output_scale
                    for age in range(moving_average.size):
                        y += moving_average[age] * misses[now - 1 - age, i]
                    outputs[row, i] = path[now, i] = low[i] if y < low[i] else min(y, high[i])
                    misses[now, i] = 0.0
                    if t < frees[piece] and not math.isnan(measured[t, i]):
                        misses[now, i] = measured[t, i] - outputs[row, i]
                        for age in range(gains.size):
                            path[now - age, i] += gains[age] * misses[now, i]
                    if jacobian.size == 0:
                        continue

                    here = row * count + i
                    jacobian[here, :] = 0.0
                    if not low[i] <= y <= high[i]:
                        continue
                    for k in range(width):
                        jacobian[here, i * terms + k], pull[k] = output_scale * x[k], C[i, k]
                    for k in range(width, terms):
                        a, b, c = factors[3 * k], factors[3 * k + 1], factors[3 * k + 2]
                        jacobian[here, i * terms + k] = output_scale * x[a] * x[b] * x[c]
                        pull[a] += C[i, k] * x[b] * x[c]
                        pull[b] += C[i, k] * x[a] * x[c]
                        pull[c] += C[i, k] * x[a] * x[b]
                    for h in range(hidden):
                        slope = V[i, h] * slopes[h]
                        for k in range(width):
                            jacobian[here, C.size + h * width + k] = output_scale * slope * x[k]
                            pull[k] += slope * W[h, k]
                        jacobian[here, C.size + W.size + i * hidden + h] = output_scale * units[h]
                    for k in range(width - 1):
                        if sources[k] < count and t - lags[k] >= start:
                            earlier, share = (
                                (row - lags[k]) * count + sources[k],
                                output_scale * pull[k],
                            )
                            for p in range(jacobian.shape[1]):
                                jacobian[here, p] += share * jacobian[earlier, p]
                row += 1

    return simulate
