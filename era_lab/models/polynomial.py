"""A model that is a polynomial, multiplied out in the user's units."""

import math
from collections import defaultdict
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from era_lab.models.encoding import Category, Number
from era_lab.models.members import Basis, Member
from era_lab.models.predictor import Predictor
from era_lab.text import printable

ACCURACY = 1e-3  # of the target's scale: rounding one coefficient moves the prediction by less
EXTREME = 1e50  # a column's scale beyond which a coefficient may overflow


class Factor(NamedTuple):
    place: int  # of its feature
    text: str
    size: float  # the largest that it is within the training range
    category: str | None = None  # the column, if it is 1 for one category and otherwise 0


Polynomial: TypeAlias = dict[tuple[Factor, ...], float]  # the coefficient of each product
ONE: Polynomial = {(): 1.0}


def form_of(model: Predictor) -> str:
    """Return such as "a quadratic", or nothing for a model of networks."""
    if not all(map(_is_polynomial, model.members)):
        return ""
    is_quadratic = any(member.basis and member.basis.products for member in model.members)
    if model.classes is not None:
        return "a quadratic logistic regression" if is_quadratic else "a logistic regression"
    return "a quadratic" if is_quadratic else "a linear regression"


def equations(model: Predictor, most_terms: float = math.inf) -> list[str]:
    """Return one for each target that is a polynomial of at most so many terms.

    It holds for rows with no missing value and no unseen category.
    """
    numbers = [part for part in (*model.inputs, *model.targets) if isinstance(part, Number)]
    if not all(1 / EXTREME < part.scale < EXTREME for part in numbers):
        return []
    if (classes := model.classes) is not None:
        # A mean of several probabilities has no such form.
        if not form_of(model) or classes.outputs > 1 or len(model.members) > 1:
            return []
        terms = _terms(_output(model, 0), ACCURACY)
        subject = f"log odds that {_name(classes.name)} is {printable(classes.labels[1])}"
        return [f"{subject} = {_joined(terms)}"] if len(terms) <= most_terms else []
    found = []
    for place, target in enumerate(model.amounts):
        if not all(map(_is_polynomial, _serving(model, place))):
            continue
        value = _sum([(target.centre, ONE), (target.scale, _output(model, place))])
        if len(terms := _terms(value, ACCURACY * target.scale)) <= most_terms:
            found.append(f"{_name(target.name)} = {_decoded(target, _joined(terms))}")
    return found


def _is_polynomial(member: Member) -> bool:
    has_ramps = member.basis is not None and bool(member.basis.ramps)
    return len(member.layers) == 2 and not has_ramps


def _serving(model: Predictor, place: int) -> list[Member]:
    return [member for member in model.members if member.serves()[place]]


def _output(model: Predictor, place: int) -> Polynomial:
    """Return the members' mean sum at one output."""
    total, parts = sum(member.share for member in model.members), []
    for member in _serving(model, place):
        *weights, bias = member.matrices()[0][:, place]
        if member.direct:
            direct = member.architecture.direct_matrix(np.array(member.weights))
            weights = list(weights + direct[:, place])
        basis = member.basis or Basis(curves=[(i, 0, 0) for i in range(len(weights))])
        curves = [_curve(model, *curve) for curve in basis.curves]
        products = [_product(curves[i], curves[j]) for i, j in basis.products]
        terms = zip([*weights, bias], [*curves, *products, ONE], strict=True)
        parts += [(weight * member.share / total, term) for weight, term in terms]
    return _sum(parts)


def _curve(model: Predictor, place: int, centre: float, scale: float) -> Polynomial:
    def bent(x: float) -> float:
        return math.asinh((x - centre) / scale) if scale else x

    part, feature = [(part, one) for part in model.inputs for one in part.features][place]
    name, case = _name(part.name), feature.key[1]
    if not isinstance(part, Number):
        indicator = _indicator(part, case or "", place)
        return _sum([(bent(0), ONE), (bent(1) - bent(0), indicator)])
    if case is not None:  # a flag, which is 0 wherever there is a value
        return {(): bent(0)}
    if not scale:
        symbol = Factor(place, name, max(abs(part.low), abs(part.high)))
        return {(): -part.centre / part.scale, (symbol,): 1 / part.scale}
    middle, width = part.centre + centre * part.scale, scale * part.scale
    shift = _signed(-middle, _rounded(middle, ACCURACY**2 * width))
    text = f"asinh(({name} {shift}) / {width:.6g})"
    size = max(abs(math.asinh((end - middle) / width)) for end in (part.low, part.high))
    return {(Factor(place, text, size),): 1.0}


def _indicator(part: Category, label: str, place: int) -> Polynomial:
    """The commonest category is the reference, so its indicator is 1 less all the others."""
    first = place - part.categories.index(label)
    symbols = {
        own: Factor(k, f"[{_name(part.name)} is {printable(own or 'missing')}]", 1.0, part.name)
        for k, own in enumerate(part.categories, first)
    }
    if label != part.categories[int(np.argmax(part.shares))]:
        return {(symbols[label],): 1.0}
    return ONE | {(symbol,): -1.0 for own, symbol in symbols.items() if own != label}


def _sum(parts: list[tuple[float, Polynomial]]) -> Polynomial:
    total: Polynomial = defaultdict(float)
    for weight, polynomial in parts:
        for symbols, coefficient in polynomial.items():
            total[symbols] += weight * coefficient
    return total


def _product(first: Polynomial, second: Polynomial) -> Polynomial:
    total: Polynomial = defaultdict(float)
    for left, right in product(first, second):
        symbols = tuple(sorted(left + right))
        if len(symbols) == 2 and symbols[0].category and symbols[0].category == symbols[1].category:
            if left != right:  # no row has two categories of one column
                continue
            symbols = left
        total[symbols] += first[left] * second[right]
    return total


def _terms(polynomial: Polynomial, tolerance: float) -> list[str]:
    """Return each with its sign, by rising degree. One that rounds to nothing is left out."""
    terms = []
    for symbols in sorted(polynomial, key=lambda symbols: (len(symbols), symbols)):
        coefficient, reach = polynomial[symbols], math.prod(symbol.size for symbol in symbols)
        if abs(coefficient) * reach < tolerance:
            continue
        factors = [symbol.text for symbol in symbols]
        if len(symbols) == 2 and symbols[0] == symbols[1]:
            factors = [f"{factors[0]}^2"]
        if (size := _rounded(coefficient, tolerance / reach)) != "1" or not factors:
            factors.insert(0, size)
        terms.append(_signed(coefficient, "*".join(factors)))
    return terms


def _rounded(value: float, step: float) -> str:
    """Return the size of a number, to the nearest power of ten below `step`, ready to paste."""
    return repr(round(abs(float(value)), -math.floor(math.log10(step)))).removesuffix(".0")


def _signed(value: float, text: str) -> str:
    return f"- {text}" if value < 0 else f"+ {text}"


def _joined(terms: list[str]) -> str:
    text = " ".join(terms).removeprefix("+ ") or "0"
    return "-" + text[2:] if text.startswith("- ") else text


def _decoded(target: Number, text: str) -> str:
    if target.log:
        text = f"exp({text})"
    if target.floor is not None:
        text = f"max({target.floor:.12g}, {text})"
    if target.ceiling is not None:
        text = f"min({target.ceiling:.12g}, {text})"
    return text


def _name(name: str) -> str:
    return name if name.isidentifier() else f'"{printable(name)}"'
