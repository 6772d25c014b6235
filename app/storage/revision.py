"""A number that grows with every commit that could change the answer to a poll of one task, or all.

Every write to a task takes its lock, which counts, and a task's row is never removed.
It is read for every poll, so it has a connection of its own and skips SQLAlchemy and the thread
pool, which together cost several times the query.
"""

import asyncio
import sqlite3
from collections.abc import Collection
from typing import Any

import psycopg

from app.storage.database import Database, connect_arguments
from app.storage.stalls import hang_up

_EDITS = "(SELECT position FROM sequences WHERE name = 'edits')"
# An imported task may bring verdicts with no write counted.
_OF_ALL = f"SELECT NULL, coalesce(sum(revision + 1), 0) + {_EDITS} FROM tasks"
_OF_EACH = f"SELECT name, revision + {_EDITS} FROM tasks WHERE name IN ({{}})"
_PATIENCE_SECONDS = 2


class Revision:
    """For one event loop, and one read at a time."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: sqlite3.Connection | psycopg.AsyncConnection | None = None

    async def read(self, tasks: Collection[str | None]) -> dict[str | None, int] | None:
        """Of those that exist, where the name None stands for all.

        None when the database does not answer at once; the next read connects anew.
        """
        names, mark = list(filter(None, tasks)), "?" if self._database.is_sqlite else "%s"
        parts = [_OF_EACH.format(",".join([mark] * len(names)))] if names else []
        query = " UNION ALL ".join(parts + [_OF_ALL] * (None in tasks))
        try:
            connection = self._connection = self._connection or await self._connect()
            if isinstance(connection, sqlite3.Connection):
                # In WAL mode a reader never waits for a writer.
                return dict(connection.execute(query, names).fetchall())
            loop = asyncio.get_running_loop()
            deadline = loop.call_later(_PATIENCE_SECONDS, hang_up, connection.fileno())
            try:
                cursor = await connection.execute(query, names)
            finally:
                deadline.cancel()
            return {name: int(revision) for name, revision in await cursor.fetchall()}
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
