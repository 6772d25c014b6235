"""An export: a SQLite file that is written once, and has a checksum of its pages in its header."""

import os
import sqlite3
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import NullPool, create_engine, exc, inspect

from app.storage.database import Transaction
from app.storage.tables import sequences

# SQLite leaves `user_version` and `application_id` to its users; eight bytes apart in the header.
_MARKS, _MARKS_AT, _HEADER_BYTES = struct.Struct(">I4x4s"), 60, 100
_APPLICATION_ID = b"dthr"


@contextmanager
def writing(path: Path) -> Iterator[Transaction]:
    """With no journal, which would double the disk that it takes: a failed draft is discarded."""
    path.touch(mode=0o600)
    with _opened(path, "mode=rw", "page_size=16384", "journal_mode=OFF") as tx:
        yield tx
        tx.commit()


@contextmanager
def reading(path: Path) -> Iterator[Transaction]:
    """Leaves nothing beside it."""
    with _opened(path, "immutable=1") as tx:
        yield tx


def is_whole(path: Path) -> bool:
    try:
        with reading(path) as tx:
            sound = tx.exec_driver_sql("PRAGMA integrity_check(1)").scalar() == "ok"
            return sound and inspect(tx).has_table(sequences.name)
    except (exc.DatabaseError, UnicodeError):
        return False


def seal(path: Path) -> None:
    with path.open("r+b") as file:
        marks = _MARKS.pack(_checksum(file), _APPLICATION_ID)
        file.seek(_MARKS_AT)
        file.write(marks)
        file.flush()
        os.fsync(file.fileno())


def has_changed(path: Path) -> bool:
    """An export of an earlier release has no checksum to tell by."""
    with path.open("rb") as file:
        file.seek(_MARKS_AT)
        noted, application_id = _MARKS.unpack(file.read(_MARKS.size))
        return bool(application_id == _APPLICATION_ID and noted != _checksum(file))


def _checksum(file: BinaryIO) -> int:
    file.seek(_HEADER_BYTES)
    total = 0
    for block in iter(partial(file.read, 1 << 20), b""):
        total = zlib.crc32(block, total)
    return total


@contextmanager
def _opened(path: Path, access: str, *pragmas: str) -> Iterator[Transaction]:
    uri = f"{path.resolve().as_uri()}?{access}"
    connect = partial(sqlite3.connect, uri, uri=True, isolation_level=None)
    engine = create_engine("sqlite://", creator=connect, poolclass=NullPool, hide_parameters=True)
    with engine.connect() as tx:
        for pragma in pragmas:
            tx.exec_driver_sql(f"PRAGMA {pragma}")
        tx.exec_driver_sql("BEGIN")
        yield tx
