"""A network that stands for fields over a box, in the user's units."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.components import Activation
from era_lab.errors import InputError
from era_lab.network.architecture import Architecture
from era_lab.network.jets.calculus import Calculus, Derivative, calculus_for
from era_lab.network.jets.passes import Jet, JetPass, rules_for, with_bias
from era_lab.network.units import unit_called

MOST_VARIABLES = 4  # in more, a few thousand points say too little about the box
HIGHEST_ORDER = 4  # as in beams and plates
SMALL_START = 0.1  # for later biases, and for the last layer: fields start near their offsets
POINTS_IN_A_BLOCK = 800  # so that a layer's jets stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Box:
    """The variables, and how the network sees them: on [-1, 1], or as an angle if periodic."""

    names: tuple[str, ...]
    low: Vector
    high: Vector
    periodic: tuple[str, ...] = ()

    @property
    def inputs(self) -> int:
        return len(self.names) + len(self.periodic)

    def derivative(self, name: str) -> Derivative:
        """Read a name such as "xxt" or "r_theta"."""
        variable = "|".join(sorted(self.names, key=len, reverse=True))
        if not re.fullmatch(f"(_?({variable}))*", name):
            raise InputError(
                f"'{name}' is no derivative. Spell one with the variables "
                f"{', '.join(self.names)}, as in '{self.names[0]}' or '{self.spell((0, 0))}'."
            )
        derivative = tuple(sorted(map(self.names.index, re.findall(variable, name))))
        if len(derivative) > HIGHEST_ORDER:
            raise InputError(
                f"'{name}' is of order {len(derivative)}; the limit is {HIGHEST_ORDER}."
            )
        return derivative

    def spell(self, derivative: Derivative) -> str:
        joint = "" if all(len(name) == 1 for name in self.names) else "_"
        return joint.join(self.names[variable] for variable in derivative)

    def describe(self, point: Vector) -> str:
        return ", ".join(f"{name} = {at:.6g}" for name, at in zip(self.names, point, strict=False))

    def unit(self, derivative: Derivative) -> float:
        """Return that derivative's size for a field which changes by 1 over half of the box."""
        return float(np.prod((2.0 / (self.high - self.low))[list(derivative)]))

    def scaled(self, points: Matrix) -> Matrix:
        return 2.0 * (points[..., : len(self.names)] - self.low) / (self.high - self.low) - 1.0

    def jet(self, points: Matrix, calculus: Calculus) -> Jet:
        """Return the network's inputs, with their derivatives by the scaled variables."""
        scaled = self.scaled(points)
        jet = with_bias(len(calculus.derivatives), self.inputs, len(points))
        jet[:, :-1] = 0.0
        for place, derivative in enumerate(calculus.derivatives):
            order = len(derivative)
            for variable, name in enumerate(self.names):
                if set(derivative) - {variable}:
                    continue
                if name in self.periodic:
                    angle = np.pi * (scaled[:, variable] + order / 2)
                    second = len(self.names) + self.periodic.index(name)
                    jet[place, variable] = np.pi**order * np.cos(angle)
                    jet[place, second] = np.pi**order * np.sin(angle)
                elif order < 2:
                    jet[place, variable] = 1.0 if order else scaled[:, variable]
        return jet


@dataclass(frozen=True, eq=False)
class Ansatz:
    """field = offset + spread * output. After the network's weights come those of the unknowns."""

    box: Box
    hidden: tuple[int, ...]
    activations: tuple[str, ...]  # of each hidden layer
    offsets: Vector
    spreads: Vector
    unknown_units: Vector  # unknown = unit * weight
    is_compiled: bool = False  # which repays its pause only in training

    @cached_property
    def shape(self) -> Architecture:
        layers = (self.box.inputs, *self.hidden, len(self.offsets))
        return Architecture(layers, self.activations[0], "linear")

    @cached_property
    def _hidden_units(self) -> list[Activation]:
        return list(map(unit_called, self.activations))

    @cached_property
    def _units(self) -> dict[Calculus, Matrix]:
        return {}

    @property
    def size(self) -> int:
        return self.shape.size + len(self.unknown_units)

    def unknowns(self, w: Vector) -> Vector:
        return self.unknown_units * w[self.shape.size :]

    def units(self, calculus: Calculus) -> Matrix:
        """Return what turns each derivative of each output into the user's units."""
        if calculus not in self._units:
            sizes = list(map(self.box.unit, calculus.derivatives))
            self._units[calculus] = np.outer(sizes, self.spreads)
        return self._units[calculus]

    def carry(self, w: Vector, inputs: Jet, calculus: Calculus) -> tuple[JetPass, Jet]:
        """Return the pass from a jet of the box, and the fields' jet."""
        rules = [rules_for(unit, calculus, self.is_compiled) for unit in self._hidden_units]
        forward = JetPass(self.shape, rules, w, inputs)
        fields = forward.outputs * self.units(calculus)[:, :, None]
        fields[0] += self.offsets[:, None]
        return forward, fields

    def evaluate(self, w: Vector, points: Matrix, derivative: Derivative = ()) -> Matrix:
        """Return one derivative, with a row for each point and a column for each field."""
        calculus = calculus_for((derivative,))
        blocks = np.split(points, range(POINTS_IN_A_BLOCK, len(points), POINTS_IN_A_BLOCK))
        jets = (self.carry(w, self.box.jet(block, calculus), calculus)[1] for block in blocks)
        return np.concatenate([jet[-1].T for jet in jets])

    def rescaled(
        self, w: Vector, offsets: Vector, spreads: Vector, unknown_units: Vector
    ) -> tuple["Ansatz", Vector]:
        """Return the same fields and unknowns in other units."""
        moved = w.copy()
        last = self.shape.matrices(moved)[-1]
        last *= self.spreads / spreads
        last[-1] += (self.offsets - offsets) / spreads
        moved[self.shape.size :] *= self.unknown_units / unknown_units
        return replace(self, offsets=offsets, spreads=spreads, unknown_units=unknown_units), moved

    def start(self, uniform: Vector, unknowns: Vector) -> Vector:
        """Turn uniform numbers into weights: of variance 1 in the first layer, then 1 / inputs."""
        w = 12**0.5 * (uniform - 0.5)
        first, *others = self.shape.matrices(w)
        first[-1] /= 3**0.5  # onto [-1, 1], so that each unit turns within the box
        for matrix in others:
            matrix[:-1] /= (len(matrix) - 1) ** 0.5
            matrix[-1] *= SMALL_START
        others[-1] *= SMALL_START
        w[self.shape.size :] = unknowns / self.unknown_units
        return w

    def widened(
        self, w: Vector, units: int, random: np.random.Generator
    ) -> tuple["Ansatz", Vector]:
        """Return the same fields from wider layers, whose new units have no effect yet."""
        wider = replace(self, hidden=tuple(width + units for width in self.hidden))
        moved = wider.start(random.random(wider.size), self.unknowns(w))
        for old, new in zip(self.shape.matrices(w), wider.shape.matrices(moved), strict=True):
            kept = new[:, : old.shape[1]]
            kept[:] = 0.0
            kept[: len(old) - 1], kept[-1] = old[:-1], old[-1]
        return wider, moved
