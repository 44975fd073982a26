"""A model's members as every form sees them: formulas for the bases, and layers of weights."""

from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.components import Activation
from era_lab.models.encoding import Number
from era_lab.models.members import Basis, Member
from era_lab.models.table import FittedModel
from era_lab.network.formulas import Formula
from era_lab.network.notation import Expression, calls, written
from era_lab.network.recurrent.structure import declared_units
from era_lab.network.units import formulas_of

_ANY_CALLS = calls("{}") | {"greater": "({} > {})"}


class Layer(NamedTuple):
    weights: Matrix  # one row a unit
    biases: Vector
    unit: Activation
    is_direct: bool  # whether it reads the network's inputs too, after the layer below

    @property
    def rows(self) -> list[list[float]]:
        """Each unit's weights, and then its bias."""
        return [[*row, bias] for row, bias in zip(self.weights, self.biases, strict=True)]

    @property
    def formula(self) -> Formula:
        """A unit's value in terms of its sum, before any softmax."""
        return formulas_of(self.unit)[0]

    @property
    def repeats_its_sum(self) -> bool:
        return written(self.formula, [Expression("@")], _ANY_CALLS, repr).count("@") > 1


class ExportedNetwork(NamedTuple):
    basis: int  # 0 for the features themselves; the distinct bases count from 1
    layers: list[Layer]
    share: float  # the shares add up to 1


def distinct_bases(model: FittedModel) -> list[Basis]:
    bases = {repr(member.basis): member.basis for member in model.members}
    return [basis for basis in bases.values() if basis is not None]


def networks(model: FittedModel) -> list[ExportedNetwork]:
    bases, total = [None, *distinct_bases(model)], sum(member.share for member in model.members)
    return [
        ExportedNetwork(bases.index(m.basis), _layers(m), m.share / total) for m in model.members
    ]


def feature_count(model: FittedModel) -> int:
    return sum(len(part.features) for part in model.inputs)


def terms(basis: Basis, features: int) -> list[Formula]:
    """Return a formula for each term. Its arguments are the features, and then the terms."""
    curves: list[Formula] = [
        ("arcsinh", ("divide", ("subtract", x, centre), scale)) if scale else x
        for x, centre, scale in basis.curves
    ]
    ramps = [
        ("minimum", ("maximum", ("divide", ("subtract", x, low), high - low), 0.0), 1.0)
        for x, low, high in basis.ramps
    ]
    return [*curves, *ramps, *(("multiply", features + i, features + j) for i, j in basis.products)]


def decoding(target: Number) -> Formula:
    """Return a target's prediction, with its limits, in terms of the networks' mean."""
    value: Formula = ("add", float(target.centre), ("multiply", float(target.scale), 0))
    if target.log:
        value = ("exp", value)
    if target.floor is not None:
        value = ("maximum", value, float(target.floor))
    if target.ceiling is not None:
        value = ("minimum", value, float(target.ceiling))
    return value


def recurrent_formulas() -> list[Formula]:
    """Return the values of the two kinds of unit in a dynamic model, in terms of their sums."""
    return [formulas_of(unit)[0] for unit in declared_units()]


def _layers(member: Member) -> list[Layer]:
    shape, layers = member.architecture, []
    for matrix, unit in zip(matrices := member.matrices(), shape.units, strict=True):
        weights, is_direct = matrix[:-1], member.direct and matrix is matrices[-1]
        if is_direct:
            weights = np.vstack([weights, shape.direct_matrix(np.array(member.weights))])
        layers.append(Layer(weights.T, matrix[-1], unit, is_direct))
    return layers
