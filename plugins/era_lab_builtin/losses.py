"""What a network's error is the mean of. Each returns its value, slope and curvature."""

from typing import Any

import numpy as np

from era_lab.plugin import Options, loss, option

TINY = 1e-300  # keeps 0 log 0 at 0
LEAST_PROBABILITY = 1e-100  # keeps a softmax's logarithm finite
LEAST_VARIANCE = 1e-16  # keeps a saturated output's curvature above zero


@loss("squared", squares=1.0)
def squared(y: Any, t: Any, options: Options) -> Any:
    """Half the squared residual.

    Source: Shepherd 1995, Eq. 2.3.
    """
    return 0.5 * (y - t) ** 2, y - t, 1.0


@loss("mse", squares=2.0)
def mse(y: Any, t: Any, options: Options) -> Any:
    """The whole squared residual, so that the error is the mean squared error."""
    return (y - t) ** 2, 2.0 * (y - t), 2.0


def logistic_cross_entropy(z: Any, y: Any, t: Any, options: Options) -> Any:
    """In terms of the sum, which still tells points apart where the output has rounded to 1."""
    entropy = t * np.log(t + TINY) + (1.0 - t) * np.log(1.0 - t + TINY)
    value = 0.5 * (z + abs(z)) - t * z + np.log1p(np.exp(-abs(z))) + entropy
    return value, y - t, y - y * y + LEAST_VARIANCE


@loss(
    "cross-entropy",
    likelihood=True,
    outputs=["sigmoid", "softmax"],
    on_sums={"sigmoid": logistic_cross_entropy},
)
def cross_entropy(y: Any, t: Any, options: Options) -> Any:
    """The negative log-likelihood of classes, for sigmoid or softmax outputs.

    softmax: t log(t / y);  sigmoid: that, plus the same for 1 - t and 1 - y
    The targets' own entropy is taken off, so that a perfect fit scores zero with soft targets too.
    The Gauss-Newton matrix is the Fisher information.
    """
    p = y + LEAST_PROBABILITY
    return t * np.log(t / p + TINY) + (y - t), (y - t) / p, 1.0 / p


class Huber(Options):
    delta: float = option(1.0, "Residuals beyond this count linearly.", above=0)


@loss("huber", Huber)
def huber(y: Any, t: Any, options: Huber) -> Any:
    """Huber's loss, on which a wild target has only a bounded pull.

    r^2 / 2 while |r| <= delta, and delta (|r| - delta / 2) beyond, for the residual r
    The curvature is min(1, delta / |r|), as in iteratively reweighted least squares.
    """
    r, delta = y - t, options.delta
    near = np.minimum(abs(r), delta)
    weight = delta / np.maximum(abs(r), delta)
    return near * (abs(r) - 0.5 * near), weight * r, weight


class Exponential(Options):
    alpha: float = option(1.0, "How much more the worst residuals count.", above=0)


@loss("exponential", Exponential)
def exponential(y: Any, t: Any, options: Exponential) -> Any:
    """The exponential error, which works hardest on the worst patterns.

    (exp(alpha r^2) - 1) / (2 alpha), for the residual r
    Source: named in Shepherd 1995, section 2.1.2, after Moller 1993; the thesis gives no formula.
    It is shifted and scaled here to agree with the squared loss near a perfect fit.
    """
    r, alpha = y - t, options.alpha
    excess = np.expm1(alpha * r * r)
    return excess / (2.0 * alpha), r * (1.0 + excess), (1.0 + excess) * (1.0 + 2.0 * alpha * r * r)
