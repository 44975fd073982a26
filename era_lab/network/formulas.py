"""An activation or a loss is NumPy code. Tracing it gives a formula, for kernels and exports."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

# A constant, the position of an argument, or an operation followed by its operands.
Formula: TypeAlias = float | int | tuple[Any, ...]

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
}
FUNCTIONS = ("absolute", "sqrt", "exp", "log", "log1p", "tanh", "sin", "cos")
COMPARISONS = ("maximum", "minimum", "greater")  # the last gives 1 or 0
MOST_POWER = 8
REWRITTEN: dict[str, Callable[..., Any]] = {
    "less": lambda a, b: np.greater(b, a),
    "less_equal": lambda a, b: 1.0 - np.greater(a, b),
    "greater_equal": lambda a, b: 1.0 - np.greater(b, a),
    "positive": lambda a: a,
    "fabs": np.absolute,
    "square": lambda a: a * a,
    "reciprocal": lambda a: 1.0 / a,
    "sign": lambda a: np.greater(a, 0.0) - np.greater(0.0, a),
    "expm1": lambda a: np.tanh(0.5 * a) * (np.exp(a) + 1.0),
    "logaddexp": lambda a, b: np.maximum(a, b) + np.log1p(np.exp(-abs(a - b))),
}


class Symbol(NDArrayOperatorsMixin):
    """Stands for an array, and records what NumPy does to it."""

    def __init__(self, formula: Formula) -> None:
        self.formula = formula

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if method != "__call__" or options:
            raise unknown(f"{name} in place, or over an axis")
        if name in REWRITTEN:
            return REWRITTEN[name](*inputs)
        if name == "power":
            return _power(*inputs)
        if name not in (*ARITHMETIC, *FUNCTIONS, *COMPARISONS):
            raise unknown(f"np.{name}")
        return Symbol((name, *map(_formula, inputs)))

    def __array_function__(self, function: Any, _: Any, inputs: Any, options: Any) -> Any:
        if function is np.clip and len(inputs) == 3:
            return np.minimum(np.maximum(inputs[0], inputs[1]), inputs[2])
        raise unknown(f"np.{function.__name__}")

    def __bool__(self) -> bool:
        raise unknown("'if' on a value")

    def __float__(self) -> float:
        raise unknown("a function of the module math")


def unknown(what: str) -> TypeError:
    known = ", ".join([*FUNCTIONS, *COMPARISONS[:2], "clip", "sign", "expm1", "logaddexp"])
    return TypeError(f"it uses {what}. Use arithmetic, comparisons and NumPy's {known}")


def _power(base: Any, exponent: Any) -> Any:
    if not isinstance(exponent, Symbol) and exponent in range(1, MOST_POWER + 1):
        return reduce(operator.mul, [base] * int(exponent))
    raise unknown(f"a power other than a whole number from 1 to {MOST_POWER}")


def _formula(value: Any) -> Formula:
    return value.formula if isinstance(value, Symbol) else float(value)


def trace(function: Callable[..., Any], arguments: int) -> tuple[Formula, ...]:
    """Return a formula for each value that the function gives."""
    result = function(*map(Symbol, range(arguments)))
    return tuple(map(_formula, result if isinstance(result, tuple) else (result,)))


def evaluate(
    formulas: Sequence[Formula], arguments: Sequence[Any], operate: Callable[..., Any]
) -> list[Any]:
    """Call `operate(name, *operands)` once for each distinct operation. Constants stay floats."""
    known: dict[str, Any] = {}

    def value(formula: Formula) -> Any:
        if not isinstance(formula, tuple):
            return formula if isinstance(formula, float) else arguments[formula]
        if (key := repr(formula)) not in known:  # as tuples, the constant 1.0 equals argument 1
            known[key] = operate(formula[0], *map(value, formula[1:]))
        return known[key]

    return list(map(value, formulas))


def elementwise(function: Callable[..., Any], *arrays: Any) -> Any:
    """Call a declared function on floats, or apply its formulas to a kernel's symbols."""
    if arrays[0].dtype != object:
        return function(*arrays)
    formulas = trace(function, len(arrays))
    values = [evaluate(formulas, group, carry_out) for group in np.broadcast(*arrays)]
    results = [
        np.array(column, object).reshape(arrays[0].shape) for column in zip(*values, strict=True)
    ]
    return results[0] if len(results) == 1 else tuple(results)


def carry_out(name: str, *operands: Any) -> Any:
    """Carry out one of a formula's operations, on numbers or on a kernel's symbols."""
    if name in ARITHMETIC:
        return ARITHMETIC[name](*operands)
    symbol = next((x for x in operands if not isinstance(x, float | np.ndarray)), None)
    if symbol is None:
        return np.asarray(getattr(np, name)(*operands), np.float64)[()]
    first, *others = map(symbol.lift, operands)
    return getattr(first, name)(*others)
