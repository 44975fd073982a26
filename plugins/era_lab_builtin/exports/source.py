"""Python, C and MATLAB source. Users' text enters only through `literal` and `comment`."""

import re
import textwrap
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jinja2

from era_lab.exporting import (
    DynamicModel,
    Expression,
    FittedModel,
    cells,
    decoding,
    describe_columns,
    describe_origin,
    distinct_bases,
    feature_count,
    missing_numbers,
    networks,
    recurrent_formulas,
    terms,
    used_columns,
    written,
)
from era_lab.plugin import InputError
from era_lab_builtin.exports.dynamics import step_values
from era_lab_builtin.exports.languages import OPERATIONS
from era_lab_builtin.exports.single import check_single, float_literal

NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,40}")
WIDTH = 88  # of a line of code, as Black and Ruff have it
# fmt: off
MATLAB_KEYWORDS = frozenset({
    "break", "case", "catch", "classdef", "continue", "else", "elseif", "end", "for", "function",
    "global", "if", "otherwise", "parfor", "persistent", "return", "spmd", "switch", "try", "while",
    "true", "false", "Inf", "NaN", "realmin",
})
# fmt: on


def _c_text(text: str) -> str:
    """Octal escapes end after three digits, unlike hexadecimal ones. ? would start a trigraph."""
    safe = (chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in text.encode())
    return f'"{"".join(safe)}"'


def _matlab_text(text: str) -> str:
    if text.isascii() and text.isprintable():
        return "'{}'".format(text.replace("'", "''"))
    return f"native2unicode(uint8({list(text.encode())}), 'UTF-8')"


class Spelling(NamedTuple):
    text: Callable[[str], str]
    infinity: str
    element: Callable[[str, int], str]  # of an array that is named, by its place from 0


SPELLINGS = {
    "python": Spelling(ascii, "math.inf", "{}[{}]".format),
    "c": Spelling(_c_text, "INFINITY", "{}[{}]".format),
    "matlab": Spelling(_matlab_text, "Inf", lambda array, place: f"{array}(:, {place + 1})"),
}


def comment(text: str) -> str:
    """Keep only characters that can end or continue a comment in no language."""
    return textwrap.shorten(re.sub(r"[^A-Za-z0-9 _.,:;()\[\]<>=+/%^-]", "_", text), 400)


def as_source(
    model: FittedModel | DynamicModel,
    language: str,
    name: str,
    is_header: bool = False,
    is_single: bool = False,
) -> str:
    if is_single:
        if isinstance(model, DynamicModel):
            raise InputError("A dynamic model can be exported only in double precision.")
        check_single(model)
    source = _render(model, language, name, is_header, is_single)
    is_taken = language == "matlab" and name in MATLAB_KEYWORDS | _called(source)
    if language != "python" and (is_taken or not NAME.fullmatch(name)):
        raise InputError(
            f"{name!r:.60} cannot name a function. Use a letter, then up to 40 letters, digits or "
            "underscores, and no keyword or function of the language."
        )
    return source


def _called(matlab: str) -> set[str]:
    """A file that is named after a function that it calls would call itself without end."""
    code = re.sub(r"(?<![\w.)])'[^'\n]*'|%.*", "", matlab.partition("\n")[2])
    variables = re.findall(r"(\w+) = ", code)
    return set(re.findall(r"(?<![\w.])(\w+)\(", code)) - set(variables)


def _render(
    model: FittedModel | DynamicModel, language: str, name: str, is_header: bool, is_single: bool
) -> str:
    write_text, infinity, _ = SPELLINGS[language]
    line_break = " ...\n" if language == "matlab" else "\n"

    def literal(value: Any) -> str:
        if isinstance(value, str):
            return write_text(value)
        if isinstance(value, float):
            return (
                float_literal(value) if is_single else repr(float(value)).replace("inf", infinity)
            )
        return str(value).lower() if language != "python" else str(value)

    def listed(values: Iterable[Any], indent: int = 4) -> str:
        lines: list[str] = []
        for item in map(literal, values):
            if lines and len(lines[-1]) + len(item) + indent < WIDTH:
                lines[-1] += f", {item}"
            else:
                lines.append(item)
        return f",{line_break}{' ' * indent}".join(lines)

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"literal": literal, "listed": listed, "comment": comment}
    environment.filters["missing_numbers"] = missing_numbers
    environment.globals |= {
        "real": "float" if is_single else "double",
        "f": "f" if is_single else "",
    }
    environment.globals |= {"model": model, "name": name, "is_header": is_header}
    if isinstance(model, DynamicModel):
        z, operations = [Expression("z")], OPERATIONS[language]
        units = [written(formula, z, operations, literal) for formula in recurrent_formulas()]
        template = environment.get_template(f"dynamic-{language}.jinja")
        return template.render(step_values(model), units=units)
    return environment.get_template(f"{language}.jinja").render(
        classes=model.classes,
        origin=describe_origin(model),
        descriptions=describe_columns(model, with_codes=language != "python"),
        used=used_columns(model),
        **_members(model, language, literal, is_single),
        cells=cells,
        missing=sorted(cells.MISSING),
        no_number=sorted(cells.NO_NUMBER - cells.MISSING),
    )


def _members(
    model: FittedModel, language: str, number: Callable[[float], str], is_single: bool
) -> dict[str, Any]:
    """An activation's code is in terms of z, a term's of x and t, and a prediction's of y."""
    members, features, element = networks(model), feature_count(model), SPELLINGS[language].element
    layers = [layer for network in members for layer in network.layers]
    bases, dialect = [], OPERATIONS["c float" if is_single else language]
    for basis in distinct_bases(model):
        sizes = {"x": features, "t": basis.size}
        names = [Expression(element(array, i)) for array in sizes for i in range(sizes[array])]
        bases.append([written(term, names, dialect, number) for term in terms(basis, features)])
    z = [Expression("z")]
    predictions = [
        written(decoding(target), [Expression(element("y", place))], dialect, number)
        for place, target in enumerate(model.amounts)
    ]
    return {
        "predictions": predictions,
        "networks": members,
        "bases": bases,
        "activations": {a.unit.name: written(a.formula, z, dialect, number) for a in layers},
        "has_softmax": any(layer.unit.softmax for layer in layers),
        "features": features,
        "outputs": len(layers[-1].biases),
        "widest": max(len(layer.biases) for layer in layers),
    }
