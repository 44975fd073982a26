"""What a user's Python function returns, checked and turned into plain numbers."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.errors import InputError

FLOAT = np.dtype(np.float64)


def are_numbers(array: np.ndarray) -> bool:
    """A column of a frame of mixed types, or of a database, holds its numbers as objects."""
    if array.dtype == object:
        return all(isinstance(item, Real | Decimal) for item in array.flat)
    return array.dtype.kind in "biuf"


def as_numbers(answer: Any, shape: tuple[int, ...], what: str) -> Any:
    """Return a copy of an answer as real numbers of the given shape. Masked ones become NaN."""
    if not shape and isinstance(answer, float):
        return answer
    if type(answer) is np.ndarray and answer.dtype is FLOAT and answer.shape == shape:
        return answer.copy("K")[()]
    array = np.array(answer)
    if not are_numbers(array):
        raise InputError(f"The {what} must be real numbers, not {answer!r:.60}.")
    if array.squeeze().shape != tuple(side for side in shape if side != 1):
        wanted = f"have shape {shape}" if shape else "be one number"
        raise InputError(f"The {what} must {wanted}, but its shape is {array.shape}.")
    array = array.astype(FLOAT, copy=False)
    if np.ma.isMaskedArray(answer):
        array[np.ma.getmaskarray(answer)] = np.nan
    return array.reshape(shape)[()]


class Mask:
    """The residuals that a NumPy mask leaves out. They count as zero, and the rest times `weight`.

    Masked arithmetic also masks its own overflows and domain errors. Those stay NaN, or a fit
    would lower its error by hiding its data.
    """

    def __init__(self, left_out: np.ndarray, weight: float = 1.0) -> None:
        if left_out.all():
            raise InputError("Every residual is masked.")
        self.left_out, self.weight = left_out, weight

    def residuals(self, numbers: Vector) -> Vector:
        if not np.isnan(numbers[self.left_out]).all():
            raise InputError(
                "Which residuals are masked depends on the parameters. Mask only the data, and "
                "start where the function is defined for all the rest."
            )
        return np.where(self.left_out, 0.0, self.weight * numbers)

    def jacobian(self, numbers: Matrix) -> Matrix:
        return np.where(self.left_out[:, None], 0.0, self.weight * numbers)
