"""A number that grows with every commit that could change the answer to a poll of one task, or all.

Every write to a task takes its lock, which counts, and a task's row is never removed.
It is read for every poll, so it has a connection of its own and skips SQLAlchemy and the thread
pool, which together cost several times the query.
"""

import asyncio
import sqlite3
from typing import Any

import psycopg

from app.storage.database import Database, connect_arguments
from app.storage.stalls import hang_up

_QUERY = (
    "SELECT coalesce(sum(revision), 0) + (SELECT position FROM sequences WHERE name = 'edits') "
    "FROM tasks"
)
_PATIENCE_SECONDS = 2


class Revision:
    """For one event loop, and one read at a time."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: sqlite3.Connection | psycopg.AsyncConnection | None = None

    async def read(self, task: str | None) -> int | None:
        """None when the database does not answer at once; the next read connects anew."""
        query, names = _QUERY, [task] if task else []
        if names:
            query += " WHERE name = " + ("?" if self._database.is_sqlite else "%s")
        try:
            connection = self._connection = self._connection or await self._connect()
            if isinstance(connection, sqlite3.Connection):
                # In WAL mode a reader never waits for a writer.
                return int(connection.execute(query, names).fetchall()[0][0])
            loop = asyncio.get_running_loop()
            deadline = loop.call_later(_PATIENCE_SECONDS, hang_up, connection.fileno())
            try:
                cursor = await connection.execute(query, names)
            finally:
                deadline.cancel()
            return int((await cursor.fetchall())[0][0])
        except (sqlite3.Error, psycopg.Error):
            await self.close()
            return None

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if isinstance(connection, sqlite3.Connection):
            connection.close()
        elif connection is not None:
            await connection.close()

    async def _connect(self) -> sqlite3.Connection | psycopg.AsyncConnection:
        url = self._database.url
        if self._database.is_sqlite:
            return sqlite3.connect(str(url.database), timeout=0, isolation_level=None)
        arguments: dict[str, Any] = connect_arguments(url) | {"connect_timeout": _PATIENCE_SECONDS}
        return await psycopg.AsyncConnection.connect(**arguments, autocommit=True)
