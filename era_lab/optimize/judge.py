"""What the rounds ask about a point. `minimize` and `least_squares` each answer in their way."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.optimize.call import Call

BY_GRADIENT, BY_FALL, BY_STEP = 1, 2, 3  # the statuses of success in SciPy's `least_squares`


class PassedTest(NamedTuple):
    """A test that a point has passed."""

    status: int
    words: str


@dataclass(slots=True)
class Point:
    z: Vector
    value: float  # for least squares, the cost
    gradient: Vector


P = TypeVar("P", bound=Point)


class Judge(ABC, Generic[P]):
    """Tests points afresh from the function itself, whatever the method says of them."""

    farthest: float  # the distance within which the function must rise around a minimum
    is_literal: bool  # whether the tolerance is finer than rounding, and so the only test
    run_tolerance = 0.0  # the norm of the gradient at which the next descent may end

    def __init__(self, call: Call) -> None:
        self.call, self.objective = call, call.objective

    @abstractmethod
    def begin(self) -> Vector:
        """Choose the first units, and return the start in them."""

    @abstractmethod
    def describe(self, z: Vector, value: Any, derivative: Matrix) -> P:
        """Describe a point from what `Call.examine` returned, without calling the function."""

    @abstractmethod
    def examine(self, z: Vector, has_ended: bool) -> P:
        """Describe the last point of a descent, which `has_ended` by the method's own rule."""

    @abstractmethod
    def passed(self, here: P, has_ended: bool) -> PassedTest | None:
        """Return the test of the slope that the point passes, if any."""

    @abstractmethod
    def magnitude(self, here: P) -> float:
        """Return the size of the numbers whose rounding limits the function's answers."""

    @abstractmethod
    def rounding(self, here: P) -> float:
        """Return the error of the point's value, from rounding or measured noise."""

    @abstractmethod
    def scale(self, here: P) -> float:
        """Return the quantity beside which a fall matters or not."""

    @abstractmethod
    def metric(self, here: P) -> tuple[Matrix, float]:
        """Return W, as a matrix or its diagonal, and the length at which W g counts as zero."""

    @abstractmethod
    def unseen(self, here: P) -> tuple[np.ndarray, list[Vector]]:
        """Return the axes that the slope says nothing about, and any other such steps."""

    @abstractmethod
    def is_flat(self, here: P) -> bool:
        """Tell whether the derivative shows nothing at all, as on a plateau."""

    @abstractmethod
    def rescale(self, here: P) -> Vector:
        """Choose units that suit the function here, and return the point in them."""

    def is_blurred(self, here: P) -> bool:
        """Tell whether the slope's error could hide the way along a valley."""
        return False

    def retreats(self, here: P) -> list[Vector]:
        """Return points to descend from again, if the descent has overshot onto a plateau."""
        return []

    def restates(self, here: P) -> bool:
        """Tell whether the objective had to be changed before this point can be judged."""
        return False
