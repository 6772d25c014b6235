"""Sends a round's large arrays to PostgreSQL while the round is still being scored and judged.

They go into the transaction that will store the round, before it has the task's lock, and under
aliases. So they hold up no other writer, and vanish if the round is not stored.
"""

import secrets
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue

from app.storage import blobs, tasks
from app.storage.database import Database, Transaction
from scoring.errors import DethroneError

_LEAST_BYTES = 1 << 20
# What is sent is sent again if the round proves slow, so this bounds the waste.
_MOST_BYTES = 1 << 26
# The round needs another connection meanwhile, and a pooler may have none until this one is free.
# A wait of 5 s for that one would count as a stall.
_PATIENCE_SECONDS = 2


class _NotStoredError(Exception):
    """Rolls the transaction back."""


class Preload:
    """Takes any number of `send`, then one `write` or none, and then `close`."""

    def __init__(self, database: Database, task: str) -> None:
        self._database, self._task = database, task
        # By each array's digest.
        self._aliases: dict[str, str] = {}
        # None says that no more will come.
        self._waiting: SimpleQueue[tuple[str, memoryview] | None] = SimpleQueue()
        self._thread = ThreadPoolExecutor(1)
        self._holding: Future[Transaction | None] | None = None
        # Ends the transaction, once the thread has handed it over.
        self._ending = ExitStack()

    def send(self, digest: str, data: memoryview) -> None:
        # SQLite has one writer at a time.
        if len(data) >= _LEAST_BYTES and not self._database.is_sqlite:
            self._waiting.put((digest, data))
            self._holding = self._holding or self._thread.submit(self._hold)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """As `Database.write`. The arrays that were sent are usually there already."""
        self._waiting.put(None)
        held = self._holding.result() if self._holding else None
        if held is None:
            with self._database.write() as tx:
                yield tx
            return
        with self._ending:
            tasks.get(held, self._task, lock=True)
            blobs.adopt(held, self._task, self._aliases)
            yield held
            blobs.drop_unused(held, self._task, [*self._aliases, *self._aliases.values()])

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.shutdown()
        # A connection that is lost has rolled back too.
        with suppress(_NotStoredError, DethroneError), self._ending:
            raise _NotStoredError

    def _hold(self) -> Transaction | None:
        """None if the round is slow or the database fails. `write` then starts afresh."""
        with suppress(Empty, DethroneError), ExitStack() as ending:
            tx, room = ending.enter_context(self._database.write()), _MOST_BYTES
            while blob := self._waiting.get(timeout=_PATIENCE_SECONDS):
                digest, data = blob
                is_wanted = digest not in self._aliases and len(data) <= room
                if is_wanted and blobs.new_among(tx, self._task, {digest: data}):
                    self._aliases[digest], room = secrets.token_hex(16), room - len(data)
                    blobs.insert_parts(tx, self._task, {self._aliases[digest]: data})
            # The connection may have been lost while it was idle.
            tx.exec_driver_sql("SELECT 1")
            self._ending = ending.pop_all()
            return tx
        return None
