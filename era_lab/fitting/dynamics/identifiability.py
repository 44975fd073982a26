"""Says when a record's inputs moved too little to tell one plant from another."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize_scalar

from era_lab.core.arrays import Matrix, Vector
from era_lab.data.notices import Caution
from era_lab.network.recurrent.records import Records

# A sine shows one gain and one phase. So two fix four coefficients, which few plants have.
FEW_SINES = ("one sine", "two sines")
LEAST_NEWS = 0.02  # of an input's variance: what is left may be its own noise
LEAST_OWN = 1e-4  # of an input's variance, that the other inputs do not explain
LEAST_CYCLES = 1.5  # fewer make a ramp or a swell, not a sine
PADDING = 4  # of the spectrum, so that its peak is within one step of the true frequency
MOST_ROWS = 20_000  # of each record
MOST_RECORDS = 20  # the longest, which bounds the time of the check
ADVICE = "However good its figures, the model may fail on other inputs. Log a run with"


def poor_excitation(records: Records, names: list[str]) -> Iterator[str]:
    inputs = records.signals[:, records.outputs :]
    longest = np.argsort(records.firsts - records.stops)[:MOST_RECORDS]
    stretches = [inputs[records.firsts[k] : records.stops[k]][:MOST_ROWS] for k in longest]
    for place, name in enumerate(names):
        if count := _sines([stretch[:, place] for stretch in stretches]):
            yield Caution(
                f"The input '{name}' is only {FEW_SINES[count - 1]}, which cannot identify a "
                f"plant. {ADVICE} steps, noise or a sweep."
            )
    every = inputs[records.rows[:MOST_ROWS]]
    for place, name in enumerate(names[1:], 1):
        if (
            _unexplained(every[:, :place], every[:, place]).var()
            < LEAST_OWN * every[:, place].var()
        ):
            yield Caution(
                f"The input '{name}' moves in step with the inputs before it, so the record cannot "
                f"identify what each does. {ADVICE} inputs that vary separately."
            )


def _sines(stretches: list[Vector]) -> int:
    """Return how many sines make up all the stretches of an input, or 0 if they are not few."""
    total, frequencies = sum(len(x) * x.var() for x in stretches), []
    left = [x - x.mean() for x in stretches]
    for count in range(1, len(FEW_SINES) + 1):
        frequencies.append(_strongest(max(left, key=lambda x: x @ x)))
        if frequencies[-1] * len(stretches[0]) < LEAST_CYCLES:
            return 0
        left = [_without(x, frequencies) for x in stretches]
        if sum(x @ x for x in left) < LEAST_NEWS * total:
            return count
    return 0


def _strongest(x: Vector) -> float:
    """Return the frequency of the sine that explains most, in cycles a sample."""
    step = 1 / (PADDING * len(x))
    peak = step * abs(np.fft.rfft(x, PADDING * len(x))).argmax()
    found = minimize_scalar(
        lambda shift: _without(x, [peak + shift * step]).var(), bounds=(-1, 1), method="bounded"
    )
    return float(peak + found.x * step)


def _without(x: Vector, frequencies: list[float]) -> Vector:
    phases = 2 * np.pi * np.outer(np.arange(len(x)), frequencies)
    return _unexplained(np.hstack([np.sin(phases), np.cos(phases)]), x)


def _unexplained(given: Matrix, x: Vector) -> Vector:
    given = np.column_stack([given, np.ones(len(x))])
    return np.asarray(x - given @ np.linalg.lstsq(given, x)[0])
