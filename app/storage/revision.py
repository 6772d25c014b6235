"""A number that grows with every commit that could change the answer to a poll.

It is read for every poll, so it has a connection of its own and skips SQLAlchemy and the thread
pool, which together cost several times the query.
"""

import asyncio
import sqlite3

import psycopg

from app.storage.database import NO_SESSION_STATE, Database

_QUERY = "SELECT sum(position) FROM sequences"
_PATIENCE_SECONDS = 2


class Revision:
    """For one event loop, and one read at a time."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: sqlite3.Connection | psycopg.AsyncConnection | None = None

    async def read(self) -> int | None:
        """None when the database does not answer at once; the next read connects anew."""
        try:
            connection = self._connection = self._connection or await self._connect()
            if isinstance(connection, sqlite3.Connection):
                # In WAL mode a reader never waits for a writer.
                return int(connection.execute(_QUERY).fetchall()[0][0])
            async with asyncio.timeout(_PATIENCE_SECONDS):
                cursor = await connection.execute(_QUERY)
                return int((await cursor.fetchall())[0][0])
        except (sqlite3.Error, psycopg.Error, TimeoutError):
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
        _, arguments = url.get_dialect()().create_connect_args(url)
        return await psycopg.AsyncConnection.connect(
            **{**arguments, "connect_timeout": _PATIENCE_SECONDS, **NO_SESSION_STATE},
            autocommit=True,
        )
