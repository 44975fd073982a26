"""Reads and checks the user's statement of a problem."""

import keyword
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.equations.functions import EASE
from era_lab.equations.regions import Locus
from era_lab.equations.terms import Term
from era_lab.errors import InputError, suggest
from era_lab.network.jets.ansatz import MOST_VARIABLES, Box
from era_lab.network.jets.orders import derivatives_of
from era_lab.network.units import SUMS, unit_called

# Far more than a solve can use: these refuse a slip before it fills the memory.
MOST_UNITS = 1024
MOST_POINTS = 100_000
ROUNDING = 1e-9  # of a range, by which a face or a measurement may lie outside it
CUT = "cut"  # the face that `inside` makes


def as_names(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def check_names(names: Sequence[Any]) -> None:
    for name in names:
        is_name = isinstance(name, str) and name.isidentifier() and not name.startswith("_")
        if not is_name or keyword.iskeyword(name) or name == EASE:
            raise InputError(
                f"{name!r} cannot name a parameter of a function. Choose another name."
            )
        if names.count(name) > 1:
            raise InputError(f"'{name}' names two of the fields, variables and unknowns.")


def numbers(given: Any, what: str, shapes: Sequence[tuple[int, ...]], form: str) -> Vector:
    """Return finite numbers in one of the shapes, or else say which form is wanted."""
    try:
        values = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        values = np.array(math.nan)
    if values.shape not in shapes or not np.isfinite(values).all():
        raise InputError(f"Give {what} as {form}, not {given!r:.60}.")
    return values


def read_box(domain: Mapping[str, Any], periodic: tuple[str, ...]) -> Box:
    if not isinstance(domain, Mapping) or not 1 <= len(domain) <= MOST_VARIABLES:
        raise InputError(
            f"The domain must name 1 to {MOST_VARIABLES} variables, as in {{'x': (0, 1)}}."
        )
    form = "two finite numbers"
    low, high = np.transpose(
        [numbers(domain[x], f"the range of {x}", [(2,)], form) for x in domain]
    )
    for name, is_rising in zip(domain, low < high, strict=True):
        if not is_rising:
            raise InputError(f"The range of {name} must rise, but it is {domain[name]}.")
    for name in periodic:
        if name not in domain:
            raise InputError(
                f"periodic names '{name}', which is no variable. {suggest(name, domain)}"
            )
    return Box(tuple(domain), low, high, tuple(name for name in domain if name in periodic))


def read_unknowns(unknowns: Any) -> dict[str, float]:
    if not isinstance(unknowns, Mapping):
        raise InputError("unknowns must give a first guess for each, as in {'k': 1.0}.")
    return {
        name: np.float64(numbers(guess, f"the guess for {name}", [()], "a number"))
        for name, guess in unknowns.items()
    }


def read_network(hidden: Any, activation: str, points: Any) -> tuple[tuple[int, ...], int]:
    """Return the hidden layers' sizes and the number of points."""
    layers = np.atleast_1d(hidden)
    if layers.dtype.kind != "i" or layers.ndim != 1 or layers.min() < 1:
        raise InputError(
            f"hidden must give the units in each layer, as (16, 16) does, not {hidden}."
        )
    if layers.sum(dtype=float) > MOST_UNITS:
        raise InputError(f"hidden may have at most {MOST_UNITS:,} units in all.")
    if not (isinstance(points, int | np.integer) and 1 <= points <= MOST_POINTS):
        raise InputError(
            f"points must be a whole number from 1 to {MOST_POINTS:,}, not {points!r}."
        )
    if not np.any(derivatives_of(unit_called(activation), 2)(SUMS)[2]):
        raise InputError(f"The activation '{activation}' has no curvature. Use a smooth one.")
    return tuple(layers.tolist()), int(points)


def check_fields_are_read(terms: Sequence[Term]) -> None:
    read = {field for field, _ in terms[0].reads}
    for field, name in enumerate(terms[0].fields):
        if field not in read:
            raise InputError(f"The equation does not use the field {name}.")


def read_conditions(conditions: Any, domain: Locus) -> Iterator[tuple[str, Locus, Any]]:
    """Yield each one's name in messages, its locus and its function."""
    box = domain.box
    form = f"[({{'{box.names[0]}': {box.low[0]:g}}}, lambda u: u - 1)]"
    for number, pair in enumerate(conditions if isinstance(conditions, Iterable) else [None], 1):
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise InputError(f"conditions must list pairs of a face and a function, as in {form}.")
        where, loci = _read_face(pair[0], domain)
        for locus in loci:
            yield f"condition {number} ({where})", locus, pair[1]


def _read_face(face: Any, domain: Locus) -> tuple[str, Sequence[Locus]]:
    """Return the face's name in messages, and its separate pieces."""
    box = domain.box
    if isinstance(face, str) and face == CUT:
        if not domain.edges:
            raise InputError(f"A condition on the '{CUT}' needs inside, to make a cut in the box.")
        return "the cut", domain.edges
    if not isinstance(face, Mapping):
        raise InputError(
            f"A face is a dict such as {{'{box.names[0]}': {box.low[0]:g}}}, or '{CUT}' for the "
            f"edge that inside makes, not {face!r:.60}."
        )
    low, high = box.low.copy(), box.high.copy()
    for name, place in face.items():
        if name not in box.names:
            raise InputError(
                f"A face names {name!r}, which is no variable. {suggest(str(name), box.names)}"
            )
        i = box.names.index(name)
        ends = numbers(place, f"the face's {name}", [(), (2,)], "a number or a range")
        if not _lies_in(box, i, ends).all():
            raise InputError(
                f"The face {name} = {place} lies outside the domain, "
                f"which is from {box.low[i]:g} to {box.high[i]:g}."
            )
        low[i], high[i] = ends.min(), ends.max()
    where = ", ".join(f"{name} = {np.asarray(face[name]).tolist()}" for name in face)
    return where or "the whole domain", [Locus(box, low, high, domain.inside)]


def _lies_in(box: Box, variable: int, values: Vector) -> Any:
    rounding = ROUNDING * (box.high[variable] - box.low[variable])
    return (box.low[variable] - rounding <= values) & (values <= box.high[variable] + rounding)


def read_measurements(measured: Any, domain: Locus, fields: tuple[str, ...]) -> list[Term]:
    """Return a term for each field that was measured. NaN marks a missing value."""
    if not hasattr(measured, "keys"):
        raise InputError("measured must be a dict of columns, or a data frame.")
    box = domain.box
    known = (*box.names, *fields)
    for name in measured:
        if name not in known:
            raise InputError(
                f"measured has {name!r}, which is no variable or field. {suggest(str(name), known)}"
            )
    if not (set(box.names) <= set(measured) and set(fields) & set(measured)):
        raise InputError(f"measured needs {', '.join(box.names)} and {' or '.join(fields)}.")
    try:
        arrays = np.broadcast_arrays(*(np.asarray(measured[x], np.float64) for x in measured))
    except (TypeError, ValueError):
        raise InputError("The columns of measured must be numbers, and equally long.") from None
    columns = dict(zip(measured, map(np.ravel, arrays), strict=True))
    terms = []
    for field, name in enumerate(fields):
        if name not in columns:
            continue
        if np.size(measured[name]) not in (1, len(columns[name])):  # as a column against a row
            shapes = ", ".join(f"{x} {np.shape(measured[x])}" for x in measured)
            raise InputError(f"measured needs one {name} for each point, but has shapes {shapes}.")
        rows = np.column_stack([columns[x] for x in (*box.names, name)])
        rows = rows[~np.isnan(rows[:, -1])]
        if not len(rows) or np.isinf(rows[:, -1]).any():
            raise InputError(f"The measurements of {name} must be finite, with NaN for gaps.")
        _check_within(domain, rows[:, :-1], name)
        terms.append(Term.of_measurements(box, fields, field, rows))
    return terms


def _check_within(domain: Locus, points: Matrix, field: str) -> None:
    box = domain.box
    is_within = np.all([_lies_in(box, i, axis) for i, axis in enumerate(points.T)], axis=0)
    if len(strays := points[~(is_within & domain.touches(points))]):
        place = box.describe(strays[0])
        raise InputError(f"The measurement of {field} at {place} lies outside the domain.")
