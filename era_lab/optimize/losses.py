"""SciPy's robust losses, for which the cost is the sum of c^2 rho((r / c)^2) / 2."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.errors import InputError, suggest

Rho = Callable[[Vector], Any]  # z -> rho(z) and its first two derivatives


def _soft_l1(z: Vector) -> Any:
    root = np.sqrt(1 + z)
    return 2 * z / (root + 1), 1 / root, -0.5 / root**3


def _huber(z: Vector) -> Any:
    is_far, root = z > 1, np.sqrt(np.maximum(z, 1))
    return np.where(is_far, 2 * root - 1, z), 1 / root, np.where(is_far, -0.5 / root**3, 0.0)


def _cauchy(z: Vector) -> Any:
    return np.log1p(z), 1 / (1 + z), -1 / (1 + z) ** 2


def _arctan(z: Vector) -> Any:
    return np.arctan(z), 1 / (1 + z * z), -2 * z / (1 + z * z) ** 2


RHOS: dict[str, Rho] = {"soft_l1": _soft_l1, "huber": _huber, "cauchy": _cauchy, "arctan": _arctan}


class RobustLoss:
    """Softens residuals so that their squares sum to the robust cost, for any method to fit."""

    def __init__(self, rho: Rho, scale: float) -> None:
        self.rho, self.scale = rho, scale

    def softened(self, r: Vector) -> Vector:
        rho = self.rho((r / self.scale) ** 2)[0]
        return np.where(np.isfinite(r), np.copysign(self.scale * np.sqrt(rho), r), np.nan)

    def slopes(self, r: Vector) -> Vector:
        """Return the derivative of each softened residual by the plain one."""
        z = (r / self.scale) ** 2
        rho, first, _ = self.rho(z)
        return np.where(rho > 0, first * np.sqrt(z / rho), np.sqrt(first))  # type: ignore[no-any-return]

    def pulls(self, r: Vector) -> Vector:
        """Return the derivative of the cost by each plain residual."""
        return np.asarray(self.rho((r / self.scale) ** 2)[1] * r)

    def curvature_weights(self, r: Vector) -> Vector:
        """Return the factors for the plain Jacobian's rows with which J'J is the cost's Hessian."""
        z = (r / self.scale) ** 2
        _, first, second = self.rho(z)
        return np.sqrt(np.maximum(first + 2 * z * second, np.finfo(float).eps))  # type: ignore[no-any-return]


def read_loss(loss: str | Rho, scale: float) -> RobustLoss | None:
    if loss == "linear":
        return None
    if not (callable(loss) or (isinstance(loss, str) and loss in RHOS)):
        raise InputError(f"There is no loss {loss!r:.60}. {suggest(str(loss), ['linear', *RHOS])}")
    if not (isinstance(scale, int | float | np.number) and 0 < scale < math.inf):
        raise InputError(f"f_scale must be a number above 0, not {scale!r:.60}.")
    return RobustLoss(loss if callable(loss) else RHOS[loss], float(scale))
