"""What a network's units compute from their sums."""

from typing import Any

import numpy as np

from era_lab.plugin import activation


@activation("linear", slope=lambda z, y: 1.0)
def linear(z: Any) -> Any:
    """The sum itself."""
    return z


@activation("sigmoid", slope=lambda z, y: y - y * y, limits=(0.0, 1.0))
def sigmoid(z: Any) -> Any:
    """The logistic unit.

    y = 1 / (1 + exp(-z)), computed through tanh, which cannot overflow
    """
    return np.tanh(z * 0.5) * 0.5 + 0.5


@activation("tanh", slope=lambda z, y: 1.0 - y * y, limits=(-1.0, 1.0))
def tanh(z: Any) -> Any:
    """The hyperbolic tangent."""
    return np.tanh(z)


@activation("relu", slope=lambda z, y: z > 0.0, limits=(0.0, np.inf))
def relu(z: Any) -> Any:
    """The rectified linear unit. Its kink can stall methods that expect a smooth error.

    y = max(z, 0)
    """
    return np.maximum(z, 0.0)


@activation("softplus", slope=lambda z, y: np.tanh(z * 0.5) * 0.5 + 0.5, limits=(0.0, np.inf))
def softplus(z: Any) -> Any:
    """A smooth rectifier.

    y = log(1 + exp(z))
    """
    return np.maximum(z, 0.0) + np.log1p(np.exp(-abs(z)))


@activation("squareplus", slope=lambda z, y: y / np.sqrt(z * z + 1.0), limits=(0.0, np.inf))
def squareplus(z: Any) -> Any:
    """A smooth rectifier that needs only a root.

    y = (z + sqrt(z^2 + 1)) / 2
    """
    return 0.5 * (z + np.sqrt(z * z + 1.0))


@activation("hyperbola", slope=lambda z, y: z / np.sqrt(1.0 + z * z), limits=(0.0, np.inf))
def hyperbola(z: Any) -> Any:
    """A smooth absolute value, which gives dynamic models their corners.

    y = sqrt(1 + z^2) - 1
    """
    return np.sqrt(1.0 + z * z) - 1.0


@activation("sine", slope=lambda z, y: np.cos(z), limits=(-1.0, 1.0))
def sine(z: Any) -> Any:
    """A periodic unit.

    y = sin(z)
    """
    return np.sin(z)


@activation("gaussian", slope=lambda z, y: -2.0 * z * y, limits=(0.0, 1.0))
def gaussian(z: Any) -> Any:
    """A bump around a sum of zero.

    y = exp(-z^2)
    """
    return np.exp(-(z * z))


@activation("softmax", slope=lambda z, y: 1.0, limits=(0.0, 1.0), softmax=True)
def softmax(z: Any) -> Any:
    """Outputs that are the probabilities of classes.

    y[i] = exp(z[i]) / sum of exp(z)
    """
    return z
