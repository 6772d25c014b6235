"""Requests that read stored rows. They are small to send, and may take gigabytes to answer."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from fastapi.responses import FileResponse
from starlette.types import Receive, Scope, Send

from app.api.context import context_of
from app.storage.database import Database
from app.storage.scratch import scratch_folder

ResultT = TypeVar("ResultT")
LARGE_ROWS = 50_000


async def view(
    request: Request, rows: int, work: Callable[..., ResultT], *arguments: Any
) -> ResultT:
    """Calls `work(database, *arguments)`; for many rows in another process, and in its turn.

    Raises `ClientDisconnect` instead if the client has left by then.
    """
    context = context_of(request)
    offloader = context.offloader.unless(request.is_disconnected)
    if rows <= LARGE_ROWS:
        return await offloader.run(False, work, *arguments)
    async with context.large_views:
        return await offloader.run(True, work, *arguments)


class WholeFile(FileResponse):
    """Ignores `Range`: the file is made for one request, and the rest of it would be lost."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.headers["accept-ranges"] = "none"
        headers = [header for header in scope["headers"] if header[0] != b"range"]
        await super().__call__({**scope, "headers": headers}, receive, send)


@dataclass(frozen=True)
class _Downloader:
    """An answer waits for its reader on disk, so a slow one holds neither memory nor a turn."""

    request: Request
    file: Path

    async def answer(
        self, rows: int, chunks: Callable[..., Iterable[bytes]], *arguments: Any, **response: Any
    ) -> FileResponse:
        """Of `chunks(database, *arguments)`."""
        await view(self.request, rows, _write, self.file, chunks, *arguments)
        return WholeFile(self.file, **response)


def _write(
    database: Database, file: Path, chunks: Callable[..., Iterable[bytes]], *arguments: Any
) -> None:
    with file.open("wb") as opened:
        opened.writelines(chunks(database, *arguments))


def _downloader(request: Request) -> Iterator[_Downloader]:
    with scratch_folder() as folder:
        yield _Downloader(request, folder / "answer")


Download = Annotated[_Downloader, Depends(_downloader)]
