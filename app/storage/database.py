"""Connections and transactions, on SQLite or PostgreSQL."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import psycopg
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from app.errors import StorageFullError, UnavailableError
from app.settings import Settings
from app.storage.commits import before_commit
from app.storage.stalls import StallWatch
from scoring.errors import DethroneError, RefusalError

# Use cases only hand this on to the functions of this package.
Transaction = Connection

_LOCK_WAIT_SECONDS = 60
_POSTGRES_CONNECTIONS = 20
_CONNECTION_WAIT_SECONDS = 30
_SQLITE_PRAGMAS = (
    "page_size=16384",
    "journal_mode=WAL",
    # Syncs the log at each commit, so that what was acknowledged survives a power cut.
    "synchronous=FULL",
    # The log shrinks again after a large round.
    "journal_size_limit=67108864",
    "foreign_keys=ON",
)
# A URL may set each of these otherwise.
_POSTGRES_PATIENCE = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
# A pooler whose connections all wait for a lock has one free again by then.
_POOLER_SECONDS = _LOCK_WAIT_SECONDS + 5
_POSTGRES_DISK_FULL = "53100"
# A replica that vanishes in mid-transaction must not hold a lock until TCP gives up on it.
_POSTGRES_WRITE_LIMITS = (
    f"SELECT set_config('lock_timeout', '{_LOCK_WAIT_SECONDS}s', true), "
    "set_config('idle_in_transaction_session_timeout', '5min', true)"
)
_POSTGRES_QUEUE_LIMITS = "SELECT set_config('idle_in_transaction_session_timeout', '60s', true)"
# A pooler such as PgBouncer gives each transaction any of its connections. So nothing may be left
# in a session: no prepared statement, setting or lock.
_NO_SESSION_STATE: dict[str, Any] = {"prepare_threshold": None}


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return sqlite_url(settings.home / "dethrone.db")
    try:
        url = make_url(settings.database_url.get_secret_value())
    except (exc.ArgumentError, ValueError):
        url = URL.create("unreadable")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise RefusalError(
        "bad_setting",
        "DETHRONE_DATABASE_URL must look like sqlite:///FILE or postgresql://USER@HOST/DATABASE.",
    )


class Database:
    def __init__(self, url: URL) -> None:
        self.url = url
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self._engine = _sqlite_engine(url) if self.is_sqlite else _watched_engine(url)
        # The pool's own limit would have one wait for all callers.
        self._places = None if self.is_sqlite else threading.Semaphore(_POSTGRES_CONNECTIONS)
        # SQLite's own wait for its one writer sleeps and polls; threads do better to queue here.
        self._writer: AbstractContextManager[object] = (
            threading.Lock() if self.is_sqlite else nullcontext()
        )

    @contextmanager
    def read(self, wait_seconds: float = _CONNECTION_WAIT_SECONDS) -> Iterator[Transaction]:
        """One consistent snapshot. `wait_seconds` limits the wait for a free connection."""
        with self._connection(wait_seconds) as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Commits when the block ends; any exception rolls all of it back."""
        with self._writer, self._connection() as connection, connection.begin():
            if self.is_sqlite:
                # Take the write lock now: a read lock cannot wait for its upgrade.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(_POSTGRES_WRITE_LIMITS)
            yield connection
            before_commit.get()()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _connection(self, wait_seconds: float = _CONNECTION_WAIT_SECONDS) -> Iterator[Connection]:
        if self._places and not self._places.acquire(timeout=wait_seconds):
            raise _busy(wait_seconds)
        try:
            with _named_failures(), self._engine.connect() as connection:
                yield connection
        finally:
            if self._places:
                self._places.release()


def _sqlite_engine(url: URL) -> Engine:
    path = Path(str(url.database))
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    engine = create_engine(
        url,
        connect_args={"timeout": _LOCK_WAIT_SECONDS, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: Any) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def queue_engine(url: URL) -> Engine:
    """For the job queue on PostgreSQL. The one that DBOS would make keeps state in its sessions."""
    engine = _postgres_engine(url, max_overflow=15)
    event.listen(engine, "begin", lambda begun: begun.exec_driver_sql(_POSTGRES_QUEUE_LIMITS))
    return engine


def connect_arguments(url: URL) -> dict[str, Any]:
    """For psycopg."""
    _, from_url = url.get_dialect()().create_connect_args(url)
    return {**_POSTGRES_PATIENCE, **from_url, **_NO_SESSION_STATE}


def _watched_engine(url: URL) -> Engine:
    watch = StallWatch(connect_arguments(url), _POOLER_SECONDS)
    engine = _postgres_engine(url, max_overflow=-1)
    event.listen(engine, "do_connect", lambda _dialect, _record, _, options: watch.connect(options))
    return engine


def _postgres_engine(url: URL, max_overflow: int) -> Engine:
    return create_engine(
        url,
        connect_args=connect_arguments(url),
        pool_pre_ping=True,
        max_overflow=max_overflow,
        hide_parameters=True,
    )


@contextmanager
def _named_failures() -> Iterator[None]:
    try:
        yield
    except psycopg.OperationalError as error:
        raise _explained(error) from error
    except (exc.OperationalError, exc.InterfaceError) as error:
        raise _explained(error.orig) from error


def _busy(waited_seconds: float) -> UnavailableError:
    error = UnavailableError(
        "database_unavailable",
        "The service is busy: all its connections to the database are in use; try again.",
    )
    error.cause = f"None of {_POSTGRES_CONNECTIONS} connections came free in {waited_seconds:g} s."
    return error


def _explained(cause: BaseException | None) -> DethroneError:
    # SQLite's extended codes keep the primary one in their low byte.
    sqlite_code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
    if (
        sqlite_code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
        or getattr(cause, "sqlstate", None) == _POSTGRES_DISK_FULL
    ):
        return StorageFullError(
            "storage_full",
            "The database's disk is full or cannot be written, so nothing was stored; "
            "free some space and send it again.",
        )
    error = UnavailableError("database_unavailable", "The database cannot be reached; try again.")
    error.cause = " ".join(str(cause).split()) if cause else None
    return error
