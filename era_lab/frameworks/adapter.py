"""What a framework must say about a model, and the checks that come before any training."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from era_lab.frameworks.losses import ModelLoss
from era_lab.plugin import Indices, InputError, Matrix, Vector

Product = Callable[[Any], Any]

CONSTANT_SPREAD = 0.1  # for the starts of an array whose elements are all equal, such as zeros
PROBE_DISTANCE = 0.1  # as a share of the spread of the starts
FAR_DISTANCES = (0.0, 30.0, -30.0, 1000.0, -1000.0)  # likewise: enough to push a log-odds past 1


class Linear(NamedTuple):
    """A layer, as the places of its weights in w."""

    weights: Indices  # a row for each input
    biases: Indices


class ModelObjective(ABC):
    """A loss as a function of one vector w, which holds a model's trainable arrays in turn."""

    def __init__(self, arrays: Sequence[np.ndarray]) -> None:
        if not sum(array.size for array in arrays):
            raise InputError("The model has no parameters to train.")
        self.shapes = [array.shape for array in arrays]
        self.start = np.concatenate([array.ravel() for array in arrays]).astype(np.float64)
        if not np.isfinite(self.start).all():
            raise InputError("The model's parameters are not all finite.")
        self.rounding = max(float(np.finfo(array.dtype).eps) for array in arrays)
        # Further starts have each array's own mean and variance.
        filled = [array.astype(np.float64) for array in arrays if array.size]
        sizes = [array.size for array in filled]
        self.centre = np.repeat([array.mean() for array in filled], sizes)
        spreads = [math.sqrt(3.0) * array.std() or CONSTANT_SPREAD for array in filled]
        self.spread = np.repeat(spreads, sizes)
        # Layers that start at zero would hide from a check what the others do.
        noise = np.random.default_rng(0).uniform(-1.0, 1.0, self.start.size)
        self.probe = self.start + PROBE_DISTANCE * self.spread * noise

    def split(self, w: Any) -> Iterator[Any]:
        """Yield each of the model's arrays from a vector of any framework."""
        done = 0
        for shape in self.shapes:
            size = math.prod(shape)
            yield w[done : done + size].reshape(shape)
            done += size

    def agree(self, a: Any, b: Any) -> bool:
        """Tell whether two results differ by no more than the model's rounding explains."""
        a, b = np.nan_to_num(a), np.nan_to_num(b)
        tolerance = math.sqrt(self.rounding) * np.abs(a).max()
        return a.shape == b.shape and bool(np.abs(a - b).max() <= tolerance)

    @abstractmethod
    def error_and_gradient(self, w: Vector) -> tuple[float, Vector]:
        """Return both from one forward pass."""

    @abstractmethod
    def load(self, w: Vector) -> Any:
        """Return the model with these weights."""


class Adapter(ModelObjective):
    """A model whose outputs can be seen. `rows` picks patterns, and None means all of them."""

    loss: ModelLoss
    targets: Any  # in the framework's own array, or None until the loss is settled

    def is_squashed(self) -> bool:
        """Tell whether the outputs stay from 0 to 1 whatever the weights, as a sigmoid's do."""
        direction = (self.probe - self.start) / PROBE_DISTANCE
        tried = (self.outputs(self.start + distance * direction) for distance in FAR_DISTANCES)
        return not any((outputs < 0.0).any() or (outputs > 1.0).any() for outputs in tried)

    @abstractmethod
    def use(self, loss: ModelLoss, targets: Matrix) -> None:
        """Settle the loss. Until then, `outputs` are the model's own, in their own shape."""

    @abstractmethod
    def outputs(self, w: Vector, rows: Indices | None = None) -> Matrix:
        """Return the y of the loss."""

    @abstractmethod
    def error_and_gradient(self, w: Vector, rows: Indices | None = None) -> tuple[float, Vector]:
        """Return the loss on those rows and its gradient, from one forward pass."""

    @abstractmethod
    def jacobian(self, w: Vector, rows: Indices | None) -> Matrix:
        """Return dy/dw, with a row for each element of y. Given rows must be independent."""

    @abstractmethod
    def linearised(self, w: Vector) -> tuple[Matrix, Product, Product]:
        """Return y, and the products with dy/dw and with its transpose."""

    @abstractmethod
    def has_independent_rows(self) -> bool:
        """Tell whether a pattern's outputs are the same whichever others go with it."""

    @abstractmethod
    def layers(self) -> list[Linear | str]:
        """List a plain stack's layers and activations in order. Any other model has none."""


def checked_data(data: Any, name: str, rows: int | None = None) -> np.ndarray:
    """Return a private copy."""
    if np.ma.is_masked(data):
        raise InputError(f"{name} has masked values. Fill them in, or leave out their rows.")
    array = np.array(data)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    if array.ndim == 0 or array.size == 0:
        raise InputError(
            f"{name} must have a row for each pattern, but its shape is {array.shape}."
        )
    if rows is not None and len(array) != rows:
        raise InputError(f"{name} has {len(array):,} rows, but y has {rows:,}.")
    if len(places := np.argwhere(~np.isfinite(array))):
        raise InputError(f"{name} holds {array[tuple(places[0])]} in row {places[0][0] + 1}.")
    return array


def check_arguments(X: object, y: object, loss: object, *more: object) -> None:
    """`more` are other things that go with data, such as a function for one row."""
    if isinstance(loss, type):
        raise InputError(f"loss is a class. Give an instance of it: {loss.__name__}().")
    given = [part is not None for part in (X, y, *more)]
    if not (all(given) or (callable(loss) and not any(given))):
        raise InputError("Give the model with X and y, or else with a function as loss= alone.")
