import numpy as np

from era_lab.plugin import Function, Options, Vector, compiled, option, task

# For 2, 3, ... atoms, as Wales and Doye 1997 list them.
LOWEST_ENERGIES = (
    *(-1.0, -3.0, -6.0, -9.103852, -12.712062, -16.505384, -19.821489, -24.113360, -28.422532),
    *(-32.765970, -37.967600, -44.326801, -47.845157, -52.322627, -56.815742, -61.317995),
    *(-66.530949, -72.659782, -77.177043, -81.684571, -86.809782, -92.844472, -97.348815),
    *(-102.372663, -108.315616, -112.873584, -117.822402, -123.587371, -128.286571, -133.586422),
    *(-139.635524, -144.842719, -150.044528, -155.756643, -161.825363, -167.033672, -173.928427),
)
ROOM = 1.4  # the side of the cube that each atom has in a start


class Atoms(Options):
    atoms: int = option(13, "How many atoms.", at_least=2, at_most=len(LOWEST_ENERGIES) + 1)


@compiled
def inverse_square(x: Vector, i: int, j: int) -> float:
    """Return 1 / r^2 for the atoms whose coordinates begin at i and j."""
    square = (x[i] - x[j]) ** 2 + (x[i + 1] - x[j + 1]) ** 2 + (x[i + 2] - x[j + 2]) ** 2
    return 1.0 / square  # type: ignore[no-any-return]


@compiled
def energy(x: Vector) -> float:
    total = 0.0
    for i in range(0, x.size, 3):
        for j in range(0, i, 3):
            attraction = inverse_square(x, i, j) ** 3
            total += 4.0 * attraction * (attraction - 1.0)
    return total


@compiled
def excess_energy(x: Vector) -> float:
    return energy(x) - LOWEST_ENERGIES[x.size // 3 - 2]


@compiled
def gradient(x: Vector) -> Vector:
    g = np.zeros(x.size)
    for i in range(0, x.size, 3):
        for j in range(0, i, 3):
            closeness = inverse_square(x, i, j)
            pull = 24.0 * closeness**4 * (1.0 - 2.0 * closeness**3)
            for axis in range(3):
                g[i + axis] += pull * (x[i + axis] - x[j + axis])
                g[j + axis] -= pull * (x[i + axis] - x[j + axis])
    return g


@task("lennard-jones", Atoms, goal=1e-4)
def lennard_jones(options: Atoms) -> Function:
    """Arrange atoms in the cluster of least energy. The minima grow exponentially in number.

    E = sum over pairs of 4 (r^-12 - r^-6), less the lowest energy known for that many atoms
    Each atom has three weights. 13 atoms are easy, and 38 are famously hard.
    Source: after Wales and Doye 1997.
    """
    reach = 0.5 * ROOM * options.atoms ** (1 / 3)
    return Function(excess_energy, gradient, size=3 * options.atoms, low=-reach, high=reach)
