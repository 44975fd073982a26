"""The classical forms of a forecast. Each is an equation a(B) y = drift + b(B) e.

B shifts a series one sample back, and e is the one-step miss. A polynomial in B is the array of its
coefficients. The ARIMA forms are Box and Jenkins's, and the smoothing forms are Holt and Winters's
in the same notation. With a season of 1 the latter serve for a series that has none.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Vector

Polynomials = tuple[Vector, Vector]  # a and b


class Parameter(NamedTuple):
    low: float
    usual: float  # where training starts, and what it is drawn towards
    high: float


class SeasonalForm(NamedTuple):
    name: str
    polynomials: Callable[..., Polynomials]  # of the season and the parameters
    parameters: tuple[Parameter, ...]
    has_drift: bool = False


def airline(season: int, theta: float, seasonal_theta: float) -> Polynomials:
    a = _product(_factor(1.0), _factor(1.0, season))
    return a, _product(_factor(theta), _factor(seasonal_theta, season))


def reverting(season: int, phi: float, theta: float, seasonal_theta: float) -> Polynomials:
    a = _product(_factor(phi), _factor(1.0, season))
    return a, _product(_factor(theta), _factor(seasonal_theta, season))


def persisting(season: int, phi: float, theta: float, seasonal_theta: float) -> Polynomials:
    a, b = airline(season, theta, seasonal_theta)
    return _product(a, _factor(phi)), b


def smoothed_level(season: int, alpha: float, gamma: float) -> Polynomials:
    ahead = np.arange(1, season + 1)
    return _from_response(_factor(1.0, season), alpha + _seasonal(ahead, season, alpha, gamma))


def damped_trend(season: int, alpha: float, gamma: float, beta: float, phi: float) -> Polynomials:
    ahead = np.arange(1, season + 2)
    response = alpha + alpha * beta * np.cumsum(phi**ahead) + _seasonal(ahead, season, alpha, gamma)
    return _from_response(_product(_factor(phi), _factor(1.0, season)), response)


def _seasonal(ahead: np.ndarray, season: int, alpha: float, gamma: float) -> Vector:
    return np.where(ahead % season == 0, gamma * (1 - alpha), 0.0)


def _from_response(a: Vector, response: Vector) -> Polynomials:
    """Find b from how one miss moves the forecasts 1, 2, ... samples after it."""
    return a, _product(a, np.r_[1.0, response])[: len(a)]


def _factor(coefficient: float, lag: int = 1) -> Vector:
    """Return 1 - coefficient B^lag."""
    factor = np.zeros(lag + 1)
    factor[0], factor[lag] = 1.0, -coefficient
    return factor


def _product(*polynomials: Vector) -> Vector:
    return reduce(np.convolve, polynomials)


# The limits keep each form stable. The usual values are customary ones, and were not tuned.
THETA = Parameter(-0.6, 0.4, 0.98)
SEASONAL_THETA = Parameter(0.0, 0.65, 0.98)
LEVEL_PHI = Parameter(0.2, 0.85, 0.99)
LEVEL_THETA = Parameter(-0.6, 0.3, 0.95)
CHANGE_PHI = Parameter(0.05, 0.3, 0.95)
CHANGE_THETA = Parameter(-0.3, 0.6, 0.98)
ALPHA = Parameter(0.01, 0.4, 1.0)
BETA = Parameter(0.0, 0.1, 0.6)
GAMMA = Parameter(0.02, 0.3, 1.0)
DAMPING = Parameter(0.8, 0.93, 0.98)

SMOOTHED_LEVEL = SeasonalForm("smoothed level", smoothed_level, (ALPHA, GAMMA))
DAMPED_TREND = SeasonalForm("damped trend", damped_trend, (ALPHA, GAMMA, BETA, DAMPING))
SEASONAL_FORMS = (
    SeasonalForm("ARIMA(0,1,1)(0,1,1)", airline, (THETA, SEASONAL_THETA)),
    SeasonalForm("ARIMA(1,1,1)(0,1,1)", persisting, (CHANGE_PHI, CHANGE_THETA, SEASONAL_THETA)),
    SeasonalForm("ARIMA(1,0,1)(0,1,1)", reverting, (LEVEL_PHI, LEVEL_THETA, SEASONAL_THETA)),
    SeasonalForm(
        "ARIMA(1,0,1)(0,1,1) with drift",
        reverting,
        (LEVEL_PHI, LEVEL_THETA, SEASONAL_THETA),
        has_drift=True,
    ),
    SMOOTHED_LEVEL,
    DAMPED_TREND,
)
# Without a season, the ARIMA forms would difference twice, and run away.
PLAIN_FORMS = (
    SMOOTHED_LEVEL,
    SeasonalForm("smoothed level with drift", smoothed_level, (ALPHA, GAMMA), has_drift=True),
    DAMPED_TREND,
)
