"""Writing files safely. An output replaces only an earlier output of its kind, and only whole."""

import io
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from era_lab.errors import InputError

FORMULA = ("=", "+", "-", "@", "\t", "\r")
HEAD_BYTES = 2**20

Inputs = Iterable[Path | None]


class FileKind(NamedTuple):
    """What a writer writes, such as "a model file", and how to know one that exists."""

    name: str
    recognises: Callable[[Path], bool]


def marked(name: str, pattern: bytes) -> FileKind:
    """Return the kind of file that has this regular expression near its start."""
    return FileKind(name, lambda path: re.search(pattern, head(path)) is not None)


FIGURE = marked("a figure", rb"\A(%PDF-|\x89PNG|<\?xml.*\n<!DOCTYPE svg)")


def head(path: Path) -> bytes:
    """Return the start of a file, undoing what Git on Windows does to its line ends."""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES).replace(b"\r\n", b"\n")


def inert(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return f"'{text}" if text.startswith(FORMULA) else text


def check_output(path: Path | None, kind: FileKind, inputs: Inputs = ()) -> None:
    """Refuse a path that cannot be written, or where writing would lose something.

    The writers call this themselves. Call it before long work too, so as to fail early.
    """
    if path is None:
        return
    with _explaining_failure(path):
        if any(other and _is_same_file(path, other) for other in inputs):
            raise InputError(f"{path} has another use in this command. Choose another name.")
        if path.is_file() and path.stat().st_size and not kind.recognises(path):
            raise InputError(
                f"{path} exists and is not {kind.name}. Choose another name, or delete it first."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        drafts = [] if _is_special(path) else [_real(path).parent]
        places = [path, *drafts] if path.exists() else drafts
        if path.is_dir() or not all(os.access(place, os.W_OK) for place in places):
            raise InputError(f"{path} cannot be written: it is a folder, or it is protected.")


@contextmanager
def writing(
    path: Path | None, kind: FileKind, inputs: Inputs = (), *, append: bool = False
) -> Iterator[TextIO]:
    """Open a file, or else standard output, for UTF-8 text."""
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # it is a file's content, whatever the locale
            sys.stdout.reconfigure(encoding="utf-8")
        yield sys.stdout
        return
    check_output(path, kind, inputs)
    with _explaining_failure(path):
        if append or _is_special(path):
            with path.open("a" if append else "w", encoding="utf-8", newline="") as stream:
                yield stream
        else:
            with _replacing(path) as stream:
                yield stream


def write_bytes(path: Path | None, kind: FileKind, content: bytes, inputs: Inputs = ()) -> None:
    with writing(path, kind, inputs) as stream:
        stream.buffer.write(content)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises RuntimeError on a loop of links


def _is_same_file(one: Path, other: Path) -> bool:
    """Names alone miss hard links, and file systems that ignore case."""
    return one.samefile(other) if one.exists() and other.exists() else _real(one) == _real(other)


@contextmanager
def _explaining_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def _is_special(path: Path) -> bool:
    """A device or a pipe is written to, and must never be replaced."""
    return path.exists() and not path.is_file()


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    """Write a draft and rename it, so that the file is either as it was or whole.

    The file keeps its mode, and a link to it stays a link.
    """
    file = _real(path)
    draft = file.with_name(f".era-lab-{os.urandom(8).hex()}")
    try:
        with draft.open("x", encoding="utf-8", newline="") as stream:
            if file.exists():
                shutil.copymode(file, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
