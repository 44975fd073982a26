"""Puts the notices of one kind in one line, since a wide table repeats one for many columns."""

import re
from collections import defaultdict
from collections.abc import Iterable

from era_lab.text import in_words

LEAST_GATHERED = 3  # two notices are as short as one with a list, and say more
MOST_NAMED = 20  # columns in one line; the rest are counted

# Every notice puts a column's name in single quotes, and its examples in brackets.
NAME = re.compile(r"(?<!\w)'.*?'(?!\w)")
PARTICULARS = re.compile(r" \(.*\)|-?\d[\d,.]*(e[-+]\d+)?")


def gathered(notices: Iterable[str]) -> list[str]:
    """Keep the first of each kind whole, and add the names of the other columns to it."""
    kinds: defaultdict[str, list[str]] = defaultdict(list)
    for notice in notices:
        general, names = NAME.subn("'", notice, count=1)
        kinds[PARTICULARS.sub("", general) if names else notice].append(notice)
    lines = []
    for first, *others in kinds.values():
        columns = [name[0] for name in map(NAME.search, others) if name]
        if len(set(columns)) + 1 < LEAST_GATHERED:
            lines += [first, *others]
            continue
        if len(columns) > MOST_NAMED:
            columns[MOST_NAMED:] = [f"{len(columns) - MOST_NAMED:,} more"]
        lines.append(f"{first} Similarly for {in_words(columns)}.")
    return lines
