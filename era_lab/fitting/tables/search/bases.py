"""What a recipe's network sees of the features. It is learnt from a fold's training rows alone."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise

import numpy as np
from scipy.linalg import block_diag

from era_lab.core.arrays import Indices, Matrix, Vector, thinned
from era_lab.fitting.tables.coarsening import (
    SAME,
    coarse,
    coarse_knots,
    coarse_scale,
    narrowed,
    widened,
)
from era_lab.fitting.tables.validation.baseline import ridge_slopes
from era_lab.models.members import Basis, in_blocks
from era_lab.network.architecture import Architecture

GENTLE = 2.3  # deviations from the median within which a curve is nearly straight
BULK = (0.1, 0.5, 0.9)  # quantiles
BULK_DEVIATIONS = 2.56  # between the outer two, for normal values
MOST_RAMPS = 24  # on one feature
FEW_LEVELS = 4
HEAVY_TAIL = 4.0  # deviations
LEAST_LEAF = 3  # rows on each side of a threshold, and on average under a ramp
SAMPLE = 2000  # rows that show a feature's distribution
TREE_SAMPLE = 6000  # rows in which thresholds are sought
LEAST_EFFECT = 0.1  # of the target's deviation: a smaller effect is not scaled up to a full input


@dataclass(frozen=True, eq=False)
class InputMap:
    """The network's inputs are (basis - centre) @ mixing, where a vector stands for a diagonal."""

    basis: Basis | None
    centre: Vector
    mixing: Vector | Matrix

    @property
    def size(self) -> int:
        return int(self.mixing.shape[-1])

    def inputs(self, features: Matrix) -> Matrix:
        return np.vstack([self._inputs(block) for block in in_blocks(features)])

    def _inputs(self, features: Matrix) -> Matrix:
        terms = (features if self.basis is None else self.basis.expand(features)) - self.centre
        return terms * self.mixing if self.mixing.ndim == 1 else terms @ self.mixing

    def absorb(self, shape: Architecture, w: Vector) -> tuple[Architecture, Vector]:
        """Return the same network for the basis itself."""
        layers = (self.centre.size, *shape.layers[1:])
        whole = Architecture(layers, shape.activation, shape.output, shape.direct)
        absorbed = np.zeros(whole.size)
        old, new = shape.matrices(w), whole.matrices(absorbed)
        for layer, (matrix, before) in enumerate(zip(new, old, strict=True)):
            matrix[:-1] = self._unmixed(before[:-1]) if layer == 0 else before[:-1]
            matrix[-1] = before[-1]
        new[0][-1] -= self.centre @ new[0][:-1]
        if shape.direct:
            direct = whole.direct_matrix(absorbed)[:] = self._unmixed(shape.direct_matrix(w))
            new[-1][-1] -= self.centre @ direct
        return whole, absorbed

    def _unmixed(self, weights: Matrix) -> Matrix:
        return self.mixing[:, None] * weights if self.mixing.ndim == 1 else self.mixing @ weights


def view_of(kind: str, features: Matrix, targets: Matrix, relevance: Vector, most: int) -> InputMap:
    """Return a view of at most so many inputs. Features of no relevance are left out."""
    x = thinned(features, SAMPLE)
    ranked = np.argsort(-relevance, kind="stable")[: max(np.count_nonzero(relevance), 1)]
    if kind == "ramps":
        return _ramps(x, np.sort(ranked[:most]), relevance, most)
    if kind == "cuts":
        return _cuts(features, targets, np.sort(ranked[: most // 2]), most)
    if kind == "products":
        chosen = np.sort(ranked[:most])
        paired = np.searchsorted(chosen, np.sort(ranked[: int((2 * most) ** 0.5)]))
        pairs = combinations_with_replacement(paired.tolist(), 2)
        # The square of an indicator is the indicator.
        products = [(i, j) for i, j in pairs if i != j or len(np.unique(x[:, chosen[i]])) > 2]
        curves = [(i, *_tamed(x[:, i])) for i in chosen]
        return _standardised(Basis(curves=curves, products=products), x)
    # These two keep every feature, and take its principal components if there are too many.
    chosen = np.sort(ranked[: most if kind == "gentle" else None])
    bend = {
        "plain": lambda _: (0.0, 0.0),
        "gentle": _gentle,
        "normalised": _normalising,
        "tamed": _tamed,
    }[kind]
    basis = Basis(curves=[(i, *bend(x[:, i])) for i in chosen])
    is_whole = kind == "plain" and chosen.size == x.shape[1]
    view = _standardised(None if is_whole else basis, x)
    if view.size <= most:
        return view
    return _projected(view, x, most)


def levelled(view: InputMap, x: Matrix, features: list[int]) -> InputMap:
    """Make a view level beyond the ranges of these features: a ramp takes each curve's place."""
    basis = view.basis or Basis(curves=[(i, 0.0, 0.0) for i in range(x.shape[1])])
    gone = [place for place, curve in enumerate(basis.curves) if curve[0] in features]
    if not gone:
        return view
    kept = [place for place in range(len(basis.curves)) if place not in gone]
    ramps = []
    for feature in (basis.curves[place][0] for place in gone):
        low, high = x[:, feature].min(), x[:, feature].max()
        if high - low > SAME:
            ramps.append((feature, *widened(low, high, high - low)))
    pairs = [pair for pair in basis.products if set(pair) <= set(kept)]
    bounded = Basis(
        curves=[basis.curves[place] for place in kept],
        ramps=[*basis.ramps, *ramps],
        products=[(kept.index(i), kept.index(j)) for i, j in pairs],
    )
    if not bounded.size:
        return view
    standard = _standardised(bounded, x)
    return standard if view.mixing.ndim == 1 else _projected(standard, x, view.size)


def with_effects(view: InputMap, x: Matrix, targets: Matrix, categories: list[slice]) -> InputMap:
    """Add two inputs for each column of many categories, in place of one for each category.

    They are the category's effect on the target: alone, and beside all the other features.
    """
    assert view.basis is not None
    terms = view.inputs(x)
    places = np.concatenate([np.arange(span.start, span.stop) for span in categories])
    indicators, y = x[:, places] - x[:, places].mean(axis=0), targets - targets.mean(axis=0)
    y = y @ np.linalg.svd(y, full_matrices=False)[2][0]  # of classes, their main contrast
    beside = ridge_slopes(np.hstack([indicators, terms]), y[:, None])[: len(places), 0]
    columns = []
    for span in categories:
        is_own = (span.start <= places) & (places < span.stop)
        alone = np.zeros(len(places))
        alone[is_own] = ridge_slopes(indicators[:, is_own], y[:, None])[:, 0]
        columns += [alone, np.where(is_own, beside, 0.0)]
    effects = np.column_stack(columns)
    effects /= np.maximum((indicators @ effects).std(axis=0), LEAST_EFFECT * y.std() + 1e-300)
    own = np.diag(view.mixing) if view.mixing.ndim == 1 else view.mixing
    curves = [(place, 0.0, 0.0) for place in places.tolist()]
    return InputMap(
        Basis(curves=curves + view.basis.curves, ramps=view.basis.ramps),
        np.r_[x[:, places].mean(axis=0), view.centre],
        block_diag(effects, own),
    )


def _standardised(basis: Basis | None, x: Matrix) -> InputMap:
    terms = x if basis is None else basis.expand(x)
    # An indicator keeps its units, or a rare category would be taken for a large effect.
    is_indicator = ((terms == terms.min(axis=0)) | (terms == terms.max(axis=0))).all(axis=0)
    scales = np.where(is_indicator, np.ptp(terms, axis=0) / 2, terms.std(axis=0))
    return InputMap(basis, terms.mean(axis=0), 1.0 / np.where(scales > 1e-12, scales, 1.0))


def _projected(view: InputMap, x: Matrix, most: int) -> InputMap:
    """Keep the largest principal components, scaled together to a mean square of 1."""
    _, sizes, directions = np.linalg.svd(view.inputs(x), full_matrices=False)
    kept = slice(max(min(most, np.count_nonzero(sizes > 1e-9 * sizes[0])), 1))
    gain = 1.0 / np.sqrt(np.mean(sizes[kept] ** 2) / len(x) + 1e-300)
    return InputMap(view.basis, view.centre, gain * view.mixing[:, None] * directions[kept].T)


def _gentle(x: Vector) -> tuple[float, float]:
    """Return a curve that is nearly straight over the bulk of x, however long its tails are."""
    deviation = x.std() if x.std() > SAME else 1.0
    low, middle, high = np.quantile(x, BULK)
    if high - low > SAME:
        deviation = min(deviation, (high - low) / BULK_DEVIATIONS)
    return float(coarse(middle, deviation)), coarse_scale(GENTLE * deviation)


def _tamed(x: Vector) -> tuple[float, float]:
    """Bend only a heavy tail, whose square or exponential would be wild in its next extreme row."""
    is_heavy = abs(x - x.mean()).max() > HEAVY_TAIL * x.std()
    return _normalising(x) if is_heavy else (0.0, 0.0)


def _normalising(x: Vector) -> tuple[float, float]:
    """Return the curve that makes x most nearly normal: from almost straight to a logarithm."""
    if len(np.unique(x)) <= FEW_LEVELS or x.std() <= SAME:
        return _gentle(x)
    deviation, middle, low = x.std(), np.median(x), x.min()
    gap = np.quantile(x[x > low], 0.05) - low  # to the lowest values, which must not stand alone
    centres = np.array([middle] * 3 + [low] * 4)
    scales = np.append(
        deviation * np.array([4, 1, 1 / 4]), np.maximum(deviation / 8.0 ** np.arange(4), gap)
    )
    u = (x[:, None] - centres) / scales
    likelihood = -np.log(np.arcsinh(u).std(axis=0) * scales) - 0.5 * np.log1p(u * u).mean(axis=0)
    centre, scale = centres[likelihood.argmax()], scales[likelihood.argmax()]
    return float(coarse(centre, min(scale, deviation))), coarse_scale(scale)


def _ramps(x: Matrix, chosen: Indices, relevance: Vector, most: int) -> InputMap:
    """Cut each feature near its quantiles. Those that matter more are cut more finely."""
    claims = np.sqrt(relevance[chosen] + 1e-300)
    finest = np.clip(len(x) // LEAST_LEAF, 1, MOST_RAMPS)
    counts = np.clip(np.round(most * claims / claims.sum()), 1, finest).astype(int)
    ramps = []
    for feature, count in zip(chosen.tolist(), counts.tolist(), strict=True):
        knots = np.unique(x[:, feature])
        if len(knots) > count + 1:
            shares = np.linspace(0, 1, count + 1)
            knots = np.unique(np.quantile(x[:, feature], shares, method="nearest"))
        ramps += [(feature, low, high) for low, high in pairwise(coarse_knots(knots))]
    basis = Basis(ramps=ramps or [(int(chosen[0]), 0.0, 1.0)])
    siblings = np.bincount(basis.features)[basis.features]
    return InputMap(basis, basis.expand(x).mean(axis=0), 2.0 / siblings**0.25)


def _cuts(x: Matrix, targets: Matrix, chosen: Indices, most: int) -> InputMap:
    """Add to the gentle curves a steep ramp at each of the thresholds that a small tree finds."""

    def best_cut(rows: Indices) -> tuple[float, int, float, float, Indices]:
        order = x[rows][:, chosen].argsort(axis=0, kind="stable")
        values = np.take_along_axis(x[rows][:, chosen], order, axis=0)
        below = np.arange(1.0, len(rows))[:, None]
        sums = (targets[rows] - targets[rows].mean(axis=0))[order].cumsum(axis=0)[:-1]
        gains = np.square(sums).sum(axis=2) * len(rows) / (below * below[::-1])
        is_gap = np.diff(values, axis=0) > SAME
        gains = np.where(is_gap & (np.minimum(below, below[::-1]) >= LEAST_LEAF), gains, 0.0)
        place, column = np.unravel_index(gains.argmax(), gains.shape)
        low, high = values[place : place + 2, column].tolist()
        return float(gains[place, column]), int(chosen[column]), low, high, rows

    leaves = [best_cut(thinned(np.arange(len(x)), TREE_SAMPLE))]
    ramps: list[tuple[int, float, float]] = []
    while leaves and len(ramps) < min(most - len(chosen), MOST_RAMPS):
        leaves.sort(key=lambda leaf: leaf[0])
        gain, feature, low, high, rows = leaves.pop()
        if gain <= 1e-9:
            break
        ramps.append((feature, *narrowed(low, high)))
        is_low = x[rows, feature] <= low
        leaves += [
            best_cut(rows[side]) for side in (is_low, ~is_low) if side.sum() >= 2 * LEAST_LEAF
        ]
    curves = [(i, *_gentle(x[:, i])) for i in chosen]
    return _standardised(Basis(curves=curves, ramps=list(dict.fromkeys(ramps))), x)
