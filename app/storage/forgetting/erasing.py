"""Takes what was deleted out of a SQLite database's files."""

import sqlite3
import time
from contextlib import closing

from app.errors import StorageFullError, UnavailableError
from app.storage import deletions
from app.storage.database import Database

_WAIT_SECONDS = 60
_UNFINISHED = "The rows are deleted, but may still be read from the database's file, as "


def erase(database: Database) -> None:
    """Also finishes for any earlier deletion that was cut off."""
    with database.read() as tx:
        unerased = deletions.latest_unerased(tx)
    if unerased is None:
        return
    if database.is_sqlite:
        _rewrite(str(database.url.database))
    with database.write() as tx:
        deletions.mark_erased(tx, unerased)


def _rewrite(path: str) -> None:
    # `secure_delete` would miss the copies that earlier writes have left in free space.
    with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as connection:
        try:
            connection.execute("VACUUM")
            busy = not _empty_log(connection)
        except sqlite3.OperationalError as error:
            busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
            if not busy:
                raise StorageFullError(
                    "storage_full",
                    f"{_UNFINISHED}it could not be rewritten ({error}); free twice the size of "
                    "what remains, and ask again.",
                ) from error
    if busy:
        raise UnavailableError(
            "not_erased", f"{_UNFINISHED}something such as an export keeps it busy; ask again."
        )


def _empty_log(connection: sqlite3.Connection) -> bool:
    """A checkpoint waits for readers, but gives up at once while another one runs."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
