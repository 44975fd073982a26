"""The solution of a differential equation, and its file. Using one needs no compiler."""

import math
import os
import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pydantic

from era_lab.charts.description import Chart
from era_lab.charts.fields import fields_chart
from era_lab.core.arrays import Matrix, Vector
from era_lab.errors import InputError, suggest
from era_lab.models.files import ModelFile
from era_lab.network.jets.ansatz import MOST_VARIABLES, Ansatz, Box
from era_lab.network.units import unit_called

MARGIN = 1e-3  # of the box, by which a point may lie outside it and still have a value
CELLS = {1: 1024, 2: 128, 3: 25, 4: 11}  # along each variable, in the map of a cut region
OUTSIDE, NEAR_THE_CUT, INSIDE = "012"  # a cell in that map


class Solution(ModelFile):
    """What `Equation.solve` and `load` return. Call it with a value or an array for each variable.

    Attributes:
        is_converged: Whether the equation and its conditions hold, and determine the solution.
        message: The verdict in words, with the reason.
        residual: On fresh points, the mean size of the worst equation or condition, as a share
            of the parts that should cancel in it.
        unknowns: The fitted coefficients.
        standard_errors: Theirs, if it has converged. They take the noise to be independent.
        misfit: For each measured field, the root mean square by which the solution misses it.
        test_error: The relative L2 distance from `exact`, if that was given.
    """

    kind: Literal["solution"] = "solution"
    fields: list[str] = pydantic.Field(min_length=1)
    domain: dict[str, tuple[float, float]] = pydantic.Field(min_length=1, max_length=MOST_VARIABLES)
    periodic: list[str]
    is_converged: bool
    message: str
    residual: float
    unknowns: dict[str, float]
    standard_errors: dict[str, float]
    misfit: dict[str, float]
    test_error: float | None
    offsets: list[float]
    spreads: list[float]
    hidden: list[pydantic.PositiveInt] = pydantic.Field(min_length=1)
    activations: list[str]  # of each hidden layer
    weights: list[float] = pydantic.Field(repr=False)
    region: str = pydantic.Field(pattern="^[012]*$", repr=False)  # a digit for each cell of a cut

    @classmethod
    def of(cls, ansatz: Ansatz, w: Vector, **findings: Any) -> Self:
        box = ansatz.box
        return cls(
            domain=dict(zip(box.names, zip(box.low, box.high, strict=True), strict=True)),
            periodic=list(box.periodic),
            offsets=ansatz.offsets.tolist(),
            spreads=ansatz.spreads.tolist(),
            hidden=list(ansatz.hidden),
            activations=list(ansatz.activations),
            weights=w[: ansatz.shape.size].tolist(),
            **findings,
        )

    @pydantic.model_validator(mode="after")
    def _is_sound(self) -> Self:
        if not all(name.isidentifier() for name in (*self.fields, *self.domain)):
            raise ValueError("the fields and variables must have plain names")
        if not "".join([self.message, *self.unknowns, *self.misfit]).isprintable():
            raise ValueError("its text must have only printable characters")
        if not all(0.0 < high - low < math.inf for low, high in self.domain.values()):
            raise ValueError("each variable's range must rise, by a finite amount")
        if len(list(map(unit_called, self.activations))) != len(self.hidden):
            raise ValueError("each hidden layer must have an activation")
        if self.periodic != [name for name in self.domain if name in self.periodic]:
            raise ValueError("periodic must list some of the variables, in order")
        if not len(self.fields) == len(self.offsets) == len(self.spreads):
            raise ValueError("each field must have an offset and a spread")
        if len(self.weights) != self._ansatz.size:
            raise ValueError(f"its network needs {self._ansatz.size} weights")
        if len(self.region) not in (0, CELLS[len(self.domain)] ** len(self.domain)):
            raise ValueError("the region must have a digit for each cell, or none")
        return self

    @property
    def _ansatz(self) -> Ansatz:
        low, high = np.transpose(list(self.domain.values()))
        box = Box(tuple(self.domain), low, high, tuple(self.periodic))
        scales = np.array(self.offsets), np.array(self.spreads), np.empty(0)
        return Ansatz(box, tuple(self.hidden), tuple(self.activations), *scales)

    def __call__(self, /, *in_order: Any, **variables: Any) -> np.ndarray:
        """Return the field in the variables' common shape. Several fields add a last axis."""
        return self._evaluate("", in_order, variables)

    def derivative(self, name: str, /, *in_order: Any, **variables: Any) -> np.ndarray:
        """Return a derivative such as "x" or "xt", in the same way."""
        return self._evaluate(name, in_order, variables)

    def plot(self, path: str | os.PathLike[str] | None = None, /, **fixed: float) -> None:
        """Draw the fields in an SVG, PDF or PNG file, or else in the terminal or notebook.

        `fixed` holds variables at a value. At most two stay free, and the others at their middles.
        """
        from era_lab.models.showing import show  # here, so that loading a model stays quick

        show(self.chart(**fixed), path)

    def chart(self, /, **fixed: float) -> Chart:
        for name, value in fixed.items():
            if not isinstance(value, Real):
                raise InputError(f"A plot can hold {name} at one number, not {value!r:.60}.")
        free = [name for name in self.domain if name not in fixed][:2]
        if not free:
            raise InputError("Leave at least one variable free, to plot against.")
        middles = {name: sum(ends) / 2 for name, ends in self.domain.items() if name not in free}
        held = middles | fixed

        def values(*axes: Matrix) -> Matrix:
            points, shape = self._points((), held | dict(zip(free, axes, strict=True)))
            found = self._values(points, "")
            found[self._cells(points) != INSIDE] = np.nan
            return found.reshape(*shape, -1)

        notes = [f"{name} = {value:g}" for name, value in held.items()]
        if not self.is_converged:
            notes.append("not converged")
        return fields_chart(
            values, self.fields, {x: self.domain[x] for x in free}, ", ".join(notes)
        )

    def __str__(self) -> str:
        lines = [f"{', '.join(self.fields)} over {', '.join(self.domain)}. {self.message}"]
        for name, value in self.unknowns.items():
            error = self.standard_errors.get(name)
            lines.append(f"{name} = {value:.6g}" + (f" +- {error:.2g}" if error else ""))
        lines += [
            f"It misses the measured {u} by {rms:.3g} (rms)." for u, rms in self.misfit.items()
        ]
        if self.test_error is not None:
            lines.append(f"Its relative distance from the exact solution is {self.test_error:.1e}.")
        return "\n".join(lines)

    def _evaluate(self, name: str, in_order: tuple[Any, ...], variables: dict[str, Any]) -> Matrix:
        points, shape = self._points(in_order, variables)
        if len(self.fields) > 1:
            shape = (*shape, len(self.fields))
        values = self._values(points, str(name))
        if (is_cut_away := self._cells(points) == OUTSIDE).any():
            values[is_cut_away] = np.nan
            reason = "Values in the part of the box that was cut away are NaN."
            warnings.warn(reason, RuntimeWarning, stacklevel=3)
        return values.reshape(shape)[()]

    def _values(self, points: Matrix, derivative: str) -> Matrix:
        """Beyond the domain the network means nothing, so there the values are NaN."""
        ansatz = self._ansatz
        values = ansatz.evaluate(np.array(self.weights), points, ansatz.box.derivative(derivative))
        for (name, (low, high)), axis in zip(self.domain.items(), points.T, strict=True):
            room = MARGIN * (high - low)
            is_beyond = (axis < low - room) | (axis > high + room)
            if name not in self.periodic and is_beyond.any():
                values[is_beyond] = np.nan
                reason = f"The equation was solved only for {name} from {low:g} to {high:g}."
                warnings.warn(f"{reason} Values beyond are NaN.", RuntimeWarning, stacklevel=4)
        return values

    def _points(
        self, in_order: tuple[Any, ...], variables: dict[str, Any]
    ) -> tuple[Matrix, tuple[int, ...]]:
        """Return a row for each point, and the shape in which they came."""
        for name in variables:
            if name not in self.domain:
                raise InputError(f"'{name}' is no variable. {suggest(name, self.domain)}")
        given = dict(zip(self.domain, in_order, strict=False)) | variables
        if not len(given) == len(in_order) + len(variables) == len(self.domain):
            raise InputError(f"Give each of {', '.join(self.domain)} once.")
        try:
            axes = np.broadcast_arrays(*(np.asarray(given[x], np.float64) for x in self.domain))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The variables must be numbers, in shapes that agree: {error}"
            ) from None
        return np.column_stack([axis.ravel() for axis in axes]), axes[0].shape

    def _cells(self, points: Matrix) -> Any:
        """Return the region's digit for each point."""
        if not self.region:
            return np.full(len(points), INSIDE)
        return np.array(list(self.region))[_cell_numbers(self._ansatz.box, points)]


def _cell_numbers(box: Box, points: Matrix) -> Any:
    shape, shares = [CELLS[len(box.names)]] * len(box.names), (box.scaled(points) + 1.0) / 2.0
    shares = np.where(np.isin(box.names, box.periodic), shares % 1.0, shares.clip(0.0, 1.0))
    places = (np.nan_to_num(shares) * shape).astype(int)
    return np.ravel_multi_index(tuple(places.T), shape, mode="clip")


def map_of_region(box: Box, holds: Callable[[Matrix], Any], points: Matrix) -> str:
    """Return `Solution.region`. Some `points` inside mark the parts that are finer than a cell."""
    from scipy.ndimage import maximum_filter

    shape = [CELLS[len(box.names)]] * len(box.names)
    places = np.indices(shape).reshape(len(shape), -1).T
    is_inside = holds(box.low + (places + 0.5) / shape * (box.high - box.low))
    is_met = is_inside.copy()
    is_met[_cell_numbers(box, points)] = True
    is_near = maximum_filter(is_met.reshape(shape), size=3).ravel()
    return "".join(np.select([is_inside, is_near], [INSIDE, NEAR_THE_CUT], OUTSIDE))
