"""How far a function's values scatter, and finite differences that allow for it.

Source: after Moré and Wild 2011, Estimating computational noise.
"""

import math

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.core.functions.differences import DOUBLE
from era_lab.optimize.call import Call
from era_lab.optimize.thresholds import COARSEST, NEAREST_DIFFERENCED, NEAREST_GIVEN

# Uneven, so that regular rounding cannot look smooth.
PLACES = np.array([0.0, 0.13, 0.22, 0.37, 0.51, 0.59, 0.74, 0.83, 1.0])
CUBIC = np.vander(PLACES, 4)
SHORTEST_LINE = 0.1  # of the nearest distance at which slopes are sampled
LONGEST_LINE = 0.1  # of the parameters' sizes
APART = 1e-3  # likewise, the least distance to a second line
DEVIATIONS = 2.0  # the noise is taken as this many
SMOOTH = 1e-7  # scatter below this share of the change along a line is only the cubic's own error
SURPRISE = 10.0  # the factor by which it must differ from what the differences assumed


def differences_are_in_doubt(call: Call, gradient: Vector) -> bool:
    """Coarse rounding shows as steps that had to be widened, or as a slope of exactly zero."""
    known = call.differences
    if known is None:
        return False
    free = gradient[call.lower < call.upper] if call.is_bounded else gradient
    return bool(known.has_widened or np.count_nonzero(free) < free.size)


def measure_noise(call: Call, z: Vector, magnitude: float) -> bool:
    """Set `call.noise`, and tell whether the differences had to take other steps for it."""
    step = _shortest_changing_step(call, z)
    noise = _scatter(call, z, step)
    known, assumed = call.differences, call.precision * magnitude
    if noise > SURPRISE * DOUBLE * magnitude:  # kinks that meet at z bend no line elsewhere
        elsewhere = z + step * max(1.0, APART / (abs(step) / call.sizes(z)).max())
        noise = min(noise, _scatter(call, elsewhere, step))
    call.noise = noise
    if known is None:
        return False
    is_noisier = noise > SURPRISE * max(assumed, known.noise)
    if not (is_noisier or SURPRISE * noise < known.noise):
        return False
    known.forget_steps()
    known.noise = noise
    known.precision = max(min(noise / magnitude, COARSEST), DOUBLE) if magnitude else COARSEST
    return True


def _shortest_changing_step(call: Call, z: Vector) -> Vector:
    """Return a step along which most values differ. Coarse rounding leaves close ones equal."""
    value = call.objective.value
    longest, pattern = LONGEST_LINE * call.objective.sizes(z), np.cos(np.arange(z.size))
    nearest = NEAREST_GIVEN if call.differences is None else NEAREST_DIFFERENCED
    lengths, centre = SHORTEST_LINE * nearest * call.sizes(z), value(z)
    while True:
        step = call.inward(z, 2 * lengths * pattern) / 2  # there is room for a second line
        near, far = (value(call.inside(z + t * step)) for t in PLACES[1:3])
        if (lengths >= longest).all() or (np.any(near != centre) and np.any(far != near)):
            return step
        lengths = np.minimum(4 * lengths, longest)


def _scatter(call: Call, z: Vector, step: Vector) -> float:
    """Return how far the values along a line lie from a cubic, or 0 if any is not finite."""
    values = np.array([call.objective.value(call.inside(z + t * step)) for t in PLACES])
    changes = values - values[0]
    if not np.isfinite(changes).all():
        return 0.0
    misfit = changes - CUBIC @ np.linalg.lstsq(CUBIC, changes)[0]
    freedom = len(CUBIC) - len(CUBIC.T)
    scatter = float(np.linalg.norm(misfit)) / math.sqrt(freedom)
    return DEVIATIONS * scatter if scatter > SMOOTH * np.linalg.norm(changes[-1]) else 0.0
