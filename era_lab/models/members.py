"""The members of a model: networks, each on its own basis of the encoded features."""

from typing import Self

import numpy as np
import pydantic

from era_lab.core.arrays import Matrix, Vector
from era_lab.models.files import Stored
from era_lab.network.architecture import Architecture

ROWS_AT_A_TIME = 1024  # so that a layer's outputs stay in the processor's cache


def in_blocks(rows: Matrix) -> list[Matrix]:
    return np.split(rows, range(ROWS_AT_A_TIME, len(rows), ROWS_AT_A_TIME))


class Basis(Stored):
    """A network's inputs: the curves, then the ramps, then the products. Places count from 0.

    A curve (feature, centre, scale) is asinh((x - centre) / scale), or x itself if the scale is 0.
    A ramp (feature, low, high) rises in a straight line from 0 at `low` to 1 at `high`, and is
    level beyond. A product (i, j) multiplies curves i and j.
    """

    curves: list[tuple[pydantic.NonNegativeInt, float, pydantic.NonNegativeFloat]] = pydantic.Field(
        default_factory=list
    )
    ramps: list[tuple[pydantic.NonNegativeInt, float, float]] = pydantic.Field(default_factory=list)
    products: list[tuple[pydantic.NonNegativeInt, pydantic.NonNegativeInt]] = pydantic.Field(
        default_factory=list
    )

    @pydantic.model_validator(mode="after")
    def _is_sound(self) -> Self:
        if any(not low < high for _, low, high in self.ramps):
            raise ValueError("each ramp's low must be below its high")
        if any(max(pair) >= len(self.curves) for pair in self.products):
            raise ValueError("each product must be of two of the curves")
        return self

    @property
    def size(self) -> int:
        return len(self.curves) + len(self.ramps) + len(self.products)

    @property
    def features(self) -> list[int]:
        """The feature that each curve and each ramp reads."""
        return [term[0] for term in (*self.curves, *self.ramps)]

    def expand(self, features: Matrix) -> Matrix:
        x, centres, scales = _columns(features, self.curves)
        curves = np.where(scales > 0, np.arcsinh((x - centres) / np.where(scales, scales, 1)), x)
        ramps, lows, highs = _columns(features, self.ramps)
        ramps -= lows  # in place, since there may be hundreds
        ramps /= highs - lows
        ramps.clip(0.0, 1.0, out=ramps)
        first, second = np.array(self.products, np.int64).reshape(-1, 2).T
        return np.hstack([curves, ramps, curves[:, first] * curves[:, second]])

    def pull_back(self, features: Matrix, slopes: Matrix) -> Matrix:
        """Turn derivatives by the basis, [row, output, term], into derivatives by the features."""
        count, terms = len(self.curves), self.expand(features)[:, None, :]
        by_term = slopes[..., : count + len(self.ramps)].copy()
        for place, (i, j) in enumerate(self.products, by_term.shape[-1]):
            by_term[..., i] += slopes[..., place] * terms[..., j]
            by_term[..., j] += slopes[..., place] * terms[..., i]
        x, centres, scales = _columns(features, self.curves)
        by_term[..., :count] /= np.where(scales > 0, np.hypot(x - centres, scales), 1.0)[:, None]
        x, lows, highs = _columns(features, self.ramps)
        # On a knot, the mean of the slopes on its two sides.
        inside = 0.5 * (np.sign(x - lows) - np.sign(x - highs))
        by_term[..., count:] *= (inside / (highs - lows))[:, None]
        by_feature = np.zeros((*slopes.shape[:2], features.shape[1]))
        np.add.at(by_feature.T, self.features, by_term.T)
        return by_feature


def _columns(
    features: Matrix, terms: list[tuple[int, float, float]]
) -> tuple[Matrix, Vector, Vector]:
    places, first, second = np.array(terms, np.float64).reshape(-1, 3).T
    return features.take(places.astype(np.int64), axis=1), first, second


class Member(Stored):
    """One network. `weights` is laid out as `Architecture` describes."""

    layers: list[pydantic.PositiveInt] = pydantic.Field(min_length=2)
    activation: str
    output: str
    direct: bool = False
    basis: Basis | None = None  # without one, its inputs are the features themselves
    share: pydantic.PositiveFloat = 1.0  # of the model's mean, over the sum of all the shares
    weights: list[float] = pydantic.Field(repr=False)
    target: pydantic.NonNegativeInt | None = None  # the only one that it serves: see `for_target`

    @pydantic.model_validator(mode="after")
    def _is_sound(self) -> Self:
        if len(self.weights) != (size := self.architecture.size):
            raise ValueError(f"a {self.architecture} network needs {size} weights")
        if self.basis is not None and self.basis.size != self.layers[0]:
            raise ValueError(f"its basis must have {self.layers[0]} terms")
        if self.target is not None and self.target >= self.layers[-1]:
            raise ValueError("its target must be one of its outputs")
        if any(unit.softmax for unit in self.architecture.units[:-1]):
            raise ValueError("only its outputs may be a softmax")
        return self

    @property
    def architecture(self) -> Architecture:
        return Architecture(tuple(self.layers), self.activation, self.output, self.direct)

    def takes(self, features: int) -> bool:
        if self.basis is None:
            return self.layers[0] == features
        return max(self.basis.features, default=0) < features

    def for_target(self, place: int, targets: int) -> "Member":
        """Return this network of one output as a member of a model of so many targets.

        It gives 0 for the others. Its share is divided among the targets, and its own output is
        multiplied to make up for that, so the mean of all the members is still the prediction.
        """
        if targets == 1:
            return self
        w, last = np.array(self.weights), self.architecture.spans[-1].start
        widened = np.outer(w[last:], targets * np.eye(targets)[place])
        changes = {
            "layers": [*self.layers[:-1], targets],
            "weights": [*self.weights[:last], *widened.ravel().tolist()],
            "share": self.share / targets,
            "target": place,
        }
        return self.model_copy(update=changes)

    def serves(self) -> np.ndarray:
        """Tell which of its outputs are its own."""
        places = np.arange(self.layers[-1])
        return places >= 0 if self.target is None else places == self.target

    def matrices(self) -> list[Matrix]:
        return self.architecture.matrices(np.array(self.weights))

    def outputs(self, features: Matrix) -> Matrix:
        shape, w = self.architecture, np.array(self.weights)
        return np.vstack([shape.predict(w, self._inputs(block)) for block in in_blocks(features)])

    def slopes(self, features: Matrix) -> Matrix:
        """Return the derivatives of the outputs by the features: [row, output, feature]."""
        slopes = self.architecture.input_slopes(np.array(self.weights), self._inputs(features))
        return slopes if self.basis is None else self.basis.pull_back(features, slopes)

    def _inputs(self, features: Matrix) -> Matrix:
        return features if self.basis is None else self.basis.expand(features)
