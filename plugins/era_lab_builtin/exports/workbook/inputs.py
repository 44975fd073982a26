"""The formulas that turn what the user types into features, as `encoding` does."""

import re
from collections.abc import Mapping
from typing import Any

from era_lab.exporting import Category, Number, cells
from era_lab_builtin.exports.workbook.working import Working, number, spelt


class Reader:
    """Adds the columns that read each input. The features wait, since they must be adjacent."""

    def __init__(self, sheet: Working) -> None:
        self.sheet = sheet
        self.features: list[tuple[str, str]] = []  # the title and the formula of each
        self.notes = '""'  # the cell that joins the doubts so far
        self.missing = sheet.keep("missing", sorted(cells.MISSING))
        self.no_number = sheet.keep("missing among numbers", sorted(cells.NO_NUMBER))

    def read(self, part: Number | Category, typed: str) -> None:
        """An error in the typed cell is a missing value, and a truth value is 1 or 0."""
        as_is = f'IFERROR(IF(ISBLANK({typed}),"",IF(ISTEXT({typed}),{typed},{typed}+0)),"")'
        cell = self.sheet.add(part.name, as_is)
        is_coded = "FALSE"
        if part.missing:
            codes = self.sheet.keep(f"{part.name}: missing", part.missing)
            is_coded = _among(codes, f"TRIM({cell})")
        if isinstance(part, Number):
            doubt = self._number(part, cell, is_coded)
        else:
            doubt = self._category(part, cell, is_coded)
        doubt = self.sheet.add(f"{part.name}: doubt", doubt)
        name = self.sheet.keep("name", [part.name])
        note = f'{self.notes}&IF({doubt}="","","; "&{name}&" is "&{doubt})'
        self.notes = self.sheet.add("notes", note)

    def _number(self, part: Number, cell: str, is_coded: str) -> str:
        word, low, high = f"LOWER(TRIM({cell}))", number(part.low), number(part.high)
        bare, first = f'SUBSTITUTE({word},".","")', f"LEFT({word},1)"
        case = self.sheet.add(
            f"{part.name}: case",
            _first_of(
                (f"OR({is_coded},{_among(self.no_number, word)})", '"missing"'),
                (f'OR(ISNUMBER({cell}),{word}="true",{word}="false")', '"number"'),
                (f'OR({first}="<",{first}="≤",{bare}="nd",{bare}="bdl")', '"below"'),
                (f'OR({first}=">",{first}="≥")', '"above"'),
                otherwise='"not a number"',
            ),
        )
        value = self.sheet.add(
            f"{part.name}: value",
            _first_of(
                (f'{case}="number"', f'IF(ISNUMBER({cell}),{cell},IF({word}="true",1,0))'),
                (f'{case}="missing"', number(part.centre)),
                (f'{case}="below"', low),
                (f'{case}="above"', high),
                otherwise="NA()",
            ),
        )
        scaled = spelt(("divide", ("subtract", 0, part.centre), part.scale), [value])
        self.features.append((f"{part.name}: scaled", scaled))
        self.features += [(f"{part.name}: {f}", f'IF({case}="{f}",1,0)') for f in part.flags]
        least, most = map(number, part.tolerated)
        is_outside = f"OR({value}<{least},{value}>{most})"
        return _first_of(
            (f'{case}="number"', f'IF({is_outside},"outside the training range","")'),
            (f'{case}="below"', '""' if part.flags_below else '"below a limit"'),
            (f'{case}="above"', '""' if part.flags_above else '"above a limit"'),
            otherwise=case,
        )

    def _category(self, part: Category, cell: str, is_coded: str) -> str:
        places = {label: place for place, label in enumerate(part.categories, 1)}
        loose = {key: place + 1 for key, place in cells.caseless_places(part.categories).items()}
        loose |= {f"{key}.0": loose[key] for key in loose if re.fullmatch("-?[0-9]+", key)}
        numbered = {value: places[label] for value, label in part.numbered.items()}
        text = f'TRIM(SUBSTITUTE({cell},"\N{NO-BREAK SPACE}"," "))'
        word = f"LOWER({text})"
        key = f'IF(OR(LEN({text})>2,{word}="no"),{word},{text})'
        exactly = self._place(part, places, f"EXACT({{}},{cell})")
        loosely = self._place(part, loose, f"EXACT({{}},{key})")
        is_missing, blank = f"OR({is_coded},{_among(self.missing, word)})", str(places.get("", 0))
        place = self.sheet.add(
            f"{part.name}: place",
            _first_of(
                (is_coded, blank),
                (f"ISNUMBER({cell})", self._place(part, numbered, f"({{}}={cell})")),
                (f"{exactly}>0", exactly),
                (f"{loosely}>0", loosely),
                otherwise=f"IF({is_missing},{blank},0)",
            ),
        )
        for (label, own), share in zip(places.items(), part.shares, strict=True):
            indicator = f"IF({place}=0,{number(share)},IF({place}={own},1,0))"
            self.features.append((f"{part.name}: {label or 'missing'}", indicator))
        return f'IF({place}>0,"",IF({is_missing},"missing","an unseen category"))'

    def _place(self, part: Category, places: Mapping[Any, int], test: str) -> str:
        """Give the place whose key passes the test, or 0. MATCH would take * for a wildcard."""
        if not places:
            return "0"
        keys = self.sheet.keep(f"{part.name}: keys", list(places))
        values = self.sheet.keep(f"{part.name}: places", list(places.values()))
        return f"SUMPRODUCT({test.format(keys)}*{values})"


def _among(listed: str, text: str) -> str:
    return f"SUMPRODUCT(EXACT({listed},{text})*1)>0"


def _first_of(*cases: tuple[str, str], otherwise: str) -> str:
    """IFS is too new for many copies of Excel."""
    return "".join(f"IF({test},{value}," for test, value in cases) + otherwise + ")" * len(cases)
