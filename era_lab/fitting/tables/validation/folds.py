"""Holds rows out so that related ones stay together, and each class keeps its share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Indices
from era_lab.fitting.tables.examples import FEW_ROWS

HOLDOUT = 0.2  # of the rows, as is customary


class Fold(NamedTuple):
    training: Indices
    checking: Indices


@dataclass(frozen=True, eq=False)
class Grouping:
    """Rows with one number are related. In a sequence, the numbers rise with time."""

    numbers: Indices
    words: str = ""  # how the rows were split, as in "tested in blocks of consecutive rows"
    is_sequence: bool = False
    is_guess: bool = False
    is_doubtful: bool = False  # whether new rows may well come from these same groups
    keys: tuple[str, ...] = ()  # the inputs whose values tell a row's group, if any do

    def count(self, rows: Indices) -> int:
        return int(np.count_nonzero(np.bincount(self.numbers[rows])))

    def notices(self) -> Iterator[str]:
        if self.is_guess:
            kind = "a sequence" if self.is_sequence else "related"
            yield (
                f"The rows may be {kind}, so the model was chosen and tested on {self.words}. "
                "If new rows will come from among these, set related to none."
            )


@dataclass(frozen=True, eq=False)
class Splitter:
    grouping: Grouping
    strata: Indices  # each row's class
    seed: int

    def split(self, rows: Indices, share: float) -> Fold:
        """Hold out a share of the rows: of a sequence, the last. Every class keeps one to train."""
        numbers, held = self.grouping.numbers[rows], np.zeros(len(rows), bool)
        if len(rows) < FEW_ROWS:
            return Fold(rows, rows[:0])
        for groups in self._ordered(rows, 0):
            count = min(round(share * len(groups)), len(groups) - 1)
            held |= np.isin(numbers, groups[:count])
        return Fold(rows[~held], rows[held])

    def folds(self, rows: Indices, count: int, deals: int = 1) -> Iterator[Fold]:
        """Deal the rows into folds, afresh for each deal. A sequence has only one."""
        numbers, is_sequence = self.grouping.numbers[rows], self.grouping.is_sequence
        for deal in range(1 if is_sequence else deals):
            groups = np.concatenate(self._ordered(rows, deal))
            parts = min(count, len(groups))
            dealt = [groups[i::parts] for i in range(parts)]
            for own in np.array_split(groups, parts) if is_sequence else dealt:
                is_checked = np.isin(numbers, own)
                is_near = is_checked
                if is_sequence and len(groups) >= 3 * parts:  # a block on each side
                    is_near = (numbers >= own.min() - 1) & (numbers <= own.max() + 1)
                yield Fold(rows[~is_near], rows[is_checked])

    def at_random(self) -> "Splitter":
        """Return one that splits groups, so that the rows it holds out are of known ones."""
        return replace(self, grouping=Grouping(np.arange(len(self.strata))))

    def _ordered(self, rows: Indices, deal: int) -> list[Indices]:
        """Return each class's groups in an order that only the seed and their places decide."""
        numbers = self.grouping.numbers
        if self.grouping.is_sequence:
            return [np.unique(numbers[rows])[::-1]]
        generator = np.random.default_rng([self.seed, len(rows), deal])
        firsts = rows[np.sort(np.unique(numbers[rows], return_index=True)[1])]
        strata = self.strata[firsts]
        return [generator.permutation(numbers[firsts[strata == s]]) for s in np.unique(strata)]
