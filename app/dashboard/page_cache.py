"""The latest verdict pages, kept for their plots. Those never change, unless rows are deleted."""

import asyncio
import math
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from fastapi.concurrency import run_in_threadpool

from app.dashboard.verdict_page import VerdictPage
from app.errors import UnavailableError
from app.services import history
from app.storage.database import Database

# None where the rows are gone.
Drawn = VerdictPage | None
# Plots are thinned, so a page takes under a megabyte however many rows it has.
_MOST_PAGES = 32
_WATCH_SECONDS = 2


class PageCache:
    """Only the event loop uses it. A page is known by its verdict and by the latest deletion."""

    def __init__(self) -> None:
        # The least recently viewed first. Views that come while one is drawn share it.
        self._pages: dict[tuple[str, int], asyncio.Task[Drawn]] = {}
        self._watcher: asyncio.Task[None] | None = None

    async def page(
        self,
        database: Database,
        verdict_id: str,
        draw: Callable[[], Coroutine[Any, Any, Drawn]],
    ) -> Drawn:
        """The caller must have checked that the visitor may see the verdict."""
        key = verdict_id, await run_in_threadpool(history.latest_deletion, database)
        drawing = self._pages.pop(key, None)
        if drawing is None:
            drawing = asyncio.create_task(draw())
            drawing.add_done_callback(partial(self._drop_if_failed, key))
        self._pages[key] = drawing
        if len(self._pages) > _MOST_PAGES:
            del self._pages[next(iter(self._pages))]
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch(database))
        return await asyncio.shield(drawing)

    def _drop_if_failed(self, key: tuple[str, int], drawing: asyncio.Task[Drawn]) -> None:
        if drawing.cancelled() or drawing.exception():
            self._pages.pop(key, None)

    async def _watch(self, database: Database) -> None:
        """What another replica deletes must leave this one's memory, even if nobody comes by."""
        while self._pages:
            await asyncio.sleep(_WATCH_SECONDS)
            try:
                latest: float = await run_in_threadpool(history.latest_deletion, database)
            except UnavailableError:
                # Cut off from the database, it would not hear of a deletion.
                latest = math.inf
            self._pages = {key: page for key, page in self._pages.items() if key[1] >= latest}
