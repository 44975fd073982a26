"""How a figure that a method logs reaches Python, also from compiled code."""

from __future__ import annotations

from era_lab.core.arrays import Indices
from era_lab.native.compilation import Intrinsic, primitive
from era_lab.native.shared import Shared, shared
from era_lab.native.slot import Slot

LONGEST_NAME = 40

code_point = Intrinsic("code_point")


def _python_spell(letters: Indices, name: str) -> None:
    letters[: len(name)] = [ord(letter) for letter in name]


@primitive(_python_spell)
def spell(letters: Indices, name: str) -> None:
    for i in range(len(name)):
        letters[i] = code_point(name, i)


@shared
class Log(Shared):
    """The latest figure."""

    letters: Indices
    length: int
    value: float
    reader: Slot  # empty unless the run is being replayed

    @property
    def name(self) -> str:
        return "".join(map(chr, self.letters[: self.length]))
