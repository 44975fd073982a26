"""Standard problems for physics-informed networks. The test error is the relative L2 error."""

from functools import cache
from typing import Any

import numpy as np
from numpy import cos, pi, sin

from era_lab.plugin import ActivationName, Hidden, Options, Task, Vector, option, task

BURGERS_NODES = 200  # of Gauss and Hermite's rule
ALLEN_CAHN_CELLS = 4096  # a dozen across a front
ALLEN_CAHN_STEPS = 1000  # each is a two-hundredth of the reaction's time
ALLEN_CAHN_STRIDE = 10  # steps between the rows that are kept


class Collocated(Options):
    hidden: Hidden | None = option(None, "Units in each hidden layer. By default 12-12-12-12.")
    activation: ActivationName | None = option(None, "Of those units. By default tanh.")
    points: int | None = option(None, "Points inside the domain. By default 800.", at_least=1)

    def equation(self, *statement: Any, **more: Any) -> Task:
        from era_lab.plugin import Equation  # here, since every command imports this module

        return Equation(
            *statement, **more, hidden=self.hidden, activation=self.activation, points=self.points
        )


def zero_at(**ends: tuple[float, float]) -> list[Any]:
    return [({name: end}, lambda u: u) for name, pair in ends.items() for end in pair]


class Burgers(Collocated):
    viscosity: float = option(0.01 / pi, "The smaller, the steeper the front.", at_least=0.002)


@task("burgers", Burgers)
def burgers(options: Burgers) -> Task:
    """Burgers' equation, whose solution steepens into a front.

    u_t + u u_x = viscosity u_xx, from -sin(pi x), with u = 0 at x = -1 and 1
    The reference comes from the Cole-Hopf transform.
    """
    viscosity = options.viscosity

    def exact(x: Vector, t: Vector) -> Any:
        nodes, weights = np.polynomial.hermite.hermgauss(BURGERS_NODES)
        origins = x[:, None] - 2.0 * np.sqrt(viscosity * t[:, None]) * nodes
        logs = np.log(weights) - cos(pi * origins) / (2.0 * pi * viscosity)
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        return np.average(-sin(pi * origins), axis=1, weights=shares)

    return options.equation(
        lambda u: u.t + u * u.x - viscosity * u.xx,
        {"x": (-1, 1), "t": (0, 1)},
        [({"t": 0}, lambda u, x: u + sin(pi * x)), *zero_at(x=(-1, 1))],
        exact=exact,
    )


@task("poisson", Collocated)
def poisson(options: Collocated) -> Task:
    """Poisson's equation on the unit square, with a smooth solution.

    u_xx + u_yy = -2 pi^2 sin(pi x) sin(pi y), with u = 0 on the boundary
    """

    def exact(x: Vector, y: Vector) -> Any:
        return sin(pi * x) * sin(pi * y)

    return options.equation(
        lambda u, x, y: u.xx + u.yy + 2 * pi**2 * exact(x, y),
        {"x": (0, 1), "y": (0, 1)},
        zero_at(x=(0, 1), y=(0, 1)),
        exact=exact,
    )


@task("helmholtz", Collocated)
def helmholtz(options: Collocated) -> Task:
    """Helmholtz's equation on a square, with four waves across it.

    u_xx + u_yy + u = (1 - 17 pi^2) sin(pi x) sin(4 pi y), with u = 0 on the boundary
    """

    def exact(x: Vector, y: Vector) -> Any:
        return sin(pi * x) * sin(4 * pi * y)

    return options.equation(
        lambda u, x, y: u.xx + u.yy + u - (1 - 17 * pi**2) * exact(x, y),
        {"x": (-1, 1), "y": (-1, 1)},
        zero_at(x=(-1, 1), y=(-1, 1)),
        exact=exact,
    )


class Convection(Collocated):
    speed: float = option(30.0, "The greater, the more waves pass.", above=0, at_most=1000)


@task("convection", Convection)
def convection(options: Convection) -> Task:
    """A wave that is carried quickly through the domain.

    u_t + speed u_x = 0, with u = sin(x - speed t) at t = 0 and at x = 0
    """
    speed = options.speed

    def exact(x: Vector, t: Vector) -> Any:
        return sin(x - speed * t)

    return options.equation(
        lambda u: u.t + speed * u.x,
        {"x": (0, 2 * pi), "t": (0, 1)},
        [(face, lambda u, x, t: u - exact(x, t)) for face in ({"t": 0}, {"x": 0})],
        exact=exact,
    )


@task("wave", Collocated)
def wave(options: Collocated) -> Task:
    """A string that is let go from a shape with two harmonics.

    u_tt = 4 u_xx, from rest at sin(pi x) + sin(3 pi x) / 2, with u = 0 at x = 0 and 1
    """

    def exact(x: Vector, t: Vector) -> Any:
        return sin(pi * x) * cos(2 * pi * t) + 0.5 * sin(3 * pi * x) * cos(6 * pi * t)

    return options.equation(
        lambda u: u.tt - 4 * u.xx,
        {"x": (0, 1), "t": (0, 1)},
        [({"t": 0}, lambda u, x, t: (u - exact(x, t), u.t)), *zero_at(x=(0, 1))],
        exact=exact,
    )


@cache
def allen_cahn_reference() -> Any:
    """Split each step in Strang's way: the reaction has a formula, and diffusion is spectral."""
    from scipy.interpolate import RectBivariateSpline

    x, step = np.linspace(-1.0, 1.0, ALLEN_CAHN_CELLS + 1), 1.0 / ALLEN_CAHN_STEPS
    damping = np.exp(-1e-4 * step * (pi * np.arange(ALLEN_CAHN_CELLS // 2 + 1)) ** 2)

    def react(u: Vector) -> Any:
        return u / np.sqrt(u * u + (1.0 - u * u) * np.exp(-5.0 * step))

    rows = [(x * x * cos(pi * x))[:-1]]
    for _ in range(ALLEN_CAHN_STEPS):
        rows.append(react(np.fft.irfft(damping * np.fft.rfft(react(rows[-1])))))
    kept = np.pad(rows[::ALLEN_CAHN_STRIDE], [(0, 0), (0, 1)], mode="wrap")
    return RectBivariateSpline(x, np.linspace(0.0, 1.0, len(kept)), kept.T)


@task("allen-cahn", Collocated)
def allen_cahn(options: Collocated) -> Task:
    """The Allen-Cahn equation, in which two phases part along thin fronts.

    u_t = 0.0001 u_xx + 5 u - 5 u^3, from x^2 cos(pi x), and periodic on -1 < x < 1
    Its easier forms have a slower reaction, down to a fifth.
    """
    return options.equation(
        lambda u, ease: u.t - 1e-4 * u.xx - (1 + 4 * ease) * u * (1 - u * u),
        {"x": (-1, 1), "t": (0, 1)},
        [({"t": 0}, lambda u, x: u - x * x * cos(pi * x))],
        periodic="x",
        exact=lambda x, t: allen_cahn_reference().ev(x, t),
    )
