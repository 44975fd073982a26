"""Where a run ended. A flat training curve proves nothing, so this looks at the error surface.

The gradient and the Hessian give a quadratic model. Each test asks how far that model moves the
error, as a share of the error itself, over a step of length 1 along the Hessian's eigenvectors.
That length suits a network's weights. Other variables are first divided by their own sizes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from era_lab.analysis.contests import OUT_OF_BUDGET
from era_lab.analysis.hidden_units import UnitFault, unit_faults
from era_lab.analysis.replay import Trace
from era_lab.analysis.result import Result
from era_lab.core.arrays import Vector
from era_lab.core.running.stops import Stop
from era_lab.core.task import Task
from era_lab.errors import InputError
from era_lab.execution.threads import one_blas_thread
from era_lab.network.task import Network

Place: TypeAlias = Literal[
    "goal", "local minimum", "saddle", "plateau", "budget", "slope", "diverged"
]

NEGLIGIBLE = 1e-3  # a share of the error
SHALLOW = 0.05  # a fall under this share makes a plateau
WHOLE_HESSIAN = 300  # weights; beyond this, a Krylov subspace stands for the whole space
KRYLOV_STEPS = 60
KRYLOV_NUMBERS = 2**25  # in its basis: 256 MB
DIFFERENCE = 1e-5  # as a share of the weights' size
UNITS_NAMED = 8


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Where a run ended, and why. It prints as a few sentences.

    Attributes:
        place: "goal", "local minimum", "saddle", "plateau", "budget", "slope" or "diverged".
        error: The error at the run's best point.
        gradient_norm: The length of the gradient there.
        eigenvalues: Those of the Hessian there, in ascending order.
        units: The hidden units that are dead, saturated or redundant.
    """

    place: Place
    stop: Stop
    error: float
    finding: str  # the place and the evidence for it, in words
    gradient_norm: float = math.nan
    eigenvalues: Vector = field(default_factory=lambda: np.empty(0))
    estimated: bool = False  # whether those are a subspace's, in a large network
    units: list[UnitFault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def sentences(self) -> list[str]:
        return [self.finding, *self.notes]

    def as_dict(self) -> dict[str, Any]:
        plain = {"stop": self.stop.label, "eigenvalues": self.eigenvalues.tolist()}
        return vars(self) | plain | {"units": [unit._asdict() for unit in self.units]}

    def __str__(self) -> str:
        return "\n".join(self.sentences)


class Curvature(NamedTuple):
    eigenvalues: Vector
    slopes: Vector  # the gradient along each eigenvector

    @property
    def fall(self) -> float:
        """What the slopes offer, each followed for a length of 1 or until the surface turns up."""
        slopes, upward = abs(self.slopes), self.eigenvalues.clip(min=0)
        lengths = np.divide(slopes, upward, out=np.ones_like(slopes), where=upward > slopes)
        return float((slopes * lengths - upward * lengths**2 / 2).sum())


def curvature(gradient_at: Callable[[Vector], Vector], w: Vector, gradient: Vector) -> Curvature:
    """Find the Hessian by central differences of the gradient: whole, or by Lanczos's method."""

    def times_hessian(v: Vector) -> Vector:
        h = DIFFERENCE * max(float(abs(w) @ v**2), 1e-2)
        return (gradient_at(w + h * v) - gradient_at(w - h * v)) / (2 * h)

    if w.size <= WHOLE_HESSIAN:
        basis = np.eye(w.size)
        products = np.array([times_hessian(v) for v in basis]).reshape(basis.shape)
    else:
        steps = min(KRYLOV_STEPS, KRYLOV_NUMBERS // w.size)
        basis, products = np.zeros((2, steps, w.size))
        random, v = np.random.default_rng(0), gradient
        for k in range(steps):
            # The noise reaches directions that the gradient lacks, as it does at a saddle.
            noise = random.normal(size=w.size) / math.sqrt(w.size)
            v = v / (np.linalg.norm(v) or 1.0) + (1e-3 if k else 1e-9) * noise
            for _ in range(2):
                v = v - (basis @ v) @ basis
            basis[k] = v / np.linalg.norm(v)
            v = products[k] = times_hessian(basis[k])
    hessian = basis @ products.T
    if not np.isfinite(hessian).all():
        return Curvature(np.empty(0), np.empty(0))
    eigenvalues, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    return Curvature(eigenvalues, vectors.T @ (basis @ gradient))


def diagnose(source: Result | Trace, index: int | None = None) -> Diagnosis:
    """Say where a run ended, and which hidden units are saturated, dead or redundant.

    Args:
        source: What `era_lab.run` or `era_lab.replay` returned.
        index: The run, counted from 0. By default the replayed one, or the first.
    """
    result = source.result if isinstance(source, Trace) else source
    if not isinstance(result, Result):
        raise InputError(f"diagnose needs a result or a finished replay, not {source!r:.60}.")
    rows = np.arange(result.runs) if index is None else np.flatnonzero(result.indices == index)
    if not len(rows):
        raise InputError(f"The result has no finished run {index or 0!r}.")
    w, error = result.weights[rows[0]], float(result.errors[rows[0]])
    stop = Stop(int(result.column("stop")[rows[0]]))
    with one_blas_thread(), np.errstate(all="ignore"):
        return _diagnose(
            result.experiment.task, w, error, result.experiment.settings.threshold, stop
        )


def _diagnose(task: Task, w: Vector, error: float, goal: float, stop: Stop) -> Diagnosis:
    if not math.isfinite(error):
        return Diagnosis("diverged", stop, error, "The error was never finite.")
    gradient = task.gradient(w)
    free, gradient_at = _face(task, w, gradient)
    if not free.any() and stop is not Stop.GOAL:
        return Diagnosis(
            "local minimum", stop, error, "It ended in a corner: bounds hold every weight.", 0.0
        )
    shape = curvature(gradient_at, w[free], gradient[free])
    length = float(np.linalg.norm(gradient[free]))
    place: Place = "goal"
    evidence, notes = f"It reached the goal: its error, {error:.4g}, is below {goal:g}.", []
    if stop is not Stop.GOAL:
        judged = shape
        if not isinstance(task, Network):
            sizes = np.maximum((task.high - task.low) / 2, abs(w))[free]
            sizes[sizes == 0] = 1.0
            judged = curvature(
                lambda z: sizes * gradient_at(sizes * z), w[free] / sizes, sizes * gradient[free]
            )
        place, evidence = _judge(
            judged, max(abs(error), error - goal if goal > -math.inf else 0.0) or 1.0, stop
        )
        notes.append(f"It stopped at an error of {error:.4g} because {stop.meaning}.")
    if not free.all():
        notes.append(
            f"Bounds hold {np.sum(~free)} of the {w.size} weights, which are left out here."
        )
    estimated = bool(free.sum() > WHOLE_HESSIAN)
    if len(values := shape.eigenvalues):
        notes.append(
            f"The gradient's norm is {length:.2g}, and the Hessian's eigenvalues run from "
            f"{'about ' if estimated else ''}{values[0]:.2g} to {values[-1]:.2g}."
        )
    units = []
    if isinstance(task, Network):
        units = unit_faults(task, w)
        notes += _network_notes(task, w, units)
    return Diagnosis(place, stop, error, evidence, length, values, estimated, units, notes)


def _face(task: Task, w: Vector, gradient: Vector) -> tuple[np.ndarray, Callable[[Vector], Vector]]:
    """Return which weights no bound holds, and the gradient as a function of those alone."""
    if task.lower is None or task.upper is None:
        return np.ones(w.size, bool), task.gradient
    free = ~(((w <= task.lower) & (gradient >= 0)) | ((w >= task.upper) & (gradient <= 0)))

    def gradient_at(values: Vector) -> Vector:
        point = w.copy()
        point[free] = values
        return task.gradient(np.clip(point, task.lower, task.upper))[free]

    return free, gradient_at


def _judge(shape: Curvature, scale: float, stop: Stop) -> tuple[Place, str]:
    if stop is Stop.DIVERGED or not len(shape.eigenvalues):
        return "diverged", "It met a region where the error or its gradient is not finite."
    fall, bends = shape.fall / scale, shape.eigenvalues / 2 / scale
    if fall > NEGLIGIBLE:
        offer = f"a short step should still lower the error by about {min(fall, 1):.1%}"
        if stop in OUT_OF_BUDGET:
            pace = "crawling over a plateau" if fall < SHALLOW else "still going downhill"
            return "budget", f"It ran out of budget while {pace}: {offer}."
        if fall < SHALLOW:
            return "plateau", f"It ended on a plateau, not at a minimum: {offer}."
        return "slope", f"It ended on a slope, not at a minimum: {offer}."
    if down := int((bends < -NEGLIGIBLE).sum()):
        return "saddle", (
            "It ended at a saddle: the gradient is nearly zero, but the surface curves down in "
            f"{down} of {len(bends)} directions."
        )
    if not (up := int((bends > NEGLIGIBLE).sum())):
        return "plateau", "It ended on a plateau: the surface is flat in every direction."
    rest = f"{up} of {len(bends)} directions and is flat in the rest"
    return "local minimum", (
        "It ended at a local minimum: the gradient is nearly zero, and the surface curves up in "
        f"{'every direction' if up == len(bends) else rest}."
    )


def _network_notes(network: Network, w: Vector, units: list[UnitFault]) -> list[str]:
    depth = len(network.options.hidden)
    alike: dict[tuple[int, str, str], list[str]] = {}
    for layer, unit, fault, evidence in units[:UNITS_NAMED]:
        alike.setdefault((layer, fault, evidence), []).append(str(unit))
    notes = []
    for (layer, verdict, evidence), (*others, last) in alike.items():
        names = f"units {', '.join(others)} and {last}" if others else f"unit {last}"
        place = f" of layer {layer}" if depth > 1 else ""
        notes.append(f"Hidden {names}{place} {'are' if others else 'is'} {verdict}: {evidence}.")
    if len(units) > UNITS_NAMED:
        notes.append(f"There are {len(units) - UNITS_NAMED:,} more such findings.")
    if depth and not units:
        notes.append("No hidden unit is saturated, dead or redundant.")
    swings = np.ptp(network.predict(w), axis=0)
    if (swings < NEGLIGIBLE * np.ptp(network.targets, axis=1)).all():
        notes.append("The network gives nearly the same output for every pattern.")
    return notes
