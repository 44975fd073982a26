"""Recognises a plain stack of layers in the program that JAX traces for one row."""

from typing import Any

import numpy as np

from era_lab.frameworks.adapter import Linear

ACTIVATIONS = {"tanh": "tanh", "logistic": "sigmoid", "relu": "relu", "softplus": "softplus"}
PASSED_OVER = ("squeeze", "reshape", "slice", "log_softmax")  # the numeric check judges them
ROW = object()  # stands for the row, and then for what the layers so far have made of it


def read_layers(program: Any, arguments: list[Any]) -> list[Linear | str]:
    """Each argument is `ROW`, or an array's places in w. Return nothing for any other program."""
    known = {id(variable): value for variable, value in zip(program.invars, arguments, strict=True)}
    layers: list[Linear | str] = []
    matrix = None  # that still awaits its biases
    for step in program.eqns:
        name, operands = _name(step), [known.get(id(variable)) for variable in step.invars]
        if len(program.eqns) == 1 and step.primitive.name == "jit":
            return read_layers(step.params["jaxpr"].jaxpr, operands)
        arrays = [operand for operand in operands if isinstance(operand, np.ndarray)]
        if len(arrays) != len(operands) - 1 or not any(operand is ROW for operand in operands):
            return []
        if name == "dot_general" and matrix is None:
            (left_axes, right_axes), _ = step.params["dimension_numbers"]
            summed = right_axes if operands[0] is ROW else left_axes
            matrix = arrays[0] if tuple(summed) == (0,) else arrays[0].T
        elif name == "add" and matrix is not None:
            layers.append(Linear(matrix, arrays[0].ravel()))
            matrix = None
        elif name in ACTIVATIONS and matrix is None:
            layers.append(ACTIVATIONS[name])
        elif name not in PASSED_OVER:
            return []
        known = {key: value for key, value in known.items() if value is not ROW}
        known[id(step.outvars[0])] = ROW
    return layers if matrix is None and known.get(id(program.outvars[0])) is ROW else []


def _name(step: Any) -> str:
    """Name an operation, or the one function that it calls."""
    if step.primitive.name == "custom_jvp_call" and len(step.params["call_jaxpr"].eqns) == 1:
        return _name(step.params["call_jaxpr"].eqns[0])
    return str(step.params.get("name", step.primitive.name))
