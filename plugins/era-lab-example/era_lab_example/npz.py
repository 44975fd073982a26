from __future__ import annotations

import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from era_lab.plugin import ExportOptions, InputError, Matrix, export

if TYPE_CHECKING:
    from era_lab.exporting import FittedModel


def evaluate(file: Path, rows: Matrix) -> Matrix:
    with np.load(file) as net:
        hidden = np.tanh((rows - net["x_centre"]) / net["x_scale"] @ net["W1"].T + net["b1"])
        y = net["y_centre"] + net["y_scale"] * (hidden @ net["W2"].T + net["b2"])
        return np.asarray(y.clip(*net["y_limits"].T))


@export("npz", suffixes=".npz", marker=rb"\APK[\s\S]{28}x_centre\.npy", evaluate=evaluate)
def npz(model: FittedModel, file: Path | None, options: ExportOptions) -> bytes:
    """The matrices of one tanh network, as a NumPy archive.

    y = y_centre + y_scale (W2 tanh(W1 (x - x_centre) / x_scale + b1) + b2), clipped to y_limits
    """
    from era_lab.exporting import Number, networks

    inputs = [p for p in model.inputs if isinstance(p, Number) and not (p.flags or p.missing)]
    targets = [target for target in model.amounts if not target.log]
    (basis, layers, _), *others = networks(model)
    units = [layer.unit.name for layer in layers]
    is_plain = units == ["tanh", "linear"] and not layers[1].is_direct
    if others or basis or not is_plain or (inputs, targets) != (model.inputs, model.targets):
        raise InputError("This form takes numbers without gaps, fitted with --hidden N --single.")
    np.savez(
        archive := io.BytesIO(),
        x_centre=[part.centre for part in inputs],
        x_scale=[part.scale for part in inputs],
        W1=layers[0].weights,
        b1=layers[0].biases,
        W2=layers[1].weights,
        b2=layers[1].biases,
        y_centre=[target.centre for target in targets],
        y_scale=[target.scale for target in targets],
        y_limits=[target.limits for target in targets],
    )
    return archive.getvalue()
