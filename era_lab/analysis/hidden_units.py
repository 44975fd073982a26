"""Hidden units that do not pull their weight: the usual marks of a failed run (Shepherd, 2.2.1)."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.network.task import Network
from era_lab.network.units import is_bounded, slopes, steepest

MAX_PATTERNS = 5000  # evenly spaced, of a larger training set
MAX_COMPARED = 2000  # units of one layer that are searched for duplicates
NO_INFLUENCE = 0.02  # the swing that a unit gives to the sums it feeds
FLAT = 0.0784  # of a unit's steepest slope: for tanh, within 2% of its range from a limit
MOST = 0.9  # of the patterns, or of the error
DUPLICATE = 0.999  # correlation


class UnitFault(NamedTuple):
    layer: int  # layers and units count from 1
    unit: int
    fault: Literal["dead", "saturated", "redundant"]
    evidence: str


def unit_faults(network: Network, w: Vector) -> list[UnitFault]:
    architecture = network.architecture
    matrices = architecture.matrices(w)
    stride = math.ceil(network.patterns / MAX_PATTERNS)
    inputs, targets = network.inputs[:, ::stride], network.targets[:, ::stride]
    errors = ((network.predict(w, inputs.T).T - targets) ** 2).sum(axis=0)
    blame = errors / (errors.sum() or 1.0)
    faults: list[UnitFault] = []
    done = architecture.forward(w, inputs)
    for layer, unit in enumerate(architecture.units[:-1], 1):
        outputs = done.activities[layer]
        influence = np.ptp(outputs, axis=1) * abs(matrices[layer][:-1]).max(axis=1)
        if layer == len(matrices) - 1 and not is_bounded(architecture.units[-1]):
            influence /= np.ptp(network.targets, axis=1).min() or 1.0
        at_limits = abs(slopes(unit, done.sums[layer - 1])) < FLAT * steepest(unit)
        faults += _layer_faults(layer, outputs, influence > NO_INFLUENCE, at_limits, blame)
    return faults


def _layer_faults(
    layer: int, outputs: Matrix, alive: np.ndarray, at_limits: np.ndarray, blame: Vector
) -> Iterator[UnitFault]:
    shares, blamed = at_limits.mean(axis=1), at_limits @ blame
    twins = _twins(outputs, np.flatnonzero(alive)[:MAX_COMPARED])
    for unit in range(len(outputs)):
        if not alive[unit]:
            why = "nearly the same effect for every pattern"
            yield UnitFault(layer, unit + 1, "dead", why)
        elif max(shares[unit], blamed[unit]) >= MOST:
            why = (
                f"at a limit for {shares[unit]:.0%} of the patterns, "
                f"which hold {blamed[unit]:.0%} of the error"
            )
            yield UnitFault(layer, unit + 1, "saturated", why)
        if unit in twins:
            yield UnitFault(layer, unit + 1, "redundant", f"a duplicate of unit {twins[unit] + 1}")


def _twins(outputs: Matrix, units: np.ndarray) -> dict[int, int]:
    """Map each unit to the first earlier one whose output is the same, up to scale and offset."""
    if len(units) < 2 or outputs.shape[1] < 3:  # any two points lie on a line
        return {}
    alike = np.tril(abs(np.corrcoef(outputs[units])) > DUPLICATE, -1)
    return {int(units[i]): int(units[row.argmax()]) for i, row in enumerate(alike) if row.any()}
