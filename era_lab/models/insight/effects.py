"""How much of a prediction's variance each input, and each pair of inputs, accounts for.

An input's effect is Sobol's total index, by Jansen's estimator: half the mean square of the change
when it takes another row's value. A pair's is Liu and Owen's total interaction index.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from typing import Any, TypeVar

import numpy as np

from era_lab.core.arrays import Matrix, Vector, thinned
from era_lab.models.insight.answers import Answers, choose
from era_lab.models.points import as_features, nearest_points, random_points, spans
from era_lab.models.predictor import Predictor
from era_lab.models.summaries.numbers import rounded
from era_lab.models.summaries.whole import Effects

T = TypeVar("T")
# These keep the measuring to a small part of a fit's time.
EVALUATIONS = 12_000  # rows through the networks, in all
LEAST_ROWS = 100  # for one input
MOST_ROWS = 1000
MOST_MEASURED = 400  # inputs, each of which takes a pass through the networks
SLOPED_ROWS = 20  # at which slopes choose among more inputs than that
PAIRED = 6  # the leading inputs, among which interactions are sought


def input_shares(model: Predictor, target: Any) -> dict[str, float]:
    shares = np.mean([effects.shares for effects in _effects(model, target)], axis=0)
    names = [part.name for part in model.inputs]
    return _largest_first(zip(names, (shares / shares.sum()).tolist(), strict=True))


def pair_shares(model: Predictor, target: Any) -> dict[tuple[str, str], float]:
    chosen, shares = _effects(model, target), defaultdict[tuple[str, str], float](float)
    for i, j, share in (pair for effects in chosen for pair in effects.pairs):
        shares[model.inputs[i].name, model.inputs[j].name] += share / len(chosen)
    return _largest_first(shares.items())


def _largest_first(shares: Iterable[tuple[T, float]]) -> dict[T, float]:
    return dict(sorted(shares, key=lambda pair: -pair[1]))


def _effects(model: Predictor, target: Any) -> list[Effects]:
    known = model.summaries
    place = None if target is None else choose(model, target)
    if place is not None and _has_many_classes(model):
        by_class = known.class_effects if known else []
        return [(by_class or _estimated(model)[1])[place]]
    effects = known.effects if known else _estimated(model)[0]
    return effects if place is None or model.classes else [effects[place]]


def _has_many_classes(model: Predictor) -> bool:
    """Of two classes, each changes just as much as the other."""
    return model.classes is not None and model.classes.outputs > 1


def _estimated(model: Predictor) -> tuple[list[Effects], list[Effects]]:
    """For an older file: from points where its rows lay, or else spread evenly over the ranges."""
    inputs, generator = model.inputs, np.random.default_rng(0)
    features = as_features(inputs, random_points(inputs, MOST_ROWS, generator))
    if model.summaries is not None:
        model.summaries.region.scatter_into(features, generator)
        features = as_features(inputs, nearest_points(inputs, features))
    return measure_effects(model, features, np.ones(MOST_ROWS))


def measure_effects(
    model: Predictor, features: Matrix, weights: Vector
) -> tuple[list[Effects], list[Effects]]:
    """Return the effects on each target, and on each class if there are more than two."""
    places = spans(model.inputs)
    count = min(max(EVALUATIONS // (len(places) + PAIRED), LEAST_ROWS), MOST_ROWS)
    # Systematic sampling takes every row of a short table equally often.
    rows = np.searchsorted(weights.cumsum() / weights.sum(), (np.arange(count) + 0.5) / count)
    own, others = features[rows], features[np.random.default_rng(0).permutation(rows)]

    mixed = own.copy()

    def swapped(*inputs: int) -> Matrix:
        columns = np.r_[(slice(0), *(places[place] for place in inputs))]
        mixed[:, columns] = others[:, columns]
        values = Answers(model, mixed).values
        mixed[:, columns] = own[:, columns]
        return values

    base = swapped()
    unit = 1.0 if model.classes else np.maximum(np.ptp(base, axis=0), np.finfo(float).tiny)

    def power(change: Matrix) -> Vector:
        squares = np.nan_to_num((change / unit).clip(-1e100, 1e100) ** 2).mean(axis=0)
        if _has_many_classes(model):
            return np.append(squares.sum(), squares)
        return np.asarray(squares.sum(keepdims=True) if model.classes else squares)

    singles = {place: swapped(place) for place in _steepest(model, own, places)}
    measured = np.array([power(values - base) / 2 for values in singles.values()])
    totals = np.full((len(places), measured.shape[1]), 1e-300)
    totals[list(singles)] += measured
    sums = totals.sum(axis=0)
    largest = (totals / sums).max(axis=1)
    leading = sorted(singles, key=lambda place: -largest[place])[:PAIRED]
    pairs = {
        (i, j): power(swapped(i, j) - singles[i] - singles[j] + base) / 4 / sums
        for i, j in combinations(leading, 2)
    }
    found = [
        Effects(
            shares=rounded(totals[:, k] / sums[k]),
            pairs=[(i, j, rounded(shares[k])) for (i, j), shares in pairs.items()],
        )
        for k in range(len(sums))
    ]
    return found[: len(model.targets)], found[len(model.targets) :]


def _steepest(model: Predictor, features: Matrix, places: list[slice]) -> list[int]:
    """Choose the inputs that are worth measuring. The others are taken to have no effect."""
    if len(places) <= MOST_MEASURED:
        return list(range(len(places)))
    rows, slopes = thinned(features, SLOPED_ROWS), np.zeros(features.shape[1])
    for member in model.members:
        slopes += member.share * abs(member.slopes(rows)).mean(axis=(0, 1))
        slopes[member.basis.features if member.basis else []] += 1e-100  # a step has no slope
    sizes = np.add.reduceat(slopes * features.std(axis=0), [place.start for place in places])
    return sorted(np.argsort(-sizes, kind="stable")[:MOST_MEASURED].tolist())
