"""Training sets with wrong targets, whose test error means the same under every loss."""

import numpy as np

from era_lab.plugin import Hidden, Matrix, Network, NetworkOptions, Vector, option, task

TEST_PATTERNS = 2000
WILD_DEVIATION = 2.0  # of an outlier, where the true values' is 1


class Sampled(NetworkOptions.with_defaults(activation="tanh", init="glorot")):  # type: ignore[misc]
    hidden: Hidden = option((6,), "Units in each hidden layer, such as 5 or 5-5.")
    patterns: int = option(300, "Training patterns.", at_least=2, at_most=1_000_000)
    instance: int = option(0, "Chooses the patterns and their noise.", at_least=0)

    def draw(self, inputs: int) -> tuple[Matrix, Matrix, np.random.Generator]:
        """Return training and test points, uniform on [-1, 1), and the generator for the noise."""
        random = np.random.default_rng(self.instance)
        points = random.uniform(-1.0, 1.0, (TEST_PATTERNS + self.patterns, inputs))
        return points[TEST_PATTERNS:], points[:TEST_PATTERNS], random


class Circle(Sampled):
    flipped: float = option(0.0, "The chance that a label is wrong.", at_least=0, at_most=0.5)


def in_circle(points: Matrix) -> Vector:
    return np.asarray(np.square(points).sum(axis=1) < 2.0 / np.pi, np.float64)


@task("circle", Circle)
def circle(options: Circle) -> Network:
    """Is a point of a square inside the circle that covers half of it? Some labels may be wrong.

    The test error is the share misclassified of 2,000 further points, whose labels are all right.
    """
    inputs, unseen, random = options.draw(2)
    is_flipped = random.random(options.patterns) < options.flipped
    labels = np.where(is_flipped, 1.0 - in_circle(inputs), in_circle(inputs))
    test = unseen, in_circle(unseen)
    network: Network = options.network(inputs, labels, test=test, has_classes=True)
    return network


class Friedman(Sampled.with_defaults(output="linear")):  # type: ignore[misc]
    noise: float = option(0.1, "The deviation of the targets' normal noise.", at_least=0)
    outliers: float = option(0.0, "The chance that it is 2 instead.", at_least=0, at_most=1)


def friedman_values(points: Matrix) -> Vector:
    a, b, c, d, e = 0.5 * (points.T + 1.0)
    return np.asarray(10.0 * np.sin(np.pi * a * b) + 20.0 * (c - 0.5) ** 2 + 10.0 * d + 5.0 * e)


@task("friedman", Friedman)
def friedman(options: Friedman) -> Network:
    """A smooth function of five inputs, from noisy samples of which some may be wild.

    10 sin(pi a b) + 20 (c - 1/2)^2 + 10 d + 5 e, for inputs from 0 to 1
    The test error is the mean squared error at 2,000 further points, which have no noise.
    Source: after Friedman 1991.
    Departures: there are no idle inputs. Inputs are centred, and values have a variance of 1.
    """
    inputs, unseen, random = options.draw(5)
    truth = friedman_values(unseen)
    mean, deviation = truth.mean(), truth.std()
    is_wild = random.random(options.patterns) < options.outliers
    noise = random.normal(0.0, np.where(is_wild, WILD_DEVIATION, options.noise))
    targets = (friedman_values(inputs) - mean) / deviation + noise
    test = unseen, (truth - mean) / deviation
    network: Network = options.network(inputs, targets, test=test, from_formula=True)
    return network
