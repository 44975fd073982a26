"""Finds, fetches and reads files in the format of PROBEN1."""

import math
import os
import re
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from era_lab.plugin import InputError, Matrix, cache_folder

MIRROR = (
    "https://raw.githubusercontent.com/jeffheaton/proben1/1c63a400c5811fdd924510e08ccdba631d118c96"
)
SHA256 = {
    "cancer1": "5b52fa97d1db5af5f4b31563ae19c536abb500f36012623b61ec1ec149d634c9",
    "diabetes1": "861ce702681972348e0b9337485fb5c08f66616ed8eb50423498f817dd32ea1e",
    "heart1": "99d1d2069241709ca3371a341539f920086f0c8ae55683153c5d71714e802c62",
    "card1": "8f40ae157636053793e5ff0b4534ef177a8e46facbb23f6671a5ca0a4911dfb3",
    "glass1": "9d6181819d162c766e2924012c9654d154b45af97690286635e25d3cb75ccc88",
    "building1": "2772b20fb4209cd2e9eeb1f19e388b7c85cf93bd71dec882c5954be16806bec1",
    "flare1": "d4b2b0b0db8624c458aacdbaafa938f8eb20c5e1edd159963e799af07a704b51",
    "thyroid1": "9bb69756a08b96d8ca51823ee8ad53379b702ab5bdc21b43f44af80e68f82e97",
}
SPLITS = ("training", "validation", "test")
HEADER = ("bool_in", "real_in", "bool_out", "real_out", *(f"{name}_examples" for name in SPLITS))
MAX_BYTES = 100_000_000


class Patterns(NamedTuple):
    inputs: Matrix
    targets: Matrix


class Proben1Set(NamedTuple):
    splits: dict[str, Patterns]
    is_classification: bool


def locate(name: str) -> Path:
    """Return a named set's file: the user's own copy, or one downloaded to the cache."""
    name = name.lower().removesuffix(".dt")
    if not re.fullmatch(r"\w{1,100}", name):
        raise InputError(
            f"'{name:.100}' is not the name of a set. For a path, use the option file."
        )
    file, problem = f"{name}.dt", name.rstrip("123")
    if data := os.environ.get("ERA_LAB_DATA"):
        for folder in ("proben1", f"proben1/{problem}", ""):
            if (path := Path(data).expanduser() / folder / file).is_file():
                return path
    place = Path(data or "$ERA_LAB_DATA") / "proben1" / file
    advice = f"save it as {place}" + ("" if data else ", with ERA_LAB_DATA set to any folder")
    if name not in SHA256:
        raise InputError(
            f"The sets that can be downloaded are {', '.join(SHA256)}. For '{name}', {advice}."
        )
    import pooch

    url = f"{os.environ.get('ERA_LAB_PROBEN1_URL', MIRROR).rstrip('/')}/{problem}/{file}"
    try:
        return Path(pooch.retrieve(url, SHA256[name], file, cache_folder() / "proben1"))
    except (OSError, ValueError) as error:  # pooch raises ValueError for a wrong checksum
        cause = "its checksum is wrong" if "SHA256" in str(error) else type(error).__name__
        raise InputError(
            f"{file} could not be downloaded ({cause}). Get it from {url} and {advice}."
        ) from None


def read_proben1(path: Path) -> Proben1Set:
    """Read seven lines of key=count, then a line for each example, with its outputs last."""
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise InputError(f"{path} has {size:,} bytes; the limit is {MAX_BYTES:,}.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text.") from None
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    header = _read_header(path, lines[: len(HEADER)])
    inputs, outputs = (header[f"bool_{end}"] + header[f"real_{end}"] for end in ("in", "out"))
    counts = [header[f"{name}_examples"] for name in SPLITS]
    if not (inputs and outputs and counts[0]):
        raise InputError(f"{path} must declare an input, an output and a training example.")
    examples = lines[len(HEADER) :]
    if len(examples) != sum(counts):
        raise InputError(f"{path} declares {sum(counts):,} examples, but holds {len(examples):,}.")
    table = np.array([_read_example(path, *line, inputs + outputs) for line in examples])
    parts = (table[start:stop] for start, stop in pairwise(accumulate(counts, initial=0)))
    splits = (Patterns(part[:, :inputs], part[:, inputs:]) for part in parts)
    return Proben1Set(dict(zip(SPLITS, splits, strict=True)), header["real_out"] == 0)


def _read_header(path: Path, lines: list[tuple[int, str]]) -> dict[str, int]:
    header: dict[str, int] = {}
    for number, line in lines:
        match = re.fullmatch(r"(\w+)\s*=\s*([0-9]{1,12})", line.strip().lower())
        missing = [key for key in HEADER if key not in header]
        if match is None or match[1] not in missing:
            raise InputError(
                f"{path}, line {number}: expected PROBEN1's header line '{missing[0]}=COUNT', "
                f"not {line.strip()!r:.60}."
            )
        header[match[1]] = int(match[2])
    if len(header) < len(HEADER):
        raise InputError(f"{path} lacks PROBEN1's header: a line each for {', '.join(HEADER)}.")
    return header


def _read_example(path: Path, number: int, line: str, width: int) -> list[float]:
    values = []
    for word in line.split():
        try:
            values.append(float(word))
        except ValueError:
            values.append(math.nan)
        if not math.isfinite(values[-1]):
            raise InputError(
                f"{path}, line {number}, column {len(values)}: {word!r:.40} is not a finite "
                "number. Numbers have a decimal point and are separated by spaces."
            )
    if len(values) != width:
        raise InputError(f"{path}, line {number}: expected {width} numbers, not {len(values)}.")
    return values
