"""Writes the times that follow a log as the log writes its own."""

import re
from collections.abc import Callable
from datetime import date, datetime

import numpy as np

from era_lab.data.calendars import as_dates
from era_lab.data.columns import Column
from era_lab.data.tables import Table
from era_lab.data.timelines import Timeline

Speller = Callable[[datetime], str]

EXAMPLES = 400  # the last rows, from which the spelling is learnt
TOKEN = re.compile(r"(?<=:\d\d)[+-]\d\d:?\d\d$|\d+|[^\W\d_]+|.")  # an offset from UTC stays whole
DIRECTIVES = (
    *("%Y", "%m", "%d", "%y", "%H", "%M", "%S", "%I", "%p", "%b", "%B", "%a", "%A"),
    *("%G", "%V", "%j", "%f", "%Y%m", "%Y%m%d", "%Y%m%d%H%M", "%G%V"),
)


def following_cells(table: Table, timeline: Timeline, count: int) -> dict[str, list[str]]:
    """Return the next samples' cells in each column of times, or else ISO times in the first."""
    following = timeline.following(count)
    if following is None or timeline.instants is None:
        return {}
    samples = timeline.present[-EXAMPLES:]
    columns = [table.column(name).take(timeline.rows[samples]) for name in timeline.time]
    seconds = following if following.dtype.kind == "f" else None
    if seconds is not None:
        if np.isfinite(columns[0].numbers).all() and not columns[0].holds_clocks:
            return {timeline.time[0]: [f"{number:.12g}" for number in following]}
        following = as_dates(following)
    if following.max() <= np.datetime64(date.max):
        known = as_dates(timeline.instants[samples]).tolist()
        spellings = {column.name: _spelling(column, known) for column in columns}
        if all(spellings.values()):
            return {
                name: ["".join(spell(time) for spell in spellers) for time in following.tolist()]
                for name, spellers in spellings.items()
            }
    if seconds is not None:  # times with no date, such as 25:00:00
        return {timeline.time[0]: list(map(_clock, seconds.tolist()))}
    return {timeline.time[0]: np.datetime_as_string(following, "auto").tolist()}


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 6), 60)
    return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{rest:09.6f}".rstrip("0").removesuffix(".")


def _spelling(column: Column, times: list[datetime]) -> list[Speller]:
    """Return what writes each token of every cell, or nothing if some token has no rule."""
    cells = [TOKEN.findall(label) for label in column.labels]
    if len(set(map(len, cells))) > 1:
        return []
    found = []
    for tokens in zip(*cells, strict=True):
        pairs = list(zip(times, tokens, strict=True))
        spellers = [*SPELLERS, _constant(tokens[0])]
        fitting = (spell for spell in spellers if all(spell(t) == token for t, token in pairs))
        if (speller := next(fitting, None)) is None:
            return []
        found.append(speller)
    return found


def _constant(token: str) -> Speller:
    return lambda _: token


def _padded(directive: str) -> Speller:
    return lambda time: time.strftime(directive)


def _unpadded(directive: str) -> Speller:
    return lambda time: time.strftime(directive).removeprefix("0")


def _quarter(time: datetime) -> str:
    return str((time.month + 2) // 3)


SPELLERS = (*map(_padded, DIRECTIVES), *map(_unpadded, DIRECTIVES), _quarter)
