"""The line of each key and value in a TOML file, which no parser keeps.

Nor can tomlkit's copy of a file give them: it moves a table that lies between two of an array.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Key = str | int
MAX_DOTS = 16

# Each string may be left open, so that no text makes the search go back.
_STRING = (
    r'"""(?:[^"\\]|\\.?|""?(?!"))*+"{0,5}'
    r"|'''(?:[^']|''?(?!'))*+'{0,5}"
    r'|"(?:[^"\\\n]|\\.?)*+"?'
    r"|'[^'\n]*+'?"
)
_TOKEN = re.compile(rf"""{_STRING}|#[^\n]*|[\[\]{{}}=,.\n]|[^\s\[\]{{}}=,.#"']+""", re.DOTALL)


class Place(NamedTuple):
    path: tuple[Key, ...]
    line: int
    text: str  # of a plain value

    def words(self, depth: int) -> str:
        """Return the keys below a depth, and the value. Places in lists are not written."""
        return " ".join([*(key for key in self.path[depth:] if isinstance(key, str)), self.text])


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    line = 1
    for token in map(re.Match.group, _TOKEN.finditer(text)):
        if not token.startswith("#"):
            yield token, line
        line += token.count("\n")


def overlong_key(text: str) -> int | None:
    """Return the line of a key with too many dots, over which `tomli` takes quadratic time."""
    dots = 0
    for token, line in _tokens(text):
        if token in "[]{}=,\n":
            dots = 0
        elif token == ".":
            dots += 1
        if dots > MAX_DOTS:
            return line
    return None


def places(text: str) -> Iterator[Place]:
    """Walk through text that is known to be valid."""
    table: tuple[Key, ...] = ()
    counts: Counter[tuple[Key, ...]] = Counter()  # of each array's items so far
    opened: list[tuple[str, tuple[Key, ...]]] = []
    words: list[str] = []
    path: tuple[Key, ...] | None = None  # while a value is being read
    depth = 0  # of the brackets of a table's header
    for token, line in _tokens(text):
        if path is None and token == "[":
            depth += 1
        elif path is None and token == "]":
            if depth:
                table = ()
                for word in words:
                    table += (counts[table] - 1, word) if table in counts else (word,)
                if depth == 2:
                    counts[table] += 1
                    table += (counts[table] - 1,)
                yield Place(table, line, "")
            words, depth = [], 0
        elif token == "=":
            path, words = (*(opened[-1][1] if opened else table), *words), []
            yield Place(path, line, "")
        elif token in ("[", "{") and path is not None:
            yield Place(path, line, "")
            opened.append((token, path))
            path = (*path, 0) if token == "[" else None
        elif token in ("]", "}"):
            path = opened.pop()[1]
        elif token == "," and path is not None:
            path = (*path[:-1], int(path[-1]) + 1) if opened[-1][0] == "[" else None
        elif token == "\n":
            path = path if opened else None
        elif path is not None:
            yield Place(path, line, token)
        elif token != ".":
            words.append(token.strip("\"'"))


def line_of(text: str, paths: Sequence[tuple[Key, ...]], words: Sequence[str]) -> int:
    """Find the first of `paths` that the file has, and below it the line with most of `words`."""
    found = list(places(text))
    patterns = [re.compile(rf"(?<![\w.-]){re.escape(word)}(?![\w.-])", re.I) for word in words]
    for path in paths:
        if below := [place for place in found if place.path[: len(path)] == path]:
            written = [place.words(len(path)) for place in below]
            scores = [[bool(pattern.search(text)) for pattern in patterns] for text in written]
            return below[scores.index(max(scores))].line
    return 1
