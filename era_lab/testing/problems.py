"""The small tasks that methods are checked on. A minimal example names one of these."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import ArrayLike

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.functions import LeastSquares
from era_lab.core.task import Task
from era_lab.network.task import Network

REACH = 2.0  # of generated starts


def bowl(
    matrix: ArrayLike, target: ArrayLike, wall: float = math.inf, bounds: Any = None
) -> LeastSquares:
    """Return the convex task with residuals matrix w - target, and NaN where any |w| > wall."""
    a, b = np.array(matrix, float), np.array(target, float)

    def mask(w: Vector) -> float:
        return math.nan if abs(w).max() > wall else 1.0

    def residuals(w: Vector) -> Vector:
        return np.asarray((a @ w - b) * mask(w))

    def jacobian(w: Vector) -> Matrix:
        return np.asarray(a * mask(w))

    return LeastSquares(
        residuals, jacobian, size=a.shape[1], count=len(a), low=-REACH, high=REACH, bounds=bounds
    )


def network(inputs: ArrayLike, targets: ArrayLike) -> Network:
    """Return a logistic network with two hidden units. It validates on nearby patterns."""
    nearby = 0.9 * np.asarray(inputs), targets
    return Network(inputs, targets, 2, "sigmoid", "sigmoid", "uniform", validation=nearby)


@dataclass(frozen=True)
class SampleProblem:
    build: Callable[..., Task]
    arguments: dict[str, Any]
    start: list[float]

    def task(self) -> Task:
        return self.build(**self.arguments)

    @property
    def is_quadratic(self) -> bool:
        return self.build is bowl and not self.arguments.keys() & {"wall", "bounds"}

    def __str__(self) -> str:
        return f"era_lab.testing.{self.build.__name__}({keywords(self.arguments)})"


def keywords(arguments: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in arguments.items())


# All its outputs begin far too low, so any move that is roughly downhill helps.
EASY = SampleProblem(
    network,
    {"inputs": [[0, 0], [0, 1], [1, 0], [1, 1]], "targets": [0.6, 0.9, 0.8, 0.7]},
    [0.3, -0.2, 0.1, 0.4, -0.1, 0.2, -0.5, -0.3, -0.8],
)


# Its first weight is fixed, and its second starts on a bound that the gradient presses it against.
ON_A_FACE = SampleProblem(
    bowl,
    {
        "matrix": [[1, 0.2, 0], [0, 1, 0.3], [0.1, 0, 1]],
        "target": [2, 2, -1],
        "bounds": ([1, -1, -0.5], [1, 1, 2]),
    },
    [1, 1, 1.5],
)


def _numbers(count: int, low: float, high: float) -> st.SearchStrategy[list[float]]:
    """Tenths are easy to read, and often give the ties and zeros that break methods."""
    tenths = st.integers(round(10 * low), round(10 * high)).map(lambda n: n / 10)
    return st.lists(tenths, min_size=count, max_size=count)


@st.composite
def bowls(draw: st.DrawFn) -> SampleProblem:
    size, count = draw(st.integers(1, 4)), draw(st.integers(1, 4))
    offsets = np.reshape(draw(_numbers(count * size, -1, 1)), (count, size))
    arguments = {
        "matrix": (np.eye(count, size) + offsets).round(1).tolist(),
        "target": [round(1 + x, 1) for x in draw(_numbers(count, -3, 3))],
    }
    if draw(st.integers(0, 2)) == 2:
        arguments["wall"] = REACH + 0.5
    return SampleProblem(bowl, arguments, draw(_numbers(size, -REACH, REACH)))


@st.composite
def round_bowls(draw: st.DrawFn) -> SampleProblem:
    """A dominant diagonal makes these strictly convex, with a least error of zero."""
    size = draw(st.integers(3, 5))
    offsets = np.reshape(draw(_numbers(size * size, -0.2, 0.2)), (size, size))
    matrix = np.diag(np.arange(2.0, size + 2)) + offsets
    arguments = {"matrix": matrix.round(1).tolist(), "target": [1.0] * size}
    return SampleProblem(bowl, arguments, draw(_numbers(size, -REACH, REACH)))


@st.composite
def bounded_bowls(draw: st.DrawFn) -> SampleProblem:
    """The start may lie on a bound, and a weight may be fixed."""
    free = draw(bowls())
    rooms = (way * np.array(draw(_numbers(len(free.start), 0, 1))) for way in (-1, 1))
    bounds = tuple((free.start + room).round(1).tolist() for room in rooms)
    return SampleProblem(bowl, free.arguments | {"bounds": bounds}, free.start)


@st.composite
def networks(draw: st.DrawFn) -> SampleProblem:
    """Each architecture compiles its own kernels, so there are two: data and starts vary."""
    outputs = draw(st.integers(1, 2))
    patterns = 4 if outputs == 1 else 7  # fewer residuals than weights, and more
    arguments = {
        "inputs": [draw(_numbers(2, -1, 1)) for _ in range(patterns)],
        "targets": [draw(_numbers(outputs, 0, 1)) for _ in range(patterns)],
    }
    return SampleProblem(network, arguments, draw(_numbers(6 + 3 * outputs, -REACH, REACH)))
