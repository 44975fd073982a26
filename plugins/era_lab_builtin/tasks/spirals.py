import numpy as np

from era_lab.plugin import Hidden, Network, NetworkOptions, option, task

# Lang and Witbrock's spirals.
POINTS_PER_TURN = 32
OUTER_RADIUS = 6.5
INNER_RADIUS = 0.5


class Spirals(NetworkOptions.with_defaults(activation="tanh")):  # type: ignore[misc]
    hidden: Hidden = option((10, 10), "Units in each hidden layer, such as 5 or 5-5.")
    turns: int = option(3, "Turns of each spiral.", at_least=1, at_most=100)


@task("spirals", Spirals, goal=0.01)
def spirals(options: Spirals) -> Network:
    """Tell two interlocked spirals apart: 194 points on a 2-10-10-1 network.

    Point i is at the angle i pi / 16 and the radius 6.5 (104 - i) / 104; its twin is opposite.
    Source: Shepherd 1995, section 4.1; the points are after Lang and Witbrock 1988.
    Departure: the network there has three hidden layers of five and is not a plain MLP.
    """
    count = POINTS_PER_TURN * options.turns + 1
    angles = np.linspace(0.0, 2.0 * np.pi * options.turns, count)
    radii = np.linspace(OUTER_RADIUS, INNER_RADIUS, count)
    arm = np.column_stack([radii * np.sin(angles), radii * np.cos(angles)])
    points, labels = np.vstack([arm, -arm]), np.repeat([1.0, 0.0], count)
    network: Network = options.network(points, labels, from_formula=True)
    return network
