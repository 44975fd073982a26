"""Reads a linear constraint, such as "a + 2 b <= 0.6". The text is parsed, and never run."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from era_lab.core.arrays import Vector
from era_lab.errors import InputError, suggest
from era_lab.models.insight.polytope import Condition

MOST_LENGTH = 2000  # characters
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
NOTHING = "(?!)"  # a pattern that never matches
SIGNS = {"<=": 1, "<": 1, "≤": 1, ">=": -1, ">": -1, "≥": -1, "==": 0, "=": 0}
Token = tuple[str, str]  # its kind, and its text


def read_constraint(text: object, names: Sequence[str]) -> Iterator[Condition]:
    """Yield a condition for each comparison, with a weight for each of the names."""
    if not isinstance(text, str) or len(text) > MOST_LENGTH:
        raise InputError(f'A constraint is a short text, such as "a + b <= 1", not {text!r:.60}.')
    sides: list[list[Token]] = [[]]
    comparisons = []
    for kind, word in _tokens(text, names):
        if kind == "comparison":
            comparisons.append(word)
            sides.append([])
        else:
            sides[-1].append((kind, word))
    if not comparisons:
        raise _refusal(text, "it needs one of <=, >= and =")
    sums = [_sum(side, names, text) for side in sides]
    for comparison, (left, right) in zip(comparisons, pairwise(sums), strict=True):
        sign, is_strict = SIGNS[comparison], comparison in ("<", ">")
        difference = right - left if sign < 0 else left - right
        if not np.isfinite(difference).all():
            raise _refusal(text, "a number in it is not finite")
        if not difference[:-1].any():
            raise _refusal(text, "it limits no column")
        weights, limit = difference[:-1], -difference[-1]
        yield Condition(text.strip(), weights, limit, is_equality=sign == 0, is_strict=is_strict)


def _tokens(text: str, names: Sequence[str]) -> Iterator[Token]:
    """A name may hold spaces or signs, so the longest that fits is taken.

    One that reads as a number or a sign, as a class may, is a name only between backticks.
    """
    longest_first = sorted(filter(None, names), key=len, reverse=True)
    known = "|".join(map(re.escape, longest_first))
    unlike_numbers = [
        name for name in longest_first if not re.fullmatch(f"[-+]?{NUMBER}|[-+]", name)
    ]
    bare = "|".join(map(re.escape, unlike_numbers)) or NOTHING
    kinds = {
        "quoted": rf"`(?:{known})`",
        "name": rf"(?:{bare})(?![\w.])",
        "number": NUMBER,
        "comparison": "|".join(SIGNS),
        "operator": r"[-+*/]",
        "unknown": r"[\w.]+|\S",
    }
    pattern = "|".join(f"(?P<{kind}>{form})" for kind, form in kinds.items())
    for match in re.finditer(pattern, text):
        if match.lastgroup == "quoted":
            yield "name", match[0][1:-1]
        elif match.lastgroup != "unknown":
            yield str(match.lastgroup), match[0]
        elif re.match(r"\w", match[0]):
            advice = suggest(match[0], names).removesuffix(".")
            raise _refusal(text, f"the model has no column of numbers {match[0]!r:.40}. {advice}")
        else:
            raise _refusal(text, f"it cannot hold {match[0]!r}. Write a sum of numbers times names")


def _sum(tokens: list[Token], names: Sequence[str], text: str) -> Vector:
    """Return the weight of each name, and then the constant."""
    terms: list[list[Token]] = [[]]
    for token in tokens:
        follows_a_factor = bool(terms[-1]) and terms[-1][-1][0] != "operator"
        if token in (("operator", "+"), ("operator", "-")) and follows_a_factor:
            terms.append([])
        terms[-1].append(token)
    weights = np.zeros(len(names) + 1)
    for term in terms:
        factor, name = _product(term, text)
        weights[-1 if name is None else names.index(name)] += factor
    return weights


def _product(term: list[Token], text: str) -> tuple[float, str | None]:
    if not term or term[-1][0] == "operator" or term[0][1] in ("*", "/"):
        raise _refusal(text, "a number or a name is missing")
    factor, name = 1.0, None
    for before, (kind, word) in pairwise([("", ""), *term]):
        is_divisor = before == ("operator", "/")
        if kind == "name":
            if name is not None or is_divisor:
                raise _refusal(text, "it is not linear")
            name = word
        elif kind == "number":
            if before[0] in ("number", "name"):
                raise _refusal(text, f"a sign is missing before {word}")
            if not is_divisor:
                factor *= float(word)
            else:
                factor = factor / float(word) if float(word) else math.nan
        elif before[0] == "operator" and (is_divisor or word in ("*", "/")):
            raise _refusal(text, "it is not a sum of numbers times names")
        elif word == "-":
            factor = -factor
    return factor, name


def _refusal(text: str, reason: str) -> InputError:
    return InputError(f"Cannot read the constraint {text!r:.200}: {reason.removesuffix('?')}.")
