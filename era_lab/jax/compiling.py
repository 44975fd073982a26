"""Compiles a function as it is now, and reuses the machine code of any that was the same.

`jax.jit` knows a function by its identity. A second call of `train` would either compile again, or
miss a change in a variable that the user's function reads. So the traced program is the key.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import jax

PROGRAMS_KEPT = 32


@dataclass(frozen=True)
class Program:
    text: str
    structure: Any  # of its arguments
    lowered: Any = field(compare=False)


@lru_cache(PROGRAMS_KEPT)
def _executable(program: Program) -> Any:
    return program.lowered.compile()


def compile_for(function: Callable[..., Any], *arguments: Any) -> Any:
    lowered = jax.jit(function).lower(*arguments)
    text = lowered.as_text()
    if "callback" in text:  # the text does not say which Python function it calls
        return lowered.compile()
    return _executable(Program(text, lowered.in_tree, lowered))
