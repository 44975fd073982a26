"""The chain rule for jets. A jet is a value with some of its derivatives by the inputs.

These rules take a jet as a sequence, of arrays or of a kernel's symbols alike.
"""

import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce
from itertools import combinations
from typing import Any, TypeAlias

Derivative: TypeAlias = tuple[int, ...]  # the variables, in order: (0, 0, 1) is u_xxt, () is u


def _splits(whole: Derivative) -> Iterator[tuple[Derivative, Derivative]]:
    """Yield every way to take some of the variables, with the rest."""
    places = range(len(whole))
    for size in range(len(whole) + 1):
        for taken in combinations(places, size):
            yield tuple(whole[i] for i in taken), tuple(whole[i] for i in places if i not in taken)


def _partitions(whole: Derivative) -> Iterator[tuple[Derivative, ...]]:
    if not whole:
        yield ()
        return
    for taken, rest in _splits(whole[1:]):
        for others in _partitions(rest):
            yield tuple(sorted([(whole[0], *taken), *others]))


def _sum_of_products(terms: Iterable[tuple[int, Iterable[Any]]]) -> Any:
    """Each term is a count and some factors."""
    products = [(count, reduce(operator.mul, factors)) for count, factors in terms]
    return reduce(operator.add, (one if count == 1 else count * one for count, one in products))


class Calculus:
    """The chain rule, for jets that hold the wanted derivatives and those that they rest on."""

    def __init__(self, wanted: tuple[Derivative, ...]) -> None:
        needed = {part for whole in ((), *wanted) for part, _ in _splits(whole)}
        self.derivatives = sorted(needed, key=lambda derivative: (len(derivative), derivative))
        self.order = len(self.derivatives[-1])
        place = self.derivatives.index
        self._faa_di_bruno = [
            Counter(tuple(map(place, parts)) for parts in _partitions(whole))
            for whole in self.derivatives[1:]
        ]
        self._leibniz = [
            Counter(
                (place(rest), place(whole))
                for whole in self.derivatives
                for taken, rest in _splits(whole)
                if taken == part
            )
            for part in self.derivatives
        ]

    def compose(self, f: Sequence[Any], z: Sequence[Any]) -> list[Any]:
        """Return the jet of f(z), given f and its derivatives at the value of z."""
        derivatives = [
            _sum_of_products(
                (count, [f[len(parts)], *(z[part] for part in parts)])
                for parts, count in terms.items()
            )
            for terms in self._faa_di_bruno
        ]
        return [f[0], *derivatives]

    def pull_back(self, slope: Sequence[Any], by_y: Sequence[Any]) -> list[Any]:
        """Turn derivatives by the jet of f(z) into those by z's. `slope` is the jet of f'(z)."""
        return [
            _sum_of_products(
                (count, [slope[rest], by_y[whole]]) for (rest, whole), count in terms.items()
            )
            for terms in self._leibniz
        ]


calculus_for = cache(Calculus)
