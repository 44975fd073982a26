"""The loss of each row, by which networks and mixes are compared."""

import numpy as np

from era_lab.core.arrays import Matrix, Vector

LEAST_PROBABILITY = 1e-6  # so that one confident mistake cannot decide a race


def row_losses(outputs: Matrix, targets: Matrix, is_classes: bool) -> Vector:
    """Return the squared error or the log loss of each row. Outputs may have a leading axis."""
    if not is_classes:
        return np.asarray(np.square(outputs - targets).mean(axis=-1))
    return np.asarray(-np.log(own_chances(outputs, targets)))


def own_chances(outputs: Matrix, targets: Matrix) -> Matrix:
    """Return the probability that was given to each row's own class."""
    own = (outputs * targets).sum(axis=-1)
    if targets.shape[-1] == 1:
        own = own + ((1.0 - outputs) * (1.0 - targets))[..., 0]
    return np.asarray(np.maximum(own, LEAST_PROBABILITY))
