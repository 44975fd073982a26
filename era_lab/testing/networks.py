"""The contract of activations and losses."""

from typing import Any

import numpy as np
from hypothesis import strategies as st

from era_lab.core.components import Activation
from era_lab.core.composition import Configured
from era_lab.errors import ComponentError
from era_lab.network.task import Network
from era_lab.network.units import unit_called
from era_lab.testing.derivatives import DOUBLE, difference
from era_lab.testing.promises import Breach, search
from era_lab.testing.tasks import check_as_a_run_sees_it

INPUTS = np.linspace(-1.0, 1.0, 10).reshape(5, 2) ** [1, 2]
SHARES = np.array([[0.2, 0.8], [1.0, 0.0], [0.5, 0.5], [0.0, 1.0], [0.7, 0.3]])
SUMS = st.floats(-8, 8) | st.sampled_from([-50.0, 50.0])
OUTPUTS_AND_TARGETS = st.tuples(st.floats(0.01, 0.99), st.floats(0, 1))


class UnitContract:
    """Checks the declaration itself, and then a small network that is built on it."""

    def __init__(self, part: Configured[Any]) -> None:
        self.part, self.component = part, part.component

    def verify(self, examples: int, seed: int) -> None:
        try:
            with np.errstate(all="ignore"):
                networks = self._networks()
                if isinstance(self.component, Activation):
                    search(SUMS, self._unit_at, examples, seed)
                else:
                    search(OUTPUTS_AND_TARGETS, self._loss_at, examples, seed)
                for network in networks:
                    w = np.random.default_rng(seed).normal(size=network.size)
                    self._in_a_network(network, w)
        except ComponentError as error:
            raise Breach("compiles", str(error)) from None

    def _networks(self) -> list[Network]:
        part = self.component
        if isinstance(part, Activation):
            place: dict[str, Any] = {"output" if part.softmax else "activation": part}
            return [Network(INPUTS, SHARES, 3, **place)]
        loss = self.part.resolved() | {"name": part}
        outputs = [unit_called(name) for name in part.outputs or ("linear",)]
        return [Network(INPUTS, SHARES, 3, output=unit, loss=loss) for unit in outputs]

    def _unit_at(self, z: float) -> None:
        unit, sums = self.component, np.array([z])
        y = unit.function(sums.copy())
        least, most = (-np.inf, np.inf) if unit.softmax else unit.limits
        if not (np.isfinite(y).all() and least - 1e-12 <= y[0] <= most + 1e-12):
            raise Breach(
                "values", f"It gives {y[0]:g}; its limits are {unit.limits}.", f"z = {z:g}"
            )
        _agrees(unit.function, sums, unit.slope(sums, y), f"z = {z:g}")

    def _loss_at(self, drawn: tuple[float, float]) -> None:
        y, t = np.array(drawn)[:, None]
        loss, options = self.component, self.part.options
        example = "y = {:g}, t = {:g}".format(*drawn)
        value, slope, curvature = loss.function(y, t, options)
        if not (np.isfinite(value).all() and np.all(curvature >= 0)):
            raise Breach("values", "The loss is not finite, or its curvature is negative.", example)
        if loss.squares and not np.allclose(value, 0.5 * loss.squares * (y - t) ** 2):
            raise Breach("values", f"It is not {loss.squares:g} (y - t)^2 / 2.", example)
        _agrees(lambda at: loss.function(at, t, options)[0], y, slope, example)

    def _in_a_network(self, network: Network, w: np.ndarray) -> None:
        gradient = network.gradient(w)
        for i in range(w.size):
            slope, doubt = difference(network.error, w, i, 1e-6)
            if not abs(gradient[i] - slope) <= doubt:
                raise Breach("gradient", f"A network's gradient is {gradient[i]:g}, not {slope:g}.")
        check_as_a_run_sees_it(network, w, epochs=3, tolerance=DOUBLE.sameness)


def _agrees(function: Any, at: np.ndarray, claimed: Any, example: str) -> None:
    slope, doubt = difference(function, at, 0, 1e-6)
    if not np.all(abs(claimed - slope) <= doubt):
        said = float(np.ravel(claimed)[0])
        raise Breach("gradient", f"Its slope is {said:g}; differences give {slope[0]:g}.", example)
