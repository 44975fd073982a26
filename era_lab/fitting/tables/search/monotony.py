"""Bounds on the weights' signs, under which a network is monotone in some inputs everywhere.

Each unit has a direction: it rises or falls as those inputs go their stated way, or is blind to
them. A weight between two directed units has the sign of the product of their directions. With
activations that never fall, every path to an output then rises. Units of both directions let
rectifiers bend both ways, and blind ones leave the other inputs free.
"""

from collections.abc import Sequence

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.errors import InputError, suggest
from era_lab.fitting.knowledge import Direction
from era_lab.fitting.tables.examples import Examples
from era_lab.fitting.tables.search.bases import InputMap
from era_lab.models.encoding import Feature
from era_lab.network.architecture import Architecture
from era_lab.network.task import Network
from era_lab.network.units import slopes

UNIT_DIRECTIONS = (1.0, -1.0, 0.0)  # of a layer's units in turn
EITHER_WAY = np.nan  # the direction of a product, which depends on its other factor
SUMS = np.sinh(np.linspace(-8.0, 8.0, 4001))  # at which an activation must not fall


def check_directions(examples: Examples, stated: Sequence[Direction]) -> None:
    if stated and examples.classes is not None and examples.classes.outputs > 1:
        raise InputError(
            f"Only a number, or the probability of one of two classes, can be monotone, and "
            f"'{examples.classes.name}' has {len(examples.classes.classes)} classes."
        )
    for name, _ in stated:
        if name in examples.categorical:
            raise InputError(f"Nothing can be monotone in '{name}': its categories have no order.")
        if name not in examples.inputs:
            advice = suggest(name, examples.inputs)
            raise InputError(f"The option 'monotone' names {name!r:.60}, no input. {advice}")


def feature_directions(features: Sequence[Feature], stated: Sequence[Direction]) -> Vector:
    """Return 1 or -1 for the value of each monotone input, and 0 for any other feature."""
    signs: dict[tuple[str, str | None], int] = {(name, None): sign for name, sign in stated}
    return np.array([signs.get(feature.key, 0) for feature in features], np.float64)


def unblended(view: InputMap, directions: Vector) -> InputMap:
    """Take the monotone terms out of any principal components, to be inputs of their own."""
    if view.mixing.ndim == 1 or not directions.any():
        return view
    is_directed = _term_directions(view, directions) != 0
    components = np.where(is_directed[:, None], 0.0, view.mixing)
    own = np.eye(len(is_directed))[:, is_directed]
    return InputMap(view.basis, view.centre, np.hstack([components, own]))


def bound_signs(task: Network, view: InputMap, directions: Vector) -> None:
    """Give the task its bounds, and starts within them."""
    shape = task.architecture
    _check_activations(shape)
    inputs = _term_directions(view, directions)
    if view.mixing.ndim == 2:
        inputs = inputs @ view.mixing
    hidden = [np.resize(UNIT_DIRECTIONS, units) for units in shape.layers[1:-1]]
    layers = [inputs, *hidden, np.ones(shape.layers[-1])]

    bounds = np.tile([-np.inf, np.inf], (shape.size, 1))
    for matrix, below, above in zip(shape.matrices(bounds), layers, layers[1:], strict=False):
        _bound(matrix[:-1], below, above)
    if shape.direct:
        _bound(shape.direct_matrix(bounds), inputs, layers[-1])
    task.lower, task.upper = bounds.T.copy()
    task.low, task.high = np.maximum(task.low, task.lower), np.minimum(task.high, task.upper)


def _bound(bounds: Matrix, below: Vector, above: Vector) -> None:
    """Narrow bounds[unit below, unit above, side]. A blind unit's own weights out stay free."""
    signs, is_directed = np.outer(below, above), (below != 0)[:, None]
    bounds[is_directed & ~(signs < 0), 0] = 0.0
    bounds[is_directed & ~(signs > 0), 1] = 0.0


def _term_directions(view: InputMap, directions: Vector) -> Vector:
    """Curves and ramps never fall, so each has the direction of its feature."""
    if view.basis is None:
        return directions
    single = directions[view.basis.features]
    products = [EITHER_WAY if single[i] or single[j] else 0.0 for i, j in view.basis.products]
    return np.append(single, products)


@np.errstate(all="ignore")
def _check_activations(shape: Architecture) -> None:
    for unit in shape.units:
        if (slopes(unit, SUMS) < 0).any():
            raise InputError(f"A monotone model cannot have {unit.name} units, which also fall.")
