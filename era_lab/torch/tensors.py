"""Moves numbers between era-lab's vectors and PyTorch's tensors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from era_lab.frameworks.adapter import checked_data
from era_lab.plugin import InputError

PRECISIONS = (torch.float32, torch.float64)


def as_array(data: Any, name: str, rows: int | None = None) -> np.ndarray:
    if torch.is_tensor(data):
        check_on_cpu([data], name)
        data = data.numpy(force=True)
    return checked_data(data, name, rows)


def check_on_cpu(tensors: Iterable[Any], name: str) -> None:
    for tensor in tensors:
        if tensor.device.type != "cpu":
            raise InputError(
                f"{name} is on the device '{tensor.device}', but era-lab trains on the CPU. "
                "Move it there with .cpu()."
            )


def trainable(parameters: Sequence[Any]) -> list[Any]:
    check_on_cpu(parameters, "The model")
    chosen = [parameter for parameter in parameters if parameter.requires_grad]
    for parameter in chosen:
        if torch.nn.parameter.is_lazy(parameter):
            raise InputError("The model has lazy layers. Call it once, to give them their sizes.")
        if parameter.dtype not in PRECISIONS:
            raise InputError(f"Parameters must be float32 or float64, not {parameter.dtype}.")
    return chosen


def tensors_like(parameters: Sequence[Any], arrays: Iterable[np.ndarray]) -> list[Any]:
    pairs = zip(parameters, arrays, strict=True)
    return [torch.from_numpy(array.copy()).to(parameter.dtype) for parameter, array in pairs]


@contextmanager
def holding(parameters: Sequence[Any], values: Sequence[Any]) -> Iterator[None]:
    """Lend the parameters other values. Whatever refers to them, by any path, sees those."""
    own = [parameter.data for parameter in parameters]
    try:
        for parameter, value in zip(parameters, values, strict=True):
            parameter.data = value
        with torch.enable_grad():  # even a forward pass may differentiate, by its inputs
            yield
    finally:
        for parameter, value in zip(parameters, own, strict=True):
            parameter.data = value


def assign(parameters: Sequence[Any], arrays: Iterable[np.ndarray]) -> None:
    with torch.no_grad():
        for parameter, value in zip(parameters, tensors_like(parameters, arrays), strict=True):
            parameter.copy_(value)


def joined(gradients: Sequence[Any], parameters: Sequence[Any], *batch: int) -> np.ndarray:
    """Put gradients side by side. That of a parameter which the loss never uses is None."""
    columns = [
        parameter.new_zeros(*batch, parameter.numel())
        if gradient is None
        else gradient.to_dense().reshape(*batch, parameter.numel())
        for gradient, parameter in zip(gradients, parameters, strict=True)
    ]
    return np.asarray(torch.cat(columns, -1).numpy(force=True))


def check_repeats(evaluate: Callable[[], Any], agree: Callable[[Any, Any], bool]) -> Any:
    """Return what `evaluate` gives, provided that it gives the same again."""
    with torch.random.fork_rng(devices=[]):
        first, state = evaluate(), torch.get_rng_state()
        if not (agree(first, evaluate()) and torch.equal(state, torch.get_rng_state())):
            raise InputError(
                "The loss is random or keeps a state, so two sets of weights cannot be compared. "
                "Dropout in training mode does that: call module.eval() first. Draw any random "
                "points outside the loss."
            )
    return first
