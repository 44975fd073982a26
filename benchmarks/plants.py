"""Generated plants of many kinds, on which the defaults of `fit_dynamics` were chosen.

Each function takes a generator and returns one record (u, y). Two calls give a training record and
a test record.
"""

import numpy as np
from scipy import signal


def steps(random, count, hold, levels=None):
    """Hold random levels in [-1, 1] for random times of about `hold` samples."""
    values = random.uniform(-1, 1, count) if levels is None else random.choice(levels, count)
    return np.repeat(values, random.integers(max(hold // 2, 1), 2 * hold, count))[:count]


def smooth(random, count, band):
    wave = signal.lfilter(*signal.butter(4, band), random.standard_normal(count + 500))[500:]
    return wave / wave.std()


def integrate(slope, state, u, step, substeps=5):
    """Return the state before each held input acts, by the midpoint rule."""
    states, state, h = [], np.array(state, float), step / substeps
    for held in u:
        states.append(state)
        for _ in range(substeps):
            state = state + h * np.array(slope(state + h / 2 * np.array(slope(state, held)), held))
    return np.array(states)


def noisy(random, y, share):
    return y + share * y.std(axis=0) * random.standard_normal(y.shape)


def quantised(y, step):
    return step * np.round(y / step)


def converter(random):
    """Short, with a two-level input and about fifteen output levels."""
    u = steps(random, 400, 8, [-1.0, 1.0])
    y = integrate(
        lambda x, u: (x[1], -u - x[0] * (1 + 0.3 * u) - (0.9 + 0.4 * x[0]) * x[1]), [0, 0], u, 0.5
    )
    return u, quantised(noisy(random, y[:, 0], 0.06), 0.2)


def motor(random):
    """Short and coarsely quantised, with a load that grows as the square of the speed."""
    u = 1 + steps(random, 500, 3, [-1.0, 1.0])
    y = integrate(
        lambda x, u: (2 * (u - x[0] - 0.4 * x[1]), x[0] - 0.6 * x[1] * abs(x[1])), [0.5, 1], u, 0.5
    )
    return u, quantised(noisy(random, y[:, 1], 0.04), 0.1)


def rectified(random):
    """A resonant drive whose sensor cannot tell the direction."""
    u = 0.5 + steps(random, 500, 5)
    poles = np.poly([0.8, 0.85 * np.exp(0.6j), 0.85 * np.exp(-0.6j)]).real
    return u, noisy(random, abs(signal.lfilter([0, 0, poles.sum()], poles, u)), 0.04)


def polynomial(random):
    """A sparse polynomial, with noise that enters the state."""
    u, y = random.uniform(-1, 1, 300), np.zeros(300)
    for t in range(2, 300):
        y[t] = 0.5 * y[t - 1] - 0.2 * y[t - 2] + 0.8 * u[t - 2] + 0.3 * u[t - 1] * y[t - 1]
        y[t] += 0.4 * u[t - 1] ** 2 - 0.05 * y[t - 2] ** 2 + 0.03 * random.standard_normal()
    return u, quantised(y, 0.1)


def delayed(random):
    """A saturating valve, 17 samples of dead time and two lags."""
    u = steps(random, 1000, 12)
    y = signal.lfilter([0] * 17 + [0.03], np.poly([0.9, 0.7]), np.tanh(2 * u + 0.5))
    return u, noisy(random, y, 0.05)


def reactor(random):
    """Two inputs, one with dead time, and two outputs."""
    u = np.column_stack([steps(random, 1500, 15), steps(random, 1500, 10)])

    def slope(x, u):
        rate = 0.5 * x[0] * np.exp(x[1])
        return (1 + 0.5 * u[0]) * (1 - x[0]) - rate, 1.5 * rate - 2 * x[1] + u[1]

    late = np.column_stack([u[:, 0], np.r_[np.zeros(6), u[:-6, 1]]])
    return u, noisy(random, integrate(slope, [0.6, 0.3], late, 0.15, 2), 0.03)


def vessels(random):
    """Two vessels in series that overflow, sampled far faster than they move."""
    u = np.maximum(1 + 0.4 * smooth(random, 1000, 0.03), 0)
    upper, lower, y = 1.0, 1.0, np.zeros(1000)
    for t in range(1000):
        y[t], flow = lower, np.sqrt(upper)
        upper = max(upper + 0.06 * (u[t] - flow), 0)
        spill, upper = max(upper - 1.7, 0), min(upper, 1.7)
        lower = np.clip(lower + 0.05 * (flow - np.sqrt(lower)) + 0.6 * spill, 0, 1.8)
    drift = 0.02 * smooth(random, 1000, 0.01)
    return u, np.minimum(noisy(random, y + drift, 0.01), 1.75)


def spring(random):
    """A hardening spring, measured almost without noise."""
    u = smooth(random, 4000, 0.4)
    y = integrate(lambda x, u: (x[1], u - 0.15 * x[1] - x[0] - 0.1 * x[0] ** 3), [0, 0], u, 0.6, 4)
    return u, noisy(random, y[:, 0], 0.003)


def linear(random):
    """A slow linear plant under heavy noise."""
    u = steps(random, 800, 20)
    y = signal.lfilter([0, 0.005], np.poly([0.95, 0.9]), u)
    return u, noisy(random, y, 0.15)


def sandwich(random):
    """A one-sided limiter between two filters."""
    u = smooth(random, 3000, 0.5)
    inner = signal.lfilter(*signal.cheby1(2, 1, 0.25), u)
    y = signal.lfilter(*signal.butter(2, 0.2), inner - np.logaddexp(0, 4 * inner - 1) / 5)
    return u, noisy(random, y, 0.01)


def friction(random):
    """A mass with dry friction, and an input that does nothing."""
    u = np.column_stack([smooth(random, 1200, 0.08), smooth(random, 1200, 0.2)])
    y = integrate(lambda v, u: u[0] - 0.5 * v - 0.5 * np.tanh(10 * v), [0], u, 0.2, 3)
    return u, noisy(random, y[:, 0], 0.03)


def arm(random):
    """A flexible arm with three sharp resonances, driven by sweeps and measured precisely."""
    sweep = signal.chirp(np.arange(1024) % 512, 0.005, 512, 0.2, phi=random.uniform(0, 360))
    poles = np.array([0.99, 0.98, 0.97]) * np.exp(1j * np.array([0.25, 0.7, 1.1]))
    zeros = np.array([0.98, 0.96]) * np.exp(1j * np.array([0.15, 0.85]))
    b, a = (np.poly([*roots, *roots.conj()]).real for roots in (zeros, poles))
    return sweep, noisy(random, signal.lfilter(np.r_[0, b], a, sweep), 0.003)


def blood_cells(random):
    """Mackey and Glass's chaotic delay equation, with no input."""
    y = list(random.uniform(0.8, 1.2, 18))
    for _ in range(3300):
        y.append(0.9 * y[-1] + 0.2 * y[-18] / (1 + y[-18] ** 10))
    return None, noisy(random, np.array(y[318::3]), 0.02)


def seasons(random):
    """A period of twelve samples under correlated noise, with no input."""
    phase = 2 * np.pi * np.arange(400) / 12
    weather = signal.lfilter([0.2], [1, -0.6], random.standard_normal(400))
    return None, np.exp(np.sin(phase)) + 0.5 * np.cos(3 * phase) + weather


def cycles(random):
    """A noisy threshold autoregression, with no input."""
    y = np.zeros(300)
    for t in range(2, 300):
        is_low = y[t - 2] < 0.3
        y[t] = 1.25 * y[t - 1] - 0.45 * y[t - 2] if is_low else 1.5 * y[t - 1] - 1.2 * y[t - 2]
        y[t] += 0.1 + 0.2 * random.standard_normal()
    return None, y


DRIVEN = [converter, motor, rectified, polynomial, delayed, reactor, vessels, spring, linear]
DRIVEN += [sandwich, friction, arm]
UNDRIVEN = [blood_cells, seasons, cycles]
