"""What one cell means: a number as people write it, a missing value or a category's label."""

import datetime
import math
import numbers
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

Decimal: TypeAlias = Literal[".", ","]
Cell: TypeAlias = str | float | int | bool  # an empty cell is ""

# Words for a missing value, in lower case.
SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
MISSING = frozenset({"", "?", "na", "n/a", "<na>", "nan", "nat", "null", *SPREADSHEET_ERRORS})
# NaN as C libraries print it, above all on Windows.
PRINTED_NANS = {
    sign + word
    for sign in ("", "-")
    for word in ("nan", "nan(ind)", "1.#qnan", "1.#qnan0", "1.#snan", "1.#ind", "1.#ind00")
}
# These may be categories, so they are missing only among numbers.
PLACEHOLDERS = {"none", "missing", "n.a.", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
NO_NUMBER = MISSING | PRINTED_NANS | PLACEHOLDERS

TRUTHS = {"false": 0.0, "true": 1.0}
LONGEST_NUMBER = 100  # characters
EXACT = 2.0**53  # beyond this, different whole numbers round to one float
SIGNS_AND_SPACES = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "}
    | dict.fromkeys("$€£¥", "")
    | {unicodedata.lookup(f"FULLWIDTH {unicodedata.name(c)}"): c for c in "0123456789+-.,%"}
)
# For each decimal mark. The exports use these patterns too.
NUMBERS = {
    mark: re.compile(
        r"([+-]?) ?"
        rf"([1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+|\d+|(?=[{mark}]\d))"  # the whole part
        rf"(?:[{mark}](\d*))?"  # the fraction
        r"(?:[eE]([+-]?\d+)|[dD]([+-]\d+))?"  # the exponent, or Fortran's
        r" ?(%?)",
        re.ASCII,
    )
    for mark, thousands in {".": ",", ",": "."}.items()
}
PLAIN = re.compile(r"-?[0-9]{1,20}(\.[0-9]{0,20})?")
# Results beyond a method's limits, in lower case: <0.5, <LOD, n.d., >100.
_LIMIT = r"=? ?([-+]?[0-9.,]*[0-9](e[-+]?[0-9]+)? ?%?|[a-z.]{2,6})"
BELOW = re.compile(rf"(<|≤){_LIMIT}|b\.?d\.?l\.?|n\.?d\.?")
ABOVE = re.compile(rf"(>|≥){_LIMIT}")


def parse_number(cell: str, decimal: Decimal) -> float:
    """Read a number, with any thousands marks, currency or percent sign. Anything else is NaN."""
    if decimal == "." and PLAIN.fullmatch(cell):
        return float(cell)
    text = cell.translate(SIGNS_AND_SPACES).strip()
    if text.startswith("(") and text.endswith(")"):  # as accountants write a negative
        text = "-" + text[1:-1]
    elif text.endswith("-"):  # as SAP and some loggers do
        text = "-" + text[:-1]
    if len(text) > LONGEST_NUMBER or not (match := NUMBERS[decimal].fullmatch(text)):
        return math.nan
    sign, whole, fraction, exponent, fortran_exponent, percent = match.groups("")
    power = int(exponent or fortran_exponent or 0) - (2 if percent else 0)
    value = float(f"{sign}{re.sub('[^0-9]', '', whole)}.{fraction}0e{power}")
    return value if math.isfinite(value) else math.nan


def is_number(cell: str) -> bool:
    return not (math.isnan(parse_number(cell, ".")) and math.isnan(parse_number(cell, ",")))


def value_of(cell: Cell, decimal: Decimal = ".") -> float:
    """Return a cell's number: -inf below a detection limit, inf above one, and otherwise NaN."""
    if not isinstance(cell, str):
        return float(cell) if abs(cell) < 1e308 else math.nan
    if not math.isnan(value := parse_number(cell, decimal)):
        return value
    if BELOW.fullmatch(word := cell.casefold()):
        return -math.inf
    return math.inf if ABOVE.fullmatch(word) else TRUTHS.get(word, math.nan)


def label_of(cell: Cell) -> str:
    """Spell a cell as a category: text as it was typed, and a number in its shortest form."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell)
    if isinstance(cell, int):
        return str(cell)
    return "" if math.isnan(cell) else repr(float(cell) + 0.0).removesuffix(".0")


def category_key(label: str) -> str:
    """Return what all spellings of one category share.

    3 and 3.0 are one, as are TRUE and True, and labels that differ only in their blanks. Otherwise
    letter case counts: mPa is not MPa.
    """
    if re.fullmatch(r"-?[0-9]+\.0", label):
        return label.removesuffix(".0")
    return label.casefold() if label.casefold() in TRUTHS else " ".join(label.split())


def caseless_key(label: str) -> str:
    """Return a key that Male shares with male. Short codes, such as Aa and aa, share none."""
    key = category_key(label)
    return key.casefold() if len(key) > 2 or key.casefold() == "no" else key


def caseless_places(categories: Sequence[str]) -> dict[str, int]:
    """Return the place of each category by its `caseless_key`, unless two have the same."""
    keys = list(map(caseless_key, categories))
    counts = Counter(keys)
    return {key: place for place, key in enumerate(keys) if counts[key] == 1}


def as_cell(value: Any) -> Cell:
    """Bring any object of a frame or a workbook to a cell. A duration is in seconds."""
    if isinstance(value, str):
        return str(value).strip()
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, np.timedelta64 | datetime.timedelta):
        return as_cell(value / np.timedelta64(1, "s"))
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Number):
        return "" if math.isnan(number := float(value)) else number  # type: ignore[arg-type]
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()  # different labels stay apart
    if value is None or value is np.ma.masked or str(value) in ("<NA>", "NaT"):
        return ""
    if isinstance(value, datetime.datetime | np.datetime64):  # as it reads in a text file
        return re.sub(r"( 00:00:00)?(\.0+)?$", "", str(value).replace("T", " "), count=1)
    return str(value).strip()
