"""A plain stack of linear layers runs as a `Network`, on era-lab's own kernels."""

import hashlib
from typing import Any

import numpy as np
from scipy.special import softmax

from era_lab import plugin
from era_lab.frameworks.adapter import Adapter, Linear
from era_lab.frameworks.losses import LEAST_PROBABILITY, CrossEntropy, ModelLoss
from era_lab.plugin import InputError, Matrix, Network, Options, Vector, option

# A larger network has no kernels, and NumPy's double precision is slower than a framework's single.
MOST_SINGLE_WEIGHTS = 6000
DOUBLE_ROUNDING = float(np.finfo(np.float64).eps)


class ClassCount(Options):
    classes: int = option(2, "How many outputs a row has.", at_least=2)


@plugin.loss("row-cross-entropy", ClassCount, outputs=["softmax"])
def row_cross_entropy(y: Any, t: Any, options: ClassCount) -> Any:
    """The cross-entropy of a whole row, as the frameworks have it. A `Network` takes a mean."""
    p, count = y + LEAST_PROBABILITY**2, options.classes
    return count * (y - t - t * np.log(p)), count * (y - t) / p, count / p


class Stack(Network):
    """A `Network` that starts from a model's weights, and can hand its own back."""

    def __init__(
        self,
        adapter: Adapter,
        X: Any,
        y: Matrix,
        loss: ModelLoss,
        linear: list[Linear],
        units: list[str],
    ) -> None:
        options: dict[str, Any] = {"activation": units[0], "output": units[-1]}
        if isinstance(loss, CrossEntropy):
            entropy = {"name": row_cross_entropy, "classes": y.shape[1]}
            options |= {"output": "softmax", "loss": entropy}
        hidden = [len(layer.biases) for layer in linear[:-1]]
        super().__init__(np.reshape(X, (len(y), -1)), y, hidden, **options)
        self.adapter = adapter
        self.places = np.concatenate([places.ravel() for layer in linear for places in layer])
        self.first_start = adapter.start[self.places]

    def load(self, w: Vector) -> Any:
        """Return the model with the weights w, such as `result.best`."""
        in_its_order = np.empty(self.size)
        in_its_order[self.places] = w
        return self.adapter.load(in_its_order)

    def checksum(self) -> str:
        return super().checksum() + hashlib.sha256(self.adapter.start.tobytes()).hexdigest()

    def agrees_at(self, w: Vector, loss: ModelLoss) -> bool:
        """Tell whether its outputs are the framework's, at a w in the model's order."""
        expected = self.adapter.outputs(w).reshape(self.patterns, -1)
        if isinstance(loss, CrossEntropy) and not loss.has_probabilities:
            expected = softmax(expected, axis=1)
        return self.adapter.agree(expected, self.predict(w[self.places]))


def as_stack(adapter: Adapter, X: Any, targets: Matrix, loss: ModelLoss) -> Stack | None:
    """Return the network that computes what the model does, if there is one."""
    size = adapter.start.size
    if size > MOST_SINGLE_WEIGHTS and adapter.rounding > DOUBLE_ROUNDING:
        return None
    linear: list[Linear] = []
    units: list[str] = []  # of each linear layer
    for layer in adapter.layers():
        if isinstance(layer, Linear):
            linear.append(layer)
            units.append("linear")
        elif units[-1:] == ["linear"]:
            units[-1] = layer
        else:
            return None
    has_bent_scores = isinstance(loss, CrossEntropy) and units[-1:] != ["linear"]
    if not linear or len(set(units[:-1])) > 1 or has_bent_scores:
        return None
    try:
        stack = Stack(adapter, X, targets, loss, linear, units)
    except InputError:  # such as targets that the output units cannot reach
        return None
    has_each_weight_once = np.array_equal(np.sort(stack.places), np.arange(stack.size))
    if stack.size != size or not has_each_weight_once:
        return None
    return stack if all(stack.agrees_at(w, loss) for w in (adapter.start, adapter.probe)) else None
