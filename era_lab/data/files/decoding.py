"""A text file, which may be gzipped, as lines."""

import gzip
import io
import re
import zlib
from pathlib import Path

import chardet

from era_lab.data.limits import check_size
from era_lab.data.notices import Caution
from era_lab.errors import InputError

# A table has too few words to tell one code page from another, so only the commonest is offered.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
ADVICE = "set the option 'encoding' (--encoding), as to utf-8, cp1250, cp1251, cp1252 or shift_jis"
# Almost any bytes decode as Windows-1252. These patterns mark other encodings, and are rare in it.
NOT_WESTERN = re.compile(
    rb"""(?=[\x80-\xff]) (?:
      [\xc2-\xc4\xce\xcf] [\x80-\xbf] | \xe2 [\x80-\xbf]{2}     # UTF-8's accents, Greek and signs
    | \xc5 [\x80-\xb1\xb4-\xbf]                                 # likewise, but for square angstroms
    | (?<![a-z:\x80-\xff]) [\xc0-\xff]{2,} (?![a-z\x80-\xff])   # a word that is all accents
    | (?!(.)\1\1) [\x80-\x9f\xa1-\xff]{4}                       # a long run that rules no line
    | [\x82\x88-\x8b\x98\x9b] [\x80-\xff] | \x83 [@-\xff]       # Shift-JIS's first bytes
    | [\x8c-\x9f] [\x80-\x9f\xa1-\xbf] [\x80-\xff]              # its others, in a row of signs
    | (?<=[a-z]) [\x82\x84\x94] [a-z\xc0-\xff]                  # DOS's accents: quotes in a word
    | (?<=[a-z]{2}) [\xb3\xb9\xbe\xbf] [a-z]{2}                 # Windows-1250's: signs in a word
    )""",
    re.VERBOSE | re.IGNORECASE,
)
GZIP_START = b"\x1f\x8b"
CHUNK_BYTES = 2**20
BYTE_ORDER_MARK = "\ufeff"
DOS_END_OF_FILE = "\x1a"


def read_lines(path: Path, encoding: str | None) -> tuple[list[str], list[str]]:
    """Return the lines, and a notice if their encoding is only a guess. No byte is replaced."""
    content = _unpacked(path)
    chosen = encoding or chardet.detect(
        content, include_encodings=ENCODINGS, max_bytes=len(content) + 1
    ).get("encoding")
    if chosen is None or "\0" in (text := _decoded(content, chosen, path)):
        raise InputError(f"{path} is not text, or has null bytes. Save it as CSV, or {ADVICE}.")
    notices: list[str] = []
    if not (encoding or text.isascii() or chosen.lower().startswith("utf")):
        _check_western(content, path)
        notices.append(
            Caution(
                f"The file is not UTF-8, and was read as {chosen}. If that garbles it, {ADVICE}."
            )
        )
    text = text.removeprefix(BYTE_ORDER_MARK).rstrip(DOS_END_OF_FILE)
    return list(io.StringIO(text, newline=None)), notices


def _check_western(content: bytearray, path: Path) -> None:
    if garbled := NOT_WESTERN.search(content):
        raise InputError(
            f"{path} is not UTF-8 throughout, and line {_line_at(content, garbled.start())} would "
            f"be garbled as Windows-1252. Save it as UTF-8, or {ADVICE}."
        )


def _line_at(content: bytearray, place: int) -> int:
    return content.count(b"\n", 0, place) + 1


def _unpacked(path: Path) -> bytearray:
    content = bytearray()
    try:
        with path.open("rb") as stored:
            is_packed = stored.peek().startswith(GZIP_START)  # browsers unpack without renaming
            file = gzip.GzipFile(fileobj=stored) if is_packed else stored
            while chunk := file.read(CHUNK_BYTES):
                content += chunk
                check_size(len(content), path)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}.") from None
    return content


def _decoded(content: bytearray, encoding: str, path: Path) -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = _line_at(content, error.start)
        raise InputError(
            f"Line {line} of {path} is not text in {encoding}. Correct it, or {ADVICE}."
        ) from None
    except (LookupError, ValueError):
        raise InputError(f"{encoding!r:.40} is no encoding of text files: {ADVICE}.") from None
