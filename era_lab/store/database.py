"""The SQLite file: its tables, its transactions, and the refusal of any other file."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from urllib.parse import quote

from era_lab.errors import EraLabError, InputError

APPLICATION_ID = int.from_bytes(b"eraL")
FORMAT = 2
OLDEST_FORMAT = 1  # it differs only in its chunks of runs, which a newer store may hold too
LOCK_SECONDS = 60  # how long to wait for another process's transaction
FIRST_BYTE = b"S"  # on a FAT drive under macOS, SQLite writes this to an empty file on opening it

SCHEMA = (
    "CREATE TABLE submissions (id INTEGER PRIMARY KEY, slot TEXT NOT NULL, time TEXT NOT NULL, "
    "digest TEXT NOT NULL UNIQUE, document TEXT NOT NULL)",
    "CREATE TABLE runs (id INTEGER PRIMARY KEY, key TEXT NOT NULL, measures TEXT NOT NULL, "
    "crc INTEGER NOT NULL, data BLOB NOT NULL)",
    "CREATE INDEX runs_by_key ON runs (key)",
    "CREATE TABLE failures (key TEXT PRIMARY KEY, message TEXT NOT NULL)",
)


class StoreError(EraLabError):
    """A sound store could not be written or locked."""


def damaged(path: Path, detail: object) -> InputError:
    return InputError(f"The store {path} is damaged: {detail!s:.200}.")


def _foreign(path: Path) -> InputError:
    return InputError(f"{path} is not an era-lab store. It was left as it is.")


def address(path: PurePath, mode: str) -> str:
    """Escape even the separators: `as_uri` gives a network path a host, which SQLite refuses."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode={mode}"


@contextmanager
def transaction(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """Open the file for one transaction. To write, a missing or empty file becomes a store.

    The default rollback journal leaves a single file and, unlike a write-ahead log, works on the
    network file systems of clusters.
    """
    uri = address(path.absolute(), "rwc" if write else "rw")
    try:
        # SQLite takes any one byte for an empty file. Look first: closing a file drops its locks.
        if path.is_file() and path.stat().st_size == 1 and path.read_bytes() != FIRST_BYTE:
            raise _foreign(path)
        with closing(
            sqlite3.connect(uri, timeout=LOCK_SECONDS, isolation_level=None, uri=True)
        ) as db:
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if not _is_store(db, path):
                if not write:  # killed before its first commit: read it as a store with no runs
                    db.execute("ROLLBACK")
                    db.deserialize(_blank())
                    db.execute("BEGIN")
                else:
                    _create(db)
            yield db
            db.execute("COMMIT")
    except UnicodeDecodeError:
        raise damaged(path, "it holds bytes that are not text") from None
    except OSError as error:
        raise InputError(f"The store {path} cannot be read: {error.strerror}.") from None
    except sqlite3.Error as error:
        raise _explained(error, path, write) from None


def _is_store(db: sqlite3.Connection, path: Path) -> bool:
    """Tell a store from an empty file, and refuse anything else."""
    [(application,)] = db.execute("PRAGMA application_id")
    if path.stat().st_size <= len(FIRST_BYTE):
        return False
    if application != APPLICATION_ID:
        raise _foreign(path)
    [(found,)] = db.execute("PRAGMA user_version")
    if not OLDEST_FORMAT <= found <= FORMAT:
        raise InputError(
            f"The store {path} has format {found}, and this era-lab reads formats "
            f"{OLDEST_FORMAT} to {FORMAT}."
        )
    # A view or a trigger is a program, so only the expected schema is ever queried.
    statements = db.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
    if {sql for (sql,) in statements} != set(SCHEMA):
        raise damaged(path, "its tables have been altered")
    return True


def _create(db: sqlite3.Connection) -> None:
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT}")
    for statement in SCHEMA:
        db.execute(statement)


def _blank() -> bytes:
    with closing(sqlite3.connect(":memory:")) as db:
        _create(db)
        return db.serialize()


def _explained(error: sqlite3.Error, path: Path, write: bool) -> EraLabError:
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    if code == sqlite3.SQLITE_NOTADB:
        return _foreign(path)
    if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
        return InputError(f"The store {path} cannot be {'written' if write else 'read'}: {error}.")
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY):
        return StoreError(
            f"The store {path} could not be {'written' if write else 'read'}: {error}. "
            "It keeps the runs saved before, and running again will do the rest."
        )
    return damaged(path, error)
