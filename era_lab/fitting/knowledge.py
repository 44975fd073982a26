"""The options in which users state what they know and the rows may not show.

Each takes Python values, or the text of a command line.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pydantic

from era_lab.core.options import Options, option
from era_lab.data.cells import as_cell, label_of


class StatedLimits(NamedTuple):
    target: str | None  # None stands for every target
    floor: float | None
    ceiling: float | None


class Direction(NamedTuple):
    input: str
    sign: int  # 1 if the prediction never falls as the input rises, and -1 if it never rises


class Cost(NamedTuple):
    label: str
    cost: pydantic.PositiveFloat


class LimitOptions(Options):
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


class KnowledgeOptions(LimitOptions):
    monotone: tuple[Direction, ...] = option(
        (), "Inputs with which the prediction only rises (1) or falls (-1), as age=1,water=-1."
    )
    threshold: float | None = option(
        None,
        "The probability above which the second of two classes is predicted.",
        above=0,
        below=1,
    )
    costs: tuple[Cost, ...] = option(
        (), "What it costs to miss a row of a class, as fraud=20. Any other class costs 1."
    )

    @pydantic.field_validator("monotone", mode="before")
    @classmethod
    def _as_directions(cls, given: Any) -> list[Direction]:
        pairs = _numbers_by_name(given, Direction)
        if any(sign not in (-1, 0, 1) for _, sign in pairs):
            raise ValueError("each direction must be 1 or -1, or 0 for neither")
        if len(dict(pairs)) < len(set(pairs)):
            raise ValueError("an input can have only one direction")
        return [Direction(name, int(sign)) for name, sign in pairs if sign]

    @pydantic.field_validator("costs", mode="before")
    @classmethod
    def _as_costs(cls, given: Any) -> list[Cost]:
        return [Cost(*pair) for pair in _numbers_by_name(given, Cost)]

    @pydantic.model_validator(mode="after")
    def _has_one_rule_for_classes(self) -> Self:
        if self.costs and self.threshold is not None:
            raise ValueError("give threshold or costs, not both")
        return self


def _numbers_by_name(given: Any, kind: type) -> list[tuple[str, float]]:
    if _is_parsed(given, kind):
        return list(given or ())
    if isinstance(given, Mapping):
        return [(label_of(as_cell(name)), _number(value)) for name, value in given.items()]
    if not _is_text(given) or not all(name for name, _ in _named(given)):
        raise ValueError("give a number for each name, as a dict or as name=number")
    return [(name, _number(value)) for name, value in _named(given)]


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
    floor = None if low is None or _number(low) == -math.inf else _number(low)
    ceiling = None if high is None or _number(high) == math.inf else _number(high)
    if floor is not None and ceiling is not None and floor >= ceiling:
        raise ValueError("the low limit must be below the high one")
    return StatedLimits(target, floor, ceiling)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{value!r:.40} is not a number") from None
