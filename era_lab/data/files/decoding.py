"""A text file, which may be gzipped, as lines."""

import gzip
import io
import zlib
from pathlib import Path

import chardet

from era_lab.data.limits import check_size
from era_lab.data.notices import Loss
from era_lab.errors import InputError

# A table has too few words to tell one code page from another, so only the commonest is offered.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
ADVICE = "set the option 'encoding', as to utf-8, shift_jis or cp1251"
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
        notices.append(
            Loss(f"The file is not UTF-8, and was read as {chosen}. If that garbles it, {ADVICE}.")
        )
    text = text.removeprefix(BYTE_ORDER_MARK).rstrip(DOS_END_OF_FILE)
    return list(io.StringIO(text, newline=None)), notices


def _unpacked(path: Path) -> bytearray:
    content = bytearray()
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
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
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} of {path} is not text in {encoding}. Correct it, or {ADVICE}."
        ) from None
    except (LookupError, ValueError):
        raise InputError(f"{encoding!r:.40} is no encoding of text files: {ADVICE}.") from None
