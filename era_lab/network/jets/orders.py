"""An activation's higher derivatives, derived from the slope that it declares."""

from functools import cache
from typing import Any

import numpy as np

from era_lab.core.components import Activation
from era_lab.network.formulas import Formula, Symbol, carry_out, evaluate
from era_lab.network.units import formulas_of

# The derivative of each operation's result f by each of its operands.
PARTIALS: dict[str, Any] = {
    "add": lambda f, a, b: (1.0, 1.0),
    "subtract": lambda f, a, b: (1.0, -1.0),
    "multiply": lambda f, a, b: (b, a),
    "divide": lambda f, a, b: (1.0 / b, -f / b),
    "negative": lambda f, a: (-1.0,),
    "absolute": lambda f, a: (np.sign(a),),
    "sqrt": lambda f, a: (0.5 / f,),
    "exp": lambda f, a: (f,),
    "log": lambda f, a: (1.0 / a,),
    "log1p": lambda f, a: (1.0 / (1.0 + a),),
    "tanh": lambda f, a: (1.0 - f * f,),
    "sin": lambda f, a: (np.cos(a),),
    "cos": lambda f, a: (-np.sin(a),),
    "maximum": lambda f, a, b: (a > b, a <= b),
    "minimum": lambda f, a, b: (a <= b, a > b),
    "greater": lambda f, a, b: (0.0, 0.0),
}
SUM, OUTPUT = 0, 1  # the positions of z and y among a slope's arguments


class ActivationDerivatives:
    """Gives f(z), f'(z) and so on up to an order, as a list of operations without repeats."""

    def __init__(self, unit: Activation, order: int) -> None:
        self._operations: list[tuple[Any, ...]] = []  # an operand is a constant or a position
        self._value, slope, _ = formulas_of(unit)
        self._slope = self._add(slope)
        self._results: list[Formula] = [OUTPUT]
        for _ in range(order):
            self._results.append(self._differentiate(self._results[-1]))

    def __call__(self, z: Any) -> list[Any]:
        """z is an array, or a kernel's symbol."""
        values = [z, *evaluate([self._value], [z], carry_out)]

        def value(operand: Any) -> Any:
            return operand if isinstance(operand, float) else values[operand]

        for name, *operands in self._operations:
            values.append(carry_out(name, *map(value, operands)))
        return list(map(value, self._results))

    def _add(self, formula: Formula) -> Formula:
        (result,) = evaluate([formula], range(len(self._operations) + 2), self._operate)
        return result  # type: ignore[no-any-return]

    def _operate(self, name: str, *operands: Any) -> Formula:
        """Return where an operation's result is kept, or the constant that it comes to."""
        if name in ("add", "multiply"):
            operands = tuple(sorted(operands, key=lambda x: (isinstance(x, int), x)))
        first = operands[0]
        if all(isinstance(operand, float) for operand in operands):
            return float(getattr(np, name)(*operands))
        if isinstance(first, float) and (name, first) in (("add", 0.0), ("multiply", 1.0)):
            return operands[1]  # type: ignore[no-any-return]
        if isinstance(first, float) and (name, first) == ("multiply", 0.0):
            return 0.0
        known = list(map(repr, self._operations))  # as tuples, 1.0 would equal position 1
        if repr((name, *operands)) not in known:
            self._operations.append((name, *operands))
            return len(self._operations) + 1
        return known.index(repr((name, *operands))) + 2

    def _differentiate(self, place: Any) -> Formula:
        if isinstance(place, float):
            return 0.0
        if place in (SUM, OUTPUT):
            return 1.0 if place == SUM else self._slope
        name, *operands = self._operations[place - 2]
        total: Formula = 0.0
        partials = PARTIALS[name](Symbol(place), *map(Symbol, operands))
        for operand, partial in zip(operands, partials, strict=True):
            inner = self._differentiate(operand)
            if repr(inner) != "0.0":
                outer = self._add(getattr(partial, "formula", partial))
                total = self._operate("add", total, self._operate("multiply", outer, inner))
        return total


@cache
def derivatives_of(unit: Activation, order: int) -> ActivationDerivatives:
    return ActivationDerivatives(unit, order)
