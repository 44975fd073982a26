"""The networks that `solve` starts from. Each finds solutions that the others miss."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.equations.collocation import Collocation
from era_lab.equations.terms import Term
from era_lab.network.jets.ansatz import Ansatz

STEEP_SHARE = 0.5  # of the first layer's units, so that the rest can draw the gentle part
LEAST_STEEP = 5.0  # a slope not far above those of the other units


class Start(NamedTuple):
    first: str  # the activation of the first hidden layer
    later: str
    steepest: float = 0.0  # the slope of units at the faces, by variables scaled to [-1, 1]

    def drawn(
        self, task: Collocation, activation: str | None, random: np.random.Generator
    ) -> tuple[Collocation, Vector]:
        """Return the task with this network, and its weights. A user's `activation` prevails."""
        names = [self.first, *[self.later] * (len(task.ansatz.hidden) - 1)]
        ansatz = replace(task.ansatz, activations=tuple(activation or name for name in names))
        w = task.starts(random.random((1, task.size)))[0]
        if self.steepest:
            _steepen(ansatz, w, _faces(task.terms), self.steepest)
        return Collocation(ansatz, task.terms, task.points, task.weights), w


USUAL = Start("sine", "tanh")  # the sines draw waves, and the later layers fronts
WAVES = Start("sine", "sine")
THIN_LAYERS = Start("tanh", "tanh", steepest=100.0)  # of about a thousandth of the range
THINNER_LAYERS = Start("tanh", "tanh", steepest=1000.0)


def _faces(terms: Sequence[Term]) -> list[tuple[int, float]]:
    """Return each variable and scaled value at which a condition holds."""
    box, loci = terms[0].box, [term.locus for term in terms if term.locus is not None]
    faces = {
        (variable, float(box.scaled(locus.low)[variable]))
        for locus, (variable, name) in product(loci, enumerate(box.names))
        if locus.low[variable] == locus.high[variable] and name not in box.periodic
    }
    return sorted(faces)


def _steepen(ansatz: Ansatz, w: Vector, faces: list[tuple[int, float]], steepest: float) -> None:
    """Have some of the first units turn at the faces, since no gradient leads to a thin layer."""
    if not faces:
        return
    first = ansatz.shape.matrices(w)[0]
    units = first.T[: round(STEEP_SHARE * ansatz.hidden[0])]
    slopes = np.geomspace(steepest, LEAST_STEEP, math.ceil(len(units) / len(faces)))
    for unit, (slope, (variable, place)) in zip(units, product(slopes, faces), strict=False):
        unit[:] = 0.0
        unit[variable], unit[-1] = slope, -slope * place
