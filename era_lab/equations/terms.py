"""The parts of a problem: its equation, its conditions and its measurements."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.equations.functions import FieldDerivative, FieldValues, call
from era_lab.equations.regions import Locus
from era_lab.errors import InputError
from era_lab.network.jets.ansatz import Box
from era_lab.network.jets.calculus import Calculus, calculus_for
from era_lab.network.jets.passes import Jet

TRIAL_POINTS = 37  # no count of results, so a transposed answer is plain


@dataclass(frozen=True, eq=False)
class Term:
    """A function that should be zero, either all over a locus or at measured points.

    It takes the fields, a point's columns, the unknowns and `ease`. Here its `arguments` have a
    row for each of `reads` and then for each unknown, and a column for each point.
    """

    name: str
    function: Callable[..., Any]
    box: Box
    fields: tuple[str, ...]
    reads: tuple[FieldDerivative, ...]
    results: int
    locus: Locus | None
    measured: Matrix | None = None  # the variables, and then the value
    unknowns: tuple[str, ...] = ()
    names_ease: bool = False
    ease: float = 1.0
    level: Vector | None = None  # of each field, if a lower `ease` pulls the data towards that

    @classmethod
    def over(
        cls,
        locus: Locus,
        name: str,
        function: Callable[..., Any],
        fields: tuple[str, ...],
        guesses: Mapping[str, float],
    ) -> "Term":
        """Try a function, to learn what it reads and how many results it has."""
        random = np.random.default_rng(0)
        points = locus.draw(TRIAL_POINTS, random)
        if not len(points):
            raise InputError(f"No point is left for {name}: check the domain and inside.")
        points = np.resize(points, (TRIAL_POINTS, points.shape[1]))
        seen: dict[FieldDerivative, Vector] = {}

        def results(chosen: slice) -> Matrix:
            def look_up(read: FieldDerivative) -> Vector:
                return seen.setdefault(read, random.uniform(1.0, 2.0, TRIAL_POINTS))[chosen]

            given = [
                FieldValues(locus.box, look_up, FieldDerivative(i, ())) for i in range(len(fields))
            ]
            columns = points[chosen].T.copy()
            return call(
                name, function, columns.shape[1], [*given, *columns, *guesses.values(), 1.0]
            )

        whole, part = results(slice(None)), results(slice(1, None, 2))
        if whole.dtype == bool:
            raise InputError(f"In {name}, give what should be zero: write a - b for a == b.")
        if not seen:
            raise InputError(
                f"In {name}, no field is used. For {fields[0]} = 1, write {fields[0]} - 1."
            )
        if len(whole) != len(part):
            raise InputError(f"In {name}, each result must have one number for each point.")
        if not np.allclose(whole[:, 1::2], part, rtol=1e-9, atol=0.0, equal_nan=True):
            raise InputError(
                f"In {name}, the result at one point depends on other points. "
                "Sums, means and differences over the points cannot be used."
            )
        reads = tuple(sorted(seen))
        return cls(name, function, locus.box, fields, reads, len(whole), locus, None, (*guesses,))

    @classmethod
    def of_measurements(cls, box: Box, fields: tuple[str, ...], field: int, rows: Matrix) -> "Term":
        def miss(*arguments: Any) -> Any:
            return arguments[field] - arguments[len(fields) + len(box.names)]

        name = f"the measurements of {fields[field]}"
        return cls(name, miss, box, fields, (FieldDerivative(field, ()),), 1, None, rows)

    @cached_property
    def calculus(self) -> Calculus:
        return calculus_for(tuple(read.derivative for read in self.reads))

    @cached_property
    def places(self) -> tuple[list[int], list[int]]:
        """Index a jet, to give a row for each read."""
        derivatives = [self.calculus.derivatives.index(read.derivative) for read in self.reads]
        return derivatives, [read.field for read in self.reads]

    def draw(self, count: int, random: np.random.Generator) -> Matrix:
        return np.asarray(self.measured) if self.locus is None else self.locus.draw(count, random)

    def arguments(self, fields: Jet, unknowns: Vector) -> Matrix:
        arguments = np.empty((len(self.reads) + len(unknowns), fields.shape[2]))
        arguments[: len(self.reads)] = fields[self.places]
        arguments[len(self.reads) :] = unknowns[:, None]
        return arguments

    def __call__(self, points: Matrix, arguments: Matrix) -> Matrix:
        """Return a row for each result."""
        results = self._results(points, arguments)
        if self.level is None:
            return results
        at_rest = self.at_rest(points, self.level, arguments[len(self.reads) :, 0])
        return results - (1.0 - self.ease) * np.nan_to_num(at_rest)

    def at_rest(self, points: Matrix, level: Vector, unknowns: Vector) -> Matrix:
        """Return the results for fields that are constant, with NaN for any that is not finite."""
        state = [0.0 if derivative else level[field] for field, derivative in self.reads]
        results = self._results(points, np.outer([*state, *unknowns], np.ones(len(points))))
        return np.where(np.isfinite(results), results, np.nan)

    def _results(self, points: Matrix, arguments: Matrix) -> Matrix:
        if len(points) == self.results > 1:  # a square answer would not show which way round it is
            return self._results(np.tile(points, (2, 1)), np.tile(arguments, 2))[:, : len(points)]
        values: dict[FieldDerivative, Vector] = dict(zip(self.reads, arguments, strict=False))

        def look_up(read: FieldDerivative) -> Vector:
            if read not in values:
                raise InputError("a derivative is read only at times. Use np.where for 'if'.")
            return values[read]

        fields = [
            FieldValues(self.box, look_up, FieldDerivative(i, ())) for i in range(len(self.fields))
        ]
        unknowns = arguments[len(self.reads) :, 0]
        given = [*fields, *points.T.copy(), *unknowns, self.ease]
        return call(self.name, self.function, len(points), given)

    def describe_failure(self, points: Matrix, arguments: Matrix) -> str:
        """Name the first point at which a result is not finite, or return nothing."""
        failures = np.argwhere(~np.isfinite(results := self(points, arguments)))
        if not len(failures):
            return ""
        result, point = failures[0]
        names = [f"{self.fields[f]}.{self.box.spell(d)}".rstrip(".") for f, d in self.reads]
        values = zip(names, arguments[:, point], strict=False)
        at = self.box.describe(points[point])
        where = ", ".join(f"{name} = {value:.6g}" for name, value in values)
        kind = "NaN" if np.isnan(results[result, point]) else "infinite"
        return f"In {self.name}, the result is {kind} at {at}, where {where}."
