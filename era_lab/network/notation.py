"""Writing a formula as text. A language is a table with a pattern for each operation."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from era_lab.network.formulas import FUNCTIONS, Formula, evaluate

SUM, PRODUCT, ATOM = range(3)  # how tightly an expression holds together
INFIX = {
    "add": ("{} + {}", SUM),
    "subtract": ("{} - {}", SUM),
    "multiply": ("{}*{}", PRODUCT),
    "divide": ("{} / {}", PRODUCT),
}


def calls(pattern: str, **names: str) -> dict[str, str]:
    """Return a call for each function, by its usual name unless `names` has another."""
    usual = {name: name for name in FUNCTIONS} | {"absolute": "abs", "arcsinh": "asinh"}
    usual |= {"maximum": "max", "minimum": "min"}
    return {
        operation: pattern.format(name) + ("({}, {})" if operation.endswith("imum") else "({})")
        for operation, name in (usual | names).items()
    }


class Expression(NamedTuple):
    text: str
    binding: int = ATOM


Operand = Expression | float


def written(
    formula: Formula,
    arguments: Sequence[Expression],
    operations: Mapping[str, str],
    number: Callable[[float], str],
) -> str:
    """Return the formula with no more brackets than keep its order of operations."""

    def text(operand: Operand, binding: int = SUM) -> str:
        if isinstance(operand, float):
            operand = Expression(number(operand), ATOM if math.copysign(1, operand) > 0 else SUM)
        return operand.text if operand.binding >= binding else f"({operand.text})"

    def operate(name: str, *operands: Operand) -> Expression:
        if name == "negative":
            return Expression(f"-{text(operands[0], ATOM)}", SUM)
        if name not in INFIX:
            return Expression(operations[name].format(*map(text, operands)))
        left, right = operands
        if name == "multiply" and isinstance(right, float):
            left, right = right, left
        if name == "subtract" and isinstance(right, float) and right < 0:
            name, right = "add", -right
        pattern, binding = INFIX[name]
        sides = text(left, binding), text(right, binding + 1)
        return Expression(operations.get(name, pattern).format(*sides), binding)

    return text(evaluate([formula], arguments, operate)[0])
