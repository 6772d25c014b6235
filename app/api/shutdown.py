"""Gives a true answer to the requests that the server cancels when their time to finish is up.

A thread cannot be stopped, so its request is instead forbidden to commit.
"""

import asyncio
import contextvars
import threading
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import UnavailableError
from app.services.exiting import exit_deadline
from app.storage.commits import before_commit

# What a request that has begun to commit gets on top, to say how that went.
_COMMIT_SECONDS = 2
_LAST_ANSWER_SECONDS = _COMMIT_SECONDS + 0.5


class OrderlyShutdown:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._unfinished: set[asyncio.Task[Any]] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handle = self._lifespan if scope["type"] == "lifespan" else self._request
        await handle(scope, receive, send)

    async def _request(self, scope: Scope, receive: Receive, send: Send) -> None:
        commits, context = _Commits(), contextvars.copy_context()
        context.run(before_commit.set, commits.begin)

        async def answer() -> None:
            await self._app(scope, receive, send)

        answering = asyncio.create_task(answer(), context=context)
        try:
            await asyncio.shield(answering)
        except asyncio.CancelledError:
            self._unfinished |= {answering, asyncio.current_task() or answering}
            forbidden = commits.forbid_unless_begun()
            if not forbidden:
                await asyncio.wait([answering], timeout=_COMMIT_SECONDS)
            if answering.cancel():
                raise _shutting_down(nothing_stored=forbidden) from None
            answering.result()

    async def _lifespan(self, scope: Scope, receive: Receive, send: Send) -> None:
        with exit_deadline() as start_countdown:

            async def after_last_answers() -> Message:
                message = await receive()
                if message["type"] == "lifespan.shutdown":
                    start_countdown()
                    # Uvicorn does not wait for the requests that it has just cancelled.
                    await asyncio.sleep(0)
                    if self._unfinished:
                        await asyncio.wait(self._unfinished, timeout=_LAST_ANSWER_SECONDS)
                return message

            await self._app(scope, after_last_answers, send)


class _Commits:
    """Of one request."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._begun = self._forbidden = False

    def begin(self) -> None:
        with self._lock:
            if self._forbidden:
                raise _shutting_down(nothing_stored=True)
            self._begun = True

    def forbid_unless_begun(self) -> bool:
        with self._lock:
            self._forbidden = not self._begun
            return self._forbidden


def _shutting_down(*, nothing_stored: bool) -> UnavailableError:
    stored = "Nothing was stored" if nothing_stored else "It may have been stored"
    return UnavailableError(
        "shutting_down", f"The service stopped before this request was done. {stored}; try again."
    )
