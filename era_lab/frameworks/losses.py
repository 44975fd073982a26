"""The losses of a user's model. Each is written once, for the arrays of any framework."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from era_lab.plugin import InputError, Matrix

NAMES = ("squared", "cross-entropy")
LEAST_PROBABILITY = 1e-30  # single precision holds it, and its reciprocal


class ArrayFunctions(NamedTuple):
    """Those that the frameworks do not offer as methods."""

    log: Callable[..., Any]
    log_softmax: Callable[..., Any]
    concatenate: Callable[..., Any]


class ModelLoss:
    """The model's output is the error itself. The others take a row of outputs for each pattern."""

    def link(self, outputs: Any, functions: ArrayFunctions) -> Any:
        """Turn the model's outputs into the y that the other methods take."""
        return outputs

    def error(self, y: Any, targets: Any) -> Any:
        return y.sum()

    def root_curvature(self, y: Matrix) -> Matrix:
        """Return the s for which s dy/dw is the Gauss-Newton model's Jacobian."""
        return np.ones_like(y)

    def residuals(self, y: Matrix, targets: Matrix) -> Matrix:
        return y - targets


class Squared(ModelLoss):
    """Half the mean square."""

    def error(self, y: Any, targets: Any) -> Any:
        r = y - targets
        return 0.5 * (r * r).mean()


@dataclass
class CrossEntropy(ModelLoss):
    """The mean over the rows of -log p, where p is the probability of the row's class."""

    has_probabilities: bool  # whether the model ends in a softmax or a sigmoid of its own

    def link(self, outputs: Any, functions: ArrayFunctions) -> Any:
        if self.has_probabilities:
            if outputs.shape[1] == 1:  # that of class 1
                outputs = functions.concatenate([1.0 - outputs, outputs], 1)
            return functions.log(outputs + LEAST_PROBABILITY)
        if outputs.shape[1] == 1:  # the log-odds of class 1
            outputs = functions.concatenate([0.0 * outputs, outputs], 1)
        return functions.log_softmax(outputs, 1)

    def error(self, y: Any, targets: Any) -> Any:
        return (targets * (0.0 - y)).sum() / len(y)  # a plain minus would give -0.0

    def root_curvature(self, y: Matrix) -> Matrix:
        return np.asarray(np.sqrt(np.exp(y) + LEAST_PROBABILITY**2))

    def residuals(self, y: Matrix, targets: Matrix) -> Matrix:
        return np.asarray((np.exp(y) - targets) / self.root_curvature(y))


def loss_for(
    outputs: np.ndarray, y: np.ndarray, name: object, is_squashed: Callable[[], bool]
) -> tuple[ModelLoss, Matrix]:
    """Return the loss that is named or that the shapes call for, and a row of targets a pattern."""
    if name is not None and name not in NAMES:
        raise InputError(f"loss is {name!r}, but it must be a function, {' or '.join(NAMES)}.")
    has_one_a_row = y.size == len(y)
    has_labels = has_one_a_row and y.dtype.kind != "f" and outputs.size > len(y)
    if name == "squared" or (name is None and not has_labels):
        if not have_one_shape(outputs, y):
            raise InputError(
                f"The model's outputs have the shape {outputs.shape}, but y has {y.shape}. "
                "Give a target for each output, or each row's class as an integer."
            )
        return Squared(), y.reshape(len(y), -1).astype(np.float64)
    if outputs.ndim > 2 or outputs.shape[:1] != (len(y),):
        raise InputError(
            f"For classes the model must give a row of scores a pattern, not {outputs.shape}. "
            "Give your own function as loss= instead."
        )
    scores = outputs.reshape(len(y), -1)
    classes = max(scores.shape[1], 2)
    if has_one_a_row and scores.shape[1] == 1 and y.dtype.kind == "f":  # each is class 1's chance
        targets = np.column_stack([1.0 - y.ravel().astype(np.float64), y.ravel()])
    else:
        targets = _one_hot(y.ravel(), classes) if has_one_a_row else y.astype(np.float64)
    if targets.shape != (len(y), classes) or not _are_probabilities(targets):
        raise InputError(f"y must hold each row's class, or its {classes} probabilities.")
    if scores.shape[1] == 1:
        return CrossEntropy(has_probabilities=is_squashed()), targets
    return CrossEntropy(has_probabilities=_are_probabilities(scores)), targets


def have_one_shape(outputs: Any, y: Any) -> bool:
    """Axes of length 1 do not count, so that (n,) meets (n, 1) and is never broadcast."""
    return bool(outputs.squeeze().shape == y.squeeze().shape)


def refuse_broadcasting(outputs: Any, y: Any) -> None:
    """A loss of the user's own could take each output of (n, 1) from every target of (n,)."""
    if hasattr(outputs, "shape") and outputs.shape != y.shape and have_one_shape(outputs, y):
        raise InputError(
            f"The model's outputs have the shape {tuple(outputs.shape)}, but y has "
            f"{tuple(y.shape)}, which your loss might broadcast. Give y the outputs' shape."
        )


def _one_hot(labels: np.ndarray, classes: int) -> Matrix:
    if len(wrong := np.setdiff1d(labels, np.arange(classes))):
        raise InputError(f"y holds the class {wrong[0]}, but the model has 0 to {classes - 1}.")
    return np.asarray(labels[:, None] == np.arange(classes), np.float64)


def _are_probabilities(rows: np.ndarray) -> bool:
    return bool(rows.min() >= 0.0 and np.allclose(rows.sum(axis=1), 1.0))
