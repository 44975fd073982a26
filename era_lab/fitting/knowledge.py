"""The options in which users state what they know and the rows may not show.

Each takes Python values, or the text of a command line.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pydantic

from era_lab.core.options import Options, option


class StatedLimits(NamedTuple):
    target: str | None  # None stands for every target
    floor: float | None
    ceiling: float | None


class KnowledgeOptions(Options):
    limits: tuple[StatedLimits, ...] = option(
        (), "What a target cannot pass, as 0..100, 0.. or cost=0..; or none. By default a guess."
    )

    @pydantic.field_validator("limits", mode="before")
    @classmethod
    def _as_limits(cls, given: Any) -> list[StatedLimits]:
        if given is False or _is_text(given):
            return [_limits(name or None, ends) for name, ends in _named(given or "none")]
        if isinstance(given, Mapping):
            return [_limits(str(name), ends) for name, ends in given.items()]
        if _is_parsed(given, StatedLimits):
            return list(given or ())
        return [_limits(None, given)]


def _is_parsed(given: Any, kind: type) -> bool:
    return given is None or (isinstance(given, tuple) and all(type(x) is kind for x in given))


def _is_text(given: Any) -> bool:
    texts = given if isinstance(given, list) else [given]
    return bool(texts) and all(isinstance(text, str) for text in texts)


def _named(texts: str | list[str]) -> list[tuple[str, str]]:
    """Split "a=1,b=2" into names and values. A name may hold either mark, and may be absent."""
    pairs = []
    for text in [texts] if isinstance(texts, str) else texts:
        items = text.split(",")
        for item in items if all("=" in item for item in items) else [text]:
            name, _, value = item.rpartition("=")
            pairs.append((name.strip(), value.strip()))
    return pairs


def _limits(target: str | None, ends: Any) -> StatedLimits:
    if isinstance(ends, str):
        ends = False if ends in ("none", "off") else [end or None for end in ends.split("..")]
    if ends is False or ends is None:
        return StatedLimits(target, None, None)
    if not np.iterable(ends) or len(list(ends)) != 2:
        raise ValueError("give (low, high) or low..high, where either may be left open, or none")
    low, high = ends
    floor = None if low in (None, -math.inf) else _number(low)
    ceiling = None if high in (None, math.inf) else _number(high)
    if floor is not None and ceiling is not None and floor >= ceiling:
        raise ValueError("the low limit must be below the high one")
    return StatedLimits(target, floor, ceiling)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{value!r:.40} is not a number") from None
