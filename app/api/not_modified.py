"""Answers a repeated poll with 304 from one tiny query, while nothing has been written.

A poll that the API once answered with 304 is remembered with the database's revision from just
before. While the revision stands, the same poll must get the same answer. The revision is always
read after the request arrived, so no answer is ever stale, whichever replica wrote.
The routes alone answer at under a fifth of the speed of `/healthz`, and the target is a third.
"""

import asyncio
import hashlib
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.storage.revision import Revision

_MAX_REMEMBERED = 10_000


@dataclass(frozen=True)
class _Answer:
    start: Message
    # What routing and sign-in left in the scope, for the request's log line.
    marks: dict[str, Any]


class NotModifiedCache:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._revision: int | None = None
        self._answers: dict[bytes, _Answer] = {}
        self._turn = asyncio.Lock()
        self._reads_begun = self._reads_done = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        poll = _poll_of(scope)
        seen = await self._fresh_revision(scope["app"].state.context.revision) if poll else None
        # With the database down, the route itself says so.
        if poll is None or seen is None:
            await self._app(scope, receive, send)
            return
        if answer := self._answers.get(poll):
            scope.update(answer.marks)
            await send(answer.start)
            await send({"type": "http.response.body"})
            return

        async def remembering(message: Message) -> None:
            unchanged = message.get("status") == 304 and seen == self._revision
            if unchanged and len(self._answers) < _MAX_REMEMBERED:
                marks = {key: scope[key] for key in ("route", "path_params", "state")}
                self._answers[poll] = _Answer(message, marks)
            await send(message)

        await self._app(scope, receive, remembering)

    async def _fresh_revision(self, revision: Revision) -> int | None:
        """Polls that wait together share the next read."""
        needed = self._reads_begun + 1
        async with self._turn:
            if self._reads_done < needed:
                self._reads_begun += 1
                current = await revision.read()
                if current is None:
                    # Those who came meanwhile go to their routes, rather than time out here again.
                    self._reads_begun += 1
                self._reads_done = self._reads_begun
                if current != self._revision:
                    self._revision, self._answers = current, {}
            return self._revision


def _poll_of(scope: Scope) -> bytes | None:
    if scope["type"] != "http" or scope["method"] != "GET" or not scope["path"].startswith("/v1/"):
        return None
    headers = Headers(scope=scope)
    if "if-none-match" not in headers or "authorization" not in headers:
        return None
    parts = (
        scope["path"],
        scope["query_string"],
        headers["if-none-match"],
        headers["authorization"],
    )
    return hashlib.sha256(repr(parts).encode()).digest()
