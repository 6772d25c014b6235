"""Large requests are worked in other processes, so that polls and probes never wait for them.

Taking turns bounds memory: a request waits for its turn on disk.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from copy import copy
from typing import Any, Self, TypeVar
from weakref import WeakValueDictionary

from anyio import to_thread
from starlette.requests import ClientDisconnect

from app.api.pool.processes import ProcessPool
from app.storage.database import Database

ResultT = TypeVar("ResultT")
PROCESSES_A_TASK = min(os.cpu_count() or 1, 4)
# A small body can name a large stored dataset, and must leave threads for other requests too.
_THREADS_A_TASK = 8


class Offloader:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._pool = ProcessPool(database.url)
        self._processes, self._threads = _Turns(PROCESSES_A_TASK), _Turns(_THREADS_A_TASK)
        # No task has this name. It is the share of views, as None is that of comparisons.
        self._task: str | None = ""
        self._has_left: Callable[[], Awaitable[bool]] | None = None

    def for_task(self, task: str | None) -> Self:
        """The same processes and threads, taken from that task's share of them."""
        share = copy(self)
        share._task = task
        return share

    def unless(self, has_left: Callable[[], Awaitable[bool]]) -> Self:
        """The same share, which skips work if its client has left by the time its turn comes."""
        share = copy(self)
        share._has_left = has_left
        return share

    async def run(self, large: bool, work: Callable[..., ResultT], *arguments: Any) -> ResultT:
        """Calls `work(database, *arguments)`, which must be a function of a module."""
        async with (self._processes if large else self._threads).taken(self._task):
            if self._has_left and await self._has_left():
                raise ClientDisconnect
            if large:
                result: ResultT = await self._pool.call(work, arguments)
                return result
            return await to_thread.run_sync(
                work, self._database, *arguments, abandon_on_cancel=True
            )

    def close(self) -> None:
        self._pool.close()


class _Turns:
    """There is one place more than a task may take, so that no one task holds up the others."""

    def __init__(self, places_a_task: int) -> None:
        self._places_a_task = places_a_task
        self._all = asyncio.Semaphore(places_a_task + 1)
        self._by_task = WeakValueDictionary[str | None, asyncio.Semaphore]()

    @asynccontextmanager
    async def taken(self, task: str | None) -> AsyncIterator[None]:
        own = self._by_task.setdefault(task, asyncio.Semaphore(self._places_a_task))
        async with own, self._all:
            yield
