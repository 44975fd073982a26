"""A model as lines of arithmetic, for people to read or to paste."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator

from era_lab.exporting import (
    SUM,
    Basis,
    Category,
    Classes,
    Expression,
    FittedModel,
    Formula,
    Layer,
    Number,
    cells,
    decoding,
    describe_networks,
    distinct_bases,
    equations,
    networks,
    terms,
    written,
)
from era_lab_builtin.exports.languages import OPERATIONS

DIGITS = 12  # far finer than any fit, and short of a float's rounding noise


class Lines:
    """The text so far. Each letter numbers its own symbols."""

    def __init__(self, *lines: str) -> None:
        self.lines = list(lines)
        self.counts: Counter[str] = Counter()

    def symbol(self, letter: str) -> str:
        self.counts[letter] += 1
        return f"{letter}{self.counts[letter]}"

    def define(self, letter: str, value: str) -> str:
        self.lines.append(f"{(symbol := self.symbol(letter))} = {value}")
        return symbol

    def section(self, title: str) -> None:
        self.lines += ["", f"# {title}"]


def as_equation(model: FittedModel) -> str:
    text = Lines(f"# {describe_networks(model).capitalize()}, to {DIGITS} digits.")
    text.section("Inputs")
    inputs: list[str] = []
    for part in model.inputs:
        own = [text.symbol("x") for _ in part.features]
        text.lines += _number(part, own) if isinstance(part, Number) else _category(part, own)
        inputs += own
    bases = [inputs, *_terms(text, distinct_bases(model), inputs)]

    answers, members = [], networks(model)
    for number, (basis, layers, _) in enumerate(members, 1):
        text.section(f"Network {number}" if len(members) > 1 else "Network")
        units = bases[basis]
        for layer in layers:
            below = units + bases[basis] if layer.is_direct else units
            units = _layer(text, layer, below, "y" if layer is layers[-1] else "h")
        answers.append(units)

    shares = [network.share for network in members]
    means = [_mean(shares, units) for units in zip(*answers, strict=True)]
    if model.classes is not None:
        text.section(f"Probabilities. {_decision(model.classes)}")
        text.lines += _probabilities(model.classes, means)
    else:
        text.section("Prediction")
        for target, mean in zip(model.amounts, means, strict=True):
            value = _written(decoding(target), [Expression(mean)])
            text.lines.append(f"{_quoted(target.name)} = {value}")
    if rounded := equations(model):
        text.section("Multiplied out and rounded, for a row with no missing value")
        text.lines += [f"# {line}" for line in rounded]
    return "\n".join(text.lines) + "\n"


def _written(formula: Formula, arguments: list[Expression]) -> str:
    return written(formula, arguments, OPERATIONS["equation"], f"{{:.{DIGITS}g}}".format)


def _terms(text: Lines, bases: list[Basis], inputs: list[str]) -> Iterator[list[str]]:
    """Yield each basis's symbols. A term is defined once, and a plain input not at all."""
    symbols = {symbol: symbol for symbol in inputs}
    for basis in bases:
        known = list(map(Expression, inputs))
        for term in terms(basis, len(inputs)):
            if (value := _written(term, known)) not in symbols:
                if not text.counts["t"]:
                    text.section("Terms made from the inputs")
                symbols[value] = text.define("t", value)
            known.append(Expression(symbols[value]))
        yield [symbol.text for symbol in known[len(inputs) :]]


def _layer(text: Lines, layer: Layer, below: list[str], letter: str) -> list[str]:
    formula, repeats_its_sum, units = layer.formula, layer.repeats_its_sum, []
    for weights, bias in zip(layer.weights, layer.biases, strict=True):
        z = Expression(_sum(bias, zip(weights, below, strict=True)), SUM)
        z = Expression(text.define("z", z.text)) if repeats_its_sum else z
        units.append(text.define("z" if layer.unit.softmax else letter, _written(formula, [z])))
    if not layer.unit.softmax:
        return units
    largest = text.define("m", f"max({', '.join(units)})")
    powers = [text.define("e", f"exp({unit} - {largest})") for unit in units]
    total = text.define("s", " + ".join(powers))
    return [text.define(letter, f"{power} / {total}") for power in powers]


def _mean(shares: list[float], units: tuple[str, ...]) -> str:
    if len(set(shares)) > 1:
        parts = (f"{share:.{DIGITS}g}*{unit}" for share, unit in zip(shares, units, strict=True))
        return f"({' + '.join(parts)})"
    return units[0] if len(units) == 1 else f"(({' + '.join(units)}) / {len(units)})"


def _quoted(text: str) -> str:
    """Escape whatever a terminal would act on."""
    return json.dumps(text, ensure_ascii=not text.isprintable()).replace("\x7f", "\\u007f")


def _signed(value: float) -> str:
    return f"{'-' if value < 0 else '+'} {abs(value):.{DIGITS}g}"


def _sum(constant: float, parts: Iterable[tuple[float, str]]) -> str:
    return " ".join([f"{constant:.{DIGITS}g}", *(f"{_signed(w)}*{symbol}" for w, symbol in parts)])


def _number(part: Number, symbols: list[str]) -> Iterator[str]:
    name = _quoted(part.name)
    # The centre keeps every digit, since it may dwarf the scale, as in a column of times.
    shift = f"{'+' if part.centre < 0 else '-'} {abs(part.centre)!r}"
    note = f"# trained on {part.low:.6g} to {part.high:.6g}; 0 if missing"
    yield f"{symbols[0]} = ({name} {shift}) / {part.scale:.{DIGITS}g}  {note}"
    yield from _missing(part)
    for symbol, flag in zip(symbols[1:], part.flags, strict=True):
        end = {"below": part.low, "above": part.high}.get(flag)
        if end is None:
            yield f"{symbol} = 1 if {name} is {flag} else 0"
        else:
            note = f"# and then {symbols[0]} takes it as {end!r}"
            yield f"{symbol} = 1 if {name} is {flag} a limit else 0  {note}"


def _missing(part: Number | Category) -> Iterator[str]:
    if part.missing:
        codes = (_quoted(c) if isinstance(c, str) else cells.label_of(c) for c in part.missing)
        yield f"# {_quoted(part.name)} is missing where it is {' or '.join(codes)}"


def _category(part: Category, symbols: list[str]) -> Iterator[str]:
    yield from _missing(part)
    for symbol, label, share in zip(symbols, part.categories, part.shares, strict=True):
        test = f"{_quoted(part.name)} is {_quoted(label) if label else 'missing'}"
        yield f"{symbol} = 1 if {test} else 0  # {share:.{DIGITS}g} for an unseen category"


def _decision(target: Classes) -> str:
    if not target.costs:
        return "The prediction is the likeliest class."
    if target.outputs == 1:
        return f"The second is predicted where it is above {target.threshold:.{DIGITS}g}."
    costs = ", ".join(f"{cost:.{DIGITS}g}" for cost in target.costs)
    return f"The prediction is the largest, once they are multiplied in turn by {costs}."


def _probabilities(target: Classes, means: list[str]) -> Iterator[str]:
    if len(means) == 1:
        chances = [f"1 - {means[0]}", means[0]]
    else:
        yield f"total = {' + '.join(means)}"
        chances = [f"{mean} / total" for mean in means]
    for label, chance in zip(target.labels, chances, strict=True):
        yield f"P({_quoted(target.name)} is {_quoted(label)}) = {chance}"
