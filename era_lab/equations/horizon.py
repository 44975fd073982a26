"""Following an initial-value problem forward in time.

Over a long time, least squares would rather break an equation briefly and settle at an equilibrium.
Over a short time it cannot, and each solution is a good start for a slightly longer one.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from era_lab.equations.adaptation import Review, spread_points
from era_lab.equations.collocation import Collocation
from era_lab.equations.terms import Term

ANCHORS = 100  # enough to hold a smooth solution in place, and few beside the other rows


def time_of(terms: Sequence[Term]) -> int | None:
    """Return the last variable that has conditions at its start and nowhere else, if any has."""
    box, loci = terms[0].box, [term.locus for term in terms if term.locus is not None]
    if len(loci) < len(terms):  # measurements hold the solution in place
        return None
    for variable in reversed(range(len(box.names))):
        spans = {(locus.low[variable], locus.high[variable]) for locus in loci}
        start, end = box.low[variable], box.high[variable]
        if spans == {(start, start), (start, end)} and box.names[variable] not in box.periodic:
            return variable
    return None


def shortened(
    task: Collocation, terms: Sequence[Term], share: float, random: np.random.Generator
) -> Collocation:
    """Return the task on as many points, in the first share of the time that `terms` span."""
    time, short = time_of(terms), []
    for term in terms:
        assert term.locus is not None and time is not None
        high = term.locus.high.copy()
        high[time] -= (1.0 - share) * (high[time] - term.locus.low[time])
        short.append(replace(term, locus=replace(term.locus, high=high)))
    points = spread_points(short, len(task.points[0]), random)
    return Collocation(task.ansatz, short, points, task.weights[: len(terms)])


def anchored(task: Collocation, earlier: Review) -> Collocation:
    """Add an earlier solution as measurements, so that the new one continues it."""
    ansatz, points = task.ansatz, earlier.fresh.points[0][:ANCHORS]
    values = ansatz.evaluate(earlier.w, points)
    rows = [np.column_stack([points, column]) for column in values.T]
    fields = task.terms[0].fields
    anchors = [Term.of_measurements(ansatz.box, fields, *each) for each in enumerate(rows)]
    weights = [*task.weights, *1.0 / ansatz.spreads[:, None]]
    return Collocation(ansatz, [*task.terms, *anchors], [*task.points, *rows], weights)


def drift(later: Review, earlier: Review) -> float:
    """Return how far a solution has left its anchors, as a share of the earlier one's spread."""
    return float(np.max(list(later.misfits().values()) / earlier.task.ansatz.spreads))
