"""A first idea of each field's level and spread, from the values that make its terms zero."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.equations.terms import Term

PROBES = 23  # points of each term
SCANNED = 10_000  # points, among which to seek a narrow source that the probes have missed
STANDS_OUT = 10.0  # times as far from the probes' median as any probe, unlike gentle data
MAGNITUDES = np.logspace(-35, 35, 71)
TRIED = np.concatenate([-MAGNITUDES[::-1], [0.0], MAGNITUDES])
SECTIONS = 33  # into which the bracket of a root is cut
SEARCHES = 5  # and interpolation after them leaves an error near 1e-11
NEGLIGIBLE = 1e-10  # a size below this share of a like one is rounding


def first_scales(terms: Sequence[Term], guesses: Vector) -> tuple[Vector, Vector]:
    """Return an offset and a spread for each field. The first term is the equation.

    Conditions and measurements speak first. A field that they show no change in gets the least
    change that could balance one of its equations.
    """
    count = len(terms[0].fields)
    offsets, spreads = np.zeros(count), np.zeros(count)

    def roots(term: Term, field: int, known_spreads: Vector) -> list[tuple[bool, Vector]]:
        """For each read and result: whether the read is the field's value, and its roots."""
        random = np.random.default_rng(0)
        points = _probes(term, offsets, guesses, random)
        state = np.outer([*np.zeros(len(term.reads)), *guesses], np.ones(len(points)))
        for row, (other, derivative) in zip(state, term.reads, strict=False):
            row += known_spreads[other] * term.box.unit(derivative) * random.random(len(points))
            row += 0.0 if derivative else offsets[other]
        return [
            (not read.derivative, found / term.box.unit(read.derivative))
            for place, read in enumerate(term.reads)
            if read.field == field
            for result in range(term.results)
            if len(found := _roots(term, points, state, place, result))
        ]

    for field in range(count):
        found = [root for term in terms[1:] for root in roots(term, field, np.zeros(count))]
        if levels := [np.resize(values, PROBES) for is_value, values in found if is_value]:
            offsets[field], spreads[field] = np.mean(levels), np.std(levels)
        if spreads[field] <= NEGLIGIBLE * abs(offsets[field]):
            found = [root for term in terms[1:] for root in roots(term, field, np.zeros(count))]
            sizes = [_size(values) for is_value, values in found if not is_value]
            spreads[field] = max(sizes, default=0.0)
    for _, field in product(range(count), repeat=2):  # in a chain, each field sizes the next
        level, spread = abs(offsets[field]), spreads[field]
        spreads[field] = 0.0
        changes = [
            _size(values - offsets[field] if is_value else values)
            for is_value, values in roots(terms[0], field, spreads)
        ]
        change = min((size for size in changes if size > NEGLIGIBLE * level), default=0.0)
        if spread > NEGLIGIBLE * max(level, change):
            spreads[field] = spread
        elif level > NEGLIGIBLE * change:  # a start far from the level may be out of bounds
            spreads[field] = min(change, level)
        else:
            spreads[field] = change
    fallback = np.where(offsets == 0.0, 1.0, abs(offsets))
    return offsets, np.where(spreads > 0.0, spreads, fallback)


def _probes(term: Term, offsets: Vector, guesses: Vector, random: np.random.Generator) -> Matrix:
    """Return a few even points, and any at which a result is quite unlike theirs."""
    probes = term.draw(PROBES, random)
    probes = probes[:: max(len(probes) // PROBES, 1)]
    scanned = term.draw(SCANNED, np.random.default_rng(1))
    peaks = []
    at_rest = (term.at_rest(points, offsets, guesses) for points in (probes, scanned))
    for probed, results in zip(*at_rest, strict=True):
        usual = np.median(probed)
        distances = np.nan_to_num(abs(results - usual))
        if distances.max() > STANDS_OUT * abs(probed - usual).max():
            peaks.append(scanned[distances.argmax()])
    return np.vstack([*peaks, probes])


def _size(values: Vector) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _roots(term: Term, points: Matrix, state: Matrix, place: int, result: int) -> Vector:
    """At each point where it has one, find the least value of one read that makes a result zero."""
    tried = np.tile(TRIED, (len(points), 1))
    rows = np.arange(len(points))
    has_root = np.ones(len(points), bool)
    for _ in range(SEARCHES):
        arguments = np.repeat(state, tried.shape[1], axis=1)
        arguments[place] = tried.ravel()
        values = term(np.repeat(points, tried.shape[1], axis=0), arguments)[result]
        values = np.where(np.isfinite(values), values, np.nan).reshape(tried.shape)
        crosses = abs(np.diff(np.sign(values))) > 0.0
        has_root &= crosses.any(axis=1)
        distance = np.where(crosses, abs(tried[:, 1:]), np.inf)  # of equal roots, the positive one
        left = distance.shape[1] - 1 - np.argmin(distance[:, ::-1], axis=1)
        low, high = tried[rows, left], tried[rows, left + 1]
        at_low, at_high = values[rows, left], values[rows, left + 1]
        tried = np.linspace(low, high, SECTIONS, axis=1)
    low, high, at_low, at_high = (part[has_root] for part in (low, high, at_low, at_high))
    return np.asarray(low + (high - low) * at_low / (at_low - at_high))
