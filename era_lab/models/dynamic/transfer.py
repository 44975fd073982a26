"""The transfer functions of a linear model, in the user's units."""

from typing import NamedTuple

import numpy as np

from era_lab.models.dynamic.members import NarxMember
from era_lab.models.encoding import Number
from era_lab.text import printable


class TransferFunction(NamedTuple):
    """The coefficients are of 1, z^-1, z^-2 and so on, as `scipy.signal.lfilter` takes them."""

    source: str  # an input, or another output
    target: str
    numerator: list[float]
    denominator: list[float]

    def __str__(self) -> str:
        ratio = f"({_polynomial(self.numerator)}) / ({_polynomial(self.denominator)})"
        return printable(f"From {self.source} to {self.target}: {ratio}")


def transfer_functions(
    member: NarxMember, targets: list[Number], inputs: list[Number]
) -> list[TransferFunction]:
    """An output's change is the sum of the other signals' changes, each through its function."""
    structure, signals, found = member.structure, [*targets, *inputs], []
    for place, (target, weights) in enumerate(zip(targets, member.matrices()[0], strict=True)):
        polynomials = np.zeros((len(signals), structure.reach + 1))
        np.add.at(polynomials, (structure.sources, structure.lags), weights[: len(structure.taps)])
        denominator = np.trim_zeros(np.r_[1.0, -polynomials[place, 1:]], "b").tolist()
        for source, polynomial in zip(signals, polynomials, strict=True):
            if source is not target and polynomial.any():
                numerator = np.trim_zeros(polynomial, "b") * target.scale / source.scale
                found.append(
                    TransferFunction(source.name, target.name, numerator.tolist(), denominator)
                )
    return found


def _polynomial(coefficients: list[float]) -> str:
    terms = [f"{c:.7g} z^-{lag}" if lag else f"{c:.7g}" for lag, c in enumerate(coefficients) if c]
    return " + ".join(terms).replace("+ -", "- ")
