"""Machine code on disk, filed under a hash of everything that went into it."""

import contextlib
import hashlib
import os
import tempfile
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from era_lab.version import __version__

CHECKSUM_BYTES = hashlib.sha256().digest_size


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def source_digest(folder: Path) -> str:
    """Hash every Python file below a folder."""
    return digest(*(path.read_bytes() for path in sorted(folder.rglob("*.py"))))


@cache
def own_digest(name: str) -> str:
    """Hash one of era-lab's folders, for the key of code that this process compiles.

    After an upgrade the files are new, but a process that is still open runs the old version. Its
    code must not be filed where the new version will look.
    """
    return digest(__version__, source_digest(Path(__file__).parents[1] / name))


def cache_folder() -> Path:
    """Return era-lab's cache folder, in which a task may keep downloads."""
    return Path(os.environ.get("ERA_LAB_CACHE") or user_cache_path("era-lab"))


def code_folder() -> Path:
    return cache_folder() / "code"


def read_code(key: str) -> bytes | None:
    """Return what was stored under a key, unless it is missing or damaged."""
    try:
        stored = (code_folder() / key).read_bytes()
    except OSError:
        return None
    checksum, code = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
    return code if hashlib.sha256(code).digest() == checksum else None


def write_code(key: str, code: bytes) -> None:
    """Store code atomically. Without a writable folder the next process compiles again."""
    folder = code_folder()
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            file.write(hashlib.sha256(code).digest() + code)
        Path(file.name).replace(folder / key)
