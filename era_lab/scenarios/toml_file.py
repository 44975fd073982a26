"""Reads a TOML file, and explains a mistake in its syntax."""

import re
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

import tomli  # before Python 3.14, the errors of `tomllib` hold their line only as prose

from era_lab.errors import InputError
from era_lab.scenarios.toml_lines import MAX_DOTS, overlong_key

DATABASE_HEADER = b"SQLite format 3\0"
MAX_CHARACTERS = 2_000_000
HINTS = {  # by what the faulty line holds
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"[\u201c\u201d\u2018\u2019]": 'Use straight quotes, as in "xor".',
    r"[\u00a0\u200b]": "It holds an invisible character: type its spaces again.",
    r'"[^"]*\\': "Write paths with /, or between single quotes.",
    r"=\s*-?(\d+,\d|\.\d)": "Write numbers as in 0.01 or 10_000.",
    r"^[\w.]+\s*:": "Write key = value.",
    r"=\s*\[?\s*[A-Za-z]": 'Put text in quotes, as in task = "xor".',
}


def read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    """Return the text and its tables."""
    text = _read(path)
    try:
        return text, tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        *before, line = text.rstrip("\n").split("\n")[: error.lineno]
        problem = f"This is not valid TOML: {error.msg}, in {line.strip()!r:.80}."
        hint = _hint("\n".join(before), line.strip())
        raise InputError(f"{path}:{len(before) + 1}: {problem} {hint}".strip()) from None
    except RecursionError:
        raise InputError(f"{path} nests its lists or tables too deeply.") from None
    except ValueError:
        raise InputError(f"{path} holds a number with too many digits.") from None


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            if cast("BufferedReader", file.buffer).peek().startswith(DATABASE_HEADER):
                raise InputError(f"{path} is no scenario. Give a result store as --store {path}.")
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, which TOML requires.") from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} is longer than the limit of {MAX_CHARACTERS:,} characters.")
    if line := overlong_key(text):
        raise InputError(f"{path}:{line}: This is not valid: a key has over {MAX_DOTS} dots.")
    return text


def _hint(before: str, line: str) -> str:
    if _is_valid(line) and _is_valid(before):  # so the two can only clash
        return "Give each key once, and begin each experiment with [[experiment]]."
    return next((hint for sign, hint in HINTS.items() if re.search(sign, line)), "")


def _is_valid(text: str) -> bool:
    try:
        tomli.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
