"""A list, in place of a component, an option or a setting, makes one experiment for each item."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any

from era_lab.core.components import PLURALS
from era_lab.errors import InputError
from era_lab.host.specs import as_table, is_absent
from era_lab.scenarios.experiment import Experiment


class Grid:
    """The combinations that one experiment's entry describes. Counting them builds none."""

    def __init__(self, entry: Mapping[str, Any]) -> None:
        self._axes: dict[str, list[Any]] = {}
        for key, value in entry.items():
            items = _items(key, value)
            self._axes[key] = [_component(item) for item in items] if key in PLURALS else items

    @property
    def size(self) -> int:
        return math.prod(
            sum(math.prod(map(len, item.values())) if item else 1 for item in items)
            if key in PLURALS
            else len(items)
            for key, items in self._axes.items()
        )

    def __iter__(self) -> Iterator[dict[str, Any]]:
        axes = dict(self._axes)
        for kind in axes.keys() & PLURALS:
            axes[kind] = [table for item in axes[kind] for table in _tables(item)]
        return _combinations(axes)


def _items(key: str, value: Any) -> list[Any]:
    if isinstance(value, list) and not value:
        raise InputError(f"The list for '{key}' is empty, so there would be nothing to run.")
    return value if isinstance(value, list) else [value]


def _component(spec: Any) -> dict[str, list[Any]] | None:
    if is_absent(spec):
        return None
    return {key: _items(key, value) for key, value in as_table(spec).items()}


def _tables(component: Mapping[str, list[Any]] | None) -> Iterable[dict[str, Any] | None]:
    return _combinations(component) if component else [None]


def _combinations(axes: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def counterpart(experiment: Experiment, grid: list[Experiment], name: str) -> Experiment:
    """Return the member of another grid that shares the most components and options with it."""
    own = experiment.traits
    likeness = [len(own & other.traits) for other in grid]
    if likeness.count(max(likeness)) > 1:
        raise InputError(
            f"'{name}' is a grid, and more than one of its experiments is as close to "
            f"'{experiment}'. Give the one to compare with an [[experiment]] of its own."
        )
    return grid[likeness.index(max(likeness))]
