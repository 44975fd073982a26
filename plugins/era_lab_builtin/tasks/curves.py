"""Functions of one variable, to be learnt from a few samples."""

import numpy as np

from era_lab.plugin import Network, NetworkOptions, task

SAMPLES = 20
SINE_SAMPLES = 64
ORBIT_START = 0.1
ORBIT_STEPS = 10


@task("sine", NetworkOptions.with_defaults(output="linear"), goal=0.01)
def sine(options: NetworkOptions) -> Network:
    """Three quarters of a sine wave, in 64 patterns, on a 1-2-1 network.

    The squared error has local minima near 0.023, and its least value is about 3e-6.
    Source: Shepherd 1995, Eq. 4.1 and 4.2.
    """
    x = np.arange(SINE_SAMPLES) * (1.5 * np.pi / SINE_SAMPLES)
    minima = (0.023,) if options.loss == "squared" else ()
    return options.network(x, np.sin(x), minima=minima, from_formula=True)


@task("sincos", NetworkOptions.with_defaults(hidden=(10,), output="linear"), goal=0.01)
def sincos(options: NetworkOptions) -> Network:
    """sin(x) cos(2x) at 20 even steps from 0 to 2 pi, on a 1-10-1 network.

    Source: Shepherd 1995, section 4.1, after van der Smagt 1994. The spacing is not given there.
    """
    x = np.linspace(0.0, 2.0 * np.pi, SAMPLES)
    return options.network(x, np.sin(x) * np.cos(2.0 * x), from_formula=True)


@task("tan", NetworkOptions.with_defaults(hidden=(5,), output="linear"), goal=0.01)
def tan(options: NetworkOptions) -> Network:
    """tan(x) at 20 even steps from 0 to pi, across its pole, on a 1-5-1 network.

    Source: Shepherd 1995, section 4.1, after van der Smagt 1994. The spacing is not given there.
    """
    x = np.linspace(0.0, np.pi, SAMPLES)
    return options.network(x, np.tan(x), from_formula=True)


@task("logistic-map", NetworkOptions.with_defaults(hidden=(5,)), goal=0.01)
def logistic_map(options: NetworkOptions) -> Network:
    """Predict the next value of the chaotic map x -> 4 x (1 - x), on a 1-5-1 network.

    The 10 patterns follow the orbit of 0.1.
    Source: Shepherd 1995, section 4.1, after Battiti and Masulli 1990. No start is given there.
    """
    orbit = [ORBIT_START]
    for _ in range(ORBIT_STEPS):
        orbit.append(4.0 * orbit[-1] * (1.0 - orbit[-1]))
    return options.network(orbit[:-1], orbit[1:])
