"""Answers a repeated poll with 304 from one tiny query, while its task has not been written to.

A poll that the API once answered with 304 is remembered with its task's revision from just before.
While the revision stands, the same poll must get the same answer. The revision is always read after
the request arrived, so no answer is ever stale, whichever replica wrote.
The routes alone answer at under a fifth of the speed of `/healthz`, and the target is a third.
"""

import asyncio
import hashlib
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import Headers, QueryParams
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.storage.revision import Revision

_MAX_REMEMBERED = 10_000


@dataclass(frozen=True)
class _Answer:
    revision: int
    start: Message
    # What routing and sign-in left in the scope, for the request's log line.
    marks: dict[str, Any]


class NotModifiedCache:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._answers: dict[bytes, _Answer] = {}
        self._turn = asyncio.Lock()
        self._reads_begun = self._reads_done = 0
        # The tasks for the next read, and what the latest one found.
        self._wanted: set[str | None] = set()
        self._revisions: dict[str | None, int] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        poll = _poll_of(scope)
        seen = await self._fresh_revision(scope) if poll else None
        # With the database down, or no such task, the route itself says so.
        if poll is None or seen is None:
            await self._app(scope, receive, send)
            return
        if (answer := self._answers.get(poll)) and answer.revision == seen:
            scope.update(answer.marks)
            await send(answer.start)
            await send({"type": "http.response.body"})
            return

        async def remembering(message: Message) -> None:
            if message.get("status") == 304:
                marks = {key: scope[key] for key in ("route", "path_params", "state")}
                self._answers.pop(poll, None)
                self._answers[poll] = _Answer(seen, message, marks)
                if len(self._answers) > _MAX_REMEMBERED:
                    del self._answers[next(iter(self._answers))]
            await send(message)

        await self._app(scope, receive, remembering)

    async def _fresh_revision(self, scope: Scope) -> int | None:
        """Polls that wait together share the next read."""
        revision: Revision = scope["app"].state.context.revision
        task, needed = _task_of(scope), self._reads_begun + 1
        self._wanted.add(task)
        async with self._turn:
            if self._reads_done < needed:
                self._reads_begun += 1
                wanted, self._wanted = self._wanted | {task}, set()
                current = await revision.read(wanted)
                if current is None:
                    # Those who came meanwhile go to their routes, rather than time out here again.
                    self._reads_begun += 1
                self._reads_done, self._revisions = self._reads_begun, current or {}
            return self._revisions.get(task)


def _task_of(scope: Scope) -> str | None:
    """The one task that the poll is about, if it names one."""
    match scope["path"].split("/"):
        case ["", "v1", "tasks", task, *_]:
            named: str = task
        case ["", "v1", "verdicts"]:
            named = QueryParams(scope["query_string"]).get("task", "")
        case _:
            return None
    return named if named and named.isprintable() else None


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
